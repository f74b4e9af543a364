//! `make soak`: Causey under faults, for longer than a test may take.

use anyhow::{Context, Result};
use causey_e2e::run;
use causey_e2e::soak::{self, Tally};
use clap::Parser;

#[derive(Parser)]
struct Options {
    /// The seed of the first run. Each further run takes the next
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many runs, each on new brokers and a new database
    #[arg(long, default_value_t = 8)]
    runs: u64,
    /// How many faults in each run. Many more would outlast the grace period of the app's windows
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u16).range(16..=400))]
    faults: u16,
}

#[tokio::main]
async fn main() -> Result<()> {
    let (Options { seed: first, runs, faults }, mut total) = (Options::parse(), Tally::default());
    for seed in (first..=u64::MAX).take(runs.try_into()?) {
        println!("seed {seed}");
        let failure = || format!("seed {seed} failed; logs are in {}", run::logs().display());
        total.add(soak::run(seed, faults.into()).await.with_context(failure)?);
    }
    print!("{total}");
    Ok(())
}
