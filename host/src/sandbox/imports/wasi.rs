//! WASI: clocks, random numbers, stdio, and the arguments, variables and folders in the agent's
//! settings. No sockets.

use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::stdio;
use super::wasi_http::Hooks;
use crate::model::Digest;
use crate::sandbox::guest::Guest;

const MAX_RANDOM: u64 = 1 << 20;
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
        let mut random = ChaCha12Rng::from_seed(self.seed().0);
        let mut ctx = WasiCtx::builder();
        stdio::connect(&mut ctx, &log, self.pipes.as_ref());
        for (name, value) in &self.profile.settings.env {
            ctx.env(name, value);
        }
        let args = &self.profile.settings.args;
        // A program takes its first argument for its own name.
        if self.pipes.is_some() || !args.is_empty() {
            ctx.arg(&*self.profile.name).args(args);
        }
        ctx.insecure_random_seed(random.random())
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
