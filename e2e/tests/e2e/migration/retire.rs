//! Deleting the source.

use anyhow::Result;
use causey::api::migration_status::{Line, Phase};
use causey_e2e::migration::STOPPED_AT;
use serde_json::json;

use super::copy::{METADATA, add_repartition_topic};
use super::evidence::{Traces, assert_mentions};
use super::scene::Scene;

#[tokio::test]
async fn retirement_waits_for_the_line_deletes_only_the_sources_own_and_is_final() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    add_repartition_topic(&app).await?;
    let (output, neighbour) = (format!("{}-output", app.id), format!("{}-eu", app.id));
    let neighbours = format!("{neighbour}-totals-changelog");
    app.kafka.create_topic(&output, 2, &[]).await?;
    app.kafka.create_topic(&neighbours, 2, &[("cleanup.policy", "compact")]).await?;
    app.kafka.commit(&neighbour, &app.input, &[(0, 1, METADATA)]).await?;
    let source = Traces::of(app.kafka, &app.id).await?;
    let migration = scene.apply(app.spec(json!({"desiredState": "Retired"}))).await?;
    migration.until_waiting("WaitingForTargetToStart").await?;
    let target = app.join(&app.target).await?;

    migration.until_waiting("WaitingForTargetToCommit").await?;
    assert_eq!(Traces::of(app.kafka, &app.id).await?, source);

    target.commit(0, STOPPED_AT + 1).await?;
    let status = migration.until_ready().await?;
    assert_eq!((status.phase, status.line()?.state), (Phase::Retired, Line::Crossed));
    let left = Traces::of(app.kafka, &app.id).await?;
    assert!(left.topics.keys().eq([&neighbours, &output]) && !left.has_group, "{left:#?}");
    assert_eq!(app.kafka.topics(&app.input).await?.len(), 1);

    migration.change(json!({"desiredState": "RolledBack", "acceptDuplicates": true})).await?;
    migration.until_stalled("Final").await?;
    assert_eq!(app.kafka.topics(&app.target).await?.len(), 2);
    Ok(())
}

#[tokio::test]
async fn retirement_leaves_a_name_that_a_longer_id_could_own_and_a_topic_that_was_made_anew() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    let ambiguous = app.add_store("eu-totals", &[]).await?;
    app.add_store("listed-totals", &[]).await?;
    let migration = scene.apply(app.spec(json!({"stores": [{"name": "listed-totals"}]}))).await?;
    migration.until_ready().await?;
    let target = app.join(&app.target).await?;
    target.commit(0, STOPPED_AT + 1).await?;
    migration.reach("CutOver").await?;
    app.kafka.delete_topic(&app.changelog("totals")).await?;
    let anew = app.add_store("totals", &[]).await?;

    let status = migration.reach("Retired").await?;

    assert!(Traces::of(app.kafka, &app.id).await?.topics.keys().eq([&ambiguous, &anew]));
    assert_mentions(status.message(), &[&ambiguous]);
    Ok(())
}
