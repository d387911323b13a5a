//! Postgres logical replication slots, and which pipeline each belongs to.

mod poller;

use std::collections::BTreeMap;

use lagline_core::{PipelineId, SlotPoll, SlotSample, Tracker};

pub use self::poller::{Poll, Poller};
use super::InputHealth;
use super::polling::POLLS_BELIEVED;
use crate::config::{PostgresInput, SlotRule};
use crate::util::terminal::Throttle;

/// Whether each server answered its last poll.
#[derive(Default)]
pub struct Servers {
    up: BTreeMap<String, bool>,
    warnings: Throttle,
}

impl Servers {
    /// Takes the servers that are polled from now on, and forgets the slots of others.
    pub fn configure(&mut self, names: &[String], tracker: &mut Tracker) {
        self.up.retain(|name, _| names.contains(name));
        tracker.retain_slots(|_, server| names.iter().any(|name| name == server));
    }

    pub fn observe(&mut self, poll: &Poll, tracker: &mut Tracker) {
        self.up.insert(poll.server.clone(), poll.found.is_some());
        let slots = poll.found.as_ref().map_or(&[][..], |(_, slots)| slots);
        let mut shares = assign(&poll.input, slots);
        // A pipeline whose slot now belongs to another has been renamed in the config, and has not lost it.
        tracker.retain_slots(|pipeline, server| {
            server != poll.server
                || shares.contains_key(pipeline)
                || owner(&poll.input, pipeline.name()).as_ref() == Some(pipeline)
        });
        for pipeline in tracker.pipelines_with_slots(&poll.server) {
            shares.entry(pipeline.clone()).or_default();
        }
        let valid_for = poll.input.interval.get() * POLLS_BELIEVED + poll.input.timeout.get();
        for (pipeline, Share { slots, missing }) in shares {
            let found = poll.found.as_ref().map(|(server, _)| (*server, slots));
            if let Err(problem) = tracker.observe_slots(
                &pipeline,
                &SlotPoll { server: &poll.server, time: poll.time, valid_for, found, missing },
            ) {
                self.warnings.warn(|| format!("{}: {pipeline} is left out: {problem}", poll.server));
            }
        }
    }

    pub fn health(&self) -> impl Iterator<Item = InputHealth> {
        self.up.iter().map(|(name, up)| InputHealth { name: name.clone(), up: *up, ..InputHealth::default() })
    }
}

/// One pipeline's part of a poll.
#[derive(Default)]
struct Share<'a> {
    slots: Vec<&'a SlotSample>,
    missing: Vec<&'a str>,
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
