//! Names each ACL that the migration lacks, before it has written anything.

use super::{Blueprint, Planning};
use crate::kafka::admin::rights::Operation::{self, *};
use crate::migration::checks::{Faults, listed};
use crate::migration::error::Result;
use crate::migration::streams::names::Internal;
use crate::migration::{journal, source_identity};

/// Returns whether it has them all.
pub async fn check(cx: &mut Planning<'_>, blueprint: &Blueprint) -> Result<bool> {
    let (client, id) = (cx.tools.client, cx.source_id());
    let journal = journal::topic_name(&source_identity(cx.spec));
    // A broker leaves out the topics that one may not describe, and so would hide stores from the plan. Only a right
    // on the prefix covers a name that nobody has thought of.
    let probe = cx.spec.source.application_id.as_ref().map(|id| Internal::Changelog("_").topic(id));

    let mut needs: Vec<(&str, &[Operation])> = vec![(&journal, &[Read, Write])];
    needs.extend(probe.as_deref().map(|probe| (probe, &[Describe][..])));
    needs.extend(
        blueprint
            .flows
            .iter()
            .map(|flow| (flow.target.name.as_str(), &[Read, Write, DescribeConfigs, AlterConfigs, Delete][..])),
    );
    needs.extend(blueprint.flows.iter().map(|flow| (flow.source.name.as_str(), &[Read][..])));
    let seeded = blueprint
        .successors
        .iter()
        .flat_map(|successor| successor.seeds.keys())
        .filter(|(_, partition)| *partition == 0);
    needs.extend(seeded.map(|(topic, _)| (topic.as_str(), &[Read][..])));
    let mut names: Vec<&str> = needs.iter().map(|(name, _)| *name).collect();
    names.sort_unstable();
    names.dedup();
    let rights = client.topic_rights(&names).await?;

    let mut faults = Faults::of("Permissions");
    let mut require = |what: String, lacking: Vec<&Operation>| {
        if !lacking.is_empty() {
            let lacking = listed(lacking.iter().map(|operation| format!("{operation:?}")));
            faults.fail(
                format!("Causey lacks {lacking} on {what}"),
                "grant the ACLs that the manual's page on security lists",
            );
        }
    };
    for (name, operations) in &needs {
        let rights = rights.get(*name).copied().unwrap_or_default();
        let what = if probe.as_deref() == Some(name) {
            format!("the topic prefix {id}-, so stores could be hidden from it")
        } else {
            format!("topic {name}")
        };
        require(what, operations.iter().filter(|operation| !rights.allow(**operation)).collect());
    }
    for successor in &blueprint.successors {
        let rights = client.group_rights(&successor.group).await?;
        require(
            format!("group {}", successor.group),
            [Read, Delete].iter().filter(|operation| !rights.allow(**operation)).collect(),
        );
    }
    if !client.may_see_transactional_id(&journal).await? {
        require(format!("transactional id {journal}"), vec![&Write]);
    }
    let has_all = !faults.is_found();
    cx.checks.push(faults.or("Causey may read the source and write the target"));
    Ok(has_all)
}
