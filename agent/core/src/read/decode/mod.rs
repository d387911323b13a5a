//! One decoder per system, and the choice between them. Nothing else knows a system's format.

mod airbyte;
pub(crate) mod chromium;
mod connect;
pub(crate) mod custom;
pub(crate) mod meltano;
pub(crate) mod native;
mod powersync;
mod singer;
mod timely;
pub(crate) mod worker_log;

use serde::{Deserialize, Serialize};

use self::airbyte::PipeEnd;
pub use self::airbyte::failure::airbyte_cause;
pub(crate) use self::airbyte::orchestrator::zone_shift;
pub use self::connect::trace::connect_cause;
pub use self::powersync::failure::powersync_cause;
pub(crate) use self::powersync::starts_message;
use crate::json::{Layouts, Object, Stencils};
use crate::read::frame::{self, Line};
use crate::read::keys::LogLevel;
use crate::types::event::Event;
use crate::types::problem::Problem;
use crate::types::time::Time;

/// What an input is expected to hold. Native events are understood in every format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    #[default]
    Auto,
    Native,
    PowerSync,
    /// A source's messages, or the orchestrator's log.
    Airbyte,
    /// A tap's messages, the metrics that it logs, or Meltano's log.
    Singer,
    /// Timely's and differential's log events.
    Timely,
    /// What an Airbyte destination or a Singer target prints.
    Destination,
    /// The log of a Kafka Connect worker, or of Debezium Server.
    Connect,
}

impl Format {
    fn allows(self, wanted: Format) -> bool {
        self == wanted || self == Format::Auto
    }
}

/// Whether a decoder knew the line, or why it could not read one of its own.
pub(crate) type Decoded = Result<bool, Problem>;

/// A line that is wrapped is searched only if it has one of these or [`OTHER_SIGNS`], until its log has shown such a
/// line. These are in the lines that give counts, and are rare in the other lines of the same programs.
pub(crate) const COUNT_SIGNS: &[&str] =
    &["lagline", "Flushed", "Last op_id", " changes / ", " worker. job id", "ync summary"];
/// Some line near the start of each system's log has one of these.
#[rustfmt::skip]
pub(crate) const OTHER_SIGNS: &[&str] = &[
    "powersync_", "PowerSync", "PSYNC_", "Replication error",
    "\"RECORD", "\"STATE", "\"TRACE", "logSource", "Stream status", "state flush thread", "Failing job",
    "METRIC", "eltano", "melta.no", "cmd_type", "Running job with", "elapsed_ns",
    "Task{", "|task-", "|worker]", "Instantiated task", "Kafka Connect", "WorkerConnector{", "io.deb",
];

/// A bare message with the fields that a log viewer has set apart. Only PowerSync's have any, and they follow it.
pub(crate) fn with_fields<'a>(message: &'a [u8], fields: &[u8]) -> std::borrow::Cow<'a, [u8]> {
    let has_fields = !fields.is_empty() && starts_message(message) && !message.ends_with(b"}");
    if has_fields { [message, b" ", fields].concat().into() } else { message.into() }
}

/// Whether text that no decoder could read plainly gives a count. One that starts after `quoted_from` is only quoted.
pub(crate) fn shows_count(text: &[u8], quoted_from: usize, format: Format) -> bool {
    format.allows(Format::PowerSync) && powersync::shows_flush(text, quoted_from)
}

/// Whether text has one of the [`COUNT_SIGNS`].
pub(crate) fn may_count(text: &[u8]) -> bool {
    COUNT_SIGNS.iter().any(|sign| memchr::memmem::find(text, sign.as_bytes()).is_some())
}

/// Where decoders put their events.
pub(crate) trait Emit: FnMut(Event<'_, '_>) {}
impl<F: FnMut(Event<'_, '_>)> Emit for F {}

/// The decoders of one log. The format is detected line by line, since one log can mix several.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Decoder {
    /// A JSON line was recognised, so a broken one is damage and not some other program's chatter.
    speaks_json: bool,
    powersync: powersync::PowerSync,
    orchestrator: airbyte::orchestrator::Orchestrator,
    meltano: meltano::Meltano,
    timely: timely::Timely,
    connect: connect::ConnectWorker,
}

impl Decoder {
    pub fn decode(&mut self, line: &Line<'_>, format: Format, layouts: &mut Layouts, emit: &mut impl Emit) -> Decoded {
        let text = line.text.trim_ascii();
        self.powersync.turn_to(line);
        if text.first() != Some(&b'{') {
            return self.decode_text(line, format, emit);
        }
        if format.allows(Format::Airbyte)
            && let Some(decoded) = airbyte::usual_record(text, layouts, emit)
        {
            self.speaks_json = true;
            return decoded.map(|()| true);
        }
        let mut object = Object::default();
        if !layouts.split(text, &mut object) {
            if frame::split_labels(text).is_some() {
                return Ok(false);
            }
            // In a worker's log of text, an exception's message can quote some JSON.
            let expects_json = self.speaks_json || !matches!(format, Format::Auto | Format::Connect);
            let ours = (expects_json || native::mentioned(text)) && text.len() > 1;
            self.timely.note_loss(text);
            self.timely.report_damage(emit);
            let damage = native::damage(text).or_else(|| powersync::damage(text));
            return damage.or(ours.then_some(Problem::NotJson)).map_or(Ok(false), Err);
        }
        let known = self.decode_object(&object, text, format, layouts, emit)?
            || format.allows(Format::Connect)
                && !self.saw_chatter()
                && self.connect.decode_json(&object, line, emit)?;
        self.speaks_json |= known;
        Ok(known)
    }

    /// Takes the place of [`Decoder::decode`] for a line that is like the `chatter`, and returns whether it is.
    #[inline(always)]
    pub fn pass_over(&mut self, line: &Line<'_>, chatter: &Stencils) -> bool {
        chatter.find(line.text, powersync::MAY_HIDE).is_some_and(|message| self.powersync.pass_over(line, message))
    }

    /// `line` must be the last text that was decoded.
    #[inline]
    pub fn learn_chatter(&self, line: &Line<'_>, chatter: &mut Stencils) {
        if self.powersync.is_plain_chatter {
            // With a type, any other value could make a line Airbyte's or Singer's.
            chatter.learn(line.text, "message", "level", |object| object.get("type").is_none());
        }
    }

    /// For a message whose own layout a log viewer has taken off.
    #[cold]
    pub fn decode_message(&mut self, line: Line<'_>, level: LogLevel, format: Format, emit: &mut impl Emit) -> Decoded {
        self.powersync.turn_to(&line);
        Ok(format.allows(Format::PowerSync)
            && self.powersync.decode_message(line.text, level, format == Format::PowerSync, emit)?
            || format.allows(Format::Airbyte) && self.orchestrator.decode_message(line.text, emit)?)
    }

    /// Whether some line has shown whose log this is, among those whose other lines have [`OTHER_SIGNS`].
    #[inline]
    pub fn knows_log(&self) -> bool {
        self.speaks_json || self.powersync.has_replicator() || self.connect.is_confirmed()
    }

    /// Whether the last line is known to hide nothing. The client API prints such lines as often as a replicator flushes.
    #[inline]
    pub fn saw_chatter(&self) -> bool {
        self.powersync.is_chatter
    }

    /// What to add to the times of a log that was saved in its reader's zone, in nanoseconds.
    pub fn set_zone_shift(&mut self, shift: i64) {
        self.orchestrator.zone_shift = shift;
    }

    /// Some of the log is gone for good.
    pub fn note_gap(&mut self) {
        self.timely.note_loss(b"");
        self.connect.note_gap();
    }

    /// Gives up all that earlier lines have said, except whose log it is.
    pub fn forget(&mut self, emit: &mut impl Emit) {
        self.timely.forget(emit);
        let orchestrator = self.orchestrator.emptied(emit);
        *self = Decoder { speaks_json: self.speaks_json, orchestrator, ..Decoder::default() };
    }

    /// Whether an event is held back, in case further lines belong to it.
    pub fn holds_event(&self) -> bool {
        self.connect.has_open_failure()
    }

    pub fn release_event(&mut self, emit: &mut impl Emit) {
        self.connect.close_failure(emit);
    }

    /// The time of the last line since the last call, where lines that are no events state one.
    pub fn take_latest_time(&mut self) -> Option<Time> {
        self.connect.take_latest_time().or(self.powersync.repeated_at.take())
    }

    fn decode_object(
        &mut self,
        object: &Object<'_>,
        text: &[u8],
        format: Format,
        layouts: &mut Layouts,
        emit: &mut impl Emit,
    ) -> Decoded {
        if object.get(native::MARKER).is_some() {
            let decoded = native::decode(object, text, emit);
            if decoded.is_err() {
                native::uncounted(object).into_iter().for_each(emit);
            }
            return decoded.map(|()| true);
        }
        if format == Format::Destination {
            return Ok(airbyte::decode(object, PipeEnd::Destination, emit)?
                || singer::decode_acknowledgement(object, text, emit)?);
        }
        let typed = object.get("type").is_some();
        let known = typed && format.allows(Format::Airbyte) && airbyte::decode(object, PipeEnd::Source, emit)?
            || typed && format.allows(Format::Singer) && singer::decode_message(object, emit)?
            || format.allows(Format::PowerSync)
                && self.powersync.decode_json(object, format == Format::PowerSync, layouts, emit)?;
        if known || self.saw_chatter() {
            return Ok(known);
        }
        Ok(format.allows(Format::Airbyte) && self.orchestrator.decode_json(object, emit)?
            || format.allows(Format::Timely) && self.timely.decode(object, emit)?
            || format.allows(Format::Singer) && self.meltano.decode_json(object, emit)?)
    }

    fn decode_text(&mut self, line: &Line<'_>, format: Format, emit: &mut impl Emit) -> Decoded {
        let text = line.text;
        // Connect comes last, and so costs the others' lines nothing, until the log is known to be a worker's.
        let is_worker = format == Format::Connect || format == Format::Auto && self.connect.is_confirmed();
        Ok(is_worker && self.connect.decode_text(line, true, emit)?
            || format.allows(Format::PowerSync)
                && self.powersync.decode_text(text, format == Format::PowerSync, emit)?
            || format.allows(Format::Airbyte) && self.orchestrator.decode_text(text, emit)?
            || format.allows(Format::Singer) && self.meltano.decode_text(text, emit)?
            || format == Format::Auto && !is_worker && self.connect.decode_text(line, false, emit)?)
    }
}
