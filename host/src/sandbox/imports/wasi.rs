//! WASI: clocks, random numbers, granted folders, and stdio that goes to the log. No environment
//! and no sockets.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::wasi_http::Hooks;
use crate::model::{Digest, Level};
use crate::sandbox::guest::Guest;
use crate::sandbox::log::Lines;

const MAX_RANDOM: u64 = 1 << 20;
const MAX_WRITE: usize = 64 << 10;
const MAX_HTTP_FIELDS: usize = 32 << 10;

pub struct Wasi {
    ctx: WasiCtx,
    /// Made at first use.
    http: Option<(WasiHttpCtx, Hooks)>,
}

impl Wasi {
    fn new(mut ctx: WasiCtxBuilder) -> Box<Self> {
        Box::new(Self { ctx: ctx.build(), http: None })
    }

    /// Drops the reference to the task's context, since the instance will be reused for another task.
    pub fn end_turn(&mut self) {
        self.http = None;
    }
}

impl Guest {
    /// Gives the instance its granted folders, unless it has them from an earlier turn.
    pub fn open_folders(&mut self) -> Result<(), String> {
        if self.wasi.is_some() {
            return Ok(());
        }
        let mut ctx = self.wasi_without_folders();
        for dir in &self.profile.settings.allow.dirs {
            let permissions = if dir.write { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
            ctx.preopened_dir(&dir.host, &dir.guest, permissions)
                .map_err(|error| format!("can't open the folder {}: {error}", dir.host.display()))?;
        }
        self.wasi = Some(Wasi::new(ctx));
        Ok(())
    }

    fn seed(&self) -> Digest {
        self.task.as_ref().map_or_else(|| Digest(rand::random()), |(_, context)| context.seed())
    }

    fn wasi_without_folders(&mut self) -> WasiCtxBuilder {
        let log = self.log().clone();
        let stream = |level| Stdio(Arc::new(Mutex::new(Lines::new(log.clone(), level))));
        let mut random = ChaCha12Rng::from_seed(self.seed().0);
        let mut ctx = WasiCtx::builder();
        ctx.stdout(stream(Level::Info))
            .stderr(stream(Level::Warn))
            .insecure_random_seed(random.random())
            .insecure_random(ChaCha12Rng::from_rng(&mut random))
            .secure_random(random)
            .max_random_size(MAX_RANDOM)
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false);
        ctx
    }

    fn wasi(&mut self) -> (&mut Wasi, &mut wasmtime::component::ResourceTable) {
        let wasi = self.wasi.take().unwrap_or_else(|| Wasi::new(self.wasi_without_folders()));
        (self.wasi.insert(wasi), &mut self.table)
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let (wasi, table) = self.wasi();
        WasiCtxView { ctx: &mut wasi.ctx, table }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let hooks =
            Hooks { profile: self.profile.clone(), log: self.log().clone(), context: self.context().ok() };
        let (wasi, table) = self.wasi();
        let (ctx, hooks) = wasi.http.get_or_insert_with(|| (WasiHttpCtx::new(), hooks));
        ctx.set_field_size_limit(MAX_HTTP_FIELDS);
        WasiHttpCtxView { ctx, hooks, table }
    }
}

#[derive(Clone)]
struct Stdio(Arc<Mutex<Lines>>);

impl IsTerminal for Stdio {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Stdio {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

#[async_trait::async_trait]
impl Pollable for Stdio {
    async fn ready(&mut self) {}
}

impl OutputStream for Stdio {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.0.lock().write(&bytes).map_err(|failure| StreamError::Trap(failure.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_WRITE)
    }
}
