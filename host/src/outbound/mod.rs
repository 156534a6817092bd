//! The gateway's own HTTP requests.

use std::sync::OnceLock;
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use reqwest::redirect::Policy;
use url::Url;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct OutboundError(String);

impl From<reqwest::Error> for OutboundError {
    /// Leaves out the URL, which may hold a secret.
    fn from(error: reqwest::Error) -> Self {
        Self(format!("{:#}", anyhow::Error::from(error.without_url())))
    }
}

/// Made at first use, since loading the system's certificates takes time and memory.
fn client() -> Result<&'static reqwest::Client, OutboundError> {
    static CLIENT: OnceLock<Result<reqwest::Client, OutboundError>> = OnceLock::new();
    let build = || Ok(reqwest::Client::builder().redirect(Policy::none()).no_proxy().build()?);
    CLIENT.get_or_init(build).as_ref().map_err(Clone::clone)
}

/// Fetches a document from a URL that the operator wrote.
pub async fn get(url: &Url, max_size: usize, time: Duration) -> Result<bytes::Bytes, OutboundError> {
    let response = client()?.get(url.clone()).timeout(time).send().await?;
    if !response.status().is_success() {
        return Err(OutboundError(format!("it answered {}", response.status())));
    }
    let body = Limited::new(reqwest::Body::from(response), max_size).collect().await;
    Ok(body.map_err(|error| OutboundError(error.to_string()))?.to_bytes())
}
