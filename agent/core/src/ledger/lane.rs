//! One stream's uncommitted records in one run.

use serde::{Deserialize, Serialize};

use super::mark::{Label, Mark};
use super::queue::{Queue, Removed};
use crate::types::tally::{Tally, earliest};
use crate::types::time::Time;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Lane {
    /// Records since the last checkpoint, and when the first of them was emitted.
    open: Tally,
    opened: Time,
    pub queue: Queue<Tally>,
    /// The newest source time in the queue, and whether the queue is out of that order.
    newest: Time,
    disordered: bool,
    pub pending: u64,
    /// Something has happened here since the last checkpoint that covered several streams.
    pub touched: bool,
    pub emitted: u64,
    pub committed: u64,
    pub dropped: u64,
    pub bytes_emitted: u64,
    pub bytes_committed: u64,
    /// The input shows no commits for these records, so any of them may be committed already.
    pub commits_hidden: bool,
    /// The latest source time that records have stated, and when records last stated one.
    pub furthest: Time,
    pub last_read: Time,
    /// Source times have gone back, so a committed record says nothing of those before it.
    pub is_unordered: bool,
}

impl Lane {
    #[inline]
    pub fn emit(&mut self, tally: Tally, now: Time) {
        if self.open.records == 0 {
            self.opened = now;
        }
        self.open.add(tally);
        self.pending = self.pending.saturating_add(tally.records);
        self.emitted = self.emitted.saturating_add(tally.records);
        self.bytes_emitted = self.bytes_emitted.saturating_add(tally.bytes);
    }

    /// Closes the open records under a checkpoint. Returns their number, and when the first was emitted.
    pub fn close(&mut self, seq: u64, label: Label, now: Time) -> (u64, Time) {
        let tally = std::mem::take(&mut self.open);
        let opened = std::mem::take(&mut self.opened);
        if tally.oldest != Time::UNKNOWN {
            self.disordered |= tally.oldest < self.newest;
            self.newest = tally.oldest;
        }
        self.queue.push(Mark::new(seq, label, opened, now, tally));
        (tally.records, opened)
    }

    /// Takes from the open records, then from the newest checkpoints. Returns how many there were to take.
    pub fn drop_records(&mut self, count: u64) -> u64 {
        let found = count.min(self.pending);
        let mut wanted = found;
        let mut take = |tally: &mut Tally| {
            wanted -= tally.remove(wanted);
            wanted > 0
        };
        if take(&mut self.open) {
            self.queue.change_newest_first(take);
        }
        self.pending -= found;
        self.dropped = self.dropped.saturating_add(found);
        found
    }

    /// Commits the oldest records, whatever their checkpoints. Returns how many there were to commit.
    pub fn commit_oldest(&mut self, count: u64, bytes: u64) -> u64 {
        let found = count.min(self.pending);
        let mut records_left = found;
        let mut bytes_left = bytes;
        let mut take = |tally: &mut Tally| {
            let taken = tally.bytes.min(bytes_left);
            tally.bytes -= taken;
            bytes_left -= taken;
            records_left -= tally.remove(records_left);
            records_left > 0 || bytes_left > 0
        };
        if self.queue.change_oldest_first(&mut take) {
            take(&mut self.open);
        }
        self.pending -= found;
        self.committed = self.committed.saturating_add(found);
        self.bytes_committed = self.bytes_committed.saturating_add(bytes);
        found
    }

    pub fn release(&mut self, seq: u64, mut each: impl FnMut(&Mark<Tally>)) -> (Tally, Removed) {
        let mut tally = Tally::default();
        let removed = self.queue.release(seq, |mark| {
            tally.add(mark.load);
            each(&mark);
        });
        self.pending = self.pending.saturating_sub(tally.records);
        self.disordered &= !self.queue.marks().is_empty();
        (tally, removed)
    }

    /// The records in checkpoints up to `seq`.
    pub fn records_through(&self, seq: u64) -> u64 {
        self.queue.marks().iter().take_while(|mark| mark.seq <= seq).map(|mark| mark.load).sum::<Tally>().records
    }

    /// When the first record that still waits was emitted.
    pub fn first_emitted(&self) -> Time {
        let queued = self.queue.marks().first_with_records().map(|mark| mark.opened());
        queued.unwrap_or(if self.open.records > 0 { self.opened } else { Time::UNKNOWN })
    }

    /// The source time of the oldest pending record, if it is known.
    pub fn oldest(&self) -> Time {
        if self.pending == 0 {
            return Time::UNKNOWN;
        }
        let times = self.queue.marks().tallies().filter(|it| it.records > 0).filter_map(|it| it.oldest.known());
        times.take(if self.disordered { usize::MAX } else { 1 }).fold(self.open.oldest, earliest)
    }
}
