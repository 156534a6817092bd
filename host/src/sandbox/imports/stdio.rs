//! A guest's standard streams. They go to the log, except that a command's carry its task and its result.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use crate::model::{Failure, Level};
use crate::sandbox::log::{Lines, Log};
use crate::sandbox::shape::Output;

const MAX_WRITE: usize = 64 << 10;
/// How much of the end of stderr a failed command's error quotes.
const STDERR_KEPT: usize = 2000;

/// A command's streams.
pub struct Pipes {
    stdin: Bytes,
    stdout: Arc<Mutex<Output>>,
    end_of_stderr: Arc<Mutex<VecDeque<u8>>>,
}

impl Pipes {
    pub fn new(stdin: Bytes, stdout: Output) -> Self {
        Self { stdin, stdout: Arc::new(Mutex::new(stdout)), end_of_stderr: Arc::default() }
    }

    pub fn stdout(&self) -> MutexGuard<'_, Output> {
        self.stdout.lock()
    }

    pub fn end_of_stderr(&self) -> String {
        String::from_utf8_lossy(self.end_of_stderr.lock().make_contiguous()).into_owned()
    }
}

pub fn connect(ctx: &mut WasiCtxBuilder, log: &Arc<Log>, pipes: Option<&Pipes>) {
    let mut errors = Lines::new(log.clone(), Level::Warn);
    let Some(pipes) = pipes else {
        let mut lines = Lines::new(log.clone(), Level::Info);
        ctx.stdout(Sink::new(move |bytes| lines.write(bytes)));
        ctx.stderr(Sink::new(move |bytes| errors.write(bytes)));
        return;
    };
    let stdout = pipes.stdout.clone();
    let end_of_stderr = pipes.end_of_stderr.clone();
    ctx.stdin(MemoryInputPipe::new(pipes.stdin.clone()));
    ctx.stdout(Sink::new(move |bytes| stdout.lock().write(bytes)));
    ctx.stderr(Sink::new(move |bytes| {
        let mut end = end_of_stderr.lock();
        end.extend(bytes);
        let excess = end.len().saturating_sub(STDERR_KEPT);
        end.drain(..excess);
        errors.write(bytes)
    }));
}

type Write = dyn FnMut(&[u8]) -> Result<(), Failure> + Send;

/// A stream that is always ready. A failure to write ends the turn.
#[derive(Clone)]
struct Sink(Arc<Mutex<Write>>);

impl Sink {
    fn new(write: impl FnMut(&[u8]) -> Result<(), Failure> + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(write)))
    }
}

impl IsTerminal for Sink {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Sink {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

#[async_trait::async_trait]
impl Pollable for Sink {
    async fn ready(&mut self) {}
}

impl OutputStream for Sink {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        (self.0.lock())(&bytes).map_err(|failure| StreamError::Trap(failure.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_WRITE)
    }
}
