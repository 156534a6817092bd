//! Agents' names, and suggestions for mistyped names of any kind.

/// The built-in agent's name, which no file or card may take.
pub const RESERVED: &str = "registry";

const MAX_LENGTH: usize = 64;

/// Checks the name of a wasm agent. The error is the rule that it breaks.
pub fn check(name: &str) -> Result<(), &'static str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if name == RESERVED {
        Err("the name `registry` is reserved")
    } else if name.contains("__") {
        Err("an agent's name can't contain `__`")
    } else if name.len() > MAX_LENGTH
        || !name.starts_with(|c: char| c.is_ascii_alphanumeric())
        || !name.chars().all(allowed)
    {
        Err("an agent's name is up to 64 letters, digits, `_` and `-`, and starts with a letter or a digit")
    } else {
        Ok(())
    }
}

/// The candidate that is most like `typed`, if one is close enough to be what was meant.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.chars().take(MAX_LENGTH).collect::<String>().to_lowercase();
    let scored =
        candidates.into_iter().filter_map(|name| Some((likeness(&typed, &name.to_lowercase())?, name)));
    scored.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(a.1))).map(|(_, name)| name)
}

/// `None` unless the two differ by a slip or two, by their endings, or by whole words.
fn likeness(typed: &str, name: &str) -> Option<f64> {
    const CLOSE: f64 = 0.88;
    let score = strsim::jaro_winkler(typed, name);
    let shorter = typed.len().min(name.len());
    let is_slip = shorter >= 3 && strsim::osa_distance(typed, name) <= 1 + shorter / 8;
    let has_word = |whole: &str, word: &str| whole.split(['_', '-']).any(|part| part == word);
    (score >= CLOSE || is_slip || has_word(name, typed) || has_word(typed, name)).then_some(score)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_follow_the_rule() {
        for good in ["a", "9", "weather-agent", "A_b", &"x".repeat(64)] {
            assert_eq!(check(good), Ok(()), "{good}");
        }
        for bad in ["", "-a", "_a", "a__b", "a.b", "a b", "é", "../a", "registry", &"x".repeat(65)] {
            assert!(check(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn the_nearest_name_survives_typos_case_and_truncation() {
        for typed in ["wether-agent", "WEATHER-AGENT", "weather"] {
            assert_eq!(nearest(typed, ["echo", "weather-agent", "writer"]), Some("weather-agent"));
        }
    }

    #[test]
    fn only_a_close_name_is_suggested() {
        let keys = ["reuse", "subscribe", "http_timeout", "cpu", "memory", "limits", "env"];
        let close =
            [("ruese", "reuse"), ("cup", "cpu"), ("timeout", "http_timeout"), ("max_memory", "memory")];
        for (typed, meant) in close {
            assert_eq!(nearest(typed, keys), Some(meant));
        }
        for far in ["schedule", "model", "name", "url", "list", "x", ""] {
            assert_eq!(nearest(far, keys), None, "{far}");
        }
    }
}
