//! The checks that follow each observation, not each plan.

use crate::api::migration::DesiredState;
use crate::api::migration_status::{Check, Outcome};
use crate::migration::checks::{Faults, counted, listed};
use crate::migration::scene::Scene;

/// Until these pass, the source's state can still change.
pub fn source_stop(scene: &Scene) -> Vec<Check> {
    let id = scene.config.spec.source.group();
    let mut stopped = Faults::of("SourceStopped");
    let remedy = "stop the app, or set desiredState: Synced to copy while it runs";
    if let Some(group) = scene.groups.source.group.as_ref().filter(|group| !group.is_empty()) {
        let members = counted(group.members, "member");
        stopped.add(Outcome::Waiting, format!("group {id} still has {members}, so its state can still change"), remedy);
    } else if let Some(workload) = scene.config.source.as_ref().filter(|workload| !workload.gone) {
        stopped.add(
            Outcome::Waiting,
            format!("{} still has replicas or pods, so it may join its group again", workload.name),
            remedy,
        );
    }
    let is_running = stopped.is_found();

    let mut settled = Faults::of("NoOpenTransaction");
    if let Some(place) = scene.open_transaction().filter(|_| !is_running) {
        let remedy = "wait until the broker aborts it, after the app's transaction.timeout.ms";
        settled.add(Outcome::Waiting, format!("a transaction is open on {place}, so the state is not final"), remedy);
    }
    let none = if is_running { "this is checked once the source has stopped" } else { "none is open" };
    vec![stopped.or(format!("group {id} is empty")), settled.or(none)]
}

pub fn workloads(scene: &Scene) -> Vec<Check> {
    let (config, mut checks) = (&scene.config, Vec::new());
    let workloads = || config.source.iter().chain(&config.target);
    if workloads().next().is_some() && !scene.plan.recalled {
        let result =
            if config.spec.desired_state >= DesiredState::CutOver { Outcome::Failed } else { Outcome::Warning };
        let mut faults = Faults::of("Workloads");
        for obstacle in workloads().filter_map(|workload| workload.obstacle.as_ref()) {
            faults.add(result, obstacle, "mend that before CutOver, or remove the workloadRef and scale it yourself");
        }
        checks.push(faults.or(format!("Causey may scale {}", listed(workloads().map(|workload| &workload.name)))));
    }
    checks.extend(scene.facts.unclean.as_ref().filter(|_| !scene.plan.recalled).map(|crash| {
        let what = format!("{crash}, so the state may be ahead of the offsets and count records twice");
        Check::failed(
            "CleanShutdown",
            what,
            "start the source again and stop it cleanly; it may need a longer grace period",
        )
    }));
    checks
}
