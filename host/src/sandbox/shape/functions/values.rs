//! WIT values as JSON, in both directions.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Serialize, Serializer, ser};
use serde_json::{Map, Value};
use wasmtime::component::{Type, Val};

use crate::config::Size;
use crate::model::text::shorten;

/// How the floats that JSON has no number for are written.
pub const NOT_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

pub fn is_bytes(ty: &Type) -> bool {
    matches!(ty, Type::List(list) if matches!(list.ty(), Type::U8))
}

/// Whether its values are strings in JSON.
pub fn is_text(ty: &Type) -> bool {
    match ty {
        Type::String | Type::Char | Type::Enum(_) => true,
        Type::Option(option) => is_text(&option.ty()),
        _ => is_bytes(ty),
    }
}

/// A value with its type, since an empty list doesn't tell whether it is of bytes.
pub struct AsJson<'a>(pub &'a Val, pub Type);

impl Serialize for AsJson<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let case = |to: S, name: &str, payload: &Option<Box<Val>>, ty: Option<Type>| {
            to.collect_map([(name, payload.as_deref().zip(ty).map(|(value, ty)| AsJson(value, ty)))])
        };
        match (self.0, &self.1) {
            (Val::Bool(value), _) => value.serialize(to),
            (Val::U8(number), _) => number.serialize(to),
            (Val::U16(number), _) => number.serialize(to),
            (Val::U32(number), _) => number.serialize(to),
            (Val::U64(number), _) => number.serialize(to),
            (Val::S8(number), _) => number.serialize(to),
            (Val::S16(number), _) => number.serialize(to),
            (Val::S32(number), _) => number.serialize(to),
            (Val::S64(number), _) => number.serialize(to),
            (Val::Float32(number), _) if number.is_finite() => number.serialize(to),
            (Val::Float64(number), _) if number.is_finite() => number.serialize(to),
            (Val::Float32(number), _) => not_finite((*number).into()).serialize(to),
            (Val::Float64(number), _) => not_finite(*number).serialize(to),
            (Val::Char(character), _) => character.serialize(to),
            (Val::String(text) | Val::Enum(text), _) => text.serialize(to),
            (Val::Flags(names), _) => names.serialize(to),
            (Val::List(items), ty) if is_bytes(ty) => {
                let byte = |item: &Val| if let Val::U8(byte) = item { *byte } else { 0 };
                BASE64_STANDARD.encode(Vec::from_iter(items.iter().map(byte))).serialize(to)
            }
            (Val::List(items), Type::List(list)) => {
                to.collect_seq(items.iter().map(|item| AsJson(item, list.ty())))
            }
            (Val::Tuple(items), Type::Tuple(tuple)) => {
                to.collect_seq(items.iter().zip(tuple.types()).map(|(item, ty)| AsJson(item, ty)))
            }
            (Val::Record(fields), Type::Record(record)) => to.collect_map(
                fields
                    .iter()
                    .zip(record.fields())
                    .map(|((name, value), field)| (name, AsJson(value, field.ty))),
            ),
            (Val::Variant(name, payload), Type::Variant(variant)) => {
                case(to, name, payload, variant.cases().find(|case| case.name == name).and_then(|it| it.ty))
            }
            (Val::Result(Ok(payload)), Type::Result(result)) => case(to, "ok", payload, result.ok()),
            (Val::Result(Err(payload)), Type::Result(result)) => case(to, "err", payload, result.err()),
            (Val::Option(None), _) => to.serialize_none(),
            (Val::Option(payload @ Some(value)), Type::Option(option)) => match option.ty() {
                // Otherwise `some(none)` and `none` would both be null.
                nested @ Type::Option(_) => case(to, "some", payload, Some(nested)),
                ty => AsJson(value, ty).serialize(to),
            },
            _ => Err(ser::Error::custom("JSON can't carry this type")),
        }
    }
}

fn not_finite(number: f64) -> &'static str {
    let [nan, positive, negative] = NOT_FINITE;
    match number {
        f64::INFINITY => positive,
        f64::NEG_INFINITY => negative,
        _ => nan,
    }
}

/// Reads arguments, within a limit on the memory that their values take.
pub struct Reader {
    limit: Size,
    used: usize,
    /// The names and indexes that lead to the value being read.
    path: Vec<String>,
}

impl Reader {
    pub fn new(limit: Size) -> Self {
        Self { limit, used: 0, path: Vec::new() }
    }

    pub fn used(&self) -> usize {
        self.used
    }

    pub fn arguments(
        &mut self,
        parameters: &[(String, Type)],
        given: &Map<String, Value>,
    ) -> Result<Vec<Val>, String> {
        parameters.iter().map(|(name, ty)| self.field(given, name, ty)).collect()
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> Result<Val, String> {
        self.charge(size_of::<Val>() * bytes.len())?;
        Ok(Val::List(bytes.iter().copied().map(Val::U8).collect()))
    }

    fn charge(&mut self, bytes: usize) -> Result<(), String> {
        self.used += bytes;
        if self.used > self.limit.0 {
            return Err(format!(
                "the arguments take more than {} of memory; `limits.memory` in the agent's settings allows more",
                self.limit
            ));
        }
        Ok(())
    }

    fn field(&mut self, fields: &Map<String, Value>, name: &str, ty: &Type) -> Result<Val, String> {
        self.charge(name.len())?;
        self.within(name.to_owned(), fields.get(name).unwrap_or(&Value::Null), ty)
    }

    fn within(&mut self, step: String, json: &Value, ty: &Type) -> Result<Val, String> {
        self.path.push(step);
        let value = self.read(json, ty)?;
        self.path.pop();
        Ok(value)
    }

    fn invalid(&self, expected: &str, json: &Value) -> String {
        let (path, got) = (self.path.join("."), json.to_string());
        format!("the argument `{path}` is invalid: expected {expected}, got {}", shorten(&got, 100))
    }

    fn read(&mut self, json: &Value, ty: &Type) -> Result<Val, String> {
        self.charge(size_of::<Val>())?;
        const INTEGER: &str = "an integer within its type's range";
        let (expected, value) = match ty {
            Type::Bool => ("true or false", json.as_bool().map(Val::Bool)),
            Type::U8 => (INTEGER, integer(json).map(Val::U8)),
            Type::U16 => (INTEGER, integer(json).map(Val::U16)),
            Type::U32 => (INTEGER, integer(json).map(Val::U32)),
            Type::U64 => (INTEGER, integer(json).map(Val::U64)),
            Type::S8 => (INTEGER, integer(json).map(Val::S8)),
            Type::S16 => (INTEGER, integer(json).map(Val::S16)),
            Type::S32 => (INTEGER, integer(json).map(Val::S32)),
            Type::S64 => (INTEGER, integer(json).map(Val::S64)),
            Type::Float32 => {
                let number = json.as_f64().map(|number| number as f32).filter(|number| number.is_finite());
                ("a number within the range of f32", number.map(Val::Float32))
            }
            Type::Float64 => ("a number", json.as_f64().map(Val::Float64)),
            Type::Char => ("one character", json.as_str().and_then(|text| text.parse().ok()).map(Val::Char)),
            Type::String => ("a string", json.as_str().map(|text| Val::String(text.into()))),
            Type::Enum(names) => {
                return self.name(json, &Vec::from_iter(names.names())).map(Val::Enum);
            }
            _ => return self.read_compound(json, ty),
        };
        value.ok_or_else(|| self.invalid(expected, json))
    }

    fn read_compound(&mut self, json: &Value, ty: &Type) -> Result<Val, String> {
        Ok(match (ty, json) {
            (Type::List(_), _) if is_bytes(ty) => {
                let bytes = json.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
                self.bytes(&bytes.ok_or_else(|| self.invalid("a base64 string", json))?)?
            }
            (Type::List(list), Value::Array(items)) => {
                Val::List(self.items(items, std::iter::repeat(list.ty()))?)
            }
            (Type::Tuple(tuple), Value::Array(items)) if items.len() == tuple.types().len() => {
                Val::Tuple(self.items(items, tuple.types())?)
            }
            (Type::Tuple(tuple), _) => {
                return Err(self.invalid(&format!("an array of {} items", tuple.types().len()), json));
            }
            (Type::Flags(flags), Value::Array(items)) => {
                let names = Vec::from_iter(flags.names());
                self.charge(size_of::<Val>() * items.len())?;
                Val::Flags(items.iter().map(|item| self.name(item, &names)).collect::<Result<_, _>>()?)
            }
            (Type::List(_) | Type::Flags(_), _) => return Err(self.invalid("an array", json)),
            (Type::Record(record), Value::Object(fields)) => {
                let mut values = Vec::new();
                for field in record.fields() {
                    values.push((field.name.to_owned(), self.field(fields, field.name, &field.ty)?));
                }
                Val::Record(values)
            }
            (Type::Variant(variant), _) => {
                let cases = Vec::from_iter(variant.cases().map(|case| (case.name, case.ty)));
                let (name, payload) = self.case(json, &cases)?;
                Val::Variant(name.into(), payload)
            }
            (Type::Result(result), _) => {
                match self.case(json, &[("ok", result.ok()), ("err", result.err())])? {
                    ("ok", payload) => Val::Result(Ok(payload)),
                    (_, payload) => Val::Result(Err(payload)),
                }
            }
            (Type::Option(_), Value::Null) => Val::Option(None),
            (Type::Option(option), _) => Val::Option(match option.ty() {
                nested @ Type::Option(_) => self.case(json, &[("some", Some(nested))])?.1,
                ty => Some(self.read(json, &ty)?.into()),
            }),
            _ => return Err(self.invalid("an object", json)),
        })
    }

    fn items(&mut self, items: &[Value], types: impl Iterator<Item = Type>) -> Result<Vec<Val>, String> {
        let typed = items.iter().zip(types).enumerate();
        typed.map(|(index, (item, ty))| self.within(index.to_string(), item, &ty)).collect()
    }

    fn name(&self, json: &Value, names: &[&str]) -> Result<String, String> {
        let name = json.as_str().filter(|name| names.contains(name));
        name.map(Into::into).ok_or_else(|| self.invalid(&format!("one of {}", names.join(", ")), json))
    }

    fn case<'a>(
        &mut self,
        json: &Value,
        cases: &[(&'a str, Option<Type>)],
    ) -> Result<(&'a str, Option<Box<Val>>), String> {
        let fields = json.as_object().filter(|fields| fields.len() == 1);
        let found = fields.and_then(|fields| cases.iter().find(|(name, _)| fields.contains_key(*name)));
        let (Some(fields), Some((name, ty))) = (fields, found) else {
            let names = Vec::from_iter(cases.iter().map(|(name, _)| *name));
            return Err(self.invalid(&format!("an object with one key of {}", names.join(", ")), json));
        };
        let payload = ty.as_ref().map(|ty| self.field(fields, name, ty)).transpose()?;
        Ok((name, payload.map(Box::new)))
    }
}

/// `2.0` counts as an integer, as it does in JSON Schema, where a float is sure to be exact.
fn integer<T: TryFrom<i128>>(json: &Value) -> Option<T> {
    const MAX_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    let number = json.as_number()?;
    let whole =
        || number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() <= MAX_EXACT).map(|it| it as i128);
    number.as_i128().or_else(whole)?.try_into().ok()
}
