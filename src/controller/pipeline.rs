//! The Pipeline reconciler.

use futures::future::join_all;
use kube::runtime::reflector::Store;
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::claims::{self, Claimant};
use super::engine::{Brief, Engine, Shape};
use super::reconciler::Reconciler;
use super::scope::Scope;
use super::status::{Verdict, is_observed};
use super::workers::{Assignment, Workers};
use crate::api::pipeline::{Pipeline, PipelineStatus, Totals};
use crate::api::status::Health;
use crate::kafka::secrets::Unresolved;
use crate::pipeline::{self, Config, Report};

pub async fn run(scope: &Scope) {
    let (controller, workers) = scope.watch_with_workers(|_| {});
    let reconciler = Pipelines { all: controller.store(), workers: workers.clone() };
    scope.drive(controller, reconciler).await;
    workers.finish().await;
}

struct Pipelines {
    all: Store<Pipeline>,
    workers: Workers<Pipeline>,
}

impl Reconciler for Pipelines {
    type Kind = Pipeline;

    async fn reconcile(&self, object: &Pipeline, scope: &Scope) -> kube::Result<Verdict<PipelineStatus>> {
        if let Some(rival) = claims::rival(&self.all, object) {
            self.workers.stop(object).await;
            let health = Health::stalled("AnotherPipeline", format!("{rival}; delete one of them, or change this one"));
            return Ok(Verdict { recheck: claims::RECHECK, ..Verdict::keeping(object, health) });
        }
        let secrets = scope.secrets(object);
        let config = match Config::resolve(object, &secrets).await {
            Ok(config) => config,
            Err(why) => {
                secrets.answered()?;
                // An engine must not outlive its spec, but it may outlast its Secret.
                if !is_observed(object) {
                    self.workers.stop(object).await;
                }
                return Ok(Verdict::unresolved(object, why));
            }
        };
        let (topic, group_id) = (config.topic.clone(), config.group.clone());
        let (report, scale) =
            self.workers.ensure(object, Assignment { config, secrets: &secrets, related: vec![] }).await;
        // A new engine knows nothing until it has reached the database.
        let old = object.status.clone().unwrap_or_default();
        let totals = if report.totals == Totals::default() { old.totals } else { report.totals };
        let status =
            PipelineStatus { topic, group_id, totals, scale, last_error: report.last_error.or(old.last_error), ..old };
        Ok(Verdict::new(status, report.health))
    }
}

impl Claimant for Pipeline {
    fn contested(&self, other: &Self) -> Option<String> {
        let (own, theirs) = (&self.spec.destination.postgres, &other.spec.destination.postgres);
        let is_same_table = (&own.table, &own.schema) == (&theirs.table, &theirs.schema)
            && own.connection_secret_ref == theirs.connection_secret_ref
            && self.metadata.namespace == other.metadata.namespace;
        if is_same_table && self.topic() == other.topic() {
            return Some(format!("the load of {} into {}.{}", self.topic(), own.schema, own.table));
        }
        // Derived names differ, and this runs for every pair.
        let is_named = self.spec.source.group_id.is_some() || other.spec.source.group_id.is_some();
        (is_named && self.group_id() == other.group_id()).then(|| format!("the group {}", self.group_id()))
    }

    fn bootstrap_servers(&self) -> &str {
        &self.spec.kafka.bootstrap_servers
    }

    fn is_established(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.totals.rows_loaded.is_some())
    }
}

impl Engine for Pipeline {
    type Config = Config;
    type Report = Report;

    const ROLE: &str = "pipeline";

    /// A suspended pipeline keeps its pods, which mirror its last offsets to the group.
    fn shape(&self) -> Shape {
        Shape { replicas: Some(self.spec.replicas), pod: self.spec.pod.clone(), ..Shape::default() }
    }

    async fn configure(brief: &Brief<Self>, _: Option<&Value>, _: Option<&Config>) -> Result<Config, Unresolved> {
        Config::resolve(&brief.object, &brief.secrets()).await
    }

    async fn run(configs: watch::Receiver<Config>, reports: watch::Sender<Report>, cancel: CancellationToken) {
        pipeline::run(configs, reports, cancel).await;
    }

    /// One replica reports for all: its totals are the whole pipeline's, and it inherits the partitions of any that fails.
    async fn run_embedded(config: watch::Receiver<Config>, report: watch::Sender<Report>, cancel: CancellationToken) {
        let count = config.borrow().spec.replicas as usize;
        let reports = std::iter::once(report).chain(std::iter::repeat_with(watch::Sender::default));
        join_all(reports.take(count).map(|report| pipeline::run(config.clone(), report, cancel.clone()))).await;
    }

    fn health(report: &mut Report) -> &mut Health {
        &mut report.health
    }
}
