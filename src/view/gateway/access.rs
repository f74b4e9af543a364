//! Decides what a topic in a request stands for, and whether this client may have it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{MetadataRequest, MetadataResponse};
use uuid::Uuid;

use super::catalog::{Route, View};
use super::dispatch::Call;
use crate::kafka::admin::rights::{Operation, Rights};
use crate::kafka::{ResponseError, Result};

/// How long a revoked right may still be used.
const RIGHTS_LIFETIME: Duration = Duration::from_secs(5);
/// The first version of Metadata that looks topics up by id.
const BY_ID: i16 = 12;
const MAX_KNOWN_NAMES: usize = 100_000;

pub enum Access {
    View(Arc<View>),
    Passthrough,
    Refused(ResponseError),
}

impl Call {
    /// Requests name a topic or, in later versions, give its id.
    pub async fn routes<'t>(&self, topics: impl Iterator<Item = (&'t str, Uuid)>) -> Result<Vec<Route>> {
        let topics: Vec<_> = topics.collect();
        let (catalog, names) = (self.session.gateway.catalog(), &self.session.gateway.names);
        let is_new =
            |id: &Uuid| !id.is_nil() && catalog.view_with_id(*id).is_none() && !names.lock().unwrap().contains_key(id);
        let unknown: BTreeSet<Uuid> = topics.iter().map(|(_, id)| *id).filter(is_new).collect();
        if !unknown.is_empty() {
            let found = self.describe(unknown).await?.topics.into_iter().filter(|topic| topic.error_code == 0);
            let mut names = names.lock().unwrap();
            if names.len() > MAX_KNOWN_NAMES {
                names.clear();
            }
            names.extend(found.filter_map(|topic| Some((topic.topic_id, topic.name?.to_string()))));
        }
        let route = |(name, id): (&str, Uuid)| match catalog.view_with_id(id) {
            _ if id.is_nil() => catalog.route(name),
            Some(view) => Route::View(view.clone()),
            None if names.lock().unwrap().get(&id).is_some_and(|name| catalog.passes(name)) => Route::Passthrough,
            None => Route::Hidden,
        };
        Ok(topics.into_iter().map(route).collect())
    }

    /// The gateway reads sources as itself, so it asks the broker whether the client has `right` on each anchor.
    /// A broker answers no client that has not signed in.
    pub async fn access<'t>(
        &self,
        topics: impl Iterator<Item = (&'t str, Uuid)>,
        right: Operation,
    ) -> Result<Vec<Access>> {
        let topics: Vec<_> = topics.collect();
        let routes = self.routes(topics.iter().copied()).await?;
        let rights = &self.session.rights;
        rights.lock().unwrap().retain(|_, (asked, _)| asked.elapsed() < RIGHTS_LIFETIME);
        let anchors =
            routes.iter().filter_map(|route| if let Route::View(view) = route { Some(view.anchor_id) } else { None });
        let unknown: BTreeSet<Uuid> = anchors.filter(|id| !rights.lock().unwrap().contains_key(id)).collect();
        if !unknown.is_empty() {
            for topic in self.describe(unknown).await?.topics {
                let granted = match ResponseError::try_from_code(topic.error_code) {
                    None => topic.topic_authorized_operations,
                    Some(ResponseError::TopicAuthorizationFailed) => 0,
                    Some(_) => continue,
                };
                rights.lock().unwrap().insert(topic.topic_id, (Instant::now(), granted));
            }
        }
        let decide = |(route, (_, id)): (Route, (&str, Uuid))| match route {
            Route::Passthrough => Access::Passthrough,
            Route::Hidden => Access::Refused(unknown_topic(id)),
            Route::View(view) => match rights.lock().unwrap().get(&view.anchor_id) {
                Some((_, granted)) if Rights::new(*granted).allow(right) => Access::View(view),
                Some(_) => Access::Refused(ResponseError::TopicAuthorizationFailed),
                // This broker has yet to hear of the anchor.
                None => Access::Refused(ResponseError::NotLeaderOrFollower),
            },
        };
        Ok(routes.into_iter().zip(topics).map(decide).collect())
    }

    async fn describe(&self, ids: BTreeSet<Uuid>) -> Result<MetadataResponse> {
        let topics = ids.into_iter().map(|id| MetadataRequestTopic::default().with_name(None).with_topic_id(id));
        let request = MetadataRequest::default()
            .with_topics(Some(topics.collect()))
            .with_allow_auto_topic_creation(false)
            .with_include_topic_authorized_operations(true);
        self.session.relay.send(&self.header, &request, BY_ID).await
    }
}

/// A hidden topic gets the answer that an absent one would.
pub fn unknown_topic(id: Uuid) -> ResponseError {
    if id.is_nil() { ResponseError::UnknownTopicOrPartition } else { ResponseError::UnknownTopicId }
}
