//! Migrations to a view and to a pipeline under `--workers=pods`, whose workers cannot read their targets themselves.

use anyhow::Result;
use causey_e2e::migration::{BareApp, INPUT_RECORDS, Migration, STOPPED_AT};
use causey_e2e::namespace::{documents, resource};
use causey_e2e::pipeline::Rig;
use causey_e2e::view::{gateway_resource, view};
use causey_e2e::worker_pod::WorkerPod;
use causey_e2e::{Kafka, Namespace, unique};
use serde_json::json;

use super::Release;

#[tokio::test]
async fn job_hears_of_a_view_that_comes_later_and_seeds_its_consumer() -> Result<()> {
    let (kafka, namespace) = tokio::try_join!(Kafka::shared(), Namespace::create("handover"))?;
    let (app, release) = tokio::try_join!(BareApp::create(kafka, 1), Release::apply(&namespace, "pods"))?;
    let (output, name, group) = (unique("output"), unique("view"), unique("reader"));
    app.copy_input(&output, &group).await?;
    let spec = app.spec_to_view(&output, &name, &group);
    let ((mut operator, _), migration) =
        (release.operator().await?, Migration::apply(&namespace, "move", &spec).await?);
    let job = WorkerPod::start(&namespace, "jobs", "causey-migration-move").await?;
    assert!(migration.until_stalled("PlanFailed").await?.contains("there is no TopicView"));

    let mut gateway = gateway_resource(kafka.bootstrap())?;
    (gateway["spec"]["listener"]["advertisedHost"], gateway["spec"]["replicas"]) = (json!("127.0.0.1"), json!(1));
    // The Job cannot compile this view without the Secret.
    let masked = json!({"maskedHeaders": ["user"], "maskingKeySecretRef": {"name": "mask"}});
    namespace
        .kubectl(&["create", "secret", "generic", "mask", "--from-literal=key=sixteen-bytes-or-more"])
        .await?
        .success()?;
    namespace.apply(documents(&[gateway, view(&name, &format!("SELECT * FROM \"{}\"", app.input), masked)])).await?;
    let gateway = WorkerPod::start(&namespace, "deployments", "causey-gateway-default").await?;
    let served = gateway.with_kubelet(namespace.until_reason("topicviews", &name, "Serving")).await?;
    job.with_kubelet(migration.until_ready()).await?;
    assert_eq!(kafka.committed(&group, &name).await?[&0].offset, STOPPED_AT);
    let address = served["status"]["bootstrapServers"].as_str().unwrap_or_default();
    assert_eq!(kafka.read_with(&name, &[("bootstrap.servers", address)]).await?.len() as i64, INPUT_RECORDS);

    operator.terminate().await?;
    release.assert_idle(&[("ViewGateway", 1), ("TopicView", 1), ("Migration", 4)]).await
}

#[tokio::test]
async fn job_follows_its_pipelines_state_through_a_handover_and_a_rollback() -> Result<()> {
    let (mut rig, namespace) = tokio::try_join!(Rig::new(1, "id bigint"), Namespace::create("handover"))?;
    let (release, old) = (Release::apply(&namespace, "pods").await?, unique("old"));
    rig.produce((0..3).map(|id| json!({"id": id}).to_string())).await?;
    rig.kafka.commit(&old, &rig.topic, &[(0, 1, "")]).await?;
    let spec = json!({
        "kafka": rig.spec["kafka"],
        "desiredState": "CutOver",
        "source": {"groupId": old, "processingGuarantee": "exactly_once", "inputTopics": [rig.topic]},
        "target": {"type": "Pipeline", "name": "orders"},
    });
    let (_operator, migration) = (release.operator().await?, Migration::apply(&namespace, "move", &spec).await?);
    let job = WorkerPod::start(&namespace, "jobs", "causey-migration-move").await?;
    assert!(migration.until_stalled("PlanFailed").await?.contains("there is no Pipeline"));

    rig.spec["source"]["startFrom"] = json!("GroupOffsets");
    namespace.apply(rig.manifest()).await?;
    migration.until("waits for the pipeline", |status| status.message().contains("is WaitingForPods")).await?;
    let pipeline = WorkerPod::start(&namespace, "deployments", "causey-pipeline-orders").await?;
    migration.until_ready().await?;
    rig.until_sql("SELECT id FROM orders ORDER BY id", &["1", "2"]).await?;

    migration.change(json!({"desiredState": "RolledBack", "acceptDuplicates": true})).await?;
    job.with_kubelet(migration.until_waiting("WaitingForTargetToStop")).await?;
    rig.spec["suspend"] = json!(true);
    namespace.apply(resource("Pipeline", "orders", &rig.spec)).await?;
    pipeline.with_kubelet(migration.until_ready()).await?;
    assert!(rig.kafka.committed(&rig.group, &rig.topic).await?.is_empty());
    Ok(())
}
