//! Why a step did not finish. The class decides the condition.

use crate::api::migration_status::Check;
use crate::api::status::Health;
use crate::kafka::{self, ResponseError, batch};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Kafka(#[from] kafka::Error),
    /// Something that passes by itself.
    #[error("{1}")]
    Busy(&'static str, String),
    /// Something that needs a person.
    #[error("{1}")]
    Stalled(&'static str, String),
    #[error("{0}")]
    Verification(Check),
    #[error("cannot use a temporary file: {0}; set TMPDIR to a directory with room")]
    Io(#[from] std::io::Error),
}

impl From<batch::Error> for Error {
    fn from(error: batch::Error) -> Self {
        Self::Kafka(error.into())
    }
}

impl Error {
    pub fn is_fenced(&self) -> bool {
        matches!(self, Self::Kafka(error) if error.is_fenced())
    }

    pub fn health(&self) -> Health {
        use ResponseError::*;
        match self {
            _ if self.is_fenced() => {
                Health::reconciling("Superseded", "another worker has taken this migration over, so this one gave way")
            }
            Self::Kafka(error) => {
                // These come of a race that the next observation explains.
                let raced = matches!(
                    error.code(),
                    Some(
                        OffsetOutOfRange
                            | OutOfOrderSequenceNumber
                            | UnknownMemberId
                            | NonEmptyGroup
                            | GroupSubscribedToTopic
                            | TopicAlreadyExists
                    )
                );
                let health = if error.is_transient() || raced { Health::reconciling } else { Health::stalled };
                health(error.reason(), error)
            }
            Self::Busy(reason, message) => Health::reconciling(reason, message),
            Self::Stalled(reason, message) => Health::stalled(reason, message),
            Self::Verification(_) => Health::stalled("VerificationFailed", self),
            Self::Io(_) => Health::stalled("DiskError", self),
        }
    }
}
