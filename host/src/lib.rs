//! skep, an agent gateway. `docs/architecture.md` is the map of these modules.

mod access;
mod api;
mod bus;
pub mod cli;
mod cluster;
mod config;
mod delivery;
mod directory;
mod error;
mod executor;
mod gateway;
mod large;
mod metrics;
mod model;
mod outbound;
mod sandbox;
mod store;
mod tasks;
#[cfg(test)]
mod testing;
mod turn;
mod wire;

/// The method and path of every route, for the test that holds each against every role.
pub fn routes() -> Vec<(hyper::Method, &'static str)> {
    api::all_routes().into_iter().map(|route| (route.method, route.path)).collect()
}
