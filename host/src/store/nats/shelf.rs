//! One JetStream stream. Every read goes to its leader.
//!
//! Nothing is purged. With nats-server 2.9, a replica that replays a purge at start drops all that
//! was stored before it, whatever the purge spared.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::bail;
use async_nats::jetstream::context::{GetStreamErrorKind, PublishAckFuture, PublishErrorKind};
use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use async_nats::jetstream::response::Response;
use async_nats::jetstream::stream::{Config, Info, RawMessageError, RawMessageErrorKind, Stream};
use async_nats::jetstream::{self, ErrorCode};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::link::{START_WAIT, once};
use super::room::Room;
use super::{Item, Link, unavailable};

use crate::store::{Result, StoreError};

/// The version of the stored format. It begins each stream's description, and an id follows.
const FORMAT: &str = "skep format 1, ";
/// The description of a stream that has been created and has no id yet.
const UNNAMED: &str = "skep format 1, new";
const MIN_AGE: Duration = Duration::from_secs(1);
/// NATS looks at each item in between, so this is not larger than it must be.
const LEADER_LAG: u64 = 256;
const DELETES_AT_ONCE: usize = 64;

pub struct Shelf {
    pub link: Arc<Link>,
    pub(super) stream: Stream<()>,
    pub(super) name: String,
    /// Tells the stream from an earlier or later one of its name.
    pub(super) identity: String,
    pub(super) room: Room,
    /// The highest position that is known to be stored.
    seen: AtomicU64,
    /// The latest answer, and when it was asked for.
    extent: Mutex<(Instant, Result<Extent>)>,
}

#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub first: u64,
    pub last: u64,
    pub count: u64,
}

pub enum Stored {
    At(u64),
    /// Its subject's last item is not the one that it expects.
    Refused,
    /// The stream has no leader just now.
    NotTaken,
}

impl Shelf {
    /// Creates the stream `PREFIX_NAME` for the subjects under `roots`, or gives it `limits`.
    pub async fn open(
        link: &Arc<Link>,
        name: &str,
        roots: &[&str],
        limits: Config,
    ) -> anyhow::Result<Arc<Self>> {
        let wanted = Config {
            name: format!("{}_{name}", link.settings.prefix.to_uppercase()),
            subjects: roots.iter().map(|root| link.subject(format_args!("{root}.>"))).collect(),
            // It is not used, but may not be longer than `max_age`.
            duplicate_window: MIN_AGE,
            max_age: if limits.max_age.is_zero() { Duration::ZERO } else { limits.max_age.max(MIN_AGE) },
            ..limits
        };
        let (began, name) = (Instant::now(), wanted.name.clone());
        loop {
            match establish(link, wanted.clone()).await? {
                Ok(identity) => {
                    let stream = link.jetstream.get_stream_no_info(&name).await?;
                    let extent = Mutex::new((began, Ok(Extent::default())));
                    return Ok(Arc::new(Self {
                        link: link.clone(),
                        stream,
                        name,
                        identity,
                        room: Room::of(wanted.max_bytes),
                        seen: 0.into(),
                        extent,
                    }));
                }
                Err(why) if why.contains("insufficient storage") => bail!(
                    "NATS has no room for the stream {name}\n  It sets a stream's size aside for each replica. \
                     Lower `topics.max_size` and `tasks.max_size` in skep.toml, or raise NATS's `max_file_store`."
                ),
                Err(why) if began.elapsed() >= START_WAIT => bail!(
                    "can't open the stream {name}: {why}\n  Check that JetStream is on and has room, and that \
                     NATS has as many servers as `replicas` under [nats] in skep.toml, which is 3 if unset."
                ),
                Err(_) => sleep(Duration::from_millis(200)).await,
            }
        }
    }

    /// When the stream was made, in microseconds, if its id says so.
    pub fn created_micros(&self) -> Option<u64> {
        let nanos: u64 = self.identity.strip_prefix(FORMAT)?.parse().ok()?;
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
        self.link.persist(attempt).await?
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
            Ok(ack) => Ok(Stored::At(self.saw(ack.sequence))),
            Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => Ok(Stored::Refused),
            Err(error) if error.kind() == PublishErrorKind::StreamNotFound => Ok(Stored::NotTaken),
            Err(error) => Err(unavailable(error)),
        }
    }

    pub(super) async fn latest(&self, subject: &str) -> Result<Option<Item>> {
        self.link
            .persist(|| async { found(self.stream.get_last_raw_message_by_subject(subject).await) })
            .await
    }

    pub async fn at(&self, position: u64) -> Result<Option<Item>> {
        self.link.persist(|| async { found(self.stream.get_raw_message(position).await) }).await
    }

    /// The first item after `position` whose subject matches.
    pub(super) async fn next_on(&self, subject: &str, position: u64) -> Result<Option<Item>> {
        let get = || self.stream.raw_message_builder().sequence(position + 1).next_by_subject(subject).send();
        self.link.persist(|| async { found(get().await) }).await
    }

    fn saw(&self, position: u64) -> u64 {
        self.seen.fetch_max(position, Relaxed);
        position
    }

    /// A position that any leader has passed, though a new one may be a little behind the last.
    pub(super) fn floor(&self) -> u64 {
        self.seen.load(Relaxed).saturating_sub(LEADER_LAG)
    }

    pub async fn delete_all(&self, positions: impl IntoIterator<Item = u64>) -> Result<()> {
        stream::iter(positions).map(Ok).try_for_each_concurrent(DELETES_AT_ONCE, |it| self.delete(it)).await
    }

    pub async fn delete(&self, position: u64) -> Result<()> {
        let (subject, request) =
            (format!("STREAM.MSG.DELETE.{}", self.name), json!({ "seq": position, "no_erase": true }));
        let delete = || self.link.jetstream.request::<_, _, Response<IgnoredAny>>(subject.clone(), &request);
        let deleted = || async {
            match delete().await.map_err(unavailable)? {
                // Any other refusal means that it has gone already.
                Response::Err { error } if error.code() == 503 => Err(unavailable(error)),
                _ => Ok(()),
            }
        };
        self.link.persist(deleted).await
    }

    /// As it is at some moment after the call. Callers that come together share a request.
    pub async fn extent(&self) -> Result<Extent> {
        let called = Instant::now();
        let mut known = self.extent.lock().await;
        if known.0 <= called {
            *known = (Instant::now(), self.link.persist(|| self.probe()).await);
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
        if config.description.as_ref() != Some(&self.identity) {
            return Err(gone());
        }
        // A replica answers if there is no leader, and may be behind.
        if config.num_replicas > 1
            && cluster.and_then(|cluster| cluster.leader).is_none_or(|it| it.is_empty())
        {
            return Err(leaderless());
        }
        self.room.measured(state.bytes);
        let last = self.saw(state.last_sequence);
        Ok(Extent {
            first: if state.messages == 0 { last + 1 } else { state.first_sequence },
            last,
            count: state.messages,
        })
    }
}

fn leaderless() -> StoreError {
    unavailable("the stream has no leader")
}

/// Gives the stream's identity. The inner error may pass.
///
/// Nodes that start together all get here, and NATS lets each one's request through. So they must
/// all ask for the same: first for a stream with no id, and then for the id that its age gives it.
async fn establish(link: &Link, mut wanted: Config) -> anyhow::Result<Result<String, String>> {
    let is_missing = |error: &jetstream::Error| error.error_code() == ErrorCode::STREAM_NOT_FOUND;
    let stream = match link.jetstream.get_stream(&wanted.name).await {
        Err(error) if matches!(error.kind(), GetStreamErrorKind::JetStream(error) if is_missing(&error)) => {
            wanted.num_replicas = link.replicas();
            if wanted.num_replicas > 1 && link.client.server_info().cluster.is_none() {
                bail!(
                    "`replicas` under [nats] is {}, but this NATS server is not in a cluster",
                    wanted.num_replicas
                );
            }
            wanted.description = Some(UNNAMED.into());
            link.jetstream.create_stream(wanted.clone()).await.map_err(|error| error.to_string())
        }
        found => found.map_err(|error| error.to_string()),
    };
    let Info { config: present, created, .. } = match stream {
        Ok(stream) => stream.cached_info().clone(),
        Err(why) => return Ok(Err(why)),
    };
    let name = &wanted.name;
    let is_new = present.description.as_deref() == Some(UNNAMED);
    let identity = match present.description.as_deref().unwrap_or_default() {
        // While NATS is still making a stream, it gives no time for it.
        UNNAMED if created.unix_timestamp() <= 0 => return Ok(Err("it is being created".into())),
        UNNAMED => format!("{FORMAT}{}", created.unix_timestamp_nanos()),
        named => named.to_owned(),
    };
    if identity.starts_with("skep format ") && !identity.starts_with(FORMAT) {
        bail!("a newer skep wrote the stream {name}; it was left untouched. Upgrade skep.");
    } else if !identity.starts_with(FORMAT) {
        bail!(
            "the stream {name} belongs to another program; choose another `prefix` under [nats] in skep.toml"
        );
    }
    let changed = Config {
        num_replicas: link.settings.replicas.unwrap_or(present.num_replicas),
        max_bytes: if wanted.max_bytes > 0 { wanted.max_bytes } else { present.max_bytes },
        discard: if wanted.max_bytes > 0 { wanted.discard } else { present.discard },
        max_age: wanted.max_age,
        description: Some(identity.clone()),
        ..present.clone()
    };
    if changed != present
        && let Err(error) = link.jetstream.update_stream(changed).await
    {
        return Ok(Err(error.to_string()));
    }
    // Another node's request may still be on its way, so a new id is read back before it is relied on.
    Ok(if is_new { Err("it is being created".into()) } else { Ok(identity) })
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
