//! The lines that gave counts, in brief, so that whoever reads several files can tell whether one came twice.

use rapidhash::v3::rapidhash_v3;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::fingerprint::{LineFingerprint, is_precise};
use super::frame::Line;
use super::wrapping::stamp_of;
use crate::types::event::{Event, Kind};
use crate::types::time::Time;

#[derive(Clone, Copy, Debug, Default)]
pub struct CountedLine {
    /// Unknown if the line states none. One without a zone is taken as UTC.
    pub time: Time,
    /// A hash of the program's own text, and of what that counted.
    pub text: u64,
    /// Tells apart the processes of a merged log, or is 0.
    pub process: u64,
    pub(crate) stream: u64,
}

/// A counted line as it is compared with those of a download in another form.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DescribedLine {
    pub time: Time,
    pub message: u64,
    /// Hashes of the names around it, and of all that makes its form. Only names in one form can be compared.
    pub names: u64,
    pub form: u64,
    /// Its time has no zone.
    pub is_local: bool,
    /// Its time has a fraction of a second, even if that is 0.
    pub is_precise: bool,
}

/// What one event adds to a count.
#[derive(Clone, Copy)]
pub(super) struct EventCount {
    stream: u64,
    records: u64,
    time: Option<Time>,
}

impl EventCount {
    #[inline]
    pub fn of(event: &Event<'_, '_>, time: Option<Time>) -> Option<EventCount> {
        let (stream, records) = match &event.kind {
            Kind::Records(records) => (records.stream.hash(), records.count),
            Kind::Written { stream, count, .. } | Kind::Dropped { stream, count, .. } => (stream.hash(), *count),
            Kind::Totals(totals) => (totals.stream.hash(), totals.emitted),
            Kind::Flush(flush) => (flush.sequence, flush.count),
            _ => return None,
        };
        (records > 0).then_some(EventCount { stream, records, time })
    }
}

/// Those of one log, since they were last taken.
#[derive(Debug, Default)]
pub(crate) struct CountedLines {
    /// Gives a year to times that have none.
    pub now: Time,
    pub lines: Vec<CountedLine>,
    /// Kept only if it is asked for, since it costs as much as the decoding.
    pub described: Option<Vec<DescribedLine>>,
}

impl CountedLines {
    /// `own` is the program's text within `line`, with the process that its wrapping names.
    #[inline]
    pub(super) fn note(&mut self, count: EventCount, line: &Line<'_>, own: &Line<'_>, is_wrapped: bool) {
        let stamp = || is_wrapped.then(|| stamp_of(line.text)).flatten();
        let time = count.time.or_else(|| stamp()?.guess(self.now)).unwrap_or_default();
        let seed = count.stream ^ count.records;
        // At a line's length, XXH3 takes four times as long.
        let text = rapidhash_v3(own.text.trim_ascii()) ^ seed;
        self.lines.push(CountedLine { time, text, process: own.process_id(), stream: count.stream });
        if let Some(described) = &mut self.described {
            described.push(DescribedLine::of(line, time, seed, is_wrapped, self.now));
        }
    }
}

impl DescribedLine {
    fn of(line: &Line<'_>, time: Time, seed: u64, is_wrapped: bool, now: Time) -> DescribedLine {
        let fingerprint = LineFingerprint::of(line.text, now);
        let is_local =
            is_wrapped && line.stamp.is_empty() && stamp_of(line.text).is_some_and(|stamp| stamp.zoned().is_none());
        let is_record = is_wrapped && line.text.starts_with(b"{");
        DescribedLine {
            time,
            message: fingerprint.message ^ seed,
            names: fingerprint.names ^ line.process_id(),
            form: xxh3_64_with_seed(&[is_local, is_record, line.process.is_empty()].map(u8::from), fingerprint.layout),
            is_local,
            is_precise: fingerprint.is_precise || is_precise(time, line.stamp),
        }
    }
}
