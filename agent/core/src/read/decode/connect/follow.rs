//! What each sentence changes in its connector's state, and the events that it gives.

use std::time::Duration;

use super::chunks::TableRows;
use super::connectors::ConnectorState;
use super::failures::{FLUSH_FAILED, Harm, KnownFailure};
use super::layout::TaskId;
use super::sentence::WorkerSentence;
use super::trace::JavaTrace;
use super::{Emit, OpenFailure, say};
use crate::types::error::{ErrorClass, ReportedError, Side};
use crate::types::event::{Kind, Progress, ReadState, ServiceState};
use crate::types::name::{StreamName, shortened};
use crate::types::time::Time;

/// Two flushes at Connect's default interval, and their timeouts.
const TWO_FLUSHES: Duration = Duration::from_secs(150);

/// One line about a connector.
pub(super) struct Follower<'a, E> {
    pub name: &'a str,
    pub task: u64,
    pub time: Option<Time>,
    pub state: &'a mut ConnectorState,
    pub emit: &'a mut E,
}

impl<E: Emit> Follower<'_, E> {
    /// Returns the failure that the line begins.
    pub fn follow(&mut self, sentence: WorkerSentence<'_>) -> Option<OpenFailure> {
        let now = self.now();
        match sentence {
            WorkerSentence::TornCount => self.serve(ServiceState::Working),
            // A task prints this as it dies, too.
            WorkerSentence::Acknowledged(0) => {}
            WorkerSentence::Acknowledged(count) => self.acknowledge(count),
            WorkerSentence::Table { name, rows: None, .. } => self.read_table(name, TableRows::Begun),
            WorkerSentence::Table { name, rows: Some(rows), is_whole } => {
                self.read_table(name, if is_whole { TableRows::All(rows) } else { TableRows::SoFar(rows) })
            }
            WorkerSentence::Chunk { table, number, step } => {
                let rows = self.state.chunks.note(table, number, step);
                self.read_table(table, rows);
            }
            WorkerSentence::SnapshotCompleted => self.end_snapshot(ReadState::Complete),
            WorkerSentence::SnapshotAborted => self.abort_snapshot(),
            WorkerSentence::ConnectorCreated { is_sink } => {
                self.state.is_sink = is_sink;
                self.state.revive(self.task);
                if std::mem::take(&mut self.state.has_failed) {
                    self.resume_unless_halted();
                }
            }
            WorkerSentence::Instantiated { is_source, is_debezium } => {
                (self.state.is_source, self.state.is_debezium) = (is_source, is_debezium);
                self.state.is_sink |= !is_source;
                self.state.forget_stop(self.task);
            }
            WorkerSentence::Started => {
                self.state.revive(self.task);
                self.resume();
            }
            WorkerSentence::ServerStarted => {
                self.state.revive(self.task);
                self.serve(ServiceState::Booted);
            }
            WorkerSentence::Streaming => {
                if !self.state.is_copying {
                    // This ends a snapshot that a crash cut short, whichever log it was in.
                    self.end_snapshot(ReadState::Complete);
                }
                self.resume();
            }
            WorkerSentence::Restarted => self.resume(),
            WorkerSentence::BinlogConnected => {
                self.state.is_closing = false;
                self.resume();
            }
            WorkerSentence::BinlogDisconnected => {
                if !self.state.is_closing && !self.state.is_down() && !self.state.is_stopping(self.task, now) {
                    self.state.disconnected_at = Some(now);
                    self.halt("binlog_disconnected", Side::Source, ErrorClass::Unreachable);
                }
            }
            WorkerSentence::BinlogFailing => self.state.is_closing = true,
            WorkerSentence::Closing => {
                self.state.is_closing = true;
                self.abort_snapshot();
            }
            WorkerSentence::BackingOff => self.state.is_halted = true,
            // The task may be moving to another worker, so it has not stopped, and is expected to say no more.
            WorkerSentence::Stopping => {
                self.state.stop(self.task, now);
                if self.task != TaskId::CONNECTOR {
                    self.abort_snapshot();
                }
            }
            WorkerSentence::ServerStopped if self.state.killed_since().is_none() => self.serve(ServiceState::Stopped),
            // A worker that has lost its brokers stops its tasks, after which no flush fails any more.
            WorkerSentence::StopTimedOut
                if now.since(self.state.flush_failed_at).is_some_and(|ago| ago <= TWO_FLUSHES) =>
            {
                self.halt("stop_timed_out", Side::Storage, ErrorClass::Timeout)
            }
            WorkerSentence::Failed { failure, topic, is_sink } => {
                self.state.is_sink |= is_sink;
                return self.fail(failure, topic);
            }
            WorkerSentence::ServerStopped
            | WorkerSentence::StopTimedOut
            | WorkerSentence::Repeat
            | WorkerSentence::WorkerStarting
            | WorkerSentence::Coordinating(_)
            | WorkerSentence::Deleted(_) => {}
        }
        None
    }

    fn now(&self) -> Time {
        self.time.unwrap_or_default()
    }

    fn say(&mut self, kind: Kind<'_>) {
        say(self.name, self.time, kind, self.emit);
    }

    fn serve(&mut self, state: ServiceState) {
        self.say(Kind::Service(state));
    }

    fn resume(&mut self) {
        self.state.disconnected_at = None;
        self.state.is_halted = false;
        self.resume_unless_halted();
    }

    fn resume_unless_halted(&mut self) {
        if !self.state.is_down() {
            self.serve(ServiceState::Reading);
        }
    }

    fn acknowledge(&mut self, count: u64) {
        let now = self.now();
        // What had been read before the binlog was lost is acknowledged at the next flush.
        self.state.disconnected_at.take_if(|lost| now.elapsed(*lost) > TWO_FLUSHES);
        self.state.is_halted = self.state.disconnected_at.is_some();
        // Progress ends only the trouble before it, so this is dated before the trouble that it says nothing of.
        let trouble = [self.state.killed_since(), self.state.disconnected_at].into_iter().flatten().min();
        let time = trouble.map(|since| since.minus(Duration::from_nanos(1))).or(self.time);
        say(
            self.name,
            time,
            Kind::Written { stream: StreamName::default(), count, bytes: None, exact: true },
            self.emit,
        );
    }

    fn read_table(&mut self, table: &str, rows: TableRows) {
        self.state.is_copying = true;
        let progress = |done, state| {
            let stream = Some(StreamName::new(None, table.into()));
            Kind::Progress(Progress { stream, done, estimate: None, state: Some(state) })
        };
        if matches!(rows, TableRows::Begun) {
            // This forgets the rows of an earlier snapshot.
            self.say(progress(None, ReadState::Waiting));
        }
        self.say(match rows {
            TableRows::Begun | TableRows::Unknown => progress(None, ReadState::Reading),
            TableRows::SoFar(rows) => progress(Some(rows), ReadState::Reading),
            TableRows::All(rows) => progress(Some(rows), ReadState::Complete),
        });
    }

    fn end_snapshot(&mut self, state: ReadState) {
        self.state.is_copying = false;
        self.state.chunks.clear();
        self.say(Kind::Progress(Progress { state: Some(state), ..Progress::default() }));
    }

    fn abort_snapshot(&mut self) {
        if self.state.is_copying {
            self.end_snapshot(ReadState::Incomplete);
        }
    }

    /// For a failure that has no stack trace.
    fn halt(&mut self, code: &str, side: Side, class: ErrorClass) {
        self.state.is_halted = true;
        self.say(ReportedError { side: Some(side), class, ..ReportedError::new(code) }.into());
    }

    fn fail(&mut self, failure: &KnownFailure, topic: Option<&str>) -> Option<OpenFailure> {
        let (now, state) = (self.now(), &mut *self.state);
        let is_stopping = state.is_stopping(self.task, now);
        let harm = match failure.harm {
            // It is a sign of lost brokers, which is also why a worker stops its tasks.
            Harm::Passes if failure.code == FLUSH_FAILED => {
                state.flush_failed_at = now;
                Harm::Passes
            }
            // Stopping a task interrupts whatever it is doing.
            Harm::Kills | Harm::Halts | Harm::Passes | Harm::Unknown if is_stopping => Harm::Harmless,
            // It must not decide when that trouble ends.
            Harm::Unknown if state.is_down() => Harm::Harmless,
            harm => harm,
        };
        if state.is_repeat(self.task, failure, now) {
            return None;
        }
        match harm {
            Harm::Kills | Harm::PreventsStart => state.kill(self.task, now),
            Harm::Halts => state.is_halted = true,
            Harm::Passes | Harm::Unknown | Harm::Harmless => {}
        }
        Some(OpenFailure {
            connector: self.name.to_owned(),
            process: 0,
            time: self.time,
            code: failure.code.to_owned(),
            side: failure.side,
            class: failure.class,
            topic: topic.map(|topic| shortened(topic).into_owned()),
            may_pass: !state.is_down(),
            is_harmless: harm == Harm::Harmless,
            trace: JavaTrace::of_task(state.is_sink),
        })
    }
}
