//! Puts an observation and the next step into words.

mod health;

use serde::{Deserialize, Serialize};

use self::health::health;
use super::checks::{counted, worst};
use super::error::Error;
use super::journal::Ending;
use super::scene::Scene;
use super::step::{Cutover, Hold, Seeds, Situation, Stage, Step};
use super::translate::flow::distance;
use super::{Side, plan};
use crate::api::migration::DesiredState;
use crate::api::migration_status::{Line, MigrationStatus, Outcome, Phase, RollbackLine, StoreProgress};
use crate::api::status::{Finding, Health};

/// Keeps status far below the size that etcd takes.
const MOST_STORES: usize = 500;
const MOST_OFFSETS: usize = 5000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub health: Health,
    /// Both are absent until Kafka has been observed.
    pub status: Option<MigrationStatus>,
    pub findings: Option<Vec<Finding>>,
    /// The replicas that a workload is to have.
    pub scale: Option<(Side, i32)>,
}

impl Report {
    pub(super) fn of(scene: &Scene, step: Step) -> Self {
        let s = scene.situation();
        let mut checks = scene.standing_checks();
        if !scene.plan.recalled {
            checks.splice(0..0, plan::live::source_stop(scene));
            let unseen: Vec<_> = scene
                .facts
                .verified
                .iter()
                .flatten()
                .filter(|old| checks.iter().all(|new| new.name != old.name))
                .cloned()
                .collect();
            checks.extend(unseen);
        }
        let status = MigrationStatus {
            phase: phase(&s, step),
            checks,
            stores: stores(scene),
            rollback_line: rollback_line(scene, &s, step),
            ..Default::default()
        };
        let scale = match step {
            Step::Stop(side) => Some((side, 0)),
            Step::Start(side) => Some((side, replicas(scene, side))),
            _ => None,
        };
        let obstacle = scale.and_then(|(side, _)| scene.config.workload(side)?.obstacle.as_ref());
        Self {
            health: obstacle
                .map_or_else(|| health(scene, &s, step, status.phase), |why| Health::stalled("CannotScale", why)),
            findings: Some(findings(scene, &s, &status)),
            status: Some(status),
            scale: scale.filter(|_| obstacle.is_none()),
        }
    }

    pub(super) fn show_failure(&mut self, error: Error) {
        (self.health, self.scale) = (error.health(), None);
        if let (Error::Verification(check), Some(status)) = (error, &mut self.status) {
            for finding in self.findings.iter_mut().flatten().filter(|finding| finding.name == "Verified") {
                *finding = Finding::new("Verified", Some(false), "VerificationFailed", &check);
            }
            status.checks.retain(|old| old.name != check.name);
            status.checks.push(check);
        }
    }
}

fn replicas(scene: &Scene, side: Side) -> i32 {
    let before_rollback = match (side, &scene.facts.ending) {
        (Side::Target, Some(Ending::StoppingTarget { replicas })) => Some(*replicas),
        _ => None,
    };
    let reference = if side == Side::Source {
        &scene.config.spec.source.workload_ref
    } else {
        &scene.config.spec.target.workload_ref
    };
    before_rollback
        .or(reference.as_ref().and_then(|reference| reference.replicas))
        .or(scene.facts.source_replicas)
        .unwrap_or(1)
}

fn phase(s: &Situation, step: Step) -> Phase {
    match s.stage {
        Stage::RolledBack => Phase::RolledBack,
        Stage::Retired => Phase::Retired,
        Stage::Retiring => Phase::Retiring,
        Stage::StoppingTarget { .. } | Stage::Removing | Stage::RestartingSource => Phase::RollingBack,
        Stage::Forward if !s.begun && s.desired == DesiredState::RolledBack => Phase::RolledBack,
        Stage::Forward if !s.begun && (s.plan == Outcome::Failed || s.rival) => Phase::Planning,
        Stage::Forward if !s.begun => Phase::Planned,
        Stage::Forward => match s.cutover {
            Cutover::Done => Phase::CutOver,
            Cutover::Running { .. } if s.verified => Phase::CuttingOver,
            _ if s.verified && step == Step::Wait(Hold::TargetToJoin) => Phase::CuttingOver,
            _ if s.verified => Phase::Verified,
            _ if step == Step::Seed => Phase::Seeding,
            _ if matches!(step, Step::Verify | Step::Reread) => Phase::Verifying,
            _ => Phase::Translating,
        },
    }
}

fn findings(scene: &Scene, s: &Situation, status: &MigrationStatus) -> Vec<Finding> {
    let finding = |name: &str, holds: bool, yes: String, no: String| {
        Finding::new(
            name,
            Some(holds),
            &if holds { name.to_owned() } else { format!("Not{name}") },
            if holds { yes } else { no },
        )
    };
    let or_failed = |check: Option<&_>| check.map(ToString::to_string).unwrap_or_default();
    let (standing, stop) = (scene.standing_checks(), plan::live::source_stop(scene));
    let is_stopped = s.source.is_stopped() && s.stage != Stage::RolledBack;
    let is_translated = s.verified
        || (s.sealed
            && scene.plan.is_whole()
            && !(s.copy.behind || s.copy.missing || s.copy.spoiled || s.source_moved));
    let records = counted(status.stores.iter().map(|store| store.records).sum::<i64>(), "record");
    let is_verified = s.verified
        && (s.line != Line::Open || !(s.source_moved || s.reshaped || s.source.is_running() || s.copy.spoiled));
    let mut all = vec![
        finding(
            "Planned",
            s.plan != Outcome::Failed && !s.rival,
            "no check has failed".into(),
            or_failed(worst(&standing).filter(|_| !s.rival)),
        ),
        finding(
            "SourceStopped",
            is_stopped,
            "its group is empty".into(),
            or_failed(worst(&stop).filter(|check| check.result > Outcome::Passed)),
        ),
        finding("Translated", is_translated, format!("{records} copied"), "the copy is not final".into()),
        finding(
            "Seeded",
            s.seeds == Seeds::Intact || (s.verified && s.seeds == Seeds::Due),
            "the target's offsets are committed".into(),
            "the target has no offsets".into(),
        ),
        finding(
            "Verified",
            is_verified,
            "the target holds what the source did".into(),
            "nothing has been verified".into(),
        ),
    ];
    all.extend(status.rollback_line.as_ref().map(|line| {
        let is_safe = (line.state != Line::AtRisk).then_some(line.state == Line::Open);
        Finding::new("RollbackSafe", is_safe, &format!("{:?}", line.state), &line.evidence)
    }));
    all
}

fn rollback_line(scene: &Scene, s: &Situation, step: Step) -> Option<RollbackLine> {
    let (facts, source) = (&scene.facts, scene.config.spec.source.group());
    let (mut state, mark) = facts.line();
    let mut evidence = mark.map_or("the target has never run", |mark| &mark.evidence);
    // Where the journal may not be written, status still tells the truth. Elsewhere it must not run ahead of the
    // journal, or a crash could take back what it has shown.
    if let Some((seen, what)) = scene.evidence.as_ref().filter(|(seen, _)| *seen > state && step != Step::MarkLine) {
        (state, evidence) = (*seen, what);
    }
    let free = format!(
        "removes {} and the seeded offsets, and {source} goes on where it stopped",
        counted(facts.copies.len(), "topic")
    );
    let rollback = match (s.stage, state) {
        (Stage::RolledBack, _) => "it is done".into(),
        (Stage::Retiring | Stage::Retired, _) => "it is no longer possible".into(),
        (_, Line::Open) => format!("it {free}"),
        (_, Line::AtRisk) => format!(
            "it stops the target and, unless that has committed by then, {free}; uncommitted output may be repeated"
        ),
        // The count changes with every commit, and status should not.
        (_, Line::Crossed) => {
            format!("it needs acceptDuplicates: {source} would process again all that the target has")
        }
    };
    let positions = facts.point.iter().flat_map(|point| point.positions.clone());
    let mut shown = 0;
    let bounded = positions.take_while(|(_, offsets)| {
        shown += offsets.len();
        shown <= MOST_OFFSETS
    });
    let since = mark.map(|mark| mark.at).or(facts.point.as_ref().map(|point| point.at)).map(|at| format!("{at:.0}"));
    (!s.rival).then(|| RollbackLine {
        state,
        rollback,
        since,
        evidence: evidence.to_owned(),
        consistency_point: bounded.collect(),
    })
}

fn stores(scene: &Scene) -> Vec<StoreProgress> {
    let jobs: Vec<_> = scene.jobs().collect();
    let planned = scene.missing().into_iter().map(|flow| StoreProgress {
        name: flow.name.clone(),
        target_topic: flow.target.name.clone(),
        lag: if flow.waits_for_stop() {
            0
        } else {
            distance(&scene.logs.starts[&flow.source.name], &scene.logs.stable[&flow.source.name])
        },
        ..StoreProgress::default()
    });
    let begun = scene.facts.copies.iter().map(|(topic, copy)| {
        let digest = copy.written.iter().fold(0u64, |all, digest| all.rotate_left(7) ^ digest.ordered);
        StoreProgress {
            name: copy.name.clone(),
            target_topic: topic.clone(),
            records: copy.written.iter().map(|digest| digest.records).sum(),
            offsets_copied: distance(&copy.origin, &copy.position),
            lag: jobs.iter().find(|job| job.target.name == *topic).map_or(0, |job| job.lag()),
            digest: Some(format!("{digest:016x}")),
            verified: copy.found == copy.written && copy.released.is_some(),
        }
    });
    let mut all: Vec<_> = begun.chain(planned).collect();
    all.sort_by(|a, b| a.target_topic.cmp(&b.target_topic));
    all.truncate(MOST_STORES);
    all
}
