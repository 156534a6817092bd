//! The one policy for an agent's HTTP requests, whichever interface makes them.

use hyper::header::{self, HeaderName};
use reqwest::{Method, Request, Response};

use super::TurnContext;
use super::recorder::OpenCall;
use crate::model::text::quoted;
use crate::outbound::{self, OutboundError, Reach};
use crate::turn::{CallError, CallResult};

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

impl TurnContext {
    /// Sends the request once its start is stored.
    pub(super) async fn send_request(
        &self,
        open: &mut OpenCall,
        mut request: Request,
    ) -> CallResult<Response> {
        let reach = self.check_request(&request)?;
        self.set_headers(&mut request)?;
        self.before_effect(open).await?;
        let url = request.url().clone();
        let sent = async {
            outbound::keep_from_own_gateway(&url, request.headers_mut()).await?;
            outbound::send(request, reach).await
        };
        sent.await.map_err(|error| self.explain(error, &url.origin().ascii_serialization()))
    }

    /// Gives the addresses that the agent's grant lets the request reach.
    fn check_request(&self, request: &Request) -> CallResult<Reach> {
        let url = request.url();
        if !matches!(url.scheme(), "http" | "https") {
            return Err(CallError::Denied(format!("{} is not an http or https URL", quoted(url.as_str()))));
        }
        let Some(reach) = Reach::granted(&self.agent.settings().allow.http, url) else {
            let origin = url.origin().ascii_serialization();
            let hint = self.hint("http", &origin);
            return Err(CallError::Denied(format!("{} may not call {origin}; {hint}", self.agent.name())));
        };
        // One opens a raw socket, and the other sends the secrets back.
        let is_method = |method: &Method| method.as_str().eq_ignore_ascii_case(request.method().as_str());
        if [Method::CONNECT, Method::TRACE].iter().any(is_method) {
            return Err(CallError::Denied("no grant allows the methods CONNECT and TRACE".into()));
        }
        let fields: usize =
            request.headers().iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
        if url.as_str().len() + fields > CallError::MAX_HEAD {
            return Err(CallError::head_too_large());
        }
        Ok(reach)
    }

    fn set_headers(&self, request: &mut Request) -> CallResult<()> {
        let url = request.url().clone();
        let headers = request.headers_mut();
        for name in &RESERVED {
            headers.remove(name);
        }
        for secret in self.agent.settings().secrets.iter().filter(|secret| secret.origin.matches(&url)) {
            let value = secret.read().map_err(CallError::Failed)?;
            headers.insert(&secret.header, outbound::secret_header(&value)?);
        }
        outbound::inject_trace(self.trace().as_ref(), headers);
        Ok(())
    }

    fn explain(&self, error: OutboundError, origin: &str) -> CallError {
        match error {
            OutboundError::OwnGateway => CallError::Denied(format!(
                "{origin} leads to this gateway itself, which no grant reaches; call other agents through `mesh`"
            )),
            OutboundError::OutOfReach(Reach::Public) => CallError::Denied(format!(
                "{origin} is not at a public address, and a wildcard reaches no other; {}",
                self.hint("http", origin)
            )),
            OutboundError::OutOfReach(_) => {
                CallError::Denied(format!("{origin} is at a link-local address, which no grant reaches"))
            }
            OutboundError::Unchecked(_) => CallError::Denied(format!(
                "a wildcard can't reach {origin}: {error}; {}",
                self.hint("http", origin)
            )),
            OutboundError::TooLarge(limit) => CallError::OverLimit(format!(
                "the request's body is larger than {limit}; `limits.http_size` in the agent's settings allows more"
            )),
            other => CallError::Failed(format!("the request to {origin} failed: {other}")),
        }
    }
}
