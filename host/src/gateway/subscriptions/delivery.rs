//! Gives one event to one subscriber, until that works or the event is a dead letter.

use std::sync::Arc;

use hyper::header::AUTHORIZATION;
use tokio::time::sleep;
use wildmatch::WildMatch;

use super::Subscriber;
use crate::config::Sink;
use crate::gateway::live::Order;
use crate::gateway::{Error, Gateway, Submission, retry};
use crate::model::text::{printable, shorten};
use crate::model::{Caller, Json, Published, State, Trace};
use crate::outbound::{self, OutboundError, Reach};
use crate::wire::{Input, cloudevent, state_name};

/// A subscriber that is away is looked for at the pause of this many failures, at the slowest.
const MAX_WAITS: usize = 5;

enum Miss {
    /// The subscriber never had the event, so no try is used.
    Away(String),
    Failed(String),
}

impl From<Error> for Miss {
    fn from(error: Error) -> Self {
        match error {
            Error::Busy(_) | Error::Stopping | Error::Store(_) | Error::UnknownAgent(_) => {
                Self::Away(error.to_string())
            }
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl Gateway {
    pub(super) async fn deliver(
        self: Arc<Self>,
        subscriber: Subscriber,
        event: Arc<Published>,
    ) -> Arc<Published> {
        let (mut failures, mut waits) = (0, 0);
        loop {
            let policy = self.rules.load().retry;
            match self.give(&subscriber, &event, failures).await {
                Ok(()) => return event,
                Err(Miss::Away(why)) => {
                    waits += 1;
                    if waits == 1 && !self.is_stopping() {
                        tracing::warn!(
                            "{} is away, and its events wait: {}",
                            subscriber.key(),
                            printable(&why)
                        );
                    }
                    sleep(policy.pause_after(waits.min(MAX_WAITS))).await;
                }
                Err(Miss::Failed(why)) => {
                    failures += 1;
                    if failures >= policy.tries && self.bury(&subscriber, &event, &why).await.is_ok() {
                        return event;
                    }
                    sleep(policy.pause_after(failures)).await;
                }
            }
        }
    }

    async fn give(
        self: &Arc<Self>,
        subscriber: &Subscriber,
        event: &Published,
        failures: usize,
    ) -> Result<(), Miss> {
        // A node that was paused must not go on where another has taken over.
        if !self.still_holds(&subscriber.key()).await? {
            return Err(Miss::Away("another node reads for it".into()));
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
    ) -> Result<(), Miss> {
        let caller =
            Caller { agents: vec![WildMatch::new(name)], ..Caller::named(format!("agent:{name}").into()) };
        // A publisher chooses no task to answer, and no conversation of the subscriber's.
        let input = Input {
            task_id: None,
            context_id: None,
            parent_id: None,
            ..Input::of_event(&published.event).map_err(Miss::Failed)?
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
        // The node that takes over finds the tasks that were made since the place was last stored.
        submission.idempotency_key = (self.peers.is_some() && published.offset > 0)
            .then(|| format!("\n{}/{failures}", published.offset));
        let watch = self.submit(&caller, submission).await?;
        let record = watch.settled().await?;
        // Nobody is there to answer a question.
        watch.task.order(Order::Cancel);
        match (record.summary.state, &record.summary.failure) {
            (State::Completed, _) => Ok(()),
            _ if self.is_stopping() => Err(Error::Stopping.into()),
            (_, Some(failure)) => Err(Miss::Failed(failure.text.clone())),
            (state, None) => Err(Miss::Failed(format!("its task was {}", state_name(state)))),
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
            "{} failed on event {} at every try, so that is now on {topic}: {why}",
            subscriber.key(),
            published.offset
        );
        Ok(())
    }
}

async fn give_to_sink(sink: &Sink, published: &Published) -> Result<(), Miss> {
    let (mut headers, body) = cloudevent::to_http(&published.event, sink.mode);
    outbound::carry(Trace::in_event(&published.event.attributes).as_ref(), &mut headers);
    if let Some(variable) = &sink.key_env {
        let key = outbound::secret_header(&format!("Bearer {}", variable.read().map_err(Miss::Away)?));
        headers.insert(AUTHORIZATION, key.map_err(|error| Miss::Away(error.to_string()))?);
    }
    retry::post(sink.url.0.clone(), Reach::Private, headers, body).await.map_err(|error| match error {
        OutboundError::Unreachable(_) | OutboundError::OutOfReach(_) => Miss::Away(error.to_string()),
        _ => Miss::Failed(error.to_string()),
    })
}
