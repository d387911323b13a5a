//! Where bytes and events come from.

pub mod files;
pub mod kubernetes;
pub mod posts;
pub mod saved;

use lagline_core::view::LineCounts;

/// How one configured input is doing.
#[derive(Clone, Debug, Default)]
pub struct InputHealth {
    pub name: String,
    pub up: bool,
    pub lines: LineCounts,
    /// Times that input was lost for good.
    pub gaps: u64,
}

/// A file or a pod that the agent found, and what it did about it.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Discovery {
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
    pub read: bool,
    pub pipelines: Vec<String>,
    pub reason: String,
}
