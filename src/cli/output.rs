//! Text and JSON on standard output, and logs on standard error. Users' text never steers the terminal.

use std::io::{IsTerminal, Write};

use serde::Serialize;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::fmt::format::debug_fn;

use super::Failure;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

pub fn start_logs(format: Format) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("causey=info"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    let fields = debug_fn(|out, field, value| match (field.name(), printable(&format!("{value:?}"))) {
        ("message", text) => out.write_str(&text),
        (name, text) => write!(out, "{name}={text}"),
    });
    match format {
        Format::Text => logs.with_ansi(std::io::stderr().is_terminal()).fmt_fields(fields.delimited(" ")).init(),
        Format::Json => logs.json().flatten_event(true).init(),
    }
}

/// Prints one line, whatever the text holds. A reader that has gone away, such as `head`, is no error.
pub fn line(text: &str) {
    writeln!(std::io::stdout(), "{}", printable(text)).ok();
}

/// Prints a text whose line breaks are Causey's own.
pub fn page(text: &str) {
    text.split('\n').for_each(line);
}

/// Prints an error or a note. Further lines are indented, so that none can pass for another message.
pub fn remark(label: &str, text: &str) {
    eprintln!("{label}: {}", Vec::from_iter(text.lines().map(printable)).join("\n  "));
}

/// Prints a value as one line of JSON.
pub fn json(value: &impl Serialize) -> Result<(), Failure> {
    serde_json::to_string(value).map(|text| line(&text)).map_err(Failure::failed)
}

/// Prints a resource as JSON, or as a YAML document.
pub fn resource(value: &impl Serialize, format: Format) -> Result<(), Failure> {
    match format {
        Format::Json => json(value),
        Format::Text => yaml(value).map(|text| page(text.trim_end())),
    }
}

/// A YAML document, with the separator in front.
pub fn yaml(value: &impl Serialize) -> Result<String, Failure> {
    serde_saphyr::to_string(value).map(|text| format!("---\n{text}")).map_err(Failure::failed)
}

/// Escapes, as JSON would, whatever could move the cursor, end the line or turn its direction round.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => shown.push(c),
            '\n' => shown.push_str("\\n"),
            _ if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') => {
                shown.push_str(&format!("\\u{:04x}", c as u32));
            }
            _ => shown.push(c),
        }
    }
    shown
}
