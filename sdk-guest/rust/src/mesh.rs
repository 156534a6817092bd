//! Other agents and the event bus. The operator grants them with `allow.agents` and `allow.publish`.

pub use crate::bindings::mesh::Peer;
use crate::bindings::mesh::Reply;
use crate::llm::Tool;
use crate::{HostError, Part, host};

/// A running child task. It is cancelled when the turn that started it ends.
#[derive(Debug)]
#[must_use = "a child is cancelled at the end of the turn unless it is waited for"]
pub struct Child {
    id: String,
}

impl Child {
    /// The child's task id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Waits for the result. A child that asks for input counts as failed.
    pub fn wait(self) -> Result<Vec<Part>, HostError> {
        wait(&self.id)
    }

    /// Waits for the result. Each of the child's questions goes to this task's caller, and the answer back.
    pub fn wait_relaying_questions(self) -> Result<Vec<Part>, HostError> {
        loop {
            match host::mesh::next(&self.id)? {
                Reply::Completed(parts) => return Ok(parts),
                Reply::Asked(question) => host::mesh::answer(&self.id, &host::pause::ask(&question)?)?,
            }
        }
    }
}

/// The agents that this one may call.
pub fn peers() -> Vec<Peer> {
    host::mesh::peers()
}

/// Every skill of every peer, as tools for [`Chat::tools`](crate::llm::Chat::tools). A peer without
/// skills is one tool that takes a message.
pub fn tools() -> Vec<Tool> {
    peers().into_iter().flat_map(Tool::of_peer).collect()
}

/// Starts a task on another agent. Children run side by side.
pub fn start(
    agent: &str,
    skill: Option<&str>,
    parts: impl IntoIterator<Item = impl Into<Part>>,
) -> Result<Child, HostError> {
    let parts: Vec<Part> = parts.into_iter().map(Into::into).collect();
    Ok(Child { id: host::mesh::start(agent, skill, &parts)? })
}

/// [`Child::wait`], by the child's id. Only this turn's children can be waited for.
pub fn wait(task_id: &str) -> Result<Vec<Part>, HostError> {
    host::mesh::wait(task_id)
}

/// Publishes an event to a topic.
pub fn publish(topic: &str, data: impl Into<Part>) -> Result<(), HostError> {
    host::mesh::publish(topic, &data.into())
}
