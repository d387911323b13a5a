//! The decoders of each log that is sent by OTLP, which remember what its earlier lines said.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use lagline_core::view::LineCounts;
use lagline_core::{Clock, Input, PipelineId, Source, Time, Tracker};
use serde::{Deserialize, Serialize};

use super::resends::{RecentRecords, Resent};
use super::{OtlpBatch, Parcel, Rejections};

const MAX_LOGS: usize = 4096;
/// So many are forgotten at once, since choosing them looks at all.
const FORGOTTEN_AT_ONCE: usize = 64;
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
        delivery: &OtlpBatch,
        tracker: &mut Tracker,
        now: Time,
        counts: &mut LineCounts,
    ) -> Rejections {
        let mut rejections = Rejections::default();
        for parcel in &delivery.parcels {
            let key = format!("{:016x}", parcel.log);
            if self.0.len() >= MAX_LOGS && !self.0.contains_key(&key) {
                self.make_room(tracker, now);
            }
            let source = || Source::new(parcel.log, parcel.naming.clone());
            let log = self.0.entry(key).or_insert_with(|| ForwardedLog { source: source(), ..ForwardedLog::default() });
            log.source.is_forwarded = true;
            let lines = log.read(parcel, tracker, now);
            counts.add(lines);
            if let Some((_, problem)) = log.source.take_problems().first() {
                rejections.add((lines.malformed + lines.refused).min(parcel.records), problem);
            }
        }
        rejections
    }

    /// The namespace with the most logs gives way: first with those that held nothing of use, then with the quietest.
    fn make_room(&mut self, tracker: &mut Tracker, now: Time) {
        let mut by_namespace: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (key, log) in &self.0 {
            let rank = (log.source.pipelines().next().is_some(), log.heard, key);
            by_namespace.entry(&log.source.naming.namespace).or_default().push(rank);
        }
        let idle = |ranks: &[(bool, Time, &String)]| ranks.iter().any(|rank| !rank.0);
        let mut ranks = by_namespace.into_values().max_by_key(|ranks| (idle(ranks), ranks.len())).unwrap_or_default();
        ranks.sort_unstable();
        let is_of_use = ranks.first().is_some_and(|rank| rank.0);
        let most = if is_of_use { 1 } else { FORGOTTEN_AT_ONCE };
        let keys: Vec<String> =
            ranks.iter().take(most).filter(|rank| rank.0 == is_of_use).map(|rank| rank.2.clone()).collect();
        for mut log in keys.iter().filter_map(|key| self.0.remove(key)) {
            if now.elapsed(log.heard) < STILL_ALIVE {
                tracker.note_lost_input(&mut log.source);
            }
        }
    }

    /// Gives up events that were held back for further lines, and forgets logs that have been quiet for `retention`.
    pub fn settle(&mut self, tracker: &mut Tracker, now: Time, retention: Duration) {
        for log in self.0.values_mut().filter(|log| log.source.awaits_lull() && now.elapsed(log.heard) >= LULL) {
            tracker.read(&mut log.source, Input::Lull, Clock::Live { now, written: log.heard });
            log.has_changed = true;
        }
        self.0.retain(|_, log| now.elapsed(log.heard) <= retention);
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
    fn read(&mut self, parcel: &Parcel, tracker: &mut Tracker, now: Time) -> LineCounts {
        self.name.clone_from(&parcel.name);
        self.source.naming.clone_from(&parcel.naming);
        self.heard = now;
        self.has_changed = true;
        let resent = self.recent.judge(&parcel.marks);
        let (skipped, doubted) = match resent {
            Resent::Surely(records) => (records, records),
            Resent::Perhaps(records) => (0, records),
            Resent::Nothing | Resent::SinceEarlier => (0, 0),
        };
        let start_of = |record: usize| parcel.marks.get(record).map_or(parcel.bytes, |mark| mark.start);
        let [start, middle] = [skipped, doubted].map(|records| if records == 0 { 0 } else { start_of(records) });
        self.feed(parcel, start..middle, tracker, now);
        let mut lines = self.source.take_counts();
        let may_repeat = lines.recognized > 0 || resent == Resent::SinceEarlier;
        self.feed(parcel, middle..parcel.bytes, tracker, now);
        // Pieces of a line are never saved, so none may be held once the request is answered.
        if self.source.held_bytes() > 0 {
            tracker.read(&mut self.source, Input::End, Clock::Live { now, written: now });
        }
        lines.add(self.source.take_counts());
        let times = || parcel.marks.iter().skip(skipped).filter_map(|mark| mark.time);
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
        if self.source.pipelines().next().is_none() {
            self.recent = RecentRecords::default();
        }
        lines
    }

    /// Reads a range of the bytes of all the parcel's chunks.
    fn feed(&mut self, parcel: &Parcel, range: Range<usize>, tracker: &mut Tracker, now: Time) {
        let mut offset = 0;
        for (written, text) in &parcel.chunks {
            let [start, end] = [range.start, range.end].map(|at| at.saturating_sub(offset).min(text.len()));
            offset += text.len();
            if start < end {
                let written = written.map_or(now, |written| written.min(now));
                tracker.read(&mut self.source, Input::Bytes(&text[start..end]), Clock::Live { now, written });
            }
        }
    }
}
