//! One try at giving an event to a subscriber.

use std::sync::Arc;

use hyper::header::AUTHORIZATION;

use wildmatch::WildMatch;

use super::Subscriber;
use crate::config::Sink;
use crate::gateway::live::Order;
use crate::gateway::retry::{Refusal, RefusalKind};
use crate::gateway::{Error, Gateway, Submission, retry};
use crate::model::text::{printable, shorten};
use crate::model::{Caller, Json, Published, State, Trace};
use crate::outbound::{self, Reach};
use crate::wire::{Input, cloudevent, state_name};

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Busy(_) | Error::Stopping | Error::Store(_) | Error::UnknownAgent(_) => Self::away(error),
            Error::BadArguments(_) | Error::Invalid(_) | Error::TooLarge(_) => {
                Self::new(RefusalKind::Final, error)
            }
            _ => Self::failed(error),
        }
    }
}

impl Gateway {
    /// Succeeds if the subscriber is done with the event: it has taken it, or that is now a dead letter.
    pub(super) async fn deliver(
        self: &Arc<Self>,
        subscriber: &Subscriber,
        event: &Published,
        failures: usize,
    ) -> Result<(), Refusal> {
        let Err(refusal) = self.give(subscriber, event, failures).await else { return Ok(()) };
        let is_last_try = failures + 1 >= self.rules.load().retry.tries;
        match refusal.kind {
            RefusalKind::Away => Err(refusal),
            RefusalKind::Failed if !is_last_try => Err(refusal),
            // If the dead letter can't be stored, this try is made again.
            _ => self.bury(subscriber, event, &refusal.why).await.map_err(Refusal::away),
        }
    }

    async fn give(
        self: &Arc<Self>,
        subscriber: &Subscriber,
        event: &Published,
        failures: usize,
    ) -> Result<(), Refusal> {
        // A node that was paused must not go on where another has taken over.
        if !self.still_holds(&subscriber.key()).await? {
            return Err(Refusal::away("another node reads for it"));
        }
        match subscriber {
            Subscriber::Agent(name, _) => self.give_to_agent(name, event, failures).await,
            Subscriber::Sink(sink) => give_to_sink(sink, event).await,
        }
    }

    async fn give_to_agent(
        self: &Arc<Self>,
        name: &str,
        published: &Published,
        failures: usize,
    ) -> Result<(), Refusal> {
        let caller =
            Caller { agents: vec![WildMatch::new(name)], ..Caller::named(format!("agent:{name}").into()) };
        // A publisher chooses no task to answer, and no conversation of the subscriber's.
        let input = Input {
            task_id: None,
            context_id: None,
            parent_id: None,
            ..Input::of_event(&published.event).map_err(Error::Invalid)?
        };
        let mut submission =
            Submission::from_bus(Some(name.into()), input, Some(&published.event), Some(&published.topic))?;
        submission.target.if_new(|task| {
            task.depth = published.depth;
            task.principal = published.publisher.clone().map(Box::new);
        });
        // A publisher writes its event's `source` itself, so only this tells who it was.
        if let Some(publisher) = published.publisher.as_ref().filter(|it| it.id != Caller::anonymous().id) {
            submission.add_extra("publisher", Json::of(&publisher.id));
        }
        // After a restart, or on the node that takes over, the same try finds the task that it made.
        submission.idempotency_key =
            (published.offset > 0).then(|| format!("\n{}/{failures}", published.offset));
        let watch = self.submit(&caller, submission).await?;
        let record = watch.settled().await?;
        // Nobody is there to answer a question.
        watch.task.order(Order::Cancel);
        match (record.summary.state, &record.summary.failure) {
            (State::Completed, _) => Ok(()),
            _ if self.is_stopping() => Err(Error::Stopping.into()),
            (State::Rejected, Some(failure)) => Err(Refusal::new(RefusalKind::Final, &failure.text)),
            (_, Some(failure)) => Err(Refusal::failed(&failure.text)),
            (state, None) => Err(Refusal::failed(format!("its task was {}", state_name(state)))),
        }
    }

    async fn bury(&self, subscriber: &Subscriber, published: &Published, why: &str) -> Result<(), Error> {
        let (topic, why) = (format!("skep.dead.{}", subscriber.name()), printable(&shorten(why, 500)));
        let event = published.event.clone().with("subject", &topic).with("deadtopic", &published.topic);
        // A subscriber that fails on dead letters must not make more for ever.
        if published.depth <= self.call_depth {
            let dead_letter = Published::new(event.with("deadreason", &why), published.depth + 1);
            self.append(dead_letter.by(published.publisher.clone())).await?;
        }
        self.metrics.iter().for_each(|metrics| metrics.dead_letters.inc());
        tracing::warn!(
            "{} gave up on event {}, so that is now on {topic}: {why}",
            subscriber.key(),
            published.offset
        );
        Ok(())
    }
}

async fn give_to_sink(sink: &Sink, published: &Published) -> Result<(), Refusal> {
    let (mut headers, body) = cloudevent::to_http(&published.event, sink.mode);
    outbound::carry(Trace::in_event(&published.event.attributes).as_ref(), &mut headers);
    if let Some(variable) = &sink.key_env {
        let key = outbound::secret_header(&format!("Bearer {}", variable.read().map_err(Refusal::away)?));
        headers.insert(AUTHORIZATION, key.map_err(Refusal::away)?);
    }
    retry::post(sink.url.0.clone(), Reach::Private, headers, body).await
}
