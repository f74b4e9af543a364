//! Every end-to-end test, in one binary so that all share the stack's servers.
//!
//! Slow tests live in modules named `extended`, which `make test` skips and `make test-extended` runs.

mod cluster;
mod fixture;
mod migration;
mod pipeline;
mod security;
mod soak;
mod stack;
mod translation;
mod versions;
mod view;
