//! What becomes of each record: an event, a task, an answer of the gateway's, or a dead letter.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures_util::future::try_join_all;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::sleep;

use super::progress::{Progress, RECORD};
use super::{Call, CallOutcome, Sources};
use crate::config::Limits;
use crate::delivery::brokers::{Batch, BrokerSource, Delivered};
use crate::delivery::dead_letters;
use crate::delivery::retry::one_line;
use crate::error::{Error, Result};
use crate::model::text::quoted;
use crate::model::topic::{self, DEAD, REPLIES};
use crate::model::{Caller, Data, Digest, Event, Published, State};
use crate::store::STORE_RETRY;
use crate::tasks::Watch;
use crate::wire::jsonrpc::{Message, Request};
use crate::wire::mapping::{self, Routing};

/// A source reads no further while this many of its tasks have yet to start. In an agent's queue, a
/// backlog would run into `limits.queue_wait`.
const MAX_QUEUED: usize = 32;

pub struct Intake<'a> {
    sources: &'a Sources,
    source: &'a BrokerSource,
    caller: Arc<Caller>,
    reply_topic: Option<String>,
    limits: Limits,
    queued: Arc<Semaphore>,
}

/// One partition's share of a batch, which is taken in order.
struct Partition<'a> {
    intake: &'a Intake<'a>,
    progress: &'a Progress<'a>,
    waits_for_agents: bool,
    /// Events that have yet to be stored.
    events: Vec<Published>,
    /// The ids of the records that have been given an event, since a batch can hold a record twice.
    seen: HashSet<String>,
}

impl<'a> Intake<'a> {
    pub fn new(sources: &'a Sources, source: &'a BrokerSource) -> Self {
        let settings = &source.settings;
        Self {
            sources,
            source,
            caller: settings.caller().into(),
            reply_topic: settings.reply_to.as_ref().map(|_| format!("{REPLIES}{}", settings.name)),
            limits: sources.shared.settings.load().limits,
            queued: Arc::new(Semaphore::new(MAX_QUEUED)),
        }
    }

    /// Returns once all of the batch is stored.
    pub async fn take(&self, batch: &Batch, progress: &Progress<'_>, waits_for_agents: bool) -> Result<()> {
        let mut partitions = BTreeMap::<_, Vec<_>>::new();
        for delivered in &batch.records {
            partitions.entry(delivered.partition).or_default().push(delivered);
        }
        let taking = partitions.into_values().map(|records| {
            Partition { intake: self, progress, waits_for_agents, events: Vec::new(), seen: HashSet::new() }
                .take(records)
        });
        try_join_all(Vec::from_iter(taking)).await.map(drop)
    }

    /// A node that was paused must not go on where another has taken over.
    async fn check_lease(&self) -> Result<()> {
        match self.sources.shared.services.coordinator.holds_lease(&self.source.link.key()).await? {
            true => Ok(()),
            false => Err(Error::Busy("another node reads for it".into())),
        }
    }

    async fn room_in_queue(&self) -> Option<OwnedSemaphorePermit> {
        if self.queued.available_permits() == 0 {
            self.source.link.set_waiting(Some(&format!("{MAX_QUEUED} of its tasks wait for their agents")));
        }
        self.queued.clone().acquire_owned().await.ok()
    }
}

/// Holds the permit until the task starts, unless it waits for a person or for an earlier message.
fn hold_until_started(mut watch: Watch, permit: OwnedSemaphorePermit) {
    let task = watch.opening();
    if task.summary.state == State::Submitted && !task.awaits_approval() && task.work.sequence.is_none() {
        tokio::spawn(async move {
            watch.next().await;
            drop(permit);
        });
    }
}

impl Partition<'_> {
    async fn take(mut self, records: Vec<&Delivered>) -> Result<()> {
        for delivered in records {
            self.take_record(delivered).await?;
        }
        self.flush().await
    }

    async fn take_record(&mut self, delivered: &Delivered) -> Result<()> {
        let Delivered { id, record, why_unreadable, .. } = delivered;
        let Intake { caller, limits, .. } = self.intake;
        let as_data = || record.as_data(&caller.id, id);
        if record.size() > limits.body.0 {
            let why = format!("it is larger than {}; `limits.body` in skep.toml allows more", limits.body);
            self.dead_letter(id, Event { data: Data::None, ..as_data() }, &why);
            return Ok(());
        }
        let decoded = match why_unreadable {
            Some(why) => Err(why.clone()),
            None => record.events(limits.batch),
        };
        let events = match decoded {
            Ok(events) => events.unwrap_or_else(|| vec![as_data()]),
            Err(why) => {
                self.dead_letter(id, as_data(), &format!("it can't be read: {why}"));
                return Ok(());
            }
        };
        for (index, mut event) in events.into_iter().enumerate() {
            let id = if index == 0 { id.clone() } else { format!("{id}#{index}") };
            record.add_key(&mut event);
            self.take_event(&id, event).await?;
        }
        Ok(())
    }

    async fn take_event(&mut self, id: &str, mut event: Event) -> Result<()> {
        if self.progress.has_event_of(id) {
            return Ok(());
        }
        // EventMesh's TCP producers put JSON-RPC in an event's data with no attribute that says so.
        let request = match mapping::message_in_data(&event) {
            Some(Ok(Message::Request(request))) => Some(request),
            _ => None,
        };
        if request.is_some() {
            event.attributes.entry("mcptype".into()).or_insert_with(|| "request".into());
        }
        let routing = request.as_ref().and_then(|request| Routing::of(request).ok()).unwrap_or_default();
        let names_agent = routing.agent.is_some() || event.get("targetagent").is_some();
        let wants_response = request.as_ref().is_some_and(|request| request.id.is_some());
        if routing.topic.is_none() && (names_agent || wants_response) {
            return self.call(id, event, request).await;
        }
        self.publish(id, event, routing.topic.as_deref());
        Ok(())
    }

    async fn call(&mut self, id: &str, event: Event, request: Option<Request>) -> Result<()> {
        self.flush().await?;
        let intake = self.intake;
        let permit = if self.waits_for_agents { intake.room_in_queue().await } else { None };
        let call = Call {
            caller: &intake.caller,
            event: &event,
            request: request.as_ref(),
            idempotency_key: &format!("\nrecord/{}", Digest::of(id.as_bytes())),
            reply_topic: intake.reply_topic.as_deref(),
        };
        loop {
            intake.check_lease().await?;
            match intake.sources.handler.handle(call).await {
                CallOutcome::TryLater(why) => {
                    intake.source.link.set_waiting(Some(&why));
                    sleep(STORE_RETRY).await;
                    continue;
                }
                CallOutcome::Task(watch) => {
                    if let Some(permit) = permit {
                        hold_until_started(watch, permit);
                    }
                }
                CallOutcome::Answered(None) => {}
                CallOutcome::Answered(Some(response)) => self.add(id, response),
                CallOutcome::NoTarget => self.publish(id, event, None),
                CallOutcome::Refused(error) => {
                    let request_id = request.as_ref().and_then(|request| request.id.as_ref());
                    let is_notification = request.is_some() && request_id.is_none();
                    if let Some(topic) = intake.reply_topic.as_ref().filter(|_| !is_notification) {
                        let response = mapping::refusal_event(&event, request_id, &error);
                        self.add(&format!("{id}#response"), response.with("subject", topic));
                    }
                    self.dead_letter(id, event, &error.message);
                }
            }
            return Ok(());
        }
    }

    /// On `named`, or else on the source's own topic.
    fn publish(&mut self, id: &str, event: Event, named: Option<&str>) {
        let topic = named.unwrap_or(self.intake.source.settings.topic());
        if let Err(why) = topic::check(topic) {
            return self.dead_letter(id, event, &why);
        }
        if topic.starts_with(topic::SYSTEM) || !self.intake.caller.may_publish(topic) {
            let why =
                format!("the source may not publish to {}; its `publish` list allows more", quoted(topic));
            return self.dead_letter(id, event, &why);
        }
        self.add(id, mapping::on_topic(event, topic));
    }

    fn dead_letter(&mut self, id: &str, event: Event, why: &str) {
        let Intake { sources, source, caller, .. } = self.intake;
        if self.progress.has_event_of(id) || self.seen.contains(id) {
            return;
        }
        let topic = format!("{DEAD}{}", source.settings.name);
        let why = one_line(why);
        tracing::warn!("{} can't take the record {id}, so that goes to {topic}: {why}", caller.id);
        source.link.count_error();
        if let Some(metrics) = &sources.shared.services.metrics {
            metrics.dead_letters.inc();
        }
        let agent = event.attributes.get("targetagent").cloned();
        let mut letter = mapping::on_topic(event, &topic);
        letter.attributes.extend(agent.map(|agent| ("targetagent".into(), agent)));
        self.add(id, letter.with(dead_letters::TOPIC, &source.settings.from).with(dead_letters::REASON, why));
    }

    /// Queues an event for the log, unless its record already has one.
    fn add(&mut self, id: &str, event: Event) {
        if !self.progress.has_event_of(id) && self.seen.insert(id.to_owned()) {
            let published = Published::new(event.with(RECORD, id), 0);
            self.events.push(published.by(Some(self.intake.caller.principal())));
        }
    }

    async fn flush(&mut self) -> Result<()> {
        if self.events.is_empty() {
            return Ok(());
        }
        self.intake.check_lease().await?;
        self.progress.publish(std::mem::take(&mut self.events)).await
    }
}
