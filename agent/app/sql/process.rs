//! Runs a query in a process of its own. SQLite cannot be stopped within a function call or while it compiles, and its
//! limit on memory is one for a whole process, which in the agent would be the state directory's too.

use std::io::{self, BufReader, BufWriter, PipeReader, PipeWriter, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;

use rmp_serde::encode::{self, write};
use rustix::process::Signal;
use serde_json::Value;
use tokio::process::{Child, Command};

use super::database::WorkOrder;
use super::relations::RELATIONS;
use super::turns::Turn;
use super::views::{SqlViews, may_name};
use super::{Failure, FailureKind, Outcome, SqlCall, SqlPurpose, worker};
use crate::config::Sql;
use crate::export::report::Report;

/// The outcome of each statement, up to the first that fails. If this is dropped, the process is killed.
pub(super) async fn run(
    call: SqlCall,
    views: SqlViews,
    report: impl FnOnce() -> Report + Send + 'static,
    limits: Sql,
    turn: Turn,
) -> io::Result<Vec<Outcome>> {
    let (mut child, input, output) = start()?;
    // The turn lasts until both the process and the thread that feeds it are done.
    let turn = Arc::new(turn);
    let feeding = turn.clone();
    let talk = tokio::task::spawn_blocking(move || {
        let _turn = feeding;
        // A process that stops reading says why, or its end does.
        let _ = send(&input, call, views, report, limits);
        receive(output)
    });
    let ended = tokio::time::timeout(limits.timeout.get(), child.wait()).await;
    if ended.is_err() {
        child.kill().await?;
    }
    let (mut outcomes, is_whole) = talk.await?;
    if !is_whole {
        outcomes.push(Err(match ended {
            Ok(status) => died(status?, limits),
            Err(_) => {
                Failure(FailureKind::Deadline, format!("the query was cut off after {} (sql.timeout)", *limits.timeout))
            }
        }));
    }
    Ok(outcomes)
}

fn start() -> io::Result<(Child, PipeWriter, PipeReader)> {
    // This is the running program even after an upgrade has replaced its file.
    let running = PathBuf::from("/proc/self/exe");
    let program = if running.exists() { running } else { std::env::current_exe()? };
    let ((its_input, input), (output, its_output)) = (io::pipe()?, io::pipe()?);
    let mut command = Command::new(program);
    command.arg0("lagline").arg(worker::ARGUMENT).stdin(its_input).stdout(its_output).stderr(Stdio::null());
    Ok((command.kill_on_drop(true).spawn()?, input, output))
}

fn send(
    input: &PipeWriter,
    call: SqlCall,
    views: SqlViews,
    report: impl FnOnce() -> Report,
    limits: Sql,
) -> Result<(), encode::Error> {
    let views = views.reached_by(&call.sql);
    let texts = views.iter().map(|view| &view.definition).chain([&call.sql]);
    let text: String = texts.map(|sql| sql.to_ascii_lowercase() + ";").collect();
    let relations: Vec<_> = RELATIONS.iter().filter(|relation| may_name(&text, relation.name)).collect();
    let report = (call.purpose != SqlPurpose::Check && !relations.is_empty()).then(report);
    let tables = relations.iter().map(|relation| (relation.name.to_owned(), relation.columns.clone())).collect();
    let mut input = BufWriter::new(input);
    write(&mut input, &WorkOrder { call, views, tables, rows: limits.rows, memory_bytes: limits.memory_bytes })?;
    for relation in relations {
        let mut sent = Ok(());
        if let Some(report) = &report {
            (relation.rows)(report, &mut |row| {
                if sent.is_ok() {
                    sent = write(&mut input, &row);
                }
            });
        }
        sent?;
        write(&mut input, &Value::Null)?;
    }
    input.flush().map_err(serde::ser::Error::custom)
}

/// Also says whether that was all.
fn receive(output: PipeReader) -> (Vec<Outcome>, bool) {
    let (mut output, mut outcomes) = (BufReader::new(output), Vec::new());
    loop {
        match rmp_serde::from_read(&mut output) {
            Ok(Some(outcome)) => outcomes.push(outcome),
            end => return (outcomes, end.is_ok()),
        }
    }
}

fn died(status: ExitStatus, limits: Sql) -> Failure {
    // The heap was used up, or the stack, or the memory of the machine.
    let for_memory = [Signal::ABORT, Signal::SEGV, Signal::KILL];
    if for_memory.iter().any(|signal| status.signal() == Some(signal.as_raw())) {
        return Failure::memory(limits.memory_bytes);
    }
    Failure::busy(format!("the query's process ended early ({status})"))
}
