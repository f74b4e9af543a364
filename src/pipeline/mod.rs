//! Loads a Kafka topic into a PostgreSQL table, each record exactly once.
//!
//! Rows, rejects and offsets commit in one transaction, so the database alone says what has been loaded. The consumer
//! group only shares out the partitions, and holds a copy of the offsets for lag tools and resets.

mod config;
mod consume;
pub mod convert;
mod error;
mod load;
pub mod preview;
mod report;

pub use config::{Config, check};
pub use error::Error;
pub use report::Report;

use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::error::Kind;
use self::report::Reporter;
use crate::api::status::Health;

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Runs one worker until `cancel`. It starts over whenever the configuration changes, and outlasts every error.
pub async fn run(mut config: watch::Receiver<Config>, report: watch::Sender<Report>, cancel: CancellationToken) {
    while !cancel.is_cancelled() {
        let (current, stop) = (config.borrow_and_update().clone(), cancel.child_token());
        let reporter = Reporter::new(report.clone());
        reporter.health(Health::default());
        let changed = async {
            if let Some(Ok(_)) = stop.run_until_cancelled(config.wait_for(|next| *next != current)).await {
                stop.cancel();
            }
        };
        tokio::join!(persist(&current, &reporter, &stop), changed);
    }
}

/// Even a stall is tried again, since its remedy often lies outside the spec.
async fn persist(config: &Config, reporter: &Reporter, stop: &CancellationToken) {
    let mut pause = SHORTEST_PAUSE;
    loop {
        let started = Instant::now();
        let outcome = match config.spec.suspend {
            true => stop.run_until_cancelled(consume::suspend(config, reporter)).await.unwrap_or(Ok(())),
            false => consume::consume(config, reporter, stop).await,
        };
        let Err(error) = outcome else { return stop.cancelled().await };
        reporter.error(&error);
        pause = match error.kind {
            Kind::Stall(_) => LONGEST_PAUSE,
            _ if started.elapsed() > LONGEST_PAUSE => SHORTEST_PAUSE,
            _ => (pause * 2).min(LONGEST_PAUSE),
        };
        let wait = async {
            tokio::join!(tokio::time::sleep(pause), tokio::time::timeout(pause, consume::report_lag(config, reporter)))
        };
        if stop.run_until_cancelled(wait).await.is_none() {
            return;
        }
    }
}
