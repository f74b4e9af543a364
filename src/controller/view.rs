//! ViewGateway and TopicView. A gateway's worker serves all of its views, and each view shows its part of the report.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::channel::mpsc;
use kube::ResourceExt;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher::Event;
use tokio::sync::watch;

use super::reconciler::{Reconciler, Scope};
use super::status::Verdict;
use super::workers::Workers;
use crate::api::status::Health;
use crate::api::view::{TopicView, TopicViewStatus, ViewGateway, ViewGatewayStatus};
use crate::view::gateway::{self, Config, Endpoints, Report};

const SECRET_RECHECK: Duration = Duration::from_secs(3);

pub async fn run(scope: &Scope) {
    let (gateway_controller, workers) = scope.watch_with_workers::<ViewGateway, Config, Report>();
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
    let board = Arc::new(Board { gateways, views: view_controller.store(), wake_view, posts: Mutex::default() });
    let reconciler = Gateways { board: board.clone(), workers: workers.clone(), views_listed };
    tokio::join!(
        scope.drive(gateway_controller.reconcile_on(woken_gateways), reconciler),
        scope.drive(view_controller.reconcile_on(woken_views), Views(board)),
    );
    workers.finish().await;
}

/// Where gateways leave word for their views.
struct Board {
    gateways: Store<ViewGateway>,
    views: Store<TopicView>,
    wake_view: mpsc::UnboundedSender<ObjectRef<TopicView>>,
    posts: Mutex<HashMap<ObjectRef<ViewGateway>, Post>>,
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

    fn read(&self, gateway: &ObjectRef<ViewGateway>) -> Post {
        self.posts.lock().unwrap().get(gateway).cloned().unwrap_or_default()
    }

    fn post(&self, gateway: &ObjectRef<ViewGateway>, post: Option<Post>) {
        let mut posts = self.posts.lock().unwrap();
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
    workers: Workers<ViewGateway, Config, Report>,
    views_listed: watch::Receiver<bool>,
}

impl Reconciler for Gateways {
    type Kind = ViewGateway;

    async fn reconcile(&self, object: &ViewGateway, scope: &Scope) -> kube::Result<Verdict<ViewGatewayStatus>> {
        let key = ObjectRef::from_obj(object);
        let idle = |health: Health| {
            let report = Report { health: health.clone(), ..Report::default() };
            self.board.post(&key, Some(Post { report, endpoints: None }));
            Verdict::new(ViewGatewayStatus::default(), health)
        };
        if object.spec.suspend {
            let stopping = Health::reconciling("Stopping", "closing the ports");
            return Ok(idle(if self.workers.stop(object) { Health::suspended() } else { stopping }));
        }
        // Started without its views, a gateway would tell their consumers that the topics are gone.
        drop(self.views_listed.clone().wait_for(|listed| *listed).await);

        let secrets = scope.secrets(object);
        let resolved = Endpoints::resolve(&object.spec, &secrets).await;
        // While a Secret cannot be read, a running gateway keeps its connection, and its views follow their specs.
        let (endpoints, unresolved) = match (resolved, self.board.read(&key).endpoints) {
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
        let (generation, lacks_secret) = (config.generation, config.views.iter().any(|view| view.masking_key.is_err()));

        let (board, ended) = (self.board.clone(), key.clone());
        let report = self.workers.ensure(object, 0, config, |configs, reports, cancel| async move {
            gateway::run(configs, reports, cancel).await;
            board.post(&ended, None);
        });
        self.board.post(&key, Some(Post { report: report.clone(), endpoints: Some(endpoints) }));
        let status = ViewGatewayStatus {
            bootstrap_servers: report.bootstrap_servers,
            views: Some(report.views.values().filter(|view| view.is_served).count() as i32),
            ..ViewGatewayStatus::default()
        };
        let mut verdict =
            Verdict::new(status, if report.generation == generation { report.health } else { applying() });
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

    async fn reconcile(&self, object: &TopicView, _: &Scope) -> kube::Result<Verdict<TopicViewStatus>> {
        let (key, name) = (gateway_of(object), &object.spec.gateway);
        let mut status = TopicViewStatus { topic: Some(object.topic().to_owned()), ..TopicViewStatus::default() };
        if self.0.gateways.get(&key).is_none() {
            let message = format!("there is no ViewGateway {name} in this namespace; apply one, or set spec.gateway");
            return Ok(Verdict::new(status, Health::reconciling("GatewayNotFound", message)));
        }
        let Report { health, bootstrap_servers, mut views, .. } = self.0.read(&key).report;
        let own = views.remove(&object.name_any()).filter(|own| Some(own.generation) == object.metadata.generation);
        let Some(own) = own else {
            let waiting = Health::reconciling("GatewayNotReady", format!("the gateway says: {}", health.message));
            return Ok(Verdict::keeping(object, if bootstrap_servers.is_some() { applying() } else { waiting }));
        };
        status.bootstrap_servers = bootstrap_servers;
        (status.source, status.partitions) = (own.source, own.partitions);
        (status.dropped_records, status.last_error) = (own.dropped_records, own.last_error);
        Ok(Verdict::new(status, own.health))
    }
}
