//! What a state has to do with those of other entries: its server's place in a cluster, and its pipeline's name.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use lagline_core::{PipelineId, Time};
use serde::{Deserialize, Serialize};

use super::Slots;
use super::standby::Standby;
use super::subscription::sample::name_in;
use crate::postgres::sample::ServerSample;

/// An old primary can still answer for a moment after a promotion. Two that answer for longer are a server and a
/// restored copy of it.
const LONGEST_OVERLAP: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Slot,
    Standby,
    Subscription,
}

/// Another entry that polls the same cluster.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Member {
    /// That of its server, and when it first found that.
    history: u64,
    since: Time,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Naming {
    /// What the pipeline would be called if an unrelated server did not have that name.
    pub plain: Option<PipelineId>,
    /// The cluster that its subscription was shown to read, where there was a choice.
    pub publisher: Option<u64>,
    /// When this entry first found something for the pipeline.
    pub since: Time,
}

impl Slots {
    pub fn server(&self) -> ServerSample {
        self.sample
    }

    pub fn plain_name<'a>(&'a self, pipeline: &'a PipelineId) -> &'a PipelineId {
        self.naming.plain.as_ref().unwrap_or(pipeline)
    }

    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        let slot = self.current().next().map(|_| Kind::Slot);
        let standby = (!self.standbys.is_empty()).then_some(Kind::Standby);
        let subscription = (!self.subscriptions.is_empty()).then_some(Kind::Subscription);
        [slot, standby, subscription].into_iter().flatten()
    }

    /// Something that was found on its server, and not only promised, would be out of sight without that server.
    pub fn holds_anything(&self) -> bool {
        self.slot_names().next().is_some()
            || self.slots.values().any(|slot| slot.trouble.is_missed())
            || self.standbys.values().any(|standby| standby.is_expected_here() || standby.is_orphaned())
            || self.subscriptions.values().any(|it| it.exists() || it.trouble.is_missed())
    }

    pub fn remembers_slots(&self) -> bool {
        !self.slots.is_empty()
    }

    pub fn members(&self) -> impl Iterator<Item = String> {
        self.members.keys().cloned()
    }

    pub fn has_member(&self, entry: &str) -> bool {
        self.members.contains_key(entry)
    }

    pub fn add_members<'a>(&mut self, entries: impl IntoIterator<Item = &'a String>) {
        for entry in entries {
            self.members.entry(entry.clone()).or_default();
        }
    }

    /// Notes what another entry has found. Returns whether that is a primary which may have followed this server.
    pub fn meet(&mut self, entry: &str, server: ServerSample, now: Time) -> bool {
        if server.cluster != self.sample.cluster {
            self.members.remove(entry);
            return false;
        }
        let member = self.members.entry(entry.to_owned()).or_default();
        if member.history != server.history {
            *member = Member { history: server.history, since: now };
        }
        // Once this one has stepped down with no other heir, the one that ran beside it was no copy.
        let has_given_way = self.sample.is_standby && now.elapsed(self.primary_at) > LONGEST_OVERLAP;
        !server.is_standby && (has_given_way || self.primary_at.elapsed(member.since) <= LONGEST_OVERLAP)
    }

    /// Of the logical slots that exist.
    pub fn slot_names(&self) -> impl Iterator<Item = &str> {
        self.slots.iter().filter(|(_, slot)| slot.exists()).map(|(name, _)| name.as_str())
    }

    /// A consumer has read the slot while this server was a standby.
    pub fn has_served_as_standby(&self, slot: &str) -> bool {
        self.sample.is_standby && self.slots.get(slot).is_some_and(|slot| slot.has_had_replies())
    }

    pub fn unconfirmed_positions(&self) -> Option<RangeInclusive<u64>> {
        Some(self.current().filter_map(|slot| slot.sample.confirmed).min()?..=self.sample.head)
    }

    /// For those that another server or pipeline speaks for, and which have therefore not gone.
    pub fn forget_slots(&mut self, is_elsewhere: impl Fn(&str) -> bool) {
        self.slots.retain(|name, _| !is_elsewhere(name));
    }

    pub fn forget_subscriptions(&mut self, is_elsewhere: impl Fn(&str) -> bool) {
        self.subscriptions.retain(|key, _| !is_elsewhere(name_in(key)));
    }

    /// The publishers' slots whose changes its subscriptions were seen applying at the last poll.
    pub fn slots_being_applied(&self) -> Vec<String> {
        self.subscriptions.values().filter_map(|subscription| subscription.slot_being_applied()).collect()
    }

    pub fn note_work(&mut self, slots: &[String], until: Time) {
        self.slots.iter_mut().filter(|(name, _)| slots.contains(name)).for_each(|(_, slot)| slot.note_applying(until));
    }

    pub fn standbys(&self) -> impl Iterator<Item = (&String, &Standby)> {
        self.standbys.iter()
    }

    pub fn standbys_mut(&mut self) -> impl Iterator<Item = (&String, &mut Standby)> {
        self.standbys.iter_mut()
    }

    /// The connected standbys whose names tell them from others, each with since when it has been connected.
    pub fn streaming(&self) -> impl Iterator<Item = (String, Time)> {
        self.standbys.iter().filter_map(|(name, standby)| Some((name.clone(), standby.streaming_since()?)))
    }

    /// Its server is no longer the primary.
    pub fn orphan_standbys(&mut self, now: Time) {
        let are_all_watched = !self.sample.has_unwatched_standbys;
        self.standbys.retain(|_, standby| standby.orphan(are_all_watched, now));
    }

    pub fn take_standbys(&mut self, is_taken: impl Fn(&str, &Standby) -> bool) -> BTreeMap<String, Standby> {
        self.standbys.extract_if(.., |name, standby| is_taken(name, standby)).collect()
    }

    pub fn adopt_standby(&mut self, name: String, standby: Standby) {
        match self.standbys.get_mut(&name) {
            Some(known) => known.merge(standby),
            None => drop(self.standbys.insert(name, standby)),
        }
    }
}
