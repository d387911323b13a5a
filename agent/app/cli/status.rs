//! `lagline status`.

use anyhow::{Context, ensure};
use lagline_core::PipelineId;
use lagline_systems::util::scalar::Parsed;
use serde_json::Value;

use super::{AgentFlag, print};
use crate::export::report::Report;
use crate::export::text;

const NEWEST_INCIDENTS: usize = 10;

#[derive(clap::Args)]
pub struct StatusArgs {
    #[command(flatten)]
    agent: AgentFlag,
    /// Show only this pipeline: NAME in any namespace, or NAMESPACE/NAME
    #[arg(long, value_name = "NAME")]
    pipeline: Option<Parsed<PipelineId>>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

impl StatusArgs {
    pub async fn execute(self) -> anyhow::Result<()> {
        const NOT_A_REPORT: &str = "the answer is not a lagline report";
        // Kept as plain JSON, so that a later agent's fields pass through.
        let mut report: Value = serde_json::from_str(&self.agent.client()?.report().await?).context(NOT_A_REPORT)?;
        let pipelines = report.get_mut("pipelines").and_then(Value::as_array_mut).context(NOT_A_REPORT)?;
        if let Some(Parsed(wanted)) = &self.pipeline {
            pipelines.retain(|p| {
                p["name"] == wanted.name()
                    && wanted.namespace().is_none_or(|namespace| p["workload_namespace"] == namespace)
            });
            ensure!(!pipelines.is_empty(), "the agent knows no pipeline named {wanted}");
        }
        if self.json {
            return Ok(print(&format!("{report:#}\n"))?);
        }
        let report: Report = serde_json::from_value(report).context(NOT_A_REPORT)?;
        let incidents = if self.pipeline.is_some() { usize::MAX } else { NEWEST_INCIDENTS };
        let none = if report.pipelines.is_empty() { "No pipelines have been seen yet.\n" } else { "" };
        Ok(print(&format!("{none}{}", text::render(&report, incidents)))?)
    }
}
