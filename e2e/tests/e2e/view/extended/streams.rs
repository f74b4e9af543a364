//! A Kafka Streams app whose input is a view. Its fetches mix the view with its own repartition topic.

use anyhow::{Result, ensure};
use causey_e2e::view::{Gateway, transformer};
use causey_e2e::{eventually, unique};
use serde_json::json;

use crate::view::{Setting, order, shown, values};

async fn runs_exactly_once(protocol: &str) -> Result<()> {
    let (setting, app) = (Setting::new(2).await?, unique("app"));
    let output = format!("{app}-output");
    setting.kafka.create_topic(&output, 1, &[]).await?;
    let gateway = Gateway::serving(setting.kafka, &[&format!("{app}-*")], &[setting.french(json!({}))]).await?;
    let settings = [protocol, "processing.guarantee=exactly_once_v2", "repartition=true"];
    for end in [100, 200] {
        let orders = (end - 100..end).map(|id| order(id, ["FR", "US", "DE"][id % 3]).in_partition(id as i32 % 2));
        setting.produce(orders).await?;
        let mut running = transformer(&gateway.address, &app, &setting.view, &output, &settings).await?;
        let mut expected: Vec<_> = (0..end).step_by(3).map(shown).collect();
        expected.sort();
        eventually("the app has written each French order once", async || {
            let mut written = values(&setting.kafka.read(&output).await?);
            written.sort();
            ensure!(written == expected, "it has written {} of {}", written.len(), expected.len());
            Ok(())
        })
        .await?;
        running.terminate().await?;
    }
    Ok(())
}

#[tokio::test]
async fn classic_protocol() -> Result<()> {
    runs_exactly_once("group.protocol=classic").await
}

#[tokio::test]
async fn streams_protocol() -> Result<()> {
    runs_exactly_once("group.protocol=streams").await
}
