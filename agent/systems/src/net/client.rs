//! Calls a running agent.

use std::time::Duration;

use anyhow::{Context, anyhow};
use reqwest::{RequestBuilder, StatusCode};

use crate::net;
use crate::net::tls::TlsFiles;
use crate::util::scalar::{Endpoint, Secret};

const TIMEOUT: Duration = Duration::from_secs(10);
/// The agent cuts a query off by itself, at a time that its config sets.
const QUERY_TIMEOUT: Duration = Duration::from_secs(600);
const CA_VARIABLE: &str = "LAGLINE_CA_FILE";

/// The code of a 413 that a smaller request would not mend.
pub const TOO_MANY_PIPELINES: &str = "too_many_pipelines";

pub struct Client {
    agent: Endpoint,
    http: reqwest::Client,
    token: Option<String>,
}

#[derive(Debug)]
pub struct CallError {
    /// The fault is in what was sent, so sending it again would change nothing.
    pub is_final: bool,
    /// Its token is missing or wrong.
    pub is_denied: bool,
    pub error: anyhow::Error,
}

impl From<CallError> for anyhow::Error {
    fn from(call: CallError) -> anyhow::Error {
        call.error
    }
}

impl Client {
    pub fn new(agent: Endpoint) -> anyhow::Result<Client> {
        let token =
            std::env::var("LAGLINE_TOKEN").ok().map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
        let ca = std::env::var_os(CA_VARIABLE).filter(|path| !path.is_empty() && agent.0.scheme() == "https");
        let tls = TlsFiles { ca: ca.map(Into::into), ..TlsFiles::default() };
        Ok(Client { http: net::client(&agent, &tls, TIMEOUT, false).context(CA_VARIABLE)?, agent, token })
    }

    pub fn with_token(self, token: Option<&Secret>) -> Client {
        Client { token: token.map(|token| token.expose().to_owned()), ..self }
    }

    pub async fn report(&self) -> Result<String, CallError> {
        self.get("/api/v1/report").await
    }

    /// With only the pipelines that go by this name.
    pub async fn report_on(&self, pipeline: &str) -> Result<String, CallError> {
        let mut url = self.agent.with_path("/api/v1/report").0;
        url.query_pairs_mut().append_pair("pipeline", pipeline);
        self.call(self.http.get(url)).await
    }

    pub async fn send(&self, route: &str, body: String) -> Result<String, CallError> {
        self.call(self.http.post(self.agent.with_path(route).0).body(body)).await
    }

    /// Without those of its peers.
    pub async fn own_discoveries(&self) -> Result<String, CallError> {
        let mut url = self.agent.with_path("/api/v1/discovery").0;
        url.query_pairs_mut().append_pair("local", "true");
        self.call(self.http.get(url)).await
    }

    pub async fn get(&self, route: &str) -> Result<String, CallError> {
        self.call(self.http.get(self.agent.with_path(route).0)).await
    }

    pub async fn post(&self, events: impl Into<reqwest::Body>, key: &str) -> Result<(), CallError> {
        let request = self.http.post(self.agent.with_path("/api/v1/events").0).header("idempotency-key", key);
        self.call(request.body(events)).await.map(drop)
    }

    pub async fn query(&self, sql: Vec<u8>) -> Result<String, CallError> {
        self.call(self.http.post(self.agent.with_path("/api/v1/query").0).timeout(QUERY_TIMEOUT).body(sql)).await
    }

    async fn call(&self, request: RequestBuilder) -> Result<String, CallError> {
        let request = self.token.iter().fold(request, RequestBuilder::bearer_auth);
        let unreachable = |error| CallError {
            is_final: false,
            is_denied: false,
            error: anyhow!("cannot reach the agent at {}: {}", self.agent, net::cause_with_advice(error, CA_VARIABLE)),
        };
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        let body = response.text().await.map_err(unreachable)?;
        if status.is_success() {
            return Ok(body);
        }
        let answer = serde_json::from_str::<serde_json::Value>(&body).unwrap_or_default();
        let cause = crate::util::terminal::plain(answer["error"].as_str().unwrap_or("it may not be a lagline agent"));
        let is_denied = status == StatusCode::UNAUTHORIZED;
        let hint = if is_denied { " (clients read it from LAGLINE_TOKEN)" } else { "" };
        let is_final = matches!(status, StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE)
            && answer["code"] != TOO_MANY_PIPELINES;
        Err(CallError { is_final, is_denied, error: anyhow!("{} answered {status}: {cause}{hint}", self.agent) })
    }
}
