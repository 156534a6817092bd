//! Finds out who sent a request. What they may do is the gateway's to enforce.

mod jwks;
mod jwt;
mod rate;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use axum::http::{HeaderMap, header};

use self::jwt::Tokens;
use self::rate::Limiter;
use crate::config::{self, SettingsError};
use crate::model::{Caller, Digest};

/// No text here may quote a credential.
#[derive(Debug, thiserror::Error)]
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
}

struct Rules {
    /// By hash. The time that a look-up takes says nothing useful about a key.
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
        let authenticator = Self { rules: ArcSwapOption::empty(), anonymous: Arc::new(Caller::anonymous()) };
        authenticator.reload(settings)?;
        Ok(authenticator)
    }

    pub fn is_on(&self) -> bool {
        self.rules.load().is_some()
    }

    /// Who signs the tokens that are accepted, if any are.
    pub fn issuer(&self) -> Option<String> {
        Some(self.rules.load().as_ref()?.tokens.as_ref()?.settings.issuer.clone())
    }

    /// What has not changed is kept, with its rate counts and its fetched keys.
    pub fn reload(&self, settings: &config::Auth) -> Result<(), SettingsError> {
        let old = self.rules.load_full();
        if old.is_none() && settings.is_empty() {
            return Ok(());
        }
        let holder = |key: &config::Key| {
            let kept =
                old.as_ref().and_then(|old| old.keys.get(&key.sha256)).filter(|old| old.settings == *key);
            let caller = Arc::new(key.caller(&format!("key:{}", key.name)));
            let new =
                || Arc::new(KeyHolder { settings: key.clone(), caller, limiter: Limiter::new(key.rate) });
            (key.sha256, kept.cloned().unwrap_or_else(new))
        };
        let kept_tokens = old.as_ref().and_then(|old| old.tokens.clone());
        let tokens = settings.jwt.as_ref().map(|jwt| match kept_tokens.filter(|old| old.settings == *jwt) {
            Some(unchanged) => Ok(unchanged),
            None => Tokens::new(jwt.clone()).map(Arc::new),
        });
        let rules = Rules { keys: settings.keys.iter().map(holder).collect(), tokens: tokens.transpose()? };
        self.rules.store(Some(Arc::new(rules)));
        Ok(())
    }

    /// Also counts the request against its sender's rate.
    pub fn identify(&self, headers: &HeaderMap) -> impl Future<Output = Result<Arc<Caller>, AuthError>> {
        self.check(headers, true)
    }

    /// For a request that lasts: who sent it, by the keys as they are now.
    pub async fn recheck(&self, headers: &HeaderMap) -> Result<Arc<Caller>, AuthError> {
        self.check(headers, false).await
    }

    async fn check(&self, headers: &HeaderMap, counts: bool) -> Result<Arc<Caller>, AuthError> {
        let Some(rules) = self.rules.load_full() else { return Ok(self.anonymous.clone()) };
        let credential = credential(headers)?;
        if let Some(key) = rules.keys.get(&Digest::of(credential.as_bytes())) {
            if counts {
                key.limiter.count(&key.caller.id)?;
            }
            return Ok(key.caller.clone());
        }
        match &rules.tokens {
            Some(tokens) if credential.contains('.') => {
                Box::pin(tokens.identify(credential, counts)).await.map(Arc::new)
            }
            _ => Err(AuthError::Invalid("the key is not known; it may have been revoked")),
        }
    }

    /// Follows the rotation of signing keys, and forgets idle senders' counts. Call it often.
    pub async fn tend(&self) {
        if let Some(tokens) = self.rules.load_full().and_then(|rules| rules.tokens.clone()) {
            tokens.tend().await;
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
