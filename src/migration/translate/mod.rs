//! Copies topics: read, transform, write, from a checkpoint.

pub mod copier;
pub mod flow;
pub mod gather;
pub mod rule;
mod sink;
pub mod throttle;
pub mod topics;
