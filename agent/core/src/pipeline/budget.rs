//! How the limits on streams, pending checkpoints and operators are shared between pipelines.

use std::collections::BTreeMap;

use crate::ledger::Allowance;
use crate::types::name::PipelineId;
use crate::types::settings::Limits;

/// However much the others use, a pipeline may have this much.
const GUARANTEED: Allowance = Allowance { streams: 16, checkpoints: 256, operators: 64 };

/// What all pipelines use, and each namespace's.
#[derive(Debug, Default)]
pub(crate) struct Budget {
    all: Allowance,
    by_namespace: BTreeMap<String, Allowance>,
}

impl Budget {
    pub fn of<'p>(usage: impl Iterator<Item = (&'p PipelineId, Allowance)>) -> Budget {
        let mut budget = Budget::default();
        usage.for_each(|(id, used)| budget.record(id, Allowance::default(), used));
        budget
    }

    /// The most that a pipeline which now uses `own` may grow to.
    #[inline]
    pub fn allowance(&self, id: &PipelineId, own: Allowance, limits: &Limits) -> Allowance {
        let namespace = id.namespace().map(|namespace| self.by_namespace.get(namespace).copied().unwrap_or_default());
        let share = |part: fn(Allowance) -> usize, overall: usize, per_namespace: usize| {
            let left = |limit: usize, used: Allowance| {
                limit.saturating_sub(part(used).saturating_sub(part(own))).max(part(GUARANTEED).min(limit))
            };
            left(overall, self.all).min(namespace.map_or(usize::MAX, |used| left(per_namespace, used)))
        };
        Allowance {
            streams: share(|usage| usage.streams, limits.streams, limits.streams_per_namespace),
            checkpoints: share(
                |usage| usage.checkpoints,
                limits.pending_checkpoints,
                limits.pending_checkpoints_per_namespace,
            ),
            operators: share(|usage| usage.operators, limits.operators, limits.operators_per_namespace),
        }
    }

    #[inline]
    pub fn record(&mut self, id: &PipelineId, before: Allowance, after: Allowance) {
        if before == after {
            return;
        }
        let namespace = id.namespace().map(|namespace| self.by_namespace.entry(namespace.to_owned()).or_default());
        for used in namespace.into_iter().chain([&mut self.all]) {
            used.streams = (used.streams + after.streams).saturating_sub(before.streams);
            used.checkpoints = (used.checkpoints + after.checkpoints).saturating_sub(before.checkpoints);
            used.operators = (used.operators + after.operators).saturating_sub(before.operators);
        }
    }
}
