//! Apache Kafka in KRaft mode, and what tests do to it through rdkafka, a client that shares no code with Causey's own.

mod cluster;
mod groups;
mod member;
mod records;
mod topics;
mod transaction;

pub use cluster::{Kafka, KafkaOptions};
pub use groups::{Committed, Offsets};
pub use member::Member;
pub use records::{Record, send};
pub use transaction::Transaction;
