//! The translations that Causey cannot show to be right.

use anyhow::Result;
use causey_e2e::kafka::send;
use causey_e2e::migration::{BareApp, MigrationFile, merged};
use causey_e2e::{Kafka, Record};
use serde_json::{Value, json};

use super::moves::resized;
use super::{now, topology};

async fn refusal(spec: &Value, check: &str) -> Result<String> {
    MigrationFile::write(spec)?.refusal(check).await
}

fn entries() -> impl Iterator<Item = Record> {
    (0..50).map(|n| Record::new(format!("key-{n}"), "value"))
}

#[tokio::test]
async fn state_that_crc32_placed_is_copied_but_not_moved() -> Result<()> {
    let app = BareApp::create(Kafka::shared().await?, 3).await?;
    let (changelog, crc32) =
        (app.add_store("state", &[]).await?, app.kafka.producer(&[("partitioner", "consistent")])?);
    send(&crc32, &changelog, entries()).await?;
    assert!(refusal(&resized(&app, "kv", 12).await?, "Placement").await?.contains("CRC32"));
    MigrationFile::write(&app.spec(json!({})))?.migrate().await
}

#[tokio::test]
async fn a_new_input_must_be_placed_as_the_state_is_and_the_old_one_drained() -> Result<()> {
    let app = BareApp::create(Kafka::shared().await?, 3).await?;
    app.kafka.produce(&app.add_store("state", &[]).await?, entries()).await?;
    let spec = resized(&app, "kv", 12).await?;
    let wide = spec["target"]["inputTopics"][&app.input].as_str().unwrap_or_default();
    MigrationFile::write(&spec)?.perform(&["plan"]).await?;

    app.kafka.produce(&app.input, [Record::keyless("straggler")]).await?;
    assert!(refusal(&spec, "InputDrained").await?.contains("would never read"));
    send(&app.kafka.producer(&[("partitioner", "consistent")])?, wide, entries()).await?;
    assert!(refusal(&spec, "InputDrained").await?.contains("murmur2_random"));
    Ok(())
}

#[tokio::test]
async fn partition_counts_that_do_not_fit_are_refused() -> Result<()> {
    let app = BareApp::create(Kafka::shared().await?, 2).await?;
    app.add_store("state", &[]).await?;
    let (described, six) = (
        json!({"target": {"topology": topology(&app.input, "state")}}),
        json!({"target": {"changelogNumPartitions": 6}}),
    );
    assert!(refusal(&app.spec(six.clone()), "PartitionCounts").await?.contains("set target.topology"));
    let mismatch = refusal(&app.spec(merged(described.clone(), six)), "PartitionCounts").await?;
    assert!(mismatch.contains("would get 6 partitions, and the new app runs 2 tasks"), "{mismatch}");

    app.kafka.add_partitions(&app.input, 6).await?;
    for changes in [described, json!({})] {
        assert!(refusal(&app.spec(changes), "PartitionCounts").await?.contains("widened in place"));
    }
    Ok(())
}

#[tokio::test]
async fn a_move_needs_the_type_and_from_one_partition_a_word_on_the_partitioner() -> Result<()> {
    let app = BareApp::create(Kafka::shared().await?, 1).await?;
    app.kafka.produce(&app.add_store("state", &[]).await?, entries()).await?;
    let spec = resized(&app, "kv", 4).await?;
    assert!(refusal(&spec, "PartitionCounts").await?.contains("target.defaultPartitioner"));
    let spec = merged(spec, json!({"target": {"defaultPartitioner": true}}));
    assert!(refusal(&merged(spec.clone(), json!({"stores": []})), "PartitionCounts").await?.contains("has no type"));
    MigrationFile::write(&spec)?.migrate().await
}

#[tokio::test]
async fn a_type_that_keys_or_configs_contradict_is_reported() -> Result<()> {
    let app = BareApp::create(Kafka::shared().await?, 1).await?;
    app.kafka.produce(&app.add_store("plain", &[]).await?, entries()).await?;
    let windows = app.add_store("windows", &[("cleanup.policy", "compact,delete")]).await?;
    app.kafka.produce(&windows, [Record::new([&b"key"[..], &now().to_be_bytes(), &[0; 4]].concat(), "value")]).await?;
    for (store, kind) in [
        ("plain", "window"),
        ("plain", "versioned"),
        ("windows", "kv"),
        ("windows", "session"),
        ("windows", "window-duplicates"),
    ] {
        let refusal = refusal(&app.spec(json!({"stores": [{"name": store, "type": kind}]})), "StoreTypes").await?;
        assert!(refusal.contains(&format!("store {store} is declared {kind},")), "{refusal}");
    }
    let right = json!({"stores": [{"name": "plain", "type": "kv"}, {"name": "windows", "type": "window"}]});
    MigrationFile::write(&app.spec(right))?.perform(&["plan"]).await
}

#[tokio::test]
async fn a_suppress_buffer_may_be_left_behind_only_once_it_is_empty() -> Result<()> {
    let app = BareApp::create(Kafka::shared().await?, 1).await?;
    let buffer = app.add_store("held", &[]).await?;
    app.kafka.produce(&buffer, [Record::new("key", "result").with_header("v", [3])]).await?;
    let spec = app.spec(json!({"source": {"ignoreStores": ["held"]}}));
    assert!(refusal(&spec, "BuffersDrained").await?.contains("still holds 1 record"));

    app.kafka.produce(&buffer, [Record::tombstone("key")]).await?;
    MigrationFile::write(&spec)?.migrate().await?;
    assert!(app.kafka.topics(&app.target).await?.is_empty());
    Ok(())
}
