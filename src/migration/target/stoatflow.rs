//! A StoatFlow app. Its vendor does not publish its bytes, so the presets are a reading of the public facts that only
//! a rehearsal can confirm.

use std::collections::BTreeMap;

use crate::api::migration::{Layout, LayoutField, StoreType};
use crate::api::migration_status::Outcome;
use crate::kafka::Committed;
use crate::migration::checks::{Faults, counted};
use crate::migration::error::Result;
use crate::migration::journal::Successor;
use crate::migration::plan::{Blueprint, Planning, drain, rehearsal, stores, topology, types};
use crate::migration::streams::names::Internal;
use crate::migration::translate::flow::{Flow, Role};
use crate::migration::translate::rule::{Gather, Rule};

const DEFAULT_PARTITIONS: i32 = 1;
const SWEEP_MS: &str = "900000";
/// Room for the fields that a layout adds to a record that only just fitted.
const GROWTH_BYTES: i64 = 256;

fn preset(kind: StoreType) -> Layout {
    use LayoutField::*;
    let streams = Layout::of_streams(kind);
    match kind {
        StoreType::KvTimestamped => Layout { value: vec![Timestamp, Value], ..streams },
        StoreType::Window => Layout { key: vec![Key, Start], ..streams },
        StoreType::WindowTimestamped => Layout { key: vec![Key, Start], value: vec![Timestamp, Value], ..streams },
        // A null value would remove the version, and so bring the one before it back.
        StoreType::Versioned => {
            Layout { key: vec![Key, Timestamp], tombstone: Some(hex::encode(b"\0TOMB")), ..streams }
        }
        StoreType::Kv
        | StoreType::WindowDuplicates
        | StoreType::Session
        | StoreType::FkSubscription
        | StoreType::OuterJoin => streams,
    }
}

fn configs(flow: &Flow) -> BTreeMap<String, String> {
    let limit = (flow.source_configs.number("max.message.bytes").unwrap_or(1 << 20) + GROWTH_BYTES)
        .min(i32::MAX.into())
        .to_string();
    let mut configs = vec![("cleanup.policy", "compact"), ("max.message.bytes", &limit)];
    if flow.rule.kind == Some(StoreType::Versioned) {
        configs.extend([
            ("retention.ms", "-1"),
            ("min.cleanable.dirty.ratio", "0.1"),
            ("segment.ms", SWEEP_MS),
            ("max.compaction.lag.ms", SWEEP_MS),
        ]);
    }
    configs.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

pub async fn design(cx: &mut Planning<'_>) -> Result<Blueprint> {
    let mut flows = stores::flows(cx);
    // It has no repartition topics to carry records into.
    flows.retain(|flow| flow.role != Role::Repartition);
    cx.take_samples().await?;
    types::check(cx, &mut flows);
    if cx.spec.target.topology.is_some() {
        topology::check(cx, &flows);
    }

    let (mut faults, mut frontiers) = (Faults::of("Layouts"), Vec::new());
    for flow in &mut flows {
        if cx.is_buffer(&flow.name, &flow.source) {
            faults.fail(
                format!("{} is a buffer, which StoatFlow cannot take over", flow.name),
                "let it drain, and add it to source.ignoreStores",
            );
            continue;
        }
        types::decode(cx, flow, &mut faults);
        let (Some(kind), Some(store)) = (flow.rule.kind, cx.store(&flow.name)) else { continue };
        let layout = store.layout.clone().unwrap_or_else(|| preset(kind));
        if let Some(field) = Layout::of_streams(kind)
            .key
            .into_iter()
            .chain([LayoutField::Value])
            .find(|field| is_lost(kind, &layout, *field))
        {
            faults.fail(
                format!("the layout of {} leaves out {field:?}, so distinct records would become one", flow.name),
                "add that field to it",
            );
        }
        (flow.rule.layout, flow.rule.headers) = (Some(layout), store.record_headers);
        flow.target.partitions = cx.declared_partitions(&flow.name).unwrap_or(DEFAULT_PARTITIONS);
        // Each record has a key of its own, so one that is read twice counts once.
        flow.counts_repeats = false;
        flow.set_configs(configs(flow));
        if store.emit_frontier {
            let key = store.target_name.clone().unwrap_or(store.name.clone());
            let mut frontier = flow.clone();
            (frontier.target.name, frontier.target.partitions) =
                (Internal::Changelog(&format!("{key}-emitfrontier")).topic(super::name(cx.spec)), 1);
            frontier.rule = Rule { gather: Gather::Frontier { key }, ..Rule::default() };
            frontiers.push(frontier);
        }
    }
    cx.checks.push(faults.or(format!("{} have a type and a layout", counted(flows.len(), "store"))));
    flows.extend(frontiers);
    stores::apply_overrides(cx, &mut flows);

    types::audit(cx, &flows).await?;
    drain::inputs(cx).await?;
    drain::internals(cx, &flows).await?;
    let unconfirmed = if cx.spec.target.accept_unconfirmed_layout { Outcome::Warning } else { Outcome::Failed };
    rehearsal::check(cx, &flows, unconfirmed).await?;

    let seeds = cx.spec.source.input_topics.iter().flat_map(|input| {
        let seed = |(offset, partition)| {
            ((cx.new_input(input).to_owned(), partition), Committed { offset, metadata: String::new() })
        };
        cx.input_start(input).into_iter().zip(0..).map(seed)
    });
    let successor = Successor { group: super::name(cx.spec).to_owned(), exclusive: true, seeds: seeds.collect() };
    Ok(Blueprint { flows, successors: vec![successor] })
}

/// Whether a layout drops a field that tells one of a type's records from another.
fn is_lost(kind: StoreType, layout: &Layout, field: LayoutField) -> bool {
    match field {
        LayoutField::KeyLength => false,
        LayoutField::Sequence if kind != StoreType::WindowDuplicates => false,
        LayoutField::Value => !layout.value.contains(&field),
        _ => !layout.key.contains(&field),
    }
}
