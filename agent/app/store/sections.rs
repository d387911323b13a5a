//! A snapshot is one tree of maps. Its branches are stored apart, as sections, so that only what changed is written.

use std::collections::HashMap;

use anyhow::{Context, ensure};
use rusqlite::Connection;
use serde::Serialize;

use super::checksum;
use super::parts::{Part, PartWriter, TreePiece};

const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS sections
    (path BLOB PRIMARY KEY, checksum INTEGER NOT NULL, parts BLOB NOT NULL) WITHOUT ROWID";
/// The empty list of keys, in MessagePack.
const ROOT: [u8; 1] = [0x90];

/// The parts of each stored section, by the encoded keys that lead to it.
#[derive(Default)]
pub(super) struct Contents(HashMap<Vec<u8>, Vec<Part>>);

/// Takes every section of the state in turn. Those that it is not given are deleted.
pub struct SectionWriter<'c> {
    db: &'c Connection,
    stored: Contents,
    written: Contents,
    /// The last snapshot was this process's own, so a value that has not changed since is stored already.
    follows_own: bool,
}

impl Contents {
    pub fn read(db: &Connection) -> anyhow::Result<Contents> {
        let mut query = db.prepare("SELECT part, checksum, length(data) FROM snapshot ORDER BY part")?;
        let parts = query.query_map([], |row| Ok(Part { row: row.get(0)?, checksum: row.get(1)?, bytes: row.get(2)? }));
        let parts: Vec<Part> = parts?.collect::<Result<_, _>>()?;
        if !db.table_exists(None, "sections")? {
            // Version 1 stored the tree whole.
            return Ok(Contents((!parts.is_empty()).then(|| (ROOT.to_vec(), parts)).into_iter().collect()));
        }
        let find = |row: i64| parts.binary_search_by_key(&row, |part| part.row).ok().map(|index| parts[index]);
        let mut contents = Contents::default();
        for row in db.prepare("SELECT path, checksum, parts FROM sections")?.query_map([], |row| row.try_into())? {
            let (path, stated, rows): (Vec<u8>, i64, Vec<u8>) = row?;
            ensure!(stated == checksum(&[&path[..], &rows].concat()), "a section fails its checksum");
            let found = rmp_serde::from_slice::<Vec<i64>>(&rows)?.into_iter().map(find).collect::<Option<_>>();
            contents.0.insert(path, found.context("a part of the snapshot is missing")?);
        }
        ensure!(contents.0.values().map(Vec::len).sum::<usize>() == parts.len(), "a section is missing");
        Ok(contents)
    }

    pub fn bytes(&self) -> u64 {
        self.0.values().flatten().map(|part| u64::from(part.bytes)).sum()
    }

    /// The whole tree, in the order in which it is encoded.
    pub fn pieces(&self) -> anyhow::Result<Vec<TreePiece>> {
        let decode = |(path, parts): (&Vec<u8>, &Vec<Part>)| Ok((rmp_serde::from_slice(path)?, parts.clone()));
        let mut sections: Vec<(Vec<String>, Vec<Part>)> = self.0.iter().map(decode).collect::<anyhow::Result<_>>()?;
        sections.sort_by(|one, other| one.0.cmp(&other.0));
        let mut pieces = Vec::new();
        if !sections.is_empty() {
            add_branch(&sections, 0, &mut pieces)?;
        }
        Ok(pieces)
    }
}

/// `sections` are in order, and agree in their first `depth` keys.
fn add_branch(sections: &[(Vec<String>, Vec<Part>)], depth: usize, pieces: &mut Vec<TreePiece>) -> anyhow::Result<()> {
    if let [(keys, parts)] = sections
        && keys.len() == depth
    {
        pieces.extend(parts.iter().copied().map(TreePiece::Stored));
        return Ok(());
    }
    let members = sections.chunk_by(|one, other| one.0.get(depth) == other.0.get(depth));
    let mut start = Vec::new();
    rmp::encode::write_map_len(&mut start, u32::try_from(members.clone().count())?)?;
    pieces.push(TreePiece::Framing(start));
    for member in members {
        let key = member[0].0.get(depth).context("one section lies within another")?;
        pieces.push(TreePiece::Framing(rmp_serde::to_vec(key)?));
        add_branch(member, depth + 1, pieces)?;
    }
    Ok(())
}

impl<'c> SectionWriter<'c> {
    /// `own` is what this process's last snapshot left.
    pub(super) fn new(db: &'c Connection, own: Option<Contents>) -> anyhow::Result<SectionWriter<'c>> {
        let follows_own = own.is_some();
        let stored = own.map_or_else(|| Contents::read(db), Ok)?;
        db.execute(SCHEMA, [])?;
        let written = Contents(HashMap::with_capacity(stored.0.len()));
        Ok(SectionWriter { db, stored, written, follows_own })
    }

    /// Encodes the value, and writes those of its parts that are new.
    pub fn put(&mut self, keys: &[&str], value: &impl Serialize) -> anyhow::Result<()> {
        self.put_if(true, keys, value)
    }

    /// As [`SectionWriter::put`], for a value whose owner knows whether it has changed since the last snapshot.
    pub fn put_if(&mut self, has_changed: bool, keys: &[&str], value: &impl Serialize) -> anyhow::Result<()> {
        let path = rmp_serde::to_vec(keys)?;
        let parts = match self.stored.0.remove(&path) {
            Some(parts) if self.follows_own && !has_changed => parts,
            stored => self.replace(&path, &stored.unwrap_or_default(), value)?,
        };
        self.written.0.insert(path, parts);
        Ok(())
    }

    fn replace(&self, path: &[u8], stored: &[Part], value: &impl Serialize) -> anyhow::Result<Vec<Part>> {
        let mut writer = PartWriter::replacing(self.db, stored);
        rmp_serde::encode::write_named(&mut writer, value)?;
        let parts = writer.finish()?;
        if parts != stored {
            let rows = rmp_serde::to_vec(&parts.iter().map(|part| part.row).collect::<Vec<_>>())?;
            let mut insert = self.db.prepare_cached("INSERT OR REPLACE INTO sections VALUES (?, ?, ?)")?;
            insert.execute((path, checksum(&[path, &rows].concat()), &rows))?;
        }
        Ok(parts)
    }

    pub(super) fn finish(self) -> anyhow::Result<Contents> {
        for (path, parts) in &self.stored.0 {
            PartWriter::replacing(self.db, parts).finish()?;
            self.db.prepare_cached("DELETE FROM sections WHERE path = ?")?.execute([path])?;
        }
        Ok(self.written)
    }
}

#[test]
fn a_change_in_a_large_section_writes_only_the_parts_around_it() {
    let db = Connection::open_in_memory().unwrap();
    db.execute_batch(super::SCHEMA).unwrap();
    let mut contents = None;
    let mut rows_written = |first: u64| {
        let before = db.total_changes();
        let mut writer = SectionWriter::new(&db, contents.take()).unwrap();
        let numbers: Vec<u64> = (first..first + 200_000).collect();
        writer.put(&["queues", "a"], &numbers).unwrap();
        contents = Some(writer.finish().unwrap());
        let read: HashMap<String, HashMap<String, Vec<u64>>> =
            super::snapshot::read(&db, super::FORMAT_VERSION).unwrap();
        assert!(read["queues"]["a"] == numbers);
        db.total_changes() - before
    };
    let written = [0, 0, 5].map(&mut rows_written);
    assert!(matches!(written, [80..200, 0, 1..10]), "{written:?}");
}
