//! The ViewGateway reconciler.

use std::sync::Arc;

use kube::runtime::reflector::ObjectRef;
use serde_json::json;
use tokio::sync::watch;

use super::applying;
use super::board::{Board, Post};
use super::engine::behind_service;
use crate::api::status::Health;
use crate::api::view::{ViewGateway, ViewGatewayStatus};
use crate::controller::engine::bare;
use crate::controller::reconciler::Reconciler;
use crate::controller::scope::Scope;
use crate::controller::status::{SECRET_RECHECK, Verdict};
use crate::controller::workers::{Assignment, Workers};
use crate::view::gateway::{Config, Endpoints, Report};

pub struct Gateways {
    pub board: Arc<Board>,
    pub workers: Workers<ViewGateway>,
    pub views_listed: watch::Receiver<bool>,
}

impl Reconciler for Gateways {
    type Kind = ViewGateway;

    async fn reconcile(&self, object: &ViewGateway, scope: &Scope) -> kube::Result<Verdict<ViewGatewayStatus>> {
        let key = ObjectRef::from_obj(object);
        let object = &if scope.fleet.is_some() { behind_service(object) } else { object.clone() };
        let idle = |health: Health| {
            let report = Report { health: health.clone(), ..Report::default() };
            self.board.post(&key, Some(Post { report, endpoints: None }));
            Verdict::new(ViewGatewayStatus::default(), health)
        };
        if object.spec.suspend {
            let stopping = Health::reconciling("Stopping", "closing the ports");
            return Ok(idle(if self.workers.stop(object).await { Health::suspended() } else { stopping }));
        }
        // Started without its views, a gateway would tell their consumers that the topics are gone.
        drop(self.views_listed.clone().wait_for(|listed| *listed).await);

        let secrets = scope.secrets(object);
        let resolved = Endpoints::resolve(&object.spec, &secrets).await;
        secrets.answered()?;
        // While a Secret is missing, a running gateway keeps its connection, and its views follow their specs.
        let (endpoints, unresolved) = match (resolved, self.board.read(&key).endpoints.clone()) {
            (Ok(endpoints), _) => (endpoints, None),
            (Err(why), Some(endpoints)) => (endpoints, Some(Verdict::unresolved(object, why))),
            (Err(why), None) => {
                // Pods that an earlier operator left would go on serving views that have since changed or gone.
                self.workers.stop(object).await;
                let verdict = Verdict::unresolved(object, why);
                return Ok(Verdict { recheck: verdict.recheck, ..idle(verdict.health) });
            }
        };
        let views = self.board.views_of(&key);
        let views: Vec<_> = views.iter().map(Arc::as_ref).collect();
        let config = Config::resolve(object, endpoints.clone(), &views, &secrets).await;
        secrets.answered()?;
        let (generation, lacks_secret) = (config.generation, config.views.iter().any(|view| view.masking_key.is_err()));

        let related = views.iter().filter(|_| scope.fleet.is_some()).map(|view| json!(bare(*view))).collect();
        let (report, scale) = self.workers.ensure(object, Assignment { config, secrets: &secrets, related }).await;
        self.board.post(&key, Some(Post { report: report.clone(), endpoints: Some(endpoints) }));
        let status = ViewGatewayStatus {
            bootstrap_servers: report.bootstrap_servers,
            views: Some(report.views.values().filter(|view| view.is_served).count() as i32),
            scale,
            ..ViewGatewayStatus::default()
        };
        // Without a generation, it says why no engine has spoken.
        let is_current = [generation, 0].contains(&report.generation);
        let mut verdict = Verdict::new(status, if is_current { report.health } else { applying() });
        if lacks_secret {
            verdict.recheck = SECRET_RECHECK;
        }
        Ok(unresolved.unwrap_or(verdict))
    }
}
