//! What can fill a server's disk with WAL: a slot that lets go of too little, and an old transaction.

use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::words::{bytes, duration};
use lagline_core::{Expectations, Finding, Time};
use serde::{Deserialize, Serialize};

use crate::postgres::sample::{Transaction, WalKeeping};

/// A healthy slot lets go of WAL within a minute or two of its being written.
const PATIENCE: Duration = Duration::from_mins(5);
/// Alerts wait for these findings to last, so a few failed polls or a restart must not end them.
const OUTLASTS_POLLS_BY: Duration = Duration::from_mins(5);
/// For runs that follow no schedule.
const USUAL_RUN_EVERY: Duration = Duration::from_hours(24);
const GIB: u64 = 1 << 30;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Holdback {
    polled_at: Time,
    /// Of the slots that hold more than the server would keep without them, and have no limit.
    growths: BTreeMap<String, Growth>,
    /// The oldest, if it is old enough to matter.
    transaction: Option<Transaction>,
}

/// What one slot holds, compared from one window of time to the next.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Growth {
    began: Time,
    /// These two are as of that moment.
    head: u64,
    held_then: u64,
    held: u64,
    most_held: u64,
    /// The windows in a row in which it grew.
    windows: u32,
    is_unbounded: bool,
}

impl Holdback {
    /// `slots` has the bytes that each holds. A transaction holds back only a logical one.
    pub fn observe(
        &mut self,
        server: &WalKeeping,
        slots: impl IntoIterator<Item = (String, u64)>,
        has_logical: bool,
        now: Time,
        expected: &Expectations,
    ) {
        self.polled_at = now;
        self.transaction = server.transaction.clone().filter(|it| has_logical && it.age >= patience(expected));
        let mut before = std::mem::take(&mut self.growths);
        let Some(usual) = server.usual_bytes else { return };
        for (name, held) in slots.into_iter().filter(|(_, held)| *held > usual) {
            // One that has let go of a quarter is catching up. After a restore, the positions mean nothing.
            let goes_on = |it: &Growth| server.head >= it.head && !(it.is_unbounded && held < it.most_held / 4 * 3);
            let fresh = Growth { began: now, head: server.head, held_then: held, ..Growth::default() };
            let mut growth = before.remove(&name).filter(goes_on).unwrap_or(fresh);
            growth.observe(server.head, held, now, expected);
            self.growths.insert(name, growth);
        }
    }

    /// `server` is the subject of what concerns no one slot.
    pub fn findings(&self, server: &str, now: Time) -> Vec<Finding> {
        if now.elapsed(self.polled_at) > OUTLASTS_POLLS_BY {
            return Vec::new();
        }
        let unbounded = self.growths.iter().filter(|(_, growth)| growth.is_unbounded);
        let slots = unbounded.map(|(name, growth)| Finding::new("wal_unbounded", name, growth.message()));
        slots.chain(self.transaction.iter().map(|it| Finding::new("old_transaction", server, it.message()))).collect()
    }
}

/// Ten times as long as a consumer may stand still, up to the default, and never less than once.
fn patience(expected: &Expectations) -> Duration {
    expected.stall_after.map_or(PATIENCE, |stall| stall.saturating_mul(10).min(PATIENCE).max(stall))
}

impl Growth {
    fn observe(&mut self, head: u64, held: u64, now: Time, expected: &Expectations) {
        (self.held, self.most_held) = (held, if self.is_unbounded { self.most_held.max(held) } else { held });
        // A job may confirm one run only as it begins the next. For others, one window could be one large write.
        let (window, needed) = match expected.runs_in_batches() {
            true => (expected.success_every.unwrap_or(USUAL_RUN_EVERY).saturating_mul(2), 1),
            false => (patience(expected), 2),
        };
        let written = head - self.head;
        if now.elapsed(self.began) < window || written == 0 {
            return;
        }
        // It holds all that the window wrote, and more than a tenth of that is on top of what it held before.
        let has_grown = held >= written && held.saturating_sub(self.held_then) > written / 10;
        self.windows = if has_grown { self.windows.saturating_add(1) } else { 0 };
        self.is_unbounded |= self.windows >= needed;
        (self.began, self.head, self.held_then) = (now, head, held);
    }

    fn message(&self) -> String {
        // A limit below what it holds would lose the slot at the next checkpoint.
        let limit = self.held.div_ceil(5 * GIB).saturating_mul(10);
        format!(
            "This slot holds ever more WAL, now {}, and only the disk limits that. Get its consumer to confirm, or drop \
            the slot. To lose the slot before the server, choose a size that the disk has room for, and run: \
            ALTER SYSTEM SET max_slot_wal_keep_size = '{limit}GB'; SELECT pg_reload_conf();",
            bytes(self.held)
        )
    }
}

impl Transaction {
    fn message(&self) -> String {
        let (age, name) = (duration(self.age), &self.name);
        let (what, remedy) = match self.pid {
            Some(pid) => {
                let application = if name.is_empty() { String::new() } else { format!(" ({name})") };
                let remedy = format!("Let it end, or roll it back with: SELECT pg_terminate_backend({pid});");
                (format!("The session with pid {pid}{application} has had a transaction open for {age}"), remedy)
            }
            None => {
                let remedy = "End it in its own database, with COMMIT PREPARED or ROLLBACK PREPARED.".to_owned();
                (format!("The transaction '{}' has been prepared for {age}", name.replace('\'', "''")), remedy)
            }
        };
        format!("{what}. Every logical slot holds all WAL since it first wrote, even while the lag reads 0. {remedy}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: u64 = 60;
    const HOUR: u64 = 3600;

    /// At each second, the head and how much the slot has let go of, in seconds of a load that writes 1 GiB in ten.
    type History = fn(u64) -> (u64, u64);

    fn at(second: u64) -> Time {
        Time::from_nanos((1_790_000_000 + second as i64) * 1_000_000_000)
    }

    /// The minutes at which the finding comes and goes in half a day.
    fn changes(history: History, usual_bytes: Option<u64>, expected: &Expectations) -> Vec<u64> {
        let (mut holdback, mut changes) = (Holdback::default(), Vec::new());
        for second in (0..12 * HOUR).step_by(5) {
            let (head, restart) = history(second);
            let server = WalKeeping { head: head * GIB / 10, usual_bytes, transaction: None };
            holdback.observe(&server, [("s".to_owned(), (head - restart) * GIB / 10)], true, at(second), expected);
            if holdback.findings("db", at(second)).len() != changes.len() % 2 {
                changes.push(second / MINUTE);
            }
        }
        changes
    }

    #[test]
    #[rustfmt::skip]
    fn only_a_slot_that_holds_ever_more_is_unbounded() {
        let plain = Expectations::default();
        let hourly = Expectations { success_every: Some(Duration::from_mins(80)), ..plain };
        let cases: &[(&str, History, &Expectations, &[u64])] = &[
            ("stuck", |t| (t, 0), &plain, &[10]),
            ("stuck, and then the writes end", |t| (t.min(HOUR), 0), &plain, &[10]),
            ("stuck for an hour, and then twice as fast", |t| (t, (2 * t.saturating_sub(HOUR)).min(t)), &plain, &[10, 75]),
            ("at half the speed", |t| (t, t / 2), &plain, &[15]),
            ("stuck with little to hold", |t| (t.min(9), 0), &plain, &[]),
            ("busy, and a minute or two behind", |t| (t, (t - t % MINUTE).saturating_sub(MINUTE)), &plain, &[]),
            ("always 20 minutes behind", |t| (t + 20 * MINUTE, t - t % 30), &plain, &[]),
            ("idle, and then a write that takes 7 minutes", |t| (1 + t.saturating_sub(HOUR).min(420), if t > HOUR + 480 { 420 } else { 0 }), &plain, &[]),
            ("a job that confirms the run before", |t| (t, (t - t % HOUR).saturating_sub(HOUR)), &hourly, &[]),
            ("a job that has stopped", |t| (t, 0), &hourly, &[160]),
        ];
        for (case, history, expected, minutes) in cases {
            assert_eq!(changes(*history, Some(GIB), expected), *minutes, "{case}");
            assert_eq!(changes(*history, None, expected), [0; 0], "{case}, with a limit");
        }
    }

    #[test]
    fn an_old_transaction_is_named_and_outlasts_a_few_failed_polls() {
        let found = |minutes, has_logical, unpolled| {
            let transaction = Transaction { age: Duration::from_mins(minutes), pid: Some(42), name: "etl".to_owned() };
            let (mut holdback, server) =
                (Holdback::default(), WalKeeping { transaction: Some(transaction), ..Default::default() });
            holdback.observe(&server, [], has_logical, at(0), &Expectations::default());
            holdback.findings("db", at(unpolled)).pop().is_some_and(|it| it.message.contains("pid 42 (etl)"))
        };
        assert_eq!([found(5, true, 0), found(5, true, MINUTE)], [true; 2]);
        assert_eq!([found(4, true, 0), found(5, false, 0), found(5, true, HOUR)], [false; 3]);
    }
}
