//! The signs of loss that a pipeline shows, and a person's word that they have been dealt with.

use super::Pipeline;
use crate::integrity::view::{Integrity, SignView};
use crate::ledger::Posting;
use crate::types::loss::{Loss, Sign};
use crate::types::name::StreamName;
use crate::view::{Comparison, PipelineView};

impl Pipeline {
    #[cold]
    pub(super) fn suspect(&mut self, loss: Loss, stream: &StreamName<'_>, records: Option<u64>, at: Posting<'_>) {
        if records != Some(0) {
            let sign = Sign { records, ..Sign::new(loss, &stream.to_string(), at.origin.time) };
            self.past_signs.note(sign, at.allowance.is_full);
            self.last_sign_at = self.last_sign_at.max(at.origin.time);
        }
    }

    pub(super) fn integrity(&self, comparisons: &[Comparison]) -> Integrity {
        let past = self.past_signs.all().iter().map(|sign| SignView::of(sign, false));
        Integrity::of(past.chain(self.assessments.signs().map(|sign| SignView::of(sign, true))).collect(), comparisons)
    }

    /// Clears the signs of past losses, and stops expecting the streams that runs have left out. `view` is its own.
    /// Returns how many of both there were.
    pub fn acknowledge(&mut self, view: &PipelineView) -> usize {
        let missed = view.streams.iter().filter_map(|stream| stream.coverage).filter(|it| it.is_left_out());
        let ends: Vec<_> = missed.filter_map(|coverage| coverage.last_run_end).collect();
        self.excused_through = ends.iter().copied().fold(self.excused_through, Ord::max);
        std::mem::take(&mut self.past_signs).all().len() + ends.len()
    }
}
