//! A row that differed when it was first read, and the rule by which it is cleared or accused.

use super::row::{Digest, Key, Sighting};
use crate::types::time::Time;

/// One fence would do for a pipeline that never goes back. The second is for one that replays changes after a restart.
const FENCES_FOR_PROOF: u8 = 2;
/// Sound rows that are written all the time have been seen to differ in the same way for four looks.
const LOOKS_FOR_PROBABLE: u8 = 8;
const MOST_LOOKS: u8 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Flaw {
    Missing,
    Extra,
    Changed,
}

/// One row that differs.
pub struct Fault<'a> {
    pub key: &'a Key,
    pub flaw: Flaw,
    pub columns: Vec<&'a str>,
    /// Otherwise it is only overdue.
    pub is_proven: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Standing {
    Open,
    Sound,
    /// It never agreed as a whole, but it is being written, and no column of it is stuck.
    Busy,
    /// It has differed in the same way for long, but nothing proves that it held still.
    Lasting,
    Proven,
}

pub(super) struct Difference {
    pub flaw: Flaw,
    /// Several extra rows can have one key.
    pub rows: u32,
    /// Each by its place, with what the destination has.
    pub columns: Vec<(usize, Digest)>,
}

pub(super) struct Suspect {
    pub key: Key,
    pub since: Time,
    pub standing: Standing,
    /// The part that has lasted through `streak` looks.
    pub difference: Option<Difference>,
    streak: u8,
    looks: u8,
    /// As last read, without its columns. It is `None` if the source lacked the row.
    source: Option<Sighting>,
    destination_version: Option<u64>,
    /// The fences in a row across which the source's row has not been written.
    still_for: u8,
}

/// The destination was read after it had passed a fence, and the source after that.
pub(super) struct Look<'a> {
    pub destination: Option<&'a Sighting>,
    pub source: Option<&'a Sighting>,
    /// Nothing at all has been written to the source since the look before.
    pub is_source_still: bool,
}

pub(super) fn agree(source: Option<&Sighting>, destination: Option<&Sighting>) -> bool {
    match (source, destination) {
        (Some(source), Some(destination)) => destination.copies == 1 && source.digest.agrees(destination.digest),
        (source, destination) => source.is_none() && destination.is_none(),
    }
}

impl Suspect {
    pub fn new(key: Key, source: Option<Sighting>, since: Time) -> Suspect {
        let (standing, difference, destination_version) = (Standing::Open, None, None);
        Suspect { key, since, standing, difference, streak: 0, looks: 0, source, destination_version, still_for: 0 }
    }

    /// The most that it takes, in bytes, in a table with so many columns.
    pub fn size(key: &Key, columns: usize) -> usize {
        size_of::<Suspect>() + key.size() + columns * size_of::<(usize, Digest)>()
    }

    pub fn look(&mut self, look: &Look<'_>) {
        let Look { source, destination, .. } = *look;
        if agree(self.source.as_ref(), destination) || agree(source, destination) {
            return self.standing = Standing::Sound;
        }
        let before = std::mem::replace(&mut self.source, source.map(|it| Sighting { columns: [].into(), ..*it }));
        let has_same_values = before.as_ref().map(|it| it.digest) == source.map(|it| it.digest);
        let is_same = |one: Option<u64>, other: Option<u64>| has_same_values && one.is_some() && one == other;
        let version = |sighting: Option<&Sighting>| sighting?.version;

        let is_still = is_same(version(before.as_ref()), version(source)) || has_same_values && look.is_source_still;
        self.still_for = if is_still { self.still_for.saturating_add(1) } else { 0 };
        // The source has shown a later row since the last look, and a fence has passed, so it must have been rewritten.
        let was_passed_over = is_same(self.destination_version, version(destination));
        self.destination_version = version(destination);

        let found = Difference::between(source, destination);
        if self.still_for >= FENCES_FOR_PROOF || was_passed_over {
            (self.standing, self.difference) = (Standing::Proven, Some(found));
            return;
        }
        self.looks = self.looks.saturating_add(1);
        (self.difference, self.streak) = match self.difference.take().map(|earlier| earlier.shared_with(&found)) {
            Some(Some(lasting)) => (Some(lasting), self.streak.saturating_add(1)),
            Some(None) if !has_same_values => return self.standing = Standing::Busy,
            _ => (Some(found), 1),
        };
        let has_lasted = self.streak >= LOOKS_FOR_PROBABLE || self.looks >= MOST_LOOKS;
        self.standing = if has_lasted { Standing::Lasting } else { Standing::Open };
    }

    pub fn at_source(&self) -> Option<&Sighting> {
        self.source.as_ref()
    }

    /// For a look that no fence stood behind. It counts towards no proof, and only time can tell against the row.
    pub fn discount_look(&mut self, is_overdue: bool) {
        (self.still_for, self.destination_version) = (0, None);
        if !matches!(self.standing, Standing::Sound | Standing::Busy) {
            // One look can catch a sound row on its way.
            let has_lasted = is_overdue && (self.streak > 1 || self.looks >= MOST_LOOKS);
            self.standing = if has_lasted { Standing::Lasting } else { Standing::Open };
        }
    }
}

impl Difference {
    fn between(source: Option<&Sighting>, destination: Option<&Sighting>) -> Difference {
        let whole = |flaw, rows| Difference { flaw, rows, columns: Vec::new() };
        match (source, destination) {
            (_, None) => whole(Flaw::Missing, 1),
            (None, Some(found)) => whole(Flaw::Extra, found.copies),
            (_, Some(found)) if found.copies > 1 => whole(Flaw::Extra, found.copies - 1),
            (Some(wanted), Some(found)) => {
                let pairs = wanted.columns.iter().zip(&found.columns).enumerate();
                let changed = pairs.filter(|(_, (wanted, found))| !wanted.agrees(**found));
                Difference {
                    columns: changed.map(|(nth, (_, found))| (nth, *found)).collect(),
                    ..whole(Flaw::Changed, 1)
                }
            }
        }
    }

    fn shared_with(mut self, later: &Difference) -> Option<Difference> {
        self.columns.retain(|column| later.columns.contains(column));
        (self.flaw == later.flaw && (self.flaw != Flaw::Changed || !self.columns.is_empty())).then_some(self)
    }
}
