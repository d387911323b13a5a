//! What has been emitted, and what of it has been acknowledged.
//!
//! Per stream, `emitted = committed + pending + dropped + abandoned`, and `committed` never exceeds what the
//! system acknowledged. Where a commit could mean several things, the ledger takes the least and keeps the bound.

mod completing;
pub(crate) mod coverage;
mod ending;
mod evicted;
mod flushes;
mod held;
mod lane;
mod lanes;
mod mark;
mod marks;
mod packed;
mod queue;
mod report;
mod restart;
mod retiring;
mod run;
mod streams;
mod traces;
pub(crate) mod trails;
pub(crate) mod view;

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use self::coverage::CompletedRun;
use self::flushes::Flushes;
use self::held::HeldCommits;
use self::mark::Label;
use self::queue::Match;
use self::run::{Reach, Release, Run};
use self::streams::{StreamIndex, Streams};
pub(crate) use self::traces::{RunEnding, RunSpan};
use self::trails::Trails;
use crate::types::event::{Emission, Marker, Progress, Scope};
use crate::types::name::{StreamName, shortened};
use crate::types::status::Outcome;
use crate::types::tally::Tally;
use crate::types::time::Time;

/// When an event happened, and which input it came through.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Origin {
    pub time: Time,
    pub input: u64,
}

/// How much one pipeline may hold, given what the others already do.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Allowance {
    pub streams: usize,
    pub checkpoints: usize,
    /// A dataflow's operators and channels.
    pub operators: usize,
    /// The memory budget is used up, so nothing may grow that can do without.
    pub is_full: bool,
}

/// How many of each thing a ledger holds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LedgerSize {
    pub named_streams: usize,
    pub streams: usize,
    pub drop_reasons: usize,
    /// The length of the streams' names, with a quarter of that for each drop reason, which makes only one series.
    pub label_bytes: usize,
    pub runs: usize,
    pub lanes: usize,
    pub announced: usize,
    pub checkpoints: usize,
    pub held_commits: usize,
    pub evicted_bytes: usize,
}

/// One event's circumstances.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Posting<'a> {
    pub run: Option<&'a str>,
    pub origin: Origin,
    /// The process that spoke, as far as the input tells processes apart.
    pub witness: u64,
    pub allowance: Allowance,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct PendingCommit {
    run: Option<String>,
    /// The hash of its stream's name, if it has one stream.
    stream: Option<u64>,
    label: Label,
    rejected: u64,
    origin: Origin,
}

/// What a commit made durable.
#[derive(Debug)]
pub(crate) struct Committed {
    pub tally: Tally,
    pub rejected: u64,
    streams: SmallVec<[(StreamIndex, Tally); 2]>,
    pub opened: Time,
    pub at: Time,
    /// Since its checkpoint was made.
    pub latency: Option<Duration>,
    /// The age of its oldest record.
    pub lag: Option<Duration>,
}

/// A run that has ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ended {
    pub id: Option<String>,
    pub outcome: Outcome,
    pub started: Time,
    pub ended: Time,
    pub committed: Option<u64>,
    pub abandoned: u64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Ledger {
    streams: Streams,
    /// Oldest first.
    runs: Vec<Run>,
    ended: VecDeque<String>,
    /// The last run to be abandoned, and its records that had a checkpoint.
    last_abandoned: (Option<String>, Vec<(StreamIndex, u64)>),
    held: HeldCommits,
    checkpoints: CheckpointCounts,
    /// Records were seen before their commits, so the age of those that wait is the lag.
    pub sees_emissions: bool,
    /// Dropped records beyond any that were pending.
    excess_drops: u64,
    /// Input was lost, so any count may be short.
    incomplete: bool,
    /// Records moved that were not counted, such as those of a run that died before it gave its totals.
    uncounted: bool,
    latest_start: Time,
    /// The last run to complete.
    pub completed: CompletedRun,
    /// Events gave their count under a key that is not read, or an export may have given them twice.
    pub miscounted: bool,
    /// Followed files that may repeat the lines of another.
    pub overlapping_files: u32,
    /// The latest witnesses to boot without naming a run.
    booted: VecDeque<u64>,
    /// Restarts that showed only in records which were emitted again.
    unannounced_restarts: u64,
    pub flushes: Flushes,
    #[serde(skip_serializing_if = "Trails::is_empty")]
    pub trails: Trails,
    /// Of the traced runs that have closed, until they are sent.
    #[serde(skip)]
    run_spans: Vec<RunSpan>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CheckpointCounts {
    emitted: u64,
    committed: u64,
    abandoned: u64,
    ambiguous: u64,
    repeated: u64,
    evicted: u64,
}

impl Ledger {
    #[inline]
    pub fn emit(&mut self, at: Posting<'_>, records: &Emission<'_>, oldest: Time) {
        let stream = self.streams.resolve(&records.stream, at.allowance.streams);
        let source_time = records.source_time.map(|_| oldest);
        if !self.booted.is_empty() {
            self.take_over(at, stream, source_time);
        }
        let run = self.open_run(at);
        if let Some(source_time) = source_time {
            self.follow_source(run, at, stream, source_time);
        }
        let lane = self.runs[run].touch(stream);
        let account = &mut self.streams[stream];
        // A log can hold both the records and a counter's report of them. Whichever came first is believed.
        if lane.emitted > 0 && lane.commits_hidden == records.commits_shown {
            return;
        }
        let tally = Tally { records: records.count, bytes: records.bytes.unwrap_or(0), oldest };
        self.sees_emissions |= records.commits_shown;
        lane.commits_hidden = !records.commits_shown;
        lane.emit(tally, at.origin.time);
        account.emit(tally, records.bytes.is_some());
        account.commits_shown |= records.commits_shown;
        account.changed = account.changed.saturating_add(records.changed);
    }

    /// Counts records that are first seen when they are already stored.
    pub fn write(&mut self, at: Posting<'_>, stream: &StreamName<'_>, tally: Tally, bytes_known: bool, exact: bool) {
        let stream = self.streams.resolve(stream, at.allowance.streams);
        let account = &mut self.streams[stream];
        account.emit(tally, bytes_known);
        account.committed.add(tally);
        account.commits_shown = true;
        account.unbounded |= !exact;
        account.note_commit(tally.records, at.origin.time);
        if let Some(run) = self.find_run(at) {
            let lane = self.runs[run].touch(stream);
            lane.emitted = lane.emitted.saturating_add(tally.records);
            lane.committed = lane.committed.saturating_add(tally.records);
        }
    }

    /// Notes that the run covers the stream whose progress this is.
    pub fn announce(&mut self, at: Posting<'_>, progress: &Progress<'_>) {
        let Some((name, run)) = progress.stream.as_ref().zip(self.find_run(at)) else { return };
        // A system can tell how far it has read tables whose records it does not count apart.
        let stream = match progress.is_bare() {
            true => Some(self.streams.resolve(name, at.allowance.streams)),
            false => self.streams.find_joined(name),
        };
        self.runs[run].announced.extend(stream);
    }

    pub fn drop_records(&mut self, at: Posting<'_>, stream: &StreamName<'_>, count: u64, reason: &str) {
        let stream = self.streams.resolve(stream, at.allowance.streams);
        let found = self.find_run(at).map_or(0, |run| self.runs[run].touch(stream).drop_records(count));
        self.streams.drop_records(stream, reason, found, at.allowance.is_full);
        self.excess_drops = self.excess_drops.saturating_add(count - found);
    }

    /// Returns the number of records that it closed, and the result of any commit that was waiting for it.
    pub fn checkpoint(&mut self, at: Posting<'_>, marker: &Marker<'_>) -> (u64, Option<Committed>) {
        let run = self.open_run(at);
        let reach = match &marker.scope {
            Scope::All => Reach::All,
            Scope::Stream(stream) => Reach::Stream(self.streams.resolve(stream, at.allowance.streams)),
            Scope::Listed(streams) => {
                let mut listed: Vec<_> = streams.iter().filter_map(|stream| self.streams.find(stream)).collect();
                listed.sort_unstable();
                Reach::Listed(listed)
            }
        };
        self.checkpoints.emitted += 1;
        if let Reach::Stream(stream) = reach
            && self.streams.is_crowd(stream)
        {
            self.streams[stream].unbounded = true;
            return (marker.count.unwrap_or(0), None);
        }
        let label = Label::new(marker.key, marker.count);
        self.runs[run].checkpoints_from = Some(at.origin.input);
        let closed = self.runs[run].checkpoint(&reach, label, at.origin.time);
        let waiting = self.held.claim(self.runs[run].id.as_deref(), stream_hash(&marker.scope), label, at.origin);
        let committed = waiting.and_then(|commit| self.settle(run, &reach, &commit).1);
        self.evict_down_to(at.allowance);
        (closed, committed)
    }

    pub fn commit(&mut self, at: Posting<'_>, marker: &Marker<'_>, rejected: u64) -> Option<Committed> {
        let mut commit = PendingCommit {
            run: None,
            stream: stream_hash(&marker.scope),
            label: Label::new(marker.key, marker.count),
            rejected,
            origin: at.origin,
        };
        let run = self.find_run(at);
        let reach = match &marker.scope {
            Scope::Stream(stream) => self.streams.find(stream).map(Reach::Stream),
            _ => Some(Reach::All),
        };
        if let Some((run, reach)) = run.zip(reach) {
            let (found, committed) = self.settle(run, &reach, &commit);
            if found != Match::Unknown {
                return committed;
            }
        }
        // A commit that comes after its run's end may be for records that were counted as abandoned.
        if run.is_none() && at.run.is_none_or(|id| Some(id) == self.last_abandoned.0.as_deref()) {
            for (stream, records) in std::mem::take(&mut self.last_abandoned.1) {
                self.streams[stream].doubted = self.streams[stream].doubted.saturating_add(records);
            }
        }
        if run.is_some_and(|run| self.runs[run].checkpoints_from == Some(at.origin.input)) {
            self.held.unknown += 1;
        } else {
            commit.run = at.run.map(|id| shortened(id).into_owned());
            self.held.hold(commit, at.allowance.is_full);
        }
        None
    }

    fn settle(&mut self, run: usize, reach: &Reach, commit: &PendingCommit) -> (Match, Option<Committed>) {
        let (found, release) = self.runs[run].commit(reach, commit.label);
        self.checkpoints.ambiguous += u64::from(matches!(found, Match::Ambiguous { .. }));
        self.checkpoints.repeated += u64::from(found == Match::Repeat);
        if release.checkpoints == 0 {
            return (found, None);
        }
        let mut tally = release.total();
        let at = commit.origin.time;
        // A counter's line is written neither when its records were read nor when they were stored.
        let is_timed = !self.runs[run].lanes.hides_commits();
        let lag = tally.age(at).filter(|_| is_timed);
        let latency = release.latency(at).filter(|_| is_timed);
        let rejected = commit.rejected.min(tally.records);
        self.excess_drops = self.excess_drops.saturating_add(commit.rejected - rejected);
        self.credit(run, &release, rejected, at);
        tally.records -= rejected;
        (found, Some(Committed { tally, rejected, streams: release.streams, opened: release.opened, at, latency, lag }))
    }

    fn credit(&mut self, run: usize, release: &Release, rejected: u64, at: Time) {
        self.checkpoints.committed += release.checkpoints;
        // One figure for several streams gives the right total, but not whose records they were.
        let spread = release.streams.iter().filter(|(_, tally)| tally.records > 0).count() > 1;
        let guessed = spread && rejected > 0 && rejected < release.total().records;
        let (mut left, is_job) = (rejected, self.runs[run].serial);
        for (stream, tally) in &release.streams {
            let refused = left.min(tally.records);
            left -= refused;
            let account = &mut self.streams[*stream];
            account.committed.add(Tally { records: tally.records - refused, ..*tally });
            account.commits_shown = true;
            account.dropped.add("rejected", refused);
            account.unbounded |= guessed && tally.records > 0;
            account.note_commit(tally.records - refused, at);
            if let Some(lane) = self.runs[run].lanes.get_mut(*stream) {
                // A job may read its tables in any order.
                if !is_job && !lane.is_unordered {
                    account.ordered_through = account.ordered_through.max(tally.oldest.min(lane.furthest));
                }
                lane.committed = lane.committed.saturating_add(tally.records - refused);
                lane.bytes_committed = lane.bytes_committed.saturating_add(tally.bytes);
                lane.dropped = lane.dropped.saturating_add(refused);
            }
        }
    }

    fn evict_down_to(&mut self, allowance: Allowance) {
        while self.weight() > allowance.checkpoints {
            let heaviest = self.runs.iter_mut().max_by_key(|run| run.weight);
            let Some(evicted) = heaviest.and_then(|run| run.evict(allowance.is_full)) else { break };
            self.checkpoints.evicted += evicted;
        }
    }

    /// See [`HeldCommits::report_overdue`].
    pub fn report_overdue_commits(&mut self, now: Option<Time>) {
        self.held.report_overdue(now);
    }

    /// It changes whenever a run or a commit is no longer waited for.
    pub fn given_up(&self) -> (usize, u64) {
        (self.runs.len(), self.held.unknown)
    }

    pub fn note_uncounted(&mut self, at: Posting<'_>) {
        *self.find_run(at).map_or(&mut self.uncounted, |run| &mut self.runs[run].uncounted) = true;
    }

    fn has_uncounted(&self) -> bool {
        self.uncounted || self.runs.iter().any(|run| run.uncounted)
    }

    pub fn note_lost_input(&mut self) {
        self.incomplete = true;
    }

    /// How much of the limit on pending checkpoints it uses.
    #[inline]
    fn weight(&self) -> usize {
        self.runs.iter().map(|run| run.weight).sum()
    }

    #[inline]
    pub fn size(&self) -> LedgerSize {
        LedgerSize {
            named_streams: self.streams.named(),
            streams: self.streams.len(),
            drop_reasons: self.streams.drop_reasons,
            label_bytes: self.streams.label_bytes,
            runs: self.runs.len(),
            lanes: self.lane_count(),
            announced: self.runs.iter().map(|run| run.announced.len()).sum(),
            checkpoints: self.weight(),
            held_commits: self.held.len(),
            evicted_bytes: self.runs.iter().map(|run| run.evicted_keys.bytes()).sum(),
        }
    }

    fn lane_count(&self) -> usize {
        self.runs.iter().map(|run| run.lanes.len()).sum()
    }

    /// The id and start of the newest open run.
    pub fn current_run(&self) -> Option<(Option<&str>, Time)> {
        self.runs.last().map(|run| (run.id.as_deref(), run.started))
    }

    /// When the newest open run began, of those that declared their start.
    pub fn declared_start(&self) -> Option<Time> {
        self.runs.iter().rfind(|run| run.started_by.is_some()).map(|run| run.started)
    }

    /// What the newest open run has emitted, in one stream or in all.
    pub fn emitted_in_run(&self, stream: Option<&StreamName<'_>>) -> Option<u64> {
        let lanes = &self.runs.last()?.lanes;
        match stream {
            Some(stream) => Some(lanes.get(&self.streams.find_joined(stream)?)?.emitted),
            None => lanes.values().map(|lane| lane.emitted).reduce(u64::saturating_add),
        }
    }

    /// The records that wait for a commit. Bytes are left out.
    pub fn pending(&self) -> Tally {
        self.runs.iter().map(|run| run.lanes.pending()).sum()
    }

    /// When the first record that waits in the most backward stream was emitted.
    pub fn oldest_emitted(&self) -> Option<Time> {
        let lanes = self.runs.iter().flat_map(|run| run.lanes.values());
        let waiting = lanes.filter(|lane| lane.pending > 0 && !lane.commits_hidden);
        waiting.min_by_key(|lane| lane.oldest())?.first_emitted().known()
    }

    pub fn committed(&self) -> Option<u64> {
        let shown = self.streams.accounts().filter(|account| account.commits_shown);
        shown.map(|account| account.committed.records).reduce(u64::saturating_add)
    }

    pub fn dropped(&self) -> Option<u64> {
        self.streams.accounts().map(|account| account.dropped.total()).reduce(u64::saturating_add)
    }

    pub fn has_pending(&self) -> bool {
        self.runs.iter().any(|run| run.lanes.is_known_to_wait())
    }
}

fn stream_hash(scope: &Scope<'_>) -> Option<u64> {
    if let Scope::Stream(stream) = scope { Some(stream.hash()) } else { None }
}

#[cfg(test)]
mod model;
