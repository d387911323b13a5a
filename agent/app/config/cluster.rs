//! The config's `cluster` section.

use std::path::PathBuf;

use lagline_systems::util::scalar::{Interval, Parsed, PeerAddress, Secret};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ClusterConfig {
    /// The agents whose reports this one [merges with its own](../operating/cluster.md). `dns+http://NAME:PORT` or `dns+https://NAME:PORT` stands for every address of that name.
    pub peers: Vec<Parsed<PeerAddress>>,
    /// What this agent is called in a merged report. By default `inputs.kubernetes.node`, or else its address.
    pub node: Option<String>,
    /// The token to give the peers, usually as `${VAR}`.
    pub token: Option<Parsed<Secret>>,
    /// A file that holds that token.
    #[schemars(extend("format" = "file"))]
    pub token_file: Option<PathBuf>,
    /// PEM certificates to trust for the peers, besides the system's.
    #[schemars(extend("format" = "file"))]
    pub ca_file: Option<PathBuf>,
    /// How often the peers are asked while nobody looks.
    #[schemars(extend("shortest" = "10ms"))]
    pub interval: Parsed<Interval>,
    /// A peer that takes longer has not answered.
    #[schemars(extend("shortest" = "10ms"))]
    pub timeout: Parsed<Interval>,
    /// The size of all the answers that are held. Past it, a peer is asked to leave out its streams and older incidents.
    #[schemars(range(min = 1024))]
    pub memory_bytes: usize,
}

impl Default for ClusterConfig {
    fn default() -> ClusterConfig {
        ClusterConfig {
            peers: Vec::new(),
            node: None,
            token: None,
            token_file: None,
            ca_file: None,
            interval: Interval::seconds(30),
            timeout: Interval::seconds(5),
            memory_bytes: 64 << 20,
        }
    }
}
