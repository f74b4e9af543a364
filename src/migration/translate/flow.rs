//! One topic to copy, as the plan lays it out.

use std::collections::BTreeMap;
use std::ops::Range;

use super::rule::{Gather, Rule};
use crate::kafka::reader::Span;
use crate::kafka::{NewTopic, Topic, TopicConfigs, TopicPartition};
use crate::migration::digest::fingerprint;
use crate::migration::streams::names::Internal;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub enum Role {
    /// All of the log.
    Changelog,
    /// What the source had yet to process when it stopped.
    Repartition,
    /// An input that serves as a store's changelog, as far as the source has processed it.
    Table,
}

#[derive(Clone, Debug)]
pub struct Flow {
    /// The store's name in the source, or the repartition topic's.
    pub name: String,
    pub role: Role,
    pub source: Topic,
    pub source_configs: TopicConfigs,
    /// With its real configs.
    pub target: NewTopic,
    pub rule: Rule,
    /// An at-least-once target reads aborted records too, and here would count them twice.
    pub counts_repeats: bool,
}

impl Flow {
    /// A plain copy to a topic with the source's partitions, replication and configs.
    pub fn new(name: &str, role: Role, source: &Topic, source_configs: &TopicConfigs, target: String) -> Self {
        // Throttles name brokers, which belong to the source's own assignment.
        let own = source_configs.own.iter().filter(|(name, _)| !name.ends_with(".throttled.replicas"));
        let mut flow = Self {
            name: name.to_owned(),
            role,
            source: source.clone(),
            source_configs: source_configs.clone(),
            target: NewTopic {
                name: target,
                partitions: source.partition_count(),
                replication_factor: source.replication_factor(),
                configs: BTreeMap::new(),
            },
            rule: Rule::default(),
            counts_repeats: role == Role::Repartition,
        };
        flow.set_configs(own.map(|(name, value)| (name.clone(), value.clone())).collect());
        flow
    }

    /// Replaces the target's configs, but for those that let every record keep its timestamp.
    pub fn set_configs(&mut self, mut configs: BTreeMap<String, String>) {
        configs.insert("message.timestamp.type".into(), "CreateTime".into());
        for limit in ["before", "after", "difference"].map(|side| format!("message.timestamp.{side}.max.ms")) {
            // Which of these a broker knows depends on its version.
            if self.source_configs.effective.contains_key(&limit) {
                configs.insert(limit, i64::MAX.to_string());
            }
        }
        self.target.configs = configs;
    }

    /// The target's configs, with the source's where it sets none.
    pub fn target_configs(&self) -> TopicConfigs {
        let inherited =
            self.source_configs.effective.iter().filter(|(name, _)| !self.source_configs.own.contains_key(*name));
        let effective = inherited.chain(&self.target.configs).map(|(name, value)| (name.clone(), value.clone()));
        TopicConfigs { effective: effective.collect(), own: self.target.configs.clone() }
    }

    /// The largest batch that the target takes.
    pub fn batch_limit(&self) -> usize {
        let configs = self.target_configs();
        let limits = ["max.message.bytes", "segment.bytes"].map(|name| configs.number(name));
        limits.into_iter().flatten().min().map_or(1 << 20, |limit| limit.max(0) as usize)
    }

    pub fn internal(&self) -> Internal<'_> {
        if self.role == Role::Repartition { Internal::Repartition(&self.name) } else { Internal::Changelog(&self.name) }
    }

    /// Whether a topic is still the one that this was planned from.
    pub fn is_of(&self, topic: &Topic) -> bool {
        topic.id == self.source.id && topic.partitions.len() == self.source.partitions.len()
    }

    /// A copy made under another recipe cannot be continued.
    pub fn recipe(&self) -> String {
        fingerprint(&(self.role, self.source.id, self.source.partitions.len(), self.target.partitions, &self.rule))
    }

    /// Whether it is copied only once the source has stopped, and anew each time that it does.
    pub fn waits_for_stop(&self) -> bool {
        self.role == Role::Repartition || self.rule.gather != Gather::Nothing
    }

    /// Partitions fall into this many strands. Records pass only between source and target partitions whose numbers
    /// leave the same remainder when divided by it.
    pub fn strands(&self) -> i32 {
        if self.rule.rekeys() { 1 } else { strands(self.source.partition_count(), self.target.partitions) }
    }

    /// The target partitions of a strand.
    pub fn fed_by(&self, strand: i32) -> impl Iterator<Item = TopicPartition> {
        (strand..self.target.partitions)
            .step_by(self.strands() as usize)
            .map(|partition| (self.target.name.clone(), partition))
    }

    /// Whether a target partition takes records from several source partitions, in no fixed order.
    pub fn merges(&self) -> bool {
        self.strands() < self.source.partition_count()
    }

    /// The non-empty spans of the source between two positions.
    pub fn spans(&self, from: &[i64], to: &[i64]) -> Vec<Span> {
        spans(&self.source, from, to)
    }
}

/// The greatest common divisor of two partition counts.
pub fn strands(a: i32, b: i32) -> i32 {
    if b == 0 { a } else { strands(b, a % b) }
}

/// The non-empty spans of a topic between two positions.
pub fn spans(topic: &Topic, from: &[i64], to: &[i64]) -> Vec<Span> {
    let ranges = from.iter().zip(to).map(|(from, to)| *from..*to).zip(0..);
    ranges
        .filter(|(range, _): &(Range<i64>, _)| !range.is_empty())
        .map(|(range, partition)| Span::new(topic, partition, range))
        .collect()
}

/// How many offsets lie between two positions.
pub fn distance(from: &[i64], to: &[i64]) -> i64 {
    from.iter().zip(to).map(|(from, to)| (to - from).max(0)).sum()
}

/// The later of two positions, partition by partition.
pub fn later(a: &[i64], b: &[i64]) -> Vec<i64> {
    a.iter().zip(b).map(|(a, b)| *a.max(b)).collect()
}
