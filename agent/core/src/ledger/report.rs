//! The ledger's part of the report.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Ledger;
use super::streams::{Account, StreamIndex};
use super::trails;
use crate::lag::Quality;
use crate::ledger::view::{Bytes, Checkpoints, Records, StreamLag, StreamView};
use crate::types::finding::{Finding, FindingCode};
use crate::types::tally::earliest;
use crate::types::time::Time;
use crate::types::words::counted;

/// Holds the counts of all streams past the limit.
const OVERFLOW: &str = "_overflow";

/// An account with what the open runs add to it.
#[derive(Clone, Default)]
struct Balance {
    account: Account,
    pending: u64,
    pending_unknown: bool,
    /// Of the pending records.
    oldest: Time,
}

impl Balance {
    fn add(&mut self, other: &Balance) {
        self.account.add(&other.account);
        self.pending_unknown |= other.pending_unknown;
        self.oldest = earliest(self.oldest, other.oldest);
        self.pending = self.pending.saturating_add(other.pending);
    }

    fn knows_commits(&self) -> bool {
        self.account.commits_shown || self.account.emitted.records == 0
    }

    fn records(&self) -> Records {
        let account = &self.account;
        Records {
            emitted: Some(account.emitted.records),
            committed: self.knows_commits().then_some(account.committed.records),
            pending: (self.knows_commits() && !self.pending_unknown).then_some(self.pending),
            dropped: Some(account.dropped.total()),
            abandoned: self.knows_commits().then_some(account.abandoned),
            exact: Some(!account.unbounded && account.doubted == 0),
            committed_at_most: (!account.unbounded).then(|| account.committed.records.saturating_add(account.doubted)),
        }
    }

    fn bytes(&self) -> Bytes {
        let known = |bytes| (!self.account.bytes_unknown).then_some(bytes);
        Bytes {
            emitted: known(self.account.emitted.bytes),
            committed: known(self.account.committed.bytes).filter(|_| self.knows_commits()),
        }
    }

    fn view(self, completed_runs: u64, now: Time) -> StreamView {
        let Account { last_commit, ordered_through, coverage, .. } = self.account;
        let measured = |age: Duration| StreamLag { seconds: Some(age.as_secs_f64()), quality: Quality::Measured };
        let records = self.records();
        let bytes = self.bytes();
        let (namespace, name) = match self.account.name {
            Some(stream) => (stream.namespace.map(String::from), stream.name.into_owned()),
            None => (None, OVERFLOW.to_owned()),
        };
        StreamView {
            sampled_lag: None,
            name,
            namespace,
            records,
            bytes,
            changed: self.account.changed,
            dropped_by_reason: self.account.dropped.0,
            last_commit: last_commit.wall(),
            lag: now.since(self.oldest).map(measured).unwrap_or_default(),
            committed_through: ordered_through.max(coverage.through()).wall(),
            coverage: coverage.view(completed_runs),
        }
    }
}

impl Ledger {
    /// The totals, and the streams in order of name. A system that names no streams has totals alone.
    pub fn balances(&self, now: Time) -> (Records, Bytes, Vec<StreamView>) {
        let is_unbounded = self.incomplete
            || self.miscounted
            || self.overlapping_files > 0
            || self.has_uncounted()
            || self.flushes.is_inexact()
            || self.trails.may_overlap();
        let balance = |account: &Account| Balance {
            account: Account { unbounded: account.unbounded || is_unbounded, ..account.clone() },
            ..Balance::default()
        };
        let mut balances: BTreeMap<StreamIndex, Balance> =
            self.streams.iter().map(|(stream, account)| (stream, balance(account))).collect();
        for run in &self.runs {
            for ((stream, doubted), lane) in run.doubted().zip(run.lanes.values()) {
                let Some(balance) = balances.get_mut(&stream) else { continue };
                balance.pending = balance.pending.saturating_add(lane.pending);
                balance.pending_unknown |= lane.commits_hidden && lane.pending > 0;
                if !lane.commits_hidden {
                    balance.oldest = earliest(balance.oldest, lane.oldest());
                }
                balance.account.doubted = balance.account.doubted.saturating_add(doubted);
            }
        }
        let view = |balance: Balance| balance.view(self.completed.ordinal, now);
        let mut total = None::<Balance>;
        let mut overflow = None::<Balance>;
        let mut streams = Vec::with_capacity(balances.len());
        for balance in balances.into_values().chain(self.streams.retired_nameless.as_deref().map(balance)) {
            total.get_or_insert_default().add(&balance);
            match balance.account.name {
                Some(_) => streams.push(view(balance)),
                None => overflow.get_or_insert_default().add(&balance),
            }
        }
        streams.sort_unstable_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
        streams.extend(overflow.map(view));
        if let Some(retired) = self.streams.retired.as_deref().map(balance) {
            total.get_or_insert_default().add(&retired);
            streams.push(StreamView { name: StreamView::RETIRED.to_owned(), ..view(retired) });
        }
        if matches!(&streams[..], [only] if only.name.is_empty()) {
            streams.clear();
        }
        (
            total.as_ref().map(Balance::records).unwrap_or_default(),
            total.as_ref().map(Balance::bytes).unwrap_or_default(),
            streams,
        )
    }

    pub fn checkpoints(&self) -> Checkpoints {
        let counts = &self.checkpoints;
        let known = |count| (self.sees_emissions || counts.emitted > 0 || self.held.unknown > 0).then_some(count);
        Checkpoints {
            emitted: known(counts.emitted),
            committed: known(counts.committed),
            abandoned: known(counts.abandoned),
            evicted: known(counts.evicted),
            unknown: known(self.held.unknown),
            ambiguous: known(counts.ambiguous),
            repeated: known(counts.repeated),
        }
    }

    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        let mut note = |code, message: String| findings.push(Finding::new(code, "ledger", message));
        if self.excess_drops > 0 {
            let excess = counted(self.excess_drops, "record");
            note(
                FindingCode::ExcessDrops,
                format!(
                    "{excess} more were dropped than were pending, and are in no count. Report each record before its \
                     drop."
                ),
            );
        }
        if self.has_uncounted() {
            let message = "Some records moved without being counted, so counts may be short: a run ended without \
                           its totals, or they were in batch files or in lines that could not be read.";
            note(FindingCode::UncountedRecords, message.to_owned());
        }
        if self.unannounced_restarts > 0 {
            let message = "Records that were pending were emitted again, as after a restart, so the first copies count \
                           as abandoned. Send a `service` event with the status `booted` at each start.";
            note(FindingCode::UnannouncedRestart, message.to_owned());
        }
        if self.flushes.is_inexact() {
            let message = "Op ids went back, so rows that were counted had not been stored. As many later rows are left \
                           out. If the ids went back past the last flush, as after a restore, that number is estimated.";
            note(FindingCode::FlushesLost, message.to_owned());
        }
        if self.trails.may_overlap() {
            note(FindingCode::MayBeDoubled, trails::DOUBT.to_owned());
        }
        if self.incomplete {
            note(
                FindingCode::InputLost,
                "Some input was lost before it was read, so counts may be short. The agent's log says which."
                    .to_owned(),
            );
        }
        if self.streams.has_nameless() {
            note(
                FindingCode::StreamLimit,
                format!(
                    "Streams past the limit are counted together as {OVERFLOW}. Raise limits.streams to see them apart."
                ),
            );
        }
        findings
    }
}
