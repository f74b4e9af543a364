//! A topic loaded into PostgreSQL from one `kubectl apply`.

use anyhow::Result;
use causey_e2e::pipeline::Rig;
use causey_e2e::process::output;
use causey_e2e::{Namespace, Postgres};

const PIPELINE: &str = "apiVersion: causey.dev/v1alpha1
kind: Pipeline
metadata: {name: orders}
spec:
  kafka: {bootstrapServers: BROKER}
  source:
    format: {type: Json}
    fields:
      - {name: id, type: bigint}
      - {name: email, type: string}
      - {name: order_date, type: date}
      - {name: total, type: double}
  destination:
    postgres:
      connectionSecretRef: {name: orders-db, key: uri}
      table: orders
";

const GOOD: &str = r#"{"id":1001,"email":"jane@example.com","order_date":"2025-06-15","total":249.99}"#;
const BAD: &str = r#"{"id":1002.5,"email":"joe@example.com","order_date":"2025-06-15","total":10}"#;
const LATE: &str = r#"{"id":1003,"email":"ann@example.com","order_date":"2025-06-16","total":"75.50"}"#;

pub async fn run() -> Result<()> {
    println!("\n== Load a topic into PostgreSQL, exactly once ==\n");
    let (mut rig, namespace) = tokio::try_join!(Rig::new(0, "id bigint"), Namespace::create("pipeline"))?;
    rig.topic = "oss.orders".into();
    rig.kafka.create_topic(&rig.topic, 1, &[]).await?;
    let mut operator = namespace.operator().await?;
    namespace.apply(rig.secret_manifest()).await?;
    let manifest = PIPELINE.replace("BROKER", &format!("{:?}", rig.kafka.bootstrap()));
    println!("$ kubectl apply -f -\n{manifest}\n{}", namespace.apply(&manifest).await?);
    namespace.wait_for_condition("pipelines", "orders", "Ready", "True").await?;

    println!("Two records arrive on oss.orders, one with an id that is no bigint:\n{GOOD}\n{BAD}\n");
    rig.produce([GOOD, BAD]).await?;
    rig.until_loaded().await?;
    psql(&rig, "SELECT * FROM orders").await?;
    psql(&rig, "SELECT kafka_offset, reason FROM orders_rejects").await?;

    println!("The operator is killed, a third record arrives, and the operator starts again.\n");
    operator.kill();
    rig.produce([LATE]).await?;
    let _operator = namespace.operator().await?;
    namespace.wait_until("pipelines", "orders", "caught up", |pipeline| pipeline["status"]["rowsLoaded"] == 2).await?;
    psql(&rig, "SELECT * FROM orders").await?;
    namespace.wait_for_condition("pipelines", "orders", "Ready", "True").await?;
    println!("$ kubectl get pipelines\n{}", namespace.kubectl(&["get", "pipelines"]).await?.success()?);
    Ok(())
}

async fn psql(rig: &Rig<'_>, query: &str) -> Result<()> {
    let postgres = Postgres::shared().await?;
    let mut psql = std::process::Command::new(postgres.bin().join("psql"));
    psql.args([&postgres.uri(&rig.database_name), "--no-psqlrc", "--command", query]);
    print!("$ psql -c '{query}'\n{}", output(psql).await?.success()?);
    Ok(())
}
