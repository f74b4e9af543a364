//! ViewGateway and TopicView under the operator.

use anyhow::Result;
use causey_e2e::namespace::condition;
use causey_e2e::view::{gateway_resource, view};
use causey_e2e::{Namespace, Record, unique};
use serde_json::json;

use super::{Follower, Setting, order, shown};

#[tokio::test]
async fn view_follows_its_resource_from_apply_to_delete() -> Result<()> {
    let (setting, namespace) = tokio::try_join!(Setting::new(1), Namespace::create("view"))?;
    let (name, mut operator) = (&setting.view, namespace.operator().await?);
    namespace.apply(setting.french(json!({}))).await?;
    namespace.until_reason("topicviews", name, "GatewayNotFound").await?;
    namespace.apply(gateway_resource(setting.kafka.bootstrap())?).await?;
    let status = namespace.until_reason("topicviews", name, "Serving").await?["status"].take();
    assert_eq!((&status["source"], &status["partitions"]), (&json!(setting.source), &json!(1)));
    let gateway = namespace.until_reason("viewgateways", "default", "Serving").await?;
    assert_eq!(gateway["status"]["bootstrapServers"], status["bootstrapServers"]);

    let address = status["bootstrapServers"].as_str().unwrap();
    let follower = Follower::new(address, &unique("group"), &[name], &[])?;
    setting.produce([order(0, "FR"), Record::keyless("bad")]).await?;
    assert_eq!(follower.next().await?.value_text(), shown(0));
    let stalled = namespace.until_reason("topicviews", name, "BadRecord").await?;
    assert_eq!(
        (&stalled["status"]["lastError"]["offset"], &condition(&stalled, "Stalled")["status"]),
        (&json!(1), &json!("True"))
    );

    namespace.apply(view(name, "SELECT\n  nonsense(", json!({}))).await?;
    let refused = namespace.until_reason("topicviews", name, "InvalidStatement").await?;
    assert!(condition(&refused, "Ready")["message"].to_string().contains("line 2, column"), "{refused}");
    namespace.apply(setting.french(json!({"onError": {"type": "DROP"}}))).await?;
    setting.produce([order(2, "FR")]).await?;
    assert_eq!(follower.next_despite_errors().await?.value_text(), shown(2));
    namespace.wait_until("topicviews", name, "counted", |view| view["status"]["droppedRecords"] == 1).await?;

    operator.terminate().await?;
    setting.produce([order(3, "FR")]).await?;
    let _operator = namespace.operator().await?;
    assert_eq!(follower.next_despite_errors().await?.value_text(), shown(3));

    namespace.patch("viewgateways", "default", json!({"spec": {"suspend": true}})).await?;
    namespace.until_reason("viewgateways", "default", "Suspended").await?;
    namespace.until_reason("topicviews", name, "GatewayNotReady").await?;
    namespace.patch("viewgateways", "default", json!({"spec": {"suspend": false}})).await?;
    namespace.until_reason("topicviews", name, "Serving").await?;

    drop(follower);
    namespace.kubectl(&["delete", "topicview", name]).await?.success()?;
    namespace.wait_until("viewgateways", "default", "no views", |gateway| gateway["status"]["views"] == 0).await?;
    assert_eq!(setting.kafka.topics(name).await?.len(), 1, "deleting a resource deletes nothing in Kafka");
    Ok(())
}

#[tokio::test]
async fn unquoted_null_drops_keys_and_a_bad_spec_is_refused_at_apply() -> Result<()> {
    let (setting, namespace) = tokio::try_join!(Setting::new(1), Namespace::create("view"))?;
    let _operator = namespace.operator().await?;
    setting.produce([order(0, "FR")]).await?;
    let keyless = setting.french(json!({"key": null}));
    namespace.apply(format!("{}\n---\n{keyless}", gateway_resource(setting.kafka.bootstrap())?)).await?;
    let status = namespace.until_reason("topicviews", &setting.view, "Serving").await?["status"].take();
    let address = [("bootstrap.servers", status["bootstrapServers"].as_str().unwrap())];
    assert_eq!(setting.kafka.read_with(&setting.view, &address).await?[0].key, None);

    let refused = namespace.try_apply(setting.french(json!({"maskedHeaders": ["user"]}))).await?.failure(1)?;
    assert!(refused.contains("needs maskingKeySecretRef"), "{refused}");
    Ok(())
}
