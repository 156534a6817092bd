//! The calls of `wasi:io` whose answers depend on timing. Each records what was ready. A replay waits
//! until just that is ready again, and then gives the same answer.

use futures_util::FutureExt;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::p2::bindings::io::poll::{Host as _, HostPollable};
use wasmtime_wasi::p2::bindings::io::streams::{self, Host as _, HostInputStream, HostOutputStream};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, DynPollable, StreamResult};

use crate::model::Reading;
use crate::sandbox::guest::Guest;

type Input = Resource<DynInputStream>;
type Output = Resource<DynOutputStream>;
type Answer<T> = wasmtime::Result<(Result<T, streams::StreamError>,)>;

pub fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    // Each is a method of `Guest` with the same parameters as in the WIT.
    macro_rules! replace {
        ($interface:ident, $name:literal, $method:ident($($parameter:ident: $type:ty),*)) => {
            $interface.func_wrap_async($name, |mut store, ($($parameter,)*): ($($type,)*)| {
                Box::new(async move { store.data_mut().$method($($parameter),*).await })
            })?
        };
    }
    let mut poll = linker.instance("wasi:io/poll@0.2.12")?;
    replace!(poll, "poll", poll(pollables: Vec<Resource<DynPollable>>));
    replace!(poll, "[method]pollable.ready", is_ready(pollable: Resource<DynPollable>));
    let mut streams = linker.instance("wasi:io/streams@0.2.12")?;
    replace!(streams, "[method]input-stream.read", read(stream: Input, length: u64));
    replace!(streams, "[method]input-stream.skip", skip(stream: Input, length: u64));
    replace!(streams, "[method]output-stream.check-write", check_write(stream: Output));
    replace!(streams, "[method]output-stream.splice", splice(to: Output, from: Input, length: u64));
    linker.allow_shadowing(false);
    Ok(())
}

impl Guest {
    pub(super) fn recorded_ready(&self) -> Option<Vec<u32>> {
        self.recorded(|it| if let Reading::Ready(indexes) = it { Some(indexes) } else { None })
    }

    fn record_ready(&self, is_ready: bool) {
        self.record(Reading::Ready(if is_ready { vec![0] } else { Vec::new() }));
    }

    async fn poll(&mut self, pollables: Vec<Resource<DynPollable>>) -> wasmtime::Result<(Vec<u32>,)> {
        let Some(ready) = self.recorded_ready() else {
            let ready = self.table.poll(pollables).await?;
            self.record(Reading::Ready(ready.clone()));
            return Ok((ready,));
        };
        for pollable in ready.iter().filter_map(|index| pollables.get(*index as usize)) {
            self.table.block(Resource::new_borrow(pollable.rep())).await?;
        }
        Ok((ready,))
    }

    async fn is_ready(&mut self, pollable: Resource<DynPollable>) -> wasmtime::Result<(bool,)> {
        let Some(recorded) = self.recorded_ready() else {
            let is_ready = HostPollable::ready(&mut self.table, pollable).await?;
            self.record_ready(is_ready);
            return Ok((is_ready,));
        };
        if !recorded.is_empty() {
            self.table.block(pollable).await?;
        }
        Ok((!recorded.is_empty(),))
    }

    async fn can_read(&mut self, stream: &Input) -> wasmtime::Result<bool> {
        let recorded = self.recorded_ready();
        let is_ready = same_readiness(&recorded, self.table.get_mut(stream)?.ready()).await;
        if recorded.is_none() {
            self.record_ready(is_ready);
        }
        Ok(is_ready)
    }

    async fn can_write(&mut self, stream: &Output) -> wasmtime::Result<bool> {
        let recorded = self.recorded_ready();
        let is_ready = same_readiness(&recorded, self.table.get_mut(stream)?.ready()).await;
        if recorded.is_none() {
            self.record_ready(is_ready);
        }
        Ok(is_ready)
    }

    async fn read(&mut self, stream: Input, length: u64) -> Answer<Vec<u8>> {
        let read =
            if self.can_read(&stream).await? { self.table.read(stream, length) } else { Ok(Vec::new()) };
        self.for_guest(read)
    }

    async fn skip(&mut self, stream: Input, length: u64) -> Answer<u64> {
        let skipped = if self.can_read(&stream).await? { self.table.skip(stream, length) } else { Ok(0) };
        self.for_guest(skipped)
    }

    async fn check_write(&mut self, stream: Output) -> Answer<u64> {
        let room = if self.can_write(&stream).await? { self.table.check_write(stream) } else { Ok(0) };
        self.for_guest(room)
    }

    async fn splice(&mut self, to: Output, from: Input, length: u64) -> Answer<u64> {
        let is_ready = self.can_write(&to).await? && self.can_read(&from).await?;
        let moved = if is_ready { self.table.splice(to, from, length) } else { Ok(0) };
        self.for_guest(moved)
    }

    fn for_guest<T>(&mut self, result: StreamResult<T>) -> Answer<T> {
        Ok((match result {
            Ok(value) => Ok(value),
            Err(error) => Err(self.table.convert_stream_error(error)?),
        },))
    }
}

/// Whether a stream is ready: as it was recorded, or else as it is now.
async fn same_readiness(recorded: &Option<Vec<u32>>, ready: impl Future<Output = ()>) -> bool {
    match recorded {
        None => ready.now_or_never().is_some(),
        Some(indexes) if indexes.is_empty() => false,
        Some(_) => {
            ready.await;
            true
        }
    }
}
