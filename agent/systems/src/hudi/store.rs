//! Where a table's `.hoodie` folder is: on a local path or in S3. Every call blocks, and only reads.

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use lagline_core::Time;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::client::{HttpClient, HttpConnector};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::{ClientOptions, ObjectStoreExt, RetryConfig};
use tokio::runtime::Handle;

use super::config::S3;
use super::state::TimelineFile;
use crate::net;
use crate::net::tls::TlsFiles;
use crate::util::clock;
use crate::util::scalar::{Endpoint, Secret};

/// A timeline holds some dozens of instants, or a few thousand if archival is held back.
const MAX_FILES: usize = 300_000;

#[derive(Clone)]
pub enum TableStore {
    Local(PathBuf),
    /// The prefix ends in a slash.
    S3 {
        bucket: Arc<AmazonS3>,
        prefix: String,
        runtime: Handle,
    },
}

/// Gives object_store a client with this program's TLS setup.
#[derive(Debug)]
struct Connector(reqwest::Client);

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.0.clone()))
    }
}

impl TableStore {
    /// `table` is the folder that holds `.hoodie`.
    pub fn open(table: &str, s3: &S3, timeout: Duration) -> anyhow::Result<TableStore> {
        let table = table.trim_end_matches('/');
        let table = table.strip_suffix("/.hoodie").unwrap_or(table);
        if let Some(url) = table.strip_prefix("file:") {
            return Ok(TableStore::Local(PathBuf::from(local_path(url)).join(".hoodie")));
        }
        let (bucket, key) = match table.split_once("://") {
            None => return Ok(TableStore::Local(PathBuf::from(table).join(".hoodie"))),
            Some(("s3" | "s3a", rest)) => rest.split_once('/').unwrap_or((rest, "")),
            Some((scheme, _)) => bail!("a table is on a local path or at s3://, and not at {scheme}://"),
        };
        let prefix = format!("{key}/.hoodie/").trim_start_matches('/').to_owned();
        Ok(TableStore::S3 { bucket: Arc::new(connect(bucket, s3, timeout)?), prefix, runtime: Handle::current() })
    }

    /// The files directly in a folder, which is empty or ends in a slash. A folder that is not there has none.
    pub fn list(&self, folder: &str, most: usize) -> anyhow::Result<Vec<TimelineFile>> {
        let files = match self {
            TableStore::Local(root) => list_local(root.join(folder), most.min(MAX_FILES + 1)),
            TableStore::S3 { bucket, prefix, runtime } => {
                runtime.block_on(list_s3(bucket, &format!("{prefix}{folder}"), most.min(MAX_FILES + 1)))
            }
        };
        let files = files.with_context(|| format!("cannot list .hoodie/{folder}"))?;
        ensure!(files.len() <= MAX_FILES, "the timeline has more than 300,000 files");
        Ok(files)
    }

    /// `None` if there is no such file.
    pub fn read(&self, file: &str) -> anyhow::Result<Option<Box<dyn Read>>> {
        let opened: anyhow::Result<Option<Box<dyn Read>>> = match self {
            TableStore::Local(root) => match std::fs::File::open(root.join(file)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                opened => opened.map(|file| Some(Box::new(file) as _)).map_err(Into::into),
            },
            TableStore::S3 { bucket, prefix, runtime } => {
                match runtime.block_on(bucket.get(&object_store::path::Path::parse(format!("{prefix}{file}"))?)) {
                    Ok(object) => Ok(Some(Box::new(Download {
                        body: object.into_stream(),
                        piece: Bytes::new(),
                        runtime: runtime.clone(),
                    }))),
                    Err(object_store::Error::NotFound { .. }) => Ok(None),
                    Err(error) => Err(plainly(error)),
                }
            }
        };
        opened.with_context(|| format!("cannot read .hoodie/{file}"))
    }
}

/// Hadoop writes `file:/path`, and others `file:///path` or `file://localhost/path`.
fn local_path(url: &str) -> &str {
    let Some(rest) = url.strip_prefix("//") else { return url };
    rest.strip_prefix("localhost").filter(|path| path.starts_with('/')).unwrap_or(rest)
}

/// Nothing is taken from the environment, or asked of a metadata service, unless the config says so.
fn connect(bucket: &str, s3: &S3, timeout: Duration) -> anyhow::Result<AmazonS3> {
    let secret = Secret::stated(&s3.secret_access_key, &s3.secret_access_key_file)?;
    let mut builder = match (&s3.access_key_id, secret, s3.instance_identity, s3.anonymous) {
        (Some(id), Some(secret), false, false) => {
            AmazonS3Builder::new().with_access_key_id(id.expose()).with_secret_access_key(secret.expose())
        }
        (None, None, true, false) => AmazonS3Builder::from_env(),
        (None, None, false, true) => AmazonS3Builder::new().with_skip_signature(true),
        _ => bail!(
            "S3 needs exactly one of these in the config's `s3`: `access_key_id` with its secret, `instance_identity: true`, or `anonymous: true`"
        ),
    };
    if let Some(token) = &s3.session_token {
        builder = builder.with_token(token.expose());
    }
    if let Some(endpoint) = &s3.endpoint {
        builder = builder.with_endpoint(endpoint.to_string());
    }
    // The client's proxy and roots depend on where it goes, and identity services are reached over HTTPS too.
    let destination = match s3.endpoint.as_deref().filter(|_| !s3.instance_identity) {
        Some(endpoint) => endpoint.clone(),
        None => Endpoint("https://s3.amazonaws.com".parse()?),
    };
    let client =
        net::client(&destination, &TlsFiles { ca: s3.ca_file.clone(), ..TlsFiles::default() }, timeout, false)?;
    // The next poll is the retry.
    let retry = RetryConfig { max_retries: 1, retry_timeout: timeout, ..RetryConfig::default() };
    Ok(builder
        .with_bucket_name(bucket)
        .with_region(&s3.region)
        .with_retry(retry)
        .with_http_connector(Connector(client))
        .build()?)
}

fn list_local(folder: PathBuf, most: usize) -> anyhow::Result<Vec<TimelineFile>> {
    let entries = match std::fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut files = Vec::new();
    for entry in entries {
        let entry = entry?;
        let metadata = match std::fs::metadata(entry.path()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            metadata => metadata?,
        };
        if let (true, Ok(name)) = (metadata.is_file(), entry.file_name().into_string()) {
            files.push(TimelineFile {
                name,
                bytes: metadata.len(),
                modified: clock::from_system(metadata.modified()?),
            });
        }
        if files.len() == most {
            break;
        }
    }
    Ok(files)
}

async fn list_s3(bucket: &AmazonS3, prefix: &str, most: usize) -> anyhow::Result<Vec<TimelineFile>> {
    let (mut files, mut page_token) = (Vec::new(), None);
    loop {
        let options = PaginatedListOptions {
            delimiter: Some("/".into()),
            max_keys: Some(most.min(1000)),
            page_token,
            ..Default::default()
        };
        let page = bucket.list_paginated(Some(prefix), options).await.map_err(plainly)?;
        // Hadoop marks a folder with an empty object of the folder's own name.
        let objects = page.result.objects.into_iter().filter(|object| object.location.as_ref().len() > prefix.len());
        files.extend(objects.map(|object| TimelineFile {
            name: object.location.filename().unwrap_or_default().to_owned(),
            bytes: object.size,
            modified: Time::from_nanos(object.last_modified.timestamp_nanos_opt().unwrap_or(0)),
        }));
        page_token = page.page_token;
        if page_token.is_none() || files.len() >= most {
            return Ok(files);
        }
    }
}

/// The crate's messages hold timings and the server's whole answer, so no two are alike, and some quote the key's id.
fn plainly(error: object_store::Error) -> anyhow::Error {
    if matches!(error, object_store::Error::PermissionDenied { .. } | object_store::Error::Unauthenticated { .. }) {
        return anyhow!("S3 refused the credentials");
    }
    let cause = anyhow::Error::from(error).root_cause().to_string();
    anyhow!("{}", cause.split('<').next().unwrap_or_default().trim_end_matches([':', ' ']))
}

struct Download {
    body: BoxStream<'static, object_store::Result<Bytes>>,
    piece: Bytes,
    runtime: Handle,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.is_empty() {
            let Some(piece) = self.runtime.block_on(self.body.next()) else { return Ok(0) };
            self.piece = piece.map_err(|error| io::Error::other(plainly(error)))?;
        }
        let taken = self.piece.split_to(self.piece.len().min(buffer.len()));
        buffer[..taken.len()].copy_from_slice(&taken);
        Ok(taken.len())
    }
}
