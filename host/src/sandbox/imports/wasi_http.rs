//! `wasi:http`'s outgoing requests. A request is sent once its body is whole, since the journal must
//! know all of it first. The response's body streams.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body, Frame};
use hyper::{Request, Response};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::model::Level;
use crate::sandbox::log::Log;
use crate::sandbox::program::Profile;
use crate::turn::{CallError, CallNumber, Context, HttpResponse, Lease};

const MAX_WRITE: usize = 64 << 10;

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

#[derive(Clone)]
pub struct Hooks {
    pub profile: Arc<Profile>,
    pub log: Arc<Log>,
    pub context: Option<Arc<dyn Context>>,
}

impl WasiHttpHooks for Hooks {
    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        MAX_WRITE
    }

    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Pending<()>,
    ) -> Pending<(Response<WasiBody>, Pending<()>)> {
        let hooks = self.clone();
        // Here, in the guest's own order, and not whenever the future runs.
        let call = self.context.as_ref().map(|context| (context.clone(), context.next_call()));
        let first_byte = options.and_then(|options| options.first_byte_timeout);
        Box::new(async move {
            let (context, call) = call.ok_or(Error::HttpRequestDenied)?;
            let response = hooks.exchange(context, call, request, first_byte).await?;
            Ok((response, Box::new(async { Ok(()) }) as Pending<()>))
        })
    }
}

impl Hooks {
    async fn exchange(
        &self,
        context: Arc<dyn Context>,
        call: CallNumber,
        request: Request<WasiBody>,
        first_byte: Option<Duration>,
    ) -> Result<Response<WasiBody>, Error> {
        let (head, body) = request.into_parts();
        let mut lease = context.lease();
        let reading =
            tokio::time::timeout(self.profile.settings.limits.http_timeout.0, self.read(body, &mut lease));
        let body = reading.await.map_err(|_| Error::HttpResponseTimeout)??;
        let url = head.uri.to_string().parse().map_err(|_| Error::HttpRequestUriInvalid)?;
        let mut request = reqwest::Request::new(head.method, url);
        *request.headers_mut() = head.headers;
        *request.body_mut() = body.map(Into::into);

        let sent = context.http(call, request, first_byte).await;
        let HttpResponse { head, body } = sent.map_err(|error| self.explain(error))?;
        let frames = body.map(|chunk| {
            chunk.map(Frame::data).map_err(|error| match error {
                CallError::OverLimit(_) => Error::HttpResponseBodySize(None),
                CallError::TimedOut(_) => Error::HttpResponseTimeout,
                _ => Error::HttpResponseIncomplete,
            })
        });
        let mut response = Response::builder().status(head.status);
        for (name, value) in head.headers {
            response = response.header(name, &*value.0);
        }
        response.body(StreamBody::new(frames).boxed_unsync()).map_err(|_| Error::HttpProtocolError)
    }

    /// One that is too large is still read to its end, so that the guest's writes fail at no point that
    /// depends on timing.
    async fn read(&self, mut body: WasiBody, lease: &mut Lease) -> Result<Option<Vec<u8>>, Error> {
        if body.is_end_stream() {
            return Ok(None);
        }
        let limit = self.profile.settings.limits.http_size;
        let mut bytes = Vec::new();
        let mut size = 0;
        while let Some(frame) = body.frame().await {
            let chunk = frame?.into_data().unwrap_or_default();
            size += chunk.len();
            if size <= limit.0 {
                lease.charge(chunk.len()).map_err(|failure| Error::InternalError(Some(failure.text)))?;
                bytes.extend_from_slice(&chunk);
            }
        }
        if size > limit.0 {
            let text = format!(
                "the request's body is larger than {limit}; `limits.http_size` in the agent's settings allows more"
            );
            return Err(Error::InternalError(Some(text)));
        }
        Ok(Some(bytes))
    }

    /// WASI's denial carries no text, so the hint on how to allow the call goes to the log.
    fn explain(&self, error: CallError) -> Error {
        match error {
            CallError::Denied(why) => {
                self.log.line(Level::Warn, &why);
                Error::HttpRequestDenied
            }
            CallError::TimedOut(_) => Error::HttpResponseTimeout,
            CallError::NotFound(why) | CallError::OverLimit(why) | CallError::Failed(why) => {
                Error::InternalError(Some(why))
            }
        }
    }
}
