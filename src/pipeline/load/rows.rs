//! The statements that put rows into the table.

use std::pin::pin;

use bytes::{Bytes, BytesMut};
use futures::SinkExt;
use postgres_protocol::escape::escape_identifier;
use tokio_postgres::Error;
use tokio_postgres::types::{IsNull, Kind, ToSql, Type, to_sql_checked};

use super::block::{Action, Slice};
use super::table::list;
use super::{Database, Table, wire};

const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const COPY_TRAILER: &[u8] = b"\xff\xff";

/// The server reads a whole message before it starts on any of it.
const MESSAGE_BYTES: usize = 64 << 10;

pub async fn copy(database: &Database, table: &Table, slices: &[Slice<'_>]) -> Result<(), Error> {
    let columns = list(table.columns.iter().map(|column| &column.name));
    let mut sink =
        pin!(database.copy_in(&format!("COPY {} ({columns}) FROM STDIN (FORMAT binary)", table.name)).await?);
    sink.feed(Bytes::from_static(COPY_HEADER)).await?;
    for slice in slices {
        for message in slice.tuples.chunks(MESSAGE_BYTES) {
            sink.feed(slice.tuples.slice_ref(message)).await?;
        }
    }
    sink.feed(Bytes::from_static(COPY_TRAILER)).await?;
    sink.finish().await.map(drop)
}

/// Inserts, upserts and deletes in one statement, from an array for each column.
///
/// A staging table would do the same, but making one in each transaction bloats the catalog, and behind a pooler none
/// lasts longer.
pub async fn merge(database: &Database, table: &Table, slices: &[Slice<'_>]) -> Result<(), Error> {
    let entries = slices.iter().flat_map(|slice| slice.entries);
    let deletes: Vec<bool> =
        entries.flat_map(|entry| std::iter::repeat_n(matches!(entry.action, Action::Delete), entry.tuples())).collect();
    let types: Vec<u32> = table.columns.iter().map(|column| column.type_oid).collect();
    let arrays = wire::into_arrays(slices.iter().map(|slice| &slice.tuples[..]), deletes.len(), &types);
    let arrays: Vec<Encoded> = arrays.into_iter().map(Encoded).collect();
    let typed = arrays.iter().zip(&table.columns).map(|(array, column)| {
        (array as &(dyn ToSql + Sync), Type::new(String::new(), column.array_oid, Kind::Simple, String::new()))
    });
    let mut parameters: Vec<_> = typed.collect();
    let has_deletes = deletes.contains(&true);
    if has_deletes {
        parameters.push((&deletes, Type::BOOL_ARRAY));
    }
    database.execute_typed(&merge_statement(table, deletes.len(), has_deletes), &parameters).await.map(drop)
}

fn merge_statement(table: &Table, rows: usize, has_deletes: bool) -> String {
    fn join(separator: &str, columns: impl IntoIterator<Item = usize>, each: impl Fn(usize) -> String) -> String {
        columns.into_iter().map(each).collect::<Vec<_>>().join(separator)
    }
    let (name, count, keys) = (&table.name, table.columns.len(), || table.keys.iter().copied());
    let column = |at: usize| escape_identifier(&table.columns[at].name);
    let arrays = join(", ", 0..count + usize::from(has_deletes), |at| format!("unnest(${}) AS c{at}", at + 1));
    // COPY, too, writes to an identity column.
    let insert = format!("INSERT INTO {name} ({}) OVERRIDING SYSTEM VALUE", join(", ", 0..count, column));
    if table.keys.is_empty() {
        return format!("{insert} SELECT {arrays}");
    }

    // PostgreSQL, not Causey, decides which keys are equal. Writing in key order keeps workers from deadlocking.
    let key = join(", ", keys(), |at| format!("c{at}"));
    let last = format!(
        "SELECT DISTINCT ON ({key}) * FROM (SELECT {arrays}, generate_series(1, {rows}) AS arrival) arrived \
         ORDER BY {key}, arrival DESC"
    );
    let others = (0..count).filter(|at| !table.keys.contains(at));
    let updates = join(", ", others, |at| format!("{0} = excluded.{0}", column(at)));
    let action = if updates.is_empty() { "NOTHING".into() } else { format!("UPDATE SET {updates}") };
    let conflict = format!("ON CONFLICT ({}) DO {action}", join(", ", keys(), column));
    let upsert = format!("{insert} SELECT {} FROM last", join(", ", 0..count, |at| format!("c{at}")));
    if !has_deletes {
        return format!("WITH last AS ({last}) {upsert} {conflict}");
    }
    let same_key = join(" AND ", keys(), |at| format!("t.{} = last.c{at}", column(at)));
    let delete = format!("DELETE FROM {name} t USING last WHERE last.c{count} AND {same_key}");
    format!("WITH last AS ({last}), deleted AS ({delete}) {upsert} WHERE NOT c{count} {conflict}")
}

/// A parameter that is in the binary format already.
#[derive(Debug)]
struct Encoded(Vec<u8>);

impl ToSql for Encoded {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        out.extend_from_slice(&self.0);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
