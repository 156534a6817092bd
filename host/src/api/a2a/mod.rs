//! A2A 1.0 over JSON-RPC, HTTP+JSON and gRPC, and 0.3 over JSON-RPC. `docs/a2a.md` describes it.

mod card;
mod error;
pub mod grpc;
mod http;
mod incoming;
mod json;
mod operations;
mod rpc;

use axum::http::Method;

use super::routes::Route;

pub fn routes() -> Vec<Route> {
    let mut routes = vec![
        Route::new(Method::GET, "/.well-known/agent-card.json", card::of_default_agent),
        Route::new(Method::GET, "/agents/{agent}/.well-known/agent-card.json", card::of_agent),
        Route::new(Method::POST, "/agents/{agent}", rpc::post),
        grpc::route(),
    ];
    routes.extend(http::routes());
    routes
}
