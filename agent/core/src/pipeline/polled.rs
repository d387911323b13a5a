//! How a poll, and a dataflow's report, change a pipeline.

use std::time::Duration;

use super::{Context, Pipeline};
use crate::dataflow::Intake;
use crate::ledger::Posting;
use crate::trace::KeptSpan;
use crate::types::event::{Batch, Fate};
use crate::types::loss::Sign;
use crate::types::settings::Expectations;
use crate::types::system::System;
use crate::types::time::Time;
use crate::types::work::Work;
use crate::types::worker::WorkerReport;

/// The circumstances of one poll.
#[derive(Clone, Copy, Debug)]
pub struct PollMoment {
    pub system: System,
    /// `None` for saved input.
    pub now: Option<Time>,
    /// A moment from before anything was asked.
    pub began: Time,
    /// The poll before it failed or is long ago, so what is new may not be recent.
    pub after_gap: bool,
}

/// Tells a pipeline what a poll found, besides what the poller keeps in its own state.
pub struct Update<'a> {
    pub moment: PollMoment,
    /// Of the memory budget.
    pub spare_bytes: usize,
    pub(crate) pipeline: &'a mut Pipeline,
    pub(crate) context: Context<'a>,
    pub(crate) must_save: bool,
    pub(crate) is_heard: bool,
}

/// One piece of work that has ended, with its self times.
#[derive(Debug)]
pub struct Operation {
    /// Makes its spans' ids, so it must be the same at each reading.
    pub id: u64,
    pub name: String,
    pub end: Option<Time>,
    pub phases: Vec<(&'static str, Duration)>,
}

impl Update<'_> {
    pub fn committed(&mut self, at: Time) {
        self.pipeline.life.commits.beat(at);
    }

    /// An operation that wrote changes. Its phases may not be all that it took, so they give no verdict.
    pub fn batch(&mut self, operation: &Operation, changes: u64, bytes: u64) {
        self.place(operation);
        let batch = Batch {
            count: Some(changes),
            bytes: Some(bytes),
            phases: operation.phases.iter().map(|(phase, time)| ((*phase).into(), *time)).collect(),
            partial: true,
            ..Batch::default()
        };
        self.pipeline.batch(&batch, Some(&operation.name), &mut self.context);
    }

    /// An operation that wrote no changes, such as a clean-up.
    pub fn upkeep(&mut self, operation: &Operation) {
        self.place(operation);
        for &(phase, duration) in &operation.phases {
            self.phase(phase, duration);
            let end = self.context.origin.time;
            let span = KeptSpan { name: phase.to_owned(), id: None, parent: None, end, duration, own: duration };
            self.pipeline.trace_work(&mut self.context, None, 1, Some(duration), |trace| trace.tree(vec![span]));
        }
    }

    /// Time that was spent at no single moment, and so makes no span.
    pub fn phase(&mut self, phase: &str, time: Duration) {
        self.pipeline.phases.observe(phase, time, self.context.allowance.is_full);
        self.pipeline.busy.spend(Work::of(phase), time);
    }

    pub fn workers(&mut self, report: &WorkerReport) {
        self.pipeline.dataflows.get_or_insert_default().take(report, intake(&self.context));
    }

    /// How many streams the poller may keep apart for this pipeline.
    pub fn stream_allowance(&self) -> usize {
        self.context.allowance.streams
    }

    pub fn stream_retention(&self) -> Option<Duration> {
        self.context.settings.retention
    }

    pub fn holds_streams(&mut self, count: usize) {
        self.pipeline.polled_streams = count;
    }

    /// As of the last tick.
    pub fn expectations(&self) -> &Expectations {
        &self.pipeline.expectations
    }

    pub fn keeps_error_text(&self) -> bool {
        self.context.settings.error_text
    }

    /// For a loss that has happened. It is kept until somebody acknowledges it, or a later comparison passes.
    pub fn suspect(&mut self, sign: Sign) {
        self.pipeline.past_signs.note(sign, self.context.allowance.is_full);
        self.pipeline.last_sign_at = self.pipeline.last_sign_at.max(self.moment.now.unwrap_or_default());
        self.must_save = true;
    }

    /// No later poll could show this again, or a restart that forgot it would show a counter falling.
    pub fn must_save(&mut self) {
        self.must_save = true;
    }

    /// The poll held nothing of this pipeline, and does not put off its retirement.
    pub fn found_nothing(&mut self) {
        self.is_heard = false;
    }

    fn place(&mut self, operation: &Operation) {
        self.context.place = operation.id;
        self.context.origin.time = operation.end.unwrap_or_default();
    }
}

impl Pipeline {
    pub(super) fn worker_report(&mut self, report: &WorkerReport, at: Posting<'_>, cx: &mut Context<'_>) {
        let dataflows = self.dataflows.get_or_insert_default();
        let moved = dataflows.take(report, intake(cx));
        let has_workers = dataflows.has_workers();
        let outcome = report.status.and_then(|last| dataflows.take_outcome(last));
        self.data_moved(moved.into(), cx.origin.time);
        self.life.streams |= report.interval_ms.is_some();
        self.runs.resting &= !has_workers;
        if let Some(outcome) = outcome {
            self.end(at, outcome, Fate::Abandoned, cx);
        }
    }
}

fn intake(cx: &Context<'_>) -> Intake {
    Intake { now: cx.origin.time, allowance: cx.allowance.operators, keeps_ended: cx.arrival.is_none() }
}

/// How far a counter has risen, if it starts again from zero whenever its process does.
pub fn rise(before: u64, now: u64) -> u64 {
    now.checked_sub(before).unwrap_or(now)
}
