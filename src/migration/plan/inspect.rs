//! What the plan learns by reading changelogs. It is kept from one plan to the next, so each record is read once.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_64;

use super::Planning;
use crate::api::migration::StoreType;
use crate::api::migration_status::Check;
use crate::kafka::Topic;
use crate::kafka::reader::Span;
use crate::migration::error::Result;
use crate::migration::lanes::Lane;
use crate::migration::streams::names::Internal;
use crate::migration::streams::store::is_buffered;
use crate::migration::target::Compared;
use crate::migration::translate::flow::{Flow, later, spans};
use crate::migration::translate::rule::{Fault, Translator};

const SAMPLE_OFFSETS: i64 = 32;

#[derive(Default)]
pub struct Inspections {
    samples: BTreeMap<Uuid, Sample>,
    /// By recipe.
    scans: BTreeMap<String, Vec<Scan>>,
    /// The ends of replaced inputs, and since when they have stood there.
    pub quiet: BTreeMap<String, (Vec<i64>, Instant)>,
    /// A rehearsal that has passed, with a fingerprint of the recipes that it proved.
    pub rehearsed: Option<(String, Check)>,
    pub compared: Option<Compared>,
}

/// The last few records of a changelog.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The types that all of them could be of.
    pub fits: Vec<StoreType>,
    pub is_buffer: bool,
}

/// All of one partition, so far.
#[derive(Clone, Default)]
pub struct Scan {
    next: i64,
    /// The first record that the rule refuses, with its offset.
    pub fault: Option<(Fault, i64)>,
    /// The earliest and latest times by which windows expire.
    pub times: Option<(i64, i64)>,
    /// For a rule without a type: the hashes of the keys that have a value.
    pub live: HashSet<u64>,
}

impl Planning<'_> {
    /// `None` for an empty changelog.
    pub fn sample(&self, topic: &Topic) -> Option<&Sample> {
        self.inspections.samples.get(&topic.id)
    }

    /// Whether a store is the buffer of `suppress` or of a join's grace period.
    pub fn is_buffer(&self, name: &str, topic: &Topic) -> bool {
        let is_named_so = name.contains("KTABLE-SUPPRESS-") || name.ends_with("-Buffer");
        self.sample(topic).map_or(is_named_so, |sample| sample.is_buffer)
    }

    pub async fn take_samples(&mut self) -> Result<()> {
        let unsampled = self
            .internals()
            .filter(|(name, topic)| matches!(name, Internal::Changelog(_)) && self.sample(topic).is_none());
        let tails = unsampled.flat_map(|(_, topic)| {
            let (starts, ends) = (&self.logs.starts[&topic.name], &self.logs.stable[&topic.name]);
            let from = later(starts, &Vec::from_iter(ends.iter().map(|end| end - SAMPLE_OFFSETS)));
            spans(topic, &from, ends).into_iter().take(3)
        });
        let (tails, samples) = (tails.collect(), &mut self.inspections.samples);
        let read = self.tools.throttle.scan(self.tools.client.clone(), tails, |span, record| {
            let sample = samples
                .entry(span.topic_id)
                .or_insert_with(|| Sample { fits: StoreType::ALL.to_vec(), is_buffer: false });
            // Sequence numbers start at 1, which is all that tells duplicates from plain windows.
            sample.fits.retain(|kind| {
                kind.decode(record).is_some_and(|entry| *kind != StoreType::WindowDuplicates || entry.sequence > 0)
            });
            sample.is_buffer |= is_buffered(record);
            Ok(())
        });
        read.await
    }

    /// Applies a flow's rule to every record that has come since the last time.
    pub async fn scan(&mut self, flow: &Flow) -> Result<Vec<Scan>> {
        let (topic, recipe) = (&flow.source.name, flow.recipe());
        let mut scans = self
            .inspections
            .scans
            .remove(&recipe)
            .unwrap_or_else(|| vec![Scan::default(); flow.source.partitions.len()]);
        let from = later(&self.logs.starts[topic], &Vec::from_iter(scans.iter().map(|scan| scan.next)));
        let items = flow.spans(&from, &self.logs.stable[topic]).into_iter();
        let items = items
            .map(|span| (span.offset_count(), (std::mem::take(&mut scans[span.partition as usize]), span)))
            .collect();

        let (flow, throttle) = (Arc::new(flow.clone()), self.tools.throttle);
        let read = |lane: Lane, items: Vec<(Scan, Span)>| {
            let (flow, throttle) = (flow.clone(), throttle.clone());
            async move {
                let (mut translator, mut found) = (Translator::new(&flow), vec![None; flow.source.partitions.len()]);
                let spans = items.iter().map(|(_, span)| span.clone()).collect();
                for (scan, span) in items {
                    found[span.partition as usize] = Some(Scan { next: span.offsets.end, ..scan });
                }
                let windowed = flow.rule.kind.filter(|kind| kind.is_windowed());
                let visit = throttle.scan(lane.reading, spans, |span, record| {
                    let Some(scan) = &mut found[span.partition as usize] else { return Ok(()) };
                    if let Err(fault) = translator.apply(span.partition, record) {
                        scan.fault.get_or_insert((fault, record.offset));
                    } else if let Some(entry) = windowed.and_then(|kind| kind.decode(record)) {
                        let (earliest, latest) = scan.times.unwrap_or((entry.end, entry.end));
                        scan.times = Some((earliest.min(entry.end), latest.max(entry.end)));
                    } else if flow.rule.kind.is_none() {
                        let key = xxh3_64(record.key.unwrap_or_default());
                        if record.value.is_some() {
                            scan.live.insert(key)
                        } else {
                            scan.live.remove(&key)
                        };
                    }
                    Ok(())
                });
                visit.await.map(|()| found)
            }
        };
        for found in self.tools.lanes.share(items, read).await? {
            scans.iter_mut().zip(found).for_each(|(scan, found)| *scan = found.unwrap_or_else(|| std::mem::take(scan)));
        }
        self.inspections.scans.insert(recipe, scans.clone());
        Ok(scans)
    }
}
