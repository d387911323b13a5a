//! One connection to one broker: TLS, logging in, and frames.

use std::collections::BTreeMap;
use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;

use lagline_core::ErrorClass;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::sasl::{Login, Mechanism, new_nonce};
use crate::kafka::config::KafkaInput;
use crate::kafka::wire::{ApiVersions, Message, SaslAuthenticate, SaslHandshake};
use crate::polling::PollError;

const MAX_REPLY_BYTES: u32 = 32 << 20;
/// How a TLS alert starts, which is a broker's answer to a client without TLS.
const TLS_ALERT: [u8; 2] = [0x15, 0x03];

/// How to connect to any broker of one cluster.
pub struct Dialer {
    tls: Option<TlsConnector>,
    login: Option<Login>,
}

trait Socket: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Socket for T {}

/// Its errors leave out their subject, as in "cannot be reached".
pub struct BrokerConnection {
    socket: BufReader<Box<dyn Socket>>,
    correlation: i32,
    versions: BTreeMap<i16, RangeInclusive<i16>>,
    /// What a broker that hangs up is most likely to lack, until it has shown that it does not.
    doubt: Option<&'static str>,
}

impl Dialer {
    pub fn new(input: &KafkaInput) -> anyhow::Result<Dialer> {
        let tls = input.tls.as_ref().map(|tls| tls.files().client_config(tls.ca_file.is_none())).transpose()?;
        Ok(Dialer {
            tls: tls.map(|config| Arc::new(config).into()),
            login: input.sasl.as_ref().map(Login::new).transpose()?,
        })
    }

    pub async fn dial(&self, address: &str) -> Result<BrokerConnection, PollError> {
        let tcp = TcpStream::connect(address).await.map_err(broken)?;
        tcp.set_nodelay(true).map_err(broken)?;
        let socket: Box<dyn Socket> = match &self.tls {
            None => Box::new(tcp),
            Some(tls) => {
                let host = address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']']);
                let name =
                    ServerName::try_from(host.to_owned()).map_err(|_| misfit("has a name that TLS cannot check"))?;
                let refused = |error| hung_up(error, Some("that its listener uses TLS"));
                Box::new(tls.connect(name, tcp).await.map_err(refused)?)
            }
        };
        let doubt =
            Some(if self.tls.is_some() { "whether it needs a client certificate" } else { "whether it needs `tls`" });
        let mut connection =
            BrokerConnection { socket: BufReader::new(socket), correlation: 0, versions: BTreeMap::new(), doubt };
        connection.versions = connection.ask(ApiVersions).await?;
        match &self.login {
            Some(login) => connection.log_in(login).await?,
            None => connection.doubt = Some("whether it needs `sasl`"),
        }
        Ok(connection)
    }
}

impl BrokerConnection {
    /// The newest that both sides speak.
    pub fn version_of<M: Message>(&self) -> Option<i16> {
        let is_offered =
            |version: &i16| self.versions.get(&(M::KEY as i16)).is_some_and(|offered| offered.contains(version));
        M::VERSIONS.rev().find(|version| M::KEY == ApiVersions::KEY || is_offered(version))
    }

    /// Sends all of the requests before it reads a reply.
    pub async fn exchange<M: Message>(&mut self, messages: &[M]) -> Result<Vec<M::Reply>, PollError> {
        let version = self.version_of::<M>().ok_or_else(|| {
            let (oldest, newest) = M::VERSIONS.into_inner();
            misfit(format!("offers none of the versions {oldest} to {newest} of {:?}, which lagline speaks", M::KEY))
        })?;
        let first = self.correlation;
        let ids = || (0..).map(move |place| first.wrapping_add(place));
        self.correlation = first.wrapping_add(messages.len() as i32);
        let frames: anyhow::Result<Vec<Vec<u8>>> =
            messages.iter().zip(ids()).map(|(message, id)| message.frame(version, id)).collect();
        let frames = frames.map_err(|error| misfit(format!("cannot be sent {:?}: {error}", M::KEY)))?;
        self.socket.write_all(&frames.concat()).await.map_err(broken)?;
        self.socket.flush().await.map_err(broken)?;
        let mut replies = Vec::new();
        for (message, id) in messages.iter().zip(ids()) {
            let frame = self.read_frame().await?;
            let malformed = |_| misfit(format!("sent a reply to {:?} that is malformed, or lists too much", M::KEY));
            replies.push(message.read_reply(version, id, frame.into()).map_err(malformed)?);
        }
        self.doubt = None;
        Ok(replies)
    }

    async fn ask<M: Message>(&mut self, message: M) -> Result<M::Reply, PollError> {
        self.exchange(&[message]).await?.pop().ok_or_else(|| misfit("did not reply"))
    }

    async fn read_frame(&mut self) -> Result<Vec<u8>, PollError> {
        let length = self.socket.read_u32().await.map_err(|error| hung_up(error, self.doubt))?;
        if length.to_be_bytes().starts_with(&TLS_ALERT) {
            return Err(misfit("expects TLS; set `tls`"));
        }
        if length > MAX_REPLY_BYTES {
            return Err(misfit("sent a reply of over 32 MiB, or is no Kafka broker"));
        }
        // It grows with what comes, and not with what was promised.
        let mut frame = Vec::new();
        (&mut self.socket).take(length.into()).read_to_end(&mut frame).await.map_err(broken)?;
        if frame.len() == length as usize { Ok(frame) } else { Err(broken(io::ErrorKind::UnexpectedEof.into())) }
    }

    async fn log_in(&mut self, login: &Login) -> Result<(), PollError> {
        let mechanism: &str = login.mechanism.into();
        let offered = self.ask(SaslHandshake { mechanism }).await?;
        offered.map_err(|_| misfit(format!("does not offer {mechanism} on this listener")))?;
        let refused = |_| PollError::new(ErrorClass::Denied, "refused lagline's user name or password");
        let nonce = new_nonce().ok_or_else(|| misfit("cannot be logged in to without random numbers"))?;
        let challenge = self.ask(SaslAuthenticate(login.first_message(&nonce))).await?.map_err(refused)?;
        if matches!(login.mechanism, Mechanism::Plain) {
            return Ok(());
        }
        let answer = login.answer(&nonce, &challenge).ok_or_else(|| misfit("sent a malformed SCRAM challenge"))?;
        let last = self.ask(SaslAuthenticate(answer.message)).await?.map_err(refused)?;
        let is_proven = last.split(',').next() == Some(&answer.expected);
        is_proven
            .then_some(())
            .ok_or_else(|| PollError::new(ErrorClass::Denied, "could not prove that it knows the password"))
    }
}

fn misfit(what: impl Into<String>) -> PollError {
    PollError::new(ErrorClass::Config, what)
}

fn broken(error: io::Error) -> PollError {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::AlertReceived(alert)) => PollError::new(
            ErrorClass::Denied,
            format!("refused the TLS handshake ({alert:?}); check the client certificate"),
        ),
        Some(tls) => misfit(format!("failed the TLS handshake: {tls}")),
        None => PollError::new(ErrorClass::Unreachable, format!("cannot be reached: {error}")),
    }
}

/// A broker gives no reason when it gets a request that its listener does not expect.
fn hung_up(error: io::Error, doubt: Option<&str>) -> PollError {
    match doubt.filter(|_| matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset)) {
        Some(doubt) => PollError::new(ErrorClass::Unreachable, format!("hung up at once; check {doubt}")),
        None => broken(error),
    }
}
