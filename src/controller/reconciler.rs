//! What every kind's controller shares: the watch, the workers' lifetime and the status write.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, future};
use k8s_openapi::NamespaceResourceScope;
use kube::core::DeserializeGuard;
use kube::core::object::HasStatus;
use kube::runtime::WatchStreamExt;
use kube::runtime::controller::{Action, Controller};
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::secrets::ApiSecrets;
use super::status::{self, Verdict};
use super::workers::Workers;
use crate::api::status::Status;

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
}

impl Scope {
    /// The objects of a kind in another object's namespace. References never leave it.
    pub fn beside<K>(&self, object: &impl Resource) -> Api<K>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    {
        Api::namespaced(self.client.clone(), &object.namespace().unwrap_or_default())
    }

    pub(super) fn secrets(&self, object: &impl Resource) -> ApiSecrets {
        ApiSecrets(self.beside(object))
    }

    /// Watches a kind. The controller's store lists its objects, and more triggers may be added before [`Scope::drive`].
    /// `on_change` runs after the store has taken in any change, a deletion included.
    pub(super) fn watch<K: Kind>(&self, on_change: impl Fn(&Store<K>, &Event<K>) + Send + 'static) -> Controller<K> {
        let api: Api<DeserializeGuard<K>> = match &self.namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        };
        let (store, writer) = reflector::store();
        let seen = store.clone();
        let objects = watcher::watcher(api, watcher::Config::default())
            .default_backoff()
            .try_filter_map(|event| future::ok(decodable(event)))
            .reflect(writer)
            .inspect_ok(move |event| on_change(&seen, event))
            .applied_objects();
        Controller::for_stream(objects, store)
    }

    /// Watches a kind that has workers. A worker ends with its object, and each report wakes the reconciler.
    pub(super) fn watch_with_workers<K: Kind, C, R>(&self) -> (Controller<K>, Workers<K, C, R>)
    where
        C: PartialEq + Send + Sync + 'static,
        R: Clone + Default + Send + Sync + 'static,
    {
        let (workers, reports) = Workers::new(self.cancel.clone());
        let pruned = workers.clone();
        let controller = self.watch(move |store, event| {
            if matches!(event, Event::Delete(_) | Event::InitDone) {
                pruned.retain(|object: &ObjectRef<K>| store.get(object).is_some());
            }
        });
        (controller.reconcile_on(reports), workers)
    }

    /// Runs a controller until the operator is cancelled.
    pub(super) async fn drive<R: Reconciler>(&self, controller: Controller<R::Kind>, reconciler: R) {
        let reconcile = |object: Arc<R::Kind>, context: Arc<(R, Scope)>| async move {
            let (reconciler, scope) = &*context;
            let verdict = reconciler.reconcile(&object, scope).await?;
            let again = Action::requeue(verdict.recheck);
            status::publish(scope, &*object, verdict).await.map(|()| again)
        };
        let on_error = |object: Arc<R::Kind>, error: &kube::Error, _| match error {
            // The cache was behind, and is about to catch up.
            kube::Error::Api(status) if status.is_conflict() || status.is_not_found() => {
                Action::requeue(Duration::from_millis(200))
            }
            _ => {
                tracing::warn!(object = %ObjectRef::from_obj(&*object), %error, "cannot reconcile; trying again");
                Action::requeue(Duration::from_secs(2))
            }
        };
        controller
            .graceful_shutdown_on(self.cancel.clone().cancelled_owned())
            .run(reconcile, on_error, Arc::new((reconciler, self.clone())))
            .for_each(|outcome| async {
                if let Err(kube::runtime::controller::Error::QueueError(error)) = outcome {
                    tracing::warn!(%error, "cannot watch {}; are the CRDs installed?", R::Kind::plural(&()));
                }
            })
            .await;
    }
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
