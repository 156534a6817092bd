//! An outside task's artifacts as a turn's output. The first, and any that has no name, make the result.
//! The others stay artifacts. Since the agent may yet replace them, those that come before a question
//! are shown in that question, and are not yet output.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::reply;
use crate::model::{Artifact, Digest, Failure, Json, Part, Report, size_of_parts};
use crate::turn::{Context, Lease};

/// The parts of each artifact that earlier questions have shown.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Shown(BTreeMap<String, Prefix>);

#[derive(Clone, Serialize, Deserialize)]
struct Prefix {
    length: usize,
    /// To tell an artifact that has grown from one that was replaced.
    digest: Digest,
}

struct Received {
    id: String,
    /// Absent if it is a piece of the result.
    name: Option<String>,
    parts: Vec<Part>,
}

impl Received {
    fn size_without_parts(&self) -> usize {
        size_of::<Self>() + self.id.len() + self.name.as_ref().map_or(0, String::len)
    }
}

pub struct Output {
    context: Arc<dyn Context>,
    lease: Lease,
    shown: Shown,
    artifacts: Vec<Received>,
}

fn digest_of(parts: &[Part]) -> Digest {
    Digest::of(Json::of(parts).as_str().as_bytes())
}

impl Output {
    pub fn new(context: Arc<dyn Context>, lease: Lease, shown: Shown) -> Self {
        Self { context, lease, shown, artifacts: Vec::new() }
    }

    /// Whether updates alone give all of the artifacts. If not, only a whole task does, and nothing streams.
    pub fn follows_updates(&self) -> bool {
        self.shown.0.is_empty()
    }

    pub fn has_result(&self) -> bool {
        self.artifacts.iter().any(|artifact| artifact.name.is_none())
    }

    /// Unless it `appends`, it takes the place of what came under its id before.
    pub fn add(&mut self, artifact: reply::Artifact, appends: bool) -> Result<(), Failure> {
        let reply::Artifact { artifact_id: id, name, parts } = artifact;
        let mut parts = parts.map(|parts| parts.0).unwrap_or_default();
        let index = match self.artifacts.iter().rposition(|known| known.id == id) {
            Some(index) => index,
            None if parts.is_empty() => return Ok(()),
            None => {
                let name = name.filter(|name| !name.is_empty() && self.has_result());
                let received = Received { id, name, parts: Vec::new() };
                self.lease.charge(received.size_without_parts())?;
                self.artifacts.push(received);
                self.artifacts.len() - 1
            }
        };
        let known = &mut self.artifacts[index];
        if appends {
            return self.append(index, parts);
        }
        if parts.starts_with(&known.parts) {
            let more = parts.split_off(known.parts.len());
            return self.append(index, more);
        }
        self.lease.refund(size_of_parts(&known.parts));
        self.lease.charge(size_of_parts(&parts))?;
        known.parts = parts;
        if known.name.is_some() || !self.follows_updates() { Ok(()) } else { self.send_again() }
    }

    fn append(&mut self, index: usize, parts: Vec<Part>) -> Result<(), Failure> {
        self.lease.charge(size_of_parts(&parts))?;
        self.artifacts[index].parts.extend_from_slice(&parts);
        if self.artifacts[index].name.is_some() || parts.is_empty() || !self.follows_updates() {
            return Ok(());
        }
        let is_last = self.artifacts[index + 1..].iter().all(|later| later.name.is_some());
        if is_last { self.send(&parts) } else { self.send_again() }
    }

    fn send(&self, parts: &[Part]) -> Result<(), Failure> {
        parts.iter().try_for_each(|part| self.context.report(Report::Chunk(part.clone())))
    }

    fn send_again(&self) -> Result<(), Failure> {
        self.context.retract_output();
        self.send_result()
    }

    fn send_result(&self) -> Result<(), Failure> {
        self.artifacts.iter().filter(|it| it.name.is_none()).try_for_each(|it| self.send(&it.parts))
    }

    /// For a task that is complete: sends what has not streamed.
    pub fn finish(&mut self) -> Result<(), Failure> {
        if !self.follows_updates() {
            self.send_result()?;
        }
        for Received { name, parts, .. } in std::mem::take(&mut self.artifacts) {
            if let Some(name) = name {
                self.context.report(Report::Artifact(Artifact { name, parts }))?;
            }
        }
        Ok(())
    }

    /// For a task that asks: gives the parts that no question has shown, and all that has then been shown.
    pub fn take_drafts(&mut self) -> (Vec<Part>, Shown) {
        if self.follows_updates() && self.has_result() {
            self.context.retract_output();
        }
        let mut drafts = Vec::new();
        for Received { id, parts, .. } in std::mem::take(&mut self.artifacts) {
            let whole = Prefix { length: parts.len(), digest: digest_of(&parts) };
            let is_kept =
                |old: &Prefix| parts.get(..old.length).is_some_and(|it| digest_of(it) == old.digest);
            let seen = self.shown.0.insert(id, whole).filter(is_kept).map_or(0, |old| old.length);
            drafts.extend(parts.into_iter().skip(seen));
        }
        (drafts, self.shown.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_artifacts_id_and_name_count_as_memory() {
        let artifact = Received { id: "i".repeat(10), name: Some("n".repeat(1000)), parts: Vec::new() };
        assert_eq!(artifact.size_without_parts(), size_of::<Received>() + 1010);
    }
}
