//! The bus: JSON-RPC and CloudEvents, over HTTP and WebSocket. `docs/bus.md` describes it.

mod address;
mod call;
mod fault;
mod http;
mod inbox;
mod incoming;
mod methods;
mod native;
mod session;
mod socket;
mod sources;
mod topics;

use axum::http::Method;

pub use sources::run_sources;

use super::routes::Route;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::POST, "/a2a/rpc", http::post),
        Route::new(Method::OPTIONS, "/a2a/rpc", http::handshake),
        Route::new(Method::GET, "/a2a/events", topics::stream),
        Route::new(Method::GET, "/a2a/inbox/{agent}", inbox::poll),
        Route::new(Method::GET, "/a2a/ws", socket::upgrade),
    ]
}
