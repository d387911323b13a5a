//! Errors, freezes and restarts that pass too soon to be incidents. They are told, and decide no status.

mod freeze;
pub(crate) mod view;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) use self::freeze::SHORTEST_FREEZE;
use self::freeze::{Freeze, Freezes};
use self::view::{Spell, SpellKind, SpellOutcome};
use crate::diagnose::life::Life;
use crate::incident::view::Incident;
use crate::lag::NORMAL_LAG;
use crate::types::error::{Cause, ErrorClass, ReportedError, Side};
use crate::types::event::ServiceState;
use crate::types::time::Time;
use crate::types::work::Effort;

pub(crate) const MAX_SPELLS: usize = 50;
/// A pipeline that is held back for memory may still keep this many.
const FEW_SPELLS: usize = 10;
/// An error that comes again this soon is the same spell, so that one noisy fault does not push out all others.
const RECURS_WITHIN: Duration = Duration::from_secs(30);
/// Drivers take up to this long to give up on a server, and only then is there an error.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(60);
/// A process that was told to stop may go on printing for this long.
const WINDING_DOWN: Duration = Duration::from_secs(30);
/// An idle pipeline has no progress to show, so a spell of its own is closed once it has been calm for this long.
const CALM: Duration = Duration::from_secs(90);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Spells {
    /// Oldest first. Views share them.
    ended: Vec<Arc<Spell>>,
    /// How many came before those.
    forgotten: u64,
    open: Option<Box<OpenSpell>>,
    freezes: Freezes,
    /// The last progress, or the start of the run if that is later.
    moved: Time,
    /// When a process said that it shuts down, unless one has booted or worked since.
    stopped: Option<Time>,
    /// Its pod has left this node, so the next to boot here continues nothing.
    has_left: bool,
    /// The pipeline is held back for memory.
    #[serde(skip)]
    is_full: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct OpenSpell {
    spell: Spell,
    /// Its latest error or restart.
    last: Time,
    /// When it began to read again, if nothing has gone wrong since.
    resumed: Option<Time>,
    /// The process that booted, while that is all that has happened. It may be a second one, beside one that works.
    newcomer: Option<u64>,
}

impl Spells {
    /// Call it after each event. `witness` is the process that spoke.
    #[inline]
    pub fn follow(&mut self, life: &Life, witness: u64) {
        let now = life.last_progress;
        if now > self.moved {
            if self.open.is_some() {
                self.recover(now, witness);
            }
            self.has_left = false;
            self.stopped.take_if(|stopped| now.elapsed(*stopped) > WINDING_DOWN);
            if self.freezes.progress(std::mem::replace(&mut self.moved, now), now) {
                self.look_back();
            }
        }
    }

    /// A change that has just been committed had waited for this long.
    #[inline]
    pub fn lag(&mut self, lag: Duration, now: Time) {
        if self.freezes.lag(lag, now) {
            self.look_back();
        }
    }

    /// A batch has just ended.
    #[inline]
    pub fn work(&mut self, effort: &Effort, storage_untimed: bool, now: Time) {
        if self.freezes.work(effort, storage_untimed, now) {
            self.look_back();
        }
    }

    pub fn error(&mut self, error: &ReportedError<'_>, life: &Life, now: Time, place: impl FnOnce() -> String) {
        // What a shutdown breaks off is no fault.
        if self.stopped.is_some_and(|stopped| now.elapsed(stopped) <= WINDING_DOWN) {
            return;
        }
        let Some(open) = self.set_back(SpellKind::Errors, onset(life, now), now) else { return };
        let spell = &mut open.spell;
        // As in an incident, only the first error that names a side replaces the very first.
        if spell.cause.is_none() || spell.side.is_none() && error.side.is_some() {
            let cause = ReportedError { text: None, ..error.clone() }.into_cause();
            spell.cause = Some(Cause { since: Some(now), place: Some(place()), ..cause });
            spell.side = error.side;
        }
        spell.errors += 1;
    }

    /// A process has booted, and not for the first time.
    pub fn restart(&mut self, life: &Life, now: Time, witness: u64, place: impl FnOnce() -> String) {
        if std::mem::take(&mut self.has_left) {
            return;
        }
        let (stopped, is_first) = (self.stopped.take(), self.open.is_none());
        let Some(open) = self.set_back(SpellKind::Restart, stopped.unwrap_or(onset(life, now)), now) else { return };
        open.newcomer = is_first.then_some(witness);
        open.spell.restarts += 1;
        if is_first {
            let crash = || Cause::found(Some(Side::Process), ErrorClass::Crashed, "restart");
            let cause = stopped.map_or_else(crash, |_| Cause::shut_down());
            open.spell.cause = Some(Cause { since: Some(now), place: Some(place()), ..cause });
            open.spell.side = Some(Side::Process);
        }
    }

    fn set_back(&mut self, kind: SpellKind, start: Time, now: Time) -> Option<&mut OpenSpell> {
        now.wall()?;
        let spell = Spell { start: start.min(now), kind, ..Spell::default() };
        let open = self.open.get_or_insert_with(|| Box::new(OpenSpell { spell, ..OpenSpell::default() }));
        (open.last, open.resumed, open.newcomer) = (open.last.max(now), None, None);
        Some(open)
    }

    /// It reads from its source again.
    #[inline]
    pub fn resume(&mut self, now: Time) {
        if let Some(open) = &mut self.open {
            open.resumed.get_or_insert(now);
        }
    }

    /// None of its processes is working any more, as one has shut down.
    pub fn shut_down(&mut self, now: Time) {
        if let Some(resumed) = self.open.as_ref().and_then(|open| open.resumed) {
            self.close(resumed, SpellOutcome::Recovered);
        }
        self.stopped = Some(now);
    }

    /// Nothing waits for a run that has yet to start.
    pub fn start_run(&mut self, now: Time) {
        self.moved = self.moved.max(now);
    }

    /// Its pod has left this node. What becomes of it is another agent's to tell.
    pub fn depart(&mut self, last_event: Time) {
        self.break_off(last_event);
        (self.stopped, self.has_left) = (None, true);
    }

    /// A run has failed or was cancelled, or nothing more will be heard.
    pub fn break_off(&mut self, now: Time) {
        match self.open.as_ref().and_then(|open| open.resumed) {
            Some(resumed) => self.close(resumed, SpellOutcome::Recovered),
            None => self.close(now, SpellOutcome::Stopped),
        }
    }

    pub fn tick(&mut self, life: &Life, now: Time, is_full: bool) {
        self.is_full = is_full;
        let Some(open) = self.open.as_ref().filter(|_| self.stopped.is_none()) else { return };
        if now.elapsed(open.last) >= CALM && life.streak.as_ref().is_none_or(|streak| streak.has_calmed(now)) {
            let stands_by = life.service == Some(ServiceState::Standby);
            let outcome = if stands_by { SpellOutcome::Standby } else { SpellOutcome::Recovered };
            self.close(open.resumed.unwrap_or(open.last), outcome);
        }
    }

    #[cold]
    fn recover(&mut self, now: Time, witness: u64) {
        self.open.take_if(|open| open.newcomer.is_some_and(|newcomer| newcomer != witness));
        let Some(open) = self.open.as_ref().filter(|open| open.last <= now) else { return };
        // If there was nothing to commit for a while, it had recovered before this showed it.
        let end = open.resumed.filter(|resumed| now.elapsed(*resumed) > SHORTEST_FREEZE).unwrap_or(now);
        self.close(end, SpellOutcome::Recovered);
    }

    fn close(&mut self, end: Time, outcome: SpellOutcome) {
        let Some(open) = self.open.take() else { return };
        let mut spell = Spell { end: Some(end.max(open.spell.start)), outcome, ..open.spell };
        if let Some(earlier) = self.ended.pop_if(|earlier| recurs(earlier, &spell)) {
            let errors = earlier.errors.saturating_add(spell.errors);
            spell = Spell { end: spell.end, outcome, errors, intermittent: true, ..Spell::clone(&earlier) };
        }
        self.keep(spell);
    }

    /// Adds the freeze that the latest figures prove, or adds it to the spell that explains it.
    #[cold]
    fn look_back(&mut self) {
        let Some(Freeze { start, end, side }) = self.freezes.proved().filter(|it| it.start.wall().is_some()) else {
            return;
        };
        let (kind, outcome) = (SpellKind::Freeze, SpellOutcome::Recovered);
        let mut whole = Spell { start, end: Some(end), kind, outcome, side, ..Spell::default() };
        // The proof can come late, and after another spell.
        let later = self.ended.split_off(self.ended.partition_point(|spell| spell.start < end));
        while let Some(known) = self.ended.pop_if(|known| is_one_with(known, start)) {
            let intermittent = known.intermittent || known.end <= Some(start);
            whole = Spell { intermittent, ..joined(&known, whole) };
        }
        self.keep(whole);
        self.ended.extend(later);
    }

    fn keep(&mut self, spell: Spell) {
        let room = if self.is_full { self.ended.len().clamp(FEW_SPELLS, MAX_SPELLS) } else { MAX_SPELLS };
        self.forgotten += self.ended.drain(..(self.ended.len() + 1).saturating_sub(room)).count() as u64;
        self.ended.push(Arc::new(spell.summarised(Time::UNKNOWN)));
    }

    pub fn len(&self) -> usize {
        self.ended.len() + usize::from(self.open.is_some())
    }

    pub fn forgotten(&self) -> u64 {
        self.forgotten
    }

    /// Oldest first, and without those that are part of an incident.
    pub fn view(&self, incidents: &[Arc<Incident>], now: Time) -> Vec<Arc<Spell>> {
        let open = self.open.as_ref().map(|open| {
            let (end, outcome) = match (self.stopped, open.resumed) {
                (Some(stopped), _) => (Some(stopped), SpellOutcome::Stopped),
                (None, Some(resumed)) => (Some(resumed), SpellOutcome::Recovered),
                (None, None) => (None, SpellOutcome::Open),
            };
            Arc::new(Spell { end, outcome, ..open.spell.clone() }.summarised(now.max(open.last)))
        });
        view::apart_from(incidents, self.ended.iter().cloned().chain(open))
    }
}

/// When the trouble began that shows only now. If steady commits had stopped, it was with the last of them.
fn onset(life: &Life, now: Time) -> Time {
    let quiet = now.elapsed(life.last_progress);
    let was_flowing = life.heartbeats.last <= life.commits.last
        && life.commits.overdue_after().is_some_and(|overdue| (overdue..=LONGEST_TIMEOUT).contains(&quiet));
    if was_flowing { life.last_progress } else { now }
}

fn recurs(earlier: &Spell, later: &Spell) -> bool {
    let is_like = |spell: &Spell| spell.kind == SpellKind::Errors && spell.restarts == 0;
    let code = |spell: &Spell| spell.cause.as_ref().map(|cause| (cause.side, cause.code.clone()));
    is_like(earlier)
        && is_like(later)
        && earlier.end.is_some_and(|end| later.start.elapsed(end) <= RECURS_WITHIN)
        && code(earlier) == code(later)
}

/// Whether a freeze from `start` on is part of a known spell. Freezes that follow each other at once are one.
fn is_one_with(known: &Spell, start: Time) -> bool {
    match known.kind {
        SpellKind::Freeze => known.end.is_some_and(|end| start.elapsed(end) <= NORMAL_LAG),
        _ => known.end > Some(start) && !known.intermittent,
    }
}

/// A spell, and a freeze or a later spell that overlaps it.
fn joined(known: &Spell, more: Spell) -> Spell {
    let cause = known.cause.clone().or(more.cause);
    // An error that comes well into a freeze is a timeout, and so a consequence of it.
    let is_consequence = more.kind == SpellKind::Freeze
        && known.kind == SpellKind::Errors
        && more.side.is_some_and(|side| known.side.is_none_or(|named| named == side))
        && cause
            .as_ref()
            .and_then(|cause| cause.since)
            .is_some_and(|first| first.elapsed(more.start) >= SHORTEST_FREEZE);
    let kind = if is_consequence || known.kind == SpellKind::Freeze { more.kind } else { known.kind };
    Spell {
        start: known.start.min(more.start),
        end: known.end.max(more.end),
        kind,
        side: known.side.or(more.side),
        cause,
        errors: known.errors.saturating_add(more.errors),
        restarts: known.restarts.saturating_add(more.restarts),
        ..more
    }
}
