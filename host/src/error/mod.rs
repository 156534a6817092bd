//! Why the gateway refused. Each protocol maps this to its own wire in one place.

mod agents;

pub use agents::{CardError, DeployError};

use crate::model::State;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("the key or token is no longer valid")]
    Revoked,
    #[error("{0}")]
    UnknownAgent(String),
    #[error("there is no such task; a finished task is deleted once it expires")]
    NoSuchTask,
    #[error("the task has no webhook with that id")]
    NoSuchWebhook,
    #[error("{0}")]
    BadArguments(String),
    #[error("{} is not a gateway method, and has no `_agentId` or `_topic` in its params", crate::model::text::quoted(.0))]
    NoTarget(String),
    #[error("the task has ended or gone to another worker; stop working on it")]
    TooLate,
    #[error("the task has already ended")]
    AlreadyEnded,
    #[error("the task is not waiting for input")]
    NotWaiting(State),
    #[error("the task is not waiting for approval")]
    NotPending,
    #[error("this Idempotency-Key was used with a different request; give each request its own key")]
    KeyReused,
    #[error("{0}; try again later")]
    Busy(String),
    #[error("the gateway is stopping; try again shortly")]
    Stopping,
    #[error(transparent)]
    Card(CardError),
    #[error(transparent)]
    Deploy(#[from] DeployError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StoreError {
    /// The write did not follow the stored revision, or the task had already ended.
    #[error("the task was changed by another writer")]
    Conflict,
    /// The same call may work later. With NATS, the change may have been made all the same.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
}

impl From<CardError> for Error {
    fn from(error: CardError) -> Self {
        match error {
            CardError::Store(error) => Self::Store(error),
            CardError::Unusable(why) => Self::Invalid(why),
            other => Self::Card(other),
        }
    }
}
