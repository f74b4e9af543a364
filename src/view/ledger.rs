//! The compacted topic `causey.views`: which anchor belongs to which source, and which port to which broker.
//!
//! Every gateway and replica on a cluster shares it. A writer first takes the one transactional id, which fences
//! the others, and then reads to the end, so it never writes on the strength of stale facts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::kafka::batch::{self, Builder, Compression, Decompressor, Headers};
use crate::kafka::producer::Producer;
use crate::kafka::reader::{Reader, Span};
use crate::kafka::{self, Bound, Client, ResponseError, Topic};

pub const TOPIC: &str = "causey.views";
const VERSION: u32 = 1;
const BATCH_BYTES: usize = 256 << 10;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Kafka(#[from] kafka::Error),
    #[error("topic {TOPIC} has format {0}, from a newer Causey; upgrade this one")]
    Newer(u32),
    #[error("topic {TOPIC} has a record at offset {0} that Causey did not write, so its anchors cannot be trusted")]
    Foreign(i64),
}

impl From<batch::Error> for Error {
    fn from(error: batch::Error) -> Self {
        Error::Kafka(error.into())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Binding {
    /// `None` between the intent to create the anchor and its creation.
    pub anchor_id: Option<Uuid>,
    pub source: String,
    pub source_id: Uuid,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Entry {
    View {
        topic: String,
        #[serde(flatten)]
        binding: Binding,
    },
    /// A broker's port is the gateway's own plus its slot.
    Broker { id: i32, slot: u16 },
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    entry: T,
}

#[derive(Clone, Debug, Default)]
pub struct Ledger {
    pub bindings: BTreeMap<String, Binding>,
    pub slots: BTreeMap<i32, u16>,
    topic: Option<Topic>,
    next_offset: i64,
}

impl Ledger {
    /// Reads what has been committed since the last call. It writes nothing, and an absent topic is an empty ledger.
    pub async fn refresh(&mut self, client: &Client) -> Result<(), Error> {
        self.read_to(client, Bound::Stable).await
    }

    async fn read_to(&mut self, client: &Client, bound: Bound) -> Result<(), Error> {
        let topic = client.topic(TOPIC).await?;
        if topic.as_ref().map(|topic| topic.id) != self.topic.as_ref().map(|topic| topic.id) {
            *self = Self::default();
        }
        self.topic.clone_from(&topic);
        let Some(topic) = topic else { return Ok(()) };
        let end = client.bounds(&[TOPIC], bound).await?.get(TOPIC).and_then(|ends| ends.first().copied());
        let span = Span::new(&topic, 0, self.next_offset..end.unwrap_or_default());
        let (mut reader, mut decompressor) = (Reader::new(client.fork(), vec![span]), Decompressor::default());
        while let Some(chunks) = reader.next().await? {
            for chunk in chunks {
                chunk.for_each(&mut decompressor, |record| self.take(record.offset, record.value))?;
                self.next_offset = chunk.offsets.end;
            }
        }
        Ok(())
    }

    fn take(&mut self, offset: i64, value: Option<&[u8]>) -> Result<(), Error> {
        let value = value.unwrap_or_default();
        let Versioned { version, entry } =
            serde_json::from_slice::<Versioned<serde_json::Value>>(value).map_err(|_| Error::Foreign(offset))?;
        if version > VERSION {
            return Err(Error::Newer(version));
        }
        match serde_json::from_value(entry).map_err(|_| Error::Foreign(offset))? {
            Entry::View { topic, binding } => drop(self.bindings.insert(topic, binding)),
            Entry::Broker { id, slot } => drop(self.slots.insert(id, slot)),
        }
        Ok(())
    }

    /// Becomes the only writer, and catches up.
    pub async fn claim(&mut self, client: &Client) -> Result<Producer, Error> {
        if self.topic.is_none() {
            match client.create_log(TOPIC, &[]).await {
                Err(error) if error.code() != Some(ResponseError::TopicAlreadyExists) => return Err(error.into()),
                _ => client.existing_topics(&[TOPIC]).await?,
            };
        }
        let producer = Producer::claim(client, TOPIC).await?;
        self.read_to(client, Bound::End).await?;
        Ok(producer)
    }

    pub async fn write(&mut self, client: &Client, producer: &Producer, entries: &[Entry]) -> Result<(), Error> {
        let Some(topic) = self.topic.clone().filter(|_| !entries.is_empty()) else { return Ok(()) };
        producer.enlist(vec![(TOPIC.to_owned(), 0)]).await?;
        let (mut writer, mut builder) = (producer.writer(client.clone()), Builder::new(BATCH_BYTES));
        let now = jiff::Timestamp::now().as_millisecond();
        // An entry is under 1 KiB.
        for group in entries.chunks(BATCH_BYTES >> 10) {
            for entry in group {
                builder.push(now, &entry.body());
            }
            writer.write(&topic, 0, builder.finish(Compression::None).expect("nothing is compressed")).await?;
        }
        writer.flush().await?;
        producer.commit().await?;
        self.read_to(client, Bound::End).await
    }

    /// Slots for those of the brokers that have none. A slot is never given out twice.
    pub fn new_slots(&self, brokers: impl IntoIterator<Item = i32>) -> Vec<Entry> {
        let first = self.slots.values().max().map_or(1, |last| last + 1);
        let unknown = brokers.into_iter().filter(|id| !self.slots.contains_key(id));
        unknown.zip(first..).map(|(id, slot)| Entry::Broker { id, slot }).collect()
    }
}

impl Entry {
    fn body(&self) -> Vec<u8> {
        let key = match self {
            Entry::View { topic, .. } => format!("view/{topic}"),
            Entry::Broker { id, .. } => format!("broker/{id}"),
        };
        let value = serde_json::to_vec(&Versioned { version: VERSION, entry: self }).expect("an entry is plain data");
        let mut body = Vec::new();
        batch::put_body(&mut body, Some(key.as_bytes()), Some(&value), Headers::NONE);
        body
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_of_format_1_still_open() {
        let mut ledger = Ledger::default();
        let view = br#"{"version":1,"kind":"view","topic":"v","anchorId":"00000000-0000-0000-0000-000000000001",
            "source":"orders","sourceId":"00000000-0000-0000-0000-000000000002"}"#;
        ledger.take(0, Some(view)).unwrap();
        ledger.take(1, Some(br#"{"version":1,"kind":"broker","id":1001,"slot":1}"#)).unwrap();
        let anchor_id = Some(Uuid::from_u128(1));
        assert_eq!(ledger.bindings["v"], Binding { anchor_id, source: "orders".into(), source_id: Uuid::from_u128(2) });
        assert_eq!(ledger.new_slots([7, 1001]), [Entry::Broker { id: 7, slot: 2 }]);
    }

    #[test]
    fn newer_and_foreign_records_are_refused() {
        let mut ledger = Ledger::default();
        assert!(matches!(ledger.take(0, Some(br#"{"version":2,"kind":"other"}"#)), Err(Error::Newer(2))));
        assert!(matches!(ledger.take(5, Some(b"hello")), Err(Error::Foreign(5))));
    }
}
