//! `causey status`

use futures::TryStreamExt;

use super::output::{self, Format};
use super::progress::{self, Bars};
use super::{Failure, interrupted, operator};
use crate::api::migration_status::MigrationStatus;
use crate::controller;

#[derive(clap::Args)]
pub struct Arguments {
    /// The Migration's name
    name: String,
    /// Its namespace, if that is not the kubeconfig's
    #[arg(short, long)]
    namespace: Option<String>,
    /// Keep showing it until interrupted
    #[arg(short, long)]
    watch: bool,
}

pub async fn run(Arguments { name, namespace, watch }: Arguments, format: Format) -> Result<(), Failure> {
    let client = operator::kubernetes().await?;
    let namespace = namespace.unwrap_or_else(|| client.default_namespace().to_owned());
    let mut statuses = std::pin::pin!(controller::migration_statuses(client, &namespace, &name));
    let (mut bars, cancel) = (Bars::new(), interrupted());
    while let Some(next) = cancel.run_until_cancelled(statuses.try_next()).await {
        let status = next.map_err(Failure::failed)?.flatten();
        let status = status.ok_or_else(|| Failure::failed(format!("namespace {namespace} has no Migration {name}")))?;
        match format {
            Format::Json => output::json(&status)?,
            Format::Text if watch && !bars.are_hidden() => bars.update(&status, &describe(&name, &status, false)),
            Format::Text => output::page(&describe(&name, &status, true)),
        }
        if !watch {
            break;
        }
    }
    Ok(())
}

fn describe(name: &str, status: &MigrationStatus, with_stores: bool) -> String {
    let ready = status.observed.conditions.iter().find(|condition| condition.type_ == "Ready");
    let message = ready.map_or("no operator has seen it yet", |ready| &ready.message);
    let headline = output::printable(&format!("{name}  {:?}  {message}", status.phase));
    format!("{headline}\n\n{}", progress::describe(status, with_stores))
}
