//! An issuer's public keys, from a file or a URL, kept current as it rotates them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::{ArcSwap, ArcSwapOption};
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Header};
use serde::Deserialize;
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep_until};
use url::Url;

use crate::config::{self, SettingsError};
use crate::model::{Digest, text};
use crate::outbound;

/// Reads are at least this far apart, however many unknown keys callers name.
const MIN_GAP: Duration = Duration::from_secs(1);
/// A key that a URL no longer lists stops working within this time.
const URL_REFRESH: Duration = Duration::from_secs(60);
const FETCH_TIMEOUT: config::Span = config::Span::secs(5);
const MAX_SIZE: config::Size = config::Size::mib(1);
const MAX_KEYS: usize = 100;

pub struct SigningKey {
    pub key: DecodingKey,
    pub fingerprint: Arc<str>,
    id: Option<String>,
    algorithm: Option<Algorithm>,
}

impl SigningKey {
    /// `None` for a key that is not for signatures, or of a kind that is not accepted.
    fn read(jwk: serde_json::Value) -> Option<Self> {
        let jwk: Jwk = serde_json::from_value(jwk).ok()?;
        let key = DecodingKey::from_jwk(&jwk).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
        let algorithm = jwk.common.key_algorithm.map(Algorithm::try_from).transpose().ok()?;
        let signs = matches!(jwk.common.public_key_use, None | Some(PublicKeyUse::Signature));
        let material = serde_json::to_vec(&jwk.algorithm).ok()?;
        let fingerprint = hex::encode(&Digest::of(&material).0[..8]).into();
        signs.then_some(Self { key, fingerprint, id: jwk.common.key_id, algorithm })
    }

    pub fn suits(&self, token: &Header) -> bool {
        self.key.family() == token.alg.family()
            && self.algorithm.is_none_or(|algorithm| algorithm == token.alg)
            && (token.kid.is_none() || self.id.is_none() || token.kid == self.id)
    }
}

enum Source {
    File(PathBuf),
    Url(Url),
}

pub struct KeySet {
    source: Source,
    keys: ArcSwap<Vec<SigningKey>>,
    last_read: Mutex<LastRead>,
    /// Why the last read failed, if it did.
    error: ArcSwapOption<String>,
    changes: watch::Sender<()>,
}

#[derive(Default)]
struct LastRead {
    began: Option<Instant>,
    /// The digest of the last valid JWKS document.
    digest: Option<Digest>,
}

impl KeySet {
    /// A file must be usable now. A URL may come up later.
    pub fn new(settings: &config::Jwt, changes: watch::Sender<()>) -> Result<Self, SettingsError> {
        let (source, keys) = match (&settings.jwks_url, settings.jwks_file.clone().unwrap_or_default()) {
            (Some(url), _) => (Source::Url(url.0.clone()), Vec::new()),
            (None, path) => {
                let keys = parse(&config::read_text(&path)?)
                    .map_err(|problem| SettingsError::new(&path, problem))?;
                if keys.is_empty() {
                    return Err(SettingsError::new(
                        &path,
                        "it has no public RSA, EC or Ed25519 key for signatures",
                    ));
                }
                (Source::File(path), keys)
            }
        };
        Ok(Self {
            source,
            keys: ArcSwap::from_pointee(keys),
            last_read: Mutex::default(),
            error: Default::default(),
            changes,
        })
    }

    pub fn error(&self) -> Option<String> {
        self.error.load().as_deref().cloned()
    }

    /// Waits only if the keys have never been read, as just after a change of settings.
    pub async fn current_or_first(&self) -> Arc<Vec<SigningKey>> {
        let mut last = self.last_read.lock().await;
        if last.began.is_none() {
            self.read(&mut last).await;
        }
        self.current()
    }

    pub fn current(&self) -> Arc<Vec<SigningKey>> {
        self.keys.load_full()
    }

    /// Reads the keys again. Concurrent callers share one read.
    pub async fn refresh(&self) -> Arc<Vec<SigningKey>> {
        let asked = Instant::now();
        let mut last = self.last_read.lock().await;
        if last.began.is_none_or(|began| began < asked) {
            sleep_until(last.began.map_or(asked, |began| began + MIN_GAP)).await;
            self.read(&mut last).await;
        }
        self.current()
    }

    pub async fn refresh_if_due(&self) {
        let Ok(mut last) = self.last_read.try_lock() else { return };
        let gap = match self.source {
            Source::File(_) => MIN_GAP,
            Source::Url(_) if self.error.load().is_some() => FETCH_TIMEOUT.0,
            Source::Url(_) => URL_REFRESH,
        };
        if last.began.is_none_or(|began| began.elapsed() >= gap) {
            self.read(&mut last).await;
        }
    }

    /// A failure leaves the last good keys in use.
    async fn read(&self, last: &mut LastRead) {
        last.began = Some(Instant::now());
        let text = match &self.source {
            Source::File(path) => config::read_text(path).map_err(|error| error.to_string()),
            Source::Url(url) => match outbound::get(url, MAX_SIZE, FETCH_TIMEOUT).await {
                Ok(bytes) => Ok(text::decode(&bytes).unwrap_or_default().into_owned()),
                Err(error) => Err(error.to_string()),
            },
        };
        let stored = text.and_then(|text| {
            let keys = parse(&text)?;
            let digest = Some(Digest::of(text.as_bytes()));
            if last.digest != digest {
                last.digest = digest;
                self.keys.store(Arc::new(keys));
                self.changes.send_replace(());
            }
            Ok(())
        });
        let error = stored.err().map(|why| {
            format!("can't read the JWKS, so its last good keys stay in use: {}", text::printable(&why))
        });
        if let Some(error) = error.as_ref().filter(|_| error != self.error()) {
            tracing::error!("{error}");
        }
        self.error.store(error.map(Arc::new));
    }
}

fn parse(text: &str) -> Result<Vec<SigningKey>, String> {
    #[derive(Deserialize)]
    struct Document {
        keys: Vec<serde_json::Value>,
    }
    // serde's message is left out, since it may quote a private key that was put here by mistake.
    let not_jwks = |error: serde_json::Error| {
        format!(r#"it is not a JWKS, like {{"keys": […]}} (line {})"#, error.line())
    };
    let document: Document = serde_json::from_str(text).map_err(not_jwks)?;
    Ok(document.keys.into_iter().filter_map(SigningKey::read).take(MAX_KEYS).collect())
}
