//! The spec of a Migration.

use std::collections::BTreeMap;

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connection::KafkaConnection;
use super::migration_status::MigrationStatus;
use super::pod::PodOptions;
use super::{TOPIC_NAME, is_default};

/// The annotation, with the value `true`, by which a workload lets Causey scale it.
pub const ALLOW_SCALING: &str = "causey.dev/allow-scaling";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, CustomResource, KubeSchema)]
#[kube(
    group = "causey.dev",
    version = "v1alpha1",
    kind = "Migration",
    namespaced,
    category = "causey",
    shortname = "cmig",
    status = "MigrationStatus",
    doc = "Carries a Kafka workload's state and offsets to its successor, and holds the rollback line.",
    printcolumn(name = "Desired", type_ = "string", json_path = ".spec.desiredState"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Rollback", type_ = "string", json_path = ".status.rollbackLine.state"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].message")
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[x_kube(
    validation = Rule::new("!has(self.source.applicationId) || !has(self.target.applicationId) || \
        self.source.applicationId != self.target.applicationId")
        .message("target.applicationId must differ from source.applicationId"),
    validation = Rule::new("!(self.target.type in ['KafkaStreams', 'StoatFlow']) || has(self.source.applicationId)")
        .message("source.applicationId is required for this target.type"),
    validation = Rule::new("self.target.type != 'TopicView' || has(self.source.outputTopic)")
        .message("source.outputTopic is required for target.type TopicView"),
    validation = Rule::new("!has(self.source.workloadRef) || !has(self.target.workloadRef) || \
        self.source.workloadRef.kind != self.target.workloadRef.kind || \
        self.source.workloadRef.name != self.target.workloadRef.name")
        .message("target.workloadRef must differ from source.workloadRef")
)]
pub struct MigrationSpec {
    /// The cluster that holds both the source and the target.
    pub kafka: KafkaConnection,
    /// How far to go. Lowering it undoes nothing; `RolledBack` and `Retired` are final.
    #[serde(default)]
    pub desired_state: DesiredState,
    /// Stops all work, the watch on the rollback line included.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspend: bool,
    /// The app or consumer that is being replaced.
    pub source: Source,
    /// What replaces it.
    pub target: Target,
    /// Stores that need more than a plain copy. The others are discovered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 500), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub stores: Vec<Store>,
    /// How long a cutover may take, from stopping the source until the target joins its group. The default is `5m`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^([0-9]{1,6}(ms|s|m|h))+$"), length(max = 32))]
    pub cutover_timeout: Option<String>,
    /// Caps how fast the source's topics are read. Writing and reading back follow at the same pace.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1024))]
    pub max_bytes_per_second: Option<i64>,
    /// Allows a rollback past the line, although the source then processes records a second time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub accept_duplicates: bool,
    /// Proves the translation on a sample before anything is written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rehearsal: Option<Rehearsal>,
    /// Settings for the worker pods. Each that is set replaces the operator's default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pod: PodOptions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum DesiredState {
    Planned,
    Synced,
    #[default]
    Verified,
    CutOver,
    Retired,
    RolledBack,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[x_kube(
    validation = Rule::new("has(self.applicationId) != has(self.groupId)")
        .message("set exactly one of applicationId and groupId"),
    validation = Rule::new("self.processingGuarantee != 'at_least_once' || (has(self.cleanShutdown) && self.cleanShutdown)")
        .message("at_least_once needs cleanShutdown: true, your word that the app is stopped cleanly; \
            after a crash its state is ahead of its offsets"),
    validation = Rule::new("(has(self.applicationId) ? self.applicationId : has(self.groupId) ? self.groupId : '') == \
        (has(oldSelf.applicationId) ? oldSelf.applicationId : has(oldSelf.groupId) ? oldSelf.groupId : '')")
        .message("applicationId and groupId cannot change; apply another Migration")
)]
pub struct Source {
    /// The Kafka Streams `application.id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = TOPIC_NAME), length(max = 234))]
    pub application_id: Option<String>,
    /// The group of a plain consumer, in place of `applicationId`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 234))]
    pub group_id: Option<String>,
    /// The app's `processing.guarantee`.
    pub processing_guarantee: Guarantee,
    /// Your word that an at-least-once app is stopped cleanly, so that its state matches its offsets.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clean_shutdown: bool,
    /// Every topic that the app reads, but for its own internal ones.
    #[schemars(length(min = 1, max = 500), inner(regex(pattern = TOPIC_NAME)))]
    pub input_topics: Vec<String>,
    /// Stores that are knowingly left behind.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 500), inner(regex(pattern = TOPIC_NAME)))]
    pub ignore_stores: Vec<String>,
    /// For a TopicView target: the topic that the app writes.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = TOPIC_NAME))]
    pub output_topic: Option<String>,
    /// The workload that Causey stops at CutOver and restarts at RolledBack.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload_ref: Option<WorkloadRef>,
}

impl Source {
    /// The source's consumer group.
    pub fn group(&self) -> &str {
        self.application_id.as_deref().or(self.group_id.as_deref()).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Guarantee {
    #[default]
    ExactlyOnce,
    ExactlyOnceV2,
    AtLeastOnce,
}

/// A workload in the Migration's namespace, annotated `causey.dev/allow-scaling: "true"`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WorkloadRef {
    /// The workload's kind.
    pub kind: WorkloadKind,
    /// The workload's name.
    #[schemars(regex(pattern = "^[a-z0-9][a-z0-9.-]*$"), length(max = 253))]
    pub name: String,
    /// The replicas to start it with. The default is the number that the source had.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub replicas: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum WorkloadKind {
    Deployment,
    StatefulSet,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[x_kube(
    validation = Rule::new("(self.type in ['KafkaStreams', 'StoatFlow']) == has(self.applicationId)")
        .message("applicationId is required for the types KafkaStreams and StoatFlow, and only for them"),
    validation = Rule::new("(self.type in ['TopicView', 'Pipeline']) == has(self.name)")
        .message("name is required for the types TopicView and Pipeline, and only for them"),
    validation = Rule::new("(self.type == 'TopicView') == (has(self.consumers) && size(self.consumers) > 0)")
        .message("consumers is required for the type TopicView, and only for it"),
    validation = Rule::new("!has(self.topology) || !has(self.sameTopology) || !self.sameTopology")
        .message("set topology or sameTopology, not both")
)]
pub struct Target {
    /// What kind of thing takes over.
    #[serde(rename = "type", default)]
    pub kind: TargetType,
    /// The new app's `application.id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = TOPIC_NAME), length(max = 234))]
    pub application_id: Option<String>,
    /// The partition count of the new app's changelogs, where it is not the source's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 10000))]
    pub changelog_num_partitions: Option<i32>,
    /// The replication factor of the topics that Causey creates. The default is each source topic's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 100))]
    pub replication_factor: Option<i32>,
    /// The workload that Causey starts at CutOver. It must be at zero replicas until then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload_ref: Option<WorkloadRef>,
    /// The text of the new app's `Topology.describe()`, against which plan matches stores and topics.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 500000))]
    pub topology: Option<String>,
    /// Your word that the new app's topology is the old one's, generated names included.
    #[serde(default, skip_serializing_if = "is_default")]
    pub same_topology: bool,
    /// New names for repartition topics, old to new, without the application id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub internal_topics: BTreeMap<String, String>,
    /// Inputs that a topic with another partition count replaces, old to new.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub input_topics: BTreeMap<String, String>,
    /// Your word that the producers of the inputs use Java's default partitioner. Needed to spread the state of a
    /// single partition, where an audit can show nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub default_partitioner: bool,
    /// Writes StoatFlow changelogs although no rehearsal has confirmed their layout.
    #[serde(default, skip_serializing_if = "is_default")]
    pub accept_unconfirmed_layout: bool,
    /// The TopicView or Pipeline that takes over.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^[a-z0-9][a-z0-9.-]*$"), length(max = 253))]
    pub name: Option<String>,
    /// For a TopicView: the groups that move from `source.outputTopic` to the view.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub consumers: Vec<Consumer>,
    /// For a TopicView: readers of `source.outputTopic` that are knowingly left behind.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore_groups: Vec<String>,
    /// For a TopicView: goes on although the view does not give what the app wrote.
    #[serde(default, skip_serializing_if = "is_default")]
    pub accept_differences: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum TargetType {
    #[default]
    KafkaStreams,
    StoatFlow,
    TopicView,
    Pipeline,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Consumer {
    /// The group that reads the old topic.
    #[schemars(length(min = 1))]
    pub group: String,
    /// The group that will read the view. The default is the same one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub target_group: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Store {
    /// The store's name in the source.
    #[schemars(regex(pattern = TOPIC_NAME))]
    pub name: String,
    /// Its name in the target. The default is the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = TOPIC_NAME))]
    pub target_name: Option<String>,
    /// Needed where records are rewritten or moved between partitions.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<StoreType>,
    /// Overrides `target.changelogNumPartitions` for this store.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 10000))]
    pub changelog_num_partitions: Option<i32>,
    /// Configs of the target changelog that override those which Causey would set.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub extra_topic_configs: BTreeMap<String, String>,
    /// For StoatFlow: carries the records' headers, for a headers-aware store. Kafka Streams targets always get them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub record_headers: bool,
    /// For StoatFlow: seeds the emit frontier of an aggregation that emits on window close.
    #[serde(default, skip_serializing_if = "is_default")]
    pub emit_frontier: bool,
    /// The input topic that this store is a table of. Where the source reuses that topic as the changelog, the
    /// target's changelog is built from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = TOPIC_NAME))]
    pub source_topic: Option<String>,
    /// For StoatFlow: the bytes to write, in place of the preset for the store's type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<Layout>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StoreType {
    Kv,
    KvTimestamped,
    Window,
    WindowTimestamped,
    WindowDuplicates,
    Session,
    Versioned,
    FkSubscription,
    OuterJoin,
}

/// A record's bytes, as the fields to write one after another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Layout {
    /// The fields of the key.
    #[schemars(length(min = 1, max = 16))]
    pub key: Vec<LayoutField>,
    /// The fields of the value.
    #[schemars(length(min = 1, max = 16))]
    pub value: Vec<LayoutField>,
    /// The value, in hexadecimal, that stands for a delete. The default is a null value.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^([0-9a-fA-F]{2}){1,64}$"))]
    pub tombstone: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum LayoutField {
    Key,
    KeyLength,
    Value,
    ValueLength,
    Timestamp,
    Start,
    End,
    Sequence,
    Side,
    PrimaryKey,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rehearsal {
    /// The application id under which you ran the old code over a sample input.
    #[schemars(regex(pattern = TOPIC_NAME))]
    pub source_application_id: String,
    /// The application id under which you ran the new code over the same input.
    #[schemars(regex(pattern = TOPIC_NAME))]
    pub target_application_id: String,
}
