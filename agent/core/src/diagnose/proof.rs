//! The moment before which all that was written is known to be committed, from what each witness can prove.
//!
//! In this file an unknown time is a witness that proves nothing yet, and so holds the others back. `None` is one that
//! never could, and has no say.

use serde::{Deserialize, Serialize};

use super::opinion::Stretch;
use crate::lag::fences::Relay;
use crate::types::system::System;
use crate::types::time::Time;

/// What one poller can prove.
#[derive(Clone, Copy, Debug, Default)]
pub struct Proof {
    pub committed: Option<Time>,
    /// The same for having reached the consumer, on its present connection.
    pub received: Time,
    pub handover: Option<Handover>,
    /// A loss from before this moment would have shown its sign by now. Positions move on through a loss too.
    pub inspected: Option<Time>,
}

/// What connectors prove, which see what they hold, but mostly not what their source has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Handover {
    /// For those that read no slot, and so have to tell it themselves.
    pub received: Option<Time>,
    pub reads_slot: bool,
    /// The broker has all that they had received before this moment.
    pub delivered: Time,
    /// What they received before this may have been lost in a restart, to be read again.
    pub running_since: Time,
}

/// What one agent can prove of a pipeline.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Proofs {
    /// The start of a run that has completed. It holds for the streams which that run covered.
    pub by_runs: Time,
    pub by_events: Time,
    pub by_polls: Option<Time>,
    /// It runs through a broker, and a log speaks for one leg at most.
    pub has_broker: bool,
}

impl Proof {
    pub fn committed(through: Time) -> Proof {
        Proof { committed: Some(through), ..Proof::default() }
    }

    pub fn inspected(until: Option<Time>) -> Proof {
        Proof { inspected: until, ..Proof::default() }
    }

    /// For parts that all have to be there.
    pub fn of_all(parts: impl IntoIterator<Item = Proof>) -> Proof {
        let speaking =
            parts.into_iter().filter(|part| part.committed.or(part.inspected).is_some() || part.handover.is_some());
        let both = |a: Proof, b: Proof| Proof {
            committed: least(a.committed, b.committed),
            received: match (a.committed, b.committed) {
                (Some(_), None) => a.received,
                (None, Some(_)) => b.received,
                _ => a.received.min(b.received),
            },
            inspected: least(a.inspected, b.inspected),
            handover: a.handover.into_iter().chain(b.handover).reduce(Handover::and),
        };
        speaking.reduce(both).unwrap_or_default()
    }
}

impl Handover {
    fn and(self, other: Handover) -> Handover {
        Handover {
            received: least(self.received, other.received),
            reads_slot: self.reads_slot || other.reads_slot,
            delivered: self.delivered.min(other.delivered),
            running_since: self.running_since.max(other.running_since),
        }
    }
}

fn least(one: Option<Time>, other: Option<Time>) -> Option<Time> {
    one.into_iter().chain(other).min()
}

/// Follows the proofs of a pipeline's pollers from tick to tick.
#[derive(Debug, Default)]
pub(crate) struct PolledProof {
    to_broker: Relay,
    from_broker: Relay,
    inspection: Relay,
    pub through: Option<Time>,
    pub has_broker: bool,
    pub sees_both_legs: bool,
}

impl PolledProof {
    /// `parts` are in order of system.
    pub fn follow(&mut self, parts: &[(System, Stretch, Proof)], now: Time) {
        let of_leg = |is_in_leg: fn(Stretch) -> bool| {
            let mut leg = parts.iter().filter(|(_, stretch, _)| is_in_leg(*stretch)).peekable();
            leg.peek().is_some().then(|| Proof::of_all(leg.map(|(.., proof)| *proof)))
        };
        let connectors = of_leg(|stretch| matches!(stretch, Stretch::ToBroker { .. }));
        let sinks = of_leg(|stretch| stretch == Stretch::FromBroker).map(|it| it.committed.unwrap_or_default());
        let has_broker = connectors.is_some() || sinks.is_some();
        // A heartbeat can overtake rows in a broker, since it has a partition of its own.
        let counts = |stretch: Stretch| stretch.precedes_connector() || stretch == Stretch::EndToEnd && !has_broker;
        // Pollers of different systems watch the same stretch, so the better of them counts.
        let of_system = |own: &[(System, Stretch, Proof)]| {
            Proof::of_all(own.iter().filter(|(_, stretch, _)| counts(*stretch)).map(|(.., proof)| *proof))
        };
        let source = parts.chunk_by(|a, b| a.0 == b.0).map(of_system).max_by_key(|it| it.committed).unwrap_or_default();
        let upstream = connectors.map(|it| self.at_broker(source, it.handover.unwrap_or_default(), now));
        self.has_broker = has_broker;
        self.sees_both_legs = upstream.or(source.committed).is_some() && sinks.is_some();
        let moved = match (upstream.or(source.committed), sinks) {
            (Some(upstream), Some(sinks)) => Some(self.from_broker.through(upstream, sinks, now)),
            (upstream, sinks) => upstream.or(sinks),
        };
        self.through = match (moved, parts.iter().filter_map(|(.., proof)| proof.inspected).min()) {
            (Some(moved), Some(inspected)) => Some(self.inspection.through(moved, inspected, now).min(moved)),
            (moved, _) => moved,
        };
    }

    fn at_broker(&mut self, slots: Proof, connectors: Handover, now: Time) -> Time {
        let received = least(connectors.received, connectors.reads_slot.then_some(slots.received));
        let delivered = self.to_broker.through(received.unwrap_or_default(), connectors.delivered, now);
        // A connector confirms to its slot only what the broker has.
        let confirmed = slots.committed.filter(|_| connectors.received.is_none());
        confirmed.max(Some(delivered).filter(|it| *it >= connectors.running_since)).unwrap_or_default()
    }
}
