//! Carries a schedule out.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result};
use causey::api::migration_status::Phase;
use fastrand::Rng;
use futures::future::join_all;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::{Mutex, watch};
use tokio::time::{sleep, timeout};

use super::leaders;
use super::schedule::{Fault, Kind};
use super::servers::{BROKERS, Servers};
use super::tally::{Tally, note};
use super::workers::{Role, Workers, ensure_sound};
use crate::Process;

/// How many faults may be under way at once.
const OVERLAP: usize = 4;
/// Then the migration may reach its next phase in peace. On a slow machine, faults would otherwise outrun it for good.
const MOST_IN_A_PHASE: usize = 10;
/// How much longer a kill of the migration's worker waits for the next phase.
const AMBUSH: Duration = Duration::from_secs(2);

pub struct Victims<'a> {
    pub servers: &'a Servers,
    pub workers: &'a Workers<'a>,
    pub operator: Mutex<Process>,
    /// Of the migration under way.
    pub phases: watch::Receiver<Phase>,
}

impl Victims<'_> {
    /// Returns once the last fault is over and everything runs again.
    pub async fn suffer(&self, schedule: Vec<Fault>) -> Result<Tally> {
        // The first phase is told once there is a worker to strike.
        let mut phases = self.phases.clone();
        phases.changed().await?;
        let due = stream::unfold((schedule.into_iter(), phases, 0), async |(mut schedule, mut phases, in_phase)| {
            let (fault, is_spent) = (schedule.next()?, in_phase >= MOST_IN_A_PHASE);
            // Some phases are too short to be hit by chance, so a fault comes early when one begins.
            let is_new = timeout(if is_spent { Duration::MAX } else { fault.delay }, phases.changed()).await.is_ok();
            Some((fault, (schedule, phases, if is_new { 1 } else { in_phase + 1 })))
        });
        let suffered = due.map(async |Fault { kind, mut random, .. }| {
            if kind == Kind::KillWorker(Role::Migration) {
                let mut phases = self.phases.clone();
                phases.mark_unchanged();
                timeout(AMBUSH, phases.changed()).await.ok();
            }
            let phase = *self.phases.borrow();
            note(format_args!("{kind:?} while {phase:?}"));
            self.inflict(kind, &mut random).await.with_context(|| format!("during {kind:?}")).map(|()| (kind, phase))
        });
        Ok(Tally { faults: suffered.buffer_unordered(OVERLAP).try_collect().await?, ..Tally::default() })
    }

    async fn inflict(&self, kind: Kind, random: &mut Rng) -> Result<()> {
        let (Self { servers, workers, .. }, choice) = (self, random.usize(..));
        let mut millis = |range: Range<u64>| Duration::from_millis(random.u64(range));
        match kind {
            Kind::KillWorker(role) => workers.kill(role, choice).await?,
            Kind::FreezeWorker(role) => workers.freeze(role, choice, millis(500..8000)).await?,
            Kind::SupplantWorker(role) => workers.supplant(role, choice, millis(1000..8000)).await?,
            Kind::KillOperator => {
                let mut operator = self.operator.lock().await;
                ensure_sound(&mut operator)?;
                operator.kill();
                sleep(millis(0..1000)).await;
                *operator = servers.operator().await?;
            }
            Kind::MoveLeaders => leaders::shuffle(&servers.kafka, random).await?,
            Kind::RestartBroker => {
                let _turn = servers.broker_turn.lock().await;
                servers.kafka.restart_broker(1 + choice % BROKERS).await?;
            }
            Kind::KillBroker => {
                let _turn = servers.broker_turn.lock().await;
                servers.kafka.kill_broker(1 + choice % BROKERS)?;
                servers.kafka.start_broker(1 + choice % BROKERS).await?;
            }
            Kind::RestartDatabase => servers.postgres.lock().await.restart().await?,
            Kind::CrashDatabase => {
                let mut postgres = servers.postgres.lock().await;
                postgres.crash().await?;
                postgres.start().await?;
            }
            Kind::CutKafka => {
                // Any of the brokers, but at least one.
                let (chosen, silence) = (1 + choice % ((1 << BROKERS) - 1), millis(0..1000));
                let relays = servers.to_brokers.iter().enumerate().filter(|(index, _)| chosen >> index & 1 == 1);
                join_all(relays.map(|(_, relay)| relay.cut_after(silence))).await;
            }
            Kind::CutDatabase => servers.to_postgres.cut_after(millis(0..1000)).await,
            Kind::ApiServerOutage => servers.to_kubernetes.refuse_for(millis(2000..8000)).await,
        }
        Ok(())
    }
}
