//! Writes a resource's Secret, Job or Deployment, and Service, but only those that are not as they should be.

use std::collections::BTreeSet;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Pod, Secret, Service};
use kube::api::{ApiResource, DeleteParams, DynamicObject, Patch, PatchParams};
use kube::{Api, Resource, ResourceExt};
use serde_json::{Value, json};
use uuid::Uuid;

use super::fleet::Fleet;
use super::wire::KEY_FILE;
use super::{Order, WORKER_LABEL, Work, digest, manifests};
use crate::api::status::Health;
use crate::controller::engine::Exposure;

const APPLIED: &str = "causey.dev/applied";
const NUDGED: &str = "causey.dev/reloaded-at";

/// One of a resource's objects, as it was found.
struct Child<'a> {
    api: Api<DynamicObject>,
    resource: ApiResource,
    name: &'a str,
    found: Option<DynamicObject>,
}

impl<'a> Child<'a> {
    async fn find<K: Resource<DynamicType = ()>>(fleet: &Fleet, order: &'a Order) -> Result<Self, Health> {
        let resource = ApiResource::erase::<K>(&());
        let api = Api::namespaced_with(fleet.client.clone(), &order.namespace, &resource);
        let mut child = Self { api, resource, name: &order.name, found: None };
        child.found = child.api.get_opt(child.name).await.map_err(|error| child.failure(error))?;
        Ok(child)
    }

    /// The label outlasts a restore from backup, which an owner reference does not.
    fn is_foreign(&self) -> bool {
        self.found.as_ref().is_some_and(|found| found.labels().get(WORKER_LABEL).is_none_or(|name| name != self.name))
    }

    fn field(&self, pointer: &str) -> Option<&Value> {
        self.found.as_ref()?.data.pointer(pointer)
    }

    fn matches(&self, manifest: &Value) -> bool {
        let applied = self.found.as_ref().and_then(|found| found.annotations().get(APPLIED));
        let is_untouched = |pointer| manifest.pointer(pointer).is_none_or(|value| self.field(pointer) == Some(value));
        applied == Some(&digest(&manifest.to_string())) && is_untouched("/spec/replicas") && is_untouched("/data")
    }

    async fn apply(&self, mut manifest: Value) -> Result<(), Health> {
        let (kind, name) = (&self.resource.kind, self.name);
        if self.is_foreign() {
            let message = format!("{kind} {name} exists and is not Causey's; delete it, or rename this resource");
            return Err(Health::stalled("NameTaken", message));
        }
        if self.matches(&manifest) {
            return Ok(());
        }
        manifest["metadata"]["annotations"][APPLIED] = json!(digest(&manifest.to_string()));
        (manifest["apiVersion"], manifest["kind"]) = (json!(self.resource.api_version), json!(kind));
        let applied = self.api.patch(name, &PatchParams::apply("causey").force(), &Patch::Apply(manifest)).await;
        applied.map(drop).map_err(|error| self.failure(error))
    }

    async fn delete(&mut self) -> Result<(), Health> {
        if self.found.is_some() && !self.is_foreign() {
            self.api.delete(self.name, &DeleteParams::background()).await.map_err(|error| self.failure(error))?;
            self.found = None;
        }
        Ok(())
    }

    fn failure(&self, error: kube::Error) -> Health {
        let subject = format!("{} {}", self.resource.kind, self.name);
        match error {
            kube::Error::Api(status) if matches!(status.code, 400 | 403 | 413 | 422) => {
                Health::stalled("WorkerRefused", format!("the API server refuses {subject}: {}", status.message))
            }
            error => Health::reconciling("WaitingForKubernetes", format!("cannot read or write {subject}: {error}")),
        }
    }
}

/// Returns the key that the pods have.
pub async fn start(fleet: &Fleet, order: &Order, work: &Work) -> Result<String, Health> {
    let _turn = fleet.turns.acquire().await;
    let secret = Child::find::<Secret>(fleet, order).await?;
    let key = secret.field(&format!("/data/{KEY_FILE}")).and_then(|key| BASE64_STANDARD.decode(key.as_str()?).ok());
    let key = key.and_then(|key| String::from_utf8(key).ok());
    let key = key.unwrap_or_else(|| format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple()));
    secret.apply(manifests::secret(order, &work.brief, &key)).await?;

    if work.shape.replicas.is_some() {
        let deployment = Child::find::<Deployment>(fleet, order).await?;
        deployment.apply(manifests::deployment(order, &work.shape, fleet)).await?;
    } else {
        let (mut job, manifest) = (Child::find::<Job>(fleet, order).await?, manifests::job(order, &work.shape, fleet));
        let mut conditions = job.field("/status/conditions").and_then(Value::as_array).into_iter().flatten();
        let has_ended = conditions.any(|one| matches!(one["type"].as_str(), Some("Complete" | "Failed")));
        // A Job's pod cannot be changed, nor can a Job start again.
        if has_ended || !job.matches(&manifest) {
            job.delete().await?;
        }
        job.apply(manifest).await?;
    }
    Ok(key)
}

pub async fn expose(fleet: &Fleet, order: &Order, exposure: &Exposure, ports: &BTreeSet<u16>) -> Result<(), Health> {
    let _turn = fleet.turns.acquire().await;
    Child::find::<Service>(fleet, order).await?.apply(manifests::service(order, exposure, ports)).await
}

/// The Service stays, since a load balancer's address would not come back.
pub async fn stop(fleet: &Fleet, order: &Order) -> Result<(), Health> {
    let _turn = fleet.turns.acquire().await;
    Child::find::<Job>(fleet, order).await?.delete().await?;
    Child::find::<Deployment>(fleet, order).await?.delete().await?;
    Child::find::<Secret>(fleet, order).await?.delete().await
}

/// The kubelet refreshes a mounted Secret about once a minute, but at once when the pod changes.
pub async fn nudge(fleet: &Fleet, order: &Order, pod: &str) {
    let _turn = fleet.turns.acquire().await;
    let patch = Patch::Merge(json!({"metadata": {"annotations": {NUDGED: jiff::Timestamp::now()}}}));
    let pods = Api::<Pod>::namespaced(fleet.client.clone(), &order.namespace);
    if let Err(error) = pods.patch_metadata(pod, &PatchParams::default(), &patch).await {
        tracing::debug!(pod, %error, "cannot hasten a reload");
    }
}
