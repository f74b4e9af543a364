//! A Migration in a file, for the commands that need no Kubernetes.

use anyhow::{Context, Result, ensure};
use causey::api::migration_status::{Check, Outcome};
use serde_json::Value;

use super::manifest;
use crate::{Output, Process, binary, run};

pub struct MigrationFile {
    path: String,
}

impl MigrationFile {
    pub fn write(spec: &Value) -> Result<Self> {
        let path = run::scratch_file("migration.yaml", manifest("migration", spec).to_string())?;
        Ok(Self { path: path.display().to_string() })
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// Runs `causey COMMAND -c FILE`, where the command may have options: `translate --force`.
    pub async fn run(&self, command: &str) -> Result<Output> {
        binary::run(&self.arguments(command)).await
    }

    pub async fn spawn(&self, command: &str) -> Result<Process> {
        binary::spawn(&self.arguments(command)).await
    }

    /// Runs the commands in turn. Each must succeed.
    pub async fn perform(&self, commands: &[&str]) -> Result<()> {
        for command in commands {
            self.run(command).await?.success()?;
        }
        Ok(())
    }

    /// Runs all that leads to `Verified`.
    pub async fn migrate(&self) -> Result<()> {
        self.perform(&["translate", "seed-offsets", "verify"]).await
    }

    /// What a command prints with `-o json`. It must end with this exit status.
    pub async fn report(&self, command: &str, exit_status: i32) -> Result<Value> {
        let output = self.run(&format!("{command} -o json")).await?;
        ensure!(output.code == Some(exit_status), "{command} should end with {exit_status}: {output:#?}");
        serde_json::from_str(&output.stdout).with_context(|| format!("{command} printed no JSON: {output:#?}"))
    }

    /// The named check of a plan that it must make fail, as message and remedy.
    pub async fn refusal(&self, name: &str) -> Result<String> {
        let checks: Vec<Check> = serde_json::from_value(self.report("plan", 1).await?["checks"].take())?;
        let check = checks.iter().find(|check| check.name == name && check.result >= Outcome::Waiting);
        let check = check.with_context(|| format!("{name} does not object: {checks:#?}"))?;
        Ok(format!("{}; {}", check.message, check.remedy.as_ref().context("the check has no remedy")?))
    }

    fn arguments<'a>(&'a self, command: &'a str) -> Vec<&'a str> {
        command.split(' ').chain(["-c", &self.path]).collect()
    }
}
