//! JSON as Protobuf's `Value` and back. A `Value` holds every number as a double.

use std::collections::BTreeMap;

use prost_types::value::Kind;
use prost_types::{ListValue, Struct, Value};
use serde::ser::Error;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::model::Json;

/// Protobuf's parsers stop at 100 nested messages, and a level of JSON takes up to three.
const MAX_DEPTH: usize = 30;
/// Whole numbers below this are written with all their digits, and no fraction.
const PLAIN_DIGITS_BELOW: f64 = 1e21;

struct AsJson<'a>(&'a Value);

impl Serialize for AsJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0.kind {
            None | Some(Kind::NullValue(_)) => serializer.serialize_unit(),
            Some(Kind::BoolValue(flag)) => serializer.serialize_bool(*flag),
            Some(Kind::StringValue(text)) => serializer.serialize_str(text),
            Some(Kind::NumberValue(number)) if !number.is_finite() => {
                Err(S::Error::custom(format!("JSON has no {number}; send it as a string")))
            }
            // An agent that wants an integer would refuse `3.0`.
            Some(Kind::NumberValue(number)) if number.fract() == 0.0 && number.abs() < PLAIN_DIGITS_BELOW => {
                serializer.serialize_i128(*number as i128)
            }
            Some(Kind::NumberValue(number)) => serializer.serialize_f64(*number),
            Some(Kind::ListValue(list)) => serializer.collect_seq(list.values.iter().map(AsJson)),
            Some(Kind::StructValue(object)) => {
                serializer.collect_map(object.fields.iter().map(|(name, value)| (name, AsJson(value))))
            }
        }
    }
}

pub fn json_of(value: &Value) -> Result<Json, String> {
    serde_json::to_string(&AsJson(value)).and_then(Json::parse).map_err(|error| error.to_string())
}

pub fn json_of_struct(object: Struct) -> Result<Json, String> {
    json_of(&Kind::StructValue(object).into())
}

/// `None` if a `Value` would lose some of it, or be too deep for a client to read.
pub fn value_of(json: &Json) -> Option<Value> {
    nested_value(json.as_str(), MAX_DEPTH)
}

fn nested_value(json: &str, levels_left: usize) -> Option<Value> {
    let member = |raw: &RawValue| nested_value(raw.get(), levels_left.checked_sub(1)?);
    let kind = match json.as_bytes().first()? {
        b'n' => Kind::NullValue(0),
        b't' | b'f' => Kind::BoolValue(json == "true"),
        b'"' => Kind::StringValue(serde_json::from_str(json).ok()?),
        b'[' => {
            let members: Vec<&RawValue> = serde_json::from_str(json).ok()?;
            Kind::ListValue(ListValue { values: members.into_iter().map(member).collect::<Option<_>>()? })
        }
        b'{' => {
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
            let fields = members.into_iter().map(|(name, raw)| Some((name, member(raw)?)));
            Kind::StructValue(Struct { fields: fields.collect::<Option<_>>()? })
        }
        _ => Kind::NumberValue(double_of(json)?),
    };
    Some(kind.into())
}

/// `None` for an integer that a double would round.
fn double_of(json: &str) -> Option<f64> {
    let number: f64 = json.parse().ok()?;
    let is_integer = !json.contains(['.', 'e', 'E']);
    (number.is_finite() && (!is_integer || format!("{number:.0}") == json)).then_some(number)
}

/// A field that a `Value` can't hold is given as its JSON text. `None` if there are no fields.
pub fn struct_of(fields: &BTreeMap<String, Json>) -> Option<Struct> {
    let value = |json: &Json| value_of(json).unwrap_or_else(|| json.as_str().into());
    let fields: BTreeMap<_, _> = fields.iter().map(|(name, json)| (name.clone(), value(json))).collect();
    (!fields.is_empty()).then_some(Struct { fields })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round_trip(json: &str) -> Option<String> {
        Some(json_of(&value_of(&Json::parse(json.into()).unwrap())?).unwrap().into_string())
    }

    #[test]
    fn json_comes_back_the_same_or_has_no_value() {
        let nested = |depth| format!("{}1{}", "[".repeat(depth), "]".repeat(depth));
        let same = [r#"{"a":[1,-2.5,null,true],"é":"\n"}"#, "9007199254740992", "1e+300", &nested(30)];
        for json in same {
            assert_eq!(round_trip(json).as_deref(), Some(json));
        }
        for json in ["9007199254740993", r#"{"a":[123456789012345678901234567890]}"#, "1e999", &nested(31)] {
            assert_eq!(round_trip(json), None, "{json}");
        }
        assert!(json_of(&f64::NAN.into()).is_err());
    }
}
