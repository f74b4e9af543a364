//! What plan finds, and what it refuses.

use anyhow::Result;
use causey::api::migration_status::Phase;
use causey_e2e::kafka::Member;
use causey_e2e::migration::{BareApp, INPUT_RECORDS, MigrationFile};
use causey_e2e::{Kafka, unique};
use serde_json::{Value, json};

use super::copy::{METADATA, add_repartition_topic};
use super::evidence::{Traces, app_with_totals, assert_mentions, updates};
use super::scene::Scene;

async fn refusal(app: &BareApp<'_>, changes: Value, check: &str) -> Result<String> {
    MigrationFile::write(&app.spec(changes))?.refusal(check).await
}

#[tokio::test]
async fn plan_writes_nothing_and_never_takes_a_longer_ids_topics() -> Result<()> {
    let (scene, app) = Scene::with_app().await?;
    app.add_store("order-counts", &[]).await?;
    app.add_store("cache", &[]).await?;
    add_repartition_topic(&app).await?;
    app.add_store("v3-totals", &[]).await?;
    app.kafka.commit(&format!("{}-v3", app.id), &app.input, &[(0, 1, METADATA)]).await?;
    let source = Traces::of(app.kafka, &app.id).await?;
    let spec = app.spec(json!({"desiredState": "Planned", "source": {"ignoreStores": ["cache"]}}));

    let status = scene.apply(spec.clone()).await?.until_ready().await?;
    let printed = MigrationFile::write(&spec)?.run("plan").await?.success()?;

    assert_eq!(status.phase, Phase::Planned);
    assert!(
        status.stores.iter().map(|store| &store.name).eq(["by-key-repartition", "order-counts", "totals"]),
        "{status}"
    );
    assert_mentions(&status.check("Stores")?.message, &["left behind: cache"]);
    assert_mentions(&status.check("RestoreSize")?.message, &["KiB", "100 records"]);
    assert_mentions(&printed, &Vec::from_iter(status.checks.iter().map(|check| check.name.as_str())));
    assert_eq!(Traces::of(app.kafka, &app.id).await?, source);
    assert!(Traces::of(app.kafka, &app.target).await?.is_nothing());
    assert!(app.kafka.topics(&format!("causey.journal.{}", app.id)).await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn source_without_offsets_is_refused() -> Result<()> {
    let app = app_with_totals(10).await?;
    app.kafka.delete_group(&app.id).await?;
    assert_mentions(&refusal(&app, json!({}), "SourceGroup").await?, &[&app.id, "no offsets"]);
    Ok(())
}

#[tokio::test]
async fn running_source_is_refused_even_where_the_classic_protocol_calls_it_dead() -> Result<()> {
    let app = app_with_totals(10).await?;
    for protocol in ["classic", "consumer"] {
        let mut config = app.kafka.client_config();
        config.set("group.protocol", protocol);
        let running = Member::join(config, &app.id, &app.input).await?;
        assert_mentions(&refusal(&app, json!({}), "SourceStopped").await?, &["1 member", "stop the app"]);
        MigrationFile::write(&app.spec(json!({})))?.run("translate").await?.failure(1)?;
        running.leave().await?;
    }
    assert!(Traces::of(app.kafka, &app.target).await?.is_nothing());
    Ok(())
}

#[tokio::test]
async fn open_transaction_is_refused() -> Result<()> {
    let app = app_with_totals(10).await?;
    let open = app.kafka.begin(&app.changelog("totals"), updates(0..1, 1)).await?;
    assert_mentions(&refusal(&app, json!({}), "NoOpenTransaction").await?, &[&app.changelog("totals")]);
    open.abort().await
}

#[tokio::test]
async fn listed_store_must_exist() -> Result<()> {
    let app = app_with_totals(10).await?;
    assert_mentions(&refusal(&app, json!({"stores": [{"name": "totls"}]}), "Stores").await?, &["totls", "totals"]);
    Ok(())
}

#[tokio::test]
async fn every_input_of_the_group_must_be_listed() -> Result<()> {
    let (app, forgotten) = (app_with_totals(10).await?, unique("forgotten"));
    app.kafka.create_topic(&forgotten, 1, &[]).await?;
    app.kafka.commit(&app.id, &forgotten, &[(0, 0, "")]).await?;
    assert_mentions(&refusal(&app, json!({}), "InputTopics").await?, &[&forgotten, "source.inputTopics"]);
    Ok(())
}

#[tokio::test]
async fn offsets_must_lie_within_their_logs() -> Result<()> {
    let app = app_with_totals(10).await?;
    app.kafka.delete_records_before(&app.input, 0, INPUT_RECORDS - 1).await?;
    app.kafka.commit(&app.id, &app.input, &[(1, INPUT_RECORDS + 1, "")]).await?;
    assert_mentions(&refusal(&app, json!({}), "OffsetsInRange").await?, &["partition 0", "partition 1"]);
    Ok(())
}

#[tokio::test]
async fn topic_or_group_that_the_journal_does_not_account_for_is_never_adopted() -> Result<()> {
    let app = app_with_totals(10).await?;
    let copy = app.target_changelog("totals");
    app.kafka.create_topic(&copy, 2, &[]).await?;
    app.kafka.commit(&app.target, &app.input, &[(0, 1, "")]).await?;
    let strangers = Traces::of(app.kafka, &app.target).await?;

    assert_mentions(&refusal(&app, json!({}), "TargetUnused").await?, &[&copy, &format!("group {}", app.target)]);

    let file = MigrationFile::write(&app.spec(json!({})))?;
    file.run("translate --force").await?.failure(1)?;
    file.perform(&["rollback"]).await?;
    assert_eq!(Traces::of(app.kafka, &app.target).await?, strangers);
    Ok(())
}

#[tokio::test]
async fn replication_factor_and_size_limits_must_fit() -> Result<()> {
    let app = app_with_totals(10).await?;
    let too_many = json!({"target": {"replicationFactor": 3}});
    assert_mentions(&refusal(&app, too_many, "TopicSettings").await?, &["replicationFactor"]);
    let too_small = json!({"stores": [{"name": "totals", "extraTopicConfigs": {"max.message.bytes": "1000"}}]});
    assert_mentions(&refusal(&app, too_small, "TopicSettings").await?, &["max.message.bytes"]);
    Ok(())
}

#[tokio::test]
async fn generated_names_need_the_topology_or_the_word_that_it_is_the_same() -> Result<()> {
    let app = BareApp::create(Kafka::shared().await?, 1).await?;
    app.add_store("KSTREAM-AGGREGATE-STATE-STORE-0000000001", &[]).await?;
    assert_mentions(&refusal(&app, json!({}), "Topology").await?, &["target.topology", "sameTopology"]);
    MigrationFile::write(&app.spec(json!({"target": {"sameTopology": true}})))?.perform(&["plan"]).await
}
