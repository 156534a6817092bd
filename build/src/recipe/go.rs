//! Go. Its agents are WASI commands, and so need no SDK.

use std::process::Command;

use crate::progress::Progress;
use crate::project::Project;
use crate::tools::{self, Packages};

const GO: Packages = Packages { apt: "golang-go", dnf: "golang", pacman: "go", brew: "go" };

pub fn compile(project: &Project) -> anyhow::Result<Vec<u8>> {
    let go = tools::find("go").filter(|go| {
        let targets = tools::ask(Command::new(go).args(["tool", "dist", "list"]));
        targets.is_some_and(|targets| targets.contains("wasip1/wasm"))
    });
    let go = go.ok_or_else(|| GO.missing("a Go agent needs Go 1.21 or later on PATH"))?;
    super::output_of(project, |out| {
        let mut command = Command::new(go);
        command.envs([("GOOS", "wasip1"), ("GOARCH", "wasm")]);
        command.args(["build", "-trimpath", "-buildvcs=false", "-o"]).arg(out);
        let progress = Progress::start();
        progress.step(&format!("Compiling {}", project.name));
        super::run(project, &mut command, |line| progress.note(line), |line| progress.note(line))
    })
}
