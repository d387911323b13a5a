//! What is seen of PowerSync, with its cause and its findings.

use std::time::Duration;

use lagline_core::words::{duration, seconds};
use lagline_core::{
    Assessment, Backlog, Cause, ErrorClass, Evidence, Expectations, Fault, Finding, FindingCode, Liveness, Opinion,
    PollFailure, Proof, Quality, Reading, Setting, Side, Sight, Status, Symptom, Threshold, Time, Wait, judge,
};

use super::Instance;
use crate::powersync::sample::{Lock, Lsn, RulesState, SlotState, SourceSample, SyncRules};

pub const THRESHOLDS: &[Threshold] = &[STALL, BEYOND_IDLENESS, NO_MAJORITY, STORAGE_ALONE, PRESUMED, SILENCE];

const MINUTE: Duration = Duration::from_secs(60);
/// An idle PowerSync moves its checkpoint once a minute, and the source's head up to 16 seconds before that.
pub(super) const KEEPALIVE_WITHIN: Duration = Duration::from_secs(75);
const STALL: Threshold = Threshold::stall("PowerSync owes a change, and has got no further in its source.", MINUTE);
const BEYOND_IDLENESS: Threshold = Threshold {
    floor: KEEPALIVE_WITHIN,
    ..Threshold::stall("PowerSync has errors, or may owe a change, and has got no further.", KEEPALIVE_WITHIN)
};
/// A source at rest writes every 10 seconds, and a poll can come just before the majority has that write.
const NO_MAJORITY: Threshold = Threshold {
    floor: Duration::from_secs(15),
    ..Threshold::stall(
        "PowerSync's MongoDB source has writes that no majority holds, and it has got no further.",
        MINUTE,
    )
};
const STORAGE_ALONE: Threshold = Threshold {
    floor: KEEPALIVE_WITHIN,
    ..Threshold::stall("PowerSync's source is not polled, and its storage shows no progress.", Duration::from_secs(90))
};
const PRESUMED: Threshold =
    Threshold::stall("PowerSync may owe a change, and its storage is away, so a stall is presumed.", MINUTE);
const SILENCE: Threshold = Threshold {
    settings: &[Setting::SilentAfter],
    ..Threshold::stall("PowerSync has written no checkpoint or keepalive.", Duration::from_secs(150))
};
/// A process that is replaced, or that retries after an error, gives its lock up for a moment.
const HANDOVER: Duration = Duration::from_secs(60);
const FLOWING: Duration = Duration::from_secs(30);
/// Keepalives that only show life are at least 30 seconds apart.
pub(super) const FLUSH_WITHIN: Duration = Duration::from_secs(25);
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
        let opinion = match (&self.last.storage_failure, &self.last.storage) {
            (Some(failure), _) => self.without_storage(failure, now, expected),
            (None, Some(stored)) => self.with_storage(&stored.rules, now, expected),
            (None, None) => Opinion::blind("it has not been polled yet"),
        };
        // A finer figure from the log is worth nothing while it holds the difference between two clocks.
        let is_coarse = matches!(self.source(), Some(SourceSample::Wal(wal)) if wal.clock_offset.is_none());
        let resolution = if is_coarse { WAL_RESOLUTION } else { Duration::ZERO };
        let cause = self.cause(now, expected).map(|cause| Cause { place: Some(self.last.input.clone()), ..cause });
        let mut opinion = Opinion { cause, streams: true, resolution, ..opinion };
        // Only a proof that nothing is owed may overrule a log.
        let is_proven = opinion.lag.lag == Some(Duration::ZERO) && opinion.lag.quality != Quality::UpperBound;
        opinion.basis.consumer &= opinion.status != Status::Idle || is_proven;
        Assessment {
            findings: self.findings(),
            proof: Proof::committed(self.last.proven_through),
            ..Assessment::new(opinion)
        }
    }

    /// PowerSync may be committing unseen, so only a bound is known, and a stall is only presumed.
    fn without_storage(&self, failure: &PollFailure, now: Time, expected: &Expectations) -> Opinion {
        let reason = format!("the storage cannot be polled: {}", failure.message);
        let Some(lag) = self.carried_lag(now).and_then(|reading| reading.lag).filter(|_| failure.is_outage()) else {
            return Opinion { reason, ..Opinion::blind("the storage cannot be polled") };
        };
        let unseen = now.elapsed(failure.cause.since.unwrap_or(now));
        let bound = Reading::at_most(lag, "the lag if nothing has been committed since the storage last answered");
        let waits = vec![Symptom::new(&reason).after(lag.min(unseen), &PRESUMED)];
        let mut opinion = judge(Evidence { waits, ..Evidence::new(None, Backlog::Unproven(reason), bound) }, expected);
        opinion.sight = Sight::Blind;
        opinion.basis.presumed = true;
        opinion
    }

    fn with_storage(&self, rules: &SyncRules, now: Time, expected: &Expectations) -> Opinion {
        let lag = self.lag(rules, false, now, expected);
        let slope = self.trend.slope().filter(|_| lag.lag > Some(Duration::ZERO) && lag.quality != Quality::UpperBound);
        let stored = now.since(self.stored_at).filter(|ago| *ago <= FLOWING);
        let evidence = Evidence {
            fault: self.fault(rules),
            waits: self.waits(rules),
            liveness: self.liveness(rules, now),
            progress: stored.map(|ago| format!("last checkpoint {} ago", duration(ago))),
            work: self.is_flushing(rules, now).then(|| "it is storing the rows of a large transaction".to_owned()),
            slope,
            ..Evidence::new(None, self.backlog(lag), lag)
        };
        let mut judged = judge(evidence, expected);
        if judged.status == Status::Unknown && judged.sight == Sight::Clear && self.last.source_failure.is_some() {
            judged.sight = Sight::Partial;
        }
        if let Some(age) = self.old_checkpoint(expected).filter(|_| matches!(judged.status, Status::Ok | Status::Idle))
        {
            let is_gaining = self.trend.slope().is_some_and(|slope| slope < 0.0);
            judged.status = if is_gaining { Status::CatchingUp } else { Status::FallingBehind };
            judged.reason =
                format!("its checkpoint is {} behind the source, which idleness does not explain", duration(age));
        }
        Opinion { lag: self.lag(rules, judged.status.is_down(), now, expected), ..judged }
    }

    /// With Postgres as its storage, a flush that fails renews the keepalive too.
    fn is_flushing(&self, rules: &SyncRules, now: Time) -> bool {
        let is_sound = rules.fatal_error.is_none() && rules.lock == Lock::Held && self.majority_wait().is_none();
        is_sound && self.flushed_at > self.moved_at && now.elapsed(self.flushed_at) <= FLOWING
    }

    /// A bound proves a backlog once it is longer than an idle PowerSync lets it grow.
    fn old_checkpoint(&self, expected: &Expectations) -> Option<Duration> {
        let bound = self.seen_lag().filter(|reading| reading.quality == Quality::UpperBound)?.lag?;
        (bound > KEEPALIVE_WITHIN.max(expected.lag_objective.unwrap_or_default())).then_some(bound)
    }

    fn lag(&self, rules: &SyncRules, is_in_trouble: bool, now: Time, expected: &Expectations) -> Reading {
        if rules.checkpoint.is_none() {
            return Reading::unknown("there is no checkpoint until the first snapshot has ended");
        }
        if !self.has_source() {
            let bound = self.bound_by_storage(rules, now).filter(|_| is_in_trouble);
            return bound.unwrap_or(Reading::unknown("the config names no source to poll"));
        }
        let Some(failure) = &self.last.source_failure else {
            let seen = self.seen_lag().or_else(|| self.carried_lag(now));
            let objective = expected.lag_objective.unwrap_or(MINUTE);
            let proves_nothing = |reading: &Reading| {
                let is_idle_gap = reading.lag.is_some_and(|lag| lag > objective && lag <= KEEPALIVE_WITHIN);
                reading.quality == Quality::UpperBound
                    && is_idle_gap
                    && !is_in_trouble
                    && self.majority_wait().is_none()
            };
            let excuse = "the source is ahead by no more than it is when PowerSync is idle";
            return seen.filter(|reading| !proves_nothing(reading)).unwrap_or(Reading::unknown(excuse));
        };
        let stands_still = is_in_trouble || Some(self.moved_at) <= failure.cause.since;
        let bound = self.carried_lag(now).filter(|_| failure.is_outage() && stands_still);
        bound.unwrap_or(Reading::unknown("the source cannot be polled"))
    }

    fn fault(&self, rules: &SyncRules) -> Option<Fault> {
        Some(if let Some((_, phrase)) = self.loss() {
            Fault::Terminal(Symptom::new(phrase))
        } else if self.is_rebuilding(rules) {
            Fault::Terminal(Symptom::new("it has lost its place in the source, and is taking a new snapshot"))
        } else if rules.state == RulesState::Errored {
            Fault::Blocking(Symptom::new(format!("sync rules {} have stopped with a permanent error", rules.id)))
        } else if let Some(failure) = &self.last.source_failure {
            let symptom = Symptom::new(format!("the source cannot be polled: {}", failure.message));
            // A checkpoint that has moved since is evidence that earlier trouble is over.
            if Some(self.moved_at) <= failure.cause.since { Fault::Unseen(symptom) } else { Fault::Doubt(symptom) }
        } else if rules.fatal_error.is_some() {
            Fault::Doubt(Symptom::new("it has committed nothing since an error"))
        } else if rules.checkpoint.is_none() {
            Fault::Doubt(Symptom::new("it is taking its first snapshot"))
        } else {
            return None;
        })
    }

    fn waits(&self, rules: &SyncRules) -> Vec<Wait> {
        let still = self.last.at.elapsed(self.moved_at);
        let stuck =
            |why: &str| Symptom::new(format!("{why}, and the checkpoint has not moved for {}", duration(still)));
        let owed = self.seen_lag().and_then(|Reading { lag, quality, .. }| {
            let threshold = if quality == Quality::UpperBound { &BEYOND_IDLENESS } else { &STALL };
            Some(stuck("the source is ahead").after(lag?.min(still), threshold))
        });
        let is_cut_off = self.last.source_failure.as_ref().is_some_and(PollFailure::is_outage);
        // A first snapshot writes no checkpoint, however well it goes.
        let is_failing = rules.fatal_error.is_some() || is_cut_off && rules.checkpoint.is_some();
        let held_back = self.majority_wait().map(|wait| {
            stuck("the source has writes that no majority of its members holds").after(wait.min(still), &NO_MAJORITY)
        });
        let unwitnessed = (!self.has_source() && rules.checkpoint.is_some()).then(|| match rules.checkpoint {
            // A healthy MongoDB's position moves even when it is idle, so a keepalive alone is only life.
            Some(Lsn::Mongo(_)) => stuck("even an idle source moves on").after(still, &STORAGE_ALONE),
            _ => Symptom::new(self.quiet_words()).after(self.quiet(), &STORAGE_ALONE),
        });
        held_back
            .into_iter()
            .chain(owed)
            .chain(unwitnessed)
            .chain(is_failing.then(|| stuck("there are errors").after(self.quiet(), &BEYOND_IDLENESS)))
            .collect()
    }

    fn liveness(&self, rules: &SyncRules, now: Time) -> Liveness {
        match self.absence(rules, now) {
            Some(absence) => Liveness::Gone(absence),
            None if rules.checkpoint.is_none() => Liveness::Unquestioned,
            // That silence is already a wait.
            None if !self.has_source() && !matches!(rules.checkpoint, Some(Lsn::Mongo(_))) => Liveness::Unquestioned,
            None => Liveness::Quiet(Symptom::new(self.quiet_words()).after(self.quiet(), &SILENCE)),
        }
    }

    fn quiet_words(&self) -> String {
        format!("it has written no checkpoint or keepalive for {}", duration(self.quiet()))
    }

    fn majority_wait(&self) -> Option<Duration> {
        let SourceSample::Oplog(oplog) = self.source()? else { return None };
        oplog.majority_wait.filter(|wait| *wait > NO_MAJORITY.floor)
    }

    /// PowerSync has given up the rules that clients read, and has begun again with a copy of them.
    fn is_rebuilding(&self, rules: &SyncRules) -> bool {
        let is_lost = rules.fatal_error.as_ref().is_some_and(|error| error.class == ErrorClass::Missing);
        rules.state == RulesState::Errored && is_lost && self.deploy.is_some()
    }

    fn backlog(&self, Reading { lag, quality, .. }: Reading) -> Backlog {
        match lag {
            Some(lag) if quality == Quality::LowerBound || quality != Quality::UpperBound && !lag.is_zero() => {
                Backlog::Waiting(format!("a change has waited {} for a checkpoint", duration(lag)))
            }
            _ if self.majority_wait().is_some() => {
                Backlog::Unproven("the source has writes that no majority of its members holds".to_owned())
            }
            Some(Duration::ZERO) => Backlog::Empty("caught up with the source".to_owned()),
            _ if !self.has_source() => Backlog::Empty("it writes keepalives, and no changes".to_owned()),
            _ => Backlog::Empty("its checkpoints keep up with the source, and hold no changes".to_owned()),
        }
    }

    fn quiet(&self) -> Duration {
        self.last.at.elapsed(self.written_at.max(self.moved_at))
    }

    /// The code and the words for changes that can no longer be replicated.
    pub(super) fn loss(&self) -> Option<(&'static str, &'static str)> {
        match self.source()? {
            SourceSample::Oplog(oplog) => {
                oplog.is_lost.then_some(("oplog_lost", "the source's oplog has rolled past the checkpoint"))
            }
            SourceSample::Wal(wal) => match wal.slot.as_ref()?.state {
                SlotState::Lost => Some(("slot_lost", "its slot is lost: WAL that it needs has been removed")),
                SlotState::Missing => Some(("slot_missing", "its slot does not exist on the source")),
                _ => None,
            },
            SourceSample::Binlog(_) => None,
        }
    }

    pub(super) fn has_lost_slot(&self) -> bool {
        matches!(self.source(), Some(SourceSample::Wal(_))) && self.loss().is_some()
    }

    /// There is no process at work.
    fn absence(&self, rules: &SyncRules, now: Time) -> Option<Symptom> {
        let gone = |code, phrase| Some(Symptom::new(phrase).because(Side::Process, ErrorClass::Crashed, code));
        match rules.lock {
            // Nobody locks rules that have been given up.
            _ if rules.state == RulesState::Errored => None,
            Lock::Expired => gone("lock_expired", "its lock has expired: it is dead, or cannot reach its storage"),
            Lock::Released if rules.fatal_error.is_some() || now.elapsed(self.unlocked_since) <= HANDOVER => None,
            Lock::Released if rules.was_shut_down => {
                Some(Symptom::new("it has shut down").caused_by(Cause::shut_down()))
            }
            Lock::Released => gone("lock_released", "no process holds its lock"),
            Lock::Held => None,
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
        let held_back = |code| Cause::found(Some(Side::Source), ErrorClass::Conflict, code);
        let is_frozen = || now.elapsed(self.written_at) > SILENCE.limit(Duration::ZERO, expected);
        (self.loss().map(|loss| found(Side::Source, ErrorClass::Missing, loss)))
            .or_else(|| rules.fatal_error.clone().filter(|_| self.is_rebuilding(rules)))
            .or_else(|| source_failure.filter(|failure| failure.is_outage()).map(of_poll))
            .or_else(|| self.absence(rules, now)?.cause)
            .or_else(|| (rules.was_shut_down && rules.lock == Lock::Released).then(Cause::shut_down))
            .or_else(|| self.majority_wait().map(|_| held_back("majority_lost")))
            .or_else(|| rules.fatal_error.clone())
            .or_else(|| self.is_source_stuck(rules).then(|| held_back("source_stuck")))
            .or_else(|| source_failure.filter(|_| !is_frozen()).map(of_poll))
    }

    /// PowerSync goes on writing keepalives, at a position that should have moved.
    fn is_source_stuck(&self, rules: &SyncRules) -> bool {
        let is_alive = self.written_at.elapsed(self.moved_at) > MINUTE / 2;
        !self.has_source() && matches!(rules.checkpoint, Some(Lsn::Mongo(_))) && is_alive
    }

    fn findings(&self) -> Vec<Finding> {
        let failures = [("storage", &self.last.storage_failure), ("source", &self.last.source_failure)];
        let failed = |(side, failure): (&str, &Option<PollFailure>)| {
            let message = format!("The {side} cannot be polled: {}.", failure.as_ref()?.message);
            Some(Finding::new(PollFinding::PollFailed, side, message))
        };
        let mut findings: Vec<Finding> = failures.into_iter().filter_map(failed).collect();
        findings.extend(self.holdback.findings("source", self.last.at));
        if let Some(offset) = self.source().and_then(SourceSample::clock_offset) {
            let message = format!(
                "The source's clock is {} {} this agent's. The polled lag does not suffer, but the lag that PowerSync \
                prints holds the whole difference between its clock and the source's.",
                seconds(offset.abs().round()),
                if offset < 0.0 { "behind" } else { "ahead of" }
            );
            findings.push(Finding::new(FindingCode::ClockSkew, "source", message));
        }
        let mut lacks = |subject: &str, message: String| {
            findings.push(Finding::new(PollFinding::MissingPrivilege, subject, message));
        };
        const COST: &str = "writes to other collections look like changes that are owed. The lag is only an upper \
            bound, and proves a backlog only above 75 seconds";
        // With MySQL, it makes no difference which tables are watched.
        let counts_all = self.storage().is_some_and(|stored| stored.rules.server.is_some());
        if self.storage().is_some_and(|stored| stored.tables.is_none()) && self.has_source() && !counts_all {
            let cost = if matches!(self.source(), Some(SourceSample::Wal(_))) { "all WAL counts as lag" } else { COST };
            lacks("source_tables", format!("The storage's list of watched tables cannot be read, so {cost}."));
        }
        let cost = self.source().and_then(|source| match source {
            SourceSample::Oplog(_) => Some("collection. While others are written to, the lag is only an upper bound"),
            SourceSample::Wal(_) => Some("table. All WAL counts as lag until the slot confirms it"),
            SourceSample::Binlog(_) => None,
        });
        if let Some(cost) = cost.filter(|_| self.storage().is_some_and(|stored| stored.patterns.is_none())) {
            lacks("content", format!("The text of the sync rules cannot be read, so a wildcard may match any {cost}."));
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
