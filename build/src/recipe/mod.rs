//! How each language's sources become an agent.

mod c;
mod go;
mod rust;
mod script;

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};

use crate::Language;
use crate::files::shown;
use crate::project::Project;

/// The agent: a component, a command, or a core module with its type information.
pub fn compile(project: &Project) -> anyhow::Result<Vec<u8>> {
    match project.language {
        Language::Rust => rust::compile(project),
        Language::Python => script::PYTHON.compile(project),
        Language::Js => script::JS.compile(project),
        Language::C => c::compile(project),
        Language::Go => go::compile(project),
    }
}

/// Runs a tool in the project's folder, and hands over each line of its stdout and its stderr.
fn run(
    project: &Project,
    command: &mut Command,
    on_stdout: impl FnMut(&str),
    on_stderr: impl FnMut(&str) + Send,
) -> anyhow::Result<()> {
    let program = shown(Path::new(command.get_program()));
    command.current_dir(&project.root).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().with_context(|| format!("can't run {program}"))?;
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    std::thread::scope(|scope| {
        scope.spawn(|| each_line(stderr, on_stderr));
        each_line(stdout, on_stdout);
    });
    let status = child.wait()?;
    ensure!(status.code().is_some(), "can't build {}: {program} was stopped by {status}", project.name);
    ensure!(status.success(), "can't build {}: see the errors above", project.name);
    Ok(())
}

fn each_line(stream: Option<impl Read>, mut on_line: impl FnMut(&str)) {
    for line in
        stream.into_iter().flat_map(|stream| BufReader::new(stream).split(b'\n')).map_while(Result::ok)
    {
        on_line(String::from_utf8_lossy(&line).trim_end());
    }
}

/// Gives `build` a path to write to, and returns what it wrote there.
fn output_of(project: &Project, build: impl FnOnce(&Path) -> anyhow::Result<()>) -> anyhow::Result<Vec<u8>> {
    // The same path every time: it may end up in the file, and an interrupted build leaves no litter.
    let path = project.root.join(crate::project::WORK).join(project.wasm_name());
    let _ = fs::remove_file(&path);
    build(&path)?;
    let wasm = fs::read(&path).with_context(|| format!("the build didn't write {}", shown(&path)))?;
    let _ = fs::remove_file(&path);
    Ok(wasm)
}

/// Tools can't see the terminal through a pipe, so they are told whether to use colour.
fn wants_colour() -> bool {
    use std::io::IsTerminal;
    std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
