//! One component, read as far as it takes to know what each core instance is given.

use std::collections::HashMap;

use wasm_encoder::ExportKind;
use wasm_encoder::reencode::{Error, Reencode, ReencodeComponent};
use wasmparser::{
    CanonicalFunction, ComponentAlias, ComponentExternalKind, ComponentInstance, ComponentOuterAliasKind,
    ComponentType, ComponentTypeRef, ExternalKind, Import, Instance, Parser, Payload, TypeRef,
};

/// The kinds of core item, each of which has its own indices.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Function,
    Table,
    Memory,
    Global,
    Tag,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Item<'a> {
    pub kind: Kind,
    pub source: Source<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source<'a> {
    /// An index into [`Outline::instances`], and the name of the export.
    Export(usize, &'a str),
    /// Numbered among the canonical functions that make a core function.
    Canonical(usize),
}

#[derive(Default)]
pub struct CoreModule<'a> {
    pub bytes: &'a [u8],
    pub imports: Vec<Import<'a>>,
    pub exports: HashMap<&'a str, u32>,
    /// How many items of each kind it defines.
    pub defined: [u32; Kind::COUNT],
    pub has_start: bool,
}

pub struct CoreInstance<'a> {
    pub module: usize,
    /// What it is given for each of its module's imports, in order.
    pub imports: Vec<Item<'a>>,
}

pub enum Step<'a> {
    /// A section that names no core item, with its id.
    Section(u8, &'a [u8]),
    Component(&'a [u8]),
    Module(usize),
    Instance(usize),
    Alias(ComponentAlias<'a>),
    /// `uses` has the core items that it names, in the order in which [`Renumber`] meets them.
    Canonical {
        function: CanonicalFunction,
        uses: Vec<Item<'a>>,
    },
}

#[derive(Default)]
pub struct Outline<'a> {
    pub modules: Vec<CoreModule<'a>>,
    /// The core instances that instantiate a module, and not those that only group exports.
    pub instances: Vec<CoreInstance<'a>>,
    pub steps: Vec<Step<'a>>,
    /// The component's index space for each kind of core item.
    items: [Vec<Item<'a>>; Kind::COUNT],
    all_instances: Vec<Exports<'a>>,
    canonical_count: usize,
}

enum Exports<'a> {
    OfInstance(usize),
    /// An instance that only gives names to other items.
    Listed(HashMap<&'a str, Item<'a>>),
}

impl Kind {
    pub const COUNT: usize = 5;

    pub fn of_import(import: &Import<'_>) -> Self {
        match import.ty {
            TypeRef::Func(_) | TypeRef::FuncExact(_) => Self::Function,
            TypeRef::Table(_) => Self::Table,
            TypeRef::Memory(_) => Self::Memory,
            TypeRef::Global(_) => Self::Global,
            TypeRef::Tag(_) => Self::Tag,
        }
    }

    fn of_export(kind: ExternalKind) -> Self {
        match kind {
            ExternalKind::Func | ExternalKind::FuncExact => Self::Function,
            ExternalKind::Table => Self::Table,
            ExternalKind::Memory => Self::Memory,
            ExternalKind::Global => Self::Global,
            ExternalKind::Tag => Self::Tag,
        }
    }
}

impl From<Kind> for ExportKind {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Function => Self::Func,
            Kind::Table => Self::Table,
            Kind::Memory => Self::Memory,
            Kind::Global => Self::Global,
            Kind::Tag => Self::Tag,
        }
    }
}

impl Item<'_> {
    pub fn instance(&self) -> Option<usize> {
        match self.source {
            Source::Export(instance, _) => Some(instance),
            Source::Canonical(_) => None,
        }
    }
}

/// Copies a canonical function, with a new index for each core item.
pub struct Renumber<F>(pub F);

impl<F: FnMut(Kind, u32) -> Option<u32>> Reencode for Renumber<F> {
    type Error = ();

    fn function_index(&mut self, index: u32) -> Result<u32, Error<()>> {
        self.0(Kind::Function, index).ok_or(Error::UserError(()))
    }

    fn table_index(&mut self, index: u32) -> Result<u32, Error<()>> {
        self.0(Kind::Table, index).ok_or(Error::UserError(()))
    }

    fn memory_index(&mut self, index: u32) -> Result<u32, Error<()>> {
        self.0(Kind::Memory, index).ok_or(Error::UserError(()))
    }
}

impl<F: FnMut(Kind, u32) -> Option<u32>> ReencodeComponent for Renumber<F> {}

pub fn makes_core_function(function: &CanonicalFunction) -> bool {
    !matches!(function, CanonicalFunction::Lift { .. })
}

/// Whether any module in the file is imported, exported or aliased, and so can't be replaced in its place.
pub fn passes_modules_around(file: &[u8]) -> Option<bool> {
    let mut kinds = Vec::new();
    for payload in Parser::new(0).parse_all(file) {
        match payload.ok()? {
            Payload::ComponentImportSection(imports) => {
                for import in imports {
                    if matches!(import.ok()?.ty, ComponentTypeRef::Module(_)) {
                        return Some(true);
                    }
                }
            }
            Payload::ComponentExportSection(exports) => {
                for export in exports {
                    kinds.push(export.ok()?.kind);
                }
            }
            Payload::ComponentInstanceSection(instances) => {
                for instance in instances {
                    match instance.ok()? {
                        ComponentInstance::Instantiate { args, .. } => {
                            kinds.extend(args.iter().map(|it| it.kind))
                        }
                        ComponentInstance::FromExports(all) => kinds.extend(all.iter().map(|it| it.kind)),
                    }
                }
            }
            Payload::ComponentAliasSection(aliases) => {
                for alias in aliases {
                    match alias.ok()? {
                        ComponentAlias::Outer { kind: ComponentOuterAliasKind::CoreModule, .. } => {
                            return Some(true);
                        }
                        ComponentAlias::InstanceExport { kind, .. } => kinds.push(kind),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
    Some(kinds.contains(&ComponentExternalKind::Module))
}

impl<'a> CoreModule<'a> {
    fn of(bytes: &'a [u8]) -> wasmparser::Result<Self> {
        let mut module = Self { bytes, ..Self::default() };
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::ImportSection(imports) => {
                    module.imports = imports.into_imports().collect::<Result<_, _>>()?
                }
                Payload::ExportSection(exports) => {
                    let by_name = exports.into_iter().map(|export| export.map(|it| (it.name, it.index)));
                    module.exports = by_name.collect::<Result<_, _>>()?;
                }
                Payload::FunctionSection(all) => module.define(Kind::Function, all)?,
                Payload::TableSection(all) => module.define(Kind::Table, all)?,
                Payload::MemorySection(all) => module.define(Kind::Memory, all)?,
                Payload::GlobalSection(all) => module.define(Kind::Global, all)?,
                Payload::TagSection(all) => module.define(Kind::Tag, all)?,
                Payload::StartSection { .. } => module.has_start = true,
                _ => {}
            }
        }
        Ok(module)
    }

    /// Counts the items by reading them, since a malformed section may claim any count.
    fn define<T>(
        &mut self,
        kind: Kind,
        all: impl IntoIterator<Item = wasmparser::Result<T>>,
    ) -> wasmparser::Result<()> {
        all.into_iter().try_for_each(|item| item.map(|_| self.defined[kind as usize] += 1))
    }
}

impl<'a> Outline<'a> {
    /// Reads the top level only, not nested components. `None` if it is malformed, or defines a
    /// resource with a destructor.
    pub fn of(component: &'a [u8]) -> Option<Self> {
        let mut outline = Self::default();
        let mut depth = 0;
        for payload in Parser::new(0).parse_all(component) {
            match payload.ok()? {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                payload if depth == 1 => outline.add(payload, component)?,
                _ => {}
            }
        }
        Some(outline)
    }

    fn add(&mut self, section: Payload<'a>, component: &'a [u8]) -> Option<()> {
        let (id, range) = section.as_section()?;
        let bytes = component.get(range)?;
        match section {
            Payload::ModuleSection { .. } => {
                self.steps.push(Step::Module(self.modules.len()));
                self.modules.push(CoreModule::of(bytes).ok()?);
            }
            Payload::ComponentSection { .. } => self.steps.push(Step::Component(bytes)),
            Payload::InstanceSection(all) => {
                all.into_iter().try_for_each(|it| self.add_instance(it.ok()?))?
            }
            Payload::ComponentAliasSection(all) => {
                all.into_iter().try_for_each(|it| self.add_alias(it.ok()?))?
            }
            Payload::ComponentCanonicalSection(all) => {
                all.into_iter().try_for_each(|it| self.add_canonical(it.ok()?))?
            }
            Payload::ComponentTypeSection(types)
                if types.clone().into_iter().flatten().any(has_destructor) =>
            {
                return None;
            }
            // Dropped, since a name section would refer to the old indices.
            Payload::CustomSection(_) => {}
            _ => self.steps.push(Step::Section(id, bytes)),
        }
        Some(())
    }

    fn item(&self, kind: Kind, index: u32) -> Option<Item<'a>> {
        self.items[kind as usize].get(index as usize).copied()
    }

    fn export(&self, instance: u32, kind: Kind, name: &'a str) -> Option<Item<'a>> {
        match self.all_instances.get(instance as usize)? {
            Exports::OfInstance(instance) => Some(Item { kind, source: Source::Export(*instance, name) }),
            Exports::Listed(items) => items.get(name).copied().filter(|item| item.kind == kind),
        }
    }

    fn add_instance(&mut self, instance: Instance<'a>) -> Option<()> {
        let exports = match instance {
            Instance::FromExports(exports) => {
                let items =
                    exports.iter().map(|it| Some((it.name, self.item(Kind::of_export(it.kind), it.index)?)));
                Exports::Listed(items.collect::<Option<_>>()?)
            }
            Instance::Instantiate { module_index, args } => {
                let module = module_index as usize;
                // A module with several instances is not merged, since each would need a copy of its code.
                if self.instances.iter().any(|earlier| earlier.module == module) {
                    return None;
                }
                let given: HashMap<_, _> = args.iter().map(|arg| (arg.name, arg.index)).collect();
                let resolve =
                    |it: &Import<'a>| self.export(*given.get(it.module)?, Kind::of_import(it), it.name);
                let imports = self.modules.get(module)?.imports.iter().map(resolve).collect::<Option<_>>()?;
                self.steps.push(Step::Instance(self.instances.len()));
                self.instances.push(CoreInstance { module, imports });
                Exports::OfInstance(self.instances.len() - 1)
            }
        };
        self.all_instances.push(exports);
        Some(())
    }

    fn add_alias(&mut self, alias: ComponentAlias<'a>) -> Option<()> {
        match alias {
            ComponentAlias::CoreInstanceExport { kind, instance_index, name } => {
                let item = self.export(instance_index, Kind::of_export(kind), name)?;
                self.items[item.kind as usize].push(item);
            }
            other => self.steps.push(Step::Alias(other)),
        }
        Some(())
    }

    fn add_canonical(&mut self, function: CanonicalFunction) -> Option<()> {
        let mut uses = Vec::new();
        let mut note = Renumber(|kind, index| {
            uses.push(self.item(kind, index)?);
            Some(index)
        });
        note.parse_component_canonical(&mut Default::default(), function.clone()).ok()?;
        if makes_core_function(&function) {
            let item = Item { kind: Kind::Function, source: Source::Canonical(self.canonical_count) };
            self.items[Kind::Function as usize].push(item);
            self.canonical_count += 1;
        }
        self.steps.push(Step::Canonical { function, uses });
        Some(())
    }
}

fn has_destructor(definition: ComponentType<'_>) -> bool {
    matches!(definition, ComponentType::Resource { dtor: Some(_), .. })
}
