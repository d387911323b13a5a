//! The report's picture of the dataflows: every detail, totals for each, and the few operators that stand out.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Dataflows, Operator};
use crate::dataflow::view::{ArrangementView, ChannelView, DataflowTotal, DataflowView, OperatorTotal, OperatorView};
use crate::types::time::Time;

/// So many operators are singled out by their records, their batches and their time, each.
const OUTSTANDING: usize = 5;

pub(super) fn view(state: &Dataflows, now: Time) -> DataflowView {
    let mut view = DataflowView::default();
    for (index, worker) in state.current(now) {
        for operator in worker.operators.values() {
            let name = &operator.name;
            let dataflow = operator.dataflow();
            view.operators.push(OperatorView {
                worker: index,
                id: operator.id,
                dataflow,
                address: operator.address.clone(),
                name: name.clone(),
                self_seconds: operator.self_ns.map(seconds),
                ended: operator.ended,
            });
            view.arrangements.extend(operator.arrangement.map(|trace| ArrangementView {
                worker: index,
                operator: operator.id,
                dataflow,
                name: name.clone(),
                records: trace.records,
                batches: trace.batches,
                sealed: trace.sealed,
            }));
        }
        view.channels.extend(worker.channels.values().map(|channel| ChannelView {
            worker: index,
            id: channel.id,
            scope: channel.scope.clone(),
            source_node: channel.source[0],
            source_port: channel.source[1],
            target_node: channel.target[0],
            target_port: channel.target[1],
            records: channel.records,
        }));
    }
    // A sum that leaves out a worker, or an arrangement of no known dataflow, would read as a fall.
    if !state.overflowed && !state.lacks_workers(now) && view.arrangements.iter().all(|it| it.dataflow.is_some()) {
        let operators = across_workers(state);
        view.dataflows = dataflows(state, &operators);
        view.top_operators = outstanding(operators.into_iter().map(|(_, total)| total).collect());
    }
    view
}

fn seconds(nanos: u64) -> f64 {
    nanos as f64 / 1e9
}

fn sum(total: Option<u64>, more: Option<u64>) -> Option<u64> {
    Some(total?.saturating_add(more?))
}

/// Every worker builds the same dataflows in the same order, so an id means the same operator on each.
fn across_workers(state: &Dataflows) -> Vec<(&Operator, OperatorTotal)> {
    let mut totals = BTreeMap::new();
    for operator in state.workers.values().flat_map(|worker| worker.operators.values()) {
        let (Some(name), Some(dataflow)) = (&operator.name, operator.dataflow()) else { continue };
        let (_, total) = totals.entry(operator.id).or_insert_with(|| {
            let self_seconds = state.operator_time.get(&operator.id).copied().map(seconds);
            (
                operator,
                OperatorTotal { id: operator.id, dataflow, name: name.clone(), self_seconds, ..Default::default() },
            )
        });
        if let Some(trace) = operator.arrangement {
            if !std::mem::replace(&mut total.arranges, true) {
                total.records = Some(0);
                total.batches = Some(0);
            }
            total.records = sum(total.records, trace.records);
            total.batches = sum(total.batches, trace.batches);
        }
    }
    totals.into_values().collect()
}

/// Largest first.
fn dataflows(state: &Dataflows, operators: &[(&Operator, OperatorTotal)]) -> Vec<DataflowTotal> {
    let mut dataflows = BTreeMap::new();
    for (operator, total) in operators {
        let dataflow = dataflows.entry(total.dataflow).or_insert_with(|| DataflowTotal {
            id: total.dataflow,
            name: None,
            operators: 0,
            arrangements: 0,
            records: Some(0),
            batches: Some(0),
            busy_seconds: state.dataflow_time.get(&total.dataflow).copied().map(seconds),
        });
        dataflow.operators += 1;
        if operator.address.len() == 1 {
            dataflow.name = Some(total.name.clone());
        }
        if total.arranges {
            dataflow.arrangements += 1;
            dataflow.records = sum(dataflow.records, total.records);
            dataflow.batches = sum(dataflow.batches, total.batches);
        }
    }
    let mut dataflows: Vec<DataflowTotal> = dataflows.into_values().collect();
    dataflows.sort_by_key(|dataflow| Reverse(dataflow.records));
    dataflows
}

/// Largest first, and then busiest first.
fn outstanding(mut operators: Vec<OperatorTotal>) -> Vec<OperatorTotal> {
    let time = |total: &OperatorTotal| total.self_seconds.map(|seconds| (seconds * 1e9) as u64);
    let measures: [fn(&OperatorTotal) -> Option<u64>; 3] = [|total| total.records, |total| total.batches, time];
    let mut chosen = BTreeMap::new();
    for measure in measures {
        operators.sort_by_key(|total| (Reverse(measure(total)), total.id));
        let first = operators.iter().take(OUTSTANDING).filter(|total| measure(total) > Some(0));
        chosen.extend(first.map(|total| (total.id, total.clone())));
    }
    let mut chosen: Vec<OperatorTotal> = chosen.into_values().collect();
    chosen.sort_by_key(|total| Reverse((total.records, time(total))));
    chosen
}
