//! A Migration in Kubernetes.

use std::ops::Deref;

use anyhow::{Context, Result, ensure};
use causey::api::migration_status::{Check, Line, MigrationStatus, Phase, RollbackLine, StoreProgress};
use serde::Deserialize;
use serde_json::{Value, json};

use super::manifest;
use crate::namespace::is_observed;
use crate::{Namespace, eventually};

pub struct Migration {
    pub namespace: Namespace,
    pub name: String,
}

impl Migration {
    pub async fn apply(namespace: &Namespace, name: &str, spec: &Value) -> Result<Self> {
        namespace.apply(manifest(name, spec)).await?;
        Ok(Self { namespace: namespace.clone(), name: name.to_owned() })
    }

    pub async fn change(&self, spec: Value) -> Result<()> {
        self.namespace.patch("migrations", &self.name, json!({"spec": spec})).await.map(drop)
    }

    pub async fn desire(&self, state: &str) -> Result<()> {
        self.change(json!({"desiredState": state})).await
    }

    pub async fn delete(&self) -> Result<()> {
        self.namespace.kubectl(&["delete", "migration", &self.name]).await?.success().map(drop)
    }

    /// Empties the status, as a restore from a backup does.
    pub async fn wipe_status(&self) -> Result<()> {
        let wipe =
            ["patch", "migration", &self.name, "--subresource=status", "--type=merge", "-p", r#"{"status":null}"#];
        self.namespace.kubectl(&wipe).await?.success().map(drop)
    }

    /// The status, or an error while it speaks of an earlier spec.
    pub async fn status(&self) -> Result<Status> {
        let mut object = self.namespace.get("migrations", &self.name).await?;
        ensure!(is_observed(&object), "the status is of an earlier spec: {}", object["status"]);
        Ok(serde_json::from_value(object["status"].take())?)
    }

    pub async fn until(&self, what: &str, holds: impl Fn(&Status) -> bool) -> Result<Status> {
        eventually(&format!("{}/{} {what}", self.namespace.name(), self.name), async || {
            let status = self.status().await?;
            ensure!(holds(&status), "{status}");
            Ok(status)
        })
        .await
    }

    /// Waits until the desired state is reached.
    pub async fn until_ready(&self) -> Result<Status> {
        self.until("is ready", |status| status.is("Ready", "True")).await
    }

    /// Sets the desired state and waits until it is reached.
    pub async fn reach(&self, state: &str) -> Result<Status> {
        self.desire(state).await?;
        self.until_ready().await
    }

    /// Waits until it is stalled for this reason, and returns the message.
    pub async fn until_stalled(&self, reason: &str) -> Result<String> {
        self.until_held("Stalled", reason).await
    }

    /// Waits until it is not ready, nor stalled, for this reason, and returns the message.
    pub async fn until_waiting(&self, reason: &str) -> Result<String> {
        self.until_held("Reconciling", reason).await
    }

    async fn until_held(&self, condition: &str, reason: &str) -> Result<String> {
        let holds = |status: &Status| status.is(condition, "True") && status.reason() == reason;
        Ok(self.until(&format!("is {condition}: {reason}"), holds).await?.message().to_owned())
    }

    pub async fn until_phase(&self, phase: Phase) -> Result<Status> {
        self.until(&format!("is {phase:?}"), |status| status.phase == phase).await
    }

    pub async fn until_line(&self, state: Line) -> Result<Status> {
        self.until(&format!("has the line {state:?}"), |status| status.line().is_ok_and(|line| line.state == state))
            .await
    }

    /// Waits for an Event about it whose reason or message holds this text.
    pub async fn until_event(&self, text: &str) -> Result<()> {
        eventually(&format!("an Event tells of {text}"), async || {
            let events = self.namespace.list("events").await?;
            let own = events.iter().filter(|event| event["involvedObject"]["name"] == *self.name);
            let told: Vec<_> = own.map(|event| format!("{} {}", event["reason"], event["message"])).collect();
            ensure!(told.iter().any(|event| event.contains(text)), "there are {told:#?}");
            Ok(())
        })
        .await
    }
}

#[derive(Debug, Deserialize)]
pub struct Status(MigrationStatus);

impl Status {
    /// Whether a condition is there with this status.
    pub fn is(&self, kind: &str, status: &str) -> bool {
        self.observed.conditions.iter().any(|condition| condition.type_ == kind && condition.status == status)
    }

    /// The reason of `Ready`.
    pub fn reason(&self) -> &str {
        self.observed.conditions.iter().find(|condition| condition.type_ == "Ready").map_or("", |ready| &ready.reason)
    }

    /// The message of `Ready`.
    pub fn message(&self) -> &str {
        self.observed.conditions.iter().find(|condition| condition.type_ == "Ready").map_or("", |ready| &ready.message)
    }

    pub fn check(&self, name: &str) -> Result<&Check> {
        self.checks.iter().find(|check| check.name == name).with_context(|| format!("no check {name} in {self}"))
    }

    pub fn store(&self, name: &str) -> Result<&StoreProgress> {
        self.stores.iter().find(|store| store.name == name).with_context(|| format!("no store {name} in {self}"))
    }

    pub fn line(&self) -> Result<&RollbackLine> {
        self.rollback_line.as_ref().with_context(|| format!("no rollback line in {self}"))
    }
}

impl Deref for Status {
    type Target = MigrationStatus;

    fn deref(&self) -> &MigrationStatus {
        &self.0
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let line = self.rollback_line.as_ref().map(|line| (line.state, &line.evidence));
        writeln!(out, "phase {:?}, {}: {}\nline {line:?}", self.phase, self.reason(), self.message())?;
        for check in self.checks.iter().filter(|check| check.remedy.is_some()) {
            writeln!(out, "{} {:?}: {}", check.name, check.result, check.message)?;
        }
        self.stores
            .iter()
            .try_for_each(|store| writeln!(out, "{}: {} records, lag {}", store.name, store.records, store.lag))
    }
}
