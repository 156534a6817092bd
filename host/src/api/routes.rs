//! The way from a request to its handler.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::extract::FromRequestParts;
use axum::handler::Handler;
use axum::http::request::Parts;
use axum::http::{Method, Request, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, on};
use futures_util::future::{Either, ready};
use hyper::body::Incoming;
use tower::Service;

use super::error::Refusal;
use super::{Api, rest};
use crate::model::Caller;
use crate::model::text::quoted;

pub struct Route {
    pub path: &'static str,
    handler: MethodRouter<Arc<Api>>,
}

impl Route {
    pub fn new<T: 'static>(method: Method, path: &'static str, handler: impl Handler<T, Arc<Api>>) -> Self {
        let filter = MethodFilter::try_from(method).unwrap_or(MethodFilter::GET);
        Self { path, handler: on(filter, handler) }
    }
}

/// Every route that the gateway serves.
pub fn all() -> Vec<Route> {
    rest::routes()
}

/// Who sent the request.
pub struct Sender(pub Arc<Caller>);

impl FromRequestParts<Arc<Api>> for Sender {
    type Rejection = Refusal;

    async fn from_request_parts(_: &mut Parts, api: &Arc<Api>) -> Result<Self, Refusal> {
        Ok(Self(api.anonymous.clone()))
    }
}

pub struct Front {
    api: Arc<Api>,
    router: Router,
    /// The same routes with CORS, which only requests from a page need to pay for.
    for_pages: Router,
}

impl Front {
    pub fn new(api: Arc<Api>) -> Self {
        let router =
            all().into_iter().fold(Router::new(), |router, route| router.route(route.path, route.handler));
        let router =
            router.fallback(no_route).method_not_allowed_fallback(wrong_method).with_state(api.clone());
        Self { for_pages: router.clone().layer(api.origins.cors()), router, api }
    }

    pub fn handle(
        &self,
        request: Request<Incoming>,
    ) -> impl Future<Output = Result<Response, Infallible>> + use<> {
        if let Err(refusal) = self.api.origins.check(&request) {
            return Either::Left(ready(Ok(refusal.into_response())));
        }
        let router =
            if request.headers().contains_key(header::ORIGIN) { &self.for_pages } else { &self.router };
        Either::Right(router.clone().call(request))
    }
}

async fn no_route(uri: Uri) -> Refusal {
    let paths: Vec<_> = all().into_iter().map(|route| route.path).collect();
    let nearest = paths
        .into_iter()
        .min_by_key(|path| strsim::levenshtein(path, &quoted(uri.path())))
        .unwrap_or_default();
    Refusal::new(
        StatusCode::NOT_FOUND,
        format!("there is no route {}; the nearest is {nearest}", quoted(uri.path())),
    )
}

async fn wrong_method(method: Method) -> Refusal {
    let text =
        format!("this route does not take {}; the Allow header lists what it takes", quoted(method.as_str()));
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, text)
}
