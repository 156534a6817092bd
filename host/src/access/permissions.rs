//! What each caller may do now, for work that outlasts the request that began it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::config::{Auth, Source};
use crate::error::{Error, Result};
use crate::model::{Caller, Principal, now_millis};

#[derive(Clone, Default)]
pub struct Permissions(watch::Sender<Table>);

#[derive(Default)]
struct Table {
    /// Until auth comes on, everyone is an admin. It never goes off again.
    is_on: bool,
    /// By id.
    keys: HashMap<Arc<str>, Arc<Caller>>,
    /// The permissions of tokens that match no grant, followed by those of each grant.
    tokens: Vec<Arc<Caller>>,
    /// The issuer's signing keys, as in [`Caller::signer`].
    signers: Vec<Arc<str>>,
    /// Brokers' sources, by id.
    sources: HashMap<Arc<str>, Arc<Caller>>,
}

impl Permissions {
    pub fn set(&self, auth: &Auth) {
        let keys = auth.keys.iter().map(|key| key.caller()).map(|caller| (caller.id.clone(), caller.into()));
        let tokens = auth.jwt.iter().flat_map(|jwt| {
            let grants = [None].into_iter().chain(jwt.grants.iter().map(Some));
            grants.map(|grant| Arc::new(jwt.caller("", grant)))
        });
        self.0.send_modify(|table| {
            table.is_on |= !auth.is_empty();
            table.keys = keys.collect();
            table.tokens = tokens.collect();
        });
    }

    pub fn set_sources(&self, sources: &[Source]) {
        let callers = sources.iter().map(Source::caller).map(|caller| (caller.id.clone(), caller.into()));
        self.0.send_modify(|table| table.sources = callers.collect());
    }

    pub fn set_signers(&self, signers: Vec<Arc<str>>) {
        self.0.send_if_modified(|table| {
            let is_changed = table.signers != signers;
            table.signers = signers;
            is_changed
        });
    }

    /// The principal's permissions, unless its key, its issuer or its grant is gone.
    pub fn of(&self, principal: &Principal) -> Result<Arc<Caller>> {
        let table = self.0.borrow();
        let Principal { id, credential } = principal;
        if let Some(source) = table.sources.get(id) {
            return Ok(source.clone());
        }
        // A subscriber acts for the operator when the gateway itself published its event.
        if !table.is_on || id.starts_with("agent:") {
            return Ok(Arc::new(Caller { id: id.clone(), ..Caller::anonymous_admin() }));
        }
        let is_same = |caller: &&Arc<Caller>| credential.is_none() || caller.credential == *credential;
        let found = match id.starts_with("jwt:") {
            true => {
                let grant = table.tokens.iter().find(is_same);
                grant.map(|grant| Arc::new(Caller { id: id.clone(), ..Caller::clone(grant) }))
            }
            false => table.keys.get(id).filter(is_same).cloned(),
        };
        found.ok_or(Error::Revoked)
    }

    /// Watches the permissions of `caller`, which also end when its token expires.
    pub fn guard(&self, caller: &Caller) -> Guard {
        Guard { expires_at: caller.expires_at, ..self.guard_of(caller.principal(), None) }
    }

    /// A guard that ignores the token's expiry, for work that has no open request.
    pub fn guard_of(&self, principal: Principal, signer: Option<Arc<str>>) -> Guard {
        Guard { permissions: self.clone(), principal, signer, expires_at: None }
    }
}

/// Repeats a check of one caller whenever the permissions change.
#[derive(Clone)]
pub struct Guard {
    permissions: Permissions,
    principal: Principal,
    signer: Option<Arc<str>>,
    expires_at: Option<u64>,
}

impl Guard {
    pub fn check(&self, check: impl Fn(&Caller) -> Result<()>) -> Result<()> {
        let is_withdrawn = |signer| !self.permissions.0.borrow().signers.contains(signer);
        if self.expires_at.is_some_and(|time| time <= now_millis())
            || self.signer.as_ref().is_some_and(is_withdrawn)
        {
            return Err(Error::Revoked);
        }
        check(&*self.permissions.of(&self.principal)?)
    }

    /// Runs `work`, and drops it as soon as `check` fails or the token expires.
    pub async fn allowing<T>(
        &self,
        check: impl Fn(&Caller) -> Result<()>,
        work: impl Future<Output = T>,
    ) -> Result<T> {
        let mut changes = self.permissions.0.subscribe();
        let mut work = std::pin::pin!(work);
        loop {
            self.check(&check)?;
            tokio::select! {
                biased;
                _ = changes.changed() => {}
                () = self.expiry() => {}
                value = &mut work => return Ok(value),
            }
        }
    }

    /// Waits for as long as `check` fails.
    pub async fn until_allowed(&self, check: impl Fn(&Caller) -> Result<()>) {
        let mut changes = self.permissions.0.subscribe();
        while self.check(&check).is_err() {
            // The sender lives as long as `self`.
            let _ = changes.changed().await;
        }
    }

    async fn expiry(&self) {
        match self.expires_at {
            Some(time) => tokio::time::sleep(Duration::from_millis(time.saturating_sub(now_millis()))).await,
            None => std::future::pending().await,
        }
    }
}
