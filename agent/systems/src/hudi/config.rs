//! An entry of `inputs.hudi`.

use std::path::PathBuf;

use lagline_core::PipelineId;
use schemars::JsonSchema;
use serde::Deserialize;

use super::state::TableSettings;
use crate::util::scalar::{Endpoint, Interval, Parsed, Secret, Zone};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["path"]))]
pub struct HudiInput {
    /// The folder that holds `.hoodie`, or its `s3://` URL.
    pub path: String,
    /// By default `hudi-` and the folder's name.
    pub pipeline: Option<Parsed<PipelineId>>,
    /// The writer's zone, such as `America/Chicago` or `-05:00`. By default it is inferred from the files' times.
    pub timezone: Option<Parsed<Zone>>,
    /// The time between polls. It must be shorter than the writer takes to archive a commit.
    #[schemars(extend("shortest" = "100ms"))]
    pub interval: Parsed<Interval>,
    /// The longest that a listing, or one file, may take.
    #[schemars(extend("shortest" = "100ms"))]
    pub timeout: Parsed<Interval>,
    /// An instant that is pending for longer gives a finding. If it is the newest write, the status is `stalled`.
    pub stuck_after: Parsed<Interval>,
    /// A partition with more small files than this gives a finding.
    pub small_files: u32,
    pub writer: Writer,
    pub s3: S3,
}

impl Default for HudiInput {
    fn default() -> HudiInput {
        let settings = TableSettings::default();
        HudiInput {
            path: String::new(),
            pipeline: None,
            timezone: None,
            interval: Interval::seconds(30),
            timeout: Interval::seconds(60),
            stuck_after: Interval::seconds(settings.stuck_after.as_secs()),
            small_files: settings.small_files,
            writer: Writer::default(),
            s3: S3::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Writer {
    /// The writer's `hoodie.parquet.small.file.limit`. 0 turns packing off, and small files are then counted by Hudi's default.
    #[schemars(range(max = 1_u64 << 50))]
    pub small_file_bytes: u64,
    /// The writer's `hoodie.parquet.max.file.size`.
    #[schemars(range(min = 1, max = 1_u64 << 50))]
    pub max_file_bytes: u64,
    /// The writer's `hoodie.copyonwrite.record.size.estimate`.
    #[schemars(range(min = 1))]
    pub record_bytes: u64,
    /// The writer's `hoodie.copyonwrite.insert.auto.split`.
    pub auto_split: bool,
    /// The writer's `hoodie.copyonwrite.insert.split.size`.
    #[schemars(range(min = 1))]
    pub split_records: u64,
    /// The writer's `hoodie.merge.small.file.group.candidates.limit`.
    pub merge_candidates: usize,
    /// The writer's `hoodie.compact.inline.max.delta.commits`. More than twice that many deltacommits without a compaction gives a finding.
    #[schemars(range(min = 1))]
    pub compact_after: u64,
}

impl Default for Writer {
    fn default() -> Writer {
        let TableSettings {
            small_file_bytes,
            max_file_bytes,
            record_bytes,
            auto_split,
            split_records,
            merge_candidates,
            compact_after,
            ..
        } = TableSettings::default();
        Writer {
            small_file_bytes,
            max_file_bytes,
            record_bytes,
            auto_split,
            split_records,
            merge_candidates,
            compact_after,
        }
    }
}

impl HudiInput {
    pub fn settings(&self) -> TableSettings {
        let Writer {
            small_file_bytes,
            max_file_bytes,
            record_bytes,
            auto_split,
            split_records,
            merge_candidates,
            compact_after,
        } = self.writer;
        TableSettings {
            small_file_bytes,
            max_file_bytes,
            record_bytes,
            auto_split,
            split_records,
            merge_candidates,
            compact_after,
            small_files: self.small_files,
            stuck_after: self.stuck_after.get(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct S3 {
    /// The bucket's region.
    pub region: String,
    /// For a server other than Amazon's.
    pub endpoint: Option<Parsed<Endpoint>>,
    /// PEM certificates to trust, besides the system's.
    #[schemars(extend("format" = "file"))]
    pub ca_file: Option<PathBuf>,
    /// The key needs `s3:ListBucket`, and `s3:GetObject` under `.hoodie/`.
    pub access_key_id: Option<Parsed<Secret>>,
    /// Its secret, usually as `${VAR}`.
    pub secret_access_key: Option<Parsed<Secret>>,
    /// A file that holds the secret.
    #[schemars(extend("format" = "file"))]
    pub secret_access_key_file: Option<PathBuf>,
    /// For temporary credentials.
    pub session_token: Option<Parsed<Secret>>,
    /// Instead of a key, use the `AWS_*` variables, the pod's identity or the instance's metadata service.
    pub instance_identity: bool,
    /// Instead of a key, send unsigned requests to a public bucket.
    pub anonymous: bool,
}

impl Default for S3 {
    fn default() -> S3 {
        S3 {
            region: "us-east-1".to_owned(),
            endpoint: None,
            ca_file: None,
            access_key_id: None,
            secret_access_key: None,
            secret_access_key_file: None,
            session_token: None,
            instance_identity: false,
            anonymous: false,
        }
    }
}
