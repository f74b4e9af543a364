//! Works out a Kafka Streams target's offsets, with the stream times and emit frontiers that ride on them.

use super::Planning;
use crate::kafka::{Committed, Offsets};
use crate::migration::checks::{Faults, counted};
use crate::migration::streams::metadata::Metadata;
use crate::migration::streams::names::Internal;
use crate::migration::translate::flow::{Flow, Role, strands};

impl Planning<'_> {
    /// Where the target starts in each partition of the topic that it reads for an input.
    pub fn input_start(&self, input: &str) -> Vec<i64> {
        self.spec
            .target
            .input_topics
            .get(input)
            .map_or_else(|| self.positions(input), |new| self.logs.starts[new].clone())
    }
}

pub fn seeds(cx: &mut Planning, flows: &[Flow]) -> Offsets {
    let inputs =
        cx.spec.source.input_topics.iter().map(|input| (input.as_str(), cx.new_input(input), cx.input_start(input)));
    // A repartition topic is created afresh for each attempt, so its first record is the first that was waiting.
    let carried = flows.iter().filter(|flow| flow.role == Role::Repartition);
    let carried = carried
        .map(|flow| (flow.source.name.as_str(), flow.target.name.as_str(), vec![0; flow.target.partitions as usize]));

    let (mut seeds, mut faults) = (Offsets::new(), Faults::of("OffsetMetadata"));
    for (old, new, starts) in inputs.chain(carried) {
        let strands = strands(cx.partitions(old), starts.len() as i32);
        let mut conflict = None;
        for (offset, partition) in starts.into_iter().zip(0..) {
            let sources = (partition % strands..cx.partitions(old)).step_by(strands as usize);
            let texts: Vec<&str> =
                sources.filter_map(|index| Some(cx.offsets.get(&(old.to_owned(), index))?.metadata.as_str())).collect();
            let all: Vec<Metadata> =
                texts.iter().filter_map(|text| Metadata::decode(text)).map(|one| renamed(cx, one)).collect();
            conflict = conflict.or_else(|| unequal_frontier(&all));
            let metadata = match all.into_iter().max_by_key(|one| one.time) {
                Some(latest) if texts.len() > 1 || Metadata::decode(texts[0]).as_ref() != Some(&latest) => {
                    latest.encode()
                }
                _ => texts.first().copied().unwrap_or_default().to_owned(),
            };
            seeds.insert((new.to_owned(), partition), Committed { offset, metadata });
        }
        if let Some(store) = conflict {
            faults.add(
                cx.unless_it_changes(),
                format!("partitions of {old} that merge have emitted the windows of {store} up to different times, so results would be lost or repeated"),
                "bring every partition to the same stream time, or choose a multiple of the old partition count, where none merge",
            );
        }
    }
    let with_metadata = seeds.values().filter(|seed| !seed.metadata.is_empty()).count();
    cx.checks.push(faults.or(format!(
        "stream time and emit frontiers are carried on {with_metadata} of {}",
        counted(seeds.len(), "offset")
    )));
    seeds
}

fn renamed(cx: &Planning, metadata: Metadata) -> Metadata {
    let kept = metadata.frontiers.into_iter().filter(|(store, _)| !cx.is_ignored(store));
    let frontiers = kept.map(|(store, frontier)| {
        (cx.renamed(Internal::Changelog(&store)).map_or(store.clone(), str::to_owned), frontier)
    });
    Metadata { frontiers: frontiers.collect(), ..metadata }
}

/// The later of two frontiers would lose final results, and the earlier would repeat them.
fn unequal_frontier(all: &[Metadata]) -> Option<String> {
    let mut frontiers = all.iter().flat_map(|one| &one.frontiers);
    frontiers
        .find(|(store, at)| all.iter().any(|other| other.frontiers.get(*store) != Some(at)))
        .map(|(store, _)| store.clone())
}
