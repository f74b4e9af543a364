//! A broker with SASL and ACLs, behind a gateway with TLS.

use anyhow::Result;
use causey_e2e::certificate::SelfSigned;
use causey_e2e::view::wire::{Wire, fetch};
use causey_e2e::view::{Gateway, gateway_resource, view};
use causey_e2e::{Kafka, KafkaOptions};
use serde_json::json;

use crate::view::{Follower, order, shown};

const USERS: &str = "org.apache.kafka.common.security.plain.PlainLoginModule required \
    user_gateway=\"gateway\" user_reader=\"reader\" user_onlooker=\"onlooker\";";

/// Gives each principal the least that the manual asks for.
async fn grant(kafka: &Kafka) -> Result<()> {
    let grants = [
        "User:gateway --operation Read --operation DescribeConfigs --topic orders",
        "User:gateway --operation Create --operation Alter --operation Delete --operation DescribeConfigs --topic french",
        "User:gateway --operation Create --operation Read --operation Write --topic causey.views",
        "User:gateway --operation Write --transactional-id causey.views",
        "User:reader --operation Read --topic french --group reader",
        "User:onlooker --operation Describe --topic french",
        "User:onlooker --operation Read --group onlooker",
    ];
    for grant in grants {
        kafka
            .tool("AclCommand", &Vec::from_iter(["--add", "--allow-principal"].into_iter().chain(grant.split(' '))))
            .await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_principal_that_may_read_the_view_gets_it_and_never_the_source() -> Result<()> {
    let properties = vec![
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer".into(),
        "super.users=User:ANONYMOUS".into(),
        "sasl.enabled.mechanisms=PLAIN".into(),
        format!("listener.name.secure.plain.sasl.jaas.config={USERS}"),
    ];
    let listeners = vec![("SECURE", "SASL_PLAINTEXT")];
    let kafka = Kafka::private(KafkaOptions { properties, listeners, ..KafkaOptions::default() }).await?;
    kafka.create_topic("orders", 1, &[]).await?;
    kafka.produce("orders", [order(0, "US"), order(1, "FR")]).await?;
    grant(&kafka).await?;

    let (broker, SelfSigned { certificate: chain, key }) =
        (kafka.listener("SECURE"), SelfSigned::for_host("localhost")?);
    let documents = [
        json!({
            "apiVersion": "v1", "kind": "Secret",
            "metadata": {"name": "gateway", "annotations": {"causey.dev/allowed-hosts": "127.0.0.1"}},
            "stringData": {"password": "gateway", "tls.crt": chain, "tls.key": key},
        }),
        view("french", "SELECT id, country FROM orders WHERE country = 'FR'", json!({})),
    ];
    let start = async |tls| {
        let mut resource = gateway_resource(&broker)?;
        let authentication = json!({"type": "Plain", "username": "gateway", "secretRef": {"name": "gateway"}});
        (resource["spec"]["kafka"]["authentication"], resource["spec"]["listener"]["tls"]) = (authentication, tls);
        resource["spec"]["listener"]["advertisedHost"] = "localhost".into();
        Gateway::serving_as(resource, &documents).await
    };
    let gateway = start(json!({"secretRef": {"name": "gateway"}})).await?;
    let by_name = gateway.address.replace("127.0.0.1", "localhost");
    let first_record = async |address: &str, protocol, user, topic| {
        let sasl = [("sasl.mechanism", "PLAIN"), ("sasl.username", user), ("sasl.password", user)];
        let settings =
            [&sasl[..], &[("security.protocol", protocol), ("ssl.ca.pem", &chain), ("broker.address.family", "v4")]]
                .concat();
        let record = Follower::new(address, user, &[topic], &settings)?.next().await;
        anyhow::Ok(record.map_or_else(|error| error.to_string(), |record| record.value_text()))
    };
    assert_eq!(first_record(&by_name, "sasl_ssl", "reader", "french").await?, shown(1));
    for (address, protocol, user, topic, refusal) in [
        (&by_name, "sasl_ssl", "reader", "orders", "UnknownTopicOrPartition"),
        (&broker, "sasl_plaintext", "reader", "orders", "TopicAuthorizationFailed"),
        (&by_name, "sasl_ssl", "onlooker", "french", "TopicAuthorizationFailed"),
        (&by_name, "sasl_ssl", "stranger", "french", "Authentication"),
    ] {
        let outcome = first_record(address, protocol, user, topic).await?;
        assert!(outcome.contains(refusal), "{user} reading {topic} at {address}: {outcome}");
    }

    let unencrypted = start(json!(null)).await?;
    let anchor = Wire::connect(kafka.bootstrap()).await?.describe("french").await?;
    let unsigned = Wire::connect(&unencrypted.address).await?.call(&fetch(&anchor, 0, 1000), 13).await;
    assert!(unsigned.is_err(), "a client that has not signed in got {unsigned:?}");
    Ok(())
}
