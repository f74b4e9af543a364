//! Reconciles Migrations: tells the engine what it sees of the workloads, and scales them as the engine asks.

use std::time::Duration;

use futures::{Stream, TryStreamExt};
use kube::runtime::watcher;
use kube::{Api, Client, Resource};

use super::reconciler::{Reconciler, Scope};
use super::status::Verdict;
use super::workers::Workers;
use super::workloads::{self, Seen};
use crate::api::migration::{Migration, TargetType};
use crate::api::migration_status::{MigrationStatus, Phase};
use crate::api::pipeline::Pipeline;
use crate::api::status::Health;
use crate::api::view::TopicView;
use crate::kafka::Settings;
use crate::migration::{self, Config, Report, Side};
use crate::view::definition::Definition;

pub async fn run(scope: &Scope) {
    let (controller, workers) = scope.watch_with_workers();
    scope.drive(controller, Migrations { workers: workers.clone() }).await;
    workers.finish().await;
}

/// A Migration's status now and at each change, or `None` if there is no such Migration.
pub fn statuses(
    client: Client,
    namespace: &str,
    name: &str,
) -> impl Stream<Item = Result<Option<MigrationStatus>, watcher::Error>> + use<> {
    let objects = watcher::watch_object(Api::<Migration>::namespaced(client, namespace), name);
    objects.map_ok(|object| object.map(|object| object.status.unwrap_or_default()))
}

struct Migrations {
    workers: Workers<Migration, Config, Report>,
}

impl Reconciler for Migrations {
    type Kind = Migration;

    async fn reconcile(&self, object: &Migration, scope: &Scope) -> kube::Result<Verdict<MigrationStatus>> {
        let spec = &object.spec;
        if spec.suspend {
            self.workers.stop(object);
            return Ok(Verdict::keeping(object, Health::suspended()));
        }
        let settings = match Settings::resolve(&spec.kafka, &scope.secrets(object)).await {
            Ok(settings) => settings,
            Err(why) => {
                self.workers.stop(object);
                return Ok(Verdict::unresolved(object, why));
            }
        };
        let (source, target) = tokio::try_join!(
            workloads::observe(scope, object, spec.source.workload_ref.as_ref()),
            workloads::observe(scope, object, spec.target.workload_ref.as_ref()),
        )?;
        let workload = |seen: &Option<Seen>| seen.as_ref().map(|seen| seen.workload.clone());
        let (mut pipeline, mut view) = (None, None);
        match (spec.target.kind, &spec.target.name) {
            (TargetType::Pipeline, Some(name)) => {
                pipeline = scope.beside::<Pipeline>(object).get_opt(name).await?.as_ref().map(Into::into);
            }
            (TargetType::TopicView, Some(name)) => {
                if let Some(found) = scope.beside::<TopicView>(object).get_opt(name).await? {
                    view = Some(Definition::resolve(&found, &scope.secrets(object)).await);
                }
            }
            _ => {}
        }
        let config = Config {
            settings,
            spec: spec.clone(),
            source: workload(&source),
            target: workload(&target),
            pipeline,
            view,
        };
        let report = self.workers.ensure(object, object.meta().generation.unwrap_or_default(), config, migration::run);

        if let Some((side, replicas)) = report.scale {
            let (this, other) = if side == Side::Source { (&source, &target) } else { (&target, &source) };
            // The engine decided on an older observation than this one.
            let is_safe = replicas == 0 || other.as_ref().is_none_or(|other| other.workload.gone);
            let is_due =
                |this: &&Seen| (this.workload.replicas == 0) != (replicas == 0) && this.workload.obstacle.is_none();
            if let Some(this) = this.as_ref().filter(is_due).filter(|_| is_safe) {
                this.scale(replicas).await?;
            }
        }

        let mut verdict = Verdict::keeping(object, report.health);
        (verdict.status, verdict.findings) = (report.status.unwrap_or(verdict.status), report.findings);
        // No watch covers the workloads, so that the operator need not hold every Deployment of the cluster.
        if (source.is_some() || target.is_some() || spec.target.name.is_some())
            && !matches!(verdict.status.phase, Phase::Retired | Phase::RolledBack)
        {
            let is_changing =
                [&source, &target].into_iter().flatten().any(|seen| seen.workload.replicas == 0 && !seen.workload.gone);
            verdict.recheck = Duration::from_millis(if is_changing || report.scale.is_some() { 100 } else { 1000 });
        }
        Ok(verdict)
    }
}
