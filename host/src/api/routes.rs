//! Routes a request to its handler, after the origin and authentication checks.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::handler::Handler;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, Request, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, on};
use futures_util::TryFutureExt;
use tower::{Layer, Service, service_fn};
use tower_http::cors::CorsLayer;

use super::a2a::grpc;
use super::auth::AuthError;
use super::error::HttpError;
use super::revoked::until_revoked;
use super::{Api, a2a, console, mcp, operate, rest, rpc};
use crate::large::HeldBody;
use crate::model::text::quoted;
use crate::model::{Caller, Trace};
use crate::outbound::OwnGateway;

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    handler: MethodRouter<Arc<Api>>,
}

impl Route {
    pub fn new<T: 'static>(method: Method, path: &'static str, handler: impl Handler<T, Arc<Api>>) -> Self {
        let filter = MethodFilter::try_from(method.clone()).unwrap_or(MethodFilter::GET);
        Self { method, path, handler: on(filter, handler) }
    }
}

/// Every route that the gateway serves.
pub fn all() -> Vec<Route> {
    [rest::routes(), rpc::routes(), a2a::routes(), mcp::routes(), operate::routes(), console::routes()]
        .into_iter()
        .flatten()
        .collect()
}

/// The paths that answer without credentials. Every other needs them, whatever its handler does.
fn is_public(method: &Method, path: &str) -> bool {
    let under_agent =
        path.strip_prefix("/agents/").and_then(|rest| rest.find('/').map(|slash| &rest[slash..]));
    matches!(path, "/" | "/a2a/health" | "/a2a/health/live" | "/a2a/health/ready")
        || (method == Method::OPTIONS && path == "/a2a/rpc")
        || path.starts_with("/console/")
        || under_agent.unwrap_or(path).starts_with("/.well-known/")
}

/// Who sent the request.
pub struct Sender(pub Arc<Caller>);

impl FromRequestParts<Arc<Api>> for Sender {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, _: &Arc<Api>) -> Result<Self, HttpError> {
        let auth_error = parts.extensions.remove().unwrap_or(AuthError::Missing);
        parts.extensions.remove().map(Self).ok_or_else(|| auth_error.into())
    }
}

pub struct HttpService {
    pub api: Arc<Api>,
    router: Router,
    cors: CorsLayer,
}

impl HttpService {
    pub fn new(api: Arc<Api>) -> Self {
        let mut router = Router::new();
        for route in all() {
            router = router.route(route.path, route.handler);
        }
        let router =
            router.fallback(no_route).method_not_allowed_fallback(wrong_method).with_state(api.clone());
        Self { cors: api.origins.cors(), router, api }
    }

    pub fn handle(&self, request: Request<Body>) -> impl Future<Output = Result<Response, Infallible>> {
        let is_grpc = grpc::is_grpc(request.headers());
        self.admitted(request).map_ok(move |response| {
            self.api.gateway.count_response(response.status());
            let response = if is_grpc { grpc::with_status(response) } else { response };
            if !HeldBody::is_needed_for(response.body()) {
                return response;
            }
            let outgoing = self.api.gateway.outgoing().clone();
            response.map(|body| Body::new(HeldBody::new(body, outgoing).reading_ahead(is_grpc)))
        })
    }

    async fn admitted(&self, request: Request<Body>) -> Result<Response, Infallible> {
        if let Err(refusal) = self.api.origins.check(&request, self.api.auth.is_on()) {
            return Ok(refusal.into_response());
        }
        if let Some(header) = OwnGateway::refusal_for(request.headers()) {
            let text = "a gateway takes no requests from its own agents or webhooks";
            return Ok(([header], HttpError::new(StatusCode::FORBIDDEN, text)).into_response());
        }
        // Only requests from a browser go through the CORS layer, which spares others its cost. It comes
        // before auth, since a preflight has no credentials.
        if super::origin::of_page(request.headers()).is_some() {
            return Box::pin(
                self.cors.layer(service_fn(|request| self.authenticated(request))).call(request),
            )
            .await;
        }
        self.authenticated(request).await
    }

    async fn authenticated(&self, mut request: Request<Body>) -> Result<Response, Infallible> {
        if let Some(uri) = super::path::normalized(request.uri()) {
            *request.uri_mut() = uri;
        }
        let revocation = self.api.auth.revocation(request.headers());
        match self.api.auth.identify(request.headers()).await {
            Ok(caller)
                if caller.is_confined
                    && !["/agents/", grpc::PREFIX].iter().any(|it| request.uri().path().starts_with(it))
                    && !is_public(request.method(), request.uri().path()) =>
            {
                let text =
                    "the token is for one agent's address, under /agents/NAME; get one for the whole gateway";
                Ok(HttpError::new(StatusCode::FORBIDDEN, text).into_response())
            }
            Ok(mut caller) => {
                if let Some(trace) = Trace::read(|name| request.headers().get(name)?.to_str().ok()) {
                    Arc::make_mut(&mut caller).trace = Some(trace);
                }
                request.extensions_mut().insert(caller.clone());
                until_revoked(Box::pin(revocation.wait(caller)), self.router.clone().call(request)).await
            }
            Err(error) if is_public(request.method(), request.uri().path()) => {
                request.extensions_mut().insert(error);
                self.router.clone().call(request).await
            }
            Err(error) => {
                let mut response = HttpError::from(error).into_response();
                mcp::point_to_metadata(&self.api, request.headers(), request.uri(), &mut response);
                Ok(response)
            }
        }
    }
}

async fn no_route(uri: Uri, headers: HeaderMap) -> HttpError {
    if grpc::is_grpc(&headers) {
        let text = format!("the only gRPC service here is {}", grpc::PREFIX.trim_matches('/'));
        return HttpError::new(StatusCode::NOT_IMPLEMENTED, text);
    }
    let paths: Vec<_> = all().into_iter().map(|route| route.path).collect();
    let nearest = paths
        .into_iter()
        .min_by_key(|path| strsim::levenshtein(path, &quoted(uri.path())))
        .unwrap_or_default();
    HttpError::new(
        StatusCode::NOT_FOUND,
        format!("there is no route {}; the nearest is {nearest}", quoted(uri.path())),
    )
}

async fn wrong_method(method: Method) -> HttpError {
    let text =
        format!("this route does not take {}; the Allow header lists what it takes", quoted(method.as_str()));
    HttpError::new(StatusCode::METHOD_NOT_ALLOWED, text)
}
