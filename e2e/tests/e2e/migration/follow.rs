//! Copying while the source runs.

use std::time::{Duration, Instant};

use anyhow::Result;
use causey::api::migration_status::{Line, Outcome, Phase};
use causey_e2e::migration::{BareApp, Migration, STOPPED_AT, Status};
use causey_e2e::{Kafka, Record, eventually};
use serde_json::json;

use super::copy::{add_repartition_topic, unprocessed};
use super::evidence::{
    EAGER_CLEANING, app_with_totals, assert_mentions, ensure_copied, ensure_same_state, time, until_compacted, updates,
};
use super::scene::Scene;

/// Waits until this many records of `totals` have been written and read back.
pub async fn until_copied(migration: &Migration, records: i64) -> Result<Status> {
    let is_copied =
        |status: &Status| status.store("totals").is_ok_and(|store| store.records == records && store.verified);
    migration.until(&format!("has copied {records} records"), is_copied).await
}

/// Waits until the copy of `totals` has begun and has more to do.
pub async fn until_partly_copied(migration: &Migration) -> Result<Status> {
    migration
        .until("is under way", |status| status.store("totals").is_ok_and(|store| store.records > 0 && store.lag > 0))
        .await
}

#[tokio::test]
async fn synced_follows_the_source_and_verified_adds_only_the_last_stretch() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    let (source, target) = (app.changelog("totals"), app.target_changelog("totals"));
    let running = app.join(&app.id).await?;
    let migration = scene.apply(app.spec(json!({"desiredState": "Synced"}))).await?;
    let status = migration.until_ready().await?;
    assert!(status.is("SourceStopped", "False") && !status.is("Verified", "True"), "{status:#?}");

    app.kafka.produce(&source, [Record::tombstone("key-0").in_partition(0)]).await?;
    until_copied(&migration, 101).await?;
    let early = app.kafka.read(&target).await?;

    migration.desire("Verified").await?;
    assert_mentions(&migration.until_waiting("WaitingForSourceToStop").await?, &["stop", &app.id]);
    assert!(app.kafka.committed(&app.target, &app.input).await?.is_empty(), "seeded while the source runs");
    app.kafka.produce(&source, updates(100..110, 3)).await?;
    running.commit(0, STOPPED_AT + 2).await?;
    running.leave().await?;

    assert_eq!(migration.until_ready().await?.line()?.consistency_point[&app.input], [STOPPED_AT + 2, STOPPED_AT]);
    ensure_copied(&app, "totals").await?;
    let finally = app.kafka.read(&target).await?;
    assert!(early.iter().all(|record| finally.contains(record)), "the early copy was redone");
    Ok(())
}

#[tokio::test]
async fn max_bytes_per_second_holds_the_copy_back_and_status_shows_its_lag() -> Result<()> {
    const RATE: u64 = 100_000;
    let (scene, app) = tokio::try_join!(Scene::new(), app_with_totals(0))?;
    // The cap cannot split a batch, so these are as small as Kafka Streams writes them.
    let producer = app.kafka.producer(&[("batch.size", "16384")])?;
    causey_e2e::kafka::send(&producer, &app.changelog("totals"), updates(0..5000, i64::MAX)).await?;
    let _running = app.join(&app.id).await?;
    let began = Instant::now();
    let migration = scene.apply(app.spec(json!({"desiredState": "Synced", "maxBytesPerSecond": RATE}))).await?;

    let status = until_partly_copied(&migration).await?;
    assert!(status.is("Ready", "False"), "{status}");
    assert_eq!(status.store("totals")?.offsets_copied + status.store("totals")?.lag, 5000);
    until_copied(&migration, 5000).await?;
    // A slow machine can only lengthen this.
    assert!(began.elapsed() > Duration::from_secs(5000 * 100 / RATE), "it took only {:?}", began.elapsed());
    Ok(())
}

#[tokio::test]
async fn cleanup_is_held_off_until_the_bulk_is_verified_and_then_keeps_the_target_small() -> Result<()> {
    let (scene, app) = tokio::try_join!(Scene::new(), BareApp::create(Kafka::shared().await?, 2))?;
    let (source, target) = (app.add_store("totals", EAGER_CLEANING).await?, app.target_changelog("totals"));
    let producer = app.kafka.producer(&[("batch.size", "16384")])?;
    causey_e2e::kafka::send(&producer, &source, updates(0..2000, 2000)).await?;
    let running = app.join(&app.id).await?;
    let migration = scene.apply(app.spec(json!({"desiredState": "Synced", "maxBytesPerSecond": 2000}))).await?;

    until_partly_copied(&migration).await?;
    let held = app.kafka.topic_configs(&target).await?;
    assert_eq!((&*held["retention.ms"], held["min.compaction.lag.ms"].parse()), ("-1", Ok(i64::MAX)));

    migration.change(json!({"maxBytesPerSecond": null})).await?;
    migration.until_ready().await?;
    for round in 1..=4 {
        app.kafka.produce(&source, updates(round * 2000..(round + 1) * 2000, 2000)).await?;
        eventually("the copy has followed", async || ensure_same_state(&app, "totals").await).await?;
    }
    tokio::try_join!(until_compacted(app.kafka, &source, 4000), until_compacted(app.kafka, &target, 4000))?;

    running.leave().await?;
    migration.reach("Verified").await?;
    ensure_same_state(&app, "totals").await
}

#[tokio::test]
async fn recreated_changelog_is_copied_afresh() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    let migration = scene.apply(app.spec(json!({"desiredState": "Synced"}))).await?;
    until_copied(&migration, 100).await?;

    app.kafka.delete_topic(&app.changelog("totals")).await?;
    app.kafka.produce(&app.add_store("totals", &[]).await?, updates(500..650, i64::MAX)).await?;

    migration.reach("Verified").await?;
    ensure_copied(&app, "totals").await
}

#[tokio::test]
async fn delete_that_the_cleaner_removed_before_it_was_copied_is_not_missed() -> Result<()> {
    let (mut scene, app) = tokio::try_join!(Scene::new(), BareApp::create(Kafka::shared().await?, 2))?;
    let source = app.add_store("totals", &[EAGER_CLEANING, &[("delete.retention.ms", "1000")]].concat()).await?;
    app.kafka.produce(&source, updates(0..10, 10)).await?;
    let migration = scene.apply(app.spec(json!({"desiredState": "Synced"}))).await?;
    until_copied(&migration, 10).await?;

    scene.operator.kill();
    app.kafka.produce(&source, [Record::tombstone("key-0").in_partition(0).at(time(2000))]).await?;
    let mut now = time(2000);
    eventually("the cleaner has removed the key and its delete", async || {
        now += 2000;
        app.kafka.produce(&source, [Record::new("key-2", "later").in_partition(0).at(now)]).await?;
        anyhow::ensure!(
            app.kafka.read(&source).await?.iter().all(|record| record.key_text() != "key-0"),
            "it is there"
        );
        Ok(())
    })
    .await?;
    scene.restart_operator().await?;

    migration.reach("Verified").await?;
    ensure_same_state(&app, "totals").await
}

#[tokio::test]
async fn source_that_runs_again_at_open_is_followed_again_and_its_repartition_records_are_carried_anew() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    let (repartition, carried) = add_repartition_topic(&app).await?;
    let migration = scene.apply(app.spec(json!({}))).await?;
    migration.until_ready().await?;

    let running = app.join(&app.id).await?;
    let status = migration.until("is no longer verified", |status| status.reason() == "WaitingForSourceToStop").await?;
    assert!(!status.is("Verified", "True") && status.line()?.state == Line::Open, "{status:#?}");
    app.kafka.produce(&app.changelog("totals"), updates(100..120, 7)).await?;
    app.kafka.produce(&repartition, updates(10..12, 1)).await?;
    until_copied(&migration, 120).await?;
    running.commit(1, STOPPED_AT + 3).await?;
    scene.operator.freeze()?;
    running.leave().await?;
    app.kafka.commit(&app.id, &repartition, &[(0, 8, "")]).await?;
    scene.operator.thaw()?;

    let status = migration.until_phase(Phase::Verified).await?;
    assert!(status.checks.iter().all(|check| check.result == Outcome::Passed), "{status}");
    ensure_copied(&app, "totals").await?;
    assert_eq!(app.kafka.committed(&app.target, &app.input).await?[&1].offset, STOPPED_AT + 3);
    assert_eq!(unprocessed(app.kafka, &app.target, &carried).await?, Vec::from_iter(updates(8..12, 1)));
    Ok(())
}

#[tokio::test]
async fn repartition_records_are_not_carried_while_the_source_runs() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    let (_, carried) = add_repartition_topic(&app).await?;
    let _running = app.join(&app.id).await?;
    scene.apply(app.spec(json!({"desiredState": "Synced"}))).await?.until_ready().await?;
    assert!(app.kafka.topics(&carried).await?.is_empty() || app.kafka.read(&carried).await?.is_empty());
    Ok(())
}
