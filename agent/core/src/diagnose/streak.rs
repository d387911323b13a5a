//! A spell of errors and restarts with no progress between them, and its cause.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::types::error::{Cause, ErrorClass, ReportedError, Side, cut_short};
use crate::types::labelled;
use crate::types::name::shortened;
use crate::types::time::Time;

/// An idle pipeline has no progress to show. Once it reads again, this long without an error has to do for proof.
const CALM: Duration = Duration::from_secs(90);
/// Kubernetes waits up to five minutes before it starts a crashed container again.
const RESTART_LOOP: Duration = Duration::from_secs(6 * 60);
/// Fewer restarts than this, with no error, are what a deployment looks like.
const MANY_RESTARTS: u64 = 3;
/// The end of a rebuild can be missed, so one that has shown nothing for this long no longer holds progress back.
const REBUILD_FORGOTTEN: Duration = Duration::from_secs(15 * 60);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Streak {
    since: Time,
    /// Its latest error or restart.
    pub last: Time,
    errors: u64,
    restarts: u64,
    /// How often the system has said that it cannot commit.
    blocks: u64,
    /// When it began to read again, or to stand by, if nothing has gone wrong since.
    resumed: Time,
    /// The last sign of its reading everything again, after it lost its place in the source.
    rebuilding: Time,
    cause: Option<Cause>,
    /// Errors have named both the source and the storage.
    pub is_mixed: bool,
    #[serde(skip)]
    text: Option<String>,
}

/// What can begin a streak, or keep it going.
pub(crate) enum Setback<'e, 'a> {
    Error { error: &'e ReportedError<'a>, keeps_text: bool },
    Restart,
    Blocked,
}

impl Streak {
    pub fn starting(now: Time) -> Streak {
        Streak { since: now, ..Streak::default() }
    }

    /// `place` says where in which log it stands.
    pub fn note(&mut self, setback: Setback<'_, '_>, now: Time, place: impl FnOnce() -> String) {
        let is_in_restart_loop = matches!(setback, Setback::Restart) && now.elapsed(self.last) <= RESTART_LOOP;
        if !self.is_live(now) && !is_in_restart_loop {
            *self = Streak::starting(now);
        }
        self.last = self.last.max(now);
        self.resumed = Time::UNKNOWN;
        self.go_on_rebuilding(now);
        let fallback = |side, class, code: &str, place: String| Cause {
            side,
            class,
            code: Some(code.to_owned()),
            since: now.wall(),
            place: Some(place),
            ..Cause::default()
        };
        match setback {
            Setback::Error { error, keeps_text } => {
                // Later errors are mostly consequences, so only the first that names a side replaces the very first.
                if self.errors == 0 || error.side.is_some() && self.side().is_none() {
                    let subject = error.subject.as_deref().map(|subject| shortened(subject).into_owned());
                    self.cause = Some(Cause {
                        subject,
                        ..fallback(error.side, error.class, labelled::fit(&error.code), place())
                    });
                    self.text = error.text.as_deref().filter(|_| keeps_text).map(cut_short);
                }
                let ends = [self.side(), error.side].map(|side| side.filter(|side| *side != Side::Process));
                self.is_mixed |= matches!(ends, [Some(first), Some(later)] if first != later);
                self.errors += 1;
            }
            Setback::Restart => {
                self.restarts += 1;
                self.cause
                    .get_or_insert_with(|| fallback(Some(Side::Process), ErrorClass::Crashed, "restart", place()));
            }
            Setback::Blocked => {
                self.blocks += 1;
                // It says so only when it tries, so the end of these statements is the only sign that it is over.
                self.resumed = now;
                self.cause.get_or_insert_with(|| fallback(None, ErrorClass::Unknown, "blocked", place()));
            }
        }
    }

    /// The error that follows leads, whatever came before it.
    pub fn rebuild(&mut self, now: Time) {
        if !self.is_live(now) {
            *self = Streak::starting(now);
        }
        self.cause.take_if(|_| self.rebuilding == Time::UNKNOWN);
        self.rebuilding = now;
    }

    pub fn go_on_rebuilding(&mut self, now: Time) {
        if self.is_rebuilding(now) {
            self.rebuilding = self.rebuilding.max(now);
        }
    }

    /// Returns whether there was a rebuild to end.
    pub fn end_rebuild(&mut self, now: Time) -> bool {
        self.rebuilding <= now && std::mem::take(&mut self.rebuilding) != Time::UNKNOWN
    }

    pub fn is_rebuilding(&self, now: Time) -> bool {
        now.since(self.rebuilding).is_some_and(|quiet| quiet < REBUILD_FORGOTTEN)
    }

    pub fn resume(&mut self, now: Time) {
        if self.resumed == Time::UNKNOWN {
            self.resumed = now;
        }
    }

    /// A process that stood by has taken over, so it has progress to show again.
    pub fn take_over(&mut self, now: Time) {
        if self.is_live(now) {
            self.resumed = Time::UNKNOWN;
        }
    }

    fn is_live(&self, now: Time) -> bool {
        self.is_rebuilding(now) || now.since(self.resumed).is_none_or(|calm| calm < CALM)
    }

    fn is_mild(&self) -> bool {
        self.errors == 0 && self.blocks == 0 && self.restarts < MANY_RESTARTS
    }

    /// Nothing has even begun to work since the last setback.
    pub fn is_failing(&self) -> bool {
        self.resumed == Time::UNKNOWN
    }

    /// It has ended without progress, on the weaker evidence that an idle pipeline can give.
    pub fn has_calmed(&self, now: Time) -> bool {
        !self.is_failing() && (self.is_mild() || !self.is_live(now))
    }

    /// How long it has lasted, if that makes it a stall. One that follows trouble continues that trouble.
    pub fn stall(&self, now: Time, stall_after: Duration, was_down: bool) -> Option<Duration> {
        let end = if self.is_failing() { now } else { self.last };
        let is_stall = !self.has_calmed(now) && (was_down || end.elapsed(self.since) > stall_after);
        is_stall.then(|| now.elapsed(self.since))
    }

    pub fn since(&self) -> Time {
        self.since
    }

    /// The errors, the restarts, and the statements that it cannot commit.
    pub fn counts(&self) -> [u64; 3] {
        [self.errors, self.restarts, self.blocks]
    }

    fn side(&self) -> Option<Side> {
        self.cause.as_ref()?.side
    }

    pub fn code(&self) -> Option<&str> {
        self.cause.as_ref().filter(|_| self.errors > 0)?.code.as_deref()
    }

    pub fn cause(&self, shows_text: bool) -> Option<Cause> {
        let count = self.counts().into_iter().find(|count| *count > 0).unwrap_or(0);
        Some(Cause { count, text: self.text.clone().filter(|_| shows_text), ..self.cause.clone()? })
    }
}
