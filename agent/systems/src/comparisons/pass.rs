//! Gives the core's comparison two real ends.

use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::compare::{self, Bookmark, End, Ends, Key, Layout, News, Page, Passage, Selection, Wanted};
use lagline_core::{Delivery, Time};
use tokio::sync::watch;

use super::fence::{Fence, Fences};
use super::listing::Listed;
use super::pair::Pair;
use super::plan::Plan;
use crate::powersync::show_id;
use crate::tables::Column;
use crate::util::clock;

const OVERDUE_AFTER: Duration = Duration::from_mins(15);

pub struct Pass<'a> {
    pub tables: Vec<(Listed, Option<Bookmark>)>,
    /// How long the destination may take to pass a fence.
    pub patience: Duration,
    pub deliveries: Option<watch::Receiver<Delivery>>,
    pub listener: &'a mut (dyn FnMut(About<'_>, News<'_>) + Send),
}

/// The table that news is of.
#[derive(Clone, Copy)]
pub struct About<'a> {
    pub table: &'a str,
    plan: Option<&'a Plan>,
}

struct RealEnds<'a> {
    pair: &'a Pair,
    tables: Vec<Listed>,
    /// Of the tables that have begun, and not ended.
    plans: BTreeMap<usize, Plan>,
    fences: Fences<'a>,
    listener: &'a mut (dyn FnMut(About<'_>, News<'_>) + Send),
}

impl Pass<'_> {
    pub async fn run(self, pair: &Pair) {
        let names = self.tables.iter().map(|(table, bookmark)| (table.name(), bookmark.clone())).collect();
        let mut ends = RealEnds {
            pair,
            tables: self.tables.into_iter().map(|(table, _)| table).collect(),
            plans: BTreeMap::new(),
            fences: Fences::new(pair, self.deliveries, self.patience),
            listener: self.listener,
        };
        compare::pass(&mut ends, names, pair.input.overdue_after.map_or(OVERDUE_AFTER, |it| it.get())).await;
    }
}

impl About<'_> {
    /// Each column of a key with its value, for a person who is to repair the row.
    pub fn show_key(&self, key: &Key) -> Vec<(String, String)> {
        let columns = self.plan.map_or(&[][..], |plan| &plan.source.key);
        let show = |(column, part): (&Column, &[u8])| {
            let text = std::str::from_utf8(part).ok().filter(|_| !column.kind.is_binary()).map(str::to_owned);
            (column.name.clone(), show_id(column, part).or(text).unwrap_or_else(|| format!(r"\x{}", hex::encode(part))))
        };
        columns.iter().zip(key.parts()).map(show).collect()
    }
}

impl RealEnds<'_> {
    fn opened(&self, table: usize) -> Result<(&Listed, &Plan), String> {
        self.tables.get(table).zip(self.plans.get(&table)).ok_or_else(String::new)
    }
}

impl Ends for RealEnds<'_> {
    type Fence = Fence;

    fn now(&self) -> Time {
        clock::now()
    }

    async fn rest(&mut self, time: Duration) {
        tokio::time::sleep(time).await;
    }

    async fn open(&mut self, table: usize) -> Result<Layout, String> {
        let plan = Plan::make(self.pair, self.tables.get(table).ok_or_else(String::new)?).await?;
        Ok(self.plans.entry(table).insert_entry(plan).get().layout.clone())
    }

    async fn check_layout(&mut self, table: usize) -> Result<(), String> {
        let (table, plan) = self.opened(table)?;
        let [source, destination] = self.pair.shapes(&table.source, &table.destination).await?;
        match (source == plan.source.shape, destination == plan.destination.shape) {
            (true, true) => Ok(()),
            (false, _) => Err("at the source, its schema changed while it was compared".to_owned()),
            (_, false) => Err("at the destination, its schema changed while it was compared".to_owned()),
        }
    }

    async fn read(&mut self, table: usize, end: End, rows: Selection<'_>, wanted: Wanted) -> Result<Page, String> {
        Ok(self.pair.server(end).read(self.opened(table)?.1.read(end), rows, wanted).await?)
    }

    async fn take_fence(&mut self) -> Result<Fence, String> {
        self.fences.take().await
    }

    async fn passages(&mut self, tables: &[usize], fence: &Fence) -> Result<Vec<Passage>, String> {
        let listed = tables.iter().filter_map(|table| self.tables.get(*table));
        self.fences.passages(&listed.collect::<Vec<_>>(), fence).await
    }

    async fn is_source_still(&mut self, since: &Fence) -> bool {
        self.fences.is_source_still(since).await
    }

    fn has_slow_fences(&self) -> bool {
        self.fences.are_slow()
    }

    fn tell(&mut self, table: usize, news: News<'_>) {
        let (name, has_ended) =
            (self.tables.get(table).map(Listed::name).unwrap_or_default(), matches!(news, News::Ended(_)));
        (self.listener)(About { table: &name, plan: self.plans.get(&table) }, news);
        if has_ended {
            self.plans.remove(&table);
        }
    }
}
