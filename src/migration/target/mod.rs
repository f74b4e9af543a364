//! The kinds of target. Each yields data: checks, topics to copy, offsets to seed and groups to watch.

mod stoatflow;
mod streams;

use super::Config;
use super::error::{Error, Result};
use super::journal::Facts;
use super::plan::{Blueprint, Planning};
use crate::api::migration::{MigrationSpec, TargetType};
use crate::api::migration_status::Check;
use crate::kafka::Client;

pub fn name(spec: &MigrationSpec) -> &str {
    spec.target.application_id.as_deref().or(spec.target.name.as_deref()).unwrap_or_default()
}

/// What the journal files a migration's facts under.
pub fn identity(spec: &MigrationSpec) -> String {
    format!("{:?}/{}", spec.target.kind, name(spec))
}

pub async fn design(cx: &mut Planning<'_>) -> Result<Blueprint> {
    match cx.spec.target.kind {
        TargetType::KafkaStreams => streams::design(cx).await,
        TargetType::StoatFlow => stoatflow::design(cx).await,
        TargetType::TopicView | TargetType::Pipeline => {
            Err(Error::Stalled("Unsupported", "this target type is not supported".into()))
        }
    }
}

/// Checks of a target that has begun to run.
pub async fn aftercare(client: &Client, config: &Config, facts: &Facts) -> Result<Vec<Check>> {
    match config.spec.target.kind {
        TargetType::KafkaStreams | TargetType::StoatFlow => streams::own_changelogs(client, &config.spec, facts).await,
        TargetType::TopicView | TargetType::Pipeline => Ok(Vec::new()),
    }
}

/// What a person does once the migration is verified.
pub fn how_to_start(spec: &MigrationSpec) -> String {
    match spec.target.kind {
        _ if spec.target.workload_ref.is_some() => format!("desiredState: CutOver starts {}", name(spec)),
        TargetType::KafkaStreams | TargetType::StoatFlow | TargetType::Pipeline => format!("start {}", name(spec)),
        TargetType::TopicView => format!("start the consumers on view {}", name(spec)),
    }
}
