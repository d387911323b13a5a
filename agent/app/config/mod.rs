//! The config file. Its doc comments are the reference in `docs/reference/config.md`.

mod cluster;
mod formats;
mod inputs;
mod locate;
mod pipelines;
#[cfg(test)]
mod reference;
mod scalars;
mod validate;
mod watch;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

use lagline_systems::net::access::Auth;
use lagline_systems::net::tls::ListenerTls;
use lagline_systems::util::scalar::{Address, Endpoint, Glob, Interval, Parsed, Protocol, Secret};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::cluster::ClusterConfig;
use self::formats::{FormatConfig, Formats};
pub use self::inputs::{FileInput, Inputs, KubernetesInput, PodRule};
pub use self::pipelines::PipelineConfig;
pub use self::validate::load;
pub use self::watch::Watch;

pub const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 9788);

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Where to serve HTTP. Off loopback, the API and the page need a token.
    pub listen: Parsed<Address>,
    /// Where to keep state, so that each line counts exactly once through restarts. It has [a default](../operating/recovery.md#where-the-state-is-kept).
    pub state_dir: Option<PathBuf>,
    /// How often the report and the metrics are brought up to date, and the status is judged.
    #[schemars(extend("shortest" = "10ms"))]
    pub epoch_interval: Parsed<Interval>,
    /// The longest time between two snapshots. Counts and statuses are always saved before they are shown.
    #[schemars(extend("shortest" = "10ms"))]
    pub snapshot_interval: Parsed<Interval>,
    /// How far back the bottleneck verdict looks.
    #[schemars(extend("shortest" = "1s"))]
    pub verdict_window: Parsed<Interval>,
    pub inputs: Inputs,
    /// Rules that turn [your own log lines](../systems/formats.md) into events.
    #[schemars(with = "Vec<FormatConfig>")]
    pub formats: Formats,
    /// Settings by pipeline: `name`, `namespace/name` or a glob. Each setting comes from the most specific key that has it.
    #[schemars(extend("propertyNames" = {"format": "glob"}))]
    pub pipelines: BTreeMap<Parsed<Glob>, PipelineConfig>,
    pub errors: Errors,
    pub metrics: Metrics,
    pub auth: Auth,
    pub tls: Option<ListenerTls>,
    pub cluster: ClusterConfig,
    pub otlp: Otlp,
    pub sql: Sql,
    pub limits: LimitsConfig,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            listen: Parsed(Address(DEFAULT_ADDRESS)),
            epoch_interval: Interval::seconds(1),
            state_dir: None,
            snapshot_interval: Interval::seconds(30),
            verdict_window: Interval::seconds(120),
            errors: Errors::default(),
            metrics: Metrics::default(),
            inputs: Inputs::default(),
            formats: Formats::default(),
            pipelines: BTreeMap::new(),
            auth: Auth::default(),
            tls: None,
            cluster: ClusterConfig::default(),
            otlp: Otlp::default(),
            sql: Sql::default(),
            limits: LimitsConfig::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Errors {
    /// Shows the start of an error's text with its cause, on the page and in the report. That text can hold rows and secrets. It is kept in memory only.
    pub show_text: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Metrics {
    /// How long a new counter reads 0, so that `increase()` includes its first value. Two scrape intervals are enough.
    pub warmup: Parsed<Interval>,
    /// How long a pipeline is kept after its last event arrived, and a [stream](../operating/recovery.md#counters) after its last record.
    #[schemars(extend("shortest" = "1s"))]
    pub retention: Parsed<Interval>,
}

impl Default for Metrics {
    fn default() -> Metrics {
        Metrics { warmup: Interval::seconds(0), retention: Interval::seconds(72 * 3600) }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Otlp {
    /// The collector. Over HTTP, `/v1/traces` is added unless it is there. With no endpoint, no spans are built.
    pub endpoint: Option<Parsed<Endpoint>>,
    /// Whether to push the metrics too, as a scrape would give them.
    pub metrics: bool,
    /// Where metrics go, if not to `endpoint`. Over HTTP, `/v1/metrics` is added unless it is there.
    pub metrics_endpoint: Option<Parsed<Endpoint>>,
    /// How often metrics are pushed.
    #[schemars(extend("shortest" = "100ms"))]
    pub metrics_interval: Parsed<Interval>,
    /// The protocol that the collector speaks.
    pub protocol: Parsed<Protocol>,
    /// Whether to compress requests.
    pub gzip: bool,
    /// Sent with each request.
    #[schemars(extend("propertyNames" = {"format": "header"}))]
    pub headers: BTreeMap<String, Parsed<Secret>>,
    /// Headers whose values are in files.
    #[schemars(extend("propertyNames" = {"format": "header"}, "additionalProperties" = {"type": "string", "format": "file"}))]
    pub header_files: BTreeMap<String, PathBuf>,
    /// PEM certificates to trust, besides the system's.
    #[schemars(extend("format" = "file"))]
    pub ca_file: Option<PathBuf>,
    /// A PEM client certificate, for mutual TLS.
    #[schemars(extend("format" = "file"))]
    pub cert_file: Option<PathBuf>,
    /// The private key of `cert_file`.
    #[schemars(extend("format" = "file"))]
    pub key_file: Option<PathBuf>,
    /// The longest that one request may take.
    #[schemars(extend("shortest" = "10ms"))]
    pub timeout: Parsed<Interval>,
    /// Spans that may wait for the collector. Past that the oldest are shed, and counted.
    #[schemars(range(min = 1))]
    pub queue_spans: usize,
    /// The most spans that one pipeline sends each second, in bursts of up to ten times that. Failures and runs are always sent.
    pub spans_per_second: u32,
    /// Work that was busy for this long is kept past the cap too.
    pub slow: Parsed<Interval>,
}

impl Default for Otlp {
    fn default() -> Otlp {
        Otlp {
            endpoint: None,
            metrics: false,
            metrics_endpoint: None,
            metrics_interval: Interval::seconds(15),
            protocol: Parsed(Protocol::Http),
            gzip: true,
            headers: BTreeMap::new(),
            header_files: BTreeMap::new(),
            ca_file: None,
            cert_file: None,
            key_file: None,
            timeout: Interval::seconds(10),
            queue_spans: 20_000,
            spans_per_second: 100,
            slow: Interval::seconds(1),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sql {
    /// Whether to answer SQL at all.
    pub enabled: bool,
    /// Also speak the Postgres protocol here, for psql. A token is the password.
    pub listen: Option<Parsed<Address>>,
    /// A query that runs for longer is cut off.
    #[schemars(extend("shortest" = "10ms"))]
    pub timeout: Parsed<Interval>,
    /// A query that gives more rows fails.
    #[schemars(range(min = 1))]
    pub rows: usize,
    /// A query that needs more memory fails. The relations that it reads count too.
    #[schemars(range(min = 4 << 20))]
    pub memory_bytes: usize,
}

impl Default for Sql {
    fn default() -> Sql {
        Sql { enabled: false, listen: None, timeout: Interval::seconds(5), rows: 10_000, memory_bytes: 64 << 20 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LimitsConfig {
    /// The longest line. A longer one is skipped, and counted as malformed.
    #[schemars(range(min = 1024))]
    pub line_bytes: usize,
    /// The largest request, before or after gzip. A larger one gets 413.
    #[schemars(range(min = 1024, max = 1 << 30))]
    pub request_bytes: usize,
    /// The most files that are followed. Further ones are left out, with a warning.
    #[schemars(range(min = 1))]
    pub files: usize,
    /// The most pipelines. Events of further ones are refused, and counted.
    #[schemars(range(min = 1))]
    pub pipelines: usize,
    /// The same limit, for each namespace.
    #[schemars(range(min = 1))]
    pub pipelines_per_namespace: usize,
    /// The most streams over all pipelines. Further ones are counted together as `_overflow`.
    #[schemars(range(min = 1))]
    pub streams: usize,
    /// The same limit, for each namespace.
    #[schemars(range(min = 1))]
    pub streams_per_namespace: usize,
    /// The most pending checkpoints over all pipelines. Past that the oldest merge forward, and a later commit is still exact.
    #[schemars(range(min = 1))]
    pub pending_checkpoints: usize,
    /// The same limit, for each namespace.
    #[schemars(range(min = 1))]
    pub pending_checkpoints_per_namespace: usize,
    /// The most operators and channels over all dataflows, counted for each worker. Further ones are left out, with a finding.
    #[schemars(range(min = 1))]
    pub operators: usize,
    /// The same limit, for each namespace.
    #[schemars(range(min = 1))]
    pub operators_per_namespace: usize,
    /// The memory for all pipelines, scrapes included. Past it they stop growing, with a finding. Keep it to half of the agent's memory limit.
    #[schemars(range(min = 1))]
    pub state_bytes: usize,
    /// The same limit, for each namespace.
    #[schemars(range(min = 1))]
    pub state_bytes_per_namespace: usize,
}

impl Default for LimitsConfig {
    fn default() -> LimitsConfig {
        let core = lagline_core::Limits::default();
        LimitsConfig {
            line_bytes: core.line_bytes,
            request_bytes: 8 << 20,
            files: 4096,
            pipelines: core.pipelines,
            pipelines_per_namespace: core.pipelines_per_namespace,
            streams: core.streams,
            streams_per_namespace: core.streams_per_namespace,
            pending_checkpoints: core.pending_checkpoints,
            pending_checkpoints_per_namespace: core.pending_checkpoints_per_namespace,
            operators: core.operators,
            operators_per_namespace: core.operators_per_namespace,
            state_bytes: core.state_bytes,
            state_bytes_per_namespace: core.state_bytes_per_namespace,
        }
    }
}

impl From<LimitsConfig> for lagline_core::Limits {
    fn from(limits: LimitsConfig) -> lagline_core::Limits {
        lagline_core::Limits {
            line_bytes: limits.line_bytes,
            pipelines: limits.pipelines,
            pipelines_per_namespace: limits.pipelines_per_namespace,
            streams: limits.streams,
            streams_per_namespace: limits.streams_per_namespace,
            pending_checkpoints: limits.pending_checkpoints,
            pending_checkpoints_per_namespace: limits.pending_checkpoints_per_namespace,
            operators: limits.operators,
            operators_per_namespace: limits.operators_per_namespace,
            state_bytes: limits.state_bytes,
            state_bytes_per_namespace: limits.state_bytes_per_namespace,
        }
    }
}

impl Config {
    /// The other files that it refers to, besides those of the pollers.
    pub fn files(&self) -> Vec<PathBuf> {
        let tokens = self.auth.tokens.iter().filter_map(|token| token.token_file.as_ref());
        let tls = [&self.cluster.ca_file, &self.otlp.ca_file, &self.otlp.cert_file, &self.otlp.key_file]
            .into_iter()
            .flatten();
        let tls = tls.chain(self.tls.iter().flat_map(|tls| [&tls.cert_file, &tls.key_file]));
        tokens.chain(&self.cluster.token_file).chain(tls).chain(self.otlp.header_files.values()).cloned().collect()
    }
}
