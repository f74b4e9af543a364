//! Has librdkafka read the last records of both sides. Causey's own codec wrote and checked everything else, so a
//! fault in it would agree with itself.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::message::{BorrowedMessage, Headers as _};
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::api::migration_status::Check;
use crate::kafka::batch::{Headers, Record, put_body, put_headers};
use crate::kafka::reader::Span;
use crate::kafka::{Client, Settings, TopicPartition};
use crate::migration::checks::counted;
use crate::migration::digest::record_hash;
use crate::migration::error::{Error, Result};
use crate::migration::lanes::on_thread;
use crate::migration::observe::Logs;
use crate::migration::translate::copier::Job;
use crate::migration::translate::flow::{later, spans};
use crate::migration::translate::throttle::Throttle;

const LAST_OFFSETS: i64 = 16;
const MOST_PARTITIONS: usize = 128;
const TIMEOUT: Duration = Duration::from_secs(20);

/// The hash of the record at each offset.
type Seen = BTreeMap<(TopicPartition, i64), u64>;

pub async fn check(client: &Client, logs: &Logs, jobs: &[Job]) -> Result<Check> {
    let mut all = BTreeMap::new();
    for Job { flow, target, copy, .. } in jobs {
        for (topic, ends) in [(&flow.source, &copy.position), (target, &copy.checked)] {
            let from = later(&logs.starts[&topic.name], &Vec::from_iter(ends.iter().map(|end| end - LAST_OFFSETS)));
            all.extend(spans(topic, &from, ends).into_iter().map(|span| ((span.topic.clone(), span.partition), span)));
        }
    }
    let stride = all.len().div_ceil(MOST_PARTITIONS).max(1);
    let tails: Vec<Span> = all.into_values().step_by(stride).collect();

    // A cleaner may pass between the two readings, but hardly every time.
    let mut differing = None;
    for _ in 0..3 {
        let mut ours = Seen::new();
        let note = |span: &Span, record: &Record| {
            ours.insert(
                ((span.topic.clone(), span.partition), record.offset),
                record_hash(record.timestamp, record.body),
            );
            Ok(())
        };
        Throttle::new(None).scan(client.clone(), tails.clone(), note).await?;
        let (settings, tails, expected) = (client.settings().clone(), tails.clone(), ours.len());
        let unreadable = |error| Error::Busy("KafkaError", format!("librdkafka cannot read the topics: {error}"));
        let theirs = on_thread(async move { read(&settings, &tails, expected).map_err(unreadable) }).await?;
        differing = ours.keys().chain(theirs.keys()).find(|at| ours.get(at) != theirs.get(at)).cloned();
        if differing.is_none() {
            return Ok(Check::passed(
                "SpotCheck",
                format!("librdkafka reads {} of both sides the same", counted(expected, "record")),
            ));
        }
    }
    let ((topic, partition), offset) = differing.unwrap_or_default();
    let what = format!("librdkafka and Causey disagree on offset {offset} of {topic} partition {partition}");
    Err(Error::Verification(Check::failed("SpotCheck", what, "do not start the target, and report this as a bug")))
}

/// Reads until it has as many records as expected, or all partitions have ended.
fn read(settings: &Settings, tails: &[Span], expected: usize) -> KafkaResult<Seen> {
    let consumer: BaseConsumer<Settings> = settings
        .rdkafka()
        // It must have a group to be assigned partitions, but never joins it or commits.
        .set("group.id", "causey-verify")
        .set("enable.auto.commit", "false")
        .set("enable.partition.eof", "true")
        .set("auto.offset.reset", "earliest")
        .set("check.crcs", "true")
        .set("fetch.wait.max.ms", "10")
        .set("fetch.max.bytes", "8388608")
        .set("queued.max.messages.kbytes", "16384")
        .set("fetch.queue.backoff.ms", "5")
        .create_with_context(settings.clone())?;
    let mut assignment = TopicPartitionList::new();
    for span in tails {
        assignment.add_partition_offset(&span.topic, span.partition, Offset::Offset(span.offsets.start))?;
    }
    consumer.assign(&assignment)?;

    let (mut seen, mut ended, began) = (Seen::new(), 0, Instant::now());
    while seen.len() < expected && ended < tails.len() {
        match consumer.poll(Duration::from_millis(20)) {
            Some(Ok(message)) => {
                let is_wanted = |span: &Span| {
                    (span.topic.as_str(), span.partition) == (message.topic(), message.partition())
                        && span.offsets.contains(&message.offset())
                };
                if tails.iter().any(is_wanted) {
                    seen.insert(((message.topic().to_owned(), message.partition()), message.offset()), hash(&message));
                }
            }
            Some(Err(KafkaError::PartitionEOF(_))) => ended += 1,
            Some(Err(error)) if began.elapsed() > TIMEOUT => return Err(error),
            None if began.elapsed() > TIMEOUT => return Err(KafkaError::NoMessageReceived),
            _ => {}
        }
    }
    // Closing takes longer than all the rest, and the cutover is waiting.
    std::thread::spawn(move || drop(consumer));
    Ok(seen)
}

fn hash(message: &BorrowedMessage) -> u64 {
    let all: Vec<_> = message.headers().into_iter().flat_map(|headers| headers.iter()).collect();
    let (mut headers, mut body) = (Vec::new(), Vec::new());
    put_headers(&mut headers, all.iter().map(|header| (header.key.as_bytes(), header.value)));
    put_body(&mut body, message.key(), message.payload(), Headers(&headers));
    record_hash(message.timestamp().to_millis().unwrap_or(-1), &body)
}
