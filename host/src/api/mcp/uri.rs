//! Resources' URIs, which clients often rewrite before they send them back.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use url::Url;
use wildmatch::WildMatchPattern;

/// A normal form. It is equal for two URIs that differ only in the case of their scheme and host, in a
/// default port, in dot segments, in what they percent-encode, or in a trailing slash.
pub fn canonical(uri: &str) -> String {
    let Ok(mut url) = Url::parse(uri) else { return uri.into() };
    if let Some(host) = url.host_str().map(str::to_lowercase) {
        // This can't fail: the host was valid before it was lower-cased.
        let _ = url.set_host(Some(&host));
    }
    // These mean something else when they are encoded.
    let kept = ["%25", "%2F", "%3F", "%23", "%26", "%3D"];
    let text = kept.iter().fold(String::from(url), |text, escape| {
        text.replace(&escape.to_lowercase(), escape).replace(escape, &format!("%25{}", &escape[1..]))
    });
    let decoded = percent_decode_str(&text).decode_utf8().map_or(text.clone(), Into::into);
    decoded.trim_end_matches('/').into()
}

/// The text between a template's `{…}`s.
fn literals(template: &str) -> Vec<&str> {
    template.split('{').map(|piece| piece.split_once('}').map_or(piece, |(_, rest)| rest)).collect()
}

/// `uri` as the template spells it, if it matches. Each `{…}` matches any text, which the agent validates.
pub fn fitted(template: &str, uri: &str) -> Option<String> {
    let literals = literals(template);
    let pattern = WildMatchPattern::<'\0', '\u{1}'>::new(&literals.join("\0"));
    // Only `{+…}` and the like take slashes.
    let last_variable = template.rsplit('{').next().filter(|last| last.ends_with('}'));
    let takes_slash =
        last_variable.is_some_and(|last| last.starts_with(['+', '#', '/']) || last.contains('*'));
    let with_ending = |uri: String| match (takes_slash, template.ends_with('/')) {
        (true, _) => uri,
        (false, true) => format!("{}/", uri.trim_end_matches('/')),
        (false, false) => uri.trim_end_matches('/').into(),
    };
    let has_dot_segment = uri.split('/').any(|segment| segment == "." || segment == "..");
    let as_sent = Some(with_ending(uri.into())).filter(|uri| !has_dot_segment && pattern.matches(uri));
    as_sent.or_else(|| respelled(uri, &literals).map(with_ending))
}

/// `literals` with the values from `uri` between them, if the two are alike in their canonical forms.
fn respelled(uri: &str, literals: &[&str]) -> Option<String> {
    const VARIABLE: &str = "skepvariable";
    const ENCODED: &AsciiSet = &CONTROLS.add(b' ');
    let template = canonical(&literals.join(VARIABLE));
    let uri = canonical(uri);
    let separators: Vec<_> = template.split(VARIABLE).collect();
    let mut rest = uri.strip_prefix(separators.first()?)?;
    let mut respelled = literals.first()?.to_string();
    for (index, (separator, literal)) in separators.iter().zip(literals).enumerate().skip(1) {
        let is_last = index + 1 == separators.len();
        let (value, after) =
            if is_last { (rest.strip_suffix(separator)?, "") } else { rest.split_once(separator)? };
        respelled.extend(utf8_percent_encode(value, ENCODED).chain([*literal]));
        rest = after;
    }
    rest.is_empty().then_some(respelled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_equivalent_uris_are_the_same() {
        for (one, other, is_same) in [
            ("https://Example.com", "https://example.com:443/", true),
            ("Config://App", "config://app/", true),
            ("file:///my notes/é.txt", "file:///my%20notes/./%c3%a9.txt", true),
            ("test://a/%7Eb%2fc", "test://a/~b%2Fc", true),
            ("test://a/b%2Fc", "test://a/b/c", false),
            ("test://a/b%252Fc", "test://a/b%2Fc", false),
            ("test://a/B", "test://a/b", false),
        ] {
            assert_eq!(canonical(one) == canonical(other), is_same, "{one} {other}");
        }
    }

    #[test]
    fn a_uri_reaches_its_agent_as_the_template_spells_it() {
        for (template, uri, expected) in [
            ("test://users/{id}", "TEST://Users/Zoë/", Some("test://users/Zo%C3%AB")),
            ("test://my/é s/{id}", "test://my/%C3%A9%20s/A%20b", Some("test://my/é s/A%20b")),
            ("file:///{+path}", "file:///a/b/", Some("file:///a/b/")),
            ("test://q/~{id}/p", "test://q/%7E1/%70", Some("test://q/~1/p")),
            ("https://h.test:443/{id}", "https://h.test/1", Some("https://h.test:443/1")),
            ("test://u/{id}", "test://u/a/../1", Some("test://u/1")),
            ("users://{name}", "users://Ann", Some("users://Ann")),
            ("test://users/{id}", "test://USERS2/1", None),
        ] {
            assert_eq!(fitted(template, uri).as_deref(), expected, "{uri}");
        }
    }
}
