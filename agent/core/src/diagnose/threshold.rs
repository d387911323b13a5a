//! How long a poller waits before it calls something trouble.

use std::time::Duration;

use crate::types::settings::Expectations;

/// A key of a pipeline's config.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Setting {
    StallAfter,
    SilentAfter,
    /// A consumer that runs in batches is away between them.
    SuccessEvery,
}

/// The docs' table of thresholds is made from these.
#[derive(Debug)]
pub struct Threshold {
    /// What has gone on for too long, as a sentence.
    pub words: &'static str,
    pub default: Duration,
    /// A consumer's own rhythm can raise the default up to this.
    pub most: Duration,
    /// The first of these that is set replaces the default.
    pub settings: &'static [Setting],
    /// Healthy consumers take this long, so no setting goes below it.
    pub floor: Duration,
}

impl Threshold {
    /// One that only `stall_after` changes.
    pub const fn stall(words: &'static str, default: Duration) -> Threshold {
        Threshold { words, default, most: default, settings: &[Setting::StallAfter], floor: Duration::ZERO }
    }

    /// `usual` is the longest wait that the consumer's own rhythm explains.
    pub fn limit(&self, usual: Duration, expected: &Expectations) -> Duration {
        let configured = self.settings.iter().find_map(|setting| match setting {
            Setting::StallAfter => expected.stall_after,
            Setting::SilentAfter => expected.silent_after,
            // With no schedule any wait is normal, and whoever sees the runs judges them.
            Setting::SuccessEvery => expected.success_every.or(expected.has_runs.then_some(Duration::MAX)),
        });
        configured.unwrap_or(usual.min(self.most).max(self.default)).max(self.floor)
    }
}
