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

    /// The pipeline may be a peer's.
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

    pub fn unmute(&mut self, id: &PipelineId, now: Time) {
        // Where there is no room for a mark, there is no mute to end.
        let _ = self.mute(id, now, Duration::ZERO, None);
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
        self.marks.note_ignored(id, now);
    }

    /// A job may run on any node. An agent that expects it must not take its own ignorance for a missed run.
    pub fn note_success_of_peer(&mut self, id: &PipelineId, ended: Time) {
        if self.pipelines.get(id).is_some_and(|pipeline| pipeline.success_elsewhere < ended) {
            self.each_among([id], |pipeline| pipeline.success_elsewhere = ended);
        }
    }

    pub fn marks(&self) -> &Marks {
        &self.marks
    }
}
