//! One pass over the lines of a chunk. Chatter is only counted, and every other line goes to the readers.

use super::counted::{CountedLines, EventCount};
use super::decode::Decoder;
use super::decode::custom::{self, LineRule};
use super::frame::Line;
use super::readers::{LineReader, try_readers};
use super::source::{LineLog, Naming, Place};
use super::stamp;
use super::wrapping::{Tried, Wrapping};
use crate::json::{Layouts, Stencils};
use crate::types::event::Event;
use crate::types::problem::Problem;
use crate::types::time::Time;

/// Where events go. It may refuse one.
pub(crate) trait Sink: FnMut(&Event<'_, '_>, &Naming, Place) -> Result<(), Problem> {}
impl<F: FnMut(&Event<'_, '_>, &Naming, Place) -> Result<(), Problem>> Sink for F {}

pub(super) struct Pass<'a, S> {
    pub naming: &'a Naming,
    pub rules: &'a [LineRule],
    pub decoder: &'a mut Decoder,
    pub wrapping: &'a mut Wrapping,
    pub clock: &'a mut Time,
    pub log: &'a mut LineLog,
    pub counted: Option<&'a mut CountedLines>,
    pub sink: S,
    pub recent: Recent,
}

/// What the earlier lines of this chunk have shown. No log keeps it, so a quiet one costs no memory for it.
#[derive(Default)]
pub(super) struct Recent {
    layouts: Layouts,
    chatter: Stencils,
    /// The last line's times, if it gave no event. Such lines show that time passes in a silence.
    stamp: Vec<u8>,
    wrapped_time: Option<Time>,
}

impl<S: Sink> Pass<'_, S> {
    #[inline(always)]
    pub fn line(&mut self, line: Result<Line<'_>, Problem>, offset: u64) {
        match line {
            Ok(line) if self.may_pass_over() && self.decoder.passes_over(&line, &self.recent.chatter) => {
                self.log.count(Ok(false), offset);
                self.recent.note_times(line.stamp, None);
            }
            Ok(line) => self.read(line, offset),
            Err(problem) => self.log.count(Err(problem), offset),
        }
    }

    /// The user's rules and a wrapping may find something in any line.
    #[inline(always)]
    fn may_pass_over(&self) -> bool {
        self.rules.is_empty() && self.wrapping.is_absent()
    }

    /// Inlined, its large frame would be set up for chatter too.
    #[inline(never)]
    fn read(&mut self, whole: Line<'_>, offset: u64) {
        if whole.text.trim_ascii_start().is_empty() {
            return;
        }
        let Pass { naming, rules, decoder, wrapping, clock, log, counted, sink, recent } = self;
        let (mut ordinal, mut refusal) = (0, None);
        let read = |decoder: &mut Decoder, line: Line<'_>, reader: LineReader<'_>| {
            let (before, mut own_time, mut count) = (ordinal, None, None);
            let mut emit = |event: Event<'_, '_>| {
                let stated = event.time.or_else(|| Time::parse(Some(line.stamp).filter(|it| !it.is_empty())?));
                let time = event.time.or_else(|| Some(stamp::not_before(stated?, **clock)));
                **clock = time.unwrap_or(**clock);
                own_time = event.time;
                if counted.is_some() && count.is_none() {
                    count = EventCount::of(&event, stated);
                }
                ordinal += 1;
                let place = Place { offset, ordinal, process: line.process_id(), time, clock: **clock };
                if let Err(problem) = sink(&event, naming, place) {
                    refusal.get_or_insert(problem);
                }
            };
            let known = match reader {
                LineReader::Decoders => decoder.decode(line, naming.format, &mut recent.layouts, &mut emit),
                LineReader::Message(level) => decoder.decode_message(line, level, naming.format, &mut emit),
                LineReader::Rules(inputs) => custom::decode(rules, inputs, &mut emit),
            };
            if let Some((counted, count)) = counted.as_mut().zip(count) {
                match reader {
                    LineReader::Rules([own, ..]) => counted.note(count, whole, Line { text: &own.text, ..line }, true),
                    _ => counted.note(count, whole, line, line.text.len() < whole.text.len()),
                }
            }
            Tried { known, has_events: ordinal > before, time: own_time }
        };
        let (known, wrapped_time) = try_readers(whole, naming.format, !rules.is_empty(), decoder, wrapping, read);
        log.has_events |= ordinal > 0 && known != Ok(false);
        log.count(refusal.map_or(known, Err), offset);
        if ordinal > 0 {
            return recent.note_times(b"", None);
        }
        recent.note_times(whole.stamp, wrapped_time);
        if self.may_pass_over() {
            self.decoder.learn_chatter(&whole, &mut self.recent.chatter);
        }
    }

    /// Gives the event that the decoders hold back, and with `forget` all that they remember.
    pub fn release(&mut self, offset: u64, forget: bool) {
        let mut ordinal = 0;
        let mut emit = |event: Event<'_, '_>| {
            ordinal += 1;
            let place = Place { offset, ordinal, process: 0, time: event.time, clock: *self.clock };
            if let Err(problem) = (self.sink)(&event, self.naming, place) {
                self.log.count(Err(problem), offset);
            }
        };
        self.decoder.release_event(&mut emit);
        if forget {
            self.decoder.forget(&mut emit);
        }
    }

    /// Moves the log's clock on to the time of its last line.
    pub fn end(self) {
        let stamped = Time::parse(&self.recent.stamp).or(self.recent.wrapped_time);
        let stamped = stamped.map(|time| stamp::not_before(time, *self.clock));
        *self.clock = stamped.or(self.decoder.take_latest_time()).unwrap_or(*self.clock);
    }
}

impl Recent {
    #[inline(always)]
    fn note_times(&mut self, stamp: &[u8], wrapped_time: Option<Time>) {
        self.stamp.clear();
        self.stamp.extend_from_slice(stamp);
        self.wrapped_time = wrapped_time;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::read::source::{Input, Naming, Source};
    use crate::testing::{Edits, any_edits, damaged, seeded};

    const LINES: &[&str] = &[
        r#"{"client_id":"a1","level":"info","message":"New checkpoint: 7 | write: null","timestamp":"2026-09-21T14:13:20.010Z"}"#,
        r#"{"client_id":"b","level":"info","message":"Terminating gracefully","timestamp":"2026-09-21T14:13:21.000Z"}"#,
        r#"{"client_id":"b","level":"error","message":"Replication error","timestamp":"2026-09-21T14:13:21.000Z"}"#,
        r#"{"client_id":"b","level":"info","message":"Said {\"lagline\":1,\"type\":\"heartbeat\"}","timestamp":"2026-09-21T14:13:21.000Z"}"#,
        r#"{"client_id":"b","level":"info","message":"Booting PowerSync Service v1.25.0, API Container","timestamp":"2026-09-21T14:13:21.000Z"}"#,
        r#"{"flushed":{"size":553},"level":"info","message":"[powersync_1_9f7f] [stream] Flushed: 1 ops, 0 index entries, 1 records. 0kb in 8ms. Last op_id: 1. Replication lag: 2s"}"#,
        r#"{"level":"info","message":"[powersync_1_9f7f] [stream] Processed batch of 2 changes / 9 bytes in 5ms","t":{"evaluate":1200,"storage":3100}}"#,
        r#"{"type":"RECORD","record":{"stream":"users","data":{"id":1,"note":"a b"},"emitted_at":1790000000000}}"#,
        r#"{"type":"RECORD","stream":"users","record":{"id":1,"tags":["a"]},"time_extracted":"2026-09-21T14:13:20Z"}"#,
        r#"{"lagline":1,"type":"records","pipeline":"p","stream":"s","count":3}"#,
    ];

    fn outcome<'a>(chunks: impl Iterator<Item = &'a [u8]>) -> (Vec<String>, String) {
        let (mut source, mut events) = (Source::new(1, Naming::default()), Vec::new());
        for chunk in chunks {
            source.read(Input::Bytes(chunk), 1 << 20, |event, _, place| {
                events.push(format!("{event:?} {}", place.offset));
                Ok(())
            });
        }
        (events, format!("{:?} {:?}", source.take_counts(), source.take_problems()))
    }

    fn any_line() -> impl Strategy<Value = (usize, Edits)> {
        (prop_oneof![Just(0), 0..LINES.len()], prop_oneof![2 => Just(Edits::new()), 1 => any_edits()])
    }

    proptest! {
        #![proptest_config(seeded(100))]
        /// A chunk of one line is too short to learn from, so each of its lines takes the general path.
        #[test]
        fn the_quick_paths_agree_with_the_general_one_on_whole_and_damaged_lines(
            prefix in prop::sample::select(&["", "2026-09-21T14:13:20.010000000Z stdout F ", "api-1  | "][..]),
            lines in prop::collection::vec(any_line(), 150),
        ) {
            let line = |(kind, edits): &(usize, Edits)| [prefix.as_bytes(), &damaged(LINES[*kind], edits), b"\n"].concat();
            let lines: Vec<Vec<u8>> = lines.iter().map(line).collect();
            prop_assert_eq!(outcome([&lines.concat()[..]].into_iter()), outcome(lines.iter().map(Vec::as_slice)));
        }
    }
}
