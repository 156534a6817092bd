//! Turns a request's parts into a skill's arguments.

use serde::de::DeserializeOwned;
use serde_json::Map;

use crate::part::joined_text;
use crate::{Part, Result, Stop, Value};

pub enum Arguments {
    Named(Map<String, Value>),
    /// The sole parameter's value, as text. Only its type can tell whether `42` is a number.
    Text(String),
    /// A prompt's arguments or a URI's variables, which are text whatever they stand for.
    Texts(Map<String, Value>),
}

impl Arguments {
    /// `None` if the parts are no way to call a skill with these parameters.
    pub(crate) fn read(parts: &[Part], parameters: &[&str]) -> Option<Self> {
        match parameters {
            [] => Some(Self::Named(Map::new())),
            [name] => Some(Self::sole(parts, name)),
            _ => Self::several(parts),
        }
    }

    pub(crate) fn sole(parts: &[Part], name: &str) -> Self {
        match parts.iter().find_map(Part::to_data) {
            Some(Value::Object(named)) => Self::Named(named),
            Some(value) => Self::Named(Map::from_iter([(name.to_owned(), value)])),
            None => {
                let text = joined_text(parts);
                match serde_json::from_str(&text) {
                    Ok(Value::Object(named)) if named.contains_key(name) => Self::Named(named),
                    _ => Self::Text(text),
                }
            }
        }
    }

    fn several(parts: &[Part]) -> Option<Self> {
        let value = match parts.iter().find_map(Part::to_data) {
            Some(data) => data,
            None => match joined_text(parts).trim() {
                "" => Value::Object(Map::new()),
                text => serde_json::from_str(text).ok()?,
            },
        };
        let Value::Object(named) = value else { return None };
        Some(Self::Named(named))
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let missing = || Stop::reject(format_args!("the argument `{name}` is missing"));
        let invalid = |error| Stop::reject(format_args!("the argument `{name}` is invalid: {error}"));
        match self {
            Self::Named(named) => match named.get(name) {
                Some(value) => from_json(value).map_err(invalid),
                None => when_absent().ok_or_else(missing),
            },
            Self::Texts(texts) => match texts.get(name) {
                // A client's form sends a field that was left blank.
                Some(Value::String(text)) if text.is_empty() => {
                    when_absent().map_or_else(|| from_text(text), Ok)
                }
                Some(Value::String(text)) => from_text(text),
                Some(value) => from_json(value),
                None => return when_absent().ok_or_else(missing),
            }
            .map_err(invalid),
            Self::Text(text) if text.is_empty() => when_absent().ok_or_else(missing),
            Self::Text(text) => from_text(text).map_err(invalid),
        }
    }
}

/// The value of an argument that was left out. A type is optional if it accepts `null`.
pub(crate) fn when_absent<T: DeserializeOwned>() -> Option<T> {
    T::deserialize(&Value::Null).ok()
}

fn from_text<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    T::deserialize(&Value::from(text)).or_else(|error| match serde_json::from_str(text) {
        Ok(value) => from_json(&value),
        Err(_) => Err(error),
    })
}

/// JSON Schema counts `2.0` as an integer, and clients built on protobuf send every number so.
fn from_json<T: DeserializeOwned>(value: &Value) -> serde_json::Result<T> {
    T::deserialize(value).or_else(|_| {
        let mut value = value.clone();
        make_whole_numbers_integers(&mut value);
        T::deserialize(&value)
    })
}

fn make_whole_numbers_integers(value: &mut Value) {
    const EXACT_BELOW: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_whole_numbers_integers),
        Value::Object(fields) => fields.values_mut().for_each(make_whole_numbers_integers),
        _ => {
            if let Some(whole) = value.as_f64().filter(|n| n.fract() == 0.0 && n.abs() < EXACT_BELOW) {
                *value = Value::from(whole as i64);
            }
        }
    }
}
