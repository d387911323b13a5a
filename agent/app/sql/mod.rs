//! SQL over the published view, with SQLite as the engine. The agent itself never hands a client's SQL to SQLite.

mod compatibility;
mod conversation;
mod database;
mod guard;
mod process;
mod relations;
mod replies;
mod syntax;
mod turns;
mod values;
mod views;
pub mod wire;
pub mod worker;

use lagline_systems::net::quota::{Lease, Quota};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::watch;

use self::turns::Turns;
use self::values::ColumnType;
use self::views::{SqlViews, ViewChange};
use crate::cluster::Cluster;
use crate::config::Sql;

pub const MAX_QUERY_BYTES: usize = 64 << 10;
/// What clients may hold together is `sql.memory_bytes`, or this if it is more.
const LEAST_HELD_BYTES: usize = 64 << 20;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SqlCall {
    pub sql: String,
    /// The values of `$1`, `$2` and so on.
    pub parameters: Vec<Value>,
    pub purpose: SqlPurpose,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum SqlPurpose {
    #[default]
    Run,
    /// Only its faults are wanted.
    Check,
    /// Only its columns are wanted, so nothing is changed and few rows are read.
    Describe,
}

type Outcome = Result<StatementResult, Failure>;

/// What one statement gave.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StatementResult {
    /// Such as `CREATE VIEW`. `None` for a query.
    pub command: Option<String>,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    /// The types that its columns have whatever their values.
    declared: Vec<Option<ColumnType>>,
    /// The size of its rows and of the names of its columns.
    bytes: usize,
    effect: Option<SessionEffect>,
    change: Option<ViewChange>,
}

/// As much of that as `POST /api/v1/query` answers.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct QueryAnswer {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
}

/// What a statement asks of a connection of the Postgres protocol.
#[derive(Debug, Serialize, Deserialize)]
pub enum SessionEffect {
    Begin,
    End,
    /// One prepared statement, or all.
    Deallocate(Option<String>),
    Discard,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure(pub FailureKind, pub String);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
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
    fn memory(limit: usize) -> Failure {
        let limit = lagline_core::words::bytes(limit as u64);
        Failure(FailureKind::Limit, format!("the query needs more memory than {limit} allows (sql.memory_bytes)"))
    }

    fn busy(cause: impl Into<String>) -> Failure {
        Failure(FailureKind::Busy, cause.into())
    }

    pub fn too_long() -> Failure {
        Failure(FailureKind::Limit, "a query may be 64 KiB at most".to_owned())
    }
}

/// Runs queries one at a time, so that together they take one core and one query's memory at most.
pub struct Service {
    cluster: Cluster,
    limits: watch::Receiver<Sql>,
    turns: Turns,
    /// The bytes that clients hold in the agent.
    held: Quota,
}

/// A request or a connection.
pub struct SqlClient {
    /// If there is one, only its pipelines are seen.
    namespace: Option<String>,
    views: SqlViews,
    held: Lease,
}

impl SqlClient {
    /// Whatever the agent keeps for a client is charged first: queries, answers, views, statements and portals.
    pub fn hold(&mut self, bytes: usize) -> Result<(), Failure> {
        let cause = "SQL clients hold too much already in queries, answers, views, statements and portals; ask again";
        if bytes == 0 || self.held.grow(bytes) { Ok(()) } else { Err(Failure::busy(cause)) }
    }

    /// Gives back all but its views and `bytes`.
    pub fn hold_only(&mut self, bytes: usize) {
        self.held.shrink_to(self.views.bytes() + bytes);
    }

    fn accept(&mut self, mut result: StatementResult) -> Outcome {
        // It is copied on its way out.
        self.hold(result.bytes.saturating_mul(2))?;
        if let Some(ViewChange::Created(view)) = &result.change {
            self.hold(view.bytes())?;
        }
        result.change.take().map_or(Ok(()), |change| self.views.change(change))?;
        Ok(result)
    }
}

impl Service {
    pub fn new(cluster: Cluster, limits: watch::Receiver<Sql>) -> Service {
        let held = Quota::new(limits.borrow().memory_bytes.max(LEAST_HELD_BYTES));
        Service { cluster, limits, turns: Turns::default(), held }
    }

    pub fn client(&self, namespace: Option<String>) -> SqlClient {
        SqlClient { held: self.held.lease(namespace.clone()), namespace, views: SqlViews::default() }
    }

    /// The outcome of each statement, up to the first that fails.
    pub async fn run(&self, client: &mut SqlClient, call: SqlCall) -> Vec<Outcome> {
        let mut accepted = Vec::new();
        for outcome in self.try_run(client, call).await.unwrap_or_else(|failure| vec![Err(failure)]) {
            if accepted.push_mut(outcome.and_then(|result| client.accept(result))).is_err() {
                break;
            }
        }
        accepted
    }

    async fn try_run(&self, client: &SqlClient, call: SqlCall) -> Result<Vec<Outcome>, Failure> {
        let limits = *self.limits.borrow();
        if !limits.enabled {
            return Err(Failure(
                FailureKind::Disabled,
                "SQL is off: set `sql: {enabled: true}` in the agent's config".to_owned(),
            ));
        }
        // What drivers say on their own, such as `BEGIN`, needs neither a turn nor a process.
        if let Some(outcomes) = syntax::statements(&call.sql).into_iter().map(compatibility::answer).collect() {
            return Ok(outcomes);
        }
        let namespace = client.namespace.clone();
        let turn = self.turns.take(namespace.clone(), limits.timeout.get() * 2).await;
        let turn = turn.ok_or_else(|| Failure::busy("other queries are running; ask again"))?;
        let view = self.cluster.current().await;
        if let Some(why) = view.agent.unready() {
            return Err(Failure::busy(why));
        }
        let report = move || view.report().confined(namespace.as_deref());
        let outcomes = process::run(call, client.views.clone(), report, limits, turn).await;
        outcomes.map_err(|error| Failure::busy(format!("the query's process cannot be run: {error}")))
    }
}
