//! Topic views: read-only topics that filter and project another as it is read.

pub mod anchor;
pub mod definition;
pub mod gateway;
pub mod ledger;
pub mod sample;
pub mod sql;
pub mod transform;
