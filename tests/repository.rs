//! What must hold of the repository itself.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Imports point down this list only.
const LAYERS: [&str; 8] = ["cli", "controller", "migration", "view", "pipeline", "format", "kafka", "api"];

fn files(directory: &Path) -> BTreeMap<PathBuf, String> {
    let paths = fs::read_dir(directory).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths
        .flat_map(
            |path| {
                if path.is_dir() { files(&path) } else { [(path.clone(), fs::read_to_string(path).unwrap())].into() }
            },
        )
        .collect()
}

fn causey(args: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_causey")).args(args).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_committed_crds_are_those_of_the_types() {
    let fresh = tempfile::tempdir().unwrap();
    causey(&["crds", "--dir", fresh.path().to_str().unwrap()]);
    assert!(files(fresh.path()).into_values().eq(files(Path::new("crds")).into_values()), "run make crds");
    assert!(causey(&["crds"]) == fs::read_to_string("charts/causey/definitions/crds.yaml").unwrap(), "run make crds");
}

#[test]
fn the_field_reference_is_that_of_the_types_and_describes_every_field() {
    let committed = fs::read_to_string("docs/reference.md").unwrap();
    assert!(causey(&["reference"]) == committed, "docs/reference.md is stale; run make crds");
    let bare: Vec<_> = committed.lines().filter(|row| row.ends_with("|  |")).collect();
    assert!(bare.is_empty(), "these fields need a doc comment: {bare:#?}");
}

#[test]
fn the_chart_has_the_crates_version() {
    let (chart, version) = (fs::read_to_string("charts/causey/Chart.yaml").unwrap(), env!("CARGO_PKG_VERSION"));
    assert!(chart.contains(&format!("\nversion: {version}\nappVersion: {version}\n")));
}

#[test]
fn no_module_imports_upward() {
    for (depth, layer) in LAYERS.iter().enumerate().skip(1) {
        let above = LAYERS[..depth].join("|");
        let upward = regex::Regex::new(&format!(r"\bcrate::(\{{([^;]*[\s,])?)?({above})\b")).unwrap();
        for (path, text) in files(&Path::new("src").join(layer)) {
            // Enough of these reach the crate's root too.
            let text = text.replace(
                &"super::".repeat(path.components().count() - 1 - usize::from(path.ends_with("mod.rs"))),
                "crate::",
            );
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            assert_eq!(upward.find(code).map(|found| found.as_str()), None, "in {}", path.display());
        }
    }
}

#[test]
fn only_the_controller_and_the_command_line_talk_to_kubernetes() {
    let client = regex::Regex::new(r"\bkube::(\{[^;]*)?\b(Client|Api|runtime)\b").unwrap();
    for (path, text) in LAYERS[2..].iter().flat_map(|layer| files(&Path::new("src").join(layer))) {
        assert!(!client.is_match(&text), "in {}", path.display());
    }
}
