//! What a new partition count does to single records.

use std::collections::BTreeMap;

use anyhow::Result;
use causey::migration::streams::partition_of;
use causey_e2e::migration::{BareApp, INPUT_RECORDS, MigrationFile, merged};
use causey_e2e::{Kafka, Record, eventually, unique};
use serde_json::{Value, json};

use super::{now, topology};

/// The spec that moves an app's one store, `state`, to an input with a new count. The old input is left drained.
pub async fn resized(app: &BareApp<'_>, kind: &str, partitions: i32) -> Result<Value> {
    let wide = unique("wide");
    app.kafka.create_topic(&wide, partitions, &[]).await?;
    let drained: Vec<_> =
        (0..app.kafka.watermarks(&app.input).await?.len() as i32).map(|index| (index, INPUT_RECORDS, "")).collect();
    app.kafka.commit(&app.id, &app.input, &drained).await?;
    let target = json!({"topology": topology(&wide, "state"), "inputTopics": {&app.input: wide}});
    Ok(app.spec(json!({"target": target, "stores": [{"name": "state", "type": kind}]})))
}

#[tokio::test]
async fn merged_versions_are_sorted_by_time_without_the_writes_that_the_store_rejected() -> Result<()> {
    let app = BareApp::create(Kafka::shared().await?, 2).await?;
    let history_of_a_second = [("min.compaction.lag.ms", "86401000")];
    let changelog = app.add_store("state", &history_of_a_second).await?;
    let key_in = |partition| {
        (0..).map(|n| format!("key-{n}")).find(|key| partition_of(key.as_bytes(), 2) == partition).unwrap_or_default()
    };
    let (hot, cold, start) = (key_in(0), key_in(1), now() - 60_000);
    let version = |key: &str, value: &str, at| Record::new(key, value).at(start + at);
    let written = [
        version(&hot, "latest", 9000),
        version(&hot, "rejected", 100),
        version(&hot, "late", 8500),
        version(&cold, "cold", 50),
    ];
    app.kafka.produce(&changelog, written).await?;

    MigrationFile::write(&resized(&app, "versioned", 1).await?)?.migrate().await?;
    let copied = app.kafka.read(&app.target_changelog("state")).await?;
    assert_eq!(Vec::from_iter(copied.iter().map(Record::value_text)), ["cold", "late", "latest"]);
    Ok(())
}

#[tokio::test]
async fn a_repartitioning_copy_that_is_killed_goes_on_and_keeps_each_keys_order() -> Result<()> {
    let app = BareApp::create(Kafka::shared().await?, 6).await?;
    let (changelog, copy) = (app.add_store("state", &[]).await?, app.target_changelog("state"));
    let records = (0..30_000).map(|n| Record::new(format!("key-{}", n % 500), format!("{n:0100}")));
    app.kafka.produce(&changelog, records).await?;
    let spec = resized(&app, "kv", 4).await?;

    let mut slow =
        MigrationFile::write(&merged(spec.clone(), json!({"maxBytesPerSecond": 900_000})))?.spawn("translate").await?;
    let uncommitted = [("isolation.level", "read_uncommitted")];
    eventually("the copy has begun", async || {
        anyhow::ensure!(!app.kafka.read_with(&copy, &uncommitted).await?.is_empty(), "it is empty");
        Ok(())
    })
    .await?;
    slow.kill();
    MigrationFile::write(&spec)?.migrate().await?;

    let by_key = |records: Vec<Record>| {
        let mut values = BTreeMap::<_, Vec<_>>::new();
        records
            .into_iter()
            .for_each(|record| values.entry(record.key).or_default().push((record.value, record.timestamp)));
        values
    };
    let copied = app.kafka.read(&copy).await?;
    assert!(copied.iter().all(|record| record.partition == Some(partition_of(record.key_text().as_bytes(), 4))));
    assert!(by_key(copied) == by_key(app.kafka.read(&changelog).await?));
    Ok(())
}
