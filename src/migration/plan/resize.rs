//! Works out the new app's partition counts, and the rule for each store whose count changes.

use std::collections::BTreeMap;

use super::{Planning, types};
use crate::api::migration::StoreType;
use crate::migration::checks::{Faults, listed};
use crate::migration::streams::names::{is_foreign_key, is_repartition};
use crate::migration::streams::topology::{SubTopology, Topology};
use crate::migration::translate::flow::{Flow, Role};
use crate::migration::translate::rule::Gather;

const WIDENED_IN_PLACE: &str = "an input that was widened in place has one key's records in two partitions; create a new \
    topic with the wanted count, map the input to it in target.inputTopics, and move the producers there";

impl Planning<'_> {
    /// The topic that the target reads in place of an input.
    pub fn new_input<'a>(&'a self, input: &'a str) -> &'a str {
        self.spec.target.input_topics.get(input).map_or(input, String::as_str)
    }

    pub fn partitions(&self, topic: &str) -> i32 {
        self.topics.get(topic).map_or(0, |topic| topic.partition_count())
    }

    /// The count that the spec gives a store's changelog.
    pub fn declared_partitions(&self, store: &str) -> Option<i32> {
        self.store(store).and_then(|store| store.changelog_num_partitions).or(self.spec.target.changelog_num_partitions)
    }
}

pub fn apply(cx: &mut Planning, topology: Option<&Topology>, flows: &mut [Flow]) {
    let mut faults = Faults::of("PartitionCounts");
    match topology {
        Some(topology) => {
            set_counts(cx, topology, flows, &mut faults);
            set_rules(cx, topology, flows, &mut faults);
        }
        None => refuse_changes(cx, flows, &mut faults),
    }
    let changed = flows.iter().filter(|flow| flow.target.partitions != flow.source.partition_count());
    let changed = listed(
        changed.map(|flow| format!("{} {} to {}", flow.name, flow.source.partition_count(), flow.target.partitions)),
    );
    cx.checks.push(faults.or(if changed.is_empty() { "every count stays".to_owned() } else { changed }));
}

/// Only the topology says which stores and topics share their tasks.
fn refuse_changes(cx: &Planning, flows: &[Flow], faults: &mut Faults) {
    let remedy = "set target.topology to the new app's Topology.describe(), which says what must change together";
    for (old, new) in cx.spec.target.input_topics.iter().filter(|(old, new)| cx.partitions(old) != cx.partitions(new)) {
        faults.fail(format!("{new} has another partition count than {old}"), remedy);
    }
    let repartition_topics = cx.internal.iter().filter(|topic| is_repartition(topic));
    let read: Vec<i32> =
        cx.spec.source.input_topics.iter().chain(repartition_topics).map(|topic| cx.partitions(topic)).collect();
    for flow in flows.iter().filter(|flow| flow.role != Role::Repartition) {
        let (name, count) = (&flow.name, flow.source.partition_count());
        if !read.contains(&count) {
            faults.fail(
                format!("store {name} has {count} partitions, as none of the topics that the app reads has"),
                WIDENED_IN_PLACE,
            );
        } else if let Some(declared) = cx.declared_partitions(name).filter(|declared| *declared != count) {
            faults.fail(format!("store {name} would go from {count} partitions to {declared}"), remedy);
        }
    }
}

fn is_in(cx: &Planning, part: &SubTopology, flow: &Flow) -> bool {
    let name = cx.renamed(flow.internal()).unwrap_or(&flow.name);
    if flow.role == Role::Repartition { part.sources.contains(name) } else { part.stores.contains(name) }
}

/// A sub-topology has as many tasks as its widest input. One that reads only repartition topics has the count that
/// the spec gives, or else follows those that write to it, unless the app had fixed a count of its own.
fn set_counts(cx: &Planning, topology: &Topology, flows: &mut [Flow], faults: &mut Faults) {
    let inputs = |part: &SubTopology| -> Vec<(i32, i32)> {
        let read = cx.spec.source.input_topics.iter().filter(|input| part.reads(cx.new_input(input)));
        read.map(|input| (cx.partitions(input), cx.partitions(cx.new_input(input)))).collect()
    };
    let widest = |all: Vec<(i32, i32)>| all.into_iter().reduce(|a, b| (a.0.max(b.0), a.1.max(b.1)));
    // Old and new, by sub-topology. Each pass settles one more step downstream.
    let mut counts = BTreeMap::<usize, (i32, i32)>::new();
    for (index, part) in topology.parts.iter().enumerate().cycle().take(topology.parts.len().pow(2)) {
        let members = || flows.iter().filter(|flow| is_in(cx, part, flow));
        let feeders = topology.parts.iter().enumerate().filter(|(_, other)| !other.sinks.is_disjoint(&part.sources));
        let upstream = widest(feeders.filter_map(|(feeder, _)| counts.get(&feeder).copied()).collect());
        let own = members().map(|flow| flow.source.partition_count()).max().map(|old| {
            let declared = members().filter_map(|flow| cx.store(&flow.name)?.changelog_num_partitions).max();
            let followed = upstream.filter(|(before, _)| *before == old).map(|(_, now)| now);
            (old, declared.or(cx.spec.target.changelog_num_partitions).or(followed).unwrap_or(old))
        });
        counts.extend(widest(inputs(part)).or(own).or(upstream).map(|count| (index, count)));
    }

    for (part, (old, new)) in counts.into_iter().map(|(index, count)| (&topology.parts[index], count)) {
        for flow in flows.iter_mut().filter(|flow| is_in(cx, part, flow)) {
            let (name, count) = (&flow.name, flow.source.partition_count());
            flow.target.partitions = new;
            if flow.role == Role::Repartition {
                continue;
            } else if count != old && old == new {
                faults.fail(format!("store {name} has {count} partitions, and its input has {old}"), WIDENED_IN_PLACE);
            } else if let Some(declared) = cx.declared_partitions(name).filter(|declared| *declared != new) {
                let what =
                    format!("store {name} would get {declared} partitions, and the new app runs {new} tasks for it");
                faults.fail(what, format!("set its changelogNumPartitions to {new}, or give it inputs with {declared} in target.inputTopics"));
            } else if count != new && inputs(part).iter().any(|(_, input)| *input != new) {
                faults.fail(
                    format!("the inputs of store {name} would differ in their partition counts"),
                    "replace them all in target.inputTopics, with one count",
                );
            }
        }
    }
}

fn set_rules(cx: &Planning, topology: &Topology, flows: &mut [Flow], faults: &mut Faults) {
    // Answers go to the left table's partitions, which the response topic shares.
    let responses =
        flows.iter().filter(|flow| flow.role == Role::Repartition && is_foreign_key(&flow.name, "response"));
    let responses: BTreeMap<String, (i32, i32)> = responses
        .map(|flow| {
            (
                cx.renamed(flow.internal()).unwrap_or(&flow.name).to_owned(),
                (flow.source.partition_count(), flow.target.partitions),
            )
        })
        .collect();
    for flow in flows {
        let (old, new) = (flow.source.partition_count(), flow.target.partitions);
        let sinks = topology.parts.iter().filter(|part| is_in(cx, part, flow)).flat_map(|part| &part.sinks);
        let mut left: Vec<(i32, i32)> = sinks.filter_map(|sink| responses.get(sink).copied()).collect();
        left.dedup();
        let left_changes = left.iter().any(|(old, new)| old != new);

        if flow.role == Role::Repartition {
            // Merging would interleave waiting records anew, and a join's records name partitions.
            let is_of_join = is_foreign_key(&flow.name, "registration") || is_foreign_key(&flow.name, "response");
            if new % old != 0 || (is_of_join && (old != new || left_changes)) {
                flow.rule.gather = Gather::Empty;
            } else if old != new {
                flow.rule.kind = Some(StoreType::Kv);
            }
            continue;
        }
        let declared = cx.store(&flow.name).and_then(|store| store.kind);
        let is_subscription = declared
            .map_or(flow.name.to_lowercase().contains("subscription"), |kind| kind == StoreType::FkSubscription);
        if old != new && cx.is_buffer(&flow.name, &flow.source) {
            flow.rule.gather = Gather::Empty;
        } else if old != new || (is_subscription && left_changes) {
            types::decode(cx, flow, faults);
        }
        match left[..] {
            _ if !(is_subscription && left_changes) => {}
            [counts] => flow.rule.primary_partitions = Some(counts),
            _ => faults.fail(
                format!("store {} could answer to any of several joins", flow.name),
                "give their left tables the same partition counts",
            ),
        }
        let spreads_one = (old == 1 && new > 1) || flow.rule.primary_partitions.is_some_and(|(old, _)| old == 1);
        if spreads_one && !cx.spec.target.default_partitioner {
            faults.fail(
                format!("store {} has one partition, which cannot show how its keys are spread", flow.name),
                "set target.defaultPartitioner: true if the store is keyed by the record's key and the producers use Java's default partitioner",
            );
        }
    }
}
