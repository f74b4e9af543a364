//! A gateway and its views, for the tests, the demo and the benchmark.

pub mod clients;
mod gateway;
pub mod tutorial;
pub mod wire;

pub use gateway::{Gateway, gateway_resource, view};

use anyhow::Result;

use crate::{Process, java, run};

/// Starts the Kafka Streams app that keeps French orders and drops their email. `settings` are `name=value`.
pub async fn transformer(bootstrap: &str, id: &str, input: &str, output: &str, settings: &[&str]) -> Result<Process> {
    let mut java = java::command("view.Transformer").await?;
    java.args([format!("bootstrap.servers={bootstrap}"), format!("application.id={id}")]);
    java.args([format!("input={input}"), format!("output={output}"), "commit.interval.ms=100".into()]);
    java.arg(format!("state.dir={}", run::scratch_dir("state")?.display())).args(settings);
    Process::spawn(id, &mut java)
}
