//! MCP, in the 2026-07-28 style and the older `initialize` one, with no sessions. `docs/mcp.md`
//! describes it.

mod batch;
mod cancel;
mod catalog;
mod declare;
mod fault;
mod headers;
mod http;
mod listen;
mod oauth;
mod offers;
mod operation;
mod reply;
mod run;
mod server;
mod stdio;
mod structured;
mod tools;
mod uri;

use axum::http::Method;

pub use fault::HEADER_MISMATCH;
pub use headers::{SESSION, headers_for};
pub use oauth::point_to_metadata;
pub use operation::{has_method, is_list_method};
pub use server::Server;
pub use stdio::{Transport, serve_stdio};

use super::routes::Route;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::POST, "/mcp", http::post),
        Route::new(Method::GET, "/mcp", http::get),
        Route::new(Method::POST, "/agents/{agent}/mcp", http::post),
        Route::new(Method::GET, "/agents/{agent}/mcp", http::get),
        Route::new(Method::GET, "/.well-known/oauth-protected-resource", oauth::metadata),
        Route::new(Method::GET, "/.well-known/oauth-protected-resource/{*path}", oauth::metadata),
    ]
}
