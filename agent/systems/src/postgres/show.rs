//! Slots, standbys and subscriptions in the report, as metrics, in SQL and for a person.

use std::collections::BTreeSet;

use lagline_core::words::{bytes, grouped, seconds};
use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::VariantArray;

use super::sample::SlotState;
use super::state::SlotView;
use super::state::standby::view::StandbyView;
use super::state::subscription::view::SubscriptionView;
use crate::show::{Fact, Metric, Relation, Show, Table, counter, gauge, or_unknown, relation};
use crate::util::terminal::plain;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PostgresDetail {
    slots: Vec<SlotView>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    standbys: Vec<StandbyView>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    subscriptions: Vec<SubscriptionView>,
    /// The tables that are published with a row filter.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    filtered_tables: BTreeSet<String>,
}

const FILTERED_SHOWN: usize = 5;

impl PostgresDetail {
    /// Two servers can each have a slot of one name, and a series cannot come twice, so the worse of them stays.
    pub fn add(&mut self, slots: impl Iterator<Item = SlotView>) {
        self.slots.extend(slots);
        self.slots.sort_by(|a, b| (&a.name, b.state, b.lag_bytes).cmp(&(&b.name, a.state, a.lag_bytes)));
        self.slots.dedup_by(|a, b| a.name == b.name);
    }

    /// The same holds for these.
    pub fn add_replicas(
        &mut self,
        standbys: impl Iterator<Item = StandbyView>,
        subscriptions: impl Iterator<Item = SubscriptionView>,
    ) {
        self.standbys.extend(standbys);
        self.standbys.sort_by(|a, b| (&a.name, b.lag_bytes).cmp(&(&b.name, a.lag_bytes)));
        self.standbys.dedup_by(|a, b| a.name == b.name);
        self.subscriptions.extend(subscriptions);
        self.subscriptions.sort_by(|a, b| (&a.name, &a.database).cmp(&(&b.name, &b.database)));
        self.subscriptions.dedup_by(|a, b| (&a.name, &a.database) == (&b.name, &b.database));
    }

    pub fn add_filtered(&mut self, tables: impl Iterator<Item = String>) {
        self.filtered_tables.extend(tables);
    }
}

impl Show for PostgresDetail {
    fn metrics() -> Vec<Metric<PostgresDetail>> {
        metrics()
    }

    fn relations() -> Vec<Relation<PostgresDetail>> {
        relations()
    }

    fn facts(&self) -> Vec<Fact> {
        let mut names: Vec<String> =
            self.filtered_tables.iter().take(FILTERED_SHOWN).map(|it| plain(it).into_owned()).collect();
        let more = self.filtered_tables.len() - names.len();
        names.extend((more > 0).then(|| format!("and {} more", grouped(more as u64))));
        let fact = || ("Row filter", format!("only some rows are published of {}", names.join(", ")));
        Vec::from_iter((!names.is_empty()).then(fact))
    }

    fn tables(&self) -> Vec<Table> {
        vec![
            slots(&self.slots),
            standbys(&self.standbys),
            subscriptions(&self.subscriptions),
            tables(&self.subscriptions),
        ]
    }
}

#[rustfmt::skip]
fn metrics() -> Vec<Metric<PostgresDetail>> { vec![
    gauge("slot_status", &["slot", "state"],
        "1 for the state of a Postgres slot's WAL: reserved, extended, unreserved, lost, or missing for an expected slot.",
        |p, out| for slot in &p.slots {
            SlotState::VARIANTS.iter().for_each(|state| out.count(&[&slot.name, state.as_str()], Some((*state == slot.state).into())));
        }),
    gauge("slot_active", &["slot"],
        "1 while a consumer is connected to the slot.",
        |p, out| p.slots.iter().for_each(|s| out.count(&[&s.name], s.active.map(u64::from)))),
    gauge("slot_lag_bytes", &["slot"],
        "WAL that the slot has not confirmed.",
        |p, out| p.slots.iter().for_each(|s| out.count(&[&s.name], s.lag_bytes))),
    gauge("slot_retained_bytes", &["slot"],
        "WAL that the server keeps for the slot.",
        |p, out| p.slots.iter().for_each(|s| out.count(&[&s.name], s.retained_bytes))),
    gauge("slot_safe_wal_bytes", &["slot"],
        "WAL that can still be written before the slot is lost. Absent without max_slot_wal_keep_size.",
        |p, out| p.slots.iter().for_each(|s| out.value(&[&s.name], s.safe_wal_bytes.map(|bytes| bytes as f64)))),
    gauge("slot_oldest_transaction_seconds", &["slot"],
        "The age of the oldest writing transaction on the slot's server.",
        |p, out| p.slots.iter().for_each(|s| out.value(&[&s.name], s.oldest_transaction_seconds))),
    gauge("oldest_transaction_seconds", &[],
        "The age of the oldest transaction that has written, on the servers of the pipeline's slots. It is 0 while none is open.",
        |p, out| {
            let ages = p.slots.iter().filter_map(|s| s.oldest_transaction_seconds.or(s.sees_transactions.then_some(0.0)));
            out.value(&[], ages.reduce(f64::max));
        }),
    gauge("standby_connections", &["standby"],
        "The connections that go by a Postgres standby's name. It is 0 for one that has left.",
        |p, out| p.standbys.iter().for_each(|s| out.count(&[&s.name], Some(s.connections as u64)))),
    gauge("standby_lag_bytes", &["standby"],
        "WAL that the standby has not replayed.",
        |p, out| p.standbys.iter().for_each(|s| out.count(&[&s.name], s.lag_bytes))),
    gauge("standby_lag_part_seconds", &["standby", "part"],
        "The parts of a standby's lag that the sender, the link, its disk and its applier hold.",
        |p, out| for s in &p.standbys { s.parts().for_each(|(part, time)| out.value(&[&s.name, part], time)) }),
    counter("subscription_errors_total", &["subscription", "database", "worker"],
        "Errors of a Postgres subscription's apply and sync workers, as its server counts them.",
        |p, out| for s in &p.subscriptions {
            out.count(&[&s.name, &s.database, "apply"], Some(s.apply_errors));
            out.count(&[&s.name, &s.database, "sync"], Some(s.sync_errors));
        }),
    gauge("subscription_tables_not_ready", &["subscription", "database"],
        "Tables whose first copy has yet to end. Absent unless the subscription is in the database that is polled.",
        |p, out| p.subscriptions.iter().for_each(|s| out.count(&[&s.name, &s.database], s.tables_not_ready))),
]}

#[rustfmt::skip]
fn relations() -> Vec<Relation<PostgresDetail>> { vec![
    relation("slots", "a Postgres slot",
        "slot TEXT, state TEXT, active INT, lag_bytes INT, retained_bytes INT, safe_wal_bytes INT",
        |p, row| p.slots.iter().for_each(|s| row(json!([s.name, s.state, s.active, s.lag_bytes, s.retained_bytes, s.safe_wal_bytes])))),
    relation("standbys", "a Postgres standby",
        "standby TEXT, connections INT, address TEXT, sync_state TEXT, lag_bytes INT, sender_seconds REAL, link_seconds REAL, disk_seconds REAL, applier_seconds REAL, held_by TEXT",
        |p, row| for s in &p.standbys {
            row(json!([s.name, s.connections, s.address, s.sync_state, s.lag_bytes, s.sender_seconds, s.link_seconds, s.disk_seconds, s.applier_seconds, s.held_by]));
        }),
    relation("subscriptions", "a Postgres subscription",
        "subscription TEXT, database TEXT, enabled INT, has_worker INT, apply_errors INT, sync_errors INT, lock_wait_seconds REAL, table_count INT, tables_not_ready INT",
        |p, row| for s in &p.subscriptions {
            row(json!([s.name, s.database, s.enabled, s.has_worker, s.apply_errors, s.sync_errors, s.lock_wait_seconds, s.table_count, s.tables_not_ready]));
        }),
    relation("subscribed_tables", "a table of a subscription",
        "subscription TEXT, name TEXT, state TEXT, copied_rows INT",
        |p, row| for s in &p.subscriptions { s.tables.iter().for_each(|t| row(json!([s.name, t.name, t.state, t.copied_rows]))) }),
]}

fn slots(slots: &[SlotView]) -> Table {
    let row = |slot: &SlotView| {
        let consumer = slot.active.map_or("", |active| if active { "connected" } else { "away" });
        let headroom = slot.safe_wal_bytes.map_or("-".to_owned(), |safe| bytes(safe.max(0).unsigned_abs()));
        vec![
            plain(&slot.name).into_owned(),
            slot.state.to_string(),
            consumer.to_owned(),
            or_unknown(slot.lag_bytes, bytes),
            or_unknown(slot.retained_bytes, bytes),
            headroom,
        ]
    };
    let rows = slots.iter().map(row).collect();
    Table { headings: &["Slot", "WAL", "Consumer", "Behind>", "Retained>", "Headroom>"], rows }
}

fn standbys(standbys: &[StandbyView]) -> Table {
    let row = |standby: &StandbyView| {
        let connection = match standby.connections {
            0 => "away".to_owned(),
            1 => [&standby.address, &standby.sync_state]
                .into_iter()
                .flatten()
                .map(|it| plain(it))
                .collect::<Vec<_>>()
                .join(", "),
            several => format!("the slowest of {several}"),
        };
        let parts = standby.parts().map(|(_, time)| or_unknown(time, seconds));
        [plain(&standby.name).into_owned(), connection, or_unknown(standby.lag_bytes, bytes)]
            .into_iter()
            .chain(parts)
            .collect()
    };
    let rows = standbys.iter().map(row).collect();
    Table { headings: &["Standby", "Connection", "Behind>", "Sender>", "Link>", "Disk>", "Applier>"], rows }
}

fn subscriptions(subscriptions: &[SubscriptionView]) -> Table {
    let row = |it: &SubscriptionView| {
        let worker = match (it.enabled, it.has_worker, it.lock_wait_seconds) {
            (false, ..) => "disabled",
            (_, _, Some(_)) => "waits for a lock",
            (_, true, _) => "running",
            _ => "not running",
        };
        let names = [&it.name, &it.database].map(|name| plain(name).into_owned());
        let counts =
            [Some(it.apply_errors), Some(it.sync_errors), it.table_count].map(|count| or_unknown(count, grouped));
        names.into_iter().chain([worker.to_owned()]).chain(counts).collect()
    };
    let rows = subscriptions.iter().map(row).collect();
    Table { headings: &["Subscription", "Database", "Worker", "Apply errors>", "Copy errors>", "Tables>"], rows }
}

fn tables(subscriptions: &[SubscriptionView]) -> Table {
    let rows = subscriptions.iter().flat_map(|subscription| &subscription.tables).map(|table| {
        vec![
            plain(&table.name).into_owned(),
            table.state.to_string(),
            table.copied_rows.map_or("-".to_owned(), grouped),
        ]
    });
    Table { headings: &["Subscribed table", "State", "Rows of the copy under way>"], rows: rows.collect() }
}
