//! The life of a target topic: created with its cleanup held off, released, and discarded.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::flow::Flow;
use crate::kafka::{Client, NewTopic};
use crate::migration::digest::{Digest, fingerprint};
use crate::migration::error::Result;
use crate::migration::journal::{Copy, Journal};
use crate::migration::observe::Logs;

const FOREVER: &str = "9223372036854775807";

/// Copied history is old, and so would be cleaned at once. Held, the topic is an exact log of what was written.
const HOLD: [(&str, &str); 4] = [
    ("min.compaction.lag.ms", FOREVER),
    ("max.compaction.lag.ms", FOREVER),
    ("retention.ms", "-1"),
    ("retention.bytes", "-1"),
];

/// Creates the flows' topics, after the journal has said that it will.
pub async fn create(client: &Client, journal: &mut Journal, flows: &[Arc<Flow>]) -> Result<()> {
    let intents = flows.iter().map(|flow| {
        let digests = vec![Digest::default(); flow.target.partitions as usize];
        let copy = Copy {
            name: flow.name.clone(),
            recipe: flow.recipe(),
            checked: vec![0; digests.len()],
            written: digests.clone(),
            found: digests,
            ..Copy::default()
        };
        (flow.target.name.clone(), copy)
    });
    journal.record(|facts| facts.copies.extend(intents)).await?;

    let held = flows.iter().map(|flow| {
        let mut topic = flow.target.clone();
        topic.configs.extend(HOLD.map(|(name, value)| (name.to_owned(), value.to_owned())));
        topic
    });
    let held: Vec<NewTopic> = held.collect();
    let created = client.create_topics(&held).await?;
    journal
        .record(|facts| {
            for (name, topic) in created {
                facts.copies.entry(name).or_default().id = Some(topic.id);
            }
        })
        .await
}

/// What [`Copy::released`] holds once a flow's topic has its real configs.
pub fn released(flow: &Flow) -> Option<String> {
    Some(fingerprint(&flow.target.configs))
}

pub async fn release(client: &Client, journal: &mut Journal, flows: &[Arc<Flow>]) -> Result<()> {
    let names: Vec<&str> = flows.iter().map(|flow| flow.target.name.as_str()).collect();
    let mut present = client.topic_configs(&names).await?;
    let changes = flows.iter().map(|flow| {
        let unset = present.remove(&flow.target.name).unwrap_or_default().own.into_keys().map(|name| (name, None));
        let set = flow.target.configs.iter().map(|(name, value)| (name.clone(), Some(value.clone())));
        (flow.target.name.clone(), BTreeMap::from_iter(unset.chain(set)))
    });
    let changes = changes.collect();
    journal.assert_claim().await?;
    client.alter_topic_configs(&changes).await?;
    journal
        .record(|facts| {
            for flow in flows {
                facts.copies.entry(flow.target.name.clone()).or_default().released = released(flow);
            }
        })
        .await
}

/// Deletes those of the journal's topics that `chosen` picks, by their journalled ids, and forgets them.
pub async fn discard(client: &Client, journal: &mut Journal, logs: &Logs, chosen: impl Fn(&str) -> bool) -> Result<()> {
    let copies = journal.facts.copies.iter().filter(|(name, _)| chosen(name));
    let ids = copies.filter_map(|(name, copy)| Some((name.clone(), logs.own_topic(name, copy)?.id))).collect();
    journal.assert_claim().await?;
    client.delete_topics(&ids).await?;
    journal.record(|facts| facts.copies.retain(|name, _| !chosen(name))).await
}
