//! `causey operator`

use super::{Failure, interrupted};

#[derive(clap::Args)]
pub struct Arguments {
    /// Serve only this namespace
    #[arg(short, long)]
    namespace: Option<String>,
    /// Where engines run
    #[arg(long, value_enum, default_value_t)]
    workers: Workers,
}

#[derive(Clone, Default, clap::ValueEnum)]
enum Workers {
    /// As tasks of the operator
    #[default]
    Embedded,
}

pub async fn run(Arguments { namespace, workers: Workers::Embedded }: Arguments) -> Result<(), Failure> {
    crate::controller::run(kubernetes().await?, namespace, interrupted()).await;
    Ok(())
}

/// The cluster of the current kubeconfig, or the one that this runs in.
pub async fn kubernetes() -> Result<kube::Client, Failure> {
    kube::Client::try_default().await.map_err(|error| Failure::usage(format!("cannot find a cluster: {error}")))
}
