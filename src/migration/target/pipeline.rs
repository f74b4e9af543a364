//! A Pipeline that takes over from a consumer or a sink connector. Only offsets are handed over.

use serde::{Deserialize, Serialize};

use crate::api::migration::DesiredState;
use crate::api::migration_status::{Check, Outcome};
use crate::api::pipeline::{AWAITING_OFFSETS, Pipeline, StartFrom};
use crate::kafka::Committed;
use crate::migration::Config;
use crate::migration::checks::Faults;
use crate::migration::journal::Successor;
use crate::migration::plan::{Blueprint, Planning};

/// What a migration needs to know of the Pipeline that `target.name` names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TargetPipeline {
    topic: String,
    group: String,
    start_from: StartFrom,
    /// The reason and message of its Ready condition. A Pipeline in a file has none.
    state: Option<(String, String)>,
}

impl From<&Pipeline> for TargetPipeline {
    fn from(pipeline: &Pipeline) -> Self {
        let state = pipeline.status.as_ref().map(|status| {
            let conditions = &status.observed.conditions;
            let ready =
                conditions.iter().find(|c| c.type_ == "Ready" && c.observed_generation == pipeline.metadata.generation);
            ready.map_or(("Starting".into(), "starting".into()), |ready| (ready.reason.clone(), ready.message.clone()))
        });
        Self { topic: pipeline.topic(), group: pipeline.group_id(), start_from: pipeline.spec.source.start_from, state }
    }
}

impl TargetPipeline {
    fn is(&self, reason: &str) -> bool {
        self.state.as_ref().is_some_and(|(now, _)| now == reason)
    }
}

pub fn design(cx: &mut Planning<'_>, pipeline: Option<&TargetPipeline>) -> Blueprint {
    let name = super::name(cx.spec);
    let Some(pipeline) = pipeline else {
        let remedy = "apply it in the same namespace or, for a command, put it in the same file";
        cx.checks.push(Check::failed("TargetPipeline", format!("there is no Pipeline {name}"), remedy));
        return Blueprint::default();
    };
    cx.checks.push(suitable(cx, pipeline));
    if cx.has_failed() {
        return Blueprint::default();
    }
    if cx.facts.seeded.is_none() {
        cx.checks.extend(prepared(cx, pipeline));
    }
    // Without the source's metadata, which could be another pipeline's mark.
    let seed =
        |(offset, partition)| ((pipeline.topic.clone(), partition), Committed { offset, metadata: String::new() });
    let seeds = cx.positions(&pipeline.topic).into_iter().zip(0..).map(seed).collect();
    Blueprint {
        flows: Vec::new(),
        successors: vec![Successor { group: pipeline.group.clone(), exclusive: true, seeds }],
    }
}

fn suitable(cx: &Planning, pipeline: &TargetPipeline) -> Check {
    let (name, TargetPipeline { topic, group, .. }) = (super::name(cx.spec), pipeline);
    let mut faults = Faults::of("TargetPipeline");
    if pipeline.start_from != StartFrom::GroupOffsets {
        let what =
            format!("Pipeline {name} does not wait for its offsets, so it would load what the source has loaded");
        faults.fail(what, "set its source.startFrom to GroupOffsets");
    }
    if group == cx.source_id() {
        let what = format!("Pipeline {name} has the source's own group, so it would start while the source still runs");
        faults.fail(what, "give it another source.groupId");
    }
    if cx.spec.source.input_topics != [topic.as_str()] {
        let what = format!("Pipeline {name} reads {topic} and nothing else");
        faults.fail(what, "list just that in source.inputTopics, and give each other topic a Migration of its own");
    }
    if cx.spec.target.workload_ref.is_some() || !cx.spec.stores.is_empty() {
        faults.fail("a Pipeline starts by itself, and has no stores", "remove target.workloadRef and stores");
    }
    if let Some(earlier) =
        cx.facts.successors().iter().find(|earlier| earlier.group != *group && !earlier.seeds.is_empty())
    {
        let what =
            format!("the offsets were handed to group {}, but Pipeline {name} now has group {group}", earlier.group);
        faults.fail(what, "set its source.groupId back");
    }
    faults.or(format!("Pipeline {name} reads {topic} from the offsets of group {group}"))
}

/// A pipeline awaits its offsets only once it has checked its table, so the source is not stopped for one that cannot load.
fn prepared(cx: &Planning, pipeline: &TargetPipeline) -> Option<Check> {
    let (name, (reason, message)) = (super::name(cx.spec), pipeline.state.as_ref()?);
    let mut faults = Faults::of("PipelinePrepared");
    if pipeline.is("Suspended") {
        let result = if cx.spec.desired_state >= DesiredState::CutOver { Outcome::Waiting } else { Outcome::Warning };
        faults.add(
            result,
            format!("Pipeline {name} is suspended, so its table is unchecked"),
            "resume it to hand over",
        );
    } else if !pipeline.is(AWAITING_OFFSETS) {
        faults.add(Outcome::Waiting, format!("Pipeline {name} is {reason}: {message}"), "see to that first");
    }
    Some(faults.or(format!("Pipeline {name} has checked its table, and awaits its offsets")))
}

/// A pipeline leaves its group during an outage, and its latest offsets reach the group for certain only when it is
/// suspended. So an empty group does not show that it has stopped.
pub fn may_load(config: &Config) -> bool {
    config.pipeline.as_ref().is_some_and(|pipeline| pipeline.state.is_some() && !pipeline.is("Suspended"))
}
