//! Observes and scales the Deployments and StatefulSets that a Migration names.

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams};
use kube::core::Selector;
use kube::{Api, ResourceExt};
use serde_json::json;

use super::scope::Scope;
use crate::api::migration::{ALLOW_SCALING, Migration, WorkloadKind, WorkloadRef};
use crate::migration::Workload;

/// A JVM that a signal ends reports 128 plus the signal's number, even after its shutdown hooks have run.
const CLEAN_EXITS: [i32; 3] = [0, 130, 143];

pub struct Seen {
    pub workload: Workload,
    api: Api<DynamicObject>,
    name: String,
    version: Option<String>,
}

pub async fn observe(scope: &Scope, owner: &Migration, reference: Option<&WorkloadRef>) -> kube::Result<Option<Seen>> {
    let Some(WorkloadRef { kind, name, .. }) = reference else { return Ok(None) };
    let resource = match kind {
        WorkloadKind::Deployment => ApiResource::erase::<Deployment>(&()),
        WorkloadKind::StatefulSet => ApiResource::erase::<StatefulSet>(&()),
    };
    let api = Api::namespaced_with(scope.client.clone(), &owner.namespace().unwrap_or_default(), &resource);
    let title = format!("{kind:?} {name}");
    let Some(object): Option<DynamicObject> = api.get_opt(name).await? else {
        let workload = Workload {
            gone: true,
            obstacle: Some(format!("{title} does not exist")),
            name: title,
            ..Workload::default()
        };
        return Ok(Some(Seen { workload, api, name: name.clone(), version: None }));
    };

    let (spec, status) = (&object.data["spec"], &object.data["status"]);
    let replicas = spec["replicas"].as_i64().unwrap_or(1) as i32;
    let selector = serde_json::from_value::<LabelSelector>(spec["selector"].clone())
        .ok()
        .and_then(|all| Selector::try_from(all).ok());
    // Status stops counting a pod as soon as it is told to end, and it may then still write for a long while.
    let pods = match selector.filter(|_| replicas == 0) {
        Some(selector) => scope.beside::<Pod>(owner).list(&ListParams::default().labels_from(&selector)).await?.items,
        None => Vec::new(),
    };
    let has_caught_up =
        status["observedGeneration"].as_i64().is_none_or(|seen| Some(seen) >= object.metadata.generation);
    let is_allowed = object.annotations().get(ALLOW_SCALING).is_some_and(|value| value == "true");
    let workload = Workload {
        replicas,
        gone: replicas == 0
            && has_caught_up
            && status["replicas"].as_i64().unwrap_or(0) == 0
            && pods.iter().all(has_ended),
        obstacle: (!is_allowed).then(|| format!("{title} lacks the annotation {ALLOW_SCALING}: \"true\"")),
        crash: pods.iter().find_map(crash),
        name: title,
    };
    Ok(Some(Seen { workload, api, name: name.clone(), version: object.resource_version() }))
}

impl Seen {
    /// Refused if the workload has changed since it was observed.
    pub async fn scale(&self, replicas: i32) -> kube::Result<()> {
        tracing::info!(replicas, "scaling {}", self.workload.name);
        let patch = json!({"metadata": {"resourceVersion": self.version}, "spec": {"replicas": replicas}});
        self.api.patch_scale(&self.name, &PatchParams::default(), &Patch::Merge(patch)).await.map(drop)
    }
}

pub fn has_ended(pod: &Pod) -> bool {
    matches!(pod.status.as_ref().and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed"))
}

fn crash(pod: &Pod) -> Option<String> {
    // A pod that was evicted long ago lingers with a reason, and says nothing of this shutdown.
    let status =
        pod.status.as_ref().filter(|status| status.reason.is_none() || pod.metadata.deletion_timestamp.is_some())?;
    status.container_statuses.iter().flatten().find_map(|container| {
        let state = container.state.as_ref()?;
        let state = if state.waiting.is_some() { container.last_state.as_ref()? } else { state };
        let code = Some(state.terminated.as_ref()?.exit_code).filter(|code| !CLEAN_EXITS.contains(code))?;
        Some(format!("container {} of pod {} ended with status {code}", container.name, pod.name_any()))
    })
}
