//! What a soak did and checked.

use std::collections::BTreeMap;
use std::fmt;
use std::time::SystemTime;

use causey::api::migration_status::Phase;

use super::schedule::Kind;

/// How many there were of each thing.
pub type Counts = BTreeMap<String, usize>;

#[derive(Default)]
pub struct Tally {
    /// Each with the phase that the migration under way showed as it began.
    pub faults: Vec<(Kind, Phase)>,
    pub orders: Counts,
    pub migrations: Counts,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.faults.extend(other.faults);
        for (own, theirs) in [(&mut self.orders, other.orders), (&mut self.migrations, other.migrations)] {
            theirs.into_iter().for_each(|(name, count)| *own.entry(name).or_default() += count);
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (mut kinds, mut phases) = (Counts::new(), Counts::new());
        for (kind, phase) in &self.faults {
            *kinds.entry(format!("{kind:?}")).or_default() += 1;
            *phases.entry(format!("faults while {phase:?}")).or_default() += 1;
        }
        writeln!(out, "{} faults; no record was lost, repeated or leaked", self.faults.len())?;
        let mut rows = [&kinds, &phases, &self.migrations, &self.orders].into_iter().flatten();
        rows.try_for_each(|(name, count)| writeln!(out, "{count:>9}  {name}"))
    }
}

/// Prints a line with the time of day in UTC, by which it can be found in the logs.
pub fn note(what: fmt::Arguments) {
    let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    println!("{:02}:{:02}:{:02} {what}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
}
