//! The one place that writes status and Events.

use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::runtime::events::{Event, EventType, Recorder};
use kube::runtime::reflector::ObjectRef;
use kube::{Client, ResourceExt};

use super::scope::{Kind, Scope};
use crate::api::status::{Finding, Health, Observed, State, Status};
use crate::kafka::secrets::Unresolved;

/// The API server takes no longer note in an Event.
const MESSAGE_BYTES: usize = 1024;
/// How often a resource looks again for a Secret that it lacks.
pub const SECRET_RECHECK: Duration = Duration::from_secs(3);

/// What a reconcile found.
pub struct Verdict<S> {
    /// Its conditions and generation are filled in when it is published.
    pub status: S,
    pub health: Health,
    /// The kind's own conditions. `None` keeps those that it has.
    pub findings: Option<Vec<Finding>>,
    /// When to look again at what no watch covers, such as Secrets.
    pub recheck: Duration,
}

impl<S: Status> Verdict<S> {
    pub fn new(status: S, health: Health) -> Self {
        Self { status, health, findings: None, recheck: Duration::from_secs(30) }
    }

    /// Leaves all but the health as it is.
    pub fn keeping(object: &impl Kind<Status = S>, health: Health) -> Self {
        Self::new(object.status().cloned().unwrap_or_default(), health)
    }

    /// A reference that leads nowhere. What it names may be applied at any moment.
    pub fn unresolved(object: &impl Kind<Status = S>, why: Unresolved) -> Self {
        Self { recheck: SECRET_RECHECK, ..Self::keeping(object, Health::stalled("InvalidConfiguration", why)) }
    }
}

/// Whether the object's status speaks of its current spec.
pub fn is_observed<K: Kind>(object: &K) -> bool {
    object.status().cloned().map(|mut status| status.observed().observed_generation) == object.meta().generation
}

/// Writes the status unless it is unchanged, and an Event for each condition whose state or reason changed.
pub async fn publish<K: Kind>(scope: &Scope, object: &K, verdict: Verdict<K::Status>) -> kube::Result<()> {
    let Verdict { mut status, health, findings, .. } = verdict;
    let mut old = object.status().cloned().unwrap_or_default();
    let generation = object.meta().generation.unwrap_or_default();
    let conditions = conditions(&old.observed().conditions, &health, findings, generation);
    *status.observed() = Observed { observed_generation: generation, conditions: conditions.clone() };
    if status == old {
        return Ok(());
    }
    let mut updated = object.clone();
    *updated.status_mut() = Some(status);
    // It carries the resource version, so a verdict on a stale object is refused.
    scope.beside::<K>(object).replace_status(&object.name_any(), &PostParams::default(), &updated).await?;

    let before = &old.observed().conditions;
    for condition in conditions.into_iter().filter(|new| !MIRRORS.contains(&new.type_.as_str())) {
        let same = |old: &Condition| {
            (&old.type_, &old.status, &old.reason) == (&condition.type_, &condition.status, &condition.reason)
        };
        if !before.iter().any(same) {
            announce(scope, object, condition, health.state);
        }
    }
    Ok(())
}

/// The conditions that repeat `Ready`'s reason while they are true.
const MIRRORS: [&str; 2] = ["Reconciling", "Stalled"];

fn conditions(old: &[Condition], health: &Health, findings: Option<Vec<Finding>>, generation: i64) -> Vec<Condition> {
    let of_health = |name, holds| Finding::new(name, Some(holds), &health.reason, &health.message);
    let mut all = vec![of_health("Ready", health.state == State::Ready)];
    match health.state {
        State::Reconciling => all.push(of_health("Reconciling", true)),
        State::Stalled => all.push(of_health("Stalled", true)),
        State::Ready | State::Suspended => {}
    }
    let is_own = |condition: &&Condition| condition.type_ != "Ready" && !MIRRORS.contains(&condition.type_.as_str());
    let kept: Vec<Condition> = old.iter().filter(is_own).filter(|_| findings.is_none()).cloned().collect();
    let dated = all.into_iter().chain(findings.into_iter().flatten()).map(|finding| {
        let status = finding.holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let unchanged = old.iter().find(|old| old.type_ == finding.name && old.status == status);
        Condition {
            last_transition_time: unchanged
                .map_or_else(|| Time(Timestamp::now()), |old| old.last_transition_time.clone()),
            observed_generation: Some(generation),
            status: status.to_owned(),
            type_: finding.name,
            reason: finding.reason,
            message: shortened(finding.message),
        }
    });
    dated.chain(kept).collect()
}

fn announce<K: Kind>(scope: &Scope, object: &K, condition: Condition, state: State) {
    let Condition { type_, status, reason, message, .. } = condition;
    tracing::info!(object = %ObjectRef::from_obj(object), reason, detail = ?message, "{type_} is {status}");
    let kind = if state == State::Stalled && type_ == "Ready" { EventType::Warning } else { EventType::Normal };
    tell(&scope.client, object.object_ref(&()), kind, type_, reason, message);
}

/// Events are best effort, so nothing waits for them.
pub fn tell(client: &Client, about: ObjectReference, type_: EventType, action: String, reason: String, note: String) {
    let event = Event { type_, reason, note: Some(shortened(note)), action, secondary: None };
    let recorder = Recorder::new(client.clone(), "causey".into());
    tokio::spawn(async move {
        if let Err(error) = recorder.publish(&event, &about).await {
            tracing::debug!(%error, "cannot publish an Event");
        }
    });
}

fn shortened(mut message: String) -> String {
    message.truncate(message.floor_char_boundary(MESSAGE_BYTES));
    message
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stalled_and_reconciling_appear_only_while_true_and_times_hold_still() {
        let names = |all: &[Condition]| all.iter().map(|c| format!("{}={}", c.type_, c.status)).collect::<Vec<_>>();
        let own = Finding::new("Verified", None, "Waiting", "");
        let first = conditions(&[], &Health::reconciling("Copying", ""), Some(vec![own]), 1);
        assert_eq!(names(&first), ["Ready=False", "Reconciling=True", "Verified=Unknown"]);
        let second = conditions(&first, &Health::stalled("Broken", ""), None, 2);
        assert_eq!(names(&second), ["Ready=False", "Stalled=True", "Verified=Unknown"]);
        assert_eq!(second[0].last_transition_time, first[0].last_transition_time);
        assert_eq!(names(&conditions(&second, &Health::ready("Done", ""), Some(vec![]), 2)), ["Ready=True"]);
    }
}
