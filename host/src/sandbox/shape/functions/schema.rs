//! JSON Schemas for WIT types. Each is `None` for a type that JSON can't carry, such as a resource.

use serde_json::{Map, Value, json};
use wasmtime::component::Type;

use super::values::{NOT_FINITE, is_bytes};

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    In,
    Out,
}

pub fn of_argument(ty: &Type) -> Option<Value> {
    schema(ty, Direction::In)
}

pub fn of_result(ty: &Type) -> Option<Value> {
    schema(ty, Direction::Out)
}

pub fn of_parameters(parameters: &[(String, Type)]) -> Option<Value> {
    object(parameters.iter().map(|(name, ty)| (name.as_str(), ty.clone())), Direction::In)
}

fn schema(ty: &Type, direction: Direction) -> Option<Value> {
    let inner = |ty: Type| schema(&ty, direction);
    let integer = |least: i64, most: u64| json!({ "type": "integer", "minimum": least, "maximum": most });
    Some(match ty {
        Type::Bool => json!({ "type": "boolean" }),
        Type::U8 => integer(0, u8::MAX.into()),
        Type::U16 => integer(0, u16::MAX.into()),
        Type::U32 => integer(0, u32::MAX.into()),
        Type::U64 => integer(0, u64::MAX),
        Type::S8 => integer(i8::MIN.into(), i8::MAX as u64),
        Type::S16 => integer(i16::MIN.into(), i16::MAX as u64),
        Type::S32 => integer(i32::MIN.into(), i32::MAX as u64),
        Type::S64 => integer(i64::MIN, i64::MAX as u64),
        Type::Float32 | Type::Float64 if direction == Direction::In => json!({ "type": "number" }),
        Type::Float32 | Type::Float64 => json!({ "anyOf": [{ "type": "number" }, { "enum": NOT_FINITE }] }),
        Type::Char => json!({ "type": "string", "minLength": 1, "maxLength": 1 }),
        Type::String => json!({ "type": "string" }),
        Type::List(_) if is_bytes(ty) => json!({ "type": "string", "contentEncoding": "base64" }),
        Type::List(list) => json!({ "type": "array", "items": inner(list.ty())? }),
        Type::Record(record) => object(record.fields().map(|field| (field.name, field.ty)), direction)?,
        Type::Tuple(tuple) => {
            let items: Vec<_> = tuple.types().map(inner).collect::<Option<_>>()?;
            json!({ "type": "array", "minItems": items.len(), "maxItems": items.len(), "prefixItems": items })
        }
        Type::Enum(names) => one_of_names(names.names()),
        Type::Flags(names) => json!({ "type": "array", "items": one_of_names(names.names()) }),
        Type::Variant(variant) => cases(variant.cases().map(|case| (case.name, case.ty)), direction)?,
        Type::Result(result) => cases([("ok", result.ok()), ("err", result.err())].into_iter(), direction)?,
        Type::Option(option) => {
            let some = match option.ty() {
                nested @ Type::Option(_) => case("some", Some(nested), direction)?,
                other => inner(other)?,
            };
            json!({ "anyOf": [some, { "type": "null" }] })
        }
        _ => return None,
    })
}

fn one_of_names<'a>(names: impl Iterator<Item = &'a str>) -> Value {
    json!({ "type": "string", "enum": Vec::from_iter(names) })
}

fn object<'a>(fields: impl Iterator<Item = (&'a str, Type)>, direction: Direction) -> Option<Value> {
    let mut properties = Map::new();
    let mut required = Vec::new();
    for (name, ty) in fields {
        properties.insert(name.into(), schema(&ty, direction)?);
        if !matches!(ty, Type::Option(_)) {
            required.push(name);
        }
    }
    Some(json!({ "type": "object", "properties": properties, "required": required }))
}

fn cases<'a>(all: impl Iterator<Item = (&'a str, Option<Type>)>, direction: Direction) -> Option<Value> {
    let choices: Vec<_> = all.map(|(name, payload)| case(name, payload, direction)).collect::<Option<_>>()?;
    Some(json!({ "anyOf": choices }))
}

fn case(name: &str, payload: Option<Type>, direction: Direction) -> Option<Value> {
    let payload = payload.map_or(Some(json!({ "type": "null" })), |ty| schema(&ty, direction))?;
    Some(json!({
        "type": "object",
        "properties": { name: payload },
        "required": [name],
        "additionalProperties": false,
    }))
}
