//! Watches of Causey's kinds.

use std::sync::atomic::Ordering;

use futures::{Stream, TryStreamExt, future};
use kube::core::DeserializeGuard;
use kube::runtime::WatchStreamExt;
use kube::runtime::controller::Controller;
use kube::runtime::events::EventType;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource};

use super::engine::Engine;
use super::scope::{Kind, Scope};
use super::status;
use super::workers::Workers;
use crate::api::migration::Migration;
use crate::api::migration_status::MigrationStatus;

impl Scope {
    /// Watches a kind. The controller's store lists its objects, and more triggers may be added before [`Scope::drive`].
    /// `on_change` runs after the store has taken in any change, a deletion included.
    pub(super) fn watch<K: Kind>(&self, on_change: impl Fn(&Store<K>, &Event<K>) + Send + 'static) -> Controller<K> {
        let (store, writer) = reflector::store();
        let (seen, is_listed) = (store.clone(), self.metrics.track(store.clone()));
        let (known, client) = (store.clone(), self.client.clone());
        let objects = watcher::watcher(self.all::<DeserializeGuard<K>>(), watcher::Config::default().page_size(100))
            .default_backoff()
            .try_filter_map(move |event| future::ok(decodable(event, &known, &client)))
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
}

/// One object that cannot be decoded must not stop the watch of all the others. Until it can, it counts as deleted, so
/// that its earlier spec does not stand for it.
fn decodable<K: Kind>(event: Event<DeserializeGuard<K>>, known: &Store<K>, client: &Client) -> Option<Event<K>> {
    let open = |guard: DeserializeGuard<K>, event: fn(K) -> Event<K>| {
        let reference = guard.object_ref(&());
        let invalid = match guard.0 {
            Ok(object) => return Some(event(object)),
            Err(invalid) => invalid,
        };
        let key = ObjectRef::new(invalid.metadata.name.as_ref()?).within(invalid.metadata.namespace.as_ref()?);
        let message = format!("this operator cannot read the resource, and leaves it alone: {}", invalid.error);
        tracing::error!(object = %key, error = invalid.error, "cannot decode a resource");
        status::tell(client, reference, EventType::Warning, "Decode".into(), "Undecodable".into(), message);
        known.get(&key).map(|earlier| Event::Delete(K::clone(&earlier)))
    };
    match event {
        Event::Apply(guard) => open(guard, Event::Apply),
        Event::Delete(guard) => open(guard, Event::Delete),
        Event::InitApply(guard) => open(guard, Event::InitApply),
        Event::Init => Some(Event::Init),
        Event::InitDone => Some(Event::InitDone),
    }
}

/// A Migration's status now and at each change, or `None` if there is no such Migration.
pub fn migration_statuses(
    client: Client,
    namespace: &str,
    name: &str,
) -> impl Stream<Item = Result<Option<MigrationStatus>, watcher::Error>> + use<> {
    let objects = watcher::watch_object(Api::<Migration>::namespaced(client, namespace), name);
    objects.map_ok(|object| object.map(|object| object.status.unwrap_or_default()))
}
