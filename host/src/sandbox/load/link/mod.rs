//! Links a component's shared libraries into one core module, before it is compiled.
//!
//! The Python and JavaScript tools put an interpreter and its libraries in separate modules, which share
//! a memory and a table. Each new instance would resolve thousands of imports between them, and fill in
//! thousands of function pointers. In one module the calls are direct, and wasmtime fills the table lazily.

mod merge;
mod outline;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};

use wasm_encoder::reencode::{ReencodeComponent, RoundtripReencoder};
use wasm_encoder::{
    Alias, CanonicalFunctionSection, Component, ComponentAliasSection, ComponentSectionId, ExportKind,
    InstanceSection, ModuleArg, ModuleSection, RawSection,
};

use self::merge::Merged;
use self::outline::{Item, Kind, Outline, Renumber, Source, Step};

/// Part of the key of compiled code. Raise it when files that are in the cache would gain from a change here.
pub const REVISION: u32 = 1;

/// The rewritten component. `None` if it has no such libraries, or is put together in some other way.
pub fn linked(component: &[u8]) -> Option<Vec<u8>> {
    if outline::passes_modules_around(component)? {
        return None;
    }
    link(component)
}

fn link(component: &[u8]) -> Option<Vec<u8>> {
    let outline = Outline::of(component)?;
    let merged = Group::of(&outline).and_then(|group| {
        let merged = merge::merge(&outline, &group.members)?;
        Some((group, merged))
    });
    let members: &[usize] = match &merged {
        Some((group, _)) => &group.members,
        None => &[],
    };
    let mut writer = Writer::default();
    let mut is_changed = merged.is_some();
    for (position, step) in outline.steps.iter().enumerate() {
        if let Some((group, merged)) = &merged
            && position == group.needed_at
        {
            writer.instantiate_merged(group, merged)?;
        }
        match step {
            Step::Section(id, data) => writer.section(*id, data),
            Step::Component(inner) => {
                let linked = link(inner);
                is_changed |= linked.is_some();
                writer.section(ComponentSectionId::Component.into(), linked.as_deref().unwrap_or(inner));
            }
            Step::Module(index) if members.iter().any(|it| outline.instances[*it].module == *index) => {
                writer.modules.push(None);
            }
            Step::Module(index) => writer.add_module(outline.modules[*index].bytes),
            Step::Instance(index) if members.contains(index) => {}
            Step::Instance(index) => writer.instantiate(&outline, *index)?,
            Step::Alias(alias) => {
                let alias = RoundtripReencoder.component_alias(alias.clone()).ok()?;
                writer.component.section(ComponentAliasSection::new().alias(alias));
            }
            Step::Canonical { function, uses } => writer.add_canonical(function, uses)?,
        }
    }
    is_changed.then(|| writer.component.finish())
}

/// The instances that become one.
struct Group {
    members: Vec<usize>,
    /// The first step that needs any of them.
    needed_at: usize,
}

impl Group {
    /// It begins with the instance that defines the memory, and takes all that follow until a function
    /// is lifted from it or lowered into it.
    fn of(outline: &Outline<'_>) -> Option<Self> {
        let module_of = |instance: usize| &outline.modules[outline.instances[instance].module];
        let first =
            (0..outline.instances.len()).find(|it| module_of(*it).defined[Kind::Memory as usize] > 0)?;
        let mut members = Vec::new();
        let mut needed_at = None;
        for (position, step) in outline.steps.iter().enumerate() {
            let is_inside = |item: &Item<'_>| item.instance().is_some_and(|it| members.contains(&it));
            match step {
                Step::Canonical { uses, .. } if needed_at.is_none() && uses.iter().any(is_inside) => {
                    needed_at = Some(position);
                }
                // Merging would change when its start function runs.
                Step::Instance(index) if *index >= first && module_of(*index).has_start => return None,
                Step::Instance(index) if *index >= first && needed_at.is_none() => members.push(*index),
                Step::Instance(index) if *index >= first => {
                    let imports = &outline.instances[*index].imports;
                    if imports.iter().all(is_inside) {
                        members.push(*index);
                    } else if imports.iter().any(|item| item.kind != Kind::Function && is_inside(item)) {
                        // It may write to the table or the memory, so no later one may pass it.
                        break;
                    }
                }
                _ => {}
            }
        }
        let shares_table = |item: &Item<'_>| item.kind == Kind::Table && item.instance() == Some(first);
        let has_libraries = members.iter().any(|it| outline.instances[*it].imports.iter().any(shares_table));
        has_libraries.then_some(Self { members, needed_at: needed_at? })
    }
}

/// The new component, and where each core item of the old one is in it.
#[derive(Default)]
struct Writer {
    component: Component,
    /// How many core items of each kind it has.
    counts: [u32; Kind::COUNT],
    instance_count: u32,
    module_count: u32,
    /// Each module's new index, by its old one. `None` for one that was merged.
    modules: Vec<Option<u32>>,
    instances: HashMap<usize, u32>,
    merged: Vec<usize>,
    canonicals: Vec<u32>,
}

impl Writer {
    fn section(&mut self, id: u8, data: &[u8]) {
        self.component.section(&RawSection { id, data });
    }

    fn add_module(&mut self, module: &[u8]) {
        self.section(ComponentSectionId::CoreModule.into(), module);
        self.modules.push(Some(next(&mut self.module_count)));
    }

    fn index_of(&mut self, item: &Item<'_>) -> Option<u32> {
        let (instance, name) = match item.source {
            Source::Canonical(number) => return self.canonicals.get(number).copied(),
            Source::Export(instance, name) => (instance, name),
        };
        let name = if self.merged.contains(&instance) { &merge::export_name(instance, name) } else { name };
        let instance = *self.instances.get(&instance)?;
        let alias = Alias::CoreInstanceExport { instance, kind: item.kind.into(), name };
        self.component.section(ComponentAliasSection::new().alias(alias));
        Some(next(&mut self.counts[item.kind as usize]))
    }

    fn add_canonical(&mut self, function: &wasmparser::CanonicalFunction, uses: &[Item<'_>]) -> Option<()> {
        let indices: Vec<_> = uses.iter().map(|item| self.index_of(item)).collect::<Option<_>>()?;
        let mut indices = indices.into_iter();
        let mut section = CanonicalFunctionSection::new();
        Renumber(|_, _| indices.next()).parse_component_canonical(&mut section, function.clone()).ok()?;
        self.component.section(&section);
        if outline::makes_core_function(function) {
            self.canonicals.push(next(&mut self.counts[Kind::Function as usize]));
        }
        Some(())
    }

    fn instantiate(&mut self, outline: &Outline<'_>, index: usize) -> Option<()> {
        let instance = &outline.instances[index];
        let names =
            outline.modules[instance.module].imports.iter().map(|import| (import.module, import.name));
        let new_index =
            self.add_instance((*self.modules.get(instance.module)?)?, names.zip(&instance.imports))?;
        self.instances.insert(index, new_index);
        Some(())
    }

    fn instantiate_merged(&mut self, group: &Group, merged: &Merged<'_>) -> Option<()> {
        self.component.section(&ModuleSection(&merged.module));
        let module = next(&mut self.module_count);
        let imports = merged.imports.iter().map(|(name, item)| ((merge::IMPORTED_FROM, &**name), item));
        let new_index = self.add_instance(module, imports)?;
        self.instances.extend(group.members.iter().map(|member| (*member, new_index)));
        self.merged.clone_from(&group.members);
        Some(())
    }

    /// Each import comes with its module name and its field name.
    fn add_instance<'a>(
        &mut self,
        module: u32,
        imports: impl Iterator<Item = ((&'a str, &'a str), &'a Item<'a>)>,
    ) -> Option<u32> {
        let mut arguments: BTreeMap<&str, Vec<(&str, ExportKind, u32)>> = BTreeMap::new();
        for ((from, name), item) in imports {
            arguments.entry(from).or_default().push((name, item.kind.into(), self.index_of(item)?));
        }
        let mut section = InstanceSection::new();
        let mut instances = Vec::new();
        for (from, items) in arguments {
            section.export_items(items);
            instances.push((from, ModuleArg::Instance(next(&mut self.instance_count))));
        }
        self.component.section(section.instantiate(module, instances));
        Some(next(&mut self.instance_count))
    }
}

/// Takes the next index of a kind that has `count` so far.
fn next(count: &mut u32) -> u32 {
    *count += 1;
    *count - 1
}
