//! The host's functions, faked. `wasm_host` has the same shape.

use super::world::World;
use crate::{HostError, Part};

fn denied(what: &str, method: &str) -> HostError {
    HostError::Denied(format!("{what} is not allowed; `Host::{method}` sets it up"))
}

pub(crate) mod output {
    use super::{Part, World};
    use crate::output::Level;

    pub fn status(text: &str) {
        World::with(|world| world.turn.statuses.push(text.to_owned()));
    }

    pub fn chunk(part: &Part) {
        World::with(|world| world.turn.chunks.push(part.clone()));
    }

    pub fn artifact(name: &str, parts: &[Part]) {
        World::with(|world| world.turn.artifacts.push((name.to_owned(), parts.to_vec())));
    }

    pub fn detail(extra: &str) {
        World::with(|world| world.turn.details.extend(serde_json::from_str(extra).ok()));
    }

    pub fn log(level: Level, text: &str) {
        World::with(|world| world.turn.logs.push((level, text.to_owned())));
    }
}

pub(crate) mod config {
    use super::World;

    pub fn get(key: &str) -> Option<String> {
        World::with(|world| world.config.get(key).cloned())
    }
}

pub(crate) mod state {
    use super::{HostError, World};

    pub fn get(key: &str) -> Result<Option<Vec<u8>>, HostError> {
        Ok(World::with(|world| world.state.get(key).cloned()))
    }

    pub fn set(key: &str, value: &[u8]) -> Result<(), HostError> {
        World::with(|world| world.state.insert(key.to_owned(), value.to_vec()));
        Ok(())
    }

    pub fn delete(key: &str) -> Result<(), HostError> {
        World::with(|world| world.state.remove(key));
        Ok(())
    }

    pub fn keys(prefix: &str) -> Result<Vec<String>, HostError> {
        Ok(World::with(|world| world.state.keys().filter(|key| key.starts_with(prefix)).cloned().collect()))
    }

    pub fn swap(key: &str, expected: Option<&[u8]>, value: &[u8]) -> Result<bool, HostError> {
        let unchanged = get(key)?.as_deref() == expected;
        if unchanged {
            set(key, value)?;
        }
        Ok(unchanged)
    }

    /// Nothing expires here.
    pub fn set_for(key: &str, value: &[u8], _: u64) -> Result<(), HostError> {
        set(key, value)
    }

    pub fn swap_for(key: &str, expected: Option<&[u8]>, value: &[u8], _: u64) -> Result<bool, HostError> {
        swap(key, expected, value)
    }
}

pub(crate) mod pause {
    use std::time::Duration;

    use super::{HostError, Part, World};

    pub fn ask(question: &[Part]) -> Result<Vec<Part>, HostError> {
        World::with(|world| {
            let unanswered = || HostError::Failed("no answer is left; `Host::will_answer` adds one".into());
            let answer = world.answers.pop_front().ok_or_else(unanswered)?;
            world.turn.asked.push(question.to_vec());
            Ok(vec![answer])
        })
    }

    pub fn sleep(millis: u64) -> Result<(), HostError> {
        World::with(|world| world.slept += Duration::from_millis(millis));
        Ok(())
    }
}

pub(crate) mod mesh {
    use super::{HostError, Part, World, denied};
    use crate::mesh::Peer;

    pub fn peers() -> Vec<Peer> {
        World::with(|world| {
            world
                .peers
                .iter()
                .map(|(name, (card, _))| Peer { name: name.clone(), card: card.clone() })
                .collect()
        })
    }

    pub fn start(agent: &str, skill: Option<&str>, parts: &[Part]) -> Result<String, HostError> {
        World::with(|world| {
            let (_, reply) = world.peers.get_mut(agent).ok_or_else(|| denied(agent, "peer"))?;
            let id = format!("child-{}", world.children.len() + 1);
            world.children.insert(id.clone(), reply(skill, parts));
            Ok(id)
        })
    }

    pub fn wait(task_id: &str) -> Result<Vec<Part>, HostError> {
        let result = World::with(|world| world.children.get(task_id).cloned());
        result.ok_or_else(|| HostError::NotFound(format!("{task_id} is no child of this turn")))?
    }

    pub fn next(task_id: &str) -> Result<crate::bindings::mesh::Reply, HostError> {
        wait(task_id).map(crate::bindings::mesh::Reply::Completed)
    }

    pub fn answer(task_id: &str, _: &[Part]) -> Result<(), HostError> {
        Err(HostError::NotFound(format!("{task_id} has asked no question")))
    }

    pub fn publish(topic: &str, data: &Part) -> Result<(), HostError> {
        World::with(|world| {
            if !world.topics.contains(topic) {
                return Err(denied(topic, "topic"));
            }
            world.turn.published.push((topic.to_owned(), data.clone()));
            Ok(())
        })
    }
}

pub(crate) mod fs {
    pub use crate::testing::files::{Directory, granted};
}

pub(crate) mod http {
    use super::{HostError, World, denied};
    use crate::http::{Request, Response};

    pub fn fetch(request: &Request) -> Result<Response, HostError> {
        World::with(|world| {
            let server = world.server.as_mut().ok_or_else(|| denied(&request.url, "http"))?;
            server(request)
        })
    }
}

pub(crate) mod llm {
    use super::{HostError, World, denied};

    pub fn chat(model: &str, request: &str, relay: bool) -> Result<String, HostError> {
        let request = serde_json::from_str(request).map_err(|error| HostError::Failed(error.to_string()))?;
        let message = World::with(|world| {
            let answer = world.models.get_mut(model).ok_or_else(|| denied(model, "llm"))?;
            answer(&request)
        })?;
        if relay && let Some(text) = message["content"].as_str() {
            super::output::chunk(&text.into());
        }
        Ok(message.to_string())
    }
}

pub(crate) mod calls {
    use super::{HostError, World};
    use crate::bindings::calls::{Event, Head};
    use crate::http::{Request, Response};

    pub fn send(request: &Request) -> Result<u32, HostError> {
        start(super::http::fetch(request).map(|Response { status, headers, body }| {
            vec![Event::Head(Head { status, headers }), Event::Chunk(body), Event::End]
        }))
    }

    pub fn chat(model: &str, request: &str) -> Result<u32, HostError> {
        start(super::llm::chat(model, request, false).map(|message| vec![Event::Reply(message)]))
    }

    fn start(events: Result<Vec<Event>, HostError>) -> Result<u32, HostError> {
        World::with(|world| {
            world.calls.push(events.unwrap_or_else(|error| vec![Event::Failed(error)]).into());
            Ok(world.calls.len() as u32 - 1)
        })
    }

    pub fn next(calls: &[u32], _: Option<u64>) -> Option<(u32, Event)> {
        let call = *calls.first()?;
        World::with(|world| Some((call, world.calls.get_mut(call as usize)?.pop_front()?)))
    }

    pub fn cancel(_: u32) {}
}

pub(crate) mod system {
    use std::hash::{BuildHasher, RandomState};
    use std::time::Duration;

    use super::World;

    /// 2030-01-01, so that tests which print the time repeat.
    const START: Duration = Duration::from_secs(1_893_456_000);

    pub fn sleep(duration: Duration) {
        World::with(|world| world.slept += duration);
    }

    pub fn since_epoch() -> Duration {
        START + World::with(|world| world.slept)
    }

    pub fn get_random_u64() -> u64 {
        RandomState::new().hash_one(())
    }

    pub fn get_random_bytes(length: u64) -> Vec<u8> {
        (0..length).map(|_| get_random_u64() as u8).collect()
    }
}
