//! What the operator and a worker pod need to know of a kind that has an engine.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::scope::Kind;
use crate::api::pod::PodOptions;
use crate::api::status::{Health, State};
use crate::kafka::secrets::{Secret, Unresolved};

pub trait Engine: Kind {
    type Config: Clone + PartialEq + Send + Sync + 'static;
    type Report: Clone + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static;

    /// The word for the kind in the names of its pods.
    const ROLE: &str;

    fn shape(&self) -> Shape;

    /// A new revision ends the engine and starts another, so that a stale `Ready` never stands for a new spec.
    fn revision(&self) -> i64 {
        self.meta().generation.unwrap_or_default()
    }

    /// The part of a configuration that changes too quickly for a mounted file. It must hold no secret.
    fn sight(_config: &Self::Config) -> Value {
        Value::Null
    }

    /// In a worker pod, makes the configuration again from what the operator has passed on.
    fn configure(
        brief: &Brief<Self>,
        sight: Option<&Value>,
        earlier: Option<&Self::Config>,
    ) -> impl Future<Output = Result<Self::Config, Unresolved>> + Send;

    /// Runs one replica.
    fn run(
        configs: watch::Receiver<Self::Config>,
        reports: watch::Sender<Self::Report>,
        cancel: CancellationToken,
    ) -> impl Future<Output = ()> + Send + 'static;

    /// Runs all that the operator runs by itself, without pods.
    fn run_embedded(
        configs: watch::Receiver<Self::Config>,
        reports: watch::Sender<Self::Report>,
        cancel: CancellationToken,
    ) -> impl Future<Output = ()> + Send + 'static {
        Self::run(configs, reports, cancel)
    }

    fn health(report: &mut Self::Report) -> &mut Health;

    /// Whether a pod with this report may take clients, and take the place of an older pod.
    fn is_at_work(_report: &Self::Report) -> bool {
        true
    }

    /// The ports that its Service must have.
    fn ports(_report: &Self::Report) -> &[u16] {
        &[]
    }

    /// Makes one report of two replicas'.
    fn merge(mut one: Self::Report, mut other: Self::Report) -> Self::Report {
        if is_worse(Self::health(&mut other), Self::health(&mut one)) { other } else { one }
    }
}

pub fn is_worse(one: &Health, other: &Health) -> bool {
    let rank = |health: &Health| match health.state {
        State::Ready => 0,
        State::Suspended => 1,
        State::Reconciling => 2,
        State::Stalled => 3,
    };
    rank(one) > rank(other)
}

/// How a resource runs as pods.
#[derive(Clone, Default, PartialEq)]
pub struct Shape {
    /// Those of a Deployment. Without them it is a Job.
    pub replicas: Option<i32>,
    pub pod: PodOptions,
    pub service: Option<Exposure>,
    pub metrics_port: Option<u16>,
}

#[derive(Clone, PartialEq)]
pub struct Exposure {
    /// The Service's type.
    pub kind: String,
    pub annotations: BTreeMap<String, String>,
}

/// The file that a worker pod mounts. It holds resources, whose form outlasts an upgrade of the operator.
#[derive(Serialize, Deserialize)]
pub struct Brief<K> {
    pub object: K,
    /// Other resources that the engine serves.
    pub related: Vec<Value>,
    /// Those that the resources name.
    pub secrets: Vec<v1::Secret>,
}

impl<K> Brief<K> {
    pub fn secrets(&self) -> Vec<Secret> {
        self.secrets.iter().cloned().map(Secret::from).collect()
    }
}

/// A resource without what changes while its spec does not, so that a brief changes only when it must.
pub fn bare<K: Kind>(object: &K) -> K {
    let (mut bare, meta) = (object.clone(), object.meta());
    *bare.status_mut() = None;
    *bare.meta_mut() = kube::api::ObjectMeta {
        name: meta.name.clone(),
        namespace: meta.namespace.clone(),
        uid: meta.uid.clone(),
        generation: meta.generation,
        ..Default::default()
    };
    bare
}
