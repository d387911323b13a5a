//! PowerSync, asked from outside: its checkpoint from its storage, and then from its source what is owed after that.

mod config;
mod mongo;
mod patterns;
mod records;
mod rights;
mod sample;
mod show;
mod source;
mod state;
mod storage;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::Context;
use lagline_core::{Assessment, Expectations, Freshness, PipelineId, Side, System, Threshold};

pub use self::config::PowerSyncInput;
pub use self::records::{Collections, Records, show_id};
use self::sample::{SourceSample, StorageSample};
pub use self::show::PowerSyncDetail;
use self::source::SourceReader;
pub use self::state::Instance;
use self::storage::StorageReader;
use crate::polling::{Outlet, PollError, PolledSystem, Schedule, Survey, failure_of, within};

pub struct PowerSyncPoller {
    pipeline: PipelineId,
    /// For each of the two databases.
    timeout: Duration,
    storage: StorageReader,
    source: Option<SourceReader>,
    /// While the storage cannot be read, the source is still asked what has come after this.
    last_stored: Option<StorageSample>,
    last_source: Option<SourceSample>,
}

impl PolledSystem for PowerSyncPoller {
    const SYSTEM: System = System::POWERSYNC;
    const SIDE: Side = Side::Storage;
    const THRESHOLDS: &[Threshold] = state::THRESHOLDS;
    const EXPLAINS_FAILURES: bool = true;

    type Config = PowerSyncInput;
    type State = Instance;
    type Detail = PowerSyncDetail;

    fn open(input: &PowerSyncInput) -> anyhow::Result<(PowerSyncPoller, Schedule)> {
        let timeout = input.timeout.get();
        let source = input.source.as_ref().map(|source| source.server(*input.timeout));
        let poller = PowerSyncPoller {
            pipeline: input.pipeline.0.clone(),
            timeout,
            storage: input.storage.server(*input.timeout).and_then(StorageReader::new).context("storage")?,
            source: source.transpose().context("source")?.map(SourceReader::new),
            last_stored: None,
            last_source: None,
        };
        let name = format!("powersync:{}", poller.pipeline);
        let schedule = Schedule {
            files: input.source.iter().chain([&input.storage]).filter_map(|it| it.uri_file.clone()).collect(),
            ..Schedule::of_pipeline(name, &poller.pipeline, input.interval.get(), timeout * 2)
        };
        Ok((poller, schedule))
    }

    async fn poll(&mut self, out: &mut Outlet<'_, Instance>) -> anyhow::Result<()> {
        let storage = within(self.timeout, self.storage.read()).await;
        if let Ok(found) = &storage {
            self.last_stored = Some(found.clone());
        }
        let source = match self.source.as_mut().zip(self.last_stored.as_ref()) {
            Some((source, stored)) => Some(within(self.timeout, source.read(stored)).await),
            None => None,
        };
        let input = &out.schedule.input;
        let stored = storage.as_ref().cloned().map_err(|error| failure_of(error, Side::Storage, input));
        let owed = match &source {
            Some(Ok(sample)) => Some(Ok(sample.clone())),
            Some(Err(error)) => Some(Err(failure_of(error, Side::Source, input))),
            None => None,
        };
        self.last_source = owed.clone().and_then(Result::ok);
        let input = input.clone();
        out.update(&self.pipeline, move |state, update| state.observe(input, stored, owed, update)).await?;
        storage.context("the storage")?;
        source.transpose().context("the source").map(drop)
    }

    async fn ask_rights(&mut self, failure: Option<&PollError>, survey: &mut Survey) {
        let stored = self.last_stored.as_ref();
        rights::of_storage(&mut self.storage, stored, failure, survey).await;
        // The source is asked only once the storage has answered.
        if let Some(source) = self.source.as_mut().filter(|_| stored.is_some()) {
            rights::of_source(source, stored, self.last_source.as_ref(), failure, survey).await;
        }
    }

    fn assess(state: &Instance, at: Freshness, expected: &Expectations, detail: &mut PowerSyncDetail) -> Assessment {
        *detail = PowerSyncDetail::of(state);
        state.assess(at.now().unwrap_or_default(), expected)
    }
}
