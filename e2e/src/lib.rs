//! The local stack that the tests, the demo and the benchmarks share: real servers on loopback.
//!
//! Each server starts when it is first asked for, and all end with the process that started them, however that ends.
//! Programs are installed under `$XDG_CACHE_HOME/causey`, and each run's logs stay under `target/e2e-logs`.

pub mod areas;
pub mod binary;
pub mod cache;
pub mod certificate;
pub mod chart;
pub mod conda;
pub mod debian;
pub mod fixture;
pub mod java;
pub mod kafka;
pub mod kubernetes;
pub mod migration;
pub mod namespace;
pub mod node;
pub mod pgbouncer;
pub mod pipeline;
pub mod ports;
pub mod postgres;
pub mod process;
pub mod registry;
pub mod relay;
pub mod run;
pub mod soak;
pub mod view;
pub mod wait;
pub mod worker_pod;
pub mod workload;

pub use kafka::{Kafka, KafkaOptions, Record};
pub use kubernetes::Kubernetes;
pub use namespace::Namespace;
pub use postgres::Postgres;
pub use process::{Output, Process};
pub use registry::SchemaRegistry;
pub use run::unique;
pub use wait::{eventually, eventually_within};
