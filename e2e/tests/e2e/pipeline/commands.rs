//! `causey preview`, and files that `causey pipeline` refuses.

use anyhow::Result;
use causey_e2e::pipeline::Rig;
use causey_e2e::{Record, binary};
use serde_json::{Value, json};

#[tokio::test]
async fn preview_shows_the_latest_rows_and_rejects_and_writes_nothing() -> Result<()> {
    let rig = Rig::new(1, "id int, note string").await?;
    rig.produce([r#"{"id":0}"#, r#"[{"id":1,"note":"a\u001b[2J"},{"id":22}]"#, r#"{"id":1.5}"#]).await?;
    rig.kafka.produce(&rig.topic, [Record::tombstone("1")]).await?;
    let file = rig.file()?.to_string_lossy().into_owned();
    let text = binary::run(&["preview", "-c", &file, "-n", "3"]).await?.success()?;
    let expected = [
        "PARTITION  OFFSET  id  note",
        r"0          1       1   a\u001b[2J",
        "0          1       22  NULL",
        "0          2       rejected: field id (int) has a fraction, which would be cut off",
        "0          3       tombstone, ignored",
    ];
    assert_eq!(text.lines().skip(1).collect::<Vec<_>>(), expected);
    let json: Value = serde_json::from_str(&binary::run(&["preview", "-c", &file, "-o", "json"]).await?.success()?)?;
    assert_eq!(json["records"][0], json!({"partition": 0, "offset": 0, "rows": [["0", null]]}));
    assert!(rig.kafka.committed(&rig.group, &rig.topic).await?.is_empty());
    assert_eq!(rig.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn wrong_file_exits_with_2_and_names_the_cause() -> Result<()> {
    let mut rig = Rig::new(0, "id int").await?;
    let refusal = async |rig: &Rig| binary::run(&["pipeline", "-c", &rig.file()?.to_string_lossy()]).await?.failure(2);
    rig.secret["uri"] = "mysql://root:hunter2@db/orders".into();
    let message = refusal(&rig).await?;
    assert!(message.contains("the URI in Secret orders-db") && !message.contains("hunter2"), "{message}");
    rig.spec["source"]["fields"][0]["path"] = "$ofset".into();
    assert!(refusal(&rig).await?.contains(r#"field "id": in its path "$ofset""#));
    rig.postgres_spec()["keyField"] = json!(["id"]);
    assert!(refusal(&rig).await?.contains("did you mean `keyFields`?"));
    Ok(())
}
