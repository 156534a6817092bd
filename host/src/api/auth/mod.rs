//! Finds out who sent a request. What they may do is the gateway's to enforce.

mod audience;
mod jwks;
mod jwt;
mod rate;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use axum::http::{HeaderMap, header};

use tokio::sync::watch;

use self::jwt::Tokens;
use self::rate::Limiter;
use crate::config::{self, SettingsError};
use crate::model::{Caller, Digest};

/// These messages must never include a credential.
#[derive(Clone, Debug, thiserror::Error)]
pub enum AuthError {
    #[error("this gateway needs a key or a token, in `Authorization: Bearer …` or `X-API-Key`")]
    Missing,
    #[error("{0}")]
    Invalid(&'static str),
    #[error("too many requests; wait for as long as Retry-After says")]
    Limited(Duration),
    #[error("the gateway can't get the keys that tokens are checked against; try again later")]
    NoSigningKeys,
}

pub struct Authenticator {
    /// Absent while auth is off. Once present, it stays.
    rules: ArcSwapOption<Rules>,
    anonymous: Arc<Caller>,
    /// Notifies when keys, grants or an issuer's signing keys have changed.
    changes: watch::Sender<()>,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    NewRequest,
    /// Rechecks a request in progress. It is not rate-limited again, and its token may have expired since.
    OpenRequest,
}

struct Rules {
    settings: config::Auth,
    /// Indexed by the key's hash, so that the timing of a lookup reveals nothing useful about a key.
    keys: HashMap<Digest, Arc<KeyHolder>>,
    tokens: Option<Arc<Tokens>>,
}

struct KeyHolder {
    settings: config::Key,
    caller: Arc<Caller>,
    limiter: Limiter,
}

impl Authenticator {
    pub fn new(settings: &config::Auth) -> Result<Self, SettingsError> {
        let anonymous = Arc::new(Caller::anonymous_admin());
        let authenticator = Self { rules: ArcSwapOption::empty(), anonymous, changes: Default::default() };
        authenticator.reload(settings)?;
        Ok(authenticator)
    }

    pub fn is_on(&self) -> bool {
        self.rules.load().is_some()
    }

    /// The settings that are in force, if auth is on.
    pub fn settings(&self) -> Option<config::Auth> {
        Some(self.rules.load().as_ref()?.settings.clone())
    }

    /// Why the issuer's signing keys could not be read at the last try.
    pub fn jwks_error(&self) -> Option<String> {
        self.rules.load().as_ref()?.tokens.as_ref()?.jwks_error()
    }

    /// The limit on the caller's requests, if it has one.
    pub fn rate_of(&self, caller: &Caller) -> Option<config::Rate> {
        let rules = self.rules.load_full()?;
        match rules.keys.values().find(|key| key.caller.id == caller.id) {
            Some(key) => key.settings.rate,
            None => {
                let jwt = rules.settings.jwt.as_ref()?;
                jwt.rate_under(jwt.grant_of(caller))
            }
        }
    }

    /// Who signs the tokens that are accepted, if any are.
    pub fn issuer(&self) -> Option<String> {
        Some(self.rules.load().as_ref()?.tokens.as_ref()?.settings.issuer.clone())
    }

    /// What a client should ask the issuer for.
    pub fn scopes(&self) -> Vec<String> {
        let rules = self.rules.load();
        rules
            .as_ref()
            .and_then(|rules| rules.settings.jwt.as_ref())
            .map(config::Jwt::scopes)
            .unwrap_or_default()
    }

    /// What has not changed is kept, with its rate counts and its fetched keys. If the issuer's keys
    /// can't be read, the rest still applies, and no token is accepted.
    pub fn reload(&self, settings: &config::Auth) -> Result<(), SettingsError> {
        let old = self.rules.load_full();
        if old.is_none() && settings.is_empty() {
            return Ok(());
        }
        let holder = |key: &config::Key| {
            let kept =
                old.as_ref().and_then(|old| old.keys.get(&key.sha256)).filter(|old| old.settings == *key);
            let caller = Arc::new(key.caller());
            let new =
                || Arc::new(KeyHolder { settings: key.clone(), caller, limiter: Limiter::new(key.rate) });
            (key.sha256, kept.cloned().unwrap_or_else(new))
        };
        let kept_tokens = old.as_ref().and_then(|old| old.tokens.clone());
        let tokens = settings.jwt.as_ref().map(|jwt| match kept_tokens.filter(|old| old.settings == *jwt) {
            Some(unchanged) => Ok(unchanged),
            None => Tokens::new(jwt.clone(), self.changes.clone()).map(Arc::new),
        });
        let (tokens, outcome) = match tokens.transpose() {
            Ok(tokens) => (tokens, Ok(())),
            Err(error) => (None, Err(error)),
        };
        let keys = settings.keys.iter().map(holder).collect();
        self.rules.store(Some(Arc::new(Rules { settings: settings.clone(), keys, tokens })));
        self.changes.send_replace(());
        outcome
    }

    /// Also counts the request against its sender's rate.
    pub async fn identify(&self, headers: &HeaderMap) -> Result<Arc<Caller>, AuthError> {
        self.check(credential(headers), Purpose::NewRequest).await
    }

    /// Call it before [`Self::identify`], so that no change falls between the two.
    pub fn revocation(self: &Arc<Self>, headers: &HeaderMap) -> Revocation {
        Revocation {
            auth: self.clone(),
            changes: self.changes.subscribe(),
            credential: credential(headers).map(String::from),
        }
    }

    async fn check(
        &self,
        credential: Result<&str, AuthError>,
        purpose: Purpose,
    ) -> Result<Arc<Caller>, AuthError> {
        let Some(rules) = self.rules.load_full() else { return Ok(self.anonymous.clone()) };
        let credential = credential?;
        if let Some(key) = rules.keys.get(&Digest::of(credential.as_bytes())) {
            if purpose == Purpose::NewRequest {
                key.limiter.count(&key.caller.id)?;
            }
            return Ok(key.caller.clone());
        }
        match &rules.tokens {
            Some(tokens) if credential.contains('.') => {
                Box::pin(tokens.identify(credential, purpose)).await.map(Arc::new)
            }
            _ => Err(AuthError::Invalid("the key is not known; it may have been revoked")),
        }
    }

    /// Follows the rotation of signing keys, and drops idle senders' rate counters. Call it often.
    /// Returns the fingerprints of the signing keys that are valid now.
    pub async fn maintain(&self) -> Vec<Arc<str>> {
        match self.rules.load_full().and_then(|rules| rules.tokens.clone()) {
            Some(tokens) => tokens.maintain().await,
            None => Vec::new(),
        }
    }
}

/// Detects when the key or token of a request in progress stops being valid.
pub struct Revocation {
    auth: Arc<Authenticator>,
    changes: watch::Receiver<()>,
    credential: Result<String, AuthError>,
}

impl Revocation {
    /// Makes [`Self::wait`] check the credential at once, for a request that was identified a while ago.
    pub fn checking_at_once(mut self) -> Self {
        self.changes.mark_changed();
        self
    }

    /// Waits until the credential no longer proves that its sender is `caller`.
    pub async fn wait(mut self, caller: Arc<Caller>) -> AuthError {
        loop {
            // This can't fail: `self.auth` keeps the channel's sender alive.
            let _ = self.changes.changed().await;
            let credential = self.credential.as_deref().map_err(AuthError::clone);
            match Box::pin(self.auth.check(credential, Purpose::OpenRequest)).await {
                Ok(now) if now.principal() == caller.principal() => {}
                Ok(_) => return AuthError::Invalid("the permissions have changed; send the request again"),
                Err(error) => return error,
            }
        }
    }
}

fn credential(headers: &HeaderMap) -> Result<&str, AuthError> {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok()).filter(|text| !text.is_empty());
    let authorization = text(header::AUTHORIZATION.as_str());
    let bearer = authorization
        .and_then(|text| text.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    // A browser can't set a WebSocket's headers, only its subprotocols.
    let offered =
        || text("sec-websocket-protocol")?.split(',').find_map(|it| it.trim().strip_prefix("bearer."));
    match (bearer.map(|(_, token)| token.trim()).or_else(offered), text("x-api-key")) {
        (Some(bearer), Some(key)) if bearer != key => {
            Err(AuthError::Invalid("Authorization and X-API-Key disagree; send only one of them"))
        }
        (Some(credential), _) | (_, Some(credential)) => Ok(credential),
        (None, None) if authorization.is_some() => {
            Err(AuthError::Invalid("Authorization must be `Bearer `, then the key or token"))
        }
        (None, None) => Err(AuthError::Missing),
    }
}
