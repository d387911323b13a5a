//! A timeline file's JSON or Avro, in one pass. Each write stat is cut down as it is read, and all else is skipped.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read};
use std::time::Duration;

use lagline_core::Time;
use serde::Deserialize;

use super::lenient::{Lenient, within_budget};
use super::state::view::Changes;
use super::state::{FileWrite, Metadata, Stamp};

pub const MAX_FILE_BYTES: u64 = 256 << 20;
const AVRO_MAGIC: &[u8] = b"Obj\x01";
/// What marks a log file's name. Version 10 can keep deletes and change data in log files of their own.
const LOG_MARKS: [&str; 3] = [".log.", ".deletes.", ".cdc."];

/// The outer error is the storage's, and is worth another try. The inner one is the file's, and never quotes it.
pub fn metadata(file: impl Read) -> io::Result<Result<Metadata, String>> {
    let mut source = CheckedReader { file: file.take(MAX_FILE_BYTES), failure: None };
    let decoded = within_budget(|| decode(BufReader::with_capacity(64 << 10, &mut source)));
    let decoded = decoded.unwrap_or_else(|| Err("it lists more than a million files".to_owned()));
    source.failure.map_or(Ok(decoded.map(|document| document.map_or_else(Metadata::empty, Metadata::from))), Err)
}

fn decode(mut file: impl BufRead) -> Result<Option<Document>, String> {
    let mut head = Vec::new();
    file.by_ref().take(4).read_to_end(&mut head).map_err(|error| error.to_string())?;
    let start = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&head);
    let content = start.chain(file);
    let document: Lenient<Document> = match start {
        // Hudi writes an empty file for a commit that did nothing.
        [] => Lenient(None),
        AVRO_MAGIC => {
            apache_avro::util::max_allocation_bytes(MAX_FILE_BYTES as usize);
            let reader = apache_avro::Reader::new(content)
                .map_err(|_| "its Avro header is damaged, or names a codec other than deflate")?;
            let record = reader.into_deser_iter().next().ok_or("it holds no Avro record")?;
            record.map_err(|_| "its Avro record is cut short, or is not Hudi's")?
        }
        _ => serde_json::from_reader(content).map_err(|error| match error.is_eof() {
            true => "its JSON is cut short".to_owned(),
            false => format!("it is neither Avro nor Hudi's JSON, from line {}", error.line()),
        })?,
    };
    Ok(document.0)
}

/// Keeps the storage's error, which the decoders would report as damage.
struct CheckedReader<R> {
    file: R,
    failure: Option<io::Error>,
}

impl<R: Read> Read for CheckedReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer).map_err(|error| {
            let kind = error.kind();
            self.failure = Some(error).filter(|_| kind != io::ErrorKind::Interrupted);
            kind.into()
        })
    }
}

/// The fields of every kind of file together: commits, profiles, plans, cleans, rollbacks and restores.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Document {
    operation_type: Lenient<String>,
    compacted: Lenient<bool>,
    partition_to_write_stats: Lenient<BTreeMap<String, Lenient<Vec<Stat>>>>,
    partition_to_replace_file_ids: Lenient<BTreeMap<String, Lenient<Vec<Lenient<String>>>>>,
    operations: Lenient<Vec<Lenient<Slice>>>,
    clustering_plan: Lenient<ClusteringPlan>,
    #[serde(alias = "instantsToRollback")]
    commits_rollback: Lenient<Vec<Lenient<String>>>,
    time_taken_in_millis: Lenient<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClusteringPlan {
    input_groups: Lenient<Vec<Lenient<ClusteringGroup>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClusteringGroup {
    slices: Lenient<Vec<Lenient<Slice>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Slice {
    file_id: Lenient<String>,
}

#[derive(Deserialize)]
#[serde(from = "Lenient<WriteStat>")]
struct Stat(FileWrite);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WriteStat {
    file_id: Lenient<String>,
    path: Lenient<String>,
    prev_commit: Lenient<String>,
    num_writes: Lenient<i64>,
    num_inserts: Lenient<i64>,
    num_update_writes: Lenient<i64>,
    num_deletes: Lenient<i64>,
    total_write_bytes: Lenient<i64>,
    total_write_errors: Lenient<i64>,
    file_size_in_bytes: Lenient<i64>,
    total_log_size_compacted: Lenient<i64>,
    max_event_time: Lenient<i64>,
}

impl From<Lenient<WriteStat>> for Stat {
    fn from(stat: Lenient<WriteStat>) -> Stat {
        let stat = stat.0.unwrap_or_default();
        let name = stat.path.0.as_deref().and_then(|path| path.rsplit('/').next());
        let bytes = stat.total_write_bytes.count();
        Stat(FileWrite {
            file_id: stat.file_id.0.unwrap_or_default().into(),
            is_log: name.is_some_and(|name| LOG_MARKS.iter().any(|mark| name.contains(mark))),
            changes: Changes {
                inserts: stat.num_inserts.count(),
                updates: stat.num_update_writes.count(),
                deletes: stat.num_deletes.count(),
            },
            rows: stat.num_writes.count(),
            bytes,
            file_bytes: Some(stat.file_size_in_bytes.count()).filter(|size| *size > 0).unwrap_or(bytes),
            compacted_log_bytes: stat.total_log_size_compacted.count(),
            errors: stat.total_write_errors.count(),
            previous: stat.prev_commit.0.as_deref().and_then(Stamp::parse).unwrap_or_default(),
            newest_event: Time::from_nanos(
                stat.max_event_time.0.and_then(|millis| millis.checked_mul(1_000_000)).unwrap_or(0),
            ),
        })
    }
}

impl From<Document> for Metadata {
    fn from(document: Document) -> Metadata {
        let clustered =
            document.clustering_plan.0.unwrap_or_default().input_groups.items().flat_map(|group| group.slices.items());
        let writes = document.partition_to_write_stats.0.into_iter().flatten();
        let replaced = document.partition_to_replace_file_ids.0.into_iter().flatten();
        Metadata {
            is_empty: false,
            operation: document.operation_type.0,
            compacted: document.compacted.0.unwrap_or(false),
            writes: writes
                .map(|(path, stats)| (path, stats.0.unwrap_or_default().into_iter().map(|stat| stat.0).collect()))
                .collect(),
            replaced: replaced.map(|(path, file_ids)| (path, file_ids.items().map(Box::from).collect())).collect(),
            planned: document
                .operations
                .items()
                .chain(clustered)
                .filter_map(|slice| slice.file_id.0.map(Box::from))
                .collect(),
            rolled_back: document.commits_rollback.items().filter_map(|instant| Stamp::parse(&instant)).collect(),
            duration: document
                .time_taken_in_millis
                .0
                .and_then(|millis| millis.try_into().ok())
                .map(Duration::from_millis),
        }
    }
}
