//! The bus of a cluster: one stream, in which an event's position gives its offset. Each node follows
//! the stream once, however many readers it has.

mod message;
mod shares;

use std::ops::Range;
use std::sync::Arc;

use async_nats::jetstream::stream::Config;
use async_trait::async_trait;
use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

pub use message::{event_of, item_of};

use self::shares::Shares;
use super::tail::{CATCH_UP, Tail};
use super::{Append, Bus, Feed, Filters, MAX_BATCH, Receipt, Scan, enqueue};
use crate::config::Topics;
use crate::model::Published;
use crate::store::nats::{Follower, Item, Link, NatsStream, Stored, unavailable};
use crate::store::{Result, SharedReads};

const IN_SUBJECTS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
/// Large events' pieces are in the stream too, so that its size limit counts them.
const PIECE: &str = "event-piece.data";
const CONCURRENT_READS: usize = 16;

pub struct NatsBus {
    log: Arc<Log>,
    appends: mpsc::Sender<Vec<Append>>,
    feed: Arc<Feed>,
    _background: JoinSet<()>,
}

struct Log {
    stream: Arc<NatsStream>,
    settings: Topics,
    /// Added to a position in the stream to give an offset. It is the stream's creation time in
    /// microseconds, so that a recreated stream repeats no offset.
    base: u64,
    shares: Shares,
    tail: Tail,
    /// By their positions in the stream.
    large_events: SharedReads<u64, Published>,
}

/// What a scan finds at one offset.
enum Found {
    Event(Arc<Published>),
    /// An event that matches no filter, or an item that is no event.
    Unwanted,
    /// It has been deleted since the scan began.
    Deleted,
}

impl NatsBus {
    pub async fn start(link: &Arc<Link>, settings: Topics) -> anyhow::Result<Arc<dyn Bus>> {
        let limits = Config {
            max_bytes: settings.max_size.0 as i64,
            max_age: settings.retention.0,
            ..Config::default()
        };
        let stream = NatsStream::open(link, "EVENTS", &["event", "event-piece"], limits).await?;
        let base = stream.created_micros().unwrap_or(0);
        let tail = Tail::new(base + stream.extent().await?.last + 1);
        let shares = Shares::new(stream.clone(), settings.max_size.0);
        let log =
            Arc::new(Log { stream, settings, base, shares, tail, large_events: SharedReads::default() });
        let (appends, queue) = mpsc::channel(MAX_BATCH);
        let mut background = JoinSet::new();
        background.spawn(log.clone().write(queue));
        background.spawn(log.clone().follow());
        let shared = log.clone();
        background.spawn(async move { shared.shares.run_trimmer().await });
        Ok(Arc::new(Self { log, appends, feed: Arc::default(), _background: background }))
    }
}

impl Log {
    async fn write(self: Arc<Self>, mut queue: mpsc::Receiver<Vec<Append>>) {
        let mut batch = Vec::new();
        while queue.recv_many(&mut batch, MAX_BATCH).await > 0 {
            self.shares.until_trimmed().await;
            let mut items = Vec::new();
            let mut replies = Vec::new();
            for (published, reply) in batch.drain(..).flatten() {
                let topic = utf8_percent_encode(&published.topic, IN_SUBJECTS);
                let subject = self.stream.link.subject(format_args!("event.{topic}"));
                match self.stream.chunk(item_of(subject, published), PIECE).await {
                    Ok(item) => {
                        items.push(item);
                        replies.push(reply);
                    }
                    Err(error) => {
                        let _ = reply.send(Err(error));
                    }
                }
            }
            for (reply, stored) in replies.into_iter().zip(self.append(&items).await) {
                // The event stands even if its publisher has gone.
                let _ = reply.send(stored.map(|position| self.base + position));
            }
        }
    }

    /// Sends all the items before it awaits their acks. An item that the stream didn't take is retried
    /// only if it took none of the later ones either, so that the order is preserved.
    async fn append(&self, items: &[Item]) -> Vec<Result<u64>> {
        let mut acks = Vec::new();
        // After an error, the remaining items fail with it and are not sent.
        let mut last_error = self.stream.link.check().err();
        for item in items {
            let sent = match last_error.clone() {
                Some(error) => Err(error),
                None => self.stream.send(item).await,
            };
            last_error = sent.as_ref().err().cloned();
            acks.push(async move { self.stream.stored(sent?).await });
        }
        let position = |stored| if let Stored::At(position) = stored { Some(position) } else { None };
        let mut stored: Vec<_> =
            join_all(acks).await.into_iter().map(|stored| stored.map(position)).collect();
        let first_to_retry = stored.iter().rposition(|stored| *stored != Ok(None)).map_or(0, |last| last + 1);
        for (item, outcome) in items.iter().zip(&mut stored).skip(first_to_retry) {
            *outcome = self.stream.append(item).await.map(Some);
            if outcome.is_err() {
                break;
            }
        }
        stored
            .into_iter()
            .map(|stored| stored?.ok_or_else(|| unavailable("the stream has no leader")))
            .collect()
    }

    async fn follow(self: Arc<Self>) {
        let mut follower = Follower::new(&self.stream, self.tail.end() - 1 - self.base, false);
        let mut last_wake_time = Instant::now();
        let mut last_wake_position = follower.position;
        loop {
            let mut next = self.base + follower.position + 1;
            let mut events = Vec::new();
            for item in follower.next().await {
                let offset = self.base + item.position;
                let is_next = offset == next;
                next = offset + 1;
                match self.event(item).await {
                    Ok(event) if is_next => events.extend(event),
                    // Events were missed. Each reader fetches them from the stream, or reports a gap.
                    _ => {
                        self.tail.extend(&std::mem::take(&mut events), 0);
                        self.tail.skip_to(next);
                    }
                }
            }
            self.tail.extend(&events, 0);
            if last_wake_time.elapsed() >= CATCH_UP && last_wake_position != follower.position {
                last_wake_time = Instant::now();
                last_wake_position = follower.position;
                self.tail.wake_all();
            }
        }
    }

    /// `None` for a piece, or for what another program has put in the stream.
    async fn event(&self, item: Item) -> Result<Option<Arc<Published>>> {
        let reassembled =
            self.stream.reassemble(item).await?.ok_or_else(|| unavailable("the event has expired"))?;
        Ok(self.published(reassembled))
    }

    fn published(&self, reassembled: Item) -> Option<Arc<Published>> {
        let published = event_of(reassembled).ok()?;
        Some(Arc::new(Published { offset: self.base + published.offset, ..published }))
    }

    async fn kept(&self) -> Result<Range<u64>> {
        let extent = self.stream.extent().await?;
        Ok(self.base + extent.first..self.base + extent.last + 1)
    }

    async fn at(&self, offset: u64) -> Result<Option<Item>> {
        self.stream.at(offset.saturating_sub(self.base)).await
    }

    async fn examine(&self, item: Item, filters: &Filters) -> Result<Found> {
        let is_wanted = |event: &Published| filters.iter().any(|filter| filter.matches(&event.topic));
        let Some(head) = event_of(item.clone()).ok().filter(is_wanted) else { return Ok(Found::Unwanted) };
        let read = async { Ok(self.stream.reassemble(item).await?.and_then(|whole| self.published(whole))) };
        let event: Result<_> = self.large_events.get(head.offset, read).await;
        Ok(event?.map_or(Found::Deleted, Found::Event))
    }

    async fn scan(&self, after: u64, filters: &Filters) -> Result<Scan> {
        let kept = self.kept().await?;
        let mut scan = Scan::starting(after, kept.start);
        let offsets = (scan.reached + 1..kept.end).take(Scan::MAX_SCANNED);
        let mut items =
            stream::iter(offsets).map(|offset| self.at(offset)).buffered(CONCURRENT_READS).boxed();
        while let Some(item) = items.try_next().await? {
            let offset = scan.reached + 1;
            let found = match item {
                Some(item) => self.examine(item, filters).await?,
                None => Found::Deleted,
            };
            let can_continue = match found {
                Found::Event(event) => scan.take(offset, Some(event)),
                Found::Unwanted => scan.take(offset, None),
                Found::Deleted => scan.advance_to(offset + 1),
            };
            if !can_continue {
                break;
            }
        }
        if scan.reached <= after {
            // No progress: a new leader may be a moment behind, so wait before the reader tries again.
            sleep(CATCH_UP / 50).await;
        }
        Ok(scan)
    }
}

#[async_trait]
impl Bus for NatsBus {
    async fn publish_all(&self, events: Vec<Published>) -> Result<Vec<Receipt>> {
        self.log.stream.link.check()?;
        enqueue(&self.appends, events).await
    }

    fn origin(&self) -> u64 {
        self.log.base + 1
    }

    async fn event(&self, offset: u64) -> Result<Option<Arc<Published>>> {
        if let Some(recent) = self.log.tail.event(offset) {
            return Ok(Some(recent));
        }
        let Some(item) = self.log.at(offset).await? else { return Ok(None) };
        Ok(self.log.stream.reassemble(item).await?.and_then(|reassembled| self.log.published(reassembled)))
    }

    async fn kept(&self) -> Result<Range<u64>> {
        let kept = self.log.kept().await?;
        self.log.tail.extend(&[], kept.start.min(self.log.tail.end()));
        Ok(kept)
    }

    async fn read(&self, after: u64, filters: &Filters) -> Result<Scan> {
        match self.log.tail.read(after, filters).await {
            Ok(scan) => Ok(scan),
            Err(after) => self.log.scan(after, filters).await,
        }
    }

    /// NATS expires events by itself, so this seldom finds any.
    async fn sweep(&self, now: u64) -> Result<()> {
        let cutoff = self.log.settings.cutoff(now);
        for offset in self.kept().await? {
            if self.log.at(offset).await?.is_some_and(|item| item.time >= cutoff) {
                break;
            }
            self.log.stream.delete(offset - self.log.base).await?;
        }
        self.kept().await.map(drop)
    }

    fn feed(&self) -> &Arc<Feed> {
        &self.feed
    }
}
