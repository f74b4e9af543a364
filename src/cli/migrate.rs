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

impl Arguments {
    async fn load(&self) -> Result<Config, Failure> {
        let mut documents = Documents::read(&self.config)?;
        for theirs in Vec::from_iter(documents.values.extract_if(.., |value| stoatflow::recognises(value))) {
            let ours = stoatflow::documents(&theirs).map_err(|why| documents.wrong(why))?;
            documents.values.extend(ours);
        }
        let Migration { spec, .. } = documents.one(|Migration { spec, .. }| {
            spec.source.clean_shutdown |= self.clean_shutdown;
            spec.target.accept_unconfirmed_layout |= self.accept_unconfirmed_layout;
            spec.accept_duplicates |= self.accept_duplicates;
        })?;
        let secrets = documents.secrets()?;
        let settings = Settings::resolve(&spec.kafka, &secrets).await.map_err(|why| documents.wrong(why))?;

        let is_target = |kind, name: &Option<String>| spec.target.kind == kind && *name == spec.target.name;
        let (pipelines, views) = (documents.all::<Pipeline>()?, documents.all::<TopicView>()?);
        let pipeline = pipelines.iter().find(|it| is_target(TargetType::Pipeline, &it.metadata.name)).map(Into::into);
        let view = match views.iter().find(|it| is_target(TargetType::TopicView, &it.metadata.name)) {
            Some(found) => Some(Definition::resolve(found, &secrets).await),
            None => None,
        };
        Ok(Config { settings, spec, source: None, target: None, pipeline, view })
    }
}

pub async fn run(arguments: Arguments, command: Command, format: Format) -> Result<(), Failure> {
    let (reports, mut report) = watch::channel(Report::default());
    let work = migration::run_command(arguments.load().await?, command, reports);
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
            output::page(&progress::describe(&status, true));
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
