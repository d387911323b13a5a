//! `lagline wrap` and `lagline exec`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use lagline_core::{Job, PipelineId};
use lagline_systems::net::client::Client;
use lagline_systems::util::scalar::{Endpoint, Parsed};

use crate::job::{self, Outlets};

#[derive(clap::Args)]
pub struct Exec {
    /// The pipeline that this run belongs to: NAME or NAMESPACE/NAME
    #[arg(long, value_name = "NAME")]
    pipeline: Parsed<PipelineId>,
    /// The agent to report to. Its token is read from LAGLINE_TOKEN
    /// [default: LAGLINE_AGENT, or without --events http://127.0.0.1:9788]
    #[arg(long, value_name = "URL")]
    agent: Option<Parsed<Endpoint>>,
    /// Append the events to this file, for an agent to follow
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,
    /// Write the JSON report of this run here, at exit
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The command to run
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn warn_and_go_on(error: anyhow::Error) -> Option<Parsed<Endpoint>> {
    tracing::warn!("{error}, so it is ignored");
    None
}

impl Exec {
    pub async fn execute(self, job: Job) -> anyhow::Result<ExitCode> {
        let under_meltano = std::env::var_os("MELTANO_LOADER_NAME").is_some();
        let job = if job == Job::Destination && under_meltano { Job::Loader } else { job };
        let by_default = self.events.is_none().then(super::local_agent).flatten();
        let client =
            self.agent.or(super::agent_from_env().unwrap_or_else(warn_and_go_on)).or(by_default).and_then(|agent| {
                Client::new(agent.0)
                    .inspect_err(|error| tracing::warn!("{error:#}, so no agent hears of this run"))
                    .ok()
            });
        job::run(job, self.pipeline.0, &self.command, Outlets { client, events: self.events, report: self.report })
            .await
    }
}
