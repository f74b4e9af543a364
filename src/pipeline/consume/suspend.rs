//! Suspension: the final offsets go to the group, where they may then be reset.

use std::time::Duration;

use super::offsets::MARKER;
use super::source::Source;
use crate::api::status::Health;
use crate::kafka::{Committed, Offsets};
use crate::pipeline::load::Ledger;
use crate::pipeline::report::Reporter;
use crate::pipeline::{Config, Error};

/// It needs nothing from the run before it, so it also serves a pipeline that had stalled or crashed. Once it has
/// succeeded it changes nothing more, so a restart cannot undo a reset.
pub async fn suspend(config: &Config, reporter: &Reporter) -> Result<(), Error> {
    let (source, ledger) = (Source::new(config), Ledger::new(config));
    loop {
        let database = config.database.connect().await?;
        let progress = if ledger.exists(&database).await? { ledger.read(&database).await? } else { Default::default() };
        reporter.progress(&progress);
        let ours = || progress.iter().filter(|(_, row)| row.group_id == config.group);
        let closed: Vec<i32> = ours().filter(|(_, row)| !row.adoptable).map(|(partition, _)| *partition).collect();
        if ours().next().is_some() && source.has_members(&config.group).await? {
            let message = format!("waiting for the members of group {} to leave", config.group);
            reporter.health(Health::reconciling("Suspending", message));
            tokio::time::sleep(Duration::from_millis(500)).await;
            continue;
        }
        if !closed.is_empty() {
            let mut claimed = ledger.claim(&database, &closed).await?;
            // Another replica may have got there first.
            claimed.retain(|_, row| !row.adoptable);
            let partitions = source.client.topic(&config.topic).await?.map_or(0, |topic| topic.partition_count());
            let marked = claimed.range(..partitions).map(|(partition, row)| {
                ((config.topic.clone(), *partition), Committed { offset: row.next_offset, metadata: MARKER.into() })
            });
            let offsets: Offsets = marked.collect();
            if !offsets.is_empty() {
                source.client.commit(&config.group, &offsets).await?;
            }
            claimed.values_mut().for_each(|row| row.adoptable = true);
            ledger.store(&database, &claimed).await?;
        }
        reporter.health(Health::suspended());
        return Ok(());
    }
}
