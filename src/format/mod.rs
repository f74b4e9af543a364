//! Fields out of records, shared by views and pipelines.

pub mod json;
