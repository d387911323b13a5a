//! The status, its cause and the findings.

use std::time::Duration;

use lagline_core::words::duration;
use lagline_core::{
    Assessment, Cause, ErrorClass, Expectations, Finding, PollFailure, PolledStatus, Quality, Reading, Side, Status,
    Time, Weight,
};

use super::Instance;
use crate::powersync::sample::{Lock, RulesState, SlotState, SourceSample, SyncRules};

const STALL_AFTER: Duration = Duration::from_secs(60);
/// An idle PowerSync moves its checkpoint once a minute, and the source's head up to 16 seconds before that.
pub(super) const KEEPALIVE_WITHIN: Duration = Duration::from_secs(75);
const SILENT_AFTER: Duration = Duration::from_secs(150);
/// A process that is replaced, or that retries after an error, gives its lock up for a moment.
const HANDOVER: Duration = Duration::from_secs(60);
const FLOWING: Duration = Duration::from_secs(30);
/// A slot is confirmed every 10 seconds, which is how long other tables' WAL can pass for a lag.
const WAL_RESOLUTION: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum PollFinding {
    MissingPrivilege,
    PollFailed,
}

impl Instance {
    pub fn assess(&self, now: Time, expected: &Expectations) -> Assessment {
        let status = match (&self.last.storage_failure, &self.last.storage) {
            (Some(failure), _) => self.without_storage(failure, now, expected),
            (None, Some(stored)) => self.with_storage(&stored.rules, now, expected),
            (None, None) => PolledStatus::blind("it has not been polled yet"),
        };
        let resolution =
            if matches!(self.source(), Some(SourceSample::Wal(_))) { WAL_RESOLUTION } else { Duration::ZERO };
        let cause = self.cause(now, expected).map(|cause| Cause { place: Some(self.last.input.clone()), ..cause });
        let status = PolledStatus { streams: true, resolution, ..status };
        Assessment { cause, findings: self.findings(), ..Assessment::new(status) }
    }

    /// PowerSync may be committing unseen, so only a bound is known, and a stall is only presumed.
    fn without_storage(&self, failure: &PollFailure, now: Time, expected: &Expectations) -> PolledStatus {
        let reason = format!("the storage cannot be polled: {}", failure.message);
        let blind = PolledStatus { reason, ..PolledStatus::blind("the storage cannot be polled") };
        let lag = self.carried_lag(now).and_then(|reading| reading.lag);
        let Some(lag) = lag.filter(|_| failure.is_outage()) else { return blind };
        let unseen = now.elapsed(failure.cause.since.unwrap_or(now));
        let is_stalled = lag.min(unseen) > expected.stall_after.unwrap_or(STALL_AFTER);
        PolledStatus {
            status: if is_stalled { Status::Stalled } else { Status::Unknown },
            lag: Reading::at_most(lag, "the lag if nothing has been committed since the storage last answered"),
            weight: Weight::Presumed,
            ..blind
        }
    }

    fn with_storage(&self, rules: &SyncRules, now: Time, expected: &Expectations) -> PolledStatus {
        let trouble = self.trouble(rules, now, expected);
        let lag = self.lag(rules, trouble.is_some(), now, expected);
        if let Some((status, reason)) = trouble {
            return PolledStatus::new(status, reason, lag);
        }
        if let Some(failure) = &self.last.source_failure {
            let reason = format!("the source cannot be polled: {}", failure.message);
            // A checkpoint that has moved since is evidence that earlier trouble is over.
            let is_blind = Some(self.moved_at) <= failure.cause.since;
            return PolledStatus { is_blind, ..PolledStatus::new(Status::Unknown, reason, lag) };
        }
        let slope = self.trend.slope().filter(|_| lag.lag > Some(Duration::ZERO) && lag.quality != Quality::UpperBound);
        let (status, reason) = self.health(rules, lag, slope, now);
        PolledStatus { slope, ..PolledStatus::new(status, reason, lag) }
    }

    fn lag(&self, rules: &SyncRules, is_in_trouble: bool, now: Time, expected: &Expectations) -> Reading {
        if rules.checkpoint.is_none() {
            return Reading::unknown("there is no checkpoint until the first snapshot has ended");
        }
        let Some(failure) = &self.last.source_failure else {
            let seen = self.seen_lag().or_else(|| self.carried_lag(now));
            let objective = expected.lag_objective.unwrap_or(STALL_AFTER);
            let proves_nothing = |reading: &Reading| {
                let is_idle_gap = reading.lag.is_some_and(|lag| lag > objective && lag <= KEEPALIVE_WITHIN);
                reading.quality == Quality::UpperBound && is_idle_gap && !is_in_trouble
            };
            let excuse = "the source is ahead by no more than it is when PowerSync is idle";
            return seen.filter(|reading| !proves_nothing(reading)).unwrap_or(Reading::unknown(excuse));
        };
        let stands_still = is_in_trouble || Some(self.moved_at) <= failure.cause.since;
        let bound = self.carried_lag(now).filter(|_| failure.is_outage() && stands_still);
        bound.unwrap_or(Reading::unknown("the source cannot be polled"))
    }

    fn trouble(&self, rules: &SyncRules, now: Time, expected: &Expectations) -> Option<(Status, String)> {
        if let Some((_, what)) = self.loss() {
            return Some((Status::Failed, what.to_owned()));
        }
        if rules.state == RulesState::Errored {
            return Some((Status::Stalled, format!("sync rules {} have stopped with a permanent error", rules.id)));
        }
        let still = self.last.at.elapsed(self.moved_at);
        let stall_after = expected.stall_after.unwrap_or(STALL_AFTER);
        let beyond_idleness = stall_after.max(KEEPALIVE_WITHIN);
        let is_gone = self.absence(rules, now).is_some();
        let is_stalled = match self.seen_lag() {
            Some(Reading { lag: Some(lag), quality: Quality::UpperBound, .. }) => lag.min(still) > beyond_idleness,
            Some(Reading { lag: Some(lag), .. }) => lag.min(still) > stall_after || is_gone && !lag.is_zero(),
            _ => false,
        };
        let is_cut_off = self.last.source_failure.as_ref().is_some_and(PollFailure::is_outage);
        // A first snapshot writes no checkpoint, however well it goes.
        let is_failing = rules.fatal_error.is_some() || is_cut_off && rules.checkpoint.is_some();
        let quiet = self.last.at.elapsed(self.written_at.max(self.moved_at));
        if is_stalled || is_failing && quiet > beyond_idleness {
            let why = if is_stalled { "the source is ahead" } else { "there are errors" };
            return Some((Status::Stalled, format!("{why}, and the checkpoint has not moved for {}", duration(still))));
        }
        if let Some((_, what)) = self.absence(rules, now) {
            return Some((Status::Silent, what.to_owned()));
        }
        (rules.checkpoint.is_some() && quiet > expected.silent_after.unwrap_or(SILENT_AFTER))
            .then(|| (Status::Silent, format!("it has written no checkpoint or keepalive for {}", duration(quiet))))
    }

    fn health(&self, rules: &SyncRules, lag: Reading, slope: Option<f64>, now: Time) -> (Status, String) {
        let behind = duration(lag.lag.unwrap_or_default());
        let is_owed = match lag.quality {
            Quality::LowerBound => true,
            Quality::UpperBound => false,
            _ => lag.lag > Some(Duration::ZERO),
        };
        match (slope, now.since(self.stored_at).filter(|ago| *ago <= FLOWING)) {
            _ if rules.fatal_error.is_some() => (Status::Unknown, "it has committed nothing since an error".to_owned()),
            _ if rules.checkpoint.is_none() => (Status::Unknown, "it is taking its first snapshot".to_owned()),
            (Some(slope), _) if slope > 0.0 => (Status::FallingBehind, format!("lag is {behind}, and rising")),
            (Some(_), _) => (Status::CatchingUp, format!("lag is {behind}, and falling")),
            (None, Some(ago)) => (Status::Ok, format!("last checkpoint {} ago", duration(ago))),
            (None, None) if is_owed => (Status::Ok, format!("a change has waited {behind} for a checkpoint")),
            (None, None) if lag.lag == Some(Duration::ZERO) => (Status::Idle, "caught up with the source".to_owned()),
            (None, None) => (Status::Idle, "its checkpoints keep up with the source, and hold no changes".to_owned()),
        }
    }

    /// The code and the words for changes that can no longer be replicated.
    fn loss(&self) -> Option<(&'static str, &'static str)> {
        match self.source()? {
            SourceSample::Oplog(oplog) => {
                oplog.is_lost.then_some(("oplog_lost", "the source's oplog has rolled past the checkpoint"))
            }
            SourceSample::Wal(wal) => match wal.slot.as_ref()?.state {
                SlotState::Lost => Some(("slot_lost", "its slot is lost: WAL that it needs has been removed")),
                SlotState::Missing => Some(("slot_missing", "its slot does not exist on the source")),
                _ => None,
            },
        }
    }

    pub(super) fn has_lost_slot(&self) -> bool {
        matches!(self.source(), Some(SourceSample::Wal(_))) && self.loss().is_some()
    }

    /// The code and the words for there being no process at work.
    fn absence(&self, rules: &SyncRules, now: Time) -> Option<(&'static str, &'static str)> {
        match rules.lock {
            Lock::Expired => Some(("lock_expired", "its lock has expired: it is dead, or cannot reach its storage")),
            Lock::Released if rules.fatal_error.is_none() && now.elapsed(self.unlocked_since) > HANDOVER => {
                Some(("lock_released", "no process holds its lock"))
            }
            Lock::Held | Lock::Released => None,
        }
    }

    /// A database that is down explains PowerSync's errors, and one that only refuses lagline does not.
    fn cause(&self, now: Time, expected: &Expectations) -> Option<Cause> {
        let of_poll = |failure: &PollFailure| failure.cause.clone();
        let found = |side, class, (code, _): (&str, &str)| Cause::found(Some(side), class, code);
        let Some(rules) = self.storage().map(|stored| &stored.rules) else {
            return self.last.storage_failure.as_ref().map(of_poll);
        };
        let source_failure = self.last.source_failure.as_ref();
        let is_frozen = || now.elapsed(self.written_at) > expected.silent_after.unwrap_or(SILENT_AFTER);
        (self.loss().map(|loss| found(Side::Source, ErrorClass::Missing, loss)))
            .or_else(|| source_failure.filter(|failure| failure.is_outage()).map(of_poll))
            .or_else(|| self.absence(rules, now).map(|absence| found(Side::Process, ErrorClass::Crashed, absence)))
            .or_else(|| rules.fatal_error.clone())
            .or_else(|| source_failure.filter(|_| !is_frozen()).map(of_poll))
    }

    fn findings(&self) -> Vec<Finding> {
        let failures = [("storage", &self.last.storage_failure), ("source", &self.last.source_failure)];
        let failed = |(side, failure): (&str, &Option<PollFailure>)| {
            let message = format!("The {side} cannot be polled: {}.", failure.as_ref()?.message);
            Some(Finding::new(PollFinding::PollFailed, side, message))
        };
        let mut findings: Vec<Finding> = failures.into_iter().filter_map(failed).collect();
        let mut lacks = |subject: &str, message: String| {
            findings.push(Finding::new(PollFinding::MissingPrivilege, subject, message));
        };
        const COST: &str = "writes to other collections look like changes that are owed. The lag is only an upper \
            bound, and proves a backlog only above 75 seconds";
        if self.storage().is_some_and(|stored| stored.tables.is_none()) {
            let cost = if matches!(self.source(), Some(SourceSample::Wal(_))) { "all WAL counts as lag" } else { COST };
            lacks("source_tables", format!("The storage's list of watched tables cannot be read, so {cost}."));
        }
        if let Some(SourceSample::Oplog(oplog)) = self.source() {
            if !oplog.may_read_changes {
                lacks("changeStream", format!("The source's role lacks find and changeStream, so {COST}."));
            }
            if oplog.window.is_none() {
                let message = "The source does not say where its oplog begins, so nothing can page before it rolls \
                    past the checkpoint. Grant serverStatus on the cluster.";
                lacks("serverStatus", message.to_owned());
            }
        }
        findings
    }
}
