//! Singer: a tap's messages, a target's acknowledgements, and the `METRIC:` lines that either logs.

use std::time::Duration;

use memchr::memmem;

use super::{Decoded, Emit};
use crate::json::{self, Object, Raw};
use crate::types::error::ReportedError;
use crate::types::event::{Batch, Emission, Event, Kind, Marker, Scope};
use crate::types::key::{Key, hash_state};
use crate::types::name::StreamName;
use crate::types::problem::Problem;
use crate::types::system::System;
use crate::types::time::Time;

const METRIC: &[u8] = b"METRIC: {";

pub(super) fn decode_message(message: &Object<'_>, emit: &mut impl Emit) -> Decoded {
    let mut say = |time, kind: Kind<'_>| emit(Event::new(System::SINGER, time, kind));
    let stream = || message.text("stream").filter(|name| !name.is_empty()).map(|name| StreamName::new(None, name));
    match (message.get("type").and_then(Raw::escaped).unwrap_or_default(), stream()) {
        (b"RECORD", Some(stream)) => {
            let bytes = json::compact_utf16_len(message.get("record").ok_or(Problem::Missing("record"))?);
            let extracted = message.get("time_extracted").and_then(|time| Time::parse(time.escaped()?)?.wall());
            say(extracted, Kind::Records(Emission::new(stream, 1, Some(bytes))));
        }
        (b"STATE", _) => match message.get("value") {
            Some(value) => say(None, Kind::Checkpoint(marker(value)?)),
            None => return Ok(false),
        },
        // The records of a batch message are in files, which lagline does not open.
        (b"BATCH", Some(_)) => say(None, Kind::Uncounted),
        (b"SCHEMA" | b"ACTIVATE_VERSION", Some(_)) => {}
        _ => return Ok(false),
    }
    Ok(true)
}

/// A target prints the bare value of the state that it has made durable.
pub(super) fn decode_acknowledgement(object: &Object<'_>, line: &[u8], emit: &mut impl Emit) -> Decoded {
    let enveloped = object.get("value").filter(|_| object.text("type").is_some_and(|kind| kind == "STATE"));
    let commit = Kind::Commit { marker: marker(enveloped.unwrap_or(Raw(line)))?, rejected: 0, stored: None };
    // Any JSON could be a state, so this says nothing about the system.
    emit(Event::new(System::NATIVE, None, commit));
    Ok(true)
}

fn marker(state: Raw<'_>) -> Result<Marker<'static>, Problem> {
    let hash =
        hash_state(state).ok_or(Problem::Invalid { field: "value", expected: "JSON nested 128 deep at most" })?;
    Ok(Marker { key: Key { id: None, state: Some(hash) }, scope: Scope::All, count: None })
}

/// Meltano's JSON log holds the plugin's line under `event`, and other JSON loggers under `message`.
pub(super) fn decode_json_log(entry: &Object<'_>, emit: &mut impl Emit) -> Decoded {
    let Some(line) = entry.get("event").or_else(|| entry.get("message")) else { return Ok(false) };
    let mentions_metric = line.0.ends_with(b"}\"") && memmem::find(line.0, METRIC).is_some();
    match mentions_metric.then(|| line.text()).flatten() {
        Some(line) => decode_metric(line.as_bytes(), emit),
        None => Ok(false),
    }
}

pub(super) fn decode_metric(line: &[u8], emit: &mut impl Emit) -> Decoded {
    let Some(at) = memmem::find(line, METRIC) else { return Ok(false) };
    let point = &line[at + METRIC.len() - 1..];
    // Meltano adds fields of its own after the point.
    let Some(point) = json::value_len(point).and_then(|len| Object::parse(&point[..len])) else { return Ok(false) };
    let (Some(metric), Some(tags)) = (point.text("metric"), point.object("tags")) else { return Ok(false) };
    let mut say = |kind: Kind<'_>| emit(Event::new(System::SINGER, None, kind));
    match &*metric {
        // An SDK target counts the same records again. Its points have a pid, as the tap's do, but no context.
        "record_count"
            if tags.get("pid").is_some() && !tags.members().any(|(key, _)| key.is_some_and(|key| key == "context")) => {
        }
        "record_count" => {
            let name = ["stream", "table", "endpoint"].into_iter().find_map(|tag| tags.text(tag)).unwrap_or_default();
            let count = point.count("value").ok_or(Problem::Invalid { field: "value", expected: "a whole number" })?;
            say(Kind::Records(Emission {
                commits_shown: false,
                ..Emission::new(StreamName::new(None, name), count, None)
            }));
        }
        "batch_processing_time" => {
            let seconds = point.get("value").and_then(Raw::number).filter(|seconds| *seconds < 1e7);
            let time = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            let phases = [("storage".into(), time.ok_or(Problem::Invalid { field: "value", expected: "seconds" })?)];
            say(Kind::Batch(Batch { phases: phases.into_iter().collect(), partial: true, ..Batch::default() }));
        }
        _ => {}
    }
    if matches!(&*metric, "sync_duration" | "batch_processing_time")
        && tags.text("status").is_some_and(|status| status == "failed")
    {
        say(ReportedError::new(if metric == "sync_duration" { "source" } else { "destination" }).into());
    }
    Ok(true)
}
