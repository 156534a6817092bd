//! W3C trace context.

use std::collections::HashMap;

use opentelemetry::Context;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanContext, TraceContextExt};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use serde::{Deserialize, Serialize};

use super::{Attributes, Event};

const PARENT: &str = "traceparent";
const STATE: &str = "tracestate";
/// For each field. The standard lets a longer `tracestate` be dropped.
const MAX_FIELD: usize = 512;
/// The hex digits in a `traceparent`'s version, trace id, span id and flags.
const PARENT_LENGTHS: [usize; 4] = [2, 32, 16, 2];

/// One span of a trace, as the fields that name it in headers and in events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trace(HashMap<String, String>);

/// A task's span in a trace, and that span's parent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Traced {
    pub own: Trace,
    pub parent: Option<Trace>,
}

impl Trace {
    /// A malformed `traceparent` counts as none, as the standard asks.
    pub fn read<'a>(field: impl Fn(&str) -> Option<&'a str>) -> Option<Self> {
        let given = |name: &str| {
            let is_valid =
                |text: &&str| text.len() <= MAX_FIELD && text.bytes().all(|c| (b' '..=b'~').contains(&c));
            Some((name.to_owned(), field(name).filter(is_valid)?.to_owned()))
        };
        // The lengths are checked here, since the library would pad a short id and accept it.
        let parent = given(PARENT).filter(|(_, text)| {
            text.trim().split('-').map(str::len).take(PARENT_LENGTHS.len()).eq(PARENT_LENGTHS)
        })?;
        let span = Self([parent].into_iter().chain(given(STATE)).collect()).span();
        span.is_valid().then(|| Self::of(span))
    }

    pub fn in_event(attributes: &Attributes) -> Option<Self> {
        Self::read(|name| attributes.get(name)?.as_str())
    }

    pub fn of(span: SpanContext) -> Self {
        let mut fields = HashMap::new();
        TraceContextPropagator::new()
            .inject_context(&Context::new().with_remote_span_context(span), &mut fields);
        fields.retain(|_, value| !value.is_empty());
        Self(fields)
    }

    pub fn context(&self) -> Context {
        TraceContextPropagator::new().extract_with_context(&Context::new(), &self.0)
    }

    pub fn span(&self) -> SpanContext {
        self.context().span().span_context().clone()
    }

    pub fn fields(&self) -> impl Iterator<Item = (&'static str, &str)> {
        [PARENT, STATE].into_iter().filter_map(|name| Some((name, self.0.get(name)?.as_str())))
    }
}

impl Event {
    /// Puts the event in `trace`, unless it names one already.
    pub fn within(self, trace: Option<&Trace>) -> Self {
        let trace = trace.filter(|_| !self.attributes.contains_key(PARENT));
        trace.into_iter().flat_map(Trace::fields).fold(self, |event, (name, value)| event.with(name, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

    fn read(parent: &str, state: &str) -> Option<Vec<String>> {
        let trace = Trace::read(|name| Some(if name == PARENT { parent } else { state }))?;
        Some(trace.fields().map(|(_, value)| value.to_owned()).collect())
    }

    #[test]
    fn only_what_is_well_formed_is_carried() {
        assert_eq!(read(GOOD, "a=1,b=2").unwrap(), [GOOD, "a=1,b=2"]);
        for state in ["", "a=1\r\nx: y", "a=é", &format!("a={}", "x".repeat(600))] {
            assert_eq!(read(GOOD, state).unwrap(), [GOOD]);
        }
        for parent in [
            "",
            "00",
            "00-cc-dd-01",
            &GOOD.replace("00f067aa0ba902b7", &"0".repeat(16)),
            &GOOD.replacen("00", "ff", 1),
        ] {
            assert_eq!(read(parent, "a=1"), None, "{parent}");
        }
    }
}
