//! Traces in their order of arrival, which can be taken both overall and for one Resource.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use lagline_core::trace::{Resource, Trace};

/// A trace with its place in the order of arrival.
pub(super) struct Numbered {
    number: u64,
    pub trace: Trace,
}

#[derive(Default)]
pub(super) struct Waiting {
    traces: BTreeMap<Arc<Resource>, VecDeque<Numbered>>,
    /// Each Resource, by the number of its first trace.
    firsts: BTreeMap<u64, Arc<Resource>>,
    arrivals: u64,
    spans: usize,
}

impl Waiting {
    pub fn spans(&self) -> usize {
        self.spans
    }

    /// The one that has waited longest comes first.
    pub fn resources(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.firsts.values()
    }

    pub fn push(&mut self, trace: Trace) {
        self.arrivals += 1;
        self.insert(Numbered { number: self.arrivals, trace });
    }

    pub fn insert(&mut self, new: Numbered) {
        self.spans += new.trace.spans.len();
        let line = self.traces.entry(new.trace.resource.clone()).or_default();
        let place = line.partition_point(|other| other.number < new.number);
        if place == 0 {
            if let Some(first) = line.front() {
                self.firsts.remove(&first.number);
            }
            self.firsts.insert(new.number, new.trace.resource.clone());
        }
        line.insert(place, new);
    }

    pub fn pop(&mut self, resource: &Resource) -> Option<Numbered> {
        let line = self.traces.get_mut(resource)?;
        let first = line.pop_front()?;
        self.spans -= first.trace.spans.len();
        self.firsts.remove(&first.number);
        if let Some(next) = line.front() {
            self.firsts.insert(next.number, next.trace.resource.clone());
        } else {
            self.traces.remove(resource);
        }
        Some(first)
    }

    pub fn pop_oldest(&mut self) -> Option<Trace> {
        let resource = self.resources().next()?.clone();
        Some(self.pop(&resource)?.trace)
    }
}
