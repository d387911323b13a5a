//! A Postgres client's queries, simple and extended. A prepared statement is only its text, which SQLite compiles anew
//! for each run, and a portal is its parameters and then the rows that have yet to be fetched.

use std::collections::HashMap;
use std::sync::Arc;

use pgwire::messages::PgWireFrontendMessage as Heard;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, CloseComplete, Parse, ParseComplete, PortalSuspended, TARGET_TYPE_BYTE_STATEMENT,
};
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse, ReadyForQuery, TransactionStatus};
use serde_json::Value;
use tokio_postgres::types::Type;

use super::replies::{FormatCodes, WireReplies};
use super::values::{self, ColumnType};
use super::views::SqlViews;
use super::{
    Failure, FailureKind, Outcome, Service, SessionEffect, SqlCall, SqlClient, SqlPurpose, StatementResult, syntax,
};

/// Drivers keep up to 256 by default.
const MAX_STATEMENTS: usize = 1000;
const MAX_STATEMENT_BYTES: usize = 1 << 20;
const MAX_PARAMETERS: usize = 10_000;
const MAX_PORTALS: usize = 16;
/// One answer is always kept, whatever its size.
const MAX_UNFETCHED_BYTES: usize = 8 << 20;

pub(super) struct Conversation {
    service: Arc<Service>,
    client: SqlClient,
    /// The unnamed one has the empty name, here and among the portals.
    statements: HashMap<String, PreparedText>,
    portals: HashMap<String, Portal>,
    in_transaction: bool,
    /// After an error, messages are dropped up to the next `Sync`.
    is_skipping: bool,
    pub replies: WireReplies,
}

struct PreparedText {
    sql: String,
    parameters: Vec<Type>,
    /// As they were last described. A client need not ask again, and then reads the rows by these.
    columns: Option<Vec<ColumnType>>,
}

impl PreparedText {
    fn trial(&self, purpose: SqlPurpose) -> SqlCall {
        SqlCall { sql: self.sql.clone(), parameters: self.parameters.iter().map(values::sample).collect(), purpose }
    }

    fn bytes(&self) -> usize {
        self.sql.len() + size_of_val(&self.parameters[..])
    }
}

struct Portal {
    statement: String,
    call: SqlCall,
    formats: FormatCodes,
    columns: Option<Vec<ColumnType>>,
    /// Once it has run.
    answer: Option<StatementResult>,
}

impl Portal {
    fn bytes(&self) -> usize {
        let parameter = |value: &Value| size_of::<Value>() + value.as_str().map_or(0, str::len);
        let call = self.call.sql.len() + self.call.parameters.iter().map(parameter).sum::<usize>();
        // Its answer is copied as it is fetched.
        let answer = self.answer.as_ref().map_or(0, |answer| 2 * answer.bytes);
        self.statement.len() + call + size_of_val(&self.formats.0[..]) + answer
    }
}

fn invalid(cause: impl Into<String>) -> Failure {
    Failure(FailureKind::Invalid, cause.into())
}

fn missing(what: &str, name: &str) -> Failure {
    invalid(format!("there is no {what} \"{name}\""))
}

impl Conversation {
    pub fn new(service: Arc<Service>) -> Conversation {
        Conversation {
            client: service.client(None),
            service,
            statements: HashMap::new(),
            portals: HashMap::new(),
            in_transaction: false,
            is_skipping: false,
            replies: WireReplies::default(),
        }
    }

    /// A token that is moved to another namespace starts afresh there.
    pub fn confine(&mut self, namespace: Option<String>) {
        if namespace != self.client.namespace {
            self.client = self.service.client(namespace);
            self.statements.clear();
            self.portals.clear();
        }
    }

    /// Gives back what was charged for things that are gone, and for replies that have been sent.
    pub fn settle(&mut self) {
        let statement =
            |(name, it): (&String, &PreparedText)| name.len() + it.bytes() + it.columns.as_ref().map_or(0, Vec::len);
        let statements: usize = self.statements.iter().map(statement).sum();
        let portals: usize = self.portals.iter().map(|(name, portal)| name.len() + portal.bytes()).sum();
        self.client.hold_only(statements + portals + self.replies.0.len());
    }

    pub async fn take(&mut self, message: Heard) {
        let ends_turn = matches!(message, Heard::Sync(_)) || matches!(message, Heard::Query(_)) && !self.is_skipping;
        if (ends_turn || !self.is_skipping)
            && let Err(failure) = self.try_take(message).await
        {
            self.replies.error(&failure);
            self.is_skipping = true;
        }
        if ends_turn {
            self.is_skipping = false;
            self.portals.retain(|_, _| self.in_transaction);
            let status = if self.in_transaction { TransactionStatus::Transaction } else { TransactionStatus::Idle };
            let _ = self.replies.say(ReadyForQuery::new(status));
        }
        self.settle();
        // A client that sends without a pause must not keep the thread from the other listeners.
        tokio::task::yield_now().await;
    }

    async fn try_take(&mut self, message: Heard) -> Result<(), Failure> {
        match message {
            Heard::Query(query) => self.query(query.query).await,
            Heard::Parse(parse) => self.parse(parse).await,
            Heard::Bind(bind) => self.bind(bind),
            Heard::Describe(it) if it.target_type == TARGET_TYPE_BYTE_STATEMENT => {
                self.describe_statement(&it.name.unwrap_or_default()).await
            }
            Heard::Describe(it) => self.describe_portal(&it.name.unwrap_or_default()).await,
            Heard::Execute(it) => self.execute(&it.name.unwrap_or_default(), it.max_rows).await,
            Heard::Close(it) => {
                match it.target_type {
                    TARGET_TYPE_BYTE_STATEMENT => drop(self.statements.remove(&it.name.unwrap_or_default())),
                    _ => drop(self.portals.remove(&it.name.unwrap_or_default())),
                }
                self.replies.say(CloseComplete::new())
            }
            _ => Ok(()),
        }
    }

    async fn run(&mut self, call: SqlCall) -> Vec<Outcome> {
        self.service.run(&mut self.client, call).await
    }

    /// The empty statement gives an answer with neither columns nor a command.
    async fn run_one(&mut self, call: SqlCall) -> Outcome {
        self.run(call).await.pop().unwrap_or_else(|| Ok(StatementResult::default()))
    }

    async fn query(&mut self, sql: String) -> Result<(), Failure> {
        let answers = self.run(SqlCall { sql, ..SqlCall::default() }).await;
        if answers.is_empty() {
            self.replies.say(EmptyQueryResponse::new())?;
        }
        for answer in answers {
            let answer = answer?;
            if answer.command.is_none() {
                let (types, formats) = (ColumnType::of_columns(&answer, &[]), FormatCodes::default());
                self.replies.columns(&answer.columns, &types, &formats)?;
                answer.rows.iter().try_for_each(|row| self.replies.row(row, &types, &formats))?;
            }
            self.complete(answer.command, answer.effect, answer.rows.len())?;
        }
        Ok(())
    }

    fn complete(&mut self, command: Option<String>, effect: Option<SessionEffect>, rows: usize) -> Result<(), Failure> {
        match effect {
            Some(SessionEffect::Begin) => self.in_transaction = true,
            Some(SessionEffect::End) => {
                self.in_transaction = false;
                self.portals.clear();
            }
            Some(SessionEffect::Deallocate(Some(name))) => drop(self.statements.remove(&name)),
            Some(SessionEffect::Deallocate(None)) => self.statements.retain(|name, _| name.is_empty()),
            Some(SessionEffect::Discard) => {
                self.statements.retain(|name, _| name.is_empty());
                self.client.views = SqlViews::default();
            }
            None => {}
        }
        self.replies.say(CommandComplete::new(command.unwrap_or_else(|| format!("SELECT {rows}"))))
    }

    async fn parse(&mut self, Parse { name, query, type_oids, .. }: Parse) -> Result<(), Failure> {
        let name = name.unwrap_or_default();
        if name.is_empty() {
            self.statements.remove(&name);
        } else if self.statements.contains_key(&name) {
            return Err(invalid(format!("the prepared statement \"{name}\" exists already")));
        }
        if syntax::statements(&query).len() > 1 {
            return Err(invalid("a prepared statement cannot hold several statements"));
        }
        let prepared = PreparedText { parameters: parameter_types(&query, &type_oids)?, sql: query, columns: None };
        let size = |(name, it): (&String, &PreparedText)| name.len() + it.bytes();
        let bytes: usize = self.statements.iter().chain([(&name, &prepared)]).map(size).sum();
        let named = self.statements.len() - usize::from(self.statements.contains_key(""));
        if !name.is_empty() && (named >= MAX_STATEMENTS || bytes > MAX_STATEMENT_BYTES) {
            let cause = "a connection may have 1,000 prepared statements at most, of 1 MiB in all";
            return Err(Failure(FailureKind::Limit, cause.to_owned()));
        }
        // A client takes a statement that failed for gone, and would never close it.
        if !name.is_empty() {
            self.run_one(prepared.trial(SqlPurpose::Check)).await?;
        }
        self.client.hold(size((&name, &prepared)))?;
        self.statements.insert(name, prepared);
        self.replies.say(ParseComplete::new())
    }

    fn bind(&mut self, bind: Bind) -> Result<(), Failure> {
        let (name, statement) = (bind.portal_name.unwrap_or_default(), bind.statement_name.unwrap_or_default());
        let prepared = self.statements.get(&statement).ok_or_else(|| missing("prepared statement", &statement))?;
        let (wanted, given) = (prepared.parameters.len(), bind.parameters.len());
        if wanted != given {
            return Err(invalid(format!("the statement has {wanted} parameters, and {given} were given")));
        }
        if self.portals.len() >= MAX_PORTALS && !name.is_empty() {
            return Err(Failure(FailureKind::Limit, "a connection may have 16 open portals at most".to_owned()));
        }
        let formats = FormatCodes(bind.parameter_format_codes);
        let parameters = prepared.parameters.iter().zip(&bind.parameters).enumerate().map(|(index, (kind, bytes))| {
            let value = bytes.as_ref().map(|bytes| values::parameter(kind, bytes, formats.is_binary(index)));
            value.transpose().map(Option::unwrap_or_default).map_err(|fault| invalid(format!("${} {fault}", index + 1)))
        });
        let portal = Portal {
            call: SqlCall {
                sql: prepared.sql.clone(),
                parameters: parameters.collect::<Result<_, _>>()?,
                purpose: SqlPurpose::Run,
            },
            formats: FormatCodes(bind.result_column_format_codes),
            columns: prepared.columns.clone(),
            answer: None,
            statement,
        };
        self.client.hold(name.len() + portal.bytes())?;
        self.portals.insert(name, portal);
        self.replies.say(BindComplete::new())
    }

    async fn describe_statement(&mut self, name: &str) -> Result<(), Failure> {
        let prepared = self.statements.get(name).ok_or_else(|| missing("prepared statement", name))?;
        let oid = |kind: &Type| if *kind == Type::UNKNOWN { Type::TEXT.oid() } else { kind.oid() };
        let described = ParameterDescription::new(prepared.parameters.iter().map(oid).collect());
        let answer = self.run_one(prepared.trial(SqlPurpose::Describe)).await?;
        let types = ColumnType::of_columns(&answer, &[]);
        self.replies.say(described)?;
        describe(&mut self.replies, &answer.columns, &types, &FormatCodes::default())?;
        self.statements.get_mut(name).into_iter().for_each(|prepared| prepared.columns = Some(types.clone()));
        Ok(())
    }

    /// Only its values say what the types of a query's columns are, so this already runs it.
    async fn describe_portal(&mut self, name: &str) -> Result<(), Failure> {
        let (mut portal, answer) = self.open(name).await?;
        let types = ColumnType::of_columns(&answer, portal.columns.as_deref().unwrap_or_default());
        describe(&mut self.replies, &answer.columns, &types, &portal.formats)?;
        if let Some(prepared) = self.statements.get_mut(&portal.statement).filter(|it| it.sql == portal.call.sql) {
            prepared.columns = Some(types.clone());
        }
        portal.columns = Some(types);
        self.keep(name, portal, answer)
    }

    async fn execute(&mut self, name: &str, most_rows: i32) -> Result<(), Failure> {
        let (mut portal, mut answer) = self.open(name).await?;
        if answer.columns.is_empty() {
            return match answer.command {
                None => self.replies.say(EmptyQueryResponse::new()),
                command => self.complete(command, answer.effect, 0),
            };
        }
        let types = portal.columns.get_or_insert_with(|| ColumnType::of_columns(&answer, &[]));
        let fits = |row: &Vec<_>| types.iter().zip(row).all(|(kind, cell)| kind.holds(cell));
        if types.len() != answer.columns.len() || !answer.rows.iter().all(fits) {
            let cause = "a column no longer has the type that was described: prepare the statement again, or CAST it";
            return Err(Failure(FailureKind::Retyped, cause.to_owned()));
        }
        let most_rows = usize::try_from(most_rows).ok().filter(|most| *most > 0).unwrap_or(usize::MAX);
        let count = most_rows.min(answer.rows.len());
        answer.rows.drain(..count).try_for_each(|row| self.replies.row(&row, types, &portal.formats))?;
        let is_done = answer.rows.is_empty();
        if is_done {
            answer.rows = Vec::new();
            answer.bytes = answer.columns.iter().map(|name| size_of::<Value>() + name.len()).sum();
        }
        self.keep(name, portal, answer)?;
        if is_done { self.complete(None, None, count) } else { self.replies.say(PortalSuspended::new()) }
    }

    /// Takes a portal out, and runs it if it has not run.
    async fn open(&mut self, name: &str) -> Result<(Portal, StatementResult), Failure> {
        let mut portal = self.portals.remove(name).ok_or_else(|| missing("portal", name))?;
        let answer = match portal.answer.take() {
            Some(answer) => answer,
            None => self.run_one(portal.call.clone()).await?,
        };
        Ok((portal, answer))
    }

    fn keep(&mut self, name: &str, portal: Portal, answer: StatementResult) -> Result<(), Failure> {
        let size = |answer: &StatementResult| if answer.rows.is_empty() { 0 } else { answer.bytes };
        let others: usize = self.portals.values().filter_map(|portal| portal.answer.as_ref()).map(size).sum();
        if others > 0 && size(&answer) > 0 && others + size(&answer) > MAX_UNFETCHED_BYTES {
            let cause = "the open portals of a connection may hold 8 MiB of rows at most; fetch or close them";
            return Err(Failure(FailureKind::Limit, cause.to_owned()));
        }
        self.portals.insert(name.to_owned(), Portal { answer: Some(answer), ..portal });
        Ok(())
    }
}

fn describe(
    replies: &mut WireReplies,
    names: &[String],
    types: &[ColumnType],
    formats: &FormatCodes,
) -> Result<(), Failure> {
    if names.is_empty() { replies.say(NoData::new()) } else { replies.columns(names, types, formats) }
}

/// As the client states them, or else as their casts do.
fn parameter_types(sql: &str, oids: &[u32]) -> Result<Vec<Type>, Failure> {
    let stated = |oid: &u32| match oid {
        0 => Ok(Type::UNKNOWN),
        _ => Type::from_oid(*oid).ok_or_else(|| invalid(format!("there is no type with the OID {oid}"))),
    };
    let mut types = oids.iter().map(stated).collect::<Result<Vec<_>, _>>()?;
    for (index, cast) in syntax::tokens(sql).filter_map(|(_, token)| syntax::parameter(token)) {
        if index >= MAX_PARAMETERS {
            return Err(Failure(FailureKind::Limit, "a statement may have 10,000 parameters at most".to_owned()));
        }
        types.resize(types.len().max(index + 1), Type::UNKNOWN);
        let named = |name| values::type_named(name).ok_or_else(|| invalid(format!("there is no type `{name}` here")));
        if let Some(cast) = cast.map(named).transpose()?.filter(|_| types[index] == Type::UNKNOWN) {
            types[index] = cast;
        }
    }
    Ok(types)
}
