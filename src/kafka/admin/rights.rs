//! What the principal may do, as the broker's authorizer sees it.

use std::collections::BTreeMap;

use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{DescribeGroupsRequest, MetadataRequest};

use crate::kafka::client::only;
use crate::kafka::error::absent_on;
use crate::kafka::{Client, Coordinator, ResponseError, Result, check, retry, text};

/// With Kafka's own codes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Read = 3,
    Write = 4,
    Delete = 6,
    Describe = 8,
    DescribeConfigs = 10,
    AlterConfigs = 11,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Rights(i32);

impl Rights {
    /// From a response's authorized operations. Where the broker gives none, there are none.
    pub fn new(operations: i32) -> Self {
        Self(operations.max(0))
    }

    pub fn allow(self, operation: Operation) -> bool {
        self.0 & (1 << operation as i32) != 0
    }
}

impl Client {
    /// The topics need not exist.
    pub async fn topic_rights(&self, names: &[&str]) -> Result<BTreeMap<String, Rights>> {
        let topics = names.iter().map(|name| MetadataRequestTopic::default().with_name(Some(text(name))));
        let request = MetadataRequest::default()
            .with_allow_auto_topic_creation(false)
            .with_include_topic_authorized_operations(true)
            .with_topics(Some(topics.collect()));
        let topics = retry(|| self.send(&request)).await?.topics.into_iter();
        Ok(topics
            .filter_map(|topic| Some((topic.name?.to_string(), Rights::new(topic.topic_authorized_operations))))
            .collect())
    }

    /// The group need not exist.
    pub async fn group_rights(&self, id: &str) -> Result<Rights> {
        let request =
            &DescribeGroupsRequest::default().with_groups(vec![text(id)]).with_include_authorized_operations(true);
        let described = self.coordinated(Coordinator::Group(id), |coordinator| async move {
            let group = only(coordinator.send(request).await?.groups)?;
            check(group.error_code, None, || format!("describe group {id}"))
                .map(|()| Rights::new(group.authorized_operations))
        });
        Ok(absent_on(&[ResponseError::GroupAuthorizationFailed], described.await)?.unwrap_or_default())
    }

    /// Whether it has any right to a transactional id. Only a write could show more.
    pub async fn may_see_transactional_id(&self, id: &str) -> Result<bool> {
        match self.find_coordinator(Coordinator::Transaction(id)).await {
            Err(error) if error.code() == Some(ResponseError::TransactionalIdAuthorizationFailed) => Ok(false),
            Err(error) if error.code().is_none() => Err(error),
            // On a new cluster there is no coordinator yet, which the broker says only to those who may ask.
            _ => Ok(true),
        }
    }
}
