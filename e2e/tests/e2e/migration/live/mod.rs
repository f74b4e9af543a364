//! A real Kafka Streams app is migrated under continuous input, and must write what the control writes.

mod faults;
mod moves;
mod rollbacks;

use anyhow::{Result, ensure};
use causey_e2e::fixture::{App, Flow, Trial};
use causey_e2e::migration::{Migration, merged, spec_for};
use causey_e2e::workload::streams;
use causey_e2e::{Kafka, eventually};
use serde_json::{Value, json};

use super::scene::{Scene, Workloads};

/// The parts that need most of a migration: order within a key, tombstones, offset metadata and carried records.
const FEW_PARTS: [&str; 4] = ["kv", "session", "outer-join", "rekeyed-final"];

fn few_parts(app: &mut App) {
    app.parts = FEW_PARTS.into();
}

/// A source with a past that runs in a Deployment, a target at zero replicas, an operator, and flowing input.
struct Live<'a> {
    trial: Trial<'a>,
    scene: Scene,
    apps: Workloads,
    flow: Flow,
}

impl<'a> Live<'a> {
    async fn begin(kafka: &'a Kafka, seed: u64, customise: impl Fn(&mut App)) -> Result<Self> {
        Self::of(Trial::new(kafka, 2, seed, customise).await?).await
    }

    async fn of(trial: Trial<'a>) -> Result<Self> {
        let scene = Scene::new().await?;
        let apps = scene.deploy(streams(&trial.source), streams(&trial.target)).await?;
        trial.build_state().await?;
        Ok(Self { flow: trial.traffic.flow(), trial, scene, apps })
    }

    fn spec(&self, desired: &str, changes: Value) -> Value {
        merged(self.apps.in_spec(spec_for(&self.trial), desired), changes)
    }

    async fn apply(&self, desired: &str) -> Result<Migration> {
        self.scene.apply(self.spec(desired, json!({}))).await
    }

    /// Waits until the app has committed something more, so that what follows happens in mid-stream.
    async fn until_progress(&self, app: &App) -> Result<()> {
        let committed = async || self.trial.kafka.committed(&app.id, &app.inputs.orders).await;
        let before = committed().await?;
        eventually(&format!("{} makes progress", app.id), async || {
            ensure!(committed().await? != before, "it stands at {before:?}");
            Ok(())
        })
        .await
    }

    /// Ends the input, and fails unless the source's and the target's output together are the control's.
    async fn judge(self) -> Result<()> {
        self.flow.stop().await?;
        let (source, _) = self.apps.replicas().await?;
        self.trial.finish(if source > 0 { &self.trial.source } else { &self.trial.target }).await?.ensure_same()
    }
}
