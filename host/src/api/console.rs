//! The console's files, which are built into the binary. They hold no data, so they are public.

use std::path::Path;

use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use include_dir::{Dir, include_dir};

use super::error::{HttpError, Result};
use super::routes::Route;
use crate::model::Digest;

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/console");

/// The Content Security Policy: no inline code, no other origins, and no strings parsed as HTML.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

pub fn routes() -> Vec<Route> {
    vec![Route::new(Method::GET, "/", file), Route::new(Method::GET, "/console/{*path}", file)]
}

async fn file(uri: Uri, request: HeaderMap) -> Result<Response> {
    let name = uri.path().strip_prefix("/console/").unwrap_or("index.html");
    let missing = || HttpError::new(StatusCode::NOT_FOUND, "the console has no such file; it starts at /");
    let bytes = FILES.get_file(name).ok_or_else(missing)?.contents();
    let media_type = match Path::new(name).extension().and_then(|extension| extension.to_str()) {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => return Err(missing()),
    };
    let tag = format!("\"{}\"", Digest::of(bytes));
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        // The browser revalidates each time, so that it never mixes two versions' files.
        (header::CACHE_CONTROL, "no-cache"),
        (header::ETAG, &tag),
    ];
    Ok(match request.get(header::IF_NONE_MATCH) {
        Some(known) if *known == tag => (StatusCode::NOT_MODIFIED, headers).into_response(),
        _ => (headers, bytes).into_response(),
    })
}
