//! A snapshot as a stream of rows, so that neither writing nor reading it needs a second copy in memory.

use std::io::{self, Read, Write};

use rusqlite::{Connection, OptionalExtension};

use super::checksum;

const PART_BYTES: usize = 256 << 10;

pub(super) struct PartWriter<'c> {
    db: &'c Connection,
    buffer: Vec<u8>,
    parts: i64,
    pub bytes: u64,
}

impl<'c> PartWriter<'c> {
    pub fn new(db: &'c Connection) -> PartWriter<'c> {
        PartWriter { db, buffer: Vec::new(), parts: 0, bytes: 0 }
    }
}

impl Write for PartWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= PART_BYTES {
            self.flush()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let row = (self.parts, checksum(&self.buffer), &self.buffer);
        self.db.execute("INSERT INTO snapshot VALUES (?, ?, ?)", row).map_err(io::Error::other)?;
        self.parts += 1;
        self.bytes += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }
}

pub(super) struct PartReader<'c> {
    db: &'c Connection,
    part: io::Cursor<Vec<u8>>,
    next: i64,
}

impl<'c> PartReader<'c> {
    pub fn new(db: &'c Connection) -> PartReader<'c> {
        PartReader { db, part: io::Cursor::default(), next: 0 }
    }
}

impl Read for PartReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.part.position() == self.part.get_ref().len() as u64 {
            let row = self
                .db
                .query_row("SELECT checksum, data FROM snapshot WHERE part = ?", [self.next], |row| row.try_into());
            let Some((stated, data)): Option<(i64, Vec<u8>)> = row.optional().map_err(io::Error::other)? else {
                return Ok(0);
            };
            if stated != checksum(&data) {
                return Err(io::Error::other("the snapshot fails its checksum"));
            }
            self.part = io::Cursor::new(data);
            self.next += 1;
        }
        self.part.read(buffer)
    }
}
