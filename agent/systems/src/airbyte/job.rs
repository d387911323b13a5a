//! A job and its attempts, as the config API reports them. Times are in seconds since the epoch.

use std::time::Duration;

use lagline_core::{Cause, ErrorClass, Outcome, Time, airbyte_cause};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum JobStatus {
    Pending,
    Queued,
    Running,
    /// An attempt has failed, and another will follow.
    Incomplete,
    Failed,
    Succeeded,
    Cancelled,
    #[serde(other)]
    Unknown,
}

impl JobStatus {
    pub fn outcome(self) -> Option<Outcome> {
        match self {
            JobStatus::Succeeded => Some(Outcome::Completed),
            JobStatus::Failed => Some(Outcome::Failed),
            JobStatus::Cancelled => Some(Outcome::Cancelled),
            _ => None,
        }
    }
}

#[derive(Debug, Deserialize)]
pub struct JobReport {
    pub job: JobHeader,
    #[serde(default)]
    pub attempts: Vec<AttemptReport>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobHeader {
    pub id: u64,
    pub status: JobStatus,
    pub created_at: u64,
    pub updated_at: u64,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AttemptReport {
    /// Its number within the job, from 0.
    pub id: u64,
    status: JobStatus,
    pub created_at: u64,
    pub ended_at: Option<u64>,
    pub total_stats: Option<ReportedStats>,
    pub stream_stats: Option<Vec<StreamReport>>,
    failure_summary: Option<FailureSummary>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StreamReport {
    pub stream_name: String,
    pub stream_namespace: Option<String>,
    pub stats: ReportedStats,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReportedStats {
    pub records_emitted: Option<u64>,
    pub records_committed: Option<u64>,
    pub records_rejected: Option<u64>,
    pub bytes_emitted: Option<u64>,
    pub bytes_committed: Option<u64>,
}

#[derive(Debug, Deserialize)]
struct FailureSummary {
    failures: Vec<Box<RawValue>>,
}

pub fn time(seconds: u64) -> Time {
    Time::UNKNOWN.plus(Duration::from_secs(seconds))
}

impl AttemptReport {
    /// Airbyte lists an attempt that was cancelled as failed, and can leave one running when its job has ended.
    pub fn outcome(&self, job: &JobReport) -> Option<Outcome> {
        let is_last = job.attempts.iter().all(|other| other.id <= self.id);
        match self.status.outcome() {
            Some(Outcome::Failed) if self.causes().any(|cause| cause.class == ErrorClass::Killed) => {
                Some(Outcome::Cancelled)
            }
            Some(Outcome::Failed) if is_last && self.causes().next().is_none() => {
                job.job.status.outcome().or(Some(Outcome::Failed))
            }
            None if is_last => job.job.status.outcome(),
            outcome => outcome.or(Some(Outcome::Failed)),
        }
    }

    /// In the order in which they happened.
    pub fn causes(&self) -> impl Iterator<Item = Cause> {
        let failures = self.failure_summary.iter().flat_map(|summary| &summary.failures);
        failures.map(|failure| airbyte_cause(failure.get().as_bytes()))
    }
}
