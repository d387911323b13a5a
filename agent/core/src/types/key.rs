//! How a commit names its checkpoint. States hold customer data, so only their hashes are kept.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::json::Raw;

/// The hashes of a checkpoint's id and of its state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Key {
    pub(crate) id: Option<NonZeroU64>,
    pub(crate) state: Option<NonZeroU64>,
}

impl Key {
    /// Ids decide when both sides have one.
    pub(crate) fn matches(self, other: Key) -> bool {
        match (self.id, other.id) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => self.state.is_some() && self.state == other.state,
        }
    }

    pub(crate) fn hashes(self) -> impl Iterator<Item = NonZeroU64> {
        self.id.into_iter().chain(self.state)
    }
}

/// Hashes an id by its text, so that `7` and `"7"` agree and a 64-bit position is not rounded.
pub(crate) fn hash_id(id: Raw<'_>) -> Option<NonZeroU64> {
    match (id.text(), id.count()) {
        (Some(text), _) => Some(nonzero(mix(b'i', text.as_bytes()))),
        (_, Some(whole)) if id.0.contains(&b'.') => Some(nonzero(mix(b'i', whole.to_string().as_bytes()))),
        _ if id.number().is_some() => Some(nonzero(mix(b'i', id.0))),
        _ => hash_state(id),
    }
}

/// Hashes a state so that a re-serialised echo agrees: key order is ignored, numbers are doubles, and a null
/// member is an absent one. `None` if it is not JSON, or nests over 128 deep.
pub(crate) fn hash_state(state: Raw<'_>) -> Option<NonZeroU64> {
    serde_json::from_slice(state.0).ok().map(|value| nonzero(canonical(&value)))
}

/// One hash for a state that has several parts.
pub(crate) fn joined(first: NonZeroU64, second: u64) -> NonZeroU64 {
    nonzero(xxh3_64_with_seed(&second.to_le_bytes(), first.get()))
}

fn canonical(value: &Value) -> u64 {
    let chain = |seed: u64, next: u64| xxh3_64_with_seed(&next.to_le_bytes(), seed);
    match value {
        Value::Null => mix(b'0', b""),
        Value::Bool(flag) => mix(b'b', &[u8::from(*flag)]),
        // Adding zero turns -0.0 into 0.0.
        Value::Number(number) => mix(b'n', &(number.as_f64().unwrap_or_default() + 0.0).to_le_bytes()),
        Value::String(text) => mix(b's', text.as_bytes()),
        Value::Array(items) => items.iter().map(canonical).fold(mix(b'[', b""), chain),
        Value::Object(members) => {
            let present = members.iter().filter(|(_, value)| !value.is_null());
            let sum = present
                .map(|(key, value)| chain(mix(b'k', key.as_bytes()), canonical(value)))
                .fold(0, u64::wrapping_add);
            chain(mix(b'{', b""), sum)
        }
    }
}

fn mix(kind: u8, bytes: &[u8]) -> u64 {
    xxh3_64_with_seed(bytes, kind.into())
}

fn nonzero(hash: u64) -> NonZeroU64 {
    NonZeroU64::new(hash).unwrap_or(NonZeroU64::MIN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn states_are_compared_by_value() {
        for (one, other, same) in [
            (r#"{"a":1,"b":[1.50,1E3]}"#, r#"{ "b": [1.5, 1000.0], "a": 1.0 }"#, true),
            (r#"{"a":{"n":null},"z":-0.0}"#, r#"{"a":{},"z":0,"gone":null}"#, true),
            (r#""é\/""#, r#""\u00e9/""#, true),
            ("123456789012345678901234567890", "1.2345678901234568e+29", true),
            ("[1,2]", "[2,1]", false),
            ("[null]", "[]", false),
            (r#"{"a":1,"b":2}"#, r#"{"a":2,"b":1}"#, false),
            ("1", r#""1""#, false),
        ] {
            assert_eq!(hash_state(Raw(one.as_bytes())) == hash_state(Raw(other.as_bytes())), same, "{one} {other}");
        }
    }

    #[test]
    fn ids_are_compared_by_text() {
        assert_eq!(hash_id(Raw(b"7")), hash_id(Raw(b"\"7\"")));
        assert_eq!(hash_id(Raw(b"7")), hash_id(Raw(b"7.0")));
        assert_ne!(hash_id(Raw(b"9007199254740993")), hash_id(Raw(b"9007199254740992")));
    }
}
