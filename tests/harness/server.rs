//! A running gateway.

use std::ops::Deref;
use std::process::ExitStatus;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::{Child, Command};

use super::{Client, Home, TIMEOUT, until};

pub struct Server {
    pub home: Home,
    pub address: String,
    client: Client,
    child: Child,
    stdout: Arc<Mutex<String>>,
    stderr: Arc<Mutex<String>>,
}

fn collect(pipe: impl AsyncRead + Send + Unpin + 'static) -> Arc<Mutex<String>> {
    let text = Arc::new(Mutex::new(String::new()));
    let (shared, mut lines) = (text.clone(), BufReader::new(pipe).lines());
    tokio::spawn(async move {
        while let Ok(Some(line)) = lines.next_line().await {
            *shared.lock() += &(line + "\n");
        }
    });
    text
}

impl Server {
    /// Returns once it has printed its address.
    pub async fn start(home: &Home, mut command: Command) -> Self {
        let mut child = command.spawn().unwrap();
        let (stdout, stderr) = (collect(child.stdout.take().unwrap()), collect(child.stderr.take().unwrap()));
        until("it listens or exits", async || {
            !stdout.lock().is_empty() || child.try_wait().unwrap().is_some()
        })
        .await;
        let first_line = stdout.lock().lines().next().unwrap_or_default().to_owned();
        let url = first_line.strip_prefix("listening on ").unwrap_or_else(|| panic!("{}", stderr.lock()));
        let url = url.replace("0.0.0.0", "127.0.0.1");
        let address = url.split_once("://").unwrap().1.to_owned();
        Self { home: home.clone(), address, client: Client::new(&url), child, stdout, stderr }
    }

    pub fn stdout(&self) -> String {
        self.stdout.lock().clone()
    }

    pub fn log(&self) -> String {
        self.stderr.lock().clone()
    }

    pub async fn logs(&self, text: &str) {
        until(&format!("the log has {text:?}"), async || self.stderr.lock().contains(text)).await;
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().unwrap() as i32).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    /// `kill -9`, then a new gateway in the same folder.
    pub async fn crash_and_restart(mut self) -> Self {
        self.kill().await;
        self.home.serve().await
    }

    pub async fn kill(&mut self) {
        self.child.kill().await.unwrap();
    }

    pub async fn stop(&mut self) {
        self.signal(Signal::TERM);
        assert!(self.exit().await.success());
    }

    pub async fn exit(&mut self) -> ExitStatus {
        tokio::time::timeout(TIMEOUT, self.child.wait()).await.unwrap().unwrap()
    }
}

impl Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            eprintln!(
                "The end of the gateway's log:\n{}",
                &log[log.floor_char_boundary(log.len().saturating_sub(4000))..]
            );
        }
    }
}
