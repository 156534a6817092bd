//! Real NATS servers on loopback. The unit tests use this file too.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use tempfile::TempDir;

pub struct Nats {
    folder: TempDir,
    ports: Vec<u16>,
    children: Vec<Child>,
}

fn program() -> &'static str {
    static PATH: OnceLock<String> = OnceLock::new();
    PATH.get_or_init(|| {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/nats-server");
        let found = Command::new(script).stderr(Stdio::inherit()).output().unwrap();
        assert!(found.status.success());
        String::from_utf8(found.stdout).unwrap().trim().into()
    })
}

/// Below the range that the kernel gives out, so that it stays free while its server is down.
fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| rand::random_range(20_000..32_000));
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

impl Nats {
    /// `count` servers, each with `settings` in its configuration.
    pub fn start(count: usize, settings: &str) -> Self {
        Self::start_with(count, settings, "")
    }

    /// Also with `more` in the block for JetStream.
    pub fn start_with(count: usize, settings: &str, more: &str) -> Self {
        Self::launch(count, settings, more, |_| {})
    }

    /// One server, whose store folder `fill` has written first.
    pub fn start_on_data(fill: impl Fn(&Path)) -> Self {
        Self::launch(1, "", "", fill)
    }

    fn launch(count: usize, settings: &str, more: &str, fill: impl Fn(&Path)) -> Self {
        let [ports, routes] = [(); 2].map(|()| Vec::from_iter((0..count).map(|_| free_port())));
        let mut nats = Self { folder: TempDir::new().unwrap(), ports, children: Vec::new() };
        let all = Vec::from_iter(routes.iter().map(|port| format!("nats://127.0.0.1:{port}"))).join(",");
        for (server, route) in routes.iter().enumerate() {
            let (port, store) = (nats.ports[server], nats.folder.path().join(server.to_string()));
            let mut text = format!(
                "server_name: n{server}\nlisten: 127.0.0.1:{port}\njetstream {{ store_dir: {store:?}\n{more} }}\n{settings}\n"
            );
            if count > 1 {
                // A name of its own keeps it from joining another test's cluster on a reused port.
                let name = format!("test-{}-{}", nats.ports[0], routes[0]);
                text += &format!("cluster {{ name: {name}, listen: 127.0.0.1:{route}, routes: [{all}] }}\n");
            }
            fs::write(store.with_extension("conf"), text).unwrap();
            fill(&store);
            nats.children.push(nats.spawn(server));
        }
        nats
    }

    fn spawn(&self, server: usize) -> Child {
        let [conf, log] = ["conf", "log"].map(|kind| self.folder.path().join(format!("{server}.{kind}")));
        let starts = || fs::read_to_string(&log).unwrap_or_default().matches("Server is ready").count();
        let (earlier, began, mut command) = (starts(), Instant::now(), Command::new(program()));
        let mut child = command.arg("-c").arg(conf).arg("-l").arg(&log).stdin(Stdio::null()).spawn().unwrap();
        while starts() == earlier {
            assert!(
                child.try_wait().unwrap().is_none() && began.elapsed().as_secs() < 90,
                "{:?}",
                fs::read_to_string(&log)
            );
            std::thread::sleep(Duration::from_millis(10));
        }
        child
    }

    pub fn url(&self) -> String {
        format!(
            "nats://{}",
            Vec::from_iter(self.ports.iter().map(|port| format!("127.0.0.1:{port}"))).join(",")
        )
    }

    /// Whether each stream has a leader, and all its replicas are up to date.
    pub async fn is_whole(&self) -> bool {
        self.has_current_followers(self.ports.len() - 1).await
    }

    /// Whether each stream has a leader, and a majority that is up to date.
    pub async fn has_quorum(&self) -> bool {
        self.has_current_followers(self.ports.len() / 2).await
    }

    async fn has_current_followers(&self, least: usize) -> bool {
        let Ok(client) = async_nats::connect(format!("127.0.0.1:{}", self.ports[0])).await else {
            return false;
        };
        let jetstream = async_nats::jetstream::new(client);
        for name in ["TASKS", "KEYS", "STATE", "EVENTS", "PIECES"] {
            let cluster = jetstream
                .get_stream(format!("SKEP_{name}"))
                .await
                .ok()
                .and_then(|it| it.cached_info().cluster.clone());
            let current = |it: async_nats::jetstream::stream::ClusterInfo| {
                it.leader.map(|_| it.replicas.iter().filter(|replica| replica.current).count())
            };
            if cluster.and_then(current) < Some(least) {
                return false;
            }
        }
        true
    }

    pub fn signal(&self, server: usize, signal: Signal) {
        let pid = Pid::from_child(&self.children[server]);
        kill_process(pid, signal).unwrap();
        if signal == Signal::STOP {
            // On a busy machine, its threads go on answering for a moment.
            waitid(WaitId::Pid(pid), WaitIdOptions::STOPPED | WaitIdOptions::NOWAIT).unwrap();
        }
    }

    pub fn kill(&mut self, server: usize) {
        self.signal(server, Signal::KILL);
        self.children[server].wait().unwrap();
    }

    pub fn restart(&mut self, server: usize) {
        self.children[server] = self.spawn(server);
    }
}

impl Drop for Nats {
    fn drop(&mut self) {
        for (server, child) in self.children.iter_mut().enumerate() {
            let _ = (child.kill(), child.wait());
            if std::thread::panicking() {
                let log =
                    fs::read_to_string(self.folder.path().join(format!("{server}.log"))).unwrap_or_default();
                let lines: Vec<_> = log
                    .lines()
                    .filter(|line| !["[INF]", "to route", "Consumer"].iter().any(|it| line.contains(it)))
                    .collect();
                eprintln!(
                    "The last warnings of NATS server {server}:\n{}",
                    lines[lines.len().saturating_sub(15)..].join("\n")
                );
            }
        }
    }
}
