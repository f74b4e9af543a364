//! Records that a statement cannot handle.

use anyhow::Result;
use causey_e2e::view::Gateway;
use causey_e2e::{Record, unique};
use serde_json::json;

use super::{Follower, SECRET, Setting, order, shown, values};

async fn with_a_bad_record() -> Result<Setting> {
    let setting = Setting::new(2).await?;
    let bad = Record::new(SECRET, format!(r#"{{"email":{SECRET}}}"#)).in_partition(0);
    setting.produce([order(0, "FR"), order(1, "US"), bad, order(3, "FR")]).await?;
    Ok(setting)
}

#[tokio::test]
async fn drop_skips_and_counts() -> Result<()> {
    let setting = with_a_bad_record().await?;
    let gateway = Gateway::serving(setting.kafka, &[], &[setting.french(json!({"onError": {"type": "DROP"}}))]).await?;
    assert_eq!(values(&gateway.read(setting.kafka, &setting.view).await?), [0, 3].map(shown));
    let report = gateway.until_report(&setting.view, "counted", |report| report["dropped_records"] == 1).await?;
    assert_eq!((&report["health"]["reason"], &report["last_error"]["offset"]), (&json!("Serving"), &json!(2)));
    let counter = format!("causey_view_dropped_records_total{{view=\"{}\"}} 1\n", setting.view);
    assert!(gateway.metrics().await?.contains(&counter));
    assert!(!gateway.process.log()?.contains(SECRET));
    Ok(())
}

#[tokio::test]
async fn fail_fetch_delivers_what_came_before_then_fails_only_that_partition() -> Result<()> {
    let setting = with_a_bad_record().await?;
    let gateway = setting.gateway().await?;
    let follower = Follower::new(&gateway.address, &unique("group"), &[&setting.view], &[])?;
    assert_eq!(follower.next().await?.value_text(), shown(0));
    let error = follower.next().await.unwrap_err().to_string();
    assert!(error.contains("InvalidMessage"), "{error}");
    let report = gateway.until(&setting.view, "BadRecord").await?;
    assert!(report["health"]["message"].to_string().contains("offset 2 of partition 0"), "{report}");

    setting.produce([order(4, "FR").in_partition(1)]).await?;
    assert_eq!(follower.next_despite_errors().await?.value_text(), shown(4));

    let moved = unique("group");
    setting.kafka.commit(&moved, &setting.view, &[(0, 3, ""), (1, 1, "")]).await?;
    assert_eq!(Follower::new(&gateway.address, &moved, &[&setting.view], &[])?.next().await?.value_text(), shown(3));
    assert!(!gateway.process.log()?.contains(SECRET));
    Ok(())
}
