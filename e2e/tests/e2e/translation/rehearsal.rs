//! Rehearsals of a move to StoatFlow. The tests write the second app's changelogs themselves.

use anyhow::Result;
use causey_e2e::migration::{BareApp, MigrationFile, merged};
use causey_e2e::{Kafka, Record, unique};
use serde_json::{Value, json};

use super::now;

/// An app with one store, and a rehearsal in which the new code wrote each value as `encode` does.
async fn rehearsed(encode: fn(i64, &str) -> Vec<u8>) -> Result<(BareApp<'static>, Value)> {
    let app = BareApp::create(Kafka::shared().await?, 2).await?;
    let (old, new, time) = (unique("old"), unique("new"), now());
    let entries = |encode: fn(i64, &str) -> Vec<u8>| {
        (0..20).map(move |n| Record::new(format!("key-{n}"), encode(time, "value")).at(time))
    };
    let bare: fn(i64, &str) -> Vec<u8> = |_, value| value.into();
    app.kafka.produce(&app.add_store("state", &[]).await?, entries(bare)).await?;
    for (id, partitions, encode) in [(&old, 2, bare), (&new, 1, encode)] {
        let changelog = format!("{id}-state-changelog");
        app.kafka.create_topic(&changelog, partitions, &[("cleanup.policy", "compact")]).await?;
        app.kafka.produce(&changelog, entries(encode)).await?;
    }
    let rehearsal = json!({"sourceApplicationId": old, "targetApplicationId": new});
    let spec = app.spec(json!({"target": {"type": "StoatFlow"}, "rehearsal": rehearsal}));
    Ok((app, spec))
}

fn with_store(spec: &Value, store: Value) -> Result<MigrationFile> {
    MigrationFile::write(&merged(spec.clone(), json!({"stores": [merged(json!({"name": "state"}), store)]})))
}

#[tokio::test]
async fn a_rehearsal_catches_kv_taken_for_kv_timestamped() -> Result<()> {
    let (app, spec) = rehearsed(|time, value| [&time.to_be_bytes(), value.as_bytes()].concat()).await?;
    let refusal = with_store(&spec, json!({"type": "kv"}))?.refusal("Rehearsal").await?;
    assert!(
        refusal.contains("20 of 20 values differ by 8 bytes") && refusal.contains("swap kv and kv-timestamped"),
        "{refusal}"
    );
    let refusal =
        with_store(&spec, json!({"type": "kv-timestamped", "changelogNumPartitions": 3}))?.refusal("Rehearsal").await?;
    assert!(refusal.contains("the new code made 1 partitions"), "{refusal}");
    assert!(app.kafka.topics(&app.target).await?.is_empty());
    with_store(&spec, json!({"type": "kv-timestamped"}))?.migrate().await
}

#[tokio::test]
async fn a_layout_that_a_rehearsal_refutes_can_be_overridden() -> Result<()> {
    let (app, spec) = rehearsed(|time, value| [value.as_bytes(), &time.to_be_bytes()].concat()).await?;
    assert!(with_store(&spec, json!({"type": "kv-timestamped"}))?.refusal("Rehearsal").await?.contains("layout.value"));
    let layout = json!({"key": ["key"], "value": ["value", "timestamp"]});
    with_store(&spec, json!({"type": "kv-timestamped", "layout": layout}))?.migrate().await?;
    let copied = app.kafka.read(&app.target_changelog("state")).await?;
    assert!(copied.len() == 20 && copied.iter().all(|record| record.value_text().starts_with("value")));
    Ok(())
}

#[tokio::test]
async fn every_store_needs_a_type_and_data_in_the_rehearsal() -> Result<()> {
    let (app, spec) = rehearsed(|_, value| value.into()).await?;
    app.add_store("other", &[]).await?;
    assert!(
        with_store(&spec, json!({"type": "kv"}))?.refusal("Layouts").await?.contains("store other must be translated")
    );

    let spec = merged(spec, json!({"stores": [{"name": "state", "type": "kv"}, {"name": "other", "type": "kv"}]}));
    assert!(MigrationFile::write(&spec)?.refusal("Rehearsal").await?.contains("left no data in other"));
    let unrehearsed = MigrationFile::write(&merged(spec, json!({"rehearsal": null})))?;
    assert!(unrehearsed.refusal("Rehearsal").await?.contains("acceptUnconfirmedLayout"));
    unrehearsed.perform(&["plan --accept-unconfirmed-layout"]).await
}
