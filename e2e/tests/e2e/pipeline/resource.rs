//! Pipelines through `kubectl apply`.

use anyhow::Result;
use causey_e2e::namespace::condition;
use causey_e2e::pipeline::Rig;
use causey_e2e::{Namespace, Record};
use serde_json::{Value, json};

const ORDER: &str = r#"{"id":1001,"email":"jane@example.com","order_date":"2025-06-15","total":249.99}"#;
const ROW: &str = "1001|jane@example.com|2025-06-15|249.99";

pub async fn until_reason(namespace: &Namespace, reason: &str) -> Result<Value> {
    namespace.until_reason("pipelines", "orders", reason).await
}

#[tokio::test]
async fn documented_example_gives_its_row_and_can_be_reset() -> Result<()> {
    let (mut rig, namespace) = tokio::try_join!(Rig::new(0, "id bigint"), Namespace::create("pipeline"))?;
    let _operator = namespace.operator().await?;
    let guide = include_str!("../../../../docs/pipelines.md");
    let example = guide.split("```yaml\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap_or_default();
    namespace.apply(example.replace("kafka:9092", rig.kafka.bootstrap())).await?;
    let stalled = namespace.wait_for_condition("pipelines", "orders", "Stalled", "True").await?;
    assert_eq!(condition(&stalled, "Stalled")["message"], "Secret orders-db does not exist");

    namespace.apply(rig.secret_manifest()).await?;
    until_reason(&namespace, "TopicMissing").await?;
    (rig.topic, rig.group) = ("oss.orders".into(), format!("causey.{}.orders", namespace.name()));
    rig.kafka.create_topic(&rig.topic, 2, &[]).await?;
    rig.produce([ORDER, r#"{"id":"secret"}"#]).await?;
    rig.until_sql("SELECT * FROM orders", &[ROW]).await?;

    let settled =
        |pipeline: &Value| pipeline["status"]["rejects"] == 1 && condition(pipeline, "Ready")["status"] == "True";
    let status = namespace.wait_until("pipelines", "orders", "counted", settled).await?["status"].take();
    assert_eq!((&status["rowsLoaded"], &status["lag"], &status["groupId"]), (&json!(1), &json!(0), &json!(rig.group)));
    assert_eq!(status["lastError"], "rejected partition 0 offset 1: field id (bigint) is not a number");

    namespace.patch("pipelines", "orders", json!({"spec": {"suspend": true}})).await?;
    until_reason(&namespace, "Suspended").await?;
    rig.produce([ORDER]).await?;
    let tool = async |args: &[&str]| {
        rig.kafka.tool("consumer.group.ConsumerGroupCommand", &[&["--group", &rig.group], args].concat()).await
    };
    let described = tool(&["--describe"]).await?;
    let has_true_lag = |line: &str| line.split_whitespace().skip(1).take(5).eq(["oss.orders", "0", "2", "3", "1"]);
    assert!(described.lines().any(has_true_lag), "{described}");
    tool(&["--topic", &rig.topic, "--reset-offsets", "--to-earliest", "--execute"]).await?;
    namespace.patch("pipelines", "orders", json!({"spec": {"suspend": false, "replicas": 2}})).await?;
    rig.kafka.produce(&rig.topic, [Record::keyless(ORDER).in_partition(1)]).await?;
    rig.until_sql("SELECT * FROM orders", &[ROW; 4]).await?;

    // A new resource has no status, and must still know what has been loaded.
    namespace.kubectl(&["delete", "pipeline", "orders"]).await?.success()?;
    namespace.apply(example.replace("kafka:9092", rig.kafka.bootstrap())).await?;
    until_reason(&namespace, "Consuming").await?;
    assert_eq!(rig.sql("SELECT * FROM orders").await?, [ROW; 4]);
    Ok(())
}

#[tokio::test]
async fn bad_spec_is_refused_at_apply() -> Result<()> {
    let (mut rig, namespace) = tokio::try_join!(Rig::new(0, "id bigint"), Namespace::create("pipeline"))?;
    let good = rig.spec.clone();
    for (parent, field, value, expected) in [
        ("/source/fields/0", "type", json!("integer"), "spec.source.fields[0].type"),
        ("/source/format", "type", json!("Avro"), "Avro needs kafka.schemaRegistry"),
        ("/source/format", "header", json!(true), "are for type Csv"),
        ("/destination/postgres", "keyFields", json!(["email"]), "must be the name of one of source.fields"),
        ("/destination/postgres", "deleteOnTombstone", json!(true), "deleteOnTombstone needs keyFields"),
    ] {
        rig.spec = good.clone();
        rig.spec.pointer_mut(parent).unwrap()[field] = value;
        let refusal = namespace.try_apply(rig.manifest()).await?.failure(1)?;
        assert!(refusal.contains(expected), "{refusal}");
    }
    Ok(())
}
