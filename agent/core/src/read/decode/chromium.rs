//! Chromium trace files, including PowerSync's, whose events are not always separated by commas.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use memchr::memmem;

use super::Emit;
use crate::json::{self, Object};
use crate::types::event::{Event, Kind, Timing};
use crate::types::problem::Problem;
use crate::types::system::System;
use crate::types::time::Time;

/// Whether a file that starts with `head` is a trace.
pub fn is_trace(head: &[u8]) -> bool {
    let head = without_bom(head);
    let first_line = head.split(|byte| *byte == b'\n').next().unwrap_or_default();
    match head.first() {
        Some(b'[') => head[1..].trim_ascii_start().starts_with(b"{") && memmem::find(head, b"\"ph\"").is_some(),
        Some(b'{') if Object::parse(first_line).is_some_and(|line| line.get("traceEvents").is_none()) => false,
        Some(b'{') => memmem::find(head, b"\"traceEvents\"").is_some(),
        _ => false,
    }
}

fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii_start()
}

struct TraceSlice {
    name: String,
    start: Duration,
    end: Duration,
}

#[derive(Default)]
struct Thread {
    slices: Vec<TraceSlice>,
    begun: Vec<TraceSlice>,
}

/// Emits a span for each slice, children first. `count` hears of every entry and its offset.
pub(crate) fn decode(file: &[u8], count: &mut impl FnMut(Result<bool, Problem>, u64), emit: &mut impl Emit) {
    let mut rest = without_bom(file);
    if rest.starts_with(b"{") {
        rest = memmem::find(rest, b"\"traceEvents\"").map_or(&[], |at| &rest[at..]);
    }
    rest = memchr::memchr(b'[', rest).map_or(&[], |at| &rest[at + 1..]);
    let mut threads = BTreeMap::new();
    let mut system = System::NATIVE;
    while let Some(at) = rest.iter().position(|byte| *byte != b',' && !byte.is_ascii_whitespace()) {
        rest = &rest[at..];
        if rest.starts_with(b"]") {
            break;
        }
        let offset = (file.len() - rest.len()) as u64;
        let Some(len) = json::value_len(rest) else {
            count(Err(Problem::NotJson), offset);
            break;
        };
        let entry = Object::parse(&rest[..len]).ok_or(Problem::NotJson);
        if entry.as_ref().is_ok_and(|entry| entry.text("cat").is_some_and(|category| category == "powersync")) {
            system = System::POWERSYNC;
        }
        count(entry.and_then(|entry| add(&entry, &mut threads)), offset);
        rest = &rest[len..];
    }
    for thread in threads.into_values() {
        nest(thread.slices, system, emit);
    }
}

type ThreadId<'a> = [Option<&'a [u8]>; 2];

fn add<'a>(entry: &Object<'a>, threads: &mut BTreeMap<ThreadId<'a>, Thread>) -> Result<bool, Problem> {
    let phase = entry.text("ph").ok_or(Problem::Missing("ph"))?;
    if !matches!(&*phase, "X" | "B" | "E") {
        return Ok(false);
    }
    let micros = |field| {
        let micros = entry.get(field).and_then(|raw| raw.number()).filter(|micros| (0.0..9e15).contains(micros));
        let exact = |micros: f64| {
            Duration::from_micros(micros as u64) + Duration::from_nanos((micros.fract() * 1e3).round() as u64)
        };
        micros.map(exact).ok_or(Problem::Invalid { field, expected: "a number of microseconds" })
    };
    let start = micros("ts")?;
    let slice =
        |end| Ok(TraceSlice { name: entry.text("name").ok_or(Problem::Missing("name"))?.into_owned(), start, end });
    let thread = threads.entry(["pid", "tid"].map(|key| entry.get(key).map(|raw| raw.0))).or_default();
    match &*phase {
        "X" => thread.slices.push(slice(start + micros("dur")?)?),
        "B" => thread.begun.push(slice(start)?),
        _ => thread.slices.extend(thread.begun.pop().map(|begun| TraceSlice { end: start.max(begun.start), ..begun })),
    }
    Ok(true)
}

/// A slice's parent is the smallest one that it starts within and, but for rounding, ends within.
fn nest(mut slices: Vec<TraceSlice>, system: System, emit: &mut impl Emit) {
    const ROUNDING: Duration = Duration::from_micros(2);
    // Of two equal slices the later one in the file is the parent, since files are in end order.
    slices.reverse();
    slices.sort_by_key(|slice| (slice.start, Reverse(slice.end)));
    let mut open: Vec<(u64, &TraceSlice)> = Vec::new();
    for (id, next) in (1..).zip(slices.iter().map(Some).chain([None])) {
        let holds_next =
            |slice: &TraceSlice| next.is_some_and(|next| next.start < slice.end && next.end <= slice.end + ROUNDING);
        while let Some((id, slice)) = open.pop_if(|(_, slice)| !holds_next(slice)) {
            let parent = open.last().map(|(parent, _)| *parent);
            let timing =
                Timing { name: slice.name.as_str().into(), id: Some(id), parent, duration: slice.end - slice.start };
            emit(Event::new(system, Some(Time::UNKNOWN.plus(slice.end)), Kind::Span(timing)));
        }
        open.extend(next.map(|next| (id, next)));
    }
}
