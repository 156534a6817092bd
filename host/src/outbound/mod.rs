//! The gateway's own HTTP requests. None follows a redirect.

mod address;
pub mod llm;
mod own;
pub mod proxy;
pub mod traces;

use std::error::Error;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Client, Method, Request, RequestBuilder, Response};
use url::{Host, Url};

pub use address::Reach;
pub use own::{OwnGateway, check_not_own, keep_from_own_gateway};

use crate::config::{SecretSource, Size, Span, WebServer};
use crate::model::Trace;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const IDLE_CONNECTIONS_PER_HOST: usize = 64;
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, thiserror::Error)]
pub enum OutboundError {
    #[error("its address is {}", match .0 { Reach::Public => "not public", Reach::Private => "link-local" })]
    OutOfReach(Reach),
    #[error(
        "{0}, so through the proxy it may lead to a private address; grant its origin in full, with no `*`"
    )]
    Unchecked(&'static str),
    #[error("it leads to this gateway itself, which no setting allows")]
    OwnGateway,
    /// No connection was made, so nothing was sent.
    #[error("{0}")]
    Unreachable(String),
    #[error("the reply is larger than {0}")]
    TooLarge(Size),
    #[error("there was no whole reply within {0}")]
    TooSlow(Span),
    #[error("{0}")]
    Failed(String),
}

pub type Result<T, E = OutboundError> = std::result::Result<T, E>;

impl From<reqwest::Error> for OutboundError {
    /// Leaves out the URL, which may hold a secret.
    fn from(error: reqwest::Error) -> Self {
        let kind = if error.is_connect() { Self::Unreachable } else { Self::Failed };
        let error = anyhow::Error::from(error.without_url());
        let ours = error.chain().find_map(|cause| cause.downcast_ref::<Self>());
        ours.cloned().unwrap_or_else(|| kind(format!("{error:#}")))
    }
}

/// The client connects to what this returns, so DNS rebinding can't get around the check.
impl Resolve for Reach {
    fn resolve(&self, name: Name) -> Resolving {
        let reach = *self;
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str().to_owned(), 0)).await?;
            let allowed: Vec<_> = found.filter(|address| reach.includes(address.ip())).collect();
            if allowed.is_empty() {
                return Err(Box::new(OutboundError::OutOfReach(reach)) as Box<dyn Error + Send + Sync>);
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}

/// Refuses what the resolver would not get to see: an address, or a name that goes to the proxy.
pub async fn check_reach(url: &Url, reach: Reach) -> Result<()> {
    check_literal(url, reach)?;
    if proxy::is_used_for(url) { proxy::check_name(url, reach).await } else { Ok(()) }
}

/// The client that may send to `url`.
pub async fn client_for(url: &Url, reach: Reach) -> Result<&'static Client> {
    check_reach(url, reach).await?;
    client((!proxy::is_used_for(url)).then_some(reach))
}

/// The client that connects directly within `direct_reach`, or for `None`, through the proxy. Each has its
/// own pool, or a wildcard grant could reuse a private connection that an exact grant had opened.
///
/// Made at first use, since loading the system's certificates takes time and memory.
fn client(direct_reach: Option<Reach>) -> Result<&'static Client> {
    static DIRECT: [OnceLock<Result<Client>>; 2] = [const { OnceLock::new() }; 2];
    static PROXIED: OnceLock<Result<Client>> = OnceLock::new();
    let builder = || {
        let builder = Client::builder()
            .user_agent(concat!("skep/", env!("CARGO_PKG_VERSION")))
            .redirect(Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_max_idle_per_host(IDLE_CONNECTIONS_PER_HOST)
            .pool_idle_timeout(IDLE_TIMEOUT);
        match direct_reach {
            Some(reach) => builder.no_proxy().dns_resolver(Arc::new(reach)),
            None => builder,
        }
    };
    let without_certificates = |_| {
        tracing::warn!(
            "the system has no CA certificates, so https requests will fail; install ca-certificates"
        );
        builder().tls_certs_only([]).build()
    };
    let build = || Ok(builder().build().or_else(without_certificates)?);
    let slot = direct_reach.map_or(&PROXIED, |reach| &DIRECT[reach as usize]);
    slot.get_or_init(build).as_ref().map_err(Clone::clone)
}

fn check_literal(url: &Url, reach: Reach) -> Result<()> {
    let address: IpAddr = match url.host() {
        Some(Host::Ipv4(address)) => address.into(),
        Some(Host::Ipv6(address)) => address.into(),
        _ => return Ok(()),
    };
    if reach.includes(address) { Ok(()) } else { Err(OutboundError::OutOfReach(reach)) }
}

pub fn secret_header(text: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::from_bytes(text.as_bytes())
        .map_err(|_| OutboundError::Failed("the secret has characters that a header can't hold".into()))?;
    value.set_sensitive(true);
    Ok(value)
}

pub fn add_bearer_token(key: Option<SecretSource<'_>>, headers: &mut HeaderMap) -> Result<()> {
    if let Some(key) = key {
        let key = key.read().map_err(OutboundError::Failed)?;
        headers.insert(AUTHORIZATION, secret_header(&format!("Bearer {key}"))?);
    }
    Ok(())
}

/// The headers for every request to an outside server.
pub async fn headers_for(server: &WebServer) -> Result<HeaderMap> {
    let mut headers = server.headers.clone();
    add_bearer_token(server.key(), &mut headers)?;
    keep_from_own_gateway(&server.url.0, &mut headers).await?;
    Ok(headers)
}

/// Adds the trace context's headers to a request, unless it has a `traceparent` already.
pub fn inject_trace(trace: Option<&Trace>, headers: &mut HeaderMap) {
    let Some(trace) = trace else { return };
    if headers.contains_key("traceparent") {
        return;
    }
    for (name, value) in trace.fields() {
        if let Ok(value) = HeaderValue::from_str(value) {
            headers.insert(name, value);
        }
    }
}

pub async fn send(request: Request, reach: Reach) -> Result<Response> {
    let client = client_for(request.url(), reach).await?;
    let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let user = decoded(request.url().username());
    let password = request.url().password().map(decoded);
    let url_has_login = !user.is_empty() || password.is_some();
    let needs_basic_auth = url_has_login && !request.headers().contains_key(AUTHORIZATION);
    let mut builder = RequestBuilder::from_parts(client.clone(), request);
    if needs_basic_auth {
        builder = builder.basic_auth(user, password);
    }
    let response = builder.send().await?;
    if own::is_refusal(&response) { Err(OutboundError::OwnGateway) } else { Ok(response) }
}

pub async fn within<T, E: From<OutboundError>>(
    time: Span,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    tokio::time::timeout(time.0, call).await.map_err(|_| OutboundError::TooSlow(time))?
}

pub fn is_event_stream(response: &Response) -> bool {
    let media_type = response.headers().get(hyper::header::CONTENT_TYPE);
    media_type.is_some_and(|media_type| media_type.as_bytes().starts_with(b"text/event-stream"))
}

/// Reads a whole body. `hold` is called with each chunk's size before it is buffered, and may refuse it.
pub async fn read_body(
    mut response: Response,
    limit: Size,
    mut hold: impl FnMut(usize) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit.0 {
            return Err(OutboundError::TooLarge(limit));
        }
        hold(chunk.len())?;
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// Fetches a document from a URL that the operator wrote.
pub async fn get(url: &Url, limit: Size, time: Span) -> Result<Vec<u8>> {
    within(time, async {
        let response = send(Request::new(Method::GET, url.clone()), Reach::Private).await?;
        if !response.status().is_success() {
            return Err(OutboundError::Failed(format!("it answered {}", response.status())));
        }
        read_body(response, limit, |_| Ok(())).await
    })
    .await
}
