//! What the operator serves, and how it reaches the objects there.

use std::fmt::Debug;
use std::sync::Arc;

use k8s_openapi::NamespaceResourceScope;
use kube::core::object::HasStatus;
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::metrics::Metrics;
use super::pods::Fleet;
use super::secrets::ApiSecrets;
use crate::api::migration::Migration;
use crate::api::pipeline::Pipeline;
use crate::api::status::Status;
use crate::api::view::{TopicView, ViewGateway};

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

impl Kind for Migration {}
impl Kind for ViewGateway {}
impl Kind for TopicView {}
impl Kind for Pipeline {}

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
}
