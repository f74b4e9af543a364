//! Works out what to copy and seed, and checks that it is safe. It writes nothing.

pub mod drain;
pub mod inspect;
pub mod live;
pub mod offsets;
pub mod ownership;
mod permissions;
pub mod rehearsal;
pub mod resize;
mod source;
pub mod stores;
mod topics;
pub mod topology;
pub mod types;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

pub use inspect::Inspections;
use uuid::Uuid;

use super::checks::worst;
use super::digest::fingerprint;
use super::error::Result;
use super::journal::{Facts, Successor};
use super::lanes::Lanes;
use super::observe::Logs;
use super::streams::names::Internal;
use super::translate::flow::Flow;
use super::translate::throttle::Throttle;
use super::{Config, target};
use crate::api::migration::{MigrationSpec, Store};
use crate::api::migration_status::{Check, Outcome};
use crate::kafka::{Client, Offsets, Positions, Topic, TopicConfigs};

pub struct Plan {
    pub checks: Vec<Check>,
    pub flows: Vec<Arc<Flow>>,
    pub successors: Vec<Successor>,
    /// The source's offsets, from which the seeds were worked out.
    pub offsets: Offsets,
    pub positions: Positions,
    /// The source's internal topics.
    pub internal: BTreeMap<String, Uuid>,
    /// The ends of other topics, at which they were found drained.
    pub drained: Positions,
    /// Whether the source had stopped.
    pub stopped: bool,
    /// It only repeats the journal's checks, since there is nothing left to plan.
    pub recalled: bool,
    pub made: Instant,
}

impl Plan {
    pub fn recalled(facts: &Facts, more: Vec<Check>) -> Self {
        Self { recalled: true, ..Self::of_checks(facts.verified.iter().flatten().cloned().chain(more).collect(), true) }
    }

    pub fn of_checks(checks: Vec<Check>, stopped: bool) -> Self {
        let (flows, successors, offsets, positions, internal, drained) = Default::default();
        Self {
            checks,
            flows,
            successors,
            offsets,
            positions,
            internal,
            drained,
            stopped,
            recalled: false,
            made: Instant::now(),
        }
    }

    /// Whether its flows are all that there is to copy. A plan that failed may have stopped halfway.
    pub fn is_whole(&self) -> bool {
        !self.recalled && !has_failed(&self.checks)
    }
}

fn has_failed(checks: &[Check]) -> bool {
    worst(checks).is_some_and(|check| check.result == Outcome::Failed)
}

/// A fingerprint of the parts of a spec that decide the copies and the seeds.
pub fn shape(spec: &MigrationSpec) -> String {
    let (mut source, mut target) = (spec.source.clone(), spec.target.clone());
    (source.workload_ref, target.workload_ref) = (None, None);
    fingerprint(&(source, target, &spec.stores))
}

/// What a target kind yields.
#[derive(Default)]
pub struct Blueprint {
    pub flows: Vec<Flow>,
    pub successors: Vec<Successor>,
}

#[derive(Clone, Copy)]
pub struct Tools<'a> {
    pub client: &'a Client,
    pub lanes: &'a Lanes,
    pub throttle: &'a Throttle,
}

/// What the checks work from, and what they have found so far.
pub struct Planning<'a> {
    pub tools: Tools<'a>,
    pub spec: &'a MigrationSpec,
    pub facts: &'a Facts,
    /// Every topic of the cluster.
    pub topics: BTreeMap<String, Topic>,
    pub groups: BTreeSet<String>,
    /// The source's internal topics.
    pub internal: BTreeSet<String>,
    /// Of the inputs, old and new, and the internal topics.
    pub logs: Logs,
    pub configs: BTreeMap<String, TopicConfigs>,
    pub offsets: Offsets,
    pub stopped: bool,
    /// The consistency point stands, so the checks that read whole topics have passed already.
    pub sealed: bool,
    pub inspections: &'a mut Inspections,
    pub checks: Vec<Check>,
    pub drained: Positions,
}

impl Planning<'_> {
    pub fn source_id(&self) -> &str {
        self.spec.source.group()
    }

    /// The source's internal topics, each with what it is to the app.
    pub fn internals(&self) -> impl Iterator<Item = (Internal<'_>, &Topic)> {
        self.internal
            .iter()
            .filter_map(|name| Some((Internal::of(self.source_id(), name)?, self.logs.topics.get(name)?)))
    }

    pub fn store(&self, name: &str) -> Option<&Store> {
        self.spec.stores.iter().find(|store| store.name == name)
    }

    pub fn is_ignored(&self, name: &str) -> bool {
        self.spec.source.ignore_stores.iter().any(|ignored| ignored == name)
    }

    /// Where the source stands in each partition of a topic.
    pub fn positions(&self, topic: &str) -> Vec<i64> {
        let at_point = self.facts.point.as_ref().filter(|_| self.sealed).and_then(|point| point.positions.get(topic));
        at_point.cloned().unwrap_or_else(|| self.logs.positions(topic, &self.offsets))
    }

    /// The result for something that must hold when the source stops. While it runs, that may still come about.
    pub fn unless_it_changes(&self) -> Outcome {
        if self.stopped { Outcome::Failed } else { Outcome::Waiting }
    }

    pub fn has_failed(&self) -> bool {
        has_failed(&self.checks)
    }
}

pub async fn make(
    tools: Tools<'_>,
    config: &Config,
    facts: &Facts,
    stopped: bool,
    inspections: &mut Inspections,
) -> Result<Plan> {
    let (client, spec) = (tools.client, &config.spec);
    let (topics, groups) = tokio::try_join!(client.topics(None), client.group_ids())?;
    let read: BTreeSet<&str> =
        spec.source.input_topics.iter().chain(spec.target.input_topics.values()).map(String::as_str).collect();
    let found = ownership::of_source(client, spec, facts, &topics, &groups).await?;
    let names: BTreeSet<&str> = read.into_iter().chain(found.own.iter().map(String::as_str)).collect();
    // Before the offsets, since an app purges its repartition topics up to what it has committed.
    let logs = Logs::observe(client, names).await?;
    let configs = client.topic_configs(&Vec::from_iter(logs.topics.keys().map(String::as_str))).await?;
    // Offsets that have expired since the source stopped are still in the journal.
    let mut offsets = facts.point.as_ref().map(|point| point.offsets.clone()).unwrap_or_default();
    offsets.extend(client.committed(spec.source.group()).await?);
    target::keep_own_offsets(spec, &mut offsets);
    let sealed =
        stopped && facts.point.as_ref().is_some_and(|point| point.shape == shape(spec) && point.offsets == offsets);

    let (checks, drained, internal) = (Vec::new(), Positions::new(), found.own);
    let mut cx = Planning {
        tools,
        spec,
        facts,
        topics,
        groups,
        internal,
        logs,
        configs,
        offsets,
        stopped,
        sealed,
        inspections,
        checks,
        drained,
    };
    source::check(&mut cx, &found.others).await?;
    let blueprint = if cx.has_failed() { Blueprint::default() } else { target::design(&mut cx, config).await? };
    if permissions::check(&mut cx, &blueprint).await? {
        topics::check(&mut cx, &blueprint).await?;
    }

    let read =
        cx.internals().filter(|(kind, _)| matches!(kind, Internal::Repartition(_))).map(|(_, topic)| &topic.name);
    Ok(Plan {
        positions: read.chain(&spec.source.input_topics).map(|topic| (topic.clone(), cx.positions(topic))).collect(),
        internal: cx.internals().map(|(_, topic)| (topic.name.clone(), topic.id)).collect(),
        flows: blueprint.flows.into_iter().map(Arc::new).collect(),
        successors: blueprint.successors,
        checks: cx.checks,
        offsets: cx.offsets,
        drained: cx.drained,
        stopped,
        recalled: false,
        made: Instant::now(),
    })
}
