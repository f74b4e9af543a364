//! The spec and status of a Pipeline.

use kube::{CustomResource, KubeSchema, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connection::{KafkaConnection, SecretRef};
use super::pod::{PodOptions, Scale};
use super::status::{Observed, Status};
use super::{TOPIC_NAME, is_default};

/// The reason of the Ready condition while a pipeline waits for its group to have offsets.
pub const AWAITING_OFFSETS: &str = "AwaitingOffsets";

/// The types that a field may have, in any letter case.
const FIELD_TYPE: &str = concat!(
    r"(?i)^\s*(string|boolean|tinyint|smallint|int|bigint|float|double|date|timestamp|timestamptz|uuid|json|xml|",
    r"decimal\s*\(\s*\d+\s*(,\s*\d+\s*)?\)|(var)?char\s*\(\s*\d+\s*\))\s*$"
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(
    group = "causey.dev",
    version = "v1alpha1",
    kind = "Pipeline",
    namespaced,
    category = "causey",
    shortname = "cpipe",
    status = "PipelineStatus",
    scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.replicas",
        label_selector_path = ".status.selector"
    ),
    derive = "PartialEq",
    doc = "Loads a Kafka topic into a PostgreSQL table, each record exactly once.",
    printcolumn(name = "Topic", type_ = "string", json_path = ".status.topic"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Lag", type_ = "integer", json_path = ".status.lag"),
    printcolumn(name = "Rows", type_ = "integer", json_path = ".status.rowsLoaded"),
    printcolumn(name = "Rejects", type_ = "integer", json_path = ".status.rejects"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].message")
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[x_kube(
    validation = Rule::new("!has(self.destination.postgres.keyFields) || \
        self.destination.postgres.keyFields.all(k, self.source.fields.exists(f, f.name == k))")
        .message("each of keyFields must be the name of one of source.fields"),
    validation = Rule::new("has(self.kafka.schemaRegistry) || !(self.source.format.type == 'Avro' || \
        has(self.source.keyFormat) && self.source.keyFormat == 'Avro')")
        .message("Avro needs kafka.schemaRegistry")
)]
pub struct PipelineSpec {
    /// The cluster that holds the topic.
    pub kafka: KafkaConnection,
    /// What to read.
    pub source: Source,
    /// Where to load it.
    pub destination: Destination,
    /// What to do with a record that cannot be loaded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_error: OnError,
    /// How many workers share the topic's partitions.
    #[serde(default = "one")]
    #[schemars(range(min = 1, max = 64))]
    pub replicas: i32,
    /// Settings for the worker pods. Each that is set replaces the operator's default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pod: PodOptions,
    /// Stops loading and leaves the consumer group. Once the Ready condition's reason is `Suspended`, the group's
    /// offsets may be reset.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspend: bool,
}

fn one() -> i32 {
    1
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Source {
    /// The topic. The default is `{topicPrefix}.{name}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = TOPIC_NAME))]
    pub topic: Option<String>,
    /// The start of the default topic's name. The default is `oss`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = TOPIC_NAME))]
    pub topic_prefix: Option<String>,
    /// The consumer group, which nothing else may use. The default is `causey.{namespace}.{name}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub group_id: Option<String>,
    /// Where to begin, the first time that this topic is loaded into this table.
    #[serde(default, skip_serializing_if = "is_default")]
    pub start_from: StartFrom,
    /// How each record's value is written.
    pub format: Format,
    /// How each record's key is written. It matters for `$key` paths and for `deleteOnTombstone`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key_format: KeyFormat,
    /// One for each column to fill.
    #[schemars(length(min = 1, max = 1000))]
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum StartFrom {
    /// At the offsets that another consumer left in the group, or else at the start of each partition.
    #[default]
    Earliest,
    /// At the group's offsets, waiting until every partition has one. It waits again if they are ever deleted.
    GroupOffsets,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[x_kube(
    validation = Rule::new("self.type == 'Csv' || !has(self.delimiter) && !has(self.header)")
        .message("delimiter and header are for type Csv"),
    validation = Rule::new("self.type == 'Xml' || !has(self.rowElement)").message("rowElement is for type Xml"),
    validation = Rule::new("self.type != 'Avro' || !has(self.encoding)").message("Avro has no encoding")
)]
pub struct Format {
    /// The format, which is never guessed.
    #[serde(rename = "type")]
    pub kind: FormatType,
    /// The character encoding, such as `UTF-16LE` or `windows-1252`. The default is UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    /// For CSV, the character between columns. The default is a comma.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 2))]
    pub delimiter: Option<String>,
    /// For CSV, whether each record's first line names its columns. Without it, columns go by position.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<bool>,
    /// For XML, the element that makes a row. By default it is each top-level element.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row_element: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum FormatType {
    #[default]
    Json,
    Csv,
    Xml,
    Avro,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum KeyFormat {
    /// UTF-8 text.
    #[default]
    Text,
    /// A big-endian integer, as Kafka's integer and long serializers write.
    Integer,
    /// A JSON value.
    Json,
    /// Avro, with its schema in the registry.
    Avro,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Field {
    /// The column's name, and the default path.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// One of string, boolean, tinyint, smallint, int, bigint, float, double, decimal(p,s), varchar(n), char(n), date,
    /// timestamp, timestamptz, uuid, json and xml.
    #[serde(rename = "type")]
    #[schemars(regex(pattern = FIELD_TYPE))]
    pub kind: String,
    /// Where the value is: `customer.city`, `items[0].sku`, an XML `@attribute`, `$value`, `$key`, `$key.id`,
    /// `$headers.NAME`, `$topic`, `$partition`, `$offset` or `$timestamp`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub path: Option<String>,
    /// How the value is written. For numbers: `decimal-comma`. For dates and times: `epoch-days`, `epoch-seconds`,
    /// `epoch-millis`, `epoch-micros`, `epoch-nanos`, or a pattern such as `%d/%m/%Y %H:%M`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
    /// For timestamptz, the zone of times that have no offset, such as `UTC` or `Europe/Paris`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Destination {
    /// A PostgreSQL table.
    pub postgres: Postgres,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[x_kube(validation = Rule::new("!has(self.deleteOnTombstone) || !self.deleteOnTombstone || \
    has(self.keyFields) && size(self.keyFields) > 0").message("deleteOnTombstone needs keyFields"))]
pub struct Postgres {
    /// Holds a `postgresql://` URI. The key defaults to `uri`.
    pub connection_secret_ref: SecretRef,
    /// The certificates that the server's must chain to, as PEM. It makes `sslmode=verify-full` the default. The key
    /// defaults to `ca.crt`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_secret_ref: Option<SecretRef>,
    /// The schema, which is created if it is missing.
    #[serde(default = "public")]
    #[schemars(length(min = 1, max = 63))]
    pub schema: String,
    /// The table, spelt exactly. It is created if it is missing, and so is `{table}_rejects`.
    #[schemars(length(min = 1, max = 55))]
    pub table: String,
    /// The fields that identify a row. A later record with the same key replaces the row.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), inner(length(max = 63)))]
    pub key_fields: Vec<String>,
    /// Whether a record with a null value deletes the row that its key names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub delete_on_tombstone: bool,
}

fn public() -> String {
    "public".into()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OnError {
    /// `DEAD_LETTER` keeps the record in `{table}_rejects` and goes on. `FAIL` stops at it.
    #[serde(rename = "type")]
    pub kind: OnErrorType,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum OnErrorType {
    #[default]
    DeadLetter,
    Fail,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct PipelineStatus {
    #[serde(flatten)]
    pub observed: Observed,
    /// The topic that is read.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub topic: String,
    /// The consumer group that shows the lag.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub group_id: String,
    #[serde(flatten)]
    pub totals: Totals,
    #[serde(flatten)]
    pub scale: Scale,
    /// The latest reject's position and reason, or whatever last interrupted the work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
}

impl Status for PipelineStatus {
    fn observed(&mut self) -> &mut Observed {
        &mut self.observed
    }
}

/// Figures for all replicas together, since the topic was first loaded into the table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Totals {
    /// How many offsets the table is behind the end of the topic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lag: Option<i64>,
    /// Rows inserted or upserted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows_loaded: Option<i64>,
    /// Records kept in `{table}_rejects`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejects: Option<i64>,
    /// Records with a null value. They delete a row under `deleteOnTombstone`, and are otherwise only counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tombstones: Option<i64>,
}

impl Pipeline {
    pub fn topic(&self) -> String {
        let Source { topic, topic_prefix, .. } = &self.spec.source;
        topic.clone().unwrap_or_else(|| format!("{}.{}", topic_prefix.as_deref().unwrap_or("oss"), self.name_any()))
    }

    pub fn group_id(&self) -> String {
        let derived = || format!("causey.{}.{}", self.namespace().as_deref().unwrap_or("default"), self.name_any());
        self.spec.source.group_id.clone().unwrap_or_else(derived)
    }
}
