//! Undoes what the journal lists, and nothing else.

use super::error::Result;
use super::journal::{Ending, Journal};
use super::scene::Scene;
use super::seed;
use super::translate::topics;
use crate::kafka::Client;

pub async fn remove(client: &Client, journal: &mut Journal, scene: &Scene) -> Result<()> {
    topics::discard(client, journal, &scene.logs, |_| true).await?;
    if journal.facts.seeded.is_some() {
        seed::delete_seeds(client, &journal.facts).await?;
    }
    for successor in journal.facts.successors().iter().filter(|successor| successor.exclusive) {
        client.delete_group(&successor.group).await?;
    }
    journal
        .record(|facts| (facts.seeded, facts.verified, facts.ending) = (None, None, Some(Ending::RestartingSource)))
        .await
}

/// The only write to the source before it is retired. Without it, the source would process its inputs from the start.
pub async fn restore_source_offsets(client: &Client, journal: &Journal, scene: &Scene) -> Result<()> {
    journal.assert_claim().await?;
    Ok(client.commit(scene.config.spec.source.group(), &scene.expired_offsets()).await?)
}
