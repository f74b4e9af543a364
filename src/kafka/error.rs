//! What can go wrong with Kafka, and whether trying again may help.

use kafka_protocol::error::ResponseError;
use kafka_protocol::protocol::StrBytes;

use super::batch;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot reach Kafka at {address}: {reason}")]
    Unreachable { address: String, reason: String },
    #[error("cannot sign in to Kafka at {address}: {reason}")]
    Authentication { address: String, reason: String },
    #[error("Kafka refused to {action}: {code:?}{}", detail.as_ref().map(|text| format!(" ({text})")).unwrap_or_default())]
    Refused { action: String, code: ResponseError, detail: Option<String> },
    #[error("the broker at {address} lacks a usable version of {api}; Causey needs Kafka 3.1 or later")]
    Unsupported { address: String, api: String },
    #[error("cannot talk to Kafka: {0}")]
    Protocol(String),
    #[error(transparent)]
    Batch(#[from] batch::Error),
}

impl Error {
    /// The broker's error code, if it gave one.
    pub fn code(&self) -> Option<ResponseError> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// Whether the same request may succeed later with nobody's help.
    pub fn is_transient(&self) -> bool {
        use ResponseError::*;
        match self {
            Self::Unreachable { .. } => true,
            // The protocol does not call these retriable, although they pass.
            Self::Refused { code: ConcurrentTransactions | BrokerNotAvailable | RebootstrapRequired, .. } => true,
            Self::Refused { code, .. } => code.is_retriable(),
            _ => false,
        }
    }

    /// Whether a newer producer has taken the transactional id, or the broker has given the transaction up.
    pub fn is_fenced(&self) -> bool {
        use ResponseError::*;
        matches!(
            self.code(),
            Some(
                ProducerFenced
                    | InvalidProducerEpoch
                    | InvalidProducerIdMapping
                    | InvalidTxnState
                    | TransactionAbortable
                    | UnknownProducerId
            )
        )
    }

    /// The reason of the condition that reports this error.
    pub fn reason(&self) -> &'static str {
        use ResponseError::*;
        match self {
            Self::Unreachable { .. } => "KafkaUnreachable",
            Self::Authentication { .. } => "AuthenticationFailed",
            Self::Unsupported { .. } => "KafkaTooOld",
            Self::Refused {
                code:
                    TopicAuthorizationFailed
                    | GroupAuthorizationFailed
                    | ClusterAuthorizationFailed
                    | TransactionalIdAuthorizationFailed,
                ..
            } => "PermissionDenied",
            _ => "KafkaError",
        }
    }
}

/// Turns a response's error code into an error that says what was being done, such as `create topic orders`.
pub fn check(code: i16, detail: Option<&StrBytes>, action: impl FnOnce() -> String) -> Result<()> {
    match ResponseError::try_from_code(code) {
        None => Ok(()),
        Some(code) => {
            let detail = detail.filter(|text| !text.is_empty()).map(ToString::to_string);
            Err(Error::Refused { action: action(), code, detail })
        }
    }
}

/// Takes a refusal with one of these codes for "there is none".
pub(super) fn absent_on<T>(codes: &[ResponseError], result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.code().is_some_and(|code| codes.contains(&code)) => Ok(None),
        result => result.map(Some),
    }
}
