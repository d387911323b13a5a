//! Polls Materialize over the Postgres protocol: one replica's dataflows, and the region's sources and sinks.

mod objects;
mod replica;

use std::str::FromStr;

use anyhow::{Context, ensure};
use async_trait::async_trait;
use lagline_core::System;
use lagline_core::dataflow::WorkerReport;
use lagline_core::polled::Observation;
use tokio_postgres::SimpleQueryRow;
use tokio_postgres::error::SqlState;

use super::polling::{Outlet, Schedule, Watched, within};
use crate::config::MaterializeInput;
use crate::net::postgres::{Dsn, Session};

const MAX_ROWS: usize = 200_000;

pub struct Poller {
    input: MaterializeInput,
    schedule: Schedule,
    dsn: Dsn,
    /// Catalog queries go to a cluster of their own, but only on a connection that targets no replica.
    catalog: Option<Session>,
    replica: Option<Session>,
}

impl Poller {
    pub fn new(input: &MaterializeInput) -> anyhow::Result<Poller> {
        let dsn = Dsn::parse(input.dsn()?.expose())?;
        let schedule = Schedule {
            input: format!("materialize:{}", *input.pipeline),
            system: System::Materialize,
            pipeline: input.pipeline.0.clone(),
            interval: input.interval.get(),
            timeout: input.timeout.get(),
        };
        Ok(Poller { input: input.clone(), schedule, dsn, catalog: None, replica: None })
    }

    /// A session is put back only after a poll that worked, so one that hangs is dropped.
    async fn session(&self, kept: Option<Session>, settings: &[(&str, &Option<String>)]) -> anyhow::Result<Session> {
        if let Some(session) = kept {
            return Ok(session);
        }
        let session = Session::open(&self.dsn).await?;
        for (setting, value) in settings {
            if let Some(value) = value {
                let set = format!("SET {setting} = '{}'", value.replace('\'', "''"));
                session.rows(&set).await.with_context(|| format!("cannot set {setting}"))?;
            }
        }
        Ok(session)
    }

    async fn poll_objects(&mut self, outlet: &mut Outlet<'_>) -> anyhow::Result<()> {
        let kept = self.catalog.take();
        let (objects, session) = within(self.schedule.timeout, async {
            let session = self.session(kept, &[]).await?;
            Ok((objects::read(&session).await?, session))
        })
        .await?;
        self.catalog = Some(session);
        for (name, sample) in objects {
            if self.input.objects.iter().any(|glob| glob.matches(&name)) {
                let pipeline = format!("{}:{}", self.schedule.pipeline, name.replace('/', "_"));
                let pipeline = pipeline[..pipeline.floor_char_boundary(256)].parse().map_err(anyhow::Error::msg)?;
                outlet.send(&pipeline, Observation::Object(sample)).await?;
            }
        }
        Ok(())
    }

    async fn poll_replica(&mut self, outlet: &mut Outlet<'_>) -> anyhow::Result<()> {
        let kept = self.replica.take();
        let (report, session) = within(self.schedule.timeout, async {
            let target = [("cluster", &self.input.cluster), ("cluster_replica", &self.input.replica)];
            let session = self.session(kept, &target).await?;
            Ok((replica::read(&session).await?, session))
        })
        .await?;
        self.replica = Some(session);
        let report = WorkerReport { interval_ms: self.schedule.interval.as_millis().try_into().ok(), ..report };
        outlet.send(&self.schedule.pipeline, Observation::Replica(report)).await.map(drop)
    }
}

#[async_trait]
impl Watched for Poller {
    fn plan(&self) -> &Schedule {
        &self.schedule
    }

    /// An overloaded replica stops answering just when the lag matters most, so the lag is read first and apart.
    async fn poll(&mut self, outlet: &mut Outlet<'_>) -> anyhow::Result<()> {
        let objects = if self.input.objects.is_empty() { Ok(()) } else { self.poll_objects(outlet).await };
        let replica = self.poll_replica(outlet).await;
        objects.context("sources and sinks").and(replica.context("introspection"))
    }
}

async fn select(session: &Session, query: &str) -> anyhow::Result<Vec<SimpleQueryRow>> {
    let rows = session.rows(&format!("{query} LIMIT {}", MAX_ROWS + 1)).await?;
    ensure!(rows.len() <= MAX_ROWS, "a relation has more than 200,000 rows");
    Ok(rows)
}

/// These schemas are declared unstable, so a relation that only adds detail may be missing.
async fn select_if_there(session: &Session, query: &str) -> anyhow::Result<Vec<SimpleQueryRow>> {
    let is_missing = |error: &anyhow::Error| {
        let cause = error.downcast_ref::<tokio_postgres::Error>().and_then(tokio_postgres::Error::as_db_error);
        cause.is_some_and(|cause| {
            *cause.code() == SqlState::UNDEFINED_TABLE || cause.message().starts_with("unknown catalog item")
        })
    };
    select(session, query).await.or_else(|error| if is_missing(&error) { Ok(Vec::new()) } else { Err(error) })
}

fn text(row: &SimpleQueryRow, column: usize) -> Option<&str> {
    row.try_get(column).ok()?
}

fn number<T: FromStr>(row: &SimpleQueryRow, column: usize) -> Option<T> {
    text(row, column)?.parse().ok()
}
