//! What the journal knows of one migration. Each field, and each copy, is a record with a key of its own.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::api::migration_status::{Check, Line};
use crate::kafka::{Offsets, Positions};
use crate::migration::digest::Digest;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Facts {
    /// The groups that take over. The migration has begun once this is there.
    pub successors: Option<Vec<Successor>>,
    /// By target topic.
    pub copies: BTreeMap<String, Copy>,
    /// The replicas that the source was last seen to have.
    pub source_replicas: Option<i32>,
    /// What refuted `cleanShutdown`.
    pub unclean: Option<String>,
    pub point: Option<Point>,
    /// When the seeds were last committed, or about to be.
    pub seeded: Option<Timestamp>,
    /// The checks as they stood when the verification passed.
    pub verified: Option<Vec<Check>>,
    pub cutover: Option<Cutover>,
    pub at_risk: Option<Mark>,
    pub crossed: Option<Mark>,
    pub ending: Option<Ending>,
}

impl Facts {
    pub fn successors(&self) -> &[Successor] {
        self.successors.as_deref().unwrap_or_default()
    }

    pub fn line(&self) -> (Line, Option<&Mark>) {
        match (&self.crossed, &self.at_risk) {
            (Some(mark), _) => (Line::Crossed, Some(mark)),
            (None, Some(mark)) => (Line::AtRisk, Some(mark)),
            (None, None) => (Line::Open, None),
        }
    }

    /// Whether it still has a claim on its source.
    pub fn is_live(&self) -> bool {
        self.successors.is_some() && self.ending != Some(Ending::RolledBack)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Successor {
    pub group: String,
    /// The group did not exist before the migration, so all of it is the target's. Of any other, only the seeded
    /// partitions are.
    pub exclusive: bool,
    /// Empty until the source has stopped.
    #[serde(with = "pairs")]
    pub seeds: Offsets,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Copy {
    /// The store's name, for status.
    pub name: String,
    /// Absent between the intent to create the topic and its creation.
    pub id: Option<Uuid>,
    /// A fingerprint of all that decides the topic's contents.
    pub recipe: String,
    /// A fingerprint of the real configs, once the hold on cleanup has given way to them.
    pub released: Option<String>,
    /// For each source partition, where the copy began. Empty until it does.
    pub origin: Vec<i64>,
    /// For each source partition, the next offset to copy.
    pub position: Vec<i64>,
    /// When the copy began, or last reached the log's end.
    pub fresh: Timestamp,
    /// For each target partition, what has been committed to it.
    pub written: Vec<Digest>,
    /// For each target partition, how far it has been read back.
    pub checked: Vec<i64>,
    /// For each target partition, what was found there.
    pub found: Vec<Digest>,
    /// Why the topic must be copied afresh.
    pub spoiled: Option<String>,
}

/// The source as it was when it stopped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Point {
    pub at: Timestamp,
    /// A fingerprint of the parts of the spec that decide the copies and the seeds.
    pub shape: String,
    #[serde(with = "pairs")]
    pub offsets: Offsets,
    /// The same for every partition: one that was never committed stands at its log's start.
    pub positions: Positions,
    /// The ends of the topics that must not grow from here on.
    pub ends: Positions,
    /// The source's internal topics, by name.
    pub internal: BTreeMap<String, Uuid>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", tag = "state")]
pub enum Cutover {
    Running {
        since: Timestamp,
    },
    /// `spec` is a fingerprint: nothing more is tried until it changes.
    GivenUp {
        why: String,
        spec: String,
    },
    Done,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub at: Timestamp,
    pub evidence: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", tag = "state")]
pub enum Ending {
    /// A rollback is stopping the target, which had these replicas. It can still be refused.
    StoppingTarget {
        replicas: i32,
    },
    /// A rollback is removing the target's topics and offsets.
    Removing,
    /// A rollback has only the source left to start.
    RestartingSource,
    RolledBack,
    Retiring,
    /// `left` are the topics that another app could own.
    Retired {
        left: Vec<String>,
    },
}

/// JSON has no maps with a topic and a partition for a key.
mod pairs {
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::kafka::Offsets;

    pub fn serialize<S: Serializer>(offsets: &Offsets, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(offsets)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Offsets, D::Error> {
        Vec::deserialize(deserializer).map(Offsets::from_iter)
    }
}
