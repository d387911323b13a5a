//! `STATE` messages. A destination's echo is re-serialised and may lose its id, so states are compared by value.

use std::num::NonZeroU64;

use super::descriptor;
use crate::json::{Object, Raw};
use crate::types::event::{Kind, Marker, Scope};
use crate::types::key::{Key, hash_id, hash_state, joined};
use crate::types::name::StreamName;
use crate::types::problem::Problem;

const UNREADABLE: Problem =
    Problem::Invalid { field: "state", expected: "a STREAM, GLOBAL or LEGACY state, nested 128 deep at most" };

pub(in crate::read::decode) struct State<'a> {
    pub marker: Marker<'a>,
    stored: Option<u64>,
    rejected: Option<u64>,
}

impl<'a> State<'a> {
    pub fn read(state: &Object<'a>) -> Result<State<'a>, Problem> {
        let (scope, hash) = scope_and_hash(state).ok_or(UNREADABLE)?;
        let stat = |side, name| state.object(side)?.count(name);
        let key = Key { id: state.get("id").and_then(hash_id), state: Some(hash) };
        Ok(State {
            marker: Marker { key, scope, count: stat("sourceStats", "recordCount") },
            stored: stat("destinationStats", "recordCount"),
            rejected: stat("destinationStats", "rejectedRecordCount"),
        })
    }

    pub fn commit(self) -> Kind<'a> {
        Kind::Commit { marker: self.marker, rejected: self.rejected.unwrap_or(0), stored: self.stored }
    }
}

fn scope_and_hash<'a>(state: &Object<'a>) -> Option<(Scope<'a>, NonZeroU64)> {
    match state.get("type").map_or(Some(&b"LEGACY"[..]), Raw::escaped)? {
        b"STREAM" => stream_state(&state.object("stream")?).map(|(stream, hash)| (Scope::Stream(stream), hash)),
        b"GLOBAL" => {
            // Old Python destinations echo the field under its name in their own code.
            let global = state.object("global").or_else(|| state.object("global_"))?;
            let mut streams = Vec::new();
            let mut sum = 0_u64;
            for entry in global.get("stream_states").map_or(Some(Vec::new()), Raw::items)? {
                let (stream, hash) = stream_state(&entry.object()?)?;
                sum = sum.wrapping_add(joined(hash, stream.hash()).get());
                streams.push(stream);
            }
            Some((Scope::Listed(streams), joined(value(&global, "shared_state")?, sum)))
        }
        b"LEGACY" => Some((Scope::All, value(state, "data")?)),
        _ => None,
    }
}

fn stream_state<'a>(entry: &Object<'a>) -> Option<(StreamName<'a>, NonZeroU64)> {
    Some((descriptor(&entry.object("stream_descriptor")?)?, value(entry, "stream_state")?))
}

fn value(parent: &Object<'_>, key: &str) -> Option<NonZeroU64> {
    hash_state(parent.get(key).unwrap_or(Raw(b"null")))
}
