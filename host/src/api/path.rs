//! One spelling for the paths that name the same thing.

use axum::http::Uri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

/// A colon may be encoded or not, as in A2A's `message:send`.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b':');

/// `uri` with no empty segment in its path, and nothing encoded that needn't be. `None` if it is so already.
pub fn normalized(uri: &Uri) -> Option<Uri> {
    let path = uri.path();
    if path == "/" || !(path.ends_with('/') || path.contains("//") || path.contains('%')) {
        return None;
    }
    let respell =
        |segment| percent_encode(&percent_decode_str(segment).collect::<Vec<_>>(), ENCODED).to_string();
    let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).map(respell).collect();
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    let mut parts = uri.clone().into_parts();
    parts.path_and_query = Some(format!("/{}{query}", segments.join("/")).parse().ok()?);
    Uri::from_parts(parts).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_spelling_of_a_path_changes() {
        for (sent, expected) in [
            ("//mcp/", "/mcp"),
            ("//", "/"),
            ("http://h//a%2Db/message%3asend/?url=http://x//", "http://h/a-b/message:send?url=http://x//"),
            ("/a%2fb/%252F/", "/a%2Fb/%252F"),
        ] {
            assert_eq!(normalized(&sent.parse().unwrap()).unwrap(), expected);
        }
    }
}
