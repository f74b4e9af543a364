//! What Kafka says of a pipeline's topic and group.

use super::offsets::GroupOffsets;
use crate::kafka::{Bound, Client, Topic};
use crate::pipeline::{Config, Error};

pub struct Source<'a> {
    pub config: &'a Config,
    pub client: Client,
}

impl<'a> Source<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self { config, client: Client::new(config.kafka.clone()) }
    }

    pub async fn topic(&self) -> Result<Topic, Error> {
        self.client.topic(&self.config.topic).await?.ok_or_else(|| self.missing())
    }

    /// By partition.
    pub async fn bounds(&self, bound: Bound) -> Result<Vec<i64>, Error> {
        let topic = &self.config.topic;
        self.client.bounds(&[topic], bound).await?.remove(topic).ok_or_else(|| self.missing())
    }

    fn missing(&self) -> Error {
        Error::expected("TopicMissing", format!("waiting for topic {} to be created", self.config.topic))
    }

    pub async fn group_offsets(&self) -> Result<GroupOffsets, Error> {
        let all = self.client.committed(&self.config.group).await?.into_iter();
        Ok(all.filter(|((topic, _), _)| *topic == self.config.topic).map(|((_, number), at)| (number, at)).collect())
    }

    pub async fn has_members(&self, group: &str) -> Result<bool, Error> {
        Ok(self.client.group(group).await?.is_some_and(|group| group.members > 0))
    }

    /// Refuses a group that anything but this pipeline's workers is in, since they would split the partitions.
    pub async fn check_members(&self) -> Result<(), Error> {
        let (group, own) = (&self.config.group, self.config.client_id());
        let clients = self.client.group(group).await?.map(|group| group.client_ids).unwrap_or_default();
        let Some(stranger) = clients.into_iter().find(|client| *client != own) else { return Ok(()) };
        let found = format!("group {group} has another consumer, with client id {stranger:?}");
        let message = format!("{found}, and each would get only some partitions; stop it, or change source.groupId");
        Err(Error::stalled("GroupShared", message))
    }
}
