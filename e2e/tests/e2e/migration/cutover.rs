//! Stopping the source and starting the target.

use anyhow::Result;
use causey::api::migration_status::{Line, Phase};
use causey_e2e::migration::{STOPPED_AT, merged};
use causey_e2e::workload::{KILLED, idle};
use causey_e2e::{kafka, unique};
use serde_json::json;

use super::evidence::{Traces, app_with_totals, assert_mentions, ensure_copied, updates};
use super::follow::until_partly_copied;
use super::scene::Scene;

#[tokio::test]
async fn source_is_stopped_only_once_the_copy_has_caught_up_and_the_target_gets_its_replicas() -> Result<()> {
    let (scene, app) = tokio::try_join!(Scene::new(), app_with_totals(0))?;
    kafka::send(&app.kafka.producer(&[("batch.size", "8192")])?, &app.changelog("totals"), updates(0..10_000, 1000))
        .await?;
    let apps = scene.deploy_members(&app).await?;
    apps.source.scale(2).await?;
    let migration = scene.apply(apps.in_spec(app.spec(json!({"maxBytesPerSecond": 4000})), "CutOver")).await?;

    until_partly_copied(&migration).await?;
    assert_eq!(apps.replicas().await?, (2, 0));

    migration.change(json!({"maxBytesPerSecond": null})).await?;
    let status = migration.until_ready().await?;
    assert_eq!((status.phase, status.line()?.state), (Phase::CutOver, Line::AtRisk));
    assert_eq!(apps.replicas().await?, (0, 2));
    ensure_copied(&app, "totals").await
}

#[tokio::test]
async fn no_workload_is_stopped_short_of_cutover() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    let apps = scene.deploy_members(&app).await?;
    let migration = scene.apply(apps.in_spec(app.spec(json!({})), "Verified")).await?;
    migration.until_waiting("WaitingForSourceToStop").await?;
    assert_eq!(apps.replicas().await?, (1, 0));

    apps.source.scale(0).await?;
    migration.until_ready().await?;
    assert_eq!(apps.replicas().await?, (0, 0));
    migration.reach("CutOver").await?;
    assert_eq!(apps.replicas().await?, (0, 1));
    Ok(())
}

#[tokio::test]
async fn workload_that_has_not_opted_in_is_never_scaled() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    let apps = scene.deploy_members(&app).await?;
    scene.namespace.kubectl(&["annotate", "statefulset", "new", "causey.dev/allow-scaling-"]).await?.success()?;
    let migration = scene.apply(apps.in_spec(app.spec(json!({})), "CutOver")).await?;
    assert_mentions(&migration.until_stalled("PlanFailed").await?, &["new", "causey.dev/allow-scaling"]);
    assert_eq!(apps.replicas().await?, (1, 0));
    Ok(())
}

#[tokio::test]
async fn without_workloads_the_condition_says_what_to_do_next() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    let source = app.join(&app.id).await?;
    let migration = scene.apply(app.spec(json!({"desiredState": "CutOver"}))).await?;
    assert_mentions(&migration.until_waiting("WaitingForSourceToStop").await?, &["stop", &app.id]);
    source.leave().await?;
    assert_mentions(&migration.until_waiting("WaitingForTargetToStart").await?, &["start", &app.target]);
    let _target = app.join(&app.target).await?;
    assert_eq!(migration.until_ready().await?.phase, Phase::CutOver);

    let _source = app.join(&app.id).await?;
    assert_mentions(&migration.until_stalled("BothRunning").await?, &[&app.id, &app.target]);
    migration.until_event("BothRunning").await
}

#[tokio::test]
async fn target_that_starts_too_early_stalls_the_migration_and_is_never_seeded() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    let migration = scene.apply(app.spec(json!({"desiredState": "Synced"}))).await?;
    migration.until_ready().await?;

    let early = app.join(&app.target).await?;
    assert_mentions(&migration.until_stalled("TargetStartedEarly").await?, &[&app.target]);
    early.leave().await?;
    migration.desire("Verified").await?;
    migration.until_stalled("TargetStartedEarly").await?;
    assert!(app.kafka.committed(&app.target, &app.input).await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn target_workload_must_be_at_zero_replicas() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    let apps = scene.deploy(app.container(&app.id), idle()).await?;
    apps.target.scale(1).await?;
    let migration = scene.apply(apps.in_spec(app.spec(json!({})), "CutOver")).await?;
    migration.until_stalled("TargetStartedEarly").await?;
    assert_eq!(apps.replicas().await?, (1, 1));
    Ok(())
}

#[tokio::test]
async fn changelog_that_the_target_made_for_itself_is_reported() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    let apps = scene.deploy_members(&app).await?;
    let migration = scene.apply(apps.in_spec(app.spec(json!({})), "CutOver")).await?;
    migration.until_ready().await?;

    let own = app.target_changelog(&unique("forgotten"));
    app.kafka.create_topic(&own, 2, &[("cleanup.policy", "compact")]).await?;
    migration.until("names it", |status| status.checks.iter().any(|check| check.message.contains(&own))).await.map(drop)
}

#[tokio::test]
async fn cutover_that_times_out_restarts_the_source_and_stalls_until_the_spec_changes() -> Result<()> {
    let (mut scene, app) = Scene::with_app().await?;
    let apps = scene.deploy(app.container(&app.id), idle()).await?;
    let migration = scene.apply(apps.in_spec(app.spec(json!({"cutoverTimeout": "8s"})), "CutOver")).await?;

    assert_mentions(&migration.until_stalled("CutoverFailed").await?, &["cutoverTimeout"]);
    assert_eq!(apps.replicas().await?, (1, 0));
    apps.source.until_pods(1).await?;
    apps.target.until_pods(0).await?;

    scene.operator.kill();
    migration.wipe_status().await?;
    scene.restart_operator().await?;
    migration.until_stalled("CutoverFailed").await?;
    assert_eq!((apps.replicas().await?, apps.source.starts()), ((1, 0), 2));

    migration.change(json!({"cutoverTimeout": "5m"})).await?;
    apps.target.until_pods(1).await?;
    let _target = app.join(&app.target).await?;
    migration.until_ready().await.map(drop)
}

#[tokio::test]
async fn exit_code_can_refute_a_clean_shutdown() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    let killed = app.container_that(&app.id, |_| Box::pin(async { Ok(KILLED) }));
    let apps = scene.deploy(killed, app.container(&app.target)).await?;
    let attested = json!({"source": {"processingGuarantee": "at_least_once", "cleanShutdown": true}});
    let migration = scene.apply(merged(apps.in_spec(app.spec(json!({})), "CutOver"), attested)).await?;

    let status = migration.until("stalls", |status| status.is("Stalled", "True") && apps.source.starts() == 2).await?;

    assert_mentions(status.message(), &["137"]);
    assert_eq!((apps.replicas().await?, apps.target.starts()), ((1, 0), 0));
    Ok(())
}

#[tokio::test]
async fn last_commit_of_a_terminating_source_is_not_lost() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    let lingering =
        app.container_that(&app.id, |member| Box::pin(async { member.commit(0, STOPPED_AT + 5).await.map(|()| 0) }));
    let apps = scene.deploy(lingering, app.container(&app.target)).await?;
    scene.apply(apps.in_spec(app.spec(json!({})), "CutOver")).await?.until_ready().await?;
    assert_eq!(Traces::of(app.kafka, &app.target).await?.offsets[&(app.input.clone(), 0)].offset, STOPPED_AT + 5);
    Ok(())
}
