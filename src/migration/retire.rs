//! Deletes the source's group and internal topics.

use std::collections::BTreeMap;

use super::error::Result;
use super::journal::{Ending, Journal};
use super::plan::ownership;
use super::streams::names::{Internal, longer_ids};
use super::target;
use crate::api::migration::MigrationSpec;
use crate::kafka::Client;

pub async fn retire(client: &Client, journal: &mut Journal, spec: &MigrationSpec) -> Result<()> {
    let (id, groups) = (spec.source.group(), client.group_ids().await?);
    let Some(point) = &journal.facts.point else { return Ok(()) };
    let listed = ownership::listed_names(spec);
    // `orders-order-totals-changelog` is as much the store `totals` of an app `orders-order`, whose group may have expired.
    let is_surely_ours = |topic: &str| {
        let name = Internal::of(id, topic).map_or("", Internal::name);
        let was_read = point.offsets.keys().any(|(read, _)| read == topic);
        let is_generated = ["KSTREAM-", "KTABLE-", "COGROUPKSTREAM-"].iter().any(|prefix| name.starts_with(prefix));
        let is_vouched_for = is_generated || spec.source.ignore_stores.iter().any(|store| store == name);
        was_read
            || listed.contains(name)
            || longer_ids(id, topic).all(|other| is_vouched_for && !groups.contains(other))
    };
    let internal = point.internal.clone().into_iter().filter(|(topic, _)| !ownership::is_external(spec, topic));
    let (doomed, left): (BTreeMap<_, _>, BTreeMap<_, _>) = internal.partition(|(topic, _)| is_surely_ours(topic));

    journal.assert_claim().await?;
    // The broker refuses this while the group has members, so a source that has come back keeps its topics.
    if target::takes_part_of_group(spec) {
        client.delete_offsets(id, &Vec::from_iter(point.offsets.keys().cloned())).await?;
    }
    if !target::takes_part_of_group(spec) || client.committed(id).await?.is_empty() {
        client.delete_group(id).await?;
    }
    client.delete_topics(&doomed).await?;
    journal.record(|facts| facts.ending = Some(Ending::Retired { left: left.into_keys().collect() })).await
}
