//! Text and JSON on standard output.

use std::io::Write;

use serde::Serialize;

use super::Failure;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// Prints a line. A reader that has gone away, such as `head`, is no error.
pub fn line(text: &str) {
    writeln!(std::io::stdout(), "{}", printable(text)).ok();
}

/// Prints a value as one line of JSON.
pub fn json(value: &impl Serialize) -> Result<(), Failure> {
    serde_json::to_string(value).map(|text| line(&text)).map_err(Failure::failed)
}

/// A YAML document, with the separator in front.
pub fn yaml(value: &impl Serialize) -> Result<String, Failure> {
    serde_saphyr::to_string(value).map(|text| format!("---\n{text}")).map_err(Failure::failed)
}

/// Keeps users' text from steering the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\t' => shown.push(c),
            c if c.is_control() => shown.push_str(&format!("\\u{:04x}", c as u32)),
            c => shown.push(c),
        }
    }
    shown
}
