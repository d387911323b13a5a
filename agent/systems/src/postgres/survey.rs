//! Says of each slot, standby and subscription whether it is watched.

use std::collections::{BTreeMap, BTreeSet};

use lagline_core::PipelineId;

use super::found::Poll;
use super::state::subscription::sample::name_in;
use super::state::{Kind, Share};
use crate::polling::{Fate, Survey};

pub fn survey(
    poll: &Poll<'_>,
    shares: &BTreeMap<PipelineId, Share<'_>>,
    has_rule: impl Fn(Kind, &str) -> bool,
) -> Survey {
    let mut survey = Survey::default();
    // A failed poll is never a missing slot.
    let Some((listing, replicas)) = poll.listing.zip(poll.replicas) else { return survey };
    let mut named = BTreeSet::new();
    for (pipeline, share) in shares {
        let slots = share.slots.iter().map(|slot| (Kind::Slot, slot.name.as_str(), true));
        let missing = share.missing.iter().map(|name| (Kind::Slot, *name, false));
        let standbys = share.standbys.iter().map(|(name, rows)| (Kind::Standby, name.as_str(), !rows.is_empty()));
        let subscriptions =
            share.subscriptions.iter().map(|(key, it)| (Kind::Subscription, name_in(key), it.is_some()));
        for (kind, name, exists) in slots.chain(missing).chain(standbys).chain(subscriptions) {
            named.insert((word(kind), name.to_owned()));
            let fate = if exists { Fate::Watched } else { Fate::missing };
            survey.note(word(kind), name, fate(pipeline.clone()));
        }
    }
    let slots = listing.slots.iter().map(|slot| match slot.is_for_table_copy() {
        true => (Kind::Slot, slot.name.clone(), "a subscription has made it for a table's first copy"),
        false => (Kind::Slot, slot.name.clone(), "nothing consumes it on this standby"),
    });
    let standbys = replicas.standbys.iter().map(|row| (Kind::Standby, row.name(), "no standby uses its slot here"));
    let subscriptions =
        replicas.subscriptions.iter().map(|it| &it.name).chain(&replicas.unasked_subscriptions).map(|name| {
            (Kind::Subscription, name.clone(), "it can be watched only on a primary, of PostgreSQL 15 or later")
        });
    for (kind, name, why) in slots.chain(standbys).chain(subscriptions) {
        if named.insert((word(kind), name.clone())) {
            survey.note(word(kind), &name, if has_rule(kind, &name) { Fate::LeftOut(why) } else { Fate::UNMATCHED });
        }
    }
    // An entry that has rules only for subscriptions does not ask for the standbys.
    if poll.input.has_rules() && poll.input.standbys.is_empty() && poll.input.slots.is_empty() {
        survey.note(word(Kind::Standby), "*", Fate::LeftOut("the entry has no rule under `standbys`"));
    }
    survey
}

fn word(kind: Kind) -> &'static str {
    match kind {
        Kind::Slot => "slot",
        Kind::Standby => "standby",
        Kind::Subscription => "subscription",
    }
}
