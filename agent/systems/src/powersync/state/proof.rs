//! The moment before which all that was written is in a checkpoint.

use std::time::Duration;

use lagline_core::Time;

use super::Instance;
use crate::powersync::sample::{Lsn, Owed, SourceSample};

/// MongoDB dates a change to the second, and Postgres may acknowledge a commit a moment before its head has it.
const MARGIN: Duration = Duration::from_secs(1);

impl Instance {
    /// `began` is from before either database was asked.
    pub(super) fn prove(&mut self, began: Time) -> Option<Time> {
        let (checkpoint, asked_at) = (self.storage()?.rules.checkpoint?, began.minus(MARGIN));
        let (head, committed) = match (self.source().filter(|_| self.loss().is_none())?, checkpoint) {
            (SourceSample::Wal(wal), Lsn::Postgres(at)) => (wal.head, at.max(wal.confirmed?)),
            (SourceSample::Binlog(binlog), Lsn::Other(at)) => (binlog.head, at),
            (SourceSample::Oplog(oplog), _) => {
                let owed = if let Owed::For(age) | Owed::AtMost(age) = oplog.owed? { age } else { Duration::ZERO };
                return Some(asked_at.minus(owed.max(oplog.majority_wait.unwrap_or_default())));
            }
            _ => return None,
        };
        self.fences.note(head, asked_at);
        Some(self.fences.advance(committed))
    }
}
