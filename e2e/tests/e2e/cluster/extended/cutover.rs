//! A Kafka Streams app in a Deployment gives way to its successor, by the pull requests of the page on GitOps.

use anyhow::Result;
use causey_e2e::fixture::{App, Flow, Trial};
use causey_e2e::migration::{Migration, merged, spec_for};
use causey_e2e::node::TOOLBOX;
use causey_e2e::{Kafka, Namespace};
use serde_json::{Value, json};

use super::{delete_pods, pods};

pub struct Cutover<'a> {
    pub namespace: Namespace,
    migration: Migration,
    trial: Trial<'a>,
    flow: Flow,
}

impl<'a> Cutover<'a> {
    /// Returns once the copy follows a source that has state and traffic.
    pub async fn follow(kafka: &'a Kafka) -> Result<Self> {
        let namespace = Namespace::create("streams").await?;
        let parts = |app: &mut App| app.parts = ["kv", "window", "rekeyed"].into();
        let trial = Trial::new(kafka, 2, 8, parts).await?;
        let (old, new) = (deployment("old", &trial.source, 1).await?, deployment("new", &trial.target, 0).await?);
        namespace.apply(format!("{old}\n{new}")).await?;
        trial.build_state().await?;

        let changes = json!({
            "desiredState": "Planned",
            "source": {"workloadRef": {"kind": "Deployment", "name": "old"}},
            "target": {"workloadRef": {"kind": "Deployment", "name": "new"}, "sameTopology": true},
        });
        let migration = Migration::apply(&namespace, "shop", &merged(spec_for(&trial), changes)).await?;
        migration.until_ready().await?;
        migration.reach("Synced").await?;
        Ok(Self { namespace, migration, flow: trial.traffic.flow(), trial })
    }

    pub async fn lose_worker(&self) -> Result<()> {
        delete_pods(&self.namespace, "causey.dev/worker=causey-migration-shop").await
    }

    pub async fn cut_over(&self) -> Result<()> {
        self.migration.reach("CutOver").await?;
        assert_eq!(
            (pods(&self.namespace, "app=old").await?.len(), pods(&self.namespace, "app=new").await?.len()),
            (0, 1)
        );
        Ok(())
    }

    pub async fn finish(self) -> Result<()> {
        self.flow.stop().await?;
        self.trial.finish(&self.trial.target).await?.ensure_same()?;
        self.namespace.wait_for_condition("migrations", "shop", "RollbackSafe", "False").await?;
        self.namespace.kubectl(&["delete", "deployment", "old"]).await?.success()?;
        self.migration.reach("Retired").await?;
        assert!(self.trial.kafka.topics(&format!("{}-kv-", self.trial.source.id)).await?.is_empty());
        Ok(())
    }
}

/// The pod runs the machine's own Java, which spares the test an image of half a gigabyte.
async fn deployment(name: &str, app: &App, replicas: i32) -> Result<Value> {
    let java = app.command().await?;
    let words = std::iter::once(java.get_program()).chain(java.get_args()).map(|word| word.to_string_lossy());
    let container = json!({
        "name": "app",
        "image": TOOLBOX,
        "command": ["/usr/bin/chroot", "/machine"],
        "args": Vec::from_iter(words),
        "securityContext": {"runAsUser": 0},
        "volumeMounts": [{"name": "machine", "mountPath": "/machine"}],
    });
    let pod = json!({"containers": [container], "volumes": [{"name": "machine", "hostPath": {"path": "/"}}]});
    Ok(json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "annotations": {"causey.dev/allow-scaling": "true"}},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
        },
    }))
}
