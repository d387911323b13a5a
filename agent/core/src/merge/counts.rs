//! The agents' counts add up, unless two of them have read one log.

use std::collections::BTreeMap;

use super::{Witness, fresh};
use crate::ledger::trails;
use crate::types::finding::{Finding, FindingCode};
use crate::types::lists::keep_last;
use crate::view::{Bytes, PipelineView, Records, Runs, StreamView};

/// `view` begins as a copy of the witness at `lead`.
pub(super) fn add_up(view: &mut PipelineView, witnesses: &[Witness<'_>], lead: usize) {
    let others = || witnesses.iter().enumerate().filter(|(index, _)| *index != lead).map(|(_, other)| other.view);
    for other in others() {
        add_records(&mut view.records, other.records);
        add_bytes(&mut view.bytes, other.bytes);
        let (own, theirs) = (&mut view.checkpoints, other.checkpoints);
        add(&mut own.emitted, theirs.emitted);
        add(&mut own.committed, theirs.committed);
        add(&mut own.abandoned, theirs.abandoned);
        add(&mut own.evicted, theirs.evicted);
        add(&mut own.unknown, theirs.unknown);
        add(&mut own.ambiguous, theirs.ambiguous);
        add(&mut own.repeated, theirs.repeated);
        add(&mut view.batches.count, other.batches.count);
        add(&mut view.batches.changes, other.batches.changes);
        add(&mut view.batches.bytes, other.batches.bytes);
        add(&mut view.write_retries, other.write_retries);
        add_each(&mut view.errors, &other.errors);
        view.lines = view.lines.saturating_add(other.lines);
        for (phase, seconds) in &other.phase_seconds {
            *view.phase_seconds.entry(phase.clone()).or_default() += seconds;
        }
        if let Some(theirs) = &other.runs {
            add_runs(view.runs.get_or_insert_default(), theirs, other.departed);
        }
    }
    if witnesses.len() > 1 {
        view.streams = streams(witnesses.iter().flat_map(|witness| &witness.view.streams));
        // Peers do not send theirs.
        view.phase_histograms.clear();
    }
    // What an agent has counted since it last answered is missing.
    if witnesses.iter().any(|it| it.is_stale && !it.view.departed && it.view.records.committed.is_some()) {
        view.doubt_counts(unheard_peer());
    }
    let may_be_one = |one: &Witness<'_>, other: &Witness<'_>| {
        one.view.trails.iter().any(|trail| other.view.trails.iter().any(|theirs| trail.may_be(theirs)))
    };
    if witnesses.iter().enumerate().any(|(index, one)| witnesses[..index].iter().any(|other| may_be_one(one, other))) {
        view.doubt_counts(Finding::new(FindingCode::MayBeDoubled, "ledger", trails::DOUBT));
    }
}

pub(super) fn unheard_peer() -> Finding {
    let message = "An agent of the cluster does not answer, and what it has counted may be missing here.";
    Finding::new(FindingCode::PeerUnheard, "cluster", message)
}

fn add(sum: &mut Option<u64>, more: Option<u64>) {
    *sum = sum.iter().copied().chain(more).reduce(u64::saturating_add);
}

fn add_each(sums: &mut BTreeMap<String, u64>, more: &BTreeMap<String, u64>) {
    for (key, count) in more {
        let sum = sums.entry(key.clone()).or_default();
        *sum = sum.saturating_add(*count);
    }
}

fn add_bytes(sum: &mut Bytes, more: Bytes) {
    add(&mut sum.emitted, more.emitted);
    add(&mut sum.committed, more.committed);
}

fn add_records(sum: &mut Records, more: Records) {
    let at_most = |it: Records| match (it.emitted.or(it.committed), it.exact) {
        (None, _) => Some(0),
        (_, Some(true)) => it.committed,
        _ => it.committed_at_most,
    };
    if more.emitted.or(more.committed).is_none() {
        return;
    }
    if sum.emitted.or(sum.committed).is_none() {
        return *sum = more;
    }
    sum.committed_at_most = at_most(*sum).zip(at_most(more)).map(|(a, b)| a.saturating_add(b));
    sum.exact = sum.exact.or(more.exact).map(|_| sum.exact == Some(true) && more.exact == Some(true));
    add(&mut sum.emitted, more.emitted);
    add(&mut sum.committed, more.committed);
    add(&mut sum.pending, more.pending);
    add(&mut sum.dropped, more.dropped);
    add(&mut sum.abandoned, more.abandoned);
}

fn streams<'a>(all: impl Iterator<Item = &'a StreamView>) -> Vec<StreamView> {
    let mut sums: BTreeMap<(&Option<String>, &String), StreamView> = BTreeMap::new();
    for stream in all {
        let join = |sum: &mut StreamView| {
            add_records(&mut sum.records, stream.records);
            add_bytes(&mut sum.bytes, stream.bytes);
            add_each(&mut sum.dropped_by_reason, &stream.dropped_by_reason);
            sum.changed = sum.changed.saturating_add(stream.changed);
            fresh::join_stream(sum, stream);
        };
        sums.entry((&stream.namespace, &stream.name)).and_modify(join).or_insert_with(|| stream.clone());
    }
    sums.into_values().collect()
}

fn add_runs(sum: &mut Runs, more: &Runs, has_departed: bool) {
    sum.completed = sum.completed.saturating_add(more.completed);
    sum.failed = sum.failed.saturating_add(more.failed);
    sum.cancelled = sum.cancelled.saturating_add(more.cancelled);
    sum.last_success = sum.last_success.max(more.last_success);
    sum.current = sum.current.take().or_else(|| more.current.clone().filter(|_| !has_departed));
    sum.last = sum.last.take().into_iter().chain(more.last.clone()).max_by_key(|run| run.end);
    sum.recent.extend(more.recent.iter().cloned());
    sum.recent.sort_by_key(|run| run.end);
    keep_last(&mut sum.recent, Runs::RECENT);
}
