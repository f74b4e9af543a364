//! What can interrupt a pipeline. The kind decides what is reported and what is tried next.

use tokio_postgres::error::SqlState;

use super::load::Reject;
use crate::api::status::Health;
use crate::format::registry;
use crate::kafka::{self, ResponseError, batch};

/// How to move a pipeline to other offsets.
pub const HOW_TO_RESET: &str =
    "suspend the pipeline, choose its offsets with kafka-consumer-groups --reset-offsets, and resume it";

#[derive(Debug, thiserror::Error)]
#[error("{}", health.message)]
pub struct Error {
    pub health: Health,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Another worker got in the way. The partitions are claimed again.
    Contention,
    /// Nothing is wrong, but the pipeline must be set up again.
    Expected,
    /// Something is down, and is waited for.
    Outage,
    /// A person must act. Where a record is the cause, this is its partition and offset.
    Stall(Option<(i32, i64)>),
}

impl Error {
    pub fn contention(message: impl ToString) -> Self {
        Self { health: Health::reconciling("Rebalancing", message), kind: Kind::Contention }
    }

    pub fn expected(reason: &str, message: impl ToString) -> Self {
        Self { health: Health::reconciling(reason, message), kind: Kind::Expected }
    }

    pub fn outage(reason: &str, message: impl ToString) -> Self {
        Self { health: Health::reconciling(reason, message), kind: Kind::Outage }
    }

    pub fn stalled(reason: &str, message: impl ToString) -> Self {
        Self { health: Health::stalled(reason, message), kind: Kind::Stall(None) }
    }

    pub fn fenced() -> Self {
        Self::contention("another worker has claimed a partition")
    }

    pub fn database_silent() -> Self {
        Self::outage("DatabaseUnavailable", "PostgreSQL did not answer in time")
    }

    pub fn bad_record(topic: &str, reject: &Reject) -> Self {
        let message = format!(
            "stopped at {topic} {}. To go on, correct the fields or the table, or set onError to DEAD_LETTER",
            reject.summary()
        );
        Self {
            health: Health::stalled("BadRecord", message),
            kind: Kind::Stall(Some((reject.partition, reject.offset))),
        }
    }

    pub fn data_lost(what: impl std::fmt::Display) -> Self {
        Self::stalled("DataLost", format!("{what}, so records may be gone for good; to go on, {HOW_TO_RESET}"))
    }

    /// For the offsets table, whose locks only other workers hold.
    pub fn from_contention(error: tokio_postgres::Error) -> Self {
        match error.code() {
            Some(&SqlState::LOCK_NOT_AVAILABLE) => Self::contention("waiting for another worker's transaction to end"),
            _ => error.into(),
        }
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            let cause = std::error::Error::source(&error).map(|cause| format!(": {cause}")).unwrap_or_default();
            return Self::outage("DatabaseUnavailable", format!("cannot talk to PostgreSQL: {error}{cause}"));
        };
        let code = refusal.code().code();
        let message = format!("PostgreSQL answered: {} (SQLSTATE {code})", refusal.message());
        match (&code[..2], code) {
            ("40", _) => Self::contention(message),
            ("08" | "53" | "57" | "58", _) | (_, "55P03" | "25006" | "25P03" | "25P04") => {
                Self::outage("DatabaseUnavailable", message)
            }
            ("28", _) => Self::stalled("AuthenticationFailed", message),
            (_, "42501") => Self::stalled("PermissionDenied", message),
            _ => Self::stalled("DatabaseError", message),
        }
    }
}

impl From<kafka::Error> for Error {
    fn from(error: kafka::Error) -> Self {
        match error.code() {
            Some(ResponseError::OffsetOutOfRange) => Self::data_lost(error),
            _ if error.is_transient() => Self::outage(error.reason(), error),
            _ => Self::stalled(error.reason(), error),
        }
    }
}

impl From<batch::Error> for Error {
    fn from(error: batch::Error) -> Self {
        kafka::Error::from(error).into()
    }
}

impl From<registry::Error> for Error {
    fn from(error: registry::Error) -> Self {
        match error {
            registry::Error::Unavailable(_) => Self::outage("RegistryUnavailable", error),
            _ => Self::stalled("RegistryRefused", error),
        }
    }
}
