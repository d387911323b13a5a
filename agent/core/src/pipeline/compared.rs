//! What the comparison of a pipeline's rows asks of the pipeline, and tells it.

use super::polled::Update;
use crate::compare::view::Comparison;
use crate::freshness::delivery::Delivery;
use crate::freshness::objectives::Objectives;
use crate::types::time::Time;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Compared {
    pub tables: usize,
    pub bytes: usize,
}

impl Update<'_> {
    /// As of the last tick.
    pub fn delivery(&self) -> Delivery {
        let (pipeline, cx) = (&*self.pipeline, &self.context);
        let view = pipeline.view(cx.id, cx.settings, &Objectives::of(cx.id, &[]));
        let is_job = pipeline.system.commits_rarely() || pipeline.assessments.runs().is_some();
        Delivery::of(&view, pipeline.polled_proof.sees_both_legs, is_job)
    }

    /// Charges the pipeline for the tables that are compared, and for the memory of a pass.
    pub fn holds_comparisons(&mut self, tables: usize, bytes: usize) {
        self.pipeline.compared = Compared { tables, bytes };
    }

    pub fn compared(&mut self, comparison: &Comparison, end: Time) {
        self.context.place = xxhash_rust::xxh3::xxh3_64_with_seed(comparison.table.as_bytes(), end.nanos() as u64);
        self.pipeline.trace_alone(&mut self.context, |trace| trace.comparison(comparison, end));
        self.must_save = true;
    }

    /// Clears the signs of past losses whose subjects have matched in passes that began at `as_of` or later.
    pub fn disprove_losses(&mut self, as_of: Time, has_matched: impl Fn(&str) -> bool) {
        if as_of > self.pipeline.last_sign_at {
            self.must_save |= self.pipeline.past_signs.clear(|sign| has_matched(&sign.subject));
        }
    }
}
