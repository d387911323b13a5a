//! Connections of the Postgres protocol. pgwire supplies the messages; its server is not used, because that would
//! buffer a query of up to a gigabyte.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use bytes::BytesMut;
use lagline_systems::net::access::Guard;
use lagline_systems::net::quota::{Lease, Quota};
use lagline_systems::net::tls::Stream;
use pgwire::messages::response::{GssEncResponse, ReadyForQuery, SslResponse, TransactionStatus};
use pgwire::messages::startup::{Authentication, NegotiateProtocolVersion, ParameterStatus};
use pgwire::messages::{
    DecodeContext, Message, PgWireFrontendMessage as Heard, SslNegotiationMetaMessage as Encryption,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::compatibility::REPORTED;
use super::conversation::Conversation;
use super::{Failure, MAX_QUERY_BYTES, Service};

const MAX_CONNECTIONS: usize = 16;
/// Past this the oldest gives way, so that clients which never log in keep nobody out.
const MAX_LOGGING_IN: usize = 64;
/// For logging in, and for taking an answer.
const PATIENCE: Duration = Duration::from_secs(10);
const IDLE: Duration = Duration::from_secs(3600);
/// Replies wait until the client has no more to say, or until there are this many bytes of them.
const UNSENT_BYTES: usize = 64 << 10;

/// Serves until it is dropped, and its connections end with it.
pub async fn serve(listener: TcpListener, service: Arc<Service>, guard: watch::Receiver<Guard>) {
    let on_loopback = listener.local_addr().is_ok_and(lagline_systems::net::is_loopback);
    let mut connections = JoinSet::new();
    let quota = Quota::new(MAX_CONNECTIONS);
    let mut logging_in = VecDeque::<oneshot::Sender<()>>::new();
    loop {
        let stream = Box::new(lagline_systems::net::accept(&listener).await);
        while connections.try_join_next().is_some() {}
        let (place, displaced) = oneshot::channel();
        logging_in.retain(|place| !place.is_closed());
        logging_in.truncate(MAX_LOGGING_IN - 1);
        logging_in.push_front(place);
        let heard = BytesMut::new();
        let talk = Conversation::new(service.clone());
        let context = DecodeContext::default();
        let mut client =
            WireConnection { stream, heard, talk, context, guard: guard.clone(), on_loopback, password: Vec::new() };
        let quota = quota.clone();
        connections.spawn(async move {
            if let Err(error) = client.converse(&quota, displaced).await {
                client.talk.replies.fatal(&error.to_string());
                let _ = client.flush().await;
            }
        });
    }
}

struct WireConnection {
    stream: Box<dyn Stream>,
    heard: BytesMut,
    talk: Conversation,
    context: DecodeContext,
    guard: watch::Receiver<Guard>,
    on_loopback: bool,
    password: Vec<u8>,
}

impl WireConnection {
    async fn converse(&mut self, quota: &Quota, displaced: oneshot::Receiver<()>) -> anyhow::Result<()> {
        let _place = tokio::select! {
            greeted = timeout(PATIENCE, self.greet(quota)) => greeted??,
            _ = displaced => bail!("too many clients are logging in"),
        };
        loop {
            let message = timeout(IDLE, self.hear()).await??;
            if !matches!(message, Heard::Query(_) | Heard::Sync(_) | Heard::Flush(_)) && !message.is_extended_query() {
                return self.flush().await;
            }
            self.talk.confine(self.namespace()?);
            self.talk.take(message).await;
        }
    }

    async fn greet(&mut self, quota: &Quota) -> anyhow::Result<Lease> {
        let mut owed_tls = self.guard.borrow().tls.clone();
        let startup = loop {
            match self.hear().await? {
                Heard::SslNegotiation(Encryption::PostgresSsl(_)) if let Some(tls) = owed_tls.take() => {
                    // Anyone on the way could have written it, and it would pass for encrypted.
                    ensure!(self.heard.is_empty(), "something was sent in the clear after the request for TLS");
                    self.say(SslResponse::Accept)?;
                    self.flush().await?;
                    let clear = std::mem::replace(&mut self.stream, Box::new(tokio::io::empty()));
                    self.stream = tls.handshake(clear).await?;
                }
                Heard::SslNegotiation(Encryption::PostgresSsl(_)) => self.say(SslResponse::Refuse)?,
                Heard::SslNegotiation(Encryption::PostgresGss(_)) => self.say(GssEncResponse::Refuse)?,
                Heard::SslNegotiation(_) => self.context.awaiting_frontend_ssl = false,
                Heard::Startup(startup) => break startup,
                _ => bail!("a query cannot be cancelled; it ends at its deadline"),
            }
        };
        ensure!(owed_tls.is_none(), "this agent speaks only TLS, so connect with sslmode=verify-full or require");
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
        REPORTED
            .iter()
            .try_for_each(|(name, value)| self.say(ParameterStatus::new((*name).into(), (*value).into())))?;
        self.say(ReadyForQuery::new(TransactionStatus::Idle))?;
        Ok(place)
    }

    /// Asked for each query, so that a token which is taken out of the config stops working at once.
    fn namespace(&self) -> anyhow::Result<Option<String>> {
        let caller = self.guard.borrow().admit(&self.password, self.on_loopback);
        caller.map(|caller| caller.0).ok_or_else(|| anyhow!("the password must be one of the agent's auth.tokens"))
    }

    async fn hear(&mut self) -> anyhow::Result<Heard> {
        if self.talk.replies.0.len() >= UNSENT_BYTES {
            self.flush().await?;
        }
        loop {
            if let Some(message) = Heard::decode(&mut self.heard, &self.context)? {
                return Ok(message);
            }
            ensure!(self.heard.len() <= MAX_QUERY_BYTES, Failure::too_long().1);
            self.flush().await?;
            self.heard.reserve(4096);
            ensure!(self.stream.read_buf(&mut self.heard).await? > 0, "the connection was closed");
        }
    }

    async fn flush(&mut self) -> anyhow::Result<()> {
        timeout(PATIENCE, self.stream.write_all(&std::mem::take(&mut self.talk.replies.0))).await??;
        timeout(PATIENCE, self.stream.flush()).await??;
        self.talk.settle();
        Ok(())
    }

    fn say(&mut self, message: impl Message) -> anyhow::Result<()> {
        self.talk.replies.say(message).map_err(|failure| anyhow!(failure.1))
    }
}
