//! Where the rollback line stands, by the evidence in Kafka.

use super::error::Result;
use super::journal::{Facts, Successor};
use super::observe::{GroupView, Groups, Logs};
use super::translate::flow::{later, spans};
use crate::api::migration_status::Line;
use crate::kafka::Client;
use crate::kafka::batch::Header;
use crate::kafka::reader::Reader;

/// The furthest state that anything shows, with what shows it.
pub type Evidence = Option<(Line, String)>;

pub async fn evidence(client: &Client, facts: &Facts, groups: &Groups, logs: &Logs) -> Result<Evidence> {
    let of_groups =
        facts.successors().iter().zip(&groups.successors).map(|(successor, view)| of_group(facts, successor, view));
    let found = furthest(of_groups);
    // Until the verification, the topics grow by Causey's own writes, and reading back finds any others.
    if facts.verified.is_none() || facts.crossed.is_some() || matches!(found, Some((Line::Crossed, _))) {
        return Ok(found);
    }
    Ok(furthest([found, of_topics(client, facts, logs).await?]))
}

fn furthest(all: impl IntoIterator<Item = Evidence>) -> Evidence {
    all.into_iter().flatten().reduce(|first, next| if next.0 > first.0 { next } else { first })
}

/// Whether what a group does is the target's doing. A shared group reads the old topic until it is seeded.
pub fn speaks_for_target(facts: &Facts, successor: &Successor) -> bool {
    successor.exclusive || facts.seeded.is_some()
}

/// Whether the target has joined a group, now or earlier.
pub fn has_joined(facts: &Facts, successor: &Successor, view: &GroupView) -> bool {
    let joined = if successor.exclusive { view.was_joined() } else { view.is_active() };
    speaks_for_target(facts, successor) && (joined || matches!(of_offsets(successor, view), Some((Line::Crossed, _))))
}

fn of_group(facts: &Facts, successor: &Successor, view: &GroupView) -> Evidence {
    let joined = has_joined(facts, successor, view)
        .then(|| (Line::AtRisk, format!("the target has joined group {}", successor.group)));
    furthest([joined, of_offsets(successor, view)]).filter(|_| speaks_for_target(facts, successor))
}

fn of_offsets(successor: &Successor, view: &GroupView) -> Evidence {
    furthest(view.offsets.iter().map(|(partition @ (topic, index), committed)| {
        let (line, seed) = match successor.seeds.get(partition) {
            Some(seed) if committed == seed => return None,
            Some(seed) if committed.offset > seed.offset => {
                (Line::Crossed, format!("past its seed of {}", seed.offset))
            }
            Some(seed) => (Line::AtRisk, format!("in place of its seed of {}", seed.offset)),
            None if successor.exclusive => (Line::Crossed, "which was not seeded".to_owned()),
            None => return None,
        };
        let group = &successor.group;
        Some((
            line,
            format!("group {group} has committed offset {} of {topic} partition {index}, {seed}", committed.offset),
        ))
    }))
}

async fn of_topics(client: &Client, facts: &Facts, logs: &Logs) -> Result<Evidence> {
    let (mut found, mut beyond) = (Vec::new(), Vec::new());
    for (name, copy) in &facts.copies {
        let Some(topic) = logs.own_topic(name, copy) else { continue };
        if logs.has_open_transaction(name) {
            found.push(Some((Line::AtRisk, format!("another producer has a transaction open on {name}"))));
        }
        beyond.extend(spans(topic, &later(&copy.checked, &logs.starts[name]), &logs.stable[name]));
    }
    // The first response tells enough: a target that goes on writing also commits its offsets.
    for chunk in Reader::new(client.clone(), beyond.clone()).next().await?.into_iter().flatten() {
        let name = &beyond[chunk.span].topic;
        if chunk.batches.iter().any(|batch| batch.header.has(Header::TRANSACTIONAL)) {
            found.push(Some((Line::Crossed, format!("another producer has committed a transaction to {name}"))));
        } else if chunk.aborted || !chunk.batches.is_empty() {
            found.push(Some((Line::AtRisk, format!("another producer has written to {name}"))));
        }
    }
    Ok(furthest(found))
}

/// How many records of the inputs the target has passed, all of which the source would process again.
pub fn records_past_seeds(facts: &Facts, groups: &Groups) -> i64 {
    let passed = facts.successors().iter().zip(&groups.successors).flat_map(|(successor, view)| {
        let inputs = successor.seeds.iter().filter(|((topic, _), _)| !facts.copies.contains_key(topic));
        inputs.filter_map(|(partition, seed)| Some((view.offsets.get(partition)?.offset - seed.offset).max(0)))
    });
    passed.sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kafka::{Committed, Group, Offsets};

    fn offsets(all: &[(&str, i64)]) -> Offsets {
        all.iter()
            .map(|(topic, offset)| ((topic.to_string(), 0), Committed { offset: *offset, metadata: String::new() }))
            .collect()
    }

    fn line(exclusive: bool, protocol: &str, committed: &[(&str, i64)]) -> Line {
        let successor = Successor { group: "g".into(), exclusive, seeds: offsets(&[("in", 5)]) };
        let group = Some(Group {
            protocol: protocol.into(),
            state: "Empty".into(),
            members: 0,
            client_ids: Default::default(),
        });
        let facts = Facts { seeded: Some(jiff::Timestamp::UNIX_EPOCH), ..Facts::default() };
        let view = GroupView { group, offsets: offsets(committed), pending: false };
        of_group(&facts, &successor, &view).map_or(Line::Open, |(line, _)| line)
    }

    #[test]
    fn the_line_follows_the_group() {
        assert_eq!(line(true, "", &[("in", 5)]), Line::Open);
        assert_eq!(line(true, "", &[]), Line::Open, "expired seeds");
        assert_eq!(line(true, "consumer", &[("in", 5)]), Line::AtRisk);
        assert_eq!(line(true, "", &[("in", 4)]), Line::AtRisk);
        assert_eq!(line(true, "consumer", &[("in", 6)]), Line::Crossed);
        assert_eq!(line(true, "consumer", &[("in", 5), ("other", 1)]), Line::Crossed);
        assert_eq!(line(false, "consumer", &[("in", 5), ("other", 1)]), Line::Open, "a shared group's other topics");
    }
}
