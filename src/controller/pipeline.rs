//! The Pipeline reconciler.

use futures::future::join_all;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::reconciler::{Reconciler, Scope};
use super::status::Verdict;
use super::workers::Workers;
use crate::api::pipeline::{Pipeline, PipelineStatus, Totals};
use crate::pipeline::{self, Config, Report};

pub async fn run(scope: &Scope) {
    let (controller, workers) = scope.watch_with_workers();
    scope.drive(controller, Pipelines { workers: workers.clone() }).await;
    workers.finish().await;
}

struct Pipelines {
    workers: Workers<Pipeline, Config, Report>,
}

impl Reconciler for Pipelines {
    type Kind = Pipeline;

    async fn reconcile(&self, object: &Pipeline, scope: &Scope) -> kube::Result<Verdict<PipelineStatus>> {
        let config = match Config::resolve(object, &scope.secrets(object)).await {
            Ok(config) => config,
            Err(why) => {
                // An engine must not outlive its spec, but it may outlast a Secret that cannot be read just now.
                if object.status.as_ref().map(|status| status.observed.observed_generation)
                    != object.metadata.generation
                {
                    self.workers.stop(object);
                }
                return Ok(Verdict::unresolved(object, why));
            }
        };
        let (topic, group_id) = (config.topic.clone(), config.group.clone());
        let report = self.workers.ensure(object, object.metadata.generation.unwrap_or_default(), config, replicas);
        // A new engine knows nothing until it has reached the database.
        let old = object.status.clone().unwrap_or_default();
        let totals = if report.totals == Totals::default() { old.totals } else { report.totals };
        let status =
            PipelineStatus { topic, group_id, totals, last_error: report.last_error.or(old.last_error), ..old };
        Ok(Verdict::new(status, report.health))
    }
}

/// One replica reports for all: its totals are the whole pipeline's, and it inherits the partitions of any that fails.
async fn replicas(config: watch::Receiver<Config>, report: watch::Sender<Report>, cancel: CancellationToken) {
    let count = config.borrow().spec.replicas as usize;
    let reports = std::iter::once(report).chain(std::iter::repeat_with(watch::Sender::default));
    join_all(reports.take(count).map(|report| pipeline::run(config.clone(), report, cancel.clone()))).await;
}
