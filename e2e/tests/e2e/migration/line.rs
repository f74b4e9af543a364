//! The rollback line, and what may no longer happen once it has moved.

use anyhow::Result;
use causey::api::migration_status::{Line, Phase};
use causey_e2e::eventually;
use causey_e2e::migration::{MigrationFile, STOPPED_AT};
use serde_json::json;

use super::evidence::{Traces, assert_mentions, updates};
use super::scene::Scene;

#[tokio::test]
async fn line_moves_on_evidence_with_an_event_and_never_goes_back() -> Result<()> {
    let (mut scene, app) = Scene::with_app().await?;
    let migration = scene.apply(app.spec(json!({}))).await?;
    assert!(migration.until_ready().await?.is("RollbackSafe", "True"));

    let target = app.join(&app.target).await?;
    assert!(migration.until_line(Line::AtRisk).await?.is("RollbackSafe", "Unknown"));
    migration.until_event("AtRisk").await?;

    target.commit(1, STOPPED_AT + 1).await?;
    let status = migration.until_line(Line::Crossed).await?;
    assert!(status.is("RollbackSafe", "False") && status.line()?.since.is_some(), "{status:#?}");
    assert_mentions(&status.line()?.evidence, &[&app.input]);
    migration.until_event("Crossed").await?;

    target.leave().await?;
    scene.operator.kill();
    app.kafka.delete_group(&app.target).await?;
    migration.wipe_status().await?;
    scene.restart_operator().await?;
    let again = migration.until("has a line again", |status| status.line().is_ok()).await?;
    assert_eq!((again.line()?.state, &again.line()?.since), (Line::Crossed, &status.line()?.since));
    Ok(())
}

#[tokio::test]
async fn line_is_right_after_the_operator_was_down_while_the_target_ran() -> Result<()> {
    let (mut scene, app) = Scene::with_app().await?;
    let migration = scene.apply(app.spec(json!({}))).await?;
    migration.until_ready().await?;

    scene.operator.kill();
    app.join(&app.target).await?.leave().await?;
    app.kafka.begin(&app.target_changelog("totals"), updates(0..2, 2)).await?.abort().await?;
    scene.restart_operator().await?;
    migration.until_line(Line::AtRisk).await?;

    scene.operator.kill();
    app.kafka.begin(&app.target_changelog("totals"), updates(0..2, 2)).await?.commit().await?;
    scene.restart_operator().await?;
    assert_mentions(&migration.until_line(Line::Crossed).await?.line()?.evidence, &["totals"]);
    Ok(())
}

#[tokio::test]
async fn target_that_has_run_is_never_copied_into_again() -> Result<()> {
    let (mut scene, app) = Scene::with_app().await?;
    let migration = scene.apply(app.spec(json!({}))).await?;
    migration.until_ready().await?;
    app.join(&app.target).await?.leave().await?;
    migration.until_line(Line::AtRisk).await?;
    let target = Traces::of(app.kafka, &app.target).await?;

    let source = app.join(&app.id).await?;
    app.kafka.produce(&app.changelog("totals"), updates(100..110, 5)).await?;
    migration.until_stalled("SourceRanAgain").await?;
    source.leave().await?;
    scene.operator.kill();

    let file = MigrationFile::write(&app.spec(json!({})))?;
    for command in ["translate", "translate --force"] {
        assert_mentions(&file.run(command).await?.failure(1)?, &[&app.target]);
    }
    assert_eq!(Traces::of(app.kafka, &app.target).await?, target);

    file.perform(&["rollback"]).await?;
    file.run("translate --force").await?.failure(1)?;
    assert!(Traces::of(app.kafka, &app.target).await?.is_nothing());
    Ok(())
}

#[tokio::test]
async fn expired_seeds_are_renewed_while_the_line_is_open() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    let migration = scene.apply(app.spec(json!({}))).await?;
    migration.until_ready().await?;
    let seeds = app.kafka.committed(&app.target, &app.input).await?;

    // Expiry removes an idle group in just this way.
    app.kafka.delete_group(&app.target).await?;

    eventually("the seeds are back", async || {
        anyhow::ensure!(app.kafka.committed(&app.target, &app.input).await? == seeds, "they are not");
        Ok(())
    })
    .await?;
    let status = migration.until_ready().await?;
    assert_eq!((status.phase, status.line()?.state), (Phase::Verified, Line::Open));
    Ok(())
}

#[tokio::test]
async fn lowering_the_desired_state_undoes_nothing() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    let apps = scene.deploy_members(&app).await?;
    let migration = scene.apply(apps.in_spec(app.spec(json!({})), "CutOver")).await?;
    migration.until_ready().await?;
    let target = Traces::of(app.kafka, &app.target).await?;
    for lower in ["Verified", "Synced", "Planned"] {
        assert_eq!(migration.reach(lower).await?.phase, Phase::CutOver);
    }
    assert_eq!((apps.replicas().await?, Traces::of(app.kafka, &app.target).await?), ((0, 1), target));
    Ok(())
}

#[tokio::test]
async fn source_has_one_live_migration_at_a_time() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    let first = scene.apply(app.spec(json!({}))).await?;
    first.until_ready().await?;

    let other = causey_e2e::unique("other");
    let spec = app.spec(json!({"target": {"applicationId": other}}));
    let second = causey_e2e::migration::Migration::apply(&scene.namespace, "second", &spec).await?;
    assert_mentions(&second.until_stalled("AnotherMigration").await?, &[&first.name, &app.id]);
    assert!(Traces::of(app.kafka, &other).await?.is_nothing());

    first.reach("RolledBack").await?;
    second.until_phase(Phase::Verified).await.map(drop)
}
