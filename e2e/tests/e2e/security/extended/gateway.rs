//! Gateways, which sign in as themselves and pass their clients' sign-ins through.

use anyhow::Result;
use causey_e2e::certificate::SelfSigned;
use causey_e2e::namespace::secret;
use causey_e2e::view::wire::{Wire, fetch};
use causey_e2e::view::{Gateway, gateway_resource, view};
use causey_e2e::{Record, unique};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::broker::{PASSWORD, SESSION, Secured, TYPES};
use crate::view::Follower;

const SHOWN: &str = r#"{"id":7}"#;

/// A source with one record, and a view of it that the gateway's user may serve.
struct Setting {
    secured: &'static Secured,
    source: String,
    view: String,
    gateway: Value,
}

impl Setting {
    async fn new(user: &str) -> Result<Self> {
        let (secured, source, view) = (Secured::shared().await?, unique("orders"), unique("view"));
        secured.kafka.create_topic(&source, 1, &[]).await?;
        secured.grant(user, "ViewGateway", &[("<source>", &source), ("<view>", &view)], |_, _| true).await?;
        let mut setting = Self { secured, source, view, gateway: gateway_resource("")? };
        setting.gateway["spec"]["kafka"] = secured.connection(user);
        setting.produce().await.map(|()| setting)
    }

    async fn produce(&self) -> Result<()> {
        self.secured.kafka.produce(&self.source, [Record::keyless(r#"{"id":7,"email":"hidden"}"#)]).await
    }

    /// The group has the view's name.
    async fn admit(&self, user: &str, keep: impl Fn(&str, &str) -> bool) -> Result<()> {
        self.secured.grant(user, "A view's readers", &[("<view>", &self.view), ("<group>", &self.view)], keep).await
    }

    fn documents(&self, more: &[Value]) -> Vec<Value> {
        let view = view(&self.view, &format!("SELECT id FROM \"{}\"", self.source), json!({}));
        [&self.secured.secrets(PASSWORD)[..], &[view], more].concat()
    }

    /// With a certificate to trust, it uses TLS.
    fn follow(&self, address: &str, user: &str, topic: &str, trusted: Option<&SelfSigned>) -> Result<Follower> {
        let mut settings = vec![("sasl.mechanism", "PLAIN"), ("sasl.username", user), ("sasl.password", PASSWORD)];
        settings.push(("security.protocol", if trusted.is_some() { "sasl_ssl" } else { "sasl_plaintext" }));
        settings.extend(trusted.map(|trusted| ("ssl.ca.pem", trusted.certificate.as_str())));
        Follower::new(address, &self.view, &[topic], &settings)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn signs_in_every_way_with_the_least_acls_and_never_lends_its_identity() -> Result<()> {
    let serve = async |kind| {
        let setting = Setting::new(kind).await?;
        let gateway = Gateway::serving_as(setting.gateway.clone(), &setting.documents(&[])).await?;
        let (kafka, view) = (&setting.secured.kafka, &setting.view);
        if kind == "None" {
            assert_eq!(gateway.read(kafka, view).await?[0].value_text(), SHOWN);
            return Ok(());
        }
        let anchor = Wire::connect(kafka.bootstrap()).await?.describe(view).await?;
        let unsigned = Wire::connect(&gateway.address).await?.call(&fetch(&anchor, 0, 1000), 13).await;
        assert!(unsigned.is_err(), "{kind}: a client that has not signed in got {unsigned:?}");
        if kind != "Tls" {
            setting.admit("reader", |_, _| true).await?;
            let follower = setting.follow(&gateway.address, "reader", view, None)?;
            assert_eq!(follower.next_despite_errors().await?.value_text(), SHOWN, "{kind}");
            tokio::time::sleep(SESSION).await;
            setting.produce().await?;
            assert_eq!(follower.next_despite_errors().await?.offset, 1, "{kind}");
        }
        anyhow::Ok(())
    };
    try_join_all(TYPES.map(serve)).await.map(drop)
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_principal_that_may_read_the_view_gets_it_and_never_the_source() -> Result<()> {
    let (mut setting, own) = (Setting::new("ScramSha512").await?, SelfSigned::for_host("127.0.0.1")?);
    setting.gateway["spec"]["listener"]["tls"] = json!({"secretRef": {"name": "listener"}});
    let documents = |SelfSigned { certificate, key }: &SelfSigned| {
        setting.documents(&[secret("listener", "", &json!({"tls.crt": certificate, "tls.key": key}))])
    };
    let mut gateway = Gateway::serving_as(setting.gateway.clone(), &documents(&own)).await?;
    setting.admit("partner", |_, _| true).await?;
    setting.admit("onlooker", |name, _| name == "<group>").await?;
    // A right to describe shows the view, and must not open it.
    setting
        .secured
        .grant("onlooker", "Migration to a view", &[("<source>-*", &setting.view)], |name, _| name == "<source>-*")
        .await?;

    let (Setting { secured, source, view, .. }, address) = (&setting, gateway.address.clone());
    for (address, trusted, user, topic, expected) in [
        (&address, &own, "partner", source, "UnknownTopicOrPartition"),
        (&secured.kafka.listener("SASL"), &secured.server, "partner", source, "TopicAuthorizationFailed"),
        (&address, &own, "onlooker", view, "TopicAuthorizationFailed"),
        (&address, &own, "stranger", view, "Authentication"),
        (&address, &own, "partner", view, SHOWN),
    ] {
        let first = setting.follow(address, user, topic, Some(trusted))?.next().await;
        let outcome = first.map_or_else(|error| error.to_string(), |record| record.value_text());
        assert!(outcome.contains(expected), "{user} reading {topic} at {address}: {outcome}");
    }

    let rotated = SelfSigned::for_host("127.0.0.1")?;
    gateway.edit(&documents(&rotated))?;
    setting.produce().await?;
    let follower = setting.follow(&address, "partner", view, Some(&rotated))?;
    assert_eq!(follower.next_despite_errors().await?.value_text(), SHOWN);
    Ok(())
}
