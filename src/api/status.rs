//! What the status of every kind has in common.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The status of any kind.
pub trait Status: Clone + Default + PartialEq + Send + Sync {
    fn observed(&mut self) -> &mut Observed;
}

/// The part of a status that GitOps tools read. Each kind flattens it into its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Observed {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// `Ready` is always present. `Reconciling` and `Stalled` appear only while they are true.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// How an engine is doing. The controller turns it into `Ready`, `Reconciling` and `Stalled`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Health {
    pub state: State,
    /// One word in CamelCase.
    pub reason: String,
    /// What was found, why it matters and what to do.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum State {
    /// The spec is met.
    Ready,
    /// It is on its way, or waits for something that may come by itself.
    Reconciling,
    /// Nothing will change until a person acts.
    Stalled,
    /// `spec.suspend` is set.
    Suspended,
}

impl Health {
    pub fn new(state: State, reason: &str, message: impl ToString) -> Self {
        Self { state, reason: reason.to_owned(), message: message.to_string() }
    }

    pub fn ready(reason: &str, message: impl ToString) -> Self {
        Self::new(State::Ready, reason, message)
    }

    pub fn reconciling(reason: &str, message: impl ToString) -> Self {
        Self::new(State::Reconciling, reason, message)
    }

    pub fn stalled(reason: &str, message: impl ToString) -> Self {
        Self::new(State::Stalled, reason, message)
    }

    pub fn suspended() -> Self {
        Self::new(State::Suspended, "Suspended", "spec.suspend is set")
    }
}

impl Default for Health {
    fn default() -> Self {
        Self::reconciling("Starting", "starting")
    }
}

/// A condition of a kind's own, before the controller gives it a time and a generation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub name: String,
    /// `None` is `Unknown`.
    pub holds: Option<bool>,
    pub reason: String,
    pub message: String,
}

impl Finding {
    pub fn new(name: &str, holds: Option<bool>, reason: &str, message: impl ToString) -> Self {
        Self { name: name.to_owned(), holds, reason: reason.to_owned(), message: message.to_string() }
    }
}
