//! Lists a table's timeline, and reads its files.

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::{Context, ensure};
use jiff::tz::TimeZone;

use super::decode;
use super::state::{Listing, Metadata, TimelineFile};
use super::store::TableStore;

const PROPERTIES: &str = "hoodie.properties";
const MAX_PROPERTIES_BYTES: u64 = 4 << 20;
/// From this version on, the timeline has a folder of its own.
const SEPARATE_TIMELINE: u32 = 8;

/// Also returns the timeline's folder within `.hoodie`.
pub fn list(store: &TableStore) -> anyhow::Result<(String, Listing)> {
    let properties = properties(store)?;
    let value = |key: &str| properties.get(key).map(String::as_str).filter(|value| !value.is_empty());
    let folder = |key, default| {
        let name = value(key).unwrap_or(default);
        ensure!(!name.starts_with('/') && !name.contains(".."), "{key} in {PROPERTIES} points outside the table");
        Ok(format!("{}/", name.trim_end_matches('/')))
    };
    let version: u32 = value("hoodie.table.version")
        .and_then(|it| it.parse().ok())
        .context("hoodie.properties gives no hoodie.table.version")?;
    ensure!(
        [6, 8, 9, 10].contains(&version),
        "the table's version is {version}, and only 6, 8, 9 and 10 are understood"
    );
    let (timeline, archive) = if version < SEPARATE_TIMELINE {
        (String::new(), folder("hoodie.archivelog.folder", "archived")?)
    } else {
        let timeline = folder("hoodie.timeline.path", "timeline")?;
        (timeline.clone(), timeline + &folder("hoodie.timeline.history.path", "history")?)
    };
    let listing = Listing {
        version,
        merge_on_read: value("hoodie.table.type") == Some("MERGE_ON_READ"),
        files: store.list(&timeline, usize::MAX)?,
        // After the timeline, so that whatever was archived before it was listed is seen here.
        has_archive: store.list(&archive, 8)?.iter().any(|file| file.bytes > 0),
        zone: value("hoodie.table.timeline.timezone")
            .filter(|zone| zone.eq_ignore_ascii_case("UTC"))
            .map(|_| TimeZone::UTC),
        ..Listing::default()
    };
    Ok((timeline, listing))
}

/// Hudi updates this file by way of a backup, so for a moment only that is there.
fn properties(store: &TableStore) -> anyhow::Result<BTreeMap<String, String>> {
    let file = store.read(PROPERTIES)?.map_or_else(|| store.read("hoodie.properties.backup"), |file| Ok(Some(file)))?;
    let mut bytes = Vec::new();
    file.context("there is no .hoodie/hoodie.properties, so this is not a Hudi table")?
        .take(MAX_PROPERTIES_BYTES)
        .read_to_end(&mut bytes)?;
    let text = crate::util::text_file::decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned());
    let entries = text.lines().filter_map(|line| line.split_once('='));
    Ok(entries.map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned())).collect())
}

pub fn read(store: &TableStore, folder: &str, file: &TimelineFile) -> anyhow::Result<Option<Result<Metadata, String>>> {
    if file.bytes > decode::MAX_FILE_BYTES {
        return Ok(Some(Err("it is larger than the limit of 256 MiB".to_owned())));
    }
    let content = store.read(&format!("{folder}{}", file.name))?;
    content.map(decode::metadata).transpose().with_context(|| format!("cannot read {}", file.name))
}
