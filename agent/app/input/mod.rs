//! Where bytes and events come from.

pub mod bytewax;
pub mod files;
pub mod hudi;
pub mod kubernetes;
pub mod materialize;
pub mod polling;
pub mod postgres;
pub mod posts;
pub mod saved;

use lagline_core::view::LineCounts;
use lagline_core::{PipelineId, System};

use crate::util::scalar::Parsed;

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

/// The configured name, or else one from the system and the last part of the path.
fn pipeline_of(configured: &Option<Parsed<PipelineId>>, system: System, path: &str) -> anyhow::Result<PipelineId> {
    let whole = std::path::absolute(path).unwrap_or_default();
    let name = whole.file_name().unwrap_or_default().to_string_lossy();
    let derived = || format!("{system}-{}", &name[..name.floor_char_boundary(200)]).parse().map_err(anyhow::Error::msg);
    configured.as_deref().cloned().map_or_else(derived, Ok)
}
