//! One log: its framer, its decoders, and whose pipeline it speaks for.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::counted::{CountedLine, CountedLines};
use super::counts::{LineCounts, LineLog};
use super::decode::Decoder;
use super::decode::custom::LineRule;
use super::frame::{Framer, Line};
use super::naming::{CurrentFile, Naming};
use super::pass::{Given, Outlet, Pass, Recent, Sink};
use super::weight::weigh;
use super::wrapping::Wrapping;
use crate::types::name::PipelineId;
use crate::types::problem::Problem;
use crate::types::settings::Limits;
use crate::types::time::Time;

/// Any log may remember this much, which is more than one does that has given up all but so many pipelines.
const FREE_BYTES: usize = 8 << 10;
const PIPELINES_KEPT: usize = 4;

/// What to feed a source next.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    Bytes(&'a [u8]),
    /// The bytes that follow are from the log's next file.
    NextFile,
    /// Nothing has been added for a moment, so a message of several lines is whole.
    Lull,
    /// No more will come for now, so a last line without its newline is whole.
    End,
    /// There is no room for what the decoders remember of earlier lines.
    Forget,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Source {
    /// Tells this input from others, also in span ids.
    pub(crate) id: u64,
    /// It is one posted request. Nothing tells the senders of those apart.
    pub(crate) posted: bool,
    /// Its lines are sent to the agent, and do not wait in a file.
    #[serde(skip)]
    pub is_forwarded: bool,
    /// What a file gives next was written after this. For a line without a time, it is all that a proof can rest on.
    #[serde(skip)]
    pub written_after: Time,
    pub naming: Naming,
    framer: Framer,
    decoder: Decoder,
    wrapping: Wrapping,
    pub(crate) clock: Time,
    /// The pipelines that it has spoken for.
    pub(crate) pipelines: BTreeSet<PipelineId>,
    #[serde(skip)]
    pub(crate) file: Arc<CurrentFile>,
    #[serde(skip)]
    pub(crate) log: LineLog,
    #[serde(skip)]
    pub(crate) counted: Option<CountedLines>,
    /// For the lines that give no event by themselves.
    #[serde(skip)]
    pub rules: Arc<[LineRule]>,
    /// What it takes of the budget, and how much it may be fed before it is weighed again.
    #[serde(skip)]
    charge: Option<(usize, u64)>,
}

impl Source {
    pub fn new(id: u64, naming: Naming) -> Source {
        Source { id, naming, ..Source::default() }
    }

    pub fn posted(id: u64) -> Source {
        Source { id, posted: true, ..Source::default() }
    }

    /// Frames and decodes, handing each event to `sink`.
    pub(crate) fn read(&mut self, input: Input<'_>, limit: usize, sink: impl Sink) {
        let Source { naming, framer, decoder, wrapping, clock, log, rules, counted, .. } = self;
        let outlet = Outlet { naming, clock, counted: counted.as_mut(), sink, line: Given::default() };
        let mut pass = Pass { rules, decoder, wrapping, log, outlet, recent: Recent::default() };
        let mut each_line = |line: Result<Line<'_>, Problem>, offset: u64| pass.line(line, offset);
        match input {
            Input::Bytes(chunk) => framer.feed(chunk, limit, &mut each_line),
            Input::NextFile => framer.next_file(limit, &mut each_line),
            Input::Lull | Input::Forget => {}
            Input::End => framer.finish(limit, &mut each_line),
        }
        if matches!(input, Input::Lull | Input::End | Input::Forget) {
            pass.release(framer.fed(), matches!(input, Input::Forget));
        }
        pass.end();
    }

    /// Whether it has an event to give at the next [`Input::Lull`].
    pub fn awaits_lull(&self) -> bool {
        self.decoder.holds_event()
    }

    /// Names the file that the next bytes are from, and says how far into it they are.
    pub fn name_file(&mut self, name: &str, offset: u64) {
        let start = i128::from(self.fed()) - i128::from(offset);
        if self.file.start != start || self.file.name != name {
            self.file = Arc::new(CurrentFile { name: name.to_owned(), start });
        }
    }

    /// Where one of the log's offsets is in the file that was named last.
    pub fn offset_in_file(&self, offset: u64) -> u64 {
        self.file.within(offset)
    }

    /// It is a saved log, in which a prefix's time counts even without a zone. `now` gives a year to those with none.
    pub fn read_as_saved(&mut self, now: Time) {
        self.wrapping.now = Some(now);
    }

    /// What a look at a whole file has shown of its lines.
    pub(crate) fn expect(&mut self, is_wrapped: bool, zone_shift: i64) {
        if is_wrapped {
            self.wrapping.expect();
        }
        self.decoder.set_zone_shift(zone_shift);
    }

    /// After [`Input::NextFile`], for a file that is taken up in its middle. `head` is that file's first bytes.
    pub fn resume_file(&mut self, head: &[u8]) {
        self.framer.resume_file(head);
    }

    pub(crate) fn note_gap(&mut self) {
        self.decoder.note_gap();
    }

    /// What it took of the budget when it was last weighed.
    pub(crate) fn charge(&self) -> usize {
        self.charge.map_or(0, |(bytes, _)| bytes)
    }

    /// Returns its charge. Weighing takes as long as it is heavy, so it waits for input of an eighth of that.
    pub(crate) fn recharge(&mut self) -> usize {
        if self.charge.is_none_or(|(_, due)| self.fed() >= due) {
            // Two views list its pipelines too.
            let weight = weigh(&self.decoder) + 3 * weigh(&self.pipelines);
            self.charge = Some((weight.saturating_sub(FREE_BYTES), self.fed() + weight as u64 / 8));
        }
        self.charge()
    }

    pub(crate) fn forget_most_pipelines(&mut self) {
        self.pipelines = std::mem::take(&mut self.pipelines).into_iter().take(PIPELINES_KEPT).collect();
        self.charge = None;
    }

    /// The last time that its lines have stated.
    pub fn stated_time(&self) -> Time {
        self.clock
    }

    /// Whether a line that lagline knows has given an event since the last call.
    pub fn take_has_events(&mut self) -> bool {
        std::mem::take(&mut self.log.has_events)
    }

    /// The size of its unfinished lines.
    pub fn held_bytes(&self) -> usize {
        self.framer.held_bytes()
    }

    /// Skips those lines, to make room for other logs'.
    pub fn give_up_held(&mut self) {
        for offset in self.framer.give_up_held() {
            self.log.count(
                Err(Problem::Other("it is the longest of too many unfinished lines (twice limits.line_bytes in all)")),
                offset,
            );
        }
    }

    /// How many bytes it has been fed, over all of the log's files. Offsets count in the same way.
    pub fn fed(&self) -> u64 {
        self.framer.fed()
    }

    /// After a snapshot is loaded: the offset from which [`Source::restore`] needs the log's bytes again.
    pub fn missing_from(&self) -> Option<u64> {
        self.framer.missing_from()
    }

    /// Rebuilds unfinished lines from the bytes between [`Source::missing_from`] and [`Source::fed`]. With no bytes,
    /// those lines are given up.
    pub fn restore(&mut self, bytes: &[u8], limits: &Limits) {
        self.framer.restore(bytes, limits.line_bytes);
    }

    /// From here on it notes each line that gives a count. `now` gives a year to times that have none.
    pub fn keep_counted(&mut self, now: Time) {
        self.counted.get_or_insert_default().now = now;
    }

    /// Those lines, since the last call.
    pub fn take_counted(&mut self) -> Vec<CountedLine> {
        self.counted.as_mut().map(|counted| std::mem::take(&mut counted.lines)).unwrap_or_default()
    }

    /// The lines read since the last call.
    pub fn take_counts(&mut self) -> LineCounts {
        std::mem::take(&mut self.log.counts)
    }

    /// The first few problems since the last call, each with its line's offset.
    pub fn take_problems(&mut self) -> Vec<(u64, Problem)> {
        std::mem::take(&mut self.log.problems)
    }

    pub fn pipelines(&self) -> impl Iterator<Item = &PipelineId> {
        self.pipelines.iter()
    }
}
