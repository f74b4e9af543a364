//! Checks of the topics and groups that the migration would create.

use std::collections::BTreeSet;

use indicatif::HumanBytes;

use super::{Blueprint, Planning, ownership};
use crate::api::migration_status::Check;
use crate::kafka::NewTopic;
use crate::migration::checks::{Faults, counted};
use crate::migration::error::Result;
use crate::migration::observe::Logs;
use crate::migration::translate::flow::{Flow, Role, distance};

pub async fn check(cx: &mut Planning<'_>, blueprint: &Blueprint) -> Result<()> {
    if !blueprint.successors.is_empty() {
        let unused = unused(cx, blueprint).await?;
        cx.checks.push(unused);
    }
    if !blueprint.flows.is_empty() {
        let (settings, size) = tokio::try_join!(settings(cx, &blueprint.flows), restore_size(cx, &blueprint.flows))?;
        cx.checks.extend([settings, size]);
    }
    Ok(())
}

async fn unused(cx: &Planning<'_>, blueprint: &Blueprint) -> Result<Check> {
    let (client, facts) = (cx.tools.client, cx.facts);
    let mut names: BTreeSet<String> = blueprint.flows.iter().map(|flow| flow.target.name.clone()).collect();
    // Once the migration has begun, further topics and members are evidence for the rollback line.
    let is_new = facts.successors.is_none();
    if let Some(id) = cx.spec.target.application_id.as_ref().filter(|_| is_new) {
        let found = ownership::of_app(client, id, cx.spec, &cx.topics, &cx.groups).await?;
        names.extend(found.own.into_iter().filter(|topic| !ownership::is_external(cx.spec, topic)));
    }
    let logs =
        Logs::observe(client, names.iter().map(String::as_str).filter(|name| cx.topics.contains_key(*name)).collect())
            .await?;

    let mut faults = Faults::of("TargetUnused");
    let remedy = "choose a target that has never run, or delete what is left of it; Causey overwrites nothing that it did not write";
    for name in
        logs.topics.keys().filter(|name| facts.copies.get(*name).and_then(|copy| logs.own_topic(name, copy)).is_none())
    {
        faults.fail(format!("topic {name} exists, and this migration did not create it"), remedy);
    }
    for successor in blueprint.successors.iter().filter(|successor| successor.exclusive && is_new) {
        if client.group(&successor.group).await?.is_some() {
            faults.fail(format!("group {} exists, and this migration did not create it", successor.group), remedy);
        }
    }
    Ok(faults.or("nothing else uses the target's names"))
}

async fn settings(cx: &Planning<'_>, flows: &[Flow]) -> Result<Check> {
    let mut faults = Faults::of("TopicSettings");
    let mut names = BTreeSet::new();
    for flow in flows {
        let (name, configs) = (&flow.target.name, flow.target_configs());
        if !names.insert(name) {
            faults.fail(format!("two stores or topics would both become {name}"), "give each a name of its own");
        }
        if let Some(least) = configs.own.get("min.insync.replicas").and(configs.number("min.insync.replicas"))
            && least > flow.target.replication_factor.into()
            && flow.target.replication_factor < flow.source.replication_factor()
        {
            let what = format!("{name} would have fewer replicas than its min.insync.replicas of {least}");
            faults.fail(what, "raise target.replicationFactor, or lower that in extraTopicConfigs");
        }
        if let [Some(source), Some(target)] =
            [&flow.source_configs, &configs].map(|configs| configs.number("max.message.bytes"))
            && target < source
        {
            let what = format!("{name} would take batches of {target} bytes, and its source may hold some of {source}");
            faults.fail(what, "raise max.message.bytes in extraTopicConfigs");
        }
    }
    let new: Vec<NewTopic> =
        flows.iter().map(|flow| flow.target.clone()).filter(|topic| !cx.topics.contains_key(&topic.name)).collect();
    if !new.is_empty() && !faults.is_found() {
        for refusal in cx.tools.client.validate_topics(&new).await?.into_iter().filter_map(|outcome| outcome.err()) {
            faults.fail(
                refusal,
                "change target.replicationFactor, the store's extraTopicConfigs or the name, as that asks",
            );
        }
    }
    Ok(faults.or(format!("the cluster takes {} with their replication and size limits", counted(flows.len(), "topic"))))
}

async fn restore_size(cx: &Planning<'_>, flows: &[Flow]) -> Result<Check> {
    let names: BTreeSet<&str> =
        flows.iter().filter(|flow| flow.role != Role::Repartition).map(|flow| flow.source.name.as_str()).collect();
    let offsets: i64 = names.iter().map(|name| distance(&cx.logs.starts[*name], &cx.logs.ends[*name])).sum();
    // The sizes take a right on the whole cluster, which a migration can do without.
    let sizes = cx.tools.client.sizes(&Vec::from_iter(names)).await.ok();
    let bytes = sizes.map(|sizes| format!("about {} in ", HumanBytes(sizes.values().sum()))).unwrap_or_default();
    let what =
        format!("the target restores {bytes}at most {} before it processes anything", counted(offsets, "record"));
    Ok(Check::passed("RestoreSize", what))
}
