//! A running Kafka Streams app gets a new application id, and keeps its state.

use anyhow::Result;
use causey::api::migration_status::Line;
use causey_e2e::fixture::Trial;
use causey_e2e::migration::Migration;
use causey_e2e::process::output;
use causey_e2e::workload::{Workload, streams};
use causey_e2e::{Kafka, Namespace};

pub async fn run() -> Result<()> {
    println!("\n== Migration: a Kafka Streams app moves to a new application id ==\n");
    println!("Starting Kafka, kube-apiserver and the operator.");
    let (kafka, namespace) = tokio::try_join!(Kafka::shared(), Namespace::create("demo"))?;
    let _operator = namespace.operator().await?;

    println!("Starting an app with every kind of store, and a copy of it as the control.");
    let mut trial = Trial::new(kafka, 2, 1, |_| {}).await?;
    let _old = Workload::deploy(&namespace, "Deployment", "shop-v1", 1, streams(&trial.source)).await?;
    let _new = Workload::deploy(&namespace, "Deployment", "shop-v2", 0, streams(&trial.target)).await?;
    trial.build_state().await?;
    let flow = trial.traffic.flow();

    let manifest = format!(
        "\
apiVersion: causey.dev/v1alpha1
kind: Migration
metadata: {{name: shop}}
spec:
  kafka: {{bootstrapServers: \"{}\"}}
  desiredState: CutOver
  source:
    applicationId: {}
    processingGuarantee: exactly_once
    inputTopics: [{}]
    workloadRef: {{kind: Deployment, name: shop-v1}}
  target:
    applicationId: {}
    workloadRef: {{kind: Deployment, name: shop-v2}}
",
        kafka.bootstrap(),
        trial.source.id,
        trial.source.input_topics().join(", "),
        trial.target.id,
    );
    println!(
        "Its input keeps flowing.\n\n$ kubectl apply -f - <<EOF\n{manifest}EOF\n{}",
        namespace.apply(&manifest).await?
    );

    let migration = Migration { namespace: namespace.clone(), name: "shop".to_owned() };
    let mut shown = String::new();
    while !shown.starts_with("CutOver") {
        let describe = |status: &causey_e2e::migration::Status| {
            format!("{:12} {}", format!("{:?}", status.phase), status.message())
        };
        shown = describe(&migration.until("moves on", |status| describe(status) != shown).await?);
        println!("  {shown}");
    }
    migration.until_line(Line::Crossed).await?;
    for listing in ["migrations", "deployments"] {
        println!("\n$ kubectl get {listing}\n{}", namespace.kubectl(&["get", listing]).await?.success()?.trim_end());
    }
    println!("\n$ causey status shop\n{}", output(namespace.causey(&["status", "shop"]).await?).await?.success()?);

    println!("Comparing what the old and the new app wrote with the control, which was only restarted.");
    trial.restart_control().await?;
    flow.stop().await?;
    let comparison = trial.finish(&trial.target).await?;
    for (part, keys) in &comparison.keys {
        println!("  {part:20} {keys:5} keys, {} differ", comparison.differences.get(part).map_or(0, Vec::len));
    }
    comparison.ensure_same()?;
    println!("The output is the control's: nothing was lost or repeated.");
    Ok(())
}
