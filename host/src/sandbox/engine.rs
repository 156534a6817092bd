//! wasmtime's settings.

use std::num::NonZeroUsize;
use std::sync::OnceLock;

use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{
    Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig, WasmBacktraceDetails,
};

use super::bindings::Agent;
use super::guest::Guest;

/// Instances that may exist beside the running tasks, such as those that are asked for a card.
pub const SPARE_SLOTS: usize = 8;

const TABLES_PER_SLOT: u32 = 4;
const CORE_INSTANCES_PER_SLOT: u32 = 32;
const MAX_TABLE_ELEMENTS: usize = 100_000;

/// The settings that compiled code depends on.
pub fn base_config() -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .wasm_memory64(false)
        .wasm_gc(true)
        .wasm_exceptions(true)
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        .wasm_backtrace_max_frames(NonZeroUsize::new(8));
    config
}

/// An engine, with every import linked.
pub struct Runtime {
    pub engine: Engine,
    linker: OnceLock<Linker<Guest>>,
}

impl Runtime {
    fn new(config: &Config) -> wasmtime::Result<Self> {
        Ok(Self { engine: Engine::new(config)?, linker: OnceLock::new() })
    }

    pub fn linker(&self) -> wasmtime::Result<&Linker<Guest>> {
        if let Some(linker) = self.linker.get() {
            return Ok(linker);
        }
        let mut linker = Linker::new(&self.engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        super::imports::files::add_to_linker(&mut linker)?;
        super::imports::clocks::add_to_linker(&mut linker)?;
        super::imports::readiness::add_to_linker(&mut linker)?;
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
        Agent::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
        Ok(self.linker.get_or_init(|| linker))
    }
}

pub struct Engines {
    /// Reuses memory mappings, which makes an instance about five times cheaper.
    pub pooled: Option<Runtime>,
    /// For a component that doesn't fit one slot of the pool, and so could starve the others.
    pub plain: Runtime,
}

impl Engines {
    pub fn new(running: usize) -> wasmtime::Result<Self> {
        let slots = running + SPARE_SLOTS + super::reuse::MAX_IDLE;
        let mut config = base_config();
        config.allocation_strategy(InstanceAllocationStrategy::Pooling(pool(slots)));
        let pooled = Runtime::new(&config).inspect_err(|error| {
            tracing::warn!(
                "can't map an instance pool, so tasks will start more slowly; lower `limits.running` or raise \
                 the address-space limit: {error:#}"
            );
        });
        Ok(Self { pooled: pooled.ok(), plain: Runtime::new(&base_config())? })
    }

    pub fn all(&self) -> Vec<Engine> {
        self.pooled.iter().chain([&self.plain]).map(|runtime| runtime.engine.clone()).collect()
    }

    /// Calls `open` with the fastest engine that accepts the component.
    pub fn open(
        &self,
        open: impl Fn(&Engine) -> wasmtime::Result<Component>,
    ) -> wasmtime::Result<(&Runtime, Component)> {
        if let Some(pooled) = &self.pooled
            && let Ok(component) = open(&pooled.engine)
        {
            return Ok((pooled, component));
        }
        Ok((&self.plain, open(&self.plain.engine)?))
    }
}

fn pool(slots: usize) -> PoolingAllocationConfig {
    let slots = u32::try_from(slots).unwrap_or(u32::MAX);
    // Without PAGEMAP_SCAN, wasmtime zeroes all resident memory on reuse, dirty or not, so keep less.
    let resident = if PoolingAllocationConfig::is_pagemap_scan_available() { 2 << 20 } else { 64 << 10 };
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots)
        // A garbage-collected heap takes a memory too.
        .total_memories(slots.saturating_mul(2))
        .total_gc_heaps(slots)
        .total_stacks(slots)
        .total_tables(slots.saturating_mul(TABLES_PER_SLOT))
        .total_core_instances(slots.saturating_mul(CORE_INSTANCES_PER_SLOT))
        .max_memories_per_component(1)
        .max_tables_per_component(TABLES_PER_SLOT)
        .max_core_instances_per_component(CORE_INSTANCES_PER_SLOT)
        .table_elements(MAX_TABLE_ELEMENTS)
        .max_core_instance_size(4 << 20)
        .max_component_instance_size(16 << 20)
        .linear_memory_keep_resident(resident)
        .table_keep_resident(64 << 10)
        .pagemap_scan(Enabled::Auto);
    pool
}
