//! ViewGateway and TopicView. A gateway's worker serves all of its views, and each view shows its part of the report.

mod board;
mod engine;
mod gateway;
mod topic;

use std::sync::Arc;

use futures::StreamExt;
use futures::channel::mpsc;
use kube::ResourceExt;
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher::Event;
use tokio::sync::watch;

use self::board::Board;
use self::gateway::Gateways;
use self::topic::Views;
use super::scope::Scope;
use crate::api::status::Health;
use crate::api::view::{TopicView, ViewGateway};

pub async fn run(scope: &Scope) {
    let ((delete, deleted), (list, gateways_listed)) = (mpsc::unbounded(), watch::channel(false));
    let (gateway_controller, workers) = scope.watch_with_workers::<ViewGateway>(move |event| match event {
        Event::Delete(gateway) => drop(delete.unbounded_send(ObjectRef::from_obj(gateway))),
        Event::InitDone => drop(list.send_replace(true)),
        _ => {}
    });
    let gateways = gateway_controller.store();
    let ((wake_gateway, woken_gateways), (wake_view, woken_views)) = (mpsc::unbounded(), mpsc::unbounded());
    let (listed, views_listed) = watch::channel(false);
    let known = gateways.clone();
    let view_controller = scope.watch::<TopicView>(move |_, event| {
        // A view that has left a gateway no longer names it, so every gateway in the namespace looks again.
        let namespace = match event {
            Event::Apply(view) | Event::Delete(view) => view.namespace(),
            Event::InitDone => {
                listed.send_replace(true);
                None
            }
            Event::Init | Event::InitApply(_) => return,
        };
        for gateway in known.state().iter().filter(|gateway| namespace.is_none() || gateway.namespace() == namespace) {
            wake_gateway.unbounded_send(ObjectRef::from_obj(&**gateway)).ok();
        }
    });
    let board = Arc::new(Board::new(gateways, view_controller.store(), wake_view));
    let reconciler = Gateways { board: board.clone(), workers: workers.clone(), views_listed };
    tokio::join!(
        scope.drive(gateway_controller.reconcile_on(woken_gateways), reconciler),
        scope.drive(view_controller.reconcile_on(woken_views), Views { board: board.clone(), gateways_listed }),
        scope.cancel.run_until_cancelled(deleted.map(|gateway| board.post(&gateway, None)).collect::<()>()),
    );
    workers.finish().await;
}

fn applying() -> Health {
    Health::reconciling("Applying", "the gateway is taking up the spec")
}
