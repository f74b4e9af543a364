//! The loop: observe, decide, report, perform.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::checks::worst;
use super::error::{Error, Result};
use super::journal::{Ending, Journal};
use super::lanes::Lanes;
use super::observe::{Groups, Logs};
use super::plan::{self, Inspections, Plan};
use super::scene::{Mood, Scene};
use super::step::{Hold, Step, next_step};
use super::translate::throttle::Throttle;
use super::{Config, Report, line, target};
use crate::api::migration::DesiredState;
use crate::api::migration_status::{Check, Line, Outcome};
use crate::api::status::{Health, State};
use crate::kafka::Client;

/// How often Kafka is observed while there is nothing to do.
const TICK: Duration = Duration::from_millis(200);
const SLOW_TICK: Duration = Duration::from_secs(1);
pub const RETRY_DELAY: Duration = Duration::from_secs(1);
/// Long enough for the worker that took over to get work done before this one tries to take it back.
const GIVE_WAY: Duration = Duration::from_secs(15);
/// The pause between rounds once the copy follows its source.
const REST: Duration = Duration::from_millis(700);
const CAUGHT_UP_FOR: Duration = Duration::from_secs(5);

/// Drives a migration until it is cancelled. It may be dropped at any instant: the journal holds its place.
pub async fn run(mut config: watch::Receiver<Config>, report: watch::Sender<Report>, cancel: CancellationToken) {
    let work = async {
        let mut driver = Driver::new(&config.borrow());
        loop {
            let now = config.borrow_and_update().clone();
            if now.settings != *driver.client.settings() {
                driver = Driver::new(&now);
            }
            let pause = match driver.turn(now, &report).await {
                Ok(pause) => pause,
                Err(error) => {
                    let pause = if error.is_fenced() { GIVE_WAY } else { RETRY_DELAY };
                    driver.fail(error, &report);
                    tokio::time::sleep(pause).await;
                    continue;
                }
            };
            if !pause.is_zero() {
                tokio::select! { Ok(()) = config.changed() => {}, () = tokio::time::sleep(pause) => {} }
            }
        }
    };
    cancel.run_until_cancelled(work).await;
}

pub struct Driver {
    pub client: Client,
    pub journal: Journal,
    pub lanes: Lanes,
    pub throttle: Throttle,
    pub mood: Mood,
    /// When a round last reached the end of every log.
    pub reached_ends: Option<Instant>,
    pub plan: Option<Arc<Plan>>,
    /// Why the last step failed. It stays on show while the step is tried again.
    pub trouble: Option<Health>,
    /// Whether it may end a dead worker's open transaction in order to read the journal.
    pub may_claim: bool,
    inspections: Inspections,
}

impl Driver {
    pub fn new(config: &Config) -> Self {
        let (client, spec) = (Client::new(config.settings.clone()), &config.spec);
        Self {
            journal: Journal::new(client.clone(), &target::source_identity(spec), target::identity(spec)),
            lanes: Lanes::new(&client),
            throttle: Throttle::new(spec.max_bytes_per_second),
            mood: Mood::default(),
            reached_ends: None,
            plan: None,
            trouble: None,
            may_claim: spec.desired_state != DesiredState::Planned,
            inspections: Inspections::default(),
            client,
        }
    }

    /// Takes one step, and says how long to wait before the next.
    async fn turn(&mut self, config: Config, report: &watch::Sender<Report>) -> Result<Duration> {
        let scene = self.observe(config).await?;
        let step = next_step(&scene.situation());
        self.take(step, &scene, report).await?;
        Ok(match step {
            Step::Wait(_) if is_over(&scene.facts.ending) => Duration::from_secs(3600),
            Step::Wait(_) if scene.facts.crossed.is_some() || scene.facts.successors.is_none() => SLOW_TICK,
            Step::Wait(Hold::Reached) => SLOW_TICK / 2,
            Step::Wait(_) | Step::Stop(_) | Step::Start(_) => TICK,
            _ => Duration::ZERO,
        })
    }

    /// Reports a step and performs it.
    pub async fn take(&mut self, step: Step, scene: &Scene, report: &watch::Sender<Report>) -> Result<()> {
        let writes = !matches!(step, Step::Wait(_) | Step::Stop(_) | Step::Start(_));
        let mut next = Report::of(scene, step);
        if let Some(trouble) = self.trouble.as_ref().filter(|_| writes) {
            next.health = trouble.clone();
        }
        report.send_if_modified(|shown| std::mem::replace(shown, next) != *shown);
        if writes && !self.journal.is_claimed() {
            // Another worker may have got further meanwhile, so the step is decided again.
            return self.journal.claim().await;
        }
        if writes {
            tracing::debug!(?step, "performing");
            self.perform(step, scene).await?;
        }
        (self.trouble, self.mood.failing) = (None, false);
        Ok(())
    }

    pub fn fail(&mut self, error: Error, report: &watch::Sender<Report>) {
        let health = error.health();
        if self.trouble.as_ref() != Some(&health) {
            tracing::debug!(%error, "a step failed");
        }
        self.journal.release();
        (self.plan, self.mood.failing, self.trouble) = (None, health.state == State::Stalled, Some(health));
        report.send_modify(|report| report.show_failure(error));
    }

    /// The order matters. Workloads come before groups, and groups before logs, so that an app seen to be gone has
    /// written all that it ever will by the time that its logs are read.
    pub async fn observe(&mut self, config: Config) -> Result<Scene> {
        if !self.journal.refresh().await? {
            if self.may_claim {
                self.journal.claim().await?;
            }
            if !self.journal.refresh().await? {
                return Err(Error::Busy("JournalBusy", "another worker has a transaction open on the journal".into()));
            }
        }
        let (facts, rival) = (self.journal.facts.clone(), self.journal.rival.clone());
        let since_ends = self.reached_ends.map(|at| at.elapsed());
        let within = |limit| since_ends.is_some_and(|since| since < limit);
        let mood = Mood { caught_up: within(CAUGHT_UP_FOR), resting: within(REST), ..self.mood };
        if is_over(&facts.ending) {
            let (plan, groups, logs, evidence) =
                (Arc::new(Plan::recalled(&facts, Vec::new())), Groups::default(), Logs::default(), None);
            return Ok(Scene { config, facts, rival, plan, groups, logs, evidence, mood });
        }

        let mut groups = Groups::observe(&self.client, config.spec.source.group(), &facts).await?;
        target::keep_own_offsets(&config.spec, &mut groups.source.offsets);
        let plan = self.current_plan(&config, &groups).await?;
        let point = facts.point.iter().flat_map(|point| point.ends.keys().chain(point.positions.keys()));
        let sources = plan.flows.iter().map(|flow| &flow.source.name).chain(plan.internal.keys());
        let names: BTreeSet<&str> = sources.chain(point).chain(facts.copies.keys()).map(String::as_str).collect();
        let logs = Logs::observe(&self.client, names).await?;
        if plan.flows.iter().any(|flow| logs.topics.get(&flow.source.name).is_none_or(|now| !flow.is_of(now))) {
            return Err(Error::Busy("SourceChanging", "a topic of the source has just changed; planning again".into()));
        }
        let evidence = line::evidence(&self.client, &facts, &groups, &logs).await?;
        Ok(Scene { config, facts, rival, plan, groups, logs, evidence, mood })
    }

    async fn current_plan(&mut self, config: &Config, groups: &Groups) -> Result<Arc<Plan>> {
        let (facts, spec) = (&self.journal.facts, &config.spec);
        let is_past_planning =
            facts.line().0 != Line::Open || facts.ending.is_some() || spec.desired_state == DesiredState::RolledBack;
        let stopped = !groups.source.is_active()
            && !groups.source.pending
            && config.source.as_ref().is_none_or(|workload| workload.gone);
        let is_current = |plan: &&Arc<Plan>| {
            let is_blocked = worst(&plan.checks).is_some_and(|check| check.result >= Outcome::Waiting);
            let lasts = Duration::from_secs(if is_blocked || is_past_planning { 1 } else { 15 });
            let is_final = facts.point.is_some() || !stopped || plan.offsets == groups.source.offsets;
            plan.made.elapsed() < lasts
                && plan.recalled == is_past_planning
                && (is_past_planning || (plan.stopped == stopped && is_final))
        };
        if let Some(plan) = self.plan.as_ref().filter(is_current) {
            return Ok(plan.clone());
        }
        let plan = match is_past_planning {
            true => Plan::recalled(facts, target::aftercare(&self.client, config, facts).await?),
            false => {
                let tools = plan::Tools { client: &self.client, lanes: &self.lanes, throttle: &self.throttle };
                match plan::make(tools, config, facts, stopped, &mut self.inspections).await {
                    // As a failed check it ends a cutover. As an error it would keep the source down.
                    Err(error) if error.health().state == State::Stalled => {
                        let check =
                            Check::failed(&error.health().reason, error, "mend that, and the plan is made again");
                        Plan::of_checks(vec![check], stopped)
                    }
                    plan => plan?,
                }
            }
        };
        Ok(self.plan.insert(Arc::new(plan)).clone())
    }
}

fn is_over(ending: &Option<Ending>) -> bool {
    matches!(ending, Some(Ending::RolledBack | Ending::Retired { .. }))
}
