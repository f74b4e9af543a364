//! What the tasks that tend worker pods share: one watch of all those pods, and how to reach them.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1::{Container, Pod, PodSpec, PodStatus};
use kube::api::ObjectMeta;
use kube::runtime::reflector::{self, Store};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{Semaphore, watch};

use super::manifests::STATUS_PORT_NAME;
use super::{Order, WORKER_LABEL};
use crate::api::pod::PodOptions;

const CALL_TIMEOUT: Duration = Duration::from_secs(3);
/// Each request in flight holds a TLS connection to the API server, and those take most of the operator's memory.
const CONCURRENT_CHANGES: usize = 8;

/// What whoever installs the operator sets for every worker pod.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct PodDefaults {
    pub image_pull_policy: Option<String>,
    pub image_pull_secrets: Vec<Value>,
    /// A resource's own `pod` replaces each of its fields.
    pub pod: PodOptions,
}

pub struct Fleet {
    pub(super) client: Client,
    pub(super) image: String,
    pub(super) defaults: PodDefaults,
    pub(super) http: reqwest::Client,
    pub(super) turns: Semaphore,
    pods: Store<Pod>,
    listed: watch::Receiver<bool>,
}

impl Fleet {
    /// Also gives the watch, which the caller must run.
    pub fn new(api: Api<Pod>, image: String, defaults: PodDefaults) -> (Arc<Self>, impl Stream<Item = ()>) {
        let ((pods, writer), (list, listed)) = (reflector::store(), watch::channel(false));
        let http = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        let http = http.tls_certs_only([]).timeout(CALL_TIMEOUT).build().expect("it loads no certificate");
        let (client, turns) = (api.clone().into_client(), Semaphore::new(CONCURRENT_CHANGES));
        let config = watcher::Config::default().labels(WORKER_LABEL).page_size(50);
        let events =
            watcher(api, config).default_backoff().modify(trim).reflect(writer).map(move |event| match event {
                Ok(watcher::Event::InitDone) => drop(list.send_replace(true)),
                Ok(_) => {}
                Err(error) => tracing::warn!(%error, "cannot watch worker pods"),
            });
        (Arc::new(Self { client, image, defaults, http, turns, pods, listed }), events)
    }

    /// An order's pods that have not ended, the oldest first.
    pub(super) async fn pods(&self, order: &Order) -> Vec<Arc<Pod>> {
        self.listed.clone().wait_for(|listed| *listed).await.ok();
        let mut pods = self.pods.state_filter(|pod| {
            pod.labels().get(WORKER_LABEL) == Some(&order.name)
                && pod.metadata.namespace.as_ref() == Some(&order.namespace)
                && !crate::controller::workloads::has_ended(pod)
        });
        pods.sort_by_cached_key(|pod| (pod.creation_timestamp(), pod.name_any()));
        pods
    }
}

/// Keeps only what is read below, since there may be thousands.
fn trim(pod: &mut Pod) {
    let Pod {
        metadata: ObjectMeta { name, namespace, creation_timestamp, deletion_timestamp, labels, .. },
        spec,
        status,
    } = std::mem::take(pod);
    let labels = Some(labels.into_iter().flatten().filter(|(key, _)| key == WORKER_LABEL).collect());
    let containers = spec.into_iter().flat_map(|spec| spec.containers);
    let containers = containers.map(|container| Container { ports: container.ports, ..Default::default() }).collect();
    let status = status.unwrap_or_default();
    *pod = Pod {
        metadata: ObjectMeta { name, namespace, creation_timestamp, deletion_timestamp, labels, ..Default::default() },
        spec: Some(PodSpec { containers, ..Default::default() }),
        status: Some(PodStatus {
            message: hindrance(&status),
            phase: status.phase,
            pod_ip: status.pod_ip,
            ..Default::default()
        }),
    };
}

/// Why Kubernetes is not running a pod.
fn hindrance(status: &PodStatus) -> Option<String> {
    let mut conditions = status.conditions.iter().flatten();
    let unscheduled = conditions.find(|condition| condition.type_ == "PodScheduled" && condition.status == "False");
    unscheduled.and_then(|condition| condition.message.clone()).or_else(|| {
        status.container_statuses.iter().flatten().find_map(|container| {
            let waiting = container.state.as_ref()?.waiting.as_ref()?;
            let last_end = container.last_state.as_ref().and_then(|state| state.terminated.as_ref()?.reason.as_ref());
            let words = [waiting.reason.as_ref(), last_end.or(waiting.message.as_ref())];
            Some(words.into_iter().flatten().cloned().collect::<Vec<_>>().join(": "))
        })
    })
}

/// Where a pod answers, or else why it does not.
pub fn address(pod: &Pod) -> Result<SocketAddr, String> {
    let status = pod.status.as_ref();
    if let Some(why) = status.and_then(|status| status.message.clone()) {
        return Err(why);
    }
    let mut ports = pod.spec.iter().flat_map(|spec| &spec.containers).flat_map(|one| one.ports.iter().flatten());
    let port = ports.find(|port| port.name.as_deref() == Some(STATUS_PORT_NAME));
    let host = status.and_then(|status| status.pod_ip.as_ref()?.parse().ok());
    let address = host.zip(port).map(|(host, port)| SocketAddr::new(host, port.container_port as u16));
    address.ok_or_else(|| "it has not started".into())
}
