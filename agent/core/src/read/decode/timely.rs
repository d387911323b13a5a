//! Timely's and differential's log events as serde writes them, each in an envelope that names its worker:
//! `{"worker":0,"elapsed_ns":1815259,"stream":"differential","event":{"Batch":{"operator":3,"length":101}}}`

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Decoded, Emit};
use crate::json::{Object, Raw};
use crate::read::decode::worker_log::{Delta, WorkerLog};
use crate::types::event::{Event, Kind};
use crate::types::problem::Problem;
use crate::types::system::System;
use crate::types::worker::{Edge, MAX_WORKERS, WorkerReport};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Timely {
    workers: BTreeMap<u32, LoggedWorker>,
    entries: usize,
    /// Lines were lost, and the pipeline has yet to hear of it.
    damaged: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct LoggedWorker {
    log: WorkerLog,
    /// The last time in each stream. One that goes back belongs to a new process.
    clocks: [u64; 2],
}

impl Timely {
    pub fn decode(&mut self, object: &Object<'_>, emit: &mut impl Emit) -> Decoded {
        let (Some(_), Some(event)) = (object.get("elapsed_ns"), object.object("event")) else { return Ok(false) };
        let Some((Some(kind), fields)) = event.members().next() else { return Ok(false) };
        // The envelope is each program's own, so the kind of event is a surer guide than what it calls the stream.
        let stream = match &*kind {
            "Operates" | "Channels" | "Schedule" | "Messages" | "Shutdown" => 0,
            "Batch" | "Merge" | "Drop" | "TraceShare" => 1,
            _ => return Ok(object.get("worker").is_some() && object.get("stream").is_some()),
        };
        self.report_damage(emit);
        let read = self.read(object, stream, &kind, fields, emit);
        self.damaged |= read.is_err() && stream == 1;
        self.report_damage(emit);
        read.map(|()| true)
    }

    fn read(
        &mut self,
        envelope: &Object<'_>,
        stream: usize,
        kind: &str,
        fields: Raw<'_>,
        emit: &mut impl Emit,
    ) -> Result<(), Problem> {
        let index = u32::try_from(position(envelope, "worker")?).map_err(|_| invalid("worker"))?;
        let at = position(envelope, "elapsed_ns")?;
        let delta = delta(
            kind,
            &fields.object().ok_or(Problem::Invalid { field: "event", expected: "an object of objects" })?,
            at,
        )?;
        if self.workers.len() >= MAX_WORKERS && !self.workers.contains_key(&index) {
            return Err(Problem::Other("one log may hold 4,096 workers at most"));
        }
        if self.workers.get(&index).is_some_and(|worker| at < worker.clocks[stream]) {
            // Workers start together, and there may be fewer of them now.
            self.forget(emit);
        }
        let worker = self.workers.entry(index).or_default();
        let before = worker.log.len();
        worker.clocks[stream] = at;
        worker.log.leave_room_for(self.entries.saturating_sub(before));
        if let Some(change) = delta.and_then(|delta| worker.log.apply(delta)) {
            send(index, worker.log.report_of(change), emit);
        }
        self.entries = (self.entries + worker.log.len()).saturating_sub(before);
        Ok(())
    }

    pub fn forget(&mut self, emit: &mut impl Emit) {
        std::mem::take(self).workers.into_keys().for_each(|gone| send(gone, WorkerReport::default(), emit));
    }

    /// `remains` is what could be read of the lost input. A line of timely's own stream holds no sizes.
    pub fn note_loss(&mut self, remains: &[u8]) {
        let has = |text: &[u8]| memchr::memmem::find(remains, text).is_some();
        self.damaged |= !self.workers.is_empty() && (!has(b"\"timely\"") || has(b"\"differential"));
    }

    pub fn report_damage(&mut self, emit: &mut impl Emit) {
        if std::mem::take(&mut self.damaged) {
            for (index, worker) in &mut self.workers {
                if let Some(report) = worker.log.forget_sizes() {
                    send(*index, report, emit);
                }
            }
        }
    }
}

fn send(worker: u32, report: WorkerReport, emit: &mut impl Emit) {
    emit(Event::new(System::TIMELY, None, Kind::Dataflow(Box::new(WorkerReport { worker: Some(worker), ..report }))));
}

fn invalid(field: &'static str) -> Problem {
    Problem::Invalid { field, expected: "a whole number that is not negative" }
}

/// A worker's clock passes 2^53 nanoseconds after 104 days.
fn position(object: &Object<'_>, field: &'static str) -> Result<u64, Problem> {
    let raw = object.get(field).ok_or(Problem::Missing(field))?;
    crate::json::digits(raw.0).or_else(|| raw.count()).ok_or(invalid(field))
}

fn list<T: serde::de::DeserializeOwned>(object: &Object<'_>, field: &'static str) -> Result<T, Problem> {
    let raw = object.get(field).ok_or(Problem::Missing(field))?;
    serde_json::from_slice(raw.0).map_err(|_| Problem::Invalid { field, expected: "a list of whole numbers" })
}

/// `None` for an event that changes no figure.
fn delta(kind: &str, fields: &Object<'_>, at: u64) -> Result<Option<Delta>, Problem> {
    let number = |field| position(fields, field);
    Ok(Some(match kind {
        "Schedule" => match fields.get("start_stop").and_then(Raw::escaped) {
            Some(b"Start") => Delta::Start { id: number("id")?, at },
            Some(b"Stop") => Delta::Stop { id: number("id")?, at },
            _ => return Err(Problem::NotOneOf { field: "start_stop", words: &["Start", "Stop"] }),
        },
        "Messages" if fields.get("is_send").and_then(Raw::flag) == Some(true) => Delta::Sent {
            channel: number("channel")?,
            records: number("record_count").or_else(|problem| number("length").map_err(|_| problem))?,
        },
        "Operates" => Delta::Operates {
            id: number("id")?,
            address: list(fields, "addr")?,
            name: fields.text("name").ok_or(Problem::Missing("name"))?.into_owned(),
        },
        "Channels" => Delta::Channel(Edge {
            id: number("id")?,
            scope: list(fields, "scope_addr")?,
            source: list(fields, "source")?,
            target: list(fields, "target")?,
            ..Edge::default()
        }),
        "Shutdown" => Delta::Shutdown { id: number("id")? },
        "Batch" => Delta::Sealed { operator: number("operator")?, length: number("length")? },
        "Merge" if fields.get("complete").is_some() => Delta::Merged {
            operator: number("operator")?,
            inputs: [number("length1")?, number("length2")?],
            output: number("complete")?,
        },
        "Drop" => Delta::Dropped { operator: number("operator")?, length: number("length")? },
        "TraceShare" if fields.get("diff").and_then(Raw::number).is_some_and(|diff| diff < 0.0) => {
            Delta::Released { operator: number("operator")? }
        }
        _ => return Ok(None),
    }))
}
