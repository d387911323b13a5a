//! Turns lagline's traces into the types of the OpenTelemetry SDK.

use std::time::{Duration, SystemTime};

use lagline_core::trace::{self, Attribute, Span, Trace};
use lagline_core::{SpanRef, Workload};
use opentelemetry::trace::{Link, SpanContext, SpanId, SpanKind, Status, TraceFlags, TraceState};
use opentelemetry::{Array, InstrumentationScope, KeyValue, Value};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{SpanData, SpanLinks};

/// The pipeline's own attributes beat the `shared` ones.
pub(super) fn resource(resource: &trace::Resource, shared: &[(String, String)]) -> Resource {
    let pipeline = &resource.pipeline;
    let of_pod = resource.workload.iter().flat_map(|workload| {
        let namespace = pipeline.namespace().unwrap_or_default();
        let Workload { pod, uid, container, node, .. } = &**workload;
        [
            ("k8s.namespace.name", namespace),
            ("k8s.pod.name", pod),
            ("k8s.pod.uid", uid),
            ("k8s.container.name", container),
            ("k8s.node.name", node),
        ]
    });
    Resource::builder_empty()
        .with_attributes(shared.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone())))
        .with_service_name(pipeline.name().to_owned())
        .with_attributes(pipeline.namespace().map(|namespace| KeyValue::new("service.namespace", namespace.to_owned())))
        .with_attributes(of_pod.map(|(key, value)| KeyValue::new(key, value.to_owned())))
        .with_attribute(KeyValue::new("lagline.system", resource.system.to_string()))
        .build()
}

pub(super) fn spans(trace: Trace) -> impl Iterator<Item = SpanData> {
    let mut of_root = trace.link;
    trace.spans.into_iter().map(move |span| span_data(trace.id, span, of_root.take()))
}

fn span_data(trace: u128, span: Span, link: Option<SpanRef>) -> SpanData {
    let mut links = SpanLinks::default();
    links.links.extend(link.map(|link| Link::with_context(context(link))));
    let system_time =
        |time: lagline_core::Time| SystemTime::UNIX_EPOCH + Duration::from_nanos(time.nanos().unsigned_abs());
    SpanData {
        span_context: context(SpanRef::new(trace, span.id)),
        parent_span_id: span.parent.map_or(SpanId::INVALID, SpanId::from),
        parent_span_is_remote: false,
        span_kind: SpanKind::Internal,
        name: span.name,
        start_time: system_time(span.end.minus(span.duration)),
        end_time: system_time(span.end),
        attributes: span.attributes.into_iter().map(|(key, attribute)| KeyValue::new(key, value(attribute))).collect(),
        dropped_attributes_count: 0,
        events: Default::default(),
        links,
        status: span.failure.map_or(Status::Unset, Status::error),
        instrumentation_scope: InstrumentationScope::builder("lagline").with_version(env!("CARGO_PKG_VERSION")).build(),
    }
}

fn context(span: SpanRef) -> SpanContext {
    SpanContext::new(span.trace().into(), span.span.into(), TraceFlags::SAMPLED, false, TraceState::NONE)
}

fn value(attribute: Attribute) -> Value {
    match attribute {
        Attribute::Text(text) => text.into(),
        Attribute::Texts(texts) => Value::Array(Array::String(texts.into_iter().map(Into::into).collect())),
        Attribute::Count(count) => i64::try_from(count).unwrap_or(i64::MAX).into(),
        Attribute::Seconds(seconds) => seconds.into(),
        Attribute::Flag(flag) => flag.into(),
    }
}
