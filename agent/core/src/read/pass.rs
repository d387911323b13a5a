//! One pass over the lines of a chunk. Chatter is only counted, and every other line goes to the readers.

use super::counted::{CountedLines, EventCount};
use super::counts::LineLog;
use super::decode::custom::{self, LineRule};
use super::decode::{Decoded, Decoder};
use super::frame::Line;
use super::naming::{Naming, Place};
use super::readers::{LineReader, try_others};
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
    pub rules: &'a [LineRule],
    pub decoder: &'a mut Decoder,
    pub wrapping: &'a mut Wrapping,
    pub log: &'a mut LineLog,
    pub outlet: Outlet<'a, S>,
    pub recent: Recent,
}

/// Gives each event its time and its place, and hands it on.
pub(super) struct Outlet<'a, S> {
    pub naming: &'a Naming,
    pub clock: &'a mut Time,
    pub counted: Option<&'a mut CountedLines>,
    pub sink: S,
    pub line: Given,
}

/// What the present line has given so far.
#[derive(Default)]
pub(super) struct Given {
    offset: u64,
    events: u64,
    refusal: Option<Problem>,
    /// These two are of the reader that is being tried.
    own_time: Option<Time>,
    count: Option<EventCount>,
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
            Ok(ref line) if self.may_pass_over() && self.decoder.pass_over(line, &self.recent.chatter) => {
                self.log.count(Ok(false), offset);
                self.recent.note_times(line.stamp, None);
            }
            Ok(ref line) => self.read(line, offset),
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
    fn read(&mut self, line: &Line<'_>, offset: u64) {
        if !line.text.starts_with(b"{") && line.text.trim_ascii_start().is_empty() {
            return;
        }
        (self.outlet.line.offset, self.outlet.line.events) = (offset, 0);
        match self.outlet.offer(line, line, LineReader::Decoders, self.decoder, &mut self.recent.layouts) {
            Tried { known: Ok(true), has_events: true, .. } => self.end_line(line, Ok(true), None),
            tried => self.read_further(line, tried),
        }
    }

    #[inline(never)]
    fn read_further(&mut self, whole: &Line<'_>, first: Tried) {
        // The other readers offer the decoders parts of the line, and what those are says nothing of the whole.
        if !first.has_events && self.may_pass_over() {
            self.decoder.learn_chatter(whole, &mut self.recent.chatter);
        }
        let Pass { rules, decoder, wrapping, outlet, recent, .. } = self;
        let format = outlet.naming.format;
        let offer = |decoder: &mut Decoder, line: Line<'_>, reader: LineReader<'_>| {
            outlet.offer(whole, &line, reader, decoder, &mut recent.layouts)
        };
        let (known, wrapped_time) = try_others(*whole, first, format, rules, decoder, wrapping, offer);
        self.end_line(whole, known, wrapped_time);
    }

    #[inline(always)]
    fn end_line(&mut self, line: &Line<'_>, known: Decoded, wrapped_time: Option<Time>) {
        let Given { offset, events, .. } = self.outlet.line;
        self.log.has_events |= events > 0 && !matches!(known, Ok(false));
        match self.outlet.line.refusal.take() {
            Some(refusal) => self.log.count(Err(refusal), offset),
            None => self.log.count(known, offset),
        }
        if events > 0 {
            return self.recent.note_times(b"", None);
        }
        self.recent.note_times(line.stamp, wrapped_time);
    }

    /// Gives the event that the decoders hold back, and with `forget` all that they remember.
    pub fn release(&mut self, offset: u64, forget: bool) {
        let Outlet { naming, clock, sink, .. } = &mut self.outlet;
        let mut ordinal = 0;
        let mut emit = |event: Event<'_, '_>| {
            ordinal += 1;
            let place = Place { offset, ordinal, process: 0, time: event.time, clock: **clock };
            if let Err(problem) = sink(&event, naming, place) {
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
        let clock = self.outlet.clock;
        let stamped = Time::parse(&self.recent.stamp).or(self.recent.wrapped_time);
        let stamped = stamped.map(|time| stamp::not_before(time, *clock));
        *clock = stamped.or(self.decoder.take_latest_time()).unwrap_or(*clock);
    }
}

impl<S: Sink> Outlet<'_, S> {
    /// Lets one reader try `line`, which is `whole` or a part of it.
    #[inline(always)]
    fn offer(
        &mut self,
        whole: &Line<'_>,
        line: &Line<'_>,
        reader: LineReader<'_>,
        decoder: &mut Decoder,
        layouts: &mut Layouts,
    ) -> Tried {
        let (format, before) = (self.naming.format, self.line.events);
        let mut emit = |event: Event<'_, '_>| self.emit(&event, line);
        let known = match reader {
            LineReader::Decoders => decoder.decode(line, format, layouts, &mut emit),
            LineReader::Message(level) => decoder.decode_message(*line, level, format, &mut emit),
            LineReader::Rules(rules, inputs) => custom::decode(rules, inputs, &mut emit),
        };
        if let Some((counted, count)) = self.counted.as_mut().zip(self.line.count.take()) {
            match reader {
                LineReader::Rules(_, [own, ..]) => counted.note(count, whole, &Line { text: &own.text, ..*line }, true),
                _ => counted.note(count, whole, line, line.text.len() < whole.text.len()),
            }
        }
        Tried { known, has_events: self.line.events > before, time: self.line.own_time.take() }
    }

    #[inline(never)]
    fn emit(&mut self, event: &Event<'_, '_>, line: &Line<'_>) {
        let stated = event.time.or_else(|| Time::parse(Some(line.stamp).filter(|it| !it.is_empty())?));
        let time = event.time.or_else(|| Some(stamp::not_before(stated?, *self.clock)));
        *self.clock = time.unwrap_or(*self.clock);
        self.line.own_time = event.time;
        if self.counted.is_some() && self.line.count.is_none() {
            self.line.count = EventCount::of(event, stated);
        }
        self.line.events += 1;
        let Given { offset, events: ordinal, .. } = self.line;
        let place = Place { offset, ordinal, process: line.process_id(), time, clock: *self.clock };
        if let Err(problem) = (self.sink)(event, self.naming, place) {
            self.line.refusal.get_or_insert(problem);
        }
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

    use crate::read::naming::Naming;
    use crate::read::source::{Input, Source};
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

    fn both_outcomes(lines: &[Vec<u8>]) -> [(Vec<String>, String); 2] {
        // A chunk of one line is too short to learn from, so each of its lines takes the general path.
        [outcome([&lines.concat()[..]].into_iter()), outcome(lines.iter().map(Vec::as_slice))]
    }

    #[test]
    fn a_line_that_counts_is_read_after_many_of_its_shape_that_do_not() {
        let pairs = [
            (
                r#"{"level":"warn","message":"Foo lagline","metadata":{"level":"info","message":"Hello \ud83d"}}"#,
                r#"{"level":"warn","message":"Replication error","metadata":{}}"#,
            ),
            (
                r#"{"type":"RECORD","stream":"","record":{"id":1},"level":"info","message":"Hello"}"#,
                r#"{"type":"RECORD","stream":"users","record":{"id":1},"level":"info","message":"Hello"}"#,
            ),
        ];
        for (usual, odd) in pairs {
            let lines = [&[LINES[5]][..], &[usual; 100], &[odd]].concat();
            let lines: Vec<Vec<u8>> = lines.iter().map(|line| format!("{line}\n").into()).collect();
            let [quick, general] = both_outcomes(&lines);
            assert_eq!(quick, general);
            assert_ne!(quick.0, both_outcomes(&lines[..101])[0].0, "{odd} gives no event");
        }
    }

    proptest! {
        #![proptest_config(seeded(100))]
        #[test]
        fn the_quick_paths_agree_with_the_general_one_on_whole_and_damaged_lines(
            prefix in prop::sample::select(&["", "2026-09-21T14:13:20.010000000Z stdout F ", "api-1  | "][..]),
            lines in prop::collection::vec(any_line(), 150),
        ) {
            let line = |(kind, edits): &(usize, Edits)| [prefix.as_bytes(), &damaged(LINES[*kind], edits), b"\n"].concat();
            let [quick, general] = both_outcomes(&lines.iter().map(line).collect::<Vec<_>>());
            prop_assert_eq!(quick, general);
        }
    }
}
