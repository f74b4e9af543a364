//! Whose offsets count: the database's, or those that someone committed to the group.

use std::collections::BTreeMap;

use crate::api::pipeline::StartFrom;
use crate::kafka::{Committed, Topic};
use crate::pipeline::Error;
use crate::pipeline::error::HOW_TO_RESET;
use crate::pipeline::load::{Progress, Stored};

/// The metadata of each offset that a pipeline commits. Other consumers and `--reset-offsets` leave it out.
pub const MARKER: &str = "causey-pipeline";

/// A group's offsets in the topic, by partition.
pub type GroupOffsets = BTreeMap<i32, Committed>;

/// Where to begin the partitions that have no row yet, or `None` until the group has their offsets.
pub fn first_offsets(
    start_from: StartFrom,
    progress: &Progress,
    group: &GroupOffsets,
    log_starts: &[i64],
) -> Option<Vec<(i32, i64)>> {
    if start_from == StartFrom::GroupOffsets && group.is_empty() {
        return None;
    }
    // A partition that is added later has had no earlier consumer.
    let from_group = start_from == StartFrom::GroupOffsets && progress.is_empty();
    let new = (0..).zip(log_starts).filter(|(partition, _)| !progress.contains_key(partition));
    new.map(|(partition, start)| Some((partition, if from_group { group.get(&partition)?.offset } else { *start })))
        .collect()
}

/// The rows as they stand once any offsets that may be adopted are, or why loading must not go on.
pub fn reconcile(mut progress: Progress, group: &GroupOffsets, topic: &Topic) -> Result<Progress, Error> {
    for (partition, row) in &mut progress {
        match group.get(partition).filter(|committed| committed.metadata != MARKER) {
            Some(theirs) if row.adoptable => (row.next_offset, row.topic_id) = (theirs.offset, topic.id),
            _ if row.topic_id != topic.id => return Err(recreated(topic)),
            Some(theirs) if theirs.offset != row.next_offset => return Err(foreign(*partition, theirs.offset, row)),
            _ => {}
        }
    }
    Ok(progress)
}

/// `log_starts` must have been read before `progress`, or a worker that moves on in between would look left behind.
pub fn check_retention(progress: &Progress, log_starts: &[i64], topic: &str) -> Result<(), Error> {
    for (partition, start) in (0..).zip(log_starts) {
        if let Some(Stored { next_offset, .. }) = progress.get(&partition).filter(|row| row.next_offset < *start) {
            return Err(Error::data_lost(format!(
                "{topic} partition {partition} now starts at offset {start}, but was loaded only up to {next_offset}"
            )));
        }
    }
    Ok(())
}

pub fn recreated(topic: &Topic) -> Error {
    let found = format!("topic {} was deleted and created again", topic.name);
    Error::stalled(
        "TopicRecreated",
        format!("{found}, so the stored offsets mean nothing in it; to go on, {HOW_TO_RESET}"),
    )
}

fn foreign(partition: i32, theirs: i64, row: &Stored) -> Error {
    let Stored { group_id, next_offset, .. } = row;
    let message = format!(
        "someone else committed offset {theirs} of partition {partition} to group {group_id}, while the table is loaded \
         up to {next_offset}; following it would skip or repeat rows. Give any other consumer a group of its own. Then \
         suspend and resume the pipeline to keep its offsets, resetting them in between if that was the aim"
    );
    Error::stalled("ForeignOffsets", message)
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;

    fn stored(adoptable: bool) -> Progress {
        let row = serde_json::json!({"topic_id": Uuid::nil(), "group_id": "g", "next_offset": 10, "epoch": 1,
            "adoptable": adoptable, "rows_loaded": 0, "rejects": 0, "tombstones": 0});
        [(0, serde_json::from_value(row).unwrap())].into()
    }

    fn group(offset: i64, metadata: &str) -> GroupOffsets {
        [(0, Committed { offset, metadata: metadata.into() })].into()
    }

    fn next(adoptable: bool, group: GroupOffsets, id: Uuid) -> Result<i64, String> {
        let topic = Topic { name: "t".into(), id, partitions: Vec::new() };
        reconcile(stored(adoptable), &group, &topic)
            .map(|rows| rows[&0].next_offset)
            .map_err(|error| error.health.reason)
    }

    #[test]
    fn database_outranks_its_own_mirror() {
        assert_eq!(next(true, group(25, MARKER), Uuid::nil()), Ok(10));
        assert_eq!(next(false, GroupOffsets::new(), Uuid::nil()), Ok(10));
    }

    #[test]
    fn others_offsets_count_only_while_adoptable() {
        assert_eq!(next(true, group(3, ""), Uuid::nil()), Ok(3));
        assert_eq!(next(false, group(3, ""), Uuid::nil()), Err("ForeignOffsets".into()));
    }

    #[test]
    fn recreated_topic_needs_a_reset() {
        assert_eq!(next(true, group(10, MARKER), Uuid::max()), Err("TopicRecreated".into()));
        assert_eq!(next(true, group(0, ""), Uuid::max()), Ok(0));
    }

    #[test]
    fn group_offsets_are_not_awaited_for_a_partition_added_later() {
        let first = |progress, starts| first_offsets(StartFrom::GroupOffsets, &progress, &group(7, ""), starts);
        assert_eq!(first(Progress::new(), &[0]), Some(vec![(0, 7)]));
        assert_eq!(first(Progress::new(), &[0, 2]), None);
        assert_eq!(first(stored(false), &[0, 2]), Some(vec![(1, 2)]));
    }
}
