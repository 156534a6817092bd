//! OAuth's protected-resource metadata, by which a client finds who issues tokens.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::Response;
use serde_json::json;

use crate::api::Api;
use crate::api::error::{HttpError, Result, json_text};

const PATH: &str = "/.well-known/oauth-protected-resource";

pub async fn metadata(State(api): State<Arc<Api>>, headers: HeaderMap, uri: Uri) -> Result {
    let missing = || {
        HttpError::new(
            StatusCode::NOT_FOUND,
            "this gateway takes no OAuth tokens; [auth.jwt] in skep.toml sets that up",
        )
    };
    let resource = format!("{}{}", api.own_url(&headers, &uri), uri.path().trim_start_matches(PATH));
    let servers = [api.auth.issuer().ok_or_else(missing)?];
    let mut metadata = json!({ "resource": resource, "authorization_servers": servers, "bearer_methods_supported": ["header"] });
    if let scopes @ [_, ..] = api.auth.scopes().as_slice() {
        metadata["scopes_supported"] = scopes.into();
    }
    Ok(json_text(StatusCode::OK, metadata.to_string()))
}

/// Adds the metadata's address to a 401.
pub fn point_to_metadata(api: &Api, headers: &HeaderMap, uri: &Uri, response: &mut Response) {
    let is_plain = |path: &&str| path.ends_with("/mcp") && !path.contains(['"', '\\']);
    let url = format!(
        "{}{PATH}{}",
        api.own_url(headers, uri),
        Some(uri.path()).filter(is_plain).unwrap_or_default()
    );
    let scopes = api.auth.scopes().join(" ");
    let scope = if scopes.is_empty() { scopes } else { format!(r#", scope="{scopes}""#) };
    if let Some(challenge) = response.headers_mut().get_mut(header::WWW_AUTHENTICATE)
        && api.auth.issuer().is_some()
        && let Ok(with_metadata) = format!(r#"Bearer realm="skep", resource_metadata="{url}"{scope}"#).parse()
    {
        *challenge = with_metadata;
    }
}
