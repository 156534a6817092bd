//! Why an agent could not be registered, deployed or removed.

use std::io;

use super::StoreError;
use crate::config::Size;

#[derive(Debug, thiserror::Error)]
pub enum CardError {
    #[error("the name {0} is taken; choose another agent id")]
    Taken(String),
    #[error("{0}")]
    Unusable(String),
    #[error("{0} is not a remote agent; a wasm agent comes and goes with its file in the agents folder")]
    IsWasm(String),
    #[error("no agent is registered as {0}; POST its card to /a2a/cards/card/ORG/UNIT/AGENT first")]
    Unknown(String),
    #[error("the gateway holds its limit of {0} cards or 64MiB of them; delete some first")]
    Full(usize),
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Debug, thiserror::Error)]
pub enum DeployError {
    #[error("{0}")]
    Unusable(String),
    #[error("the file is larger than {0}; build it in release mode, or raise `limits.wasm` in skep.toml")]
    TooLarge(Size),
    #[error(
        "with this file, the agents that you own would pass {0}; remove some, or raise `limits.deployed` in skep.toml"
    )]
    OverQuota(Size),
    #[error("{0}")]
    Conflict(String),
    #[error("there is no wasm agent {0}")]
    Unknown(String),
    #[error("{0}; try again later")]
    Busy(String),
    #[error("can't change the agents folder: {}; the gateway needs room and the right to write there", .0.kind())]
    Folder(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}
