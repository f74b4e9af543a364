//! Builds checks and their messages.

use std::fmt::{self, Display};

use crate::api::migration_status::{Check, Outcome};

impl Check {
    pub(super) fn passed(name: &str, message: impl ToString) -> Self {
        Self { name: name.to_owned(), result: Outcome::Passed, message: message.to_string(), remedy: None }
    }

    pub(super) fn new(name: &str, result: Outcome, message: impl ToString, remedy: impl ToString) -> Self {
        Self { result, remedy: Some(remedy.to_string()), ..Self::passed(name, message) }
    }

    pub(super) fn failed(name: &str, message: impl ToString, remedy: impl ToString) -> Self {
        Self::new(name, Outcome::Failed, message, remedy)
    }
}

impl Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.message)?;
        self.remedy.iter().try_for_each(|remedy| write!(f, "; {remedy}"))
    }
}

/// The faults that one check finds. It passes if there are none.
pub struct Faults {
    name: &'static str,
    found: Vec<Check>,
}

impl Faults {
    pub fn of(name: &'static str) -> Self {
        Self { name, found: Vec::new() }
    }

    pub fn add(&mut self, result: Outcome, message: impl ToString, remedy: impl ToString) {
        self.found.push(Check::new(self.name, result, message, remedy));
    }

    pub fn fail(&mut self, message: impl ToString, remedy: impl ToString) {
        self.add(Outcome::Failed, message, remedy);
    }

    pub fn is_found(&self) -> bool {
        !self.found.is_empty()
    }

    /// One check that tells of the worst faults or, without any, says `passed`.
    pub fn or(self, passed: impl ToString) -> Check {
        let Some(result) = worst(&self.found).map(|check| check.result) else {
            return Check::passed(self.name, passed);
        };
        let worst = || self.found.iter().filter(|check| check.result == result);
        let mut remedies: Vec<_> = worst().filter_map(|check| check.remedy.as_ref()).collect();
        remedies.dedup();
        Check::new(self.name, result, joined(worst().map(|check| &check.message), "; "), joined(remedies, "; "))
    }
}

/// The first of the worst checks.
pub fn worst(checks: &[Check]) -> Option<&Check> {
    checks.iter().rev().max_by_key(|check| check.result)
}

/// A list that stays short enough for status.
pub fn listed(items: impl IntoIterator<Item: Display>) -> String {
    joined(items, ", ")
}

fn joined(items: impl IntoIterator<Item: Display>, separator: &str) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(20).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(separator),
        more => format!("{} and {more} more", shown.join(separator)),
    }
}

/// `1 store`, `2 stores`.
pub fn counted<N: Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    let plural = if count == N::from(1) { "" } else { "s" };
    format!("{count} {noun}{plural}")
}
