//! One observation, and what it means: the input of the phase logic.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::checks::worst;
use super::digest::fingerprint;
use super::journal::{self, Copy, Ending, Facts};
use super::line::{self, Evidence};
use super::observe::{Groups, Logs};
use super::plan::{self, Plan};
use super::step::{App, Copying, Cutover, Seeds, Situation, Stage};
use super::translate::copier::Job;
use super::translate::flow::{Flow, Role};
use super::translate::topics;
use super::{Config, Workload, target};
use crate::api::migration::Guarantee;
use crate::api::migration_status::{Check, Line, Outcome};
use crate::kafka::Offsets;

const DEFAULT_CUTOVER_TIMEOUT: Duration = Duration::from_secs(300);
/// Offsets expire after a week by default, and brokers may be set to far less.
const RENEW_SEEDS_AFTER: Duration = Duration::from_secs(600);

pub struct Scene {
    pub config: Config,
    pub facts: Facts,
    pub rival: Option<String>,
    pub plan: Arc<Plan>,
    pub groups: Groups,
    pub logs: Logs,
    pub evidence: Evidence,
    pub mood: Mood,
}

/// What the driver knows that Kafka does not.
#[derive(Clone, Copy, Default)]
pub struct Mood {
    pub caught_up: bool,
    pub resting: bool,
    pub failing: bool,
    /// `--force`: every copy is to be made afresh.
    pub force: bool,
    /// `causey translate` leaves the reading back to the commands after it.
    pub defer_read_back: bool,
    pub reread: bool,
}

impl Scene {
    pub fn situation(&self) -> Situation {
        let (facts, spec) = (&self.facts, &self.config.spec);
        let successors = || facts.successors().iter().zip(&self.groups.successors);
        let targets =
            || successors().filter(|(successor, _)| line::speaks_for_target(facts, successor)).map(|(_, view)| view);
        let age = |since| Duration::try_from(Timestamp::now().duration_since(since)).unwrap_or_default();
        let timeout = spec.cutover_timeout.as_deref().and_then(|text| humantime::parse_duration(text).ok());
        let is_seeded =
            successors().all(|(successor, view)| successor.seeds.keys().all(|at| view.offsets.contains_key(at)));
        Situation {
            desired: spec.desired_state,
            accept_duplicates: spec.accept_duplicates,
            rival: self.rival.is_some(),
            begun: facts.successors.is_some(),
            stage: match facts.ending {
                None => Stage::Forward,
                Some(Ending::StoppingTarget { replicas }) => Stage::StoppingTarget { was_running: replicas > 0 },
                Some(Ending::Removing) => Stage::Removing,
                Some(Ending::RestartingSource) => Stage::RestartingSource,
                Some(Ending::RolledBack) => Stage::RolledBack,
                Some(Ending::Retiring) => Stage::Retiring,
                Some(Ending::Retired { .. }) => Stage::Retired,
            },
            line: facts.line().0,
            evidence: self.evidence.as_ref().map_or(Line::Open, |(line, _)| *line),
            plan: worst(&self.standing_checks()).map_or(Outcome::Passed, |check| check.result),
            failing: self.mood.failing,
            source: app(&self.config.source, self.groups.source.is_active(), self.open_transaction().is_some()),
            target: app(
                &self.config.target,
                targets().any(|view| view.is_active()) || target::holds_up_rollback(&self.config, facts),
                targets().any(|view| view.pending) || self.target_is_writing(),
            ),
            unnoted: self.workload_notes() != (facts.source_replicas, facts.unclean.clone()),
            copy: self.copying(),
            sealed: facts.point.is_some(),
            source_moved: self.source_movement().is_some(),
            reshaped: facts.point.as_ref().is_some_and(|point| point.shape != plan::shape(spec)),
            source_offsets_expired: !self.expired_offsets().is_empty(),
            seeds: match facts.seeded {
                None => Seeds::Unsown,
                Some(at) if is_seeded && age(at) < RENEW_SEEDS_AFTER => Seeds::Intact,
                Some(_) => Seeds::Due,
            },
            verified: facts.verified.is_some(),
            cutover: match &facts.cutover {
                None => Cutover::NotStarted,
                Some(journal::Cutover::Running { since }) => {
                    Cutover::Running { overdue: age(*since) > timeout.unwrap_or(DEFAULT_CUTOVER_TIMEOUT) }
                }
                Some(journal::Cutover::GivenUp { spec: then, .. }) => {
                    Cutover::GivenUp { spec_changed: *then != fingerprint(spec) }
                }
                Some(journal::Cutover::Done) => Cutover::Done,
            },
            target_joined: successors().all(|(successor, view)| line::has_joined(facts, successor, view)),
        }
    }

    /// The plan's checks and those of the workloads. Whether the source has stopped is weighed apart from them.
    pub fn standing_checks(&self) -> Vec<Check> {
        self.plan.checks.iter().cloned().chain(plan::live::workloads(self)).collect()
    }

    /// What holds a transaction of the source's open.
    pub fn open_transaction(&self) -> Option<String> {
        let topic = self.plan.internal.keys().find(|topic| self.logs.has_open_transaction(topic));
        let group =
            self.groups.source.pending.then(|| format!("the offsets of group {}", self.config.spec.source.group()));
        group.or_else(|| topic.map(|topic| format!("topic {topic}")))
    }

    /// Whether a transaction is open on the target's topics at a time when it cannot be Causey's own.
    fn target_is_writing(&self) -> bool {
        let is_done_copying = self.facts.verified.is_some() || self.facts.line().0 != Line::Open;
        let mut own = self.facts.copies.iter().filter(|(name, copy)| self.logs.own_topic(name, copy).is_some());
        is_done_copying && own.any(|(name, _)| self.logs.has_open_transaction(name))
    }

    /// What has changed since the consistency point.
    pub fn source_movement(&self) -> Option<String> {
        let point = self.facts.point.as_ref()?;
        let committed =
            self.groups.source.offsets.iter().find(|(at, committed)| point.offsets.get(at) != Some(committed));
        let grown = point.ends.iter().find(|(topic, then)| self.logs.ends.get(*topic).is_some_and(|now| now != *then));
        let committed =
            committed.map(|((topic, index), _)| format!("the source has committed on {topic} partition {index}"));
        committed.or_else(|| grown.map(|(topic, _)| format!("{topic} has been written to")))
    }

    /// The source's offsets at the consistency point that its group no longer has.
    pub fn expired_offsets(&self) -> Offsets {
        let offsets = self.facts.point.iter().flat_map(|point| &point.offsets);
        let expired = offsets
            .filter(|(at, _)| !self.groups.source.offsets.contains_key(at) && self.logs.topics.contains_key(&at.0));
        expired.map(|(at, committed)| (at.clone(), committed.clone())).collect()
    }

    /// The source's replicas while it ran, and what refutes its clean shutdown. Both outlast its pods.
    pub fn workload_notes(&self) -> (Option<i32>, Option<String>) {
        let (replicas, unclean) = (self.facts.source_replicas, self.facts.unclean.clone());
        let relies_on_shutdown = self.config.spec.source.processing_guarantee == Guarantee::AtLeastOnce;
        match &self.config.source {
            Some(workload) if workload.replicas > 0 => {
                (Some(workload.replicas), unclean.filter(|_| !self.groups.source.is_active()))
            }
            Some(workload) => (replicas, unclean.or(workload.crash.clone()).filter(|_| relies_on_shutdown)),
            None => (replicas, unclean),
        }
    }

    /// The flows whose topics exist and can be continued, each with how far it may go now.
    pub fn jobs(&self) -> impl Iterator<Item = Job> {
        self.plan.flows.iter().filter_map(|flow| self.job(flow).ok())
    }

    /// The journal's topics that must be copied afresh, and why.
    pub fn spoiled(&self) -> Vec<(String, String)> {
        let spoiled = self.facts.copies.keys().filter_map(|name| {
            let flow = self.plan.flows.iter().find(|flow| flow.target.name == *name);
            let why = flow.map_or(Some("the plan no longer has it".to_owned()), |flow| self.job(flow).err());
            why.map(|why| (name.clone(), why))
        });
        spoiled.collect()
    }

    pub fn missing(&self) -> Vec<Arc<Flow>> {
        self.plan.flows.iter().filter(|flow| !self.facts.copies.contains_key(&flow.target.name)).cloned().collect()
    }

    pub fn is_unchecked(&self, job: &Job) -> bool {
        self.logs.ends[&job.target.name] != job.copy.checked
    }

    pub fn is_releasable(&self, job: &Job) -> bool {
        let is_whole = match job.flow.waits_for_stop() {
            true => self.facts.point.is_some() && job.lag() == 0,
            false => self.mood.caught_up || job.lag() == 0,
        };
        is_whole && !self.is_unchecked(job) && job.copy.released != topics::released(&job.flow)
    }

    fn copying(&self) -> Copying {
        let nothing = self.facts.copies.is_empty() && self.plan.flows.is_empty();
        if !self.plan.is_whole() {
            return Copying { nothing, ..Copying::default() };
        }
        let jobs: Vec<Job> = self.jobs().collect();
        let behind = jobs.iter().any(|job| job.lag() > 0);
        let may_defer = |job: &Job| self.mood.defer_read_back && !job.flow.counts_repeats;
        Copying {
            nothing,
            spoiled: jobs.len() < self.facts.copies.len(),
            missing: !self.missing().is_empty(),
            behind,
            unchecked: jobs.iter().any(|job| self.is_unchecked(job) && !may_defer(job)),
            releasable: jobs.iter().any(|job| self.is_releasable(job)),
            caught_up: self.mood.caught_up || !behind,
            resting: self.mood.resting,
            reread: self.mood.reread,
        }
    }

    /// The error says why the copy cannot be continued.
    fn job(&self, flow: &Arc<Flow>) -> Result<Job, String> {
        let (name, source, point) = (&flow.target.name, &flow.source.name, self.facts.point.as_ref());
        let copy = self.facts.copies.get(name).ok_or("it has not been created")?;
        let target =
            self.logs.own_topic(name, copy).filter(|_| copy.id.is_some()).ok_or("it is gone, or was never finished")?;
        let (starts, has_begun) = (&self.logs.starts[source], !copy.origin.is_empty());
        let any = |a: &[i64], b: &[i64], test: fn(&i64, &i64) -> bool| a.iter().zip(b).any(|(a, b)| test(a, b));

        let processed = || point.and_then(|point| point.positions.get(source).cloned());
        let origin = if flow.role == Role::Repartition { processed() } else { None }.unwrap_or_else(|| starts.clone());
        let end = match flow.role {
            _ if flow.waits_for_stop() && point.is_none() => origin.clone(),
            Role::Table => processed().unwrap_or_else(|| self.logs.positions(source, &self.groups.source.offsets)),
            _ => point.and_then(|point| point.ends.get(source)).unwrap_or(&self.logs.stable[source]).clone(),
        };
        let shortest = if flow.role == Role::Table { &end } else { &self.logs.ends[source] };
        let faults = [
            (self.mood.force, "--force was given"),
            (copy.recipe != flow.recipe(), "its source was re-created, or the spec changed"),
            (target.partition_count() != flow.target.partitions, "it has been given more partitions"),
            (has_begun && flow.waits_for_stop() && point.is_none(), "the source has run since it was copied"),
            (any(&copy.position, starts, i64::lt), "retention removed part of its source before that was copied"),
            (any(&copy.position, shortest, i64::gt), "its source has been cut back"),
            (any(&copy.checked, &self.logs.ends[name], i64::gt), "it has been cut back"),
        ];
        if let Some(why) = copy.spoiled.as_deref().or(faults.iter().find(|(holds, _)| *holds).map(|(_, why)| *why)) {
            return Err(why.to_owned());
        }
        let copy = match has_begun {
            true => copy.clone(),
            false => Copy { position: origin.clone(), origin, fresh: Timestamp::now(), ..copy.clone() },
        };
        Ok(Job { flow: flow.clone(), target: target.clone(), copy, end })
    }
}

fn app(workload: &Option<Workload>, has_members: bool, open_transaction: bool) -> App {
    let has_pods = workload.as_ref().is_some_and(|workload| !workload.gone);
    App {
        replicas: workload.as_ref().map(|workload| workload.replicas),
        alive: has_members || has_pods,
        open_transaction,
    }
}
