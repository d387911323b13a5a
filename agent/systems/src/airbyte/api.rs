//! The three things that lagline asks Airbyte: which connections there are, which jobs have changed, and one
//! connection's jobs. The first two are in its public API, and only its config API gives attempts and streams.

use std::collections::BTreeSet;

use anyhow::{bail, ensure};
use lagline_core::{ErrorClass, Time};
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::AirbyteClient;
use super::job::{JobReport, JobStatus};
use super::schedule::ConnectionSchedule;
use crate::polling::PollError;

/// The largest that the public API allows.
const PAGE: usize = 100;
const MAX_CONNECTIONS: usize = 10_000;
const MAX_CHANGE_PAGES: usize = 5;
/// Enough for a job that is running, the one that has just ended, and one that was known before.
const RECENT_JOBS: usize = 3;

#[derive(Deserialize)]
struct ApiPage<T> {
    data: Vec<T>,
    /// It has the host name that browsers use, so only its presence counts.
    next: Option<String>,
}

impl<T> ApiPage<T> {
    fn is_last(&self) -> bool {
        self.data.is_empty() || self.next.as_ref().is_none_or(String::is_empty)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedConnection {
    pub connection_id: String,
    pub name: String,
    pub status: String,
    #[serde(default)]
    pub schedule: ConnectionSchedule,
    #[serde(default)]
    pub created_at: i64,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangedJob {
    pub job_id: u64,
    pub connection_id: String,
    pub status: JobStatus,
    pub last_updated_at: Option<String>,
}

#[derive(Deserialize)]
struct JobList {
    jobs: Vec<JobReport>,
}

/// One connection's newest jobs, oldest first.
#[derive(Debug)]
pub struct JobHistory {
    pub jobs: Vec<JobReport>,
    /// Jobs between these and the last one that was known are missing.
    pub has_gap: bool,
}

pub struct AirbyteApi {
    pub client: AirbyteClient,
    pub workspaces: Vec<String>,
}

impl AirbyteApi {
    fn page(&self, offset: usize) -> Vec<(&'static str, String)> {
        let workspaces = self.workspaces.iter().map(|id| ("workspaceIds", id.clone()));
        workspaces.chain([("limit", PAGE.to_string()), ("offset", offset.to_string())]).collect()
    }

    /// Those of `wanted` that the pages have skipped are asked for by their ids.
    pub async fn connections_with(&self, mut wanted: BTreeSet<String>) -> anyhow::Result<Vec<ListedConnection>> {
        let mut all = self.connections().await?;
        let ids: BTreeSet<&String> = all.iter().map(|connection| &connection.connection_id).collect();
        let is_plain = |id: &str| id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        wanted.retain(|id| ids.len() < all.len() && !ids.contains(id) && is_plain(id));
        for id in wanted.into_iter().take(PAGE) {
            // It may have been deleted since its job.
            all.extend(self.client.get(&format!("/api/public/v1/connections/{id}"), &[]).await.ok());
        }
        Ok(all)
    }

    async fn connections(&self) -> anyhow::Result<Vec<ListedConnection>> {
        let mut all = Vec::new();
        loop {
            let page: ApiPage<ListedConnection> =
                self.client.get("/api/public/v1/connections", &self.page(all.len())).await?;
            let is_last = page.is_last();
            all.extend(page.data);
            let too_many = "it has over 10,000 connections; name the `workspaces` to watch";
            ensure!(all.len() <= MAX_CONNECTIONS, PollError::new(ErrorClass::Exhausted, too_many));
            if is_last {
                // A wrong workspace or a lost role looks like this, and must not end every pipeline in silence.
                let none = "it lists no connections; check `workspaces`, and the reader's role";
                ensure!(!all.is_empty(), PollError::new(ErrorClass::Missing, none));
                return Ok(all);
            }
        }
    }

    /// Jobs whose status has changed since a time of the server's, newest first, and whether that is all of them.
    /// Without a time, one page is enough to learn one.
    pub async fn changed_jobs(&self, since: Option<Time>) -> anyhow::Result<(Vec<ChangedJob>, bool)> {
        let mut all = Vec::new();
        for _ in 0..MAX_CHANGE_PAGES {
            let mut query = self.page(all.len());
            query.push(("orderBy", "updatedAt|DESC".to_owned()));
            query.extend(since.map(|since| ("updatedAtStart", since.format("%FT%TZ"))));
            let page: ApiPage<ChangedJob> = self.client.get("/api/public/v1/jobs", &query).await?;
            let is_last = page.is_last() || since.is_none();
            all.extend(page.data);
            if is_last {
                return Ok((all, true));
            }
        }
        Ok((all, false))
    }

    /// Reads back to the job `known`, or for a connection that is new to its last success. It takes two requests at most.
    pub async fn jobs(&self, connection: &str, known: Option<u64>) -> anyhow::Result<JobHistory> {
        let mut jobs = self.list(connection, RECENT_JOBS, &[]).await?;
        let reaches = |jobs: &[JobReport], size, known| jobs.len() < size || jobs.iter().any(|it| it.job.id <= known);
        let mut has_gap = false;
        match known {
            Some(known) if !reaches(&jobs, RECENT_JOBS, known) => {
                jobs = self.list(connection, PAGE, &[]).await?;
                has_gap = !reaches(&jobs, PAGE, known);
            }
            None if jobs.len() >= RECENT_JOBS && jobs.iter().all(|it| it.job.status != JobStatus::Succeeded) => {
                jobs.extend(self.list(connection, 1, &["succeeded"]).await?);
            }
            _ => {}
        }
        jobs.sort_by_key(|it| it.job.id);
        jobs.dedup_by_key(|it| it.job.id);
        Ok(JobHistory { jobs, has_gap })
    }

    async fn list(&self, connection: &str, size: usize, statuses: &[&str]) -> anyhow::Result<Vec<JobReport>> {
        let mut request = json!({
            "configTypes": ["sync", "refresh"],
            "configId": connection,
            "pagination": {"pageSize": size, "rowOffset": 0},
        });
        if !statuses.is_empty() {
            request["statuses"] = Value::from(statuses);
        }
        let JobList { jobs } = self.client.post("/api/v1/jobs/list", &request).await?;
        if jobs.iter().any(|it| it.job.status == JobStatus::Unknown) {
            bail!(PollError::new(ErrorClass::Config, "a job has a status that lagline does not know"));
        }
        Ok(jobs)
    }
}
