//! The chart on a real node: all three stories with real pods, while pods are deleted and the release is upgraded.

mod cutover;
mod monitoring;
mod orders;

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use causey_e2e::chart::{CHART, helm};
use causey_e2e::node::{self, ADDRESS, IMAGE};
use causey_e2e::process::output;
use causey_e2e::{Kafka, KafkaOptions, Namespace, eventually, run};
use serde_json::Value;
use tokio::try_join;

use self::cutover::Cutover;
use self::orders::Orders;
use super::restrict;

const PASSWORD: &str = "correct-horse";
const OPERATOR: &str = "app.kubernetes.io/component=operator";
const WORKERS: &str = "app.kubernetes.io/managed-by=causey";

#[tokio::test]
async fn three_stories_survive_deleted_pods_and_an_upgrade() -> Result<()> {
    node::run(monitoring::install(), async || {
        let system = Namespace::create("causey-system").await?;
        restrict(&system).await?;
        let earlier = earlier_chart().await?;
        let (kafka, ()) = try_join!(kafka(), release(&system, "install", &earlier, "1"))?;
        let (orders, cutover) = try_join!(Orders::start(&kafka), Cutover::follow(&kafka))?;
        println!("the stories have begun");

        try_join!(delete_pods(&system, OPERATOR), cutover.lose_worker(), orders.scale_out())?;
        println!("the pipeline is scaled, and pods were deleted");
        try_join!(release(&system, "upgrade", CHART, "2"), cutover.cut_over())?;
        try_join!(until_upgraded(&orders.namespace), until_upgraded(&cutover.namespace))?;
        let names = ["get", "crd", "pipelines.causey.dev", "--output=jsonpath={.spec.names.shortNames[0]}"];
        assert_eq!(system.kubectl(&names).await?.success()?, "cpipe");
        println!("the release is upgraded, and the cutover is done");

        monitoring::check(&system, &orders.namespace).await?;
        cutover.finish().await?;

        // With the operator gone, workers go on, the CRDs stay, and a namespace can still be deleted.
        helm(Some(system.kubeconfig()), &["uninstall", "causey", "--wait", "--cascade=foreground"]).await?.success()?;
        let shop = orders.namespace.clone();
        orders.lose_workers().await?;
        orders.finish().await?;
        println!("no record is lost or repeated");
        assert_eq!(shop.list("pipelines").await?.len(), 2);
        shop.kubectl(&["delete", "namespace", shop.name()]).await?.success().map(drop)
    })
    .await
}

async fn kafka() -> Result<Kafka> {
    let users = format!("user_causey=\"{PASSWORD}\" user_partner=\"{PASSWORD}\"");
    let login = format!("org.apache.kafka.common.security.plain.PlainLoginModule required {users};");
    let properties =
        vec!["sasl.enabled.mechanisms=PLAIN".into(), format!("listener.name.sasl.plain.sasl.jaas.config={login}")];
    let listeners = vec![("SASL", "SASL_PLAINTEXT")];
    Kafka::private(KafkaOptions { host: ADDRESS, properties, listeners, ..KafkaOptions::default() }).await
}

/// A copy of the chart in which a CRD differs.
async fn earlier_chart() -> Result<String> {
    let (chart, mut copy) = (run::scratch_dir("chart")?.join("causey"), Command::new("cp"));
    copy.arg("-r").arg(run::repository().join(CHART)).arg(&chart);
    output(copy).await?.success()?;
    let crds = chart.join("definitions/crds.yaml");
    fs::write(&crds, fs::read_to_string(&crds)?.replace("cpipe", "earlier"))?;
    Ok(chart.display().to_string())
}

async fn release(system: &Namespace, action: &str, chart: &str, tag: &str) -> Result<()> {
    let values = format!("image.repository={IMAGE},image.tag={tag},workers.resources.requests.cpu=10m");
    helm(Some(system.kubeconfig()), &[action, "causey", chart, "--wait", "--set", &values]).await?.success().map(drop)
}

async fn pods(namespace: &Namespace, label: &str) -> Result<Vec<Value>> {
    let (key, value) = label.split_once('=').unwrap_or_default();
    let mut pods = namespace.list("pods").await?;
    pods.retain(|pod| pod["metadata"]["labels"][key] == value);
    Ok(pods)
}

async fn delete_pods(namespace: &Namespace, label: &str) -> Result<()> {
    let printed = namespace.kubectl(&["delete", "pods", "--selector", label]).await?.success()?;
    ensure!(printed.contains("deleted"), "no pod has {label}");
    Ok(())
}

async fn until_upgraded(namespace: &Namespace) -> Result<()> {
    eventually("every worker runs the new image", async || {
        let workers = pods(namespace, WORKERS).await?;
        let is_upgraded = |pod: &Value| {
            pod["spec"]["containers"][0]["image"] == format!("{IMAGE}:2")
                && pod["status"]["containerStatuses"][0]["ready"] == true
        };
        ensure!(!workers.is_empty() && workers.iter().all(is_upgraded), "some do not");
        Ok(())
    })
    .await
}
