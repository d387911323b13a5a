//! An incident in a few plain sentences: what went wrong, and what came of it.

use super::HOLD;
use super::view::{Blame, Incident, ROWS_DIFFER};
use crate::lag::Quality;
use crate::types::error::{Cause, ErrorClass, Side};
use crate::types::loss::Loss;
use crate::types::status::Status;
use crate::types::time::Time;
use crate::types::words::{counted, duration, seconds};

impl Incident {
    /// With a summary of its other fields, as they stand at `now`. `is_down`: the pipeline still is.
    pub(crate) fn summarised(self, now: Time, is_down: bool) -> Incident {
        let what = if self.status.is_down() { self.outage(is_down) } else { self.slowdown(now) };
        let restarts = match self.restarts {
            0 => String::new(),
            restarts => format!(", with {}", counted(restarts, "restart")),
        };
        let until = if self.departed { ", until its pod left the node" } else { "" };
        let outcome = match (self.peak(), self.catching_up()) {
            (Some(peak), Some(catching_up)) => format!(" {peak}, and {catching_up}."),
            (Some(only), None) | (None, Some(only)) => format!(" {only}."),
            (None, None) => String::new(),
        };
        let is_news =
            self.stopped && self.status != Status::Failed && !self.cause.as_ref().is_some_and(Cause::is_shutdown);
        let stop = if is_news { " It had not recovered when it was stopped." } else { "" };
        let over = self.over_objective().filter(|_| self.status.is_down()).map(|over| format!(" It {over}."));
        let summary = format!("{what}{restarts}{until}.{}{outcome}{stop} {}", over.unwrap_or_default(), self.harm());
        Incident { summary, ..self }
    }

    fn over_objective(&self) -> Option<String> {
        let over = self.over_objective_seconds?;
        Some(match (self.recovered, over > 0.0) {
            (None, true) => format!("has been over its objective for {}", seconds(over.max(1.0))),
            (Some(_), true) => format!("was over its objective for {}", seconds(over.max(1.0))),
            (None, false) => "is still within its objective".to_owned(),
            (Some(_), false) => "stayed within its objective".to_owned(),
        })
    }

    fn harm(&self) -> String {
        let dropped =
            self.dropped.filter(|count| *count > 0).map(|count| format!("It dropped {}.", counted(count, "record")));
        let lost = self.losses.iter().map(|code| match code.parse::<Loss>() {
            Ok(loss) => format!("{}.", loss.harm()),
            Err(_) if code == ROWS_DIFFER => "A comparison found rows that differ.".to_owned(),
            Err(_) => "It showed a sign of loss.".to_owned(),
        });
        let all: Vec<String> = dropped.into_iter().chain(lost).collect();
        if all.is_empty() { "Nothing is known to be dropped or lost.".to_owned() } else { all.join(" ") }
    }

    fn outage(&self, is_down: bool) -> String {
        let was = if is_down { "has been" } else { "was" };
        let time = seconds(self.down_seconds);
        let (state, is_failure) = (self.status.as_str(), self.status == Status::Failed);
        match &self.cause {
            cause if is_failure => {
                let why = cause.as_ref().map_or("with no error to say why".to_owned(), explanation);
                let since =
                    if self.down_seconds < 1.0 { String::new() } else { format!(", and {was} down for {time}") };
                let first = self.first_cause.as_ref().map(|first| format!(" stopped {}, then", explanation(first)));
                format!("It{} failed {why}{since}", first.unwrap_or_default())
            }
            Some(Cause { side: Some(side), class, .. }) if !self.cause_held => {
                format!("It {was} {state} for {time}, and its first error says that the {side} {}", words(*class).0)
            }
            Some(Cause {
                side: Some(side @ (Side::Source | Side::Storage)), class: ErrorClass::Unreachable, ..
            }) => {
                format!("The {side} {was} unreachable for {time}")
            }
            Some(cause) => format!("It {was} {state} for {time} {}", explanation(cause)),
            None if let Some(slowest) = self.slowest() => {
                format!("It {was} held up by {slowest}, and {state} for {time}")
            }
            None => format!("It {was} {state} for {time}, and no error says why"),
        }
    }

    fn slowdown(&self, now: Time) -> String {
        let was = if self.recovered.is_none() { "has been" } else { "was" };
        let why = match (self.slowest(), &self.cause) {
            (Some(slowest), _) => format!(", held up by {slowest}"),
            (None, Some(cause)) => format!(" {}", explanation(cause)),
            (None, None) => ", and no timings say why".to_owned(),
        };
        let length = self.length(now);
        match self.over_objective() {
            // A lag can drift upward for long before it matters.
            Some(over) if self.over_objective_seconds < Some((length.saturating_sub(2 * HOLD)).as_secs_f64()) => {
                format!("It {over}{why}. Its lag {was} higher than usual for {}", duration(length))
            }
            Some(over) => format!("It {over}{why}"),
            None => format!("It {was} behind for {}{why}", duration(length)),
        }
    }

    fn slowest(&self) -> Option<&'static str> {
        match self.held_up_by {
            Blame::Source => Some("the source"),
            Blame::Cpu => Some("the CPU"),
            Blame::Storage => Some("the storage"),
            Blame::Process | Blame::Unknown => None,
        }
    }

    fn peak(&self) -> Option<String> {
        let verb = if self.recovered.is_none() { "has reached" } else { "peaked at" };
        let bound = match self.peak_lag_quality {
            Quality::UpperBound => "up to ",
            Quality::LowerBound => "no less than ",
            _ => "",
        };
        Some(format!("Lag {verb} {bound}{}", seconds(self.peak_lag_seconds?)))
    }

    fn catching_up(&self) -> Option<String> {
        let records = self.records_caught_up.filter(|records| *records > 0)?;
        let were = if records == 1 { "was" } else { "were" };
        // It is known only to the nearest judgement.
        let time = seconds(self.catch_up_seconds?.round().max(1.0));
        Some(format!("{} {were} caught up in {time}", counted(records, "record")))
    }
}

/// `because the storage rejected data`, or `with a timeout` where the side is unknown.
pub(crate) fn explanation(cause: &Cause) -> String {
    let (deed, event) = words(cause.class);
    match (cause.side, &cause.code) {
        (_, Some(code)) if let Some(fact) = in_operators_words(code) => format!("because {fact}"),
        _ if cause.is_shutdown() => "because the process was shut down".to_owned(),
        (Some(side), _) => format!("because the {side} {deed}"),
        (None, Some(code)) if code != "unspecified" => format!("with {event} ({code})"),
        (None, _) => format!("with {event}"),
    }
}

/// For what a person may well have done on purpose, which the words of its class would call a fault.
fn in_operators_words(code: &str) -> Option<&'static str> {
    Some(match code {
        "connector_paused" => "its connector was paused",
        "connector_stopped" => "its connector was stopped",
        "majority_lost" => "its source had lost its majority",
        "offsets_vanished" => "its offsets vanished while it was in trouble",
        "replay_stuck" => "the standby's replay was paused, or waited for a query",
        "source_stuck" => "its position in the source stood still",
        "subscription_disabled" => "its subscription was disabled",
        _ => return None,
    })
}

/// What a side did, and what happened if no side is known.
fn words(class: ErrorClass) -> (&'static str, &'static str) {
    match class {
        ErrorClass::Unreachable => ("could not be reached", "an unreachable server"),
        ErrorClass::Timeout => ("timed out", "a timeout"),
        ErrorClass::Denied => ("denied access", "denied access"),
        ErrorClass::Missing => ("lacked something that the pipeline needs", "something missing"),
        ErrorClass::Rejected => ("rejected data", "rejected data"),
        ErrorClass::Conflict => ("was blocked", "a conflict"),
        ErrorClass::Exhausted => ("ran out of a resource", "an exhausted resource"),
        ErrorClass::Config => ("was misconfigured", "a wrong setting"),
        ErrorClass::Crashed => ("ended unexpectedly", "a crash"),
        ErrorClass::Killed => ("was killed", "a kill"),
        ErrorClass::Unknown => ("gave an error", "an error"),
    }
}
