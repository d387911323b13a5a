//! Systems that print nothing, and are asked instead. Each implements [`PolledSystem`], in a folder under `systems`.
//!
//! A poller is treated as a log is: its state belongs to its input, and the core hears only facts that name no system.

mod blocking;
mod failures;
pub mod grants;
pub mod http;
mod outlet;
mod rules;
mod states;
mod survey;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use lagline_core::{Assessment, Expectations, Freshness, PipelineId, Side, System, Threshold};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::blocking::BlockingRead;
pub use self::failures::{FailureLog, PollError, failure_of};
pub use self::outlet::{Outlet, StateJob, StateOwner};
pub use self::rules::{NameRule, unmatched};
pub use self::states::{InputStates, OtherState, PollStamp, PolledBy, SystemStates};
pub use self::survey::{Fate, Lack, Seen, Survey};
use crate::show::Show;
use crate::util::scalar::Parsed;

/// A value of this type is the poller of one entry of the config.
pub trait PolledSystem: Sized + Send + 'static {
    /// Its key under `inputs`, and the `system` label of its pipelines.
    const SYSTEM: System;
    /// The part of a pipeline that a failed poll points to.
    const SIDE: Side;
    /// Its polls can fail in part, so its state keeps their failures, and `assess` says what they mean.
    const EXPLAINS_FAILURES: bool = false;
    /// It sees a pipeline's runs and their schedule, which the other systems need before they judge it.
    const SEES_RUNS: bool = false;
    /// Those that it gives the shared judge, for the docs.
    const THRESHOLDS: &[Threshold] = &[];
    /// Says what `analyze` takes for a saved copy of it, if anything: "a Foo folder, with a foo.db".
    const SAVED_AS: Option<&str> = None;

    /// One entry of its list in the config.
    type Config;
    /// What it remembers of one pipeline. This is saved, and only the engine's thread touches it.
    type State: Default + Serialize + DeserializeOwned + 'static;
    /// Its part of a pipeline's report.
    type Detail: Show + Clone;

    /// Checks an entry, and reads the files that it names. It connects to nothing.
    fn open(config: &Self::Config) -> anyhow::Result<(Self, Schedule)>;

    /// Looks once, and hands on what it found. Each wait needs a deadline.
    fn poll(&mut self, out: &mut Outlet<'_, Self::State>) -> impl Future<Output = anyhow::Result<()>> + Send;

    /// Stands in for the first poll in `check --connect`, for a system whose polls begin long work.
    fn try_out(&mut self, out: &mut Outlet<'_, Self::State>) -> impl Future<Output = anyhow::Result<()>> + Send {
        self.poll(out)
    }

    /// Follows that, unless the server was away: it notes each grant that is missing, with its statement. Without it,
    /// `check --connect` gives the `missing_privilege` findings. `failure` is that of the poll.
    fn ask_rights(&mut self, _failure: Option<&PollError>, _survey: &mut Survey) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// Judges one pipeline, and adds to its report. `detail` may hold what other entries have added.
    fn assess(state: &Self::State, at: Freshness, expected: &Expectations, detail: &mut Self::Detail) -> Assessment;

    /// For a pipeline in which it sees both the way to a broker, which `assess` judges, and the way from it.
    fn assess_sink(_state: &Self::State, _at: Freshness, _expected: &Expectations) -> Option<Assessment> {
        None
    }

    /// The entry by which `analyze` reads `path`, if that is a saved copy of this system.
    fn for_saved(_path: &Path, _configured: &[Self::Config], _name: Option<&PipelineId>) -> Option<Self::Config> {
        None
    }
}

#[derive(Clone, Debug)]
pub struct Schedule {
    /// Names it in the log, and in `input_up`.
    pub input: String,
    /// Its state is saved under this key, so no two entries of one system may share it.
    pub key: String,
    /// The pipeline that a failed poll is news for, even if no poll has ever worked.
    pub pipeline: Option<PipelineId>,
    /// That of the pipelines which it has yet to find.
    pub namespace: Option<String>,
    pub interval: Duration,
    pub timeout: Duration,
    /// The config is read again when one of these changes.
    pub files: Vec<PathBuf>,
}

impl Schedule {
    /// For an entry that is known by the name of its pipeline, and keeps its state when its address changes.
    pub fn of_pipeline(input: String, pipeline: &PipelineId, interval: Duration, timeout: Duration) -> Schedule {
        let (key, pipeline) = (pipeline.to_string(), Some(pipeline.clone()));
        Schedule { key, pipeline, ..Schedule::of_server(input, interval, timeout, Vec::new()) }
    }

    /// For an entry that is known by its server, and speaks for any number of pipelines.
    pub fn of_server(input: String, interval: Duration, timeout: Duration, files: Vec<PathBuf>) -> Schedule {
        Schedule { key: input.clone(), input, pipeline: None, namespace: None, interval, timeout, files }
    }

    /// How long a poll is believed: it allows for one that is missed, and one that takes all its time.
    pub fn valid_for(&self) -> Duration {
        self.interval * 2 + self.timeout
    }
}

pub async fn within<T>(timeout: Duration, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    tokio::time::timeout(timeout, work).await.ok().context("no answer within the timeout")?
}

/// The configured name, or else one from the system and the last part of the path.
pub fn pipeline_of(configured: &Option<Parsed<PipelineId>>, system: System, path: &str) -> anyhow::Result<PipelineId> {
    let whole = std::path::absolute(path).unwrap_or_default();
    let name = whole.file_name().unwrap_or_default().to_string_lossy();
    let derived = || format!("{system}-{}", &name[..name.floor_char_boundary(200)]).parse().map_err(anyhow::Error::msg);
    configured.as_deref().cloned().map_or_else(derived, Ok)
}

pub fn is_same_path(a: &Path, b: &Path) -> bool {
    a == b || a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}
