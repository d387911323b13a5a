//! What batches and spans add to a pipeline's phases, and to the evidence for its verdict.

use std::time::Duration;

use super::{Context, Pipeline, TOLERATED_SKEW};
use crate::diagnose::bottleneck::Sample;
use crate::types::event::{Backlog, Batch, Timing};
use crate::types::settings::Tracing;
use crate::types::time::Time;
use crate::types::work::{Effort, Work, phase_of};

impl Pipeline {
    pub(super) fn batch(&mut self, batch: &Batch<'_>, run: Option<&str>, cx: &mut Context<'_>) {
        let now = cx.origin.time;
        let add = |total: &mut Option<u64>, more: Option<u64>| {
            *total = more.map_or(*total, |more| Some(total.unwrap_or(0).saturating_add(more)));
        };
        add(&mut self.batches.count, Some(1));
        add(&mut self.batches.changes, batch.count);
        add(&mut self.batches.bytes, batch.bytes);
        self.data_moved(batch.count.unwrap_or(1), now);
        // Where commits are shown apart, or may be, a batch is only work that was done.
        if batch.count != Some(0) && !self.ledger.sees_emissions && !self.system.commits_rarely() {
            self.life.progress(now);
        }
        let mut effort = Effort::default();
        for (phase, time) in &batch.phases {
            self.phases.observe(phase, *time, cx.allowance.is_full);
            effort.spend(Work::of(phase), *time);
        }
        let lag = match batch.backlog {
            Backlog::Lag(lag) => lag,
            Backlog::Certain => None,
            Backlog::Unstated => self.lag_of_work(now, &effort),
        };
        self.lag.since_batch = None;
        if batch.partial {
            self.window.at(now, cx.settings.verdict_window).partial += 1;
            effort.limit_waiting(Duration::ZERO);
            self.busy.add(&effort);
        } else if !batch.phases.is_empty() {
            let backlogged = batch.backlog == Backlog::Certain;
            let empty = batch.count == Some(0) && !backlogged;
            let sample =
                Sample { effort, empty, lag, backlogged, storage_untimed: batch.storage_untimed, is_batch: true };
            self.weigh(sample, cx);
        }
        self.trace_work(cx, run, 1 + batch.phases.len(), Some(effort.busy()), |trace| {
            trace.batch(batch, now, lag, run)
        });
    }

    pub(super) fn span(&mut self, timing: &Timing<'_>, run: Option<&str>, cx: &mut Context<'_>) {
        let now = cx.origin.time;
        let (own, tree) = self.nesting.add(timing, now, cx.settings.tracing != Tracing::Off && !cx.allowance.is_full);
        self.nesting.keep_within(cx.allowance.is_full);
        self.phases.observe(phase_of(&timing.name), own, cx.allowance.is_full);
        let Some(tree) = tree else { return };
        let effort = tree.effort;
        let lag = self.lag_of_work(now, &effort);
        let sample = Sample { effort, empty: false, lag, backlogged: false, storage_untimed: false, is_batch: false };
        self.weigh(sample, cx);
        self.trace_work(cx, run, tree.spans.len(), Some(effort.busy()), |trace| trace.tree(tree.spans));
    }

    /// The verdict, an incident and the chart all count the same time.
    #[inline]
    fn weigh(&mut self, sample: Sample, cx: &Context<'_>) {
        let sample = sample.without_idle_time();
        self.window.at(cx.origin.time, cx.settings.verdict_window).add(sample);
        self.incidents.weigh(sample);
        if !sample.empty {
            self.busy.add(&sample.effort);
            if self.can_freeze(sample.effort.busy()) {
                self.spells.work(&sample.effort, sample.storage_untimed, cx.origin.time);
            }
        }
    }

    /// The lag that goes with work which has just ended: the worst that was seen during it, or else the present one.
    fn lag_of_work(&mut self, now: Time, effort: &Effort) -> Option<Duration> {
        let during = self.lag.since_batch.take().filter(|(_, at)| now.elapsed(*at) <= effort.busy() + TOLERATED_SKEW);
        during.map(|(lag, _)| lag).or_else(|| self.read_lag(now, self.pending()).lag)
    }
}
