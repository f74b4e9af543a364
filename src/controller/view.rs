//! ViewGateway and TopicView. A gateway's worker serves all of its views, and each view shows its part of the report.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use futures::channel::mpsc;
use kube::ResourceExt;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher::Event;
use serde_json::json;
use tokio::sync::watch;

use super::engine::bare;
use super::gateway::behind_service;
use super::reconciler::{Reconciler, Scope};
use super::status::{Verdict, is_observed};
use super::workers::{Assignment, FIRST_WORD, Workers};
use crate::api::status::Health;
use crate::api::view::{TopicView, TopicViewStatus, ViewGateway, ViewGatewayStatus};
use crate::view::gateway::{Config, Endpoints, Report};

const SECRET_RECHECK: Duration = Duration::from_secs(3);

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
    let board = Arc::new(Board {
        gateways,
        gateways_listed,
        views: view_controller.store(),
        wake_view,
        posts: Mutex::default(),
    });
    let reconciler = Gateways { board: board.clone(), workers: workers.clone(), views_listed };
    tokio::join!(
        scope.drive(gateway_controller.reconcile_on(woken_gateways), reconciler),
        scope.drive(view_controller.reconcile_on(woken_views), Views(board.clone())),
        scope.cancel.run_until_cancelled(deleted.map(|gateway| board.post(&gateway, None)).collect::<()>()),
    );
    workers.finish().await;
}

/// Where gateways leave word for their views.
struct Board {
    gateways: Store<ViewGateway>,
    gateways_listed: watch::Receiver<bool>,
    views: Store<TopicView>,
    wake_view: mpsc::UnboundedSender<ObjectRef<TopicView>>,
    posts: Mutex<HashMap<ObjectRef<ViewGateway>, Arc<Post>>>,
}

#[derive(Clone, Default, PartialEq)]
struct Post {
    report: Report,
    endpoints: Option<Endpoints>,
}

fn gateway_of(view: &TopicView) -> ObjectRef<ViewGateway> {
    ObjectRef::new(&view.spec.gateway).within(&view.namespace().unwrap_or_default())
}

impl Board {
    /// The oldest first, since it keeps a topic that two claim.
    fn views_of(&self, gateway: &ObjectRef<ViewGateway>) -> Vec<Arc<TopicView>> {
        let mut views = self.views.state();
        views.retain(|view| gateway_of(view) == *gateway);
        views.sort_by_cached_key(|view| (view.creation_timestamp(), view.name_any()));
        views
    }

    fn read(&self, gateway: &ObjectRef<ViewGateway>) -> Arc<Post> {
        self.posts.lock().unwrap().get(gateway).cloned().unwrap_or_default()
    }

    /// A new operator must not say that a view is not served before it has asked the pods.
    async fn until_posted(&self, gateway: &ObjectRef<ViewGateway>) {
        while self.gateways.get(gateway).is_some() && !self.posts.lock().unwrap().contains_key(gateway) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    fn post(&self, gateway: &ObjectRef<ViewGateway>, post: Option<Post>) {
        let (post, mut posts) = (post.map(Arc::new), self.posts.lock().unwrap());
        let earlier = match post.clone() {
            Some(post) => posts.insert(gateway.clone(), post),
            None => posts.remove(gateway),
        };
        for view in self.views_of(gateway).iter().filter(|_| earlier != post) {
            self.wake_view.unbounded_send(ObjectRef::from_obj(&**view)).ok();
        }
    }
}

struct Gateways {
    board: Arc<Board>,
    workers: Workers<ViewGateway>,
    views_listed: watch::Receiver<bool>,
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
        // While a Secret cannot be read, a running gateway keeps its connection, and its views follow their specs.
        let (endpoints, unresolved) = match (resolved, self.board.read(&key).endpoints.clone()) {
            (Ok(endpoints), _) => (endpoints, None),
            (Err(why), Some(endpoints)) => (endpoints, Some(Verdict::unresolved(object, why))),
            (Err(why), None) => {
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

fn applying() -> Health {
    Health::reconciling("Applying", "the gateway is taking up the spec")
}

struct Views(Arc<Board>);

impl Reconciler for Views {
    type Kind = TopicView;

    async fn reconcile(&self, object: &TopicView, scope: &Scope) -> kube::Result<Verdict<TopicViewStatus>> {
        let (key, name) = (gateway_of(object), &object.spec.gateway);
        let mut status = TopicViewStatus { topic: Some(object.topic().to_owned()), ..TopicViewStatus::default() };
        drop(self.0.gateways_listed.clone().wait_for(|listed| *listed).await);
        if scope.fleet.is_some() && is_observed(object) {
            tokio::time::timeout(FIRST_WORD, self.0.until_posted(&key)).await.ok();
        }
        if self.0.gateways.get(&key).is_none() {
            let message = format!("there is no ViewGateway {name} in this namespace; apply one, or set spec.gateway");
            return Ok(Verdict::new(status, Health::reconciling("GatewayNotFound", message)));
        }
        let post = self.0.read(&key);
        let Report { health, bootstrap_servers, views, .. } = &post.report;
        let own =
            views.get(&object.name_any()).cloned().filter(|own| Some(own.generation) == object.metadata.generation);
        let Some(own) = own else {
            let waiting = Health::reconciling("GatewayNotReady", format!("the gateway says: {}", health.message));
            return Ok(Verdict::keeping(object, if bootstrap_servers.is_some() { applying() } else { waiting }));
        };
        status.bootstrap_servers.clone_from(bootstrap_servers);
        (status.source, status.partitions) = (own.source, own.partitions);
        (status.dropped_records, status.last_error) = (own.dropped_records, own.last_error);
        Ok(Verdict::new(status, own.health))
    }
}
