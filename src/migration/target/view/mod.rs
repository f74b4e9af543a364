//! A TopicView in place of an app that filters and projects. The readers of the app's output move to the view, at
//! the offsets where the app stopped reading its input.

mod consumers;
mod output;

use std::collections::BTreeSet;

pub use self::output::Compared;
use crate::api::migration::Consumer;
use crate::api::migration_status::{Check, Outcome};
use crate::kafka::{Client, Committed, Offsets};
use crate::migration::checks::{Faults, counted, listed};
use crate::migration::error::{Error, Result};
use crate::migration::journal::{Facts, Successor};
use crate::migration::plan::{Blueprint, Planning};
use crate::migration::streams::names::Internal;
use crate::view::definition::Definition;
use crate::view::ledger::{self, Ledger};
use crate::view::transform::{self, Transform};

pub async fn design(cx: &mut Planning<'_>, view: Option<&Definition>) -> Result<Blueprint> {
    let (view, transform) = match replacement(cx, view) {
        Ok(found) => found,
        Err(check) => {
            cx.checks.push(check);
            return Ok(Blueprint::default());
        }
    };
    let (input, output) = (transform.program.source(), cx.spec.source.output_topic.as_deref().unwrap_or_default());
    cx.checks.extend([anchored(cx, view, input).await?, stateless(cx)]);
    let same = output::check(cx, view, &transform, output).await?;
    cx.checks.push(same);
    consumers::check(cx, &view.topic, output).await?;

    let at = |(offset, partition)| ((view.topic.clone(), partition), Committed { offset, metadata: String::new() });
    let seeds: Offsets = cx.positions(input).into_iter().zip(0..).map(at).collect();
    let successor = |consumer: &Consumer| {
        let group = target_group(consumer).to_owned();
        let begun = cx.facts.successors().iter().find(|successor| successor.group == group);
        let is_new = cx.facts.successors.is_none() && group != consumer.group && !cx.groups.contains(&group);
        Successor { exclusive: begun.map_or(is_new, |begun| begun.exclusive), group, seeds: seeds.clone() }
    };
    Ok(Blueprint { flows: Vec::new(), successors: cx.spec.target.consumers.iter().map(successor).collect() })
}

fn target_group(consumer: &Consumer) -> &str {
    consumer.target_group.as_deref().unwrap_or(&consumer.group)
}

/// The view, if it could stand in for the app at all.
fn replacement<'a>(cx: &Planning<'_>, view: Option<&'a Definition>) -> Result<(&'a Definition, Transform), Check> {
    let (name, source) = (super::name(cx.spec), &cx.spec.source);
    let failed = |what: String, remedy: &str| Check::failed("View", what, remedy);
    let view = view.ok_or_else(|| failed(format!("there is no TopicView {name}"), "put it beside the Migration"))?;
    let transform = transform::registry(cx.tools.client.settings()).and_then(|known| Transform::compile(view, known));
    let transform =
        transform.map_err(|why| failed(format!("TopicView {name}: {}", why.message), "correct the view"))?;
    let input = transform.program.source();
    if source.input_topics != [input] {
        let what = format!("the view reads {input} and the app reads {}", listed(&source.input_topics));
        return Err(failed(what, "a view replaces only an app that reads the same, single topic"));
    }
    match &source.output_topic {
        Some(output) if cx.topics.contains_key(output) => Ok((view, transform)),
        output => Err(failed(format!("topic {} does not exist", listed(output)), "correct source.outputTopic")),
    }
}

/// The broker takes offsets only for partitions that the anchor has.
async fn anchored(cx: &Planning<'_>, view: &Definition, input: &str) -> Result<Check> {
    let mut ledger = Ledger::default();
    ledger.refresh(cx.tools.client).await.map_err(|error| match error {
        ledger::Error::Kafka(error) => Error::Kafka(error),
        other => Error::Stalled("LedgerUnreadable", other.to_string()),
    })?;
    let (topic, source) = (&view.topic, &cx.logs.topics[input]);
    let is_anchored = cx.topics.get(topic).zip(ledger.bindings.get(topic)).is_some_and(|(anchor, binding)| {
        (binding.anchor_id, binding.source_id) == (Some(anchor.id), source.id)
            && anchor.partition_count() >= source.partition_count()
    });
    let mut faults = Faults::of("View");
    if view.spec.suspend || !is_anchored {
        let what = format!("no gateway serves {topic} as a view of {input} on this cluster yet");
        faults.add(Outcome::Waiting, what, format!("see the status of TopicView {}, or run causey gateway", view.name));
    }
    Ok(faults.or(format!("{topic} is a view of {input}, with {}", counted(source.partition_count(), "partition"))))
}

fn stateless(cx: &Planning<'_>) -> Check {
    let mut faults = Faults::of("Stateless");
    for (kind, topic) in cx.internals() {
        if !matches!(kind, Internal::Changelog(store) if cx.is_ignored(store)) {
            let what = format!("the app keeps state or records in {}, and a view has neither", topic.name);
            faults.fail(what, "keep the app; if that is a store that no output depends on, list it in ignoreStores");
        }
    }
    faults.or("the app has no store or repartition topic")
}

/// At the broker the view is its empty anchor, so a consumer there finds its offset out of range and commits 0.
pub async fn seeds_kept(client: &Client, facts: &Facts) -> Result<Vec<Check>> {
    if facts.seeded.is_none() || facts.ending.is_some() {
        return Ok(Vec::new());
    }
    let mut faults = Faults::of("SeedsKept");
    for Successor { group, seeds, .. } in facts.successors() {
        let now = client.committed(group).await?;
        let lost =
            || seeds.iter().filter(|(at, seed)| seed.offset > 0 && now.get(at).is_some_and(|now| now.offset == 0));
        let topics: BTreeSet<_> = lost().map(|((topic, _), _)| topic).collect();
        if !topics.is_empty() {
            let what = format!(
                "group {group} is back at offset 0 of {}, as happens when a consumer goes to the broker and not the \
                 gateway, so it would read every record again",
                listed(topics)
            );
            let rows = lost().map(|((topic, partition), seed)| format!("{topic},{partition},{}", seed.offset));
            let remedy = format!(
                "stop the consumer and give it the view's status.bootstrapServers; at that address, run \
                 kafka-consumer-groups --group {group} --reset-offsets --execute --from-file with the lines {}",
                Vec::from_iter(rows.take(100)).join(" ")
            );
            faults.fail(what, remedy);
        }
    }
    Ok(vec![faults.or("no consumer has lost its offsets on the view")])
}
