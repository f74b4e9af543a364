//! The command line.

mod crds;
mod documents;
mod gateway;
mod import;
mod migrate;
mod operator;
mod output;
mod pipeline;
mod preview;
mod progress;
mod reference;
mod status;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::migration;
use output::Format;

#[derive(Parser)]
#[command(name = "causey", version, about = "Moves Kafka workloads without losing or repeating a record")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// How to print results
    #[arg(short, long, global = true, value_enum, default_value_t)]
    output: Format,
    /// How to write logs. RUST_LOG sets their level
    #[arg(long, global = true, value_enum, default_value_t, value_name = "FORMAT")]
    log_format: Format,
}

#[derive(Subcommand)]
enum Command {
    /// Run the controllers, against the current kubeconfig or in a cluster
    Operator(Box<operator::Arguments>),
    /// Check a migration and show what it would do, writing nothing
    Plan(migrate::Arguments),
    /// Copy a stopped app's state, or go on with a copy that was cut short
    Translate {
        #[command(flatten)]
        arguments: migrate::Arguments,
        /// Delete what this migration has copied, and start afresh
        #[arg(long)]
        force: bool,
    },
    /// Commit the offsets that the target starts from
    SeedOffsets(migrate::Arguments),
    /// Read both sides again and compare them
    Verify(migrate::Arguments),
    /// Remove what a migration created
    Rollback(migrate::Arguments),
    /// Show a Migration's checks, progress and rollback line
    Status(status::Arguments),
    /// Run the Pipelines in a file, without Kubernetes
    Pipeline(pipeline::Arguments),
    /// Show what a view or a pipeline would make of the latest records, writing nothing
    Preview(preview::Arguments),
    /// Turn another tool's own files into resources
    Import(import::Arguments),
    /// Serve the TopicViews of a file, without Kubernetes
    Gateway(gateway::Arguments),
    /// Print the custom resource definitions
    Crds(crds::Arguments),
    /// Print the script that completes this command line in a shell
    Completions { shell: clap_complete::Shell },
    /// Print the resources' fields as Markdown
    #[command(hide = true)]
    Reference,
    /// Run one resource's engine, in a pod that the operator has made
    #[command(hide = true)]
    Worker(operator::WorkerArguments),
}

/// Why a command did not finish.
#[derive(Debug, thiserror::Error)]
enum Failure {
    /// A check, a verification or a server failed it. The exit status is 1.
    #[error("{0}")]
    Failed(String),
    /// The command line or a file is wrong. The exit status is 2.
    #[error("{0}")]
    Usage(String),
}

impl Failure {
    fn failed(why: impl ToString) -> Self {
        Self::Failed(why.to_string())
    }

    fn usage(why: impl ToString) -> Self {
        Self::Usage(why.to_string())
    }
}

#[tokio::main]
pub async fn main() -> ExitCode {
    let Arguments { command, output, log_format } = Arguments::parse();
    output::start_logs(log_format);
    // A gateway holds up to three sockets for each client, and the soft limit is often 1,024.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).ok();

    let outcome = match command {
        Command::Operator(arguments) => operator::run(*arguments).await,
        Command::Plan(arguments) => migrate::run(arguments, migration::Command::Plan, output).await,
        Command::Translate { arguments, force } => {
            migrate::run(arguments, migration::Command::Translate { force }, output).await
        }
        Command::SeedOffsets(arguments) => migrate::run(arguments, migration::Command::SeedOffsets, output).await,
        Command::Verify(arguments) => migrate::run(arguments, migration::Command::Verify, output).await,
        Command::Rollback(arguments) => migrate::run(arguments, migration::Command::Rollback, output).await,
        Command::Status(arguments) => status::run(arguments, output).await,
        Command::Pipeline(arguments) => pipeline::run(arguments, output).await,
        Command::Preview(arguments) => preview::run(arguments, output).await,
        Command::Import(arguments) => import::run(arguments, output),
        Command::Gateway(arguments) => gateway::run(arguments, output).await,
        Command::Crds(arguments) => crds::run(arguments, output),
        Command::Completions { shell } => completions(shell),
        Command::Reference => reference::run(),
        Command::Worker(arguments) => operator::work(arguments).await,
    };
    let Err(failure) = outcome else { return ExitCode::SUCCESS };
    output::remark("error", &failure.to_string());
    ExitCode::from(if let Failure::Usage(_) = failure { 2 } else { 1 })
}

fn completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "causey", &mut script);
    output::page(String::from_utf8_lossy(&script).trim_end());
    Ok(())
}

/// A token that Ctrl-C or SIGTERM cancels, for commands that stop in an orderly way. A second signal ends the process.
fn interrupted() -> CancellationToken {
    let cancel = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signals, cancel) = (signal(kind).expect("these signals can be caught"), cancel.clone());
        tokio::spawn(async move {
            signals.recv().await;
            cancel.cancel();
            signals.recv().await;
            std::process::exit(1);
        });
    }
    cancel
}
