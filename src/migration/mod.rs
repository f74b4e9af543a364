//! Migrations. The driver observes Kafka and the journal, asks [`step`] what comes next, and does it.

mod checks;
mod command;
mod digest;
mod driver;
mod error;
mod journal;
mod lanes;
mod line;
mod observe;
mod perform;
mod plan;
mod report;
mod retire;
mod rollback;
mod scene;
mod seed;
mod spill;
mod step;
pub mod streams;
mod target;
mod translate;
mod verify;

use serde::{Deserialize, Serialize};

pub use command::{Command, run_command};
pub use driver::run;
pub use report::Report;
pub use target::{TargetPipeline, source_identity};

use crate::api::migration::MigrationSpec;
use crate::kafka::Settings;
use crate::view::definition::Definition;

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub settings: Settings,
    pub spec: MigrationSpec,
    /// What the controller sees of `source.workloadRef`.
    pub source: Option<Workload>,
    /// What the controller sees of `target.workloadRef`.
    pub target: Option<Workload>,
    /// The Pipeline that `target.name` names, if that is its type and it exists.
    pub pipeline: Option<TargetPipeline>,
    /// The TopicView that `target.name` names, if that is its type and it exists.
    pub view: Option<Definition>,
}

impl Config {
    pub fn workload(&self, side: Side) -> Option<&Workload> {
        if side == Side::Source { self.source.as_ref() } else { self.target.as_ref() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Workload {
    /// Its kind and name.
    pub name: String,
    pub replicas: i32,
    /// It is at zero replicas, and its last pod has ended.
    pub gone: bool,
    /// Why Causey may not scale it.
    pub obstacle: Option<String>,
    /// A container that did not end cleanly.
    pub crash: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Side {
    Source,
    Target,
}
