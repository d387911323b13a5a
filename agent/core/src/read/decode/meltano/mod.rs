//! Meltano's log, and the metrics that Singer's programs log without it. One invocation of Meltano is one run.

mod fault;
mod layout;
mod step;

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

use self::fault::PluginFault;
use self::layout::MeltanoEntry;
use self::step::{DISCOVERY_FAILED, RunStep};
use super::singer::metric::SingerMetric;
use super::{Decoded, Emit};
use crate::json::Object;
use crate::types::error::{ErrorClass, ReportedError, Side};
use crate::types::event::{Event, Fate, Kind, Marker, Scope, ServiceState};
use crate::types::key::Key;
use crate::types::name::shortened;
use crate::types::status::Outcome;
use crate::types::system::System;
use crate::types::time::Time;

/// What `wrap` prints as a loader. Meltano passes it on, so whoever reads that log knows not to count the load again.
pub const WRAP_NOTICE: &str = "lagline wrap counts the records of this load";
/// Meltano says this whenever it exits with an error. Releases 2 and 3 print it with no time or level.
const LAST_WORDS: &str = "Need help fixing this problem?";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Meltano {
    stage: RunStage,
    /// The run's id, if the log gave it.
    run: Option<String>,
    step: RunStep,
    /// The loads that have been committed, which keeps their checkpoints apart.
    loads: u64,
    /// Meltano's own last error.
    fault: PluginFault,
    /// A line has shown that this log is Meltano's, so its lines without a level may matter too.
    confirmed: bool,
    /// Meltano was started again while the run was open. Releases 2 and 3 log no other start of `meltano run`.
    is_superseded: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum RunStage {
    #[default]
    NoRun,
    Working,
    /// The last step that the log has shown went well.
    StepDone,
    /// Meltano is stopping its plugins, which then fail for no fault of their own.
    Stopping,
    /// The run has failed, and the log has not yet said why.
    FailedUnexplained,
    Failed,
}

impl RunStage {
    fn is_open(self) -> bool {
        matches!(self, RunStage::Working | RunStage::StepDone | RunStage::Stopping)
    }
}

impl Meltano {
    #[inline]
    pub fn decode_text(&mut self, line: &[u8], emit: &mut impl Emit) -> Decoded {
        if line.starts_with(b"timestamp='") {
            let json = layout::pairs_as_json(&String::from_utf8_lossy(line));
            return Object::parse(json.as_bytes()).map_or(Ok(false), |line| self.decode_json(&line, emit));
        }
        if !self.may_matter(line) {
            return Ok(false);
        }
        self.decode_wrapped(&String::from_utf8_lossy(line), None, emit)
    }

    #[inline]
    fn may_matter(&self, text: &[u8]) -> bool {
        let may_end_run = || self.fault.is_noted() || memchr::memmem::find(text, LAST_WORDS.as_bytes()).is_some();
        layout::may_matter(text) || if self.confirmed { may_end_run() } else { text.starts_with(LAST_WORDS.as_bytes()) }
    }

    pub fn decode_json(&mut self, line: &Object<'_>, emit: &mut impl Emit) -> Decoded {
        let entry = layout::json(line);
        if entry.as_ref().is_none_or(|entry| entry.plugin.is_none()) {
            if let Some(point) = line.get("metric_info").or_else(|| line.get("point")) {
                return Ok(self.lone_point(SingerMetric::in_json(point)?, layout::time_of(line), emit));
            }
            // A scheduler's JSON log holds a whole line of text in each message.
            let message = line.get("event").or_else(|| line.get("message"));
            let is_wrapped =
                |text: &[u8]| if entry.is_some() { layout::may_matter(text) } else { self.may_matter(text) };
            let message = message.filter(|text| is_wrapped(text.0));
            if let Some(text) = message.and_then(|text| text.text()) {
                return self.decode_wrapped(&text, layout::time_of(line), emit);
            }
        }
        entry.map_or(Ok(false), |entry| self.decode(entry, emit))
    }

    /// `time` is that of whatever was around the text.
    fn decode_wrapped(&mut self, text: &str, time: Option<Time>, emit: &mut impl Emit) -> Decoded {
        match layout::console(text) {
            Some(entry) => self.decode(MeltanoEntry { time: entry.time.or(time), ..entry }, emit),
            None => Ok(self.lone_point(SingerMetric::in_text(text)?, time, emit) || self.bare_line(text, time, emit)),
        }
    }

    /// Returns whether a line without a level says that Meltano is exiting.
    fn bare_line(&mut self, text: &str, time: Option<Time>, emit: &mut impl Emit) -> bool {
        // A traceback may quote them once more.
        if text.split_once(LAST_WORDS).is_some_and(|(before, _)| !before.ends_with("Error: ")) {
            self.give_up(time, emit);
        } else if matches!(self.stage, RunStage::Working | RunStage::StepDone) && self.fault.is_raised_in(text) {
            // Meltano logs an exception under its own text only as it lets that end the run.
            self.fail_by_itself(time, emit);
        } else {
            return false;
        }
        true
    }

    fn say(&self, time: Option<Time>, kind: Kind<'_>, emit: &mut impl Emit) {
        emit(Event { run: self.run.as_deref().map(Into::into), ..Event::new(System::SINGER, time, kind) });
    }

    /// A point that Meltano did not pass on, so that no later line will say how its program ended.
    fn lone_point(&self, point: Option<SingerMetric>, time: Option<Time>, emit: &mut impl Emit) -> bool {
        let Some(point) = point else { return false };
        if let Some(figure) = point.figure() {
            self.say(time, figure, emit);
        }
        if let Some(side) = point.failed_side() {
            let code = if side == Side::Source { "source" } else { "destination" };
            let subject = point.stream.map(Into::into);
            self.say(time, ReportedError { side: Some(side), subject, ..ReportedError::new(code) }.into(), emit);
        }
        true
    }

    fn decode(&mut self, mut entry: MeltanoEntry<'_>, emit: &mut impl Emit) -> Decoded {
        let time = entry.time;
        if entry.in_load && (self.is_superseded || !self.stage.is_open()) {
            self.begin(None, time, emit);
        }
        let point = std::mem::replace(&mut entry.point, Ok(None))?;
        let known = match (&entry.plugin, point) {
            (Some(plugin), Some(mut point)) => {
                if let Some(figure) = self.step.read_point(plugin, &entry, &mut point) {
                    self.say(time, figure, emit);
                    return Ok(true);
                }
                true
            }
            (Some(plugin), None) => {
                self.step.read_line(plugin, &entry);
                false
            }
            (None, None) => self.own_line(&entry, emit),
            (None, point) => self.lone_point(point, time, emit),
        };
        // A job that hangs may go on logging, which shows that time passes.
        if self.stage.is_open() {
            self.say(time, Kind::Service(ServiceState::Working), emit);
        }
        Ok(known)
    }

    /// Returns whether the line says anything of a run.
    fn own_line(&mut self, entry: &MeltanoEntry<'_>, emit: &mut impl Emit) -> bool {
        let time = entry.time;
        let message = &*entry.message;
        let says = |starts: &[&str]| starts.iter().any(|start| message.starts_with(start));
        let is_open = self.stage.is_open();
        if let Some(rest) = message.strip_prefix("Running job with name '") {
            let mut quoted = rest.split('\'');
            let job = quoted.next().unwrap_or_default();
            self.begin(quoted.nth(1), time, emit);
            self.step.job = shortened(job).into_owned();
        } else if says(&["No active environment, proceeding with stateless run", "Running extract & load..."]) {
            self.begin(None, time, emit);
        } else if says(&["Block run completed"]) && entry.failed {
            self.explain(entry.reason.as_deref().unwrap_or_default(), time, emit);
            self.end(Outcome::Failed, time, emit);
        } else if says(&["Block run completed."]) {
            // The releases that end this sentence with a full stop say nothing at the end of a run.
            if is_open || self.step.has_counted() {
                self.finish_step(time, emit);
                self.end(Outcome::Completed, time, emit);
            }
        } else if says(&["Block run completed", "Extract & load complete!"]) {
            self.finish_step(time, emit);
        } else if entry.failed && says(&["Extractor failed", "Loader failed", "Extractor and loader failed"]) {
            self.explain(message, time, emit);
        } else if is_open && entry.failed && says(&["Extraction failed"]) {
            self.blame(Side::Source, time, emit);
        } else if is_open && entry.failed && says(&["Loading failed"]) {
            self.blame(Side::Storage, time, emit);
        } else if says(&["ELT could not be completed"]) {
            self.explain(message, time, emit);
            self.end(Outcome::Failed, time, emit);
        } else if says(&["Attempting graceful termination of current block"]) {
            self.stage = RunStage::Stopping;
        } else if is_open && says(&["Run timed out"]) {
            self.say(time, ReportedError::of_process("timeout", ErrorClass::Timeout).into(), emit);
            self.end(Outcome::Failed, time, emit);
        } else if is_open && says(&["The process was terminated"]) {
            self.cancel(time, emit);
        } else if is_open && says(&["Run completed", "Transformation skipped.", "Transformation complete!"]) {
            self.conclude(entry.failed, time, emit);
        } else if says(&[LAST_WORDS]) {
            self.give_up(time, emit);
        } else {
            if entry.failed {
                self.fault.note_text(message);
            } else if is_open {
                self.is_superseded |= says(&["Environment '"]) && message.contains("' is active");
            } else if says(&["Meltano ", "Environment '"]) {
                *self = Meltano { loads: self.loads, confirmed: true, ..Meltano::default() };
            }
            return false;
        }
        true
    }

    /// A load begins. It is the next step of the run if that is open and could go on, and else starts another.
    fn begin(&mut self, run: Option<&str>, time: Option<Time>, emit: &mut impl Emit) {
        let run = run.map(|id| shortened(id).into_owned());
        let goes_on = !std::mem::take(&mut self.is_superseded)
            && self.stage == RunStage::StepDone
            && (self.run.is_none() || self.run == run);
        if !goes_on {
            if self.stage.is_open() {
                self.say(time, ReportedError::of_process("no_outcome", ErrorClass::Crashed).into(), emit);
                self.end(Outcome::Failed, time, emit);
            }
            self.run = run;
            self.say(time, Kind::Start { serial: true, part: false, parent: None }, emit);
        }
        self.confirmed = true;
        self.stage = RunStage::Working;
        self.step = RunStep::default();
    }

    /// The loader has exited well, so it has stored all that the extractor read, whatever a later step does.
    fn finish_step(&mut self, time: Option<Time>, emit: &mut impl Emit) {
        if std::mem::take(&mut self.step).has_counted() {
            self.loads += 1;
            let key = Key { id: NonZeroU64::new(self.loads), state: None };
            let marker = Marker { key, scope: Scope::All, count: None };
            self.say(time, Kind::Checkpoint(marker.clone()), emit);
            self.say(time, Kind::Commit { marker, rejected: 0, stored: None }, emit);
        }
        self.stage = RunStage::StepDone;
    }

    fn explain(&mut self, reason: &str, time: Option<Time>, emit: &mut impl Emit) {
        for error in self.step.explain(reason) {
            self.say(time, error.into(), emit);
        }
    }

    fn blame(&mut self, side: Side, time: Option<Time>, emit: &mut impl Emit) {
        let error = self.step.blame(side);
        self.say(time, error.into(), emit);
    }

    /// Meltano says that a run is complete however it went, and on the console does not say how.
    fn conclude(&mut self, failed: bool, time: Option<Time>, emit: &mut impl Emit) {
        match self.stage {
            RunStage::Stopping => self.cancel(time, emit),
            RunStage::StepDone if !failed => self.end(Outcome::Completed, time, emit),
            _ if self.has_lost_consumer() => self.fail_by_itself(time, emit),
            _ => {
                self.end(Outcome::Failed, time, emit);
                self.stage = RunStage::FailedUnexplained;
            }
        }
    }

    fn cancel(&mut self, time: Option<Time>, emit: &mut impl Emit) {
        self.say(time, ReportedError::of_process("signal", ErrorClass::Killed).into(), emit);
        self.end(Outcome::Cancelled, time, emit);
    }

    /// Meltano exits with an error of its own, which may come before any run has begun.
    fn give_up(&mut self, time: Option<Time>, emit: &mut impl Emit) {
        if self.stage != RunStage::Failed {
            self.fail_by_itself(time, emit);
        }
        self.fault = PluginFault::default();
        self.stage = RunStage::NoRun;
    }

    /// Meltano crashes if it writes to a mapper or a loader that has died, and then blames no plugin.
    fn has_lost_consumer(&self) -> bool {
        self.fault.may_be_of_pipe() && self.step.has_consumer_raised()
    }

    /// Reports Meltano's own last error, and ends the run unless that has been done.
    fn fail_by_itself(&mut self, time: Option<Time>, emit: &mut impl Emit) {
        let has_lost_consumer = self.has_lost_consumer();
        let fault = std::mem::take(&mut self.fault);
        if has_lost_consumer {
            self.explain("", time, emit);
        } else if !self.step.is_explained() {
            let side = if fault.text().contains(DISCOVERY_FAILED) { Side::Source } else { Side::Process };
            self.say(time, fault.into_error(side, "meltano").into(), emit);
        }
        if self.stage != RunStage::FailedUnexplained {
            self.end(Outcome::Failed, time, emit);
        }
    }

    fn end(&mut self, outcome: Outcome, time: Option<Time>, emit: &mut impl Emit) {
        // A loader that was stopped has stored some of its records, and nothing says how many.
        self.say(time, Kind::End { outcome, pending: Fate::Unknown }, emit);
        self.stage = if outcome == Outcome::Completed { RunStage::NoRun } else { RunStage::Failed };
        self.run = None;
        self.is_superseded = false;
        self.step = RunStep::default();
    }
}
