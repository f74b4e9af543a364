//! A small Kafka client that works on whole record batches. It never creates a topic by asking for it.

pub mod admin;
pub mod batch;
mod client;
pub mod connection;
mod error;
mod oauth;
pub mod producer;
pub mod reader;
mod sasl;
pub mod secrets;
pub mod settings;
#[cfg(test)]
mod tests;
pub mod tls;

pub use admin::groups::{Committed, Group, Offsets};
pub use admin::logs::{Bound, Positions};
pub use admin::topics::{NewTopic, Partition, Topic, TopicConfigs};
pub use client::{Client, Coordinator, retry};
pub use error::{Error, Result, check};
pub use kafka_protocol::error::ResponseError;
pub use settings::Settings;

use kafka_protocol::protocol::StrBytes;

/// A topic's name and one of its partitions.
pub type TopicPartition = (String, i32);

/// A string as one of the protocol's string types.
pub fn text<T: From<StrBytes>>(text: &str) -> T {
    StrBytes::from_string(text.to_owned()).into()
}

/// Gathers items under their topics or brokers, as requests want them.
fn grouped<K: Ord, T>(items: impl IntoIterator<Item = (K, T)>) -> std::collections::BTreeMap<K, Vec<T>> {
    let mut groups = std::collections::BTreeMap::<K, Vec<T>>::new();
    for (key, item) in items {
        groups.entry(key).or_default().push(item);
    }
    groups
}
