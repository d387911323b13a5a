//! What the agent's connections share.

pub mod access;
pub mod client;
pub mod postgres;
pub mod quota;
pub mod tls;

use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};

use self::tls::TlsFiles;
use crate::util::scalar::Endpoint;

pub fn is_loopback(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

pub async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        if let Ok((stream, _)) = listener.accept().await {
            let _ = stream.set_nodelay(true);
            return stream;
        }
        // Most likely out of file descriptors, which trying again at once would not mend.
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// A client for one endpoint. It follows no redirect, which would carry its credentials elsewhere.
pub fn client(endpoint: &Endpoint, tls: &TlsFiles, timeout: Duration, http2: bool) -> anyhow::Result<reqwest::Client> {
    client_with(endpoint, tls.client_config(endpoint.0.scheme() == "https")?, timeout, http2)
}

pub fn client_with(
    endpoint: &Endpoint,
    mut tls: rustls::ClientConfig,
    timeout: Duration,
    http2: bool,
) -> anyhow::Result<reqwest::Client> {
    tls.alpn_protocols = vec![if http2 { b"h2".to_vec() } else { b"http/1.1".to_vec() }];
    let builder = reqwest::Client::builder()
        .use_preconfigured_tls(tls)
        .timeout(timeout)
        .pool_idle_timeout(Duration::from_secs(5))
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("lagline/", env!("CARGO_PKG_VERSION")));
    let builder = if endpoint.is_loopback() { builder.no_proxy() } else { builder };
    Ok(if http2 { builder.http2_prior_knowledge() } else { builder.http1_only() }.build()?)
}

/// The innermost cause, which is the one that tells a person something. It leaves out the URL.
pub fn cause(error: reqwest::Error) -> String {
    anyhow::Error::from(error.without_url()).root_cause().to_string()
}

/// The cause of a failed call to an agent. `ca_setting` is where a CA can be named.
pub fn cause_with_advice(error: reqwest::Error, ca_setting: &str) -> String {
    let cause = cause(error);
    if cause.contains("UnknownIssuer") {
        format!("{cause} (name its CA's file in {ca_setting})")
    } else if cause.contains("CaUsedAsEndEntity") {
        "its certificate is marked as a CA's; give the agent one with `basicConstraints=CA:FALSE`".to_owned()
    } else {
        cause
    }
}
