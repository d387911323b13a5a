//! Keeps the series of dataflows and operators few. The report and SQL have all the detail.

use lagline_core::view::{DataflowTotal, OperatorTotal, PipelineView};
use lagline_systems::show::Series;

const MAX_DATAFLOWS: usize = 50;

fn dataflows(pipeline: &PipelineView) -> &[DataflowTotal] {
    pipeline.dataflow.as_ref().map_or(&[], |view| &view.dataflows)
}

pub fn per_dataflow(pipeline: &PipelineView, out: &mut Series<'_>, read: fn(&DataflowTotal) -> Option<u64>) {
    let all = dataflows(pipeline);
    let (largest, rest) = all.split_at(all.len().min(MAX_DATAFLOWS));
    for dataflow in largest {
        out.count(&[&dataflow.id.to_string(), dataflow.name.as_deref().unwrap_or_default()], read(dataflow));
    }
    let total = rest.iter().try_fold(0_u64, |total, dataflow| Some(total.saturating_add(read(dataflow)?)));
    out.count(&["_overflow"], total.filter(|_| !rest.is_empty()));
}

/// The rest are not added up, because that counter would fall whenever one of them joined the busiest.
pub fn busiest_dataflows(pipeline: &PipelineView, out: &mut Series<'_>) {
    let mut timed: Vec<_> = dataflows(pipeline).iter().filter_map(|it| Some((it.busy_seconds?, it))).collect();
    timed.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (seconds, dataflow) in timed.into_iter().take(MAX_DATAFLOWS) {
        out.value(&[&dataflow.id.to_string(), dataflow.name.as_deref().unwrap_or_default()], Some(seconds));
    }
}

pub fn per_operator(pipeline: &PipelineView, out: &mut Series<'_>, read: fn(&OperatorTotal) -> Option<f64>) {
    for operator in pipeline.dataflow.iter().flat_map(|view| &view.top_operators) {
        out.value(&[&operator.dataflow.to_string(), &operator.id.to_string(), &operator.name], read(operator));
    }
}
