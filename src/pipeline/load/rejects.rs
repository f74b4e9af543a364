//! The rejects table: each refused record's bytes, position and reason.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tokio_postgres::types::Type;

use super::Database;
use crate::kafka::batch::Record;
use crate::pipeline::Error;
use crate::pipeline::convert::Fault;

pub const DEFINITION: &str = "(
    kafka_topic text NOT NULL,
    kafka_partition integer NOT NULL,
    kafka_offset bigint NOT NULL,
    kafka_timestamp timestamptz,
    key bytea,
    value bytea,
    headers json,
    field text,
    reason text NOT NULL,
    detail text,
    rejected_at timestamptz NOT NULL DEFAULT now())";

const COLUMNS: &str =
    "kafka_topic, kafka_partition, kafka_offset, kafka_timestamp, key, value, headers, field, reason, detail";

#[derive(Debug)]
pub struct Reject {
    pub partition: i32,
    pub offset: i64,
    timestamp: Option<jiff::Timestamp>,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    headers: Option<String>,
    pub fault: Fault,
    /// PostgreSQL's own words. They may quote the record, so they go nowhere but the table.
    detail: Option<String>,
}

impl Reject {
    pub fn new(partition: i32, record: &Record, fault: Fault, detail: Option<String>) -> Self {
        let header = |(name, value): (&[u8], Option<&[u8]>)| serde_json::json!({"name": String::from_utf8_lossy(name), "base64": value.map(|v| BASE64_STANDARD.encode(v))});
        let headers: Vec<_> = record.headers.iter().map(header).collect();
        Self {
            partition,
            offset: record.offset,
            timestamp: jiff::Timestamp::from_millisecond(record.timestamp).ok().filter(|_| record.timestamp >= 0),
            key: record.key.map(Vec::from),
            value: record.value.map(Vec::from),
            headers: (!headers.is_empty()).then(|| serde_json::Value::from(headers).to_string()),
            fault,
            detail,
        }
    }

    /// Where and why, without the record's contents.
    pub fn summary(&self) -> String {
        format!("partition {} offset {}: {}", self.partition, self.offset, self.fault.reason)
    }
}

/// Finds out now, and not at the first bad record, that the name belongs to some other table.
pub async fn check(database: &Database, table: &str) -> Result<(), Error> {
    let present =
        "SELECT count(*) = cardinality($2) FROM pg_attribute WHERE attrelid = $1::regclass AND attname = ANY ($2)";
    let columns: Vec<&str> = COLUMNS.split(", ").collect();
    if database.query_typed_one(present, &[(&table, Type::TEXT), (&columns, Type::TEXT_ARRAY)]).await?.get(0) {
        return Ok(());
    }
    Err(Error::stalled("TableMismatch", format!("{table} exists, but is not a table of Causey's rejects; rename it")))
}

pub async fn insert(database: &Database, table: &str, topic: &str, rejects: &[&Reject]) -> Result<(), Error> {
    fn each<'a, T>(rejects: &[&'a Reject], part: impl Fn(&'a Reject) -> T) -> Vec<T> {
        rejects.iter().copied().map(part).collect()
    }
    let insert = format!(
        "INSERT INTO {table} ({COLUMNS}) SELECT $1, * FROM unnest($2, $3, $4, $5, $6, $7::json[], $8, $9, $10)"
    );
    let parameters: [(&(dyn tokio_postgres::types::ToSql + Sync), Type); 10] = [
        (&topic, Type::TEXT),
        (&each(rejects, |reject| reject.partition), Type::INT4_ARRAY),
        (&each(rejects, |reject| reject.offset), Type::INT8_ARRAY),
        (&each(rejects, |reject| reject.timestamp), Type::TIMESTAMPTZ_ARRAY),
        (&each(rejects, |reject| &reject.key), Type::BYTEA_ARRAY),
        (&each(rejects, |reject| &reject.value), Type::BYTEA_ARRAY),
        (&each(rejects, |reject| &reject.headers), Type::TEXT_ARRAY),
        (&each(rejects, |reject| &reject.fault.field), Type::TEXT_ARRAY),
        (&each(rejects, |reject| &reject.fault.reason), Type::TEXT_ARRAY),
        (&each(rejects, |reject| &reject.detail), Type::TEXT_ARRAY),
    ];
    database.execute_typed(&insert, &parameters).await?;
    Ok(())
}
