//! What is remembered of one pipeline's consumer groups in one cluster.

mod group;
mod resets;
mod summary;
mod topics;
pub mod view;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lagline_core::{
    Assessment, Expectations, Freshness, Opinion, Proof, Stretch, Threshold, Time, Update, side_by_side,
};
use serde::{Deserialize, Serialize};

use self::group::ConsumerGroup;
use self::view::GroupView;
use super::sample::GroupSample;

pub const THRESHOLDS: &[Threshold] = &[group::STALL, group::TRANSACTION];

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Groups {
    /// The config names none of them, so they are shown and not judged.
    is_listing: bool,
    groups: BTreeMap<String, ConsumerGroup>,
}

impl Groups {
    pub fn observe(&mut self, samples: Vec<GroupSample>, is_listing: bool, at: Time, update: &mut Update<'_>) {
        self.is_listing = is_listing;
        let mut before = std::mem::take(&mut self.groups);
        if samples.iter().any(|sample| !sample.partitions.is_empty() && !before.contains_key(&sample.name)) {
            before.values_mut().for_each(|group| group.topics.note_successor());
        }
        for sample in samples {
            let group = self
                .groups
                .entry(sample.name.clone())
                .or_insert_with_key(|name| before.remove(name).unwrap_or_default());
            let signs = group.find_losses(&sample, at, !update.moment.after_gap, update.expectations());
            if group.observe(sample, at, !update.moment.after_gap, update.expectations()) && !is_listing {
                update.committed(at);
            }
            for sign in signs {
                if is_listing { update.must_save() } else { update.suspect(sign) }
            }
        }
    }

    /// Those that have had offsets, each with the topics that the next poll must account for.
    pub fn judged(&self, now: Time) -> impl Iterator<Item = (String, BTreeSet<Arc<str>>)> {
        let judged = self.groups.iter().filter(|(_, group)| !self.is_listing && group.has_had_offsets);
        judged.map(move |(name, group)| (name.clone(), group.topics.remembered(now).map(Arc::from).collect()))
    }

    pub fn views(&self, at: Freshness) -> impl Iterator<Item = GroupView> {
        self.groups.iter().map(move |(name, group)| GroupView::of(name, group, !self.is_listing, at))
    }

    pub fn assess(&self, at: Freshness, expected: &Expectations) -> Assessment {
        if self.is_listing {
            let reason = "these groups are only listed; name one under `groups` to have it judged";
            return Assessment::new(Opinion::vacant(reason));
        }
        let current = self.groups.iter().filter(|_| !at.is_stale());
        let each: Vec<Opinion> = current.map(|(name, group)| group.opinion(name, expected)).collect();
        let whole = side_by_side(&each).unwrap_or_else(|| Opinion::blind("Kafka cannot be polled"));
        let summaries = self.groups.values().map(|group| group.summary.as_ref().filter(|_| !at.is_stale()));
        let through = summaries.map(|summary| summary.map_or(Time::UNKNOWN, |it| it.consumed_through)).min();
        Assessment {
            proof: Proof::committed(through.unwrap_or_default()),
            findings: self.groups.iter().flat_map(|(name, group)| group.findings(name, at)).collect(),
            ..Assessment::new(Opinion { stretch: Stretch::FromBroker, streams: true, ..whole })
        }
    }
}
