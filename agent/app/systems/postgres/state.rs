//! What is remembered of one pipeline's slots on one server, and what is found in them.

use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::words::{bytes, duration};
use lagline_core::{Assessment, Cause, Expectations, Finding, Freshness, PolledStatus, Time, Update, Vantage};
use serde::{Deserialize, Serialize};

use super::sample::{ServerSample, SlotSample, SlotState};
use super::slot::Slot;

const OLD_TRANSACTION: Duration = Duration::from_secs(300);
/// How long a slot that came back is mentioned, and one that went without being needed is remembered.
const MEMORY: Duration = Duration::from_secs(24 * 3600);

/// One pipeline's part of a poll.
#[derive(Debug, Default)]
pub struct Share<'a> {
    pub slots: Vec<&'a SlotSample>,
    /// The names or globs that the config expects a slot for, and that matched none.
    pub missing: Vec<&'a str>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SlotView {
    pub name: String,
    pub state: SlotState,
    pub active: Option<bool>,
    pub lag_bytes: Option<u64>,
    pub retained_bytes: Option<u64>,
    /// How much more WAL may be written before the slot is lost. `None` when there is no limit.
    pub safe_wal_bytes: Option<i64>,
    pub oldest_transaction_seconds: Option<f64>,
}

impl SlotView {
    pub fn of(slot: &SlotSample, server: &ServerSample) -> SlotView {
        let usable = !matches!(slot.state, SlotState::Lost | SlotState::Missing);
        let behind = |position: Option<u64>| position.filter(|_| usable).map(|at| server.head.saturating_sub(at));
        SlotView {
            name: slot.name.clone(),
            state: slot.state,
            active: (slot.state != SlotState::Missing).then_some(slot.active),
            lag_bytes: behind(slot.confirmed),
            retained_bytes: behind(slot.restart),
            safe_wal_bytes: slot.safe_wal_bytes,
            oldest_transaction_seconds: server.oldest_transaction.map(|age| age.as_secs_f64()),
        }
    }
}

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum SlotFinding {
    MissingPrivilege,
    OldTransaction,
    SlotRecreated,
    UnconfirmedWal,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Slots {
    /// The server's name, for findings about it. Each poll states it.
    #[serde(skip)]
    server: String,
    sample: ServerSample,
    slots: BTreeMap<String, Slot>,
}

impl Slots {
    pub fn observe(&mut self, server: &str, sample: ServerSample, share: &Share<'_>, update: &mut Update<'_>) {
        let now = update.moment.now.unwrap_or_default();
        let before = self.comings_and_goings();
        let is_rewritten = sample.history != self.sample.history || sample.head < self.sample.head;
        server.clone_into(&mut self.server);
        self.sample = sample;
        self.note_missing(share, now);
        for found in &share.slots {
            let slot = self.slots.entry(found.name.clone()).or_default();
            if is_rewritten {
                slot.forget_positions();
            }
            slot.observe(found, sample.head, now, !update.moment.after_gap);
        }
        if self.comings_and_goings() != before {
            update.must_save();
        }
        if share.slots.is_empty() && share.missing.is_empty() {
            update.found_nothing();
        }
    }

    /// Changes when a slot goes or comes back, which no later poll could show again.
    fn comings_and_goings(&self) -> Vec<(bool, Time)> {
        self.slots.values().map(|slot| (slot.gone_at != Time::UNKNOWN, slot.came_back_at)).collect()
    }

    fn note_missing(&mut self, share: &Share<'_>, now: Time) {
        for name in &share.missing {
            self.slots.entry((*name).to_owned()).or_default();
        }
        self.slots.retain(|name, slot| {
            if share.slots.iter().any(|sample| sample.name == *name) {
                return true;
            }
            if slot.sample.state != SlotState::Missing && slot.sample.confirmed.is_some() {
                slot.gone_at = now;
            }
            *slot = Slot::missing(name, share.missing.contains(&name.as_str()), slot.gone_at);
            slot.needed || now.since(slot.gone_at).is_some_and(|age| age < MEMORY)
        });
    }

    /// Leaves out slots that went and were not asked for.
    fn current(&self) -> impl Iterator<Item = &Slot> {
        self.slots.values().filter(|slot| slot.needed || slot.sample.state != SlotState::Missing)
    }

    pub fn assess(&self, at: Freshness, expected: &Expectations) -> Assessment {
        let (status, cause) = match at {
            Freshness::Fresh(now) => self.judge(now, expected),
            _ => (PolledStatus::blind("the database cannot be polled, or is a standby"), None),
        };
        Assessment {
            vantage: Vantage::Source,
            findings: self.findings(at, expected),
            cause,
            ..Assessment::new(PolledStatus { streams: expected.success_every.is_none(), ..status })
        }
    }

    fn judge(&self, now: Time, expected: &Expectations) -> (PolledStatus, Option<Cause>) {
        let each: Vec<PolledStatus> = self.current().map(|slot| slot.judge(now, expected)).collect();
        let Some(status) = PolledStatus::of_parts(&each) else {
            return (PolledStatus { is_vacant: true, ..PolledStatus::unknown("its slot is gone") }, None);
        };
        let mut worst = self.current().zip(&each).filter(|(_, part)| part.status == status.status);
        let cause = worst.find_map(|(slot, _)| slot.cause(expected));
        let sees_consumer = each.iter().all(|part| part.sees_consumer);
        let place = Some(self.server.clone());
        (PolledStatus { sees_consumer, ..status }, cause.map(|cause| Cause { place, ..cause }))
    }

    pub fn views(&self) -> impl Iterator<Item = SlotView> {
        self.current().map(|slot| SlotView::of(&slot.sample, &self.sample))
    }

    fn findings(&self, at: Freshness, expected: &Expectations) -> Vec<Finding> {
        let now = at.now().unwrap_or_default();
        let mut findings = Vec::new();
        for slot in self.slots.values().filter(|slot| now.since(slot.came_back_at).is_some_and(|age| age < MEMORY)) {
            let message = "This slot was gone or lost, and has been created again. Changes made in between will \
                never be replicated: compare the data, or copy it afresh.";
            findings.push(Finding::new(SlotFinding::SlotRecreated, &slot.sample.name, message));
        }
        if at.is_stale() {
            return findings;
        }
        for slot in self.current() {
            let Some((held, wait)) = slot.held_wal(expected) else { continue };
            let limit = match slot.sample.safe_wal_bytes {
                Some(_) => "Watch the slot's headroom.",
                None => "Set max_slot_wal_keep_size, or the disk is the only limit.",
            };
            let message = format!(
                "The consumer is connected, but has confirmed nothing for {}, so the server keeps {} of WAL for it. \
                If it is idle, make it confirm, for example with a heartbeat that writes to one of its tables. {limit}",
                duration(wait),
                bytes(held)
            );
            findings.push(Finding::new(SlotFinding::UnconfirmedWal, &slot.sample.name, message));
        }
        if let Some(age) = self.sample.oldest_transaction.filter(|age| *age >= OLD_TRANSACTION) {
            let message = format!(
                "A transaction has been writing for {}. It holds back WAL although the lag reads 0, and can cost the \
                slot. Find it by xact_start in pg_stat_activity, or in pg_prepared_xacts.",
                duration(age)
            );
            findings.push(Finding::new(SlotFinding::OldTransaction, &self.server, message));
        }
        if !self.sample.sees_activity {
            let message = "This role cannot see replies or other users' transactions, so a frozen consumer looks idle \
                until something is written, and one that is idle or takes a snapshot can look stalled. \
                GRANT pg_read_all_stats to it.";
            findings.push(Finding::new(SlotFinding::MissingPrivilege, &self.server, message));
        }
        findings
    }
}
