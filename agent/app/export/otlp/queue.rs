//! Spans that wait for the collector. Adding to the queue never waits, and every span's fate is counted.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lagline_core::trace::{Outbox, Resource, Trace};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};

use super::transport::FinalAnswer;
use super::waiting::{Numbered, Waiting};

/// No further request starts while this many spans await an answer, and no request holds many more. That makes about
/// 200 kB, far under what collectors accept.
const BATCH_SPANS: usize = 1024;
/// A request holds one pipeline's spans, so it takes many at once to keep a distant collector busy.
const REQUESTS_IN_FLIGHT: usize = 128;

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

/// The spans of one request.
pub(super) struct Batch {
    pub resource: Arc<Resource>,
    pub traces: Vec<Trace>,
}

#[derive(Default)]
struct QueueState {
    waiting: Waiting,
    capacity: usize,
    /// The batches that are being sent, in case their sender is replaced. One for each Resource keeps its spans in order.
    unsettled: BTreeMap<Arc<Resource>, Vec<Numbered>>,
    unsettled_spans: usize,
    counts: SpanCounts,
}

pub struct SpanQueue {
    state: Mutex<QueueState>,
    /// A full batch waits, or the queue has closed.
    pub(super) urgent: Notify,
    pub(super) closed: watch::Sender<bool>,
}

impl SpanQueue {
    pub fn new(capacity: usize) -> SpanQueue {
        SpanQueue {
            state: Mutex::new(QueueState { capacity, ..QueueState::default() }),
            urgent: Notify::new(),
            closed: watch::Sender::new(false),
        }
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
            state.waiting.push(trace);
            state.counts.queued += spans as u64;
            while state.waiting.spans() > state.capacity
                && let Some(oldest) = state.waiting.pop_oldest()
            {
                state.counts.queued -= oldest.spans.len() as u64;
                state.counts.shed += oldest.spans.len() as u64;
            }
        }
        if state.waiting.spans() >= BATCH_SPANS.min(state.capacity / 2 + 1) {
            self.urgent.notify_one();
        }
    }

    /// The traces of the Resource that has waited longest, if another request may start.
    pub(super) fn take_batch(&self) -> Option<Batch> {
        let QueueState { waiting, unsettled, unsettled_spans, .. } = &mut *self.state();
        if unsettled.len() >= REQUESTS_IN_FLIGHT || *unsettled_spans >= BATCH_SPANS {
            return None;
        }
        let resource = waiting.resources().find(|resource| !unsettled.contains_key(*resource))?.clone();
        let mut taken: Vec<Numbered> = Vec::new();
        let mut spans = 0;
        while spans < BATCH_SPANS
            && let Some(next) = waiting.pop(&resource)
        {
            spans += next.trace.spans.len();
            taken.push(next);
        }
        let traces = taken.iter().map(|taken| taken.trace.clone()).collect();
        *unsettled_spans += spans;
        unsettled.insert(resource.clone(), taken);
        Some(Batch { resource, traces })
    }

    /// Counts the collector's answer to a Resource's batch. Returns how many spans that held.
    pub(super) fn settle(&self, resource: &Resource, answer: &FinalAnswer) -> u64 {
        let QueueState { counts, unsettled, unsettled_spans, .. } = &mut *self.state();
        let spans: usize = unsettled.remove(resource).iter().flatten().map(|sent| sent.trace.spans.len()).sum();
        *unsettled_spans -= spans;
        let (spans, rejected) = (spans as u64, answer.rejected(spans as u64));
        counts.queued -= spans;
        counts.rejected += rejected;
        counts.exported += spans - rejected;
        spans
    }

    /// Puts back the batches of a sender that was stopped.
    pub fn requeue_unsettled(&self) {
        let state = &mut *self.state();
        state.unsettled_spans = 0;
        std::mem::take(&mut state.unsettled).into_values().flatten().for_each(|trace| state.waiting.insert(trace));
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
        self.closed.send_replace(true);
        self.urgent.notify_one();
    }

    pub fn counts(&self) -> SpanCounts {
        self.state().counts
    }
}

#[cfg(test)]
mod tests {
    use lagline_core::{Clock, Input, Naming, Settings, Source, Tracing, Tracker};
    use lagline_systems::util::clock;

    use super::*;

    const TAKEN: FinalAnswer = FinalAnswer::Accepted { rejected: 0, reason: String::new() };

    /// Each trace is given by its pipeline, its id and its number of spans.
    fn offer(queue: &SpanQueue, traces: impl IntoIterator<Item = (usize, u128, usize)>) {
        let mut tracker = Tracker::new(Settings { tracing: Tracing::All, ..Settings::default() });
        let (mut source, now) = (Source::new(1, Naming::default()), clock::now());
        for (pipeline, id, spans) in traces {
            let line =
                format!("{{\"lagline\":\"batch\",\"pipeline\":\"p{pipeline}\",\"phases_ms\":{{\"storage\":1}}}}\n");
            tracker.read(&mut source, Input::Bytes(line.as_bytes()), Clock::Live { now, written: now });
            let trace = tracker.outbox.traces.last_mut().unwrap();
            (trace.id, trace.spans) = (id, vec![trace.spans[0].clone(); spans]);
        }
        queue.offer(tracker.outbox);
    }

    fn take_all(queue: &SpanQueue) -> Vec<Batch> {
        std::iter::from_fn(|| queue.take_batch()).collect()
    }

    fn ids(batches: &[Batch]) -> Vec<Vec<u128>> {
        batches.iter().map(|batch| batch.traces.iter().map(|trace| trace.id).collect()).collect()
    }

    #[test]
    fn the_oldest_traces_are_shed_whatever_their_pipeline() {
        let queue = SpanQueue::new(4);
        offer(&queue, [(1, 1, 1), (2, 2, 1), (1, 3, 1), (3, 4, 1), (2, 5, 1), (1, 6, 1)]);
        assert_eq!(ids(&take_all(&queue)), [vec![3, 6], vec![4], vec![5]]);
        assert_eq!(queue.counts(), SpanCounts { shed: 2, queued: 4, ..SpanCounts::default() });
    }

    #[test]
    fn a_pipeline_keeps_its_order_when_its_sender_is_replaced() {
        let queue = SpanQueue::new(100);
        offer(&queue, [(1, 1, 1), (1, 2, 1)]);
        assert_eq!(ids(&take_all(&queue)), [[1, 2]]);
        offer(&queue, [(1, 3, 1), (2, 4, 1)]);
        assert_eq!(ids(&take_all(&queue)), [[4]]);
        queue.requeue_unsettled();
        assert_eq!(ids(&take_all(&queue)), [vec![1, 2, 3], vec![4]]);
    }

    #[test]
    fn requests_and_spans_in_flight_are_bounded() {
        for (spans, requests) in [(1, REQUESTS_IN_FLIGHT), (BATCH_SPANS / 4, 4)] {
            let queue = SpanQueue::new(usize::MAX);
            offer(&queue, (0..200).map(|pipeline| (pipeline, 0, spans)));
            let batches = take_all(&queue);
            assert_eq!(batches.len(), requests);
            assert_eq!(queue.settle(&batches[0].resource, &TAKEN), spans as u64);
            assert_eq!(take_all(&queue).len(), 1);
        }
    }
}
