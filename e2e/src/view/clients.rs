//! Stock consumers in four languages, each behind the same command line. Their sources are under `e2e/clients`.
//!
//! A source is linted and type-checked whenever it is installed anew, which any change to it causes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::process::{output, which};
use crate::wait::PATIENCE;
use crate::{cache, conda, java, run};

#[derive(Clone, Copy, Debug)]
pub enum Client {
    /// With `group.protocol`: `classic` or `consumer`.
    Java(&'static str),
    Librdkafka(&'static str),
    KafkaPython,
    KafkaJs,
    FranzGo,
    Sarama,
}

impl Client {
    /// Joins the group, reads `count` committed records, commits just those and leaves. Each comes as `PARTITION OFFSET
    /// VALUE`. Any error that the client reports is a failure.
    pub async fn read(self, bootstrap: &str, topic: &str, group: &str, count: usize) -> Result<Vec<String>> {
        let (mut command, variant) = match self {
            Client::Java(protocol) => (java::command("view.Read").await?, protocol),
            Client::Librdkafka(protocol) => (python("with_librdkafka.py").await?, protocol),
            Client::KafkaPython => (python("with_kafka_python.py").await?, "classic"),
            Client::KafkaJs => (node().await?, "classic"),
            Client::FranzGo => (go().await?, "franz-go"),
            Client::Sarama => (go().await?, "sarama"),
        };
        command.args([variant, bootstrap, topic, group, &count.to_string()]);
        let printed = tokio::time::timeout(PATIENCE, output(command)).await??.success()?;
        Ok(printed.lines().map(str::to_owned).collect())
    }
}

/// A Python script, in an environment that has the Kafka clients.
pub async fn python(script: &str) -> Result<Command> {
    let dir = install("python", async |dir| {
        step(dir, program("python3", "python=3.12").await?, &["-m", "venv", ".venv"]).await?;
        let tool = |name: &str| dir.join(".venv/bin").join(name);
        step(dir, tool("pip"), &["install", "--quiet", "--requirement", "requirements.txt"]).await?;
        step(dir, tool("ruff"), &["check"]).await?;
        step(dir, tool("ruff"), &["format", "--check"]).await?;
        step(dir, tool("mypy"), &["."]).await.map(drop)
    });
    let dir = dir.await?;
    let mut python = Command::new(dir.join(".venv/bin/python"));
    python.arg(dir.join(script));
    Ok(python)
}

async fn node() -> Result<Command> {
    let node = program("node", "nodejs=22").await?;
    let dir = install("node", async |dir| {
        let npm = node.with_file_name("npm");
        step(dir, npm.clone(), &["install", "--no-audit", "--no-fund", "--ignore-scripts"]).await?;
        step(dir, npm, &["run", "check"]).await.map(drop)
    });
    let mut command = Command::new(&node);
    command.arg(dir.await?.join("read.js"));
    Ok(command)
}

async fn go() -> Result<Command> {
    let dir = install("go", async |dir| {
        let go = program("go", "go-nocgo").await?;
        let root = step(dir, go.clone(), &["env", "GOROOT"]).await?;
        let unformatted = step(dir, Path::new(root.trim()).join("bin/gofmt"), &["-l", "."]).await?;
        ensure!(unformatted.is_empty(), "gofmt would change {unformatted}");
        step(dir, go.clone(), &["build", "-o", "read", "."]).await?;
        step(dir, go, &["vet", "."]).await.map(drop)
    });
    Ok(Command::new(dir.await?.join("read")))
}

/// Copies a language's sources into the cache, and builds them there.
async fn install(language: &str, build: impl AsyncFnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let sources = fs::read_dir(run::repository().join("e2e/clients").join(language))?;
    let mut sources = sources.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    sources.retain(|path| path.is_file());
    sources.sort();
    let contents = sources.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?;
    cache::entry(&format!("clients-{language}"), &contents.concat(), async |dir| {
        fs::create_dir_all(dir)?;
        for (source, content) in sources.iter().zip(&contents) {
            fs::write(dir.join(source.file_name().unwrap_or_default()), content)?;
        }
        build(dir).await
    })
    .await
}

/// The machine's own program, or else conda-forge's.
async fn program(name: &str, package: &str) -> Result<PathBuf> {
    match which(name) {
        Some(path) => Ok(path),
        None => Ok(conda::install(name, &[package]).await?.join(name)),
    }
}

async fn step(dir: &Path, program: PathBuf, args: &[&str]) -> Result<String> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let beside = program.parent().map(Path::to_owned).into_iter().chain(std::env::split_paths(&path));
    let mut command = Command::new(&program);
    command.args(args).current_dir(dir).env("PATH", std::env::join_paths(beside)?).env("CGO_ENABLED", "0");
    output(command).await?.success()
}
