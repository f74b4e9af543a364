//! `causey pipeline`

use std::path::PathBuf;

use futures::future::try_join_all;
use kube::ResourceExt;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::documents::Documents;
use super::output::{self, Format};
use super::{Failure, interrupted};
use crate::api::pipeline::{Pipeline, Totals};
use crate::api::status::State;
use crate::pipeline::{self, Config, Report};

#[derive(clap::Args)]
pub struct Arguments {
    /// A file of Pipelines and the Secrets that they name. Each process is one replica of each
    #[arg(short, long, value_name = "FILE")]
    config: PathBuf,
}

/// Runs until it is interrupted, or until every pipeline is suspended.
pub async fn run(Arguments { config }: Arguments, format: Format) -> Result<(), Failure> {
    let documents = Documents::read(&config)?;
    let (secrets, mut configs) = (documents.secrets()?, Vec::new());
    for pipeline in documents.all::<Pipeline>()? {
        let name = pipeline.name_any();
        if name.is_empty() {
            return Err(documents.wrong("a Pipeline has no metadata.name"));
        }
        let config = Config::resolve(&pipeline, &secrets).await;
        configs.push((config.map_err(|why| documents.wrong(format!("Pipeline {name}: {why}")))?, name));
    }
    if configs.is_empty() {
        return Err(documents.wrong("it has no Pipeline"));
    }
    let cancel = interrupted();
    try_join_all(configs.into_iter().map(|(config, name)| follow(name, config, cancel.child_token(), format))).await?;
    Ok(())
}

/// Prints each report.
async fn follow(name: String, config: Config, cancel: CancellationToken, format: Format) -> Result<(), Failure> {
    let ((_config, configs), (report, mut reports)) = (watch::channel(config), watch::channel(Report::default()));
    let engine = tokio::spawn(pipeline::run(configs, report, cancel.clone()));
    let mut shown = Report::default();
    while reports.changed().await.is_ok() {
        let report = reports.borrow_and_update().clone();
        match format {
            Format::Json => output::json(&serde_json::json!({"name": name, "report": report}))?,
            Format::Text => changes(&shown, &report).for_each(|change| output::line(&format!("{name}: {change}"))),
        }
        if report.health.state == State::Suspended {
            cancel.cancel();
        }
        shown = report;
    }
    engine.await.map_err(Failure::failed)
}

fn changes(old: &Report, new: &Report) -> impl Iterator<Item = String> {
    let health = (new.health != old.health).then(|| format!("{}: {}", new.health.reason, new.health.message));
    let error = new.last_error.clone().filter(|error| new.last_error != old.last_error && *error != new.health.message);
    let totals = match new.totals {
        Totals { lag: Some(lag), rows_loaded: Some(rows), rejects: Some(rejects), .. } if new.totals != old.totals => {
            Some(format!("{rows} rows, {rejects} rejects, lag {lag}"))
        }
        _ => None,
    };
    [health, error, totals].into_iter().flatten()
}
