//! Polls a Hudi table's timeline. It opens only the files that the table's state has not taken in yet.

mod decode;
mod loose;
mod store;

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::{Context, ensure};
use async_trait::async_trait;
use jiff::tz::TimeZone;
use lagline_core::System;
use lagline_core::polled::Observation;
use lagline_core::polled::hudi::{Listing, Metadata, TimelineFile};

use self::store::Store;
use super::polling::{Errand, Outlet, Schedule, Watched};
use crate::config::HudiInput;

const PROPERTIES: &str = "hoodie.properties";
const MAX_PROPERTIES_BYTES: u64 = 4 << 20;
/// From this version on, the timeline has a folder of its own.
const SEPARATE_TIMELINE: u32 = 8;

pub struct Poller {
    input: HudiInput,
    schedule: Schedule,
    store: Store,
    errand: Errand,
}

impl Poller {
    pub fn new(input: &HudiInput) -> anyhow::Result<Poller> {
        let schedule = Schedule {
            input: format!("hudi:{}", input.path),
            system: System::Hudi,
            pipeline: super::pipeline_of(
                &input.pipeline,
                System::Hudi,
                input.path.trim_end_matches('/').trim_end_matches(".hoodie"),
            )?,
            interval: input.interval.get(),
            timeout: input.timeout.get(),
        };
        let store = Store::open(&input.path, &input.s3, schedule.timeout)?;
        Ok(Poller { input: input.clone(), schedule, store, errand: Errand::default() })
    }
}

#[async_trait]
impl Watched for Poller {
    fn plan(&self) -> &Schedule {
        &self.schedule
    }

    async fn poll(&mut self, outlet: &mut Outlet<'_>) -> anyhow::Result<()> {
        let (Schedule { pipeline, timeout, .. }, store) = (&self.schedule, self.store.clone());
        let (folder, listing) = self.errand.run(*timeout, move || list(&store)).await?;
        let zone = listing.zone.or(self.input.timezone.as_deref().map(|zone| zone.0.clone()));
        let listing = Listing { zone, settings: self.input.settings(), ..listing };
        for wanted in outlet.send(pipeline, Observation::Timeline(listing)).await? {
            let (store, folder, file) = (self.store.clone(), folder.clone(), wanted.file.clone());
            // A file that has gone since the listing was archived or rolled back, which the next listing shows.
            if let Some(outcome) = self.errand.run(*timeout, move || read(&store, &folder, &file)).await? {
                outlet.send(pipeline, Observation::Instant(wanted, outcome)).await?;
            }
        }
        Ok(())
    }
}

/// Also returns the timeline's folder within `.hoodie`.
fn list(store: &Store) -> anyhow::Result<(String, Listing)> {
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
    ensure!([6, 8, 9].contains(&version), "the table's version is {version}, and only 6, 8 and 9 are understood");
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
fn properties(store: &Store) -> anyhow::Result<BTreeMap<String, String>> {
    let file = store.read(PROPERTIES)?.map_or_else(|| store.read("hoodie.properties.backup"), |file| Ok(Some(file)))?;
    let mut bytes = Vec::new();
    file.context("there is no .hoodie/hoodie.properties, so this is not a Hudi table")?
        .take(MAX_PROPERTIES_BYTES)
        .read_to_end(&mut bytes)?;
    let text = crate::util::text_file::decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned());
    let entries = text.lines().filter_map(|line| line.split_once('='));
    Ok(entries.map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned())).collect())
}

fn read(store: &Store, folder: &str, file: &TimelineFile) -> anyhow::Result<Option<Result<Metadata, String>>> {
    if file.bytes > decode::MAX_FILE_BYTES {
        return Ok(Some(Err("it is larger than the limit of 256 MiB".to_owned())));
    }
    let content = store.read(&format!("{folder}{}", file.name))?;
    content.map(decode::metadata).transpose().with_context(|| format!("cannot read {}", file.name))
}
