//! skep, an agent gateway. `docs/architecture.md` is the map of these modules.

mod api;
mod bus;
pub mod cli;
mod cluster;
mod config;
mod directory;
mod gateway;
mod model;
mod outbound;
mod sandbox;
mod store;
#[cfg(test)]
mod testing;
mod wire;

/// The method and path of every route, for the test that holds each against every role.
pub fn routes() -> Vec<(hyper::Method, &'static str)> {
    api::all_routes().into_iter().map(|route| (route.method, route.path)).collect()
}
