//! Carries out the steps that write.

use std::time::Instant;

use jiff::Timestamp;

use super::checks::worst;
use super::digest::fingerprint;
use super::driver::Driver;
use super::error::Result;
use super::journal::{Cutover, Ending, Mark, Successor};
use super::scene::Scene;
use super::step::Step;
use super::translate::copier::{self, Job};
use super::translate::rule::Gather;
use super::translate::{gather, topics};
use super::{retire, rollback, seed, verify};
use crate::api::migration_status::{Line, Outcome};

impl Driver {
    pub async fn perform(&mut self, step: Step, scene: &Scene) -> Result<()> {
        let (client, journal) = (&self.client, &mut self.journal);
        match step {
            Step::Wait(_) | Step::Stop(_) | Step::Start(_) => Ok(()),
            Step::Begin => {
                let unseeded =
                    scene.plan.successors.iter().map(|one| Successor { seeds: Default::default(), ..one.clone() });
                journal.record(|facts| facts.successors = Some(unseeded.collect())).await
            }
            Step::MarkLine => {
                let Some((line, evidence)) = scene.evidence.clone() else { return Ok(()) };
                let mark = Some(Mark { at: Timestamp::now(), evidence });
                journal
                    .record(|facts| {
                        *(if line == Line::Crossed { &mut facts.crossed } else { &mut facts.at_risk }) = mark
                    })
                    .await
            }
            Step::NoteWorkload => {
                journal.record(|facts| (facts.source_replicas, facts.unclean) = scene.workload_notes()).await
            }
            Step::Discard => {
                let spoiled = scene.spoiled();
                spoiled.iter().for_each(|(topic, why)| tracing::info!("{topic} is copied afresh: {why}"));
                topics::discard(client, journal, &scene.logs, |name| spoiled.iter().any(|(topic, _)| topic == name))
                    .await?;
                (self.mood.force, self.reached_ends) = (false, None);
                Ok(())
            }
            Step::Create => {
                (self.mood.force, self.reached_ends) = (false, None);
                topics::create(client, journal, &scene.missing()).await
            }
            Step::Copy => self.copy(scene.jobs().filter(|job| job.lag() > 0).collect()).await,
            Step::ReadBack => {
                let jobs = scene.jobs().filter(|job| scene.is_unchecked(job)).collect();
                verify::read_back(client, journal, &self.lanes, jobs).await
            }
            Step::Reread => {
                verify::reread(client, journal, &self.lanes, scene).await?;
                self.mood.reread = false;
                Ok(())
            }
            Step::Release => {
                let flows: Vec<_> = scene.jobs().filter(|job| scene.is_releasable(job)).map(|job| job.flow).collect();
                topics::release(client, journal, &flows).await
            }
            Step::Seal => seed::seal(journal, scene).await,
            Step::Unseal => {
                self.plan = None;
                seed::unseal(client, journal).await
            }
            Step::Seed => seed::sow(client, journal).await,
            Step::Verify => verify::conclude(client, journal, scene).await,
            Step::BeginCutover => {
                journal.record(|facts| facts.cutover = Some(Cutover::Running { since: Timestamp::now() })).await
            }
            Step::FinishCutover => journal.record(|facts| facts.cutover = Some(Cutover::Done)).await,
            Step::GiveUpCutover => {
                let checks = scene.standing_checks();
                let failed = worst(&checks).filter(|check| check.result >= Outcome::Waiting).map(ToString::to_string);
                let why = self.trouble.take().map(|trouble| trouble.message).or(failed);
                let why = why.unwrap_or_else(|| "the target did not join its group within cutoverTimeout".into());
                journal
                    .record(|facts| {
                        facts.cutover = Some(Cutover::GivenUp { why, spec: fingerprint(&scene.config.spec) })
                    })
                    .await
            }
            Step::ForgetCutover => journal.record(|facts| facts.cutover = None).await,
            Step::RestoreSourceOffsets => rollback::restore_source_offsets(client, journal, scene).await,
            Step::BeginRollback => {
                let replicas = scene.config.target.as_ref().map_or(0, |workload| workload.replicas);
                journal.record(|facts| facts.ending = Some(Ending::StoppingTarget { replicas })).await
            }
            Step::AbandonRollback => journal.record(|facts| facts.ending = None).await,
            Step::CommitRollback => journal.record(|facts| facts.ending = Some(Ending::Removing)).await,
            Step::Remove => rollback::remove(client, journal, scene).await,
            Step::FinishRollback => journal.record(|facts| facts.ending = Some(Ending::RolledBack)).await,
            Step::BeginRetirement => journal.record(|facts| facts.ending = Some(Ending::Retiring)).await,
            Step::Retire => retire::retire(client, journal, &scene.config.spec).await,
        }
    }

    async fn copy(&mut self, mut jobs: Vec<Job>) -> Result<()> {
        if let Some(index) = jobs.iter().position(|job| job.flow.rule.gather != Gather::Nothing) {
            return gather::copy(&mut self.journal, &self.client, &self.throttle, jobs.swap_remove(index)).await;
        }
        let reached_ends = copier::round(&mut self.journal, &self.lanes, &self.throttle, jobs).await?;
        self.reached_ends = reached_ends.then(Instant::now);
        Ok(())
    }
}
