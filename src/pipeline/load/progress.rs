//! The offsets table: how far each partition has been loaded into a table, and who may load it.
//!
//! It is keyed by table and topic, never by resource or group, so that re-creating either repeats nothing.

use std::collections::BTreeMap;
use std::ops::Range;

use postgres_protocol::escape::escape_literal;
use uuid::Uuid;

use super::Database;
use super::table::qualified;
use crate::pipeline::{Config, Error};

/// Covers the layout of this table and of the rejects table.
const FORMAT_VERSION: i32 = 1;

pub const TABLE: &str = "causey_offsets";
pub const DEFINITION: &str = "(
    table_name text NOT NULL,
    topic text NOT NULL,
    partition integer NOT NULL,
    format_version integer NOT NULL,
    topic_id uuid NOT NULL,
    group_id text NOT NULL,
    next_offset bigint NOT NULL,
    epoch bigint NOT NULL DEFAULT 0,
    adoptable boolean NOT NULL DEFAULT true,
    rows_loaded bigint NOT NULL DEFAULT 0,
    rejects bigint NOT NULL DEFAULT 0,
    tombstones bigint NOT NULL DEFAULT 0,
    last_reject text,
    last_reject_at timestamptz,
    PRIMARY KEY (table_name, topic, partition))";

/// One partition's row.
#[derive(Clone, Debug, serde::Deserialize)]
pub struct Stored {
    pub topic_id: Uuid,
    pub group_id: String,
    pub next_offset: i64,
    /// Rises with each claim. A write under an older one changes nothing.
    pub epoch: i64,
    /// Whether an offset that someone else committed to the group is to be taken: before the first load, and after a
    /// suspension.
    pub adoptable: bool,
    pub rows_loaded: i64,
    pub rejects: i64,
    pub tombstones: i64,
    pub last_reject: Option<String>,
    pub last_reject_at: Option<jiff::Timestamp>,
}

/// By partition.
pub type Progress = BTreeMap<i32, Stored>;

/// What one transaction does to one partition.
#[derive(Debug, Default)]
pub struct Advance {
    pub epoch: i64,
    pub offsets: Range<i64>,
    pub rows: usize,
    pub rejects: usize,
    pub tombstones: usize,
    pub last_reject: Option<String>,
}

/// The statements on one pipeline's rows. Each call is one request and one transaction.
pub struct Ledger {
    table: String,
    /// The first two columns' values.
    key: String,
    group: String,
}

impl Ledger {
    pub fn new(config: &Config) -> Self {
        let postgres = &config.spec.destination.postgres;
        Self {
            table: qualified(&postgres.schema, TABLE),
            key: format!("{}, {}", escape_literal(&postgres.table), escape_literal(&config.topic)),
            group: escape_literal(&config.group),
        }
    }

    fn ours(&self) -> String {
        format!("(table_name, topic) = ({})", self.key)
    }

    fn among(&self, partitions: &[i32]) -> String {
        format!("{} AND group_id = {} AND partition = ANY (ARRAY{partitions:?}::integer[])", self.ours(), self.group)
    }

    pub async fn exists(&self, database: &Database) -> Result<bool, Error> {
        let lookup = format!("SELECT to_regclass({}) IS NOT NULL", escape_literal(&self.table));
        Ok(database.query_typed_one(&lookup, &[]).await?.get(0))
    }

    pub async fn read(&self, database: &Database) -> Result<Progress, Error> {
        self.run(database, &format!("SELECT {ROW} FROM {} o WHERE {}", self.table, self.ours())).await
    }

    /// Adds partitions, unless another worker just has.
    pub async fn enrol(&self, database: &Database, topic_id: Uuid, starts: &[(i32, i64)]) -> Result<(), Error> {
        let Self { table, key, group } = self;
        let row = |(partition, start): &(i32, i64)| {
            format!("({key}, {partition}, {FORMAT_VERSION}, '{topic_id}', {group}, {start})")
        };
        let columns = "table_name, topic, partition, format_version, topic_id, group_id, next_offset";
        let values = starts.iter().map(row).collect::<Vec<_>>().join(", ");
        self.run(database, &format!("INSERT INTO {table} ({columns}) VALUES {values} ON CONFLICT DO NOTHING")).await?;
        Ok(())
    }

    /// Moves the rows to this pipeline's group, which fences the workers of any other.
    pub async fn take_over(&self, database: &Database) -> Result<(), Error> {
        let (table, group, ours) = (&self.table, &self.group, self.ours());
        let update =
            format!("UPDATE {table} SET group_id = {group}, epoch = epoch + 1 WHERE {ours} AND group_id <> {group}");
        self.run(database, &update).await.map(drop)
    }

    /// Makes the rows adoptable, as at a first start.
    pub async fn reopen(&self, database: &Database) -> Result<(), Error> {
        let update = format!("UPDATE {} SET adoptable = true, epoch = epoch + 1 WHERE {}", self.table, self.ours());
        self.run(database, &update).await.map(drop)
    }

    /// Drops the partitions that only an earlier topic of this name had.
    pub async fn forget_beyond(&self, database: &Database, topic_id: Uuid, count: i32) -> Result<(), Error> {
        let (table, ours) = (&self.table, self.ours());
        let delete = format!("DELETE FROM {table} WHERE {ours} AND topic_id <> '{topic_id}' AND partition >= {count}");
        self.run(database, &delete).await.map(drop)
    }

    /// Fences the partitions' earlier owners. It waits for their open transactions, and so sees what those loaded.
    pub async fn claim(&self, database: &Database, partitions: &[i32]) -> Result<Progress, Error> {
        let (table, among) = (&self.table, self.among(partitions));
        // No timeout ends a COPY whose client has frozen, so its session has to be ended.
        let evict = format!(
            "SELECT pg_terminate_backend(a.pid) FROM {table} o JOIN pg_stat_activity a ON a.backend_xid = o.xmax \
             WHERE {among} AND a.usename = current_user AND a.application_name = 'causey' \
             AND a.xact_start < clock_timestamp() - interval '5 seconds'"
        );
        database.batch_execute(&evict).await?;
        self.run(database, &format!("UPDATE {table} o SET epoch = epoch + 1 WHERE {among} RETURNING {ROW}")).await
    }

    /// Writes claimed rows' positions, topic ids and `adoptable`, or fails if one has been claimed again.
    pub async fn store(&self, database: &Database, progress: &Progress) -> Result<(), Error> {
        if progress.is_empty() {
            return Ok(());
        }
        let row = |(partition, Stored { epoch, next_offset, topic_id, adoptable, .. }): (&i32, &Stored)| {
            format!("({partition}, {epoch}, {next_offset}, '{topic_id}'::uuid, {adoptable})")
        };
        let update = format!(
            "UPDATE {} o SET next_offset = v.next, topic_id = v.id, adoptable = v.open \
             FROM (VALUES {}) v (number, claim, next, id, open) \
             WHERE {} AND partition = v.number AND epoch = v.claim RETURNING {ROW}",
            self.table,
            progress.iter().map(row).collect::<Vec<_>>().join(", "),
            self.ours()
        );
        if self.run(database, &update).await?.len() == progress.len() { Ok(()) } else { Err(Error::fenced()) }
    }

    /// A statement that changes one row for each partition whose epoch and offset are still as expected.
    pub fn advance(&self, advances: &BTreeMap<i32, Advance>) -> String {
        let row = |(partition, advance): (&i32, &Advance)| {
            let Advance { epoch, offsets: Range { start, end }, rows, rejects, tombstones, last_reject } = advance;
            let reject = last_reject.as_deref().map_or("NULL".into(), escape_literal);
            format!("({partition}, {epoch}, {start}, {end}, {rows}, {rejects}, {tombstones}, {reject})")
        };
        format!(
            "UPDATE {} SET next_offset = v.next, rows_loaded = rows_loaded + v.loaded, rejects = rejects + v.refused, \
             tombstones = tombstones + v.nulls, last_reject = coalesce(v.reject, last_reject), \
             last_reject_at = CASE WHEN v.reject IS NULL THEN last_reject_at ELSE now() END \
             FROM (VALUES {}) v (number, claim, previous, next, loaded, refused, nulls, reject) \
             WHERE {} AND partition = v.number AND epoch = v.claim AND next_offset = v.previous",
            self.table,
            advances.iter().map(row).collect::<Vec<_>>().join(", "),
            self.ours()
        )
    }

    async fn run(&self, database: &Database, statement: &str) -> Result<Progress, Error> {
        let transaction =
            format!("SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '2s'; {statement}");
        let messages = database.simple_query(&transaction).await.map_err(Error::from_contention)?;
        let rows = messages.iter().filter_map(|message| match message {
            tokio_postgres::SimpleQueryMessage::Row(row) => row.get(0),
            _ => None,
        });
        rows.map(|row| self.parse(row)).collect()
    }

    fn parse(&self, row: &str) -> Result<(i32, Stored), Error> {
        #[derive(serde::Deserialize)]
        struct Version {
            format_version: i32,
            #[serde(default)]
            partition: i32,
        }
        let unreadable =
            |error| Error::stalled("TableMismatch", format!("{} is not a table that Causey made: {error}", self.table));
        let Version { format_version, partition } = serde_json::from_str(row).map_err(unreadable)?;
        if format_version > FORMAT_VERSION {
            let found = format!("{} has format {format_version}", self.table);
            let message = format!("{found}, and this Causey knows only {FORMAT_VERSION}; upgrade Causey");
            return Err(Error::stalled("NewerFormat", message));
        }
        Ok((partition, serde_json::from_str(row).map_err(unreadable)?))
    }
}

/// A whole row, so that its version can be read whatever its other columns have become.
const ROW: &str = "row_to_json(o)";
