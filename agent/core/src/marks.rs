//! What people have said of a pipeline's alerts. It is kept apart from the pipelines, since a central agent has it for
//! those of its peers, and since the alert rules must hear that a pipeline is gone for good.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::types::name::{PipelineId, shortened};
use crate::types::settings::Limits;
use crate::types::time::Time;

/// The rules hold what a pipeline last said for up to an hour, so a mark that has ended is shown for longer.
const AFTERMATH: Duration = Duration::from_hours(2);
/// A peer's pipeline that the config ignores is muted for this long, again and again.
const IGNORED_FOR: Duration = Duration::from_mins(30);
/// Those have room of their own, since they are of all peers.
const MOST_IGNORED: usize = 20_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mark {
    pub kind: MarkKind,
    pub since: Time,
    /// A length, since a clock that goes back would bring an end back with it.
    length: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MarkKind {
    Muted {
        reason: Option<String>,
    },
    Ignored,
    /// With what was left of its mute, in case it returns.
    Forgotten,
}

/// The limits on pipelines hold for the marks too.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TooManyMutes;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Marks(BTreeMap<PipelineId, Mark>);

impl Mark {
    pub(crate) fn end(&self) -> Time {
        self.since.plus(self.length)
    }

    pub fn muted_until(&self, now: Time) -> Option<Time> {
        Some(self.end()).filter(|end| now < *end && !self.length.is_zero())
    }

    pub fn reason(&self) -> Option<&str> {
        if let MarkKind::Muted { reason } = &self.kind { reason.as_deref() } else { None }
    }
}

impl Marks {
    pub fn get(&self, id: &str) -> Option<&Mark> {
        self.0.get(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&PipelineId, &Mark)> {
        self.0.iter()
    }

    /// It replaces an earlier mute, so a length of zero ends that.
    pub(crate) fn mute(
        &mut self,
        id: &PipelineId,
        now: Time,
        length: Duration,
        reason: Option<&str>,
        limits: &Limits,
    ) -> Result<(), TooManyMutes> {
        let kind = MarkKind::Muted { reason: reason.map(|reason| shortened(reason).into_owned()) };
        self.insert(id, Mark { kind, since: now, length }, limits)
    }

    pub(crate) fn note_forgotten(&mut self, id: &PipelineId, now: Time, limits: &Limits) {
        let length = self.0.get(id).map_or(Duration::ZERO, |mark| mark.end().elapsed(now));
        // Without room for the mark, its alerts only take longer to resolve.
        let _ = self.insert(id, Mark { kind: MarkKind::Forgotten, since: now, length }, limits);
    }

    pub(crate) fn note_ignored(&mut self, id: &PipelineId, now: Time) {
        let is_due = |mark: &Mark| mark.kind != MarkKind::Ignored || now.elapsed(mark.since) > IGNORED_FOR / 2;
        if self.0.get(id).map_or(self.0.len() < MOST_IGNORED, is_due) {
            self.0.insert(id.clone(), Mark { kind: MarkKind::Ignored, since: now, length: IGNORED_FOR });
        }
    }

    /// A namespace makes room only among its own marks.
    fn insert(&mut self, id: &PipelineId, mark: Mark, limits: &Limits) -> Result<(), TooManyMutes> {
        let counted = || self.0.iter().filter(|(_, other)| other.kind != MarkKind::Ignored);
        let fellows = || counted().filter(|(other, _)| other.namespace() == id.namespace());
        let is_full = || {
            counted().count() >= limits.pipelines
                || id.namespace().is_some() && fellows().count() >= limits.pipelines_per_namespace
        };
        if !self.0.contains_key(id) && is_full() {
            let ended = fellows().filter(|(_, other)| other.muted_until(mark.since).is_none());
            let oldest = ended.min_by_key(|(_, other)| other.end()).ok_or(TooManyMutes)?.0.clone();
            self.0.remove(&oldest);
        }
        self.0.insert(id.clone(), mark);
        Ok(())
    }

    pub(crate) fn tick(
        &mut self,
        now: Time,
        is_known: impl Fn(&PipelineId) -> bool,
        is_ignored: impl Fn(&PipelineId) -> bool,
    ) {
        self.0.retain(|id, mark| {
            if mark.kind == MarkKind::Ignored && !is_ignored(id) {
                *mark = Mark { kind: MarkKind::Muted { reason: None }, since: now, length: Duration::ZERO };
            }
            if mark.kind == MarkKind::Forgotten && is_known(id) {
                mark.kind = MarkKind::Muted { reason: None };
            }
            now.elapsed(mark.end()) < AFTERMATH
        });
    }
}

#[test]
fn a_namespace_that_has_used_up_its_marks_takes_no_other_namespaces() {
    let (mut marks, limits) =
        (Marks::default(), Limits { pipelines: 3, pipelines_per_namespace: 2, ..Limits::default() });
    let (now, id) = (Time::from_nanos(1 << 60), |name: &str| name.parse::<PipelineId>().unwrap());
    ["a/old", "b/old"].into_iter().for_each(|name| marks.note_forgotten(&id(name), now, &limits));
    let muted = ["a/1", "a/2", "a/3", "a/1"].map(|name| marks.mute(&id(name), now, AFTERMATH, None, &limits).is_ok());
    assert_eq!(muted, [true, true, false, true]);
    assert_eq!(marks.iter().map(|(id, _)| id.as_str()).collect::<Vec<_>>(), ["a/1", "a/2", "b/old"]);
}
