//! Reads a stream in order, and misses nothing. Its consumer takes no acknowledgements: if the
//! consumer skips a number or falls silent, a new one goes on from the last item that came.

use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::Message;
use async_nats::jetstream::consumer::pull::{Batch, Config};
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, PullConsumer};
use futures_util::{FutureExt, StreamExt};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::link::{OPERATION_TIMEOUT, once};
use super::{Extent, Item, NatsStream, unavailable};
use crate::store::Result;

const PULL_ITEMS: usize = 2048;
const PULL_SIZE: usize = 16 << 20;
const PULL_TIME: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(200);

pub struct Follower {
    stream: Arc<NatsStream>,
    headers_only: bool,
    /// Of the last item that came.
    pub position: u64,
    /// With how many items it has given.
    consumer: Option<(PullConsumer, u64)>,
    /// With how many items the consumer had given when it began.
    pull: Option<(Batch, u64)>,
}

impl Follower {
    pub fn new(stream: &Arc<NatsStream>, position: u64, headers_only: bool) -> Self {
        Self { stream: stream.clone(), headers_only, position, consumer: None, pull: None }
    }

    /// The items that have come. None come if the stream was quiet for a second.
    pub async fn next(&mut self) -> Vec<Item> {
        loop {
            let mut items = Vec::new();
            match self.read(&mut items).await {
                Ok(()) => return items,
                Err(error) => tracing::debug!("reading {} anew: {error}", self.stream.name),
            }
            self.consumer = None;
            self.pull = None;
            if !items.is_empty() {
                return items;
            }
            sleep(RETRY).await;
        }
    }

    async fn read(&mut self, items: &mut Vec<Item>) -> Result<()> {
        let (consumer, given) = match &mut self.consumer {
            Some(open) => open,
            closed => closed.insert((create(&self.stream, self.position, self.headers_only).await?, 0)),
        };
        let (pull, given_before) = match &mut self.pull {
            Some(pull) => pull,
            ended => {
                let request =
                    consumer.batch().max_messages(PULL_ITEMS).max_bytes(PULL_SIZE).expires(PULL_TIME);
                let pull = once(async { request.messages().await.map_err(unavailable) }).await?;
                ended.insert((pull, *given))
            }
        };
        let mut ready = Some(timeout(PULL_TIME * 2, pull.next()).await.map_err(unavailable)?);
        while let Some(next) = ready {
            match next {
                Some(Ok(message)) => {
                    *given += 1;
                    let item = item_of(message, *given)?;
                    // A consumer on a replica that is behind starts earlier than it was asked to.
                    if item.position > self.position {
                        self.position = item.position;
                        items.push(item);
                    }
                }
                // A pull that has reached its size also ends with an error. If the consumer is at
                // fault, the next pull gives nothing before it fails.
                Some(Err(error)) if given == given_before => return Err(unavailable(error)),
                _ => {
                    self.pull = None;
                    break;
                }
            }
            ready = pull.next().now_or_never();
        }
        Ok(())
    }
}

async fn create(stream: &NatsStream, after: u64, headers_only: bool) -> Result<PullConsumer> {
    stream.link.check()?;
    let config = Config {
        deliver_policy: DeliverPolicy::ByStartSequence { start_sequence: after + 1 },
        ack_policy: AckPolicy::None,
        headers_only,
        inactive_threshold: Duration::from_secs(30),
        num_replicas: 1,
        memory_storage: true,
        ..Config::default()
    };
    once(async { stream.handle.create_consumer(config).await.map_err(unavailable) }).await
}

fn item_of(message: Message, number: u64) -> Result<Item> {
    let info = message.info().map_err(unavailable)?;
    if info.consumer_sequence != number {
        return Err(unavailable("a message was lost on the way"));
    }
    let position = info.stream_sequence;
    let time = (info.published.unix_timestamp_nanos() / 1_000_000) as u64;
    let async_nats::Message { subject, payload, headers, .. } = message.message;
    Ok(Item {
        subject: subject.to_string(),
        headers: headers.unwrap_or_default(),
        body: payload,
        position,
        time,
    })
}

impl NatsStream {
    /// Waits until a copy, which has come as far as `position` says, has all that is stored now.
    pub(super) async fn until_copied(&self, position: &watch::Sender<u64>) -> Result<Extent> {
        let extent = self.extent().await?;
        let began = Instant::now();
        let mut copied = position.subscribe();
        while timeout(RETRY, copied.wait_for(|copied| *copied >= extent.last)).await.is_err() {
            let reached = *position.borrow();
            // The last items may have been deleted.
            if self
                .next_on(&self.link.subject('>'), reached)
                .await?
                .is_none_or(|next| next.position > extent.last)
            {
                advance(position, extent.last);
            } else if began.elapsed() > OPERATION_TIMEOUT {
                return Err(unavailable(format_args!("this gateway is still reading {}", self.name)));
            }
        }
        Ok(extent)
    }
}

pub(super) fn advance(position: &watch::Sender<u64>, to: u64) {
    position.send_modify(|position| *position = to.max(*position));
}
