//! Which internal topics are an app's. `orders-v2-totals-changelog` may be of `orders-v2` or of `orders`.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::migration::MigrationSpec;
use crate::kafka::{Client, Topic};
use crate::migration::error::Result;
use crate::migration::journal::{self, Facts};
use crate::migration::streams::metadata::Metadata;
use crate::migration::streams::names::{Internal, longer_ids};
use crate::migration::streams::topology::Topology;

#[derive(Default)]
pub struct Found {
    pub own: BTreeSet<String>,
    /// The apps with longer ids that have topics too.
    pub others: BTreeSet<String>,
}

/// The stores and repartition topics that the spec says are the source's.
pub fn listed_names(spec: &MigrationSpec) -> BTreeSet<String> {
    let topology = spec.target.topology.as_deref().and_then(Topology::parse).unwrap_or_default();
    let described = topology.stores().into_iter().chain(topology.sources()).map(str::to_owned);
    spec.stores
        .iter()
        .map(|store| store.name.clone())
        .chain(spec.target.internal_topics.keys().cloned())
        .chain(described)
        .collect()
}

/// Whether the spec names a topic as an input or an output, whatever it is called.
pub fn is_external(spec: &MigrationSpec, topic: &str) -> bool {
    let mut named =
        spec.source.input_topics.iter().chain(&spec.source.output_topic).chain(spec.target.input_topics.values());
    named.any(|name| name == topic)
}

pub async fn of_source(
    client: &Client,
    spec: &MigrationSpec,
    facts: &Facts,
    topics: &BTreeMap<String, Topic>,
    groups: &BTreeSet<String>,
) -> Result<Found> {
    let Some(id) = &spec.source.application_id else { return Ok(Found::default()) };
    let mut found = of_app(client, id, spec, topics, groups).await?;
    let listed = listed_names(spec);
    found.own.extend(
        topics.keys().filter(|topic| Internal::of(id, topic).is_some_and(|kind| listed.contains(kind.name()))).cloned(),
    );
    found.own.retain(|topic| !is_external(spec, topic) && !facts.copies.contains_key(topic));
    Ok(found)
}

/// A topic is left to a longer id only if that is known as a Kafka Streams app. Leaving one of the app's own behind
/// would lose state, whereas copying another's does no harm, and retiring is more careful still.
pub async fn of_app(
    client: &Client,
    id: &str,
    spec: &MigrationSpec,
    topics: &BTreeMap<String, Topic>,
    groups: &BTreeSet<String>,
) -> Result<Found> {
    let candidates = || topics.keys().filter(|topic| Internal::of(id, topic).is_some());
    let rehearsed = spec.rehearsal.iter().flat_map(|ids| [&ids.source_application_id, &ids.target_application_id]);
    let named: Vec<&String> =
        spec.source.application_id.iter().chain(&spec.target.application_id).chain(rehearsed).collect();
    let mut others = BTreeSet::new();
    for other in BTreeSet::from_iter(candidates().flat_map(|topic| longer_ids(id, topic))) {
        let is_known = named.iter().any(|name| *name == other) || topics.contains_key(&journal::topic_name(other));
        if is_known || (groups.contains(other) && may_be_streams_app(client, other).await?) {
            others.insert(other.to_owned());
        }
    }
    let own =
        candidates().filter(|topic| !longer_ids(id, topic).any(|other| others.contains(other))).cloned().collect();
    Ok(Found { own, others })
}

async fn may_be_streams_app(client: &Client, group: &str) -> Result<bool> {
    let offsets = client.committed(group).await?;
    let has_metadata = offsets.values().any(|committed| Metadata::decode(&committed.metadata).is_some());
    Ok(offsets.is_empty() || has_metadata || offsets.keys().any(|(topic, _)| Internal::of(group, topic).is_some()))
}
