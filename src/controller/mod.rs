//! The only code that talks to Kubernetes: a reconciler for each kind, on one frame.

mod claims;
mod engine;
mod leader;
mod metrics;
mod migration;
mod operator;
mod pipeline;
mod pods;
mod reconciler;
mod scope;
mod secrets;
mod status;
mod tasks;
mod view;
mod watch;
mod workers;
mod workloads;

pub use operator::{Options, run};
pub use pods::{PodDefaults, work};
pub use watch::migration_statuses;
