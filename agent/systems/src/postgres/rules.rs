//! Which pipeline each slot, standby and subscription belongs to.

use std::collections::{BTreeMap, BTreeSet};

use lagline_core::PipelineId;

use super::catalog::Wanted;
use super::cluster::{self, Cluster};
use super::config::PostgresInput;
use super::found::Poll;
use super::names::Names;
use super::sample::{ServerSample, SlotSample};
use super::state::losses::Subscribers;
use super::state::standby::Standby;
use super::state::standby::sample::{StandbySample, is_distinct};
use super::state::subscription::sample::{SubscriptionSample, name_in};
use super::state::{Kind, Share, Slots};
use super::survey::survey;
use crate::polling::{InputStates, NameRule, Survey, unmatched};

/// The first release in which a standby's logical slots can be read.
const DECODES_ON_STANDBY: u32 = 160_000;

/// What is remembered of a standby before a poll.
struct KnownStandby {
    application: Option<String>,
    has_streamed_here: bool,
    is_inherited: bool,
    is_promoted: bool,
}

type Shares<'a> = BTreeMap<PipelineId, Share<'a>>;
type KnownStandbys = BTreeMap<String, KnownStandby>;

/// Gives each pipeline its share of a poll.
pub fn hand_out(poll: &Poll<'_>, states: &mut InputStates<'_, Slots>) -> Survey {
    let (names, cluster) = (Names::of(poll, states), Cluster::of(poll, states));
    let whole = poll.listing.zip(poll.replicas);
    let mut moving = whole.map(|(listing, it)| cluster::succeed(poll, listing, it, states)).unwrap_or_default();
    let known = known_standbys(states, &moving);
    let mut shares = assign(poll, &known, &names, &cluster, states);
    let has_rule = |kind, name: &str| match kind {
        Kind::Slot => owner(poll.input, &poll.input.slots, &[name]).is_some(),
        Kind::Standby => owner_of_standby(poll.input, name, None).is_some(),
        Kind::Subscription => owner(poll.input, &poll.input.subscriptions, &[name]).is_some(),
    };
    let survey = survey(poll, &shares, has_rule);
    let homes = homes_of_standbys(poll, &known, &names);
    // A standby that has left is remembered by its pipeline.
    for (pipeline, plain) in homes.values().filter(|_| whole.is_some()) {
        share_of(&mut shares, pipeline.clone(), plain);
    }
    keep_or_forget(poll, &names, &mut shares, states);
    if whole.is_some() {
        // A rule, or a name on another server, may have given a standby another pipeline.
        let pipelines: Vec<PipelineId> = states.pipelines().cloned().collect();
        for (pipeline, state) in pipelines.iter().zip(states.iter_mut()) {
            let stays = |name: &str| match homes.get(name) {
                Some((home, _)) => home == pipeline,
                None => shares.get(pipeline).is_some_and(|share| share.standbys.contains_key(name)),
            };
            moving.extend(state.take_standbys(|name, _| !stays(name)));
        }
    }
    states.retain(|pipeline| shares.contains_key(pipeline));
    let has_unwatched_standbys = has_unwatched_standbys(poll);
    for (pipeline, share) in shares {
        let needs_replicas = states.get(&pipeline).is_some_and(Slots::has_replicas)
            || !(share.standbys.is_empty() && share.subscriptions.is_empty());
        // A failed poll is never a missing slot.
        let Some(listing) = poll.listing.filter(|_| whole.is_some() || !needs_replicas) else {
            states.fail(&pipeline);
            continue;
        };
        let is_its = |name: &String| homes.get(name).is_some_and(|(home, _)| *home == pipeline);
        let arrivals: Vec<(String, Standby)> = moving.extract_if(.., |name, _| is_its(name)).collect();
        let subscribers = if poll.catalogs.is_empty() { Subscribers::new() } else { subscribers(&pipeline, states) };
        // The poll itself fails if there is no room for a pipeline.
        let _ = states.update(&pipeline, |slots, update| {
            if !arrivals.is_empty() {
                update.must_save();
            }
            arrivals.into_iter().for_each(|(name, standby)| slots.adopt_standby(name, standby));
            forget_what_has_moved(poll, &cluster, &pipeline, &share, slots);
            slots.add_members(&cluster.members);
            let server = ServerSample { has_unwatched_standbys, ..listing.server };
            slots.observe(poll.entry, server, &share, &cluster.streaming_elsewhere, update);
            slots.watch_wal(&listing.keeping, update);
            slots.inspect(poll.catalogs, &subscribers, update);
        });
    }
    if let Some((listing, replicas)) = whole {
        cluster::inform(poll, listing, replicas, states);
    }
    survey
}

/// The subscriptions of one pipeline, whichever entry polls them.
fn subscribers(pipeline: &PipelineId, states: &InputStates<'_, Slots>) -> Subscribers {
    let others =
        states.others().filter(|other| other.pipeline == pipeline).map(|other| (other.state, other.is_failing));
    let all = others.chain(states.get(pipeline).map(|own| (own, false)));
    all.flat_map(|(state, is_failing)| state.subscribers(is_failing)).collect()
}

pub fn watched_databases(poll: &Poll<'_>) -> Wanted {
    let input = poll.input;
    let slots = poll.listing.into_iter().flat_map(|listing| &listing.slots);
    let subscriptions = poll.replicas.into_iter().flat_map(|replicas| &replicas.subscriptions);
    let is_watched = |rules: &[NameRule], name: &str| owner(input, rules, &[name]).is_some();
    Wanted {
        of_slots: slots.filter(|it| is_watched(&input.slots, &it.name)).map(|it| it.database.clone()).collect(),
        of_subscriptions: (subscriptions.filter(|it| is_watched(&input.subscriptions, &it.name)))
            .map(|it| it.database.clone())
            .collect(),
    }
}

/// A slot or a subscription has not vanished if the primary now speaks for it, or if the rules or a name on another
/// server have taken it from this pipeline.
fn forget_what_has_moved(
    poll: &Poll<'_>,
    cluster: &Cluster,
    pipeline: &PipelineId,
    share: &Share<'_>,
    state: &mut Slots,
) {
    let (input, Some(listing)) = (poll.input, poll.listing) else { return };
    let plain = share.plain_name.as_ref().unwrap_or(pipeline);
    let is_disowned = |rules: &[NameRule], name: &str| owner(input, rules, &[name]).as_ref() != Some(plain);
    state.forget_slots(|name| {
        let is_here = share.slots.iter().any(|slot| slot.name == name) || share.missing.contains(&name);
        let is_elsewhere = match listing.server.is_standby {
            true => cluster.primary_slots.contains(name),
            false => listing.slots.iter().any(|slot| slot.name == name),
        };
        !is_here && (is_elsewhere || is_disowned(&input.slots, name))
    });
    state.forget_subscriptions(|name| {
        let is_here = share.subscriptions.keys().any(|key| name_in(key) == name);
        let is_elsewhere = match listing.server.is_standby {
            true => cluster.primary_pipelines.contains(pipeline),
            false => poll.replicas.is_some_and(|replicas| replicas.subscriptions.iter().any(|it| it.name == name)),
        };
        !is_here && (is_elsewhere || is_disowned(&input.subscriptions, name))
    });
}

fn known_standbys(states: &InputStates<'_, Slots>, inherited: &BTreeMap<String, Standby>) -> KnownStandbys {
    let own = states.pipelines().filter_map(|pipeline| states.get(pipeline)).flat_map(Slots::standbys);
    let known = |(name, standby): (&String, &Standby)| {
        let known = KnownStandby {
            application: standby.application.clone(),
            has_streamed_here: standby.has_streamed_here(),
            is_inherited: standby.is_inherited(),
            is_promoted: standby.is_promoted(),
        };
        (name.clone(), known)
    };
    own.chain(inherited).map(known).collect()
}

/// The pipeline of each standby that is remembered, and its plain name.
fn homes_of_standbys(
    poll: &Poll<'_>,
    known: &KnownStandbys,
    names: &Names<'_>,
) -> BTreeMap<String, (PipelineId, PipelineId)> {
    let rows = poll.replicas.map_or(&[][..], |replicas| &replicas.standbys);
    let connected = || rows.iter().filter(|row| row.connection.is_some());
    let is_new_on_slot =
        |row: &&StandbySample| row.slot.is_some() && known.get(&row.name()).is_none_or(|it| it.application.is_none());
    // One that has just been given a slot has not left, nor has one that follows a new primary by another name.
    let given_slots: BTreeSet<String> = connected().filter(is_new_on_slot).map(StandbySample::own_name).collect();
    let home = |(name, standby): (&String, &KnownStandby)| {
        let row = rows.iter().find(|row| row.name() == *name);
        let has_new_name = standby.is_inherited
            && standby.application.as_deref().is_some_and(is_distinct)
            && connected().any(|row| row.application == standby.application);
        if row.is_none() && (given_slots.contains(name) || has_new_name) {
            return None;
        }
        let application = row.and_then(|row| row.application.as_deref()).or(standby.application.as_deref());
        let plain = owner_of_standby(poll.input, name, application)?;
        Some((name.clone(), (names.pipeline(Kind::Standby, &plain), plain)))
    };
    known.iter().filter_map(home).collect()
}

/// Adds an empty share for each pipeline that this entry goes on remembering, although the poll holds nothing of it.
fn keep_or_forget(poll: &Poll<'_>, names: &Names<'_>, shares: &mut Shares<'_>, states: &InputStates<'_, Slots>) {
    let input = poll.input;
    for (pipeline, state) in states.pipelines().filter_map(|pipeline| Some((pipeline, states.get(pipeline)?))) {
        let plain = state.plain_name(pipeline);
        // A pipeline whose slot now belongs to another has been renamed, and has not lost it.
        let is_own = [&input.slots, &input.standbys, &input.subscriptions]
            .iter()
            .any(|rules| owner(input, rules, &[plain.name()]).as_ref() == Some(plain));
        let is_renamed = state.kinds().any(|kind| kind == Kind::Slot) && names.pipeline(Kind::Slot, plain) != *pipeline;
        let is_kept = match (poll.listing, poll.replicas) {
            // A server that is away is no outage of a pipeline that it has nothing of.
            (None, _) if !state.holds_anything() => {
                is_own && state.remembers_slots() && states.others().all(|other| other.pipeline != pipeline)
            }
            (_, None) if state.has_replicas() => true,
            _ => is_own && !is_renamed,
        };
        if is_kept {
            share_of(shares, pipeline.clone(), plain);
        }
    }
}

fn share_of<'s, 'a>(shares: &'s mut Shares<'a>, pipeline: PipelineId, plain: &PipelineId) -> &'s mut Share<'a> {
    let plain_name = (pipeline != *plain).then(|| plain.clone());
    shares.entry(pipeline).or_insert_with(|| Share { plain_name, ..Share::default() })
}

/// What the poll found, and what the rules promise and it did not find.
fn assign<'a>(
    poll: &Poll<'a>,
    known: &KnownStandbys,
    names: &Names<'_>,
    cluster: &Cluster,
    states: &InputStates<'_, Slots>,
) -> Shares<'a> {
    let input = poll.input;
    let is_standby = poll.listing.is_some_and(|listing| listing.server.is_standby);
    let has_streamed_here = |name: &str| known.get(name).is_some_and(|standby| standby.has_streamed_here);
    let standbys = poll.replicas.map_or(&[][..], |replicas| &replicas.standbys);
    // Patroni and CloudNativePG keep a copy of each member's slot on every standby, in case that is promoted.
    let is_in_use = |row: &&StandbySample| match is_standby && row.connection.is_none() {
        true => has_streamed_here(&row.name()) || is_spelled_out(input, &row.name()),
        false => row.is_in_use() || slot_rule_for(input, &row.name()).is_some(),
    };
    let mut plain = Shares::new();
    assign_slots(input, poll.listing.map_or(&[], |listing| &listing.slots), standbys, &mut plain);
    assign_standbys(input, &standbys.iter().filter(is_in_use).collect::<Vec<_>>(), known, &mut plain);
    assign_subscriptions(input, poll.replicas.map_or(&[], |replicas| &replicas.subscriptions), &mut plain);

    let mut shares = Shares::new();
    for (plain, Share { slots, missing, standbys, subscriptions, .. }) in plain {
        let received = subscriptions.values().find_map(|it| (*it)?.worker?.received);
        let (of_subscriptions, publisher) = names.of_subscription(&plain, received);
        let share = share_of(&mut shares, of_subscriptions, &plain);
        (share.subscriptions, share.publisher) = (subscriptions, publisher);
        let share = share_of(&mut shares, names.pipeline(Kind::Slot, &plain), &plain);
        (share.slots, share.missing) = (slots, missing);
        share_of(&mut shares, names.pipeline(Kind::Standby, &plain), &plain).standbys = standbys;
    }
    for (pipeline, share) in shares.iter_mut().filter(|_| is_standby || poll.listing.is_none()) {
        let state = states.get(pipeline);
        // It is too early to say that no primary speaks for it.
        let is_early = poll.is_first && is_standby && state.is_none();
        let is_copy = |slot: &&SlotSample| {
            let is_unreadable =
                input.slots.is_empty() && poll.listing.is_some_and(|it| it.version < DECODES_ON_STANDBY);
            let is_unread = !slot.active && !state.is_some_and(|state| state.has_served_as_standby(&slot.name));
            is_unreadable || is_unread && (is_early || cluster.primary_slots.contains(&slot.name))
        };
        share.slots.retain(|slot| !is_copy(slot));
        // What the rules promise is the primary's to keep.
        if is_early || cluster.primary_pipelines.contains(pipeline) {
            share.missing.clear();
            share.subscriptions.retain(|_, found| found.is_some());
            share.standbys.retain(|name, rows| {
                rows.iter().any(|row| row.connection.is_some()) || !rows.is_empty() && has_streamed_here(name)
            });
        }
    }
    shares.retain(|_, share| !share.is_empty());
    shares
}

fn assign_slots<'a>(
    input: &'a PostgresInput,
    slots: &'a [SlotSample],
    standbys: &[StandbySample],
    shares: &mut Shares<'a>,
) {
    for slot in slots.iter().filter(|slot| !slot.is_for_table_copy()) {
        if let Some(pipeline) = owner(input, &input.slots, &[&slot.name]) {
            shares.entry(pipeline).or_default().slots.push(slot);
        }
    }
    let physical = standbys.iter().filter_map(|it| it.slot.as_deref()).filter(|it| slot_rule_for(input, it).is_some());
    for (pipeline, name) in unmatched(&input.slots, slots.iter().map(|slot| slot.name.as_str()).chain(physical)) {
        shares.entry(pipeline).or_default().missing.push(name);
    }
}

fn assign_standbys<'a>(
    input: &PostgresInput,
    standbys: &[&'a StandbySample],
    known: &KnownStandbys,
    shares: &mut Shares<'a>,
) {
    for standby in standbys {
        let name = standby.name();
        let application = standby.application.as_deref().or(known.get(&name).and_then(|it| it.application.as_deref()));
        if let Some(pipeline) = owner_of_standby(input, &name, application) {
            shares.entry(pipeline).or_default().standbys.entry(name).or_default().push(standby);
        }
    }
    let present: Vec<String> =
        standbys.iter().flat_map(|it| [Some(it.name()), it.application.clone()]).flatten().collect();
    for (pipeline, pattern) in unmatched(&input.standbys, present.iter().map(String::as_str)) {
        // Those that it matched are expected back. Otherwise the rule itself stands for the one that is missing.
        // A glob promises that there is a standby, which the one that has been promoted no longer is.
        let is_its = |(name, standby): &(&String, &KnownStandby)| {
            owner_of_standby(input, name, standby.application.as_deref()).as_ref() == Some(&pipeline)
                && !present.contains(name)
                && (!standby.is_promoted || is_spelled_out(input, pattern))
        };
        let mut names: Vec<String> = known.iter().filter(is_its).map(|(name, _)| name.clone()).collect();
        let is_on_its_slot = shares
            .get(&pipeline)
            .is_some_and(|share| share.standbys.values().flatten().any(|it| it.connection.is_none()));
        names.extend((names.is_empty() && !is_on_its_slot).then(|| pattern.to_owned()));
        shares.entry(pipeline).or_default().standbys.extend(names.into_iter().map(|name| (name, Vec::new())));
    }
}

fn has_unwatched_standbys(poll: &Poll<'_>) -> bool {
    let is_unwatched = |row: &StandbySample| {
        row.connection.is_some() && owner_of_standby(poll.input, &row.name(), row.application.as_deref()).is_none()
    };
    poll.replicas.is_some_and(|replicas| replicas.standbys.iter().any(is_unwatched))
}

fn is_spelled_out(input: &PostgresInput, name: &str) -> bool {
    input.standbys.iter().chain(&input.slots).any(|rule| rule.name.is_literal() && rule.name.as_str() == name)
}

fn assign_subscriptions<'a>(input: &PostgresInput, subscriptions: &'a [SubscriptionSample], shares: &mut Shares<'a>) {
    for found in subscriptions {
        if let Some(pipeline) = owner(input, &input.subscriptions, &[&found.name]) {
            shares.entry(pipeline).or_default().subscriptions.insert(found.key(subscriptions), Some(found));
        }
    }
    for (pipeline, name) in unmatched(&input.subscriptions, subscriptions.iter().map(|it| it.name.as_str())) {
        shares.entry(pipeline).or_default().subscriptions.insert(name.to_owned(), None);
    }
}

/// A rule for slots takes in a physical one only by spelling out its name. Globs there are for logical ones.
fn slot_rule_for<'r>(input: &'r PostgresInput, name: &str) -> Option<&'r NameRule> {
    input.slots.iter().find(|rule| rule.name.is_literal() && rule.name.as_str() == name)
}

fn owner_of_standby(input: &PostgresInput, name: &str, application: Option<&str>) -> Option<PipelineId> {
    let names: Vec<&str> = [name].into_iter().chain(application).collect();
    // The rule that stood for a missing standby must not match itself.
    let is_pattern = input.standbys.iter().any(|rule| !rule.name.is_literal() && rule.name.as_str() == name);
    owner(input, &input.standbys, &names).or_else(|| slot_rule_for(input, name)?.promise()).filter(|_| !is_pattern)
}

/// The pipeline of what goes by `names`. By default it is called by the first, or by the one that a rule spells out.
fn owner(input: &PostgresInput, rules: &[NameRule], names: &[&str]) -> Option<PipelineId> {
    let Some(rule) = rules.iter().find(|rule| names.iter().any(|name| rule.name.matches(name))) else {
        return names.first().filter(|_| !input.has_rules())?.parse().ok();
    };
    rule.pipeline_of(names.first()?)
}
