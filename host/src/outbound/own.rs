//! Keeps agents' requests and callers' webhooks away from the gateway itself.
//!
//! The gateway's own address is refused before any connection. But a request can also arrive by way of
//! a proxy, a forwarded port or another node, so each carries a header that the gateway rejects.

use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::sync::OnceLock;

use reqwest::Response;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::{Host, Url};

use super::{OutboundError, Result, proxy};
use crate::model::Digest;

const VIA: HeaderName = HeaderName::from_static("skep-via");
/// Set on the response to a rejected request, so that the sender can say what went wrong.
const REFUSED: HeaderName = HeaderName::from_static("skep-refused");

static OWN: OnceLock<OwnGateway> = OnceLock::new();

pub struct OwnGateway {
    listener: SocketAddr,
    public_url: Option<Url>,
    marker: HeaderValue,
}

impl OwnGateway {
    /// Call it before any agent can run. The nodes of a cluster give the same `identity`.
    pub fn declare(listener: SocketAddr, public_url: Option<Url>, identity: &str) -> anyhow::Result<()> {
        let marker = HeaderValue::from_str(&hex::encode(&Digest::of(identity.as_bytes()).0[..12]))?;
        OWN.get_or_init(|| Self { listener, public_url, marker });
        Ok(())
    }

    /// Returns the header to reject the request with, if an agent or a webhook of this gateway sent it.
    pub fn refusal_for(request: &HeaderMap) -> Option<(HeaderName, HeaderValue)> {
        let marker = &OWN.get()?.marker;
        request.get_all(VIA).iter().any(|sent| sent == marker).then(|| (REFUSED, marker.clone()))
    }

    /// The path within the gateway that `url` leads to, if it is known to be one of the gateway's
    /// addresses. A request's `Host` proves nothing, and `localhost` means this gateway only to
    /// clients on the same machine.
    pub fn path_of(url: &Url) -> Option<String> {
        let own = OWN.get()?;
        let is_listener = match url.host()? {
            Host::Domain(name) => name == "localhost" && own.listener.ip().is_loopback(),
            Host::Ipv4(address) => own.listener.ip() == address,
            Host::Ipv6(address) => own.listener.ip() == address,
        };
        let is_direct = is_listener && url.port_or_known_default() == Some(own.listener.port());
        // Behind a proxy, callers on other machines arrive on loopback too.
        let direct = (is_direct && own.public_url.is_none()).then(|| url.path());
        own.under_public_url(url).or(direct).map(Into::into)
    }

    /// The rest of the path, if `url` begins with the gateway's public one.
    fn under_public_url<'a>(&self, url: &'a Url) -> Option<&'a str> {
        let own = self.public_url.as_ref().filter(|own| own.origin() == url.origin())?;
        let rest = url.path().strip_prefix(own.path().trim_end_matches('/'));
        rest.filter(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

/// Whether a connection to `address` ends at a listener on `own`. `is_local` knows the machine's addresses.
fn leads_to(own: IpAddr, address: IpAddr, is_local: impl Fn(IpAddr) -> bool) -> bool {
    let own = own.to_canonical();
    let address = address.to_canonical();
    // To connect to the unspecified address is to connect to this machine.
    address == own || address.is_unspecified() || (own.is_unspecified() && is_local(address))
}

pub async fn check_not_own(url: &Url) -> Result<()> {
    let Some(own) = OWN.get() else { return Ok(()) };
    if own.under_public_url(url).is_some() {
        return Err(OutboundError::OwnGateway);
    }
    if url.port_or_known_default() != Some(own.listener.port()) {
        return Ok(());
    }
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let found = tokio::net::lookup_host((host, 0)).await;
    let found = found.map(|found| Vec::from_iter(found.map(|address| address.ip())));
    // Only an address of this machine can be bound. Nothing is sent.
    let is_local = |address: IpAddr| UdpSocket::bind((address, 0)).is_ok();
    check_lookup(found, proxy::is_used_for(url), |address| leads_to(own.listener.ip(), address, is_local))
}

fn check_lookup(
    found: io::Result<Vec<IpAddr>>,
    is_proxied: bool,
    is_own: impl Fn(IpAddr) -> bool,
) -> Result<()> {
    match found {
        Ok(addresses) if addresses.iter().any(|address| is_own(*address)) => Err(OutboundError::OwnGateway),
        Ok(_) => Ok(()),
        // Often only the proxy can look up outside names. If one leads here, the request's header stops it.
        Err(_) if is_proxied => Ok(()),
        Err(error) => Err(OutboundError::Unreachable(format!("can't look up its host: {error}"))),
    }
}

/// For every request whose URL an agent or a caller chose.
pub async fn keep_from_own_gateway(url: &Url, headers: &mut HeaderMap) -> Result<()> {
    if let Some(own) = OWN.get() {
        headers.insert(VIA, own.marker.clone());
    }
    check_not_own(url).await
}

pub(super) fn is_refusal(response: &Response) -> bool {
    OWN.get().is_some_and(|own| response.headers().get(REFUSED) == Some(&own.marker))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listener_is_found_under_each_of_its_addresses_and_no_other() {
        let is_local = |address: IpAddr| address.is_loopback() || address.to_string() == "192.0.2.1";
        for (listener, own, others) in [
            ("127.0.0.1", "127.0.0.1 ::ffff:127.0.0.1 0.0.0.0 ::", "127.0.0.2 192.0.2.1"),
            ("0.0.0.0", "127.0.0.2 192.0.2.1 ::ffff:192.0.2.1 0.0.0.0", "192.0.2.2"),
            ("::", "::1 127.0.0.1 192.0.2.1", "192.0.2.2 2001:db8::1"),
        ] {
            let is_own =
                |address: &str| leads_to(listener.parse().unwrap(), address.parse().unwrap(), is_local);
            assert!(own.split(' ').all(is_own) && !others.split(' ').any(is_own), "{listener}");
        }
    }

    #[test]
    fn a_name_that_does_not_resolve_is_left_to_the_proxy() {
        let is_own = |address: IpAddr| address.is_loopback();
        let unknown = || Err(io::Error::other("no such name"));
        assert!(check_lookup(unknown(), true, is_own).is_ok());
        assert!(matches!(check_lookup(unknown(), false, is_own), Err(OutboundError::Unreachable(_))));
        let (other, own) = (IpAddr::from([192, 0, 2, 1]), IpAddr::from([127, 0, 0, 1]));
        for is_proxied in [true, false] {
            assert!(check_lookup(Ok(vec![other]), is_proxied, is_own).is_ok());
            let refused = check_lookup(Ok(vec![other, own]), is_proxied, is_own);
            assert!(matches!(refused, Err(OutboundError::OwnGateway)));
        }
    }
}
