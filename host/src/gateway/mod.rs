//! The front that every protocol calls. It decides what each caller may see and do, and hands the work
//! to the services behind it. It holds no task state.

mod agents;
mod deploy;
mod details;
mod operate;
mod tasks;
#[cfg(test)]
mod tests;
mod topics;
mod upkeep;
mod webhooks;
mod workers;

use std::path::PathBuf;
use std::sync::Arc;

pub use agents::Listed;
pub use deploy::Upload;
pub use tasks::ListOptions;
pub use topics::Subscription;
pub use workers::Poll;

use crate::access::{Permissions, Router};
use crate::bus::{Bus, LocalBus, Publisher};
use crate::config::{self, Auth, Settings};
use crate::delivery::Delivery;
use crate::directory::Directory;
use crate::error::{Error, Result};
use crate::executor;
use crate::large::Outgoing;
use crate::metrics::Metrics;
use crate::model::Caller;
use crate::store::{LocalStore, Store};
use crate::tasks::{Coordinator, Services, SingleNode, Tasks};
use crate::turn::Budget;

/// Where a gateway keeps things, and whom it shares them with.
pub struct Backend {
    pub store: Arc<dyn Store>,
    pub bus: Arc<dyn Bus>,
    pub directory: Arc<Directory>,
    pub coordinator: Arc<dyn Coordinator>,
}

pub struct Gateway {
    timing: config::Tasks,
    services: Services,
    bus: Arc<dyn Bus>,
    tasks: Arc<Tasks>,
    delivery: Delivery,
}

impl Backend {
    /// For a gateway that is in no cluster, with its agents in `folder`.
    pub async fn single_node(
        store: Arc<dyn LocalStore>,
        folder: PathBuf,
        settings: &Settings,
    ) -> Result<Self> {
        let bus = LocalBus::start(store.clone(), settings.topics).await?;
        let directory = Directory::new(folder, store.clone(), settings.cards.ttl.0);
        let coordinator = Arc::new(SingleNode { store: store.clone(), directory: directory.clone() });
        Ok(Self { store, bus, directory, coordinator })
    }
}

impl Gateway {
    pub fn open(settings: &Settings, backend: Backend, memory: Arc<Budget>) -> Result<Arc<Self>> {
        let Backend { store, bus, directory, coordinator } = backend;
        directory.set_configured(executor::configured(settings));
        let metrics = settings.metrics.unwrap_or(true).then(Metrics::new).transpose();
        let metrics = metrics.map_err(|error| Error::Invalid(error.to_string()))?.map(Arc::new);
        let services = Services {
            permissions: Permissions::default(),
            router: Router::new(directory.clone(), settings.routes.clone()),
            publisher: Publisher::new(bus.clone(), directory.changes(), metrics.clone()),
            directory,
            store,
            coordinator,
            outgoing: Outgoing::new(memory.clone()),
            memory,
            metrics,
        };
        services.permissions.set_sources(&settings.sources);
        let tasks = Tasks::new(settings, services.clone());
        let delivery = Delivery::new(settings, services.clone(), tasks.clone(), bus.clone());
        Ok(Arc::new(Self { timing: settings.tasks, services, bus, tasks, delivery }))
    }

    pub fn reload(&self, settings: &Settings) {
        self.services.router.set_routes(settings.routes.clone());
        self.services.permissions.set_sources(&settings.sources);
        self.tasks.reload(settings);
        self.delivery.reload(settings);
        self.services.directory.protect(&settings.files);
        // This also has the sources and the sinks follow their new settings.
        self.services.directory.set_configured(executor::configured(settings));
    }

    /// Where large responses wait for their readers.
    pub fn outgoing(&self) -> &Arc<Outgoing> {
        &self.services.outgoing
    }

    /// Until this is given a key or an issuer, every caller is an admin.
    pub fn set_auth(&self, auth: &Auth) {
        self.services.permissions.set(auth);
    }

    pub fn set_signers(&self, signers: Vec<Arc<str>>) {
        self.services.permissions.set_signers(signers);
    }

    /// Waits until the caller's key is revoked or its token expires.
    pub async fn until_revoked(&self, caller: &Caller) {
        let guard = self.services.permissions.guard(caller);
        let _ = guard.allowing(|_| Ok(()), std::future::pending::<()>()).await;
    }
}
