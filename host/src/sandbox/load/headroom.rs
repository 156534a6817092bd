//! Rewrites a component to preallocate the first pages that its guest will ask for.
//!
//! Most allocators grow memory at their first call. That takes two `mprotect`s for each instance,
//! which stall every other thread too. So the memory starts a little larger, and `memory.grow` and
//! `memory.size` become functions that hand those pages out as if they were new.

use std::convert::Infallible;

use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{
    BlockType, CodeSection, Component, ConstExpr, Function, FunctionSection, GlobalSection, GlobalType,
    Instruction, MemoryType, Module, ModuleSection, RawSection, TypeSection, ValType,
};
use wasmparser::{Operator, Parser, Payload, TypeRef};

pub const PAGES: u32 = 2;
/// The most pages that a 32-bit memory can have.
const MAX_PAGES: u64 = 1 << 16;

/// Returns the rewritten component. `None` unless exactly one module uses `memory.grow` or
/// `memory.size`, and that module defines the memory itself.
pub fn added_to(component: &[u8]) -> Option<Vec<u8>> {
    let mut rewritten = Component::new();
    let mut depth = 0;
    let mut is_changed = false;
    for payload in Parser::new(0).parse_all(component) {
        let payload = payload.ok()?;
        match &payload {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ModuleSection { unchecked_range, .. } => {
                let bytes = component.get(unchecked_range.clone())?;
                let mut info = ModuleInfo::of(bytes).ok()?;
                if info.resizes {
                    if depth > 1 || !info.has_room() || is_changed {
                        return None;
                    }
                    is_changed = true;
                    let mut module = Module::new();
                    info.parse_core_module(&mut module, Parser::new(0), bytes).ok()?;
                    rewritten.section(&ModuleSection(&module));
                    continue;
                }
            }
            _ => {}
        }
        if depth == 1
            && let Some((id, range)) = payload.as_section()
        {
            rewritten.section(&RawSection { id, data: component.get(range)? });
        }
    }
    is_changed.then(|| rewritten.finish())
}

/// What a core module declares. Each count is also the index of the first item of its kind to be added.
#[derive(Default)]
struct ModuleInfo {
    types: u32,
    functions: u32,
    globals: u32,
    has_global_section: bool,
    /// `None` for an imported memory.
    memories: Vec<Option<wasmparser::MemoryType>>,
    /// Whether it uses `memory.grow` or `memory.size`.
    resizes: bool,
}

impl ModuleInfo {
    fn of(module: &[u8]) -> wasmparser::Result<Self> {
        let mut info = Self::default();
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::TypeSection(groups) => {
                    for group in groups {
                        info.types += group?.types().len() as u32;
                    }
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        match import?.ty {
                            TypeRef::Func(_) | TypeRef::FuncExact(_) => info.functions += 1,
                            TypeRef::Global(_) => info.globals += 1,
                            TypeRef::Memory(_) => info.memories.push(None),
                            TypeRef::Table(_) | TypeRef::Tag(_) => {}
                        }
                    }
                }
                Payload::MemorySection(memories) => {
                    for memory in memories {
                        info.memories.push(Some(memory?));
                    }
                }
                Payload::GlobalSection(globals) => {
                    info.globals = info.globals.saturating_add(globals.count());
                    info.has_global_section = true;
                }
                Payload::CodeSectionEntry(body) => {
                    info.functions += 1;
                    for operator in body.get_operators_reader()? {
                        info.resizes |=
                            matches!(operator?, Operator::MemoryGrow { .. } | Operator::MemorySize { .. });
                    }
                }
                _ => {}
            }
        }
        Ok(info)
    }

    fn has_room(&self) -> bool {
        let [Some(memory)] = self.memories[..] else { return false };
        let is_usual = !memory.memory64 && !memory.shared && memory.page_size_log2.is_none();
        is_usual
            && self.has_global_section
            && memory.initial.saturating_add(PAGES.into()) <= memory.maximum.unwrap_or(MAX_PAGES)
    }

    /// Replaces `memory.size`: the real size, less the spare pages.
    fn size(&self) -> Function {
        let mut size = Function::new([]);
        size.instructions().memory_size(0).global_get(self.globals).i32_sub().end();
        size
    }

    /// Replaces `memory.grow`, and uses the spare pages first. Like the instruction, it returns the old size.
    fn grow(&self) -> Function {
        let spare = self.globals; // The index of the global that counts the spare pages.
        let wanted = 0; // The index of the parameter.
        let mut grow = Function::new([]);
        let mut code = grow.instructions();
        code.call(self.functions);
        code.local_get(wanted).global_get(spare).i32_le_u().if_(BlockType::Empty);
        code.global_get(spare).local_get(wanted).i32_sub().global_set(spare);
        code.else_();
        code.local_get(wanted).global_get(spare).i32_sub().memory_grow(0).i32_const(-1).i32_eq();
        code.if_(BlockType::Empty).i32_const(-1).return_().end();
        code.i32_const(0).global_set(spare);
        code.end().end();
        grow
    }
}

impl Reencode for ModuleInfo {
    type Error = Infallible;

    fn memory_type(&mut self, memory: wasmparser::MemoryType) -> Result<MemoryType, Error> {
        Ok(MemoryType { minimum: memory.initial + u64::from(PAGES), ..utils::memory_type(self, memory) })
    }

    fn instruction<'a>(&mut self, operator: Operator<'a>) -> Result<Instruction<'a>, Error> {
        match operator {
            Operator::MemorySize { mem: 0 } => Ok(Instruction::Call(self.functions)),
            Operator::MemoryGrow { mem: 0 } => Ok(Instruction::Call(self.functions + 1)),
            other => utils::instruction(self, other),
        }
    }

    fn parse_type_section(
        &mut self,
        types: &mut TypeSection,
        original: wasmparser::TypeSectionReader<'_>,
    ) -> Result<(), Error> {
        utils::parse_type_section(self, types, original)?;
        types.ty().function([], [ValType::I32]);
        types.ty().function([ValType::I32], [ValType::I32]);
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        functions: &mut FunctionSection,
        original: wasmparser::FunctionSectionReader<'_>,
    ) -> Result<(), Error> {
        utils::parse_function_section(self, functions, original)?;
        functions.function(self.types).function(self.types + 1);
        Ok(())
    }

    fn parse_global_section(
        &mut self,
        globals: &mut GlobalSection,
        original: wasmparser::GlobalSectionReader<'_>,
    ) -> Result<(), Error> {
        utils::parse_global_section(self, globals, original)?;
        globals.global(
            GlobalType { val_type: ValType::I32, mutable: true, shared: false },
            &ConstExpr::i32_const(PAGES as i32),
        );
        Ok(())
    }

    fn parse_code_section(
        &mut self,
        code: &mut CodeSection,
        original: wasmparser::CodeSectionReader<'_>,
    ) -> Result<(), Error> {
        utils::parse_code_section(self, code, original)?;
        code.function(&self.size()).function(&self.grow());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use wasmtime::component::{Component, Linker};
    use wasmtime::{Engine, Store};

    use super::*;

    fn component(memory: &str, other_module: &str) -> Vec<u8> {
        let text = format!(
            r#"(component
                (core module $m (memory {memory}) (global (mut i32) (i32.const 7))
                    (func (export "step") (param i32) (result i32)
                        (i32.add (i32.mul (memory.grow (local.get 0)) (i32.const 1000)) (memory.size))))
                {other_module}
                (core instance $i (instantiate $m))
                (func (export "step") (param "pages" u32) (result s32) (canon lift (core func $i "step"))))"#
        );
        wat::parse_str(text).unwrap()
    }

    #[test]
    fn a_guest_sees_the_same_sizes_and_refusals() {
        let engine = Engine::default();
        let plain = component("1 6", "(core module)");
        let both = [&plain, &added_to(&plain).unwrap()].map(|bytes| Component::new(&engine, bytes).unwrap());
        assert_eq!(
            both.each_ref().map(|it| it.resources_required().unwrap().max_initial_memory_size),
            [Some(1), Some(3)]
        );
        let choices = [0, 1, 2, 3, 6, u32::MAX];
        for steps in (0..216).map(|n| [n % 6, n / 6 % 6, n / 36].map(|choice| choices[choice])) {
            let [without, with] = both.each_ref().map(|component| {
                let mut store = Store::new(&engine, ());
                let instance = Linker::new(&engine).instantiate(&mut store, component).unwrap();
                let step = instance.get_typed_func::<(u32,), (i32,)>(&mut store, "step").unwrap();
                steps.map(|pages| step.call(&mut store, (pages,)).unwrap())
            });
            assert_eq!(without, with, "{steps:?}");
        }
    }

    #[test]
    fn a_memory_that_is_shared_or_has_no_room_is_left_alone() {
        let measuring = r#"(core module (import "a" "b" (memory 1)) (func (result i32) memory.size))"#;
        for (memory, other) in
            [("1 2", ""), ("65535", ""), ("1", measuring), ("1", &format!("(component {measuring})"))]
        {
            assert_eq!(added_to(&component(memory, other)), None, "{memory} {other}");
        }
    }
}
