//! Gives each task a span, and exports those over OTLP if OpenTelemetry's variables ask for it.

use std::sync::OnceLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, bail};
use opentelemetry::trace::{Event, SpanContext, SpanId, SpanKind, Status, TraceFlags};
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_otlp::{Protocol, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{
    BatchSpanProcessor, Config, IdGenerator, RandomIdGenerator, SamplingDecision, ShouldSample, SpanData,
    SpanEvents, SpanProcessor,
};

use crate::config::Model;
use crate::model::{Json, Record, Trace, Traced, Usage};

/// How long to wait for the last spans to be exported when the gateway stops.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

static EXPORT: OnceLock<Export> = OnceLock::new();

struct Export {
    sampler: Box<dyn ShouldSample>,
    /// Its queue is bounded: spans are dropped rather than a task delayed.
    batches: BatchSpanProcessor,
}

fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_lowercase()).filter(|value| !value.is_empty())
}

fn otlp_variable(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or(variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

/// Call it outside the async runtime, since the exporter blocks.
pub fn start_export() -> anyhow::Result<()> {
    let is_wanted = match variable("OTEL_TRACES_EXPORTER") {
        Some(exporters) => exporters.split(',').any(|name| name.trim() == "otlp"),
        None => otlp_variable("ENDPOINT").is_some(),
    };
    if !is_wanted || variable("OTEL_SDK_DISABLED").is_some_and(|value| value == "true") {
        return Ok(());
    }
    if otlp_variable("PROTOCOL").is_some_and(|protocol| !matches!(&*protocol, "http/protobuf" | "http/json"))
    {
        bail!(
            "skep exports traces over HTTP; set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, and use the collector's port 4318"
        );
    }
    if otlp_variable("ENDPOINT")
        .is_some_and(|url| !url.starts_with("http://") && !url.starts_with("https://"))
    {
        bail!("OTEL_EXPORTER_OTLP_ENDPOINT must be a full URL, like http://localhost:4318");
    }
    let is_json = otlp_variable("PROTOCOL").is_some_and(|protocol| protocol == "http/json");
    let protocol = if is_json { Protocol::HttpJson } else { Protocol::HttpBinary };
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().with_protocol(protocol).build();
    let mut batches =
        BatchSpanProcessor::builder(exporter.context("can't export traces as the OTEL_ variables say")?)
            .build();
    let is_named = variable("OTEL_SERVICE_NAME").is_some()
        || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|it| it.contains("service.name="));
    let mut resource = Resource::builder();
    if !is_named {
        resource = resource.with_service_name("skep");
    }
    batches.set_resource(&resource.build());
    tracing::info!("exporting spans by OTLP");
    EXPORT.get_or_init(|| Export { sampler: Config::default().sampler, batches });
    Ok(())
}

pub fn finish_export() {
    let Some(export) = EXPORT.get() else { return };
    if let Err(error) = export.batches.shutdown_with_timeout(SHUTDOWN_TIMEOUT) {
        tracing::warn!("the last spans were not exported: {error}");
    }
}

/// A span for a new task. With no parent and no export there is none, and tracing costs nothing.
pub fn begin(parent: Option<Trace>) -> Option<Traced> {
    let export = EXPORT.get();
    if parent.is_none() && export.is_none() {
        return None;
    }
    let ids = RandomIdGenerator::default();
    let parent_span = parent.as_ref().map_or(SpanContext::NONE, Trace::span);
    let trace_id = if parent_span.is_valid() { parent_span.trace_id() } else { ids.new_trace_id() };
    let is_sampled = export.map_or(parent_span.is_sampled(), |export| {
        let context = parent.as_ref().map(Trace::context);
        let sampled =
            export.sampler.should_sample(context.as_ref(), trace_id, "", &SpanKind::Server, &[], &[]);
        sampled.decision == SamplingDecision::RecordAndSample
    });
    let flags = TraceFlags::default().with_sampled(is_sampled);
    let own = SpanContext::new(trace_id, ids.new_span_id(), flags, false, parent_span.trace_state().clone());
    Some(Traced { own: Trace::of(own), parent })
}

/// Exports the span of a task that has ended. It holds no message, result or error text.
pub fn end(record: &Record) {
    let Some(export) = EXPORT.get() else { return };
    let Some(traced) = &record.work.traced else { return };
    let task = &record.summary;
    let own = traced.own.span();
    if !own.is_sampled() {
        return;
    }
    let time = |millis| -> SystemTime { UNIX_EPOCH + Duration::from_millis(millis) };
    let code = task.failure.as_ref().map(|failure| failure.code.to_string());
    let attributes = [
        ("gen_ai.operation.name", Some("invoke_agent".into())),
        ("gen_ai.agent.name", Some(task.agent.to_string())),
        ("skep.task.id", Some(task.id.to_string())),
        ("skep.task.state", Some(crate::wire::state_name(task.state).into())),
        ("skep.task.method", Some(record.work.method.to_string())),
        ("skep.task.skill", record.work.skill.clone()),
        ("skep.caller", Some(task.caller.to_string())),
        ("error.type", code.clone()),
    ];
    let mut events = SpanEvents::default();
    let event = |(after, step): &(u64, _)| {
        Event::new(Json::of(step).text(), time(task.created_at + after), Vec::new(), 0)
    };
    events.events = record.work.steps.iter().map(event).collect();
    export.batches.on_end(SpanData {
        span_context: own,
        parent_span_id: traced.parent.as_ref().map_or(SpanId::INVALID, |parent| parent.span().span_id()),
        parent_span_is_remote: traced.parent.is_some() && !record.work.child,
        span_kind: if record.work.child { SpanKind::Internal } else { SpanKind::Server },
        name: format!("invoke_agent {}", task.agent).into(),
        start_time: time(task.created_at),
        end_time: time(task.updated_at),
        attributes: attributes
            .into_iter()
            .filter_map(|(key, value)| Some(KeyValue::new(key, value?)))
            .collect(),
        dropped_attributes_count: 0,
        events,
        links: Default::default(),
        status: code.map_or(Status::Unset, Status::error),
        instrumentation_scope: scope(),
    });
}

/// The span of one call to a model, by OpenTelemetry's GenAI conventions. It holds no message.
pub struct ModelSpan {
    operation: &'static str,
    traced: Option<Traced>,
    start: SystemTime,
}

impl ModelSpan {
    /// `parent` is the task's span.
    pub fn begin(parent: Option<Trace>, operation: &'static str) -> Self {
        let traced = match (parent, EXPORT.get()) {
            (Some(parent), Some(_)) => begin(Some(parent)),
            // With no export there is no span of its own, so the server's spans belong to the task's.
            (parent, _) => parent.map(|own| Traced { own, parent: None }),
        };
        Self { operation, traced, start: SystemTime::now() }
    }

    /// What the model's server is told.
    pub fn trace(&self) -> Option<Trace> {
        self.traced.as_ref().map(|traced| traced.own.clone())
    }

    pub fn end(self, model: &Model, usage: Option<Usage>, has_succeeded: bool) {
        let (Some(export), Some(traced)) = (EXPORT.get(), self.traced) else { return };
        let own = traced.own.span();
        if !own.is_sampled() {
            return;
        }
        let url = &model.url.0;
        let mut attributes = vec![
            KeyValue::new("gen_ai.operation.name", self.operation),
            // It names the API that the server speaks.
            KeyValue::new("gen_ai.provider.name", "openai"),
            KeyValue::new("gen_ai.request.model", model.model.clone()),
            KeyValue::new("server.address", url.host_str().unwrap_or_default().to_owned()),
            KeyValue::new("server.port", i64::from(url.port_or_known_default().unwrap_or(0))),
        ];
        if let Some(usage) = usage {
            attributes.push(KeyValue::new("gen_ai.usage.input_tokens", usage.input.cast_signed()));
            attributes.push(KeyValue::new("gen_ai.usage.output_tokens", usage.output.cast_signed()));
        }
        if !has_succeeded {
            attributes.push(KeyValue::new("error.type", "_OTHER"));
        }
        export.batches.on_end(SpanData {
            span_context: own,
            parent_span_id: traced.parent.as_ref().map_or(SpanId::INVALID, |parent| parent.span().span_id()),
            parent_span_is_remote: false,
            span_kind: SpanKind::Client,
            name: format!("{} {}", self.operation, model.model).into(),
            start_time: self.start,
            end_time: SystemTime::now(),
            attributes,
            dropped_attributes_count: 0,
            events: SpanEvents::default(),
            links: Default::default(),
            status: if has_succeeded { Status::Unset } else { Status::error("") },
            instrumentation_scope: scope(),
        });
    }
}

fn scope() -> InstrumentationScope {
    InstrumentationScope::builder("skep").with_version(env!("CARGO_PKG_VERSION")).build()
}
