//! What becomes of a standby when it goes to another server of its cluster, or its primary is replaced.

use std::collections::BTreeMap;

use lagline_core::Time;
use serde::{Deserialize, Serialize};

use super::sample::is_distinct;
use super::{GRACE, LASTING, Standby, Trouble};
use crate::postgres::sample::Identity;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Role {
    /// It streams from this server, or should.
    #[default]
    Follower,
    /// It streams from another member of the cluster.
    Elsewhere,
    /// It followed this server while that was the primary. The next primary takes it over.
    Orphaned { was_streaming: bool },
    /// It streamed from the primary before this one.
    Awaited { since: Time },
    /// It is this server.
    Promoted,
}

impl Standby {
    pub fn is_orphaned(&self) -> bool {
        matches!(self.role, Role::Orphaned { .. })
    }

    pub fn is_promoted(&self) -> bool {
        self.role == Role::Promoted
    }

    /// It followed another primary, and has yet to connect to this one.
    pub fn is_inherited(&self) -> bool {
        matches!(self.role, Role::Awaited { .. })
    }

    pub fn is_expected_here(&self) -> bool {
        (self.role == Role::Follower || self.is_inherited())
            && (self.usual_links > 0 || self.slot.is_some() || self.trouble.is_missed())
    }

    pub fn has_streamed_here(&self) -> bool {
        self.role == Role::Follower && self.usual_links > 0
    }

    pub(super) fn is_changing_over(&self) -> bool {
        matches!(self.role, Role::Awaited { since } if self.polled_at().elapsed(since) <= GRACE)
    }

    /// `None` if it is not connected, or other standbys may well have its name.
    pub fn streaming_since(&self) -> Option<Time> {
        let has_own_name = self.slot.is_some() || self.application.as_deref().is_some_and(is_distinct);
        (has_own_name && !self.links.is_empty()).then_some(self.counted_at)
    }

    /// Whether it is the one of its name that has streamed from another member `since`. If both were connected for
    /// long, they are two.
    pub fn is_same_as(&self, since: Time) -> bool {
        self.connected_at.elapsed(since) <= LASTING
    }

    /// `since` is when one of its name began to stream from another member, if any does.
    pub fn note_elsewhere(&mut self, since: Option<Time>) {
        let has_moved = self.links.is_empty() && since.is_some_and(|since| self.is_same_as(since));
        if has_moved && !self.is_orphaned() {
            (self.role, self.usual_links, self.may_be_promoted) = (Role::Elsewhere, 0, false);
        } else if self.role == Role::Elsewhere {
            self.role = Role::Follower;
        }
    }

    /// Returns whether the next primary should expect it.
    pub fn orphan(&mut self, are_all_watched: bool, now: Time) -> bool {
        if !self.is_expected_here() {
            return self.is_orphaned();
        }
        self.may_be_promoted = are_all_watched && self.links.iter().any(|link| !link.sample.is_archiver());
        self.role = Role::Orphaned { was_streaming: !self.links.is_empty() };
        (self.usual_links, self.counted_at) = (self.usual_links.max(1), now);
        self.links.clear();
        self.trouble = Trouble::default();
        self.forget_positions();
        true
    }

    /// Adds what the primary before knew of it.
    pub fn merge(&mut self, before: Standby) {
        self.usual_links = self.usual_links.max(before.usual_links);
        self.may_be_promoted = before.may_be_promoted;
        if self.links.is_empty() {
            self.role = before.role;
            self.application = self.application.take().or(before.application);
        }
    }

    /// Only one of several that share a name has been promoted.
    fn promote(&mut self, now: Time) {
        match self.usual_links {
            0 | 1 => (self.role, self.counted_at) = (Role::Promoted, now),
            _ => self.usual_links -= 1,
        }
    }
}

/// Readies the standbys of the old primary for the new one, which is itself one of them. A server that has begun a
/// timeline at the old primary's address has been restored, and is none of them.
pub fn find_promoted(heirs: &mut BTreeMap<String, Standby>, server: &Identity, is_same_server: bool, now: Time) {
    let only = |is_it: &dyn Fn(&str, &Standby) -> bool| {
        let mut found = heirs.iter().filter(|(name, standby)| is_it(name, standby));
        found.next().filter(|_| found.next().is_none()).map(|(name, _)| name.clone())
    };
    let by_application = |name: &String| only(&|_, standby| standby.application.as_ref() == Some(name));
    let is_named = server.slot.is_some() || server.application.is_some();
    let promoted = match &server.slot {
        Some(slot) => only(&|name, _| name == slot),
        None if is_named => server.application.as_ref().and_then(by_application),
        None if is_same_server => None,
        None => server.cluster_name.as_ref().filter(|name| is_distinct(name)).and_then(by_application).or_else(|| {
            let address = server.address.as_ref().filter(|address| !address.is_loopback())?.to_string();
            only(&|_, standby| standby.address.as_ref() == Some(&address))
        }),
    };
    for (name, standby) in heirs.iter_mut() {
        let was_streaming = standby.role == Role::Orphaned { was_streaming: true };
        standby.role = if was_streaming { Role::Awaited { since: now } } else { Role::Follower };
        standby.may_be_promoted &= promoted.is_none() && !is_named && !is_same_server;
        if promoted.as_ref() == Some(name) {
            standby.promote(now);
        }
    }
    settle_promotion(heirs.values_mut(), now);
}

/// A server that does not say which standby it was is the last of them that has not come back.
pub fn settle_promotion<'a>(standbys: impl Iterator<Item = &'a mut Standby>, now: Time) {
    let mut candidates = standbys.filter(|standby| standby.may_be_promoted);
    if let (Some(last), None) = (candidates.next(), candidates.next()) {
        last.may_be_promoted = false;
        last.promote(now);
    }
}
