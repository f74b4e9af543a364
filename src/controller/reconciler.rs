//! The loop that every kind's controller shares: reconcile, write the status, and try again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::Resource;
use kube::core::object::HasStatus;
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::reflector::ObjectRef;

use super::scope::{Kind, Scope};
use super::status::{self, Verdict};

/// Each reconcile in flight holds a TLS connection to the API server.
const CONCURRENT_RECONCILES: u16 = 16;

pub trait Reconciler: Send + Sync + 'static {
    type Kind: Kind;

    /// Hands the engine its configuration and says what status should show. It does no long work.
    fn reconcile(
        &self,
        object: &Self::Kind,
        scope: &Scope,
    ) -> impl Future<Output = kube::Result<Verdict<<Self::Kind as HasStatus>::Status>>> + Send;
}

impl Scope {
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
