//! Turns spans into native `span` events, with children before their parents.

use std::collections::HashMap;

use lagline_core::Problem;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span, SpanFlags};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::resource::{OtlpSender, attribute, text_attribute};
use super::{BodyFault, OtlpBatch, time_of};

pub(super) fn add(
    delivery: &mut OtlpBatch,
    request: &ExportTraceServiceRequest,
    namespace: Option<&str>,
) -> Result<(), BodyFault> {
    // A Collector that joins batches repeats a Resource, so one tree can be spread over several.
    let mut senders: Vec<(OtlpSender, Vec<&Span>)> = Vec::new();
    let mut places = HashMap::new();
    for group in &request.resource_spans {
        let spans = group.scope_spans.iter().filter(|scope| !is_our_own(group, scope)).flat_map(|scope| &scope.spans);
        let (sound, unsound): (Vec<&Span>, Vec<&Span>) = spans.partition(|span| is_sound(span));
        match OtlpSender::of(group.resource.as_ref(), namespace) {
            Err(problem) => delivery.reject(sound.len() + unsound.len(), problem),
            Ok(sender) => {
                let cause = "a span needs a name, a trace id, a span id, and a start that is not after its end";
                delivery.reject(unsound.len(), Problem::Other(cause));
                let names =
                    (sender.naming.pipeline.clone().map(|id| id.to_string()), sender.naming.default_pipeline.clone());
                let place = *places.entry((sender.log_of(""), names)).or_insert(senders.len());
                if place == senders.len() {
                    senders.push((sender, Vec::new()));
                }
                senders[place].1.extend(sound);
            }
        }
    }
    for (sender, spans) in senders {
        for (span, parent) in children_first(spans) {
            delivery.is_timed = true;
            delivery.begin_record(&sender, "")?;
            delivery.add_line("", &event(span, parent))?;
        }
    }
    Ok(())
}

/// What any lagline exported has been counted already, and would go round for ever.
fn is_our_own(group: &ResourceSpans, spans: &ScopeSpans) -> bool {
    group.resource.as_ref().is_some_and(|resource| attribute(&resource.attributes, "lagline.system").is_some())
        || spans.scope.as_ref().is_some_and(|scope| scope.name == "lagline" && !scope.version.is_empty())
}

fn is_sound(span: &Span) -> bool {
    let times = time_of(span.start_time_unix_nano).zip(time_of(span.end_time_unix_nano));
    !span.name.is_empty() && is_id(&span.trace_id) && is_id(&span.span_id) && times.is_some_and(|(from, to)| from <= to)
}

fn is_id(id: &[u8]) -> bool {
    id.iter().any(|byte| *byte != 0)
}

/// A span's id is unique only within its trace.
fn id_in_trace(span: &Span, id: &[u8]) -> u64 {
    xxh3_64_with_seed(id, xxh3_64(&span.trace_id))
}

/// A parent in another process, such as a scheduler, would be waited for in vain.
fn local_parent(span: &Span) -> Option<u64> {
    let is_remote = match span.flags & SpanFlags::ContextHasIsRemoteMask as u32 {
        0 => matches!(span.kind(), SpanKind::Server | SpanKind::Consumer),
        _ => span.flags & SpanFlags::ContextIsRemoteMask as u32 != 0,
    };
    (!is_remote && is_id(&span.parent_span_id)).then(|| id_in_trace(span, &span.parent_span_id))
}

/// Each span with its parent. They are in the order of their ends, except that no parent precedes its child.
fn children_first(mut spans: Vec<&Span>) -> Vec<(&Span, Option<u64>)> {
    spans.sort_by_key(|span| span.end_time_unix_nano);
    let places: HashMap<u64, usize> =
        spans.iter().enumerate().map(|(place, span)| (id_in_trace(span, &span.span_id), place)).collect();
    let mut parents: Vec<Option<u64>> = spans.iter().map(|span| local_parent(span)).collect();
    let mut children = vec![Vec::new(); spans.len()];
    for (place, span) in spans.iter().enumerate().rev() {
        let Some(&parent) = parents[place].and_then(|id| places.get(&id)) else { continue };
        // A parent did not wait for work that mostly went on after it.
        if span.start_time_unix_nano.midpoint(span.end_time_unix_nano) > spans[parent].end_time_unix_nano {
            parents[place] = None;
        } else {
            children[parent].push(place);
        }
    }
    let mut ordered = Vec::with_capacity(spans.len());
    let mut is_entered = vec![false; spans.len()];
    for first in 0..spans.len() {
        let mut path = Vec::new();
        let mut next = Some(first);
        loop {
            path.extend(next.filter(|place| !std::mem::replace(&mut is_entered[*place], true)));
            let Some(&place) = path.last() else { break };
            next = children[place].pop();
            if next.is_none() {
                ordered.push((spans[place], parents[place]));
                path.pop();
            }
        }
    }
    ordered
}

fn event(span: &Span, parent: Option<u64>) -> String {
    let name = lagline_core::shortened(&span.name);
    let phase = text_attribute(&span.attributes, "lagline.phase").map(lagline_core::shortened);
    let event = serde_json::json!({
        "lagline": "span",
        "name": phase.map_or_else(|| name.to_string(), |phase| format!("{phase}:{name}")),
        "id": id_in_trace(span, &span.span_id).to_string(),
        "parent": parent.map(|id| id.to_string()),
        "duration_ms": (span.end_time_unix_nano - span.start_time_unix_nano) as f64 / 1e6,
        "time": time_of(span.end_time_unix_nano).map(|time| time.to_string()),
    });
    event.to_string()
}
