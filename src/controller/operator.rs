//! The operator's life: it waits to lead, runs every kind's controller, and hands over.

use std::sync::Arc;

use futures::StreamExt;
use kube::Client;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::leader::Election;
use super::metrics::Metrics;
use super::pods::{Fleet, PodDefaults};
use super::scope::Scope;
use super::{migration, pipeline, view};

pub struct Options {
    /// The only one to serve.
    pub namespace: Option<String>,
    /// The image and defaults of worker pods. Without them, engines run as tasks.
    pub pods: Option<(String, PodDefaults)>,
    /// The Lease that it must hold.
    pub lease: Option<String>,
    /// For probes and metrics.
    pub listener: Option<TcpListener>,
}

#[derive(Debug, thiserror::Error)]
#[error("the Lease could not be renewed in time, so another operator may lead by now")]
pub struct Deposed;

/// Runs until it is cancelled. After [`Deposed`] the process must end at once.
pub async fn run(client: Client, options: Options, cancel: CancellationToken) -> Result<(), Deposed> {
    let Options { namespace, pods, lease, listener } = options;
    let metrics = Arc::new(Metrics::default());
    let _server = listener.map(|listener| AbortOnDropHandle::new(tokio::spawn(metrics.clone().serve(listener))));
    let scope = Scope { client: client.clone(), namespace, cancel: cancel.clone(), metrics, fleet: None };
    let Some(lease) = lease else {
        lead(scope, pods).await;
        return Ok(());
    };
    let mut election = Election::new(client, lease);
    if cancel.run_until_cancelled(election.win()).await.is_some() {
        tokio::select! { biased; () = election.hold() => return Err(Deposed), () = lead(scope, pods) => {} }
    }
    election.resign().await;
    Ok(())
}

async fn lead(mut scope: Scope, pods: Option<(String, PodDefaults)>) {
    scope.metrics.leader.set(1);
    let _watch = pods.map(|(image, defaults)| {
        let (fleet, events) = Fleet::new(scope.all(), image, defaults);
        scope.fleet = Some(fleet);
        AbortOnDropHandle::new(tokio::spawn(events.collect::<()>()))
    });
    tokio::join!(migration::run(&scope), view::run(&scope), pipeline::run(&scope));
}
