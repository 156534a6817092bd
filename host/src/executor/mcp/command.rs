//! The process of a server that the gateway starts.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use rmcp::RoleClient;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};

use crate::config::ServerCommand;
use crate::executor::outside::MAX_MESSAGE;
use crate::outbound::proxy;

/// What a command gets of the gateway's environment, which may hold keys.
const INHERITED: [&str; 8] = ["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER"];
/// A shell script that leads the server's process group, and kills the group once its own stdin closes.
/// The kernel closes that pipe however the gateway dies.
const GUARD: &str = "trap '' TERM; read _; kill -TERM 0; sleep 1; kill -KILL 0";
const MAX_LOG_LINE: usize = 16 << 10;
/// A process that has closed its stdout exits within this time, if that is why.
const EXIT_TIME: Duration = Duration::from_millis(500);

type Pipes = AsyncRwTransport<RoleClient, ChildStdout, ChildStdin>;

/// To drop it is to end the server, and all that it has started.
pub struct Process {
    server: Child,
    _guard: Child,
}

impl Process {
    pub fn start(command: &ServerCommand, agent: Arc<str>) -> Result<(Self, Pipes), String> {
        let names = || INHERITED.into_iter().chain(proxy::variables());
        let inherited = || names().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", GUARD]).env_clear().envs(inherited()).process_group(0);
        let guard = guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let guard = guard.map_err(|error| format!("/bin/sh can't start, to watch over it: {error}"))?;
        let group = guard.id().and_then(|id| i32::try_from(id).ok()).ok_or("its guard has ended")?;

        let mut server = Command::new(&command.program);
        server.args(&command.args).current_dir(&command.folder).process_group(group);
        server.env_clear().envs(inherited()).envs(&command.env);
        let server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut server = server.map_err(|error| {
            format!("its command can't start: {error}; `command` is one program, and `args` has the rest")
        })?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (server.stdin.take(), server.stdout.take(), server.stderr.take())
        else {
            return Err("its command has no pipes".into());
        };
        tokio::spawn(log_lines(stderr, agent));
        let pipes = AsyncRwTransport::new_client(stdout, stdin).with_max_line_length(MAX_MESSAGE.0);
        Ok((Self { server, _guard: guard }, pipes))
    }

    /// Waits for it to exit, and says how it did.
    pub async fn ending(&mut self) -> String {
        match self.server.wait().await {
            Ok(status) => format!("its command ended with {status}; the gateway's log has what it wrote"),
            Err(error) => format!("its command is lost: {error}"),
        }
    }

    pub async fn ending_soon(&mut self) -> Option<String> {
        tokio::time::timeout(EXIT_TIME, self.ending()).await.ok()
    }
}

async fn log_lines(stderr: ChildStderr, agent: Arc<str>) {
    let codec = AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MAX_LOG_LINE);
    let mut lines = FramedRead::new(stderr, codec);
    loop {
        match lines.next().await {
            Some(Ok(line)) if line.trim_ascii().is_empty() => {}
            Some(Ok(line)) => {
                tracing::info!(target: "agent", %agent, "{}", String::from_utf8_lossy(line.trim_ascii_end()));
            }
            Some(Err(AnyDelimiterCodecError::MaxChunkLengthExceeded)) => {
                tracing::info!(target: "agent", %agent, "(a line of over {MAX_LOG_LINE} bytes)");
                // The stream gives `None` once after an error, and then goes on.
                lines.next().await;
            }
            Some(Err(AnyDelimiterCodecError::Io(_))) | None => return,
        }
    }
}
