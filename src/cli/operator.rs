//! `causey operator`, and `causey worker`, which its pods run.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use kube::client::ClientBuilder;
use tokio::net::TcpListener;
use tower::timeout::TimeoutLayer;

use super::{Failure, interrupted};
use crate::api::migration::Migration;
use crate::api::pipeline::Pipeline;
use crate::api::view::ViewGateway;
use crate::controller::{self, Options, PodDefaults};

/// Without it, a request to an API server that has vanished would hold its resource up for good. It ends with an answer's
/// headers, so a watch may last longer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Arguments {
    /// Serve only this namespace
    #[arg(short, long)]
    namespace: Option<String>,
    /// Where engines run
    #[arg(long, value_enum, default_value_t)]
    workers: Workers,
    /// The image of worker pods
    #[arg(long, env = "CAUSEY_WORKER_IMAGE", value_name = "IMAGE", required_if_eq("workers", "pods"))]
    worker_image: Option<String>,
    /// For every worker pod: imagePullPolicy, imagePullSecrets, and a default for each resource's `pod`
    #[arg(long, env = "CAUSEY_WORKER_DEFAULTS", value_name = "JSON", value_parser = pod_defaults)]
    worker_defaults: Option<PodDefaults>,
    /// Work only while holding this Lease in the operator's own namespace, so that several operators may run
    #[arg(long, value_name = "NAME")]
    lease: Option<String>,
    /// Serve /metrics, /healthz and /readyz here, such as 0.0.0.0:8080
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
}

#[derive(Clone, Default, PartialEq, clap::ValueEnum)]
enum Workers {
    /// As tasks of the operator
    #[default]
    Embedded,
    /// In a Job or a Deployment for each resource
    Pods,
}

fn pod_defaults(json: &str) -> serde_json::Result<PodDefaults> {
    serde_json::from_str(json)
}

pub async fn run(arguments: Arguments) -> Result<(), Failure> {
    let Arguments { namespace, workers, worker_image, worker_defaults, lease, listen } = arguments;
    let cancel = interrupted();
    let pods = worker_image.filter(|_| workers == Workers::Pods).zip(Some(worker_defaults.unwrap_or_default()));
    let listener = match listen {
        Some(address) => Some(bind(address).await?),
        None => None,
    };
    let options = Options { namespace, pods, lease, listener };
    if let Err(error) = controller::run(kubernetes().await?, options, cancel).await {
        tracing::error!(%error, "stopping");
        // An orderly end would wait for engines, which a successor may already be running too.
        std::process::exit(1);
    }
    Ok(())
}

#[derive(clap::Args)]
pub struct WorkerArguments {
    #[arg(value_enum)]
    role: Role,
    /// Where the operator's Secret is mounted
    #[arg(long)]
    dir: PathBuf,
    /// The pod's address
    #[arg(long)]
    host: IpAddr,
    /// The port for /status and the probes
    #[arg(long)]
    port: u16,
}

#[derive(Clone, clap::ValueEnum)]
enum Role {
    Migration,
    Gateway,
    Pipeline,
}

pub async fn work(WorkerArguments { role, dir, host, port }: WorkerArguments) -> Result<(), Failure> {
    let (cancel, listener) = (interrupted(), bind(SocketAddr::new(host, port)).await?);
    match role {
        Role::Migration => {
            controller::work::<Migration>(&dir, listener, cancel).await;
            // A Job whose pod succeeds is over, and an evicted one must be replaced even while no operator runs.
            tracing::info!("stopped; the journal holds the migration's place");
            std::process::exit(1);
        }
        Role::Gateway => controller::work::<ViewGateway>(&dir, listener, cancel).await,
        Role::Pipeline => controller::work::<Pipeline>(&dir, listener, cancel).await,
    }
    Ok(())
}

async fn bind(address: SocketAddr) -> Result<TcpListener, Failure> {
    TcpListener::bind(address).await.map_err(|error| Failure::usage(format!("cannot listen on {address}: {error}")))
}

/// The cluster of the current kubeconfig, or the one that this runs in.
pub async fn kubernetes() -> Result<kube::Client, Failure> {
    let unusable = |error: &dyn std::fmt::Display| Failure::usage(format!("cannot find a cluster: {error}"));
    let config = kube::Config::infer().await.map_err(|error| unusable(&error))?;
    let builder = ClientBuilder::try_from(config).map_err(|error| unusable(&error))?;
    Ok(builder.with_layer(&TimeoutLayer::new(ANSWER_TIMEOUT)).build())
}
