//! `causey plan | translate | seed-offsets | verify | rollback`

use std::path::PathBuf;

use tokio::sync::watch;

use super::Failure;
use super::documents::Documents;
use super::import::stoatflow;
use super::output::{self, Format};
use super::progress::{self, Bars};
use crate::api::migration::{Migration, TargetType};
use crate::api::pipeline::Pipeline;
use crate::api::status::State;
use crate::api::view::TopicView;
use crate::kafka::Settings;
use crate::migration::{self, Command, Config, Report};
use crate::view::definition::Definition;

#[derive(clap::Args)]
pub struct Arguments {
    /// A Migration with any resources and Secrets that it names, or StoatFlow's migration.yaml
    #[arg(short, long, value_name = "FILE")]
    config: PathBuf,
    /// Your word that an at-least-once source was stopped cleanly
    #[arg(long)]
    clean_shutdown: bool,
    /// Write StoatFlow changelogs although no rehearsal has confirmed their layout
    #[arg(long)]
    accept_unconfirmed_layout: bool,
    /// Roll back past the line, although the source then processes records a second time
    #[arg(long)]
    accept_duplicates: bool,
}

pub async fn run(arguments: Arguments, command: Command, format: Format) -> Result<(), Failure> {
    let mut documents = Documents::read(&arguments.config)?;
    if let [vendors] = &documents.values[..]
        && stoatflow::recognises(vendors)
    {
        documents.values = stoatflow::documents(vendors).map_err(|why| documents.wrong(why))?;
    }
    for spec in documents
        .values
        .iter_mut()
        .filter(|value| value["kind"] == "Migration")
        .filter_map(|value| value.get_mut("spec"))
    {
        if let Some(source) =
            spec.get_mut("source").and_then(|source| source.as_object_mut()).filter(|_| arguments.clean_shutdown)
        {
            source.insert("cleanShutdown".into(), true.into());
        }
    }
    let mut spec = documents.one::<Migration>()?.spec;
    spec.target.accept_unconfirmed_layout |= arguments.accept_unconfirmed_layout;
    spec.accept_duplicates |= arguments.accept_duplicates;
    let settings = Settings::resolve(&spec.kafka, &documents.secrets()?).await.map_err(|why| documents.wrong(why))?;

    let is_target = |kind, name: &Option<String>| spec.target.kind == kind && *name == spec.target.name;
    let pipelines = documents.all::<Pipeline>()?;
    let pipeline = pipelines.iter().find(|it| is_target(TargetType::Pipeline, &it.metadata.name)).map(Into::into);
    let view = match documents.all::<TopicView>()?.iter().find(|it| is_target(TargetType::TopicView, &it.metadata.name))
    {
        Some(found) => Some(Definition::resolve(found, &documents.secrets()?).await),
        None => None,
    };

    let (reports, mut report) = watch::channel(Report::default());
    let config = Config { settings, spec, source: None, target: None, pipeline, view };
    let work = migration::run_command(config, command, reports);
    let show = async {
        let mut bars = Bars::new();
        while report.changed().await.is_ok() {
            if let Some(status) = report.borrow_and_update().status.as_ref().filter(|_| command != Command::Plan) {
                bars.update(status, &format!("{:?}", status.phase));
            }
        }
    };
    let (outcome, ()) = tokio::join!(work, show);

    let Report { status, health, .. } = report.borrow().clone();
    match (format, status) {
        (Format::Json, status) => {
            let mut value = serde_json::json!(status.unwrap_or_default());
            value["error"] = serde_json::json!(outcome.as_ref().err());
            if let Some(fields) = value.as_object_mut() {
                fields.shift_remove("observedGeneration");
            }
            output::json(&value)?;
        }
        (Format::Text, Some(status)) => {
            output::line(&progress::describe(&status, true));
            if outcome.is_ok() {
                output::line(match command {
                    Command::Plan => "the plan holds; next: causey translate",
                    Command::Translate { .. } | Command::SeedOffsets if health.state == State::Ready => &health.message,
                    Command::Translate { .. } => "the state is copied; next: causey seed-offsets",
                    Command::SeedOffsets => "the offsets are seeded; next: causey verify",
                    Command::Verify | Command::Rollback => &health.message,
                });
            }
        }
        (Format::Text, None) => {}
    }
    outcome.map_err(Failure::Failed)
}
