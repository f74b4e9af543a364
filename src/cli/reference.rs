//! `causey reference`: the field reference, from the text that `kubectl explain` shows.

use serde_json::{Value, json};

use super::{Failure, output};

const PREAMBLE: &str = "# Field reference

Every kind is in `causey.dev/v1alpha1` and is namespaced. `kubectl explain` shows the same text, which `make crds`
writes from the types in `src/api/`. A required field is required only where its parent is present.";
const HEADER: &str = "| field | type | description |\n|---|---|---|";
/// These are alike in every kind that has them, and so are listed once.
const SHARED: [&str; 2] = ["spec.kafka", "spec.pod"];

pub fn run() -> Result<(), Failure> {
    let (mut sections, mut shared) = (vec![PREAMBLE.to_owned()], std::collections::BTreeMap::new());
    for crd in crate::api::crds() {
        let root = &json!(crd.spec.versions[0].schema)["openAPIV3Schema"];
        let mut rows = Vec::new();
        for part in ["spec", "status"] {
            describe(part, &root["properties"][part], &mut rows);
        }
        for parent in SHARED {
            let below: Vec<_> = rows.extract_if(.., |row| row.starts_with(&format!("| `{parent}."))).collect();
            shared.entry(parent).or_insert(below);
        }
        sections.push(format!("## {}\n\n{}\n\n{HEADER}\n{}", crd.spec.names.kind, text(root), rows.join("\n")));
    }
    sections.extend(shared.iter().map(|(parent, rows)| format!("## {parent}\n\n{HEADER}\n{}", rows.join("\n"))));
    output::page(&sections.join("\n\n"));
    Ok(())
}

/// Adds a row for each field below this one.
fn describe(path: &str, schema: &Value, rows: &mut Vec<String>) {
    if schema["type"] == "array" {
        return describe(&format!("{path}[]"), &schema["items"], rows);
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let (path, mut kind, mut about) = (format!("{path}.{name}"), kind(field), text(field));
        if schema["required"].as_array().is_some_and(|required| required.contains(&json!(name))) {
            kind += ", required";
        }
        if let Some(default) = field.get("default").filter(|default| path.starts_with("spec") && !default.is_object()) {
            kind += &format!(", default {}", literal(default));
        }
        if let Some(parent) = SHARED.iter().find(|parent| **parent == path) {
            about += &format!(" See [{parent}](#{}).", parent.replace('.', ""));
        }
        rows.push(format!("| `{path}` | {kind} | {about} |"));
        // Their fields are Kubernetes' own.
        if name != "conditions" {
            describe(&path, field, rows);
        }
    }
}

fn kind(schema: &Value) -> String {
    match (schema["enum"].as_array(), schema["type"].as_str()) {
        (Some(values), _) => Vec::from_iter(values.iter().filter(|value| !value.is_null()).map(literal)).join(" or "),
        (_, Some("array")) => format!("list of {}", kind(&schema["items"])),
        (_, Some("object")) if schema["additionalProperties"].is_object() => {
            format!("map of {}", kind(&schema["additionalProperties"]))
        }
        (_, name) => name.unwrap_or("quantity").to_owned(),
    }
}

fn literal(value: &Value) -> String {
    format!("`{}`", value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

fn text(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ").replace('|', "\\|")
}
