//! Trouble does not end with the vanishing of what was in it, even if no rule promises that.

use std::time::Duration;

use lagline_core::{Absence, ErrorClass, Fault, Side, Status, Symptom, Time};
use serde::{Deserialize, Serialize};

/// Consumers drop a lost slot by themselves, and a failover drops healthy ones, so nobody may have noticed.
const AFTER_FAILURE: Duration = Duration::from_hours(24);
/// Whoever drops what has only stalled usually means to, but may just be saving the server's disk.
const AFTER_STALL: Duration = Duration::from_hours(1);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Trouble {
    /// For how long it is missed if it vanishes. It is zero in health.
    missed_for: Duration,
    /// Another of its kind has joined its pipeline during its trouble, so its going is the remedy.
    is_replaced: bool,
    absence: Option<Absence>,
}

impl Trouble {
    /// For one that the poll lists. Silence is none, since a consumer is stopped before its slot is dropped.
    pub fn note_status(&mut self, status: Status) {
        let missed_for = match status {
            Status::Failed => AFTER_FAILURE,
            Status::Stalled => AFTER_STALL,
            _ => Duration::ZERO,
        };
        *self = Trouble { missed_for, is_replaced: self.is_replaced && !missed_for.is_zero(), absence: None };
    }

    pub fn note_newcomer(&mut self) {
        self.is_replaced = !self.missed_for.is_zero();
    }

    pub fn note_absence(&mut self, now: Time) {
        let absence = self.absence.get_or_insert_default();
        absence.note(now);
        let is_over = absence.is_proven(now) && (self.is_replaced || absence.length(now) >= self.missed_for);
        if is_over || self.missed_for.is_zero() {
            *self = Trouble::default();
        }
    }

    /// It has vanished, and still counts.
    pub fn is_missed(self) -> bool {
        self.absence.is_some()
    }
}

/// Of what a server no longer shows because it is no longer the primary, until the new one's entry takes that over.
pub fn out_of_sight() -> Fault {
    let symptom = Symptom::new("cannot be seen, since its server has become a standby; poll the new primary too");
    Fault::Unseen(symptom.because(Side::Source, ErrorClass::Config, "primary_unpolled"))
}
