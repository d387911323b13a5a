//! Turns positions into seconds, by remembering when the source's head passed each one.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Reading;
use crate::types::time::Time;

const MAX_STEPS: usize = 512;

/// A head position, with both ends of the time for which it stood still.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct HeadStep {
    head: u64,
    reached: Time,
    left: Time,
    /// Nobody was looking just before it, so the head may have passed earlier positions at any time.
    #[serde(default)]
    after_blind_spot: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Positions {
    steps: VecDeque<HeadStep>,
    committed: Option<u64>,
    blind: bool,
    /// When a committed position was last stated, changed or not.
    pub confirmed_at: Time,
}

pub enum Behind {
    No,
    By(Duration),
    /// The committed position is older than the history.
    AtLeast(Duration),
}

/// How one system explains each kind of [`Behind`].
pub struct LagWords {
    pub caught_up: &'static str,
    pub behind: &'static str,
    pub unwatched: &'static str,
}

impl Behind {
    pub fn reading(self, words: &LagWords) -> Reading {
        match self {
            Behind::No => Reading::interpolated(Duration::ZERO, words.caught_up),
            Behind::By(lag) => Reading::interpolated(lag, words.behind),
            Behind::AtLeast(lag) => Reading::at_least(lag, words.unwatched),
        }
    }
}

impl Positions {
    /// Returns whether the committed position moved forward.
    pub fn observe(&mut self, head: Option<u64>, committed: Option<u64>, now: Time) -> bool {
        if let Some(head) = head {
            self.observe_head(head, now);
        }
        let Some(committed) = committed else { return false };
        self.confirmed_at = now;
        self.committed.replace(committed).is_some_and(|before| committed > before)
    }

    pub fn note_blind_spot(&mut self) {
        self.blind = true;
    }

    fn observe_head(&mut self, head: u64, now: Time) {
        let after_blind_spot = std::mem::take(&mut self.blind);
        match self.steps.back_mut() {
            Some(last) if now < last.left => return,
            Some(last) if head == last.head => return last.left = now,
            // A head that goes back belongs to another history: a restore, or another server.
            Some(last) if head < last.head => self.steps.clear(),
            _ => {}
        }
        self.steps.push_back(HeadStep { head, reached: now, left: now, after_blind_spot });
        self.keep_at_most(MAX_STEPS);
    }

    /// Makes the history coarser, for one who keeps very many.
    pub fn keep_at_most(&mut self, steps: usize) {
        while self.steps.len() > steps.max(2) {
            self.thin();
        }
    }

    /// Drops the step whose loss costs least, relative to its age. The oldest stays, so a long stall keeps its start.
    fn thin(&mut self) {
        let now = self.steps[self.steps.len() - 1].left;
        let cost = |index: usize| {
            let before = self.steps[index - 1];
            let after = self.steps[index + 1];
            let needed = self.committed.is_some_and(|committed| (before.head..after.head).contains(&committed));
            let blur =
                after.reached.elapsed(before.left).as_secs_f64() / (now.elapsed(after.reached).as_secs_f64() + 1.0);
            if needed { f64::INFINITY } else { blur }
        };
        let cheapest = (1..self.steps.len() - 1).map(|index| (cost(index), index)).min_by(|a, b| a.0.total_cmp(&b.0));
        self.steps.remove(cheapest.map_or(0, |(_, index)| index));
    }

    /// When the head was last stated.
    pub fn head_at(&self) -> Time {
        self.steps.back().map_or(Time::UNKNOWN, |step| step.left)
    }

    pub fn backlog(&self) -> Option<u64> {
        Some(self.steps.back()?.head.saturating_sub(self.committed?))
    }

    /// The time since the head first exceeded the committed position. Since it reached it would be wrong: one write
    /// after a quiet hour would read as an hour.
    pub fn behind(&self, now: Time) -> Option<Behind> {
        self.behind_at(self.committed?, now)
    }

    /// The head passed the committed position while nobody watched. The lag is then a lower bound that grows with
    /// the time watched, whatever the consumer does, and so shows no trend.
    pub fn is_before_watch(&self) -> bool {
        matches!(self.behind(self.head_at()), Some(Behind::AtLeast(_)))
    }

    /// When the head was last seen not to be beyond a position, and when it was first seen beyond it.
    pub fn passed(&self, position: u64) -> (Option<Time>, Option<Time>) {
        let next = self.steps.partition_point(|step| step.head <= position);
        (next.checked_sub(1).map(|index| self.steps[index].left), self.steps.get(next).map(|step| step.reached))
    }

    pub(crate) fn committed(&self) -> Option<u64> {
        self.committed
    }

    /// As [`Positions::behind`], for another position that is no older than the committed one.
    pub fn behind_at(&self, committed: u64, now: Time) -> Option<Behind> {
        if self.steps.back()?.head <= committed {
            return Some(Behind::No);
        }
        let next = self.steps.partition_point(|step| step.head <= committed);
        let after = self.steps.get(next)?;
        let Some(before) = next.checked_sub(1).map(|index| self.steps[index]).filter(|_| !after.after_blind_spot)
        else {
            return now.since(after.reached).map(Behind::AtLeast);
        };
        let share = (committed - before.head + 1) as f64 / (after.head - before.head) as f64;
        now.since(before.left.plus(after.reached.elapsed(before.left).mul_f64(share.min(1.0)))).map(Behind::By)
    }
}
