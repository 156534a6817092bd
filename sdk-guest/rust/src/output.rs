//! Reports on the running task. Watchers see each call as it is made.

pub use crate::bindings::output::Level;
use crate::{Part, Value, host};

/// Says how the work is going. Not part of the result.
pub fn status(text: impl AsRef<str>) {
    host::output::status(text.as_ref());
}

/// Appends to the result, which carries over from turn to turn.
pub fn chunk(part: impl Into<Part>) {
    host::output::chunk(&part.into());
}

/// Adds a named output beside the result.
pub fn artifact(name: &str, parts: impl IntoIterator<Item = impl Into<Part>>) {
    let parts: Vec<Part> = parts.into_iter().map(Into::into).collect();
    host::output::artifact(name, &parts);
}

/// Says more about how this turn ends, as an object. `metadata` is attached to the task, and
/// `"reply": "message"` gives a waiting A2A caller a bare message.
pub fn detail(extra: &Value) {
    host::output::detail(&extra.to_string());
}

/// Writes to the gateway's log, never to the caller.
pub fn log(level: Level, text: impl AsRef<str>) {
    host::output::log(level, text.as_ref());
}
