//! The `causey` binary, as users run it.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::process::{Output, Process, output, output_with_input};
use crate::run::repository;

/// The binary, built from this checkout in the caller's own profile. `CAUSEY_BIN` names another.
pub async fn path() -> Result<PathBuf> {
    static PATH: OnceCell<PathBuf> = OnceCell::const_new();
    match env::var_os("CAUSEY_BIN") {
        Some(path) => Ok(path.into()),
        None => PATH.get_or_try_init(build).await.cloned(),
    }
}

/// `causey ARGS`, for a caller that has more to set.
pub async fn command(args: &[&str]) -> Result<Command> {
    let mut causey = Command::new(path().await?);
    // Only a namespace hands out a kubeconfig, so that no test reaches the developer's own cluster.
    causey.args(args).env("KUBECONFIG", "/dev/null").env_remove("KUBERNETES_SERVICE_HOST").env("NO_COLOR", "1");
    Ok(causey)
}

/// Runs `causey ARGS` to its end.
pub async fn run(args: &[&str]) -> Result<Output> {
    output_with_input(command(args).await?, "").await
}

/// Starts `causey ARGS` in the background.
pub async fn spawn(args: &[&str]) -> Result<Process> {
    Process::spawn(&format!("causey-{}", args[0]), &mut command(args).await?)
}

// Cargo builds a binary only for the tests of its own package.
async fn build() -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository()).args(["build", "--bin", "causey", "--message-format=json-render-diagnostics"]);
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    // The outer Cargo sets these for this package, and build scripts that watch them would run again.
    for (name, _) in
        env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    let messages = output(cargo).await?.success()?;
    let executable = |line| Some(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?.into());
    messages.lines().find_map(executable).context("Cargo reported no executable")
}
