//! The journal's records. A key is `<target>|<fact>` or `<target>|copies|<topic>`, and a value is JSON with a version.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::Facts;

const VERSION: u64 = 1;
const COPIES: &str = "copies";

/// The latest value of every key.
#[derive(Default)]
pub struct Entries(BTreeMap<String, Map<String, Value>>);

impl Entries {
    pub fn apply(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<(), String> {
        let (target, fact) = str::from_utf8(key).ok().and_then(|key| key.split_once('|')).ok_or("a key is foreign")?;
        let mut facts = self.0.entry(target.to_owned()).or_default();
        let mut name = fact;
        if let Some((COPIES, topic)) = fact.split_once('|') {
            let copies = facts.entry(COPIES).or_insert_with(|| json!({}));
            (facts, name) = (copies.as_object_mut().ok_or("a key is foreign")?, topic);
        }
        let Some(value) = value else {
            facts.remove(name);
            return Ok(());
        };
        let mut envelope: Value = serde_json::from_slice(value).map_err(|error| error.to_string())?;
        match envelope["version"].as_u64() {
            Some(VERSION) => facts.insert(name.to_owned(), envelope["fact"].take()),
            Some(newer) => {
                return Err(format!("it has format {newer} and this release knows {VERSION}; upgrade Causey"));
            }
            None => return Err("a value has no version".into()),
        };
        Ok(())
    }

    /// The facts of each target.
    pub fn facts(&self) -> Result<BTreeMap<String, Facts>, String> {
        let decode =
            |facts| serde::Deserialize::deserialize(facts).map_err(|error: serde_json::Error| error.to_string());
        self.0.iter().map(|(target, facts)| Ok((target.clone(), decode(facts)?))).collect()
    }
}

/// The records that turn `old` into `new`.
pub fn changes(target: &str, old: &Facts, new: &Facts) -> Vec<(String, Option<String>)> {
    let (old, new) = (flatten(old), flatten(new));
    let removed = old.keys().filter(|name| !new.contains_key(*name)).map(|name| (name, None));
    let changed = new.iter().filter(|(name, fact)| old.get(*name) != Some(fact));
    let changed = changed.map(|(name, fact)| (name, Some(json!({"version": VERSION, "fact": fact}).to_string())));
    removed.chain(changed).map(|(name, value)| (format!("{target}|{name}"), value)).collect()
}

fn flatten(facts: &Facts) -> BTreeMap<String, Value> {
    let fields = |value| if let Value::Object(fields) = value { fields } else { Map::new() };
    let mut all = fields(json!(facts));
    let copies = fields(all.remove(COPIES).unwrap_or_default()).into_iter();
    let copies = copies.map(|(topic, copy)| (format!("{COPIES}|{topic}"), copy));
    all.into_iter().filter(|(_, fact)| !fact.is_null()).chain(copies).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::migration_status::Line;

    const TARGET: &str = "KafkaStreams/orders-v2";

    /// One record on each line: the key, a space, the value.
    const FORMAT_1: &str = include_str!("format-1.txt");

    fn open(text: &str) -> Result<Entries, String> {
        let mut entries = Entries::default();
        for (key, value) in text.lines().map(|line| line.split_once(' ').unwrap()) {
            entries.apply(key.as_bytes(), Some(value.as_bytes()))?;
        }
        Ok(entries)
    }

    #[test]
    fn a_journal_of_format_1_opens_whole() {
        let facts = open(FORMAT_1).unwrap().facts().unwrap().remove(TARGET).unwrap();
        assert_eq!(facts.line().0, Line::Crossed);
        let rewritten = changes(TARGET, &Facts::default(), &facts);
        let lines: Vec<_> = rewritten.into_iter().map(|(key, value)| format!("{key} {}", value.unwrap())).collect();
        assert_eq!(lines, FORMAT_1.lines().collect::<Vec<_>>());
    }

    #[test]
    fn a_newer_format_is_refused() {
        let error = open(&FORMAT_1.replace(r#""version":1"#, r#""version":2"#)).err().unwrap();
        assert!(error.contains("upgrade Causey"), "{error}");
    }

    #[test]
    fn only_what_changed_is_written() {
        let mut entries = open(FORMAT_1).unwrap();
        let old = entries.facts().unwrap().remove(TARGET).unwrap();
        let new = Facts { copies: BTreeMap::new(), source_replicas: Some(7), ..old.clone() };
        let records = changes(TARGET, &old, &new);
        assert_eq!(records.len(), 2);
        for (key, value) in records {
            entries.apply(key.as_bytes(), value.as_deref().map(str::as_bytes)).unwrap();
        }
        assert_eq!(entries.facts().unwrap()[TARGET], new);
    }
}
