//! Which pipeline each slot belongs to.

use std::collections::BTreeMap;

use lagline_core::{PipelineId, Problem};

use super::config::{PostgresInput, SlotRule};
use super::poll::SlotListing;
use super::sample::SlotSample;
use super::state::{Share, Slots};
use crate::polling::InputStates;

/// Gives each pipeline its share of a poll, which is `None` if it failed. Returns those that there is no room for.
pub fn hand_out(
    input: &PostgresInput,
    server: &str,
    found: Option<&SlotListing>,
    states: &mut InputStates<'_, Slots>,
) -> Vec<(PipelineId, Problem)> {
    let mut shares = assign(input, found.map_or(&[], |found| &found.slots));
    // A pipeline whose slot now belongs to another has been renamed in the config, and has not lost it.
    states.retain(|pipeline| shares.contains_key(pipeline) || owner(input, pipeline.name()).as_ref() == Some(pipeline));
    for pipeline in states.pipelines() {
        shares.entry(pipeline.clone()).or_default();
    }
    let mut refused = Vec::new();
    for (pipeline, share) in shares {
        // A failed poll is never a missing slot.
        let Some(found) = found else {
            states.fail(&pipeline);
            continue;
        };
        if let Err(problem) =
            states.update(&pipeline, |slots, update| slots.observe(server, found.server, &share, update))
        {
            refused.push((pipeline, problem));
        }
    }
    refused
}

fn assign<'a>(input: &'a PostgresInput, slots: &'a [SlotSample]) -> BTreeMap<PipelineId, Share<'a>> {
    let mut shares: BTreeMap<PipelineId, Share<'a>> = BTreeMap::new();
    for slot in slots {
        if let Some(pipeline) = owner(input, &slot.name) {
            shares.entry(pipeline).or_default().slots.push(slot);
        }
    }
    for SlotRule { slot, pipeline } in
        input.slots.iter().filter(|rule| !slots.iter().any(|slot| rule.slot.matches(&slot.name)))
    {
        let by_name = || slot.as_str().parse().ok().filter(|_| slot.is_literal());
        if let Some(pipeline) = pipeline.as_deref().cloned().or_else(by_name) {
            shares.entry(pipeline).or_default().missing.push(slot.as_str());
        }
    }
    shares
}

fn owner(input: &PostgresInput, slot: &str) -> Option<PipelineId> {
    // A subscription makes a slot like this for each table's first copy, and drops it again.
    let is_table_sync = slot.starts_with("pg_") && slot.contains("_sync_");
    let rule = input.slots.iter().find(|rule| rule.slot.matches(slot));
    if is_table_sync || rule.is_none() && !input.slots.is_empty() {
        return None;
    }
    rule.and_then(|rule| rule.pipeline.as_deref().cloned()).or_else(|| slot.parse().ok())
}
