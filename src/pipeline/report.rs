//! What a pipeline says of itself.

use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::error::{Error, Kind};
use super::load::{Progress, Stored};
use crate::api::pipeline::Totals;
use crate::api::status::Health;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub health: Health,
    pub totals: Totals,
    pub last_error: Option<String>,
}

pub(super) struct Reporter {
    sender: watch::Sender<Report>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    /// As last read, so that lag goes on rising while the database is down.
    progress: Progress,
    /// The partition and offset of the record that stopped the pipeline.
    stuck_at: Option<(i32, i64)>,
}

impl Reporter {
    pub fn new(sender: watch::Sender<Report>) -> Self {
        Self { sender, memory: Mutex::default() }
    }

    fn update(&self, change: impl FnOnce(&mut Report)) {
        self.sender.send_if_modified(|report| {
            let before = report.clone();
            change(report);
            *report != before
        });
    }

    /// Has no effect until a record that stopped the pipeline is behind it, so that retries do not look like recovery.
    pub fn health(&self, health: Health) {
        let memory = self.memory.lock().unwrap();
        let is_ahead =
            |(partition, offset)| memory.progress.get(&partition).is_some_and(|row| row.next_offset <= offset);
        if !memory.stuck_at.is_some_and(is_ahead) {
            self.update(|report| report.health = health);
        }
    }

    pub fn error(&self, error: &Error) {
        self.memory.lock().unwrap().stuck_at = if let Kind::Stall(record) = error.kind { record } else { None };
        self.update(|report| {
            report.health = error.health.clone();
            if matches!(error.kind, Kind::Outage | Kind::Stall(_)) {
                report.last_error = Some(error.to_string());
            }
        });
    }

    pub fn progress(&self, progress: &Progress) {
        let latest_reject = |progress: &Progress| {
            let latest = progress.values().max_by_key(|row| row.last_reject_at)?;
            Some(format!("rejected {}", latest.last_reject.as_ref()?))
        };
        let earlier = std::mem::replace(&mut self.memory.lock().unwrap().progress, progress.clone());
        let sum = |count: fn(&Stored) -> i64| Some(progress.values().map(count).sum());
        self.update(|Report { totals, last_error, .. }| {
            totals.rows_loaded = sum(|row| row.rows_loaded);
            totals.rejects = sum(|row| row.rejects);
            totals.tombstones = sum(|row| row.tombstones);
            if let Some(reject) = latest_reject(progress).filter(|new| latest_reject(&earlier).as_ref() != Some(new)) {
                *last_error = Some(reject);
            }
        });
    }

    /// `ends` has each partition's high watermark.
    pub fn lag(&self, ends: &[i64]) {
        let memory = self.memory.lock().unwrap();
        let behind = |(end, partition): (&i64, i32)| Some((end - memory.progress.get(&partition)?.next_offset).max(0));
        self.update(|report| report.totals.lag = ends.iter().zip(0..).map(behind).sum());
    }
}
