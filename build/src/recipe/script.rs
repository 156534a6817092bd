//! Python and JavaScript, whose SDKs bring a build script.
//!
//! The script installs its own tools into the cache, prints a line on stdout for each step, and
//! reports errors on stderr.

use std::path::Path;
use std::process::Command;

use crate::progress::Progress;
use crate::project::Project;
use crate::sdk::{SDK, WIT};
use crate::tools::{self, Packages};

pub struct Script {
    /// What must be on `PATH`. The first runs the script.
    programs: &'static [&'static str],
    /// The oldest version that will do.
    oldest: &'static str,
    /// From the SDK's folder.
    path: &'static str,
    packages: Packages,
}

pub const PYTHON: Script = Script {
    programs: &["python3"],
    oldest: "Python 3.9",
    path: "tools/build.py",
    packages: Packages { apt: "python3 python3-venv", dnf: "python3", pacman: "python", brew: "python" },
};

pub const JS: Script = Script {
    programs: &["node", "npm"],
    oldest: "Node 20",
    path: "tools/build.mjs",
    packages: Packages { apt: "nodejs npm", dnf: "nodejs npm", pacman: "nodejs npm", brew: "node" },
};

impl Script {
    pub fn compile(&self, project: &Project) -> anyhow::Result<Vec<u8>> {
        if let Some(program) = self.programs.iter().find(|program| tools::find(program).is_none()) {
            let problem =
                format!("{} needs {} or later, and {program} isn't on PATH", project.name, self.oldest);
            return Err(self.packages.missing(problem));
        }
        let cache = tools::cache()?.join(project.language.id());
        super::output_of(project, |out| {
            let mut command = Command::new(self.programs[0]);
            command.arg(Path::new(SDK).join(self.path)).args(["--wit", WIT]);
            command.arg("--cache").arg(cache).arg("--out").arg(out);
            // Python would hold its progress back, since stdout is a pipe.
            command.env("PYTHONUNBUFFERED", "1");
            let progress = Progress::start();
            super::run(project, &mut command, |line| progress.step(line), |line| progress.note(line))
        })
    }
}
