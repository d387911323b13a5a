//! Decodes the body of a request. Two bytes of it can become a struct of hundreds, so it is weighed first.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use serde::de::DeserializeOwned;

use super::{OtlpSignal, json};

/// A request holds resources, which hold scopes, which hold records.
const RECORD_DEPTH: usize = 4;
/// What a record or a message around it takes in memory, and what one inside a record does.
const OUTER_BYTES: usize = 300;
const INNER_BYTES: usize = 64;
/// prost refuses anything deeper.
const MAX_DEPTH: usize = 102;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OtlpEncoding {
    Protobuf,
    Json,
}

#[derive(Debug, PartialEq)]
pub enum BodyFault {
    /// The cause, which never quotes the body.
    Invalid(String),
    /// It would take too much memory once it is decoded.
    Swells,
}

pub(super) fn decode<M: prost::Message + DeserializeOwned + Default>(
    body: &[u8],
    signal: OtlpSignal,
    encoding: OtlpEncoding,
    room: usize,
) -> Result<M, BodyFault> {
    if encoding == OtlpEncoding::Protobuf {
        let mut bytes = 0;
        weigh_protobuf(body, ProtoMessage::Request(signal), 1, &mut bytes);
        if bytes > room {
            return Err(BodyFault::Swells);
        }
        return M::decode(body).map_err(|error| BodyFault::Invalid(format!("the body is not OTLP: {error}")));
    }
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(BodyFault::Invalid("the body is not a JSON object".to_owned()));
    }
    let (mended, bytes) = json::prepare(body, room, bytes_at);
    if bytes > room {
        return Err(BodyFault::Swells);
    }
    serde_json::from_slice(&mended).map_err(|error| {
        let fault = if error.is_data() { "has a value that OTLP does not allow" } else { "is not complete JSON" };
        BodyFault::Invalid(format!("the body {fault}, at line {} and column {}", error.line(), error.column()))
    })
}

fn bytes_at(depth: usize) -> usize {
    if depth <= RECORD_DEPTH { OUTER_BYTES } else { INNER_BYTES }
}

#[derive(Clone, Copy)]
enum ProtoMessage {
    Request(OtlpSignal),
    OfResource(OtlpSignal),
    OfScope(OtlpSignal),
    Resource,
    Entity,
    Record(OtlpSignal),
    /// Any other message whose only repeated field is its attributes, with that field's number.
    Attributed(u32),
    Attribute,
    Value,
    Array,
    Text,
}

impl ProtoMessage {
    /// What a field holds, if it can be repeated or can hold something that is.
    fn field(self, number: u32) -> Option<ProtoMessage> {
        use OtlpSignal::{Logs, Traces};
        use ProtoMessage::*;
        Some(match (self, number) {
            (Request(signal), 1) => OfResource(signal),
            (OfResource(_), 1) => Resource,
            (OfResource(signal), 2) => OfScope(signal),
            (OfScope(_), 1) | (Record(Traces), 11) => Attributed(3),
            (OfScope(signal), 2) => Record(signal),
            (Resource, 1) | (Record(Logs), 6) | (Record(Traces), 9) => Attribute,
            (Resource, 3) => Entity,
            (Entity, 3 | 4) => Text,
            (Record(Traces), 13) => Attributed(4),
            (Attributed(attributes), _) if number == attributes => Attribute,
            (Record(Logs), 5) | (Attribute, 2) | (Array, 1) => Value,
            (Value, 5) => Array,
            (Value, 6) => Attributed(1),
            _ => return None,
        })
    }
}

/// It stops at damage, which prost then finds and names.
fn weigh_protobuf(mut rest: &[u8], message: ProtoMessage, depth: usize, bytes: &mut usize) -> Option<()> {
    *bytes += bytes_at(depth);
    while !rest.is_empty() && depth < MAX_DEPTH {
        let (number, wire_type) = decode_key(&mut rest).ok()?;
        match message.field(number).filter(|_| wire_type == WireType::LengthDelimited) {
            Some(inner) => {
                let length = decode_varint(&mut rest).ok()?.try_into().ok()?;
                weigh_protobuf(rest.split_off(..length)?, inner, depth + 1, bytes);
            }
            None => skip_field(wire_type, number, &mut rest, DecodeContext::default()).ok()?,
        }
    }
    Some(())
}
