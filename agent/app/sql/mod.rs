//! SQL over the published view, with SQLite as the engine. It never touches the engine's thread.

mod compatibility;
mod conversation;
mod guard;
mod relations;
mod replies;
mod session;
mod syntax;
mod values;
pub mod wire;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{Semaphore, watch};

pub use self::session::SqlSession;
use self::values::ColumnType;
use crate::cluster::Cluster;
use crate::config::Sql;

pub const MAX_QUERY_BYTES: usize = 64 << 10;

#[derive(Clone, Default)]
pub struct SqlCall {
    pub sql: String,
    /// The values of `$1`, `$2` and so on.
    pub parameters: Vec<Value>,
    pub purpose: SqlPurpose,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum SqlPurpose {
    #[default]
    Run,
    /// Only its faults are wanted.
    Check,
    /// Only its columns are wanted, so nothing is changed and few rows are read.
    Describe,
}

/// What one statement gave.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StatementResult {
    /// Such as `CREATE VIEW`. `None` for a query.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    /// The types that its columns have whatever their values.
    #[serde(skip)]
    pub declared: Vec<Option<ColumnType>>,
    /// The size of its rows in memory.
    #[serde(skip)]
    pub bytes: usize,
    #[serde(skip)]
    pub effect: Option<SessionEffect>,
}

/// What a statement asks of a connection of the Postgres protocol.
#[derive(Debug)]
pub enum SessionEffect {
    Begin,
    End,
    /// One prepared statement, or all.
    Deallocate(Option<String>),
    Discard,
}

#[derive(Clone, Debug)]
pub struct Failure(pub FailureKind, pub String);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    Invalid,
    Forbidden,
    Deadline,
    Limit,
    /// The columns of a prepared statement are not those that its client knows.
    Retyped,
    Disabled,
    /// It is worth asking again.
    Busy,
}

impl Failure {
    fn memory(limits: Sql) -> Failure {
        let limit = lagline_core::words::bytes(limits.memory_bytes as u64);
        Failure(FailureKind::Limit, format!("the query needs more memory than {limit} allows (sql.memory_bytes)"))
    }

    pub fn too_long() -> Failure {
        Failure(FailureKind::Limit, "a query may be 64 KiB at most".to_owned())
    }
}

/// Runs queries one at a time, so that together they take one core and one query's memory at most.
pub struct Service {
    cluster: Cluster,
    limits: watch::Receiver<Sql>,
    turn: Arc<Semaphore>,
}

impl Service {
    pub fn new(cluster: Cluster, limits: watch::Receiver<Sql>) -> Service {
        Service { cluster, limits, turn: Arc::new(Semaphore::new(1)) }
    }

    /// `session` holds the caller's views. With a `namespace`, only its pipelines are seen.
    pub async fn run(
        &self,
        session: &mut Option<SqlSession>,
        call: SqlCall,
        namespace: Option<String>,
    ) -> Vec<Result<StatementResult, Failure>> {
        self.try_run(session, call, namespace).await.unwrap_or_else(|failure| vec![Err(failure)])
    }

    async fn try_run(
        &self,
        kept: &mut Option<SqlSession>,
        call: SqlCall,
        namespace: Option<String>,
    ) -> Result<Vec<Result<StatementResult, Failure>>, Failure> {
        let busy = |cause: &str| Failure(FailureKind::Busy, cause.to_owned());
        let limits = *self.limits.borrow();
        if !limits.enabled {
            return Err(Failure(
                FailureKind::Disabled,
                "SQL is off: set `sql: {enabled: true}` in the agent's config".to_owned(),
            ));
        }
        let waited = tokio::time::timeout(limits.timeout.get() * 2, self.turn.clone().acquire_owned()).await;
        let turn = waited.map_err(|_| busy("other queries are running; ask again"))?;
        let view = self.cluster.current(None).await;
        if let Some(why) = view.agent.unready() {
            return Err(busy(&why));
        }
        let mut session = kept.take().map_or_else(SqlSession::open, Ok).map_err(|error| busy(&error.to_string()))?;
        let work = tokio::task::spawn_blocking(move || {
            let answers = session.run(&call, &view.report().confined(namespace.as_deref()), limits);
            // The turn goes with the work, which carries on if the caller leaves.
            drop(turn);
            (session, answers)
        });
        let (session, answers) = work.await.map_err(|_| busy("internal error"))?;
        *kept = Some(session);
        Ok(answers)
    }
}
