//! `lagline status`.

use std::process::ExitCode;

use anyhow::{Context, ensure};
use lagline_core::PipelineId;
use lagline_systems::util::scalar::Parsed;
use serde::Deserialize;
use serde_json::Value;

use super::{AgentFlag, print};
use crate::export::report::Report;
use crate::export::text::{self, overview};

const NEWEST_INCIDENTS: usize = 10;
const IN_TROUBLE: u8 = 3;

#[derive(clap::Args)]
pub struct StatusArgs {
    #[command(flatten)]
    agent: AgentFlag,
    /// Show only this pipeline, in detail: NAME in any namespace, or NAMESPACE/NAME
    #[arg(value_name = "PIPELINE")]
    named: Option<Parsed<PipelineId>>,
    /// The same, as a flag
    #[arg(long, value_name = "NAME", conflicts_with = "named")]
    pipeline: Option<Parsed<PipelineId>>,
    /// Show the newest incidents and every pipeline's detail too
    #[arg(long)]
    detail: bool,
    /// Exit with 3 if a pipeline is in trouble and not muted, or an input or a peer is down
    #[arg(long)]
    fail: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

impl StatusArgs {
    pub async fn execute(self) -> anyhow::Result<ExitCode> {
        const NOT_A_REPORT: &str = "the answer is not a lagline report";
        // Kept as plain JSON, so that a later agent's fields pass through.
        let mut json: Value = serde_json::from_str(&self.agent.client()?.report().await?).context(NOT_A_REPORT)?;
        let pipelines = json.get_mut("pipelines").and_then(Value::as_array_mut).context(NOT_A_REPORT)?;
        let wanted = self.named.or(self.pipeline);
        if let Some(Parsed(wanted)) = &wanted {
            pipelines.retain(|p| {
                p["name"] == wanted.name()
                    && wanted.namespace().is_none_or(|namespace| p["workload_namespace"] == namespace)
            });
            ensure!(!pipelines.is_empty(), "the agent knows no pipeline named {wanted}");
        }
        let report = || Report::deserialize(&json).context(NOT_A_REPORT);
        let text = match (self.json, wanted.is_some()) {
            (true, _) => format!("{json:#}\n"),
            (_, true) => text::status(&report()?, true, usize::MAX),
            _ => text::status(&report()?, self.detail, NEWEST_INCIDENTS),
        };
        let printed = print(&text);
        // A closed pipe must not turn trouble into a success.
        if self.fail && overview::has_trouble(&report()?) {
            return Ok(IN_TROUBLE.into());
        }
        Ok(printed.map(|()| ExitCode::SUCCESS)?)
    }
}
