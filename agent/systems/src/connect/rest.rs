//! Connect's REST API. A connector's config holds passwords, so only a few of its keys are ever decoded.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use lagline_core::{Time, shortened};
use reqwest::Url;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::bean_name::BeanName;
use super::config::ConnectInput;
use super::sample::{ConnectorStatus, ConnectorTraits, ReaderKind, StoredOffset};
use crate::net;
use crate::net::tls::TlsFiles;
use crate::polling::http;
use crate::util::scalar::{Endpoint, Secret};

/// Of one reply. A connector has up to six, and a task two.
const MAX_OBJECTS: usize = 100_000;
/// Connect lets a config name a class without its package, and without `Connector`.
const DEBEZIUM_ALIASES: [&str; 7] = ["Db2", "MariaDb", "MongoDb", "MySql", "Oracle", "Postgres", "SqlServer"];

pub struct RestApi {
    server: Endpoint,
    http: reqwest::Client,
    login: Option<(Secret, Secret)>,
}

#[derive(Deserialize)]
pub struct ListedConnector {
    /// It has none in the moment after it was made.
    pub status: Option<ConnectorStatus>,
    info: Option<ConnectorInfo>,
}

#[derive(Deserialize)]
struct ConnectorInfo {
    config: HarmlessKeys,
}

#[derive(Deserialize)]
struct HarmlessKeys {
    #[serde(rename = "connector.class")]
    class: Option<String>,
    #[serde(rename = "topic.prefix")]
    prefix: Option<String>,
    /// The prefix, before Debezium 2.
    #[serde(rename = "database.server.name")]
    server: Option<String>,
    #[serde(rename = "custom.metric.tags")]
    tags: Option<String>,
    #[serde(rename = "connect.keep.alive.interval.ms")]
    keep_alive: Option<String>,
    #[serde(rename = "cursor.max.await.time.ms")]
    cursor_wait: Option<String>,
    #[serde(rename = "snapshot.mode")]
    snapshot_mode: Option<String>,
    #[serde(rename = "errors.tolerance")]
    tolerance: Option<String>,
    #[serde(rename = "slot.name")]
    slot: Option<String>,
    #[serde(rename = "consumer.override.group.id")]
    group: Option<String>,
}

#[derive(Deserialize)]
pub struct OffsetList {
    offsets: Vec<OffsetEntry>,
}

#[derive(Deserialize)]
struct OffsetEntry {
    offset: Value,
}

impl RestApi {
    pub fn new(server: &Endpoint, input: &ConnectInput) -> anyhow::Result<RestApi> {
        let (username, password) =
            (Secret::stated(&input.username, &None)?, Secret::stated(&input.password, &input.password_file)?);
        ensure!(username.is_some() == password.is_some(), "`username` and `password` must be given together");
        let tls = TlsFiles { ca: input.ca_file.clone(), ..TlsFiles::default() };
        let http = net::client(server, &tls, input.timeout.get(), false)?;
        Ok(RestApi { server: server.clone(), http, login: username.zip(password) })
    }

    pub async fn connectors(&self, with_config: bool) -> anyhow::Result<BTreeMap<String, ListedConnector>> {
        let mut url = self.server.with_path("/connectors").0;
        url.set_query(Some(if with_config { "expand=status&expand=info" } else { "expand=status" }));
        self.get(url).await.context("/connectors")
    }

    /// It takes Kafka 3.5, and hangs while the brokers do.
    pub async fn stored_offset(&self, connector: &str) -> anyhow::Result<StoredOffset> {
        let mut url = self.server.with_path("/connectors").0;
        url.path_segments_mut().map_err(|()| anyhow!("`url` can have no path"))?.extend([connector, "offsets"]);
        self.get(url).await.map(OffsetList::summed_up)
    }

    async fn get<T: DeserializeOwned>(&self, url: Url) -> anyhow::Result<T> {
        let log_in = |request: reqwest::RequestBuilder, (user, password): &(Secret, Secret)| {
            request.basic_auth(user.expose(), Some(password.expose()))
        };
        http::json(http::send(self.login.iter().fold(self.http.get(url), log_in)).await?, MAX_OBJECTS).await
    }
}

impl ListedConnector {
    pub fn traits(&self) -> Option<ConnectorTraits> {
        let HarmlessKeys {
            class,
            prefix,
            server,
            tags,
            keep_alive,
            cursor_wait,
            snapshot_mode,
            tolerance,
            slot,
            group,
        } = &self.info.as_ref()?.config;
        // A config provider's placeholder is given as it is written.
        let stated = |value: &Option<String>| {
            value.as_deref().filter(|value| !value.contains("${")).map(|value| shortened(value).into_owned())
        };
        let class = class.as_deref().unwrap_or_default();
        let name = class.strip_suffix("Connector").unwrap_or(class);
        let is_debezium =
            class.starts_with("io.debezium.") && !class.contains("Sink") || DEBEZIUM_ALIASES.contains(&name);
        let default_slot = (is_debezium && name.ends_with("Postgres")).then(|| "debezium".to_owned());
        let kind = if is_debezium { reader_kind(name) } else { ReaderKind::Other };
        let millis = |value: &Option<String>, default: u32| {
            let millis = value.as_ref().map_or(Some(default), |value| value.trim().parse().ok());
            millis.map(|millis| Duration::from_millis(millis.into()))
        };
        let prefix = stated(prefix).or_else(|| stated(server)).filter(|_| is_debezium);
        let tags = tags.as_deref().filter(|tags| !tags.contains("${")).unwrap_or_default();
        Some(ConnectorTraits {
            is_debezium,
            class: shortened(class).into_owned(),
            kind,
            beans: prefix.map(|prefix| BeanName::configured(prefix, tags)),
            heartbeat: match kind {
                // Debezium asks the server for heartbeats at this share of the interval.
                ReaderKind::Binlog => millis(keep_alive, 60_000).map(|it| it * 4 / 5).filter(|it| !it.is_zero()),
                ReaderKind::ChangeStream => millis(cursor_wait, 1000),
                ReaderKind::Queries | ReaderKind::Other => None,
            },
            is_snapshot_only: snapshot_mode.as_deref() == Some("initial_only"),
            tolerates_errors: tolerance.as_deref().is_some_and(|it| it.trim().eq_ignore_ascii_case("all")),
            slot: if slot.is_some() { stated(slot) } else { default_slot },
            group: stated(group),
        })
    }
}

/// `class` is without its ending `Connector`.
fn reader_kind(class: &str) -> ReaderKind {
    match class.rsplit('.').next().unwrap_or_default() {
        "MariaDb" | "MySql" => ReaderKind::Binlog,
        "MongoDb" => ReaderKind::ChangeStream,
        "Db2" | "Oracle" | "SqlServer" => ReaderKind::Queries,
        _ => ReaderKind::Other,
    }
}

impl OffsetList {
    pub fn summed_up(self) -> StoredOffset {
        let each = || self.offsets.iter().map(|entry| &entry.offset);
        StoredOffset {
            // Their order is not fixed.
            hash: each().fold(0, |hash, offset| hash.wrapping_add(xxh3_64(offset.to_string().as_bytes()))),
            time: each().map(source_time).min().flatten(),
            is_in_snapshot: each().any(is_in_snapshot),
        }
    }
}

/// MongoDB's connector has `initsync`. MySQL's has only `snapshot`, which was a flag before it named the snapshot's type.
/// An incremental snapshot runs beside the stream, and so does not count.
fn is_in_snapshot(offset: &Value) -> bool {
    let snapshot = &offset["snapshot"];
    let has_begun = *snapshot == true || *snapshot == "INITIAL" || *snapshot == "BLOCKING";
    let is_unfinished = offset["snapshot_completed"].as_bool().map_or(has_begun, |is_completed| !is_completed);
    offset["initsync"] == true || is_unfinished && *snapshot != "INCREMENTAL"
}

/// Debezium has a key of its own for Postgres, MySQL and MongoDB.
fn source_time(offset: &Value) -> Option<Time> {
    let units = [("ts_usec", 1000), ("ts_sec", 1_000_000_000), ("sec", 1_000_000_000)];
    units.into_iter().find_map(|(key, nanos)| Time::from_nanos(offset[key].as_i64()?.checked_mul(nanos)?).wall())
}
