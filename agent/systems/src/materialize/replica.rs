//! One replica's dataflows, from `mz_introspection`. The relations are joined here, since a join there is a dataflow
//! on the replica that is being watched.

use std::collections::HashMap;
use std::sync::Arc;

use lagline_core::dataflow::{Arrangement, Edge, Operator, WorkerReport};
use tokio_postgres::SimpleQueryRow;

use super::rows::{number, select, select_if_there, text};
use crate::net::postgres::Session;

const OPERATORS: &str = "SELECT id, name FROM mz_introspection.mz_dataflow_operators";
const ADDRESSES: &str = "SELECT id, address::text FROM mz_introspection.mz_dataflow_addresses";
const CHANNELS: &str = "SELECT id, from_index, from_port, to_index, to_port FROM mz_introspection.mz_dataflow_channels";
const SIZES: &str = "SELECT operator_id, records, batches FROM mz_introspection.mz_arrangement_sizes";
const ELAPSED: &str = "SELECT id, elapsed_ns FROM mz_introspection.mz_scheduling_elapsed";
const WORKERS: &str = "SELECT count(DISTINCT worker_id) FROM mz_introspection.mz_dataflow_operators_per_worker";

pub async fn read(session: &Session) -> anyhow::Result<WorkerReport> {
    let addresses = by_id(&select(session, ADDRESSES).await?, address);
    let elapsed = by_id(&select(session, ELAPSED).await?, |row| number::<u64>(row, 1));
    let sizes = by_id(&select(session, SIZES).await?, arrangement);
    // The relations are read one after another, so what was created in between lacks an address until the next poll.
    let operator = |row: &SimpleQueryRow| {
        let id = number(row, 0)?;
        Some(Operator {
            id,
            address: addresses.get(&id)?.clone(),
            name: text(row, 1).map(Arc::from),
            self_ns: elapsed.get(&id).copied(),
            ended: false,
            arrangement: sizes.get(&id).copied(),
        })
    };
    let channel = |row: &SimpleQueryRow| {
        let id = number(row, 0)?;
        let (source, target) = ([number(row, 1)?, number(row, 2)?], [number(row, 3)?, number(row, 4)?]);
        Some(Edge { id, scope: addresses.get(&id)?.clone(), source, target, ..Edge::default() })
    };
    let mut operators: Vec<Operator> = select(session, OPERATORS).await?.iter().filter_map(operator).collect();
    take_out_children(&mut operators);
    Ok(WorkerReport {
        operators,
        channels: select(session, CHANNELS).await?.iter().filter_map(channel).collect(),
        workers: select_if_there(session, WORKERS).await?.first().and_then(|row| number(row, 0)),
        ..WorkerReport::default()
    })
}

fn by_id<T>(rows: &[SimpleQueryRow], read: impl Fn(&SimpleQueryRow) -> Option<T>) -> HashMap<u64, T> {
    rows.iter().filter_map(|row| Some((number(row, 0)?, read(row)?))).collect()
}

/// A list's text, such as `{4,1,2}`.
fn address(row: &SimpleQueryRow) -> Option<Arc<[u32]>> {
    text(row, 1)?.trim_matches(['{', '}']).split(',').map(|index| index.trim().parse().ok()).collect()
}

/// Each size is a count of rows under an outer join, so null stands for none.
fn arrangement(row: &SimpleQueryRow) -> Option<Arrangement> {
    text(row, 1).or(text(row, 2))?;
    let size = |column| text(row, column).map_or(Some(0), |size| size.parse().ok());
    Some(Arrangement { records: size(1), batches: size(2), ..Arrangement::default() })
}

/// A scope's elapsed time includes that of the operators inside it.
fn take_out_children(operators: &mut [Operator]) {
    let mut inside: HashMap<Vec<u32>, u64> = HashMap::new();
    for operator in operators.iter() {
        if let (Some((_, scope)), Some(time)) = (operator.address.split_last(), operator.self_ns) {
            let total = inside.entry(scope.to_vec()).or_default();
            *total = total.saturating_add(time);
        }
    }
    for operator in operators {
        let children = inside.get(&*operator.address).copied().unwrap_or(0);
        operator.self_ns = operator.self_ns.map(|time| time.saturating_sub(children));
    }
}
