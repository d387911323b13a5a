//! How far the current snapshot or sync has read, against the system's estimates.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::types::event::{Progress, ReadState};
use crate::types::name::StreamName;
use crate::view::ProgressView;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StreamRead {
    done: Option<u64>,
    estimate: Option<u64>,
    state: Option<ReadState>,
}

/// By stream. The key `None` is the whole job.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Reads(BTreeMap<Option<StreamName<'static>>, StreamRead>);

impl Reads {
    /// Returns whether more has been read. A count that is only repeated shows life, and no progress.
    pub fn update(&mut self, progress: &Progress<'_>, limit: usize) -> bool {
        let key = progress.stream.as_ref().map(StreamName::kept);
        if key.is_none() && progress.state.is_some() {
            self.0.values_mut().for_each(|entry| entry.state = progress.state);
        }
        let before = self.0.get(&key).and_then(|entry| entry.done);
        let has_figures = key.is_some() || progress.done.or(progress.estimate).is_some();
        if has_figures && (self.0.len() < limit || self.0.contains_key(&key)) {
            let entry = self.0.entry(key).or_default();
            if progress.state == Some(ReadState::Waiting) {
                *entry = StreamRead::default();
            }
            entry.done = progress.done.or(entry.done);
            entry.estimate = progress.estimate.or(entry.estimate);
            entry.state = progress.state.or(entry.state);
        }
        progress.done > Some(0) && progress.done != before
    }

    /// Keeps the final counts of a run that is about to end.
    pub fn freeze(&mut self, emitted: impl Fn(Option<&StreamName<'_>>) -> Option<u64>) {
        for (stream, entry) in &mut self.0 {
            entry.done = entry.done.or_else(|| emitted(stream.as_ref()));
        }
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn forget(&mut self, stream: StreamName<'static>) {
        self.0.remove(&Some(stream));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Whether a table that reports its own progress is partly read.
    pub fn under_way(&self) -> bool {
        self.0.values().any(|entry| entry.state == Some(ReadState::Reading) && entry.done.is_some())
    }

    pub fn is_unfinished(&self) -> bool {
        self.0.values().any(|entry| entry.state.is_some_and(|state| state != ReadState::Complete))
    }

    /// `emitted` supplies the count where the system gave none.
    pub fn view(&self, emitted: impl Fn(Option<&StreamName<'_>>) -> Option<u64>) -> Vec<ProgressView> {
        let view = |(stream, entry): (&Option<StreamName<'static>>, &StreamRead)| ProgressView {
            name: stream.as_ref().map(|stream| stream.name.to_string()),
            namespace: stream.as_ref().and_then(|stream| Some(stream.namespace.as_ref()?.to_string())),
            done: entry.done.or_else(|| emitted(stream.as_ref())),
            estimate: entry.estimate,
            status: entry.state,
        };
        self.0.iter().map(view).collect()
    }
}
