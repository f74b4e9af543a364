//! Counts what a view has delivered and what it could not, for status and metrics.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::api::status::Health;
use crate::api::view::RecordError;

/// A consumer that is held up asks again well within this time.
const HELD_UP_FOR: Duration = Duration::from_secs(15);

/// What became of the records in one stretch of a partition.
#[derive(Clone, Debug, Default)]
pub struct Counts {
    pub scanned: u64,
    pub delivered: u64,
    pub dropped: u64,
    pub last_error: Option<RecordError>,
    /// Why the stretch ends early, at `last_error`.
    pub obstacle: Option<Obstacle>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    BadRecord,
    Registry,
}

#[derive(Default)]
pub struct Tally(Mutex<Totals>);

#[derive(Default)]
struct Totals {
    counts: Counts,
    held_up: Option<(Instant, Obstacle, RecordError)>,
}

impl Tally {
    pub fn add(&self, counts: Counts) {
        let mut totals = self.0.lock().unwrap();
        totals.counts.scanned += counts.scanned;
        totals.counts.delivered += counts.delivered;
        totals.counts.dropped += counts.dropped;
        let Some(error) = counts.last_error else { return };
        if let Some(obstacle) = counts.obstacle {
            match &mut totals.held_up {
                // With several partitions held up, status keeps to one, and so is not rewritten at every fetch.
                Some((seen, _, known)) if *known != error && seen.elapsed() < HELD_UP_FOR => return,
                held_up => *held_up = Some((Instant::now(), obstacle, error.clone())),
            }
        }
        totals.counts.last_error = Some(error);
    }

    pub fn counts(&self) -> Counts {
        self.0.lock().unwrap().counts.clone()
    }

    /// What is wrong, if a consumer has lately been held up.
    pub fn trouble(&self) -> Option<Health> {
        let totals = self.0.lock().unwrap();
        let (_, obstacle, error) = totals.held_up.as_ref().filter(|(seen, ..)| seen.elapsed() < HELD_UP_FOR)?;
        let RecordError { partition, offset, reason } = error;
        let found = format!("consumers cannot pass offset {offset} of partition {partition}: {reason}");
        Some(match obstacle {
            Obstacle::Registry => Health::reconciling("RegistryUnavailable", found),
            Obstacle::BadRecord => Health::stalled(
                "BadRecord",
                format!("{found}; change the statement, set onError to DROP, or move them to offset {}", offset + 1),
            ),
        })
    }
}
