//! The lag, as far as the last poll could see it.

use std::time::Duration;

use lagline_core::{NORMAL_LAG, Quality, Reading, Time};

use super::Instance;
use crate::powersync::sample::{Lsn, Owed, SourceSample, SyncRules};

impl Instance {
    /// What the source showed beyond the last checkpoint that was read.
    pub(super) fn seen_lag(&self) -> Option<Reading> {
        let measured = |lag, reason| Reading { lag: Some(lag), quality: Quality::Measured, reason };
        match self.last.source.as_ref()? {
            SourceSample::Wal(wal) => wal.confirmed.filter(|_| !self.has_lost_slot()).and(self.wal.lag(self.last.at)),
            SourceSample::Binlog(_) => self.binlog.lag(self.last.at),
            SourceSample::Oplog(oplog) => Some(match oplog.owed? {
                Owed::Nothing => measured(Duration::ZERO, "the source has no watched change after the checkpoint"),
                Owed::For(age) => measured(age, "the age of the first watched change after the checkpoint"),
                Owed::AtMost(age) => Reading::at_most(age, "the age of the oplog that may hold a watched change"),
            }),
        }
    }

    /// For trouble with no source to ask. Unless the position is a time, only a keepalive shows that nothing was owed.
    pub(super) fn bound_by_storage(&self, rules: &SyncRules, now: Time) -> Option<Reading> {
        if matches!(rules.checkpoint, Some(Lsn::Mongo(_))) {
            return self.carried_lag(now);
        }
        let was_keepalive = self.written_at > self.stored_at.plus(NORMAL_LAG);
        let reason = "the source is not polled, so this is the time since PowerSync last wrote to its storage";
        now.since(self.written_at).filter(|_| was_keepalive).map(|lag| Reading::at_most(lag, reason))
    }

    /// For a database that cannot be asked. It holds whether or not anything has been written since.
    pub(super) fn carried_lag(&self, now: Time) -> Option<Reading> {
        let checkpoint = self.last.storage.as_ref()?.rules.checkpoint?;
        let lag = now.since(self.clear_before.max(checkpoint.time().unwrap_or_default()))?;
        Some(Reading::at_most(lag, "the last known lag, plus the time since"))
    }
}
