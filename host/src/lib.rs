//! skep, an agent gateway. `docs/architecture.md` is the map of these modules.

mod api;
pub mod cli;
mod config;
mod directory;
mod gateway;
mod model;
mod sandbox;
mod store;
#[cfg(test)]
mod testing;
mod wire;
