//! What verify catches, and what it lets pass.

use anyhow::{Result, ensure};
use causey_e2e::migration::{BareApp, MigrationFile, STOPPED_AT};
use causey_e2e::{Kafka, Record, eventually};
use serde_json::json;

use super::evidence::{
    EAGER_CLEANING, app_with_totals, assert_mentions, ensure_same_state, time, until_compacted, updates,
};
use super::segments::rewrite;

/// Migrates a store, lets `harm` at the app, and returns what the failing verify prints.
async fn verify_after(harm: impl AsyncFnOnce(&BareApp, &str) -> Result<()>) -> Result<String> {
    let app = app_with_totals(200).await?;
    let twice = ["older", "newer"].map(|value| Record::new("twice", value).in_partition(0).at(time(500)));
    app.kafka.produce(&app.changelog("totals"), twice.into_iter().chain(updates(200..400, i64::MAX))).await?;
    let file = MigrationFile::write(&app.spec(json!({})))?;
    file.migrate().await?;
    harm(&app, &app.target_changelog("totals")).await?;
    file.run("verify").await?.failure(1)
}

#[tokio::test]
async fn fails_on_a_changed_record() -> Result<()> {
    let printed = verify_after(async |app, copy| rewrite(app.kafka, copy, 0, &[("older", "other")])).await?;
    assert_mentions(&printed, &["totals", "partition 0"]);
    Ok(())
}

#[tokio::test]
async fn fails_on_reordered_records() -> Result<()> {
    let swap = [("older", "newer"), ("newer", "older")];
    assert_mentions(
        &verify_after(async |app, copy| rewrite(app.kafka, copy, 0, &swap)).await?,
        &["totals", "partition 0"],
    );
    Ok(())
}

#[tokio::test]
async fn fails_on_a_missing_record() -> Result<()> {
    let printed = verify_after(async |app, copy| {
        // The broker deletes records only from a topic whose policy allows it.
        app.kafka.set_topic_configs(copy, &[("cleanup.policy", "compact,delete"), ("retention.ms", "-1")]).await?;
        // A copy that had to try again begins with an aborted transaction.
        let first = app.kafka.read(copy).await?.into_iter().find(|record| record.partition == Some(1)).unwrap().offset;
        eventually("the first record is gone", async || {
            app.kafka.delete_records_before(copy, 1, first + 1).await?;
            ensure!(app.kafka.watermarks(copy).await?[1].start > first, "it is not");
            Ok(())
        })
        .await?;
        app.kafka.set_topic_configs(copy, &[("cleanup.policy", "compact")]).await
    });
    assert_mentions(&printed.await?, &["totals", "partition 1"]);
    Ok(())
}

#[tokio::test]
async fn fails_on_an_extra_record() -> Result<()> {
    let extra = Record::new("extra", "value").in_partition(1);
    assert_mentions(&verify_after(async |app, copy| app.kafka.produce(copy, [extra]).await).await?, &["totals"]);
    Ok(())
}

#[tokio::test]
async fn fails_when_the_source_has_moved() -> Result<()> {
    let wrote = verify_after(async |app, _| app.kafka.produce(&app.changelog("totals"), updates(0..1, 1)).await);
    let committed =
        verify_after(async |app, _| app.kafka.commit(&app.id, &app.input, &[(0, STOPPED_AT + 1, "")]).await);
    for printed in <[String; 2]>::from(tokio::try_join!(wrote, committed)?) {
        assert_mentions(&printed, &["source"]);
    }
    Ok(())
}

#[tokio::test]
async fn fails_when_a_seeded_offset_was_changed() -> Result<()> {
    let printed =
        verify_after(async |app, _| app.kafka.commit(&app.target, &app.input, &[(1, STOPPED_AT - 1, "")]).await);
    assert_mentions(&printed.await?, &["offset"]);
    Ok(())
}

#[tokio::test]
async fn passes_when_either_side_was_merely_compacted() -> Result<()> {
    const LAG: &str = "min.compaction.lag.ms";
    const A_DAY: &str = "86400000";
    let app = BareApp::create(Kafka::shared().await?, 2).await?;
    for store in ["thin-source", "thin-target"] {
        let changelog = app.add_store(store, &[EAGER_CLEANING, &[(LAG, A_DAY)]].concat()).await?;
        let deletes = (0..4).map(|key| Record::tombstone(format!("key-{key}")).in_partition(key % 2).at(time(1000)));
        app.kafka.produce(&changelog, updates(0..1000, 20).chain(deletes)).await?;
        app.kafka.produce(&changelog, updates(5010..5012, 20)).await?;
    }
    let lag = |store, lag| json!({"name": store, "extraTopicConfigs": {LAG: lag}});
    let file =
        MigrationFile::write(&app.spec(json!({"stores": [lag("thin-source", A_DAY), lag("thin-target", "0")]})))?;
    file.migrate().await?;
    app.kafka.set_topic_configs(&app.changelog("thin-source"), &[(LAG, "0")]).await?;
    until_compacted(app.kafka, &app.changelog("thin-source"), 22).await?;
    until_compacted(app.kafka, &app.target_changelog("thin-target"), 22).await?;

    file.perform(&["verify"]).await?;

    ensure_same_state(&app, "thin-source").await?;
    ensure_same_state(&app, "thin-target").await
}
