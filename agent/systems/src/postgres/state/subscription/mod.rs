//! A subscription, as its subscriber sees it. That shows why it is stuck, which its slot cannot. It does not show
//! the publisher's head, so it gives a lag only in trouble, and then a lower bound.

pub mod sample;
pub mod skips;
#[cfg(test)]
mod tests;
pub mod view;

use std::sync::Arc;
use std::time::Duration;

use lagline_core::words::{counted, duration};
use lagline_core::{
    Backlog, Cause, ErrorClass, Evidence, Expectations, Loss, Opinion, Quality, Reading, Side, Sign, Status, Stretch,
    Time, judge, rise,
};
use serde::{Deserialize, Serialize};

use self::sample::{CopyState, SubscriptionSample, TableSample};
use self::skips::SkipWatch;
use super::trouble::{Trouble, out_of_sight};
use crate::postgres::sample::catalog::Subscribed;

const GRACE: Duration = Duration::from_secs(30);
/// A worker that fails is started again after 5 seconds. One that has lasted this long got past what it failed on.
const LASTING: Duration = Duration::from_secs(15);
/// A worker pings an idle publisher after half of `wal_receiver_timeout`, which is a minute.
const LONGEST_SILENCE: Duration = Duration::from_secs(75);
/// A publisher that crashes costs one error each time.
const PERSISTENT: u64 = 3;
const LONGEST_PAUSE_OF_COPY: Duration = Duration::from_mins(15);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Subscription {
    /// `None` for one that the config names or that is missed, and that does not exist.
    sample: Option<SubscriptionSample>,
    pub trouble: Trouble,
    polled_at: Time,
    applying: Option<ErrorRun>,
    copying: Option<ErrorRun>,
    /// Since when it has had its present worker, or none.
    worker_since: Time,
    /// When it last had a worker that had lasted, or was disabled, or else when it was first seen.
    settled_at: Time,
    received_at: Time,
    /// When a first copy last moved, or none was owed.
    copied_at: Time,
    /// It was enabled at one poll, and disabled at the next.
    was_seen_disabled: bool,
    /// The last poll that found it getting on with a transaction.
    worked_at: Time,
    skips: SkipWatch,
    #[serde(skip)]
    pub subscribed: Option<Arc<Subscribed>>,
}

/// Errors that keep coming.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ErrorRun {
    /// The polls that showed the first and the last.
    since: Time,
    last: Time,
    count: u64,
    /// The kind of conflict that was counted with them.
    conflict: Option<String>,
}

/// Something that is wrong.
struct Ailment {
    status: Status,
    what: String,
    cause: Option<Cause>,
    /// Changes have been waiting since then at least.
    owed_since: Option<Time>,
}

impl Subscription {
    /// `has_written` says whether its server has written any WAL since the poll before. Returns the signs of new losses.
    pub fn observe(
        &mut self,
        found: Option<&SubscriptionSample>,
        has_written: bool,
        now: Time,
        unbroken: bool,
    ) -> Vec<Sign> {
        let (before, polled_at) = (std::mem::replace(&mut self.sample, found.cloned()), self.polled_at);
        self.follow(before.as_ref(), found, has_written, now, unbroken);
        let Some(found) = found else { return Vec::new() };
        let discarded =
            rise(before.as_ref().map_or(0, SubscriptionSample::discarded_changes), found.discarded_changes());
        let since = if before.is_some() { polled_at } else { Time::UNKNOWN };
        let of_rows = (discarded > 0).then(|| Sign::new(Loss::RowsMissing, &found.name, since).of_records(discarded));
        let skipped = before.and_then(|before| self.skips.observe(&before, found, self.has_lasted(found), now));
        of_rows
            .into_iter()
            .chain(skipped.map(|since| Sign::new(Loss::TransactionSkipped, &found.name, since)))
            .collect()
    }

    fn has_lasted(&self, found: &SubscriptionSample) -> bool {
        found.worker.is_some_and(|it| it.received.is_some()) && self.polled_at.elapsed(self.worker_since) >= LASTING
    }

    fn follow(
        &mut self,
        before: Option<&SubscriptionSample>,
        found: Option<&SubscriptionSample>,
        has_written: bool,
        now: Time,
        unbroken: bool,
    ) {
        let interval = now.elapsed(self.polled_at).as_secs_f64();
        self.polled_at = now;
        let (Some(before), Some(found)) = (before, found) else {
            let sample = self.sample.take();
            return *self = Subscription {
                sample,
                polled_at: now,
                worker_since: now,
                settled_at: now,
                copied_at: now,
                ..Subscription::default()
            };
        };
        let worker = |sample: &SubscriptionSample| sample.worker.map(|worker| (worker.pid, worker.received));
        if worker(found).map(|it| it.0) != worker(before).map(|it| it.0) {
            self.worker_since = now;
        } else if worker(found) != worker(before) {
            self.received_at = now;
        }
        let has_lasted = self.has_lasted(found);
        if has_lasted || !found.enabled {
            self.settled_at = now;
        }
        // A frozen worker is in its transaction too, so it must be seen to get further.
        let takes_rows =
            found.worker.is_some_and(|it| it.is_in_transaction && it.silence.is_some_and(|silence| silence < interval));
        let is_unhindered =
            unbroken && self.worker_since != now && found.lock_wait.is_none() && self.applying.is_none();
        if is_unhindered && (takes_rows || found.is_applying_stream && has_written) {
            self.worked_at = now;
        }
        let is_copying = self.unready().next().is_some() || found.copied_rows.is_some();
        let states = |sample: &SubscriptionSample| sample.tables.iter().map(|table| table.state).collect::<Vec<_>>();
        if !is_copying || !unbroken || found.copied_rows != before.copied_rows || states(found) != states(before) {
            self.copied_at = now;
        }
        self.was_seen_disabled = !found.enabled && if before.enabled { unbroken } else { self.was_seen_disabled };
        let is_over = |run: &mut ErrorRun| {
            has_lasted && found.lock_wait.is_none() || found.enabled && now.elapsed(run.last) > 2 * GRACE
        };
        self.applying.take_if(is_over);
        // A large table can take hours to reach the row that it fails on, so only its being ready is proof.
        let is_copied =
            |run: &mut ErrorRun| !is_copying && (found.table_count.is_some() || now.elapsed(run.last) > GRACE);
        self.copying.take_if(is_copied);
        // What was counted while nobody polled may be long over.
        if unbroken {
            let is_new = |(kind, count): &(&String, &u64)| {
                is_fatal(kind) && before.conflicts.get(*kind) < Some(*count) && **count > 0
            };
            let conflict = found.conflicts.iter().find(is_new).map(|(kind, _)| kind.clone());
            note_errors(&mut self.applying, rise(before.apply_errors, found.apply_errors), conflict, now);
            note_errors(&mut self.copying, rise(before.sync_errors, found.sync_errors), None, now);
        }
    }

    /// For one that no rule promises. `is_new_server` says that it was not dropped on purpose.
    pub fn note_missing(&mut self, is_new_server: bool, now: Time) {
        if self.exists() && is_new_server {
            self.trouble.note_status(Status::Failed);
        }
        self.trouble.note_absence(now);
        *self = Subscription { trouble: self.trouble, ..Subscription::default() };
    }

    pub fn note_trouble(&mut self, expected: &Expectations) {
        match self.sample.as_ref().and_then(|sample| self.ailment(sample, expected)).map(|it| it.status) {
            // One that is being retired is disabled, and not silent.
            Some(Status::Silent) => self.trouble.note_status(Status::Stalled),
            status => self.trouble.note_status(status.unwrap_or(Status::Ok)),
        }
    }

    pub fn exists(&self) -> bool {
        self.sample.is_some()
    }

    pub fn sample(&self) -> Option<&SubscriptionSample> {
        self.sample.as_ref()
    }

    pub fn inspected(&self) -> Time {
        self.skips.undecided_since().unwrap_or(self.polled_at)
    }

    /// No table of it is known to await its first copy.
    pub fn is_copied(&self) -> bool {
        let is_seen_here = self.sample.as_ref().is_some_and(|sample| sample.table_count.is_some());
        let is_copying = self.sample.as_ref().is_none_or(|sample| sample.copied_rows.is_some());
        !is_copying
            && self.unready().next().is_none()
            && (is_seen_here || self.subscribed.as_ref().is_none_or(|it| it.is_copied))
    }

    /// The name of its slot, if the last poll found it at work.
    pub fn slot_being_applied(&self) -> Option<String> {
        self.sample.as_ref().filter(|_| self.worked_at == self.polled_at)?.slot.clone()
    }

    fn is_working(&self) -> bool {
        self.polled_at.since(self.worked_at).is_some_and(|rest| rest <= GRACE / 2)
    }

    fn unready(&self) -> impl Iterator<Item = &TableSample> {
        self.sample.iter().flat_map(|sample| &sample.tables).filter(|table| table.state != CopyState::Ready)
    }

    /// A standby runs no subscriptions, so it cannot say what has become of one.
    pub fn opinion_of_standby(name: &str, expected: &Expectations) -> Opinion {
        let lag = Reading::unknown("its server has become a standby");
        let plain = Evidence::new(Some(format!("subscription {name}")), Backlog::Unproven(String::new()), lag);
        Opinion {
            stretch: Stretch::AtDestination,
            ..judge(Evidence { fault: Some(out_of_sight()), ..plain }, expected)
        }
    }

    pub fn opinion(&self, name: &str, now: Time, expected: &Expectations) -> Opinion {
        let Ailment { status, what, cause, owed_since } = match &self.sample {
            Some(sample) => self.ailment(sample, expected).unwrap_or_else(|| self.health(sample)),
            None => Ailment::new(Status::Failed, "does not exist").because(
                Some(Side::Storage),
                ErrorClass::Missing,
                "subscription_missing",
            ),
        };
        let lag = match owed_since.and_then(|since| now.since(since)) {
            Some(lag) => Reading {
                lag: Some(lag),
                quality: Quality::LowerBound,
                reason: "the time for which the subscription has been stuck",
            },
            None => Reading::unknown("a subscriber cannot see how far its publisher is; poll the publisher too"),
        };
        let status = Opinion::new(status, format!("subscription {name} {what}"), lag);
        let cause = cause.map(|cause| Cause { subject: cause.subject.or(Some(name.to_owned())), ..cause });
        Opinion { cause, stretch: Stretch::AtDestination, ..status }
    }

    fn ailment(&self, sample: &SubscriptionSample, expected: &Expectations) -> Option<Ailment> {
        let (now, patience) = (self.polled_at, expected.stall_after.unwrap_or(GRACE));
        let seconds = |seconds: Option<f64>| Duration::try_from_secs_f64(seconds?).ok();
        let stalled_after = |wait: Duration| if wait > patience { Status::Stalled } else { Status::Unknown };
        let failing = |run: &ErrorRun, what: &str, code| {
            let what = format!("has failed {} {what}", counted(run.count, "time"));
            Ailment::new(stalled_after(now.elapsed(run.since)), what).of_errors(run, code)
        };
        let silence = seconds(sample.worker.and_then(|worker| worker.silence)).filter(|_| sample.pings);
        let silence = silence.filter(|silence| !self.is_working() || *silence > expected.longest_work());
        let has_erred = match self.was_seen_disabled {
            true => self.applying.is_some() || self.copying.is_some(),
            false => sample.apply_errors.max(sample.sync_errors) > 0,
        };
        Some(if !sample.enabled && sample.disables_on_error && has_erred {
            let run = self.applying.clone().or(self.copying.clone()).unwrap_or_default();
            Ailment::new(Status::Failed, "is disabled, as it is set to be after an error")
                .of_errors(&run, "disabled_on_error")
        } else if !sample.enabled {
            Ailment::new(Status::Standby, "is disabled").because(
                Some(Side::Storage),
                ErrorClass::Config,
                "subscription_disabled",
            )
        } else if let Some(wait) = seconds(sample.lock_wait).filter(|wait| *wait > patience) {
            let ailment = Ailment::new(Status::Stalled, format!("has waited for a lock for {}", duration(wait)));
            Ailment {
                owed_since: Some(now.minus(wait)),
                ..ailment.because(Some(Side::Storage), ErrorClass::Conflict, "lock_wait")
            }
        } else if let Some(run) = self.applying.as_ref().filter(|run| run.count >= PERSISTENT) {
            failing(run, "to apply a change", "apply_error")
        } else if let Some(run) = self.copying.as_ref().filter(|run| run.count > 1) {
            let table = self.unready().next().map(|table| table.name.clone());
            let mut ailment = failing(run, &format!("to copy {}", table.as_deref().unwrap_or("a table")), "sync_error");
            ailment.cause.iter_mut().for_each(|cause| cause.subject.clone_from(&table));
            ailment
        } else if now.elapsed(self.settled_at) > patience + LASTING {
            let what = format!(
                "has had no lasting worker for {}, so it may be unable to connect",
                duration(now.elapsed(self.settled_at))
            );
            Ailment::new(Status::Silent, what).because(None, ErrorClass::Unreachable, "no_worker")
        } else if let Some(silence) =
            silence.filter(|silence| *silence > patience.max(LONGEST_SILENCE) && self.unready().next().is_none())
        {
            let what = format!("has taken nothing from its publisher for {}", duration(silence));
            Ailment::new(Status::Silent, what).because(None, ErrorClass::Timeout, "no_message")
        } else if now.elapsed(self.copied_at) > expected.stall_after.unwrap_or(LONGEST_PAUSE_OF_COPY) {
            let what = format!("has copied nothing for {}", duration(now.elapsed(self.copied_at)));
            Ailment { owed_since: Some(self.copied_at), ..Ailment::new(Status::Stalled, what) }
        } else {
            return None;
        })
    }

    fn health(&self, sample: &SubscriptionSample) -> Ailment {
        let is_receiving = self.polled_at.since(self.received_at).is_some_and(|rest| rest <= GRACE / 2);
        match self.unready().count() as u64 {
            _ if sample.worker.is_none_or(|worker| worker.received.is_none()) => {
                Ailment::new(Status::Unknown, "has no connected worker yet")
            }
            0 if sample.copied_rows.is_some() => Ailment::new(Status::Ok, "is making a first copy"),
            0 if is_receiving || self.is_working() || sample.lock_wait.is_some() => {
                Ailment::new(Status::Ok, "is applying changes")
            }
            0 => Ailment::new(Status::Idle, "has applied all that it was sent"),
            tables => Ailment::new(Status::Ok, format!("has yet to copy {}", counted(tables, "table"))),
        }
    }
}

/// The other kinds are only logged.
fn is_fatal(conflict: &str) -> bool {
    conflict.ends_with("_exists") || conflict == "multiple_unique_conflicts"
}

fn note_errors(run: &mut Option<ErrorRun>, count: u64, conflict: Option<String>, now: Time) {
    if count > 0 {
        let run = run.get_or_insert_with(|| ErrorRun { since: now, ..ErrorRun::default() });
        run.last = now;
        run.count = run.count.saturating_add(count);
        run.conflict = run.conflict.take().or(conflict);
    }
}

impl Ailment {
    fn new(status: Status, what: impl Into<String>) -> Ailment {
        Ailment { status, what: what.into(), cause: None, owed_since: None }
    }

    fn because(self, side: Option<Side>, class: ErrorClass, code: &str) -> Ailment {
        Ailment { cause: Some(Cause::found(side, class, code)), ..self }
    }

    /// A lost connection counts as one error, and the attempts to connect again as none. So those that keep coming
    /// are the subscriber's.
    fn of_errors(self, run: &ErrorRun, code: &str) -> Ailment {
        let class = if run.conflict.is_some() { ErrorClass::Rejected } else { ErrorClass::Unknown };
        let ailment = self.because(Some(Side::Storage), class, run.conflict.as_deref().unwrap_or(code));
        let cause = ailment.cause.map(|cause| Cause { count: run.count.max(1), since: run.since.wall(), ..cause });
        Ailment { cause, owed_since: run.since.wall(), ..ailment }
    }
}
