//! Runs the phase logic against a model of Kafka, Kubernetes and people, over random orders of events.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Clone, Copy, Debug)]
enum Event {
    /// The driver takes a step.
    Tick,
    Desire(DesiredState),
    AcceptDuplicates,
    /// Pods follow their replicas. A target that stops may commit as it does.
    Kubelet {
        commits_on_close: bool,
    },
    /// Whichever app is alive processes some input.
    Traffic,
    /// A person or a GitOps tool scales a workload.
    Scale(Side, i32),
    TimePasses,
    OffsetsExpire,
    Plan(Outcome),
}

fn event() -> impl Strategy<Value = Event> {
    use DesiredState::*;
    let desired =
        prop::sample::select(&[Planned, Synced, Verified, CutOver, CutOver, Retired, Retired, RolledBack][..]);
    let side = prop::sample::select(&[Side::Source, Side::Target][..]);
    prop_oneof![
        120 => Just(Event::Tick),
        30 => any::<bool>().prop_map(|commits_on_close| Event::Kubelet { commits_on_close }),
        12 => Just(Event::Traffic),
        5 => desired.prop_map(Event::Desire),
        1 => (side, 0..2).prop_map(|(side, replicas)| Event::Scale(side, replicas)),
        1 => Just(Event::TimePasses),
        1 => Just(Event::OffsetsExpire),
        1 => Just(Event::AcceptDuplicates),
        1 => prop::sample::select(&[Outcome::Passed, Outcome::Passed, Outcome::Waiting, Outcome::Failed][..]).prop_map(Event::Plan),
    ]
}

fn start(desired: DesiredState) -> Situation {
    Situation {
        desired,
        accept_duplicates: false,
        rival: false,
        begun: false,
        stage: Stage::Forward,
        line: Line::Open,
        evidence: Line::Open,
        plan: Outcome::Passed,
        failing: false,
        source: App { replicas: Some(1), alive: true, open_transaction: false },
        target: App { replicas: Some(0), ..App::default() },
        unnoted: false,
        copy: Copying { missing: true, behind: true, ..Copying::default() },
        sealed: false,
        source_moved: false,
        reshaped: false,
        source_offsets_expired: false,
        seeds: Seeds::Unsown,
        verified: false,
        cutover: Cutover::NotStarted,
        target_joined: false,
    }
}

fn app(s: &mut Situation, side: Side) -> &mut App {
    if side == Side::Source { &mut s.source } else { &mut s.target }
}

fn happen(s: &mut Situation, event: Event) {
    match event {
        Event::Tick => {
            let step = next_step(s);
            assert_safe(s, step);
            perform(s, step);
        }
        Event::Desire(desired) => {
            s.desired = desired;
            if let Cutover::GivenUp { spec_changed } = &mut s.cutover {
                *spec_changed = true;
            }
        }
        Event::AcceptDuplicates => s.accept_duplicates = true,
        Event::Kubelet { commits_on_close } => {
            if s.target.alive && !s.target.is_scaled_up() && commits_on_close {
                s.evidence = Line::Crossed;
            }
            (s.source.alive, s.target.alive) = (s.source.is_scaled_up(), s.target.is_scaled_up());
            if s.target.alive {
                (s.evidence, s.target_joined) = (s.evidence.max(Line::AtRisk), true);
            }
        }
        Event::Traffic => {
            if s.source.alive {
                (s.source_moved, s.copy.behind, s.source_offsets_expired) = (s.sealed, true, false);
            }
            if s.target.alive {
                s.evidence = Line::Crossed;
            }
        }
        Event::Scale(side, replicas) => app(s, side).replicas = Some(replicas),
        Event::TimePasses => {
            if let Cutover::Running { overdue } = &mut s.cutover {
                *overdue = true;
            }
        }
        Event::OffsetsExpire => {
            s.source_offsets_expired = s.sealed && !s.source.alive;
            if s.seeds == Seeds::Intact && !s.target.alive {
                // With its offsets goes all that Kafka shows of the target's run.
                (s.seeds, s.evidence) = (Seeds::Due, if s.line == s.evidence { Line::Open } else { s.evidence });
            }
        }
        Event::Plan(outcome) => s.plan = outcome,
    }
}

fn perform(s: &mut Situation, step: Step) {
    match step {
        Step::Wait(_) | Step::NoteWorkload | Step::Reread | Step::Discard => {}
        Step::Stop(side) => app(s, side).replicas = Some(0),
        Step::Start(side) => app(s, side).replicas = Some(1),
        Step::Begin => s.begun = true,
        Step::MarkLine => s.line = s.evidence,
        Step::Create => s.copy.missing = false,
        Step::Copy => s.copy = Copying { behind: false, unchecked: true, caught_up: true, ..s.copy },
        Step::ReadBack => s.copy.unchecked = false,
        Step::Release => s.copy.releasable = false,
        Step::Seal => s.sealed = true,
        Step::Unseal => (s.sealed, s.source_moved, s.verified, s.seeds, s.source_offsets_expired) = Default::default(),
        Step::Seed => s.seeds = Seeds::Intact,
        Step::Verify => s.verified = true,
        Step::BeginCutover => s.cutover = Cutover::Running { overdue: false },
        Step::FinishCutover => s.cutover = Cutover::Done,
        Step::GiveUpCutover => s.cutover = Cutover::GivenUp { spec_changed: false },
        Step::ForgetCutover => s.cutover = Cutover::NotStarted,
        Step::RestoreSourceOffsets => s.source_offsets_expired = false,
        Step::BeginRollback => s.stage = Stage::StoppingTarget { was_running: s.target.is_scaled_up() },
        Step::AbandonRollback => s.stage = Stage::Forward,
        Step::CommitRollback => s.stage = Stage::Removing,
        Step::Remove => s.stage = Stage::RestartingSource,
        Step::FinishRollback => s.stage = Stage::RolledBack,
        Step::BeginRetirement => s.stage = Stage::Retiring,
        Step::Retire => s.stage = Stage::Retired,
    }
}

fn assert_safe(s: &Situation, step: Step) {
    let line = s.line.max(s.evidence);
    let is_whole = s.sealed && !s.source_moved && !s.copy.behind && !s.copy.unchecked;
    let safe = match step {
        Step::Wait(_) => true,
        _ if matches!(s.stage, Stage::RolledBack | Stage::Retired) => false,
        Step::MarkLine => s.evidence > s.line,
        Step::BeginRetirement => s.desired == DesiredState::Retired && s.line == Line::Crossed && s.verified,
        Step::Retire => s.line == Line::Crossed && !s.source.is_running(),
        Step::Stop(Side::Source) => matches!(s.cutover, Cutover::Running { .. }) && s.copy.caught_up,
        Step::Start(Side::Source) => {
            let may_repeat = matches!(s.stage, Stage::RestartingSource);
            s.target.is_stopped() && (line == Line::Open || may_repeat) && (!s.source_offsets_expired || s.source.alive)
        }
        Step::Start(Side::Target) => {
            !s.source.is_running()
                && (s.stage != Stage::Forward || (s.verified && is_whole && s.seeds != Seeds::Unsown))
        }
        Step::Discard | Step::Create | Step::Copy | Step::Seal | Step::Unseal => line == Line::Open,
        Step::Seed | Step::Verify => line == Line::Open && is_whole && !s.source.is_running(),
        Step::CommitRollback => s.target.is_stopped() && (line < Line::Crossed || s.accept_duplicates),
        Step::Remove => s.target.is_stopped(),
        _ => s.begun || s.desired != DesiredState::Planned,
    };
    assert!(safe, "{step:?} in {s:#?}");
}

/// Lets the driver and the apps run, undisturbed.
fn settle(s: &mut Situation) {
    for _ in 0..20 {
        for event in [Event::Tick, Event::Tick, Event::Tick, Event::Tick, Event::Kubelet { commits_on_close: false }] {
            happen(s, event);
        }
        happen(s, Event::Traffic);
    }
    happen(s, Event::Tick);
    happen(s, Event::Tick);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(4), ..ProptestConfig::default() })]

    #[test]
    fn no_order_of_events_harms_the_source_starts_both_apps_or_uncrosses_the_line(
        events in prop::collection::vec(event(), 0..250),
    ) {
        let mut s = start(DesiredState::CutOver);
        for event in events {
            let line = s.line;
            happen(&mut s, event);
            prop_assert!(s.line >= line);
        }
    }

    #[test]
    fn unless_a_person_scales_them_the_apps_never_run_together_and_are_not_both_left_down(
        events in prop::collection::vec(event(), 0..250),
    ) {
        let mut s = start(DesiredState::CutOver);
        for event in events.into_iter().filter(|event| !matches!(event, Event::Scale(..))) {
            happen(&mut s, event);
            prop_assert!(!(s.source.is_running() && s.target.is_running()), "{s:#?}");
        }
        settle(&mut s);
        happen(&mut s, Event::TimePasses);
        settle(&mut s);
        prop_assert!(s.source.is_running() || s.target.is_running(), "{s:#?}");
    }
}

#[test]
fn every_desired_state_is_reached() {
    use DesiredState::*;
    for states in [&[Planned, Synced, CutOver, Retired][..], &[Synced, RolledBack]] {
        let mut s = start(Planned);
        for desired in states {
            s.desired = *desired;
            settle(&mut s);
            assert_eq!(next_step(&s), Step::Wait(Hold::Reached), "{s:#?}");
        }
    }
}

#[test]
fn a_target_that_commits_as_it_stops_is_started_again() {
    let mut s = start(DesiredState::CutOver);
    while s.cutover != Cutover::Done {
        [Event::Tick, Event::Kubelet { commits_on_close: false }].into_iter().for_each(|event| happen(&mut s, event));
    }
    s.desired = DesiredState::RolledBack;
    while s.target.is_scaled_up() {
        happen(&mut s, Event::Tick);
    }
    happen(&mut s, Event::Kubelet { commits_on_close: true });
    settle(&mut s);
    assert_eq!(next_step(&s), Step::Wait(Hold::RollbackRefused));
    assert!(s.target.alive && !s.source.is_running());
}
