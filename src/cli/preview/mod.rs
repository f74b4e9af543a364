//! `causey preview`

mod pipeline;
mod view;

use std::path::PathBuf;

use super::Failure;
use super::documents::Documents;
use super::output::Format;

#[derive(clap::Args)]
pub struct Arguments {
    /// A file of resources and the Secrets that they name
    #[arg(short, long, value_name = "FILE")]
    config: PathBuf,
    /// How many of the latest records to read
    #[arg(short = 'n', long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    records: u32,
}

pub async fn run(Arguments { config, records }: Arguments, format: Format) -> Result<(), Failure> {
    let documents = Documents::read(&config)?;
    // Each kind's module returns how many resources it previewed.
    let previewed = view::run(&documents, records as usize, format).await?
        + pipeline::run(&documents, records as usize, format).await?;
    if previewed == 0 { Err(documents.wrong("it has no TopicView and no Pipeline")) } else { Ok(()) }
}
