//! Reads a snapshot strictly. One that is intact but does not fit this build is never taken for a damaged one.
//!
//! Every saved struct denies unknown fields, so that a renamed field cannot quietly read as its default.

use std::io::{self, Read};

use lagline_systems::util::terminal::plain;
use rusqlite::Connection;
use serde::de::DeserializeOwned;

use super::migrate::{self, FORMAT_VERSION};
use super::parts::PartReader;
use super::sections::Contents;

/// A state file that must be left as it is, and the agent not started.
#[derive(Debug)]
pub struct Untouchable(pub String);

impl std::fmt::Display for Untouchable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Untouchable {}

pub fn read<S: DeserializeOwned + Default>(db: &Connection, version: usize) -> anyhow::Result<S> {
    // The checksums come first, so that any failure after them is known not to be damage.
    let pieces = Contents::read(db)?.pieces()?;
    if io::copy(&mut PartReader::new(db, pieces.clone()), &mut io::sink())? == 0 {
        return Ok(S::default());
    }
    migrate_and_decode(PartReader::new(db, pieces), version).map_err(|error| {
        let message = format!(
            "it is intact, but this lagline cannot read it: {}. It has not been changed. Start the release that wrote \
            it, or a later one; or move the directory away to start counting afresh",
            plain(&format!("{error:#}"))
        );
        Untouchable(message).into()
    })
}

fn migrate_and_decode<S: DeserializeOwned>(mut snapshot: impl Read, version: usize) -> anyhow::Result<S> {
    if version == FORMAT_VERSION {
        return decode(&mut snapshot);
    }
    let mut old = Vec::new();
    snapshot.read_to_end(&mut old)?;
    let migrated = migrate::to_current(&old, version)?;
    drop(old);
    decode(&mut &migrated[..])
}

/// Every reader goes through here, since the state's decoder is a megabyte of code for each type of reader.
pub fn decode<S: DeserializeOwned>(encoded: &mut dyn Read) -> anyhow::Result<S> {
    Ok(rmp_serde::from_read(encoded)?)
}
