//! Shows that the target holds what the source did.

mod fold;
mod read;
mod spot;

use super::checks::counted;
use super::digest::Digest;
use super::error::{Error, Result};
use super::journal::Journal;
use super::lanes::{Lanes, on_thread};
use super::plan;
use super::scene::Scene;
use super::translate::copier::Job;
use super::translate::flow::Flow;
use crate::api::migration_status::Check;
use crate::kafka::Client;

/// Reads what has been written since the last time, and compares it with what the copier read.
pub async fn read_back(client: &Client, journal: &mut Journal, lanes: &Lanes, mut jobs: Vec<Job>) -> Result<()> {
    read::targets(client, lanes, &mut jobs).await?;
    for job in &mut jobs {
        if job.copy.found != job.copy.written {
            if !may_be_cleaned(job) {
                return Err(mismatch(&job.target.name, &job.copy.found, job));
            }
            job.copy.spoiled = Some("its cleaner ran before it was read back".into());
        }
    }
    record(journal, jobs).await
}

/// Reads all of both sides again.
pub async fn reread(client: &Client, journal: &mut Journal, lanes: &Lanes, scene: &Scene) -> Result<()> {
    let mut jobs: Vec<Job> = scene.jobs().collect();
    for job in &mut jobs {
        job.copy.checked.fill(0);
        job.copy.found.fill(Digest::default());
    }
    read::targets(client, lanes, &mut jobs).await?;
    let sources = read::sources(lanes, &scene.logs, &jobs).await?;
    for (job, source) in jobs.iter_mut().zip(sources) {
        let Job { flow, copy, .. } = &*job;
        let same = |(a, b): (&Digest, &Digest)| {
            if flow.merges() { (a.records, a.unordered) == (b.records, b.unordered) } else { a == b }
        };
        let source_differs = || source.iter().zip(&copy.written).filter(|pair| !same(*pair));
        if copy.found != copy.written && !may_be_cleaned(job) {
            return Err(mismatch(&job.target.name, &copy.found, job));
        }
        if source_differs().any(|(now, then)| now.records >= then.records) {
            return Err(mismatch(&flow.source.name, &source, job));
        }
        if copy.found != copy.written || source_differs().next().is_some() {
            on_thread(fold::compare(client.fork(), job.clone())).await?;
            // The next stretch is compared with what was written, cleaned or not.
            job.copy.found = job.copy.written.clone();
        }
    }
    record(journal, jobs).await
}

/// The last step. The phase logic comes here only once all is read back, the seeds are read back from their groups,
/// and the source is seen not to have moved.
pub async fn conclude(client: &Client, journal: &mut Journal, scene: &Scene) -> Result<()> {
    let jobs: Vec<Job> = scene.jobs().collect();
    let records: i64 = jobs.iter().flat_map(|job| &job.copy.found).map(|digest| digest.records).sum();
    let seeds: usize = scene.facts.successors().iter().map(|successor| successor.seeds.len()).sum();
    let mut checks = [plan::live::source_stop(scene), scene.plan.checks.clone()].concat();
    if !jobs.is_empty() {
        let (records, topics) = (counted(records, "record"), counted(jobs.len(), "topic"));
        checks.push(Check::passed("Digests", format!("{records} in {topics} read back with the source's digests")));
        checks.push(spot::check(client, &scene.logs, &jobs).await?);
    }
    checks.push(Check::passed("SeededOffsets", format!("{} read back", counted(seeds, "offset"))));
    checks.push(Check::passed("SourceUnmoved", "its offsets and topics are as they were when it stopped"));
    journal.record(|facts| facts.verified = Some(checks)).await
}

/// Only a released topic can lose records to its cleaner, and a cleaner only ever removes.
fn may_be_cleaned(job: &Job) -> bool {
    let mut partitions = job.copy.found.iter().zip(&job.copy.written);
    job.copy.released.is_some()
        && partitions.all(|(found, written)| found == written || found.records < written.records)
}

fn mismatch(topic: &str, found: &[Digest], job: &Job) -> Error {
    let mut pairs = found.iter().zip(&job.copy.written).enumerate();
    let what = match pairs.clone().find(|(_, (found, written))| found.records != written.records) {
        Some((index, (found, written))) => format!(
            "has {} for partition {index}, and the copy wrote {}",
            counted(found.records, "record"),
            written.records
        ),
        None => format!(
            "has as many records as were copied, but some for partition {} are changed or in another order",
            pairs.position(|(_, (found, written))| found != written).unwrap_or_default()
        ),
    };
    failure("Digests", format!("{topic} {what}"), &job.flow)
}

fn failure(check: &str, what: String, flow: &Flow) -> Error {
    let remedy = format!(
        "find what else writes there; then delete {}, or run translate --force, to copy it afresh",
        flow.target.name
    );
    Error::Verification(Check::failed(check, what, remedy))
}

async fn record(journal: &mut Journal, jobs: Vec<Job>) -> Result<()> {
    journal
        .record(|facts| {
            for Job { target, copy, .. } in jobs {
                let stored = facts.copies.entry(target.name).or_default();
                (stored.checked, stored.found, stored.spoiled) = (copy.checked, copy.found, copy.spoiled);
            }
        })
        .await
}
