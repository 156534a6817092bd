//! Makes one module of several instances. What they imported from each other, they now name directly.

use std::collections::{BTreeSet, HashMap};

use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{
    CodeSection, ConstExpr, DataCountSection, DataSection, ElementSection, ExportSection, FunctionSection,
    GlobalSection, ImportSection, MemorySection, Module, NameMap, NameSection, TableSection, TagSection,
    TypeSection,
};
use wasmparser::{KnownCustom, Name, Operator, Parser, Payload};

use super::next;
use super::outline::{Item, Kind, Outline, Source, Step};

pub const IMPORTED_FROM: &str = "outside";

pub struct Merged<'a> {
    pub module: Module,
    /// What it must be given, by name.
    pub imports: Vec<(String, Item<'a>)>,
}

/// The new index of each of one member's items, by kind and by its old index.
type Indices = [Vec<u32>; Kind::COUNT];

#[derive(Default)]
struct Sections {
    types: TypeSection,
    /// The section counts a group of types as one.
    type_count: u32,
    imports: ImportSection,
    functions: FunctionSection,
    tables: TableSection,
    memories: MemorySection,
    tags: TagSection,
    globals: GlobalSection,
    elements: ElementSection,
    code: CodeSection,
    data: DataSection,
    function_names: NameMap,
    /// The globals that never change, such as where each library's part of the table begins.
    constants: HashMap<u32, i32>,
}

/// Translates one member's indices.
struct Member<'a> {
    indices: &'a Indices,
    first_type: u32,
    first_element: u32,
    first_data: u32,
    constants: HashMap<u32, i32>,
}

pub fn export_name(instance: usize, name: &str) -> String {
    format!("{instance}:{name}")
}

pub fn merge<'a>(outline: &Outline<'a>, members: &[usize]) -> Option<Merged<'a>> {
    let is_inside = |item: &Item<'_>| item.instance().is_some_and(|it| members.contains(&it));
    let all_imports = members.iter().flat_map(|member| &outline.instances[*member].imports);
    let outside = Vec::from_iter(all_imports.filter(|item| !is_inside(item)).copied());
    let indices = number_items(outline, members, &outside)?;

    let mut sections = Sections::default();
    for member in members {
        let instance = &outline.instances[*member];
        let module = &outline.modules[instance.module];
        let mut translate = sections.begin_member(&indices[member]);
        for (import, _) in module.imports.iter().zip(&instance.imports).filter(|(_, item)| !is_inside(item)) {
            let name = sections.imports.len().to_string();
            sections.imports.import(IMPORTED_FROM, &name, translate.entity_type(import.ty).ok()?);
        }
        let imported = |kind| instance.imports.iter().filter(|item| item.kind == kind).count() as u32;
        for payload in Parser::new(0).parse_all(module.bytes) {
            sections.add(payload.ok()?, &mut translate, imported).ok()?;
        }
        sections.constants = translate.constants;
    }

    let mut exports = ExportSection::new();
    let mut exported = BTreeSet::new();
    for item in used_by_the_rest(outline, members).filter(|item| is_inside(item)) {
        if let Source::Export(instance, name) = item.source
            && exported.insert((instance, name))
        {
            exports.export(
                &export_name(instance, name),
                item.kind.into(),
                index_of(item, outline, &indices)?,
            );
        }
    }
    let imports = outside.into_iter().enumerate().map(|(number, item)| (number.to_string(), item)).collect();
    Some(Merged { module: sections.into_module(&exports), imports })
}

/// The new index of a member's export.
fn index_of(item: &Item<'_>, outline: &Outline<'_>, indices: &HashMap<usize, Indices>) -> Option<u32> {
    let Source::Export(instance, name) = item.source else { return None };
    let old_index = *outline.modules[outline.instances[instance].module].exports.get(name)?;
    indices.get(&instance)?[item.kind as usize].get(old_index as usize).copied()
}

/// The imports from `outside` come first, and then each member's own items in turn.
fn number_items(
    outline: &Outline<'_>,
    members: &[usize],
    outside: &[Item<'_>],
) -> Option<HashMap<usize, Indices>> {
    let mut next_import = [0; Kind::COUNT];
    let mut next_defined = [0; Kind::COUNT];
    for item in outside {
        next_defined[item.kind as usize] += 1;
    }
    let mut all = HashMap::new();
    for member in members {
        let instance = &outline.instances[*member];
        let mut own = Indices::default();
        for item in &instance.imports {
            let is_inside = item.instance().is_some_and(|it| members.contains(&it));
            let kind = item.kind as usize;
            own[kind].push(if is_inside {
                index_of(item, outline, &all)?
            } else {
                next(&mut next_import[kind])
            });
        }
        for (kind, count) in outline.modules[instance.module].defined.into_iter().enumerate() {
            own[kind].extend((0..count).map(|_| next(&mut next_defined[kind])));
        }
        all.insert(*member, own);
    }
    Some(all)
}

fn used_by_the_rest<'a>(
    outline: &'a Outline<'a>,
    members: &'a [usize],
) -> impl Iterator<Item = &'a Item<'a>> {
    outline.steps.iter().flat_map(|step| match step {
        Step::Canonical { uses, .. } => &uses[..],
        Step::Instance(index) if !members.contains(index) => &outline.instances[*index].imports,
        _ => &[],
    })
}

impl Sections {
    fn begin_member<'a>(&mut self, indices: &'a Indices) -> Member<'a> {
        Member {
            indices,
            first_type: self.type_count,
            first_element: self.elements.len(),
            first_data: self.data.len(),
            constants: std::mem::take(&mut self.constants),
        }
    }

    /// `imported` says how many items of a kind the member imports.
    fn add(
        &mut self,
        payload: Payload<'_>,
        member: &mut Member<'_>,
        imported: impl Fn(Kind) -> u32,
    ) -> Result<(), Error<()>> {
        match payload {
            Payload::TypeSection(groups) => {
                for group in groups.clone() {
                    self.type_count += group?.types().len() as u32;
                }
                member.parse_type_section(&mut self.types, groups)?;
            }
            Payload::FunctionSection(all) => member.parse_function_section(&mut self.functions, all)?,
            Payload::TableSection(all) => member.parse_table_section(&mut self.tables, all)?,
            Payload::MemorySection(all) => member.parse_memory_section(&mut self.memories, all)?,
            Payload::TagSection(all) => member.parse_tag_section(&mut self.tags, all)?,
            Payload::GlobalSection(all) => {
                for (old_index, global) in (imported(Kind::Global)..).zip(all) {
                    let global = global?;
                    if let Some(value) = member.value_of(&global.init_expr).filter(|_| !global.ty.mutable) {
                        let index = member.global_index(old_index)?;
                        member.constants.insert(index, value);
                    }
                    member.parse_global(&mut self.globals, global)?;
                }
            }
            Payload::ElementSection(all) => member.parse_element_section(&mut self.elements, all)?,
            Payload::CodeSectionEntry(body) => member.parse_function_body(&mut self.code, body)?,
            Payload::DataSection(all) => member.parse_data_section(&mut self.data, all)?,
            Payload::CustomSection(section) => {
                let KnownCustom::Name(names) = section.as_known() else { return Ok(()) };
                // They are for the backtrace of a trap.
                for names in names {
                    let Name::Function(functions) = names? else { continue };
                    for function in functions {
                        let function = function?;
                        if function.index >= imported(Kind::Function) {
                            self.function_names.append(member.function_index(function.index)?, function.name);
                        }
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn into_module(self, exports: &ExportSection) -> Module {
        let mut names = NameSection::new();
        names.functions(&self.function_names);
        let mut module = Module::new();
        module.section(&self.types).section(&self.imports).section(&self.functions);
        module.section(&self.tables).section(&self.memories).section(&self.tags).section(&self.globals);
        module.section(exports).section(&self.elements).section(&DataCountSection { count: self.data.len() });
        module.section(&self.code).section(&self.data).section(&names);
        module
    }
}

impl Member<'_> {
    fn index(&self, kind: Kind, old_index: u32) -> Result<u32, Error<()>> {
        self.indices[kind as usize].get(old_index as usize).copied().ok_or(Error::UserError(()))
    }

    /// The number that an expression is, or that the one global in it holds.
    fn value_of(&self, expression: &wasmparser::ConstExpr<'_>) -> Option<i32> {
        let operators: Vec<_> =
            expression.get_operators_reader().into_iter().collect::<Result<_, _>>().ok()?;
        match operators[..] {
            [Operator::I32Const { value }, Operator::End] => Some(value),
            [Operator::GlobalGet { global_index }, Operator::End] => {
                self.constants.get(&self.index(Kind::Global, global_index).ok()?).copied()
            }
            _ => None,
        }
    }
}

impl Reencode for Member<'_> {
    type Error = ();

    fn type_index(&mut self, index: u32) -> Result<u32, Error<()>> {
        Ok(self.first_type.saturating_add(index))
    }

    fn element_index(&mut self, index: u32) -> Result<u32, Error<()>> {
        Ok(self.first_element.saturating_add(index))
    }

    fn data_index(&mut self, index: u32) -> Result<u32, Error<()>> {
        Ok(self.first_data.saturating_add(index))
    }

    fn function_index(&mut self, index: u32) -> Result<u32, Error<()>> {
        self.index(Kind::Function, index)
    }

    fn table_index(&mut self, index: u32) -> Result<u32, Error<()>> {
        self.index(Kind::Table, index)
    }

    fn memory_index(&mut self, index: u32) -> Result<u32, Error<()>> {
        self.index(Kind::Memory, index)
    }

    fn global_index(&mut self, index: u32) -> Result<u32, Error<()>> {
        self.index(Kind::Global, index)
    }

    fn tag_index(&mut self, index: u32) -> Result<u32, Error<()>> {
        self.index(Kind::Tag, index)
    }

    /// wasmtime fills a table lazily only where the offset is a plain number.
    fn const_expr(&mut self, expression: wasmparser::ConstExpr<'_>) -> Result<ConstExpr, Error<()>> {
        match self.value_of(&expression) {
            Some(value) => Ok(ConstExpr::i32_const(value)),
            None => utils::const_expr(self, expression),
        }
    }
}
