//! The consistency point, and the offsets that the target starts from.

use jiff::Timestamp;

use super::error::Result;
use super::journal::{Facts, Journal, Point};
use super::plan;
use super::scene::Scene;
use super::translate::flow::Role;
use crate::kafka::{Client, TopicPartition};

/// Records the stopped source's offsets and ends, and the seeds that follow from them.
pub async fn seal(journal: &mut Journal, scene: &Scene) -> Result<()> {
    let plan = &scene.plan;
    let is_copied_whole =
        |topic: &str| plan.flows.iter().any(|flow| flow.role != Role::Table && flow.source.name == topic);
    let ends = scene.logs.ends.iter().filter(|(topic, _)| is_copied_whole(topic));
    let mut point = Point {
        at: Timestamp::now(),
        shape: plan::shape(&scene.config.spec),
        offsets: plan.offsets.clone(),
        positions: plan.positions.clone(),
        ends: ends.map(|(topic, ends)| (topic.clone(), ends.clone())).collect(),
        internal: plan.internal.clone(),
    };
    // These were found drained, which holds only for the ends that they had then.
    point.ends.extend(plan.drained.clone());
    journal.record(|facts| (facts.point, facts.successors) = (Some(point), Some(plan.successors.clone()))).await
}

/// Takes the seeds back. Left in the group, they could pass for the target's own commits once new ones are due.
pub async fn unseal(client: &Client, journal: &mut Journal) -> Result<()> {
    if journal.facts.seeded.is_some() {
        journal.assert_claim().await?;
        delete_seeds(client, &journal.facts).await?;
    }
    journal
        .record(|facts| {
            (facts.point, facts.seeded, facts.verified) = (None, None, None);
            facts.successors.iter_mut().flatten().for_each(|successor| successor.seeds.clear());
        })
        .await
}

/// Commits the seeds, or renews them. The commit is not in the transaction, because the broker refuses a plain commit
/// to a group that has members, and would let a transactional one through.
pub async fn sow(client: &Client, journal: &mut Journal) -> Result<()> {
    journal.record(|facts| facts.seeded = Some(Timestamp::now())).await?;
    for successor in journal.facts.successors() {
        client.commit(&successor.group, &successor.seeds).await?;
    }
    Ok(())
}

pub async fn delete_seeds(client: &Client, facts: &Facts) -> Result<()> {
    for successor in facts.successors().iter().filter(|successor| !successor.seeds.is_empty()) {
        let partitions: Vec<TopicPartition> = successor.seeds.keys().cloned().collect();
        client.delete_offsets(&successor.group, &partitions).await?;
    }
    Ok(())
}
