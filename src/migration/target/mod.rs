//! The kinds of target. Each yields data: checks, topics to copy, offsets to seed and groups to watch.

mod pipeline;
mod stoatflow;
mod streams;
mod view;

pub use pipeline::TargetPipeline;
pub use view::Compared;

use super::Config;
use super::error::Result;
use super::journal::Facts;
use super::plan::{Blueprint, Planning};
use crate::api::migration::{DesiredState, MigrationSpec, TargetType};
use crate::api::migration_status::Check;
use crate::kafka::{Client, Offsets};

pub fn name(spec: &MigrationSpec) -> &str {
    spec.target.application_id.as_deref().or(spec.target.name.as_deref()).unwrap_or_default()
}

/// What the journal files a migration's facts under.
pub fn identity(spec: &MigrationSpec) -> String {
    format!("{:?}/{}", spec.target.kind, name(spec))
}

/// Whether only the source group's offsets in the input topics move. A loader's one group often serves many topics,
/// and each goes to a Pipeline of its own.
pub fn takes_part_of_group(spec: &MigrationSpec) -> bool {
    spec.target.kind == TargetType::Pipeline && spec.source.application_id.is_none()
}

/// What the source's journal is named after. It has one live migration at a time.
pub fn source_identity(spec: &MigrationSpec) -> String {
    let group = spec.source.group();
    if takes_part_of_group(spec) { format!("{group}/{}", spec.source.input_topics.join(",")) } else { group.to_owned() }
}

/// Drops those of the source group's offsets that are not this migration's concern.
pub fn keep_own_offsets(spec: &MigrationSpec, offsets: &mut Offsets) {
    offsets.retain(|(topic, _), _| !takes_part_of_group(spec) || spec.source.input_topics.contains(topic));
}

/// Whether a rollback must wait for a target that its group does not show.
pub fn holds_up_rollback(config: &Config, facts: &Facts) -> bool {
    config.spec.desired_state == DesiredState::RolledBack && facts.seeded.is_some() && pipeline::may_load(config)
}

pub async fn design(cx: &mut Planning<'_>, config: &Config) -> Result<Blueprint> {
    match cx.spec.target.kind {
        TargetType::KafkaStreams => streams::design(cx).await,
        TargetType::StoatFlow => stoatflow::design(cx).await,
        TargetType::TopicView => view::design(cx, config.view.as_ref()).await,
        TargetType::Pipeline => Ok(pipeline::design(cx, config.pipeline.as_ref())),
    }
}

/// Checks of a target that has begun to run.
pub async fn aftercare(client: &Client, config: &Config, facts: &Facts) -> Result<Vec<Check>> {
    match config.spec.target.kind {
        TargetType::KafkaStreams | TargetType::StoatFlow => streams::own_changelogs(client, &config.spec, facts).await,
        TargetType::TopicView => view::seeds_kept(client, facts).await,
        TargetType::Pipeline => Ok(Vec::new()),
    }
}

/// What a person does once the migration is verified.
pub fn how_to_start(spec: &MigrationSpec) -> String {
    match spec.target.kind {
        _ if spec.target.workload_ref.is_some() => format!("desiredState: CutOver starts {}", name(spec)),
        TargetType::KafkaStreams | TargetType::StoatFlow => format!("start {}", name(spec)),
        TargetType::Pipeline => format!("Pipeline {} starts by itself, unless it is suspended", name(spec)),
        TargetType::TopicView => format!("start the consumers on view {}", name(spec)),
    }
}

/// What a rollback waits for.
pub fn how_to_stop(spec: &MigrationSpec) -> String {
    match spec.target.kind {
        TargetType::Pipeline => format!("Pipeline {} may still load; suspend it", name(spec)),
        _ => format!("{} still has members or an open transaction; stop it", name(spec)),
    }
}
