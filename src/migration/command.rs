//! Runs the driver up to one phase, for the command line.

use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::checks::worst;
use super::driver::{Driver, RETRY_DELAY};
use super::error::{Error, Result};
use super::scene::Scene;
use super::step::{Hold, Stage, Step, next_step};
use super::{Config, Report, plan};
use crate::api::migration::DesiredState;
use crate::api::migration_status::{Check, Line, Outcome};
use crate::api::status::State;

/// How long a command that has begun its work waits out a broker's restart.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Plan,
    Translate { force: bool },
    SeedOffsets,
    Verify,
    Rollback,
}

/// The error says why the phase was not reached. The last report has the details.
pub async fn run_command(mut config: Config, command: Command, report: watch::Sender<Report>) -> Result<(), String> {
    let may_run_on = config.spec.desired_state == DesiredState::Synced
        && matches!(command, Command::Plan | Command::Translate { .. });
    config.spec.desired_state = match command {
        Command::Plan => DesiredState::Planned,
        Command::Rollback => DesiredState::RolledBack,
        _ if may_run_on => DesiredState::Synced,
        _ => DesiredState::Verified,
    };
    // No command scales anything, so none may say that it would.
    (config.spec.source.workload_ref, config.spec.target.workload_ref) = (None, None);
    let mut driver = Driver::new(&config);
    driver.mood.force = command == Command::Translate { force: true };
    driver.mood.defer_read_back = matches!(command, Command::Translate { .. }) && !may_run_on;
    driver.mood.reread = command == Command::Verify;

    let mut last_success = None;
    loop {
        let turn = async {
            let scene = driver.observe(config.clone()).await?;
            let step = next_step(&scene.situation());
            if let Some(ending) = ending(command, may_run_on, &scene, step) {
                report.send_replace(Report::of(&scene, step));
                return ending.map(|()| true);
            }
            driver.take(step, &scene, &report).await.map(|()| false)
        };
        match turn.await {
            Ok(true) => return Ok(()),
            Ok(false) if driver.trouble.is_some() => {}
            Ok(false) => last_success = Some(Instant::now()),
            Err(error) => {
                let (health, is_fenced) = (error.health(), error.is_fenced());
                driver.fail(error, &report);
                if health.state == State::Stalled || is_fenced || last_success.is_none_or(|at| at.elapsed() > PATIENCE)
                {
                    return Err(health.message);
                }
                tokio::time::sleep(RETRY_DELAY).await;
            }
        }
    }
}

/// How the command ends, if it ends before this step.
fn ending(command: Command, may_run_on: bool, scene: &Scene, step: Step) -> Option<Result<()>> {
    let s = scene.situation();
    let refuse = |reason, why: String| Some(Err(Error::Stalled(reason, why)));
    let is_preparing =
        s.stage == Stage::Forward && s.line.max(s.evidence) == Line::Open && command != Command::Rollback && !s.rival;
    let checks = [plan::live::source_stop(scene), scene.standing_checks()].concat();
    let bar = if may_run_on { Outcome::Failed } else { Outcome::Waiting };
    let is_checking = matches!(command, Command::SeedOffsets | Command::Verify);

    if let Some(check) = worst(&checks).filter(|check| is_preparing && check.result >= bar) {
        return refuse("PlanFailed", check.to_string());
    }
    match step {
        Step::Wait(hold) if hold != Hold::Reached => {
            let health = Report::of(scene, step).health;
            Some(Err(Error::Stalled(hold.reason(), health.message)))
        }
        _ if command == Command::Plan => Some(Ok(())),
        Step::Unseal | Step::Discard if is_checking => {
            let spoiled =
                scene.spoiled().into_iter().next().map(|(topic, why)| format!("{topic} is out of date: {why}"));
            let moved = scene.source_movement().map(|what| format!("{what} since the copy"));
            let name = if moved.is_some() { "SourceUnmoved" } else { "Digests" };
            let why = moved.or(spoiled).unwrap_or_else(|| "the spec has changed since the copy".into());
            Some(Err(Error::Verification(Check::failed(name, why, "run translate again"))))
        }
        Step::Wait(_) if s.line != Line::Open && (scene.mood.force || scene.mood.reread) => {
            let evidence = scene.facts.line().1.map_or("", |mark| &mark.evidence);
            let what = if scene.mood.force {
                "be copied into again; take a new application id"
            } else {
                "be compared with the source"
            };
            refuse("TargetHasRun", format!("{evidence}, so the target can no longer {what}"))
        }
        Step::Wait(_) => Some(Ok(())),
        Step::Seed if matches!(command, Command::Translate { .. }) => Some(Ok(())),
        Step::Verify if command != Command::Verify => Some(Ok(())),
        _ => None,
    }
}
