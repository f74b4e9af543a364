//! Pipelines, whose group librdkafka keeps while Causey's own client reads.

use anyhow::Result;
use causey_e2e::namespace::documents;
use causey_e2e::pipeline::Rig;
use causey_e2e::{Postgres, binary, run};
use futures::future::try_join_all;

use super::broker::{PASSWORD, SESSION, Secured, TYPES};

#[tokio::test]
async fn signs_in_every_way_with_the_least_acls_and_outlasts_its_session() -> Result<()> {
    let (secured, postgres) = tokio::try_join!(Secured::shared(), Postgres::shared())?;
    let load = async |kind| {
        let mut rig = Rig::on(&secured.kafka, postgres, 1, "id bigint").await?;
        secured.grant(kind, "Pipeline", &[("<topic>", &rig.topic), ("<group>", &rig.group)], |_, _| true).await?;
        rig.spec["kafka"] = secured.connection(kind);
        rig.produce([r#"{"id": 7}"#]).await?;
        let file = run::scratch_file("pipeline.yaml", documents(&secured.secrets(PASSWORD)) + &rig.manifest())?;
        let replica = binary::spawn(&["pipeline", "-c", &file.to_string_lossy()]).await?;
        rig.until_loaded().await?;
        tokio::time::sleep(SESSION).await;
        rig.produce([r#"{"id": 8}"#]).await?;
        rig.until_sql("SELECT id FROM orders ORDER BY id", &["7", "8"]).await?;
        assert!(!replica.log()?.contains(PASSWORD), "{kind}");
        anyhow::Ok(())
    };
    try_join_all(TYPES.map(load)).await.map(drop)
}
