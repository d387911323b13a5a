//! Reads all the servers of one entry, side by side.

use std::time::Duration;

use futures_util::future::join_all;
use lagline_core::Side;

use super::head::HeadReader;
use super::sample::{Activity, Channel, Found, Head, Member, ThreadState, Topology};
use super::session::{Dialect, Session};
use super::skips::SkipReader;
use super::uri::MySqlUri;
use crate::polling::{failure_of, within};

pub const WORKERS: &str = "SELECT DISTINCT PROCESSLIST_STATE AS state FROM performance_schema.threads
    WHERE NAME IN ('thread/sql/replica_worker', 'thread/sql/slave_worker')";

pub struct ServerReader {
    pub address: String,
    pub reader: HeadReader,
    skips: SkipReader,
    server: Option<String>,
}

impl ServerReader {
    pub fn new(uri: MySqlUri) -> ServerReader {
        ServerReader {
            address: uri.address().to_owned(),
            reader: HeadReader::new(uri),
            skips: SkipReader::default(),
            server: None,
        }
    }

    async fn complete(&mut self, head: anyhow::Result<Head>) -> anyhow::Result<Found> {
        let head = head?;
        self.server = Some(head.server.clone());
        let channels = read_channels(&mut self.reader.session).await?;
        Ok(Found { head, skips: self.skips.read(&mut self.reader, &channels).await?, channels })
    }
}

/// Also gives the error of the first server that could not be read.
pub async fn read_topology(servers: &mut [ServerReader], timeout: Duration) -> (Topology, anyhow::Result<()>) {
    // The heads come first, so that a source which answers slowly does not make its replicas seem behind.
    let heads = join_all(servers.iter_mut().map(|server| within(timeout, server.reader.read()))).await;
    let found = join_all(servers.iter_mut().zip(heads).map(|(it, head)| within(timeout, it.complete(head)))).await;
    let mut first_error = None;
    let member = |(reader, found): (&ServerReader, anyhow::Result<Found>)| {
        let found = found.map_err(|error| {
            let failure = failure_of(&error, Side::Source, &format!("mysql:{}", reader.address));
            first_error.get_or_insert(error.context(reader.address.clone()));
            failure
        });
        Member { address: reader.address.clone(), server: reader.server.clone(), found }
    };
    let topology = Topology(servers.iter().zip(found).map(member).collect());
    (topology, first_error.map_or(Ok(()), Err))
}

pub async fn read_channels(session: &mut Session) -> anyhow::Result<Vec<Channel>> {
    let dialect = session.dialect().await?;
    let statement = match dialect {
        Dialect::MySql { version } if version >= (8, 0, 22) => "SHOW REPLICA STATUS",
        Dialect::MySql { .. } => "SHOW SLAVE STATUS",
        Dialect::MariaDb => "SHOW ALL SLAVES STATUS",
    };
    let mut channels = Vec::new();
    for mut row in session.rows(statement).await? {
        // MariaDB's column of that name also counts the replica's own writes.
        if dialect == Dialect::MariaDb {
            let variables = "SELECT @@gtid_slave_pos AS gtid_slave_pos, @@gtid_current_pos AS gtid_current_pos";
            session.rows(variables).await?.into_iter().for_each(|variables| row.overlay(variables));
        }
        let channel = channels.push_mut(Channel::of(&row)?);
        if channel.applier.state == ThreadState::Running && channel.applied_to != channel.received_to {
            channel.activity = read_activity(session, dialect, row.text("replica_sql_running_state")).await?;
        }
    }
    Ok(channels)
}

/// `own_state` is that of the applier's main thread, which does the work itself unless it has workers.
async fn read_activity(session: &mut Session, dialect: Dialect, own_state: &str) -> anyhow::Result<Activity> {
    let workers = match dialect {
        Dialect::MySql { .. } => WORKERS,
        Dialect::MariaDb => "SELECT DISTINCT STATE FROM information_schema.PROCESSLIST WHERE COMMAND = 'Slave_worker'",
    };
    let workers = session.optional_rows(workers).await?.unwrap_or_default();
    let row_locks = session.rows("SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'").await?;
    let states = workers.iter().map(|worker| worker.text("state")).chain([own_state]);
    Ok(Activity::of(states, row_locks.iter().any(|waits| waits.number("value") > Some(0))))
}
