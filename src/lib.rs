//! Causey moves Kafka workloads without losing or repeating a record.

pub mod format;
