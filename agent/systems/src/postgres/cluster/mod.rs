//! Servers of one system identifier are one cluster, however many entries poll them. This is what one member's poll
//! means for what the others remember.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use lagline_core::{PipelineId, Time};

use super::found::{Poll, Replicas};
use super::poll::SlotListing;
use super::sample::ServerSample;
use super::state::Slots;
use super::state::standby::Standby;
use super::state::standby::role::{find_promoted, settle_promotion};
use crate::polling::{InputStates, OtherState};

/// What the other entries had found out about this one's cluster before its poll.
#[derive(Default)]
pub struct Cluster {
    /// The keys of the entries that poll it.
    pub members: BTreeSet<String>,
    /// Those that its primary speaks for, if another entry polls that.
    pub primary_pipelines: BTreeSet<PipelineId>,
    /// The primary's logical slots.
    pub primary_slots: BTreeSet<String>,
    /// The standbys that stream from other members, each with since when.
    pub streaming_elsewhere: BTreeMap<String, Time>,
}

impl Cluster {
    pub fn of(poll: &Poll<'_>, states: &InputStates<'_, Slots>) -> Cluster {
        let mut cluster = Cluster::default();
        let server = poll.listing.map(|listing| listing.server);
        let own = states.pipelines().filter_map(|pipeline| states.get(pipeline));
        for state in own.filter(|state| server.is_some_and(|server| state.server().cluster == server.cluster)) {
            cluster.members.extend(state.members());
        }
        for other in states.others().filter(|other| is_of_cluster(other.state, poll)) {
            cluster.members.extend(other.state.members().chain([other.entry.to_owned()]));
            let is_primary = !other.state.server().is_standby;
            if is_primary {
                cluster.primary_pipelines.insert(other.pipeline.clone());
                cluster.primary_slots.extend(other.state.slot_names().map(str::to_owned));
            }
            // Two primaries are a server and a copy of it, whose standbys are not the same ones.
            if !other.is_failing && (!is_primary || server.is_some_and(|server| server.is_standby)) {
                cluster.streaming_elsewhere.extend(other.state.streaming());
            }
        }
        cluster
    }
}

/// An entry whose poll has failed is known by what the other members remember of it.
pub fn is_of_cluster(state: &Slots, poll: &Poll<'_>) -> bool {
    match poll.listing {
        Some(listing) => state.server().cluster == listing.server.cluster,
        None => state.has_member(poll.entry),
    }
}

pub fn has_primary(states: &InputStates<'_, Slots>, cluster: u64) -> bool {
    states.others().map(|other| other.state.server()).any(|server| server.cluster == cluster && !server.is_standby)
}

/// Takes from the primary before this one all that is now this one's to speak for. Returns its standbys, by name.
pub fn succeed(
    poll: &Poll<'_>,
    listing: &SlotListing,
    replicas: &Replicas,
    states: &mut InputStates<'_, Slots>,
) -> BTreeMap<String, Standby> {
    let (server, now) = (listing.server, poll.now);
    let mut heirs = BTreeMap::new();
    let mut is_same_server = false;
    let mut inherit_from = |state: &mut Slots| {
        let orphans = state.take_standbys(|_, standby| standby.is_orphaned());
        is_same_server |= !orphans.is_empty() && server.address != 0 && state.server().address == server.address;
        heirs.extend(orphans);
    };
    for state in states.iter_mut() {
        if was_primary_before(state.server(), server) {
            state.orphan_standbys(now);
        }
        if !server.is_standby {
            inherit_from(state);
        }
    }
    states.retain_others(|OtherState { state, is_failing, .. }| {
        if !state.meet(poll.entry, server, now) {
            return true;
        }
        // A timeline is 0 where the server withholds it.
        let is_deposed = is_failing
            && !state.server().is_standby
            && (server.timeline > state.server().timeline || server.timeline == 0);
        if is_deposed {
            state.orphan_standbys(now);
            // A slot that did not survive the failover stays with the old primary, whose outage it shares.
            state.forget_slots(|name| listing.slots.iter().any(|slot| slot.name == name));
            state.forget_subscriptions(|name| replicas.subscriptions.iter().any(|it| it.name == name));
        }
        inherit_from(state);
        !is_deposed || state.holds_anything()
    });
    find_promoted(&mut heirs, &listing.identity, is_same_server, now);
    heirs
}

/// The same entry has found a primary, and now finds another server of its cluster, or the same in another role.
fn was_primary_before(before: ServerSample, server: ServerSample) -> bool {
    !before.is_standby && before.history != server.history && [0, server.cluster].contains(&before.cluster)
}

/// Tells the other entries what only this one's server shows, once its own states are up to date.
pub fn inform(poll: &Poll<'_>, listing: &SlotListing, replicas: &Replicas, states: &mut InputStates<'_, Slots>) {
    if !listing.server.is_standby {
        settle_promotion(states.iter_mut().flat_map(Slots::standbys_mut).map(|(_, standby)| standby), poll.now);
    }
    let own = || states.pipelines().filter_map(|pipeline| Some((pipeline, states.get(pipeline)?)));
    let streaming: BTreeMap<String, Time> = own().flat_map(|(_, state)| state.streaming()).collect();
    let busy_slots: BTreeMap<PipelineId, Vec<String>> =
        own().map(|(pipeline, state)| (pipeline.clone(), state.slots_being_applied())).collect();
    for state in states.iter_mut() {
        state.note_work(&state.slots_being_applied(), poll.valid_until);
    }
    states.retain_others(|OtherState { pipeline, state, is_failing, .. }| {
        state.note_work(busy_slots.get(pipeline).map_or(&[], Vec::as_slice), poll.valid_until);
        if state.server().cluster != listing.server.cluster {
            return true;
        }
        if let Some(replay) = replicas.replay {
            for (_, standby) in state.standbys_mut() {
                standby.note_replay(&listing.identity, listing.server.head, replay, poll.valid_until);
            }
        }
        // A member that is away cannot find out by itself that its standby has gone to this one.
        let has_moved = |name: &str, standby: &Standby| streaming.get(name).is_some_and(|at| standby.is_same_as(*at));
        let has_lost_some = is_failing && state.server().is_standby && !state.take_standbys(has_moved).is_empty();
        !has_lost_some || state.holds_anything()
    });
}
