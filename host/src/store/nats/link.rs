//! The connection to NATS, and whether it works.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use async_nats::jetstream::{self, Context};
use async_nats::{Auth, AuthError, Client, ConnectErrorKind, ConnectOptions, Event, ServerAddr};
use parking_lot::RwLock;
use percent_encoding::percent_decode_str;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use crate::config::{Nats, SecretSource, Servers};
use crate::error::StoreError;
use crate::store::Result;

/// For one answer from JetStream.
pub const TRY_TIMEOUT: Duration = Duration::from_secs(2);
/// For all the tries of one operation. Most elections of a leader take less.
pub const OPERATION_TIMEOUT: Duration = Duration::from_secs(6);
/// Gateways and NATS are often started together.
pub const START_WAIT: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(100);

/// More wait here, since in NATS's queue they would run out of time and be sent again.
const MAX_UNDER_WAY: usize = 512;

/// The part of a message that is kept for its headers.
const HEADERS: usize = 128 << 10;
const MIN_PAYLOAD: usize = 256 << 10;
const MAX_PIECE: usize = 512 << 10;

/// Without these, NATS keeps its data in the temporary folder, and syncs it every two minutes.
const JETSTREAM: &str = "`jetstream { store_dir: \"/var/lib/nats\", sync_interval: always }`";

pub struct Link {
    pub client: Client,
    pub(super) jetstream: Context,
    pub(super) settings: Nats,
    /// Why every operation is refused at once, while it is.
    last_error: RwLock<Option<StoreError>>,
    under_way: Semaphore,
}

pub fn unavailable(why: impl Display) -> StoreError {
    StoreError::Unavailable(format!("NATS: {why}"))
}

impl Link {
    pub async fn connect(servers: &Servers, settings: &Nats) -> anyhow::Result<Arc<Self>> {
        let addresses: Vec<_> =
            servers.0.iter().cloned().map(ServerAddr::from_url).collect::<Result<_, _>>()?;
        let began = Instant::now();
        let mut is_first = true;
        let client = loop {
            let error = match options(servers, settings).await?.connect(&addresses).await {
                Ok(client) => break client,
                Err(error) => error,
            };
            let hint = match error.kind() {
                ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                    "Check `credentials`, `user` and `password_env`, or `token_env`, under [nats] in skep.toml."
                }
                _ if is_tls_error(&error) => "Check `ca`, `cert` and `key` under [nats] in skep.toml.",
                _ if began.elapsed() >= START_WAIT => &format!(
                    "Check the address, and that nats-server runs there with {JETSTREAM} in its configuration."
                ),
                _ => {
                    if std::mem::take(&mut is_first) {
                        tracing::warn!("waiting up to 30s for NATS at {servers}: {error}");
                    }
                    sleep(PAUSE).await;
                    continue;
                }
            };
            bail!("can't connect to NATS at {servers}: {error}\n  {hint}");
        };
        if !client.server_info().jetstream && client.server_info().cluster.is_none() {
            bail!("NATS at {servers} has no JetStream; put {JETSTREAM} in its configuration");
        }
        if client.server_info().max_payload < MIN_PAYLOAD {
            bail!("NATS at {servers} takes only small messages; set its `max_payload` to 256KB or more");
        }
        if replicas(&client, settings) > 1
            && client.server_info().cluster.is_some()
            && !client.is_server_compatible(2, 10, 27)
        {
            bail!(
                "nats-server {} can lose acknowledged writes when it has replicas\n  \
                 Upgrade it to 2.10.27 or later, or set `replicas = 1` under [nats] in skep.toml.",
                client.server_info().version
            );
        }
        let jetstream = jetstream::ContextBuilder::new()
            .timeout(TRY_TIMEOUT)
            .ack_timeout(TRY_TIMEOUT)
            .build(client.clone());
        Ok(Arc::new(Self {
            client,
            jetstream,
            settings: settings.clone(),
            last_error: RwLock::default(),
            under_way: Semaphore::new(MAX_UNDER_WAY),
        }))
    }

    /// The copies that a new stream gets.
    pub(super) fn replicas(&self) -> usize {
        replicas(&self.client, &self.settings)
    }

    /// If the account wants a size for every stream: the bytes that it allows them together, and each.
    pub(super) async fn required_limits(&self) -> anyhow::Result<Option<(f64, f64)>> {
        let began = Instant::now();
        let account = loop {
            match self.jetstream.query_account().await {
                Ok(account) => break account,
                Err(error) if began.elapsed() >= START_WAIT => bail!(
                    "can't ask NATS about the account: {error}\n  Check that the account may use JetStream, \
                     and that most of NATS's servers are up."
                ),
                Err(_) => sleep(PAUSE).await,
            }
        };
        // A tier's limit is for one copy. An account's own is for all copies together.
        let (limits, copies) = match account.tiers.get(&format!("R{}", self.replicas())) {
            Some(tier) => (tier.limits, 1),
            None => (account.limits, self.replicas()),
        };
        let bytes =
            |limit: Option<i64>| limit.filter(|bytes| *bytes > 0).map_or(f64::INFINITY, |bytes| bytes as f64);
        let room = bytes(limits.max_storage) / copies as f64;
        Ok(limits.max_bytes_required.then_some((room, bytes(limits.storage_max_stream_bytes))))
    }

    pub fn subject(&self, rest: impl Display) -> String {
        format!("{}.{rest}", self.settings.prefix)
    }

    pub(super) fn stream_name(&self, name: &str) -> String {
        format!("{}_{name}", self.settings.prefix.to_uppercase())
    }

    /// The largest body that goes in one message.
    pub fn piece_size(&self) -> usize {
        (self.client.max_payload().max(MIN_PAYLOAD) - HEADERS).min(MAX_PIECE)
    }

    pub fn check(&self) -> Result<()> {
        self.last_error.read().clone().map_or(Ok(()), Err)
    }

    pub(super) fn set_last_error(&self, last_error: Option<StoreError>) {
        match (std::mem::replace(&mut *self.last_error.write(), last_error.clone()), last_error) {
            (None, Some(error)) => tracing::error!("{error}; callers get 503 until it is back"),
            (Some(_), None) => tracing::info!("NATS is back"),
            _ => {}
        }
    }

    /// Repeats an operation through a change of leader or of server.
    pub(super) async fn retry<T, F>(&self, operation: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let _permit = self.under_way.acquire().await;
        let began = Instant::now();
        loop {
            self.check()?;
            match once(operation()).await {
                Err(_) if began.elapsed() + TRY_TIMEOUT < OPERATION_TIMEOUT => sleep(PAUSE).await,
                outcome => return outcome,
            }
        }
    }
}

fn is_tls_error(error: &async_nats::ConnectError) -> bool {
    if matches!(error.kind(), ConnectErrorKind::Tls) {
        return true;
    }
    // async-nats gives a failed handshake as an I/O error, with rustls's inside.
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<std::io::Error>());
    cause.and_then(std::io::Error::get_ref).is_some_and(|inner| inner.is::<rustls::Error>())
}

fn replicas(client: &Client, settings: &Nats) -> usize {
    settings.replicas.unwrap_or(if client.server_info().cluster.is_some() { 3 } else { 1 })
}

/// The client's own limits don't cover its wait for room to send.
pub async fn once<T>(operation: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(TRY_TIMEOUT, operation).await.unwrap_or_else(|_| Err(unavailable("it doesn't answer")))
}

fn login(settings: &Nats) -> Result<Auth, String> {
    let mut auth = Auth::new();
    auth.username.clone_from(&settings.user);
    auth.password = settings.password().map(SecretSource::read).transpose()?;
    auth.token = settings.token().map(SecretSource::read).transpose()?;
    Ok(auth)
}

/// The password or the token is read again for each connection, so it can change without a restart.
fn with_login(settings: &Nats) -> anyhow::Result<ConnectOptions> {
    let first = login(settings).map_err(anyhow::Error::msg)?;
    if first.password.is_none() && first.token.is_none() {
        return Ok(ConnectOptions::new());
    }
    let settings = settings.clone();
    Ok(ConnectOptions::with_auth_callback(move |_| {
        std::future::ready(login(&settings).map_err(AuthError::new))
    }))
}

async fn options(servers: &Servers, settings: &Nats) -> anyhow::Result<ConnectOptions> {
    let mut options = with_login(settings)?
        .name("skep")
        // A server that hangs is left well before other nodes would give this one up.
        .ping_interval(Duration::from_millis(700))
        .connection_timeout(Duration::from_millis(1500))
        .reconnect_delay_callback(|tries| PAUSE * tries.saturating_sub(1).min(5) as u32)
        .require_tls(settings.ca.is_some() || settings.cert.is_some())
        .event_callback(async |event| match event {
            Event::ServerError(_) | Event::SlowConsumer(_) | Event::Disconnected => {
                tracing::warn!("NATS: {event}")
            }
            _ => tracing::debug!("NATS: {event}"),
        });
    if let Some(url) = servers.0.iter().find(|url| !url.username().is_empty()) {
        let plain = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        options = match url.password() {
            Some(password) => options.user_and_password(plain(url.username()), plain(password)),
            None => options.token(plain(url.username())),
        };
    }
    for file in [&settings.credentials, &settings.ca, &settings.cert, &settings.key].into_iter().flatten() {
        std::fs::File::open(file)
            .with_context(|| format!("can't read {}, which [nats] names", file.display()))?;
    }
    if let Some(file) = &settings.credentials {
        let read = options.credentials_file(file).await;
        options = read.with_context(|| format!("{} is not a NATS .creds file", file.display()))?;
    }
    if let Some(ca) = &settings.ca {
        options = options.add_root_certificates(ca.clone());
    }
    if let Some((cert, key)) = settings.cert.clone().zip(settings.key.clone()) {
        options = options.add_client_certificate(cert, key);
    }
    Ok(options)
}
