//! Of two resources that claim one thing, the later one stalls.

use std::time::Duration;

use kube::ResourceExt;
use kube::runtime::reflector::Store;

use super::scope::Kind;

/// How often a stalled resource looks whether its rival is gone.
pub const RECHECK: Duration = Duration::from_secs(3);

pub trait Claimant: Kind {
    /// What both want, if they are on the same Kafka cluster.
    fn contested(&self, other: &Self) -> Option<String>;

    fn bootstrap_servers(&self) -> &str;

    /// It has begun its work, which proves that it has credentials for it.
    fn is_established(&self) -> bool;
}

/// Says who was first to claim something that this object wants.
///
/// One that has begun comes before any that has not, so that no edit to an older resource stops work under way. In
/// another namespace only such a one counts, so that a tenant cannot block a name merely by applying it.
pub fn rival<K: Claimant>(all: &Store<K>, object: &K) -> Option<String> {
    let rank = |one: &K| (!one.is_established(), one.creation_timestamp(), one.namespace(), one.name_any());
    let is_neighbour = |other: &K| other.meta().namespace == object.meta().namespace;
    let rivals = all.state_filter(|other| {
        object.contested(other).is_some()
            && other.uid() != object.uid()
            && (is_neighbour(other) || other.is_established())
            && rank(other) < rank(object)
            && brokers(object).any(|own| brokers(other).any(|theirs| theirs == own))
    });
    let first = rivals.iter().min_by_key(|other| rank(other))?;
    let (kind, what) = (K::kind(&()), object.contested(first)?);
    Some(match is_neighbour(first) {
        true => format!("{kind} {} already has {what}", first.name_any()),
        false => format!("a {kind} in another namespace already has {what}"),
    })
}

fn brokers<K: Claimant>(object: &K) -> impl Iterator<Item = String> {
    let namespace = object.meta().namespace.as_deref().unwrap_or_default();
    object.bootstrap_servers().split(',').filter_map(move |address| qualified(address, namespace))
}

/// One spelling for the names of a Service. A bare name means a different one in each namespace.
fn qualified(address: &str, namespace: &str) -> Option<String> {
    let address = address.rsplit("://").next()?.trim().to_lowercase();
    let (host, port) = address.rsplit_once(':')?;
    let host = host.trim_end_matches(".cluster.local").trim_end_matches(".svc");
    Some(if host.contains(['.', ':']) { format!("{host}:{port}") } else { format!("{host}.{namespace}:{port}") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_is_the_same_under_each_of_its_names() {
        for name in [" kafka:9092", "SSL://Kafka.prod:9092", "kafka.prod.svc:9092", "kafka.prod.svc.cluster.local:9092"]
        {
            assert_eq!(qualified(name, "prod").unwrap(), "kafka.prod:9092");
        }
        assert_ne!(qualified("kafka:9092", "prod"), qualified("kafka:9092", "test"));
    }
}
