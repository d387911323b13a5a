//! `lagline wait`. It keeps no state in the agent and only asks again, so a restart of that costs nothing.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use lagline_core::words::duration;
use lagline_core::{PipelineId, Time};
use lagline_systems::net::client::Client;
use lagline_systems::util::clock;
use lagline_systems::util::scalar::{Interval, Parsed};
use lagline_systems::util::terminal::plain;

use super::picking::pick;
use super::{AgentFlag, print};

const TIMED_OUT: u8 = 4;
const SHORTEST_REST: Duration = Duration::from_millis(250);
const LONGEST_REST: Duration = Duration::from_secs(3);
/// How often it says what it is waiting for. It also does so at first.
const TELL_EVERY: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Wait {
    #[command(flatten)]
    agent: AgentFlag,
    /// NAME, or NAMESPACE/NAME
    #[arg(long, value_name = "NAME")]
    pipeline: Parsed<PipelineId>,
    /// Wait only for this stream, such as a table
    #[arg(long, value_name = "NAME")]
    stream: Option<String>,
    /// Wait for all that was written before this time, such as 2026-12-31T09:00:00Z [default: now]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    as_of: Option<Time>,
    /// Give up after this long, with the status 4
    #[arg(long, value_name = "DURATION", default_value = "1h")]
    timeout: Parsed<Interval>,
}

/// What is being waited for.
struct Question {
    client: Client,
    pipeline: PipelineId,
    stream: Option<String>,
    as_of: Time,
    /// When the command began, if it is as of now. That has yet to be set by the agent's clock.
    began: Option<Instant>,
}

impl Wait {
    pub async fn execute(self) -> anyhow::Result<ExitCode> {
        let (began, timeout) = (Instant::now(), self.timeout.get());
        let mut question = Question {
            client: self.agent.client()?,
            pipeline: self.pipeline.0,
            stream: self.stream,
            as_of: self.as_of.unwrap_or_else(clock::now),
            began: self.as_of.is_none().then_some(began),
        };
        let (mut why_not, mut told) = ("the agent has not answered".to_owned(), None::<Instant>);
        // Even with no time to wait, it asks once.
        let deadline = began + timeout.max(LONGEST_REST);
        while let Ok(answer) = tokio::time::timeout_at(deadline.into(), question.ask()).await {
            match answer? {
                Ok(through) => {
                    let through = through.format("%F %T UTC");
                    print(&format!("{} has all that was written before {through}.\n", question.subject()))?;
                    return Ok(ExitCode::SUCCESS);
                }
                Err(why) => why_not = plain(&why).into_owned(),
            }
            let Some(left) = timeout.checked_sub(began.elapsed()) else { break };
            if told.is_none_or(|told| told.elapsed() >= TELL_EVERY) {
                tracing::info!("waiting for {}: {why_not}", question.subject());
                told = Some(Instant::now());
            }
            tokio::time::sleep((began.elapsed() / 20).clamp(SHORTEST_REST, LONGEST_REST).min(left)).await;
        }
        let (subject, as_of) = (question.subject(), question.as_of.format("%F %T UTC"));
        tracing::error!(
            "after {}, {subject} is not proven to have all from before {as_of}: {why_not}",
            duration(timeout)
        );
        Ok(ExitCode::from(TIMED_OUT))
    }
}

impl Question {
    /// The outer error is one that waiting cannot mend.
    async fn ask(&mut self) -> anyhow::Result<Result<Time, String>> {
        let report = match self.client.report_on(self.pipeline.as_str()).await {
            Ok(report) => report,
            Err(call) if call.is_denied => return Err(call.error),
            Err(call) => return Ok(Err(format!("{:#}", call.error))),
        };
        let Some(view) = pick(&report, &self.pipeline)? else {
            return Ok(Err("the agent knows no pipeline of that name".to_owned()));
        };
        // A clock that is behind the agent's would let an earlier poll pass for a later one.
        if let Some((began, judged_at)) = self.began.take().zip(view.judged_at) {
            self.as_of = self.as_of.max(judged_at.minus(began.elapsed()));
        }
        let answer = view.has_arrived(self.stream.as_deref(), self.as_of);
        // It names no streams, so the answer is for all that it moves, whatever was asked for.
        self.stream.take_if(|_| answer.is_ok() && view.streams.is_empty());
        Ok(answer)
    }

    fn subject(&self) -> String {
        let stream = self.stream.as_ref().map(|stream| format!("{stream} of ")).unwrap_or_default();
        plain(&format!("{stream}{}", self.pipeline)).into_owned()
    }
}

fn parse_time(text: &str) -> Result<Time, &'static str> {
    Time::parse(text.as_bytes()).ok_or("expected a date and a time with its offset, such as 2026-12-31T09:00:00Z")
}
