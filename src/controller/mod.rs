//! The only code that talks to Kubernetes: a reconciler for each kind, on one frame.

mod migration;
mod pipeline;
mod reconciler;
mod secrets;
mod status;
mod view;
mod workers;
mod workloads;

use kube::Client;
use tokio_util::sync::CancellationToken;

pub use migration::statuses as migration_statuses;
pub use reconciler::Scope;

/// Runs every kind's controller until it is cancelled.
pub async fn run(client: Client, namespace: Option<String>, cancel: CancellationToken) {
    let scope = Scope { client, namespace, cancel };
    tokio::join!(migration::run(&scope), view::run(&scope), pipeline::run(&scope));
}
