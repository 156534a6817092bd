//! The gateway with real guests, on a paused clock.

mod callers;
mod children;
mod dormant;
mod executors;
mod first_slice;
mod lifecycle;
mod queues;
mod race;
mod remote;
mod streams;
mod subscriptions;
mod tapped;

use std::path::Path;
use std::time::Duration;

use self::tapped::TappedStore;
use super::*;
use crate::model::{Caller, ErrorCode, Part, Record, State, TaskId, TaskQuery, joined_text};
use crate::tasks::{NewTask, Submission, Target, Update, Watch};
use crate::testing;

struct Rig {
    gateway: Arc<Gateway>,
    store: Arc<TappedStore>,
    directory: Arc<Directory>,
}

impl Rig {
    /// `agents` are copies of the fixture, each with its name and settings.
    async fn new(settings: &str, agents: &[(&str, &str)]) -> Self {
        Self::in_folder(Path::new("no-folder"), settings, agents).await
    }

    /// Nothing loads the files in `folder`.
    async fn in_folder(folder: &Path, settings: &str, agents: &[(&str, &str)]) -> Self {
        let settings = Settings::parse(Path::new("skep.toml"), settings).unwrap();
        let store = Arc::new(TappedStore::new(testing::memory_store()));
        let backend = Backend::single_node(store.clone(), folder.into(), &settings).await.unwrap();
        let directory = backend.directory.clone();
        for (name, toml) in agents {
            directory.install(testing::fixture(name, toml).await);
        }
        directory.declare_ready();
        let memory = Budget::new(settings.limits.memory.bytes().unwrap());
        let gateway = Gateway::open(&settings, backend, memory).unwrap();
        tokio::spawn(gateway.run_subscriptions());
        tokio::spawn(gateway.clone().keep_up());
        Self { gateway, store, directory }
    }

    async fn submit(&self, submission: Submission) -> Result<Watch> {
        self.gateway.submit(&Caller::anonymous_admin(), submission).await
    }

    async fn start(&self, agent: &str, text: &str) -> Watch {
        self.submit(Submission { returns_id_early: true, ..task_for(agent, text) }).await.unwrap()
    }

    async fn call(&self, agent: &str, text: &str) -> Arc<Record> {
        self.submit(task_for(agent, text)).await.unwrap().settled().await.unwrap()
    }

    async fn cancel(&self, id: TaskId) -> Result<()> {
        self.gateway.cancel(&Caller::anonymous_admin(), id).await.map(drop)
    }
}

fn submission(target: Target, text: &str) -> Submission {
    Submission::new(target, vec![Part::text(text)])
}

fn task_for(agent: &str, text: &str) -> Submission {
    submission(Target::New(NewTask::message_to(agent.into())), text)
}

fn answer_to(id: TaskId, text: &str) -> Submission {
    submission(Target::Answer(id), text)
}

fn text(record: &Arc<Record>) -> String {
    joined_text(record.reply()).into_owned()
}

fn code(record: &Record) -> Option<ErrorCode> {
    record.summary.failure.as_ref().map(|failure| failure.code)
}

fn state(watch: &Watch) -> State {
    watch.current().summary.state
}

/// Lets `millis` pass on the paused clock, which first lets every task run until it waits.
async fn pass(millis: u64) {
    tokio::time::sleep(Duration::from_millis(millis)).await;
}
