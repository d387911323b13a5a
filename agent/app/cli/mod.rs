//! The command line.

mod analyze;
mod check;
mod demo;
mod discover;
mod job;
mod orders;
mod picking;
mod query;
mod run;
mod status;
mod verify;
mod wait;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser};
use lagline_core::Job;
use lagline_systems::net::client::Client;
use lagline_systems::util::scalar::{Endpoint, Parsed};

use crate::export::orders::Action;

/// Watches data replication: what is really committed, how far behind it is, and what is holding it up.
#[derive(Parser)]
#[command(name = "lagline", version, max_term_width = 100)]
pub enum Cli {
    /// Run the agent: follow logs, take posted events, serve metrics and send spans
    Run(run::RunArgs),
    /// Watch a small real replication through an outage, the loss of a row, and a slow source, CPU and storage
    Demo(demo::Demo),
    /// Report on saved logs, trace files, or a table's or a flow's folder
    Analyze(analyze::Analyze),
    /// Run an Airbyte destination or a Singer target, counting what passes through:
    /// SOURCE | lagline wrap ... -- DESTINATION
    Wrap(job::Exec),
    /// Run any job, and report its start, its end and what its output shows
    Exec(job::Exec),
    /// Show how each of a running agent's pipelines is doing, and which inputs are down
    Status(status::StatusArgs),
    /// Wait until a pipeline, or one of its streams, has all that was written before a time
    Wait(wait::Wait),
    /// Compare the rows at both ends of a pipeline, even while they are being written
    Verify(verify::Verify),
    /// Clear a pipeline's signs of past losses, once those have been dealt with
    Acknowledge(orders::Target),
    /// Stop a pipeline's alerts for a while. Its figures are still shown
    Mute(orders::Mute),
    /// End a pipeline's mute
    Unmute(orders::Target),
    /// Drop a pipeline that is gone for good, with its counts, its incidents and its alerts
    Forget(orders::Target),
    /// List each file, pod, server, slot and so on that a running agent found, and why it is read or skipped
    Discover(discover::Discover),
    /// Run SQL over a running agent's state, if its config allows that
    Query(query::Query),
    /// Report every error in a config file, and try its formats and its inputs
    Check(check::CheckArgs),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(clap::Args)]
struct AgentFlag {
    /// The agent to call. Its token is read from LAGLINE_TOKEN [default: LAGLINE_AGENT, or http://127.0.0.1:9788]
    #[arg(long, value_name = "URL")]
    agent: Option<Parsed<Endpoint>>,
}

impl AgentFlag {
    fn client(self) -> anyhow::Result<Client> {
        let stated = if self.agent.is_some() { self.agent } else { agent_from_env().map_err(misuse)? };
        Client::new(stated.or_else(local_agent).context("no agent is named")?.0)
    }
}

/// An empty variable is an unset one, as Compose and Helm often leave it.
fn agent_from_env() -> anyhow::Result<Option<Parsed<Endpoint>>> {
    let stated = std::env::var("LAGLINE_AGENT").ok().filter(|url| !url.is_empty());
    stated.map(|url| url.parse().map_err(|cause| anyhow::anyhow!("LAGLINE_AGENT: {cause}"))).transpose()
}

fn local_agent() -> Option<Parsed<Endpoint>> {
    format!("http://{}", crate::config::DEFAULT_ADDRESS).parse().ok()
}

/// Bad usage or config, which exits with 2.
#[derive(Debug)]
pub struct Misuse(String);

impl std::fmt::Display for Misuse {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Misuse {}

fn misuse(error: impl Into<anyhow::Error>) -> anyhow::Error {
    Misuse(format!("{:#}", error.into())).into()
}

impl Cli {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        // The engine has a thread of its own. What is left is light, and more threads would only cost memory.
        let runtime = tokio::runtime::Builder::new_current_thread().max_blocking_threads(4).enable_all().build()?;
        let result = runtime.block_on(self.dispatch());
        runtime.shutdown_background();
        result
    }

    async fn dispatch(self) -> anyhow::Result<ExitCode> {
        match self {
            Cli::Run(run) => run.execute().await?,
            Cli::Demo(demo) => demo.execute().await?,
            Cli::Analyze(analyze) => analyze.execute().await?,
            Cli::Wrap(wrap) => return wrap.execute(Job::Destination).await,
            Cli::Exec(exec) => return exec.execute(Job::Whole).await,
            Cli::Wait(wait) => return wait.execute().await,
            Cli::Verify(verify) => return verify.execute().await,
            Cli::Acknowledge(target) => target.order(Action::Acknowledge).await?,
            Cli::Mute(mute) => mute.execute().await?,
            Cli::Unmute(target) => target.order(Action::Unmute).await?,
            Cli::Forget(target) => target.order(Action::Forget).await?,
            Cli::Discover(discover) => discover.execute().await?,
            Cli::Query(query) => query.execute().await?,
            Cli::Status(status) => return status.execute().await,
            Cli::Check(check) => return check.execute().await,
            Cli::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "lagline", &mut script);
                io::stdout().write_all(&script)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Unlike `print!`, this does not panic on a closed pipe.
fn print(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes())
}
