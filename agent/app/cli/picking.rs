//! Finds the one pipeline that a command is about.

use std::sync::Arc;

use anyhow::{Context, anyhow};
use lagline_core::PipelineId;

use super::misuse;
use crate::export::report::{PipelineReport, Report};

/// A name without its namespace will do, unless several pipelines have it. `None` if none has.
pub(super) fn pick(report: &str, wanted: &PipelineId) -> anyhow::Result<Option<Arc<PipelineReport>>> {
    let report: Report = serde_json::from_str(report).context("the answer is not a lagline report")?;
    let mut found = report.named(Some(wanted.as_str())).pipelines;
    if let Some(exact) = found.iter().position(|it| it.full_name() == wanted.as_str()) {
        return Ok(Some(found.swap_remove(exact)));
    }
    if found.len() > 1 {
        let names: Vec<String> = found.iter().map(|it| it.full_name()).collect();
        return Err(misuse(anyhow!("several pipelines are named {wanted}; name one of {}", names.join(", "))));
    }
    Ok(found.pop())
}
