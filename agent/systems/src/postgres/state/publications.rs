//! Holds what a slot's publications list against what its consumer is meant to get.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use lagline_core::{Absence, Loss, Sign, Time};
use serde::{Deserialize, Serialize};

use crate::postgres::sample::catalog::{Catalog, Subscribed, Table};

/// A session reports its writes within this time.
const COUNTED_WITHIN: Duration = Duration::from_secs(10);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PublicationWatch {
    names: Vec<String>,
    looked_at: Time,
    /// The tables that were published then, by id, each with its count of writes.
    published: BTreeMap<u32, Option<u64>>,
    #[serde(skip)]
    partitions: BTreeSet<u32>,
    strays: BTreeMap<u32, Stray>,
    /// The publications that do not exist, each with when it last did.
    missing: BTreeMap<String, (Time, Absence)>,
    #[serde(skip)]
    pub filtered: BTreeSet<String>,
}

/// A table that one end has and the other lacks. That is normal for a moment, between the two halves of a change.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stray {
    sign: Sign,
    /// When it was last in order.
    writes: Option<u64>,
    has_lost_rows: bool,
    /// It was a partition until this look. Its last writes as one are counted late, and are not lost.
    #[serde(default)]
    detached_at: Time,
    absence: Absence,
}

impl PublicationWatch {
    /// Without a `subscription`, the consumer is taken to want all that it has had. Returns the signs of past losses.
    pub fn observe(
        &mut self,
        catalog: &Catalog,
        asked_for: Option<&Vec<String>>,
        subscription: Option<&Subscribed>,
    ) -> Vec<Sign> {
        if let Some(names) = subscription.map(|it| &it.publications).or(asked_for).filter(|names| **names != self.names)
        {
            // A consumer that asks for other publications means to get other tables.
            let kept = if subscription.is_some() { std::mem::take(self) } else { PublicationWatch::default() };
            *self = PublicationWatch { names: names.clone(), ..kept };
        }
        self.note_missing(catalog);
        let publications = || self.names.iter().filter_map(|name| catalog.publications.get(name));
        let listed: BTreeSet<_> = publications().flat_map(|publication| &publication.tables).collect();
        self.filtered = publications().flat_map(|publication| publication.filtered.clone()).collect();
        // One publication may list a partition whose changes another sends as those of its parent.
        let has_parents = catalog.tables.iter().any(|table| table.is_partitioned && listed.contains(&table.key));
        let may_be_covered = |table: &Table| table.is_partition && has_parents && self.names.len() > 1;
        let tables: Vec<&Table> = catalog.tables.iter().filter(|table| !may_be_covered(table)).collect();

        let (before, mut known) = (std::mem::take(&mut self.published), std::mem::take(&mut self.strays));
        let mut past = Vec::new();
        for table in tables {
            let (is_published, known) = (listed.contains(&table.key), known.remove(&table.id));
            let has_had_it = is_published || before.contains_key(&table.id) || known.is_some();
            let is_wanted = subscription.map_or(has_had_it, |it| it.tables.contains(&table.key));
            self.published.extend(is_published.then_some((table.id, table.writes)));
            let loss = match (is_published, is_wanted) {
                (true, false) => Loss::TableUnsubscribed,
                (false, true) => Loss::TableUnpublished,
                (true, true) => {
                    let is_uncopied = subscription.is_some_and(|it| it.uncopied.contains(&table.key));
                    past.extend(known.and_then(|stray| stray.end(table, is_uncopied, self.looked_at)));
                    continue;
                }
                (false, false) => continue,
            };
            let new = || Stray::new(loss, table, before.get(&table.id).copied(), self.looked_at);
            let mut stray = known.filter(|it| it.sign.loss == loss).unwrap_or_else(new);
            if self.partitions.contains(&table.id) && !table.is_partition {
                stray.detached_at = catalog.at;
            }
            stray.note(table, catalog.at);
            // Nothing could show that its leaving was meant, so a person has to say that.
            if subscription.is_none() && self.missing.is_empty() && stray.is_proven(catalog.at) {
                past.push(stray.sign);
            } else {
                self.strays.insert(table.id, stray);
            }
        }
        self.partitions = catalog.tables.iter().filter(|it| it.is_partition).map(|it| it.id).collect();
        self.looked_at = catalog.at;
        past
    }

    fn note_missing(&mut self, catalog: &Catalog) {
        let mut before = std::mem::take(&mut self.missing);
        for name in self.names.iter().filter(|name| !catalog.publications.contains_key(*name)) {
            let (since, mut absence) = before.remove(name).unwrap_or((self.looked_at, Absence::default()));
            absence.note(catalog.at);
            self.missing.insert(name.clone(), (since, absence));
        }
    }

    /// Those of faults that go on.
    pub fn signs(&self) -> impl Iterator<Item = Sign> {
        let gone = self.missing.iter().filter(|(_, (_, absence))| has_lasted(*absence, self.looked_at));
        let strays = self.strays.values().filter(|stray| self.missing.is_empty() && stray.is_proven(self.looked_at));
        gone.map(|(name, (since, _))| Sign::new(Loss::PublicationMissing, name, *since))
            .chain(strays.map(|it| it.sign.clone()))
    }

    /// A table that one end lacks may have rows that have yet to be counted.
    pub fn inspected(&self) -> Time {
        if self.strays.is_empty() { self.looked_at } else { self.looked_at.minus(COUNTED_WITHIN) }
    }

    /// A fault shows here at once, long before it is a sign.
    pub fn is_in_order(&self) -> bool {
        self.missing.is_empty() && self.strays.values().all(|stray| !stray.has_lost_rows)
    }
}

impl Stray {
    /// `before` is its count of writes at the look before, if it was published then.
    fn new(loss: Loss, table: &Table, before: Option<Option<u64>>, looked_at: Time) -> Stray {
        let was_in_order = before.is_some() && loss == Loss::TableUnpublished;
        Stray {
            sign: Sign::new(loss, &table.name, looked_at),
            writes: before.unwrap_or(table.writes),
            has_lost_rows: !was_in_order && table.may_have_rows(),
            detached_at: Time::UNKNOWN,
            absence: Absence::default(),
        }
    }

    fn note(&mut self, table: &Table, now: Time) {
        let is_settled = now.since(self.detached_at).is_none_or(|age| age > 2 * COUNTED_WITHIN);
        self.has_lost_rows |= table.writes.is_none() || is_settled && table.writes > self.writes;
        self.writes = table.writes;
        self.absence.note(now);
    }

    /// Both ends have it again. That does not send what was written meanwhile, unless it is copied.
    fn end(self, table: &Table, is_uncopied: bool, last_look: Time) -> Option<Sign> {
        match self.sign.loss {
            Loss::TableUnpublished => (self.has_lost_rows || table.writes > self.writes).then_some(self.sign),
            _ => (is_uncopied && self.is_proven(last_look)).then_some(Sign { loss: Loss::TableUncopied, ..self.sign }),
        }
    }

    fn is_proven(&self, now: Time) -> bool {
        self.has_lost_rows && has_lasted(self.absence, now)
    }
}

/// Looks are far apart, so the one that is due after a minute must count even if it comes a moment early.
fn has_lasted(absence: Absence, now: Time) -> bool {
    absence.is_proven(now.plus(Duration::from_secs(2)))
}

#[test]
#[rustfmt::skip]
fn a_table_that_one_end_lacks_is_a_sign_once_rows_are_at_stake() {
    use crate::postgres::sample::catalog::Publication;

    // Each step is a look, half a minute after the last: p is published, s subscribed, w written, x the publication
    // gone, ? the subscription unknown, n subscribed with no copy, and a attached as a partition.
    for (story, expected) in [
        ("ps psw psw psw psw", ""),
        ("ps sw sw", ""),
        ("ps sw s s", "standing table_unpublished"),
        ("ps s s s s", ""),
        ("ps sw w w w", ""),
        ("ps sw psw ps", "past table_unpublished"),
        ("ps s ps", ""),
        ("- pw p p", "standing table_unsubscribed"),
        ("- pw p p ps", ""),
        ("- pw p p psn", "past table_uncopied"),
        ("- pw psn", ""),
        ("- p p p p", ""),
        ("psa psaw sw s s s", ""),
        ("psa psaw s s sw s", "standing table_unpublished"),
        ("ps xsw xs xs", "standing publication_missing"),
        ("ps xsw xs xs ps", "past table_unpublished"),
        ("p? w? w? w? w?", "past table_unpublished"),
        ("w? w? w? w?", ""),
    ] {
        let (mut watch, mut writes, mut past) = (PublicationWatch::default(), 0, Vec::new());
        for (step, look) in story.split(' ').zip(1..) {
            writes += u64::from(step.contains('w'));
            let keys = |letter| BTreeSet::from_iter(step.contains(letter).then_some(0));
            let publication = ("all".to_owned(), Publication { tables: keys('p'), ..Publication::default() });
            let catalog = Catalog {
                at: Time::from_nanos(look * 30_000_000_000),
                tables: vec![Table { writes: Some(writes), is_partition: step.contains('a'), ..Table::default() }],
                publications: BTreeMap::from_iter((!step.contains('x')).then_some(publication)),
                ..Catalog::default()
            };
            let subscription = Subscribed { publications: vec!["all".to_owned()], tables: keys('s'), uncopied: keys('n'), ..Subscribed::default() };
            past.extend(watch.observe(&catalog, Some(&subscription.publications), (!step.contains('?')).then_some(&subscription)));
        }
        let past = past.iter().map(|sign| format!("past {}", sign.loss.as_str()));
        let all: Vec<String> = past.chain(watch.signs().map(|sign| format!("standing {}", sign.loss.as_str()))).collect();
        assert_eq!(all.join(", "), expected, "{story}");
    }
}
