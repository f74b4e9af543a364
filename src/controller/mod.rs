//! The only code that talks to Kubernetes: a reconciler for each kind, on one frame.

mod claims;
mod engine;
mod gateway;
mod leader;
mod metrics;
mod migration;
mod operator;
mod pipeline;
mod pods;
mod reconciler;
mod secrets;
mod status;
mod tasks;
mod view;
mod workers;
mod workloads;

pub use migration::statuses as migration_statuses;
pub use operator::{Options, run};
pub use pods::{PodDefaults, work};
use reconciler::Scope;
