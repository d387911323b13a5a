//! Looks at the suspects again, behind one fence after another, until each is cleared or accused.
//!
//! Those of all tables wait together, so that many small tables cost no more fences than one.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use super::bookmark::Bookmark;
use super::ends::{Ends, News, Passage, Selection, Wanted};
use super::layout::{End, Layout};
use super::row::{Key, Row, Sighting};
use super::suspect::{Fault, Look, Standing, Suspect, agree};
use super::tally::{Ending, Tally};
use crate::types::time::Time;

/// Before each fence. A commit can reach the destination just before the source shows it, and a version that is a
/// time may have only whole seconds.
const PAUSE: Duration = Duration::from_secs(1);
/// Nothing can be bookmarked while suspects wait, so they do so for no longer.
const LONGEST_DELAY: Duration = Duration::from_mins(5);
/// What the rows of one chunk may take.
pub(super) const CHUNK_BYTES: usize = 1 << 20;
const BATCH_KEYS: usize = 500;
const BATCH_BYTES: usize = 32 << 10;
const MOST_DISTURBED_LOOKS: u8 = 5;
const NO_VERSION: &str = "they are written too often to prove that, or the table needs a `version` column";

pub(super) struct Suspects {
    /// Those that have begun, and not ended.
    tables: BTreeMap<usize, Table>,
    bytes: usize,
    first_added: Option<Time>,
    overdue_after: Duration,
}

/// Why a sweep stops short.
pub(super) enum Halt {
    /// Its table has ended meanwhile, as its suspects were looked at.
    Ended,
    Failed(String),
}

impl From<String> for Halt {
    fn from(why: String) -> Halt {
        Halt::Failed(why)
    }
}

#[derive(Default)]
struct Table {
    name: String,
    layout: Layout,
    tally: Tally,
    suspects: Vec<Suspect>,
    is_swept: bool,
    is_unfenced: bool,
    /// Those in a row during which a load began.
    disturbed_looks: u8,
}

impl Suspects {
    pub const MOST_BYTES: usize = 6 << 20;

    pub fn new(overdue_after: Duration) -> Suspects {
        Suspects { tables: BTreeMap::new(), bytes: 0, first_added: None, overdue_after }
    }

    pub fn admit(&mut self, index: usize, name: String, now: Time) {
        self.tables.insert(index, Table { name, tally: Tally::new(now), ..Table::default() });
    }

    pub fn lay_out(&mut self, index: usize, layout: Layout) {
        self.tables.entry(index).and_modify(|table| table.layout = layout);
    }

    pub fn resume(&mut self, index: usize, tally: Tally) {
        self.tables.entry(index).and_modify(|table| table.tally = tally);
    }

    pub fn count_rows(&mut self, index: usize, rows: usize) {
        self.tables.entry(index).and_modify(|table| table.tally.rows += rows as u64);
    }

    pub async fn add<E: Ends>(
        &mut self,
        ends: &mut E,
        index: usize,
        key: Key,
        at_source: Option<Sighting>,
    ) -> Result<(), Halt> {
        let table = self.tables.get_mut(&index).ok_or(Halt::Ended)?;
        self.bytes += Suspect::size(&key, table.layout.columns.len());
        table.suspects.push(Suspect::new(key, at_source, ends.now()));
        self.first_added.get_or_insert(ends.now());
        if self.bytes >= Suspects::MOST_BYTES {
            self.confirm(ends).await;
        }
        Ok(())
    }

    pub async fn end_chunk<E: Ends>(
        &mut self,
        ends: &mut E,
        index: usize,
        (end, rows_swept, last): (End, u64, &Key),
    ) -> Result<(), Halt> {
        if !ends.has_slow_fences() && self.first_added.is_some_and(|at| ends.now().elapsed(at) > LONGEST_DELAY) {
            self.confirm(ends).await;
        }
        let table = self.tables.get(&index).ok_or(Halt::Ended)?;
        let bookmark = table.suspects.is_empty().then(|| {
            let (layout, tally) = (table.layout.checksum, table.tally.clone());
            Bookmark { layout, at: ends.now(), end, rows_swept, last_key: last.checksum(), tally }
        });
        ends.tell(index, table.progress(bookmark));
        Ok(())
    }

    pub async fn end_sweep<E: Ends>(&mut self, ends: &mut E, index: usize, outcome: Result<(), Halt>) {
        if let Err(Halt::Failed(why)) = outcome {
            return self.fail(ends, index, &why);
        }
        self.tables.entry(index).and_modify(|table| table.is_swept = true);
        self.end_if_decided(ends, index).await;
    }

    pub async fn confirm<E: Ends>(&mut self, ends: &mut E) {
        for Table { suspects, .. } in self.tables.values_mut() {
            // A row that came or went between the sweeps of the two ends is suspected by both.
            suspects.sort_unstable_by(|a, b| a.key.cmp(&b.key));
            suspects.dedup_by(|a, b| a.key == b.key);
        }
        let (began, mut earlier) = (ends.now(), None);
        loop {
            let open: Vec<usize> = self.undecided().map(|(index, _)| *index).collect();
            if open.is_empty() {
                (self.bytes, self.first_added) = (0, None);
                return;
            }
            // Without a fence there is only time to wait for.
            let is_idle = self.undecided().all(|(_, table)| table.is_unfenced);
            let longest = if is_idle { PAUSE.max(self.overdue_after / 8) } else { PAUSE };
            for (index, table) in self.undecided().filter(|_| is_idle) {
                ends.tell(*index, table.waiting("rows that differ are given time to arrive", self.bytes));
            }
            ends.rest(ends.now().elapsed(began).clamp(PAUSE, longest)).await;
            match self.round(ends, open.clone(), earlier.as_ref()).await {
                Ok(fence) => earlier = Some(fence),
                Err(why) => open.into_iter().for_each(|index| self.fail(ends, index, &why)),
            }
        }
    }

    fn undecided(&self) -> impl Iterator<Item = (&usize, &Table)> {
        self.tables.iter().filter(|(_, table)| !table.suspects.is_empty())
    }

    /// Takes a fence, and looks at each table's suspects as soon as that has passed it.
    async fn round<E: Ends>(
        &mut self,
        ends: &mut E,
        mut waiting: Vec<usize>,
        earlier: Option<&E::Fence>,
    ) -> Result<E::Fence, String> {
        let (fence, began) = (ends.take_fence().await?, ends.now());
        loop {
            let (passages, waited) = (ends.passages(&waiting, &fence).await?, ends.now().elapsed(began));
            let mut seen = Vec::new();
            for (index, passage) in std::mem::take(&mut waiting).into_iter().zip(passages) {
                let Some(table) = self.tables.get_mut(&index) else { continue };
                match passage {
                    Passage::Awaited { why, patience } if waited < patience => {
                        ends.tell(index, table.waiting(&why, self.bytes));
                        waiting.push(index);
                    }
                    Passage::Awaited { why, .. } => self.fail(ends, index, &why),
                    _ => match table.look_again(ends, index, earlier).await {
                        Ok(()) => seen.push((index, passage)),
                        Err(why) => self.fail(ends, index, &why),
                    },
                }
            }
            self.settle(ends, seen, &fence).await?;
            if waiting.is_empty() {
                return Ok(fence);
            }
            ends.rest((waited / 8).clamp(Duration::from_millis(100), Duration::from_secs(5))).await;
        }
    }

    /// `seen` are the tables that have been looked at, each with its passage from before that.
    async fn settle<E: Ends>(
        &mut self,
        ends: &mut E,
        seen: Vec<(usize, Passage)>,
        fence: &E::Fence,
    ) -> Result<(), String> {
        if seen.is_empty() {
            return Ok(());
        }
        let indices: Vec<usize> = seen.iter().map(|(index, _)| *index).collect();
        for ((index, before), after) in seen.into_iter().zip(ends.passages(&indices, fence).await?) {
            let Some(table) = self.tables.get_mut(&index) else { continue };
            let settled = match table.weigh(&before, &after, ends.now().minus(self.overdue_after)) {
                Ok(()) => table.pronounce(ends, index, &before).await,
                unsteady => unsteady,
            };
            match settled {
                Ok(()) => self.end_if_decided(ends, index).await,
                Err(why) => self.fail(ends, index, &why),
            }
        }
        Ok(())
    }

    async fn end_if_decided<E: Ends>(&mut self, ends: &mut E, index: usize) {
        let Some(table) = self.tables.get(&index) else { return };
        if !table.is_swept || !table.suspects.is_empty() {
            return ends.tell(index, table.progress(None));
        }
        if let Err(why) = ends.check_layout(index).await {
            return self.fail(ends, index, &why);
        }
        ends.tell(index, News::Ended(table.tally.comparison(&table.name, &Ending::Complete(&table.layout.lacking))));
        self.tables.remove(&index);
    }

    fn fail<E: Ends>(&mut self, ends: &mut E, index: usize, why: &str) {
        if let Some(table) = self.tables.remove(&index) {
            ends.tell(index, News::Ended(table.tally.comparison(&table.name, &Ending::Failed(why))));
        }
    }
}

impl Table {
    fn progress(&self, bookmark: Option<Bookmark>) -> News<'static> {
        News::Progress {
            comparison: self.tally.comparison(&self.name, &Ending::NotYet),
            rows: self.tally.rows,
            bookmark,
        }
    }

    /// Besides the suspects, the sweep may be in the middle of a chunk.
    fn waiting<'a>(&self, why: &'a str, suspect_bytes: usize) -> News<'a> {
        let bytes = suspect_bytes + if suspect_bytes >= Suspects::MOST_BYTES { 4 * CHUNK_BYTES } else { 0 };
        News::Waiting { comparison: self.tally.comparison(&self.name, &Ending::Failed(why)), why, bytes }
    }

    async fn look_again<E: Ends>(
        &mut self,
        ends: &mut E,
        index: usize,
        earlier: Option<&E::Fence>,
    ) -> Result<(), String> {
        for range in batches(&self.suspects, |suspect| &suspect.key) {
            let batch = &mut self.suspects[range];
            let mut keys: Vec<&Key> = batch.iter().map(|suspect| &suspect.key).collect();
            let found = gather(ends.read(index, End::Destination, Selection::Keys(&keys), Wanted::Columns).await?.rows);
            // Most have simply arrived, and the source need not be asked about those.
            let has_arrived = |suspect: &Suspect| agree(suspect.at_source(), found.get(&suspect.key));
            keys = batch.iter().filter(|suspect| !has_arrived(suspect)).map(|suspect| &suspect.key).collect();
            let (mut wanted, mut is_source_still) = (BTreeMap::new(), false);
            if !keys.is_empty() {
                wanted = gather(ends.read(index, End::Source, Selection::Keys(&keys), Wanted::Columns).await?.rows);
                if let Some(fence) = earlier {
                    is_source_still = ends.is_source_still(fence).await;
                }
            }
            if wanted.values().any(|sighting| sighting.copies > 1) {
                return Err("its key is not unique at the source".to_owned());
            }
            for suspect in batch {
                let (destination, source) = (found.get(&suspect.key), wanted.get(&suspect.key));
                let is_kept = source.is_none() && self.layout.ignores_extras;
                let destination = destination.filter(|_| !is_kept);
                suspect.look(&Look { destination, source, is_source_still });
            }
        }
        Ok(())
    }

    /// Takes back what the last look cannot bear out. Without a fence, a row is overdue if it differed at `deadline`.
    fn weigh(&mut self, before: &Passage, after: &Passage, deadline: Time) -> Result<(), String> {
        self.is_unfenced = matches!(before, Passage::Unfenced(_));
        self.disturbed_looks = if before == after { 0 } else { self.disturbed_looks + 1 };
        if self.disturbed_looks > MOST_DISTURBED_LOOKS {
            return Err("a new load began each time that the destination was read".to_owned());
        }
        if self.is_unfenced || before != after {
            for suspect in &mut self.suspects {
                suspect.discount_look(before == after && suspect.since <= deadline);
            }
        }
        Ok(())
    }

    /// Counts the suspects that are decided, and lets them go.
    async fn pronounce<E: Ends>(&mut self, ends: &mut E, index: usize, passage: &Passage) -> Result<(), String> {
        let is_accused = |suspect: &Suspect| matches!(suspect.standing, Standing::Proven | Standing::Lasting);
        if self.suspects.iter().any(is_accused) {
            ends.check_layout(index).await?;
        }
        let doubt = if let Passage::Unfenced(why) = passage { why } else { NO_VERSION };
        for suspect in self.suspects.extract_if(.., |suspect| suspect.standing != Standing::Open) {
            self.tally.busy += u64::from(suspect.standing == Standing::Busy);
            let Some(difference) = suspect.difference.as_ref().filter(|_| is_accused(&suspect)) else { continue };
            let columns = difference.columns.iter().filter_map(|(nth, _)| self.layout.columns.get(*nth));
            let fault = Fault {
                key: &suspect.key,
                flaw: difference.flaw,
                columns: columns.map(String::as_str).collect(),
                is_proven: suspect.standing == Standing::Proven,
            };
            self.tally.count(&fault, difference.rows, suspect.since, doubt);
            ends.tell(index, News::Fault(fault));
        }
        self.suspects.shrink_to_fit();
        Ok(())
    }
}

pub(super) fn gather(rows: Vec<Row>) -> BTreeMap<Key, Sighting> {
    let mut by_key = BTreeMap::<Key, Sighting>::new();
    for Row { key, sighting } in rows {
        by_key.entry(key).and_modify(|first| first.add_copy(&sighting)).or_insert(sighting);
    }
    by_key
}

/// Splits these into runs whose keys fit in one statement.
pub(super) fn batches<T>(items: &[T], key: fn(&T) -> &Key) -> Vec<Range<usize>> {
    let (mut runs, mut bytes) = (Vec::<Range<usize>>::new(), 0);
    for (index, item) in items.iter().enumerate() {
        bytes += key(item).size();
        match runs.last_mut() {
            Some(run) if run.len() < BATCH_KEYS && bytes <= BATCH_BYTES => run.end += 1,
            _ => {
                runs.push(index..index + 1);
                bytes = key(item).size();
            }
        }
    }
    runs
}
