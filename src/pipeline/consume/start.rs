//! All that must hold before a worker joins the group.

use std::sync::Arc;
use std::time::Duration;

use super::offsets::{check_retention, first_offsets, reconcile};
use super::source::Source;
use crate::api::pipeline::{AWAITING_OFFSETS, StartFrom};
use crate::format::registry::Registry;
use crate::kafka::{Bound, Topic};
use crate::pipeline::convert::Mapping;
use crate::pipeline::error::Kind;
use crate::pipeline::load::{Database, Destination, Ledger, Progress, Table};
use crate::pipeline::report::Reporter;
use crate::pipeline::{Config, Error};

const POLL: Duration = Duration::from_millis(500);

/// A pipeline that is ready to load.
pub struct Route<'a> {
    pub source: Source<'a>,
    pub topic: Topic,
    pub mapping: Arc<Mapping>,
    pub registry: Option<Arc<Registry>>,
    pub destination: Arc<Destination>,
}

/// Prepares the table first, so that a mistake there shows even while the topic or the offsets are awaited.
pub async fn open<'a>(config: &'a Config, reporter: &Reporter) -> Result<Route<'a>, Error> {
    let mut mapping = Mapping::new(&config.spec, &config.topic).map_err(|why| Error::stalled("InvalidSpec", why))?;
    let registry = config.kafka.registry.as_ref().map(Registry::new).transpose()?.map(Arc::new);
    let mut database = config.database.connect().await?;
    let table = Table::prepare(&database, &config.spec.destination.postgres, &mapping.fields).await?;
    for (field, column) in mapping.fields.iter_mut().zip(&table.columns) {
        field.second_places = column.second_places();
    }
    let (source, ledger) = (Source::new(config), Ledger::new(config));

    let stored = ledger.read(&database).await?;
    let is_new_group = take_over(&source, &database, &ledger, &stored).await?;
    // A handover that was rolled back leaves rows, while the old consumer loads on. The next one is a first start again.
    if config.spec.source.start_from == StartFrom::GroupOffsets
        && stored.values().any(|row| !row.adoptable)
        && (is_new_group || source.group_offsets().await?.is_empty())
    {
        ledger.reopen(&database).await?;
    }
    let (topic, new) = loop {
        match new_partitions(&source, &stored).await {
            Err(error) if error.kind == Kind::Expected => reporter.health(error.health),
            found => break found?,
        }
        tokio::time::sleep(POLL).await;
    };
    if database.is_closed() {
        database = config.database.connect().await?;
    }
    source.check_members().await?;
    if stored.keys().any(|partition| *partition >= topic.partition_count()) {
        ledger.forget_beyond(&database, topic.id, topic.partition_count()).await?;
    }
    if !new.is_empty() {
        ledger.enrol(&database, topic.id, &new).await?;
    }

    // The rows are read before the group: once a row is no longer adoptable, its offset there has been marked.
    let log_starts = source.bounds(Bound::Start).await?;
    let stored = ledger.read(&database).await?;
    reporter.progress(&stored);
    check_retention(&reconcile(stored, &source.group_offsets().await?, &topic)?, &log_starts, &topic.name)?;

    let destination = Destination { topic: config.topic.clone(), table, ledger, on_error: config.spec.on_error.kind };
    Ok(Route { source, topic, mapping: Arc::new(mapping), registry, destination: Arc::new(destination) })
}

/// The wait happens outside the group, because offsets can be committed for a group only while it is empty.
async fn new_partitions(source: &Source<'_>, stored: &Progress) -> Result<(Topic, Vec<(i32, i64)>), Error> {
    let Config { spec, group, .. } = source.config;
    let topic = source.topic().await?;
    let offsets = match spec.source.start_from {
        StartFrom::GroupOffsets => source.group_offsets().await?,
        StartFrom::Earliest => Default::default(),
    };
    let new = first_offsets(spec.source.start_from, stored, &offsets, &source.bounds(Bound::Start).await?);
    let awaited = || {
        let wanted = format!("an offset in every partition of {}", topic.name);
        let message = format!("waiting for group {group} to have {wanted}, from a Migration or --reset-offsets");
        Error::expected(AWAITING_OFFSETS, message)
    };
    let new = new.ok_or_else(awaited)?;
    Ok((topic, new))
}

/// A pipeline whose group has changed goes on from its stored offsets. One that is still running keeps them.
/// It returns whether the group has changed.
async fn take_over(
    source: &Source<'_>,
    database: &Database,
    ledger: &Ledger,
    stored: &Progress,
) -> Result<bool, Error> {
    let Some(other) = stored.values().map(|row| &row.group_id).find(|group| **group != source.config.group) else {
        return Ok(false);
    };
    if source.has_members(other).await? {
        let found = format!("another pipeline, in group {other}, is loading {} into this table", source.config.topic);
        return Err(Error::stalled("TableClaimed", format!("{found}; remove one of them, or choose another table")));
    }
    ledger.take_over(database).await.map(|()| true)
}
