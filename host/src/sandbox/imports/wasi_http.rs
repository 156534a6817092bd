//! `wasi:http`'s outgoing requests. Bodies stream through, so the host holds little of them.

use std::sync::Arc;

use futures_util::stream;
use http_body_util::{BodyExt, LengthLimitError, Limited, StreamBody};
use hyper::body::{Body, Frame};
use hyper::{Request, Response};
use tokio::time::{Instant, timeout_at};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::config::Size;
use crate::model::Level;
use crate::outbound::OutboundError;
use crate::sandbox::log::Log;
use crate::sandbox::program::Profile;
use crate::turn::{CallError, Context};

const MAX_WRITE: usize = 64 << 10;

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

fn limited(body: WasiBody, limit: Size) -> reqwest::Body {
    let body = Limited::new(body, limit.0).map_err(move |error| match error.is::<LengthLimitError>() {
        true => OutboundError::TooLarge(limit),
        false => OutboundError::Failed(error.to_string()),
    });
    reqwest::Body::wrap_stream(body.into_data_stream())
}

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
        let now = Instant::now();
        let timeout = self.profile.settings.limits.http_timeout.0;
        let requested = options.and_then(|options| options.first_byte_timeout);
        let first_byte = requested.map_or(timeout, |requested| requested.min(timeout));
        Box::new(async move {
            let response = timeout_at(now + first_byte, hooks.exchange(request, now + timeout)).await;
            Ok((
                response.map_err(|_| Error::HttpResponseTimeout)??,
                Box::new(async { Ok(()) }) as Pending<()>,
            ))
        })
    }
}

impl Hooks {
    async fn exchange(
        &self,
        request: Request<WasiBody>,
        deadline: Instant,
    ) -> Result<Response<WasiBody>, Error> {
        let context = self.context.as_ref().ok_or(Error::HttpRequestDenied)?;
        let limit = self.profile.settings.limits.http_size;
        let (head, body) = request.into_parts();
        let url = head.uri.to_string().parse().map_err(|_| Error::HttpRequestUriInvalid)?;
        let mut request = reqwest::Request::new(head.method, url);
        *request.headers_mut() = head.headers;
        *request.body_mut() = (!body.is_end_stream()).then(|| limited(body, limit));

        // The permit is held until the response's body has been read.
        let permit = self.profile.calls.clone().acquire_owned().await.ok();
        let response = context.http(request).await.map_err(|error| self.explain(error))?;
        Ok(Response::from(response).map(|body| {
            let frames = stream::try_unfold((body, 0, permit), move |(mut body, read, permit)| async move {
                let frame =
                    timeout_at(deadline, body.frame()).await.map_err(|_| Error::HttpResponseTimeout)?;
                let Some(frame) = frame.transpose().map_err(|_| Error::HttpResponseIncomplete)? else {
                    return Ok(None);
                };
                let read = read + Frame::data_ref(&frame).map_or(0, bytes::Bytes::len);
                if read > limit.0 {
                    return Err(Error::HttpResponseBodySize(Some(read as u64)));
                }
                Ok(Some((frame, (body, read, permit))))
            });
            StreamBody::new(frames).boxed_unsync()
        }))
    }

    /// WASI's denial carries no text, so the hint on how to allow the call goes to the log.
    fn explain(&self, error: CallError) -> Error {
        match error {
            CallError::Denied(why) => {
                self.log.line(Level::Warn, &why);
                Error::HttpRequestDenied
            }
            CallError::NotFound(why) | CallError::OverLimit(why) | CallError::Failed(why) => {
                Error::InternalError(Some(why))
            }
        }
    }
}
