//! An operator in a namespace of its own, with the workloads that it may scale.

use anyhow::Result;
use causey_e2e::migration::{BareApp, Migration, merged};
use causey_e2e::workload::{Program, Workload};
use causey_e2e::{Namespace, Process};
use serde_json::{Value, json};

use super::evidence::app_with_totals;

pub struct Scene {
    pub namespace: Namespace,
    pub operator: Process,
}

pub struct Workloads {
    pub source: Workload,
    pub target: Workload,
}

impl Scene {
    pub async fn new() -> Result<Self> {
        let namespace = Namespace::create("migration").await?;
        Ok(Self { operator: namespace.operator().await?, namespace })
    }

    /// With a stopped app that has a small store `totals`.
    pub async fn with_app() -> Result<(Self, BareApp<'static>)> {
        tokio::try_join!(Self::new(), app_with_totals(100))
    }

    pub async fn apply(&self, spec: Value) -> Result<Migration> {
        Migration::apply(&self.namespace, "orders", &spec).await
    }

    /// `kill -9`, unless it has ended already, and a new process.
    pub async fn restart_operator(&mut self) -> Result<()> {
        self.operator.kill();
        self.operator = self.namespace.operator().await?;
        Ok(())
    }

    /// A running source, and a target at zero replicas.
    pub async fn deploy(&self, source: Program, target: Program) -> Result<Workloads> {
        let source = Workload::deploy(&self.namespace, "Deployment", "old", 1, source).await?;
        source.until_pods(1).await?;
        Ok(Workloads { source, target: Workload::deploy(&self.namespace, "StatefulSet", "new", 0, target).await? })
    }

    /// [`Self::deploy`] with containers that only stay in the app's two groups.
    pub async fn deploy_members(&self, app: &BareApp<'_>) -> Result<Workloads> {
        self.deploy(app.container(&app.id), app.container(&app.target)).await
    }
}

impl Workloads {
    /// The spec with both workloads named, and this desired state.
    pub fn in_spec(&self, spec: Value, desired: &str) -> Value {
        let (source, target) =
            (json!({"workloadRef": self.source.reference()}), json!({"workloadRef": self.target.reference()}));
        merged(spec, json!({"desiredState": desired, "source": source, "target": target}))
    }

    /// The source's and the target's `spec.replicas`.
    pub async fn replicas(&self) -> Result<(usize, usize)> {
        tokio::try_join!(self.source.replicas(), self.target.replicas())
    }
}
