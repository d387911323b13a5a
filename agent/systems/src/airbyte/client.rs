//! Requests to an Airbyte server: its token, and its refusals.

use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use lagline_core::ErrorClass;
use reqwest::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER};
use reqwest::{RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::config::AirbyteInput;
use crate::net;
use crate::net::tls::TlsFiles;
use crate::polling::http::{self, refusal};
use crate::util::scalar::{Endpoint, Secret};

/// Of one reply. A list of jobs has two for each stream of each attempt.
const MAX_OBJECTS: usize = 250_000;
/// For a 429 that does not say how long to wait, and the longest that one may ask for.
const USUAL_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

pub struct AirbyteClient {
    server: Endpoint,
    http: reqwest::Client,
    /// The application's id and secret.
    credentials: Option<(Secret, Secret)>,
    token: Mutex<Option<String>>,
    paused_until: Mutex<Instant>,
}

#[derive(Deserialize)]
struct TokenReply {
    access_token: String,
}

impl AirbyteClient {
    pub fn new(server: &Endpoint, input: &AirbyteInput) -> anyhow::Result<AirbyteClient> {
        let id = Secret::stated(&input.client_id, &input.client_id_file)?;
        let secret = Secret::stated(&input.client_secret, &input.client_secret_file)?;
        ensure!(id.is_some() == secret.is_some(), "`client_id` and `client_secret` must be given together");
        let tls = TlsFiles { ca: input.ca_file.clone(), ..TlsFiles::default() };
        Ok(AirbyteClient {
            server: server.clone(),
            http: net::client(server, &tls, input.timeout.get(), false)?,
            credentials: id.zip(secret),
            token: Mutex::default(),
            paused_until: Mutex::new(Instant::now()),
        })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str, query: &[(&str, String)]) -> anyhow::Result<T> {
        let mut url = self.server.with_path(path).0;
        url.query_pairs_mut().extend_pairs(query);
        self.call(|| self.http.get(url.clone())).await.with_context(|| path.to_owned())
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &Value) -> anyhow::Result<T> {
        self.call(|| self.post_request(path, body)).await.with_context(|| path.to_owned())
    }

    fn post_request(&self, path: &str, body: &Value) -> RequestBuilder {
        self.http.post(self.server.with_path(path).0).header(CONTENT_TYPE, "application/json").body(body.to_string())
    }

    /// A token is used until it is refused, and the request is then made once more with a new one.
    async fn call<T: DeserializeOwned>(&self, request: impl Fn() -> RequestBuilder) -> anyhow::Result<T> {
        let token = self.token(None).await?;
        let mut response = self.send(token.iter().fold(request(), RequestBuilder::bearer_auth)).await?;
        if response.status() == StatusCode::UNAUTHORIZED && token.is_some() {
            let renewed = self.token(token).await?;
            response = self.send(renewed.iter().fold(request(), RequestBuilder::bearer_auth)).await?;
        }
        read(response).await
    }

    /// Requests that find the same token `refused` share one renewal.
    async fn token(&self, refused: Option<String>) -> anyhow::Result<Option<String>> {
        let Some((id, secret)) = &self.credentials else { return Ok(None) };
        let mut token = self.token.lock().await;
        if token.is_none() || *token == refused {
            *token = None;
            let body = json!({"client_id": id.expose(), "client_secret": secret.expose()});
            let response = self.send(self.post_request("/api/v1/applications/token", &body)).await?;
            if let status @ (400 | 401 | 403) = response.status().as_u16() {
                bail!(refusal(status, ErrorClass::Denied, "it refused the client id or secret"));
            }
            *token = Some(read::<TokenReply>(response).await.context("asking for a token")?.access_token);
        }
        Ok(token.clone())
    }

    async fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let too_many = || refusal(429, ErrorClass::Exhausted, "it has asked lagline to wait before the next request");
        ensure!(Instant::now() >= *self.paused_until.lock().await, too_many());
        let response = http::send(request.header(ACCEPT, "application/json")).await?;
        if response.status() == StatusCode::TOO_MANY_REQUESTS {
            let asked = response.headers().get(RETRY_AFTER).and_then(|wait| wait.to_str().ok()?.parse().ok());
            *self.paused_until.lock().await =
                Instant::now() + asked.map_or(USUAL_PAUSE, Duration::from_secs).min(LONGEST_PAUSE);
            bail!(too_many());
        }
        Ok(response)
    }
}

async fn read<T: DeserializeOwned>(response: Response) -> anyhow::Result<T> {
    match response.status().as_u16() {
        401 => bail!(refusal(401, ErrorClass::Denied, "it needs a valid `client_id` and `client_secret`")),
        403 => bail!(refusal(403, ErrorClass::Denied, "the application's user lacks the reader role in a workspace")),
        _ => http::json(response, MAX_OBJECTS).await,
    }
}
