//! lagline's own events: one JSON object a line, printed to a log or posted.

mod encode;
mod fields;
mod loss;
mod near_miss;

use std::borrow::Cow;

use serde::de::IgnoredAny;

use self::fields::Fields;
pub(super) use self::loss::{damage, uncounted};
use super::Emit;
use crate::json::Object;
use crate::types::error::{ErrorClass, ReportedError};
use crate::types::event::{
    Backlog, Batch, Emission, Event, Fate, Kind, Marker, NumberedFlush, Progress, ReadState, Scope, ServiceState,
    Timing, Totals,
};
use crate::types::key::Key;
use crate::types::loss::Loss;
use crate::types::name::PipelineId;
use crate::types::problem::Problem;
use crate::types::status::Outcome;

pub(crate) const MARKER: &str = "lagline";

const KINDS: &[&str] = &[
    "records",
    "dropped",
    "checkpoint",
    "commit",
    "batch",
    "span",
    "lag",
    "position",
    "heartbeat",
    "error",
    "start",
    "end",
    "written",
    "flush",
    "totals",
    "uncounted",
    "loss",
    "retry",
    "progress",
    "service",
    "dataflow",
    "near_miss",
];

/// Whether a broken line looks as if it was meant for us.
pub(super) fn mentioned(text: &[u8]) -> bool {
    memchr::memmem::find(text, b"\"lagline\"").is_some()
}

/// Reads text that must be one event.
pub(crate) fn parse(text: &[u8], emit: &mut impl Emit) -> Result<(), Problem> {
    decode(&Object::parse(text).ok_or(Problem::NotJson)?, text, emit)
}

/// Emits the event, and after it a near miss among its keys.
pub(super) fn decode(object: &Object<'_>, text: &[u8], emit: &mut impl Emit) -> Result<(), Problem> {
    let event = event(object, text)?;
    let remark = near_miss::find(object).map(|miss| Event { kind: Kind::NearMiss(miss), ..event.clone() });
    emit(event);
    remark.into_iter().for_each(emit);
    Ok(())
}

fn event<'a>(object: &Object<'a>, text: &[u8]) -> Result<Event<'a, 'a>, Problem> {
    serde_json::from_slice::<IgnoredAny>(text).map_err(|_| Problem::NotJson)?;
    let fields = Fields(object);
    let kind = kind(&fields)?;
    let pipeline = fields.text("pipeline")?;
    pipeline.as_deref().map_or(Ok(()), PipelineId::check).map_err(Problem::Other)?;
    Ok(Event {
        system: fields.system()?.unwrap_or_default(),
        pipeline,
        run: fields.label("run")?,
        time: fields.time("time")?,
        kind,
    })
}

fn kind<'a>(fields: &Fields<'_, 'a>) -> Result<Kind<'a>, Problem> {
    let stream = || fields.stream()?.ok_or(Problem::Missing("stream"));
    let count = || Ok(fields.count("count")?.unwrap_or(1));
    Ok(match fields.0.get(MARKER).ok_or(Problem::Missing(MARKER))?.escaped().unwrap_or_default() {
        b"records" => Kind::Records(Emission {
            stream: if fields.flag("commits_shown")? == Some(false) {
                fields.stream()?.unwrap_or_default()
            } else {
                stream()?
            },
            count: count()?,
            bytes: fields.count("bytes")?,
            source_time: fields.time("source_time")?,
            changed: fields.count("changed")?.unwrap_or(0),
            commits_shown: fields.flag("commits_shown")?.unwrap_or(true),
        }),
        b"totals" => Kind::Totals(Totals {
            stream: fields.stream()?.unwrap_or_default(),
            emitted: fields.count("emitted")?.ok_or(Problem::Missing("emitted"))?,
            committed: fields.count("committed")?,
            filtered: fields.count("filtered")?.unwrap_or(0),
            rejected: fields.count("rejected")?.unwrap_or(0),
            bytes_emitted: fields.count("bytes_emitted")?,
            bytes_committed: fields.count("bytes_committed")?,
        }),
        b"uncounted" => Kind::Uncounted,
        b"loss" => Kind::Loss {
            // A loss must page even if its code is misspelt.
            loss: fields.word("code").ok().flatten().unwrap_or(Loss::Reported),
            stream: fields.stream()?.unwrap_or_default(),
            count: fields.count("count")?,
        },
        b"dropped" => Kind::Dropped {
            stream: stream()?,
            count: count()?,
            reason: fields.label("reason")?.unwrap_or(Cow::Borrowed("unspecified")),
        },
        b"checkpoint" => Kind::Checkpoint(marker(fields)?),
        b"commit" => Kind::Commit {
            marker: marker(fields)?,
            rejected: fields.count("rejected")?.unwrap_or(0),
            stored: fields.count("stored")?,
        },
        b"written" => Kind::Written {
            stream: fields.stream()?.unwrap_or_default(),
            count: count()?,
            bytes: fields.count("bytes")?,
            exact: fields.flag("exact")?.unwrap_or(true),
        },
        b"flush" => Kind::Flush(NumberedFlush {
            sequence: fields.id("sequence")?.ok_or(Problem::Missing("sequence"))?.get(),
            after: fields.position("after")?.ok_or(Problem::Missing("after"))?,
            through: fields.position("through")?.ok_or(Problem::Missing("through"))?,
            count: fields.count("count")?.ok_or(Problem::Missing("count"))?,
            bytes: fields.count("bytes")?,
        }),
        b"retry" => Kind::Retry,
        b"batch" => Kind::Batch(batch(fields)?),
        b"span" => Kind::Span(Timing {
            name: fields.text("name")?.ok_or(Problem::Missing("name"))?,
            id: fields.id("id")?.map(u64::from),
            parent: fields.id("parent")?.map(u64::from),
            duration: fields.millis("duration_ms")?.ok_or(Problem::Missing("duration_ms"))?,
        }),
        b"lag" => Kind::Lag { seconds: fields.number("seconds")?.ok_or(Problem::Missing("seconds"))? },
        b"position" => match (fields.position("head")?, fields.position("committed")?) {
            (None, None) => return Err(Problem::Other("`head` or `committed` is needed")),
            (head, committed) => Kind::Position { head, committed },
        },
        b"heartbeat" => Kind::Heartbeat,
        // A program may use these keys for its own ends, and its error must count all the same.
        b"error" => {
            let text = fields.text("message").unwrap_or_default();
            let class_of_text = || text.as_ref().map(|text| ErrorClass::of_text(text.as_bytes()));
            Kind::from(ReportedError {
                code: fields.label("code")?.unwrap_or(Cow::Borrowed("unspecified")),
                side: fields.word("side").unwrap_or_default(),
                class: fields.word("class").ok().flatten().or_else(class_of_text).unwrap_or_default(),
                subject: fields.text("stream").unwrap_or_default(),
                text,
                harmless: fields.flag("harmless").ok().flatten().unwrap_or(false),
            })
        }
        b"start" => Kind::Start {
            serial: fields.flag("serial")?.unwrap_or(false),
            part: fields.flag("part").ok().flatten().unwrap_or(false),
            parent: fields.text("traceparent").ok().flatten().and_then(|text| text.parse().ok()),
        },
        b"end" => {
            let outcome = fields.word::<Outcome>("status")?.ok_or(Problem::Missing("status"))?;
            Kind::End { outcome, pending: fields.word::<Fate>("pending")?.unwrap_or(Fate::of(outcome)) }
        }
        b"progress" => Kind::Progress(Progress {
            stream: fields.stream()?,
            done: fields.count("done")?,
            estimate: fields.count("estimate")?,
            state: fields.word::<ReadState>("status")?,
        }),
        b"service" => Kind::Service(fields.word::<ServiceState>("status")?.ok_or(Problem::Missing("status"))?),
        b"dataflow" => Kind::Dataflow(fields.worker_report()?),
        b"near_miss" => {
            let miss = fields.text("kind")?.zip(fields.text("key")?).and_then(|(kind, key)| near_miss::of(&kind, key));
            Kind::NearMiss(miss.ok_or(Problem::Other("`key` must resemble a field of `kind`"))?)
        }
        _ => return Err(Problem::NotOneOf { field: MARKER, words: KINDS }),
    })
}

fn marker<'a>(fields: &Fields<'_, 'a>) -> Result<Marker<'a>, Problem> {
    let key = Key { id: fields.id("id")?, state: fields.state()? };
    if key == Key::default() {
        return Err(Problem::Other("`id` or `state` is needed"));
    }
    let scope = match (fields.stream()?, fields.streams()?) {
        (Some(stream), _) => Scope::Stream(stream),
        (None, Some(streams)) => Scope::Listed(streams),
        (None, None) => Scope::All,
    };
    Ok(Marker { key, scope, count: fields.count("count")? })
}

fn batch<'a>(fields: &Fields<'_, 'a>) -> Result<Batch<'a>, Problem> {
    let backlog = match (fields.flag("backlog")?, fields.millis("lag_ms")?) {
        (Some(true), _) => Backlog::Certain,
        (None, None) => Backlog::Unstated,
        (_, lag) => Backlog::Lag(lag),
    };
    // A program may use these keys for its own ends, and its batch must count all the same.
    let streams = fields.stream().ok().flatten().map(|stream| vec![stream]).or_else(|| fields.streams().ok()?);
    Ok(Batch {
        streams: streams.unwrap_or_default().into(),
        count: fields.count("count")?,
        bytes: fields.count("bytes")?,
        phases: fields.phases()?,
        backlog,
        storage_untimed: fields.flag("storage_untimed")?.unwrap_or(false),
        partial: fields.flag("partial")?.unwrap_or(false),
    })
}

#[cfg(test)]
mod tests;
