//! A server's requests for input as a task's question, and a caller's answer as the responses to them.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::numbers::has_number_too_long;
use crate::model::{Content, Json, Message, Part, joined_text};
use crate::wire::object;

pub struct Question {
    /// MCP's `inputRequests`.
    pub requests: BTreeMap<String, Value>,
    /// MCP's `requestState`, which goes back with the responses.
    pub state: Option<String>,
}

impl Question {
    /// For a server that asks in the middle of a call.
    pub fn of_elicitation(params: &Json) -> Self {
        let request = json!({ "method": "elicitation/create", "params": params });
        Self { requests: [("question".into(), request)].into(), state: None }
    }

    /// Its words for a person, and then the requests themselves, which an MCP client is given as they are.
    pub fn parts(&self) -> Vec<Part> {
        let lines = self.requests.values().filter_map(|request| request["params"]["message"].as_str());
        let data = object().put("inputRequests", &self.requests).json();
        let extra = self.state.as_ref().map(|state| object().put("requestState", state).json());
        vec![
            Part::text(String::from_iter(lines.flat_map(|line| [line, "\n"]))),
            Part { extra, ..Part::new(Content::Data(data)) },
        ]
    }

    /// The reverse of [`Self::parts`].
    pub fn in_message(message: &Message) -> Option<Self> {
        let Part { content: Content::Data(data), extra, .. } = message.parts.last()? else { return None };
        let state = extra.as_ref().and_then(|extra| extra.field("requestState"));
        Some(Self { requests: data.field("inputRequests")?, state })
    }

    /// MCP's `inputResponses`. The error says how to answer instead.
    pub fn responses(&self, answer: &Message) -> Result<BTreeMap<String, Json>, &'static str> {
        let text = joined_text(&answer.parts);
        let json = Json::parse(text.trim().to_owned()).ok();
        let given: Option<BTreeMap<String, Json>> =
            answer.envelope.iter().chain(&json).find_map(|it| it.field("inputResponses"));
        if let Some(responses) = given {
            responses.values().try_for_each(|response| check_numbers(response.as_str()))?;
            return Ok(responses);
        }
        let [(key, request)] = Vec::from_iter(&self.requests)[..] else {
            return Err("Answer with a JSON object that has `inputResponses`, with one for each request.");
        };
        let response = match form_in(text.trim(), &request["params"]["requestedSchema"])? {
            Some(content) => json!({ "action": "accept", "content": content }),
            None => json!({ "action": "decline" }),
        };
        Ok([(key.clone(), Json::of(&response))].into())
    }
}

fn check_numbers(json: &str) -> Result<(), &'static str> {
    if has_number_too_long(json) {
        Err("Answer with no integer that needs more than 64 bits.")
    } else {
        Ok(())
    }
}

/// Fills a form from what a person wrote. `None` if they declined.
fn form_in(text: &str, schema: &Value) -> Result<Option<Map<String, Value>>, &'static str> {
    let json = serde_json::from_str(text).ok();
    if let Some(Value::Object(fields)) = json {
        check_numbers(text)?;
        return Ok(Some(fields));
    }
    let yes_or_no = match text.to_lowercase().trim_end_matches(['.', '!']) {
        "yes" | "y" | "true" | "ok" => Ok(true),
        "no" | "n" | "false" => Ok(false),
        _ => Err("Answer yes or no."),
    };
    if schema["properties"].as_object().is_none_or(Map::is_empty) {
        return Ok(yes_or_no?.then(Map::new));
    }
    let field = sole_field(schema).ok_or("Answer with a JSON object of the form's fields.")?;
    let value: Value = match schema["properties"][field]["type"].as_str() {
        Some("boolean") => yes_or_no?.into(),
        Some("number" | "integer") => json.filter(Value::is_number).ok_or("Answer with a number.")?,
        Some("array") => json.filter(Value::is_array).ok_or("Answer with a JSON list.")?,
        _ => text.into(),
    };
    if !value.is_string() {
        check_numbers(text)?;
    }
    Ok(Some(Map::from_iter([(field.to_owned(), value)])))
}

/// The only field of an object's schema, or else the only one that is required.
pub fn sole_field(schema: &Value) -> Option<&str> {
    let fields = schema["properties"].as_object()?;
    match schema["required"].as_array().map(Vec::as_slice) {
        _ if fields.len() == 1 => fields.keys().next().map(String::as_str),
        Some([only]) => only.as_str(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Author;

    #[test]
    fn plain_words_fill_a_form_only_where_they_can_mean_one_thing() {
        let of = |kind: &str| json!({ "properties": { "a": { "type": kind }, "b": {} }, "required": ["a"] });
        let filled = |text, schema: Value| form_in(text, &schema).map(|form| json!(form));
        assert_eq!(filled("42", of("string")), Ok(json!({ "a": "42" })));
        assert_eq!(filled("42", of("integer")), Ok(json!({ "a": 42 })));
        assert_eq!(filled("No.", of("boolean")), Ok(json!({ "a": false })));
        assert_eq!(filled(r#"{"a": "x", "b": 1}"#, of("string")), Ok(json!({ "a": "x", "b": 1 })));
        assert_eq!(filled("Yes", json!({})), Ok(json!({})));
        assert_eq!(filled("no", json!({})), Ok(Value::Null));
        assert_eq!(filled("not now", json!({})), Err("Answer yes or no."));
        assert_eq!(filled("many", of("number")), Err("Answer with a number."));
        assert!(filled("x", json!({ "properties": { "a": {}, "b": {} } })).is_err());
    }

    #[test]
    fn an_integer_in_an_answer_arrives_whole_or_is_refused() {
        let sent = |kind: &str, text: String| {
            let params = json!({ "requestedSchema": { "properties": { "a": { "type": kind } } } });
            let answer = Message::new(Author::User, vec![Part::text(text)]);
            let responses = Question::of_elicitation(&Json::of(&params)).responses(&answer);
            responses.map(|all| all["question"].as_str().to_owned())
        };
        let (fits, too_long) = ("18446744073709551615", "18446744073709551616");
        for (kind, answer) in [
            ("integer", "N"),
            ("array", "[1, N]"),
            ("integer", r#"{"a": N}"#),
            ("integer", r#"{"inputResponses": {"question": {"action": "accept", "content": {"a": N}}}}"#),
        ] {
            assert!(sent(kind, answer.replace('N', fits)).unwrap().contains(fits), "{answer}");
            assert!(sent(kind, answer.replace('N', too_long)).unwrap_err().contains("64 bits"), "{answer}");
        }
        assert!(sent("string", too_long.to_owned()).unwrap().contains(too_long));
    }
}
