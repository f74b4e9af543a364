//! Metadata: a view has its anchor's name and id, and its source's leaders.

use std::time::Duration;

use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::{MetadataRequest, MetadataResponse};

use super::Gateway;
use super::access::unknown_topic;
use super::catalog::{Catalog, Route, View};
use super::dispatch::Call;
use crate::kafka::{ResponseError, Result};

/// The first version with topic ids. Older ones cannot forbid the creation of a topic, either.
const WITH_IDS: i16 = 10;
/// How long an answer waits for a new broker's port to open.
const PORT_PATIENCE: Duration = Duration::from_secs(2);

pub async fn answer(call: Call, mut request: MetadataRequest) -> Result<MetadataResponse> {
    let gateway = &call.session.gateway;
    let mut hidden = Vec::new();
    // In version 0, an empty list means every topic.
    request.topics.take_if(|topics| call.version == 0 && topics.is_empty());
    if let Some(topics) = &mut request.topics {
        let routes = call.routes(topics.iter().map(|topic| (name(topic), topic.topic_id))).await?;
        request.allow_auto_topic_creation &= !routes.iter().any(|route| matches!(route, Route::View(_)));
        let mut routes = routes.iter();
        hidden.extend(topics.extract_if(.., |_| matches!(routes.next(), Some(Route::Hidden))).map(absent));
    }
    let is_listing = request.topics.is_none();
    let mut response = call.session.relay.send(&call.header, &request, call.version.max(WITH_IDS)).await?;

    let has_ports = |catalog: &Catalog| response.brokers.iter().all(|b| catalog.brokers.contains_key(&b.node_id.0));
    if !has_ports(&gateway.catalog()) {
        gateway.stale.notify_one();
        let mut catalogs = gateway.catalogs.clone();
        drop(tokio::time::timeout(PORT_PATIENCE, catalogs.wait_for(|catalog| has_ports(catalog))).await);
    }
    response.brokers.retain_mut(|broker| gateway.advertise(broker.node_id, &mut broker.host, &mut broker.port));

    let catalog = gateway.catalog();
    // The broker may have gone by the id of an entry that also had a name, so its answer is checked as well.
    let is_hidden = |topic: &mut MetadataResponseTopic| topic.name.as_ref().is_some_and(|name| !catalog.shows(name));
    let withheld: Vec<_> = response.topics.extract_if(.., is_hidden).collect();
    if !is_listing {
        let by_name = |topic: MetadataResponseTopic| absent(MetadataRequestTopic::default().with_name(topic.name));
        hidden.extend(withheld.into_iter().map(by_name));
    }
    show_sources(gateway, &catalog, &mut response.topics).await;
    response.topics.extend(hidden);
    Ok(response)
}

fn name(topic: &MetadataRequestTopic) -> &str {
    topic.name.as_ref().map_or("", |name| name.as_str())
}

fn absent(topic: MetadataRequestTopic) -> MetadataResponseTopic {
    MetadataResponseTopic::default()
        .with_error_code(unknown_topic(topic.topic_id).code())
        .with_topic_id(topic.topic_id)
        .with_name(topic.name)
}

/// Sources are looked up afresh, since a client asks just when it has heard that a leader moved.
async fn show_sources(gateway: &Gateway, catalog: &Catalog, topics: &mut [MetadataResponseTopic]) {
    let anchors: Vec<(&View, _)> = topics
        .iter_mut()
        .filter(|topic| topic.error_code == 0)
        .filter_map(|topic| Some((&**catalog.views.get(topic.name.as_ref()?.as_str())?, topic)))
        .collect();
    if anchors.is_empty() {
        return;
    }
    let names: std::collections::BTreeSet<&str> = anchors.iter().map(|(view, _)| view.source.as_str()).collect();
    let sources = gateway.client.metadata(Some(&Vec::from_iter(names))).await.map(|found| found.topics);
    let sources = sources.unwrap_or_default();
    for (view, anchor) in anchors {
        let source = sources.iter().find(|source| source.error_code == 0 && source.topic_id == view.source_id);
        let Some(source) = source.filter(|_| anchor.topic_id == view.anchor_id) else {
            gateway.stale.notify_one();
            anchor.error_code = ResponseError::LeaderNotAvailable.code();
            anchor.partitions.clear();
            continue;
        };
        // No offset can be committed for a partition that the anchor does not have yet.
        let count = anchor.partitions.len() as i32;
        anchor.partitions = source.partitions.iter().filter(|one| one.partition_index < count).cloned().collect();
        if source.partitions.len() > anchor.partitions.len() {
            gateway.stale.notify_one();
        }
    }
}
