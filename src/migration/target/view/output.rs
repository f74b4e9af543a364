//! Runs the view over recent input, and compares the result with what the app really wrote.
//!
//! The app may have moved records between partitions, repeated some, or given them later times. So records are
//! matched by content, and one without a match counts only if its time shows that the other sample would hold it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::api::migration_status::{Check, Outcome};
use crate::kafka::{Bound, Client, Topic};
use crate::migration::checks::{Faults, counted, listed};
use crate::migration::digest::fingerprint;
use crate::migration::error::{Error, Result};
use crate::migration::plan::Planning;
use crate::view::definition::Definition;
use crate::view::sample::{self, Sampled};
use crate::view::transform::{Scratch, Transform};

/// Offsets sampled in each partition, before the app's committed one and after it. A running app is ahead of that.
const BEHIND: i64 = 5_000;
const AHEAD: i64 = 20_000;
const LIFETIME: Duration = Duration::from_secs(60);

/// A comparison that need not be made again for a while.
pub struct Compared {
    subject: String,
    at: Instant,
    check: Check,
}

pub async fn check(cx: &mut Planning<'_>, view: &Definition, transform: &Transform, output: &str) -> Result<Check> {
    let (client, input) = (cx.tools.client, transform.program.source());
    let (positions, accept) = (cx.positions(input), cx.spec.target.accept_differences);
    let subject = fingerprint(&(&view.spec, accept, cx.stopped.then_some(&positions)));
    let is_current = |known: &&Compared| known.subject == subject && (cx.sealed || known.at.elapsed() < LIFETIME);
    if let Some(known) = cx.inspections.compared.as_ref().filter(is_current) {
        return Ok(known.check.clone());
    }
    // The output first, so that whatever it holds came from input that is there by the second read.
    let written = Side::read(client, &cx.topics[output], None).await?;
    let ends: Vec<_> = positions.iter().map(|position| position + AHEAD).collect();
    let read = Side::read(client, &cx.logs.topics[input], Some(&ends)).await?;

    let (mut scratch, mut faults) = (Scratch::default(), Faults::of("SameOutput"));
    let (mut shown, mut actual, mut bad) = (Vec::new(), Vec::new(), None);
    for record in read.partitions.iter().flatten() {
        match record.through(transform, &mut scratch).await {
            Ok(None) => {}
            Ok(Some(result)) => shown.push(Item::of(&result, result.readable(transform, &mut scratch).await)),
            Err(problem) if problem.is_bad_record() => bad = Some((record.partition, record.offset, problem)),
            Err(problem) => return Err(Error::Busy("RegistryUnavailable", problem.to_string())),
        }
    }
    for record in written.partitions.iter().flatten() {
        actual.push(Item::of(record, record.readable(transform, &mut scratch).await));
    }
    let differences = compare(&read, &shown, &positions, &written, &actual);

    let result = if accept { Outcome::Warning } else { Outcome::Failed };
    let remedy = "correct the view, which causey preview shows; if this is meant, set target.acceptDifferences";
    if let Some(Item { partition, offset, .. }) = differences.extra.first() {
        let count = counted(differences.extra.len(), "record");
        let what = format!(
            "the view shows {count} that the app did not write, as at {input} partition {partition} offset {offset}"
        );
        faults.add(result, what, remedy);
    }
    if let Some(Item { partition, offset, .. }) = differences.missing.first() {
        let count = counted(differences.missing.len(), "record");
        let what = format!(
            "the app wrote {count} that the view does not show, as at {output} partition {partition} offset {offset}"
        );
        faults.add(result, what, remedy);
    }
    if let Some(fields) = differences.fields().filter(|fields| !fields.is_empty()) {
        faults.add(result, format!("records with one key differ in {}", listed(fields)), remedy);
    }
    if let Some((partition, offset, problem)) = bad {
        let what = format!("the view cannot handle {input} partition {partition} offset {offset}: {problem}");
        faults.add(Outcome::Warning, what, "make sure that its onError does what the app did with such records");
    }
    if differences.matched == 0 {
        let what = format!("no recent record of {output} could be compared with the view");
        faults.add(Outcome::Warning, what, "check the view with causey preview");
    }
    let check =
        faults.or(format!("the view gives the same {} as the app", counted(differences.matched, "recent record")));
    cx.inspections.compared = Some(Compared { subject, at: Instant::now(), check: check.clone() });
    Ok(check)
}

/// A sample of one topic.
#[derive(Default)]
struct Side {
    partitions: Vec<Vec<Sampled>>,
    /// For each partition that has older records than the sample, or had, a time after which none of those lies.
    since: BTreeMap<i32, i64>,
    /// A time before which no newer record lies.
    until: Option<i64>,
    is_compacted: bool,
}

impl Side {
    async fn read(client: &Client, topic: &Topic, ends: Option<&[i64]>) -> Result<Self> {
        let name = topic.name.as_str();
        let stable = client.bounds(&[name], Bound::Stable).await?.remove(name).unwrap_or_default();
        let stretches = sample::recent(client, topic, ends, BEHIND + AHEAD).await?;
        let is_compacted = client.topic_configs(&[name]).await?.values().any(|configs| configs.has_policy("compact"));
        let mut side = Self { is_compacted, ..Self::default() };
        for (index, sample::Stretch { records, is_cut }) in stretches.into_iter().enumerate() {
            // Times are only roughly in order, so a quarter of the sample serves as a margin.
            let (times, margin) = (records.iter().map(|record| record.timestamp), records.len().div_ceil(4));
            if is_cut {
                side.since.insert(index as i32, times.clone().take(margin).max().unwrap_or(i64::MAX));
            }
            if ends.and_then(|ends| ends.get(index)).zip(stable.get(index)).is_some_and(|(end, stable)| end < stable) {
                let until = times.rev().take(margin).min().unwrap_or(i64::MIN);
                side.until = Some(side.until.map_or(until, |known| known.min(until)));
            }
            side.partitions.push(records);
        }
        Ok(side)
    }
}

#[derive(Debug)]
struct Item {
    partition: i32,
    offset: i64,
    timestamp: i64,
    content: Content,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Content {
    key: Option<Vec<u8>>,
    value: Option<Result<Value, Vec<u8>>>,
}

impl Item {
    fn of(record: &Sampled, value: Option<Vec<u8>>) -> Self {
        let value = value.map(|bytes| serde_json::from_slice(&bytes).map(canonical).map_err(|_| bytes));
        let content = Content { key: record.record().key.map(Vec::from), value };
        Self { partition: record.partition, offset: record.offset, timestamp: record.timestamp, content }
    }
}

/// Sets aside what a JSON library changes in passing: the order of fields, null fields, and how a number is spelt.
fn canonical(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let present = fields.into_iter().filter(|(_, field)| !field.is_null());
            Value::from_iter(BTreeMap::from_iter(present.map(|(name, field)| (name, canonical(field)))))
        }
        Value::Array(items) => items.into_iter().map(canonical).collect(),
        Value::Number(number) => match number.as_f64() {
            Some(float) if number.is_f64() && float == (float as i64) as f64 => (float as i64).into(),
            _ => number.into(),
        },
        other => other,
    }
}

struct Differences<'a> {
    matched: usize,
    /// Shown by the view, and not written by the app.
    extra: Vec<&'a Item>,
    /// The other way round.
    missing: Vec<&'a Item>,
}

/// `positions` are how far the app has certainly processed its input.
fn compare<'a>(
    input: &Side,
    shown: &'a [Item],
    positions: &[i64],
    output: &Side,
    actual: &'a [Item],
) -> Differences<'a> {
    let written: HashMap<&Content, i64> = actual.iter().map(|item| (&item.content, item.timestamp)).collect();
    let expected: HashSet<&Content> = shown.iter().map(|item| &item.content).collect();
    // Of a compacted topic, only the last record of each key is sure to be there.
    let keys = |side: &Side| -> HashSet<Vec<u8>> {
        let records = side.partitions.iter().flatten().filter(|_| side.is_compacted);
        records.filter_map(|record| Some(record.record().key?.to_vec())).collect()
    };
    let is_overwritten =
        |item: &Item, keys: &HashSet<_>| item.content.key.as_ref().is_some_and(|key| keys.contains(key));
    let (input_keys, output_keys) = (keys(input), keys(output));

    let output_since = output.since.values().max();
    let extra = shown.iter().filter(|item| {
        positions.get(item.partition as usize).is_some_and(|position| item.offset < *position)
            && output_since.is_none_or(|since| item.timestamp > *since)
            && !written.contains_key(&item.content)
            && !is_overwritten(item, &output_keys)
    });
    // An app may stamp its output with its own clock, so the start of the input's sample is put into those times.
    let in_output_time = |(partition, since): (&i32, &i64)| {
        let mut later = shown.iter().filter(|item| item.partition == *partition && item.timestamp >= *since);
        later.find_map(|item| written.get(&item.content).copied()).unwrap_or(*since)
    };
    let input_since = input.since.iter().map(in_output_time).max();
    let missing = actual.iter().filter(|item| {
        input_since.is_none_or(|since| item.timestamp > since)
            && input.until.is_none_or(|until| item.timestamp < until)
            && !expected.contains(&item.content)
            && !is_overwritten(item, &input_keys)
    });
    let matched = shown.iter().filter(|item| written.contains_key(&item.content)).count();
    Differences { matched, extra: extra.collect(), missing: missing.collect() }
}

impl Differences<'_> {
    /// The names of the fields in which a pair of records with one key differ.
    fn fields(&self) -> Option<BTreeSet<&String>> {
        let by_key: HashMap<_, _> = self.missing.iter().map(|item| (&item.content.key, item)).collect();
        let pair = self.extra.iter().find_map(|item| Some([item, *by_key.get(&item.content.key)?]))?;
        let [Some(Ok(Value::Object(ours))), Some(Ok(Value::Object(theirs)))] = pair.map(|item| &item.content.value)
        else {
            return None;
        };
        Some(ours.keys().chain(theirs.keys()).filter(|name| ours.get(*name) != theirs.get(*name)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Record `id` has that offset, and that time plus `delay`.
    fn items(ids: impl IntoIterator<Item = i64>, delay: i64) -> Vec<Item> {
        let content = |id: i64| Content { key: None, value: Some(Ok(id.into())) };
        ids.into_iter()
            .map(|id| Item { partition: 0, offset: id, timestamp: id + delay, content: content(id) })
            .collect()
    }

    fn since(time: i64) -> Side {
        Side { since: [(0, time)].into(), ..Side::default() }
    }

    fn offsets(input: &Side, shown: &[Item], output: &Side, actual: &[Item]) -> [Vec<i64>; 2] {
        let Differences { extra, missing, .. } = compare(input, shown, &[100], output, actual);
        [extra, missing].map(|items| items.iter().map(|item| item.offset).collect())
    }

    #[test]
    fn differences_are_found_both_ways_but_not_in_what_the_app_has_yet_to_read() {
        let whole = Side::default();
        assert_eq!(offsets(&whole, &items([1, 2, 100], 0), &whole, &items([1, 1, 3], 0)), [[2], [3]]);
    }

    #[test]
    fn records_older_than_the_other_sample_are_no_difference() {
        let (whole, none) = (Side::default(), [Vec::<i64>::new(), Vec::new()]);
        assert_eq!(offsets(&whole, &items(0..100, 0), &since(60), &items(50..100, 0)), none);
        assert_eq!(offsets(&since(60), &items(50..100, 0), &whole, &items(0..100, 0)), none);
        assert_eq!(offsets(&since(60), &items(50..100, 0), &whole, &items(0..100, 1000)), none, "the app's own clock");
        assert_eq!(offsets(&since(60), &items(50..99, 0), &whole, &items(0..100, 1000)), [vec![], vec![99i64]]);
    }

    #[test]
    fn spelling_of_json_is_no_difference() {
        let read = |json| canonical(serde_json::from_str(json).unwrap());
        assert_eq!(read(r#"{"a":450.10,"b":[1.0],"c":null}"#), read(r#"{ "b": [1], "a": 450.1 }"#));
        assert_ne!(read("9007199254740993"), read("9007199254740992"));
    }
}
