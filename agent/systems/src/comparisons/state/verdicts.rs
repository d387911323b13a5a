//! Each table's last comparison, and when its next is due.

use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::compare::{Bookmark, Comparison, RowVerdict};
use lagline_core::{Finding, Time, Update};
use serde::{Deserialize, Serialize};

use super::ComparisonFinding;
use crate::comparisons::sample::{Agenda, PassNews, TableNews};

/// For a table that could not be read.
pub const RETRY_AFTER: Duration = Duration::from_mins(1);
/// For one that differs, so that a repair soon clears it.
const RECHECK_AFTER: Duration = Duration::from_mins(5);
/// So that passes in quick succession do not lapse during one slow fence.
const SHORTEST_LIFE: Duration = Duration::from_mins(10);
const MAX_FINDINGS: usize = 16;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Verdicts {
    tables: BTreeMap<String, Table>,
    /// They are all that the pipeline carries.
    is_whole: bool,
    /// Why the tables could not be listed.
    #[serde(skip)]
    failure: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Table {
    last: Option<Comparison>,
    /// Of the last pass that ended, whether or not that is the one that is shown.
    ended: Time,
    /// Why that was cut short.
    failure: Option<String>,
    bookmark: Option<Bookmark>,
}

impl Verdicts {
    pub fn len(&self) -> usize {
        self.tables.len()
    }

    pub fn hear(&mut self, news: PassNews, update: &mut Update<'_>) {
        let now = update.moment.now.unwrap_or_default();
        match news.listing {
            Some(Ok((names, is_whole))) => {
                let known = names.into_iter().map(|name| (self.tables.remove(&name).unwrap_or_default(), name));
                self.tables = known.map(|(table, name)| (name, table)).collect();
                (self.is_whole, self.failure) = (is_whole, None);
            }
            Some(Err(why)) => {
                for (name, table) in &mut self.tables {
                    table.end(Comparison::unknown(name, &why), now);
                }
                self.failure = Some(why);
            }
            None => {}
        }
        let has_any_ended = news.tables.values().any(|it| it.has_ended);
        for (name, TableNews { comparison, bookmark, has_ended }) in news.tables {
            let Some(table) = self.tables.get_mut(&name) else { continue };
            table.bookmark = bookmark.or(table.bookmark.take());
            if has_ended {
                update.compared(&comparison, now);
                table.end(comparison, now);
            } else if table.gains_by(&comparison) {
                table.show(comparison);
            }
        }
        if has_any_ended {
            self.disprove_losses(update);
        }
    }

    /// A sign that names no table could be of any, so all that the pipeline carries must have matched.
    fn disprove_losses(&self, update: &mut Update<'_>) {
        let matched_as_of = |table: &Table| table.last.as_ref().filter(|it| it.verdict == RowVerdict::Matches)?.as_of;
        if let Some(Some(as_of)) = self.tables.values().map(matched_as_of).min().filter(|_| self.is_whole) {
            update.disprove_losses(as_of, |_| true);
        }
        for (name, as_of) in self.tables.iter().filter_map(|(name, table)| Some((name, matched_as_of(table)?))) {
            update.disprove_losses(as_of, |subject| subject == name);
        }
    }

    pub fn is_any_due(&self, every: Duration, now: Time) -> bool {
        self.tables.values().any(|table| table.due_at(every) <= now)
    }

    pub fn agenda(&self, every: Duration) -> Agenda {
        self.tables.iter().map(|(name, table)| (name.clone(), (table.due_at(every), table.bookmark.clone()))).collect()
    }

    pub fn view(&self, every: Duration, now: Time) -> Vec<Comparison> {
        let view = |(name, table): (&String, &Table)| {
            let Some(last) = table.last.clone() else { return Comparison::unknown(name, "it has yet to be compared") };
            let took = table.ended.elapsed(last.as_of.unwrap_or(table.ended));
            let recent = now.elapsed(table.ended) <= (every.max(took) * 2).max(SHORTEST_LIFE);
            Comparison { recent, ..last }
        };
        self.tables.iter().map(view).collect()
    }

    /// For what the comparisons themselves do not show.
    pub fn findings(&self) -> Vec<Finding> {
        let finding = |subject: &str, why: &String| {
            Finding::new(
                ComparisonFinding::RowsUnchecked,
                subject,
                format!("The last pass could not compare it: {why}."),
            )
        };
        if let Some(why) = &self.failure {
            return vec![finding("tables", why)];
        }
        let troubled =
            self.tables.iter().filter(|(_, table)| table.last.as_ref().is_some_and(|it| it.verdict.is_trouble()));
        troubled.filter_map(|(name, table)| Some(finding(name, table.failure.as_ref()?))).take(MAX_FINDINGS).collect()
    }
}

impl Table {
    fn end(&mut self, found: Comparison, now: Time) {
        self.ended = now;
        self.failure = (!found.complete).then(|| found.reason.clone());
        self.bookmark.take_if(|_| found.complete);
        if self.last.as_ref().is_none_or(|last| !outweighs(last, &found)) {
            self.show(found);
        }
    }

    /// Whether a pass that is under way has more to say than the last that ended.
    fn gains_by(&self, so_far: &Comparison) -> bool {
        self.last
            .as_ref()
            .is_none_or(|last| !outweighs(last, so_far) && (so_far.verdict.is_trouble() || self.ended == Time::UNKNOWN))
    }

    fn show(&mut self, mut found: Comparison) {
        let earlier = self.last.as_ref().filter(|last| last.verdict.is_trouble()).and_then(|last| last.since);
        found.since = found.since.map(|since| earlier.map_or(since, |earlier| earlier.min(since)));
        self.last = Some(found);
    }

    fn due_at(&self, every: Duration) -> Time {
        let Some(last) = self.last.as_ref().filter(|_| self.ended != Time::UNKNOWN) else { return Time::UNKNOWN };
        match last.as_of {
            _ if self.failure.is_some() => self.ended.plus(every.min(RETRY_AFTER)),
            _ if last.verdict.is_trouble() => self.ended.plus(every.min(RECHECK_AFTER)),
            began => began.unwrap_or(self.ended).plus(every),
        }
    }
}

/// Trouble stands until all of the table has been read again, and the loss of its fence does not end it either.
fn outweighs(last: &Comparison, found: &Comparison) -> bool {
    let is_milder = (found.verdict, last.differing()) > (last.verdict, found.differing());
    let is_only_unproven = found.verdict == RowVerdict::Overdue && found.differing() >= last.differing();
    last.verdict.is_trouble() && is_milder && (!found.complete || is_only_unproven)
}
