//! What must hold of the repository itself.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;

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

fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap()
}

/// The first group of each match.
fn captures<'a>(pattern: &'a Regex, text: &'a str) -> impl Iterator<Item = String> + 'a {
    pattern.captures_iter(text).map(|found| found[1].to_owned())
}

fn without_tests(code: &str) -> &str {
    code.split("#[cfg(test)]\nmod tests {").next().unwrap()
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
fn the_troubleshooting_page_has_exactly_the_reasons_of_the_code() {
    let given = r#"(?:(?:stalled|reconciling|ready|expected|outage|Stalled|Busy)\(|State::Suspended,|AWAITING_OFFSETS: &str =)"#;
    let (given, table, word) = (
        pattern(&format!(r#"{given}\s*"([A-Z]\w+)""#)),
        pattern(r"(?s)fn reason\(&?self\)(.*?)\n    \}"),
        pattern(r#""([A-Z]\w+)""#),
    );
    let mut reasons = BTreeSet::new();
    for (_, text) in files(Path::new("src")).iter().filter(|(path, _)| !path.ends_with("tests.rs")) {
        let code = without_tests(text);
        reasons.extend(captures(&given, code));
        reasons.extend(captures(&table, code).flat_map(|table| Vec::from_iter(captures(&word, &table))));
    }
    // A migration puts these together, and shows its desired state in place of `Reached`.
    reasons.extend(["StoppingSource", "StoppingTarget", "StartingSource", "StartingTarget"].map(String::from));
    reasons.remove("Reached");

    let page = fs::read_to_string("docs/troubleshooting.md").unwrap();
    let cells = Vec::from_iter(captures(&pattern(r"(?m)(^\| `[^|]*|ready, the reason is `\w+`)"), &page)).concat();
    let listed = BTreeSet::from_iter(captures(&pattern(r"`(\w+)`"), &cells));
    let unmatched = Vec::from_iter(reasons.symmetric_difference(&listed));
    assert!(unmatched.is_empty(), "only one of the code and docs/troubleshooting.md has {unmatched:?}");
}

#[test]
fn every_link_of_the_manual_leads_somewhere() {
    let (link, heading) = (pattern(r"\]\(([^):]+)\)"), pattern(r"(?m)^#+ (.*)"));
    let anchor = |title: String| pattern(r"[^\w -]").replace_all(&title.to_lowercase(), "").replace(' ', "-");
    let entries = [".", "docs"].into_iter().flat_map(|directory| fs::read_dir(directory).unwrap());
    let mut broken = Vec::new();
    for page in entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("md".as_ref())) {
        for link in captures(&link, &fs::read_to_string(&page).unwrap()) {
            let (file, wanted) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = |text: String| captures(&heading, &text).any(|title| anchor(title) == wanted);
            if !target.exists() || !(wanted.is_empty() || fs::read_to_string(target).is_ok_and(has_heading)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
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
        let upward = pattern(&format!(r"\bcrate::(\{{([^;]*[\s,])?)?({above})\b"));
        for (path, text) in files(&Path::new("src").join(layer)) {
            // Enough of these reach the crate's root too.
            let text = text.replace(
                &"super::".repeat(path.components().count() - 1 - usize::from(path.ends_with("mod.rs"))),
                "crate::",
            );
            let code = without_tests(&text);
            assert_eq!(upward.find(code).map(|found| found.as_str()), None, "in {}", path.display());
        }
    }
}

#[test]
fn only_the_controller_and_the_command_line_talk_to_kubernetes() {
    let client = pattern(r"\bkube::(\{[^;]*)?\b(Client|Api|runtime)\b");
    for (path, text) in LAYERS[2..].iter().flat_map(|layer| files(&Path::new("src").join(layer))) {
        assert!(!client.is_match(&text), "in {}", path.display());
    }
}
