//! A stand-in for the workload controllers and the kubelet, which the stack lacks.
//!
//! It keeps a Deployment's or StatefulSet's Pods and status as Kubernetes would, and runs a task for each container.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::BoxFuture;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::fixture::App;
use crate::{Namespace, eventually, unique};

/// How a JVM ends after SIGTERM, however well its shutdown hooks fare.
pub const TERMINATED: i32 = 143;
/// How a container ends after SIGKILL.
pub const KILLED: i32 = 137;

const POLL: Duration = Duration::from_millis(100);
/// How long a Pod stays visible after its container has ended, as it does while the kubelet tears it down.
const TEARDOWN: Duration = Duration::from_millis(1000);

/// A container. It gets a token that stands for SIGTERM, and returns its exit code.
pub type Program = Arc<dyn Fn(CancellationToken) -> BoxFuture<'static, Result<i32>> + Send + Sync>;

pub fn program<Run>(run: impl Fn(CancellationToken) -> Run + Send + Sync + 'static) -> Program
where
    Run: Future<Output = Result<i32>> + Send + 'static,
{
    Arc::new(move |terminated| Box::pin(run(terminated)))
}

/// A container that does nothing.
pub fn idle() -> Program {
    program(async |terminated: CancellationToken| {
        terminated.cancelled().await;
        Ok(TERMINATED)
    })
}

/// A container that runs the fixture app.
pub fn streams(app: &App) -> Program {
    let app = app.clone();
    program(move |terminated| {
        let app = app.clone();
        async move {
            let instance = app.start().await?;
            terminated.cancelled().await;
            instance.stop().await.map(|()| TERMINATED)
        }
    })
}

/// A workload that Causey may scale. Its containers end when this is dropped.
pub struct Workload {
    object: Object,
    starts: Arc<AtomicUsize>,
    _controller: AbortOnDropHandle<()>,
}

#[derive(Clone)]
struct Object {
    namespace: Namespace,
    kind: &'static str,
    plural: String,
    name: String,
}

impl Workload {
    /// Applies a `Deployment` or `StatefulSet` and starts acting on it.
    pub async fn deploy(
        namespace: &Namespace,
        kind: &'static str,
        name: &str,
        replicas: usize,
        program: Program,
    ) -> Result<Self> {
        let object =
            Object { namespace: namespace.clone(), kind, plural: kind.to_lowercase() + "s", name: name.to_owned() };
        let manifest = json!({
            "apiVersion": "apps/v1",
            "kind": kind,
            "metadata": {"name": name, "annotations": {"causey.dev/allow-scaling": "true"}},
            "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": object.template()},
        });
        namespace.request(Method::POST, &object.plural, "", Some(manifest)).await?;
        let starts = Arc::<AtomicUsize>::default();
        let controller = tokio::spawn(object.clone().control(program, starts.clone()));
        Ok(Self { object, starts, _controller: AbortOnDropHandle::new(controller) })
    }

    /// Its `workloadRef` in a Migration.
    pub fn reference(&self) -> Value {
        json!({"kind": self.object.kind, "name": self.object.name})
    }

    /// `spec.replicas`.
    pub async fn replicas(&self) -> Result<usize> {
        Ok(self.object.read().await?.0)
    }

    /// How many containers it has ever started.
    pub fn starts(&self) -> usize {
        self.starts.load(Ordering::SeqCst)
    }

    /// `kubectl scale`.
    pub async fn scale(&self, replicas: usize) -> Result<()> {
        let Object { namespace, plural, name, .. } = &self.object;
        namespace.kubectl(&["scale", plural, name, "--replicas", &replicas.to_string()]).await?.success().map(drop)
    }

    /// Waits until exactly this many of its Pods exist, terminating ones included.
    pub async fn until_pods(&self, count: usize) -> Result<()> {
        let Object { namespace, name, .. } = &self.object;
        eventually(&format!("{name} has {count} pods"), async || {
            let pods = namespace.list("pods").await?;
            let own = pods.iter().filter(|pod| pod["metadata"]["labels"]["app"] == **name).count();
            ensure!(own == count, "it has {own}");
            Ok(())
        })
        .await
    }
}

impl Object {
    fn template(&self) -> Value {
        json!({"metadata": {"labels": {"app": self.name}}, "spec": {"containers": [{"name": "app", "image": "fixture"}]}})
    }

    /// The wanted replicas, and the generation.
    async fn read(&self) -> Result<(usize, i64)> {
        let object = self.namespace.get(&self.plural, &self.name).await?;
        let generation = object["metadata"]["generation"].as_i64().context("no generation")?;
        Ok((serde_json::from_value(object["spec"]["replicas"].clone())?, generation))
    }

    async fn control(self, program: Program, starts: Arc<AtomicUsize>) {
        let mut pods = Pods::default();
        loop {
            if let Err(problem) = self.reconcile(&mut pods, &program, &starts).await {
                eprintln!("the controller of {} retries: {problem:#}", self.name);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn reconcile(&self, pods: &mut Pods, program: &Program, starts: &AtomicUsize) -> Result<()> {
        while let Some(ended) = pods.containers.try_join_next() {
            ended??;
        }
        let (wanted, generation) = self.read().await?;
        while let Some((pod, terminate)) = pods.live.get(wanted..).and_then(<[_]>::last) {
            self.namespace.request(Method::DELETE, "pods", pod, None).await?;
            terminate.cancel();
            pods.live.pop();
        }
        while pods.live.len() < wanted {
            let (pod, terminate) = (unique(&self.name), CancellationToken::new());
            starts.fetch_add(1, Ordering::SeqCst);
            self.create_pod(&pod).await?;
            pods.containers.spawn(self.clone().supervise(pod.clone(), program(terminate.clone())));
            pods.live.push((pod, terminate));
        }
        // As in Kubernetes, a terminating Pod no longer counts, although its container still runs.
        let live = pods.live.len();
        let status = json!({"observedGeneration": generation, "replicas": live, "readyReplicas": live, "availableReplicas": live});
        if status != pods.reported {
            let path = format!("{}/status", self.name);
            self.namespace.request(Method::PATCH, &self.plural, &path, Some(json!({"status": status}))).await?;
            pods.reported = status;
        }
        Ok(())
    }

    async fn create_pod(&self, name: &str) -> Result<()> {
        let mut pod = self.template();
        pod["metadata"]["name"] = json!(name);
        // Only a Pod that has a node is deleted gracefully.
        pod["spec"]["nodeName"] = json!("stand-in");
        self.namespace.request(Method::POST, "pods", "", Some(pod)).await?;
        self.report(name, "Running", json!({"running": {}})).await
    }

    async fn supervise(self, pod: String, container: BoxFuture<'static, Result<i32>>) -> Result<()> {
        let code = container.await.unwrap_or_else(|problem| {
            eprintln!("the container of {pod} failed: {problem:#}");
            1
        });
        self.report(&pod, if code == 0 { "Succeeded" } else { "Failed" }, json!({"terminated": {"exitCode": code}}))
            .await?;
        tokio::time::sleep(TEARDOWN).await;
        self.namespace.request(Method::DELETE, "pods", &pod, Some(json!({"gracePeriodSeconds": 0}))).await.map(drop)
    }

    async fn report(&self, pod: &str, phase: &str, state: Value) -> Result<()> {
        let container = json!({"name": "app", "image": "fixture", "ready": phase == "Running", "state": state});
        let status = json!({"status": {"phase": phase, "containerStatuses": [container]}});
        self.namespace.request(Method::PATCH, "pods", &format!("{pod}/status"), Some(status)).await.map(drop)
    }
}

#[derive(Default)]
struct Pods {
    /// Each Pod's name, and what terminates it.
    live: Vec<(String, CancellationToken)>,
    containers: JoinSet<Result<()>>,
    reported: Value,
}
