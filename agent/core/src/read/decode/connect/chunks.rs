//! A parallel snapshot reads each table in chunks, and logs the rows of each chunk apart.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::types::name::shortened;

/// Chunks are read in their tables' order, so about as many tables are open as there are threads.
const MAX_TABLES: usize = 256;
const MAX_CHUNKS: u64 = 4096;

#[derive(Clone, Copy, Debug)]
pub(super) enum ChunkStep {
    Begun,
    Read { rows: u64 },
    Finished { rows: u64, of: u64 },
}

/// What is known of a table after a line about one of its chunks.
pub(super) enum TableRows {
    Begun,
    /// The log does not show the table's start, so the sum would be too low.
    Unknown,
    SoFar(u64),
    All(u64),
}

/// The tables that are partly read, each with its chunks by their numbers.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct ChunkedTables(BTreeMap<String, BTreeMap<u64, Chunk>>);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Chunk {
    rows: u64,
    was_begun: bool,
    is_finished: bool,
}

impl ChunkedTables {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn note(&mut self, table: &str, number: u64, step: ChunkStep) -> TableRows {
        let table = shortened(table);
        let is_new = !self.0.contains_key(&*table);
        if number > MAX_CHUNKS || is_new && self.0.len() >= MAX_TABLES {
            self.0.remove(&*table);
            return TableRows::Unknown;
        }
        let chunks = self.0.entry(table.to_string()).or_default();
        let chunk = chunks.entry(number).or_default();
        match step {
            ChunkStep::Begun => *chunk = Chunk { was_begun: true, ..Chunk::default() },
            ChunkStep::Read { rows } => chunk.rows = rows,
            ChunkStep::Finished { rows, .. } => (chunk.rows, chunk.is_finished) = (rows, true),
        }
        let rows = chunks.values().fold(0, |sum: u64, chunk| sum.saturating_add(chunk.rows));
        let finished = chunks.values().filter(|chunk| chunk.is_finished).count() as u64;
        let shows_start = chunks.get(&1).is_some_and(|first| first.was_begun);
        match step {
            ChunkStep::Finished { of, .. } if finished == of => {
                self.0.remove(&*table);
                TableRows::All(rows)
            }
            ChunkStep::Begun if number == 1 && rows == 0 => TableRows::Begun,
            _ if shows_start && rows > 0 => TableRows::SoFar(rows),
            _ => TableRows::Unknown,
        }
    }
}
