//! Waiting for a condition rather than for a time.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::run;

/// How long anything may take. It is generous because only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(180);

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// Retries `attempt` until it returns `Ok`. After [`PATIENCE`], fails with `what` and the last error.
/// `CAUSEY_E2E_PATIENCE=SECONDS` shortens the wait while you work on a failing test.
///
/// Say what is still missing with `ensure!`, which then becomes the failure's message.
pub async fn eventually<T>(what: &str, attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let chosen = std::env::var("CAUSEY_E2E_PATIENCE").ok().map(|seconds| seconds.parse()).transpose()?;
    eventually_within(chosen.map_or(PATIENCE, Duration::from_secs), what, attempt).await
}

/// [`eventually`] with another deadline.
pub async fn eventually_within<T>(
    limit: Duration,
    what: &str,
    mut attempt: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
    let deadline = Instant::now() + limit;
    let mut pause = FIRST_PAUSE;
    loop {
        match attempt().await {
            Err(_) if Instant::now() < deadline => tokio::time::sleep(pause).await,
            Err(last) => {
                return Err(
                    last.context(format!("waited {limit:?} until {what}; logs are in {}", run::logs().display()))
                );
            }
            Ok(value) => return Ok(value),
        }
        pause = LONGEST_PAUSE.min(pause * 3 / 2);
    }
}
