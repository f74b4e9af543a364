//! A record past a limit is rejected by a replica that has little memory and CPU time, and the next one loads.

use anyhow::Result;
use causey_e2e::Record;
use causey_e2e::kafka::send;
use causey_e2e::pipeline::Rig;
use serde_json::json;

#[tokio::test]
async fn record_past_a_limit_is_rejected_by_name() -> Result<()> {
    let envelope = format!(r#"{{"schema":{{"fields":[{}{{}}]}},"payload":{{"id":1}}}}"#, "{},".repeat(400_000));
    for (format, excessive, cause, sound) in [
        ("Json", format!(r#"{{"id":{}"#, "[".repeat(1 << 20)), "nested more than 200 levels", r#"{"id":7}"#),
        ("Json", envelope, "more than 1 MiB of schema", r#"{"id":7}"#),
        ("Xml", "<a>".repeat(1 << 20), "nested more than 200 levels", "<a><id>7</id></a>"),
        ("Csv", ",".repeat(12 << 20), "more than 16384 columns", "7"),
    ] {
        let mut rig = Rig::new(1, "id int").await?;
        rig.spec["source"]["format"] = json!({"type": format});
        let replica = rig.start().await?;
        rig.until_loaded().await?;
        replica.0.cap()?;
        let producer = rig.kafka.producer(&[("compression.type", "zstd"), ("message.max.bytes", "100000000")])?;
        send(&producer, &rig.topic, [Record::keyless(excessive), Record::keyless(sound)]).await?;
        rig.until_loaded().await?;
        let found = rig.sql("SELECT id FROM orders; SELECT reason FROM orders_rejects").await?;
        assert!(matches!(&found[..], [id, reason] if id == "7" && reason.contains(cause)), "{found:?}");
        replica.stop().await?;
    }
    Ok(())
}
