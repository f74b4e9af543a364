//! What goes into the gateway, and what comes out of it.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use serde::{Deserialize, Serialize};

use crate::api::status::Health;
use crate::api::view::{ListenerTls, RecordError, TopicView, ViewGateway, ViewGatewaySpec};
use crate::kafka::Settings;
use crate::kafka::secrets::{Hidden, Secrets, Unresolved};
use crate::view::definition::Definition;

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// The ViewGateway's, which the report repeats.
    pub generation: i64,
    /// A change here ends every client's connection. The rest changes while clients read.
    pub endpoints: Endpoints,
    pub passthrough: Vec<String>,
    /// Of two that claim one topic, the earlier is served.
    pub views: Vec<Definition>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Endpoints {
    pub kafka: Settings,
    pub host: String,
    pub port: u16,
    pub metrics_port: Option<u16>,
    /// The certificate chain and key, as PEM.
    pub tls: Option<(String, Hidden)>,
}

impl Config {
    pub async fn resolve(
        gateway: &ViewGateway,
        endpoints: Endpoints,
        views: &[&TopicView],
        secrets: &impl Secrets,
    ) -> Self {
        let mut definitions = Vec::new();
        for view in views {
            definitions.push(Definition::resolve(view, secrets).await);
        }
        let generation = gateway.metadata.generation.unwrap_or_default();
        Self { generation, endpoints, passthrough: gateway.spec.passthrough_topics.clone(), views: definitions }
    }
}

impl Endpoints {
    pub async fn resolve(spec: &ViewGatewaySpec, secrets: &impl Secrets) -> Result<Self, Unresolved> {
        let listener = &spec.listener;
        let mut tls = None;
        if let Some(ListenerTls { secret_ref }) = &listener.tls {
            let secret = secrets.get(secret_ref).await?;
            tls = Some((secret.text("tls.crt")?.0, secret.text("tls.key")?));
        }
        Ok(Self {
            kafka: Settings::resolve(&spec.kafka, secrets).await?,
            host: listener.advertised_host.clone().unwrap_or_else(|| Ipv4Addr::LOCALHOST.to_string()),
            port: listener.port,
            metrics_port: listener.metrics_port,
            tls,
        })
    }

    pub fn bootstrap_servers(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }

    /// Other machines can connect only if the advertised host is meant for them.
    pub fn interface(&self) -> IpAddr {
        match self.host.parse::<IpAddr>() {
            Ok(address) if address.is_loopback() => address,
            Ok(IpAddr::V6(_)) => Ipv6Addr::UNSPECIFIED.into(),
            _ if self.host.eq_ignore_ascii_case("localhost") => Ipv4Addr::LOCALHOST.into(),
            _ => Ipv4Addr::UNSPECIFIED.into(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub generation: i64,
    pub health: Health,
    /// Set while the gateway listens.
    pub bootstrap_servers: Option<String>,
    /// Those that clients use: the bootstrap port and each broker's.
    #[serde(default)]
    pub ports: Vec<u16>,
    /// By the resource's name.
    pub views: BTreeMap<String, ViewReport>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ViewReport {
    pub generation: i64,
    pub health: Health,
    pub is_served: bool,
    pub source: Option<String>,
    pub partitions: Option<i32>,
    pub dropped_records: i64,
    pub last_error: Option<RecordError>,
}
