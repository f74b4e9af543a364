//! Going back to the source.

use anyhow::Result;
use causey::api::migration_status::{Line, Phase};
use causey_e2e::Record;
use causey_e2e::migration::{MigrationFile, STOPPED_AT};
use causey_e2e::workload::TERMINATED;
use serde_json::json;

use super::evidence::{Traces, app_with_totals, assert_mentions, updates};
use super::scene::Scene;

#[tokio::test]
async fn rollback_at_risk_stops_the_target_removes_its_traces_restarts_the_source_and_is_final() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    let apps = scene.deploy_members(&app).await?;
    apps.source.scale(2).await?;
    let source = Traces::of(app.kafka, &app.id).await?;
    let migration = scene.apply(apps.in_spec(app.spec(json!({})), "CutOver")).await?;
    migration.until_ready().await?;

    assert_eq!(migration.reach("RolledBack").await?.phase, Phase::RolledBack);

    assert_eq!((apps.replicas().await?, Traces::of(app.kafka, &app.id).await?), ((2, 0), source));
    migration.desire("CutOver").await?;
    migration.until_stalled("Final").await?;
    assert_eq!(apps.replicas().await?, (2, 0));
    assert!(Traces::of(app.kafka, &app.target).await?.is_nothing());
    Ok(())
}

#[tokio::test]
async fn rollback_past_the_line_is_refused_with_the_count_until_duplicates_are_accepted() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    let apps = scene.deploy(app.container(&app.id), causey_e2e::workload::idle()).await?;
    let migration = scene.apply(apps.in_spec(app.spec(json!({})), "CutOver")).await?;
    apps.target.until_pods(1).await?;
    let target = app.join(&app.target).await?;
    target.commit(0, STOPPED_AT + 5).await?;
    target.commit(1, STOPPED_AT + 2).await?;
    migration.until_line(Line::Crossed).await?;

    migration.desire("RolledBack").await?;
    assert_mentions(&migration.until_stalled("RollbackRefused").await?, &["7 records", "acceptDuplicates"]);
    assert_eq!(apps.replicas().await?, (0, 1));

    migration.change(json!({"acceptDuplicates": true})).await?;
    apps.target.until_pods(0).await?;
    target.leave().await?;
    assert_eq!(migration.until_ready().await?.line()?.state, Line::Crossed);
    assert_eq!(apps.replicas().await?, (1, 0));
    assert!(Traces::of(app.kafka, &app.target).await?.is_nothing());
    Ok(())
}

#[tokio::test]
async fn target_that_commits_as_it_stops_is_restarted_and_the_rollback_refused() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    let commits = app.container_that(&app.target, |member| {
        Box::pin(async { member.commit(0, STOPPED_AT + 1).await.map(|()| TERMINATED) })
    });
    let apps = scene.deploy(app.container(&app.id), commits).await?;
    let migration = scene.apply(apps.in_spec(app.spec(json!({})), "CutOver")).await?;
    assert_eq!(migration.until_ready().await?.line()?.state, Line::AtRisk);

    migration.desire("RolledBack").await?;

    migration.until_stalled("RollbackRefused").await?;
    apps.target.until_pods(1).await?;
    assert_eq!((apps.replicas().await?, apps.source.starts(), apps.target.starts()), ((0, 1), 1, 2));
    assert_eq!(app.kafka.read(&app.target_changelog("totals")).await?.len(), 100);
    Ok(())
}

#[tokio::test]
async fn rollback_waits_for_the_targets_open_transaction_and_counts_its_commit() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    let migration = scene.apply(app.spec(json!({}))).await?;
    migration.until_ready().await?;
    let open = app.kafka.begin(&app.target_changelog("totals"), updates(0..2, 2)).await?;

    migration.desire("RolledBack").await?;
    migration.until_waiting("WaitingForTargetToStop").await?;
    open.commit().await?;

    migration.until_stalled("RollbackRefused").await.map(drop)
}

#[tokio::test]
async fn expired_source_offsets_are_committed_again_before_the_source_restarts() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    app.kafka.commit(&app.id, &app.input, &[(1, STOPPED_AT + 1, super::copy::METADATA)]).await?;
    let offsets = app.kafka.committed(&app.id, &app.input).await?;
    let apps = scene.deploy_members(&app).await?;
    let migration = scene.apply(apps.in_spec(app.spec(json!({})), "CutOver")).await?;
    migration.until_ready().await?;

    // Expiry removes an idle group in just this way.
    app.kafka.delete_group(&app.id).await?;
    migration.reach("RolledBack").await?;

    assert_eq!((apps.replicas().await?, app.kafka.committed(&app.id, &app.input).await?), ((1, 0), offsets));
    Ok(())
}

#[tokio::test]
async fn rollback_command_removes_only_what_the_journal_lists() -> Result<()> {
    let app = app_with_totals(100).await?;
    app.add_store("replaced", &[]).await?;
    let source = Traces::of(app.kafka, &app.id).await?;
    let file = MigrationFile::write(&app.spec(json!({})))?;
    file.migrate().await?;
    let (replaced, strangers) = (app.target_changelog("replaced"), app.target_changelog("strangers"));
    app.kafka.delete_topic(&replaced).await?;
    for topic in [&replaced, &strangers] {
        app.kafka.create_topic(topic, 2, &[]).await?;
        app.kafka.produce(topic, [Record::new("not", "Causey's")]).await?;
    }

    file.perform(&["rollback", "rollback"]).await?;

    let left = Traces::of(app.kafka, &app.target).await?;
    assert!(left.topics.keys().eq([&replaced, &strangers]) && !left.has_group, "{left:#?}");
    assert_eq!(Traces::of(app.kafka, &app.id).await?, source);
    Ok(())
}

#[tokio::test]
async fn rollback_command_refuses_past_the_line() -> Result<()> {
    let app = app_with_totals(100).await?;
    let file = MigrationFile::write(&app.spec(json!({})))?;
    file.migrate().await?;
    let target = app.join(&app.target).await?;
    target.commit(0, STOPPED_AT + 3).await?;
    target.leave().await?;

    assert_mentions(&file.run("rollback").await?.failure(1)?, &["3 records", "acceptDuplicates"]);
    assert_eq!(app.kafka.topics(&app.target).await?.len(), 1);
    MigrationFile::write(&app.spec(json!({"acceptDuplicates": true})))?.perform(&["rollback"]).await?;
    assert!(Traces::of(app.kafka, &app.target).await?.is_nothing());
    Ok(())
}
