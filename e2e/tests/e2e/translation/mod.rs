//! Migrations that rename, move or rewrite state.

mod moves;
mod refusals;
mod rehearsal;
mod renames;
mod stoatflow;
mod widening;

use causey_e2e::fixture::App;
use serde_json::{Value, json};

/// Each store of the fixture, with the part that it belongs to and its type.
const STORES: [(&str, &str, &str); 15] = [
    ("kv", "kv", "kv"),
    ("kv-timestamped", "kv-timestamped", "kv-timestamped"),
    ("window", "window", "window"),
    ("window-timestamped", "window-timestamped", "window-timestamped"),
    ("emit-final", "emit-final", "window-timestamped"),
    ("session", "session", "session"),
    ("versioned", "versioned", "versioned"),
    ("outer-join-outer-this-join-store", "outer-join", "window-duplicates"),
    ("outer-join-outer-other-join-store", "outer-join", "window-duplicates"),
    ("outer-join-outer-shared-join-store", "outer-join", "outer-join"),
    ("latest-orders", "fk-join", "kv-timestamped"),
    ("customers", "fk-join", "kv-timestamped"),
    ("fk-join-subscription-store", "fk-join", "fk-subscription"),
    ("rekeyed", "rekeyed", "kv-timestamped"),
    ("rekeyed-final", "rekeyed-final", "window-timestamped"),
];

/// The names and types of an app's stores.
fn stores_of(app: &App) -> impl Iterator<Item = (&'static str, &'static str)> {
    STORES.into_iter().filter(|(_, part, _)| app.parts.contains(part)).map(|(name, _, kind)| (name, kind))
}

/// The same as a spec's `stores`.
fn typed_stores(app: &App) -> Value {
    stores_of(app).map(|(name, kind)| json!({"name": name, "type": kind})).collect()
}

/// The description of an app with one input and one store.
fn topology(input: &str, store: &str) -> String {
    format!("Topologies:\n Sub-topology: 0\n  Source: in (topics: [{input}])\n  Processor: keep (stores: [{store}])\n")
}

fn now() -> i64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
}
