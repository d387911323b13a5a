//! Seeded logs in the shapes of real output.

use std::fmt;
use std::io::{BufWriter, Write};
use std::path::Path;

use lagline_core::Time;

const START_MILLIS: u64 = 1_790_000_000_000;

#[derive(Clone, Copy, Debug)]
pub enum Corpus {
    /// As containerd writes it: half other lines, a quarter batches and a quarter flushes.
    PowerSync,
    /// Records of eight streams, with a state after every thousand lines.
    Airbyte,
}

impl Corpus {
    /// The counter that reaches the total, without its prefix.
    pub fn metric(self) -> &'static str {
        match self {
            Corpus::PowerSync => "records_committed_total",
            Corpus::Airbyte => "records_emitted_total",
        }
    }

    /// Returns the total.
    pub fn save(self, path: &Path, lines: u64) -> u64 {
        let (mut out, mut random) =
            (BufWriter::new(std::fs::File::create(path).unwrap()), fastrand::Rng::with_seed(lines));
        (0..lines).fold(0, |total, line| {
            let (text, records) = match self {
                Corpus::PowerSync => powersync(line, total, &mut random),
                Corpus::Airbyte => airbyte(line, &mut random),
            };
            writeln!(out, "{text}").unwrap();
            total + records
        })
    }
}

/// What each checkpoint covers, among so many streams.
#[derive(Clone, Copy)]
pub enum Pending {
    ByStream(u64),
    OverAll(u64),
}

impl fmt::Display for Pending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Pending::ByStream(1) => write!(f, "of one stream"),
            Pending::ByStream(streams) => write!(f, "that each cover one of {streams} streams"),
            Pending::OverAll(streams) => write!(f, "that each cover all of {streams} streams"),
        }
    }
}

/// Events of the pipeline `deep`, with one record for each checkpoint. At the end the first checkpoint of each
/// queue is committed, so that the queue gets its index.
pub fn pending(shape: Pending, checkpoints: u64) -> String {
    let (Pending::ByStream(streams) | Pending::OverAll(streams)) = shape;
    let line = |kind: &str, id: u64| {
        let has_stream = kind == "records" || matches!(shape, Pending::ByStream(_));
        let stream = if has_stream { format!(r#""stream":"s{}","#, id % streams) } else { String::new() };
        let (time, end) = (START_MILLIS + id.max(if kind == "commit" { checkpoints } else { 0 }), "}\n");
        format!(r#"{{"lagline":"{kind}","pipeline":"deep",{stream}"id":{id},"time":{time}{end}"#)
    };
    let queues = if matches!(shape, Pending::ByStream(_)) { streams } else { 1 };
    let made = (0..checkpoints).flat_map(|id| [line("records", id), line("checkpoint", id)]);
    made.chain((0..queues).map(|id| line("commit", id))).collect()
}

fn powersync(line: u64, flushed: u64, random: &mut fastrand::Rng) -> (String, u64) {
    let time = Time::from_nanos((START_MILLIS + line * 10) as i64 * 1_000_000 + 123_457);
    let (count, prefix) = (random.u64(1..=2000), "[powersync_1_9f7f] [stream]");
    let (fields, records) = match random.u8(..4) {
        0 => {
            let (size, lag, op_id) = (count * 550, random.u8(..30), flushed + count);
            let figures = format!(
                r#""flushed":{{"bucket_ops_count":{count},"duration":9,"parameter_indexes_count":0,"replication_lag_seconds":{lag},"size":{size},"source_records_count":{count}}}"#
            );
            let message = format!(
                "{prefix} Flushed: {count} ops, 0 index entries, {count} records. {}kb in 9ms. Last op_id: {op_id}. Replication lag: {lag}s",
                size >> 10
            );
            (format!(r#"{figures},"level":"info","message":"{message}""#), count)
        }
        1 => {
            let [wait, evaluate, process, store] = [(); 4].map(|()| random.u64(1000..120_000));
            let (bytes, ms) = (count * 680, (evaluate + process + store).div_ceil(1000));
            let message = format!("{prefix} Processed batch of {count} changes / {bytes} bytes in {ms}ms");
            let times =
                format!(r#"{{"changestream":{wait},"evaluate":{evaluate},"processing":{process},"storage":{store}}}"#);
            (
                format!(
                    r#""bytes":{bytes},"count":{count},"duration":{ms},"level":"info","message":"{message}","t":{times}"#
                ),
                0,
            )
        }
        _ => {
            let message = format!("New checkpoint: {line} | write: null | buckets: {}", count % 90);
            (
                format!(
                    r#""client_id":"{:032x}","level":"info","message":"{message}","user_agent":"a-client/2.0.1""#,
                    random.u128(..)
                ),
                0,
            )
        }
    };
    (format!(r#"{time} stdout F {{{fields},"timestamp":"{}"}}"#, time.format("%FT%T%.3fZ")), records)
}

fn airbyte(line: u64, random: &mut fastrand::Rng) -> (String, u64) {
    let stream =
        ["users", "orders", "items", "payments", "products", "events", "sessions", "refunds"][random.usize(..8)];
    if line % 1000 == 999 {
        let state = format!(r#"{{"stream_descriptor":{{"name":"{stream}"}},"stream_state":{{"cursor":{line}}}}}"#);
        return (format!(r#"{{"type":"STATE","state":{{"type":"STREAM","stream":{state}}}}}"#), 0);
    }
    let data = format!(
        r#"{{"id":{line},"email":"user{}@example.com","amount":{:.2},"status":"paid","updated_at":"2026-09-21T14:13:20Z","note":"{:032x}{:032x}"}}"#,
        random.u32(..1_000_000),
        random.f64() * 1000.0,
        random.u128(..),
        random.u128(..),
    );
    (
        format!(
            r#"{{"type":"RECORD","record":{{"stream":"{stream}","data":{data},"emitted_at":{}}}}}"#,
            START_MILLIS + line
        ),
        1,
    )
}
