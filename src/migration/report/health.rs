//! Says what a migration is doing or waiting for, and what a person should do.

use crate::api::migration::DesiredState;
use crate::api::migration_status::{Line, Outcome, Phase};
use crate::api::status::Health;
use crate::migration::checks::{counted, listed, worst};
use crate::migration::journal::{self, Ending};
use crate::migration::scene::Scene;
use crate::migration::step::{Hold, Situation, Stage, Step};
use crate::migration::{line, target};

impl Hold {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Reached => "Reached",
            Self::CatchingUp => "Translating",
            Self::Checks => "WaitingForChecks",
            Self::SourceToStop => "WaitingForSourceToStop",
            Self::TargetToJoin => "WaitingForTargetToStart",
            Self::TargetToStop => "WaitingForTargetToStop",
            Self::LineToCross => "WaitingForTargetToCommit",
            Self::PlanFailed => "PlanFailed",
            Self::Rival => "AnotherMigration",
            Self::Final => "Final",
            Self::TargetTooEarly => "TargetStartedEarly",
            Self::BothRunning => "BothRunning",
            Self::SourceRanAgain => "SourceRanAgain",
            Self::CutoverGivenUp => "CutoverFailed",
            Self::RollbackRefused => "RollbackRefused",
        }
    }
}

pub fn health(scene: &Scene, s: &Situation, step: Step, phase: Phase) -> Health {
    let spec = &scene.config.spec;
    let (source, target) = (spec.source.group(), target::name(spec));
    let workload = |side| scene.config.workload(side).map_or("", |workload| &workload.name);
    let hold = match step {
        Step::Wait(hold) => hold,
        Step::Stop(side) => {
            return Health::reconciling(&format!("Stopping{side:?}"), format!("stopping {}", workload(side)));
        }
        Step::Start(side) => {
            return Health::reconciling(&format!("Starting{side:?}"), format!("starting {}", workload(side)));
        }
        // Following the source is part of waiting for it, and must not make the condition flap.
        Step::Copy | Step::ReadBack | Step::NoteWorkload if !s.sealed && scene.mood.caught_up => match s.desired {
            DesiredState::Synced => Hold::Reached,
            _ if s.plan == Outcome::Waiting => Hold::Checks,
            _ => Hold::SourceToStop,
        },
        Step::Seed if s.verified && s.desired <= DesiredState::Verified => Hold::Reached,
        _ => return Health::reconciling(&format!("{phase:?}"), format!("moving {source} to {target}")),
    };
    let worst = worst(&scene.standing_checks()).map(ToString::to_string).unwrap_or_default();
    let evidence = scene.facts.line().1.map(|mark| format!("{}, so ", mark.evidence)).unwrap_or_default();
    let wait = |message: String| Health::reconciling(hold.reason(), message);
    let stall = |message: String| Health::stalled(hold.reason(), message);
    match hold {
        Hold::Reached => Health::ready(&format!("{:?}", spec.desired_state), reached(scene, s, phase)),
        Hold::CatchingUp => wait(format!("moving {source} to {target}")),
        Hold::Checks => wait(worst),
        Hold::SourceToStop if s.source.replicas == Some(0) || !s.source.is_running() => {
            wait(format!("waiting for the last pods, members and transactions of {source} to end"))
        }
        Hold::SourceToStop => wait(format!("the copy has caught up; stop {source} cleanly, and the rest follows")),
        Hold::TargetToJoin if s.target.replicas.is_some() => wait(format!("waiting for {target} to join its group")),
        Hold::TargetToJoin => wait(format!("the copy is verified; {}", target::how_to_start(spec))),
        Hold::TargetToStop if s.target.replicas.is_some() => {
            wait(format!("waiting for the last pods, members and transactions of {target} to end"))
        }
        Hold::TargetToStop => wait(format!("{}, and the rest follows", target::how_to_stop(spec))),
        Hold::LineToCross => wait(format!("{source} is retired only once {target} has committed")),
        Hold::PlanFailed => stall(worst),
        Hold::Rival => stall(format!(
            "{source} already has a migration, to {}; roll that back first",
            scene.rival.as_deref().unwrap_or_default()
        )),
        Hold::Final if s.stage == Stage::Retired => {
            stall(format!("{source} is retired, so there is nothing to roll back to"))
        }
        Hold::Final => stall(format!(
            "the migration to {target} was rolled back, which is final; to try again, give the target a new name"
        )),
        Hold::TargetTooEarly if s.line == Line::Open => {
            stall(format!("{target} is starting before its state is verified; scale it to zero at once"))
        }
        Hold::TargetTooEarly => stall(format!(
            "{evidence}{target} has run before its state was verified; roll back, and migrate to a new name"
        )),
        Hold::BothRunning => {
            stall(format!("{source} and {target} are both running, so records are processed twice; stop one of them"))
        }
        Hold::SourceRanAgain => {
            let what = scene.source_movement().unwrap_or_else(|| format!("{source} is running again"));
            stall(format!(
                "{what} after {target} took over, so records may be repeated or missed; stop what did that, then roll back or retire"
            ))
        }
        Hold::CutoverGivenUp => {
            let why = if let Some(journal::Cutover::GivenUp { why, .. }) = &scene.facts.cutover { why } else { "" };
            let now = if s.source.is_running() { "runs" } else { "is stopped" };
            stall(format!(
                "the cutover was given up, and {source} {now}; any change to the spec tries again. The cause: {why}"
            ))
        }
        Hold::RollbackRefused => {
            stall(format!("{}; set acceptDuplicates: true to roll back all the same", repeats(scene)))
        }
    }
}

fn reached(scene: &Scene, s: &Situation, phase: Phase) -> String {
    let spec = &scene.config.spec;
    let (source, target) = (spec.source.group(), target::name(spec));
    match (phase, &scene.facts.ending) {
        (_, Some(Ending::Retired { left })) if !left.is_empty() => {
            format!("{source} is retired, but for topics that a longer application id could own: {}", listed(left))
        }
        (Phase::Retired, _) => format!("{source} is retired"),
        (Phase::RolledBack, _) if s.source.replicas.is_some() => format!("rolled back to {source}"),
        (Phase::RolledBack, _) => format!("rolled back; {source} may be started"),
        (Phase::Planned, _) => "the plan holds, and nothing has been written".into(),
        _ if s.line != Line::Open => format!("{target} has taken over"),
        _ if s.verified => format!("the copy is verified; {}", target::how_to_start(spec)),
        _ if s.desired == DesiredState::Planned => "the plan holds, and the copy is paused".into(),
        _ => format!("the copy follows {source}"),
    }
}

fn repeats(scene: &Scene) -> String {
    let records = counted(line::records_past_seeds(&scene.facts, &scene.groups), "record");
    format!("{} would process {records} again", scene.config.spec.source.group())
}
