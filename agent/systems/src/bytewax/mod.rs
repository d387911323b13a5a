//! A Bytewax flow, from its recovery folder, and if asked from its own metrics.

mod config;
pub mod metrics;
pub mod pickle;
mod poll;
mod show;
mod state;
mod store;

use std::path::Path;

use lagline_core::{Assessment, Expectations, Freshness, PipelineId, Side, System};

pub use self::config::BytewaxInput;
use self::poll::FlowReader;
pub use self::show::BytewaxDetail;
pub use self::state::Flow;
use crate::polling::{Outlet, PolledSystem, Schedule, is_same_path, pipeline_of};
use crate::util::scalar::Parsed;

pub struct Bytewax {
    pipeline: PipelineId,
    reader: FlowReader,
}

impl PolledSystem for Bytewax {
    const SYSTEM: System = System::named("bytewax");
    const SIDE: Side = Side::Storage;
    const SAVED_AS: Option<&str> = Some("a Bytewax recovery folder, with a part-N.sqlite3");

    type Config = BytewaxInput;
    type State = Flow;
    type Detail = BytewaxDetail;

    fn open(input: &BytewaxInput) -> anyhow::Result<(Bytewax, Schedule)> {
        let pipeline = pipeline_of(&input.pipeline, Self::SYSTEM, &input.path.to_string_lossy())?;
        let name = format!("bytewax:{}", input.path.display());
        let schedule = Schedule::of_pipeline(name, &pipeline, input.interval.get(), input.timeout.get());
        Ok((Bytewax { reader: FlowReader::new(input, &pipeline)?, pipeline }, schedule))
    }

    /// A flow that does not answer is what the store is read for, so that does not fail the poll.
    async fn poll(&mut self, out: &mut Outlet<'_, Flow>) -> anyhow::Result<()> {
        let scrape = self.reader.scrape().await;
        let store = self.reader.read_store().await?;
        out.update(&self.pipeline, |flow, update| flow.observe(store, scrape, update)).await
    }

    fn assess(flow: &Flow, at: Freshness, expected: &Expectations, detail: &mut BytewaxDetail) -> Assessment {
        detail.recovery = flow.view().filter(|_| !at.is_stale());
        flow.assess(at, expected)
    }

    fn for_saved(path: &Path, configured: &[BytewaxInput], name: Option<&PipelineId>) -> Option<BytewaxInput> {
        store::parts(path).ok().filter(|parts| !parts.is_empty())?;
        let input = configured.iter().find(|input| is_same_path(&input.path, path)).cloned().unwrap_or_default();
        let pipeline = name.cloned().map(Parsed).or(input.pipeline.clone());
        Some(BytewaxInput { path: path.to_owned(), pipeline, metrics: Vec::new(), ..input })
    }
}
