//! Views and sources that change while consumers read.

use anyhow::Result;
use causey_e2e::view::{Gateway, view};
use causey_e2e::{binary, unique};
use serde_json::json;

use super::{Follower, Setting, order, shown, values};

#[tokio::test]
async fn edit_applies_to_a_connected_consumer_and_a_broken_one_serves_nothing() -> Result<()> {
    let setting = Setting::new(1).await?;
    let (name, source, mut gateway) = (&setting.view, &setting.source, setting.gateway().await?);
    let follower = Follower::new(&gateway.address, &unique("group"), &[name], &[])?;
    setting.produce([order(0, "FR")]).await?;
    assert_eq!(follower.next().await?.value_text(), shown(0));

    gateway.edit(&[view(name, &format!("SELECT id FROM {source} WHERE country = 'US' ORDER BY id"), json!({}))])?;
    let report = gateway.until(name, "InvalidStatement").await?;
    assert!(report["health"]["message"].to_string().contains("line 1, column 49: found ORDER"), "{report}");
    setting.produce([order(1, "FR"), order(2, "US")]).await?;

    // Had anything been served meanwhile, it would come first.
    gateway.edit(&[view(name, &format!("SELECT id FROM {source} WHERE country = 'US'"), json!({}))])?;
    assert_eq!(follower.next().await?.value_text(), r#"{"id":2}"#);
    Ok(())
}

#[tokio::test]
async fn new_partition_of_the_source_is_read_and_committed() -> Result<()> {
    let setting = Setting::new(1).await?;
    let (gateway, group) = (setting.gateway().await?, unique("group"));
    let follower = Follower::new(&gateway.address, &group, &[&setting.view], &[])?;
    setting.produce([order(0, "FR")]).await?;
    assert_eq!(follower.next().await?.value_text(), shown(0));
    setting.kafka.add_partitions(&setting.source, 2).await?;
    setting.produce([order(1, "FR").in_partition(1)]).await?;
    assert_eq!(follower.next().await?.value_text(), shown(1));
    drop(follower);
    assert_eq!(setting.kafka.committed(&group, &setting.view).await?[&1].offset, 1);
    Ok(())
}

#[tokio::test]
async fn offsets_outlive_the_gateway_and_two_replicas_share_them() -> Result<()> {
    let setting = Setting::new(1).await?;
    let (first, second) = tokio::try_join!(setting.gateway(), setting.gateway())?;
    let group = unique("group");
    for (id, gateway) in [first, second].into_iter().enumerate() {
        setting.produce([order(id, "FR")]).await?;
        let follower = Follower::new(&gateway.address, &group, &[&setting.view], &[])?;
        assert_eq!(follower.next().await?.value_text(), shown(id));
    }
    Ok(())
}

#[tokio::test]
async fn source_that_is_created_anew_is_read_from_its_start() -> Result<()> {
    let setting = Setting::new(1).await?;
    let (Setting { kafka, source, view }, gateway, group) = (&setting, setting.gateway().await?, unique("group"));
    kafka.commit(&group, view, &[(0, 1, "")]).await?;
    kafka.delete_topic(source).await?;
    gateway.until(view, "SourceNotFound").await?;
    kafka.create_topic(source, 1, &[]).await?;
    setting.produce([order(0, "FR"), order(1, "FR")]).await?;
    gateway.until(view, "Serving").await?;
    assert_eq!(values(&Follower::new(&gateway.address, &group, &[view], &[])?.take(2).await?), [0, 1].map(shown));
    Ok(())
}

#[tokio::test]
async fn each_unservable_view_says_why_and_stops_no_other() -> Result<()> {
    let (setting, other) = (Setting::new(1).await?, Setting::new(1).await?);
    let (moved, exposed) = (unique("moved"), unique("exposed"));
    setting.kafka.create_topic(&exposed, 1, &[]).await?;
    setting.produce([order(0, "FR")]).await?;
    let from = |name: &str, source: &str, more| view(name, &format!("SELECT * FROM {source}"), more);
    let first = [setting.french(json!({})), from(&moved, &setting.source, json!({}))];
    let mut gateway = Gateway::serving(setting.kafka, &["exposed-*"], &first).await?;
    let cases = [
        ("SourceChanged", from(&moved, &other.source, json!({}))),
        ("TopicExists", from(&other.source, &setting.source, json!({}))),
        ("TopicClaimed", from("twin", &setting.source, json!({"topicName": setting.view}))),
        ("SourceExposed", from(&unique("pointless"), &exposed, json!({}))),
        ("SourceIsAView", from(&unique("stacked"), &setting.view, json!({}))),
        ("SourceNotFound", from(&unique("early"), &unique("absent"), json!({}))),
        ("SecretUnusable", from(&unique("masked"), &setting.source, json!({"maskingKeySecretRef": {"name": "no"}}))),
    ];
    let views = cases.iter().map(|(_, view)| view.clone());
    gateway.edit(&Vec::from_iter([setting.french(json!({}))].into_iter().chain(views)))?;
    for (reason, view) in &cases {
        gateway.until(view["metadata"]["name"].as_str().unwrap(), reason).await?;
    }
    assert_eq!(values(&gateway.read(setting.kafka, &setting.view).await?), [shown(0)]);
    Ok(())
}

#[tokio::test]
async fn gateway_whose_port_is_taken_says_so_and_serves_once_it_is_free() -> Result<()> {
    let setting = Setting::new(1).await?;
    let first = setting.gateway().await?;
    let mut second = binary::spawn(&["gateway", "-c", &first.file.to_string_lossy()]).await?;
    second.until_logged("PortUnavailable").await?;
    drop(first);
    second.until_logged("listening at").await?;
    assert!(second.terminate().await?.success());
    Ok(())
}
