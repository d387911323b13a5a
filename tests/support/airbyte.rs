//! Stands in for an Airbyte server. Its replies fit the schemas in Airbyte's OpenAPI file, `config.yaml`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::*;

pub const SECRET: &str = "PLANTED-client-secret";

#[derive(Default)]
pub struct Platform {
    pub connections: Vec<Value>,
    /// As `jobs/list` gives them, by id.
    pub jobs: BTreeMap<u64, Value>,
    /// Raising it expires the token.
    pub token: u32,
    /// The pages repeat the first connection in place of this one.
    pub skipped: Option<u64>,
    /// Answers the requests whose path or body holds this text with this status.
    pub refusal: Option<(String, u16)>,
    /// The last part of each request's path.
    pub requests: Vec<String>,
}

pub struct Airbyte {
    pub url: String,
    platform: Arc<Mutex<Platform>>,
}

pub fn uuid(number: u64) -> String {
    format!("{number:08x}-0000-4000-8000-000000000000")
}

pub fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

/// Each stream is its name, and its emitted, committed and rejected records.
pub fn attempt(number: u64, status: &str, streams: &[(&str, u64, u64, u64)]) -> Value {
    let stream = |(name, emitted, committed, rejected): &(&str, u64, u64, u64)| {
        let stats = json!({"recordsEmitted": emitted, "recordsCommitted": committed, "recordsRejected": rejected, "bytesEmitted": emitted * 10});
        json!({"streamName": name, "streamNamespace": "public", "stats": stats})
    };
    let streams: Vec<Value> = streams.iter().map(stream).collect();
    let mut attempt =
        json!({"id": number, "status": status, "createdAt": now(), "updatedAt": now(), "streamStats": streams});
    if status != "running" {
        attempt["endedAt"] = now().into();
    }
    attempt
}

pub fn failing(mut attempt: Value, origin: &str, kind: &str, message: &str) -> Value {
    let failure = json!({"failureOrigin": origin, "failureType": kind, "internalMessage": message, "timestamp": 1});
    attempt["failureSummary"] = json!({"failures": [failure]});
    attempt
}

impl Airbyte {
    pub fn start() -> Airbyte {
        let (platform, port) = (Arc::<Mutex<Platform>>::default(), free_port());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind(("127.0.0.1", port))).unwrap();
        let router = axum::Router::new().fallback(serve).with_state(platform.clone());
        std::thread::spawn(move || runtime.block_on(axum::serve(listener, router).into_future()));
        Airbyte { url: format!("http://127.0.0.1:{port}"), platform }
    }

    pub fn platform(&self) -> MutexGuard<'_, Platform> {
        self.platform.lock().unwrap()
    }

    /// Its entry in `inputs.airbyte`.
    pub fn entry(&self, more: &str) -> String {
        format!(
            "{{url: '{}', client_id: reader, client_secret: {SECRET}, interval: 100ms, timeout: 10s, {more}}}",
            self.url
        )
    }

    /// Adds a connection, or changes it. `every` is such as `24 HOURS`, or empty for one that is started by hand.
    pub fn connect(&self, number: u64, name: &str, status: &str, every: &str) {
        let schedule = match every {
            "" => json!({"scheduleType": "manual"}),
            _ => json!({"scheduleType": "basic", "basicTiming": format!("Every {every}")}),
        };
        let mut platform = self.platform();
        platform.connections.retain(|connection| connection["connectionId"] != uuid(number));
        platform.connections.push(json!({
            "connectionId": uuid(number), "name": name, "sourceId": uuid(0), "destinationId": uuid(0),
            "workspaceId": uuid(0), "status": status, "schedule": schedule, "configurations": {"streams": []},
            "createdAt": number, "tags": [],
        }));
    }

    pub fn job(&self, connection: u64, id: u64, status: &str, attempts: &[Value]) {
        let job = json!({"id": id, "configType": "sync", "configId": uuid(connection), "status": status, "createdAt": now(), "updatedAt": now()});
        self.platform().jobs.insert(id, json!({"job": job, "attempts": attempts}));
    }
}

async fn serve(
    State(platform): State<Arc<Mutex<Platform>>>,
    uri: Uri,
    Query(query): Query<BTreeMap<String, String>>,
    headers: HeaderMap,
    body: String,
) -> Response {
    let mut platform = platform.lock().unwrap();
    platform.requests.push(uri.path().rsplit('/').next().unwrap().to_owned());
    if let Some((_, status)) = platform.refusal.as_ref().filter(|(text, _)| format!("{uri} {body}").contains(text)) {
        return (StatusCode::from_u16(*status).unwrap(), [("retry-after", "2")], "<html>PLANTED</html>")
            .into_response();
    }
    let token = format!("token-{}", platform.token);
    let is_known = headers.get("authorization").is_some_and(|value| *value == format!("Bearer {token}"));
    let reply = match uri.path() {
        "/api/v1/applications/token" if json(&body)["client_secret"] == SECRET => json!({"access_token": token}),
        _ if !is_known => return StatusCode::UNAUTHORIZED.into_response(),
        "/api/public/v1/connections" => page(platform.listed_connections(), &query),
        path if let Some(id) = path.strip_prefix("/api/public/v1/connections/") => {
            platform.connections.iter().find(|it| it["connectionId"] == id).cloned().unwrap_or_default()
        }
        "/api/public/v1/jobs" => page(platform.changed_jobs(&query), &query),
        "/api/v1/jobs/list" => platform.jobs_of(&json(&body)),
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    // For checking them against the OpenAPI file.
    if let Some(path) = std::env::var_os("LAGLINE_TEST_EXCHANGES") {
        append(
            path.as_ref(),
            format!("{}\n", json!({"path": uri.path(), "query": query, "body": body, "reply": reply})),
        );
    }
    reply.to_string().into_response()
}

/// As on the platform, only an empty page has no link to the next.
fn page(all: Vec<Value>, query: &BTreeMap<String, String>) -> Value {
    let [offset, limit] = ["offset", "limit"].map(|key| query[key].parse::<usize>().unwrap());
    let data: Vec<Value> = all.into_iter().skip(offset).take(limit).collect();
    json!({"next": if data.is_empty() { "" } else { "http://airbyte.invalid/next" }, "data": data})
}

impl Platform {
    fn listed_connections(&self) -> Vec<Value> {
        let is_skipped = |it: &Value| self.skipped.is_some_and(|number| it["connectionId"] == uuid(number));
        self.connections.iter().map(|it| if is_skipped(it) { &self.connections[0] } else { it }).cloned().collect()
    }

    fn changed_jobs(&self, query: &BTreeMap<String, String>) -> Vec<Value> {
        assert_eq!(query["orderBy"], "updatedAt|DESC");
        let time = |seconds: &Value| jiff::Timestamp::from_second(seconds.as_i64().unwrap()).unwrap();
        let since = query.get("updatedAtStart").map(|since| since.parse().unwrap());
        let mut jobs: Vec<&Value> = self.jobs.values().map(|it| &it["job"]).collect();
        jobs.retain(|job| Some(time(&job["updatedAt"])) >= since);
        jobs.sort_by_key(|job| std::cmp::Reverse(time(&job["updatedAt"])));
        let public = |job: &Value| {
            let [start, updated] = ["createdAt", "updatedAt"].map(|key| time(&job[key]).to_string());
            let mut public = json!({"jobId": job["id"], "connectionId": job["configId"], "jobType": "sync", "status": job["status"], "startTime": start});
            if ["succeeded", "failed", "cancelled"].iter().any(|status| job["status"] == *status) {
                public["lastUpdatedAt"] = updated.into();
            }
            public
        };
        jobs.into_iter().map(public).collect()
    }

    fn jobs_of(&self, request: &Value) -> Value {
        let has_status =
            |job: &Value| request["statuses"].as_array().is_none_or(|wanted| wanted.contains(&job["status"]));
        let jobs = self
            .jobs
            .values()
            .rev()
            .filter(|it| it["job"]["configId"] == request["configId"] && has_status(&it["job"]));
        let size = request["pagination"]["pageSize"].as_u64().unwrap() as usize;
        json!({"totalJobCount": jobs.clone().count(), "jobs": jobs.take(size).collect::<Vec<_>>()})
    }
}
