//! Writing and reading records.

use std::collections::BTreeSet;
use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, Headers, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::cluster::Kafka;
use super::topics::partitions;
use crate::wait::PATIENCE;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Record {
    /// When writing, `None` places the record by its key, as Java's clients do.
    pub partition: Option<i32>,
    /// Only set when reading.
    pub offset: i64,
    /// When writing, `None` is now. So is 0, since librdkafka cannot write that.
    pub timestamp: Option<i64>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

impl Record {
    pub fn new(key: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) -> Self {
        Self { key: Some(key.into()), value: Some(value.into()), ..Self::default() }
    }

    pub fn keyless(value: impl Into<Vec<u8>>) -> Self {
        Self { value: Some(value.into()), ..Self::default() }
    }

    pub fn tombstone(key: impl Into<Vec<u8>>) -> Self {
        Self { key: Some(key.into()), ..Self::default() }
    }

    pub fn in_partition(self, partition: i32) -> Self {
        Self { partition: Some(partition), ..self }
    }

    pub fn at(self, timestamp: i64) -> Self {
        Self { timestamp: Some(timestamp), ..self }
    }

    pub fn with_header(mut self, name: &str, value: impl Into<Vec<u8>>) -> Self {
        self.headers.push((name.to_owned(), Some(value.into())));
        self
    }

    /// The key as text, empty if null.
    pub fn key_text(&self) -> String {
        String::from_utf8_lossy(self.key.as_deref().unwrap_or_default()).into_owned()
    }

    /// The value as text, empty if null.
    pub fn value_text(&self) -> String {
        String::from_utf8_lossy(self.value.as_deref().unwrap_or_default()).into_owned()
    }

    pub fn from_message(message: &impl Message) -> Self {
        let headers = message.headers().into_iter().flat_map(Headers::iter);
        Self {
            partition: Some(message.partition()),
            offset: message.offset(),
            timestamp: message.timestamp().to_millis(),
            key: message.key().map(Vec::from),
            value: message.payload().map(Vec::from),
            headers: headers.map(|header| (header.key.to_owned(), header.value.map(Vec::from))).collect(),
        }
    }

    fn for_topic<'a>(&'a self, topic: &'a str) -> FutureRecord<'a, Vec<u8>, Vec<u8>> {
        let add = |headers: OwnedHeaders, (key, value): &(String, Option<Vec<u8>>)| {
            headers.insert(Header { key, value: value.as_ref() })
        };
        FutureRecord {
            topic,
            partition: self.partition,
            payload: self.value.as_ref(),
            key: self.key.as_ref(),
            timestamp: self.timestamp,
            headers: (!self.headers.is_empty()).then(|| self.headers.iter().fold(OwnedHeaders::new(), add)),
        }
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let text = |bytes: &Option<Vec<u8>>| {
            bytes.as_ref().map_or("null".into(), |bytes| format!("'{}'", bytes.escape_ascii()))
        };
        let (partition, timestamp) = (self.partition.unwrap_or(-1), self.timestamp.unwrap_or(-1));
        write!(out, "{partition}@{} t={timestamp} {} => {}", self.offset, text(&self.key), text(&self.value))?;
        self.headers.iter().try_for_each(|(name, value)| write!(out, " {name}:{}", text(value)))
    }
}

/// Writes the records in order and waits until all are acknowledged.
pub async fn send(producer: &FutureProducer, topic: &str, records: impl IntoIterator<Item = Record>) -> Result<()> {
    let mut deliveries = Vec::new();
    for record in records {
        loop {
            match producer.send_result(record.for_topic(topic)) {
                Ok(delivery) => break deliveries.push(delivery),
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), _)) => {}
                Err((error, _)) => return Err(error.into()),
            }
            for delivery in deliveries.drain(..deliveries.len().div_ceil(2)) {
                delivery.await?.map_err(|(error, _)| error)?;
            }
            tokio::task::yield_now().await;
        }
    }
    for delivery in deliveries {
        delivery.await?.map_err(|(error, _)| error)?;
    }
    Ok(())
}

impl Kafka {
    /// An idempotent producer that partitions as Java's does, with these librdkafka settings on top.
    pub fn producer(&self, settings: &[(&str, &str)]) -> Result<FutureProducer> {
        let mut config = self.client_config();
        for (name, value) in [("enable.idempotence", "true"), ("partitioner", "murmur2_random")].iter().chain(settings)
        {
            config.set(*name, *value);
        }
        Ok(config.create()?)
    }

    /// Writes the records in order and waits until all are acknowledged.
    pub async fn produce(&self, topic: &str, records: impl IntoIterator<Item = Record>) -> Result<()> {
        // One request at a time keeps the order too, without the half second that it takes to get a producer id.
        send(&self.producer(&[("enable.idempotence", "false"), ("max.in.flight", "1")])?, topic, records).await
    }

    /// Every committed record that the topic now holds, by partition and offset.
    pub async fn read(&self, topic: &str) -> Result<Vec<Record>> {
        self.read_with(topic, &[]).await
    }

    /// [`Self::read`] with these librdkafka settings, such as `isolation.level` or another `bootstrap.servers`.
    pub async fn read_with(&self, topic: &str, settings: &[(&str, &str)]) -> Result<Vec<Record>> {
        let defaults = [("group.id", "e2e-reader"), ("enable.partition.eof", "true"), ("fetch.wait.max.ms", "10")];
        let topic = topic.to_owned();
        self.with_consumer(&[&defaults, settings].concat(), move |consumer| {
            let mut unfinished: BTreeSet<_> = partitions(consumer, &topic)?.collect();
            let mut assignment = TopicPartitionList::new();
            for partition in &unfinished {
                assignment.add_partition_offset(&topic, *partition, Offset::Beginning)?;
            }
            consumer.assign(&assignment)?;
            let (mut records, mut last_error) = (Vec::new(), None);
            let deadline = Instant::now() + PATIENCE;
            while !unfinished.is_empty() {
                ensure!(Instant::now() < deadline, "partitions {unfinished:?} of {topic} never ended: {last_error:?}");
                match consumer.poll(Duration::from_millis(100)) {
                    Some(Ok(message)) => records.push(Record::from_message(&message)),
                    Some(Err(KafkaError::PartitionEOF(partition))) => drop(unfinished.remove(&partition)),
                    Some(Err(error)) => last_error = Some(error),
                    None => {}
                }
            }
            records.sort_by_key(|record| (record.partition, record.offset));
            Ok(records)
        })
        .await
    }
}
