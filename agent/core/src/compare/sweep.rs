//! Reads each table once, a chunk at a time, and picks out the suspects.

use std::collections::BTreeMap;
use std::time::Duration;

use super::bookmark::Bookmark;
use super::confirm::{CHUNK_BYTES, Halt, Suspects, batches, gather};
use super::ends::{Ends, Page, Selection, Wanted};
use super::layout::{End, Layout};
use super::row::{Key, Row, Sighting};
use super::suspect::agree;

/// The most that a pass holds: its suspects, and a chunk of each end both as it came and by key.
pub const MOST_BYTES: usize = Suspects::MOST_BYTES + 5 * CHUNK_BYTES;
/// Chunks are sized by time, since a row can cost a thousand times more in one table than in the next.
const CHUNK_TIME: Duration = Duration::from_millis(200);
const SMALLEST_CHUNK: usize = 250;
const FIRST_CHUNK: usize = 1000;

/// Compares these tables, each from its bookmark if it has one. Each ends with [`News::Ended`](super::News::Ended).
/// Where there is no fence, a difference counts once it has lasted for `overdue_after`.
pub async fn pass<E: Ends>(ends: &mut E, tables: Vec<(String, Option<Bookmark>)>, overdue_after: Duration) {
    let mut suspects = Suspects::new(overdue_after);
    for (table, (name, bookmark)) in tables.into_iter().enumerate() {
        suspects.admit(table, name, ends.now());
        let swept = match ends.open(table).await {
            Ok(layout) => {
                suspects.lay_out(table, layout.clone());
                Sweep { ends, suspects: &mut suspects, table, layout, limit: FIRST_CHUNK }.run(bookmark).await
            }
            Err(why) => Err(Halt::Failed(why)),
        };
        suspects.end_sweep(ends, table, swept).await;
    }
    suspects.confirm(ends).await;
}

struct Sweep<'a, E> {
    ends: &'a mut E,
    suspects: &'a mut Suspects,
    table: usize,
    layout: Layout,
    /// The rows of the next chunk.
    limit: usize,
}

/// How far one end has been swept.
#[derive(Default)]
struct Place {
    rows: u64,
    after: Option<Key>,
}

impl<E: Ends> Sweep<'_, E> {
    async fn run(mut self, bookmark: Option<Bookmark>) -> Result<(), Halt> {
        // Where the orders differ, no range of the destination's holds the rows that only it has.
        let needs_both = !self.layout.is_ordered_alike && !self.layout.ignores_extras;
        let (mut end, mut place) = (if needs_both { End::Destination } else { End::Source }, Place::default());
        if let Some(bookmark) = bookmark.filter(|it| it.holds(&self.layout, self.ends.now()))
            && let Some(found) = self.find(&bookmark).await?
        {
            (end, place) = (bookmark.end, found);
            self.suspects.resume(self.table, bookmark.tally);
        }
        if end == End::Destination {
            self.sweep(End::Destination, std::mem::take(&mut place)).await?;
        }
        self.sweep(End::Source, place).await
    }

    /// Reads only keys, and only at one end, until it meets the bookmark's. That row may have been deleted since.
    async fn find(&mut self, bookmark: &Bookmark) -> Result<Option<Place>, String> {
        let (places, mut place) = (bookmark.places(), Place::default());
        loop {
            let (rows, is_last) = self.next_chunk(bookmark.end, place.after.as_ref(), Wanted::Keys).await?;
            for Row { key, .. } in rows {
                let is_found = key.checksum() == bookmark.last_key;
                place = Place { rows: place.rows + 1, after: Some(key) };
                if is_found && places.contains(&place.rows) {
                    return Ok(Some(place));
                }
            }
            if is_last || place.rows > *places.end() {
                return Ok(None);
            }
        }
    }

    async fn sweep(&mut self, end: End, mut place: Place) -> Result<(), Halt> {
        self.limit = FIRST_CHUNK;
        loop {
            let wanted = if end == End::Source { Wanted::Rows } else { Wanted::Keys };
            let (rows, is_last) = self.next_chunk(end, place.after.as_ref(), wanted).await?;
            let (count, last) = (rows.len(), rows.last().filter(|_| !is_last).map(|row| row.key.clone()));
            let chunk = gather(rows);
            if end == End::Source {
                if chunk.len() < count {
                    return Err(Halt::Failed("its key is not unique at the source".to_owned()));
                }
                self.suspects.count_rows(self.table, count);
            }
            match end {
                End::Source if self.layout.is_ordered_alike && !self.layout.ignores_extras => {
                    self.compare_range(chunk, place.after, last.as_ref()).await?;
                }
                _ => self.compare_by_key(end, chunk).await?,
            }
            let Some(last) = last else { return Ok(()) };
            let rows_swept = place.rows + count as u64;
            self.suspects.end_chunk(self.ends, self.table, (end, rows_swept, &last)).await?;
            place = Place { rows: rows_swept, after: Some(last) };
        }
    }

    /// Also returns whether it is the last.
    async fn next_chunk(&mut self, end: End, after: Option<&Key>, wanted: Wanted) -> Result<(Vec<Row>, bool), String> {
        let limit = self.limit;
        let range = Selection::Range { after, through: None, limit };
        let Page { rows, took } = self.ends.read(self.table, end, range, wanted).await?;
        if after.is_some() && rows.last().map(|row| &row.key) == after {
            return Err(format!("the {end} cannot be read in the order of its key"));
        }
        let bytes: usize = rows.iter().map(|row| size_of::<Row>() + row.key.size()).sum();
        let growth = CHUNK_TIME.div_duration_f64(took).min(CHUNK_BYTES as f64 / bytes as f64).min(4.0);
        self.limit = SMALLEST_CHUNK.max((limit as f64 * growth) as usize);
        let is_last = rows.len() < limit;
        Ok((rows, is_last))
    }

    /// The first and the last range are open, so that no extra row lies outside them all.
    async fn compare_range(
        &mut self,
        mut chunk: BTreeMap<Key, Sighting>,
        mut after: Option<Key>,
        through: Option<&Key>,
    ) -> Result<(), Halt> {
        let limit = FIRST_CHUNK.max(chunk.len() + chunk.len() / 4);
        loop {
            let range = Selection::Range { after: after.as_ref(), through, limit };
            let rows = self.ends.read(self.table, End::Destination, range, Wanted::Rows).await?.rows;
            let cut_at = rows.last().filter(|_| rows.len() >= limit).map(|row| row.key.clone());
            if cut_at.is_some() && cut_at == after {
                return Err(Halt::Failed("the destination cannot be read in the order of its key".to_owned()));
            }
            for (key, found) in gather(rows) {
                let wanted = chunk.remove(&key);
                // A copy of the page's last row may lie just beyond it.
                if !agree(wanted.as_ref(), Some(&found)) || cut_at.as_ref() == Some(&key) {
                    self.suspects.add(self.ends, self.table, key, wanted).await?;
                }
            }
            after = cut_at;
            if after.is_none() {
                break;
            }
        }
        for (key, wanted) in chunk {
            self.suspects.add(self.ends, self.table, key, Some(wanted)).await?;
        }
        Ok(())
    }

    /// `chunk` is from the end that is swept. Of the destination's rows, it only asks whether the source has them.
    async fn compare_by_key(&mut self, swept: End, chunk: BTreeMap<Key, Sighting>) -> Result<(), Halt> {
        let (other, wanted) = match swept {
            End::Source => (End::Destination, Wanted::Rows),
            End::Destination => (End::Source, Wanted::Keys),
        };
        let keys: Vec<&Key> = chunk.keys().collect();
        for batch in batches(&keys, |key| key).into_iter().map(|range| &keys[range]) {
            let found = gather(self.ends.read(self.table, other, Selection::Keys(batch), wanted).await?.rows);
            for &key in batch {
                let at_source = chunk.get(key).filter(|_| swept == End::Source);
                let is_sound =
                    if at_source.is_some() { agree(at_source, found.get(key)) } else { found.contains_key(key) };
                if !is_sound {
                    self.suspects.add(self.ends, self.table, key.clone(), at_source.cloned()).await?;
                }
            }
        }
        Ok(())
    }
}
