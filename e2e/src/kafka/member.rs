//! A member of a group that commits only when told to: what a running app looks like from outside.

use std::sync::Arc;

use anyhow::{Result, ensure};
use rdkafka::consumer::{CommitMode, Consumer, StreamConsumer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use tokio::task::{JoinHandle, spawn_blocking};

use crate::eventually;

/// It leaves its group when dropped.
pub struct Member {
    consumer: Arc<StreamConsumer>,
    topic: String,
    polling: JoinHandle<()>,
}

impl Member {
    /// Joins with [`super::Kafka::client_config`], and waits for its partitions.
    pub async fn join(mut config: ClientConfig, group: &str, topic: &str) -> Result<Self> {
        let consumer =
            Arc::<StreamConsumer>::new(config.set("group.id", group).set("enable.auto.commit", "false").create()?);
        consumer.subscribe(&[topic])?;
        let polled = consumer.clone();
        let polling = tokio::spawn(async move {
            loop {
                polled.recv().await.ok();
            }
        });
        let member = Self { consumer, topic: topic.to_owned(), polling };
        let consumer = member.consumer.clone();
        eventually(&format!("a member has joined {group}"), async move || {
            ensure!(consumer.assignment()?.count() > 0, "it has no partitions");
            Ok(())
        })
        .await?;
        Ok(member)
    }

    pub async fn commit(&self, partition: i32, offset: i64) -> Result<()> {
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(&self.topic, partition, Offset::Offset(offset))?;
        let consumer = self.consumer.clone();
        Ok(spawn_blocking(move || consumer.commit(&offsets, CommitMode::Sync)).await??)
    }

    /// Returns once it has left.
    pub async fn leave(mut self) -> Result<()> {
        self.polling.abort();
        (&mut self.polling).await.ok();
        Ok(spawn_blocking(move || drop(self)).await?)
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.polling.abort();
    }
}
