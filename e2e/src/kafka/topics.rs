//! Creating, describing and changing topics.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, anyhow, ensure};
use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, ConfigSource, NewPartitions, NewTopic, ResourceSpecifier, TopicReplication,
    TopicResult,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use super::cluster::{Kafka, TIMEOUT};
use crate::eventually;

impl Kafka {
    pub fn admin(&self) -> Result<AdminClient<DefaultClientContext>> {
        Ok(self.client_config().create()?)
    }

    /// Creates a topic and waits until its partitions can be used.
    pub async fn create_topic(&self, name: &str, partitions: i32, configs: &[(&str, &str)]) -> Result<()> {
        let replication = TopicReplication::Fixed(self.replication_factor().try_into()?);
        let topic = NewTopic { config: configs.to_vec(), ..NewTopic::new(name, partitions, replication) };
        all_done(self.admin()?.create_topics([&topic], &options()).await?)?;
        self.until_served(name, partitions).await
    }

    /// Widens a topic to `partitions` in all.
    pub async fn add_partitions(&self, name: &str, partitions: i32) -> Result<()> {
        all_done(
            self.admin()?.create_partitions([&NewPartitions::new(name, partitions.try_into()?)], &options()).await?,
        )?;
        self.until_served(name, partitions).await
    }

    /// Deletes a topic and waits until it is gone.
    pub async fn delete_topic(&self, name: &str) -> Result<()> {
        all_done(self.admin()?.delete_topics(&[name], &options()).await?)?;
        eventually(&format!("{name} is gone"), async || {
            ensure!(!self.topics(name).await?.contains_key(name), "it is still listed");
            Ok(())
        })
        .await
    }

    /// The topics whose names begin with `prefix`, with their partition counts.
    pub async fn topics(&self, prefix: &str) -> Result<BTreeMap<String, usize>> {
        let prefix = prefix.to_owned();
        self.with_consumer(&[], move |consumer| {
            let metadata = consumer.fetch_metadata(None, TIMEOUT)?;
            let topics = metadata.topics().iter().filter(|topic| topic.name().starts_with(&prefix));
            Ok(topics.map(|topic| (topic.name().to_owned(), topic.partitions().len())).collect())
        })
        .await
    }

    /// Each partition's log start and high watermark.
    pub async fn watermarks(&self, topic: &str) -> Result<Vec<Range<i64>>> {
        let topic = topic.to_owned();
        self.with_consumer(&[("isolation.level", "read_uncommitted")], move |consumer| {
            let range =
                |partition| consumer.fetch_watermarks(&topic, partition, TIMEOUT).map(|(start, end)| start..end);
            Ok(partitions(consumer, &topic)?.map(range).collect::<Result<_, _>>()?)
        })
        .await
    }

    /// The configs that are set on the topic itself.
    pub async fn topic_configs(&self, topic: &str) -> Result<BTreeMap<String, String>> {
        let mut described = self.admin()?.describe_configs([&ResourceSpecifier::Topic(topic)], &options()).await?;
        let entries = described.pop().context("no answer")??.entries.into_iter();
        let own = entries.filter(|entry| entry.source == ConfigSource::DynamicTopic);
        Ok(own.map(|entry| (entry.name, entry.value.unwrap_or_default())).collect())
    }

    /// Sets these configs and keeps the topic's others.
    pub async fn set_topic_configs(&self, topic: &str, changes: &[(&str, &str)]) -> Result<()> {
        let current = self.topic_configs(topic).await?;
        let all = current.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain(changes.iter().copied());
        let alter = AlterConfig { specifier: ResourceSpecifier::Topic(topic), entries: all.collect() };
        for outcome in self.admin()?.alter_configs([&alter], &options()).await? {
            outcome.map_err(|(_, code)| anyhow!("cannot configure {topic}: {code}"))?;
        }
        eventually(&format!("{topic} has its new configs"), async || {
            let now = self.topic_configs(topic).await?;
            ensure!(
                changes.iter().all(|(name, value)| now.get(*name).is_some_and(|set| set == value)),
                "it has {now:?}"
            );
            Ok(())
        })
        .await
    }

    /// Moves a partition's log start up to `offset`, as retention would.
    pub async fn delete_records_before(&self, topic: &str, partition: i32, offset: i64) -> Result<()> {
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(topic, partition, Offset::Offset(offset))?;
        let deleted = self.admin()?.delete_records(&offsets, &options()).await?;
        Ok(deleted.elements().iter().try_for_each(|partition| partition.error())?)
    }

    async fn until_served(&self, topic: &str, partitions: i32) -> Result<()> {
        eventually(&format!("{topic} has {partitions} partitions"), async || {
            let served = self.watermarks(topic).await?.len();
            ensure!(served == usize::try_from(partitions)?, "it has {served}");
            Ok(())
        })
        .await
    }
}

pub(super) fn partitions(consumer: &BaseConsumer, topic: &str) -> Result<Range<i32>> {
    let count = consumer.fetch_metadata(Some(topic), TIMEOUT)?.topics()[0].partitions().len();
    ensure!(count > 0, "there is no topic {topic}");
    Ok(0..count.try_into()?)
}

pub(super) fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(TIMEOUT)).operation_timeout(Some(TIMEOUT))
}

pub(super) fn all_done(outcomes: Vec<TopicResult>) -> Result<()> {
    outcomes.into_iter().try_for_each(|outcome| outcome.map(drop).map_err(|(name, code)| anyhow!("{name}: {code}")))
}
