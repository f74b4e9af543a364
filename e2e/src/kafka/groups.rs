//! Consumer groups' offsets.

use std::collections::BTreeMap;

use anyhow::Result;
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use super::cluster::{Kafka, TIMEOUT};
use super::topics::{all_done, options, partitions};
use crate::eventually;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Committed {
    pub offset: i64,
    pub metadata: String,
}

/// A group's offsets in one topic, by partition. A partition that was never committed is absent.
pub type Offsets = BTreeMap<i32, Committed>;

impl Kafka {
    /// Commits `(partition, offset, metadata)` for a group that has no members.
    pub async fn commit(&self, group: &str, topic: &str, offsets: &[(i32, i64, &str)]) -> Result<()> {
        let mut list = TopicPartitionList::new();
        for &(partition, offset, metadata) in offsets {
            let mut entry = list.add_partition(topic, partition);
            entry.set_offset(Offset::Offset(offset))?;
            entry.set_metadata(metadata);
        }
        // A new cluster's coordinator is not there at first.
        eventually(&format!("{group} takes a commit"), async || {
            let list = list.clone();
            self.with_consumer(&[("group.id", group)], move |consumer| Ok(consumer.commit(&list, CommitMode::Sync)?))
                .await
        })
        .await
    }

    pub async fn committed(&self, group: &str, topic: &str) -> Result<Offsets> {
        eventually(&format!("{group}'s offsets in {topic} can be read"), async || {
            let topic = topic.to_owned();
            self.with_consumer(&[("group.id", group)], move |consumer| {
                let mut list = TopicPartitionList::new();
                list.add_partition_range(&topic, 0, partitions(consumer, &topic)?.end - 1);
                let mut offsets = Offsets::new();
                for entry in consumer.committed_offsets(list, TIMEOUT)?.elements() {
                    entry.error()?;
                    if let Offset::Offset(offset) = entry.offset() {
                        offsets.insert(entry.partition(), Committed { offset, metadata: entry.metadata().to_owned() });
                    }
                }
                Ok(offsets)
            })
            .await
        })
        .await
    }

    /// Deletes an empty group with its offsets.
    pub async fn delete_group(&self, group: &str) -> Result<()> {
        all_done(self.admin()?.delete_groups(&[group], &options()).await?)
    }
}
