//! `causey import`

mod conduktor;
mod datris;
mod java_client;
pub mod stoatflow;

use std::path::PathBuf;

use serde_json::Value;

use super::Failure;
use super::documents::Documents;
use super::output::{self, Format};

/// Reads one other tool's files.
struct Importer {
    /// What it reads, for the message about a file that nothing does.
    reads: &'static str,
    recognises: fn(&Value) -> bool,
    /// Gets every document that it recognised, since one may complete another.
    convert: fn(&[&Value]) -> Result<Imported, String>,
}

#[derive(Debug, Default)]
struct Imported {
    resources: Vec<Value>,
    /// What the user has still to do or to know.
    notes: Vec<String>,
}

const IMPORTERS: &[Importer] = &[conduktor::IMPORTER, datris::IMPORTER, stoatflow::IMPORTER];

#[derive(clap::Args)]
pub struct Arguments {
    /// The other tool's own files. Give all that belong together at once
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(Arguments { files }: Arguments, format: Format) -> Result<(), Failure> {
    let files = files.iter().map(|file| Documents::read(file)).collect::<Result<Vec<_>, _>>()?;
    let is_known = |value: &Value| IMPORTERS.iter().any(|importer| (importer.recognises)(value));
    if let Some(unknown) = files.iter().find(|file| !documents(file).any(is_known)) {
        let known: Vec<_> = IMPORTERS.iter().map(|importer| importer.reads).collect();
        return Err(unknown.wrong(format!("it is none of these: {}", known.join("; "))));
    }
    let mut all = Imported::default();
    for importer in IMPORTERS {
        let own: Vec<&Value> = files.iter().flat_map(documents).filter(|value| (importer.recognises)(value)).collect();
        if !own.is_empty() {
            let Imported { resources, notes } = (importer.convert)(&own).map_err(Failure::usage)?;
            all.resources.extend(resources);
            all.notes.extend(notes);
        }
    }
    for resource in &all.resources {
        match format {
            Format::Json => output::json(resource)?,
            Format::Text => output::line(output::yaml(resource)?.trim_end()),
        }
    }
    all.notes.iter().for_each(|note| eprintln!("note: {}", output::printable(note)));
    Ok(())
}

/// An array stands for its elements, as an API lists them.
fn documents(file: &Documents) -> impl Iterator<Item = &Value> {
    file.values.iter().flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
}

/// Another tool's name for something, as Kubernetes accepts it.
fn resource_name(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}
