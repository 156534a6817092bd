//! Text that comes from outside.

use std::borrow::Cow;

/// Reads UTF-8, or UTF-16 that has a byte-order mark, and drops the mark.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    (!malformed).then_some(text)
}

/// Clients send an unset filter or field as an empty string too.
pub fn given(value: Option<String>) -> Option<String> {
    value.filter(|value| !value.is_empty())
}

/// At most `limit` bytes of `text`, and an ellipsis if there was more.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(format!("{}…", &text[..text.floor_char_boundary(limit)]))
    }
}

/// A name from outside as a message quotes it: short, and on one line.
pub fn quoted(text: &str) -> String {
    format!("{:?}", shorten(text, 100))
}

/// `text` with its controls, line separators and changes of direction escaped,
/// so that it can't forge a line or drive a terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            safe.extend(c.escape_default())
        } else {
            safe.push(c)
        }
    }
    safe
}

/// A character that web pages and word processors put in place of a plain one.
pub struct Lookalike {
    character: char,
    /// What was meant.
    pub plain: &'static str,
    name: &'static str,
}

impl Lookalike {
    pub fn of(character: char) -> Option<Self> {
        let (name, plain) = match character {
            '\u{a0}' | '\u{2007}' | '\u{202f}' => ("a no-break space", " "),
            '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => ("an invisible character", ""),
            '“' | '”' | '„' => ("a curly quote", "\""),
            '‘' | '’' => ("a curly quote", "'"),
            '‐' | '‑' | '–' | '—' | '−' => ("a typographic dash", "-"),
            _ if character.is_whitespace() && !character.is_ascii() => ("an unusual space", " "),
            _ => return None,
        };
        Some(Self { character, plain, name })
    }

    /// Names it, and says what to do.
    pub fn advice(&self) -> String {
        let cure = match self.plain {
            "" => "delete it".into(),
            " " => "type a plain space in its place".into(),
            plain => format!("type {plain} in its place"),
        };
        format!("found {} (U+{:04X}); {cure}", self.name, u32::from(self.character))
    }
}
