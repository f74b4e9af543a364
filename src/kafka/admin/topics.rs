//! Describes, creates, alters and deletes topics.

use std::collections::BTreeMap;

use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::delete_topics_request::DeleteTopicState;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use kafka_protocol::messages::{
    CreatePartitionsRequest, CreateTopicsRequest, DeleteTopicsRequest, DescribeConfigsRequest,
    IncrementalAlterConfigsRequest,
};
use uuid::Uuid;

use crate::kafka::client::only;
use crate::kafka::error::absent_on;
use crate::kafka::{Client, Error, ResponseError, Result, check, retry, text};

const TIMEOUT_MS: i32 = 30_000;
const TOPIC_RESOURCE: i8 = 2;
const SET_ON_TOPIC: i8 = 1;

#[derive(Clone, Debug, PartialEq)]
pub struct Topic {
    pub name: String,
    pub id: Uuid,
    /// By number.
    pub partitions: Vec<Partition>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Partition {
    /// -1 while there is none.
    pub leader: i32,
    pub leader_epoch: i32,
    pub replicas: Vec<i32>,
}

impl Topic {
    pub fn partition_count(&self) -> i32 {
        self.partitions.len() as i32
    }

    pub fn replication_factor(&self) -> i16 {
        self.partitions.iter().map(|partition| partition.replicas.len()).min().unwrap_or(1) as i16
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct NewTopic {
    pub name: String,
    pub partitions: i32,
    /// -1 takes the cluster's default.
    pub replication_factor: i16,
    pub configs: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TopicConfigs {
    /// Every config, the cluster's defaults included.
    pub effective: BTreeMap<String, String>,
    /// Those set on the topic itself.
    pub own: BTreeMap<String, String>,
}

impl TopicConfigs {
    pub fn number(&self, name: &str) -> Option<i64> {
        self.effective.get(name)?.trim().parse().ok()
    }

    /// Whether `cleanup.policy` includes `compact` or `delete`.
    pub fn has_policy(&self, policy: &str) -> bool {
        self.effective.get("cleanup.policy").is_some_and(|all| all.split(',').any(|one| one.trim() == policy))
    }
}

impl Client {
    /// Those of the named topics that exist, or all topics.
    pub async fn topics(&self, names: Option<&[&str]>) -> Result<BTreeMap<String, Topic>> {
        retry(|| async {
            let mut topics = BTreeMap::new();
            for mut topic in self.metadata(names).await?.topics {
                let name = topic.name.map(|name| name.to_string()).unwrap_or_default();
                let described = check(topic.error_code, None, || format!("describe topic {name}"));
                if absent_on(&[ResponseError::UnknownTopicOrPartition], described)?.is_some() {
                    topic.partitions.sort_by_key(|partition| partition.partition_index);
                    let partitions = topic.partitions.iter().map(|partition| Partition {
                        leader: partition.leader_id.0,
                        leader_epoch: partition.leader_epoch,
                        replicas: partition.replica_nodes.iter().map(|node| node.0).collect(),
                    });
                    topics.insert(name.clone(), Topic { name, id: topic.topic_id, partitions: partitions.collect() });
                }
            }
            Ok(topics)
        })
        .await
    }

    pub async fn topic(&self, name: &str) -> Result<Option<Topic>> {
        Ok(self.topics(Some(&[name])).await?.remove(name))
    }

    /// The named topics, each of which must exist. It waits for news of a new one to reach the broker.
    pub async fn existing_topics(&self, names: &[&str]) -> Result<BTreeMap<String, Topic>> {
        self.await_topics(names, |_, topic| topic.is_some()).await
    }

    async fn await_topics(
        &self,
        names: &[&str],
        settled: impl Fn(&str, Option<&Topic>) -> bool,
    ) -> Result<BTreeMap<String, Topic>> {
        let attempt = || async {
            // An error from the lookup has had its retries already.
            let topics = match self.topics(Some(names)).await {
                Ok(topics) => topics,
                Err(error) => return Ok(Err(error)),
            };
            match names.iter().find(|name| !settled(name, topics.get(**name))) {
                None => Ok(Ok(topics)),
                Some(name) => Err(Error::Refused {
                    action: format!("describe topic {name}"),
                    code: ResponseError::UnknownTopicOrPartition,
                    detail: None,
                }),
            }
        };
        retry(attempt).await?
    }

    /// Asks whether each topic could be created, and creates nothing.
    pub async fn validate_topics(&self, topics: &[NewTopic]) -> Result<Vec<Result<()>>> {
        let request = creation(topics).with_validate_only(true);
        let outcome = |topic: &kafka_protocol::messages::create_topics_response::CreatableTopicResult| {
            check(topic.error_code, topic.error_message.as_ref(), || format!("create topic {}", topic.name.0))
        };
        retry(|| async {
            let outcomes: Vec<Result<()>> = self.send(&request).await?.topics.iter().map(outcome).collect();
            // While the controller changes, each topic gets an error that says nothing about the topic.
            match outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).find(|error| error.is_transient()) {
                Some(passing) => Err(passing.clone()),
                None => Ok(outcomes),
            }
        })
        .await
    }

    /// Creates topics and waits until they show. One that exists already is an error.
    pub async fn create_topics(&self, topics: &[NewTopic]) -> Result<BTreeMap<String, Topic>> {
        let request = creation(topics);
        let mut ids = BTreeMap::new();
        for topic in retry(|| self.send(&request)).await?.topics {
            check(topic.error_code, topic.error_message.as_ref(), || format!("create topic {}", topic.name.0))?;
            ids.insert(topic.name.to_string(), topic.topic_id);
        }
        let names: Vec<&str> = ids.keys().map(String::as_str).collect();
        self.await_topics(&names, |name, topic| topic.is_some_and(|topic| topic.id == ids[name])).await
    }

    /// Creates a compacted topic of one partition for Causey's own facts, with three replicas or as many as there can be.
    pub async fn create_log(&self, name: &str, configs: &[(&str, String)]) -> Result<()> {
        let configs = configs.iter().cloned().chain([("cleanup.policy", "compact".into())]);
        let configs = configs.map(|(name, value)| (name.to_owned(), value)).collect();
        let mut topic = [NewTopic { name: name.to_owned(), partitions: 1, replication_factor: 3, configs }];
        // Metadata leaves out a broker that is restarting, so only the controller knows how many there are.
        loop {
            match self.create_topics(&topic).await {
                Err(error)
                    if error.code() == Some(ResponseError::InvalidReplicationFactor)
                        && topic[0].replication_factor > 1 =>
                {
                    topic[0].replication_factor -= 1;
                }
                created => return created.map(drop),
            }
        }
    }

    /// Deletes topics by id, so that a namesake is safe, and waits until they are gone. Those gone already are fine.
    pub async fn delete_topics(&self, topics: &BTreeMap<String, Uuid>) -> Result<()> {
        if topics.is_empty() {
            return Ok(());
        }
        let by_id = topics.values().map(|id| DeleteTopicState::default().with_name(None).with_topic_id(*id));
        let request = DeleteTopicsRequest::default().with_timeout_ms(TIMEOUT_MS).with_topics(by_id.collect());
        retry(|| async {
            for topic in self.send(&request).await?.responses {
                let name = || topics.iter().find(|(_, id)| **id == topic.topic_id).map_or("", |(name, _)| name);
                let deleted =
                    check(topic.error_code, topic.error_message.as_ref(), || format!("delete topic {}", name()));
                absent_on(&[ResponseError::UnknownTopicId], deleted)?;
            }
            Ok(())
        })
        .await?;
        let names: Vec<&str> = topics.keys().map(String::as_str).collect();
        self.await_topics(&names, |name, topic| topic.is_none_or(|topic| topic.id != topics[name])).await.map(drop)
    }

    /// Raises a topic's partition count. One that has as many already is fine.
    pub async fn grow_topic(&self, name: &str, partitions: i32) -> Result<()> {
        let topic =
            CreatePartitionsTopic::default().with_name(text(name)).with_count(partitions).with_assignments(None);
        let request = CreatePartitionsRequest::default().with_timeout_ms(TIMEOUT_MS).with_topics(vec![topic]);
        retry(|| async {
            let result = only(self.send(&request).await?.results)?;
            let grown =
                check(result.error_code, result.error_message.as_ref(), || format!("add partitions to topic {name}"));
            // As a second attempt is told when the answer to the first was lost.
            absent_on(&[ResponseError::InvalidPartitions], grown).map(drop)
        })
        .await
    }

    pub async fn topic_configs(&self, names: &[&str]) -> Result<BTreeMap<String, TopicConfigs>> {
        let resource = |name: &&str| {
            DescribeConfigsResource::default()
                .with_resource_type(TOPIC_RESOURCE)
                .with_resource_name(text(name))
                .with_configuration_keys(None)
        };
        let request = DescribeConfigsRequest::default().with_resources(names.iter().map(resource).collect());
        retry(|| async {
            let mut topics = BTreeMap::new();
            for result in self.send(&request).await?.results {
                let name = result.resource_name.to_string();
                check(result.error_code, result.error_message.as_ref(), || format!("describe the configs of {name}"))?;
                let configs: &mut TopicConfigs = topics.entry(name).or_default();
                for config in result.configs {
                    let Some(value) = config.value else { continue };
                    configs.effective.insert(config.name.to_string(), value.to_string());
                    if config.config_source == SET_ON_TOPIC {
                        configs.own.insert(config.name.to_string(), value.to_string());
                    }
                }
            }
            Ok(topics)
        })
        .await
    }

    /// For each topic, sets configs or, with `None`, returns them to the cluster's default.
    pub async fn alter_topic_configs(
        &self,
        changes: &BTreeMap<String, BTreeMap<String, Option<String>>>,
    ) -> Result<()> {
        let resources = changes.iter().map(|(topic, configs)| {
            let configs = configs.iter().map(|(name, value)| {
                AlterableConfig::default()
                    .with_name(text(name))
                    .with_config_operation(value.is_none().into())
                    .with_value(value.as_deref().map(text))
            });
            AlterConfigsResource::default()
                .with_resource_type(TOPIC_RESOURCE)
                .with_resource_name(text(topic))
                .with_configs(configs.collect())
        });
        let request = IncrementalAlterConfigsRequest::default().with_resources(resources.collect());
        retry(|| async {
            self.send(&request).await?.responses.iter().try_for_each(|result| {
                let action = || format!("alter the configs of {}", result.resource_name);
                check(result.error_code, result.error_message.as_ref(), action)
            })
        })
        .await
    }
}

fn creation(topics: &[NewTopic]) -> CreateTopicsRequest {
    let topics = topics.iter().map(|topic| {
        let configs = topic.configs.iter();
        let configs = configs
            .map(|(name, value)| CreatableTopicConfig::default().with_name(text(name)).with_value(Some(text(value))));
        CreatableTopic::default()
            .with_name(text(&topic.name))
            .with_num_partitions(topic.partitions)
            .with_replication_factor(topic.replication_factor)
            .with_configs(configs.collect())
    });
    CreateTopicsRequest::default().with_timeout_ms(TIMEOUT_MS).with_topics(topics.collect())
}
