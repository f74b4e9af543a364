//! Where logs start and end, and how large they are.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use kafka_protocol::messages::describe_log_dirs_request::DescribableLogDirTopic;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{DescribeLogDirsRequest, ListOffsetsRequest};

use super::topics::Topic;
use crate::kafka::{Client, Result, check, grouped, retry, text};

/// For each topic, an offset per partition.
pub type Positions = BTreeMap<String, Vec<i64>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    Start,
    /// The last stable offset: everything before it is committed or aborted.
    Stable,
    /// The high watermark, which lies past the stable offset while a transaction is open.
    End,
}

impl Client {
    /// A bound of every partition of those of the topics that exist.
    pub async fn bounds(&self, names: &[&str], bound: Bound) -> Result<Positions> {
        let (timestamp, isolation) = match bound {
            Bound::Start => (-2, 0),
            Bound::Stable => (-1, 1),
            Bound::End => (-1, 0),
        };
        retry(|| async {
            let topics = self.topics(Some(names)).await?;
            let ask = |(leader, partitions): (i32, BTreeMap<String, Vec<i32>>)| async move {
                let at = |index| ListOffsetsPartition::default().with_partition_index(index).with_timestamp(timestamp);
                let topics = partitions.into_iter().map(|(name, indexes)| {
                    ListOffsetsTopic::default()
                        .with_name(text(&name))
                        .with_partitions(indexes.into_iter().map(at).collect())
                });
                let request = ListOffsetsRequest::default()
                    .with_replica_id((-1).into())
                    .with_isolation_level(isolation)
                    .with_topics(topics.collect());
                self.broker(leader).await?.send(&request).await
            };
            let responses = try_join_all(by_leader(&topics).into_iter().map(ask)).await?;
            let mut positions: Positions =
                topics.into_iter().map(|(name, topic)| (name, vec![0; topic.partitions.len()])).collect();
            for topic in responses.into_iter().flat_map(|response| response.topics) {
                for partition in topic.partitions {
                    let (name, index) = (topic.name.as_str(), partition.partition_index);
                    check(partition.error_code, None, || format!("list the offsets of {name} partition {index}"))?;
                    if let Some(slot) = positions.get_mut(name).and_then(|all| all.get_mut(index as usize)) {
                        *slot = partition.offset;
                    }
                }
            }
            Ok(positions)
        })
        .await
    }

    /// The bytes that each topic takes on its leaders' disks. It needs Describe on the cluster.
    pub async fn sizes(&self, names: &[&str]) -> Result<BTreeMap<String, u64>> {
        retry(|| async {
            let mut sizes = BTreeMap::new();
            for (leader, partitions) in by_leader(&self.topics(Some(names)).await?) {
                let topics = partitions.into_iter().map(|(name, indexes)| {
                    DescribableLogDirTopic::default().with_topic(text(&name)).with_partitions(indexes)
                });
                let request = DescribeLogDirsRequest::default().with_topics(Some(topics.collect()));
                let response = self.broker(leader).await?.send(&request).await?;
                check(response.error_code, None, || "describe its log directories".into())?;
                for topic in response.results.into_iter().flat_map(|directory| directory.topics) {
                    let bytes: i64 = topic.partitions.iter().map(|partition| partition.partition_size.max(0)).sum();
                    *sizes.entry(topic.name.to_string()).or_default() += bytes as u64;
                }
            }
            Ok(sizes)
        })
        .await
    }
}

fn by_leader(topics: &BTreeMap<String, Topic>) -> BTreeMap<i32, BTreeMap<String, Vec<i32>>> {
    let mut led = Vec::new();
    for topic in topics.values() {
        led.extend(
            topic.partitions.iter().zip(0..).map(|(partition, index)| (partition.leader, (topic.name.clone(), index))),
        );
    }
    grouped(led).into_iter().map(|(leader, partitions)| (leader, grouped(partitions))).collect()
}
