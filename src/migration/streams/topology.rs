//! Reads the text of `Topology.describe()`.

use std::collections::BTreeSet;

use regex::Regex;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Topology {
    /// Those of global stores are left out, since they rebuild themselves from their topics.
    pub parts: Vec<SubTopology>,
}

/// What one task runs. All of its topics and stores have the same partitions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SubTopology {
    pub sources: BTreeSet<String>,
    /// Regular expressions that it subscribes to.
    pub patterns: Vec<String>,
    pub stores: BTreeSet<String>,
    pub sinks: BTreeSet<String>,
}

impl SubTopology {
    pub fn reads(&self, topic: &str) -> bool {
        let matches =
            |pattern: &String| Regex::new(&format!("^(?:{pattern})$")).is_ok_and(|regex| regex.is_match(topic));
        self.sources.contains(topic) || self.patterns.iter().any(matches)
    }
}

impl Topology {
    /// Line breaks do not matter, so text that YAML has folded reads the same.
    pub fn parse(text: &str) -> Option<Self> {
        let node = r"(?:Source|Processor|Sink):\s+\S+\s+\((topics|stores|topic):\s+(?:\[([^\]]*)\]|(\S+))\)";
        let node = Regex::new(node).expect("the pattern is valid");
        let parts = text.split("Sub-topology:").skip(1).filter(|part| !part.contains("for global store")).map(|text| {
            let mut part = SubTopology::default();
            for found in node.captures_iter(text) {
                let list = found.get(2).or(found.get(3)).map_or("", |list| list.as_str());
                let names = list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned);
                match &found[1] {
                    "topics" if found.get(3).is_some() => part.patterns.push(list.to_owned()),
                    "topics" => part.sources.extend(names),
                    "stores" => part.stores.extend(names),
                    _ => part.sinks.extend(names),
                }
            }
            (!part.sources.is_empty() || !part.patterns.is_empty()).then_some(part)
        });
        parts.collect::<Option<Vec<_>>>().filter(|parts| !parts.is_empty()).map(|parts| Self { parts })
    }

    pub fn stores(&self) -> BTreeSet<&str> {
        self.parts.iter().flat_map(|part| &part.stores).map(String::as_str).collect()
    }

    pub fn sources(&self) -> BTreeSet<&str> {
        self.parts.iter().flat_map(|part| &part.sources).map(String::as_str).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "Topologies:
   Sub-topology: 0
    Source: KSTREAM-SOURCE-0000000000 (topics: [orders, returns])
      --> count
    Source: KSTREAM-SOURCE-0000000001 (topics: (eu|us)-[a-z]+)
    Processor: count (stores: [totals, seen])
      --> out
      <-- KSTREAM-SOURCE-0000000000
    Processor: peek (stores: [])
    Sink: out (topic: by-item-repartition)
    Sink: routed (extractor class: App$$Lambda@1)

  Sub-topology: 1 for global store (will not generate tasks)
    Source: rates (topics: [rates])
    Processor: keep (stores: [rate])
";

    #[test]
    fn a_description_reads_the_same_folded_or_with_crlf() {
        let topology = Topology::parse(TEXT).unwrap();
        assert_eq!(topology.stores(), ["seen", "totals"].into());
        assert_eq!(topology.sources(), ["orders", "returns"].into());
        assert_eq!(topology.parts[0].sinks, ["by-item-repartition".to_owned()].into());
        assert!(topology.parts[0].reads("eu-orders") && !topology.parts[0].reads("rates"));
        for line_break in ["\r\n", " "] {
            assert_eq!(Topology::parse(&TEXT.replace('\n', line_break)).as_ref(), Some(&topology));
        }
        assert_eq!(Topology::parse("orders -> totals"), None);
    }
}
