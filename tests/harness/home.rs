//! A scratch folder in which `skep` runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::sync::Arc;

use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::{Server, TIMEOUT, built, guest};

#[derive(Clone)]
pub struct Home(Arc<TempDir>);

impl Home {
    pub fn empty() -> Self {
        Self(Arc::new(TempDir::new().unwrap()))
    }

    /// With an agents folder, and a code cache that all tests share.
    pub fn new() -> Self {
        let (home, cache) = (Self::empty(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        for folder in [&cache, &home.path("agents"), &home.path(".skep")] {
            fs::create_dir_all(folder).unwrap();
        }
        std::os::unix::fs::symlink(cache, home.path(".skep/cache")).unwrap();
        home
    }

    /// With the fixture as the agent `fixture`, under these settings, and with `echo`.
    pub fn with_fixture(settings: &str) -> Self {
        Self::new().agent("fixture", "fixture").agent("echo", "echo").file("agents/fixture.toml", settings)
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn file(&self, relative: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self.clone()
    }

    /// Copies a built guest in as the agent `name`.
    pub fn agent(&self, name: &str, built: &str) -> Self {
        self.file(&format!("agents/{name}.wasm"), fs::read(guest(built)).unwrap())
    }

    /// Adds the conformance agent in `language` as the agent `it`, under these settings.
    pub fn conformance(&self, language: &str, settings: &str) -> Self {
        let wasm = built(&format!("tests/conformance/{language}"), &format!("conformance-{language}"));
        self.file("agents/it.wasm", wasm).file("agents/it.toml", settings)
    }

    /// Serves with these variables, and waits until the agents have loaded.
    pub async fn serve_in(&self, environment: &[(&str, &str)]) -> Server {
        let mut command = self.command(&["serve", "--listen", "127.0.0.1:0"]);
        command.envs(environment.iter().copied());
        let server = Server::start(self, command).await;
        // A debug build takes minutes over a large agent, on a busy machine.
        let health = server.request(reqwest::Method::GET, "/a2a/health").timeout(TIMEOUT * 4);
        assert!(health.send().await.unwrap().status().is_success());
        server
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_skep"));
        command.args(args).current_dir(self.0.path()).env_clear().kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub async fn run(&self, args: &[&str]) -> Ran {
        Ran::of(self.command(args), "").await
    }

    pub async fn serve(&self) -> Server {
        self.serve_with(&[]).await
    }

    pub async fn serve_with(&self, flags: &[&str]) -> Server {
        let mut command = self.command(&["serve", "--listen", "127.0.0.1:0"]);
        command.args(flags);
        Server::start(self, command).await
    }
}

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub async fn of(mut command: Command, input: &str) -> Self {
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
        let Output { status, stdout, stderr } =
            tokio::time::timeout(TIMEOUT, child.wait_with_output()).await.unwrap().unwrap();
        Self {
            code: status.code(),
            stdout: String::from_utf8(stdout).unwrap(),
            stderr: String::from_utf8(stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn output(&self) -> &str {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        &self.stdout
    }

    #[track_caller]
    pub fn error(&self) -> &str {
        assert_eq!(self.code, Some(1), "{}{}", self.stdout, self.stderr);
        &self.stderr
    }
}
