//! A Hudi table, from its timeline. Only the files that its state has not taken in yet are opened.

mod config;
pub mod decode;
mod lenient;
mod poll;
mod show;
pub mod state;
mod store;

use std::path::Path;

use lagline_core::{Assessment, Expectations, Freshness, PipelineId, Side, System};

pub use self::config::HudiInput;
pub use self::show::HudiDetail;
use self::state::Listing;
pub use self::state::TableState;
use self::store::TableStore;
use crate::polling::{BlockingRead, Outlet, PolledSystem, Schedule, is_same_path, pipeline_of};
use crate::util::scalar::Parsed;

pub struct Hudi {
    input: HudiInput,
    pipeline: PipelineId,
    store: TableStore,
    reads: BlockingRead,
}

impl PolledSystem for Hudi {
    const SYSTEM: System = System::named("hudi");
    const SIDE: Side = Side::Storage;
    const SAVED_AS: Option<&str> = Some("a Hudi table, with a .hoodie");

    type Config = HudiInput;
    type State = TableState;
    type Detail = HudiDetail;

    fn open(input: &HudiInput) -> anyhow::Result<(Hudi, Schedule)> {
        let table = input.path.trim_end_matches('/').trim_end_matches(".hoodie");
        let pipeline = pipeline_of(&input.pipeline, Self::SYSTEM, table)?;
        let name = format!("hudi:{}", input.path);
        let mut schedule = Schedule::of_pipeline(name, &pipeline, input.interval.get(), input.timeout.get());
        schedule.files.extend(input.s3.secret_access_key_file.iter().chain(&input.s3.ca_file).cloned());
        let store = TableStore::open(&input.path, &input.s3, schedule.timeout)?;
        Ok((Hudi { input: input.clone(), pipeline, store, reads: BlockingRead::default() }, schedule))
    }

    async fn poll(&mut self, out: &mut Outlet<'_, TableState>) -> anyhow::Result<()> {
        let timeout = out.schedule.timeout;
        let store = self.store.clone();
        let (folder, listing) = self.reads.run(timeout, move || poll::list(&store)).await?;
        let zone = listing.zone.or(self.input.timezone.as_deref().map(|zone| zone.0.clone()));
        let listing = Listing { zone, settings: self.input.settings(), ..listing };
        for unread in out.update(&self.pipeline, move |table, update| table.list(&listing, update.moment)).await? {
            let store = self.store.clone();
            let folder = folder.clone();
            let file = unread.file.clone();
            // A file that has gone since the listing was archived or rolled back, which the next listing shows.
            if let Some(outcome) = self.reads.run(timeout, move || poll::read(&store, &folder, &file)).await? {
                out.update(&self.pipeline, move |table, update| table.read(&unread, outcome, update)).await?;
            }
        }
        Ok(())
    }

    fn assess(table: &TableState, at: Freshness, expected: &Expectations, detail: &mut HudiDetail) -> Assessment {
        detail.table = (!at.is_stale()).then(|| table.view().clone());
        table.assess(at, expected)
    }

    fn for_saved(path: &Path, configured: &[HudiInput], name: Option<&PipelineId>) -> Option<HudiInput> {
        let text = path.to_string_lossy();
        let is_url = text.contains("://") || text.starts_with("file:/");
        if !(is_url || path.ends_with(".hoodie") || path.join(".hoodie").is_dir()) {
            return None;
        }
        let input =
            configured.iter().find(|input| is_same_path(input.path.as_ref(), path)).cloned().unwrap_or_default();
        let pipeline = name.cloned().map(Parsed).or(input.pipeline.clone());
        Some(HudiInput { path: text.into_owned(), pipeline, ..input })
    }
}
