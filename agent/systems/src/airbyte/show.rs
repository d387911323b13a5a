//! A connection in the report, as a metric, in SQL and for a person.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::job::JobStatus;
use super::state::Connection;
use crate::show::{Fact, Metric, Relation, Show, gauge, relation};
use crate::util::terminal::plain;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AirbyteDetail {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    connection: Option<ConnectionView>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct ConnectionView {
    id: String,
    paused: bool,
    /// `None` if it is started by hand.
    schedule: Option<String>,
    /// The job that has yet to end, if there is one.
    job_id: Option<u64>,
    job_status: Option<JobStatus>,
    attempt: Option<u64>,
}

impl AirbyteDetail {
    pub(super) fn of(state: &Connection) -> AirbyteDetail {
        let job = state.job.as_ref();
        let connection = ConnectionView {
            id: state.listing.connection_id.clone(),
            paused: state.listing.is_paused,
            schedule: state.listing.schedule.clone(),
            job_id: job.map(|job| job.id),
            job_status: job.map(|job| job.status),
            attempt: job.and_then(|job| Some(job.attempt.as_ref()?.number)),
        };
        AirbyteDetail { connection: Some(connection) }
    }
}

impl Show for AirbyteDetail {
    #[rustfmt::skip]
    fn metrics() -> Vec<Metric<AirbyteDetail>> { vec![
        gauge("connection_paused", &[],
            "1 while an Airbyte connection is paused, which keeps its schedule from paging.",
            |p, out| out.count(&[], p.connection.as_ref().map(|connection| connection.paused.into()))),
    ]}

    #[rustfmt::skip]
    fn relations() -> Vec<Relation<AirbyteDetail>> { vec![
        relation("connections", "a polled Airbyte connection",
            "id TEXT, paused INT, schedule TEXT, job_id INT, job_status TEXT, attempt INT",
            |p, row| if let Some(c) = &p.connection {
                row(json!([c.id, c.paused, c.schedule, c.job_id, c.job_status, c.attempt]));
            }),
    ]}

    fn facts(&self) -> Vec<Fact> {
        let Some(connection) = &self.connection else { return Vec::new() };
        let schedule = plain(connection.schedule.as_deref().unwrap_or("by hand"));
        let paused = if connection.paused { ", but paused" } else { "" };
        vec![("Connection", plain(&connection.id).into_owned()), ("Schedule", format!("{schedule}{paused}"))]
    }

    fn source_id(&self) -> Option<(&'static str, &str)> {
        self.connection.as_ref().map(|connection| ("connection", connection.id.as_str()))
    }
}
