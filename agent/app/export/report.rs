//! The report: the core's picture of each pipeline, with the parts that only one polled system has.

use std::collections::BTreeMap;
use std::ops::Deref;

use lagline_core::PipelineId;
use lagline_core::view::{LineCounts, PipelineView};
use serde::{Deserialize, Serialize};

use crate::systems::Details;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub input: LineCounts,
    pub pipelines: Vec<PipelineReport>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PipelineReport {
    #[serde(flatten)]
    pub view: PipelineView,
    #[serde(flatten)]
    pub details: Details,
}

impl Report {
    pub fn new(input: LineCounts, views: Vec<PipelineView>, mut details: BTreeMap<PipelineId, Details>) -> Report {
        let join = |view: PipelineView| {
            let details = details.remove(view.full_name().as_str()).unwrap_or_default();
            PipelineReport { view, details }
        };
        Report { input, pipelines: views.into_iter().map(join).collect() }
    }
}

impl Deref for PipelineReport {
    type Target = PipelineView;

    fn deref(&self) -> &PipelineView {
        &self.view
    }
}
