//! How the limits on streams, pending checkpoints, operators and memory are shared between pipelines.

use std::collections::BTreeMap;

use super::holdings::Holdings;
use crate::ledger::Allowance;
use crate::types::name::PipelineId;
use crate::types::settings::Limits;

/// However much the others use, a pipeline may have this much.
const GUARANTEED: Usage = Usage { streams: 16, checkpoints: 256, operators: 64, bytes: 0 };
/// A pipeline that is held back for memory may still have this much.
const LAST_RESORT: Usage = Usage { streams: 1, operators: 0, ..GUARANTEED };
/// A pipeline of less than this is never held back for memory.
const SMALL_BYTES: usize = 64 << 10;

/// What counts against the limits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Usage {
    pub streams: usize,
    pub checkpoints: usize,
    pub operators: usize,
    pub bytes: usize,
}

/// What all pipelines use, and each namespace's.
#[derive(Debug, Default)]
pub(crate) struct Budget {
    all: Usage,
    by_namespace: BTreeMap<String, Usage>,
}

impl Budget {
    pub fn of<'p>(usage: impl Iterator<Item = (&'p PipelineId, Usage)>, logs: &Holdings) -> Budget {
        let mut budget = Budget::default();
        for (namespace, bytes) in logs.each() {
            budget.all.bytes += bytes;
            budget.by_namespace.extend(namespace.map(|name| (name.to_owned(), Usage { bytes, ..Usage::default() })));
        }
        usage.for_each(|(id, used)| budget.record(id, Usage::default(), used));
        budget
    }

    /// The most that a pipeline which now uses `own` may grow to.
    #[inline]
    pub fn allowance(&self, id: &PipelineId, own: Usage, limits: &Limits) -> Allowance {
        let namespace = id.namespace().map(|namespace| self.by_namespace.get(namespace).copied().unwrap_or_default());
        let is_full = is_held_back(own, self.all, limits.state_bytes)
            || namespace.is_some_and(|used| is_held_back(own, used, limits.state_bytes_per_namespace));
        let share = |part: fn(Usage) -> usize, overall: usize, per_namespace: usize| {
            let left = |limit: usize, used: Usage| {
                limit.saturating_sub(part(used).saturating_sub(part(own))).max(part(GUARANTEED).min(limit))
            };
            let share = left(overall, self.all).min(namespace.map_or(usize::MAX, |used| left(per_namespace, used)));
            if is_full { share.min(part(own).max(part(LAST_RESORT))) } else { share }
        };
        Allowance {
            streams: share(|usage| usage.streams, limits.streams, limits.streams_per_namespace),
            checkpoints: share(
                |usage| usage.checkpoints,
                limits.pending_checkpoints,
                limits.pending_checkpoints_per_namespace,
            ),
            operators: share(|usage| usage.operators, limits.operators, limits.operators_per_namespace),
            is_full,
        }
    }

    /// The memory that nothing has taken yet, of what this pipeline's namespace may use.
    pub fn spare_bytes(&self, id: &PipelineId, limits: &Limits) -> usize {
        let used = |namespace| self.by_namespace.get(namespace).map_or(0, |used| used.bytes);
        let of_namespace =
            id.namespace().map(|namespace| limits.state_bytes_per_namespace.saturating_sub(used(namespace)));
        limits.state_bytes.saturating_sub(self.all.bytes).min(of_namespace.unwrap_or(usize::MAX))
    }

    /// For how many events an allowance holds, so that one large post cannot run far past the limit on memory.
    #[inline]
    pub fn events_per_charge(&self, id: &PipelineId, limits: &Limits) -> u32 {
        let namespace = id.namespace().and_then(|namespace| self.by_namespace.get(namespace));
        let is_tight = self.all.bytes >= limits.state_bytes
            || namespace.is_some_and(|used| used.bytes >= limits.state_bytes_per_namespace);
        if is_tight { 1 } else { 256 }
    }

    #[inline]
    pub fn record(&mut self, id: &PipelineId, before: Usage, after: Usage) {
        if before == after {
            return;
        }
        let namespace = id.namespace().map(|namespace| self.by_namespace.entry(namespace.to_owned()).or_default());
        for used in namespace.into_iter().chain([&mut self.all]) {
            used.streams = (used.streams + after.streams).saturating_sub(before.streams);
            used.checkpoints = (used.checkpoints + after.checkpoints).saturating_sub(before.checkpoints);
            used.operators = (used.operators + after.operators).saturating_sub(before.operators);
            used.bytes = (used.bytes + after.bytes).saturating_sub(before.bytes);
        }
    }
}

/// The large pipelines stop at the limit. The others have an eighth more, so that one flood does not harm them.
fn is_held_back(own: Usage, all: Usage, limit: usize) -> bool {
    let reserve = if own.bytes >= limit / 16 { 0 } else { limit / 8 };
    own.bytes >= SMALL_BYTES && all.bytes >= limit.saturating_add(reserve)
}

#[test]
fn large_pipelines_are_held_back_first_and_small_ones_never() {
    let of = |kib: usize| Usage { bytes: kib << 10, ..Usage::default() };
    let held = |all| [30, 500, 9000].map(|own| is_held_back(of(own), of(all), 16_000 << 10));
    assert_eq!([15_999, 16_000, 18_000].map(held), [[false; 3], [false, false, true], [false, true, true]]);
}
