//! Protects the gateway from web pages: from cross-origin requests, and from DNS rebinding to a
//! loopback address.

use axum::http::{HeaderMap, HeaderValue, Request, StatusCode, Uri, header, uri::Authority};
use tower_http::cors::{AllowHeaders, AllowMethods, AllowOrigin, CorsLayer};
use url::Url;

use super::error::{HttpError, Result};
use crate::config::{Settings, WebUrl};
use crate::model::text::quoted;

pub struct Policy {
    public_url: Option<Url>,
    cors_origins: Vec<String>,
    loopback: bool,
}

impl Policy {
    pub fn new(settings: &Settings, loopback: bool) -> Self {
        Self {
            public_url: settings.public_url.as_ref().map(|url| url.0.clone()),
            cors_origins: settings
                .cors_origins
                .iter()
                .map(|url| url.0.origin().ascii_serialization())
                .collect(),
            loopback,
        }
    }

    /// Whether only this machine can reach the gateway.
    pub fn is_local(&self) -> bool {
        self.loopback && self.public_url.clone().is_none_or(|url| WebUrl(url).is_loopback())
    }

    pub fn cors(&self) -> CorsLayer {
        let origins = self.cors_origins.iter().filter_map(|origin| HeaderValue::from_str(origin).ok());
        CorsLayer::new()
            .allow_origin(AllowOrigin::list(origins))
            .allow_methods(AllowMethods::mirror_request())
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers([
                header::RETRY_AFTER,
                header::WWW_AUTHENTICATE,
                header::HeaderName::from_static("mcp-session-id"),
            ])
    }

    pub fn check<B>(&self, request: &Request<B>, has_auth: bool) -> Result<()> {
        let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or("?"));
        let host = request.uri().authority().map(Authority::as_str).or_else(|| header(header::HOST));
        if let Some(host) = host.filter(|host| self.loopback && !has_auth && !self.is_own_host(host)) {
            let text = format!(
                "the Host {} is not this gateway's; set `public_url` in skep.toml to accept it",
                quoted(host)
            );
            return Err(HttpError::new(StatusCode::FORBIDDEN, text));
        }
        if let Some(origin) = of_page(request.headers()).filter(|origin| !self.allows_origin(origin, host)) {
            let text = format!(
                "pages on {} may not call this gateway; `cors_origins` in skep.toml allows them",
                quoted(origin)
            );
            return Err(HttpError::new(StatusCode::FORBIDDEN, text));
        }
        Ok(())
    }

    pub fn own_url(&self, headers: &HeaderMap, uri: &Uri, has_tls: bool) -> String {
        if let Some(url) = &self.public_url {
            return url.as_str().trim_end_matches('/').into();
        }
        let host = uri.authority().cloned().or_else(|| headers.get(header::HOST)?.as_bytes().try_into().ok());
        let is_secure = has_tls || headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
        format!(
            "http{}://{}",
            if is_secure { "s" } else { "" },
            host.as_ref().map_or("localhost", Authority::as_str)
        )
    }

    fn is_own_host(&self, host: &str) -> bool {
        let public = self.public_url.as_ref().and_then(Url::host_str);
        is_direct(host) || public.is_some_and(|public| public.eq_ignore_ascii_case(without_port(host)))
    }

    fn allows_origin(&self, origin: &str, host: Option<&str>) -> bool {
        let same = |allowed: &str| allowed.eq_ignore_ascii_case(origin);
        let authority = origin.strip_prefix("http://").or_else(|| origin.strip_prefix("https://"));
        host.zip(authority)
            .is_some_and(|(host, authority)| is_direct(host) && host.eq_ignore_ascii_case(authority))
            || self.public_url.as_ref().is_some_and(|url| same(&url.origin().ascii_serialization()))
            || self.cors_origins.iter().any(|allowed| same(allowed))
    }
}

/// The request's `Origin`, if a browser may have sent it. A browser's is `null` or has a scheme,
/// while a sender of webhooks gives its bare DNS name.
pub fn of_page(headers: &HeaderMap) -> Option<&str> {
    let origin = headers.get(header::ORIGIN)?.to_str().unwrap_or("?");
    let is_dns_name =
        origin.contains('.') && origin.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    (!is_dns_name).then_some(origin)
}

fn without_port(host: &str) -> &str {
    host.rsplit_once(':')
        .filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()))
        .map_or(host, |(name, _)| name)
}

/// Whether `host` is `localhost` or an IP address, which DNS rebinding can't forge.
fn is_direct(host: &str) -> bool {
    let name = without_port(host);
    name.eq_ignore_ascii_case("localhost")
        || name.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok()
}
