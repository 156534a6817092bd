//! Random WIT types, each with random values, to JSON and back.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};
use wasmtime::Engine;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Type, Val};

use super::docs::Docs;
use super::schema;
use super::values::{AsJson, Reader};
use crate::config::Size;
use crate::model::Json;

const SCALARS: [&str; 13] =
    ["bool", "u8", "u16", "u32", "u64", "s8", "s16", "s32", "s64", "f32", "f64", "char", "string"];

/// Adds a type's definitions to `text`, and returns its name there.
fn random_type(random: &mut StdRng, depth: u32, text: &mut Vec<String>) -> String {
    if depth == 0 || random.random_bool(0.2) {
        return SCALARS.choose(random).unwrap().to_string();
    }
    let kind = random.random_range(0..11);
    let [a, b] = [(); 2].map(|()| random_type(random, depth - 1, text));
    let definition = match kind {
        0 => format!("(list {a})"),
        1 => "(list u8)".into(),
        2 => format!(r#"(record (field "first-name" {a}) (field "some" {b}))"#),
        3 => format!("(tuple {a} {b})"),
        4 => format!(r#"(variant (case "none") (case "a" {a}) (case "b-b" {b}))"#),
        5 => r#"(enum "red" "dark-blue")"#.into(),
        6 => r#"(flags "read" "write" "run")"#.into(),
        7 => format!("(result {a} (error {b}))"),
        8 => "(result)".into(),
        _ => format!("(option {a})"),
    };
    let n = text.len();
    text.push(format!(r#"(type $d{n} {definition}) (export $t{n} "t{n}" (type $d{n}))"#));
    format!("$t{n}")
}

fn compile(definitions: &str, name: &str) -> Type {
    let text = format!(r#"(component {definitions} (type $it (tuple {name})) (export "it" (type $it)))"#);
    let engine = Engine::default();
    let component = Component::new(&engine, wat::parse_str(text).unwrap()).unwrap();
    let ComponentItem::Type(ty) = component.component_type().get_export(&engine, "it").unwrap().ty else {
        panic!("not a type")
    };
    ty.unwrap_tuple().types().next().unwrap()
}

fn random_value(random: &mut StdRng, ty: &Type) -> Val {
    let any = random.random();
    let bits: u64 = *[0, 1, u64::MAX, u64::MAX >> 1, 1 << 63, any, any, any].choose(random).unwrap();
    let payload = |random: &mut StdRng, ty: Option<Type>| ty.map(|ty| Box::new(random_value(random, &ty)));
    match ty {
        Type::Bool => Val::Bool(random.random()),
        Type::U8 => Val::U8(bits as _),
        Type::U16 => Val::U16(bits as _),
        Type::U32 => Val::U32(bits as _),
        Type::U64 => Val::U64(bits),
        Type::S8 => Val::S8(bits as _),
        Type::S16 => Val::S16(bits as _),
        Type::S32 => Val::S32(bits as _),
        Type::S64 => Val::S64(bits as _),
        Type::Float32 => {
            Val::Float32(Some(f32::from_bits(bits as _)).filter(|it| it.is_finite()).unwrap_or(0.1))
        }
        Type::Float64 => Val::Float64(Some(f64::from_bits(bits)).filter(|it| it.is_finite()).unwrap_or(0.1)),
        Type::Char => Val::Char(random.random()),
        Type::String => Val::String(["", "null", "\"é\"\n😀\0"].choose(random).unwrap().to_string()),
        Type::List(list) => {
            Val::List((0..random.random_range(0..4)).map(|_| random_value(random, &list.ty())).collect())
        }
        Type::Tuple(tuple) => Val::Tuple(tuple.types().map(|ty| random_value(random, &ty)).collect()),
        Type::Record(record) => {
            Val::Record(record.fields().map(|it| (it.name.into(), random_value(random, &it.ty))).collect())
        }
        Type::Variant(variant) => {
            let case = variant.cases().nth(random.random_range(0..3)).unwrap();
            Val::Variant(case.name.into(), payload(random, case.ty))
        }
        Type::Enum(names) => Val::Enum(names.names().nth(random.random_range(0..2)).unwrap().into()),
        Type::Flags(flags) => Val::Flags(flags.names().filter(|_| random.random()).map(Into::into).collect()),
        Type::Result(result) if random.random() => Val::Result(Ok(payload(random, result.ok()))),
        Type::Result(result) => Val::Result(Err(payload(random, result.err()))),
        Type::Option(option) if random.random() => Val::Option(payload(random, Some(option.ty()))),
        Type::Option(_) => Val::Option(None),
        other => panic!("{other:?}"),
    }
}

fn read(ty: &Type, json: Value, limit: Size) -> Result<Val, String> {
    let given = Map::from_iter([("it".into(), json)]);
    Ok(Reader::new(limit).arguments(&[("it".into(), ty.clone())], &given)?.remove(0))
}

#[test]
fn every_value_comes_back_from_its_json_which_fits_its_schemas() {
    let mut random = StdRng::seed_from_u64(17);
    for _ in 0..300 {
        let mut definitions = Vec::new();
        let name = random_type(&mut random, 3, &mut definitions);
        let ty = compile(&definitions.concat(), &name);
        let schemas = [schema::of_argument(&ty), schema::of_result(&ty)];
        let schemas = schemas.map(|schema| jsonschema::validator_for(&schema.unwrap()).unwrap());
        for _ in 0..10 {
            let value = random_value(&mut random, &ty);
            let json: Value = Json::of(&AsJson(&value, ty.clone())).read().unwrap();
            assert!(schemas.iter().all(|schema| schema.is_valid(&json)), "{json} for {definitions:?}");
            assert_eq!(read(&ty, json.clone(), Size::mib(1)), Ok(value), "{json}");
        }
    }
}

#[test]
fn a_value_that_does_not_fit_is_refused_with_its_place() {
    let point = r#"(type $d (record (field "x" u8))) (export $p "p" (type $d)) (type $l (list $p))"#;
    let points = compile(point, "$l");
    for (x, got) in [(json!(256), "256"), (json!(-1), "-1"), (json!(1.5), "1.5"), (json!("1"), "\"1\"")] {
        let problem = read(&points, json!([{ "x": 2.0 }, { "x": x }]), Size::mib(1)).unwrap_err();
        assert!(
            problem.starts_with("the argument `it.1.x` is invalid") && problem.ends_with(got),
            "{problem}"
        );
    }
    assert!(read(&compile("", "u64"), json!(1e19), Size::mib(1)).is_err());
    assert!(read(&compile("", "f32"), json!(1e39), Size::mib(1)).is_err());
    let many = read(&points, vec![json!({ "x": 1 }); 100].into(), Size(1000));
    assert!(many.unwrap_err().contains("`limits.memory`"));
}

#[test]
fn a_result_that_is_not_finite_is_named() {
    let ty = compile("", "f64");
    let schema = jsonschema::validator_for(&schema::of_result(&ty).unwrap()).unwrap();
    for (number, name) in [(f64::NAN, "NaN"), (f64::INFINITY, "Infinity"), (f64::NEG_INFINITY, "-Infinity")] {
        assert_eq!(Json::of(&AsJson(&Val::Float64(number), ty.clone())).text(), name);
        assert!(schema.is_valid(&name.into()));
    }
}

#[test]
fn comments_are_read_as_the_wit_tools_write_them() {
    let wit = "package a:b;\n interface sums {\n /// Adds.\n add: func(); }\n\
               /// Does math.\n world math { export sums;\n /// Halves.\n export half: func();\n\
               export more: interface {\n /// Doubles.\n double: func(); } }";
    let mut resolve = wit_parser::Resolve::default();
    let package = resolve.push_str("math.wit", wit).unwrap();
    let docs = Docs::in_file(&wit_component::encode(&resolve, package).unwrap());
    assert_eq!(docs.of_component(), Some("Does math."));
    assert_eq!(docs.of_function(Some("sums"), "add"), Some("Adds."));
    assert_eq!(docs.of_function(None, "half"), Some("Halves."));
    assert_eq!(docs.of_function(Some("more"), "double"), Some("Doubles."));
    assert_eq!(docs.of_function(None, "add"), None);
}
