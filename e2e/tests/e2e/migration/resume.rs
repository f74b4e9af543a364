//! Going on after a crash, a freeze or the loss of status.

use anyhow::{Result, ensure};
use causey::api::migration_status::Phase;
use causey::kafka::Bound;
use causey_e2e::migration::{BareApp, MigrationFile};
use causey_e2e::{Kafka, Process, eventually, kafka};
use serde_json::json;

use super::evidence::{Traces, client, contents, ensure_copied, ensure_same_state, updates};
use super::follow::{until_copied, until_partly_copied};
use super::scene::Scene;

const RECORDS: i64 = 40_000;
/// At this rate the records take a minute, and each second's worth is more than the copier keeps back for a batch.
const SLOWLY: i64 = 80_000;

/// A stopped app whose store `totals` updates each key many times.
async fn app_with_history(configs: &[(&str, &str)]) -> Result<BareApp<'static>> {
    let app = BareApp::create(Kafka::shared().await?, 2).await?;
    let changelog = app.add_store("totals", &[&[("max.message.bytes", "20000")], configs].concat()).await?;
    kafka::send(&app.kafka.producer(&[("batch.size", "8192")])?, &changelog, updates(0..RECORDS, 1000)).await?;
    Ok(app)
}

/// Freezes the worker at an instant when it has committed a part of `totals` and has more in an open transaction.
async fn freeze_in_a_transaction(worker: &Process, app: &BareApp<'_>) -> Result<()> {
    let (client, topic) = (client(app.kafka), app.target_changelog("totals"));
    let is_midway = async || {
        let sum = async |bound| anyhow::Ok(client.bounds(&[&topic], bound).await?.values().flatten().sum::<i64>());
        let (end, stable) = (sum(Bound::End).await?, sum(Bound::Stable).await?);
        ensure!(0 < stable && stable < end, "it is stable up to {stable} of {end}");
        Ok(())
    };
    eventually("the worker is caught in a transaction", async || {
        is_midway().await?;
        worker.freeze()?;
        is_midway().await.inspect_err(|_| drop(worker.thaw()))
    })
    .await
}

#[tokio::test]
async fn killed_translate_goes_on_from_its_checkpoint_and_force_starts_afresh() -> Result<()> {
    let app = app_with_history(&[]).await?;
    let copy = app.target_changelog("totals");
    let mut slow = MigrationFile::write(&app.spec(json!({"maxBytesPerSecond": SLOWLY})))?.spawn("translate").await?;
    freeze_in_a_transaction(&slow, &app).await?;
    slow.kill();
    let kept = app.kafka.read(&copy).await?;

    let file = MigrationFile::write(&app.spec(json!({})))?;
    file.migrate().await?;

    ensure_copied(&app, "totals").await?;
    ensure_same_state(&app, "totals").await?;
    let resumed = app.kafka.read(&copy).await?;
    assert!([&kept[0], &kept[kept.len() - 1]].iter().all(|record| resumed.contains(record)));
    let aborted = app.kafka.read_with(&copy, &[("isolation.level", "read_uncommitted")]).await?.len() - resumed.len();
    assert!(aborted > 0, "the topic was made anew");

    let id = async || anyhow::Ok(client(app.kafka).topic(&copy).await?.map(|topic| topic.id));
    let before = id().await?;
    file.perform(&["translate --force", "seed-offsets", "verify"]).await?;
    assert_ne!(id().await?, before);
    ensure_copied(&app, "totals").await
}

#[tokio::test]
async fn store_with_duplicates_never_keeps_an_aborted_copy() -> Result<()> {
    let app = app_with_history(&[("cleanup.policy", "delete"), ("retention.ms", "-1")]).await?;
    let mut slow = MigrationFile::write(&app.spec(json!({"maxBytesPerSecond": SLOWLY})))?.spawn("translate").await?;
    freeze_in_a_transaction(&slow, &app).await?;
    slow.kill();

    MigrationFile::write(&app.spec(json!({})))?.migrate().await?;

    let everything =
        app.kafka.read_with(&app.target_changelog("totals"), &[("isolation.level", "read_uncommitted")]).await?;
    assert_eq!(everything.len(), contents(app.kafka, &app.changelog("totals")).await?.len());
    ensure_copied(&app, "totals").await
}

#[tokio::test]
async fn frozen_worker_that_wakes_after_its_successor_writes_nothing() -> Result<()> {
    let app = app_with_history(&[]).await?;
    let mut frozen = MigrationFile::write(&app.spec(json!({"maxBytesPerSecond": SLOWLY})))?.spawn("translate").await?;
    freeze_in_a_transaction(&frozen, &app).await?;
    let file = MigrationFile::write(&app.spec(json!({})))?;
    file.migrate().await?;
    let finished = Traces::of(app.kafka, &app.target).await?;

    frozen.thaw()?;
    frozen.wait().await?;

    assert_eq!(Traces::of(app.kafka, &app.target).await?, finished);
    file.perform(&["verify"]).await?;
    ensure_copied(&app, "totals").await
}

#[tokio::test]
async fn migration_without_status_finds_its_place_and_a_finished_one_does_nothing() -> Result<()> {
    let (mut scene, app) = tokio::try_join!(Scene::new(), app_with_history(&[]))?;
    let running = app.join(&app.id).await?;
    let migration = scene.apply(app.spec(json!({"maxBytesPerSecond": SLOWLY}))).await?;
    let copied = until_partly_copied(&migration).await?.store("totals")?.records;

    scene.operator.kill();
    migration.wipe_status().await?;
    scene.restart_operator().await?;
    let found = migration.until("shows the store", |status| status.store("totals").is_ok()).await?;
    assert!(found.store("totals")?.records >= copied, "{found}");

    migration.delete().await?;
    running.leave().await?;
    let migration = scene.apply(app.spec(json!({}))).await?;
    migration.until_ready().await?;
    let digest = until_copied(&migration, RECORDS).await?.store("totals")?.digest.clone();
    ensure_copied(&app, "totals").await?;

    let finished = Traces::of(app.kafka, &app.target).await?;
    migration.delete().await?;
    let again = scene.apply(app.spec(json!({}))).await?.until_ready().await?;
    assert_eq!((again.phase, &again.store("totals")?.digest), (Phase::Verified, &digest));
    assert_eq!(Traces::of(app.kafka, &app.target).await?, finished);
    Ok(())
}
