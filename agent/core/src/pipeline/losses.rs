//! The signs of loss that a pipeline shows, and a person's word that they have been dealt with.

use super::Pipeline;
use crate::compare::view::RowVerdict;
use crate::incident::view::ROWS_DIFFER;
use crate::integrity::view::{Integrity, SignView};
use crate::ledger::Posting;
use crate::types::loss::{Loss, Sign};
use crate::types::name::StreamName;
use crate::types::time::Time;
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

    /// The code of each loss that it shows, with the latest moment at which that is known to have gone on.
    pub(super) fn losses(&self) -> Vec<(&'static str, Time)> {
        let past = self.past_signs.all();
        let last_noticed = past.last().map(|sign| (sign.loss, self.last_sign_at));
        let standing = self.assessments.signs().map(|sign| (sign.loss, self.clock));
        let signs = past.iter().map(|sign| (sign.loss, sign.since)).chain(last_noticed).chain(standing);
        let differing = self.assessments.comparisons().into_iter().filter(|it| it.verdict == RowVerdict::Differs);
        let of_rows = differing.filter_map(|it| it.since).max().map(|since| (ROWS_DIFFER, since));
        signs.map(|(loss, time)| (loss.as_str(), time)).chain(of_rows).collect()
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
