//! What is left of the logs that have been forgotten, so that a resend of one is not taken for a new log.

use std::collections::BTreeMap;

use lagline_core::{PipelineId, Source, Time, Tracker};
use serde::{Deserialize, Serialize};

/// For each pipeline, the time of the latest record of its forgotten logs.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ForgottenLogs(BTreeMap<PipelineId, Time>);

impl ForgottenLogs {
    pub(super) fn add(&mut self, source: &Source, until: Time) {
        for id in source.pipelines() {
            let latest = self.0.entry(id.clone()).or_default();
            *latest = until.max(*latest);
        }
    }

    /// Whether a log that starts at this time could be one of them.
    pub(super) fn may_hold(&self, source: &Source, start: Time) -> bool {
        source.pipelines().filter_map(|id| self.0.get(id)).any(|until| start <= *until)
    }

    pub fn forget_retired(&mut self, tracker: &Tracker) {
        self.0.retain(|id, _| tracker.contains(id));
    }
}
