//! Streams that are no longer written, such as dated tables, make room for new ones. Their counts stay in the totals.

use super::Ledger;
use crate::types::name::StreamName;
use crate::types::time::Time;

impl Ledger {
    /// Retires the streams that have been of no use since `limit`. Returns the names of those that had one, or `None`
    /// if there were none at all.
    pub fn retire_streams(&mut self, limit: Time, now: Time) -> Option<Vec<StreamName<'static>>> {
        let mut unused = self.streams.unused_since(limit, now);
        unused.retain(|stream| {
            let is_needed = self.runs.iter().any(|run| run.needs(*stream));
            let account = &mut self.streams[*stream];
            if is_needed {
                account.used = now;
            }
            // One with an empty name stands for a system that names no streams.
            !is_needed && account.name.as_ref().is_none_or(|stream| !stream.name.is_empty())
        });
        if unused.is_empty() {
            return None;
        }
        self.runs.iter_mut().for_each(|run| run.retire(&unused));
        self.last_abandoned.1.retain(|(stream, _)| unused.binary_search(stream).is_err());
        Some(self.streams.retire(&unused))
    }
}
