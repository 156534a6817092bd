//! What the host keeps for one instance.

use std::sync::Arc;

use wasmtime::component::ResourceTable;
use wasmtime::{Engine, ResourceLimiter, Store};

use super::cpu;
use super::failure::out_of_memory;
use super::imports::clocks::MonotonicClock;
use super::imports::{Calls, Pipes, Wasi};
use super::log::Log;
use super::program::Profile;
use crate::model::{Failure, Part, Reading, Report, TaskId};
use crate::turn::{CallError, CallResult, Context, Lease};

/// Streams, pollables and other WASI resources that an instance may hold at once.
pub const MAX_HANDLES: usize = 1024;

/// One host call may copy this much even under a small `limits.output`, since other imports need it.
const MIN_TRANSFER: usize = 32 << 20;

const MAX_INSTANCES: usize = 256;
const MAX_TABLES: usize = 32;
const MAX_MEMORIES: usize = 8;

pub struct Guest {
    pub profile: Arc<Profile>,
    /// Absent while the agent is asked for its card.
    pub task: Option<(TaskId, Arc<dyn Context>)>,
    pub lease: Lease,
    /// Bytes of linear memory, tables and garbage-collected heap.
    pub memory: usize,
    pub table: ResourceTable,
    /// Made at first use, which most turns never reach.
    pub wasi: Option<Box<Wasi>>,
    /// Made at first use too.
    pub clock: Option<MonotonicClock>,
    /// Only a command has them.
    pub pipes: Option<Pipes>,
    pub calls: Calls,
    log: Option<Arc<Log>>,
}

impl Guest {
    pub fn store(engine: &Engine, profile: Arc<Profile>, lease: Lease) -> Store<Self> {
        let transfer = profile.settings.limits.output.0.saturating_mul(2).max(MIN_TRANSFER);
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        let guest = Self {
            profile,
            task: None,
            lease,
            memory: 0,
            table,
            wasi: None,
            clock: None,
            pipes: None,
            calls: Calls::default(),
            log: None,
        };
        let mut store = Store::new(engine, guest);
        store.limiter(|guest| guest);
        store.set_hostcall_fuel(transfer);
        store.set_max_component_handles(4 * MAX_HANDLES);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|_| Ok(cpu::on_tick()));
        store
    }

    pub fn log(&mut self) -> &Arc<Log> {
        let task = self.task.as_ref().map(|(id, context)| (*id, Arc::downgrade(context)));
        self.log.get_or_insert_with(|| Arc::new(Log::new(self.profile.clone(), task)))
    }

    pub fn context(&self) -> CallResult<Arc<dyn Context>> {
        let context = self.task.as_ref().map(|(_, context)| context.clone());
        context.ok_or_else(|| CallError::Denied("an agent has no grants while it gives its card".into()))
    }

    /// The turn's next recorded reading, which must be of the kind that `of_kind` takes apart.
    pub fn recorded<T>(&self, of_kind: impl FnOnce(Reading) -> Option<T>) -> Option<T> {
        let (_, context) = self.task.as_ref()?;
        let value = of_kind(context.recorded()?);
        if value.is_none() {
            context.diverge();
        }
        value
    }

    pub fn record(&self, reading: Reading) {
        if let Some((_, context)) = &self.task {
            context.record(reading);
        }
    }

    pub fn begin_turn(&mut self, id: TaskId, context: Arc<dyn Context>) {
        if let Some(log) = &self.log {
            log.restart(Some((id, Arc::downgrade(&context))));
        }
        self.task = Some((id, context));
    }

    pub fn end_turn(&mut self) {
        self.task = None;
        self.calls = Calls::default();
        if let Some(wasi) = &mut self.wasi {
            wasi.end_turn();
        }
    }

    pub fn report(&mut self, report: Report) -> Result<(), Failure> {
        let Some((_, context)) = &self.task else { return Ok(()) };
        let held = report.size() + (1 + report.items()) * size_of::<Part>();
        context.report(report)?;
        self.lease.charge(held)
    }

    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        let limit = self.profile.settings.limits.memory;
        let wanted = self.memory.saturating_add(bytes);
        if wanted > limit.0 {
            return Err(out_of_memory(limit).into());
        }
        self.lease.charge(bytes)?;
        self.memory = wanted;
        Ok(true)
    }
}

impl ResourceLimiter for Guest {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }

    fn instances(&self) -> usize {
        MAX_INSTANCES
    }

    fn tables(&self) -> usize {
        MAX_TABLES
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES
    }
}
