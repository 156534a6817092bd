//! Puts streamed tool calls back together.
//!
//! OpenAI numbers each call, and gives its id and name once. Other servers give every call the same
//! number or none, number the pieces, leave out ids, repeat them, or make a new one for each piece.

use serde_json::{Map, Value};

use super::merge::merge_fields;

/// How many of the latest calls a piece is matched against, since their pieces may interleave.
const MAX_INTERLEAVED: usize = 128;
/// Bytes charged for each call on top of its text.
const OVERHEAD: usize = 256;

#[derive(Default)]
pub struct Calls(Vec<Call>);

/// A call, or a piece of one.
#[derive(Default)]
struct Call {
    index: Value,
    id: String,
    name: String,
    arguments: Arguments,
    other_fields: Map<String, Value>,
}

/// JSON text that arrives in pieces.
#[derive(Default)]
struct Arguments {
    text: String,
    open_braces: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Arguments {
    fn push(&mut self, piece: &str) {
        self.text.push_str(piece);
        for byte in piece.bytes() {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' => self.is_in_string = !self.is_in_string,
                b'\\' if self.is_in_string => self.is_escaped = true,
                b'{' if !self.is_in_string => self.open_braces += 1,
                b'}' if !self.is_in_string => self.open_braces = self.open_braces.saturating_sub(1),
                _ => {}
            }
        }
    }

    fn is_open(&self) -> bool {
        self.open_braces > 0
    }

    fn has_begun(&self) -> bool {
        self.text.trim_start().starts_with('{')
    }

    fn is_complete(&self) -> bool {
        self.has_begun() && !self.is_open()
    }
}

fn take_text(fields: &mut Map<String, Value>, name: &str) -> String {
    match fields.remove(name) {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text,
        Some(other) => other.to_string(),
    }
}

fn differ(one: &str, other: &str) -> bool {
    !one.is_empty() && !other.is_empty() && one != other
}

impl Call {
    fn read(mut other_fields: Map<String, Value>) -> Self {
        let index = other_fields.remove("index").unwrap_or_default();
        let mut call = Self { index, id: take_text(&mut other_fields, "id"), ..Self::default() };
        if let Some(Value::Object(function)) = other_fields.get_mut("function") {
            call.name = take_text(function, "name");
            call.arguments.push(&take_text(function, "arguments"));
        }
        Self { other_fields, ..call }
    }

    /// Whether `piece`, which might belong to this call, begins the next.
    fn is_followed_by(&self, piece: &Self) -> bool {
        let has_other_index = !self.index.is_null() && !piece.index.is_null() && self.index != piece.index;
        let has_other_index_or_id = has_other_index || differ(&self.id, &piece.id);
        let is_named = !piece.name.is_empty();
        if self.arguments.is_open() {
            return is_named && (has_other_index || differ(&self.name, &piece.name));
        }
        let is_other_tool = differ(&self.name, &piece.name);
        if !self.arguments.is_complete() {
            let brings_arguments = !has_other_index && !is_other_tool && piece.arguments.has_begun();
            return has_other_index_or_id && is_named && !self.name.is_empty() && !brings_arguments;
        }
        if !piece.arguments.has_begun() {
            return has_other_index || is_other_tool || (has_other_index_or_id && is_named);
        }
        // A server may open with `{}`, or close by repeating the whole call. But one that gives
        // no ids marks a second call of a tool only by naming it again.
        let may_be_second = self.id.is_empty() && is_named;
        let read = |arguments: &Arguments| serde_json::from_str::<Value>(&arguments.text).ok();
        let is_replaced = self.arguments.text == "{}" || read(&self.arguments) == read(&piece.arguments);
        has_other_index_or_id || is_other_tool || may_be_second || !is_replaced
    }

    /// Returns the bytes by which it grew, at most.
    fn absorb(&mut self, piece: Self) -> usize {
        let mut size = piece.arguments.text.len();
        if self.id.is_empty() {
            size += piece.id.len();
            self.id = piece.id;
        }
        if self.name != piece.name {
            size += piece.name.len();
            self.name += &piece.name;
        }
        if self.arguments.is_complete() && piece.arguments.has_begun() {
            self.arguments = Arguments::default();
        }
        self.arguments.push(&piece.arguments.text);
        size + merge_fields(&mut self.other_fields, piece.other_fields)
    }

    fn into_value(mut self) -> Value {
        let mut function = match self.other_fields.remove("function") {
            Some(Value::Object(function)) => function,
            _ => Map::new(),
        };
        function.insert("name".into(), self.name.into());
        function.insert("arguments".into(), self.arguments.text.into());
        self.other_fields.insert("function".into(), function.into());
        self.other_fields.insert("id".into(), self.id.into());
        self.other_fields.into()
    }
}

impl Calls {
    /// Returns the bytes by which the calls grew.
    pub fn add(&mut self, piece: Map<String, Value>) -> usize {
        let piece = Call::read(piece);
        if let Some(position) = self.likely_position(&piece)
            && !self.0[position].is_followed_by(&piece)
        {
            return self.0[position].absorb(piece);
        }
        let call = self.0.push_mut(Call { index: piece.index.clone(), ..Call::default() });
        OVERHEAD + call.absorb(piece)
    }

    /// The latest call with the piece's id and number, or else with one of them, or else the very latest.
    fn likely_position(&self, piece: &Call) -> Option<usize> {
        let has_id = |call: &Call| !piece.id.is_empty() && call.id == piece.id;
        let has_index = |call: &Call| !piece.index.is_null() && call.index == piece.index;
        let recent = self.0.iter().enumerate().skip(self.0.len().saturating_sub(MAX_INTERLEAVED));
        recent.max_by_key(|(_, call)| (has_id(call), has_index(call))).map(|(position, _)| position)
    }

    pub fn into_values(self) -> Vec<Value> {
        let is_blank = |call: &Call| call.name.is_empty() && call.arguments.text.is_empty();
        self.0.into_iter().filter(|call| !is_blank(call)).map(Call::into_value).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each piece is its index, id, name and arguments.
    fn joined(pieces: &Value) -> Vec<String> {
        let mut calls = Calls::default();
        for piece in pieces.as_array().unwrap() {
            let function = json!({ "name": piece[2], "arguments": piece[3] });
            let piece = json!({ "index": piece[0], "id": piece[1], "function": function });
            calls.add(piece.as_object().unwrap().clone());
        }
        calls.0.iter().map(|call| format!("{}{}", call.name, call.arguments.text)).collect()
    }

    #[test]
    fn calls_are_told_apart_however_a_server_marks_their_pieces() {
        let (a1, a2, b1, b2) = (r#"{"x":"\"}"#, r#"{"}"#, r#"{"y":"#, "{}}");
        let a = format!("{a1}{a2}");
        let b = format!("{b1}{b2}");
        let servers = json!({
            "interleaved": [[0, "a", "f", a1], [1, "b", "go", b1], [0, null, null, a2], [1, "", "", b2]],
            "one index": [[0, "a", "f", a1], [0, "a", "f", a2], [0, "b", "go", b1], [0, null, null, b2]],
            "no index": [[null, "a", "f", a], [null, "b", "go", b1], [null, null, null, b2]],
            "no ids": [[0, null, "f", a1], [0, null, null, a2], [1, null, "go", b1], [1, null, null, b2]],
            "neither": [[null, null, "f", a], [null, null, "go", ""], [null, null, null, b]],
            "one id": [[0, "c", "f", a], [0, "c", "go", b]],
            "an id a piece": [[0, "1", "f", a1], [0, "2", "f", a2], [1, "3", "go", ""], [1, "4", null, b]],
            "an index a piece": [[0, "a", "f", a1], [1, null, null, a2], [2, "b", "go", b1], [3, "b", null, b2]],
            "from one": [[1, "a", "f", a], [2, "b", "go", b]],
            "a name in pieces": [[0, "a", "f", a], [1, "b", null, null], [1, null, "g", ""], [1, null, "o", b]],
            "a placeholder": [[0, "a", "f", "{}"], [0, null, null, a], [1, "b", "go", b]],
            "an echo": [[0, "a", "f", a1], [0, null, null, a2], [0, "a", "f", a], [1, "b", "go", b]],
            "a named placeholder": [[0, "a", "f", "{}"], [0, "a", "f", a], [1, "b", "go", b]],
            "a respelled echo": [[0, "a", "f", a.replace(':', ": ")], [0, null, "f", a], [1, "b", "go", b]],
            "an id a piece, each named": [[0, "1", "f", ""], [0, "2", "f", a1], [0, "3", "f", a2], [1, "4", "go", b]],
            "an id on a last piece": [[0, "1", "f", a], [0, "2", null, null], [1, "3", "go", b]],
            "objects": [[0, "a", "f", { "x": "\"}{" }], [1, "b", "go", { "y": {} }]],
        });
        for (server, pieces) in servers.as_object().unwrap() {
            assert_eq!(joined(pieces), [format!("f{a}"), format!("go{b}")], "{server}");
        }
    }

    #[test]
    fn two_calls_of_one_tool_stay_two() {
        for pieces in [
            json!([[0, null, "f", "{}"], [0, null, "f", "{}"]]),
            json!([[0, "a", "f", "{}"], [0, "b", "f", "{}"]]),
            json!([[0, "a", "f", ""], [1, "b", "f", ""], [0, null, null, "{}"], [1, null, null, "{}"]]),
        ] {
            assert_eq!(joined(&pieces), ["f{}", "f{}"], "{pieces}");
        }
    }
}
