//! Checks of the source's group and inputs, whatever the target.

use std::collections::BTreeSet;

use super::Planning;
use crate::api::migration_status::Outcome;
use crate::kafka::{Bound, Positions};
use crate::migration::checks::{Faults, listed};
use crate::migration::error::Result;

/// `others` are the apps whose topics were told apart from the source's.
pub async fn check(cx: &mut Planning<'_>, others: &BTreeSet<String>) -> Result<()> {
    let (id, inputs) = (cx.spec.source.group(), &cx.spec.source.input_topics);
    let mut group = Faults::of("SourceGroup");
    if cx.offsets.is_empty() {
        let what = format!("group {id} has no offsets, so nothing says where the target should start");
        group.fail(what, "check its name; if its offsets have expired, run the app until it commits");
    }
    let others: Vec<_> = others.iter().filter(|other| cx.spec.target.application_id.as_ref() != Some(other)).collect();
    let apart = if others.is_empty() {
        String::new()
    } else {
        format!("; the topics of {} are not taken for its own", listed(others))
    };
    cx.checks.push(group.or(format!("group {id} has committed offsets{apart}")));

    let mut listing = Faults::of("InputTopics");
    let read: BTreeSet<&String> = cx.offsets.keys().map(|(topic, _)| topic).collect();
    for topic in read.iter().filter(|topic| !inputs.contains(topic) && !cx.internal.contains(**topic)) {
        listing.fail(
            format!("group {id} also reads {topic}, where the target would have no offsets"),
            "add it to source.inputTopics",
        );
    }
    for topic in inputs.iter().chain(cx.spec.target.input_topics.values()) {
        if !cx.logs.topics.contains_key(topic) {
            listing.fail(format!("topic {topic} does not exist"), "correct its name, or create it");
        } else if inputs.contains(topic) && !read.contains(topic) && !read.is_empty() {
            let what = format!("group {id} has never committed on {topic}, so the target starts at its log start");
            listing.add(Outcome::Warning, what, "remove it from source.inputTopics unless the app reads it");
        }
    }
    for (old, new) in
        cx.spec.target.input_topics.iter().filter(|(old, new)| !inputs.contains(old) || inputs.contains(new))
    {
        listing.fail(
            format!("target.inputTopics maps {old} to {new}"),
            "map one of source.inputTopics to a topic that is not among them",
        );
    }
    cx.checks.push(listing.or(format!("the offsets that move are all in {}", listed(inputs))));

    // The starts were read before the offsets and the ends are read after them, so a running app is within both.
    let ends = cx.tools.client.bounds(&Vec::from_iter(cx.logs.topics.keys().map(String::as_str)), Bound::End).await?;
    let mut range = Faults::of("OffsetsInRange");
    for ((topic, index), committed) in &cx.offsets {
        let bound = |all: &Positions| all.get(topic)?.get(*index as usize).copied();
        let (Some(start), Some(end)) = (bound(&cx.logs.starts), bound(&ends)) else { continue };
        if !(start..=end).contains(&committed.offset) {
            let what = format!(
                "offset {} of {topic} partition {index} is outside its log, {start} to {end}",
                committed.offset
            );
            range.fail(what, "records were lost before the source read them; choose where it goes on with kafka-consumer-groups --reset-offsets");
        }
    }
    cx.checks.push(range.or("every offset lies within its log"));
    Ok(())
}
