//! A short spell as the report shows it, and as it is kept once it has ended.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::incident::summary::explanation;
use crate::incident::view::Incident;
use crate::types::error::{Cause, Side};
use crate::types::time::Time;
use crate::types::words::{counted, duration};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spell {
    pub start: Time,
    /// `None` while it goes on.
    pub end: Option<Time>,
    pub kind: SpellKind,
    pub outcome: SpellOutcome,
    /// `None` unless an error or the timings show it.
    pub side: Option<Side>,
    /// Its first error, or why its process started again. It never holds an error's text.
    pub cause: Option<Cause>,
    pub errors: u64,
    pub restarts: u64,
    /// There was progress between its errors or its waits.
    pub intermittent: bool,
    pub summary: String,
}

/// What it began with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SpellKind {
    #[default]
    Errors,
    /// Changes waited, and nothing was committed.
    Freeze,
    Restart,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SpellOutcome {
    /// Nothing has shown that it is over.
    #[default]
    Open,
    Recovered,
    /// Its process shut down, or its run ended badly, before it had recovered.
    Stopped,
    /// Its process went on as a standby.
    Standby,
}

impl SpellKind {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

impl Spell {
    pub fn length(&self, now: Time) -> Duration {
        self.end.unwrap_or(now).elapsed(self.start)
    }

    /// With a summary of its other fields, as they stand at `now`.
    pub(super) fn summarised(self, now: Time) -> Spell {
        let was = if self.end.is_none() { "has been" } else { "was" };
        let time = duration(self.length(now));
        let why = self.cause.as_ref().map(|cause| format!(" {}", explanation(cause))).unwrap_or_default();
        let what = match (self.kind, self.side) {
            (SpellKind::Freeze, side) => {
                let by = match side {
                    Some(Side::Source) => ", while it waited for the source",
                    Some(Side::Storage) => ", held up by the storage",
                    Some(Side::Process) => ", held up by its own work",
                    None => ", and nothing says why",
                };
                match self.intermittent {
                    true => format!("For {time}, changes waited long for each commit{by}"),
                    false => format!("Changes waited for {time} and none was committed{by}"),
                }
            }
            (SpellKind::Errors, _) if self.intermittent => format!("It {was} interrupted now and then for {time}{why}"),
            (SpellKind::Errors, _) => format!("It {was} interrupted for {time}{why}"),
            (SpellKind::Restart, _) => format!("It {was} away for {time}{why}"),
        };
        let counts = [(self.errors, "error"), (self.restarts, "restart")].into_iter().filter(|(count, _)| *count > 0);
        let counts: Vec<String> = counts.map(|(count, noun)| counted(count, noun)).collect();
        let counts = if counts.is_empty() { String::new() } else { format!(" It had {}.", counts.join(" and ")) };
        let outcome = match self.outcome {
            SpellOutcome::Open => " Nothing shows that it has recovered.",
            SpellOutcome::Recovered => "",
            SpellOutcome::Stopped => " It had not recovered when it stopped.",
            SpellOutcome::Standby => " It then stood by.",
        };
        Spell { summary: format!("{what}.{counts}{outcome}"), ..self }
    }

    /// An outage tells of all that happens in it. A slowdown tells of the waiting, but not of errors or restarts.
    fn is_told_by(&self, incident: &Incident) -> bool {
        let overlaps = self.end.is_none_or(|end| incident.start < end || incident.start <= self.start)
            && incident.recovered.is_none_or(|recovered| self.start < recovered);
        let began_before = self.intermittent && self.start < incident.start;
        overlaps && !began_before && (incident.status.is_down() || self.kind == SpellKind::Freeze)
    }
}

/// Those that none of the incidents tells of.
pub(crate) fn apart_from(incidents: &[Arc<Incident>], spells: impl Iterator<Item = Arc<Spell>>) -> Vec<Arc<Spell>> {
    spells.filter(|spell| !incidents.iter().any(|incident| spell.is_told_by(incident))).collect()
}
