//! Membership of the consumer group.
//!
//! librdkafka keeps the membership and commits offsets, but is given no partition to read: reading whole batches costs
//! a fraction of reading message by message.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rdkafka::client::OAuthToken;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Offset, TopicPartitionList};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::offsets::MARKER;
use crate::kafka::Settings;
use crate::pipeline::{Config, Error};

#[derive(Clone, Debug, PartialEq)]
pub enum Assignment {
    /// With librdkafka's last complaint.
    Pending(Option<String>),
    Partitions(Vec<i32>),
}

pub struct Member {
    consumer: Arc<BaseConsumer<Context>>,
    topic: String,
    polling: JoinHandle<()>,
    _leaving: LeaveOnDrop,
}

struct Context {
    kafka: Settings,
    assignment: watch::Sender<Assignment>,
}

struct LeaveOnDrop(Arc<AtomicBool>);

impl Drop for LeaveOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl ClientContext for Context {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(&self, config: Option<&str>) -> Result<OAuthToken, Box<dyn std::error::Error>> {
        self.kafka.generate_oauth_token(config)
    }

    fn error(&self, error: KafkaError, reason: &str) {
        tracing::debug!("consumer group: {error}: {reason}");
    }
}

impl ConsumerContext for Context {
    fn rebalance(&self, consumer: &BaseConsumer<Self>, event: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        let (assignment, acknowledged) = if event == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS {
            let numbers = partitions.elements().iter().map(|element| element.partition()).collect();
            (Assignment::Partitions(numbers), consumer.assign(&TopicPartitionList::new()))
        } else {
            (Assignment::Pending(None), consumer.unassign())
        };
        let failed = |error: KafkaError| Assignment::Pending(Some(error.to_string()));
        self.assignment.send_replace(acknowledged.map_or_else(failed, |()| assignment));
    }
}

impl Member {
    pub fn join(config: &Config) -> Result<Self, Error> {
        let mut settings = config.kafka.rdkafka();
        settings
            .set("group.id", &config.group)
            .set("client.id", config.client_id())
            .set("enable.auto.commit", "false")
            .set("partition.assignment.strategy", "range")
            .set("session.timeout.ms", "10000")
            .set("heartbeat.interval.ms", "1000")
            .set("reconnect.backoff.max.ms", "2000")
            .set("topic.metadata.refresh.interval.ms", "30000")
            .set("log_level", "2");
        let refused = |error| Error::stalled("KafkaError", format!("cannot join group {}: {error}", config.group));
        let context =
            Context { kafka: config.kafka.clone(), assignment: watch::Sender::new(Assignment::Pending(None)) };
        let consumer: Arc<BaseConsumer<Context>> = Arc::new(settings.create_with_context(context).map_err(refused)?);
        consumer.subscribe(&[&config.topic]).map_err(refused)?;
        let leaving = Arc::new(AtomicBool::new(false));
        let polling = tokio::task::spawn_blocking({
            let (consumer, leaving) = (consumer.clone(), leaving.clone());
            move || poll(consumer, &leaving)
        });
        Ok(Self { consumer, topic: config.topic.clone(), polling, _leaving: LeaveOnDrop(leaving) })
    }

    pub fn assignment(&self) -> watch::Receiver<Assignment> {
        self.consumer.context().assignment.subscribe()
    }

    /// Commits marked offsets. The broker refuses a member that has been replaced.
    pub async fn commit(&self, offsets: impl IntoIterator<Item = (i32, i64)>) -> Result<(), Error> {
        let mut list = TopicPartitionList::new();
        let listed: KafkaResult<()> = offsets.into_iter().try_for_each(|(partition, offset)| {
            let mut element = list.add_partition(&self.topic, partition);
            element.set_metadata(MARKER);
            element.set_offset(Offset::Offset(offset))
        });
        if list.count() == 0 {
            return Ok(());
        }
        let consumer = self.consumer.clone();
        let commit =
            tokio::task::spawn_blocking(move || listed.and_then(|()| consumer.commit(&list, CommitMode::Sync)));
        let committed = commit.await.map_err(Error::contention)?;
        committed.map_err(|error| Error::contention(format!("cannot commit offsets to the group: {error}")))
    }

    /// Waits a little for the broker to hear of it, so that the others need not wait for a timeout.
    pub async fn leave(self) {
        let Self { polling, consumer, _leaving: leaving, .. } = self;
        drop((consumer, leaving));
        let _ = tokio::time::timeout(Duration::from_secs(3), polling).await;
    }
}

/// Dropping the consumer leaves the group and blocks, so this thread is normally the one to do it.
fn poll(consumer: Arc<BaseConsumer<Context>>, leaving: &AtomicBool) {
    while !leaving.load(Ordering::Relaxed) {
        if let Some(Err(error)) = consumer.poll(Duration::from_millis(100)) {
            consumer.context().assignment.send_if_modified(|assignment| {
                if let Assignment::Pending(complaint) = assignment {
                    *complaint = Some(error.to_string());
                }
                false
            });
        }
    }
}
