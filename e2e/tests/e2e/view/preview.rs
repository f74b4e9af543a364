//! `causey preview` and `causey import`.

use anyhow::Result;
use causey_e2e::view::{gateway_resource, view};
use causey_e2e::{Output, Record, binary, run};
use serde_json::{Value, json};

use super::{SECRET, Setting, order, shown};

async fn preview(setting: &Setting, view: Value, args: &[&str]) -> Result<Output> {
    let file =
        run::scratch_file("view.yaml", format!("{}\n---\n{view}", gateway_resource(setting.kafka.bootstrap())?))?;
    binary::run(&[&["preview", "-c", &file.to_string_lossy()], args].concat()).await
}

#[tokio::test]
async fn preview_shows_the_newest_output_and_writes_nothing() -> Result<()> {
    let setting = Setting::new(1).await?;
    setting.produce((0..6).map(|id| order(id, ["FR", "US"][id % 2]))).await?;
    let printed = preview(&setting, setting.french(json!({})), &["-n", "2"]).await?.success()?;
    let summary = format!("{} keeps 3 of the last 6 records of {}, and cannot handle 0", setting.view, setting.source);
    assert_eq!(
        Vec::from_iter(printed.lines()),
        [format!("0@2  2  {}", shown(2)), format!("0@4  4  {}", shown(4)), summary]
    );
    assert!(setting.kafka.topics(&setting.view).await?.is_empty());

    let misspelt = view(&setting.view, &format!("SELECT * EXCEPT (emial) FROM {}", setting.source), json!({}));
    let printed: Value = serde_json::from_str(&preview(&setting, misspelt, &["-o", "json"]).await?.success()?)?;
    assert_eq!((&printed["missingFields"], &printed["kept"]), (&json!(["emial"]), &json!(6)));

    setting.produce([Record::keyless(SECRET)]).await?;
    let printed = preview(&setting, setting.french(json!({})), &[]).await?.failure(1)?;
    assert!(printed.contains("0@6  bad record") && !printed.contains(SECRET), "{printed}");
    let printed = preview(&setting, view("v", "SELECT a b FROM t", json!({})), &[]).await?.failure(2)?;
    assert!(printed.contains("line 1, column 10"), "{printed}");
    Ok(())
}

#[tokio::test]
async fn import_turns_a_conduktor_view_into_a_resource() -> Result<()> {
    let import = async |statement: &str| {
        let spec = json!({"transformation": {"type": "sql", "statement": statement}, "onError": {"type": "DROP"}});
        let theirs =
            json!({"kind": "TopicView", "apiVersion": "gateway/v2", "metadata": {"name": "Orders_fr"}, "spec": spec});
        let file = run::scratch_file("view.json", format!("\u{feff}{theirs:#}").replace('\n', "\r\n"))?;
        binary::run(&["import", "-o", "json", &file.to_string_lossy()]).await
    };
    let ours: Value = serde_json::from_str(&import("SELECT a FROM t").await?.success()?)?;
    assert_eq!(
        ours,
        view("orders-fr", "SELECT a FROM t", json!({"topicName": "Orders_fr", "onError": {"type": "DROP"}}))
    );
    assert!(import("SELECT a FROM t LIMIT 1").await?.failure(2)?.contains("found LIMIT"));
    Ok(())
}
