//! Resources that get in each other's way.

use anyhow::Result;
use causey_e2e::Namespace;
use causey_e2e::namespace::condition;
use causey_e2e::pipeline::Rig;
use serde_json::json;

use super::{NO_KAFKA, migration, resource, until_reason};

#[tokio::test]
async fn later_migration_of_one_source_or_to_one_target_stalls_until_the_first_is_gone() -> Result<()> {
    let namespace = Namespace::create("claims").await?;
    let all = [
        resource("Migration", "a-first", &migration(NO_KAFKA, "v1", "v2")),
        resource("Migration", "b-source", &migration(NO_KAFKA, "v1", "v3")),
        resource("Migration", "c-target", &migration(NO_KAFKA, "other", "v2")),
        resource("Migration", "d-elsewhere", &migration("127.0.0.1:2", "v1", "v2")),
    ];
    namespace.apply(json!({"apiVersion": "v1", "kind": "List", "items": all})).await?;
    let _operator = namespace.operator().await?;
    for (name, what) in [("b-source", "the source v1"), ("c-target", "the target v2")] {
        let message = until_reason(&namespace, "migrations", name, "AnotherMigration").await?;
        assert!(message.starts_with(&format!("Migration a-first already has {what};")), "{message}");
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
        let message = until_reason(&namespace, "pipelines", name, "AnotherPipeline").await?;
        assert!(message.starts_with(&format!("Pipeline orders already has the {what} ")), "{message}");
    }
    rig.produce([r#"{"id":1}"#]).await?;
    rig.until_sql("SELECT id FROM orders", &["1"]).await
}
