//! Which requests go through the proxy that `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY` name.

use std::net::IpAddr;
use std::sync::LazyLock;

use hyper::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use url::{Host, Url};

use super::{OutboundError, Reach, Result};
use crate::config::WebUrl;

/// The environment variables that hold a proxy's URL.
const ADDRESS_VARIABLES: [&str; 6] =
    ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "all_proxy", "https_proxy", "http_proxy"];

/// The HTTP client reads the variables with the same code, so the two agree.
static RULES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);

/// The environment variables that a child process needs to use the same proxies.
pub fn variables() -> impl Iterator<Item = &'static str> {
    ADDRESS_VARIABLES.into_iter().chain(["NO_PROXY", "no_proxy"])
}

/// The HTTP client would ignore a proxy that it can't read, and connect directly.
pub fn check_variables() -> Result<(), String> {
    for name in ADDRESS_VARIABLES {
        let value = std::env::var_os(name).unwrap_or_default();
        let rules = Matcher::builder().all(value.to_string_lossy().into_owned()).build();
        if !value.is_empty() && rules.intercept(&Uri::from_static("http://example.com")).is_none() {
            // Its value may hold a password.
            return Err(format!("{name} is not a proxy's URL; write it like http://proxy.example.com:3128"));
        }
    }
    Ok(())
}

pub(super) fn is_used_for(url: &Url) -> bool {
    // To a proxy, a loopback address means its own machine.
    if WebUrl(url.clone()).is_loopback() {
        return false;
    }
    let origin = url.origin().ascii_serialization().parse::<Uri>();
    origin.is_ok_and(|origin| RULES.intercept(&origin).is_some())
}

/// The proxy looks a name up itself, so the gateway's resolver can't keep the connection within reach.
pub(super) async fn check_name(url: &Url, reach: Reach) -> Result<()> {
    let Some(Host::Domain(name)) = url.host() else { return Ok(()) };
    // A name's owner could give the proxy another address than the gateway. Over TLS, the server there
    // would lack the name's certificate.
    if reach == Reach::Public && url.scheme() != "https" {
        return Err(OutboundError::Unchecked("it is not https"));
    }
    let found = tokio::net::lookup_host((name, 0)).await.into_iter().flatten();
    check_addresses(&Vec::from_iter(found.map(|address| address.ip())), reach)
}

fn check_addresses(addresses: &[IpAddr], reach: Reach) -> Result<()> {
    // Behind a proxy, outside names often don't resolve. The operator vouches for one written in full.
    if addresses.is_empty() && reach == Reach::Public {
        return Err(OutboundError::Unchecked("the gateway can't look up its name"));
    }
    // The proxy may pick any of them.
    let all_are_within_reach = addresses.iter().all(|address| reach.includes(*address));
    if all_are_within_reach { Ok(()) } else { Err(OutboundError::OutOfReach(reach)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn through_a_proxy_every_address_of_a_name_must_be_within_reach() {
        for (addresses, expected) in [
            ("8.8.8.8 2606:4700::1", [true, true]),
            ("8.8.8.8 10.0.0.1", [false, true]),
            ("8.8.8.8 169.254.0.1", [false, false]),
            ("", [false, true]),
        ] {
            let found = Vec::from_iter(addresses.split_whitespace().map(|text| text.parse().unwrap()));
            let allowed = [Reach::Public, Reach::Private].map(|reach| check_addresses(&found, reach).is_ok());
            assert_eq!(allowed, expected, "{addresses}");
        }
    }
}
