//! A ViewGateway as a worker.

use kube::ResourceExt;
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::api::status::Health;
use crate::api::view::{TopicView, ViewGateway};
use crate::controller::engine::{Brief, Engine, Exposure, Shape, is_worse};
use crate::controller::pods;
use crate::kafka::secrets::Unresolved;
use crate::view::gateway::{self, Config, Endpoints, Report};

/// In pods, a gateway that names no host tells its clients the name of its Service.
pub fn behind_service(object: &ViewGateway) -> ViewGateway {
    let host = format!("{}.{}.svc", pods::name(object), object.namespace().unwrap_or_default());
    let mut object = object.clone();
    object.spec.listener.advertised_host.get_or_insert(host);
    object
}

impl Engine for ViewGateway {
    type Config = Config;
    type Report = Report;

    const ROLE: &str = "gateway";

    fn shape(&self) -> Shape {
        let (spec, service) = (&self.spec, &self.spec.listener.service);
        Shape {
            replicas: Some(spec.replicas),
            pod: spec.pod.clone(),
            service: Some(Exposure { kind: format!("{:?}", service.kind), annotations: service.annotations.clone() }),
            metrics_port: spec.listener.metrics_port,
        }
    }

    /// An edit must not end clients' connections, so its reports say which generation they are about instead.
    fn revision(&self) -> i64 {
        0
    }

    async fn configure(brief: &Brief<Self>, _: Option<&Value>, earlier: Option<&Config>) -> Result<Config, Unresolved> {
        let secrets = brief.secrets();
        let resolved = Endpoints::resolve(&brief.object.spec, &secrets).await;
        let endpoints = resolved.or_else(|why| earlier.map(|config| config.endpoints.clone()).ok_or(why))?;
        // One that cannot be read is from a newer operator, and is better not served than served by half its spec.
        let views = brief.related.iter().filter_map(|view| serde_json::from_value(view.clone()).ok());
        let views: Vec<TopicView> = views.collect();
        Ok(Config::resolve(&brief.object, endpoints, &Vec::from_iter(&views), &secrets).await)
    }

    async fn run(configs: watch::Receiver<Config>, reports: watch::Sender<Report>, cancel: CancellationToken) {
        gateway::run(configs, reports, cancel).await;
    }

    fn health(report: &mut Report) -> &mut Health {
        &mut report.health
    }

    fn is_at_work(report: &Report) -> bool {
        report.bootstrap_servers.is_some()
    }

    fn ports(report: &Report) -> &[u16] {
        &report.ports
    }

    /// A client may reach any replica, so a spec is in force only once all have it.
    fn merge(mut one: Report, mut other: Report) -> Report {
        if other.generation < one.generation
            || (other.generation == one.generation && is_worse(&other.health, &one.health))
        {
            std::mem::swap(&mut one, &mut other);
        }
        one.views.retain(|name, view| {
            let Some(mut twin) = other.views.remove(name).filter(|twin| twin.generation == view.generation) else {
                return false;
            };
            if is_worse(&twin.health, &view.health) {
                std::mem::swap(view, &mut twin);
            }
            view.dropped_records += twin.dropped_records;
            view.last_error = view.last_error.take().or(twin.last_error);
            true
        });
        one
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::gateway::ViewReport;

    #[test]
    fn a_view_is_only_as_well_as_on_its_worst_replica() {
        let report = |generation, health: Health| {
            let view = ViewReport { generation, health, dropped_records: 2, ..ViewReport::default() };
            Report { views: [("v".into(), view)].into(), ..Report::default() }
        };
        let (ready, stalled) = (Health::ready("Serving", ""), Health::stalled("BadRecord", ""));
        let merged = ViewGateway::merge(report(1, ready.clone()), report(1, stalled.clone()));
        assert_eq!((&merged.views["v"].health, merged.views["v"].dropped_records), (&stalled, 4));
        assert!(ViewGateway::merge(report(2, ready.clone()), report(1, ready)).views.is_empty());
    }
}
