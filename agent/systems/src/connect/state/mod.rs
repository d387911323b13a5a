//! What is remembered of one pipeline's connectors in one cluster.

mod binlog;
mod connector;
mod evidence;
mod findings;
mod halt;
mod handover;
mod lag;
mod pulse;
mod queue;
mod skips;
pub mod view;

use std::collections::BTreeMap;

use lagline_core::{
    Absence, Assessment, Expectations, Freshness, Handover, Opinion, Proof, Status, Stretch, Time, Update, side_by_side,
};
use serde::{Deserialize, Serialize};

pub use self::connector::ConnectorRole;
use self::connector::WatchedConnector;
pub use self::evidence::THRESHOLDS;
use self::view::ConnectorView;
use super::sample::ConnectorSample;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PipelineConnectors {
    connectors: BTreeMap<String, WatchedConnector>,
}

impl PipelineConnectors {
    pub fn observe(&mut self, samples: Vec<ConnectorSample>, at: Time, update: &mut Update<'_>) {
        let mut before = std::mem::take(&mut self.connectors);
        let is_new = |sample: &&ConnectorSample| sample.status.is_some() && !before.contains_key(&sample.name);
        let joined: Vec<ConnectorRole> = samples.iter().filter(is_new).map(ConnectorRole::of).collect();
        for connector in before.values_mut().filter(|connector| joined.contains(&connector.role)) {
            (connector.is_replaced, connector.joined_at) = (true, at);
        }
        for sample in samples {
            let entry = self.connectors.entry(sample.name.clone());
            let connector = entry.or_insert_with_key(|name| before.remove(name).unwrap_or_default());
            let is_listed = sample.status.is_some();
            connector.is_unlisted = !is_listed;
            if !is_listed && connector.was_down.is_some() && !connector.absence.is_proven(at) {
                connector.absence.note(at);
                continue;
            }
            if connector.observe(sample, at, !update.moment.after_gap, update.keeps_error_text()) {
                update.committed(at);
            }
            connector.skips.observe(&connector.sample, at).into_iter().for_each(|sign| update.suspect(sign));
            let (read, is_unbroken) = (connector.binlog.place(), !update.moment.after_gap);
            connector.handover.observe(&connector.sample, read, update.moment.began, at, is_unbroken);
            if is_listed {
                connector.absence = Absence::default();
                connector.was_switched_off = connector.sample.is_switched_off();
                let is_down =
                    matches!(connector.opinion(update.expectations()).status, Status::Failed | Status::Stalled);
                connector.was_down = Some(is_down);
                connector.is_replaced &= is_down;
            }
        }
    }

    /// The connectors that must stay in the next poll, whether or not it lists them.
    pub fn remembered(&self, now: Time) -> impl Iterator<Item = &str> {
        self.connectors.iter().filter(move |(_, it)| it.is_remembered(now)).map(|(name, _)| name.as_str())
    }

    fn current(&self, at: Freshness) -> impl Iterator<Item = &WatchedConnector> {
        // After a restart, one that has yet to be listed again has no sample.
        self.connectors.values().filter(move |it| !at.is_stale() && !it.sample.name.is_empty())
    }

    pub fn views(&self, at: Freshness) -> impl Iterator<Item = ConnectorView> {
        self.current(at).map(ConnectorView::of)
    }

    /// Before a poll has worked, it is taken to have a source.
    pub fn has(&self, role: ConnectorRole) -> bool {
        self.connectors.values().any(|it| it.role == role)
            || self.connectors.is_empty() && role == ConnectorRole::Source
    }

    pub fn assess(&self, role: ConnectorRole, at: Freshness, expected: &Expectations) -> Assessment {
        let own = || self.current(at).filter(|connector| connector.role == role);
        let each: Vec<Opinion> = own().map(|connector| connector.opinion(expected)).collect();
        let whole = side_by_side(&each).unwrap_or_else(|| {
            let stretch = match role {
                ConnectorRole::Source => Stretch::ToBroker { in_flight: None, is_backed_up: false },
                ConnectorRole::Sink => Stretch::FromBroker,
            };
            Opinion { stretch, ..Opinion::blind("Kafka Connect cannot be polled") }
        });
        let copying = own().zip(&each).filter(|(_, opinion)| opinion.basis.snapshot);
        // Only its group shows what a sink has committed.
        let of_source = |it: &WatchedConnector| if it.is_unlisted { Handover::default() } else { it.handover.proven };
        let handovers = own().filter(|_| role == ConnectorRole::Source).map(|it| Some(of_source(it)));
        let inspected = own().filter(|it| !it.is_unlisted).map(|it| Proof::inspected(it.skips.inspected()));
        Assessment {
            proof: Proof::of_all(handovers.map(|handover| Proof { handover, ..Proof::default() }).chain(inspected)),
            findings: own().flat_map(WatchedConnector::findings).collect(),
            slots_in_snapshot: copying.filter_map(|(connector, _)| connector.sample.traits.slot.clone()).collect(),
            ..Assessment::new(whole)
        }
    }
}
