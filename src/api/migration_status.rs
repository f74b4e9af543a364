//! The status of a Migration. It mirrors the journal, and holds no record contents.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::status::{Observed, Status};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MigrationStatus {
    #[serde(flatten)]
    pub observed: Observed,
    /// Where the migration stands, for display. Wait on the conditions.
    #[serde(default)]
    pub phase: Phase,
    /// The checks of the plan and of the verification.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
    /// The copy of each changelog and repartition topic.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stores: Vec<StoreProgress>,
    /// Whether a rollback is still free.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback_line: Option<RollbackLine>,
}

impl Status for MigrationStatus {
    fn observed(&mut self) -> &mut Observed {
        &mut self.observed
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    Planning,
    Planned,
    Translating,
    Seeding,
    Verifying,
    Verified,
    CuttingOver,
    CutOver,
    Retiring,
    Retired,
    RollingBack,
    RolledBack,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    /// What was checked.
    pub name: String,
    /// `Waiting` holds up only the last stretch; `Failed` stops the migration.
    pub result: Outcome,
    /// What was found, and why it matters.
    pub message: String,
    /// What to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Outcome {
    Passed,
    Warning,
    Waiting,
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StoreProgress {
    /// The store, or the repartition topic without its application id.
    pub name: String,
    /// The topic that it is copied to.
    pub target_topic: String,
    /// How many records have been written there.
    pub records: i64,
    /// How many of the source's offsets the copy has passed.
    pub offsets_copied: i64,
    /// How many of the source's offsets are still to come.
    pub lag: i64,
    /// A digest of the records written, in their order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// Whether all that was written has been read back.
    pub verified: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RollbackLine {
    /// `Open`: the target has never run. `AtRisk`: it has started. `Crossed`: it has committed.
    pub state: Line,
    /// What a rollback would do now.
    pub rollback: String,
    /// When the state last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<String>,
    /// What showed the change.
    pub evidence: String,
    /// The source's offsets when it stopped: for each topic, one per partition.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub consistency_point: BTreeMap<String, Vec<i64>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Line {
    #[default]
    Open,
    AtRisk,
    Crossed,
}
