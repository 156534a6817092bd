//! C: clang and wasi-libc. The SDK comes with its generated bindings, so a build needs no generator.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, ensure};
use wit_component::StringEncoding;

use crate::files::{self, shown};
use crate::progress::Progress;
use crate::project::Project;
use crate::sdk::{SDK, WIT};
use crate::tools::{self, Packages};

/// One flag to a line. clangd reads it too.
const FLAGS_FILE: &str = "compile_flags.txt";
/// The same target, by its new name and its old.
const TARGETS: [&str; 2] = ["--target=wasm32-wasip1", "--target=wasm32-wasi"];
const FLAGS: [&str; 7] = [
    "-mexec-model=reactor",
    "-O2",
    "-Werror=implicit-function-declaration",
    "-Werror=format-security",
    // With the stack first, an overflow traps instead of overwriting the data.
    "-Wl,--stack-first,-z,stack-size=262144",
    // Function names stay, for backtraces.
    "-Wl,--strip-debug",
    "-Wl,--fatal-warnings",
];

const CLANG: Packages = Packages {
    apt: "clang lld wasi-libc libclang-rt-dev-wasm32",
    dnf: "clang lld wasi-libc-devel wasi-libc-static",
    pacman: "clang lld wasi-libc wasi-compiler-rt",
    brew: "llvm lld wasi-libc wasi-runtimes",
};

pub fn compile(project: &Project) -> anyhow::Result<Vec<u8>> {
    let mut sources = c_files(&project.root, &project.root);
    sources.retain(|path| !path.starts_with("./tests"));
    ensure!(!sources.is_empty(), "there is no .c file in {}", shown(&project.root));
    let (clang, target) = find_clang()?;

    let mut module = super::output_of(project, |out| {
        let mut command = Command::new(clang);
        command.arg(target).args(FLAGS).arg(format!("-I{SDK}/include")).arg("-o").arg(out);
        command.args(sources).args(c_files(&project.root.join(SDK), &project.root));
        command.args(own_flags(&project.root.join(FLAGS_FILE))?);
        if super::wants_colour() {
            command.arg("-fcolor-diagnostics");
        }
        let progress = Progress::start();
        progress.step(&format!("Compiling {}", project.name));
        super::run(project, &mut command, |line| progress.note(line), |line| progress.note(line))
    })?;
    add_type_information(&mut module, &project.root.join(WIT))?;
    Ok(module)
}

/// The paths start with `./`, so that none can be taken for a flag.
fn c_files(folder: &Path, root: &Path) -> Vec<PathBuf> {
    let files = files::sources(folder).into_iter().filter(|path| path.extension().is_some_and(|e| e == "c"));
    files.filter_map(|path| Some(Path::new(".").join(path.strip_prefix(root).ok()?))).collect()
}

fn own_flags(path: &Path) -> anyhow::Result<Vec<String>> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        read => read.with_context(|| format!("can't read {}", shown(path)))?,
    };
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    Ok(lines.filter(|line| !line.is_empty()).map(str::to_owned).collect())
}

fn find_clang() -> anyhow::Result<(PathBuf, &'static str)> {
    if let Some(sdk) = env::var_os("WASI_SDK_PATH").filter(|path| !path.is_empty()) {
        let clang = std::path::absolute(sdk)?.join("bin/clang");
        let target = wasi_target(&clang).with_context(|| {
            format!(
                "{} can't build for WASI\n  Set WASI_SDK_PATH to a wasi-sdk folder, or unset it.",
                clang.display()
            )
        })?;
        return Ok((clang, target));
    }
    // Apple's clang has no wasm target, and Homebrew keeps its own off PATH.
    let homebrew = ["/opt/homebrew/opt/llvm/bin/clang", "/usr/local/opt/llvm/bin/clang"].map(PathBuf::from);
    let mut candidates = tools::find("clang").into_iter().chain(homebrew);
    let found = candidates.find_map(|clang| wasi_target(&clang).map(|target| (clang, target)));
    found.ok_or_else(|| CLANG.missing("a C agent needs clang, with the linker and the libraries for WASI"))
}

/// The target for which this clang has a C library, its own runtime and a linker.
fn wasi_target(clang: &Path) -> Option<&'static str> {
    TARGETS.into_iter().find(|target| {
        // When clang can't find a file, it prints the bare name or where the file should be.
        let has = |question: &str| {
            let answer = tools::ask(Command::new(clang).args([target, question])).map(PathBuf::from);
            answer.is_some_and(|path| path.is_absolute() && path.exists())
        };
        ["-print-file-name=crt1-reactor.o", "-print-libgcc-file-name", "-print-prog-name=wasm-ld"]
            .into_iter()
            .all(has)
    })
}

/// Adds the section from which the gateway makes the module a component.
fn add_type_information(module: &mut Vec<u8>, wit: &Path) -> anyhow::Result<()> {
    let mut resolve = wit_parser::Resolve::default();
    let (package, _) = resolve.push_path(wit)?;
    let world = resolve.select_world(&[package], Some("agent"))?;
    wit_component::embed_component_metadata(module, &resolve, world, StringEncoding::UTF8)
}
