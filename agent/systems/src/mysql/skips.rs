//! Asks a replica for the traces of skipped transactions.

use super::head::HeadReader;
use super::sample::{BinlogPosition, Channel, GtidSet, Head, Resumption, SkipTraces, ThreadState};
use super::session::{Dialect, Session};

/// A repair on the replica itself may come before the transaction that is looked for.
const EVENTS_READ: usize = 200;

#[derive(Default)]
pub struct SkipReader {
    failure: Option<Failure>,
}

/// Where things stood once the applier had failed.
struct Failure {
    source: Option<String>,
    applied_to: Option<BinlogPosition>,
    applied: Option<GtidSet>,
    own: Head,
}

impl SkipReader {
    pub async fn read(&mut self, reader: &mut HeadReader, channels: &[Channel]) -> anyhow::Result<SkipTraces> {
        if channels.is_empty() {
            self.failure = None;
            return Ok(SkipTraces::default());
        }
        let mut traces = read_counters(&mut reader.session).await?;
        let has_gone_on = |failure: &mut Failure| {
            channels
                .iter()
                .any(|it| it.source == failure.source && it.applied_to.is_some() && it.applied_to != failure.applied_to)
        };
        if let Some(failure) = self.failure.take_if(has_gone_on) {
            traces.resumption = Some(read_binlog(&mut reader.session, &failure).await.unwrap_or(Resumption::Unseen));
        }
        if let Some(failed) =
            channels.iter().find(|it| it.applier.state == ThreadState::Failed && self.failure.is_none())
        {
            let applied = failed.gtids.as_ref().map(|gtids| gtids.applied.clone());
            // The head of this poll was read before the failure was seen.
            let own = reader.read().await?;
            self.failure = Some(Failure { source: failed.source.clone(), applied_to: failed.applied_to, applied, own });
        }
        Ok(traces)
    }
}

async fn read_counters(session: &mut Session) -> anyhow::Result<SkipTraces> {
    let statement = match session.dialect().await? {
        Dialect::MySql { .. } => {
            "SELECT max(SET_TIME) AS counter_set FROM performance_schema.variables_info
            WHERE VARIABLE_NAME IN ('sql_replica_skip_counter', 'sql_slave_skip_counter')"
        }
        Dialect::MariaDb => {
            "SELECT if(GLOBAL_VALUE_ORIGIN = 'SQL', 'set', '') AS counter_set, (
                SELECT VARIABLE_VALUE FROM information_schema.GLOBAL_STATUS WHERE VARIABLE_NAME = 'SLAVE_SKIPPED_ERRORS'
            ) AS skipped_errors
            FROM information_schema.SYSTEM_VARIABLES WHERE VARIABLE_NAME = 'SQL_SLAVE_SKIP_COUNTER'"
        }
    };
    let row = session.optional_rows(statement).await?.unwrap_or_default().pop();
    Ok(SkipTraces {
        counter_set: row.as_ref().map(|row| row.text("counter_set").to_owned()),
        skipped_errors: row.and_then(|row| row.number("skipped_errors")),
        resumption: None,
    })
}

/// `None` if it cannot be read, as without the grant.
async fn read_binlog(session: &mut Session, Failure { own, applied, .. }: &Failure) -> Option<Resumption> {
    let (file, offset) = (mysql_async::Value::from(&own.binlog_name).as_sql(false), own.position?.offset());
    let events = session.rows(&format!("SHOW BINLOG EVENTS IN {file} FROM {offset} LIMIT {EVENTS_READ}")).await.ok()?;
    Some(match session.dialect().await.ok()? {
        Dialect::MySql { .. } => Resumption::of_mysql(&events, &own.server),
        Dialect::MariaDb => Resumption::of_mariadb(&events, &own.server, applied.as_ref()?),
    })
}
