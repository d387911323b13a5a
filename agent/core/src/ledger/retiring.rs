//! Streams that are no longer written, such as dated tables, make room for new ones. Their counts stay in the totals.

use std::time::Duration;

use super::Ledger;
use super::coverage::MISSED_FOR;
use crate::types::name::StreamName;
use crate::types::time::Time;

impl Ledger {
    /// Retires the streams that have been of no use since `limit`. Returns the names of those that had one, or `None`
    /// if there were none at all.
    pub fn retire_streams(
        &mut self,
        limit: Time,
        now: Time,
        stale_after: impl Fn(&StreamName<'_>) -> Option<Duration>,
    ) -> Option<Vec<StreamName<'static>>> {
        let mut unused = self.streams.unused_since(limit, now);
        let has_room = !self.streams.has_nameless();
        unused.retain(|stream| {
            let is_needed = self.runs.iter().any(|run| run.needs(*stream));
            let account = &mut self.streams[*stream];
            if is_needed {
                account.used = now;
            }
            let objective = account.name.as_ref().and_then(&stale_after);
            let is_missed = has_room && account.coverage.is_missed(self.completed.ordinal, now)
                || objective.is_some_and(|objective| now.elapsed(account.used) < objective.saturating_add(MISSED_FOR));
            // One with an empty name stands for a system that names no streams.
            !is_needed && !is_missed && account.name.as_ref().is_none_or(|stream| !stream.name.is_empty())
        });
        if unused.is_empty() {
            return None;
        }
        self.runs.iter_mut().for_each(|run| run.retire(&unused));
        self.last_abandoned.1.retain(|(stream, _)| unused.binary_search(stream).is_err());
        Some(self.streams.retire(&unused))
    }
}
