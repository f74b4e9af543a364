//! The phase logic: what a migration does next, as a pure function of what was observed.

use super::Side;
use crate::api::migration::DesiredState;
use crate::api::migration_status::{Line, Outcome};

#[derive(Clone, Debug)]
pub struct Situation {
    pub desired: DesiredState,
    pub accept_duplicates: bool,
    /// Another migration has a claim on the source.
    pub rival: bool,
    pub begun: bool,
    pub stage: Stage,
    /// The line in the journal.
    pub line: Line,
    /// The line that Kafka shows now.
    pub evidence: Line,
    /// The worst of the plan's checks.
    pub plan: Outcome,
    /// The last step failed, and not for a passing reason.
    pub failing: bool,
    pub source: App,
    pub target: App,
    /// The journal lacks something that was seen of the source's workload.
    pub unnoted: bool,
    pub copy: Copying,
    /// The consistency point is in the journal.
    pub sealed: bool,
    /// The source's offsets or topics are not as they were at that point.
    pub source_moved: bool,
    /// The spec is not as it was at that point.
    pub reshaped: bool,
    pub source_offsets_expired: bool,
    pub seeds: Seeds,
    pub verified: bool,
    pub cutover: Cutover,
    pub target_joined: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct App {
    /// Of its workload, if the spec names one.
    pub replicas: Option<i32>,
    /// It has pods, or members in its group.
    pub alive: bool,
    pub open_transaction: bool,
}

impl App {
    pub fn is_running(&self) -> bool {
        self.alive || self.is_scaled_up()
    }

    pub fn is_stopped(&self) -> bool {
        !self.is_running() && !self.open_transaction
    }

    fn is_scaled_up(&self) -> bool {
        self.replicas.is_some_and(|replicas| replicas > 0)
    }
}

/// What the target's topics need.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Copying {
    /// There are none: only offsets are handed over.
    pub nothing: bool,
    pub spoiled: bool,
    pub missing: bool,
    pub behind: bool,
    pub unchecked: bool,
    pub releasable: bool,
    /// It reached the end of every log a moment ago.
    pub caught_up: bool,
    /// It has just had its turn, and should leave the cluster alone for a moment.
    pub resting: bool,
    /// `causey verify` has yet to read everything again.
    pub reread: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Seeds {
    #[default]
    Unsown,
    /// Missing from the group, or old enough to be renewed.
    Due,
    Intact,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Cutover {
    #[default]
    NotStarted,
    Running {
        overdue: bool,
    },
    GivenUp {
        spec_changed: bool,
    },
    Done,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Stage {
    #[default]
    Forward,
    StoppingTarget {
        was_running: bool,
    },
    Removing,
    RestartingSource,
    RolledBack,
    Retiring,
    Retired,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Wait(Hold),
    Stop(Side),
    Start(Side),
    Begin,
    MarkLine,
    NoteWorkload,
    /// Deletes target topics that must be copied afresh.
    Discard,
    Create,
    Copy,
    ReadBack,
    Reread,
    /// Gives target topics their real configs.
    Release,
    /// Records the consistency point.
    Seal,
    Unseal,
    Seed,
    Verify,
    BeginCutover,
    FinishCutover,
    GiveUpCutover,
    ForgetCutover,
    RestoreSourceOffsets,
    BeginRollback,
    AbandonRollback,
    CommitRollback,
    Remove,
    FinishRollback,
    BeginRetirement,
    Retire,
}

/// Why there is nothing to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hold {
    Reached,
    CatchingUp,
    /// A check of the plan is waiting.
    Checks,
    SourceToStop,
    TargetToJoin,
    TargetToStop,
    LineToCross,
    PlanFailed,
    Rival,
    Final,
    TargetTooEarly,
    BothRunning,
    SourceRanAgain,
    CutoverGivenUp,
    RollbackRefused,
}

pub fn next_step(s: &Situation) -> Step {
    use DesiredState as Want;
    let reached = |reached: bool| Step::Wait(if reached { Hold::Reached } else { Hold::Final });
    // A cutover under way is seen through, since lowering the desired state must not leave an app down.
    let under_way = matches!(s.cutover, Cutover::Running { .. } | Cutover::GivenUp { .. });
    match s.stage {
        Stage::RolledBack => reached(s.desired == Want::RolledBack),
        Stage::Retired => reached(s.desired != Want::RolledBack),
        Stage::Retiring if s.source.is_running() => Step::Wait(Hold::BothRunning),
        Stage::Retiring => Step::Retire,
        Stage::Removing | Stage::RestartingSource => finish_rollback(s),
        Stage::Forward if s.rival => Step::Wait(Hold::Rival),
        Stage::Forward if s.desired == Want::Planned && !under_way => {
            Step::Wait(if s.plan == Outcome::Failed { Hold::PlanFailed } else { Hold::Reached })
        }
        Stage::Forward if !s.begun => match s.desired {
            Want::RolledBack => Step::Wait(Hold::Reached),
            _ if s.plan == Outcome::Failed => Step::Wait(Hold::PlanFailed),
            _ if s.target.is_scaled_up() => Step::Wait(Hold::TargetTooEarly),
            _ => Step::Begin,
        },
        _ if s.evidence > s.line => Step::MarkLine,
        Stage::StoppingTarget { was_running } => stop_for_rollback(s, was_running),
        Stage::Forward if s.desired == Want::RolledBack && is_refused(s) => Step::Wait(Hold::RollbackRefused),
        Stage::Forward if s.desired == Want::RolledBack => Step::BeginRollback,
        Stage::Forward => forward(s, if under_way { s.desired.max(Want::CutOver) } else { s.desired }),
    }
}

fn forward(s: &Situation, desired: DesiredState) -> Step {
    let is_hopeless = s.failing || (s.line == Line::Open && s.plan == Outcome::Failed);
    match s.cutover {
        Cutover::Running { .. } if s.target_joined && s.target.replicas != Some(0) && s.verified => Step::FinishCutover,
        Cutover::Running { overdue } if overdue || is_hopeless => Step::GiveUpCutover,
        Cutover::GivenUp { spec_changed } => recover(s, spec_changed),
        _ if s.line == Line::Open => before_the_target_runs(s, desired),
        _ => after_the_target_ran(s, desired),
    }
}

fn before_the_target_runs(s: &Situation, desired: DesiredState) -> Step {
    let is_outdated = s.sealed && (s.source.is_running() || s.source_moved || s.reshaped || s.copy.spoiled);
    if s.target.is_running() && (is_outdated || !s.verified) {
        return Step::Wait(if s.source.is_running() { Hold::BothRunning } else { Hold::TargetTooEarly });
    }
    let may_seal = desired >= DesiredState::Verified && s.plan < Outcome::Waiting;
    let may_stop = desired >= DesiredState::CutOver && s.plan < Outcome::Waiting && s.copy.caught_up;
    let is_cutting_over = matches!(s.cutover, Cutover::Running { .. });
    if s.unnoted {
        Step::NoteWorkload
    } else if is_outdated {
        // The consistency point may be the last record of where the source stood.
        if s.source_offsets_expired && !s.source.alive { Step::RestoreSourceOffsets } else { Step::Unseal }
    } else if s.plan == Outcome::Failed {
        Step::Wait(Hold::PlanFailed)
    } else if s.copy.spoiled {
        Step::Discard
    } else if s.copy.missing {
        Step::Create
    } else if !s.sealed && may_seal && s.source.is_stopped() {
        Step::Seal
    } else if s.copy.reread && s.sealed && !s.copy.behind {
        Step::Reread
    } else if s.copy.unchecked {
        Step::ReadBack
    } else if s.copy.releasable {
        Step::Release
    } else if s.source.is_scaled_up() && is_cutting_over {
        Step::Stop(Side::Source)
    } else if s.source.is_scaled_up() && may_stop {
        Step::BeginCutover
    } else if s.copy.behind && (s.sealed || !s.copy.resting) {
        Step::Copy
    } else if !s.sealed {
        Step::Wait(match desired {
            _ if !s.copy.caught_up => Hold::CatchingUp,
            DesiredState::Synced => Hold::Reached,
            _ if s.plan == Outcome::Waiting => Hold::Checks,
            _ => Hold::SourceToStop,
        })
    } else if s.seeds != Seeds::Intact {
        Step::Seed
    } else if !s.verified {
        Step::Verify
    } else {
        start_target(s, desired)
    }
}

/// From here on nothing is copied or seeded again: the target's local state would not take it in.
fn after_the_target_ran(s: &Situation, desired: DesiredState) -> Step {
    // A target without topics may take its offsets up the moment that they are there.
    let took_over_at_once = s.copy.nothing && s.seeds != Seeds::Unsown;
    if s.source.is_running() && s.target.is_running() {
        Step::Wait(Hold::BothRunning)
    } else if !s.verified && !took_over_at_once {
        Step::Wait(Hold::TargetTooEarly)
    } else if s.source.is_running() {
        Step::Wait(Hold::SourceRanAgain)
    } else if desired == DesiredState::Retired && s.line == Line::Crossed && s.cutover == Cutover::Done {
        Step::BeginRetirement
    } else if s.source_moved {
        Step::Wait(Hold::SourceRanAgain)
    } else if !s.verified {
        Step::Verify
    } else if s.plan == Outcome::Failed {
        Step::Wait(Hold::PlanFailed)
    } else {
        start_target(s, desired)
    }
}

fn start_target(s: &Situation, desired: DesiredState) -> Step {
    match s.cutover {
        _ if desired < DesiredState::CutOver => Step::Wait(Hold::Reached),
        Cutover::Done if desired == DesiredState::CutOver => Step::Wait(Hold::Reached),
        Cutover::Done => Step::Wait(Hold::LineToCross),
        Cutover::NotStarted if s.target.replicas == Some(0) => Step::BeginCutover,
        _ if s.target.replicas == Some(0) => Step::Start(Side::Target),
        _ if s.target_joined => Step::FinishCutover,
        _ => Step::Wait(Hold::TargetToJoin),
    }
}

fn recover(s: &Situation, spec_changed: bool) -> Step {
    if s.line != Line::Open && s.target_joined && s.verified && !s.source.is_running() {
        // The target made it at the last moment. The source may not run any more, so the target must.
        Step::ForgetCutover
    } else if s.target.is_scaled_up() {
        Step::Stop(Side::Target)
    } else if s.line == Line::Open && s.source.replicas == Some(0) {
        if s.target.is_stopped() { restart_source(s) } else { Step::Wait(Hold::TargetToStop) }
    } else if s.line == Line::Open && s.sealed && s.source.is_running() {
        Step::Unseal
    } else if spec_changed {
        Step::ForgetCutover
    } else {
        Step::Wait(Hold::CutoverGivenUp)
    }
}

fn restart_source(s: &Situation) -> Step {
    if s.source_offsets_expired && !s.source.alive { Step::RestoreSourceOffsets } else { Step::Start(Side::Source) }
}

fn is_refused(s: &Situation) -> bool {
    s.line == Line::Crossed && !s.accept_duplicates
}

/// Stopping a target can make it commit, so the line counts only as it stands once the target is gone.
fn stop_for_rollback(s: &Situation, was_running: bool) -> Step {
    if is_refused(s) {
        let restart = was_running && s.target.replicas == Some(0) && !s.source.is_running();
        if restart { Step::Start(Side::Target) } else { Step::AbandonRollback }
    } else {
        stop_target(s).unwrap_or(Step::CommitRollback)
    }
}

fn stop_target(s: &Situation) -> Option<Step> {
    let step = if s.target.is_scaled_up() { Step::Stop(Side::Target) } else { Step::Wait(Hold::TargetToStop) };
    (!s.target.is_stopped()).then_some(step)
}

fn finish_rollback(s: &Situation) -> Step {
    if let Some(step) = stop_target(s) {
        step
    } else if s.stage == Stage::Removing {
        Step::Remove
    } else if s.source.replicas == Some(0) || (s.source_offsets_expired && !s.source.alive) {
        restart_source(s)
    } else {
        Step::FinishRollback
    }
}

#[cfg(test)]
mod tests;
