//! A migration's status on a terminal.

use std::collections::BTreeMap;

use indicatif::{HumanCount, MultiProgress, ProgressBar, ProgressStyle};

use super::output::printable;
use crate::api::migration_status::{MigrationStatus, StoreProgress};

/// The checks, the stores unless bars show them, and the rollback line.
pub fn describe(status: &MigrationStatus, with_stores: bool) -> String {
    let mut lines = Vec::new();
    let width = status.checks.iter().map(|check| check.name.len()).max().unwrap_or_default();
    for check in &status.checks {
        let result = format!("{:?}", check.result).to_lowercase();
        lines.push(format!("{:width$}  {result:7}  {}", check.name, check.message));
        lines.extend(check.remedy.iter().map(|remedy| format!("{:width$}  {:7}  {remedy}", "", "")));
    }
    let width = status.stores.iter().map(|store| store.name.len()).max().unwrap_or_default();
    if with_stores && !status.stores.is_empty() {
        lines.push(String::new());
        let row =
            |store: &StoreProgress| format!("{:width$}  -> {}  {}", store.name, store.target_topic, summary(store));
        lines.extend(status.stores.iter().map(row));
    }
    if let Some(line) = &status.rollback_line {
        let state = format!("rollback line: {:?}; {}", line.state, line.evidence);
        lines.extend([String::new(), state, format!("rollback: {}", line.rollback), String::new()]);
    }
    Vec::from_iter(lines.iter().map(|line| printable(line))).join("\n")
}

fn summary(store: &StoreProgress) -> String {
    let (records, lag) = (HumanCount(store.records as u64), HumanCount(store.lag as u64));
    match (store.lag, store.verified) {
        (0, true) => format!("{records} records, verified"),
        (0, false) => format!("{records} records"),
        _ => format!("{records} records, {lag} offsets behind"),
    }
}

/// A bar for each store, under some text. They are drawn on standard error, if that is a terminal.
pub struct Bars {
    all: MultiProgress,
    text: ProgressBar,
    stores: BTreeMap<String, ProgressBar>,
}

impl Bars {
    pub fn new() -> Self {
        let all = MultiProgress::new();
        let text = all.add(ProgressBar::no_length().with_style(style("{msg}")));
        Self { all, text, stores: BTreeMap::new() }
    }

    pub fn are_hidden(&self) -> bool {
        self.all.is_hidden()
    }

    /// `text` must be printable.
    pub fn update(&mut self, status: &MigrationStatus, text: &str) {
        self.text.set_message(text.to_owned());
        self.stores.retain(|topic, _| status.stores.iter().any(|store| store.target_topic == *topic));
        for store in &status.stores {
            let bar = self.stores.entry(store.target_topic.clone()).or_insert_with(|| {
                let bar =
                    ProgressBar::new(0).with_prefix(printable(&store.name)).with_position(store.offsets_copied as u64);
                // What was copied before this process looked is no part of the rate.
                bar.reset_eta();
                self.all.add(bar)
            });
            let pace = if store.lag > 0 { "{per_sec:.0} {eta} left  " } else { "" };
            bar.set_style(style(&format!("{{prefix:32!}} {{bar:24}} {pace}{{wide_msg}}")));
            bar.set_length((store.offsets_copied + store.lag) as u64);
            bar.set_position(store.offsets_copied as u64);
            bar.set_message(summary(store));
        }
    }
}

impl Drop for Bars {
    fn drop(&mut self) {
        self.all.clear().ok();
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid")
}
