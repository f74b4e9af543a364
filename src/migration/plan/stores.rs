//! Finds the stores and repartition topics to copy, under their new names.

use super::Planning;
use crate::kafka::Topic;
use crate::migration::checks::{Faults, counted, listed};
use crate::migration::streams::names::Internal;
use crate::migration::translate::flow::{Flow, Role};

impl Planning<'_> {
    /// What a store or repartition topic is called in the target, if the spec says.
    pub fn renamed(&self, name: Internal) -> Option<&str> {
        match name {
            Internal::Changelog(store) => self.store(store)?.target_name.as_deref(),
            Internal::Repartition(topic) => self.spec.target.internal_topics.get(topic).map(String::as_str),
        }
    }

    pub fn target_topic(&self, name: Internal) -> String {
        let id = self.spec.target.application_id.as_deref().unwrap_or_default();
        name.with_name(self.renamed(name).unwrap_or(name.name())).topic(id)
    }
}

/// A plain copy of each.
pub fn flows(cx: &mut Planning) -> Vec<Flow> {
    let flow = |name: Internal, role, topic: &Topic| {
        Flow::new(name.name(), role, topic, &cx.configs[&topic.name], cx.target_topic(name))
    };
    let role = |name| if matches!(name, Internal::Changelog(_)) { Role::Changelog } else { Role::Repartition };
    let kept = cx.internals().filter(|(name, _)| !cx.is_ignored(name.name()));
    let mut flows: Vec<Flow> = kept.map(|(name, topic)| flow(name, role(name), topic)).collect();

    let mut faults = Faults::of("Stores");
    let exists = |wanted: Internal| cx.internals().any(|(name, _)| name == wanted);
    let known =
        || listed(cx.internals().filter(|(name, _)| role(*name) == Role::Changelog).map(|(name, _)| name.name()));
    for store in &cx.spec.stores {
        let name = Internal::Changelog(&store.name);
        let is_free = |topic: &&String| {
            cx.spec.source.input_topics.contains(topic) && flows.iter().all(|flow| flow.source.name != **topic)
        };
        if cx.is_ignored(&store.name) {
            faults.fail(
                format!("store {} is both listed and ignored", store.name),
                "keep it in stores or in source.ignoreStores",
            );
        } else if exists(name) {
            continue;
        } else if let Some(topic) = store.source_topic.as_ref().filter(is_free) {
            let mut table = flow(name, Role::Table, &cx.logs.topics[topic]);
            let limit = table
                .source_configs
                .own
                .get_key_value("max.message.bytes")
                .map(|(name, value)| (name.clone(), value.clone()));
            table.set_configs(limit.into_iter().chain([("cleanup.policy".into(), "compact".into())]).collect());
            flows.push(table);
        } else {
            let what = format!("store {} has no changelog {}", store.name, name.topic(cx.source_id()));
            faults.fail(
                what,
                format!(
                    "correct its name (the app has: {}), or set sourceTopic to the input that it alone is a table of",
                    known()
                ),
            );
        }
    }
    for name in cx.spec.target.internal_topics.keys().filter(|name| !exists(Internal::Repartition(name))) {
        faults.fail(
            format!("the app has no repartition topic {name}"),
            "name it in target.internalTopics without the application id",
        );
    }
    // The copy may be all that is left of it.
    for copy in cx
        .facts
        .copies
        .values()
        .filter(|copy| !cx.is_ignored(&copy.name) && flows.iter().all(|flow| flow.name != copy.name))
    {
        faults.fail(
            format!("{} has been copied, and its source is gone", copy.name),
            "if it was dropped on purpose, add it to source.ignoreStores",
        );
    }

    let stores = flows.iter().filter(|flow| flow.role != Role::Repartition).count();
    let ignored = &cx.spec.source.ignore_stores;
    let left = if ignored.is_empty() { String::new() } else { format!("; left behind: {}", listed(ignored)) };
    let check = faults.or(format!(
        "found {} and {}{left}",
        counted(stores, "store"),
        counted(flows.len() - stores, "repartition topic")
    ));
    cx.checks.push(check);
    flows
}

/// The spec has the last word on replication and configs.
pub fn apply_overrides(cx: &Planning, flows: &mut [Flow]) {
    for flow in flows {
        if let Some(factor) = cx.spec.target.replication_factor {
            flow.target.replication_factor = factor as i16;
        }
        if let Some(store) = cx.store(&flow.name).filter(|_| flow.role != Role::Repartition) {
            flow.set_configs(
                flow.target.configs.clone().into_iter().chain(store.extra_topic_configs.clone()).collect(),
            );
        }
    }
}
