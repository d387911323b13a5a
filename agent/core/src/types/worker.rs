//! A worker's operators and channels as absolute figures. The hook, the log's decoder and a poller all
//! give these, so a reader needs no earlier report to make sense of one.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::status::Outcome;

/// What one worker holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkerReport {
    /// `None` where the figures are summed over all workers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workers: Option<u32>,
    /// It names only what has changed. Otherwise whatever it leaves out is gone.
    #[serde(skip_serializing_if = "is_default")]
    pub partial: bool,
    /// When the next report is due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval_ms: Option<u64>,
    /// This is the worker's last report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Outcome>,
    pub operators: Vec<Operator>,
    pub channels: Vec<Edge>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Operator {
    pub id: u64,
    /// The path of scopes that leads to it. The first number is its dataflow.
    pub address: Arc<[u32]>,
    /// `None` if the reader joined after it was announced.
    pub name: Option<Arc<str>>,
    /// Time that it was scheduled for, without the time of the operators inside it.
    pub self_ns: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub ended: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arrangement: Option<Arrangement>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Arrangement {
    pub records: Option<u64>,
    pub batches: Option<u64>,
    /// Updates that were ever sealed into it.
    pub sealed: Option<u64>,
    /// Handles to its trace that have been dropped.
    #[serde(skip_serializing_if = "is_default")]
    pub released: u64,
    /// Its trace is being dropped.
    #[serde(skip_serializing_if = "is_default")]
    pub dropping: bool,
    pub growth: Growth,
}

/// What has happened to an arrangement since a merge last shrank it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Growth {
    /// The records that it held just before that merge, or else in its first batch.
    pub from_records: u64,
    /// Batches that were sealed, leaving out empty ones.
    pub batches: u64,
    /// Merges of two such batches. Each kept at least 99% of its input.
    pub merges: u64,
}

/// A channel between two operators of one scope.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Edge {
    pub id: u64,
    pub scope: Arc<[u32]>,
    /// An operator's index in the scope, and its port. Index 0 is the scope itself.
    pub source: [u32; 2],
    pub target: [u32; 2],
    /// Records sent.
    pub records: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub ended: bool,
}

pub(crate) const MAX_WORKERS: usize = 4096;
/// Real dataflows nest a few scopes deep.
const MAX_DEPTH: usize = 32;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl WorkerReport {
    pub(crate) fn interval(&self) -> Option<Duration> {
        self.interval_ms.map(Duration::from_millis)
    }
}

impl Operator {
    /// A trace outlives its operator for as long as someone holds a handle to it.
    pub(crate) fn is_live(&self) -> bool {
        !self.ended || self.arrangement.is_some_and(|arrangement| arrangement.batches > Some(0))
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.ended || self.arrangement.is_some_and(|arrangement| arrangement.dropping)
    }

    pub(crate) fn sealed(&self) -> Option<u64> {
        self.arrangement?.sealed
    }

    pub(crate) fn dataflow(&self) -> Option<u32> {
        self.address.first().copied()
    }

    /// A copy of bounded size.
    pub(crate) fn kept(&self) -> Operator {
        let name = self.name.as_ref().map(|name| match crate::types::name::shortened(name) {
            std::borrow::Cow::Borrowed(_) => name.clone(),
            std::borrow::Cow::Owned(short) => short.into(),
        });
        Operator { name, address: kept_address(&self.address), ..*self }
    }
}

impl Edge {
    pub(crate) fn kept(&self) -> Edge {
        Edge { scope: kept_address(&self.scope), ..*self }
    }
}

fn kept_address(address: &Arc<[u32]>) -> Arc<[u32]> {
    if address.len() > MAX_DEPTH { address[..MAX_DEPTH].into() } else { address.clone() }
}
