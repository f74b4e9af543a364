//! A Kafka Streams app under a new application id.

use crate::api::migration::MigrationSpec;
use crate::api::migration_status::{Check, Outcome};
use crate::kafka::Client;
use crate::migration::checks::{Faults, listed};
use crate::migration::error::Result;
use crate::migration::journal::{Facts, Successor};
use crate::migration::plan::{
    Blueprint, Planning, drain, offsets, ownership, rehearsal, resize, stores, topology, types,
};
use crate::migration::streams::names::Internal;

pub async fn design(cx: &mut Planning<'_>) -> Result<Blueprint> {
    let mut flows = stores::flows(cx);
    cx.take_samples().await?;
    types::check(cx, &mut flows);
    let topology = topology::check(cx, &flows);
    resize::apply(cx, topology.as_ref(), &mut flows);
    stores::apply_overrides(cx, &mut flows);
    types::audit(cx, &flows).await?;
    drain::inputs(cx).await?;
    drain::internals(cx, &flows).await?;
    rehearsal::check(cx, &flows, Outcome::Passed).await?;
    let seeds = offsets::seeds(cx, &flows);
    Ok(Blueprint {
        flows,
        successors: vec![Successor { group: super::name(cx.spec).to_owned(), exclusive: true, seeds }],
    })
}

/// A changelog that the target created for itself is a store that started empty.
pub async fn own_changelogs(client: &Client, spec: &MigrationSpec, facts: &Facts) -> Result<Vec<Check>> {
    if facts.verified.is_none() {
        return Ok(Vec::new());
    }
    let id = super::name(spec);
    let (topics, groups) = tokio::try_join!(client.topics(None), client.group_ids())?;
    let found = ownership::of_app(client, id, spec, &topics, &groups).await?.own;
    let is_new_store = |topic: &&String| {
        matches!(Internal::of(id, topic), Some(Internal::Changelog(store)) if store != "stoatflow-watermark")
            && !facts.copies.contains_key(*topic)
    };
    let created: Vec<_> = found.iter().filter(is_new_store).collect();
    let mut faults = Faults::of("TargetChangelogs");
    if !created.is_empty() {
        let what = format!("{id} had to create {}, so those stores started empty", listed(created));
        faults.add(
            Outcome::Warning,
            what,
            "unless they are new, roll back and give the old stores these names with targetName",
        );
    }
    Ok(vec![faults.or(format!("{id} has created no changelog of its own"))])
}
