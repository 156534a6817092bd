//! Ends a request in progress when its key or token stops being valid.

use std::convert::Infallible;

use axum::body::{Body, HttpBody};
use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;

use super::a2a::grpc;
use super::auth::AuthError;
use super::error::HttpError;

/// Cuts a request short once its sender is revoked: with a refusal while it waits, or else by ending
/// its stream. Every protocol's requests pass through here.
pub async fn until_revoked(
    mut revoked: BoxFuture<'static, AuthError>,
    handler: impl Future<Output = Result<Response, Infallible>>,
) -> Result<Response, Infallible> {
    let response = tokio::select! {
        biased;
        error = &mut revoked => return Ok(HttpError::from(error).into_response()),
        response = handler => response?,
    };
    if response.body().size_hint().exact().is_some() {
        return Ok(response);
    }
    let is_grpc = grpc::is_grpc(response.headers());
    let frames = move |body: Body| {
        stream::unfold(Some((body, revoked)), move |open| async move {
            let (mut body, mut revoked) = open?;
            tokio::select! {
                biased;
                error = &mut revoked => {
                    is_grpc.then(|| (Ok(Frame::trailers(grpc::trailers(error.into()))), None))
                }
                frame = body.frame() => Some((frame?, Some((body, revoked)))),
            }
        })
    };
    Ok(response.map(|body| Body::new(StreamBody::new(frames(body).fuse()))))
}
