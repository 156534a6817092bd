//! The origins that an operator lets requests go to.

use std::fmt;

use serde::Deserialize;
use url::Url;

/// `https://api.example.com`, `https://*.example.org`, `https://*` or `http://localhost:*`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Origin {
    scheme: String,
    /// After a wildcard, what the host must end with.
    host: String,
    is_wildcard: bool,
    /// `None` is any.
    port: Option<u16>,
}

impl TryFrom<String> for Origin {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const HINT: &str = "expected an origin with no path, like \"https://api.example.com\", \
                              \"https://*.example.org\" or \"http://localhost:*\"";
        // `*` is swapped for a placeholder, so that the URL parser can normalise case, ports and
        // international names.
        const PLACEHOLDER: &str = "wildcard";
        let (scheme, rest) = text.trim().trim_end_matches('/').split_once("://").ok_or(HINT)?;
        let (rest, any_port) = rest.strip_suffix(":*").map_or((rest, false), |host| (host, true));
        let tail = rest.strip_prefix('*').filter(|tail| tail.is_empty() || tail.starts_with(['.', ':']));
        let rest = tail.map_or_else(|| rest.to_owned(), |tail| format!("{PLACEHOLDER}{tail}"));
        let url = Url::parse(&format!("{scheme}://{rest}")).map_err(|_| HINT)?;
        if !matches!(url.scheme(), "http" | "https") || rest.contains(['*', '/', '\\', '?', '#', '@']) {
            return Err(HINT);
        }
        let host = url.host_str().ok_or(HINT)?;
        Ok(Self {
            scheme: url.scheme().into(),
            host: tail.and(host.strip_prefix(PLACEHOLDER)).unwrap_or(host).into(),
            is_wildcard: tail.is_some(),
            port: url.port_or_known_default().filter(|_| !any_port),
        })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}{}", self.scheme, if self.is_wildcard { "*" } else { "" }, self.host)?;
        match (&*self.scheme, self.port) {
            ("http", Some(80)) | ("https", Some(443)) => Ok(()),
            (_, Some(port)) => write!(f, ":{port}"),
            (_, None) => f.write_str(":*"),
        }
    }
}

impl Origin {
    pub fn is_wildcard(&self) -> bool {
        self.is_wildcard
    }

    pub fn matches(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default();
        url.scheme() == self.scheme
            && self.port.is_none_or(|port| url.port_or_known_default() == Some(port))
            && if self.is_wildcard { host.ends_with(&self.host) } else { host == self.host }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_matches_its_scheme_host_and_port_alone() {
        let cases: [(_, &[_], &[_]); 5] = [
            (
                "HTTPS://Api.Example.com/",
                &["https://api.example.com/a?b", "https://API.example.com:443"],
                &["http://api.example.com", "https://api.example.com:8443", "https://api.example.com@b.test"],
            ),
            (
                "https://*.example.org",
                &["https://a.example.org", "https://a.b.example.org"],
                &["https://example.org", "https://badexample.org", "https://a.example.org.b.test"],
            ),
            ("http://localhost:*", &["http://localhost", "http://localhost:9"], &["http://127.0.0.1"]),
            ("http://[::1]:80", &["http://[0::1]/"], &["http://[::1]:81"]),
            ("https://*", &["https://a.test"], &["http://a.test", "https://a.test:1"]),
        ];
        for (text, yes, no) in cases {
            let origin = Origin::try_from(text.to_owned()).unwrap();
            let matches = |url: &&str| origin.matches(&url.parse().unwrap());
            assert!(yes.iter().all(matches) && !no.iter().any(matches), "{text}");
        }
    }

    #[test]
    fn what_is_more_or_less_than_an_origin_is_refused() {
        for bad in ["*", "a.test", "ftp://a.test", "https://a.test/v1", "https://a*.test", "https://u@a.test"]
        {
            assert!(Origin::try_from(bad.to_owned()).is_err(), "{bad}");
        }
    }
}
