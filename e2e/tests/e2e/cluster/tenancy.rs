//! Resources that get in each other's way.

use anyhow::Result;
use causey_e2e::namespace::{condition, resource};
use causey_e2e::pipeline::Rig;
use causey_e2e::{Namespace, migration};
use reqwest::Method;
use serde_json::json;

use super::{message, nowhere};

#[tokio::test]
async fn later_migration_of_one_source_or_to_one_target_stalls_until_the_first_is_gone() -> Result<()> {
    let (namespace, kafka) = (Namespace::create("claims").await?, nowhere()?);
    let all = [
        resource("Migration", "a-first", &migration::spec(&kafka, "v1", &["orders"], "v2")),
        resource("Migration", "b-source", &migration::spec(&kafka, "v1", &["orders"], "v3")),
        resource("Migration", "c-target", &migration::spec(&kafka, "other", &["orders"], "v2")),
        resource("Migration", "d-elsewhere", &migration::spec(&nowhere()?, "v1", &["orders"], "v2")),
    ];
    namespace.apply(json!({"apiVersion": "v1", "kind": "List", "items": all})).await?;
    let _operator = namespace.operator().await?;
    for (name, what) in [("b-source", "the source v1"), ("c-target", "the target v2")] {
        let stalled = namespace.until_reason("migrations", name, "AnotherMigration").await?;
        assert!(message(&stalled).starts_with(&format!("Migration a-first already has {what};")), "{stalled}");
    }
    let until_at_work = async |name| {
        let is_at_work = |object: &_| condition(object, "Reconciling")["status"] == "True";
        namespace.wait_until("migrations", name, "it tries to reach Kafka", is_at_work).await
    };
    tokio::try_join!(until_at_work("a-first"), until_at_work("d-elsewhere"))?;
    namespace.kubectl(&["delete", "migration", "a-first"]).await?.success()?;
    tokio::try_join!(until_at_work("b-source"), until_at_work("c-target")).map(drop)
}

#[tokio::test]
async fn later_pipeline_with_the_same_group_or_load_stalls_and_the_first_goes_on() -> Result<()> {
    let (rig, namespace) = tokio::try_join!(Rig::new(1, "id bigint"), Namespace::create("claims"))?;
    let _operator = namespace.operator().await?;
    namespace.apply(rig.manifest()).await?;
    namespace.wait_until("pipelines", "orders", "it has begun", |object| object["status"]["rowsLoaded"] == 0).await?;
    for (name, field, what) in [("group", "/destination/postgres/table", "group"), ("load", "/source/groupId", "load")]
    {
        let mut spec = rig.spec.clone();
        *spec.pointer_mut(field).unwrap() = json!("another");
        namespace.apply(resource("Pipeline", name, &spec)).await?;
        let stalled = namespace.until_reason("pipelines", name, "AnotherPipeline").await?;
        assert!(message(&stalled).starts_with(&format!("Pipeline orders already has the {what} ")), "{stalled}");
    }
    rig.produce([r#"{"id":1}"#]).await?;
    rig.until_sql("SELECT id FROM orders", &["1"]).await
}

#[tokio::test]
async fn reference_does_not_reach_into_another_namespace() -> Result<()> {
    let (mut rig, own, other) =
        tokio::try_join!(Rig::new(1, "id bigint"), Namespace::create("own"), Namespace::create("other"))?;
    other.apply(rig.secret_manifest()).await?;
    own.apply(resource("Pipeline", "orders", &rig.spec)).await?;
    let _operator = own.operator().await?;
    let stalled = own.until_reason("pipelines", "orders", "InvalidConfiguration").await?;
    assert_eq!(message(&stalled), "Secret orders-db does not exist");
    for (reference, refusal) in [
        (json!({"name": "orders-db", "namespace": other.name()}), "unknown field"),
        (json!({"name": format!("{}/orders-db", other.name())}), "should match"),
    ] {
        rig.postgres_spec()["connectionSecretRef"] = reference;
        let printed = own.try_apply(resource("Pipeline", "orders", &rig.spec)).await?.failure(1)?;
        assert!(printed.contains(refusal), "{printed}");
    }
    Ok(())
}

#[tokio::test]
async fn resource_that_cannot_be_decoded_gets_an_event_and_stops_no_other() -> Result<()> {
    let namespace = Namespace::create("broken").await?;
    let mut spec = migration::spec(&nowhere()?, "v1", &["orders"], "v2");
    spec["suspend"] = json!(true);
    let broken = migration::Migration::apply(&namespace, "broken", &spec).await?;
    // The API server takes a time that the operator's clock cannot hold.
    let time = "9999-12-31T23:59:59Z";
    let ready = json!({"type": "Ready", "status": "False", "reason": "Odd", "message": "", "lastTransitionTime": time});
    let set = async |conditions| {
        let status = json!({"status": {"conditions": conditions}});
        namespace.request(Method::PATCH, "migrations", "broken/status", Some(status)).await
    };
    set(json!([ready])).await?;
    let _operator = namespace.operator().await?;
    broken.until_event("Undecodable").await?;
    namespace.apply(resource("Migration", "sound", &spec)).await?;
    namespace.until_reason("migrations", "sound", "Suspended").await?;
    set(json!(null)).await?;
    namespace.until_reason("migrations", "broken", "Suspended").await.map(drop)
}
