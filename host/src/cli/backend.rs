//! Opens the store that the settings name, with the bus and the coordinator that go with it.

use std::net::SocketAddr;

use anyhow::bail;

use super::home::Home;
use crate::bus::NatsBus;
use crate::cluster::Cluster;
use crate::config::{Servers, Settings, Size, StoreKind, Topics};
use crate::directory::Directory;
use crate::gateway::Backend;
use crate::model::TaskId;
use crate::store::nats::{self, Link, NatsStore, Sizes};
use crate::store::{self, Retention};

pub struct Opened {
    pub backend: Backend,
    /// The same on every node that shares the backend, and on no other gateway.
    pub identity: String,
}

/// Refuses settings that the store can't honour.
pub fn check(kind: &StoreKind, settings: &Settings) -> anyhow::Result<()> {
    match (kind, settings.fsync) {
        (StoreKind::Memory, Some(true)) => {
            bail!("`fsync` can't hold with the memory store; use --store sqlite")
        }
        (StoreKind::Nats(_), Some(true)) => bail!(
            "`fsync` can't hold with NATS, whose servers decide that; remove it, and give each server `sync_interval: always`"
        ),
        _ => Ok(()),
    }
}

/// It may lower limits in `settings`, to what the store has room for.
pub async fn open(
    kind: StoreKind,
    home: &Home,
    settings: &mut Settings,
    address: SocketAddr,
) -> anyhow::Result<Opened> {
    check(&kind, settings)?;
    let store = match kind {
        StoreKind::Sqlite => {
            store::on_disk(&home.data(settings).join("skep.db"), &settings.tasks, settings.syncs())?
        }
        StoreKind::Memory => store::in_memory(&settings.tasks),
        StoreKind::Nats(servers) => return open_cluster(&servers, home, settings, address).await,
    };
    let backend = Backend::single_node(store, home.agents(settings), settings).await?;
    Ok(Opened { backend, identity: TaskId::generate().to_string() })
}

async fn open_cluster(
    servers: &Servers,
    home: &Home,
    settings: &mut Settings,
    address: SocketAddr,
) -> anyhow::Result<Opened> {
    let link = Link::connect(servers, &settings.nats).await?;
    let sizes = Sizes::fitting(&link, Retention::durable(&settings.tasks), settings.topics.max_size).await?;
    settings.limits.queued_size = sizes.queued_size(settings.limits.queued_size);
    nats::migrate(&link).await?;
    let data = home.data(settings);
    let topics = Topics { max_size: Size(sizes.events), ..settings.topics };
    let (store, bus) =
        tokio::try_join!(NatsStore::open(link.clone(), &data, &sizes), NatsBus::start(&link, topics))?;

    let directory = Directory::new(home.agents(settings), store.clone(), settings.cards.ttl.0);
    let name = format!("{}:{}", sysinfo::System::host_name().unwrap_or_default(), address.port());
    let coordinator = Cluster::new(name, store.clone(), directory.clone(), bus.feed().clone());
    let identity = store.identity().to_owned();
    Ok(Opened { backend: Backend { store, bus, directory, coordinator }, identity })
}
