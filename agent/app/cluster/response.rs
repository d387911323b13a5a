//! What one agent tells another: its report, and beside that what a merge needs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lagline_core::history::{Point, sketch};
use lagline_core::view::{LineCounts, Period, PipelineView, Proofs, StatusEvidence, Trail};
use lagline_core::{PipelineId, Time, keep_last};
use serde::{Deserialize, Serialize};

use crate::export::View;
use crate::export::report::{InputReport, PipelineReport};
use crate::input::Discovery;

/// Of incidents, spells, changes of status and runs.
const KEPT_IN_BRIEF: usize = 3;

/// The query of a request for the report.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Question {
    /// Leaves out the peers.
    pub local: bool,
    /// Asks for what a peer needs.
    pub peer: Option<Depth>,
    /// Asks for this pipeline alone. A peer gets its whole history.
    pub pipeline: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Depth {
    Full,
    Brief,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct PeerResponse {
    pub input: LineCounts,
    pub pipelines: Vec<Arc<PipelineReport>>,
    /// One for each pipeline.
    supplements: Vec<Supplement>,
    /// Each with its namespaces, which the report leaves out.
    #[serde(default)]
    inputs: Vec<(InputReport, BTreeSet<String>)>,
    pub discoveries: Vec<Discovery>,
    /// When each pipeline was last muted or unmuted.
    #[serde(default)]
    pub marked_at: BTreeMap<PipelineId, Time>,
    pub node: Option<String>,
    pub process: u64,
    pub inputs_down: u64,
    /// For how long its engine has made no report, if that is too long.
    pub overdue_seconds: Option<f64>,
}

/// The parts of a pipeline's view that the report leaves out.
#[derive(Debug, Serialize, Deserialize)]
struct Supplement {
    evidence: StatusEvidence,
    lines: u64,
    history: Vec<Point>,
    #[serde(default)]
    trails: Vec<Trail>,
    #[serde(default)]
    proofs: Proofs,
    #[serde(default)]
    periods: Vec<Period>,
    judged_objective_seconds: Option<f64>,
}

impl PeerResponse {
    pub fn of(
        agent: &View,
        node: Option<String>,
        process: u64,
        namespace: Option<&str>,
        question: &Question,
    ) -> PeerResponse {
        let mut report = agent.report.clone().confined(namespace).named(question.pipeline.as_deref());
        let is_brief = question.peer == Some(Depth::Brief);
        report
            .pipelines
            .iter_mut()
            .filter(|_| is_brief)
            .for_each(|pipeline| abridge(&mut Arc::make_mut(pipeline).view));
        let supplement = |view: &Arc<PipelineReport>| Supplement {
            evidence: view.evidence,
            lines: view.lines,
            trails: view.trails.clone(),
            proofs: view.proofs,
            periods: view.periods.clone(),
            judged_objective_seconds: view.judged_objective_seconds,
            history: match question.pipeline {
                Some(_) => view.history.to_vec(),
                None if is_brief => Vec::new(),
                None => sketch(&view.history),
            },
        };
        let is_asked_for = |found: &&Discovery| question.pipeline.is_none() && (found.read || !is_brief);
        PeerResponse {
            input: report.input,
            supplements: report.pipelines.iter().map(supplement).collect(),
            pipelines: report.pipelines,
            marked_at: report
                .marks
                .into_iter()
                .filter(|it| it.has_pipeline)
                .map(|it| (it.pipeline, it.mark.since))
                .collect(),
            inputs: report.inputs.into_iter().map(|input| (input.clone(), input.namespaces)).collect(),
            discoveries: agent.discoveries(namespace).filter(is_asked_for).cloned().collect(),
            node,
            process,
            inputs_down: agent.inputs.iter().filter(|input| !input.up && namespace.is_none()).count() as u64,
            overdue_seconds: agent.overdue().map(|late| late.as_secs_f64()),
        }
    }

    pub fn pipeline(&self, id: &PipelineId) -> Option<&PipelineReport> {
        let is_it = |it: &&PipelineReport| it.name == id.name() && it.workload_namespace.as_deref() == id.namespace();
        self.pipelines.iter().map(Arc::as_ref).find(is_it)
    }

    pub fn inputs(&self, node: &str) -> impl Iterator<Item = InputReport> {
        self.inputs.iter().map(|(input, namespaces)| InputReport { namespaces: namespaces.clone(), ..input.on(node) })
    }

    /// Reads one, and puts each supplement in its place.
    pub fn read(json: &[u8]) -> serde_json::Result<PeerResponse> {
        let mut response: PeerResponse = serde_json::from_slice(json)?;
        let supplements = std::mem::take(&mut response.supplements);
        for (pipeline, Supplement { evidence, lines, history, trails, proofs, periods, judged_objective_seconds }) in
            response.pipelines.iter_mut().zip(supplements)
        {
            let view = &mut Arc::make_mut(pipeline).view;
            (view.evidence, view.lines, view.history, view.trails) = (evidence, lines, Arc::new(history), trails);
            (view.proofs, view.periods) = (proofs, periods);
            view.judged_objective_seconds = judged_objective_seconds;
        }
        Ok(response)
    }
}

fn abridge(view: &mut PipelineView) {
    view.streams.clear();
    view.progress.clear();
    view.dataflow = None;
    keep_last(&mut view.incidents, KEPT_IN_BRIEF);
    keep_last(&mut view.spells, KEPT_IN_BRIEF);
    keep_last(&mut view.transitions, KEPT_IN_BRIEF);
    view.runs.iter_mut().for_each(|runs| keep_last(&mut runs.recent, KEPT_IN_BRIEF));
}
