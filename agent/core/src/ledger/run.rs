//! The uncommitted records and pending checkpoints of one run.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::evicted::EvictedKeys;
use super::lane::Lane;
use super::lanes::Lanes;
use super::mark::{Closed, Label, Mark};
use super::queue::{Match, Queue, Removed};
use super::streams::StreamIndex;
use crate::types::tally::{Tally, earliest};
use crate::types::time::Time;
use crate::types::trace_context::RunTrace;

/// A checkpoint's scope, by stream index.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Reach {
    All,
    Stream(StreamIndex),
    Listed(Vec<StreamIndex>),
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Run {
    pub id: Option<String>,
    pub started: Time,
    pub heard: Time,
    /// It is not meant to overlap the next run, and speaks regularly or not at all.
    pub serial: bool,
    /// It is one step of the serial run around it, if there is one, and then no run of its own.
    pub part: bool,
    /// What its parts have committed, if any has ended.
    pub committed_by_parts: Option<u64>,
    /// What it has committed in streams that have since retired, if any has.
    pub retired: Option<u64>,
    /// It has stated totals, which are measured against its lanes.
    pub has_totals: bool,
    /// The input that declared its start.
    pub started_by: Option<u64>,
    /// It has not begun before this, if its start was declared.
    pub earliest_start: Time,
    /// Some of its records were not counted, which its totals would mend.
    pub uncounted: bool,
    /// The input that its latest checkpoint came through.
    pub checkpoints_from: Option<u64>,
    /// The witness that last gave it records or a checkpoint.
    pub writer: Option<u64>,
    pub standing: Standing,
    /// Only a run that declared its start while spans were exported has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Box<RunTrace>>,
    pub lanes: Lanes,
    /// The streams that it has said that it reads.
    pub announced: BTreeSet<StreamIndex>,
    touched: Vec<StreamIndex>,
    /// Checkpoints over several streams. Their records stay in the lanes, under marks without keys.
    wide: Queue<Closed>,
    last_seq: u64,
    /// Marks up to here have been merged, and no longer count against the limit.
    horizon: u64,
    /// Marks that count against the limit.
    pub weight: usize,
    /// Pending checkpoints, evicted ones included.
    pub checkpoints: u64,
    evicted: u64,
    pub evicted_keys: EvictedKeys,
}

/// What suggests that a run's writer has died. Any word from it withdraws the suspicion.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Standing {
    #[default]
    Alive,
    /// Another process has booted since it last spoke. That may be its successor, or a sibling.
    Outlived,
    /// Since this time, a process that booted has done its work.
    Replaced(Time),
}

/// What one commit made durable.
#[derive(Debug, Default)]
pub(super) struct Release {
    pub streams: SmallVec<[(StreamIndex, Tally); 2]>,
    pub checkpoints: u64,
    /// When the first of the records was emitted, and when the checkpoint that was named was made.
    pub opened: Time,
    pub made: Time,
}

impl Run {
    pub fn new(id: Option<String>, started: Time) -> Run {
        Run { id, started, heard: started, ..Run::default() }
    }

    #[inline]
    pub fn touch(&mut self, stream: StreamIndex) -> &mut Lane {
        let lane = self.lanes.open(stream);
        if !std::mem::replace(&mut lane.touched, true) {
            self.touched.push(stream);
        }
        lane
    }

    /// Whether it still has use for a stream. A job's totals can come at its very end.
    pub fn needs(&self, stream: StreamIndex) -> bool {
        let is_in_use =
            |lane: &Lane| self.serial || self.has_totals || lane.pending > 0 || !lane.queue.marks().is_empty();
        self.lanes.get(&stream).is_some_and(is_in_use) || self.serial && self.announced.contains(&stream)
    }

    /// `streams` must be in order.
    pub fn retire(&mut self, streams: &[StreamIndex]) {
        let is_kept = |stream: &StreamIndex| streams.binary_search(stream).is_err();
        self.touched.retain(is_kept);
        self.announced.retain(is_kept);
        self.wide.change_oldest_first(|closed| {
            closed.retain(|(stream, _)| is_kept(stream));
            true
        });
        let gone = self.lanes.remove(streams).into_iter().map(|lane| lane.committed);
        self.retired = gone.chain(self.retired).reduce(u64::saturating_add);
    }

    pub fn has_pending(&self) -> bool {
        self.lanes.may_wait()
    }

    /// Returns the number of records that the checkpoint closed.
    pub fn checkpoint(&mut self, reach: &Reach, label: Label, now: Time) -> u64 {
        self.last_seq += 1;
        self.checkpoints += 1;
        self.weight += 1;
        let seq = self.last_seq;
        let streams: Vec<StreamIndex> = match reach {
            Reach::Stream(stream) => return self.touch(*stream).close(seq, label, now).0,
            Reach::All => std::mem::take(&mut self.touched),
            Reach::Listed(sorted) => {
                self.touched.extract_if(.., |stream| sorted.binary_search(stream).is_ok()).collect()
            }
        };
        let mut records = 0_u64;
        let mut opened = Time::UNKNOWN;
        for stream in &streams {
            let lane = self.lanes.open(*stream);
            lane.touched = false;
            let (lane_records, lane_opened) = lane.close(seq, Label::default(), now);
            records = records.saturating_add(lane_records);
            opened = earliest(opened, lane_opened);
        }
        self.weight += streams.len();
        let mut closed = Closed::with_capacity(streams.len());
        closed.extend(streams.into_iter().map(|stream| (stream, seq)));
        self.wide.push(Mark::new(seq, label, opened, now, closed));
        records
    }

    /// Matches a commit, and releases as much as it surely covers.
    pub fn commit(&mut self, reach: &Reach, label: Label) -> (Match, Release) {
        let (found, perhaps_through) = match reach {
            Reach::Stream(stream) => match self.lanes.get_mut(*stream) {
                Some(lane) => (lane.queue.find(label, &self.evicted_keys), &mut lane.queue.perhaps_through),
                None => return (Match::Unknown, Release::default()),
            },
            _ => (self.wide.find(label, &self.evicted_keys), &mut self.wide.perhaps_through),
        };
        let surely = match found {
            Match::Through(seq) => {
                *perhaps_through = 0;
                Some(seq)
            }
            Match::Ambiguous { surely, perhaps } => {
                *perhaps_through = perhaps.max(*perhaps_through);
                surely
            }
            Match::Repeat | Match::Unknown => None,
        };
        (found, surely.map(|seq| self.release(reach, seq)).unwrap_or_default())
    }

    fn release(&mut self, reach: &Reach, seq: u64) -> Release {
        let mut release = Release::default();
        let mut closed = SmallVec::<[(StreamIndex, u64); 2]>::new();
        let mut freed = 0;
        let horizon = self.horizon;
        if let Reach::Stream(stream) = reach {
            closed.push((*stream, seq));
        } else {
            let removed = self.wide.release(seq, |mark| {
                freed += usize::from(mark.seq > horizon);
                release.made = mark.made;
                closed.extend(mark.load);
            });
            release.checkpoints += self.forget(removed);
            closed.sort_unstable_by_key(|(stream, seq)| (*stream, Reverse(*seq)));
            closed.dedup_by_key(|(stream, _)| *stream);
        }
        for (stream, through) in closed {
            let Some(lane) = self.lanes.get_mut(stream) else { continue };
            let (tally, removed) = lane.release(through, |mark| {
                freed += usize::from(mark.seq > horizon);
                release.opened = earliest(release.opened, mark.opened());
                release.made = release.made.max(mark.made);
            });
            release.streams.push((stream, tally));
            release.checkpoints += self.forget(removed);
        }
        self.weight = self.weight.saturating_sub(freed);
        release
    }

    fn forget(&mut self, removed: Removed) -> u64 {
        self.evicted = self.evicted.saturating_sub(removed.evicted);
        if removed.evicted > 0 && self.evicted == 0 {
            self.evicted_keys = EvictedKeys::default();
        }
        self.checkpoints = self.checkpoints.saturating_sub(removed.keyed + removed.evicted);
        removed.keyed + removed.evicted
    }

    /// Releases everything, open records included.
    pub fn drain(&mut self, now: Time) -> Release {
        self.touched = self.lanes.keys().copied().collect();
        self.checkpoint(&Reach::All, Label::default(), now);
        self.release(&Reach::All, self.last_seq)
    }

    /// Evicts about the oldest eighth of the checkpoints, never the newest. Returns how many, or `None` if it cannot.
    pub fn evict(&mut self, is_full: bool) -> Option<u64> {
        self.evicted_keys.may_not_grow = is_full;
        let oldest = self.live_marks().min()?;
        let horizon = (oldest + (self.last_seq - oldest) / 8).min(self.last_seq - 1);
        if horizon < oldest {
            return None;
        }
        self.horizon = horizon;
        let mut evicted =
            self.wide.evict(horizon, u64::MAX, &mut self.evicted_keys, |earlier, later| earlier.extend(later));
        let mut boundaries = BTreeMap::new();
        if let Some(merged) = self.wide.first_load_through(horizon) {
            boundaries.extend(merged.drain(..));
            *merged = boundaries.iter().map(|(stream, seq)| (*stream, *seq)).collect();
        }
        self.lanes.change_each(|stream, lane| {
            // A lane's own later checkpoints must not be released with the merged wide one.
            let boundary = boundaries.get(&stream).copied().unwrap_or(0);
            evicted += lane.queue.evict(horizon, boundary, &mut self.evicted_keys, Tally::add);
        });
        self.evicted += evicted;
        self.weight = self.live_marks().count();
        Some(evicted)
    }

    fn live_marks(&self) -> impl Iterator<Item = u64> {
        let lanes = self.lanes.values().flat_map(|lane| lane.queue.marks().iter().map(|mark| mark.seq));
        self.wide.marks().iter().map(|mark| mark.seq).chain(lanes).filter(|seq| *seq > self.horizon)
    }

    /// Each stream's pending records that an ambiguous commit may have made durable.
    pub fn doubted(&self) -> impl Iterator<Item = (StreamIndex, u64)> {
        let marks = self.wide.marks().iter().take_while(|mark| mark.seq <= self.wide.perhaps_through);
        let wide: BTreeMap<StreamIndex, u64> = marks.flat_map(|mark| mark.load.clone()).collect();
        self.lanes.iter().map(move |(stream, lane)| {
            if lane.commits_hidden {
                return (*stream, lane.pending);
            }
            (*stream, lane.records_through(wide.get(stream).map_or(0, |seq| *seq).max(lane.queue.perhaps_through)))
        })
    }
}

impl Release {
    pub fn total(&self) -> Tally {
        self.streams.iter().map(|(_, tally)| *tally).sum()
    }

    pub fn latency(&self, now: Time) -> Option<Duration> {
        now.since(self.made)
    }
}
