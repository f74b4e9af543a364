//! Administration, as methods of [`Client`](super::Client). Each retries for some seconds.

pub mod groups;
pub mod logs;
pub mod rights;
pub mod topics;
