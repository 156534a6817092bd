//! Takes a cluster's streams from format 1 to format 2.
//!
//! Format 1 numbered the versions on each subject, and of two writes with the same number the first
//! counted. In format 2 a subject's last message counts, so the writes that came second are deleted.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use async_nats::jetstream::stream::Config;
use futures_util::StreamExt;
use tokio::time::{Instant, sleep, timeout};

use super::link::START_WAIT;
use super::setup::{self, Description, FORMAT};
use super::{Follower, Item, Link, NatsStream};

/// The header in which format 1 numbers a subject's versions.
pub const VERSION: &str = "Skep-Version";
/// Each running node sends a heartbeat every second.
const LISTENING_TIME: Duration = Duration::from_secs(3);

/// A node of format 1 stops taking work a few seconds after TASKS has changed, so that goes first.
const STREAMS: [&str; 5] = ["TASKS", "STATE", "KEYS", "PIECES", "EVENTS"];
const WITH_VERSIONS: [&str; 3] = ["TASKS", "STATE", "KEYS"];

/// Does nothing to a cluster that is new or up to date. It is safe to repeat, and for several nodes
/// to run at once.
pub async fn migrate(link: &Arc<Link>) -> anyhow::Result<()> {
    if old_streams(link).await?.is_empty() {
        return Ok(());
    }
    let mut heartbeats = link.client.subscribe(link.subject("nodes")).await?;
    let is_any_node_up = timeout(LISTENING_TIME, heartbeats.next()).await.is_ok();
    // The heartbeat may be that of a new node, which has migrated them meanwhile.
    let old = old_streams(link).await?;
    if is_any_node_up && !old.is_empty() {
        bail!(
            "an older skep is running on this NATS cluster, and can't share it with this one; nothing was changed\n  \
             Stop every node, and then start the new ones. The first to start migrates the data."
        );
    }
    for OldStream { name, config, identity } in old {
        let failed = || format!("can't migrate the stream {}; start skep again to go on", config.name);
        if WITH_VERSIONS.contains(&name) {
            let stream = NatsStream::attach(link, &config, identity.clone()).await.with_context(failed)?;
            delete_lost_writes(&stream).await.with_context(failed)?;
        }
        let migrated = Config { description: Some(setup::description(&identity)), ..config.clone() };
        link.jetstream.update_stream(migrated).await.with_context(failed)?;
        tracing::info!("migrated the stream {} to format {FORMAT}", config.name);
    }
    Ok(())
}

struct OldStream {
    name: &'static str,
    config: Config,
    identity: String,
}

async fn old_streams(link: &Link) -> anyhow::Result<Vec<OldStream>> {
    let mut old = Vec::new();
    for name in STREAMS {
        let Some(config) = config_of(link, &link.stream_name(name)).await? else { continue };
        if let Some(Description { format: 1, identity }) = Description::of(&config) {
            old.push(OldStream { name, identity: identity.into(), config: config.clone() });
        }
    }
    Ok(old)
}

async fn config_of(link: &Link, name: &str) -> anyhow::Result<Option<Config>> {
    let began = Instant::now();
    loop {
        match setup::look_up(link, name).await {
            Ok(stream) => return Ok(stream.map(|stream| stream.config)),
            Err(why) if began.elapsed() >= START_WAIT => bail!(
                "can't open the stream {name}: {why}\n  Check that JetStream is on, and that most of NATS's servers are up."
            ),
            Err(_) => sleep(Duration::from_millis(200)).await,
        }
    }
}

async fn delete_lost_writes(stream: &Arc<NatsStream>) -> anyhow::Result<()> {
    let everything = stream.link.subject('>');
    let mut follower = Follower::new(stream, 0, true);
    let mut versions = HashMap::new();
    let last = stream.last_position().await?;
    while stream.next_on(&everything, follower.position).await?.is_some_and(|next| next.position <= last) {
        let mut lost = Vec::new();
        for item in follower.next().await {
            // One with no number is a subject's only version, or was written in format 2.
            let Some(version) = version_of(&item) else {
                versions.entry(item.subject).or_insert(1);
                continue;
            };
            let counting = versions.entry(item.subject).or_insert(0);
            if version <= *counting {
                lost.push(item.position);
            }
            *counting = version.max(*counting);
        }
        stream.delete_all(lost).await?;
    }
    Ok(())
}

fn version_of(item: &Item) -> Option<u64> {
    item.header(VERSION)?.parse().ok()
}
