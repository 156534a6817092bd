//! What the unit tests share. The guests are real ones, built from `tests/guests`.

#[path = "../../tests/harness/mutator.rs"]
#[allow(dead_code, reason = "only the black-box tests send JSON")]
pub mod mutator;
#[path = "../../tests/harness/nats.rs"]
#[allow(dead_code, reason = "only the black-box tests stop servers")]
mod nats;

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::config::{AgentSettings, Limits, Settings, StoreKind, Tasks};
use crate::model::{
    Author, Identity, Message, Part, Record, Registration, State, Summary, TaskId, TaskWrite, Work,
};
use crate::sandbox::{Code, Compiler, Program, Sandbox};
use crate::store::nats::Link;
use crate::store::{self, LocalStore};

thread_local! {
    /// Each test has its own. One that waited for another's turn on the CPU would look idle, and its
    /// paused clock would jump to the next deadline.
    static FIXTURE: (Arc<Sandbox>, Code) = load_fixture();
}

fn load_fixture() -> (Arc<Sandbox>, Code) {
    static IS_BUILT: Mutex<bool> = Mutex::new(false);
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut is_built = IS_BUILT.lock();
    if !std::mem::replace(&mut *is_built, true) {
        assert!(Command::new(root.join("scripts/build-guests")).arg("fixture").status().unwrap().success());
    }
    let settings = Settings { limits: Limits { running: 256, ..Limits::default() }, ..Settings::default() };
    let sandbox = Sandbox::new(&settings, &root.join("target/tmp"), Compiler::InProcess).unwrap();
    let wasm = root.join("target/guests/out/fixture.wasm");
    // The caller's thread may be inside a runtime of its own.
    let load = || tokio::runtime::Runtime::new().unwrap().block_on(sandbox.load(&wasm, None)).unwrap();
    let code = std::thread::scope(|scope| scope.spawn(load).join().unwrap());
    (sandbox, code)
}

/// The fixture agent under `name`, with the settings in `toml`.
pub async fn fixture(name: &str, toml: &str) -> Arc<Program> {
    let settings = AgentSettings::parse(Path::new("test.toml"), toml).unwrap();
    let (sandbox, code) = FIXTURE.with(Clone::clone);
    Arc::new(Program::new(&sandbox, name, code, settings).await.unwrap())
}

/// A new server, and a connection to it.
pub async fn nats() -> (nats::Nats, Arc<Link>) {
    let server = nats::Nats::start(1, "");
    let Ok(StoreKind::Nats(servers)) = server.url().parse() else { unreachable!() };
    (server, Link::connect(&servers, &Default::default()).await.unwrap())
}

pub fn memory_store() -> Arc<dyn LocalStore> {
    store::in_memory(&Tasks::default())
}

pub fn registration(name: &str) -> Registration {
    let identity = Identity { org_id: "org".into(), unit_id: "unit".into(), agent_id: name.into() };
    crate::wire::read_registration(identity, r#"{"name": "A worker"}"#).unwrap()
}

/// A task's first revision.
pub fn record(agent: &str, caller: &str, state: State, time: u64) -> Record {
    let summary = Summary {
        id: TaskId::generate(),
        agent: agent.into(),
        routed_from: None,
        caller: caller.into(),
        context_id: None,
        parent_id: None,
        state,
        failure: None,
        created_at: time,
        updated_at: time,
    };
    let messages = vec![Arc::new(Message::new(Author::User, vec![Part::text("hello")]))];
    Record { summary, revision: 1, work: Work { method: "message/send".into(), messages, ..Work::default() } }
}

/// A write of the whole record, with no entries.
pub fn write_of(record: impl Into<Arc<Record>>) -> TaskWrite {
    TaskWrite { record: record.into(), previous: None }
}
