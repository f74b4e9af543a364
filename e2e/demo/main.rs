//! `make demo`: each of Causey's moves, end to end, on the local stack.

mod migration;
mod pipeline;
mod view;

use anyhow::Result;
use causey_e2e::areas::{Area, Selection};
use clap::Parser;

/// Each is a module of this directory with `pub async fn run() -> Result<()>`.
const AREAS: &[Area<()>] = &[
    ("migration", |()| Box::pin(migration::run())),
    ("view", |()| Box::pin(view::run())),
    ("pipeline", |()| Box::pin(pipeline::run())),
];

#[tokio::main]
async fn main() -> Result<()> {
    Selection::parse().run(AREAS, ()).await
}
