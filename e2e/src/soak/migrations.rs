//! A Kafka Streams app that is migrated again and again. All its ids together must write what one undisturbed app does.

use anyhow::{Result, ensure};
use causey::api::migration_status::Phase;
use serde_json::json;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::servers::Servers;
use super::tally::{Counts, note};
use super::workers::{Role, Workers};
use crate::fixture::{App, Inputs, Traffic, compare};
use crate::migration::{Migration, Status, merged, spec_between};
use crate::unique;
use crate::workload::{Workload, streams};

/// Order within a key, tombstones, windows, and records that are carried over in a repartition topic.
const PARTS: [&str; 3] = ["kv", "session", "rekeyed"];
/// One migration in so many is rolled back, once it is verified.
const ROLLBACK_EVERY: usize = 3;

pub struct Chain<'a> {
    servers: &'a Servers,
    traffic: Traffic,
    app: App,
    workload: Workload,
    /// The application ids that were retired or rolled back, and which of the two.
    ended: Vec<(String, Phase)>,
    seed: u64,
}

impl<'a> Chain<'a> {
    /// Starts the first app and gives it some state.
    pub async fn begin(servers: &'a Servers, seed: u64) -> Result<Self> {
        let inputs = Inputs::create(&servers.kafka, 2).await?;
        let mut app = App::new(&servers.kafka, &unique("shop"), &inputs).await?;
        app.parts = PARTS.into();
        app.properties.insert("commit.interval.ms", "1000".into());
        // A transaction that an app leaves open as it stops holds its migration up until it times out.
        app.properties.insert("producer.transaction.timeout.ms", "20000".into());
        let workload = Workload::deploy(&servers.namespace, "Deployment", &app.id, 1, streams(&app)).await?;
        let traffic = Traffic::new(servers.kafka.producer(&[])?, &inputs, seed)?;
        traffic.feed(500).await?;
        app.until_drained().await?;
        Ok(Self { servers, traffic, app, workload, ended: Vec::new(), seed })
    }

    /// Begins one migration after another until it is calm, and sees the last through.
    pub async fn run(
        &mut self,
        workers: &Workers<'_>,
        phase: &watch::Sender<Phase>,
        calm: &CancellationToken,
    ) -> Result<()> {
        let flow = self.traffic.flow();
        while !calm.is_cancelled() {
            self.migrate(workers, phase).await?;
        }
        flow.stop().await
    }

    async fn migrate(&mut self, workers: &Workers<'_>, phase: &watch::Sender<Phase>) -> Result<()> {
        let (namespace, target) = (&self.servers.namespace, self.app.renamed(&unique("shop")));
        let workload = Workload::deploy(namespace, "Deployment", &target.id, 0, streams(&target)).await?;
        let changes = json!({
            "kafka": {"bootstrapServers": self.servers.bootstrap()},
            "desiredState": "Synced",
            "source": {"workloadRef": self.workload.reference()},
            "target": {"workloadRef": workload.reference()},
        });
        let migration =
            Migration::apply(namespace, &target.id, &merged(spec_between(&self.app, &target), changes)).await?;
        workers.start(Role::Migration, &target.id).await?;
        phase.send_replace(Phase::Planning);
        let reach = async |state: &str| {
            migration.desire(state).await?;
            let is_ready = |status: &Status| {
                phase.send_if_modified(|shown| std::mem::replace(shown, status.phase) != status.phase);
                status.is("Ready", "True")
            };
            migration.until(&format!("is {state}"), is_ready).await?;
            note(format_args!("migration {} is {state}", migration.name));
            anyhow::Ok(())
        };
        reach("Synced").await?;

        if (self.ended.len() + self.seed as usize).is_multiple_of(ROLLBACK_EVERY) {
            self.workload.scale(0).await?;
            reach("Verified").await?;
            reach("RolledBack").await?;
            ensure!(workload.starts() == 0, "{} ran, although it was rolled back before its cutover", target.id);
            self.ended.push((target.id, Phase::RolledBack));
        } else {
            reach("Retired").await?;
            ensure!(workload.starts() == 1, "{} was started {} times", target.id, workload.starts());
            self.ended.push((std::mem::replace(&mut self.app, target).id, Phase::Retired));
            self.workload = workload;
        }
        Ok(())
    }

    /// Has a control process the whole input now that it is calm, and compares every result of every key.
    pub async fn judge(&self, counts: &mut Counts) -> Result<()> {
        let kafka = &self.servers.kafka;
        let fresh = App::new(kafka, &unique("control"), &self.app.inputs).await?;
        let control = App { id: fresh.id, output: fresh.output, ..self.app.clone() };
        let _running = control.start().await?;
        let drain = async || tokio::try_join!(control.until_drained(), self.app.until_drained());
        drain().await?;
        self.traffic.next_epoch().await?;
        drain().await?;
        let (expected, found) = tokio::try_join!(kafka.read(&control.output), kafka.read(&self.app.output))?;
        compare(&expected, &found, &self.app.parts)?.ensure_same()?;

        for (id, ending) in &self.ended {
            let (topics, offsets) = tokio::try_join!(kafka.topics(id), kafka.committed(id, &self.app.inputs.orders))?;
            ensure!(topics.is_empty() && offsets.is_empty(), "{id} is {ending:?}, but left {topics:?} and {offsets:?}");
            *counts.entry(format!("migrations {ending:?}")).or_default() += 1;
        }
        counts.insert("results of the migrated app".into(), found.len());
        Ok(())
    }
}
