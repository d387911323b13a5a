//! The report's sections on dataflows. `worker` is `None` where figures are summed over all workers.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DataflowView {
    /// Largest first. Empty while some worker's figures are missing.
    pub dataflows: Vec<DataflowTotal>,
    /// The few with the most records, batches or time.
    pub top_operators: Vec<OperatorTotal>,
    pub arrangements: Vec<ArrangementView>,
    pub operators: Vec<OperatorView>,
    pub channels: Vec<ChannelView>,
}

/// One dataflow, over all workers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DataflowTotal {
    pub id: u32,
    pub name: Option<Arc<str>>,
    pub operators: u64,
    pub arrangements: u64,
    pub records: Option<u64>,
    pub batches: Option<u64>,
    pub busy_seconds: Option<f64>,
}

/// One operator, over all workers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OperatorTotal {
    pub id: u64,
    pub dataflow: u32,
    pub name: Arc<str>,
    pub arranges: bool,
    pub records: Option<u64>,
    pub batches: Option<u64>,
    pub self_seconds: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArrangementView {
    pub worker: Option<u32>,
    pub operator: u64,
    pub dataflow: Option<u32>,
    pub name: Option<Arc<str>>,
    pub records: Option<u64>,
    pub batches: Option<u64>,
    /// Updates that were ever sealed into it.
    pub sealed: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OperatorView {
    pub worker: Option<u32>,
    pub id: u64,
    pub dataflow: Option<u32>,
    pub address: Arc<[u32]>,
    pub name: Option<Arc<str>>,
    pub self_seconds: Option<f64>,
    pub ended: bool,
}

/// A node is an operator's index in the scope: the last number of its address.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChannelView {
    pub worker: Option<u32>,
    pub id: u64,
    pub scope: Arc<[u32]>,
    pub source_node: u32,
    pub source_port: u32,
    pub target_node: u32,
    pub target_port: u32,
    pub records: Option<u64>,
}
