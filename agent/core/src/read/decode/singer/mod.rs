//! Singer: a tap's messages, and a target's acknowledgements.

pub(super) mod metric;
pub(super) mod python;

use super::{Decoded, Emit};
use crate::json::{self, Object, Raw};
use crate::types::event::{Emission, Event, Kind, Marker, Progress, Scope};
use crate::types::key::{Key, hash_state};
use crate::types::name::StreamName;
use crate::types::problem::Problem;
use crate::types::system::System;
use crate::types::time::Time;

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
        // A tap sends it for each stream that it reads, with or without records.
        (b"SCHEMA", stream @ Some(_)) => say(None, Kind::Progress(Progress { stream, ..Progress::default() })),
        (b"ACTIVATE_VERSION", Some(_)) => {}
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
