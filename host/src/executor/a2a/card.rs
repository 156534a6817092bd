//! An outside agent's card: what it offers, and where its requests go.

use reqwest::{Method, Request, StatusCode};
use serde::Deserialize;
use url::Url;

use super::client::VERSION_HEADER;
use crate::config::WebServer;
use crate::executor::outside::{CHECK_TIME, MAX_CARD, UNREACHABLE};
use crate::model::{A2aVersion, Card, Json};
use crate::outbound::{self, OutboundError, Reach};
use crate::wire;

const PATH: &str = ".well-known/agent-card.json";
/// The other fields say how to reach and sign in to the agent itself, which its callers here don't.
const PASSED_ON: [&str; 5] =
    ["provider", "iconUrl", "documentationUrl", "defaultInputModes", "defaultOutputModes"];

pub struct Interface {
    pub url: Url,
    pub version: A2aVersion,
    pub tenant: Option<String>,
    pub streams: bool,
}

/// An entry of 1.0's list, one of 0.3's, or a 0.3 card itself.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct InterfaceIn {
    url: String,
    #[serde(alias = "transport", alias = "preferredTransport")]
    protocol_binding: Option<String>,
    protocol_version: Option<String>,
    tenant: Option<String>,
}

pub async fn fetch(server: &WebServer) -> Result<Json, String> {
    let mut url = server.url.0.clone();
    if !url.path().ends_with(".json") {
        url.set_path(&format!("{}/{PATH}", url.path().trim_end_matches('/')));
    }
    let fetching = async {
        let mut request = Request::new(Method::GET, url);
        *request.headers_mut() = outbound::headers_for(server).await?;
        request.headers_mut().insert(VERSION_HEADER, reqwest::header::HeaderValue::from_static("1.0"));
        let response = outbound::send(request, Reach::Private).await?;
        Ok((response.status(), outbound::read_body(response, MAX_CARD, |_| Ok(())).await?))
    };
    let (status, body) = outbound::within(CHECK_TIME, fetching).await.map_err(|error| match error {
        OutboundError::Unreachable(why) => format!("{UNREACHABLE}: {why}"),
        error => format!("its card can't be fetched: {error}"),
    })?;
    if status != StatusCode::OK {
        return Err(format!("it answered {status} for its card; `url` is where {PATH} is found"));
    }
    let card = serde_json::from_slice(&body).ok().filter(Json::is_object);
    card.ok_or_else(|| format!("what it gave is not a card; `url` is where {PATH} is found"))
}

/// The outside agent's card as one of the gateway's, with its schemas not yet compiled.
pub fn card_of(written: &Json) -> Card {
    let mut extra = written.fields();
    extra.retain(|name, _| PASSED_ON.contains(&name.as_str()));
    Card {
        description: written.field("description").unwrap_or_default(),
        version: written.field("version").unwrap_or_default(),
        skills: wire::skills_in(written),
        extra: Some(Json::of(&extra)),
        ..Card::default()
    }
}

/// The card's JSON-RPC interface, in 1.0 if it has that. Only the path is taken from the card: the
/// gateway's key must go to no other origin, and many cards name the address that their server binds.
pub fn interface(written: &Json, configured: &Url) -> Result<Interface, String> {
    let list = |name| written.field::<Vec<InterfaceIn>>(name).unwrap_or_default();
    let current = list("supportedInterfaces").into_iter().map(|it| match it.protocol_version.as_deref() {
        Some(version) if version.starts_with("0.") => (A2aVersion::Legacy, it),
        _ => (A2aVersion::Current, it),
    });
    let legacy = written.read::<InterfaceIn>().into_iter().chain(list("additionalInterfaces"));
    let offered = current.chain(legacy.map(|it| (A2aVersion::Legacy, it)));
    let usable = offered.filter(|(_, it)| {
        it.protocol_binding.as_ref().is_none_or(|binding| binding.eq_ignore_ascii_case("JSONRPC"))
    });
    let (version, chosen) = usable
        .min_by_key(|(version, _)| *version == A2aVersion::Legacy)
        .ok_or("its card has no JSON-RPC interface, which is the one that skep calls")?;
    let named = configured.join(&chosen.url).map_err(|error| format!("its card's URL is wrong: {error}"))?;
    let mut url = configured.clone();
    url.set_path(named.path());
    url.set_query(named.query().or(configured.query()));
    let streams = written.field::<Json>("capabilities").and_then(|it| it.field("streaming"));
    Ok(Interface {
        url,
        version,
        tenant: chosen.tenant.filter(|it| !it.is_empty()),
        streams: streams == Some(true),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_newest_json_rpc_interface_is_called_at_the_configured_origin() {
        let chosen = |card| {
            let interface = interface(&Json::of(&card), &"https://agent.example/".parse().unwrap())?;
            Ok::<_, String>((interface.url.to_string(), interface.version))
        };
        let entry = |binding, version, url| json!({ "protocolBinding": binding, "protocolVersion": version, "url": url });
        let all = [
            entry("GRPC", "1.0", "x:1"),
            entry("JSONRPC", "0.3", "/old"),
            entry("JSONRPC", "1.0", "http://0.0.0.0:9/new"),
        ];
        assert_eq!(
            chosen(json!({ "supportedInterfaces": all })),
            Ok(("https://agent.example/new".into(), A2aVersion::Current))
        );
        let others = [json!({ "transport": "JSONRPC", "url": "https://elsewhere.example/rpc" })];
        assert_eq!(
            chosen(json!({ "url": "x:1", "preferredTransport": "GRPC", "additionalInterfaces": others })),
            Ok(("https://agent.example/rpc".into(), A2aVersion::Legacy))
        );
        assert!(chosen(json!({ "supportedInterfaces": [all[0]] })).unwrap_err().contains("no JSON-RPC"));
    }
}
