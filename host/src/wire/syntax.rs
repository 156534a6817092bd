//! Names common mistakes in hand-written JSON, such as comments and curly quotes. The parser only says
//! what it expected.

use crate::model::text::Lookalike;

/// Advice, if `rest` starts with one of the common mistakes.
pub fn mistake_at(rest: &str) -> Option<String> {
    if ["//", "/*", "#"].iter().any(|start| rest.starts_with(start)) {
        return Some("found a comment; JSON has none, so take it out".into());
    }
    if rest.starts_with('\'') {
        return Some("found a single quote; JSON's strings are in double quotes".into());
    }
    Some(Lookalike::of(rest.chars().next()?)?.advice())
}

/// The message for an `error` in reading `text`.
pub fn explain(text: &str, error: &serde_json::Error) -> String {
    let cause = || {
        let line = text.split('\n').nth(error.line().checked_sub(1)?)?;
        let (before, rest) = line.split_at(line.floor_char_boundary(error.column().checked_sub(1)?));
        // An error just after a backslash is a bad escape in a string, not one of these mistakes.
        mistake_at(rest).filter(|_| error.is_syntax() && !before.ends_with('\\'))
    };
    match cause() {
        Some(cause) => format!("at line {} column {}, {cause}", error.line(), error.column()),
        None => error.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use crate::wire::read_object;

    #[test]
    fn what_people_take_for_json_is_named() {
        let why = |text: &str| read_object::<serde_json::Value>(text).unwrap_err();
        for (text, named) in [
            ("// note\n{}", "a comment"),
            ("{\r\n  // note\r\n  \"a\": 1}", "line 2 column 3, found a comment"),
            ("{\"é\": 1 /* note */}", "a comment"),
            ("{\"a\": [1, # note\n 2]}", "a comment"),
            ("{\"a\": 1} // note", "a comment"),
            ("{\"a\":\u{a0}1}", "no-break space (U+00A0)"),
            ("\u{a0}{}", "no-break space"),
            ("{“a”: 1}", "curly quote"),
            ("{'a': 1}", "single quote"),
        ] {
            assert!(why(text).contains(named), "{text}: {}", why(text));
        }
        for other in [r#"{"url": "http://a" 1}"#, r#"{"a": "\#"}"#, "{\"a\": \"#"] {
            assert!(!why(other).contains("comment"), "{other}");
        }
    }
}
