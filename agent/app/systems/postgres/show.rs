//! Slots in the report, as metrics, in SQL and for a person.

use lagline_core::words::bytes;
use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::VariantArray;

use super::sample::SlotState;
use super::state::SlotView;
use crate::show::{Metric, Relation, Show, Table, gauge, or_unknown, relation};
use crate::util::terminal::plain;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PostgresDetail {
    slots: Vec<SlotView>,
}

impl PostgresDetail {
    /// Two servers can each have a slot of one name, and a series cannot come twice, so the worse of them stays.
    pub fn add(&mut self, slots: impl Iterator<Item = SlotView>) {
        self.slots.extend(slots);
        self.slots.sort_by(|a, b| (&a.name, b.state, b.lag_bytes).cmp(&(&b.name, a.state, a.lag_bytes)));
        self.slots.dedup_by(|a, b| a.name == b.name);
    }
}

impl Show for PostgresDetail {
    fn metrics() -> Vec<Metric<PostgresDetail>> {
        metrics()
    }

    fn relations() -> Vec<Relation<PostgresDetail>> {
        relations()
    }

    fn tables(&self) -> Vec<Table> {
        vec![slots(&self.slots)]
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
]}

#[rustfmt::skip]
fn relations() -> Vec<Relation<PostgresDetail>> { vec![
    relation("slots", "a Postgres slot",
        "slot TEXT, state TEXT, active INT, lag_bytes INT, retained_bytes INT, safe_wal_bytes INT",
        |p, row| p.slots.iter().for_each(|s| row(json!([s.name, s.state, s.active, s.lag_bytes, s.retained_bytes, s.safe_wal_bytes])))),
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
