//! Input past a limit is refused by a gateway that has little memory and CPU time, and users' text stays text.

use std::process::Command;

use anyhow::Result;
use bytes::BufMut;
use causey_e2e::view::wire::Wire;
use causey_e2e::view::{gateway_resource, view};
use causey_e2e::{Kafka, Process, Record, binary, run, unique};
use kafka_protocol::messages::{ApiVersionsRequest, MetadataRequest};
use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::{Setting, order, shown, values};

const STEERING: &str = "a\n0@9 forged\u{1b}[2J\u{202e}";

#[tokio::test]
async fn request_past_a_limit_ends_only_its_connection() -> Result<()> {
    let setting = Setting::new(1).await?;
    setting.produce([order(0, "FR")]).await?;
    let mut gateway = setting.gateway().await?;
    gateway.process.cap()?;

    // Together they claim many times the cap.
    let mut claims = Vec::new();
    for _ in 0..50 {
        let mut wire = Wire::connect(&gateway.address).await?;
        wire.call(&ApiVersionsRequest::default(), 0).await?;
        wire.0.write_u32(64 << 20).await?;
        claims.push(wire);
    }

    let mut wire = Wire::connect(&gateway.address).await?;
    wire.0.write_u32((64 << 20) + 1).await?;
    assert!(wire.frame().await.is_err());
    gateway.process.until_logged("past the limit of 67108864").await?;

    let mut wire = Wire::connect(&gateway.address).await?;
    wire.write(&MetadataRequest::default().with_topics(Some(vec![Default::default(); 200_001])), 1).await?;
    assert!(wire.frame().await.is_err());
    gateway.process.until_logged("more than 200000 topics and partitions").await?;

    // Version 9 of Metadata, whose header has eight million empty tags.
    let mut tagged = vec![0, 3, 0, 9, 0, 0, 0, 1, 0xff, 0xff, 0x80, 0x80, 0x80, 0x04];
    for tag in 0..1_u32 << 23 {
        tagged.put_u32_le(0x80_8080 | tag & 0x7f | tag << 1 & 0x7f00 | tag << 2 & 0x7f_0000 | tag << 3 & 0x7f00_0000);
        tagged.push(0);
    }
    let mut wire = Wire::connect(&gateway.address).await?;
    wire.0.write_u32(tagged.len() as u32).await?;
    wire.0.write_all(&tagged).await?;
    assert!(wire.frame().await.is_err());
    gateway.process.until_logged("the header of a Metadata request is garbled").await?;

    assert_eq!(values(&gateway.read(setting.kafka, &setting.view).await?), [shown(0)]);
    Ok(())
}

#[tokio::test]
async fn statement_record_or_file_past_a_limit_is_refused_by_name() -> Result<()> {
    let setting = Setting::new(1).await?;
    let deep = format!(r#"{{"id":{}"#, "[".repeat(500_000));
    let wide = format!(r#"{{"text":"{}"}}"#, "x".repeat(500_000));
    setting.produce([Record::keyless(deep), Record::keyless(wide), order(2, "FR")]).await?;
    let mut gateway = setting.gateway().await?;
    gateway.process.cap()?;
    let selecting = |column: String| {
        let statement = format!("SELECT {column} AS v FROM {}", setting.source);
        [view(&setting.view, &statement, json!({"onError": {"type": "DROP"}}))]
    };

    for (column, cause) in [
        ("é".repeat(40_000), "the limit is 65536"),
        ("(".repeat(900) + "id" + &")".repeat(900), "nested too deeply"),
        ("id+".repeat(20_000) + "1", "more than 2000 operators"),
    ] {
        gateway.edit(&selecting(column))?;
        let report = gateway.until(&setting.view, "InvalidStatement").await?;
        assert!(report["health"]["message"].to_string().contains(cause), "{report}");
    }

    // Each argument is within the limit on a result, and all of them come to 320 MB.
    gateway.edit(&selecting(format!("CONCAT({}id)", "LOWER(text),".repeat(640))))?;
    gateway.until(&setting.view, "Serving").await?;
    assert_eq!(values(&gateway.read(setting.kafka, &setting.view).await?), [r#"{"v":"2"}"#]);
    let report = gateway.until_report(&setting.view, "counted", |report| report["dropped_records"] == 2).await?;
    assert!(report["last_error"]["reason"].to_string().contains("larger than 16 MiB"), "{report}");

    let aliases = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    for (text, cause) in [
        (" ".repeat(17 << 20), "larger than the limit of 16 MiB"),
        (format!("a0: &a0 x\n{}", String::from_iter(aliases)), "budget"),
    ] {
        std::fs::write(&gateway.file, text)?;
        gateway.process.until_logged(cause).await?;
    }
    Ok(())
}

#[tokio::test]
async fn low_soft_limit_on_open_files_does_not_limit_connections() -> Result<()> {
    let resource = gateway_resource(Kafka::shared().await?.bootstrap())?;
    let file = run::scratch_file("gateway.yaml", resource.to_string())?;
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -Sn 64 && exec "$0" gateway -c "$1""#]).arg(binary::path().await?).arg(file);
    let mut gateway = Process::spawn("causey-gateway", &mut shell)?;
    gateway.until_logged("listening at").await?;
    let mut wires = Vec::new();
    for _ in 0..100 {
        let mut wire = Wire::connect(&format!("127.0.0.1:{}", resource["spec"]["listener"]["port"])).await?;
        assert_eq!(wire.call(&ApiVersionsRequest::default(), 0).await?.error_code, 0);
        wires.push(wire);
    }
    Ok(())
}

#[tokio::test]
async fn users_text_stays_text_on_the_terminal_in_logs_and_in_metrics() -> Result<()> {
    let setting = Setting::new(1).await?;
    setting.produce([Record::new(STEERING, "{\"id\":0,\n\"country\":\"FR\"}").with_header(STEERING, STEERING)]).await?;
    let mut gateway = setting.gateway().await?;
    let escaped = r"a\n0@9 forged\u001b[2J\u202e";

    let printed = binary::run(&["preview", "-c", &gateway.file.to_string_lossy()]).await?.success()?;
    assert_eq!(printed.lines().next(), Some(&*format!("0@0  {escaped}  {}  {escaped}={escaped}", shown(0))));

    let group = unique("a\"} 1\nforged{a=\"\\");
    setting.kafka.commit(&group, &setting.view, &[(0, 0, "")]).await?;
    let metrics = gateway.metrics().await?;
    assert!(metrics.contains(&format!("group={group:?},")) && !metrics.contains("\nforged"), "{metrics}");

    gateway.edit(&[setting.french(json!({"gateway": STEERING}))])?;
    gateway.process.until_logged(&format!("is for gateway {escaped}, not default")).await?;
    let refusal = binary::run(&["gateway", "-c", &gateway.file.to_string_lossy()]).await?.failure(2)?;
    assert!(refusal.contains("a\n  0@9 forged\\u001b[2J"), "{refusal}");
    Ok(())
}
