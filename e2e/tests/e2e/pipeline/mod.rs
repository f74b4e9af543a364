//! Pipelines. A test that cites an address holds the behaviour that a public report against another loader asked for.

mod commands;
mod extended;
mod formats;
mod handover;
mod limits;
mod offsets;
mod rejects;
mod resource;
mod table;
mod tls;
mod upserts;

/// JSON records that have only an `id`.
fn ids(ids: impl IntoIterator<Item = i64>) -> impl Iterator<Item = String> {
    ids.into_iter().map(|id| format!(r#"{{"id":{id}}}"#))
}
