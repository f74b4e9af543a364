//! Checks of the groups that read the app's output.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt};

use super::target_group;
use crate::api::migration_status::{Check, Outcome};
use crate::kafka::Offsets;
use crate::kafka::admin::rights::Operation;
use crate::migration::checks::{Faults, counted};
use crate::migration::error::{Error, Result};
use crate::migration::observe::{GroupView, Logs};
use crate::migration::plan::Planning;

pub async fn check(cx: &mut Planning<'_>, view: &str, output: &str) -> Result<()> {
    let client = cx.tools.client;
    let offsets_of = |group: String| async move { client.committed(&group).await.map(|offsets| (group, offsets)) };
    let groups: BTreeMap<String, Offsets> =
        futures::stream::iter(cx.groups.clone()).map(offsets_of).buffered(16).try_collect().await?;
    // A broker lists only the groups that one may describe, and only a right on all covers a name that nobody has.
    let readers = if client.group_rights("_").await?.allow(Operation::Describe) {
        readers(cx, &groups, view, output)
    } else {
        let what = format!("Causey lacks Describe on every group, so readers of {output} could be hidden from it");
        Check::failed("Readers", what, "grant Describe on the group *")
    };
    let drained = drained(cx, output).await?;
    cx.checks.extend([readers, drained]);
    Ok(())
}

fn readers(cx: &Planning<'_>, groups: &BTreeMap<String, Offsets>, view: &str, output: &str) -> Check {
    let target = &cx.spec.target;
    let reads =
        |group: &str, wanted: &str| groups.get(group).is_some_and(|all| all.keys().any(|(topic, _)| topic == wanted));
    let mut faults = Faults::of("Readers");
    for group in groups.keys().filter(|group| reads(group, output) && !target.ignore_groups.contains(group)) {
        if target.consumers.iter().all(|consumer| consumer.group != *group) {
            let what = format!("group {group} reads {output}, which gets no more records once the app stops");
            faults.fail(what, "add it to target.consumers, or to target.ignoreGroups to leave it behind");
        }
    }
    let mut taken = BTreeSet::from([cx.source_id()]);
    for consumer in &target.consumers {
        let (old, new) = (&consumer.group, target_group(consumer));
        if !groups.contains_key(old) && !cx.sealed {
            faults.fail(format!("there is no group {old}"), "correct its name in target.consumers");
        }
        if !taken.insert(new) {
            faults.fail(format!("group {new} is named twice"), "give each consumer a group of its own");
        }
        let is_seeded = cx.facts.seeded.is_some() && cx.facts.successors().iter().any(|one| one.group == new);
        if reads(new, view) && !is_seeded {
            let what = format!("group {new} has offsets on {view} that this migration did not write");
            faults.fail(what, "delete them with kafka-consumer-groups --delete-offsets, or choose another targetGroup");
        }
    }
    faults.or(format!("every group that reads {output} is listed"))
}

/// A consumer that moved with records of the old topic unread would never get them.
async fn drained(cx: &mut Planning<'_>, output: &str) -> Result<Check> {
    let (client, mut faults) = (cx.tools.client, Faults::of("ConsumersDrained"));
    if !cx.stopped {
        return Ok(faults.or("this is checked once the source has stopped"));
    }
    let passed = format!("{} read all of {output} and left", counted(cx.spec.target.consumers.len(), "group"));
    if cx.sealed {
        return Ok(faults.or(passed));
    }
    let logs = Logs::observe(client, [output].into()).await?;
    let ends =
        logs.ends.get(output).ok_or_else(|| Error::Busy("SourceChanging", format!("{output} has just changed")))?;
    if logs.has_open_transaction(output) {
        let remedy = "wait until the broker aborts it, after the app's transaction.timeout.ms";
        faults.add(Outcome::Waiting, format!("a transaction is open on {output}"), remedy);
    }
    for consumer in &cx.spec.target.consumers {
        let (old, new) = (&consumer.group, target_group(consumer));
        let seen = GroupView::of(client, old).await?;
        if cx.has_records(output, &logs.positions(output, &seen.offsets), &logs.stable[output]).await? {
            faults.add(
                Outcome::Waiting,
                format!("group {old} has not read all of {output}"),
                "let it catch up and commit",
            );
        } else if seen.is_active() || seen.pending {
            faults.add(Outcome::Waiting, format!("group {old} has caught up, and still has members"), "stop them");
        } else if new != old && GroupView::of(client, new).await?.is_active() {
            faults.add(
                Outcome::Waiting,
                format!("group {new} has members, so it cannot be given offsets"),
                "stop them",
            );
        }
    }
    cx.drained.insert(output.to_owned(), ends.clone());
    Ok(faults.or(passed))
}
