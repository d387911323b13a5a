//! An entry of `inputs.powersync`.

use std::path::PathBuf;
use std::time::Duration;

use lagline_core::PipelineId;
use schemars::JsonSchema;
use serde::Deserialize;

use super::mongo::MongoClient;
use crate::mysql::MySqlUri;
use crate::net::postgres::Dsn;
use crate::util::scalar::{Interval, Parsed, Secret};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PowerSyncInput {
    /// The pipeline's name. Give it the name that PowerSync's log has, so that both describe one pipeline.
    pub pipeline: Parsed<PipelineId>,
    pub storage: DatabaseUri,
    /// A MongoDB, Postgres or MySQL source. Without it, the storage still shows whether PowerSync is at work, but no lag.
    pub source: Option<DatabaseUri>,
    /// The time between polls.
    #[serde(default = "Interval::five_seconds")]
    #[schemars(extend("shortest" = "100ms"))]
    pub interval: Parsed<Interval>,
    /// The longest that a poll may wait for each of the two databases, connecting included.
    #[serde(default = "Interval::five_seconds")]
    #[schemars(extend("shortest" = "100ms"))]
    pub timeout: Parsed<Interval>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("exactlyOne" = ["uri", "uri_file"]))]
pub struct DatabaseUri {
    /// A `mongodb://`, `mongodb+srv://` or `postgres://` URI that names the database, or for a source a `mysql://` one.
    pub uri: Option<Parsed<Secret>>,
    /// A file that holds the URI.
    #[schemars(extend("format" = "file"))]
    pub uri_file: Option<PathBuf>,
}

pub enum Server {
    Mongo(Box<MongoClient>),
    Postgres(Box<Dsn>),
    MySql(Box<MySqlUri>),
}

impl DatabaseUri {
    pub fn server(&self, timeout: Interval) -> anyhow::Result<Server> {
        let uri = Secret::required("uri", &self.uri, &self.uri_file)?;
        Server::at(uri.expose(), timeout.get())
    }
}

impl Server {
    pub fn at(uri: &str, timeout: Duration) -> anyhow::Result<Server> {
        Ok(match uri.split_once("://") {
            Some(("mongodb" | "mongodb+srv", _)) => Server::Mongo(MongoClient::new(uri, timeout)?.into()),
            Some(("postgres" | "postgresql", _)) => Server::Postgres(Dsn::parse(uri)?.into()),
            Some(("mysql", _)) => Server::MySql(MySqlUri::parse(uri)?.into()),
            _ => anyhow::bail!("expected a URI that starts with mongodb://, mongodb+srv://, postgres:// or mysql://"),
        })
    }
}
