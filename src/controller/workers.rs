//! One worker for each object: a task that runs the engine, or a task that tends the pods which run it.

use std::sync::Arc;
use std::time::Duration;

use futures::stream::{BoxStream, StreamExt};
use kube::runtime::reflector::ObjectRef;
use serde_json::Value;

use super::engine::{Brief, Engine, bare};
use super::pods::{self, Fleet, Heard, Order, Work};
use super::scope::Scope;
use super::secrets::ApiSecrets;
use super::status::is_observed;
use super::tasks::Tasks;
use crate::api::pod::Scale;

/// The revision of an order to stop, which no generation equals.
const STOPPED: i64 = -1;
/// How long a new operator waits to hear from pods that an earlier one left.
pub const FIRST_WORD: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub enum Workers<K: Engine> {
    Embedded(Tasks<K, K::Config, K::Report>),
    Pods(Tasks<K, Order, Option<Heard<K::Report>>>, Arc<Fleet>),
}

/// An engine's configuration, with what it was made from.
pub struct Assignment<'a, K: Engine> {
    pub config: K::Config,
    pub secrets: &'a ApiSecrets,
    /// See [`Brief::related`].
    pub related: Vec<Value>,
}

impl<K: Engine> Workers<K> {
    /// Also gives the stream of objects that have a new report.
    pub fn new(scope: &Scope) -> (Self, BoxStream<'static, ObjectRef<K>>) {
        match &scope.fleet {
            None => {
                let (tasks, woken) = Tasks::new(scope.cancel.clone());
                (Self::Embedded(tasks), woken.boxed())
            }
            Some(fleet) => {
                let (tasks, woken) = Tasks::new(scope.cancel.clone());
                (Self::Pods(tasks, fleet.clone()), woken.boxed())
            }
        }
    }

    /// Gives the object's engine its configuration, and returns its latest report.
    pub async fn ensure(&self, object: &K, assignment: Assignment<'_, K>) -> (K::Report, Scale) {
        let (Assignment { config, secrets, related }, revision) = (assignment, object.revision());
        match self {
            Self::Embedded(tasks) => (tasks.ensure(object, revision, config, K::run_embedded), Scale::default()),
            Self::Pods(tasks, fleet) => {
                let brief = Brief { object: bare(object), related, secrets: secrets.read() };
                let brief = serde_json::to_string(&brief).expect("resources are JSON");
                let work = Work { shape: object.shape(), brief, revision, sight: K::sight(&config) };
                let heard = Self::order(tasks, fleet, object, Some(work)).await.unwrap_or_default();
                (heard.report, Scale { replicas: Some(heard.at_work), selector: Some(pods::selector(object)) })
            }
        }
    }

    /// Tells the object's engine to stop, and says whether it has. The reconciler is woken when it does.
    pub async fn stop(&self, object: &K) -> bool {
        match self {
            Self::Embedded(tasks) => tasks.stop(object),
            Self::Pods(tasks, fleet) => Self::order(tasks, fleet, object, None).await.is_some_and(|heard| heard.gone),
        }
    }

    async fn order(
        tasks: &Tasks<K, Order, Option<Heard<K::Report>>>,
        fleet: &Arc<Fleet>,
        object: &K,
        work: Option<Work>,
    ) -> Option<Heard<K::Report>> {
        let (fleet, revision) = (fleet.clone(), work.as_ref().map_or(STOPPED, |work| work.revision));
        let tend = |orders, heard, cancel| pods::tend::<K>(fleet, orders, heard, cancel);
        let heard = tasks.ensure(object, revision, Order::new(object, work), tend);
        if heard.is_some() || !is_observed(object) {
            return heard;
        }
        // The pods have outlived an operator, and a status that is still true must not go back to "starting".
        let mut reports = tasks.reports(object)?;
        let first = tokio::time::timeout(FIRST_WORD, reports.wait_for(Option::is_some)).await;
        first.ok()?.ok()?.clone()
    }

    /// Forgets the objects that are gone. Kubernetes deletes their pods.
    pub fn retain(&self, exists: impl Fn(&ObjectRef<K>) -> bool) {
        match self {
            Self::Embedded(tasks) => tasks.retain(exists),
            Self::Pods(tasks, _) => tasks.retain(exists),
        }
    }

    /// Waits for every task, once the operator is cancelled. Pods go on.
    pub async fn finish(&self) {
        match self {
            Self::Embedded(tasks) => tasks.finish().await,
            Self::Pods(tasks, _) => tasks.finish().await,
        }
    }
}
