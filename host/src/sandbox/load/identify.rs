//! Finds out what a file is: a component, a core module that can become one, or something else.

use std::borrow::Cow;
use std::collections::BTreeSet;

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as PREVIEW_1, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
    WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasmparser::{Parser, Payload};
use wit_component::ComponentEncoder;

use super::{LoadError, relocate};

const HANDLER: &str = "skep:agent/handler";
pub const SHAPES_HINT: &str = "An agent is a WASI command, or a component that exports functions. `skep new NAME --lang go` starts one.";
pub const IMPORTS_HINT: &str =
    "An agent may import skep:agent 0.1, WASI preview 1 and WASI 0.2, and nothing else.";

/// Formats that get a `.wasm` name by mistake: their magic bytes, a description and a hint.
const OTHER_FORMATS: &[(&[u8], &str, &str)] = &[
    (b"\x7fELF", "a native Linux program", "Build it for a wasm32 target."),
    (b"\xcf\xfa\xed\xfe", "a native macOS program", "Build it for a wasm32 target."),
    (b"MZ", "a native Windows program", "Build it for a wasm32 target."),
    (b"\x1f\x8b", "a gzip archive", "Unpack it first."),
    (b"PK\x03\x04", "a zip archive", "Unpack it first."),
    (b"version https://git-lfs", "a Git LFS pointer", "`git lfs pull` fetches the real file."),
    (b"<", "an HTML or XML page", "If it was downloaded, use the link to the raw file."),
    (b"(module", "WebAssembly text", "`wasm-tools parse` turns it into a binary."),
    (b"(component", "WebAssembly text", "`wasm-tools parse` turns it into a binary."),
];

/// The agent in `bytes`, as a component.
pub fn as_component(bytes: &[u8]) -> Result<Cow<'_, [u8]>, LoadError> {
    if !bytes.starts_with(b"\0asm") {
        return Err(not_wasm(bytes));
    }
    let outline = Outline::read(bytes).map_err(|error| {
        let advice = "If it is still being copied, it will load when the copy ends. Otherwise copy it again.";
        LoadError::new(format!("it is cut short or damaged: {error}"), advice)
    })?;
    outline.check_versions()?;
    if Parser::is_component(bytes) {
        return Ok(Cow::Borrowed(bytes));
    }
    outline.check_module()?;
    let unfit = |why: String| {
        LoadError::new(format!("it is a core module that can't become a component: {why}"), IMPORTS_HINT)
    };
    let (module, adapter) = if outline.needs_room_for_adapter() {
        let module = relocate::with_room_for_adapter(bytes).map_err(|error| unfit(error.to_string()))?;
        (Cow::Owned(module), WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER)
    } else if outline.is_command() {
        (Cow::Borrowed(bytes), WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER)
    } else {
        (Cow::Borrowed(bytes), WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)
    };
    let encoded = ComponentEncoder::default()
        .module(&module)
        .and_then(|encoder| encoder.adapter(PREVIEW_1, adapter))
        .and_then(|mut encoder| encoder.encode());
    encoded.map(Cow::Owned).map_err(|error| unfit(format!("{error:#}")))
}

fn not_wasm(bytes: &[u8]) -> LoadError {
    let start = bytes.trim_ascii_start();
    let (kind, advice) = match OTHER_FORMATS.iter().find(|(magic, ..)| start.starts_with(magic)) {
        Some(&(_, kind, advice)) => (kind, advice),
        None if bytes.is_empty() => {
            ("empty", "If it is still being copied, it will load when the copy ends.")
        }
        None if str::from_utf8(bytes).is_ok() => ("a text file", SHAPES_HINT),
        None => ("an unknown kind of file", SHAPES_HINT),
    };
    LoadError::new(format!("it is {kind}, not a WebAssembly binary"), advice)
}

#[derive(Default)]
struct Outline<'a> {
    exports: Vec<&'a str>,
    /// A component's interfaces, or the modules that a core module imports from.
    imports: BTreeSet<&'a str>,
    /// What a core module imports other than WASI, each as `module.name`.
    foreign_imports: Vec<String>,
    has_type_information: bool,
}

impl<'a> Outline<'a> {
    fn read(bytes: &'a [u8]) -> wasmparser::Result<Self> {
        let mut outline = Self::default();
        let mut depth = 0;
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                _ if depth > 1 => {}
                Payload::CustomSection(section) => {
                    outline.has_type_information |= section.name().starts_with("component-type");
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        let import = import?;
                        outline.imports.insert(import.module);
                        if import.module != PREVIEW_1 {
                            outline.foreign_imports.push(format!("{}.{}", import.module, import.name));
                        }
                    }
                }
                Payload::ComponentImportSection(imports) => {
                    for import in imports {
                        outline.imports.insert(import?.name.name);
                    }
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        outline.exports.push(export?.name);
                    }
                }
                Payload::ComponentExportSection(exports) => {
                    for export in exports {
                        outline.exports.push(export?.name.name);
                    }
                }
                _ => {}
            }
        }
        Ok(outline)
    }

    fn export(&self, wanted: &str) -> Option<&str> {
        self.exports.iter().copied().find(|name| name.contains(wanted))
    }

    fn is_command(&self) -> bool {
        self.exports.contains(&"_start") && self.export(HANDLER).is_none()
    }

    /// A module with an allocator of its own gives the adapter its memory from there.
    fn needs_room_for_adapter(&self) -> bool {
        self.is_command() && self.foreign_imports.is_empty() && !self.exports.contains(&"cabi_realloc")
    }

    fn check_versions(&self) -> Result<(), LoadError> {
        if let Some(name) = self.export(HANDLER).filter(|name| !name.contains("handler@0.1")) {
            let problem = format!("it exports {name}, and this skep runs version 0.1");
            return Err(LoadError::new(problem, "Build it against this version's wit/agent.wit."));
        }
        let mut names = self.imports.iter().chain(&self.exports);
        if let Some(name) = names.find(|name| name.starts_with("wasi:") && name.contains("@0.3")) {
            return Err(LoadError::new(
                format!(
                    "it uses {name}, and skep doesn't run WASI 0.3, which wasmtime has only as an experiment"
                ),
                "Build it for WASI 0.2 or preview 1.",
            ));
        }
        Ok(())
    }

    /// A core module is a command, or else says what its functions take.
    fn check_module(&self) -> Result<(), LoadError> {
        if self.has_type_information {
            return Ok(());
        }
        if self.export(HANDLER).is_some() {
            let advice = "Keep the `component-type` section that wit-bindgen writes; stripping removes it.";
            return Err(LoadError::new("it is a core module without its type information", advice));
        }
        if self.export("__wbindgen").is_some() || self.imports.contains("gojs") {
            return Err(LoadError::new("it is a module for browsers", "Build it for WASI."));
        }
        if !self.foreign_imports.is_empty() {
            let problem = format!("it imports what skep can't give: {}", self.foreign_imports.join(", "));
            return Err(LoadError::new(problem, IMPORTS_HINT));
        }
        if !self.is_command() {
            return Err(LoadError::new("it is a library with no `_start` and no types", SHAPES_HINT));
        }
        if !self.exports.contains(&"memory") {
            return Err(LoadError::new(
                "it is a command that doesn't export its `memory`",
                "Build it for WASI.",
            ));
        }
        Ok(())
    }
}
