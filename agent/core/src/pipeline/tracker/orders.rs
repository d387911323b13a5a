//! What people tell the agent of a pipeline.

use std::time::Duration;

use super::Tracker;
use crate::marks::{Marks, TooManyMutes};
use crate::types::name::PipelineId;
use crate::types::time::Time;

impl Tracker {
    /// Returns how many signs and streams that has cleared.
    pub fn acknowledge(&mut self, id: &PipelineId) -> usize {
        let (Some(view), mut cleared) = (self.pipelines.get(id).map(|it| self.view(id, it)), 0) else { return 0 };
        self.each_among([id], |pipeline| cleared = pipeline.acknowledge(&view));
        cleared
    }

    /// The pipeline may be a peer's. A length of zero ends its mute.
    pub fn mute(
        &mut self,
        id: &PipelineId,
        now: Time,
        length: Duration,
        reason: Option<&str>,
    ) -> Result<(), TooManyMutes> {
        self.must_save = true;
        self.marks.mute(id, now, length, reason, &self.settings.limits)
    }

    /// Drops all that is known of a pipeline, which may be a peer's.
    pub fn forget(&mut self, id: &PipelineId, now: Time) {
        self.pipelines.remove(id);
        self.marks.note_forgotten(id, now, &self.settings.limits);
        self.budget = None;
        self.must_save = true;
    }

    /// Forgets the pipelines from before the config ignored them. Returns whether there were any.
    pub fn forget_ignored(&mut self, now: Time) -> bool {
        let ignored: Vec<PipelineId> =
            self.pipelines().filter(|id| self.ignored.covers(id.as_str())).cloned().collect();
        ignored.iter().for_each(|id| self.forget(id, now));
        !ignored.is_empty()
    }

    /// A peer still exports this pipeline, so only a mute can keep it from paging.
    pub fn ignore_of_peer(&mut self, id: &PipelineId, now: Time) {
        self.marks.note_ignored(id, now, &self.settings.limits);
    }

    pub fn marks(&self) -> &Marks {
        &self.marks
    }
}
