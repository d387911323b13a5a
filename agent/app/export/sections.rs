//! The tables that only some pipelines have, for the terminal and the page alike.

use lagline_core::view::{DataflowTotal, DataflowView, OperatorTotal};
use lagline_core::words::{grouped, seconds};
use lagline_systems::show::{Show, Table, or_unknown};
use lagline_systems::util::terminal::plain;

use super::comparisons;
use super::report::PipelineReport;

/// Those without rows are not shown.
pub fn tables(report: &PipelineReport) -> Vec<Table> {
    let mut tables = vec![comparisons::table(&report.comparisons, report.judged_at)];
    tables.extend(report.details.tables());
    tables.extend(report.dataflow.iter().flat_map(|dataflow| [dataflows(dataflow), operators(dataflow)]));
    tables
}

fn dataflows(view: &DataflowView) -> Table {
    let row = |dataflow: &DataflowTotal| {
        vec![
            format!("{} {}", dataflow.id, plain(dataflow.name.as_deref().unwrap_or_default())),
            grouped(dataflow.operators),
            grouped(dataflow.arrangements),
            or_unknown(dataflow.records, grouped),
            or_unknown(dataflow.batches, grouped),
            or_unknown(dataflow.busy_seconds, seconds),
        ]
    };
    let rows = view.dataflows.iter().map(row).collect();
    Table { headings: &["Dataflow", "Operators>", "Arrangements>", "Records>", "Batches>", "Busy>"], rows }
}

fn operators(view: &DataflowView) -> Table {
    let row = |operator: &OperatorTotal| {
        let size = |size| if operator.arranges { or_unknown(size, grouped) } else { "-".to_owned() };
        vec![
            plain(&operator.name).into_owned(),
            operator.id.to_string(),
            operator.dataflow.to_string(),
            size(operator.records),
            size(operator.batches),
            or_unknown(operator.self_seconds, seconds),
        ]
    };
    let rows = view.top_operators.iter().map(row).collect();
    Table {
        headings: &["Largest and busiest operators", "Id>", "Dataflow>", "Records>", "Batches>", "Own time>"],
        rows,
    }
}
