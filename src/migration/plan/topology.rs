//! Matches the source's names against the new app's topology. One added operator renumbers every generated name
//! after it, and an app that finds no changelog under its own name starts empty without a word.

use std::collections::BTreeSet;

use super::Planning;
use crate::api::migration_status::Outcome;
use crate::migration::checks::{Faults, listed};
use crate::migration::streams::names::{Internal, generated_family, is_repartition};
use crate::migration::streams::topology::Topology;
use crate::migration::translate::flow::{Flow, Role};

pub fn check(cx: &mut Planning, flows: &[Flow]) -> Option<Topology> {
    let mut faults = Faults::of("Topology");
    let Some(text) = &cx.spec.target.topology else {
        let generated =
            flows.iter().filter(|flow| generated_family(&flow.name).is_some() && cx.renamed(flow.internal()).is_none());
        let generated: Vec<_> = generated.map(|flow| &flow.name).collect();
        if !generated.is_empty() && !cx.spec.target.same_topology {
            faults.fail(
                format!(
                    "the app has generated names, which any change to its topology renumbers: {}",
                    listed(generated)
                ),
                "set target.topology to the new app's Topology.describe(), or target.sameTopology: true",
            );
        }
        cx.checks.push(faults.or("none is given, so the new app is taken to use the same names"));
        return None;
    };
    let Some(topology) = Topology::parse(text) else {
        faults.fail(
            "target.topology has no sub-topology with a source",
            "set it to the whole text of the new app's Topology.describe()",
        );
        cx.checks.push(faults.or(""));
        return None;
    };

    let repartition_topics = topology.sources().into_iter().filter(|name| is_repartition(name)).collect();
    for (is_store, offered) in [(true, topology.stores()), (false, repartition_topics)] {
        let flows: Vec<&Flow> = flows.iter().filter(|flow| (flow.role != Role::Repartition) == is_store).collect();
        match_names(cx, &flows, &offered, &mut faults);
        let taken: BTreeSet<&str> =
            flows.iter().map(|flow| cx.renamed(flow.internal()).unwrap_or(&flow.name)).collect();
        let new: Vec<_> = offered.difference(&taken).collect();
        if is_store && !new.is_empty() {
            let remedy =
                "if one is a table that the old app read straight from its input, list it with its sourceTopic";
            faults.add(Outcome::Warning, format!("no state is carried into {}", listed(new)), remedy);
        }
    }
    let inputs: Vec<&str> = cx.spec.source.input_topics.iter().map(|input| cx.new_input(input)).collect();
    for (old, new) in cx.spec.source.input_topics.iter().zip(&inputs) {
        if cx.offsets.keys().any(|(topic, _)| topic == old) && !topology.parts.iter().any(|part| part.reads(new)) {
            faults.fail(
                format!("the new app does not read {new}"),
                "if another topic replaces it, say so in target.inputTopics",
            );
        }
    }
    for source in topology.sources().into_iter().filter(|source| !is_repartition(source) && !inputs.contains(source)) {
        faults.add(
            Outcome::Warning,
            format!("the new app also reads {source}, from where its auto.offset.reset says"),
            "add it to source.inputTopics to start at its log start",
        );
    }
    cx.checks.push(faults.or("the new app has every store, repartition topic and input"));
    Some(topology)
}

fn match_names(cx: &Planning, flows: &[&Flow], offered: &BTreeSet<&str>, faults: &mut Faults) {
    let new_name = |flow: &'_ Flow| cx.renamed(flow.internal()).unwrap_or(&flow.name).to_owned();
    let free: Vec<&str> =
        offered.iter().copied().filter(|name| flows.iter().all(|flow| new_name(flow) != *name)).collect();
    for flow in flows {
        let (name, is_offered) = (&flow.name, offered.contains(new_name(flow).as_str()));
        let rename = |to: &str| match flow.internal() {
            Internal::Changelog(_) => format!("add {{name: {name}, targetName: {to}}} to stores"),
            Internal::Repartition(_) => format!("add {name}: {to} to target.internalTopics"),
        };
        let family = generated_family(name).filter(|_| cx.renamed(flow.internal()).is_none());
        let (ours, theirs): (BTreeSet<&str>, Vec<&str>) = (
            flows.iter().map(|flow| flow.name.as_str()).filter(|name| generated_family(name) == family).collect(),
            offered.iter().copied().filter(|name| generated_family(name) == family).collect(),
        );
        match family {
            // The counter only ever rises, so like names keep their order.
            Some(_) if ours.len() == theirs.len() => {
                if let Some((_, to)) = ours.into_iter().zip(theirs).find(|(from, to)| from == name && to != name) {
                    faults.fail(format!("{name} seems to be {to} in the new app"), rename(to));
                }
            }
            Some(_) if !theirs.is_empty() => {
                faults.fail(
                    format!("{name} could be any of {} in the new app", listed(theirs)),
                    format!("{}, even if it is the same", rename("NAME")),
                );
            }
            _ if is_offered => {}
            _ => {
                let likeliest = free.iter().max_by(|a, b| strsim::jaro(name, a).total_cmp(&strsim::jaro(name, b)));
                let remedy =
                    format!("{}, or add it to source.ignoreStores", rename(likeliest.copied().unwrap_or("NAME")));
                faults
                    .fail(format!("the new app has no {}, so what {name} holds would be lost", new_name(flow)), remedy);
            }
        }
    }
}
