//! What has been found in one table so far, and the verdict that follows. It does not grow with what it counts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::suspect::{Fault, Flaw};
use super::view::{Comparison, RowVerdict};
use crate::types::time::Time;
use crate::types::words::{counted, grouped};

const MAX_COLUMN_SETS: usize = 32;
/// A table does not match if so many of its rows are busy, and half of them.
const MOST_BUSY: u64 = 10;
/// A column differs everywhere if it does in this share of the rows that both ends have, and in this many.
const EVERYWHERE: (f64, u64) = (0.9, 20);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Tally {
    pub began: Time,
    pub rows: u64,
    pub busy: u64,
    proven: Counts,
    overdue: Counts,
    /// Why the first of the overdue rows is not proven.
    doubt: String,
    since: Option<Time>,
    columns: BTreeMap<String, u64>,
    /// The rows that are proven to have changed, by the columns in which they have.
    column_sets: Vec<(Vec<String>, u64)>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Counts {
    missing: u64,
    extra: u64,
    changed: u64,
}

pub(super) enum Ending<'a> {
    NotYet,
    /// With the columns that the destination lacks.
    Complete(&'a [String]),
    Failed(&'a str),
}

impl Tally {
    pub fn new(began: Time) -> Tally {
        Tally { began, ..Tally::default() }
    }

    pub fn count(&mut self, fault: &Fault<'_>, rows: u32, since: Time, doubt: &str) {
        let counts = if fault.is_proven { &mut self.proven } else { &mut self.overdue };
        *match fault.flaw {
            Flaw::Missing => &mut counts.missing,
            Flaw::Extra => &mut counts.extra,
            Flaw::Changed => &mut counts.changed,
        } += u64::from(rows);
        self.since = Some(self.since.map_or(since, |known| known.min(since)));
        fault.columns.iter().for_each(|column| *self.columns.entry((*column).to_owned()).or_default() += 1);
        if !fault.is_proven && self.doubt.is_empty() {
            doubt.clone_into(&mut self.doubt);
        }
        if fault.is_proven && !fault.columns.is_empty() {
            let has_room = self.column_sets.len() < MAX_COLUMN_SETS;
            match self.column_sets.iter_mut().find(|(set, _)| *set == fault.columns) {
                Some((_, count)) => *count += 1,
                None if has_room => self.column_sets.push((fault.columns.iter().map(|&it| it.into()).collect(), 1)),
                None => {}
            }
        }
    }

    pub fn comparison(&self, table: &str, ending: &Ending<'_>) -> Comparison {
        let everywhere = self.columns_everywhere();
        let only_there = self.column_sets.iter().filter(|(set, _)| set.iter().all(|it| everywhere.contains(it)));
        let only_there: u64 = only_there.map(|(_, count)| count).sum();
        let proven = Counts { changed: self.proven.changed.saturating_sub(only_there), ..self.proven };
        let caveat = match ending {
            Ending::NotYet => Some("it is still being compared".to_owned()),
            Ending::Complete([]) if self.busy >= MOST_BUSY.max(self.rows / 2) => {
                Some(format!("{} were written too often to be seen to agree", counted(self.busy, "row")))
            }
            Ending::Complete([]) => None,
            Ending::Complete(lacking) => Some(format!("the destination has no column {}", lacking.join(" or "))),
            Ending::Failed(why) => Some((*why).to_owned()),
        };
        let verdict = match (self.proven.total(), self.overdue.total(), &caveat) {
            (1.., ..) => RowVerdict::Differs,
            (_, 1.., _) => RowVerdict::Overdue,
            (.., Some(_)) => RowVerdict::Unknown,
            (.., None) => RowVerdict::Matches,
        };
        let mut clauses = Vec::from_iter(proven.phrase(["is", "are"]));
        clauses.extend(everywhere.iter().map(|column| format!("the column {column} differs in nearly every row")));
        clauses.extend(self.overdue.phrase(["seems", "seem"]).map(|phrase| format!("{phrase}, but {}", self.doubt)));
        match ending {
            Ending::Complete([_, ..]) if clauses.is_empty() => clauses.push("the other columns match".to_owned()),
            _ if verdict == RowVerdict::Matches => clauses.push("every row at rest matches".to_owned()),
            _ => {}
        }
        let complete = matches!(ending, Ending::Complete(_));
        let known = |count: u64| (complete || verdict != RowVerdict::Unknown).then_some(count);
        Comparison {
            table: table.to_owned(),
            verdict,
            reason: clauses.into_iter().chain(caveat).collect::<Vec<_>>().join("; "),
            rows: known(self.rows),
            missing: known(proven.missing),
            extra: known(proven.extra),
            changed: known(proven.changed),
            overdue: known(self.overdue.total()),
            busy: known(self.busy),
            columns: self.columns.clone(),
            columns_everywhere: everywhere,
            as_of: self.began.wall(),
            since: self.since,
            complete,
            recent: true,
        }
    }

    fn columns_everywhere(&self) -> Vec<String> {
        let in_both = self.rows.saturating_sub(self.proven.missing + self.overdue.missing);
        let is_everywhere = |count: u64| count >= EVERYWHERE.1 && count as f64 >= EVERYWHERE.0 * in_both as f64;
        self.columns.iter().filter(|(_, count)| is_everywhere(**count)).map(|(column, _)| column.clone()).collect()
    }
}

impl Comparison {
    pub fn unknown(table: &str, why: &str) -> Comparison {
        Tally::default().comparison(table, &Ending::Failed(why))
    }
}

impl Counts {
    fn total(self) -> u64 {
        self.missing + self.extra + self.changed
    }

    /// `3 rows are missing and 1 is changed`.
    fn phrase(self, [singular, plural]: [&str; 2]) -> Option<String> {
        let each = [(self.missing, Flaw::Missing), (self.extra, Flaw::Extra), (self.changed, Flaw::Changed)];
        let phrase = |(nth, (count, flaw)): (usize, (u64, Flaw))| {
            let subject = if nth == 0 { counted(count, "row") } else { grouped(count) };
            format!("{subject} {} {flaw}", if count == 1 { singular } else { plural })
        };
        let mut phrases: Vec<String> =
            each.into_iter().filter(|(count, _)| *count > 0).enumerate().map(phrase).collect();
        let last = phrases.pop()?;
        Some(if phrases.is_empty() { last } else { format!("{} and {last}", phrases.join(", ")) })
    }
}

#[test]
fn a_table_whose_rows_are_mostly_busy_does_not_match() {
    let verdict =
        |(rows, busy)| Tally { rows, busy, ..Tally::default() }.comparison("t", &Ending::Complete(&[])).verdict;
    let expected = [RowVerdict::Matches, RowVerdict::Matches, RowVerdict::Unknown];
    assert_eq!([(1, 1), (1000, 50), (50, 50)].map(verdict), expected);
}
