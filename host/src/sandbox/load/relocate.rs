//! Makes room in a WASI preview 1 command for the adapter that turns it into a component.
//!
//! The adapter keeps its stack and its state in the program's memory, and would grow that memory to get
//! them. But some runtimes, such as Go's and AssemblyScript's, take all of the memory for their heap, and
//! would overwrite both. So every address of the program is moved up by a few pages that it never sees.

use std::collections::BTreeMap;

use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{
    BlockType, CodeSection, ConstExpr, DataSection, ExportKind, ExportSection, Function, FunctionSection,
    Instruction, InstructionSink, MemArg, MemoryType, Module, TypeSection, ValType,
};
use wasmparser::{DataKind, Operator, Parser, Payload, TypeRef};

const PAGE: i32 = 1 << 16;
/// One for the three counters below, one for the adapter's stack, and one for its state.
const HIDDEN_PAGES: i32 = 3;
const SHIFT: i32 = HIDDEN_PAGES * PAGE;
const MAX_PAGES: u64 = 1 << 16;
/// The most that a valid module has. A malformed one may claim any count.
const MAX_DATA_SEGMENTS: u32 = 100_000;

// The real addresses of the counters.
const BYTES_GIVEN: i32 = 0;
const ARGUMENT_COUNT: i32 = 4;
const VARIABLE_COUNT: i32 = 8;

const WORD: MemArg = MemArg { offset: 0, align: 2, memory_index: 0 };

/// The parameters of each function of WASI that takes an address. `p` is an address, and `v` is that of a
/// list of buffers, whose length comes next.
fn parameters_of(function: &str) -> Option<&'static str> {
    Some(match function {
        "args_get" | "args_sizes_get" | "environ_get" | "environ_sizes_get" => "pp",
        "clock_res_get" | "fd_fdstat_get" | "fd_filestat_get" | "fd_prestat_get" | "fd_tell" => "-p",
        "clock_time_get" | "sock_accept" => "--p",
        "fd_read" | "fd_write" => "-v-p",
        "fd_pread" | "fd_pwrite" | "sock_send" => "-v--p",
        "fd_prestat_dir_name" | "path_create_directory" | "path_remove_directory" | "path_unlink_file" => {
            "-p-"
        }
        "fd_readdir" => "-p--p",
        "fd_seek" => "---p",
        "path_filestat_get" => "--p-p",
        "path_filestat_set_times" => "--p----",
        "path_link" => "--p--p-",
        "path_open" => "--p-----p",
        "path_readlink" => "-p-p-p",
        "path_rename" => "-p--p-",
        "path_symlink" => "p--p-",
        "poll_oneoff" => "pp-p",
        "random_get" => "p-",
        "sock_recv" => "-v--pp",
        _ => return None,
    })
}

/// A function that the rewritten module gains.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Added {
    Size,
    Grow,
    Copy,
    Fill,
    /// For the data segment with this index.
    Init(u32),
    /// Gives the adapter its pages.
    Allocate,
    /// Adds to the addresses in a list.
    ShiftAll,
    /// Calls the import with this index.
    Wrapper(u32),
}

/// The added types, in order, each as its number of parameters and of results. All are `i32`.
const TYPES: [(usize, usize); 5] = [(0, 1), (1, 1), (3, 0), (4, 1), (4, 0)];

#[derive(Default)]
struct Relocation<'a> {
    types: u32,
    /// Each imported function's name and type.
    imports: Vec<(&'a str, u32)>,
    /// The function index of each added function.
    added: BTreeMap<Added, u32>,
}

pub fn with_room_for_adapter(module: &[u8]) -> Result<Vec<u8>, Error<&'static str>> {
    let mut rewritten = Module::new();
    Relocation::plan(module)?.parse_core_module(&mut rewritten, Parser::new(0), module)?;
    Ok(rewritten.finish())
}

impl<'a> Relocation<'a> {
    fn plan(module: &'a [u8]) -> wasmparser::Result<Self> {
        use Added::*;
        let mut plan = Self::default();
        let mut added = vec![Size, Grow, Copy, Fill, Allocate, ShiftAll];
        let mut own_functions = 0;
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::TypeSection(groups) => {
                    for group in groups {
                        plan.types += group?.types().len() as u32;
                    }
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        let import = import?;
                        if let TypeRef::Func(ty) = import.ty {
                            added.extend(
                                parameters_of(import.name).map(|_| Wrapper(plan.imports.len() as u32)),
                            );
                            plan.imports.push((import.name, ty));
                        }
                    }
                }
                Payload::CodeSectionStart { count, .. } => own_functions = count,
                // Only a module with this section may use `memory.init`.
                Payload::DataCountSection { count, .. } => {
                    added.extend((0..count.min(MAX_DATA_SEGMENTS)).map(Init))
                }
                _ => {}
            }
        }
        added.sort();
        plan.added =
            added.into_iter().zip((plan.imports.len() as u32).saturating_add(own_functions)..).collect();
        Ok(plan)
    }

    fn call(&self, added: Added) -> Result<Instruction<'static>, Error<&'static str>> {
        let index =
            self.added.get(&added).ok_or(Error::UserError("it names a data segment that it lacks"))?;
        Ok(Instruction::Call(*index))
    }

    fn type_of(&self, added: Added) -> u32 {
        match added {
            Added::Size => self.types,
            Added::Grow => self.types + 1,
            Added::Copy | Added::Fill | Added::Init(_) => self.types + 2,
            Added::Allocate => self.types + 3,
            Added::ShiftAll => self.types + 4,
            Added::Wrapper(import) => self.imports[import as usize].1,
        }
    }

    fn body_of(&self, added: Added) -> Function {
        let mut function = Function::new([]);
        let code = &mut function.instructions();
        match added {
            Added::Size => code.memory_size(0).i32_const(HIDDEN_PAGES).i32_sub(),
            Added::Grow => {
                code.local_get(0).memory_grow(0).local_tee(0).i32_const(HIDDEN_PAGES).i32_sub();
                // A failure stays -1.
                code.i32_const(-1).local_get(0).i32_const(-1).i32_ne().select()
            }
            Added::Copy => shifted(shifted(code, 0), 1).local_get(2).memory_copy(0, 0),
            Added::Fill => shifted(code, 0).local_get(1).local_get(2).memory_fill(0),
            Added::Init(segment) => shifted(code, 0).local_get(1).local_get(2).memory_init(0, segment),
            Added::Allocate => allocate(code),
            Added::ShiftAll => shift_all(code),
            Added::Wrapper(import) => self.wrap(code, import),
        }
        .end();
        function
    }

    fn wrap<'c, 's>(&self, code: &'c mut InstructionSink<'s>, import: u32) -> &'c mut InstructionSink<'s> {
        let (name, _) = self.imports[import as usize];
        let parameters = parameters_of(name).unwrap_or_default();
        let shift_all = self.added[&Added::ShiftAll];
        let shift_buffers = |code: &mut InstructionSink<'_>, amount: i32| {
            if let Some(list) = parameters.find('v').map(|index| index as u32) {
                shifted(code, list).local_get(list + 1).i32_const(8).i32_const(amount).call(shift_all);
            }
        };
        shift_buffers(code, SHIFT);
        for (index, kind) in (0..).zip(parameters.chars()) {
            if kind == '-' {
                code.local_get(index)
            } else {
                shifted(code, index)
            };
        }
        code.call(import);
        shift_buffers(code, -SHIFT);

        // A program asks how many strings there are, and then for the address of each.
        let counter = if name.starts_with("args") { ARGUMENT_COUNT } else { VARIABLE_COUNT };
        match name {
            "args_sizes_get" | "environ_sizes_get" => {
                shifted(code.i32_const(counter), 0).i32_load(WORD).i32_store(WORD)
            }
            "args_get" | "environ_get" => shifted(code, 0)
                .i32_const(counter)
                .i32_load(WORD)
                .i32_const(4)
                .i32_const(-SHIFT)
                .call(shift_all),
            _ => code,
        }
    }
}

/// Pushes the real address for the one in a parameter.
fn shifted<'c, 's>(code: &'c mut InstructionSink<'s>, parameter: u32) -> &'c mut InstructionSink<'s> {
    code.local_get(parameter).i32_const(SHIFT).i32_add()
}

/// The body of `cabi_realloc`, whose last parameter is the size. The adapter never frees.
fn allocate<'c, 's>(code: &'c mut InstructionSink<'s>) -> &'c mut InstructionSink<'s> {
    let (given, size) = (0, 3);
    code.i32_const(BYTES_GIVEN).i32_load(WORD).local_set(given);
    code.local_get(given).local_get(size).i32_add().local_tee(size).i32_const(SHIFT - PAGE).i32_gt_u();
    code.if_(BlockType::Empty).unreachable().end();
    code.i32_const(BYTES_GIVEN).local_get(size).i32_store(WORD);
    code.local_get(given).i32_const(PAGE).i32_add()
}

fn shift_all<'c, 's>(code: &'c mut InstructionSink<'s>) -> &'c mut InstructionSink<'s> {
    let (item, count, item_size, amount) = (0, 1, 2, 3);
    code.loop_(BlockType::Empty).local_get(count).if_(BlockType::Empty);
    code.local_get(item).local_get(item).i32_load(WORD).local_get(amount).i32_add().i32_store(WORD);
    code.local_get(item).local_get(item_size).i32_add().local_set(item);
    code.local_get(count).i32_const(1).i32_sub().local_set(count);
    code.br(1).end().end()
}

type Written<T = ()> = Result<T, Error<&'static str>>;

impl Reencode for Relocation<'_> {
    type Error = &'static str;

    fn function_index(&mut self, index: u32) -> Written<u32> {
        Ok(self.added.get(&Added::Wrapper(index)).copied().unwrap_or(index))
    }

    fn memory_index(&mut self, index: u32) -> Written<u32> {
        if index == 0 { Ok(0) } else { Err(Error::UserError("it has more than one memory")) }
    }

    fn memory_type(&mut self, memory: wasmparser::MemoryType) -> Written<MemoryType> {
        let larger = |pages: u64| pages.saturating_add(HIDDEN_PAGES as u64).min(MAX_PAGES);
        let (minimum, maximum) = (larger(memory.initial), memory.maximum.map(larger));
        Ok(MemoryType { minimum, maximum, ..utils::memory_type(self, memory) })
    }

    fn mem_arg(&mut self, access: wasmparser::MemArg) -> Written<MemArg> {
        let offset = access.offset.saturating_add(SHIFT as u64).min(u32::MAX.into());
        Ok(MemArg { offset, ..utils::mem_arg(self, access)? })
    }

    fn instruction<'a>(&mut self, operator: Operator<'a>) -> Written<Instruction<'a>> {
        match operator {
            Operator::MemorySize { mem: 0 } => self.call(Added::Size),
            Operator::MemoryGrow { mem: 0 } => self.call(Added::Grow),
            Operator::MemoryCopy { dst_mem: 0, src_mem: 0 } => self.call(Added::Copy),
            Operator::MemoryFill { mem: 0 } => self.call(Added::Fill),
            Operator::MemoryInit { data_index, mem: 0 } => self.call(Added::Init(data_index)),
            other => utils::instruction(self, other),
        }
    }

    fn parse_data(&mut self, data: &mut DataSection, segment: wasmparser::Data<'_>) -> Written {
        let DataKind::Active { memory_index, offset_expr } = &segment.kind else {
            return utils::parse_data(self, data, segment);
        };
        let mut offset = offset_expr.get_operators_reader();
        let (Operator::I32Const { value }, Operator::End) = (offset.read()?, offset.read()?) else {
            return Err(Error::UserError("the address of its data is not a constant"));
        };
        let offset = ConstExpr::i32_const(value.wrapping_add(SHIFT));
        data.active(self.memory_index(*memory_index)?, &offset, segment.data.iter().copied());
        Ok(())
    }

    /// The names of functions, which would otherwise move to the wrappers, stay as they are.
    fn parse_custom_section(
        &mut self,
        module: &mut Module,
        section: wasmparser::CustomSectionReader<'_>,
    ) -> Written {
        module.section(&utils::custom_section(self, section));
        Ok(())
    }

    fn parse_type_section(
        &mut self,
        types: &mut TypeSection,
        own: wasmparser::TypeSectionReader<'_>,
    ) -> Written {
        utils::parse_type_section(self, types, own)?;
        for (parameters, results) in TYPES {
            types.ty().function(vec![ValType::I32; parameters], vec![ValType::I32; results]);
        }
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        functions: &mut FunctionSection,
        own: wasmparser::FunctionSectionReader<'_>,
    ) -> Written {
        utils::parse_function_section(self, functions, own)?;
        for added in self.added.keys() {
            functions.function(self.type_of(*added));
        }
        Ok(())
    }

    fn parse_export_section(
        &mut self,
        exports: &mut ExportSection,
        own: wasmparser::ExportSectionReader<'_>,
    ) -> Written {
        utils::parse_export_section(self, exports, own)?;
        exports.export("cabi_realloc", ExportKind::Func, self.added[&Added::Allocate]);
        Ok(())
    }

    fn parse_code_section(
        &mut self,
        code: &mut CodeSection,
        own: wasmparser::CodeSectionReader<'_>,
    ) -> Written {
        utils::parse_code_section(self, code, own)?;
        for added in self.added.keys() {
            code.function(&self.body_of(*added));
        }
        Ok(())
    }
}
