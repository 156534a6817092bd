//! Converts the error that stopped a guest into the failure that its caller sees.

use wasmtime::component::ResourceTableError;
use wasmtime::{GcHeapOutOfMemory, ThrownException, Trap};
use wasmtime_wasi::I32Exit;

use super::guest::MAX_HANDLES;
use crate::config::Size;
use crate::model::{ErrorCode, Failure};

pub fn out_of_memory(limit: Size) -> Failure {
    let text =
        format!("the agent needed more than {limit} of memory; `limits.memory` in its settings allows more");
    Failure::new(ErrorCode::MemoryLimit, text)
}

pub fn explain(error: &wasmtime::Error, memory_limit: Size) -> Failure {
    if let Some(failure) = error.downcast_ref::<Failure>() {
        return failure.clone();
    }
    if error.is::<GcHeapOutOfMemory<()>>() {
        return out_of_memory(memory_limit);
    }
    if error.is::<ThrownException>() {
        return Failure::new(ErrorCode::Trap, "the agent threw an exception that nothing caught");
    }
    // wasmtime has no public type for two of these errors.
    let cause = error.root_cause().to_string();
    if cause.starts_with("too much data is being copied") {
        let text = "the agent passed too much in one call; `limits.output` in its settings allows more";
        return Failure::new(ErrorCode::OutputLimit, text);
    }
    if matches!(error.downcast_ref(), Some(ResourceTableError::Full))
        || cause.ends_with("handle limit exceeded")
    {
        let text =
            format!("the agent held more than {MAX_HANDLES} handles at once; it must drop those it has used");
        return Failure::new(ErrorCode::MemoryLimit, text);
    }
    let text = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(Trap::StackOverflow), _) => "the agent overflowed its stack".into(),
        (Some(Trap::UnreachableCodeReached), _) => "the agent crashed; the gateway's log may say why".into(),
        (_, Some(I32Exit(status))) => format!("the agent exited with status {status} instead of answering"),
        _ => format!("the agent crashed: {cause}"),
    };
    Failure::new(ErrorCode::Trap, text)
}

/// The innermost functions that were running, for the log.
pub fn backtrace(error: &wasmtime::Error) -> Option<String> {
    let frames = error.downcast_ref::<wasmtime::WasmBacktrace>()?.frames();
    let name = |frame: &wasmtime::FrameInfo| {
        format!("{:#}", rustc_demangle::demangle(frame.func_name().unwrap_or("?")))
    };
    let mut names: Vec<_> = frames.iter().map(name).collect();
    names.dedup();
    Some(names.join(" < "))
}
