//! The bytes of a snapshot as rows, so that neither writing nor reading it needs a second copy in memory.

use std::collections::{HashMap, VecDeque};
use std::io::{self, Read, Write};

use fastcdc::v2020::FastCDC;
use rusqlite::Connection;

use super::checksum;

/// The least, the usual and the greatest size of a part.
const PART_BYTES: [usize; 3] = [2 << 10, 8 << 10, 32 << 10];
const BUFFER_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Part {
    pub row: i64,
    pub checksum: i64,
    pub bytes: u32,
}

/// Cuts where the content says, so that a change in a large value leaves its other parts as they are.
pub(super) struct PartWriter<'c> {
    db: &'c Connection,
    buffer: Vec<u8>,
    /// The value's stored parts that have yet to turn up again, by checksum.
    unused: HashMap<i64, Vec<Part>>,
    parts: Vec<Part>,
}

impl<'c> PartWriter<'c> {
    pub fn replacing(db: &'c Connection, stored: &[Part]) -> PartWriter<'c> {
        let mut unused: HashMap<i64, Vec<Part>> = HashMap::new();
        stored.iter().rev().for_each(|part| unused.entry(part.checksum).or_default().push(*part));
        PartWriter { db, buffer: Vec::new(), unused, parts: Vec::new() }
    }

    /// Returns the value's parts, and deletes those that it no longer has.
    pub fn finish(mut self) -> rusqlite::Result<Vec<Part>> {
        self.cut(0)?;
        for part in self.unused.values().flatten() {
            self.db.prepare_cached("DELETE FROM snapshot WHERE part = ?")?.execute([part.row])?;
        }
        Ok(self.parts)
    }

    /// Stores parts until no more than `keep` bytes are left.
    #[cold]
    fn cut(&mut self, keep: usize) -> rusqlite::Result<()> {
        let [least, usual, most] = PART_BYTES;
        let mut end = 0;
        for chunk in FastCDC::new(&self.buffer, least, usual, most) {
            if self.buffer.len() - end <= keep {
                break;
            }
            end = chunk.offset + chunk.length;
            let data = &self.buffer[chunk.offset..end];
            let checksum = checksum(data);
            self.parts.push(match self.unused.get_mut(&checksum).and_then(Vec::pop) {
                Some(stored) => stored,
                None => {
                    let mut insert = self.db.prepare_cached("INSERT INTO snapshot VALUES (NULL, ?, ?)")?;
                    Part { row: insert.insert((checksum, data))?, checksum, bytes: data.len() as u32 }
                }
            });
        }
        self.buffer.drain(..end);
        Ok(())
    }
}

impl Write for PartWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    /// The encoder writes a few bytes at a time.
    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= BUFFER_BYTES {
            self.cut(PART_BYTES[2]).map_err(io::Error::other)?;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What comes next in a snapshot.
#[derive(Clone)]
pub(super) enum TreePiece {
    Stored(Part),
    /// The start of a map, or a key in it.
    Framing(Vec<u8>),
}

pub(super) struct PartReader<'c> {
    db: &'c Connection,
    pieces: VecDeque<TreePiece>,
    current: io::Cursor<Vec<u8>>,
}

impl<'c> PartReader<'c> {
    pub fn new(db: &'c Connection, pieces: Vec<TreePiece>) -> PartReader<'c> {
        PartReader { db, pieces: pieces.into(), current: io::Cursor::default() }
    }

    fn load(&self, part: Part) -> anyhow::Result<Vec<u8>> {
        let mut query = self.db.prepare_cached("SELECT data FROM snapshot WHERE part = ?")?;
        let data: Vec<u8> = query.query_row([part.row], |row| row.get(0))?;
        anyhow::ensure!(part.checksum == checksum(&data), "the snapshot fails its checksum");
        Ok(data)
    }
}

impl Read for PartReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            self.current = io::Cursor::new(match self.pieces.pop_front() {
                Some(TreePiece::Stored(part)) => self.load(part).map_err(io::Error::other)?,
                Some(TreePiece::Framing(bytes)) => bytes,
                None => return Ok(0),
            });
        }
        self.current.read(buffer)
    }
}
