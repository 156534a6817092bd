//! Any other component. Each function that it exports is a skill.

mod docs;
mod schema;
#[cfg(test)]
mod tests;
mod values;

use std::collections::HashMap;
use std::path::Path;

use async_trait::async_trait;
use serde_json::{Map, Value};
use wasmtime::Store;
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{ComponentExportIndex, Instance, InstancePre, Type, Val};

use self::docs::Docs;
use self::values::{AsJson, Reader};
use super::{Ending, Input, Shape, plain_card};
use crate::model::text::quoted;
use crate::model::{Content, ErrorCode, Failure, Json, Level, Outcome, Part, joined_text};
use crate::sandbox::bindings::types::{AgentCard, Skill};
use crate::sandbox::guest::Guest;

pub struct Functions {
    functions: Vec<Function>,
    /// The names of those that take or return what JSON can't carry.
    left_out: Vec<String>,
    docs: Docs,
}

struct Function {
    id: String,
    /// The full name, such as `acme:math/sums@1.0.0`.
    interface: Option<String>,
    name: String,
    index: ComponentExportIndex,
    parameters: Vec<(String, Type)>,
    result: Option<Type>,
}

impl Functions {
    pub fn new(pre: &InstancePre<Guest>, source: &Path) -> wasmtime::Result<Self> {
        let (mut functions, unusable): (Vec<_>, Vec<_>) =
            exported_functions(pre).into_iter().partition(Function::has_json_form);
        let left_out: Vec<_> = unusable.into_iter().map(|function| function.name).collect();
        if functions.is_empty() {
            let why = if left_out.is_empty() { "" } else { " that does without resources" };
            wasmtime::bail!("it exports no function{why}");
        }
        qualify_clashes(&mut functions, |interface| short_name(interface).to_owned());
        qualify_clashes(&mut functions, |interface| interface.replace([':', '/', '@', '.', '+'], "-"));
        Ok(Self { functions, left_out, docs: Docs::in_file(&std::fs::read(source)?) })
    }

    /// A message that names no skill goes to the only one.
    fn chosen(&self, skill: Option<&str>) -> Result<&Function, Failure> {
        let found = match (skill, &self.functions[..]) {
            (None, [only]) => Some(only),
            (skill, all) => all.iter().find(|function| Some(&*function.id) == skill),
        };
        found.ok_or_else(|| {
            let problem =
                skill.map_or("name a skill".into(), |id| format!("there is no skill {}", quoted(id)));
            let skills: Vec<_> = self.functions.iter().map(Function::signature).collect();
            rejected(format!("{problem}; this agent's skills are: {}", skills.join(", ")))
        })
    }
}

fn exported_functions(pre: &InstancePre<Guest>) -> Vec<Function> {
    let (component, engine) = (pre.component(), pre.engine());
    let found = |interface: Option<&str>, name: &str, signature: ComponentFunc| {
        let instance = interface.and_then(|interface| component.get_export_index(None, interface));
        Some(Function {
            id: name.to_owned(),
            interface: interface.map(Into::into),
            name: name.to_owned(),
            index: component.get_export_index(instance.as_ref(), name)?,
            parameters: signature.params().map(|(name, ty)| (name.to_owned(), ty)).collect(),
            result: signature.results().next(),
        })
    };
    let mut functions = Vec::new();
    for (name, export) in component.component_type().exports(engine) {
        match export.ty {
            ComponentItem::ComponentFunc(signature) => functions.extend(found(None, name, signature)),
            ComponentItem::ComponentInstance(interface) => {
                for (member, export) in interface.exports(engine) {
                    if let ComponentItem::ComponentFunc(signature) = export.ty {
                        functions.extend(found(Some(name), member, signature));
                    }
                }
            }
            _ => {}
        }
    }
    functions
}

/// `sums`, of `acme:math/sums@1.0.0`.
fn short_name(interface: &str) -> &str {
    let unversioned = interface.split_once('@').map_or(interface, |(name, _)| name);
    unversioned.rsplit_once('/').map_or(unversioned, |(_, name)| name)
}

/// Puts its interface's `prefix` before the name of each function whose id another has too.
fn qualify_clashes(functions: &mut [Function], prefix: impl Fn(&str) -> String) {
    let mut uses = HashMap::new();
    for function in functions.iter() {
        *uses.entry(function.id.clone()).or_insert(0) += 1;
    }
    for function in functions {
        if let Some(interface) = function.interface.as_deref().filter(|_| uses[&function.id] > 1) {
            function.id = format!("{}-{}", prefix(interface), function.name);
        }
    }
}

fn rejected(text: String) -> Failure {
    Failure::new(ErrorCode::Rejected, text)
}

impl Function {
    fn has_json_form(&self) -> bool {
        let mut types = self.parameters.iter().map(|(_, ty)| ty).chain(&self.result);
        // A resource's static functions have names like `[static]file.open`.
        !self.name.starts_with('[') && types.all(|ty| schema::of_argument(ty).is_some())
    }

    fn signature(&self) -> String {
        let names: Vec<_> = self.parameters.iter().map(|(name, _)| name.as_str()).collect();
        format!("{}({})", self.id, names.join(", "))
    }

    fn skill(&self, docs: &Docs) -> Skill {
        let returned = match &self.result {
            Some(Type::Result(result)) => result.ok(),
            other => other.clone(),
        };
        let data = returned.filter(|ty| !matches!(ty, Type::String));
        let description = docs.of_function(self.interface.as_deref().map(short_name), &self.name);
        Skill {
            id: self.id.clone(),
            name: self.id.clone(),
            description: description.map_or_else(|| format!("Calls {}", self.signature()), Into::into),
            tags: Vec::new(),
            examples: Vec::new(),
            input_schema: schema::of_parameters(&self.parameters).map(|schema| schema.to_string()),
            output_schema: data.as_ref().and_then(schema::of_result).map(|schema| schema.to_string()),
            extra: None,
        }
    }

    /// As in the SDKs, the first data part, or else the text, holds the arguments or fills a sole
    /// parameter. Here a file may fill it too, and so may empty text.
    fn arguments(&self, parts: &[Part], reader: &mut Reader) -> Result<Vec<Val>, String> {
        let data = parts.iter().find_map(|part| match &part.content {
            Content::Data(json) => Some(json.as_str()),
            _ => None,
        });
        let text = joined_text(parts);
        let json: Option<Value> = serde_json::from_str(data.unwrap_or(&text)).ok();
        let [(name, ty)] = &self.parameters[..] else {
            return match json {
                Some(Value::Object(fields)) => reader.arguments(&self.parameters, &fields),
                _ if text.trim().is_empty() || self.parameters.is_empty() => {
                    reader.arguments(&self.parameters, &Map::new())
                }
                _ => Err(format!("{} takes a JSON object of arguments", self.signature())),
            };
        };
        let value = match (json, parts) {
            (Some(Value::Object(fields)), _) if data.is_some() || fields.contains_key(name) => {
                return reader.arguments(&self.parameters, &fields);
            }
            (_, [Part { content: Content::Bytes(bytes), .. }]) if values::is_bytes(ty) => {
                return Ok(vec![reader.bytes(bytes)?]);
            }
            (Some(json), _) if data.is_some() => json,
            _ if text.is_empty() && matches!(ty, Type::Option(_)) => Value::Null,
            (Some(json), _) if !values::is_text(ty) => json,
            _ => Value::String(text.into_owned()),
        };
        reader.arguments(&self.parameters, &Map::from_iter([(name.clone(), value)]))
    }
}

fn outcome_of(returned: Option<(&Val, Type)>) -> Result<Outcome, Failure> {
    let value = match returned {
        Some((Val::Result(Ok(value)), Type::Result(ty))) => value.as_deref().zip(ty.ok()),
        Some((Val::Result(Err(error)), Type::Result(ty))) => {
            let error = error.as_deref().zip(ty.err()).map(|(error, ty)| Json::of(&AsJson(error, ty)).text());
            return Err(Failure::new(ErrorCode::AgentError, error.unwrap_or("the function failed".into())));
        }
        other => other,
    };
    let part = value.map(|(value, ty)| match value {
        Val::String(text) => Part::text(text),
        value => Part::new(Content::Data(Json::of(&AsJson(value, ty)))),
    });
    Ok(Outcome::Completed(part.into_iter().collect()))
}

#[async_trait]
impl Shape for Functions {
    fn name(&self) -> &'static str {
        "component"
    }

    async fn card(&self, store: &mut Store<Guest>, _: Instance) -> wasmtime::Result<AgentCard> {
        for name in &self.left_out {
            let line = format!("the function {} is no skill, since it needs a resource", quoted(name));
            store.data_mut().log().line(Level::Warn, &line);
        }
        let skills = self.functions.iter().map(|function| function.skill(&self.docs)).collect();
        let description = self.docs.of_component().unwrap_or("A component whose functions are its skills");
        Ok(AgentCard { skills, ..plain_card(description) })
    }

    async fn run(&self, store: &mut Store<Guest>, instance: Instance, input: Input<'_>) -> Ending {
        let function = match self.chosen(input.record.work.skill.as_deref()) {
            Ok(function) => function,
            Err(failure) => return Ok(Err(failure)),
        };
        // Outside the sandbox, each item of a list is a whole `Val`, however small it is inside.
        let room = store.data().profile.settings.limits.memory;
        let mut reader = Reader::new(room);
        let arguments = match function.arguments(input.parts(), &mut reader) {
            Ok(arguments) => arguments,
            Err(problem) => return Ok(Err(rejected(problem))),
        };
        store.data_mut().lease.charge(reader.used())?;
        store.set_hostcall_fuel(store.hostcall_fuel().max(room.0));

        let func = instance.get_func(&mut *store, function.index);
        let func = func.ok_or_else(|| wasmtime::format_err!("it lacks a function that it declares"))?;
        let mut results = Vec::from_iter(function.result.as_ref().map(|_| Val::Bool(false)));
        func.call_async(store, &arguments, &mut results).await?;
        Ok(outcome_of(results.first().zip(function.result.clone())))
    }
}
