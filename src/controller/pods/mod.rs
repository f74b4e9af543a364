//! `--workers=pods`: each engine runs in a Job or a Deployment, which needs no operator to go on.
//!
//! The operator writes the resource and the Secrets that it names into a Secret that the pods mount, and asks each pod
//! for its report. A pod has no token, and believes nothing that is not signed with the key in that Secret.

mod children;
mod fleet;
mod manifests;
mod tend;
mod wire;
mod worker;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use serde_json::Value;

pub use self::fleet::{Fleet, PodDefaults};
pub use self::tend::tend;
pub use self::worker::work;
use super::engine::{Engine, Shape};

/// Its value is the name that a resource's Job or Deployment, Service and Secret share.
const WORKER_LABEL: &str = "causey.dev/worker";
/// Leaves room in 63 characters for a hash.
const LONGEST_NAME: usize = 54;

/// What the reconciler wants of an object's pods.
#[derive(Clone, PartialEq)]
pub struct Order {
    name: String,
    namespace: String,
    role: &'static str,
    owner: OwnerReference,
    /// Without it, there are to be no pods.
    work: Option<Work>,
}

#[derive(Clone, PartialEq)]
pub struct Work {
    pub shape: Shape,
    pub brief: String,
    pub revision: i64,
    pub sight: Value,
}

impl Order {
    pub fn new<K: Engine>(object: &K, work: Option<Work>) -> Self {
        let owner = object.controller_owner_ref(&()).unwrap_or_default();
        Self { name: name(object), namespace: object.namespace().unwrap_or_default(), role: K::ROLE, owner, work }
    }
}

/// What an object's pods have said.
#[derive(Clone, Default, PartialEq)]
pub struct Heard<R> {
    pub report: R,
    pub at_work: i32,
    /// It was told to stop, and its last pod has ended.
    pub gone: bool,
}

pub fn name<K: Engine>(object: &K) -> String {
    label_for(format!("causey-{}-{}", K::ROLE, object.name_any()))
}

pub fn selector<K: Engine>(object: &K) -> String {
    format!("{WORKER_LABEL}={}", name(object))
}

/// A resource's name may be longer than a Service's, and may have dots.
fn label_for(name: String) -> String {
    if name.len() <= LONGEST_NAME && !name.contains('.') {
        return name;
    }
    format!("{}-{}", name[..name.len().min(LONGEST_NAME)].replace('.', "-"), &digest(&name)[..8])
}

fn digest(text: &str) -> String {
    hex::encode(openssl::sha::sha256(text.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_resource_name_makes_a_distinct_service_name() {
        assert_eq!(label_for("causey-gateway-default".into()), "causey-gateway-default");
        let long = "x".repeat(250);
        let labels = ["a.b".into(), "a-b".into(), format!("{long}1"), format!("{long}2")].map(label_for);
        assert!(labels.iter().all(|label| label.len() <= 63 && !label.contains('.')));
        assert_eq!(std::collections::BTreeSet::from(labels).len(), 4);
    }
}
