//! Runs a job and reports on it. The job comes first: nothing that goes wrong with the reporting may touch it.

mod pump;
mod sender;
mod signals;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use lagline_core::{Channel, Exit, Job, JobObserver, PipelineId, TraceParent, WRAP_NOTICE};
use lagline_systems::net::client::Client;
use lagline_systems::util::clock;
use lagline_systems::util::terminal::{plain, plain_path};
use rustix::process::{Pid, Signal, kill_process};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use self::pump::{Pump, Shared};
use self::sender::EventSender;
use crate::export::report::Report;

const FLUSH_INTERVAL: Duration = Duration::from_millis(250);
const FLUSHES_PER_BATCH: u32 = 4;
const FLUSHES_PER_PULSE: u32 = 40;

/// Where a job's events and report go.
pub struct Outlets {
    pub client: Option<Client>,
    pub events: Option<PathBuf>,
    pub report: Option<PathBuf>,
}

/// Returns the job's own exit code, or as a shell would: 128 plus a fatal signal, and 126 or 127 if it cannot start.
pub async fn run(job: Job, pipeline: PipelineId, command: &[OsString], outlets: Outlets) -> anyhow::Result<ExitCode> {
    if job == Job::Loader {
        // Before all else, so that it is in Meltano's log ahead of the extractor's first count.
        let _ = io::stderr().write_all(format!("{WRAP_NOTICE}\n").as_bytes());
    }
    let run = format!("{}-{:06x}", clock::now().format("%Y%m%dT%H%M%SZ"), fastrand::u32(..1 << 24));
    let observer = JobObserver::start(job, pipeline, run.clone(), trace_parent(), clock::now());
    let mut sender = EventSender::new(run, observer.uncounted_event(), outlets.client, outlets.events);
    let shared = Arc::new(Shared::new(observer));
    let mut signals = signals::catch()?;
    let (exit, code) = match spawn(job, command, &shared) {
        Ok((child, pumps)) => {
            let (status, cancelled) = supervise(job, child, &pumps, &mut signals, &shared, &mut sender).await?;
            let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8;
            let exit = match status.signal() {
                signal if cancelled || signal.is_some_and(signals::stops) => {
                    Exit::Stopped { cleanly: status.success() }
                }
                Some(signal) if signal == Signal::KILL.as_raw() => Exit::Killed,
                _ if status.success() => Exit::Success,
                _ => Exit::Failure(code),
            };
            (exit, code)
        }
        Err(error) => {
            tracing::error!(
                "cannot run {}: {error}",
                plain(&command.first().cloned().unwrap_or_default().to_string_lossy())
            );
            let code = if error.kind() == ErrorKind::NotFound { 127 } else { 126 };
            (Exit::Failure(code), code)
        }
    };
    let report = {
        let mut state = shared.lock();
        if job.is_destination() {
            state.report_timings();
        }
        sender.collect(&mut state.observer, true);
        state.observer.end(exit, clock::now());
        sender.collect_last(&mut state.observer);
        let (lines, views) = state.observer.report(clock::now());
        Report::new(lines, views, BTreeMap::new())
    };
    sender.write_file();
    if let Some(path) = outlets.report
        && let Err(error) = std::fs::write(&path, serde_json::to_string_pretty(&report)? + "\n")
    {
        tracing::warn!("cannot write the report to {}: {error}", plain_path(&path));
    }
    tokio::select! {
        () = sender.finish() => {}
        _ = signals.recv() => {}
    }
    Ok(ExitCode::from(code))
}

/// The span of whatever started this job. The job inherits the variable as it is.
fn trace_parent() -> Option<TraceParent> {
    let text = std::env::var("TRACEPARENT").ok().filter(|text| !text.trim().is_empty())?;
    text.parse().inspect_err(|cause| tracing::warn!("TRACEPARENT: {cause}, so it is ignored")).ok()
}

/// Starts the job, and returns the pumps that carry its output.
fn spawn(job: Job, command: &[OsString], shared: &Arc<Shared>) -> io::Result<(Child, Vec<Pump>)> {
    let (program, arguments) = command.split_first().ok_or(ErrorKind::NotFound)?;
    let stdin = if job.is_destination() { Stdio::piped() } else { Stdio::inherit() };
    let stderr = if job.is_destination() { Stdio::inherit() } else { Stdio::piped() };
    let mut child = Command::new(program).args(arguments).stdin(stdin).stdout(Stdio::piped()).stderr(stderr).spawn()?;
    let mut pumps = Vec::new();
    if let Some(stdin) = child.stdin.take() {
        // Nobody waits for this one: once the destination has gone, the source may never write again.
        Pump::start(io::stdin(), stdin, Channel::Data, true, shared.clone())?;
    }
    if let Some(stdout) = child.stdout.take() {
        let channel = if job.is_destination() { Channel::Reply } else { Channel::Data };
        pumps.push(Pump::start(stdout, io::stdout(), channel, false, shared.clone())?);
    }
    if let Some(stderr) = child.stderr.take() {
        pumps.push(Pump::start(stderr, io::stderr(), Channel::Reply, false, shared.clone())?);
    }
    Ok((child, pumps))
}

/// Waits until the job has exited and its output is through. Also returns whether it was asked to stop.
async fn supervise(
    job: Job,
    mut child: Child,
    pumps: &[Pump],
    signals: &mut mpsc::UnboundedReceiver<Signal>,
    shared: &Shared,
    sender: &mut EventSender,
) -> io::Result<(ExitStatus, bool)> {
    let mut child_changed = signal(SignalKind::child())?;
    let mut flush = tokio::time::interval(FLUSH_INTERVAL);
    flush.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let mut flushes = 0_u32;
    let mut cancelled = false;
    loop {
        let exited = child.try_wait()?;
        if let Some(status) = exited.filter(|_| pumps.iter().all(Pump::is_through)) {
            return Ok((status, cancelled));
        }
        tokio::select! {
            _ = child_changed.recv() => {}
            () = tokio::time::sleep(Duration::from_millis(2)), if exited.is_some() => {}
            Some(caught) = signals.recv() => {
                cancelled |= exited.is_none() && matches!(caught, Signal::TERM | Signal::INT);
                match exited {
                    Some(status) => return Ok((status, cancelled)),
                    None if signals::came_from_terminal(caught) => {}
                    None => kill_process(Pid::from_child(&child), caught).unwrap_or_default(),
                }
            }
            _ = flush.tick() => {
                let mut state = shared.lock();
                if flushes.is_multiple_of(FLUSHES_PER_PULSE) {
                    state.observer.pulse(clock::now());
                }
                flushes = flushes.wrapping_add(1);
                if job.is_destination() && flushes.is_multiple_of(FLUSHES_PER_BATCH) {
                    state.report_timings();
                }
                sender.collect(&mut state.observer, false);
                drop(state);
                sender.write_file();
            }
        }
    }
}
