//! The one policy for an agent's HTTP requests, whichever interface makes them.

use std::sync::Arc;

use hyper::header::{self, HeaderName};
use reqwest::{Method, Request, Response};
use tokio::sync::OwnedSemaphorePermit;

use super::program::Profile;
use super::{Host, HostError, HostResult};
use crate::model::text::quoted;
use crate::outbound::{self, OutboundError, Reach};

/// An agent may have this many HTTP and model calls under way, or its `concurrency`. More wait.
pub const MIN_CALLS: usize = 256;
/// A request's URL and headers together.
pub const MAX_HEAD: usize = 64 << 10;

/// These say where a request goes or how it is framed, which is the host's to decide.
const RESERVED: [HeaderName; 8] = [
    header::HOST,
    header::CONNECTION,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
    header::TE,
    header::TRAILER,
    header::EXPECT,
    header::PROXY_AUTHORIZATION,
];

/// The response, and the call's place among its agent's, to be kept until the body is read.
pub async fn send(
    profile: &Profile,
    host: &Arc<dyn Host>,
    mut request: Request,
) -> HostResult<(Response, Option<OwnedSemaphorePermit>)> {
    let reach = prepare(profile, &mut request)?;
    outbound::carry(host.trace().as_ref(), request.headers_mut());
    let origin = request.url().origin().ascii_serialization();
    host.before_effect().await?;
    let place = profile.calls.clone().acquire_owned().await.ok();
    let sent = async {
        outbound::keep_from_own_gateway(&request.url().clone(), request.headers_mut()).await?;
        outbound::send(request, reach).await
    };
    let response = sent.await.map_err(|error| match error {
        OutboundError::OwnGateway => HostError::Denied(format!(
            "{origin} leads to this gateway itself, which no grant reaches; call other agents through `mesh`"
        )),
        OutboundError::OutOfReach(Reach::Public) => HostError::Denied(format!(
            "{origin} is not at a public address, and a wildcard reaches no other; {}",
            profile.grant("http", &origin)
        )),
        OutboundError::OutOfReach(_) => {
            HostError::Denied(format!("{origin} is at a link-local address, which no grant reaches"))
        }
        OutboundError::TooLarge(limit) => HostError::OverLimit(format!(
            "the request's body is larger than {limit}; `limits.http_size` in the agent's settings allows more"
        )),
        other => HostError::Failed(format!("the request to {origin} failed: {other}")),
    })?;
    Ok((response, place))
}

fn prepare(profile: &Profile, request: &mut Request) -> HostResult<Reach> {
    let url = request.url().clone();
    if !matches!(url.scheme(), "http" | "https") {
        return Err(HostError::Denied(format!("{} is not an http or https URL", quoted(url.as_str()))));
    }
    let reach = Reach::granted(&profile.settings.allow.http, &url).ok_or_else(|| {
        let origin = url.origin().ascii_serialization();
        HostError::Denied(format!(
            "{} may not call {origin}; {}",
            profile.name,
            profile.grant("http", &origin)
        ))
    })?;
    // One opens a raw socket, and the other sends the secrets back.
    if [Method::CONNECT, Method::TRACE]
        .iter()
        .any(|it| it.as_str().eq_ignore_ascii_case(request.method().as_str()))
    {
        return Err(HostError::Denied("no grant allows the methods CONNECT and TRACE".into()));
    }
    let headers = request.headers_mut();
    let fields: usize = headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
    if url.as_str().len() + fields > MAX_HEAD {
        return Err(head_too_large());
    }
    RESERVED.iter().for_each(|name| drop(headers.remove(name)));
    for secret in profile.settings.secrets.iter().filter(|secret| secret.origin.matches(&url)) {
        let value = secret.env.read().map_err(HostError::Failed)?;
        headers.insert(&secret.header, outbound::secret_header(&value)?);
    }
    Ok(reach)
}

pub fn head_too_large() -> HostError {
    HostError::OverLimit("a request may have 1,000 headers, and 64KiB of URL and headers, at most".into())
}

impl From<OutboundError> for HostError {
    fn from(error: OutboundError) -> Self {
        let setting = |key| format!("{error}; `limits.{key}` in the agent's settings allows more");
        match error {
            OutboundError::TooLarge(_) => Self::OverLimit(setting("http_size")),
            OutboundError::TooSlow(_) => Self::Failed(setting("http_timeout")),
            other => Self::Failed(other.to_string()),
        }
    }
}
