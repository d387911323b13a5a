//! Which pipeline each slot, standby and subscription belongs to.

use std::collections::BTreeMap;

use lagline_core::{PipelineId, Problem};

use super::config::PostgresInput;
use super::poll::SlotListing;
use super::state::standby::sample::StandbySample;
use super::state::subscription::sample::SubscriptionSample;
use super::state::{Share, Slots};
use crate::polling::{InputStates, NameRule, unmatched};

/// What a poll found, besides the logical slots.
#[derive(Default)]
pub struct Replicas {
    pub standbys: Vec<StandbySample>,
    pub subscriptions: Vec<SubscriptionSample>,
}

type Shares<'a> = BTreeMap<PipelineId, Share<'a>>;

/// Gives each pipeline its share of a poll. A part that failed is `None`. Returns those that there is no room for.
pub fn hand_out(
    input: &PostgresInput,
    server: &str,
    (listing, replicas): (Option<&SlotListing>, Option<&Replicas>),
    states: &mut InputStates<'_, Slots>,
) -> Vec<(PipelineId, Problem)> {
    let known = states.pipelines().filter_map(|pipeline| states.get(pipeline)).flat_map(Slots::standby_names);
    let applications: BTreeMap<String, Option<String>> =
        known.map(|(name, application)| (name.to_owned(), application.map(str::to_owned))).collect();
    let standbys = replicas.map_or(&[][..], |replicas| &replicas.standbys);
    let is_new_on_slot = |it: &&StandbySample| {
        it.slot.is_some() && it.connection.is_some() && applications.get(&it.name()).is_none_or(Option::is_none)
    };
    // One that has just been given a slot has not left.
    let renamed: Vec<String> = standbys.iter().filter(is_new_on_slot).map(StandbySample::own_name).collect();
    let owner_of_known = |name: &str| owner_of_standby(input, name, applications.get(name)?.as_deref());
    let mut shares = Shares::new();
    let none = Replicas::default();
    assign_slots(input, listing, replicas.unwrap_or(&none), &mut shares);
    assign_standbys(input, &replicas.unwrap_or(&none).standbys, &applications, &mut shares);
    assign_subscriptions(input, &replicas.unwrap_or(&none).subscriptions, &mut shares);
    // A standby that has left is remembered by its pipeline, and a failed poll says nothing of what is there.
    for pipeline in applications.keys().filter_map(|name| owner_of_known(name)) {
        shares.entry(pipeline).or_default();
    }
    let has_replicas =
        |pipeline: &PipelineId, states: &InputStates<'_, Slots>| states.get(pipeline).is_some_and(Slots::has_replicas);
    for pipeline in states.pipelines() {
        // A pipeline whose slot now belongs to another has been renamed in the config, and has not lost it.
        let is_own = [&input.slots, &input.standbys, &input.subscriptions]
            .iter()
            .any(|rules| owner(input, rules, &[pipeline.name()]).as_ref() == Some(pipeline));
        if is_own || replicas.is_none() && has_replicas(pipeline, states) {
            shares.entry(pipeline.clone()).or_default();
        }
    }
    states.retain(|pipeline| shares.contains_key(pipeline));
    let mut refused = Vec::new();
    for (pipeline, share) in shares {
        let needs_replicas =
            has_replicas(&pipeline, states) || !share.standbys.is_empty() || !share.subscriptions.is_empty();
        // A failed poll is never a missing slot.
        let Some(listing) = listing.filter(|_| replicas.is_some() || !needs_replicas) else {
            states.fail(&pipeline);
            continue;
        };
        let observed = states.update(&pipeline, |slots, update| {
            slots.retain_standbys(|name| {
                share.standbys.contains_key(name)
                    || owner_of_known(name).as_ref() == Some(&pipeline) && !renamed.iter().any(|old| old == name)
            });
            slots.observe(server, listing.server, &share, update);
        });
        refused.extend(observed.err().map(|problem| (pipeline, problem)));
    }
    refused
}

fn assign_slots<'a>(
    input: &'a PostgresInput,
    listing: Option<&'a SlotListing>,
    replicas: &Replicas,
    shares: &mut Shares<'a>,
) {
    let slots = listing.map_or(&[][..], |listing| &listing.slots);
    // A subscription makes a slot like this for each table's first copy, and drops it again.
    for slot in slots.iter().filter(|slot| !(slot.name.starts_with("pg_") && slot.name.contains("_sync_"))) {
        if let Some(pipeline) = owner(input, &input.slots, &[&slot.name]) {
            shares.entry(pipeline).or_default().slots.push(slot);
        }
    }
    let physical = replicas
        .standbys
        .iter()
        .filter_map(|it| it.slot.as_deref())
        .filter(|name| slot_rule_for(input, name).is_some());
    for (pipeline, name) in unmatched(&input.slots, slots.iter().map(|slot| slot.name.as_str()).chain(physical)) {
        shares.entry(pipeline).or_default().missing.push(name);
    }
}

fn assign_standbys<'a>(
    input: &PostgresInput,
    standbys: &'a [StandbySample],
    applications: &BTreeMap<String, Option<String>>,
    shares: &mut Shares<'a>,
) {
    let standbys = || standbys.iter().filter(|it| it.is_in_use() || slot_rule_for(input, &it.name()).is_some());
    for standby in standbys() {
        let name = standby.name();
        let application = standby.application.as_deref().or(applications.get(&name).and_then(Option::as_deref));
        if let Some(pipeline) = owner_of_standby(input, &name, application) {
            shares.entry(pipeline).or_default().standbys.entry(name).or_default().push(standby);
        }
    }
    let present: Vec<String> = standbys().flat_map(|it| [Some(it.name()), it.application.clone()]).flatten().collect();
    for (pipeline, pattern) in unmatched(&input.standbys, present.iter().map(String::as_str)) {
        // Those that it matched are expected back. Otherwise the rule itself stands for the one that is missing.
        let is_its = |(name, application): &(&String, &Option<String>)| {
            owner_of_standby(input, name, application.as_deref()).as_ref() == Some(&pipeline) && !present.contains(name)
        };
        let mut names: Vec<String> = applications.iter().filter(is_its).map(|(name, _)| name.clone()).collect();
        let is_on_its_slot = shares
            .get(&pipeline)
            .is_some_and(|share| share.standbys.values().flatten().any(|it| it.connection.is_none()));
        names.extend((names.is_empty() && !is_on_its_slot).then(|| pattern.to_owned()));
        shares.entry(pipeline).or_default().standbys.extend(names.into_iter().map(|name| (name, Vec::new())));
    }
}

fn assign_subscriptions<'a>(input: &PostgresInput, subscriptions: &'a [SubscriptionSample], shares: &mut Shares<'a>) {
    for found in subscriptions {
        if let Some(pipeline) = owner(input, &input.subscriptions, &[&found.name]) {
            let is_shared = subscriptions.iter().filter(|other| other.name == found.name).count() > 1;
            let name = if is_shared { format!("{} in {}", found.name, found.database) } else { found.name.clone() };
            shares.entry(pipeline).or_default().subscriptions.insert(name, Some(found));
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
