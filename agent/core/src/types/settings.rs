//! What the caller decides.

use std::time::Duration;

use glob::Pattern;

use super::time::Time;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub line_bytes: usize,
    pub pipelines: usize,
    pub pipelines_per_namespace: usize,
    /// Over all pipelines, as is the next.
    pub streams: usize,
    pub pending_checkpoints: usize,
    pub streams_per_namespace: usize,
    pub pending_checkpoints_per_namespace: usize,
    /// Operators and channels of dataflows, each counted once for each worker.
    pub operators: usize,
    pub operators_per_namespace: usize,
    /// The memory of all pipelines, with their views and their series in a scrape.
    pub state_bytes: usize,
    pub state_bytes_per_namespace: usize,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            line_bytes: 32 << 20,
            pipelines: 1000,
            pipelines_per_namespace: 250,
            streams: 20_000,
            pending_checkpoints: 1 << 20,
            streams_per_namespace: 10_000,
            pending_checkpoints_per_namespace: 1 << 20,
            operators: 100_000,
            operators_per_namespace: 50_000,
            state_bytes: 128 << 20,
            state_bytes_per_namespace: 96 << 20,
        }
    }
}

/// What is expected of one pipeline. `None` leaves a threshold to the pipeline's own rhythm.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Expectations {
    /// It should be there, so its absence is news.
    pub expected: bool,
    pub lag_objective: Option<Duration>,
    /// It runs in batches, and one should complete this often.
    pub success_every: Option<Duration>,
    pub stall_after: Option<Duration>,
    pub silent_after: Option<Duration>,
    pub lag_fresh_for: Option<Duration>,
    /// A poller sees its runs, so it runs in batches even if nothing says how often.
    pub has_runs: bool,
}

impl Expectations {
    /// Its consumer is away between runs, and its lag is not meant to stay near zero.
    pub fn runs_in_batches(&self) -> bool {
        self.has_runs || self.success_every.is_some()
    }

    /// For how long a consumer that is seen at work is only behind, although it has finished nothing.
    pub fn longest_work(&self) -> Duration {
        self.lag_objective.unwrap_or(Duration::from_mins(15))
    }
}

/// How long some streams may go without being refreshed.
#[derive(Clone, Debug)]
pub struct StreamObjective {
    pub pipelines: Pattern,
    /// It may match a stream's name with its namespace, or without.
    pub streams: Pattern,
    pub stale_after: Duration,
}

/// Whether the pipelines that match each pattern are ignored. The first that matches decides.
#[derive(Clone, Debug, Default)]
pub struct IgnoreRules(pub Vec<(Pattern, bool)>);

impl IgnoreRules {
    pub fn covers(&self, pipeline: &str) -> bool {
        self.0.iter().find(|(pattern, _)| pattern.matches(pipeline)).is_some_and(|(_, is_ignored)| *is_ignored)
    }
}

/// Which spans to build.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Tracing {
    #[default]
    Off,
    All,
    /// So many a second for each pipeline, and all that are slow or failed.
    Capped {
        per_second: u32,
        slow: Duration,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Settings {
    pub limits: Limits,
    /// How far back the bottleneck verdict looks. `None` is the whole input.
    pub verdict_window: Option<Duration>,
    /// How long a stream that is no longer written is kept. `None` is for ever.
    pub retention: Option<Duration>,
    pub tracing: Tracing,
    /// Whether a cause holds the text of its error.
    pub error_text: bool,
    /// For saved input: later events are left out, and the report is as of this moment.
    pub until: Option<Time>,
}
