//! The configured views, compiled, and how each of them stands on the cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::catalog::{Passthrough, Serving, View};
use super::cluster::Cluster;
use super::config::{Config, ViewReport};
use crate::api::status::Health;
use crate::api::view::is_topic_name;
use crate::format::registry::Registry;
use crate::view::anchor::{Names, Step};
use crate::view::definition::Definition;
use crate::view::transform::Transform;

#[derive(Default)]
pub struct Roster {
    pub passthrough: Passthrough,
    members: Vec<Member>,
}

struct Member {
    definition: Definition,
    compiled: Result<Arc<Serving>, Health>,
    /// Why it is not served although it may compile.
    barred: Option<Health>,
    /// False for the later of two views with one topic.
    owns_topic: bool,
}

impl Member {
    fn serving(&self) -> Result<&Arc<Serving>, &Health> {
        self.barred.as_ref().map_or(self.compiled.as_ref(), Err)
    }

    fn names(&self) -> Option<Names<'_>> {
        Some(Names { view: &self.definition.topic, source: self.serving().ok()?.transform.program.source() })
    }
}

impl Roster {
    /// A view that has not changed keeps its program and its counts.
    pub fn update(&mut self, config: &Config, passthrough: Passthrough, registry: &Option<Arc<Registry>>) {
        let mut earlier: HashMap<_, _> = self.members.drain(..).map(|old| (old.definition.name.clone(), old)).collect();
        let mut owners = HashMap::new();
        for definition in &config.views {
            let compiled = match earlier.remove(&definition.name) {
                Some(old) if old.definition == *definition => old.compiled,
                _ => Transform::compile(definition, registry.clone())
                    .map(|transform| Arc::new(Serving { transform, tally: Default::default() })),
            };
            let owner = *owners.entry(&definition.topic).or_insert(&definition.name);
            let owns_topic = *owner == definition.name;
            let source = compiled.as_ref().ok().map(|serving| serving.transform.program.source());
            let barred = if !owns_topic {
                let message =
                    format!("TopicView {owner} already has the topic {}; choose another topicName", definition.topic);
                Some(Health::stalled("TopicClaimed", message))
            } else if definition.spec.suspend {
                Some(Health::suspended())
            } else {
                source.filter(|source| passthrough.matches(source)).map(|source| {
                    let found = format!("the gateway's passthroughTopics include {source}");
                    Health::stalled(
                        "SourceExposed",
                        format!("{found}, so the view would hide nothing; narrow that list"),
                    )
                })
            };
            self.members.push(Member { definition: definition.clone(), compiled, barred, owns_topic });
        }
        self.passthrough = passthrough;
    }

    /// The views that need an anchor.
    pub fn active(&self) -> Vec<Names<'_>> {
        self.members.iter().filter_map(Member::names).collect()
    }

    /// The topics to look up.
    pub fn topics(&self) -> BTreeSet<&str> {
        let views =
            self.members.iter().map(|member| member.definition.topic.as_str()).filter(|name| is_topic_name(name));
        views.chain(self.active().into_iter().map(|names| names.source)).collect()
    }

    /// The views for the catalog, by topic, and their reports, by resource.
    pub fn standing(&self, cluster: &Cluster) -> (HashMap<String, Arc<View>>, BTreeMap<String, ViewReport>) {
        let (mut views, mut reports) = (HashMap::new(), BTreeMap::new());
        for member in &self.members {
            let Definition { name, topic, generation, .. } = &member.definition;
            let anchor = cluster.seen(topic);
            let serving = member.serving().map_err(Health::clone).and_then(|serving| {
                match member.names().and_then(|names| cluster.step(&names)) {
                    Some(Step::Serve | Step::Grow(_)) => Ok(serving.clone()),
                    Some(Step::Refuse(health)) => Err(health),
                    _ => Err(Health::reconciling("CreatingAnchor", format!("creating the empty topic {topic}"))),
                }
            });
            let binding = cluster.ledger.bindings.get(topic).zip(anchor);
            let binding = binding.filter(|(binding, anchor)| member.owns_topic && binding.anchor_id == Some(anchor.id));
            if let Some((binding, anchor)) = binding {
                let view = View {
                    topic: topic.clone(),
                    anchor_id: anchor.id,
                    source: binding.source.clone(),
                    source_id: binding.source_id,
                    serving: serving.clone().ok(),
                };
                views.insert(topic.clone(), Arc::new(view));
            }
            let source = member.names().map(|names| names.source).or(binding.map(|(binding, _)| &*binding.source));
            let counts = serving.as_ref().map(|serving| serving.tally.counts()).unwrap_or_default();
            let health = match (cluster.failure(topic).filter(|_| member.names().is_some()), &serving) {
                (Some(health), _) | (None, Err(health)) => health.clone(),
                (None, Ok(serving)) => serving.tally.trouble().unwrap_or_else(|| {
                    Health::ready("Serving", format!("{topic} is a view of {}", source.unwrap_or_default()))
                }),
            };
            let report = ViewReport {
                generation: *generation,
                health,
                is_served: serving.is_ok(),
                source: source.map(str::to_owned),
                partitions: binding.map(|(_, anchor)| anchor.partitions),
                dropped_records: counts.dropped as i64,
                last_error: counts.last_error,
            };
            reports.insert(name.clone(), report);
        }
        (views, reports)
    }
}
