//! One JetStream stream. Every read goes to its leader.
//!
//! Messages are deleted one by one, and never purged: a replica that replays a purge at start can
//! drop messages that the purge spared.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::bail;
use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::context::{PublishAckFuture, PublishErrorKind};
use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use async_nats::jetstream::response::Response;
use async_nats::jetstream::stream::{Config, Info, RawMessageError, RawMessageErrorKind, Stream};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::link::{START_WAIT, once};
use super::room::Room;
use super::setup::{self, NotReady};
use super::{Item, Link, unavailable};
use crate::error::StoreError;
use crate::store::Result;

const MIN_AGE: Duration = Duration::from_secs(1);
const DELETES_AT_ONCE: usize = 64;

pub struct NatsStream {
    pub link: Arc<Link>,
    pub(super) handle: Stream<()>,
    pub(super) name: String,
    /// Tells the stream from an earlier or later one of its name.
    pub(super) identity: String,
    pub(super) room: Room,
    /// The latest answer, and when it was asked for.
    extent: Mutex<(Instant, Result<Extent>)>,
}

#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub first: u64,
    pub last: u64,
}

pub enum Stored {
    At(u64),
    /// Its subject's last item is not the one that it expects.
    Refused,
    /// The stream has no leader just now.
    NotTaken,
}

impl NatsStream {
    /// Creates the stream `PREFIX_NAME` for the subjects under `roots`, or gives it `limits`.
    pub async fn open(
        link: &Arc<Link>,
        name: &str,
        roots: &[&str],
        limits: Config,
    ) -> anyhow::Result<Arc<Self>> {
        let wanted = Config {
            name: link.stream_name(name),
            subjects: roots.iter().map(|root| link.subject(format_args!("{root}.>"))).collect(),
            // It is not used, but may not be longer than `max_age`.
            duplicate_window: MIN_AGE,
            max_age: if limits.max_age.is_zero() { Duration::ZERO } else { limits.max_age.max(MIN_AGE) },
            ..limits
        };
        let began = Instant::now();
        let name = wanted.name.clone();
        loop {
            match setup::establish(link, wanted.clone()).await? {
                Ok(identity) => return Self::attach(link, &wanted, identity).await,
                Err(NotReady::NoRoom) => bail!(
                    "NATS has no room for the stream {name}\n  It sets a stream's size aside for each replica. \
                     Lower `topics.max_size` and `tasks.max_size` in skep.toml, or raise NATS's `max_file_store`."
                ),
                Err(NotReady::Other(why)) if began.elapsed() >= START_WAIT => bail!(
                    "can't open the stream {name}: {why}\n  Check that JetStream is on and has room, and that \
                     NATS has as many servers as `replicas` under [nats] in skep.toml, which is 3 if unset."
                ),
                Err(_) => sleep(Duration::from_millis(200)).await,
            }
        }
    }

    /// For a stream that exists.
    pub(super) async fn attach(
        link: &Arc<Link>,
        config: &Config,
        identity: String,
    ) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            link: link.clone(),
            handle: link.jetstream.get_stream_no_info(&config.name).await?,
            name: config.name.clone(),
            identity,
            room: Room::of(config.max_bytes),
            extent: Mutex::new((Instant::now(), Ok(Extent::default()))),
        }))
    }

    /// When the stream was made, in microseconds, if its id says so.
    pub fn created_micros(&self) -> Option<u64> {
        let nanos: u64 = self.identity.parse().ok()?;
        Some(nanos / 1000)
    }

    /// It is sent again only if nobody took it.
    pub async fn append(&self, item: &Item) -> Result<u64> {
        let is_in_doubt = AtomicBool::new(false);
        let attempt = || async {
            if is_in_doubt.swap(true, Relaxed) {
                return Ok(Err(unavailable("a write got no answer")));
            }
            Ok(match self.stored(self.send(item).await?).await {
                Ok(Stored::At(position)) => Ok(position),
                Ok(_) => {
                    is_in_doubt.store(false, Relaxed);
                    return Err(leaderless());
                }
                Err(error) => Err(error),
            })
        };
        self.link.retry(attempt).await?
    }

    /// Items are stored in the order in which these calls return.
    pub async fn send(&self, item: &Item) -> Result<PublishAckFuture> {
        self.room.take(item.body.len());
        let message = PublishMessage::build().headers(item.headers.clone()).payload(item.body.clone());
        self.link.jetstream.send_publish(item.subject.clone(), message).await.map_err(unavailable)
    }

    /// After an error, the item may be stored or not.
    pub async fn stored(&self, sent: PublishAckFuture) -> Result<Stored> {
        match sent.await {
            Ok(ack) => Ok(Stored::At(ack.sequence)),
            Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => Ok(Stored::Refused),
            Err(error) if error.kind() == PublishErrorKind::StreamNotFound => Ok(Stored::NotTaken),
            Err(error) => Err(unavailable(error)),
        }
    }

    pub(super) async fn latest(&self, subject: &str) -> Result<Option<Item>> {
        self.link.retry(|| async { found(self.handle.get_last_raw_message_by_subject(subject).await) }).await
    }

    pub async fn at(&self, position: u64) -> Result<Option<Item>> {
        self.link.retry(|| async { found(self.handle.get_raw_message(position).await) }).await
    }

    /// The first item after `position` whose subject matches.
    pub(super) async fn next_on(&self, subject: &str, position: u64) -> Result<Option<Item>> {
        let get = || self.handle.raw_message_builder().sequence(position + 1).next_by_subject(subject).send();
        self.link.retry(|| async { found(get().await) }).await
    }

    pub async fn delete_all(&self, positions: impl IntoIterator<Item = u64>) -> Result<()> {
        stream::iter(positions).map(Ok).try_for_each_concurrent(DELETES_AT_ONCE, |it| self.delete(it)).await
    }

    pub async fn delete(&self, position: u64) -> Result<()> {
        let subject = format!("STREAM.MSG.DELETE.{}", self.name);
        let request = json!({ "seq": position, "no_erase": true });
        let delete = || self.link.jetstream.request::<_, _, Response<IgnoredAny>>(subject.clone(), &request);
        let deleted = || async {
            match delete().await.map_err(unavailable)? {
                // Any other refusal means that it has gone already.
                Response::Err { error } if error.code() == 503 => Err(unavailable(error)),
                _ => Ok(()),
            }
        };
        self.link.retry(deleted).await
    }

    /// Unlike [`Self::extent`], it doesn't mind which format the stream is in.
    pub(super) async fn last_position(&self) -> Result<u64> {
        let info = self.link.retry(|| async { self.handle.get_info().await.map_err(unavailable) }).await?;
        Ok(info.state.last_sequence)
    }

    /// As it is at some moment after the call. Callers that come together share a request.
    pub async fn extent(&self) -> Result<Extent> {
        let called = Instant::now();
        let mut known = self.extent.lock().await;
        if known.0 <= called {
            *known = (Instant::now(), self.link.retry(|| self.probe()).await);
        }
        known.1.clone()
    }

    /// Whether new work may be stored. A stream that seems full is measured again first.
    pub(super) async fn check_room(&self) -> Result<()> {
        if self.room.check().is_err() {
            self.extent().await?;
        }
        self.room.check()
    }

    /// Asks once, even while NATS is held to be down.
    pub async fn probe(&self) -> Result<Extent> {
        let gone = || {
            unavailable(format_args!(
                "the stream {} has been deleted; restart skep to go on without it",
                self.name
            ))
        };
        let asked = self.link.jetstream.request(format!("STREAM.INFO.{}", self.name), &());
        let Info { config, state, cluster, .. } =
            match once(async { asked.await.map_err(unavailable) }).await? {
                Response::Ok(info) => info,
                Response::Err { error } if error.error_code() == ErrorCode::STREAM_NOT_FOUND => {
                    return Err(gone());
                }
                Response::Err { error } => return Err(unavailable(error)),
            };
        if config.description != Some(setup::description(&self.identity)) {
            return Err(gone());
        }
        // A replica answers if there is no leader, and may be behind.
        if config.num_replicas > 1
            && cluster.and_then(|cluster| cluster.leader).is_none_or(|it| it.is_empty())
        {
            return Err(leaderless());
        }
        self.room.measured(state.bytes);
        let last = state.last_sequence;
        Ok(Extent { first: if state.messages == 0 { last + 1 } else { state.first_sequence }, last })
    }
}

pub(super) fn leaderless() -> StoreError {
    unavailable("the stream has no leader")
}

fn found(got: Result<StreamMessage, RawMessageError>) -> Result<Option<Item>> {
    match got {
        Ok(StreamMessage { subject, sequence, headers, payload, time }) => Ok(Some(Item {
            subject: subject.to_string(),
            headers,
            body: payload,
            position: sequence,
            time: (time.unix_timestamp_nanos() / 1_000_000) as u64,
        })),
        Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
        Err(error) => Err(unavailable(error)),
    }
}
