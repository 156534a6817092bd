//! A typed async client of the skep agent gateway. It calls agents, publishes and subscribes to
//! topics, and serves as a remote agent.
//!
//! ```no_run
//! use skep_client::{Client, Request};
//!
//! # async fn example() -> skep_client::Result<()> {
//! let client = Client::builder("127.0.0.1:10105").build()?;
//! let outcome = client.send(Request::to("weather-agent").text("Oslo")).await?;
//! println!("{}", outcome.completed()?.text);
//! # Ok(())
//! # }
//! ```

mod agents;
mod builder;
mod calls;
mod card;
mod details;
mod error;
mod event;
mod job;
mod json;
mod operate;
mod part;
mod remote;
mod request;
mod retry;
mod sse;
mod stream;
mod task;
mod topics;
mod transport;
mod worker;

pub use agents::{Agent, LoadError, Node, Presence};
pub use builder::Builder;
pub use card::{Card, Identity, Skill};
pub use details::{Approval, Call, Details, Schedule, TimelineEntry, Usage};
pub use error::{Error, Result};
pub use event::{Event, Payload};
pub use job::{HandlerError, Job, Reply, Role, Turn};
pub use json::Json;
pub use operate::{Inheritance, Version};
pub use part::{Artifact, Content, Part};
pub use remote::RemoteAgent;
pub use request::Request;
pub use stream::{TaskStream, Update};
pub use task::{Outcome, Page, PartialOutput, Query, State, Task};
pub use topics::{Delivery, Published, Start, Subscription};

/// A caller of one gateway. Clones share their connections.
#[derive(Clone, Debug)]
pub struct Client {
    transport: std::sync::Arc<transport::Transport>,
}
