//! Causey moves Kafka workloads without losing or repeating a record.
//!
//! Imports point down this list only: `cli`, `controller`, `migration`, `view`, `pipeline`, `format`, `kafka`, `api`.

pub mod api;
pub mod cli;
pub mod controller;
pub mod format;
pub mod kafka;
pub mod migration;
pub mod pipeline;
pub mod view;
