//! `RECORD` messages, which are nearly all of a sync. Their data is skipped, never parsed.

use crate::json::{self, Layouts, Object, Raw};
use crate::read::decode::Emit;
use crate::types::event::{Emission, Event, Kind};
use crate::types::name::StreamName;
use crate::types::problem::Problem;
use crate::types::system::System;

#[inline]
fn read(record: &Object<'_>, emit: &mut impl Emit) -> Result<(), Problem> {
    let name = record.text("stream").filter(|name| !name.is_empty()).ok_or(Problem::Missing("record.stream"))?;
    let bytes = match record.get("file_reference").and_then(|file| file.object()?.count("file_size_bytes")) {
        Some(size) => size,
        // The platform neither forwards nor counts a record without data.
        None => match record.get("data").map(json::compact_utf16_len) {
            None | Some(..=2) => return Ok(()),
            Some(size) => size,
        },
    };
    let changes = record.get("meta").and_then(|meta| meta.object()?.get("changes")?.items());
    let changed = changes.is_some_and(|changes| !changes.is_empty());
    let stream = StreamName::new(record.text("namespace"), name);
    let records = Emission { changed: changed.into(), ..Emission::new(stream, 1, Some(bytes)) };
    emit(Event::new(System::AIRBYTE, record.get("emitted_at").and_then(super::emitted_at), Kind::Records(records)));
    Ok(())
}

pub(super) fn decode(record: Raw<'_>, emit: &mut impl Emit) -> Result<(), Problem> {
    read(&record.object().ok_or(Problem::Invalid { field: "record", expected: "an object" })?, emit)
}

/// Decodes a record in the usual envelope in one pass. `None` leaves the line to the general path.
#[inline]
pub(in crate::read::decode) fn usual_record(
    line: &[u8],
    layouts: &mut Layouts,
    emit: &mut impl Emit,
) -> Option<Result<(), Problem>> {
    let compact = line.strip_prefix(br#"{"type":"RECORD","record":"#);
    let text = compact.or_else(|| line.strip_prefix(br#"{"type": "RECORD", "record":"#))?.strip_suffix(b"}")?;
    let mut record = Object::default();
    layouts.split(text, &mut record).then(|| read(&record, emit))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::read::decode::{Decoder, Format};
    use crate::read::frame::Line;
    use crate::testing::{any_object, seeded};
    use crate::types::event::Event;

    fn decoded(line: &str) -> String {
        let mut events = Vec::new();
        let line = Line { text: line.as_bytes(), stamp: b"", process: b"" };
        Decoder::default()
            .decode(&line, Format::Auto, &mut Default::default(), &mut |event: Event<'_, '_>| event.encode(&mut events))
            .unwrap();
        String::from_utf8(events).unwrap()
    }

    proptest! {
        #![proptest_config(seeded(300))]
        #[test]
        fn the_fast_path_agrees_with_the_general_one_and_the_platform(data in any_object()) {
            let record = |data: &str| format!(r#"{{"data":{data},"stream":"s","emitted_at":1790000000000}}"#);
            let fast = decoded(&format!(r#"{{"type":"RECORD","record":{}}}"#, record(&data.to_string())));
            let respaced = format!("{data:#}").replace('\n', " ").replace('é', r"\u00e9").replace('🙂', r"\ud83d\ude42");
            prop_assert_eq!(&fast, &decoded(&format!(r#"{{"record":{}, "type":"RECORD"}}"#, record(&respaced))));
            let size = data.to_string().encode_utf16().count();
            let expected = format!("\"bytes\":{size},");
            prop_assert_eq!(fast.contains(&expected), size > 2);
        }
    }
}
