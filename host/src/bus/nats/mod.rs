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
use crate::store::Result;
use crate::store::nats::{Cursor, Item, Link, Shelf, Stored, unavailable};

const IN_SUBJECTS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
/// Large events' pieces are in the stream too, so that its size limit counts them.
const PIECE: &str = "event-piece.data";
const READS_AT_ONCE: usize = 16;

pub struct NatsBus {
    log: Arc<Log>,
    appends: mpsc::Sender<Append>,
    feed: Arc<Feed>,
    _background: JoinSet<()>,
}

struct Log {
    shelf: Arc<Shelf>,
    settings: Topics,
    /// An offset less its position. It is the stream's time, so a new stream repeats no offset.
    base: u64,
    shares: Shares,
    tail: Tail,
}

impl NatsBus {
    pub async fn start(link: &Arc<Link>, settings: Topics) -> anyhow::Result<Arc<dyn Bus>> {
        let limits = Config {
            max_bytes: settings.max_size.0 as i64,
            max_age: settings.retention.0,
            ..Config::default()
        };
        let shelf = Shelf::open(link, "EVENTS", &["event", "event-piece"], limits).await?;
        let base = shelf.created_micros().unwrap_or(0);
        let tail = Tail::new(base + shelf.extent().await?.last + 1);
        let shares = Shares::new(shelf.clone(), settings.max_size.0);
        let log = Arc::new(Log { shelf, settings, base, shares, tail });
        let ((appends, queue), mut background) = (mpsc::channel(MAX_BATCH), JoinSet::new());
        background.spawn(log.clone().write(queue));
        background.spawn(log.clone().follow());
        let shared = log.clone();
        background.spawn(async move { shared.shares.keep_fair().await });
        Ok(Arc::new(Self { log, appends, feed: Arc::default(), _background: background }))
    }
}

impl Log {
    async fn write(self: Arc<Self>, mut queue: mpsc::Receiver<Append>) {
        let mut batch = Vec::new();
        while queue.recv_many(&mut batch, MAX_BATCH).await > 0 {
            self.shares.until_trimmed().await;
            let (mut items, mut replies) = (Vec::new(), Vec::new());
            for (published, reply) in batch.drain(..) {
                let topic = utf8_percent_encode(&published.topic, IN_SUBJECTS);
                let subject = self.shelf.link.subject(format_args!("event.{topic}"));
                match self.shelf.slim(item_of(subject, published), PIECE).await {
                    Ok(item) => {
                        items.push(item);
                        replies.push(reply);
                    }
                    Err(error) => drop(reply.send(Err(error))),
                }
            }
            for (reply, stored) in replies.into_iter().zip(self.append(&items).await) {
                // The event stands even if its publisher has gone.
                let _ = reply.send(stored.map(|position| self.base + position));
            }
        }
    }

    /// Sends all without waiting. One that nobody took is sent again only if the same goes for all
    /// after it, so that none overtakes another.
    async fn append(&self, items: &[Item]) -> Vec<Result<u64>> {
        let (mut sent, mut trouble) = (Vec::new(), self.shelf.link.check());
        for item in items {
            let sending = async { trouble.clone().map(|()| self.shelf.send(item))?.await }.await;
            trouble = sending.as_ref().map(drop).map_err(Clone::clone);
            sent.push(async move { self.shelf.stored(sending?).await });
        }
        let position = |stored| if let Stored::At(position) = stored { Some(position) } else { None };
        let mut stored: Vec<_> =
            join_all(sent).await.into_iter().map(|stored| stored.map(position)).collect();
        let untaken = stored.iter().rposition(|stored| *stored != Ok(None)).map_or(0, |last| last + 1);
        for (item, outcome) in items.iter().zip(&mut stored).skip(untaken) {
            *outcome = self.shelf.append(item).await.map(Some);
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
        let mut cursor = Cursor::new(&self.shelf, self.tail.end() - 1 - self.base, false);
        let mut woken = Instant::now();
        let mut woken_at = cursor.position;
        loop {
            let (mut next, mut events) = (self.base + cursor.position + 1, Vec::new());
            for item in cursor.next().await {
                let offset = self.base + item.position;
                let (is_next, event) =
                    (std::mem::replace(&mut next, offset + 1) == offset, self.event(item).await);
                match event {
                    Ok(event) if is_next => events.extend(event),
                    // What was missed is for each reader to get from the stream, or to report as a gap.
                    _ => {
                        self.tail.extend(&std::mem::take(&mut events), 0);
                        self.tail.skip_to(next);
                    }
                }
            }
            self.tail.extend(&events, 0);
            if woken.elapsed() >= CATCH_UP && woken_at != cursor.position {
                (woken, woken_at) = (Instant::now(), cursor.position);
                self.tail.wake_all();
            }
        }
    }

    /// `None` for a piece, or for what another program has put in the stream.
    async fn event(&self, item: Item) -> Result<Option<Arc<Published>>> {
        let whole = self.shelf.whole(item).await?.ok_or_else(|| unavailable("the event has expired"))?;
        Ok(self.published(whole))
    }

    fn published(&self, whole: Item) -> Option<Arc<Published>> {
        let published = event_of(whole).ok()?;
        Some(Arc::new(Published { offset: self.base + published.offset, ..published }))
    }

    async fn kept(&self) -> Result<Range<u64>> {
        let extent = self.shelf.extent().await?;
        Ok(self.base + extent.first..self.base + extent.last + 1)
    }

    async fn at(&self, offset: u64) -> Result<Option<Item>> {
        self.shelf.at(offset.saturating_sub(self.base)).await
    }

    async fn scan(&self, after: u64, filters: &Filters) -> Result<Scan> {
        let kept = self.kept().await?;
        let mut scan = Scan::starting(after, kept.start);
        let offsets = (scan.reached + 1..kept.end).take(Scan::MAX_LOOKED_AT);
        let mut items = stream::iter(offsets).map(|offset| self.at(offset)).buffered(READS_AT_ONCE).boxed();
        while let Some(item) = items.try_next().await? {
            let offset = scan.reached + 1;
            let is_wanted = |item: &Item| {
                event_of(item.clone()).is_ok_and(|it| filters.iter().any(|filter| filter.matches(&it.topic)))
            };
            let whole = match item {
                Some(item) if !is_wanted(&item) => Some(None),
                Some(item) => self.shelf.whole(item).await?.map(|item| self.published(item)),
                None => None,
            };
            match whole {
                Some(event) if !scan.take(offset, event.clone()) => break,
                Some(_) => {}
                // It has been deleted since the scan began.
                None if scan.advance_to(offset + 1) => {}
                None => break,
            }
        }
        if scan.reached <= after {
            // A new leader may be a moment behind.
            sleep(CATCH_UP / 50).await;
        }
        Ok(scan)
    }
}

#[async_trait]
impl Bus for NatsBus {
    async fn publish(&self, event: Published) -> Result<Receipt> {
        self.log.shelf.link.check()?;
        enqueue(&self.appends, event).await
    }

    fn origin(&self) -> u64 {
        self.log.base + 1
    }

    async fn event(&self, offset: u64) -> Result<Option<Arc<Published>>> {
        if let Some(recent) = self.log.tail.event(offset) {
            return Ok(Some(recent));
        }
        let Some(item) = self.log.at(offset).await? else { return Ok(None) };
        Ok(self.log.shelf.whole(item).await?.and_then(|whole| self.log.published(whole)))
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
            self.log.shelf.delete(offset - self.log.base).await?;
        }
        self.kept().await.map(drop)
    }

    fn feed(&self) -> &Arc<Feed> {
        &self.feed
    }
}
