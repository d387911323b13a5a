//! The decoders of each log that is sent by OTLP, which remember what its earlier lines said.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::view::LineCounts;
use lagline_core::{Clock, Input, PipelineId, Source, Time, Tracker};
use serde::{Deserialize, Serialize};

use super::resends::{Arrivals, RecentRecords, Resent};
use super::{ForgottenLogs, OtlpPiece, Parcel, Rejections};

const MAX_LOGS: usize = 4096;
/// So many are forgotten at once, since choosing them looks at all.
const FORGOTTEN_AT_ONCE: usize = 256;
/// A log that spoke this lately may be in the middle of something.
const STILL_ALIVE: Duration = Duration::from_secs(15 * 60);
/// The rest of a stack trace may be in the sender's next batch.
const LULL: Duration = Duration::from_secs(2);
/// The threads of one program, and its two streams, are this much out of order without harm.
const TOLERATED_DISORDER: Duration = Duration::from_secs(1);

/// By their ids, in hex.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ForwardedLogs(BTreeMap<String, ForwardedLog>);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ForwardedLog {
    pub name: String,
    pub source: Source,
    heard: Time,
    /// The time of its last record.
    latest: Time,
    recent: RecentRecords,
    /// Of the records without a time of their own, those that gave events, by the time that their lines state.
    recent_lines: RecentRecords,
    /// It has held a line that lagline knows, which need not have named a pipeline yet.
    was_recognized: bool,
    /// Its records have come out of order, or twice.
    pub was_disordered: bool,
    /// Since it was last saved.
    #[serde(skip)]
    has_changed: bool,
}

impl ForwardedLogs {
    /// Adds what became of the lines to `counts`.
    pub fn apply(
        &mut self,
        piece: &OtlpPiece,
        tracker: &mut Tracker,
        forgotten: &mut ForgottenLogs,
        now: Time,
        counts: &mut LineCounts,
    ) -> Rejections {
        let mut rejections = Rejections::default();
        for parcel in &piece.parcels {
            let key = format!("{:016x}", parcel.log);
            if self.0.len() >= MAX_LOGS && !self.0.contains_key(&key) {
                self.make_room(tracker, forgotten, now);
            }
            let source = || Source::new(parcel.log, parcel.naming.clone());
            let log = self.0.entry(key).or_insert_with(|| ForwardedLog { source: source(), ..ForwardedLog::default() });
            log.source.is_forwarded = true;
            let lines = log.read(parcel, tracker, forgotten, now);
            counts.add(lines);
            if let Some((_, problem)) = log.source.take_problems().first() {
                rejections.add((lines.malformed + lines.refused).min(parcel.records), problem);
            }
        }
        rejections
    }

    /// Logs that held nothing of use go first. Then whichever namespace has the most logs left loses its quietest.
    fn make_room(&mut self, tracker: &mut Tracker, forgotten: &mut ForgottenLogs, now: Time) {
        let mut by_kind: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (key, log) in &self.0 {
            by_kind.entry((log.is_of_use(), &log.source.naming.namespace)).or_default().push((log.heard, key));
        }
        let mut ranks = Vec::with_capacity(self.0.len());
        for ((is_of_use, _), mut logs) in by_kind {
            logs.sort_by_key(|(heard, _)| Reverse(*heard));
            ranks.extend(logs.into_iter().enumerate().map(|(livelier, log)| (is_of_use, Reverse(livelier), log)));
        }
        ranks.select_nth_unstable(FORGOTTEN_AT_ONCE);
        let keys: Vec<String> = ranks.iter().take(FORGOTTEN_AT_ONCE).map(|(.., (_, key))| (*key).clone()).collect();
        for mut log in keys.iter().filter_map(|key| self.0.remove(key)).filter(ForwardedLog::is_of_use) {
            forgotten.add(&log.source, log.until());
            if now.elapsed(log.heard) < STILL_ALIVE {
                tracker.give_up(&mut log.source, now);
            }
        }
    }

    /// Gives up events that were held back for further lines, and forgets logs that have been quiet for `retention`.
    pub fn settle(&mut self, tracker: &mut Tracker, forgotten: &mut ForgottenLogs, now: Time, retention: Duration) {
        for log in self.0.values_mut().filter(|log| log.source.awaits_lull() && now.elapsed(log.heard) >= LULL) {
            tracker.read(&mut log.source, Input::Lull, Clock::Live { now, written: log.heard });
            log.has_changed = true;
        }
        for (_, log) in self.0.extract_if(.., |_, log| now.elapsed(log.heard) > retention) {
            forgotten.add(&log.source, log.until());
        }
    }

    pub fn forget_retired(&mut self, tracker: &Tracker) {
        for log in self.0.values_mut() {
            log.has_changed |= log.source.pipelines().any(|id| !tracker.contains(id));
            tracker.forget_retired(&mut log.source);
        }
    }

    pub fn logs(&self) -> impl Iterator<Item = &ForwardedLog> {
        self.0.values()
    }

    /// Each with the flag that says that it has changed.
    pub fn sources(&mut self) -> impl Iterator<Item = (&mut Source, &mut bool)> {
        self.0.values_mut().map(|log| (&mut log.source, &mut log.has_changed))
    }

    pub fn pipelines(&self) -> impl Iterator<Item = &PipelineId> {
        self.logs().flat_map(|log| log.source.pipelines())
    }

    /// Each log's saved form, and whether that has changed since the last call.
    pub fn take_changes(&mut self) -> impl Iterator<Item = (&str, &ForwardedLog, bool)> {
        self.0.iter_mut().map(|(key, log)| {
            let has_changed = std::mem::take(&mut log.has_changed);
            (key.as_str(), &*log, has_changed)
        })
    }
}

impl ForwardedLog {
    fn is_of_use(&self) -> bool {
        self.was_recognized || self.source.pipelines().next().is_some()
    }

    fn until(&self) -> Time {
        self.recent.until.max(self.recent_lines.until)
    }

    fn read(&mut self, parcel: &Parcel, tracker: &mut Tracker, forgotten: &ForgottenLogs, now: Time) -> LineCounts {
        self.name.clone_from(&parcel.name);
        self.source.naming.clone_from(&parcel.naming);
        self.heard = now;
        self.has_changed = true;
        let is_new = self.source.pipelines().next().is_none();
        let verdicts = self.recent.judge(&parcel.marks);
        let (mut may_repeat, lines_start) = self.feed(parcel, &verdicts, tracker, now);
        // Pieces of a line are never saved, so none may be held once the request is answered.
        if self.source.held_bytes() > 0 {
            tracker.read(&mut self.source, Input::End, Clock::Live { now, written: now });
        }
        let lines = self.source.take_counts();
        self.was_recognized |= lines.recognized > 0;
        let read = || parcel.marks.iter().zip(&verdicts).filter(|(_, resent)| **resent != Resent::Surely);
        let times = || read().filter_map(|(mark, _)| mark.time);
        let start = || times().chain(lines_start).min();
        may_repeat |= is_new && start().is_some_and(|start| forgotten.may_hold(&self.source, start));
        // Batches overtook each other, or the sender reads its file again in other batches.
        let went_back = times()
            .next()
            .zip(times().next_back())
            .is_some_and(|(first, last)| std::mem::replace(&mut self.latest, last).elapsed(first) > TOLERATED_DISORDER);
        if may_repeat || went_back && lines.recognized > 0 {
            tracker.note_lost_input(&mut self.source);
            self.was_disordered = true;
        }
        // Most of a cluster's logs hold nothing of use, and need not take the room.
        if !self.is_of_use() {
            self.recent = RecentRecords::default();
        }
        lines
    }

    /// Reads all that was not surely read before. Returns whether an event may have been given twice, and the earliest
    /// time that was stated by the lines of records without one.
    fn feed(&mut self, parcel: &Parcel, verdicts: &[Resent], tracker: &mut Tracker, now: Time) -> (bool, Option<Time>) {
        if parcel.marks.is_empty() {
            tracker.read(&mut self.source, Input::Bytes(&parcel.text), Clock::Live { now, written: now });
        }
        let (mut may_repeat, mut arrivals) = (false, Arrivals::default());
        let records: Vec<_> = parcel.marks.iter().zip(verdicts.iter().copied()).collect();
        self.source.take_has_events();
        // A record without a time is read by itself, since only that shows what time its line states.
        for run in records.chunk_by(|one, next| one.1 == next.1 && one.0.body.or(next.0.body).is_none()) {
            let ((first, resent), (last, _)) = (run[0], run[run.len() - 1]);
            if resent == Resent::Surely {
                continue;
            }
            let written = first.body.and(first.time).map_or(now, |observed| observed.min(now));
            let text = &parcel.text[first.lines.start..last.lines.end];
            tracker.read(&mut self.source, Input::Bytes(text), Clock::Live { now, written });
            if self.source.take_has_events() {
                let time = self.source.stated_time();
                let was_read = |body| arrivals.add(time, body, true) | self.recent_lines.may_hold(time, body);
                may_repeat |= first.body.is_some_and(was_read) || resent == Resent::Perhaps;
            }
        }
        self.recent_lines.remember(&arrivals);
        (may_repeat, arrivals.earliest())
    }
}
