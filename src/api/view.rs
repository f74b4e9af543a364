//! The specs and statuses of a ViewGateway and a TopicView.

use std::collections::BTreeMap;

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connection::{KafkaConnection, SecretRef};
use super::pod::{PodOptions, Scale};
use super::status::{Observed, Status};
use super::{TOPIC_NAME, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(
    group = "causey.dev",
    version = "v1alpha1",
    kind = "ViewGateway",
    namespaced,
    category = "causey",
    shortname = "cgw",
    status = "ViewGatewayStatus",
    scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.replicas",
        label_selector_path = ".status.selector"
    ),
    doc = "A Kafka proxy that serves TopicViews to stock clients.",
    printcolumn(name = "Bootstrap", type_ = "string", json_path = ".status.bootstrapServers"),
    printcolumn(name = "Views", type_ = "integer", json_path = ".status.views"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].message")
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[x_kube(validation = Rule::new("!has(self.listener) || !has(self.listener.service) || \
    self.listener.service.type == 'ClusterIP' || has(self.listener.advertisedHost) && has(self.listener.tls) && \
    has(self.kafka.authentication) && self.kafka.authentication.type != 'Tls'")
    .message("a gateway outside the cluster needs listener.advertisedHost, listener.tls, and a kafka.authentication \
        by SASL, with which its clients sign in too"))]
pub struct ViewGatewaySpec {
    /// The cluster, and the principal as which the gateway reads sources. Clients sign in as themselves.
    pub kafka: KafkaConnection,
    /// Where clients connect.
    #[serde(default)]
    pub listener: Listener,
    /// Real topics that clients may also read and write, by name or glob. Every other real topic is hidden.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), inner(length(min = 1, max = 249)))]
    pub passthrough_topics: Vec<String>,
    /// How many pods serve. With embedded workers, the operator serves by itself.
    #[serde(default = "two")]
    #[schemars(range(min = 1, max = 100))]
    pub replicas: i32,
    /// Settings for the worker pods. Each that is set replaces the operator's default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pod: PodOptions,
    /// Stops serving. Consumers keep their offsets and wait.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspend: bool,
}

fn two() -> i32 {
    2
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Listener {
    /// The port for bootstrap. Each broker takes one of the ports after it.
    #[schemars(range(min = 1, max = 65000))]
    pub port: u16,
    /// The host that clients are told to use. The default is its Service's name or, without pods, 127.0.0.1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^[a-zA-Z0-9._:-]{1,253}$"))]
    pub advertised_host: Option<String>,
    /// Encrypts clients' connections.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<ListenerTls>,
    /// A port at which to serve Prometheus metrics, each group's lag among them, under `/metrics`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 65535))]
    pub metrics_port: Option<u16>,
    /// The Service in front of the gateway's pods.
    #[serde(skip_serializing_if = "is_default")]
    pub service: Service,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Service {
    /// Any but `ClusterIP` needs TLS and SASL. A `NodePort` Service has the listener's own ports on each node.
    #[serde(rename = "type", default)]
    pub kind: ServiceType,
    /// The Service's annotations, such as a load balancer's settings.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ServiceType {
    #[default]
    ClusterIP,
    NodePort,
    LoadBalancer,
}

impl Default for Listener {
    fn default() -> Self {
        Self { port: 6969, advertised_host: None, tls: None, metrics_port: None, service: Service::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ListenerTls {
    /// Holds the certificate chain and its key, as `tls.crt` and `tls.key`.
    pub secret_ref: SecretRef,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ViewGatewayStatus {
    #[serde(flatten)]
    pub observed: Observed,
    /// What clients take for `bootstrap.servers`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bootstrap_servers: Option<String>,
    /// How many views are served.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub views: Option<i32>,
    #[serde(flatten)]
    pub scale: Scale,
}

impl Status for ViewGatewayStatus {
    fn observed(&mut self) -> &mut Observed {
        &mut self.observed
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(
    group = "causey.dev",
    version = "v1alpha1",
    kind = "TopicView",
    namespaced,
    category = "causey",
    shortname = "cview",
    status = "TopicViewStatus",
    doc = "A read-only topic that filters and projects another with SQL, and copies no data.",
    printcolumn(name = "Topic", type_ = "string", json_path = ".status.topic"),
    printcolumn(name = "Source", type_ = "string", json_path = ".status.source"),
    printcolumn(name = "Bootstrap", type_ = "string", json_path = ".status.bootstrapServers"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].message")
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[x_kube(validation = Rule::new("!has(self.maskedHeaders) || size(self.maskedHeaders) == 0 || \
    has(self.maskingKeySecretRef)").message("maskedHeaders needs maskingKeySecretRef"))]
pub struct TopicViewSpec {
    /// The ViewGateway that serves the view.
    #[serde(default = "default_gateway")]
    #[schemars(length(min = 1, max = 253))]
    pub gateway: String,
    /// The topic that clients read. The default is `metadata.name`, which cannot hold an underscore.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = TOPIC_NAME))]
    pub topic_name: Option<String>,
    /// Which records and fields the view shows.
    pub transformation: Transformation,
    /// What becomes of a record that the statement cannot handle.
    #[serde(default)]
    pub on_error: OnError,
    /// An SQL expression for each record's key. `"NULL"` drops keys. By default they pass unchanged.
    #[serde(default, deserialize_with = "null_as_sql", skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 65536))]
    pub key: Option<String>,
    /// The only headers that pass unchanged. `[]` drops them all. By default all pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 100), inner(length(max = 256)))]
    pub headers: Option<Vec<String>>,
    /// Headers that pass with their value replaced by its keyed hash.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), inner(length(max = 256)))]
    pub masked_headers: Vec<String>,
    /// `FILTER` puts a tombstone to the WHERE clause with every field NULL. `PASS` shows every one, and so its key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tombstones: Tombstones,
    /// Holds the key for `KEYED_HASH` and `maskedHeaders`: 16 bytes or more. The key in the Secret defaults to `key`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub masking_key_secret_ref: Option<SecretRef>,
    /// Stops serving. Consumers keep their offsets and wait.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspend: bool,
}

/// YAML takes `key: NULL` for its own null. Reading that as "not set" would show the keys that it was meant to drop.
fn null_as_sql<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Option::deserialize(deserializer)?.or_else(|| Some("NULL".into())))
}

fn default_gateway() -> String {
    "default".into()
}

impl TopicView {
    pub fn topic(&self) -> &str {
        self.spec.topic_name.as_deref().or(self.metadata.name.as_deref()).unwrap_or_default()
    }

    /// `spec.key`. Of an unquoted `key: NULL`, `kubectl apply` leaves a trace only in its annotation.
    pub fn key(&self) -> Option<String> {
        let was_null = || {
            let applied =
                self.metadata.annotations.as_ref()?.get("kubectl.kubernetes.io/last-applied-configuration")?;
            serde_json::from_str::<serde_json::Value>(applied).ok()?.pointer("/spec/key")?.as_null()
        };
        self.spec.key.clone().or_else(|| was_null().map(|()| "NULL".into()))
    }
}

pub fn is_topic_name(name: &str) -> bool {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    (1..=249).contains(&name.len()) && name.chars().all(is_legal) && name != "." && name != ".."
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Transformation {
    /// The statement's language.
    #[serde(rename = "type", default)]
    pub language: Language,
    /// `SELECT … FROM topic [WHERE …]`. The topic cannot change later, since consumers' offsets belong to it.
    #[schemars(length(min = 1, max = 65536))]
    pub statement: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    #[default]
    Sql,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct OnError {
    /// `FAIL_FETCH` delivers everything before the record, then fails its partition. `DROP` skips and counts it.
    #[serde(rename = "type")]
    pub action: ErrorAction,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ErrorAction {
    #[default]
    FailFetch,
    Drop,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Tombstones {
    #[default]
    Filter,
    Pass,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct TopicViewStatus {
    #[serde(flatten)]
    pub observed: Observed,
    /// What clients take for `bootstrap.servers`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bootstrap_servers: Option<String>,
    /// The topic that clients read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic: Option<String>,
    /// The topic that the view reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// How many partitions the view has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partitions: Option<i32>,
    /// How often `DROP` has skipped a record, once for each consumer, since the spec changed or the gateway started.
    #[serde(skip_serializing_if = "is_default")]
    pub dropped_records: i64,
    /// The latest record that could not be transformed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<RecordError>,
}

impl Status for TopicViewStatus {
    fn observed(&mut self) -> &mut Observed {
        &mut self.observed
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecordError {
    /// The record's partition.
    pub partition: i32,
    /// The record's offset.
    pub offset: i64,
    /// What is wrong with it. This never quotes the record.
    pub reason: String,
}
