//! Commits that may have overtaken their checkpoint, because the two come through different inputs.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::mark::Label;
use super::{Origin, PendingCommit};
use crate::types::time::Time;

const HOLD: Duration = Duration::from_secs(60);
const MAX_HELD: usize = 1024;
/// While memory is short, no more than this are added.
const FEW_HELD: usize = 16;

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Held {
    commit: PendingCommit,
    /// Already reported as unknown. It can still match, so that a replay decides as the first pass did.
    reported: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct HeldCommits {
    held: VecDeque<Held>,
    /// Commits that matched nothing in time.
    pub unknown: u64,
}

impl HeldCommits {
    pub fn len(&self) -> usize {
        self.held.len()
    }

    pub fn hold(&mut self, commit: PendingCommit, is_full: bool) {
        if self.held.len() >= if is_full { FEW_HELD } else { MAX_HELD } {
            self.unknown += self.held.pop_front().map_or(0, |oldest| u64::from(!oldest.reported));
        }
        self.held.push_back(Held { commit, reported: false });
    }

    /// The commit that was waiting for a new checkpoint. It never matches one that was made after it.
    pub fn claim(
        &mut self,
        run: Option<&str>,
        stream: Option<u64>,
        label: Label,
        made: Origin,
    ) -> Option<PendingCommit> {
        while let Some(expired) = self.held.pop_front_if(|held| made.time.elapsed(held.commit.origin.time) > HOLD) {
            self.unknown += u64::from(!expired.reported);
        }
        let waiting = self.held.iter().position(|Held { commit, .. }| {
            commit.label.key.matches(label.key)
                && commit.stream == stream
                && (commit.run.is_none() || commit.run.as_deref() == run)
                && commit.origin.input != made.input
                && made.time.elapsed(commit.origin.time).is_zero()
        })?;
        self.held.remove(waiting).map(|held| held.commit)
    }

    /// Counts as unknown what has waited too long at `now`, or with `None` all that waits.
    pub fn report_overdue(&mut self, now: Option<Time>) {
        for held in &mut self.held {
            if !held.reported && now.is_none_or(|now| now.elapsed(held.commit.origin.time) > HOLD) {
                held.reported = true;
                self.unknown += 1;
            }
        }
    }
}
