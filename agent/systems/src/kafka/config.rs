//! An entry of `inputs.kafka`.

use std::path::PathBuf;

use lagline_core::PipelineId;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::net::tls::TlsFiles;
use crate::polling::NameRule;
use crate::util::scalar::{Glob, HostPort, Interval, Parsed, Secret};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["brokers"]))]
pub struct KafkaInput {
    /// Some of the cluster's brokers, as `host:port`. They name the others.
    #[schemars(extend("minItems" = 1))]
    pub brokers: Vec<Parsed<HostPort>>,
    /// The consumer groups that are judged, and so can page. The first rule that matches decides.
    pub groups: Vec<GroupRule>,
    /// Whether all other groups are listed too, with their lag and no status.
    pub list_other_groups: bool,
    /// Whether batches may be fetched for their headers. Without that, lagline [asks by time](../systems/kafka.md#rights).
    pub fetch: bool,
    /// Turns TLS on. `tls: {}` trusts the system's certificates.
    pub tls: Option<BrokerTls>,
    /// Turns SASL on.
    pub sasl: Option<SaslSettings>,
    /// The time between polls.
    #[schemars(extend("shortest" = "100ms"))]
    pub interval: Parsed<Interval>,
    /// The longest that a broker may take to answer.
    #[schemars(extend("shortest" = "100ms"))]
    pub timeout: Parsed<Interval>,
}

impl Default for KafkaInput {
    fn default() -> KafkaInput {
        KafkaInput {
            brokers: Vec::new(),
            groups: Vec::new(),
            list_other_groups: true,
            fetch: true,
            tls: None,
            sasl: None,
            interval: Interval::seconds(10),
            timeout: Interval::seconds(5),
        }
    }
}

impl KafkaInput {
    pub fn rule_for(&self, group: &str) -> Option<&GroupRule> {
        self.groups.iter().find(|rule| rule.name.matches(group))
    }

    pub fn files(&self) -> Vec<PathBuf> {
        let tls = self.tls.iter().flat_map(|tls| [&tls.ca_file, &tls.cert_file, &tls.key_file]);
        let sasl = self.sasl.iter().flat_map(|sasl| [&sasl.username_file, &sasl.password_file]);
        tls.chain(sasl).flatten().cloned().collect()
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GroupRule {
    /// A group's name, or a glob.
    #[serde(rename = "match")]
    pub name: Parsed<Glob>,
    /// The pipeline that the matches belong to. By default, each is a pipeline named after it.
    pub pipeline: Option<Parsed<PipelineId>>,
    /// Globs of the topics that count. By default, all that the group is assigned or has an offset in, even those that it has stopped reading.
    #[serde(default)]
    pub topics: Vec<Parsed<Glob>>,
}

impl GroupRule {
    pub fn naming(&self) -> NameRule {
        NameRule { name: self.name.clone(), pipeline: self.pipeline.clone() }
    }

    pub fn covers(&self, topic: &str) -> bool {
        self.topics.is_empty() || self.topics.iter().any(|glob| glob.matches(topic))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BrokerTls {
    /// PEM certificates to trust, in place of the system's.
    #[schemars(extend("format" = "file"))]
    pub ca_file: Option<PathBuf>,
    /// A PEM client certificate, for mutual TLS.
    #[schemars(extend("format" = "file"))]
    pub cert_file: Option<PathBuf>,
    /// Its PEM private key.
    #[schemars(extend("format" = "file"))]
    pub key_file: Option<PathBuf>,
}

impl BrokerTls {
    pub fn files(&self) -> TlsFiles {
        TlsFiles { ca: self.ca_file.clone(), cert: self.cert_file.clone(), key: self.key_file.clone() }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("exactlyOne" = ["password", "password_file"]))]
pub struct SaslSettings {
    /// `PLAIN`, `SCRAM-SHA-256` or `SCRAM-SHA-512`. `PLAIN` sends the password as it is, so use it with TLS.
    pub mechanism: String,
    /// The user's name.
    pub username: Option<Parsed<Secret>>,
    /// A file that holds the name.
    #[schemars(extend("format" = "file"))]
    pub username_file: Option<PathBuf>,
    /// The user's password.
    pub password: Option<Parsed<Secret>>,
    /// A file that holds the password.
    #[schemars(extend("format" = "file"))]
    pub password_file: Option<PathBuf>,
}
