//! What is remembered of one pipeline's slots, standbys and subscriptions on one server, and what is found in them.

mod advance;
mod consumer;
mod holdback;
pub mod losses;
mod member;
mod publications;
mod slot;
pub mod standby;
pub mod subscription;
mod trouble;

use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::words::{bytes, duration};
use lagline_core::{
    Assessment, Backlog, Cause, ErrorClass, Evidence, Expectations, Fault, Finding, Freshness, Opinion, PipelineId,
    Reading, Side, Stretch, Symptom, Threshold, Time, Update, judge, side_by_side,
};
use serde::{Deserialize, Serialize};

pub use self::holdback::Holdback;
use self::losses::Unread;
pub use self::member::Kind;
use self::member::{Member, Naming};
use self::slot::Slot;
use self::standby::Standby;
use self::standby::sample::StandbySample;
use self::standby::view::StandbyView;
use self::subscription::Subscription;
use self::subscription::sample::SubscriptionSample;
use self::subscription::view::SubscriptionView;
use super::sample::{ServerSample, SlotSample, SlotState, WalKeeping};

pub const THRESHOLDS: &[Threshold] = &[slot::STALL, slot::SILENCE, standby::STALL, standby::SILENCE];

const UNREACHED: &str = "the database cannot be polled";
const GONE: &str = "its slot, standby or subscription is gone";
/// Without `synchronous_commit`, a commit is acknowledged up to three times `wal_writer_delay` before the head has it.
const FLUSHED_WITHIN: Duration = Duration::from_millis(600);
/// How long a slot that came back is mentioned, and one that went without being needed is remembered.
const MEMORY: Duration = Duration::from_secs(24 * 3600);

/// One pipeline's part of a poll.
#[derive(Debug, Default)]
pub struct Share<'a> {
    pub slots: Vec<&'a SlotSample>,
    /// The names or globs that the config expects a slot for, and that matched none.
    pub missing: Vec<&'a str>,
    /// By name. One that the config expects, and that is not there, has no rows.
    pub standbys: BTreeMap<String, Vec<&'a StandbySample>>,
    /// The same, by database and name.
    pub subscriptions: BTreeMap<String, Option<&'a SubscriptionSample>>,
    /// As in [`Naming`].
    pub plain_name: Option<PipelineId>,
    pub publisher: Option<u64>,
}

impl Share<'_> {
    pub fn is_empty(&self) -> bool {
        self.slots.is_empty() && self.missing.is_empty() && self.standbys.is_empty() && self.subscriptions.is_empty()
    }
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
    /// If there is no oldest transaction, none is open.
    #[serde(skip)]
    pub sees_transactions: bool,
}

impl SlotView {
    pub fn of(slot: &SlotSample, server: &ServerSample) -> SlotView {
        let usable = !matches!(slot.state, SlotState::Lost | SlotState::Missing) && !server.lacks_head;
        let behind = |position: Option<u64>| position.filter(|_| usable).map(|at| server.head.saturating_sub(at));
        SlotView {
            name: slot.name.clone(),
            state: slot.state,
            active: (slot.state != SlotState::Missing).then_some(slot.active),
            lag_bytes: behind(slot.confirmed),
            retained_bytes: behind(slot.restart),
            safe_wal_bytes: slot.safe_wal_bytes,
            oldest_transaction_seconds: server.oldest_transaction.map(|age| age.as_secs_f64()),
            sees_transactions: server.sees_activity,
        }
    }
}

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum SlotFinding {
    CatalogUnread,
    MissingPrivilege,
    SlotRecreated,
    TablesUnseen,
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
    standbys: BTreeMap<String, Standby>,
    subscriptions: BTreeMap<String, Subscription>,
    /// By the key of its schedule.
    members: BTreeMap<String, Member>,
    /// The last poll that found a primary.
    primary_at: Time,
    pub naming: Naming,
    holdback: Holdback,
    /// By database.
    #[serde(skip)]
    unread: BTreeMap<String, Unread>,
}

impl Slots {
    /// `elsewhere` has the standbys that stream from other members of the cluster, each with since when.
    pub fn observe(
        &mut self,
        server: &str,
        sample: ServerSample,
        share: &Share<'_>,
        elsewhere: &BTreeMap<String, Time>,
        update: &mut Update<'_>,
    ) {
        let now = update.moment.now.unwrap_or_default();
        let asked_at = update.moment.began.minus(FLUSHED_WITHIN);
        let before = self.comings_and_goings();
        let is_rewritten =
            sample.history != self.sample.history || sample.head < self.sample.head || self.sample.lacks_head;
        let is_new_server = self.sample.cluster != 0 && sample.history != self.sample.history;
        let head_moved = sample.head > self.sample.head;
        let since = self.naming.since.wall().unwrap_or(now);
        self.naming = Naming { plain: share.plain_name.clone(), publisher: share.publisher, since };
        if !sample.is_standby {
            self.primary_at = now;
        }
        server.clone_into(&mut self.server);
        self.sample = sample;
        self.note_missing(share, is_new_server, now);
        self.note_newcomers(share);
        for found in &share.slots {
            let slot = self.slots.entry(found.name.clone()).or_default();
            if is_rewritten {
                slot.forget_positions();
            }
            slot.observe(found, sample.head, now, !update.moment.after_gap);
            slot.note_fence(sample.head, asked_at);
            slot.take_recreated(now).into_iter().for_each(|sign| update.suspect(sign));
        }
        let standbys_before = self.standbys.len();
        self.standbys.values_mut().filter(|_| is_rewritten).for_each(Standby::forget_positions);
        self.observe_standbys(share, elsewhere, now, !update.moment.after_gap);
        self.standbys.values_mut().for_each(|standby| standby.note_fence(sample.head, asked_at));
        for (name, found) in &share.subscriptions {
            let subscription = self.subscriptions.entry(name.clone()).or_default();
            let signs = subscription.observe(*found, head_moved, now, !update.moment.after_gap);
            signs.into_iter().for_each(|sign| update.suspect(sign));
        }
        self.note_troubles(now, update.expectations());
        if self.comings_and_goings() != before || self.standbys.len() != standbys_before {
            update.must_save();
        }
        if self.is_empty() {
            update.found_nothing();
        }
    }

    pub fn watch_wal(&mut self, server: &WalKeeping, update: &Update<'_>) {
        let held: Vec<_> = self.views().filter_map(|slot| Some((slot.name, slot.retained_bytes?))).collect();
        let has_logical = self.slots.values().any(|slot| slot.sample.restart.is_some());
        self.holdback.observe(server, held, has_logical, update.moment.now.unwrap_or_default(), update.expectations());
    }

    fn observe_standbys(&mut self, share: &Share<'_>, elsewhere: &BTreeMap<String, Time>, now: Time, unbroken: bool) {
        for name in share.standbys.keys() {
            self.standbys.entry(name.clone()).or_default();
        }
        self.standbys.retain(|name, standby| {
            let (rows, had_slot) = (share.standbys.get(name), standby.slot.is_some());
            standby.needed = rows.is_some_and(Vec::is_empty);
            standby.observe(
                name,
                rows.map_or(&[], Vec::as_slice),
                self.sample.head.max(self.sample.received),
                now,
                unbroken,
            );
            standby.note_elsewhere(elsewhere.get(name).copied());
            standby.is_listed() || standby.note_missing(had_slot, now)
        });
    }

    /// Something new in a pipeline takes the place of those of its kind that are in trouble.
    fn note_newcomers(&mut self, share: &Share<'_>) {
        if share.slots.iter().any(|found| !self.slots.contains_key(&found.name)) {
            self.slots.values_mut().for_each(|slot| slot.trouble.note_newcomer());
        }
        if share.standbys.iter().any(|(name, rows)| !rows.is_empty() && !self.standbys.contains_key(name)) {
            self.standbys.values_mut().for_each(|standby| standby.trouble.note_newcomer());
        }
        if share.subscriptions.iter().any(|(name, found)| found.is_some() && !self.subscriptions.contains_key(name)) {
            self.subscriptions.values_mut().for_each(|subscription| subscription.trouble.note_newcomer());
        }
    }

    /// Notes how each that the poll lists is doing, in case the next does not list it.
    fn note_troubles(&mut self, now: Time, expected: &Expectations) {
        for slot in self.slots.values_mut().filter(|slot| slot.exists()) {
            slot.trouble.note_status(slot.opinion(now, expected).status);
        }
        for (name, standby) in self.standbys.iter_mut().filter(|(_, standby)| standby.is_listed()) {
            standby.trouble.note_status(standby.opinion(name, now, expected).status);
        }
        self.subscriptions.values_mut().filter(|it| it.exists()).for_each(|it| it.note_trouble(expected));
    }

    pub fn has_replicas(&self) -> bool {
        !(self.standbys.is_empty() && self.subscriptions.is_empty())
    }

    /// Changes when a slot goes or comes back, which no later poll could show again.
    fn comings_and_goings(&self) -> Vec<(bool, Time)> {
        self.slots.values().map(|slot| (slot.gone_at != Time::UNKNOWN, slot.came_back_at)).collect()
    }

    fn note_missing(&mut self, share: &Share<'_>, is_new_server: bool, now: Time) {
        for name in &share.missing {
            self.slots.entry((*name).to_owned()).or_default();
        }
        self.slots.retain(|name, slot| {
            if share.slots.iter().any(|sample| sample.name == *name) {
                return true;
            }
            slot.note_missing(name, share.missing.contains(&name.as_str()), is_new_server, now);
            slot.needed || slot.trouble.is_missed() || now.since(slot.gone_at).is_some_and(|age| age < MEMORY)
        });
        self.subscriptions.retain(|name, subscription| {
            if share.subscriptions.contains_key(name) {
                return true;
            }
            subscription.note_missing(is_new_server, now);
            subscription.trouble.is_missed()
        });
    }

    /// Leaves out slots that have been retired.
    fn current(&self) -> impl Iterator<Item = &Slot> {
        self.slots.values().filter(|slot| slot.exists() || slot.needed || slot.trouble.is_missed())
    }

    fn is_empty(&self) -> bool {
        self.current().next().is_none() && !self.has_replicas()
    }

    /// A server that is away holds up only what is still watched there, and has something due.
    fn without_poll(&self, now: Time, expected: &Expectations) -> Opinion {
        let has_been_polled = self.sample.head > 0 || self.sample.lacks_head;
        if has_been_polled && self.is_empty() {
            Opinion::vacant(GONE)
        } else if has_been_polled && !self.has_replicas() && self.current().all(|slot| slot.is_resting(now, expected)) {
            Opinion::pending("no run is due, and the database cannot be polled")
        } else if self.slots.is_empty() && self.standbys.is_empty() && !self.subscriptions.is_empty() {
            Opinion { stretch: Stretch::AtDestination, ..Opinion::blind(UNREACHED) }
        } else {
            Opinion::blind(UNREACHED)
        }
    }

    pub fn assess(&self, at: Freshness, expected: &Expectations) -> Assessment {
        let mut opinion = match at {
            Freshness::Fresh(now) => self.opinion(now, expected),
            Freshness::Stale(now) => self.without_poll(now, expected),
            Freshness::Saved => Opinion::blind(UNREACHED),
        };
        opinion.basis.slot = true;
        opinion.streams = !expected.runs_in_batches();
        Assessment {
            findings: self.findings(at, expected),
            signs: self.signs(),
            proof: self.proof(at),
            slots_in_trouble: self.slots_in_trouble(at, expected),
            bottleneck: self
                .standbys
                .iter()
                .filter(|_| !at.is_stale() && !self.sample.lacks_head)
                .filter_map(|(name, standby)| standby.bottleneck(name))
                .min_by_key(|found| found.verdict),
            ..Assessment::new(opinion)
        }
    }

    fn opinion(&self, now: Time, expected: &Expectations) -> Opinion {
        let slots = self.current().map(|slot| slot.opinion(now, expected));
        let standbys = self.standbys.iter().map(|(name, standby)| standby.opinion(name, now, expected));
        let subscriptions =
            self.subscriptions.iter().map(|(name, found)| match self.sample.is_standby && found.trouble.is_missed() {
                true => Subscription::opinion_of_standby(name, expected),
                false => found.opinion(name, now, expected),
            });
        let measured = |part: Opinion| if self.sample.lacks_head { without_head(part, expected) } else { part };
        // A subscription says why its slot is stuck, so it comes first.
        match side_by_side(&subscriptions.chain(slots.chain(standbys).map(measured)).collect::<Vec<_>>()) {
            Some(whole) => {
                Opinion { cause: whole.cause.map(|cause| Cause { place: Some(self.server.clone()), ..cause }), ..whole }
            }
            None => Opinion::vacant(GONE),
        }
    }

    fn slots_in_trouble(&self, at: Freshness, expected: &Expectations) -> Vec<String> {
        let Freshness::Fresh(now) = at else { return Vec::new() };
        let troubled =
            self.current().filter(|slot| !self.has_replicas() && slot.opinion(now, expected).status.is_trouble());
        troubled.map(|slot| slot.sample.name.clone()).collect()
    }

    pub fn views(&self) -> impl Iterator<Item = SlotView> {
        let physical = self.standbys.values().flat_map(|standby| &standby.slot);
        self.current().map(|slot| &slot.sample).chain(physical).map(|slot| SlotView::of(slot, &self.sample))
    }

    pub fn standby_views(&self) -> impl Iterator<Item = StandbyView> {
        let shown = self.standbys.iter().filter(|(_, standby)| standby.is_judged_here() && !self.sample.lacks_head);
        shown.map(|(name, standby)| StandbyView::of(name, standby))
    }

    pub fn subscription_views(&self) -> impl Iterator<Item = SubscriptionView> {
        self.subscriptions.values().filter_map(SubscriptionView::of)
    }

    fn findings(&self, at: Freshness, expected: &Expectations) -> Vec<Finding> {
        let now = at.now().unwrap_or_default();
        let mut findings = self.holdback.findings(&self.server, now);
        for slot in self.slots.values().filter(|slot| now.since(slot.came_back_at).is_some_and(|age| age < MEMORY)) {
            let message = "This slot was gone or lost, and has been created again. Changes made in between will \
                never be replicated: compare the data, or copy it afresh.";
            findings.push(Finding::new(SlotFinding::SlotRecreated, &slot.sample.name, message));
        }
        if at.is_stale() {
            return findings;
        }
        findings.extend(self.unread_catalogs(now));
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
        for view in self.subscription_views().filter(|view| view.table_count.is_none()) {
            let message = format!(
                "Its tables can be seen only from its own database. Set dbname to {} to see their states.",
                view.database
            );
            findings.push(Finding::new(SlotFinding::TablesUnseen, &view.name, message));
        }
        if self.slots.is_empty() && self.standbys.is_empty() {
            return findings;
        }
        if !self.sample.sees_activity {
            let message = "This role cannot see replies or other users' transactions, so no standby can be judged, \
                a frozen consumer looks idle until something is written, and one that is idle or takes a snapshot \
                can look stalled. GRANT pg_read_all_stats to it.";
            findings.push(Finding::new(SlotFinding::MissingPrivilege, &self.server, message));
        }
        findings
    }
}

/// A consumer that has left, or a slot that is lost, shows without the head. Nothing else does.
fn without_head(part: Opinion, expected: &Expectations) -> Opinion {
    const WHY: &str = "the server does not let this role see where its WAL ends";
    if part.status.is_down() {
        return Opinion { lag: Reading::unknown(WHY), ..part };
    }
    let phrase = format!("{WHY}; it needs pg_current_wal_flush_lsn(), and on Aurora a wal_level of logical");
    let fault = Fault::Unseen(Symptom::new(phrase).because(Side::Source, ErrorClass::Denied, "missing_privilege"));
    let plain = Evidence::new(None, Backlog::Unproven(String::new()), Reading::unknown(WHY));
    judge(Evidence { fault: Some(fault), ..plain }, expected)
}
