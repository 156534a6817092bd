//! `skep serve`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;

use super::backend::{self, Opened};
use super::home::{DEFAULT_CONFIG, Home, load_settings};
use super::print_line;
use super::signals::StopSignals;
use crate::api::{self, Access, Api, Authenticator, Tls, Watched};
use crate::config::{Settings, StoreKind};
use crate::gateway::Gateway;
use crate::model::{Caller, text};
use crate::outbound::OwnGateway;

const DEFAULT_LISTEN: &str = "127.0.0.1:10105";
const LISTEN_BACKLOG: u32 = 4096;

#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on; port 0 picks a free one [default: 127.0.0.1:10105]
    #[arg(long, env = "SKEP_LISTEN", value_name = "ADDR")]
    listen: Option<String>,
    #[command(flatten)]
    pub home: Home,
    /// Where tasks are kept: sqlite; memory, which a restart empties; or nats://HOST:PORT[,…] for a cluster [default: sqlite]
    // Text, since clap would show a password in a value that it can't parse.
    #[arg(long, env = "SKEP_STORE", value_name = "KIND", hide_env_values = true)]
    store: Option<String>,
    /// Start with no keys even if other machines can reach the gateway, so anyone there may do anything but deploy
    #[arg(long, env = "SKEP_NO_AUTH", value_parser = clap::builder::BoolishValueParser::new())]
    no_auth: bool,
}

pub async fn serve(args: Args) -> anyhow::Result<()> {
    let mut signals = StopSignals::catch()?;
    let settings_file = Watched::new(&[args.home.config.as_deref().unwrap_or(DEFAULT_CONFIG.as_ref())])?;
    let mut settings = load_settings(args.home.config.as_deref())?;
    let kind = args.store_kind(&settings)?;
    let address = args.address(&settings)?;
    let access = args.access(&settings, address)?;
    settings.limits.connections = settings.limits.connections.min(raise_open_files());
    let listener = listen(address)
        .with_context(|| format!("can't listen on {address}; choose another address with --listen"))?;

    let Opened { backend, identity } = tokio::select! {
        opened = backend::open(kind, &args.home, &mut settings, listener.local_addr()?) => opened?,
        () = signals.next() => return Ok(()),
    };
    OwnGateway::declare(listener.local_addr()?, settings.public_url.clone().map(|url| url.0), &identity)?;
    let gateway = args.home.start(&settings, backend, true).await?;

    let scheme = if access.tls.is_some() { "https" } else { "http" };
    let api = Api::new(gateway.clone(), &settings, access);
    print_line(format_args!("listening on {scheme}://{}", listener.local_addr()?));
    let limits = settings.limits;
    let grace = settings.tasks.grace;
    tokio::spawn(api::follow_files(api.clone(), settings_file, settings));
    tokio::spawn(api::run_sources(api.clone()));
    let stop = CancellationToken::new();
    let server = tokio::spawn(api::serve(listener, api, limits, stop.clone()));

    tokio::spawn(print_agents(gateway.clone()));

    signals.next().await;
    tracing::info!("stopping; running tasks get {grace} to finish, or signal again to stop now");
    tokio::select! {
        () = gateway.drain() => {}
        () = signals.next() => {}
    }
    gateway.halt().await;
    stop.cancel();
    Ok(server.await?)
}

impl Args {
    pub fn store_kind(&self, settings: &Settings) -> anyhow::Result<StoreKind> {
        let named =
            self.store.as_deref().map(str::parse).transpose().map_err(|why| anyhow!("--store: {why}"))?;
        Ok(named.or(settings.store.clone()).unwrap_or_default())
    }

    pub fn address(&self, settings: &Settings) -> anyhow::Result<SocketAddr> {
        resolve(self.listen.as_deref().or(settings.listen.as_deref()).unwrap_or(DEFAULT_LISTEN))
    }

    pub fn access(&self, settings: &Settings, address: SocketAddr) -> anyhow::Result<Access> {
        let loopback = address.ip().to_canonical().is_loopback();
        let exposure = match &settings.public_url {
            _ if !loopback => Some(format!("{address} is not a loopback address")),
            Some(url) if !url.is_loopback() => Some("`public_url` is not a loopback address".into()),
            _ => None,
        };
        if let Some(exposure) = exposure.filter(|_| settings.auth.is_empty() && !self.no_auth) {
            bail!(
                "{exposure} and no keys are set, so anyone who can reach the gateway could run agents\n  \
             `skep key create NAME` makes a key. On a network that you trust, pass --no-auth instead."
            );
        }
        if !loopback && !settings.auth.is_empty() && settings.tls.is_none() {
            tracing::warn!(
                "keys and tokens cross the network unencrypted; set [tls], or keep the gateway behind a proxy that does"
            );
        }
        Ok(Access {
            auth: Authenticator::new(&settings.auth)?,
            tls: settings.tls.clone().map(Tls::load).transpose()?,
            loopback,
        })
    }
}

/// Takes `HOST:PORT`, or a port alone for this machine.
fn resolve(listen: &str) -> anyhow::Result<SocketAddr> {
    let listen = listen.trim().trim_start_matches("http://").trim_end_matches('/');
    if let Ok(port) = listen.trim_start_matches(':').parse() {
        return Ok(SocketAddr::from(([127, 0, 0, 1], port)));
    }
    let address = listen.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    address.with_context(|| {
        format!("{} is not an address to listen on; write one like {DEFAULT_LISTEN}", text::quoted(listen))
    })
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(LISTEN_BACKLOG)
}

/// Raises the limit on open files, and returns how many connections it allows. A quarter of the limit
/// is kept for the gateway's own files.
fn raise_open_files() -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    // If this is refused, the present limit stands.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum.or(Some(1 << 20)), maximum });
    getrlimit(Resource::Nofile).current.map_or(usize::MAX, |files| (files / 4 * 3) as usize)
}

async fn print_agents(gateway: Arc<Gateway>) {
    let agents = gateway.agents(&Caller::anonymous_admin()).await;
    let width = agents.iter().map(|agent| agent.name().len()).max().unwrap_or_default();
    let line = |agent: &crate::gateway::Listed| {
        let about = &agent.card().description;
        format!("  {:width$}  {}", agent.name(), text::printable(&text::shorten(about, 80)))
    };
    let lines: Vec<_> = agents.iter().map(line).collect();
    let list = if lines.is_empty() {
        "  no agents yet; copy a .wasm file into the agents folder".into()
    } else {
        lines.join("\n")
    };
    // The write blocks if nobody is reading stdout.
    tokio::task::spawn_blocking(move || print_line(list));
}
