//! `causey gateway`

use std::path::{Path, PathBuf};
use std::time::Duration;

use kube::ResourceExt;
use tokio::sync::watch;

use super::documents::Documents;
use super::output::{self, Format};
use super::{Failure, interrupted};
use crate::api::status::Health;
use crate::api::view::{TopicView, ViewGateway};
use crate::view::gateway::{self, Config, Endpoints, Report};

const RELOAD: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Arguments {
    /// A ViewGateway with its TopicViews and Secrets. Edits to the file take effect while it runs
    #[arg(short, long, value_name = "FILE")]
    config: PathBuf,
}

pub async fn run(Arguments { config: path }: Arguments, format: Format) -> Result<(), Failure> {
    let text = std::fs::read(&path).ok();
    let ((config, configs), (reports, report)) =
        (watch::channel(load(&path).await?), watch::channel(Report::default()));
    let gateway = tokio::spawn(gateway::run(configs, reports, interrupted()));
    tokio::select! {
        ended = gateway => ended.map_err(Failure::failed),
        () = reload(&path, text, config) => Ok(()),
        failed = show(report, format) => failed,
    }
}

async fn load(path: &Path) -> Result<Config, Failure> {
    let documents = Documents::read(path)?;
    let (gateway, views, secrets) =
        (documents.one::<ViewGateway>(|_| {})?, documents.all::<TopicView>()?, documents.secrets()?);
    if gateway.spec.suspend {
        return Err(documents.wrong("the ViewGateway is suspended"));
    }
    for view in &views {
        let (name, wanted) = (view.name_any(), &view.spec.gateway);
        if *wanted != gateway.name_any() {
            return Err(
                documents.wrong(format!("TopicView {name} is for gateway {wanted}, not {}", gateway.name_any()))
            );
        }
    }
    let endpoints = Endpoints::resolve(&gateway.spec, &secrets).await.map_err(|why| documents.wrong(why))?;
    Ok(Config::resolve(&gateway, endpoints, &Vec::from_iter(&views), &secrets).await)
}

/// A file is taken up once it has stopped changing. Half of one could be a statement without its WHERE clause.
async fn reload(path: &Path, mut loaded: Option<Vec<u8>>, config: watch::Sender<Config>) {
    let mut previous = loaded.clone();
    loop {
        tokio::time::sleep(RELOAD).await;
        let text = std::fs::read(path).ok();
        if text == previous && text != loaded {
            loaded.clone_from(&text);
            match load(path).await {
                Ok(edited) => drop(config.send_replace(edited)),
                Err(why) => tracing::error!(%why, "the edited file is unusable, so the gateway goes on as before"),
            }
        }
        previous = text;
    }
}

/// Prints whatever changes.
async fn show(mut reports: watch::Receiver<Report>, format: Format) -> Result<(), Failure> {
    let mut shown = Report::default();
    while reports.changed().await.is_ok() {
        let report = reports.borrow_and_update().clone();
        let print = |what: &str, Health { state, reason, message }: &Health| {
            output::line(&format!("{what}  {state:?}  {reason}  {message}"));
        };
        if format == Format::Json {
            output::json(&report)?;
            continue;
        }
        if report.health != shown.health {
            print("gateway", &report.health);
        }
        for (name, view) in &report.views {
            let earlier = shown.views.get(name);
            if earlier.is_none_or(|earlier| earlier.health != view.health) {
                print(name, &view.health);
            }
            let is_more = view.dropped_records > earlier.map_or(0, |earlier| earlier.dropped_records);
            if let Some(error) = view.last_error.as_ref().filter(|_| is_more) {
                let (count, partition, offset) = (view.dropped_records, error.partition, error.offset);
                output::line(&format!("{name}  dropped {count}, last at {partition}@{offset}: {}", error.reason));
            }
        }
        shown = report;
    }
    Ok(())
}
