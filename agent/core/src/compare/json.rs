//! The one spelling of a JSON document. Its numbers keep all their digits, which a parsed value would not.

use std::collections::BTreeMap;
use std::io::Write;

use serde_json::value::RawValue;

use super::number::spell_number;
use super::timestamp::parse_timestamp;

const MAX_DEPTH: usize = 64;

/// `None` if it is no JSON, or is nested too deeply.
pub(super) fn spell_json(text: &str, is_typed: bool, out: &mut Vec<u8>) -> Option<()> {
    spell(serde_json::from_str(text).ok()?, is_typed, MAX_DEPTH, out)
}

fn spell(value: &RawValue, is_typed: bool, depth: usize, out: &mut Vec<u8>) -> Option<()> {
    let (text, depth) = (value.get(), depth.checked_sub(1)?);
    match text.as_bytes().first()? {
        b'{' => {
            out.push(b'{');
            for (name, member) in serde_json::from_str::<BTreeMap<String, &RawValue>>(text).ok()? {
                let start = out.len();
                write!(out, "{name:?}:").ok()?;
                let value_start = out.len();
                spell(member, is_typed, depth, out)?;
                // An engine that keeps paths cannot keep an object that has none.
                if is_typed && matches!(&out[value_start..], b"null," | b"{},") {
                    out.truncate(start);
                }
            }
            out.push(b'}');
        }
        b'[' => {
            out.push(b'[');
            let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            items.into_iter().try_for_each(|item| spell(item, is_typed, depth, out))?;
            out.push(b']');
        }
        b'"' => {
            let string: String = serde_json::from_str(text).ok()?;
            let time = (is_typed && string.contains('-')).then(|| parse_timestamp(string.as_bytes())).flatten();
            write!(out, "{:?}", time.map_or(string, |time| time.to_string())).ok()?;
        }
        b't' | b'f' | b'n' => out.extend(text.as_bytes()),
        _ => spell_number(text, out)?,
    }
    out.push(b',');
    Some(())
}
