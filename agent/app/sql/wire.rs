//! The Postgres protocol's simple query flow, which is what psql speaks. pgwire supplies the messages; its server is
//! not used, because that would buffer a query of up to a gigabyte.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{bail, ensure};
use bytes::{BufMut, BytesMut};
use pgwire::messages::data::{DataRow, FieldDescription, RowDescription};
use pgwire::messages::response::{
    CommandComplete, EmptyQueryResponse, ErrorResponse, GssEncResponse, ReadyForQuery, SslResponse, TransactionStatus,
};
use pgwire::messages::startup::{Authentication, NegotiateProtocolVersion, ParameterStatus};
use pgwire::messages::{
    DecodeContext, Message, PgWireFrontendMessage as Heard, SslNegotiationMetaMessage as Encryption,
};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::{Failure, FailureKind, MAX_QUERY_BYTES, Service, StatementResult};
use crate::net::access::Guard;
use crate::net::quota::{Lease, Quota};

const MAX_CONNECTIONS: usize = 16;
/// For logging in, and for taking an answer.
const PATIENCE: Duration = Duration::from_secs(10);
const IDLE: Duration = Duration::from_secs(3600);
const PARAMETERS: [(&str, &str); 6] = [
    ("server_version", "15.0 (lagline)"),
    ("server_encoding", "UTF8"),
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, MDY"),
    ("integer_datetimes", "on"),
    ("standard_conforming_strings", "on"),
];

/// Serves until it is dropped, and its connections end with it.
pub async fn serve(listener: TcpListener, service: Arc<Service>, guard: watch::Receiver<Guard>) {
    let on_loopback = listener.local_addr().is_ok_and(crate::net::is_loopback);
    let mut connections = JoinSet::new();
    let quota = Quota::new(MAX_CONNECTIONS);
    loop {
        let stream = crate::net::accept(&listener).await;
        while connections.try_join_next().is_some() {}
        if connections.len() >= 2 * MAX_CONNECTIONS {
            continue;
        }
        let heard = BytesMut::new();
        let said = BytesMut::new();
        let context = DecodeContext::default();
        let mut client =
            WireConnection { stream, heard, said, context, guard: guard.clone(), on_loopback, password: Vec::new() };
        let service = service.clone();
        let quota = quota.clone();
        connections.spawn(async move {
            if let Err(error) = client.converse(&service, &quota).await {
                let _ = client.complain("FATAL", "08004", &error.to_string());
                let _ = client.flush().await;
            }
        });
    }
}

struct WireConnection {
    stream: TcpStream,
    heard: BytesMut,
    said: BytesMut,
    context: DecodeContext,
    guard: watch::Receiver<Guard>,
    on_loopback: bool,
    password: Vec<u8>,
}

impl WireConnection {
    async fn converse(&mut self, service: &Service, quota: &Quota) -> anyhow::Result<()> {
        let _place = timeout(PATIENCE, self.greet(quota)).await??;
        let mut session = None;
        let mut has_refused = false;
        loop {
            match timeout(IDLE, self.hear()).await?? {
                Heard::Query(query) => {
                    let answers = service.run(&mut session, query.query, self.namespace()?).await;
                    self.answer(answers)?;
                }
                Heard::Sync(_) => has_refused = false,
                message if message.is_extended_query() => {
                    if !std::mem::replace(&mut has_refused, true) {
                        self.complain(
                            "ERROR",
                            "0A000",
                            "prepared statements are not supported: use the simple query protocol",
                        )?;
                    }
                    continue;
                }
                _ => return Ok(()),
            }
            self.say(ReadyForQuery::new(TransactionStatus::Idle))?;
        }
    }

    async fn greet(&mut self, quota: &Quota) -> anyhow::Result<Lease> {
        let startup = loop {
            match self.hear().await? {
                Heard::SslNegotiation(Encryption::PostgresSsl(_)) => self.say(SslResponse::Refuse)?,
                Heard::SslNegotiation(Encryption::PostgresGss(_)) => self.say(GssEncResponse::Refuse)?,
                Heard::SslNegotiation(_) => self.context.awaiting_frontend_ssl = false,
                Heard::Startup(startup) => break startup,
                _ => bail!("a query cannot be cancelled; it ends at its deadline"),
            }
        };
        self.context.awaiting_frontend_startup = false;
        if startup.protocol_number_minor > 0 {
            self.say(NegotiateProtocolVersion::new(3 << 16, Vec::new()))?;
        }
        if self.namespace().is_err() {
            self.say(Authentication::CleartextPassword)?;
            if let Heard::PasswordMessageFamily(message) = self.hear().await? {
                self.password = message.into_password()?.password.into_bytes();
            }
        }
        let mut place = quota.lease(self.namespace()?);
        ensure!(place.grow(1), "there are {MAX_CONNECTIONS} connections already, or this namespace's share of them");
        self.say(Authentication::Ok)?;
        PARAMETERS
            .iter()
            .try_for_each(|(name, value)| self.say(ParameterStatus::new((*name).into(), (*value).into())))?;
        self.say(ReadyForQuery::new(TransactionStatus::Idle))?;
        Ok(place)
    }

    /// Asked for each query, so that a token which is taken out of the config stops working at once.
    fn namespace(&self) -> anyhow::Result<Option<String>> {
        let caller = self.guard.borrow().admit(&self.password, self.on_loopback);
        caller
            .map(|caller| caller.0)
            .ok_or_else(|| anyhow::anyhow!("the password must be one of the agent's auth.tokens"))
    }

    async fn hear(&mut self) -> anyhow::Result<Heard> {
        self.flush().await?;
        loop {
            if let Some(message) = Heard::decode(&mut self.heard, &self.context)? {
                return Ok(message);
            }
            ensure!(self.heard.len() <= MAX_QUERY_BYTES, Failure::too_long().1);
            self.heard.reserve(4096);
            ensure!(self.stream.read_buf(&mut self.heard).await? > 0, "the connection was closed");
        }
    }

    async fn flush(&mut self) -> anyhow::Result<()> {
        Ok(timeout(PATIENCE, self.stream.write_all(&std::mem::take(&mut self.said))).await??)
    }

    fn say(&mut self, message: impl Message) -> anyhow::Result<()> {
        Ok(message.encode(&mut self.said)?)
    }

    fn complain(&mut self, severity: &str, code: &str, message: &str) -> anyhow::Result<()> {
        let message = crate::util::terminal::plain(&message[..message.floor_char_boundary(2000)]);
        let fields = [(b'S', severity), (b'V', severity), (b'C', code), (b'M', &message)];
        self.say(ErrorResponse::new(fields.map(|(field, text)| (field, text.to_owned())).into()))
    }

    fn answer(&mut self, answers: Vec<Result<StatementResult, Failure>>) -> anyhow::Result<()> {
        if answers.is_empty() {
            self.say(EmptyQueryResponse::new())?;
        }
        answers.into_iter().try_for_each(|answer| match answer {
            Ok(StatementResult { command: Some(command), .. }) => self.say(CommandComplete::new(command)),
            Ok(answer) => self.table(answer),
            Err(Failure(cause, message)) => self.complain("ERROR", sql_state(cause), &message),
        })
    }

    fn table(&mut self, StatementResult { columns, rows, .. }: StatementResult) -> anyhow::Result<()> {
        let describe = |(column, name): (usize, String)| {
            let (type_id, size) = column_type(rows.iter().map(|row| &row[column]));
            FieldDescription::new(name, 0, 0, type_id, size, -1, 0)
        };
        self.say(RowDescription::new(columns.into_iter().enumerate().map(describe).collect()))?;
        for row in &rows {
            let mut data = BytesMut::new();
            for cell in row {
                let text = cell.as_str().map_or_else(|| cell.to_string(), str::to_owned);
                data.put_i32(if cell.is_null() { -1 } else { text.len().try_into()? });
                data.put_slice(if cell.is_null() { b"" } else { text.as_bytes() });
            }
            self.say(DataRow::new(data, row.len().try_into()?))?;
        }
        self.say(CommandComplete::new(format!("SELECT {}", rows.len())))
    }
}

/// The OID and size of `int8`, `float8` or `text`. SQLite types values and not columns, so the values decide.
fn column_type<'v>(cells: impl Iterator<Item = &'v Value> + Clone) -> (u32, i16) {
    let known = cells.filter(|cell| !cell.is_null());
    match known.clone().next() {
        Some(_) if known.clone().all(Value::is_i64) => (20, 8),
        Some(_) if known.clone().all(Value::is_number) => (701, 8),
        _ => (25, -1),
    }
}

fn sql_state(cause: FailureKind) -> &'static str {
    match cause {
        FailureKind::Invalid => "42000",
        FailureKind::Forbidden => "42501",
        FailureKind::Deadline => "57014",
        FailureKind::Limit => "54000",
        FailureKind::Disabled | FailureKind::Busy => "57P03",
    }
}
