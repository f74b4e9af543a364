//! `--workers=pods` under the chart's rights, with a process in each pod's place.

use anyhow::{Result, ensure};
use causey_e2e::namespace::{condition, resource};
use causey_e2e::pipeline::Rig;
use causey_e2e::view::{gateway_resource, view};
use causey_e2e::worker_pod::WorkerPod;
use causey_e2e::{Kafka, Namespace, Postgres, eventually, migration, unique};
use serde_json::{Value, json};

use super::{Release, http, restrict};

#[tokio::test]
async fn pipeline_pod_outlives_the_operator_and_takes_up_a_rotated_secret() -> Result<()> {
    let (mut rig, namespace) = tokio::try_join!(Rig::new(1, "id bigint"), Namespace::create("pods"))?;
    let (release, ()) = tokio::try_join!(Release::apply(&namespace, "pods"), restrict(&namespace))?;
    let (mut operator, _) = release.operator().await?;
    rig.spec["pod"] = json!({"nodeSelector": {"pool": "data"}, "tolerations": [{"key": "data", "operator": "Exists"}]});
    namespace.apply(rig.manifest()).await?;
    namespace.until_reason("pipelines", "orders", "WaitingForPods").await?;
    let mut pod = WorkerPod::start(&namespace, "deployments", "causey-pipeline-orders").await?;
    let spec = namespace.get("pods", &pod.name).await?["spec"].take();
    assert_eq!((&spec["nodeSelector"]["pool"], &spec["tolerations"][0]["key"]), (&json!("data"), &json!("data")));
    assert_eq!(spec["containers"][0]["resources"]["requests"]["memory"], "128Mi");
    rig.produce([r#"{"id":1}"#]).await?;
    let is_settled = |object: &Value| object["status"]["rowsLoaded"] == 1 && object["status"]["lag"] == 0;
    namespace.wait_until("pipelines", "orders", "it has loaded a row", is_settled).await?;
    namespace.until_reason("pipelines", "orders", "Consuming").await?;
    let unsigned = http()?.post(format!("http://127.0.0.1:{}/status", pod.port)).body("{}").send().await?;
    assert_eq!(unsigned.status(), 401);

    operator.terminate().await?;
    release.assert_idle(&[("Pipeline", 1)]).await?;
    rig.produce([r#"{"id":2}"#]).await?;
    rig.until_sql("SELECT id FROM orders ORDER BY id", &["1", "2"]).await?;

    let role = unique("rotated").replace('-', "_");
    rig.sql(&format!("CREATE ROLE {role} LOGIN SUPERUSER")).await?;
    let uri = Postgres::shared().await?.uri(&rig.database_name);
    rig.secret["uri"] = json!(uri.replace("postgres@", &format!("{role}:hunter2@")));
    namespace.apply(rig.secret_manifest()).await?;
    let (operator, _) = release.operator().await?;
    let sessions = format!("SELECT DISTINCT 1 FROM pg_stat_activity WHERE usename = '{role}'");
    pod.with_kubelet(rig.until_sql(&sessions, &["1"])).await?;

    namespace.kubectl(&["scale", "pipeline", "orders", "--replicas=3"]).await?.success()?;
    let is_scaled = |deployment: &Value| deployment["spec"]["replicas"] == 3;
    namespace.wait_until("deployments", "causey-pipeline-orders", "it is scaled", is_scaled).await?;
    let is_counted = |scale: &Value| scale["status"]["replicas"] == 1;
    let scale = pod.with_kubelet(namespace.wait_until("pipelines", "orders/scale", "one works", is_counted)).await?;
    assert_eq!(scale["status"]["selector"], "causey.dev/worker=causey-pipeline-orders");

    let mut worker = pod.process.take().unwrap();
    assert!(worker.terminate().await?.success());
    let shown = namespace.kubectl(&["get", "pipelines,deployments,pods,events", "--output=json"]).await?.success()?;
    for text in [shown, worker.log()?, operator.log()?] {
        assert!(!text.contains("hunter2") && !text.contains("forbidden"), "{text}");
    }
    Ok(())
}

#[tokio::test]
async fn migration_job_sees_its_workload_and_ends_with_the_migration() -> Result<()> {
    let (kafka, namespace) = tokio::try_join!(Kafka::shared(), Namespace::create("pods"))?;
    let (release, ()) = tokio::try_join!(Release::apply(&namespace, "pods"), restrict(&namespace))?;
    let job = "causey-migration-orders";
    namespace.kubectl(&["create", "secret", "generic", job, "--from-literal=mine=1"]).await?.success()?;
    let mut spec = migration::spec(kafka.bootstrap(), &unique("v1"), &["orders"], &unique("v2"));
    spec["desiredState"] = json!("Planned");
    spec["source"]["workloadRef"] = json!({"kind": "Deployment", "name": "app"});
    namespace.apply(resource("Migration", "orders", &spec)).await?;
    let _operator = release.operator().await?;
    namespace.until_reason("migrations", "orders", "NameTaken").await?;
    assert_eq!(namespace.get("secrets", job).await?["data"], json!({"mine": "MQ=="}));
    namespace.kubectl(&["delete", "secret", job]).await?.success()?;

    // No file is refreshed here, so only the operator's word can tell the worker.
    let mut pod = WorkerPod::start(&namespace, "jobs", job).await?;
    let until_told = async |text: &str| {
        let says = |object: &Value| object["status"]["checks"].to_string().contains(text);
        namespace.wait_until("migrations", "orders", text, says).await
    };
    until_told("Deployment app does not exist").await?;
    namespace.kubectl(&["create", "deployment", "app", "--image=app"]).await?.success()?;
    until_told("Deployment app lacks the annotation").await?;

    namespace.patch("migrations", "orders", json!({"spec": {"desiredState": "RolledBack"}})).await?;
    let until_gone = eventually("the Job and the Secret are gone", async || {
        ensure!(namespace.list("jobs").await?.is_empty() && namespace.list("secrets").await?.is_empty(), "not yet");
        Ok(())
    });
    pod.with_kubelet(until_gone).await?;
    namespace.until_reason("migrations", "orders", "RolledBack").await?;
    assert_eq!(pod.process.take().unwrap().terminate().await?.code(), Some(1));
    Ok(())
}

#[tokio::test]
async fn gateway_gets_a_service_with_each_brokers_port_and_may_leave_the_cluster_only_secured() -> Result<()> {
    let (kafka, namespace) = tokio::try_join!(Kafka::shared(), Namespace::create("pods"))?;
    let (release, ()) = tokio::try_join!(Release::apply(&namespace, "pods"), restrict(&namespace))?;
    let ((mut operator, _), mut gateway) = (release.operator().await?, gateway_resource(kafka.bootstrap())?);
    gateway["spec"]["listener"]["advertisedHost"] = json!("127.0.0.1");
    gateway["spec"]["listener"]["service"] = json!({"type": "LoadBalancer"});
    let refusal = namespace.try_apply(&gateway).await?.failure(1)?;
    assert!(refusal.contains("outside the cluster needs"), "{refusal}");

    gateway["spec"]["listener"]["service"] = json!({"annotations": {"team": "shop"}});
    namespace.apply(&gateway).await?;
    let pod = WorkerPod::start(&namespace, "deployments", "causey-gateway-default").await?;
    let is_half = |object: &Value| condition(object, "Ready")["message"].to_string().contains("1 of 2 pods at work");
    namespace.wait_until("viewgateways", "default", "one pod is at work", is_half).await?;
    let (service, first) =
        (namespace.get("services", "causey-gateway-default").await?, &gateway["spec"]["listener"]["port"]);
    assert_eq!(
        (&service["spec"]["ports"][0]["port"], &service["metadata"]["annotations"]["team"]),
        (first, &json!("shop"))
    );
    assert_eq!(service["spec"]["ports"].as_array().map(Vec::len), Some(2));

    let (source, name) = (unique("orders"), unique("french"));
    kafka.create_topic(&source, 1, &[]).await?;
    namespace.apply(view(&name, &format!("SELECT id FROM \"{source}\""), json!({}))).await?;
    pod.with_kubelet(namespace.until_reason("topicviews", &name, "Serving")).await?;

    namespace.kubectl(&["scale", "viewgateway", "default", "--replicas=1"]).await?.success()?;
    pod.with_kubelet(namespace.until_reason("viewgateways", "default", "Serving")).await?;
    assert_eq!(namespace.get("deployments", "causey-gateway-default").await?["spec"]["replicas"], 1);
    assert_eq!(namespace.get("viewgateways", "default/scale").await?["status"]["replicas"], 1);

    // Without the Secret no edit could reach the pods, so a new operator does not leave them serving.
    operator.terminate().await?;
    let tls = json!({"spec": {"listener": {"tls": {"secretRef": {"name": "missing"}}}}});
    namespace.patch("viewgateways", "default", tls).await?;
    let _operator = release.operator().await?;
    namespace.until_reason("viewgateways", "default", "InvalidConfiguration").await?;
    eventually("the Deployment is gone", async || {
        ensure!(namespace.get("deployments", "causey-gateway-default").await.is_err(), "not yet");
        Ok(())
    })
    .await?;
    namespace.kubectl(&["delete", "viewgateway", "default"]).await?.success()?;
    namespace.until_reason("topicviews", &name, "GatewayNotFound").await.map(drop)
}
