//! Checks that nothing is left in what will not be carried over.

use std::time::{Duration, Instant};

use super::Planning;
use crate::api::migration::StoreType;
use crate::api::migration_status::Outcome;
use crate::kafka::reader::Reader;
use crate::migration::checks::{Faults, counted};
use crate::migration::error::Result;
use crate::migration::streams::names::Internal;
use crate::migration::translate::flow::{Flow, Role, spans};
use crate::migration::translate::rule::Gather;

/// An input must have had no new record for this long before its producers count as moved.
const QUIET: Duration = Duration::from_secs(5);

impl Planning<'_> {
    /// Whether a topic has committed records from these positions on. Lag alone may be only markers.
    pub async fn has_records(&self, topic: &str, from: &[i64], to: &[i64]) -> Result<bool> {
        let mut reader =
            Reader::new(self.tools.client.clone(), spans(&self.topics[topic], from, to)).with_fetch_bytes(256 << 10);
        while let Some(chunks) = reader.next().await? {
            if chunks.iter().flat_map(|chunk| &chunk.batches).any(|batch| batch.header.count > 0) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn is_drained(&self, topic: &str) -> Result<bool> {
        Ok(!self.has_records(topic, &self.positions(topic), &self.logs.stable[topic]).await?)
    }
}

/// Inputs that another topic replaces.
pub async fn inputs(cx: &mut Planning<'_>) -> Result<()> {
    let mut faults = Faults::of("InputDrained");
    for (old, new) in &cx.spec.target.input_topics {
        let ends = cx.logs.ends[old].clone();
        let (seen, since) = cx.inspections.quiet.entry(old.clone()).or_insert_with(|| (ends.clone(), Instant::now()));
        if *seen != ends {
            (*seen, *since) = (ends.clone(), Instant::now());
        }
        let is_quiet = (cx.stopped || since.elapsed() > QUIET) && !cx.logs.has_open_transaction(old);
        if !is_quiet {
            faults.add(
                Outcome::Waiting,
                format!("{old} may still be getting records"),
                format!("move its producers to {new}"),
            );
        } else if !cx.is_drained(old).await? {
            let remedy = format!("move its producers to {new}, and let the source run until it has processed the rest");
            faults.add(cx.unless_it_changes(), format!("{old} has records that the target would never read"), remedy);
        }
        cx.drained.insert(old.clone(), ends);

        // State is placed as Java would place it, so the new input must be too.
        let mut flow = Flow::new(new, Role::Table, &cx.logs.topics[new], &cx.configs[new], String::new());
        (flow.rule.kind, flow.target.partitions) = (Some(StoreType::Kv), 1);
        if cx.partitions(old) != cx.partitions(new)
            && !cx.sealed
            && cx.scan(&flow).await?.iter().any(|scan| scan.fault.is_some())
        {
            let what = format!(
                "{new} has records that are not where Java's default partitioner puts their keys, so they would miss their state"
            );
            faults
                .fail(what, "have its producers use that partitioner (murmur2_random in librdkafka), on a fresh topic");
        }
    }
    if !cx.spec.target.input_topics.is_empty() {
        cx.checks.push(faults.or("the source has processed all of its replaced inputs"));
    }
    Ok(())
}

/// Buffers and repartition topics that no flow carries.
pub async fn internals(cx: &mut Planning<'_>, flows: &[Flow]) -> Result<()> {
    let is_carried =
        |topic: &str| flows.iter().any(|flow| flow.source.name == topic && flow.rule.gather != Gather::Empty);
    let left = cx.internals().filter(|(_, topic)| !is_carried(&topic.name)).filter_map(|(name, topic)| {
        let role = if matches!(name, Internal::Changelog(_)) { Role::Changelog } else { Role::Repartition };
        let counts = role == Role::Repartition || cx.is_buffer(name.name(), topic);
        counts.then(|| Flow::new(name.name(), role, topic, &cx.configs[&topic.name], String::new()))
    });
    let left: Vec<Flow> = left.collect();
    if left.is_empty() || cx.sealed {
        return Ok(());
    }
    let mut faults = Faults::of("BuffersDrained");
    for flow in &left {
        if flow.role == Role::Changelog {
            let held: usize = cx.scan(flow).await?.iter().map(|scan| scan.live.len()).sum();
            if held > 0 {
                let what = format!(
                    "buffer {} cannot be carried, and still holds {} that would never be emitted",
                    flow.name,
                    counted(held, "record")
                );
                faults.add(
                    cx.unless_it_changes(),
                    what,
                    "let the source run until stream time has passed them, which takes newer records",
                );
            }
        } else if !cx.is_drained(&flow.source.name).await? {
            let what = format!("{} cannot be carried, and has records that the source has not processed", flow.name);
            faults.add(cx.unless_it_changes(), what, "pause the input, and let the source run until it has caught up");
        }
    }
    cx.checks.push(faults.or("what is left behind is empty"));
    Ok(())
}
