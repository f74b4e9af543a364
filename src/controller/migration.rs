//! Reconciles Migrations: tells the engine what it sees of the workloads, and scales them as the engine asks.

use std::time::Duration;

use kube::runtime::reflector::Store;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::claims::{self, Claimant};
use super::engine::{Brief, Engine, Shape, bare};
use super::reconciler::Reconciler;
use super::scope::Scope;
use super::status::{Verdict, is_observed};
use super::workers::{Assignment, Workers};
use super::workloads::{self, Seen};
use crate::api::migration::{Migration, TargetType};
use crate::api::migration_status::{MigrationStatus, Phase};
use crate::api::pipeline::Pipeline;
use crate::api::status::Health;
use crate::api::view::TopicView;
use crate::kafka::Settings;
use crate::kafka::secrets::Unresolved;
use crate::migration::{self, Config, Report, Side};
use crate::view::definition::Definition;

pub async fn run(scope: &Scope) {
    let (controller, workers) = scope.watch_with_workers(|_| {});
    let reconciler = Migrations { all: controller.store(), workers: workers.clone() };
    scope.drive(controller, reconciler).await;
    workers.finish().await;
}

struct Migrations {
    all: Store<Migration>,
    workers: Workers<Migration>,
}

impl Reconciler for Migrations {
    type Kind = Migration;

    async fn reconcile(&self, object: &Migration, scope: &Scope) -> kube::Result<Verdict<MigrationStatus>> {
        let spec = &object.spec;
        if spec.suspend {
            let stopping = Health::reconciling("Stopping", "the worker is stopping");
            let health = if self.workers.stop(object).await { Health::suspended() } else { stopping };
            return Ok(Verdict::keeping(object, health));
        }
        if let Some(health) = final_word(object) {
            self.workers.stop(object).await;
            return Ok(Verdict::keeping(object, health));
        }
        if let Some(rival) = claims::rival(&self.all, object) {
            self.workers.stop(object).await;
            let health = Health::stalled("AnotherMigration", format!("{rival}; delete this one, or roll that back"));
            return Ok(Verdict { recheck: claims::RECHECK, ..Verdict::keeping(object, health) });
        }
        let secrets = scope.secrets(object);
        let settings = match Settings::resolve(&spec.kafka, &secrets).await {
            Ok(settings) => settings,
            Err(why) => {
                secrets.answered()?;
                self.workers.stop(object).await;
                return Ok(Verdict::unresolved(object, why));
            }
        };
        let (source, target) = tokio::try_join!(
            workloads::observe(scope, object, spec.source.workload_ref.as_ref()),
            workloads::observe(scope, object, spec.target.workload_ref.as_ref()),
        )?;
        let workload = |seen: &Option<Seen>| seen.as_ref().map(|seen| seen.workload.clone());
        let (mut pipeline, mut view, mut related) = (None, None, Vec::new());
        match (spec.target.kind, &spec.target.name) {
            (TargetType::Pipeline, Some(name)) => {
                pipeline = scope.beside::<Pipeline>(object).get_opt(name).await?.as_ref().map(Into::into);
            }
            (TargetType::TopicView, Some(name)) => {
                if let Some(found) = scope.beside::<TopicView>(object).get_opt(name).await? {
                    view = Some(Definition::resolve(&found, &secrets).await);
                    secrets.answered()?;
                    related.push(json!(bare(&found)));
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
        let (report, _) = self.workers.ensure(object, Assignment { config, secrets: &secrets, related }).await;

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
        if (source.is_some() || target.is_some() || spec.target.name.is_some()) && !is_over(verdict.status.phase) {
            let is_changing =
                [&source, &target].into_iter().flatten().any(|seen| seen.workload.replicas == 0 && !seen.workload.gone);
            verdict.recheck = Duration::from_millis(if is_changing || report.scale.is_some() { 100 } else { 1000 });
        }
        Ok(verdict)
    }
}

fn is_over(phase: Phase) -> bool {
    matches!(phase, Phase::Retired | Phase::RolledBack)
}

fn phase(object: &Migration) -> Phase {
    object.status.as_ref().map(|status| status.phase).unwrap_or_default()
}

/// What a migration said as it ended. It needs no worker again unless its spec changes or its status is lost.
fn final_word(object: &Migration) -> Option<Health> {
    let conditions = &object.status.as_ref().filter(|status| is_over(status.phase))?.observed.conditions;
    let ready = conditions.iter().find(|condition| condition.type_ == "Ready" && condition.status == "True")?;
    is_observed(object).then(|| Health::ready(&ready.reason, &ready.message))
}

impl Claimant for Migration {
    fn contested(&self, other: &Self) -> Option<String> {
        let (own, theirs) = (&self.spec, &other.spec);
        let is_neighbour = self.metadata.namespace == other.metadata.namespace;
        let app =
            own.target.application_id.as_ref().filter(|_| own.target.application_id == theirs.target.application_id);
        let resource = own.target.name.as_ref().filter(|_| {
            is_neighbour && (own.target.kind, &own.target.name) == (theirs.target.kind, &theirs.target.name)
        });
        if is_over(phase(self)) || is_over(phase(other)) {
            None
        } else if migration::source_identity(own) == migration::source_identity(theirs) {
            Some(format!("the source {}", own.source.group()))
        } else {
            app.or(resource).map(|target| format!("the target {target}"))
        }
    }

    fn bootstrap_servers(&self) -> &str {
        &self.spec.kafka.bootstrap_servers
    }

    fn is_established(&self) -> bool {
        phase(self) > Phase::Planned
    }
}

impl Engine for Migration {
    type Config = Config;
    type Report = Report;

    const ROLE: &str = "migration";

    fn shape(&self) -> Shape {
        Shape { pod: self.spec.pod.clone(), ..Shape::default() }
    }

    fn sight(config: &Config) -> Value {
        json!([config.source, config.target, config.pipeline])
    }

    async fn configure(brief: &Brief<Self>, sight: Option<&Value>, _: Option<&Config>) -> Result<Config, Unresolved> {
        let spec = brief.object.spec.clone();
        let (source, target, pipeline) = match (&spec.source.workload_ref, &spec.target.workload_ref, spec.target.kind)
        {
            (None, None, kind) if kind != TargetType::Pipeline => (None, None, None),
            _ => sight
                .and_then(|sight| serde_json::from_value(sight.clone()).ok())
                .ok_or_else(|| Unresolved("waiting for the operator to say what the workloads are doing".into()))?,
        };
        let secrets = brief.secrets();
        let view = match brief.related.first().and_then(|view| serde_json::from_value(view.clone()).ok()) {
            Some(view) => Some(Definition::resolve(&view, &secrets).await),
            None => None,
        };
        Ok(Config { settings: Settings::resolve(&spec.kafka, &secrets).await?, spec, source, target, pipeline, view })
    }

    async fn run(configs: watch::Receiver<Config>, reports: watch::Sender<Report>, cancel: CancellationToken) {
        migration::run(configs, reports, cancel).await;
    }

    fn health(report: &mut Report) -> &mut Health {
        &mut report.health
    }
}
