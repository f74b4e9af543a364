//! Migrations whose target is a Pipeline.

use anyhow::Result;
use causey_e2e::namespace::{condition, is_observed};
use causey_e2e::pipeline::Rig;
use causey_e2e::run::scratch_file;
use causey_e2e::{Namespace, Record, binary, unique};
use rdkafka::consumer::{Consumer, StreamConsumer};
use serde_json::{Value, json};

use super::ids;
use super::resource::until_reason;

const IDS: &str = "SELECT string_agg(id::text, ' ' ORDER BY id) FROM orders";

fn migration(rig: &Rig, group: &str) -> Value {
    let source = json!({"groupId": group, "processingGuarantee": "at_least_once", "cleanShutdown": true, "inputTopics": [rig.topic]});
    let spec = json!({"kafka": rig.spec["kafka"], "desiredState": "CutOver", "source": source, "target": {"type": "Pipeline", "name": "orders"}});
    json!({"apiVersion": "causey.dev/v1alpha1", "kind": "Migration", "metadata": {"name": "orders"}, "spec": spec})
}

async fn until_migration_says(namespace: &Namespace, text: &str) -> Result<Value> {
    let says = |object: &Value| is_observed(object) && condition(object, "Ready")["message"].to_string().contains(text);
    namespace.wait_until("migrations", "orders", text, says).await
}

#[tokio::test]
async fn imported_pipelines_each_start_where_their_shared_group_stood() -> Result<()> {
    let (mut rig, namespace) = tokio::try_join!(Rig::new(0, "id bigint"), Namespace::create("handover"))?;
    let (prefix, group) = (unique("oss"), unique("oss-group"));
    let settings = format!(
        "server: {{port: 8080}}\nkafkaConsumer:\n  enabled: true\n  bootstrapServers: \"{}\"\n  groupId: {group}\n  \
         topicPollingInterval: 500\n  topicPrefix: {prefix}\n",
        rig.kafka.bootstrap()
    );
    let mut files = vec![scratch_file("application.yaml", settings)?];
    for (name, loaded) in [("orders", 2), ("refunds", 1)] {
        rig.topic = format!("{prefix}.{name}");
        rig.kafka.create_topic(&rig.topic, 2, &[]).await?;
        rig.produce(ids(0..4)).await?;
        // The old loader never committed on this partition.
        rig.kafka.produce(&rig.topic, ids([9]).map(|id| Record::keyless(id).in_partition(1))).await?;
        rig.kafka.commit(&group, &rig.topic, &[(0, loaded, "")]).await?;
        rig.sql(&format!("CREATE TABLE {name} AS SELECT generate_series(0::bigint, {loaded} - 1) AS id")).await?;
        let source = json!({"streamAttributes": {"type": "kafka"}, "fileAttributes": {"jsonAttributes": {"encoding": "UTF-8"}},
            "schemaProperties": {"fields": [{"name": "id", "type": "bigint"}]}});
        let database = json!({"dbName": "orders", "schema": "public", "table": name, "usePostgres": true});
        let configuration = json!({"name": name, "source": source, "destination": {"database": database}});
        files.push(scratch_file("pipeline.json", format!("\u{feff}{configuration:#}"))?);
    }
    let old: StreamConsumer = rig
        .kafka
        .client_config()
        .set("group.id", &group)
        .set("enable.auto.commit", "false")
        .set("auto.offset.reset", "earliest")
        .create()?;
    old.subscribe(&[&rig.topic])?;
    old.recv().await?;

    let arguments: Vec<&str> = ["import"].into_iter().chain(files.iter().filter_map(|file| file.to_str())).collect();
    namespace.apply(binary::run(&arguments).await?.success()?).await?;
    let _operator = namespace.operator().await?;
    until_migration_says(&namespace, "Secret orders-db does not exist").await?;
    namespace.apply(rig.secret_manifest()).await?;
    until_migration_says(&namespace, "cleanly, and the rest follows").await?;
    assert_eq!(rig.sql(IDS).await?, ["0 1"]);

    drop(old);
    for name in ["orders", "refunds"] {
        namespace.wait_for_condition("migrations", name, "Ready", "True").await?;
        rig.until_sql(&IDS.replace("orders", name), &["0 1 2 3 9"]).await?;
    }
    namespace.patch("migrations", "orders", json!({"spec": {"desiredState": "Retired"}})).await?;
    namespace.wait_for_condition("migrations", "orders", "Ready", "True").await?;
    assert!(rig.kafka.committed(&group, &format!("{prefix}.orders")).await?.is_empty());
    assert_eq!(rig.kafka.committed(&group, &format!("{prefix}.refunds")).await?[&0].offset, 1);
    Ok(())
}

#[tokio::test]
async fn rollback_waits_for_a_suspension_and_leaves_the_pipeline_waiting_for_offsets() -> Result<()> {
    let (mut rig, namespace) = tokio::try_join!(Rig::new(1, "id bigint"), Namespace::create("handover"))?;
    rig.spec["source"]["startFrom"] = "GroupOffsets".into();
    let (group, _operator) = (unique("old"), namespace.operator().await?);
    rig.produce(ids(0..2)).await?;
    rig.kafka.commit(&group, &rig.topic, &[(0, 1, "")]).await?;
    namespace.apply(migration(&rig, &group)).await?;
    until_migration_says(&namespace, "there is no Pipeline orders").await?;
    namespace.apply(rig.manifest()).await?;
    namespace.wait_for_condition("migrations", "orders", "RollbackSafe", "False").await?;

    // A pipeline that has stalled is in no group, but would load again once it could.
    rig.sql("ALTER TABLE orders ALTER id TYPE int").await?;
    rig.produce(ids([2])).await?;
    until_reason(&namespace, "TableMismatch").await?;
    namespace
        .patch("migrations", "orders", json!({"spec": {"desiredState": "RolledBack", "acceptDuplicates": true}}))
        .await?;
    until_migration_says(&namespace, "may still load; suspend it").await?;
    namespace.patch("pipelines", "orders", json!({"spec": {"suspend": true}})).await?;
    namespace.wait_for_condition("migrations", "orders", "Ready", "True").await?;

    rig.sql("ALTER TABLE orders ALTER id TYPE bigint").await?;
    namespace.patch("pipelines", "orders", json!({"spec": {"suspend": false}})).await?;
    until_reason(&namespace, "AwaitingOffsets").await?;
    assert_eq!(rig.sql(IDS).await?, ["1"]);
    Ok(())
}

#[tokio::test]
async fn commands_refuse_a_pipeline_that_would_not_wait_and_seed_one_that_does() -> Result<()> {
    let (mut rig, group) = (Rig::new(1, "id bigint").await?, unique("old"));
    rig.produce(ids(0..3)).await?;
    rig.kafka.commit(&group, &rig.topic, &[(0, 2, "")]).await?;
    let run = async |rig: &Rig, command| {
        let file = scratch_file("handover.yaml", format!("{}---\n{}", rig.manifest(), migration(rig, &group)))?;
        binary::run(&[command, "-c", &file.to_string_lossy()]).await
    };
    rig.spec["source"]["groupId"] = json!(group);
    let refusal = run(&rig, "plan").await?.failure(1)?;
    assert!(refusal.contains("startFrom to GroupOffsets") && refusal.contains("another source.groupId"), "{refusal}");

    (rig.spec["source"]["groupId"], rig.spec["source"]["startFrom"]) = (json!(rig.group), json!("GroupOffsets"));
    run(&rig, "seed-offsets").await?.success()?;
    rig.load().await?;
    assert_eq!(rig.sql(IDS).await?, ["2"]);
    Ok(())
}
