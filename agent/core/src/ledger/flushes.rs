//! Counts each row once, for a system that numbers its operations and announces a flush before it is durable.

use serde::{Deserialize, Serialize};

use crate::types::event::NumberedFlush;
use crate::types::tally::Tally;

/// Two sequences run side by side during a change of config. This leaves room to spare.
const MAX_SEQUENCES: usize = 16;

/// Kept with the pipeline, because the process that repeats a failed flush may write another log.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Flushes {
    /// Most recently used first.
    sequences: Vec<Sequence>,
    /// Ids went back further than a failed flush explains, so the rows that they stood for were estimated.
    estimated: bool,
    /// The input, the rows and the bytes of the latest flush, if that took no ids.
    unnumbered: Option<(u64, u64, u64)>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Sequence {
    id: u64,
    /// The latest flush: who announced it, the ids that it took, and its rows.
    witness: u64,
    after: u64,
    through: u64,
    latest: Tally,
    /// Rows of failed flushes. They have been counted, and counts never fall, so later rows make up for them.
    owed: Tally,
}

/// What one flush adds.
pub(crate) struct Fresh {
    pub tally: Tally,
    /// It takes ids of the flush before it, which must have failed.
    pub is_retry: bool,
}

impl Flushes {
    #[inline]
    pub fn observe(&mut self, flush: &NumberedFlush, witness: u64) -> Fresh {
        let tally = Tally { records: flush.count, bytes: flush.bytes.unwrap_or(0), ..Tally::default() };
        self.unnumbered = None;
        self.bring_to_front(flush.sequence);
        let sequence = &mut self.sequences[0];
        let goes_far_back = flush.after < sequence.after;
        // The storage was wiped, or this is an older log that is read after a newer one.
        let starts_anew = goes_far_back && (flush.after == 0 || witness != sequence.witness);
        let is_retry = flush.after < sequence.through && !starts_anew;
        if is_retry {
            sequence.owed.add(sequence.latest);
        }
        if is_retry && goes_far_back {
            self.estimated = true;
            sequence.owed.add(sequence.rows_of(sequence.after - flush.after));
        }
        sequence.witness = witness;
        sequence.after = flush.after;
        sequence.through = flush.through;
        sequence.latest = tally;
        Fresh { tally: sequence.settle(tally), is_retry }
    }

    /// Returns whether a flush without ids may repeat the last one of another log, as after a crash.
    pub fn observe_unnumbered(&mut self, tally: Tally, input: u64) -> bool {
        let before = self.unnumbered.replace((input, tally.records, tally.bytes));
        before.is_some_and(|(log, records, bytes)| log != input && (records, bytes) == (tally.records, tally.bytes))
    }

    /// Whether the count is known to hold rows that are not stored, or an estimate.
    pub fn is_inexact(&self) -> bool {
        self.estimated || self.sequences.iter().any(|sequence| sequence.owed.records > 0)
    }

    #[inline]
    fn bring_to_front(&mut self, id: u64) {
        match self.sequences.iter().position(|sequence| sequence.id == id) {
            Some(0) => {}
            Some(index) => self.sequences[..=index].rotate_right(1),
            None => {
                self.sequences.truncate(MAX_SEQUENCES - 1);
                self.sequences.insert(0, Sequence { id, ..Sequence::default() });
            }
        }
    }
}

impl Sequence {
    /// The rows that so many operations stand for, going by the latest flush.
    fn rows_of(&self, operations: u64) -> Tally {
        let scale = |amount: u64| amount.saturating_mul(operations) / self.through.saturating_sub(self.after).max(1);
        Tally { records: scale(self.latest.records), bytes: scale(self.latest.bytes), ..Tally::default() }
    }

    /// What is left of `tally` once it has made up for what is owed.
    #[inline]
    fn settle(&mut self, mut tally: Tally) -> Tally {
        let records = self.owed.records.min(tally.records);
        let bytes = self.owed.bytes.min(tally.bytes);
        self.owed.records -= records;
        self.owed.bytes -= bytes;
        tally.records -= records;
        tally.bytes -= bytes;
        tally
    }
}
