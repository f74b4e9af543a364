//! The names of an app's internal topics.

use std::sync::LazyLock;

use regex::Regex;

static REPARTITION: LazyLock<Regex> = LazyLock::new(|| {
    let foreign_key =
        r"-subscription-(registration|response)-topic|FK-JOIN-SUBSCRIPTION-(REGISTRATION|RESPONSE)-\d+-topic";
    Regex::new(&format!("(-repartition|{foreign_key})$")).expect("the pattern is valid")
});
static COUNTER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"-\d{10}\b").expect("the pattern is valid"));

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Internal<'a> {
    /// With the store's name.
    Changelog(&'a str),
    /// With the topic's name less the application id, as `Topology.describe()` shows it.
    Repartition(&'a str),
}

impl<'a> Internal<'a> {
    /// What a topic would be to an app. The name alone cannot tell `orders` from `orders-v2`.
    pub fn of(application_id: &str, topic: &'a str) -> Option<Self> {
        let name = topic.strip_prefix(application_id)?.strip_prefix('-')?;
        match name.strip_suffix("-changelog") {
            Some(store) => Some(Self::Changelog(store)),
            None => is_repartition(name).then_some(Self::Repartition(name)),
        }
    }

    pub fn name(self) -> &'a str {
        let (Self::Changelog(name) | Self::Repartition(name)) = self;
        name
    }

    pub fn with_name(self, name: &str) -> Internal<'_> {
        if matches!(self, Self::Changelog(_)) { Internal::Changelog(name) } else { Internal::Repartition(name) }
    }

    pub fn topic(self, application_id: &str) -> String {
        match self {
            Self::Changelog(store) => format!("{application_id}-{store}-changelog"),
            Self::Repartition(name) => format!("{application_id}-{name}"),
        }
    }
}

pub fn is_repartition(name: &str) -> bool {
    REPARTITION.is_match(name)
}

/// Whether a repartition topic carries a foreign-key join's subscriptions (`registration`) or answers (`response`).
pub fn is_foreign_key(name: &str, direction: &str) -> bool {
    is_repartition(name) && name.to_lowercase().contains(&format!("subscription-{direction}-"))
}

/// For a name that Kafka Streams made up, the name without its counter. One added operator changes that counter.
pub fn generated_family(name: &str) -> Option<String> {
    COUNTER.is_match(name).then(|| COUNTER.replace_all(name, "").into_owned())
}

/// The longer application ids to which a topic could belong just as well.
pub fn longer_ids<'a>(application_id: &str, topic: &'a str) -> impl Iterator<Item = &'a str> {
    let shortest = application_id.len();
    let ids = topic.match_indices('-').filter(move |(at, _)| *at > shortest).map(|(at, _)| &topic[..at]);
    ids.filter(|id| Internal::of(id, topic).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn internal_topics_are_told_from_others() {
        let of = |topic| Internal::of("orders", topic);
        assert_eq!(of("orders-totals-changelog"), Some(Internal::Changelog("totals")));
        for name in [
            "a-repartition",
            "j-subscription-response-topic",
            "KTABLE-FK-JOIN-SUBSCRIPTION-REGISTRATION-0000000006-topic",
        ] {
            assert_eq!(Internal::of("orders", &format!("orders-{name}")), Some(Internal::Repartition(name)));
        }
        for other in ["orders", "orders-out", "orders2-totals-changelog", "orders-changelog", "orders-repartition"] {
            assert_eq!(of(other), None, "{other}");
        }
    }

    #[test]
    fn a_hyphen_in_a_store_name_leaves_room_for_a_longer_id() {
        assert_eq!(Vec::from_iter(longer_ids("orders", "orders-v2-totals-changelog")), ["orders-v2"]);
        assert_eq!(longer_ids("orders", "orders-totals-changelog").count(), 0);
    }
}
