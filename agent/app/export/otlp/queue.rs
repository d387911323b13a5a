//! Spans that wait for the collector. Adding to the queue never waits, and every span's fate is counted.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use lagline_core::trace::{Outbox, Trace};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

/// Makes a request of about 200 kB, far under what collectors accept.
const BATCH_SPANS: usize = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SpanCounts {
    pub exported: u64,
    /// Left out by the cap on spans per second.
    pub capped: u64,
    /// Pushed out of a full queue.
    pub shed: u64,
    /// Refused by the collector.
    pub rejected: u64,
    /// Their input gave no time of day.
    pub untimed: u64,
    /// Not yet settled, those being sent included.
    pub queued: u64,
}

#[derive(Default)]
struct QueueState {
    traces: VecDeque<Trace>,
    waiting: usize,
    capacity: usize,
    /// The batch that is being sent, in case its sender is replaced.
    unsettled: Vec<Trace>,
    counts: SpanCounts,
    closed: bool,
}

pub struct SpanQueue {
    state: Mutex<QueueState>,
    /// A full batch waits, or the queue has closed.
    pub(super) urgent: Notify,
}

impl SpanQueue {
    pub fn new(capacity: usize) -> SpanQueue {
        SpanQueue { state: Mutex::new(QueueState { capacity, ..QueueState::default() }), urgent: Notify::new() }
    }

    fn state(&self) -> MutexGuard<'_, QueueState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// When the queue is full the oldest go, since whoever is paged looks at the newest.
    pub fn offer(&self, outbox: Outbox) {
        let mut state = self.state();
        state.counts.capped += outbox.capped;
        for trace in outbox.traces {
            let spans = trace.spans.len();
            if trace.spans.iter().any(|span| span.end.wall().is_none()) {
                state.counts.untimed += spans as u64;
                continue;
            }
            state.traces.push_back(trace);
            state.waiting += spans;
            state.counts.queued += spans as u64;
            while state.waiting > state.capacity {
                let shed = state.traces.pop_front().map_or(0, |oldest| oldest.spans.len());
                state.waiting -= shed;
                state.counts.queued -= shed as u64;
                state.counts.shed += shed as u64;
            }
        }
        if state.waiting >= BATCH_SPANS.min(state.capacity / 2 + 1) {
            self.urgent.notify_one();
        }
    }

    /// The oldest traces, and how many spans they hold.
    pub(super) fn take_batch(&self) -> (Vec<Trace>, u64) {
        let mut state = self.state();
        let mut batch = Vec::new();
        let mut spans = 0;
        while let Some(trace) = state.traces.pop_front_if(|_| spans < BATCH_SPANS) {
            spans += trace.spans.len();
            batch.push(trace);
        }
        state.waiting -= spans;
        state.unsettled.clone_from(&batch);
        (batch, spans as u64)
    }

    pub(super) fn settle(&self, spans: u64, rejected: u64) {
        let QueueState { counts, unsettled, .. } = &mut *self.state();
        unsettled.clear();
        counts.queued -= spans;
        counts.rejected += rejected.min(spans);
        counts.exported += spans.saturating_sub(rejected);
    }

    /// Puts back the batch of a sender that was stopped.
    pub fn requeue_unsettled(&self) {
        let state = &mut *self.state();
        for trace in state.unsettled.drain(..).rev() {
            state.waiting += trace.spans.len();
            state.traces.push_front(trace);
        }
    }

    pub fn resize(&self, capacity: usize) {
        self.state().capacity = capacity;
    }

    /// Goes on from an earlier process's counts.
    pub fn resume_counts(&self, counts: SpanCounts) {
        self.state().counts = counts;
    }

    /// No more will be offered: the sender ends once the queue is empty.
    pub fn close(&self) {
        self.state().closed = true;
        self.urgent.notify_one();
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state().closed
    }

    pub fn counts(&self) -> SpanCounts {
        self.state().counts
    }
}
