//! Moves partitions' leaders, and with them the coordinators of groups and transactions. rdkafka has no call for it.

use anyhow::{Result, ensure};
use causey::kafka::{Client, Settings, text};
use fastrand::Rng;
use kafka_protocol::messages::alter_partition_reassignments_request::{ReassignablePartition, ReassignableTopic};
use kafka_protocol::messages::{AlterPartitionReassignmentsRequest, ElectLeadersRequest};

use crate::{Kafka, eventually};

const TIMEOUT_MS: i32 = 10_000;

/// Gives every partition a preferred leader at random, and returns once at least one leader has moved.
pub async fn shuffle(kafka: &Kafka, random: &mut Rng) -> Result<()> {
    let client = Client::new(Settings {
        bootstrap: kafka.bootstrap().split(',').map(Into::into).collect(),
        ..Settings::default()
    });
    eventually("a leader moves", async || {
        let topics = client.topics(None).await?.into_values().map(|topic| {
            let partitions = topic.partitions.into_iter().zip(0..).map(|(mut partition, index)| {
                random.shuffle(&mut partition.replicas);
                let replicas = partition.replicas.into_iter().map(Into::into).collect();
                ReassignablePartition::default().with_partition_index(index).with_replicas(Some(replicas))
            });
            ReassignableTopic::default().with_name(text(&topic.name)).with_partitions(partitions.collect())
        });
        let reassign = AlterPartitionReassignmentsRequest::default().with_topics(topics.collect());
        client.send(&reassign.with_timeout_ms(TIMEOUT_MS)).await?;
        let elect = ElectLeadersRequest::default().with_topic_partitions(None).with_timeout_ms(TIMEOUT_MS);
        let elected = client.send(&elect).await?.replica_election_results;
        let mut outcomes = elected.iter().flat_map(|topic| &topic.partition_result);
        ensure!(outcomes.any(|outcome| outcome.error_code == 0), "the elections gave {elected:?}");
        Ok(())
    })
    .await
}
