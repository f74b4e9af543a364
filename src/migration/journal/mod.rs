//! The truth about a source's migrations: a compacted topic that only the holder of its transactional id can write.

mod facts;
mod format;

use std::time::Duration;

pub use facts::{Copy, Cutover, Ending, Facts, Mark, Point, Successor};

use super::digest::fingerprint;
use super::error::{Error, Result};
use crate::kafka::batch::{Builder, Compression, Decompressor, Headers, put_body};
use crate::kafka::producer::Producer;
use crate::kafka::reader::{Reader, Span};
use crate::kafka::{Bound, Client, Topic};

const PREFIX: &str = "causey.journal.";
const MAX_BATCH_BYTES: usize = 8 << 20;
/// A commit takes far less. A transaction that stays open longer is a dead or frozen worker's.
const COMMIT_WAIT: Duration = Duration::from_secs(2);

/// The name of a source's journal, which is also its transactional id. A group's id may hold what a topic's cannot.
pub fn topic_name(group: &str) -> String {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    match group.chars().all(is_legal) {
        true => format!("{PREFIX}{group}"),
        false => format!(
            "{PREFIX}{}-{}",
            String::from_iter(group.chars().filter(|c| is_legal(*c)).take(200)),
            fingerprint(&group)
        ),
    }
}

pub struct Journal {
    client: Client,
    name: String,
    target: String,
    topic: Option<Topic>,
    position: i64,
    entries: format::Entries,
    producer: Option<Producer>,
    /// This migration's facts, as of the last refresh.
    pub facts: Facts,
    /// The target of another migration that has a claim on the source.
    pub rival: Option<String>,
}

impl Journal {
    pub fn new(client: Client, source: &str, target: String) -> Self {
        let (topic, position, entries, producer, facts, rival) = Default::default();
        Self { client, name: topic_name(source), target, topic, position, entries, producer, facts, rival }
    }

    /// Reads past the high watermark. It returns false if another worker's open transaction is in the way.
    pub async fn refresh(&mut self) -> Result<bool> {
        let (mut topics, [starts, ends]) =
            self.client.topics_with_bounds(&[&self.name], [Bound::Start, Bound::End]).await?;
        let topic = topics.remove(&self.name);
        if topic.as_ref().map(|topic| topic.id) != self.topic.as_ref().map(|topic| topic.id) {
            (self.position, self.entries, self.facts, self.rival) = Default::default();
        }
        self.topic = topic;
        let Some(topic) = &self.topic else { return Ok(true) };
        let name = &self.name;
        let unreadable = |why| Error::Stalled("JournalUnreadable", format!("cannot read the journal {name}: {why}"));
        let (start, end) = (starts[name][0], ends[name][0]);
        if self.position >= end {
            return Ok(true);
        }
        if self.position == 0 {
            self.position = start;
        }
        let mut reader = Reader::new(self.client.clone(), vec![Span::new(topic, 0, self.position..end)]);
        let (mut decompressor, mut position) = (Decompressor::default(), self.position);
        let mut progressed = tokio::time::Instant::now();
        while let Some(chunks) = reader.next().await? {
            for chunk in chunks {
                chunk.for_each(&mut decompressor, |record| {
                    self.entries.apply(record.key.unwrap_or_default(), record.value).map_err(unreadable)
                })?;
                (position, progressed) = (chunk.offsets.end, tokio::time::Instant::now());
            }
            if progressed.elapsed() > COMMIT_WAIT {
                return Ok(false);
            }
        }
        let mut all = self.entries.facts().map_err(unreadable)?;
        self.position = position;
        self.facts = all.remove(&self.target).unwrap_or_default();
        self.rival = all.into_iter().find(|(_, facts)| facts.is_live()).map(|(target, _)| target);
        Ok(true)
    }

    pub fn is_claimed(&self) -> bool {
        self.producer.is_some()
    }

    /// Fences every earlier writer. What was decided before this must be decided again, after a refresh.
    pub async fn claim(&mut self) -> Result<()> {
        if self.topic.is_none() {
            let configs = [
                ("max.message.bytes", MAX_BATCH_BYTES.to_string()),
                // Checkpoints supersede each other fast, and only closed segments are compacted.
                ("segment.bytes", (2 * MAX_BATCH_BYTES).to_string()),
            ];
            self.client.create_log(&self.name, &configs).await?;
        }
        self.producer = Some(Producer::claim(&self.client, &self.name).await?);
        Ok(())
    }

    /// After an error, nothing more may be added to the open transaction. The next claim aborts it.
    pub fn release(&mut self) {
        self.producer = None;
    }

    /// What is written through it commits with the next [`Journal::record`].
    pub fn producer(&self) -> Result<&Producer> {
        self.producer.as_ref().ok_or_else(|| Error::Busy("JournalBusy", "the journal is not claimed".into()))
    }

    /// Changes facts, and commits them with whatever else is in the transaction.
    pub async fn record(&mut self, change: impl FnOnce(&mut Facts)) -> Result<()> {
        let mut facts = self.facts.clone();
        change(&mut facts);
        let records = format::changes(&self.target, &self.facts, &facts);
        let (producer, Some(topic), false) = (self.producer()?, &self.topic, records.is_empty()) else { return Ok(()) };

        producer.enlist(vec![(self.name.clone(), 0)]).await?;
        let (mut writer, mut builder) = (producer.writer(self.client.clone()), Builder::new(MAX_BATCH_BYTES));
        for (key, value) in records {
            let mut body = Vec::new();
            put_body(&mut body, Some(key.as_bytes()), value.as_deref().map(str::as_bytes), Headers::NONE);
            if !builder.fits(&body) {
                writer.write(topic, 0, builder.finish(Compression::Lz4)?).await?;
            }
            builder.push(jiff::Timestamp::now().as_millisecond(), &body);
        }
        writer.write(topic, 0, builder.finish(Compression::Lz4)?).await?;
        writer.flush().await?;
        producer.commit().await?;
        self.facts = facts;
        Ok(())
    }

    /// Fails if another worker has taken over. It goes right before an act that no transaction covers.
    pub async fn assert_claim(&self) -> Result<()> {
        let producer = self.producer()?;
        producer.enlist(vec![(self.name.clone(), 0)]).await?;
        Ok(producer.commit().await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_that_differ_only_in_illegal_characters_get_different_journals() {
        assert_eq!(topic_name("orders-v1"), "causey.journal.orders-v1");
        assert_ne!(topic_name("a::b"), topic_name("a b"));
        assert!(regex::Regex::new(crate::api::TOPIC_NAME).unwrap().is_match(&topic_name("é::b")));
    }
}
