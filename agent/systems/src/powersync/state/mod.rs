//! What is remembered of one PowerSync instance. Either of its two databases can be out of reach by itself.

mod binlog;
mod deploy;
mod evidence;
mod lag;
mod proof;
mod wal;

use lagline_core::{Cause, Fences, PollFailure, Quality, Time, Trend, Update};
use serde::{Deserialize, Serialize};

use self::binlog::BinlogHistory;
use self::deploy::Deploy;
pub use self::evidence::THRESHOLDS;
use self::wal::WalHistory;
use super::sample::{Holdback, Lock, Lsn, RulesState, SourceSample, StorageSample, SyncRules};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Instance {
    /// The sync rules that all else here is about.
    rules: Option<i64>,
    resume: Option<Lsn>,
    /// When PowerSync last got further in the source, with or without a checkpoint.
    moved_at: Time,
    /// When it last wrote a checkpoint or a keepalive.
    written_at: Time,
    /// When it was last seen to store rows that no checkpoint holds yet.
    flushed_at: Time,
    operations: Option<u64>,
    /// When a checkpoint last held new operations.
    stored_at: Time,
    unlocked_since: Time,
    /// All that was written before this moment is known to be in a checkpoint.
    clear_before: Time,
    wal: WalHistory,
    holdback: Holdback,
    binlog: BinlogHistory,
    trend: Trend,
    deploy: Option<Deploy>,
    #[serde(skip)]
    fences: Fences,
    #[serde(skip)]
    last: LastPoll,
}

/// It is not saved: after a restart nothing is known until the next poll.
#[derive(Debug, Default)]
struct LastPoll {
    input: String,
    at: Time,
    /// The last that could be read, however old.
    storage: Option<StorageSample>,
    storage_failure: Option<PollFailure>,
    source: Option<SourceSample>,
    source_failure: Option<PollFailure>,
    /// All that was written before this moment is in a checkpoint.
    proven_through: Time,
}

impl Instance {
    /// `source` is `None` if it was not asked, because the config has none, or the storage has never answered.
    pub fn observe(
        &mut self,
        input: String,
        storage: Result<StorageSample, PollFailure>,
        source: Option<Result<SourceSample, PollFailure>>,
        update: &mut Update<'_>,
    ) {
        let now = update.moment.now.unwrap_or_default();
        let saw_source = self.last.source.is_some();
        let checkpoint = self.last.storage.as_ref().and_then(|stored| stored.rules.checkpoint);
        self.last.input = input;
        self.last.at = now;
        if let Some(mut stored) = PollFailure::note(&mut self.last.storage_failure, storage, now) {
            // PowerSync keeps only its last error, and later ones are mostly consequences of the first.
            if let Some(latest) = &mut stored.rules.fatal_error {
                let first = self.last.storage.as_ref().and_then(|before| before.rules.fatal_error.clone());
                let stands = |first: &Cause| first.side.is_some() && stored.rules.state != RulesState::Errored;
                *latest = first.filter(stands).unwrap_or_else(|| latest.clone());
            }
            self.follow(&stored.rules, now, update);
            let before = self.deploy.take();
            self.deploy = stored.deploying.as_ref().map(|rules| Deploy::after(before, rules, stored.progress, now));
            self.last.storage = Some(stored);
        }
        self.last.source_failure.take_if(|_| source.is_none());
        self.last.source = source.and_then(|source| PollFailure::note(&mut self.last.source_failure, source, now));
        self.last.proven_through = self.prove(update.moment.began).unwrap_or_default();
        let Some(stored) = &self.last.storage else { return };
        match &self.last.source {
            Some(SourceSample::Wal(wal)) => {
                self.wal.observe(wal, stored.rules.checkpoint, now, saw_source);
                let held = wal.slot.as_ref().and_then(|slot| Some((slot.name.clone(), slot.retained_bytes?)));
                let has_slot = held.is_some();
                self.holdback.observe(&wal.keeping, held, has_slot, now, update.expectations());
            }
            Some(SourceSample::Binlog(it)) => self.binlog.observe(*it, stored.rules.checkpoint, now, saw_source),
            Some(SourceSample::Oplog(_)) | None => {}
        }
        let has_committed = stored.rules.checkpoint != checkpoint;
        if let Some(lag) = self.seen_lag().filter(|it| it.quality != Quality::LowerBound).and_then(|it| it.lag) {
            self.clear_before = now.minus(lag);
            if has_committed {
                self.trend.sample(now, lag);
            }
        }
    }

    fn follow(&mut self, rules: &SyncRules, now: Time, update: &mut Update<'_>) {
        let written_at = rules.quiet.map(|quiet| now.minus(quiet));
        if self.rules != Some(rules.id) {
            let last = std::mem::take(&mut self.last);
            *self = Instance { rules: Some(rules.id), moved_at: written_at.unwrap_or(now), last, ..Self::default() };
        } else if rules.resume != self.resume {
            // The lag that a stall has left is no trend.
            if now.elapsed(self.moved_at) > evidence::KEEPALIVE_WITHIN {
                self.trend.clear();
            }
            // After a gap, the move may be as old as PowerSync's last write.
            let is_watched = self.last.storage.is_some() && !update.moment.after_gap;
            self.moved_at = written_at.filter(|_| !is_watched).unwrap_or(now);
        }
        // Other sources write nothing when they are idle, so a keepalive is all that PowerSync can show. It is no progress
        // while the source is known to be ahead.
        let before = self.last.storage.as_ref().filter(|_| !update.moment.after_gap);
        let is_unwitnessed = matches!(rules.resume, Some(Lsn::Other(_))) && !self.is_behind_binlog();
        if is_unwitnessed && before.is_some_and(|it| it.rules.written != rules.written) {
            self.moved_at = now;
        }
        // Each flush renews the keepalive, which an idle PowerSync does far less often.
        let gap = written_at.and_then(|at| at.since(self.written_at.wall()?));
        let is_new_write = before.is_some_and(|it| it.rules.written != rules.written);
        if is_new_write && rules.resume == self.resume && gap.is_some_and(|gap| gap < evidence::FLUSH_WITHIN) {
            self.flushed_at = now;
        }
        self.resume = rules.resume;
        // A write that is stamped in the future must not pass for a new one at each poll.
        let is_same_write = before.is_some_and(|it| it.rules.written == rules.written);
        let known = self.written_at.wall().filter(|_| is_same_write);
        self.written_at = written_at.map_or(Time::UNKNOWN, |at| known.map_or(at, |known| at.min(known)));
        if self.operations.is_some() && rules.operations > self.operations {
            self.stored_at = written_at.unwrap_or(now);
            update.committed(self.stored_at);
        }
        self.operations = rules.operations;
        match rules.lock {
            Lock::Released if self.unlocked_since == Time::UNKNOWN => self.unlocked_since = now,
            Lock::Released => {}
            Lock::Held | Lock::Expired => self.unlocked_since = Time::UNKNOWN,
        }
    }

    fn is_behind_binlog(&self) -> bool {
        matches!(self.last.source, Some(SourceSample::Binlog(_))) && self.binlog.is_behind()
    }

    /// What the last poll found in the storage, if it could read it.
    pub fn storage(&self) -> Option<&StorageSample> {
        self.last.storage.as_ref().filter(|_| self.last.storage_failure.is_none())
    }

    pub fn source(&self) -> Option<&SourceSample> {
        self.last.source.as_ref()
    }

    /// With the time of the last poll.
    pub fn deploy(&self) -> Option<(&Deploy, Time)> {
        Some((self.deploy.as_ref()?, self.last.at))
    }

    /// Once the storage has answered, a source that the config names is always asked.
    fn has_source(&self) -> bool {
        self.last.source.is_some() || self.last.source_failure.is_some()
    }
}
