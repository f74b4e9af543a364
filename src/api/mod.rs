//! The resources' types: plain data, from which `crds/` is generated.

// Clippy takes printer columns of one type for a repeated attribute.
#![allow(clippy::duplicated_attributes)]

pub mod connection;
pub mod migration;
pub mod migration_status;
pub mod pipeline;
pub mod pod;
pub mod status;
pub mod view;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{CustomResourceDefinition, JSON};
use kube::CustomResourceExt;

/// The definition of every kind.
pub fn crds() -> Vec<CustomResourceDefinition> {
    [migration::Migration::crd(), view::ViewGateway::crd(), view::TopicView::crd(), pipeline::Pipeline::crd()]
        .into_iter()
        .map(with_unobserved_status)
        .collect()
}

/// GitOps tools take a resource without a status for healthy, so a new one gets a status that is plainly stale.
fn with_unobserved_status(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    let roots = crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut());
    for status in roots.filter_map(|root| root.properties.as_mut()?.get_mut("status")) {
        status.default = Some(JSON(serde_json::json!({"observedGeneration": -1})));
    }
    crd
}

/// For `skip_serializing_if`.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What Kafka accepts as a topic's name, and so as an application id or a store's name.
pub const TOPIC_NAME: &str = "^[a-zA-Z0-9._-]{1,249}$";
