//! Finds out what a file is: an agent, a core module that can become one, or something else.

use std::borrow::Cow;

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasmparser::{Parser, Payload};
use wit_component::ComponentEncoder;

use super::LoadError;

const HANDLER: &str = "skep:agent/handler";
const NEW_AGENT_HINT: &str = "An agent exports skep:agent/handler. `skep new NAME --lang rust` starts one.";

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
    outline.check_exports()?;
    if Parser::is_component(bytes) {
        return Ok(Cow::Borrowed(bytes));
    }
    if !outline.has_type_information {
        let advice = "Keep the `component-type` section that wit-bindgen writes; stripping removes it.";
        return Err(LoadError::new("it is a core module without its type information", advice));
    }
    let encoded = ComponentEncoder::default()
        .module(bytes)
        .and_then(|encoder| {
            encoder.adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)
        })
        .and_then(|mut encoder| encoder.encode());
    encoded.map(Cow::Owned).map_err(|error| {
        let advice =
            "An agent may import only skep:agent and WASI. A library made for browsers may be the cause.";
        LoadError::new(format!("it is a core module that can't become a component: {error:#}"), advice)
    })
}

fn not_wasm(bytes: &[u8]) -> LoadError {
    let start = bytes.trim_ascii_start();
    let (kind, advice) = match OTHER_FORMATS.iter().find(|(magic, ..)| start.starts_with(magic)) {
        Some(&(_, kind, advice)) => (kind, advice),
        None if bytes.is_empty() => {
            ("empty", "If it is still being copied, it will load when the copy ends.")
        }
        None if str::from_utf8(bytes).is_ok() => ("a text file", NEW_AGENT_HINT),
        None => ("an unknown kind of file", NEW_AGENT_HINT),
    };
    LoadError::new(format!("it is {kind}, not a WebAssembly binary"), advice)
}

#[derive(Default)]
struct Outline<'a> {
    exports: Vec<&'a str>,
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

    fn check_exports(&self) -> Result<(), LoadError> {
        let export = |wanted: &str| self.exports.iter().find(|name| name.contains(wanted));
        let kind = match export(HANDLER) {
            Some(name) if name.contains("handler@0.1") => return Ok(()),
            Some(name) => {
                let problem = format!("it exports {name}, and this skep runs version 0.1");
                return Err(LoadError::new(problem, "Build it against this version's wit/agent.wit."));
            }
            None if export("wasi:http/").is_some() => "a wasi:http server",
            None if export("wasi:cli/run").is_some() || self.exports.contains(&"_start") => {
                "a WASI command-line program"
            }
            None if export("__wbindgen").is_some() => "a module for browsers",
            None => "a WebAssembly library",
        };
        Err(LoadError::new(format!("it is {kind}, not a skep agent"), NEW_AGENT_HINT))
    }
}
