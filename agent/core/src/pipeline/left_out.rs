//! The pipelines that a limit keeps out. Nothing can page for their trouble, so their being left out must.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::types::name::PipelineId;
use crate::types::time::Time;

const MEMORY: Duration = Duration::from_mins(10);
const MOST: usize = 1000;

/// When each was last refused. That is unknown until the next tick.
#[derive(Debug, Default)]
pub(super) struct LeftOut(BTreeMap<PipelineId, Option<Time>>);

impl LeftOut {
    pub fn note(&mut self, id: &PipelineId) {
        if self.0.len() < MOST || self.0.contains_key(id) {
            self.0.insert(id.clone(), None);
        }
    }

    pub fn tick(&mut self, now: Time, has_come_in: impl Fn(&PipelineId) -> bool) {
        self.0.retain(|id, refused| now.elapsed(*refused.get_or_insert(now)) < MEMORY && !has_come_in(id));
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}
