//! Whom a token is for. An MCP client asks for a token for the resource that the gateway advertises,
//! and many issuers copy that into `aud`.

use serde_json::Value;
use url::Url;

use crate::model::name;

#[derive(Debug, PartialEq)]
pub enum Audience {
    Gateway,
    /// Only these agents' own URLs, not the rest of the gateway.
    Agents(Vec<String>),
}

/// `path_here` gives the path within this gateway that a URL leads to, if it does.
pub fn read(claim: &Value, named: &[String], path_here: impl Fn(&Url) -> Option<String>) -> Option<Audience> {
    let all = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
    let mut agents = Vec::new();
    for audience in all.iter().filter_map(Value::as_str) {
        if named.iter().any(|name| name.trim_end_matches('/') == audience.trim_end_matches('/')) {
            return Some(Audience::Gateway);
        }
        let Some(path) = Url::parse(audience).ok().and_then(|url| path_here(&url)) else { continue };
        match path.split('/').filter(|segment| !segment.is_empty()).collect::<Vec<_>>()[..] {
            [] | ["mcp"] => return Some(Audience::Gateway),
            ["agents", agent] | ["agents", agent, "mcp"] if name::check(agent).is_ok() => {
                agents.push(agent.to_owned())
            }
            _ => {}
        }
    }
    (!agents.is_empty()).then_some(Audience::Agents(agents))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_audience_is_a_named_one_or_a_resource_of_this_gateway() {
        let path_here = |url: &Url| (url.host_str() == Some("here")).then(|| url.path().to_owned());
        let read = |claim: Value| read(&claim, &["a".into(), "api://b".into()], path_here);
        for claim in [json!("a"), json!(["x", "api://b/"]), json!("https://HERE/mcp/"), json!("https://here")]
        {
            assert_eq!(read(claim), Some(Audience::Gateway));
        }
        assert_eq!(read(json!("https://here/agents/echo/mcp")), Some(Audience::Agents(vec!["echo".into()])));
        for claim in ["", "ab", "https://there/mcp", "https://here/other", "https://here/agents/*/mcp"] {
            assert_eq!(read(claim.into()), None, "{claim}");
        }
    }
}
