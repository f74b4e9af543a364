//! Where in a record a field's value is.

use crate::format::json::Step;

#[derive(Debug, Clone, PartialEq)]
pub enum Path {
    /// The empty path is the whole row.
    Value(Vec<Step>),
    Key(Vec<Step>),
    Header(String),
    Topic,
    Partition,
    Offset,
    Timestamp,
}

impl Path {
    pub fn parse(path: &str) -> Result<Self, &'static str> {
        let path = path.trim();
        let Some(special) = path.strip_prefix('$') else { return steps(path).map(Path::Value) };
        let (word, rest) = special.split_at(special.find(['.', '[']).unwrap_or(special.len()));
        let rest = rest.strip_prefix('.').unwrap_or(rest);
        Ok(match (word.to_ascii_lowercase().as_str(), rest.is_empty()) {
            ("" | "value", _) => Path::Value(steps(rest)?),
            ("key", _) => Path::Key(steps(rest)?),
            ("headers", false) => Path::Header(rest.to_owned()),
            ("topic", true) => Path::Topic,
            ("partition", true) => Path::Partition,
            ("offset", true) => Path::Offset,
            ("timestamp", true) => Path::Timestamp,
            _ => return Err("after $ comes value, key, headers.NAME, topic, partition, offset or timestamp"),
        })
    }
}

fn steps(mut rest: &str) -> Result<Vec<Step>, &'static str> {
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let (step, after) = if let Some(inner) = rest.strip_prefix('[') {
            let (index, after) = inner.split_once(']').ok_or("a bracket is never closed")?;
            (Step::Index(index.trim().parse().map_err(|_| "brackets hold a position, counted from 0")?), after)
        } else if let Some(inner) = rest.strip_prefix('"') {
            let (name, after) = inner.split_once('"').ok_or("a quote is never closed")?;
            (Step::Key(name.to_owned()), after)
        } else {
            match rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())) {
                ("", _) => return Err("a name is missing before a dot"),
                (name, after) => (Step::Key(name.trim().to_owned()), after),
            }
        };
        steps.push(step);
        rest = after.strip_prefix('.').unwrap_or(after);
    }
    Ok(steps)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_read_or_refused() {
        let key = |name: &str| Step::Key(name.into());
        assert_eq!(Path::parse(r#"$.a[1]."b.c""#), Ok(Path::Value(vec![key("a"), Step::Index(1), key("b.c")])));
        assert_eq!(Path::parse(" $Key.id "), Ok(Path::Key(vec![key("id")])));
        assert_eq!(Path::parse("$headers.trace.id"), Ok(Path::Header("trace.id".into())));
        for path in ["$ofset", "$headers", "a..b", "a[*]", "\"a"] {
            assert!(Path::parse(path).is_err(), "{path}");
        }
    }
}
