//! What every kind's controller shares: the watch, the workers' lifetime and the status write.

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, future};
use k8s_openapi::NamespaceResourceScope;
use kube::core::DeserializeGuard;
use kube::core::object::HasStatus;
use kube::runtime::WatchStreamExt;
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::engine::Engine;
use super::metrics::Metrics;
use super::pods::Fleet;
use super::secrets::ApiSecrets;
use super::status::{self, Verdict};
use super::workers::Workers;
use crate::api::status::Status;

/// Each reconcile in flight holds a TLS connection to the API server.
const CONCURRENT_RECONCILES: u16 = 16;

/// One of Causey's kinds.
pub trait Kind:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + HasStatus<Status: Status>
    + Clone
    + Debug
    + Serialize
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
}

impl<K> Kind for K where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + HasStatus<Status: Status>
        + Clone
        + Debug
        + Serialize
        + DeserializeOwned
        + Send
        + Sync
        + 'static
{
}

pub trait Reconciler: Send + Sync + 'static {
    type Kind: Kind;

    /// Hands the engine its configuration and says what status should show. It does no long work.
    fn reconcile(
        &self,
        object: &Self::Kind,
        scope: &Scope,
    ) -> impl Future<Output = kube::Result<Verdict<<Self::Kind as HasStatus>::Status>>> + Send;
}

/// The cluster, or the one namespace of it, that the operator serves.
#[derive(Clone)]
pub struct Scope {
    pub client: Client,
    pub namespace: Option<String>,
    pub cancel: CancellationToken,
    pub metrics: Arc<Metrics>,
    /// Set if engines run in pods.
    pub fleet: Option<Arc<Fleet>>,
}

impl Scope {
    /// The objects of a kind that the operator serves.
    pub fn all<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        match &self.namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        }
    }

    /// The objects of a kind in another object's namespace. References never leave it.
    pub fn beside<K>(&self, object: &impl Resource) -> Api<K>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    {
        Api::namespaced(self.client.clone(), &object.namespace().unwrap_or_default())
    }

    pub(super) fn secrets(&self, object: &impl Resource) -> ApiSecrets {
        ApiSecrets::new(self.beside(object))
    }

    /// Watches a kind. The controller's store lists its objects, and more triggers may be added before [`Scope::drive`].
    /// `on_change` runs after the store has taken in any change, a deletion included.
    pub(super) fn watch<K: Kind>(&self, on_change: impl Fn(&Store<K>, &Event<K>) + Send + 'static) -> Controller<K> {
        let (store, writer) = reflector::store();
        let (seen, is_listed) = (store.clone(), self.metrics.track(store.clone()));
        let objects = watcher::watcher(self.all::<DeserializeGuard<K>>(), watcher::Config::default().page_size(100))
            .default_backoff()
            .try_filter_map(|event| future::ok(decodable(event)))
            .modify(|object| object.meta_mut().managed_fields = None)
            .reflect(writer)
            .inspect_ok(move |event| {
                is_listed.fetch_or(matches!(event, Event::InitDone), Ordering::Relaxed);
                on_change(&seen, event);
            })
            .applied_objects();
        Controller::for_stream(objects, store)
    }

    /// Watches a kind that has workers. A worker ends with its object, and each report wakes the reconciler.
    pub(super) fn watch_with_workers<K: Engine>(
        &self,
        on_change: impl Fn(&Event<K>) + Send + 'static,
    ) -> (Controller<K>, Workers<K>) {
        let (workers, reports) = Workers::new(self);
        let pruned = workers.clone();
        let controller = self.watch(move |store, event| {
            if matches!(event, Event::Delete(_) | Event::InitDone) {
                pruned.retain(|object: &ObjectRef<K>| store.get(object).is_some());
            }
            on_change(event);
        });
        (controller.reconcile_on(reports), workers)
    }

    /// Runs a controller until the operator is cancelled.
    pub(super) async fn drive<R: Reconciler>(&self, controller: Controller<R::Kind>, reconciler: R) {
        let reconcile = |object: Arc<R::Kind>, context: Arc<(R, Scope)>| async move {
            let (reconciler, scope) = &*context;
            let began = Instant::now();
            let attempt = async {
                let verdict = reconciler.reconcile(&object, scope).await?;
                let again = Action::requeue(verdict.recheck);
                status::publish(scope, &*object, verdict).await.map(|()| again)
            };
            let outcome = attempt.await;
            let result = if outcome.as_ref().is_err_and(|error| !is_stale(error)) { "error" } else { "ok" };
            scope.metrics.reconciled(&R::Kind::kind(&()), result, began.elapsed());
            outcome
        };
        let on_error = |object: Arc<R::Kind>, error: &kube::Error, _| match error {
            _ if is_stale(error) => Action::requeue(Duration::from_millis(200)),
            _ => {
                tracing::warn!(object = %ObjectRef::from_obj(&*object), %error, "cannot reconcile; trying again");
                Action::requeue(Duration::from_secs(2))
            }
        };
        controller
            .with_config(controller::Config::default().concurrency(CONCURRENT_RECONCILES))
            .graceful_shutdown_on(self.cancel.clone().cancelled_owned())
            .run(reconcile, on_error, Arc::new((reconciler, self.clone())))
            .for_each(|outcome| async {
                if let Err(controller::Error::QueueError(error)) = outcome {
                    tracing::warn!(%error, "cannot watch {}; are the CRDs installed?", R::Kind::plural(&()));
                }
            })
            .await;
    }
}

/// The cache was behind, and is about to catch up.
fn is_stale(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.is_conflict() || status.is_not_found())
}

/// One object that cannot be decoded must not stop the watch of all the others.
fn decodable<K: Kind>(event: Event<DeserializeGuard<K>>) -> Option<Event<K>> {
    let open = |guard: DeserializeGuard<K>| {
        let report = |invalid: &kube::core::error_boundary::InvalidObject| {
            tracing::error!(name = invalid.metadata.name, error = invalid.error, "cannot decode a {}", K::kind(&()));
        };
        guard.0.inspect_err(report).ok()
    };
    match event {
        Event::Apply(guard) => open(guard).map(Event::Apply),
        Event::Delete(guard) => open(guard).map(Event::Delete),
        Event::InitApply(guard) => open(guard).map(Event::InitApply),
        Event::Init => Some(Event::Init),
        Event::InitDone => Some(Event::InitDone),
    }
}
