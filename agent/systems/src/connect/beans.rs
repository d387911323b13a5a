//! The workers' metrics, as an exporter or Jolokia gives them. They have two halves: Connect's of each task, and
//! Debezium's of its reader. The usual rules of an exporter keep only one.

use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::exposition::{label, series};
use serde::Deserialize;
use serde_json::{Value, json};
use strum::VariantArray;

use super::sample::{QueueSample, ReaderSample, SnapshotSample};

/// A longer label is taken as absent.
const MAX_LABEL_BYTES: usize = 1024;
/// What a value takes beside its labels, and what a reader does.
const VALUE_BYTES: usize = 100;
const READER_BYTES: usize = 600;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::VariantArray)]
enum ReaderAttribute {
    Connected,
    MilliSecondsBehindSource,
    MilliSecondsSinceLastEvent,
    NumberOfEventsFiltered,
    QueueRemainingCapacity,
    QueueTotalCapacity,
    RemainingTableCount,
    SnapshotCompleted,
    SnapshotRunning,
    TotalNumberOfEventsSeen,
    TotalTableCount,
}

/// Polled less written is no measure of what is in flight, since a filter leaves it above zero for good.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
enum TaskAttribute {
    SinkRecordActiveCount,
    SinkRecordReadTotal,
    SourceRecordActiveCount,
    SourceRecordPollTotal,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum ReaderContext {
    Snapshot,
    Streaming,
}

/// Some connectors have a bean for each task and database, which is the last part of the key.
type ReaderBeans = BTreeMap<(ReaderContext, ReaderAttribute, String), f64>;

#[derive(Default)]
pub struct Beans {
    /// By connector and task.
    tasks: BTreeMap<(String, u32, TaskAttribute), f64>,
    /// By topic prefix.
    readers: BTreeMap<String, ReaderBeans>,
    /// Jolokia has answered, and it leaves nothing out.
    is_unfiltered: bool,
    /// An estimate of their memory.
    pub bytes: usize,
}

#[derive(Deserialize)]
pub struct JolokiaReply {
    status: u16,
    #[serde(default)]
    value: BTreeMap<String, BTreeMap<String, Value>>,
}

/// The attributes are named because `LastEvent` holds a row's key.
pub fn jolokia_request() -> Value {
    fn read<A: VariantArray + Copy + Into<&'static str>>(mbean: &str) -> Value {
        let attributes: Vec<&str> = A::VARIANTS.iter().map(|attribute| (*attribute).into()).collect();
        json!({"type": "read", "mbean": mbean, "attribute": attributes})
    }
    json!([read::<ReaderAttribute>("debezium.*:*"), read::<TaskAttribute>("kafka.connect:type=*-task-metrics,*")])
}

impl JolokiaReply {
    /// It says 404 if no bean matches, and 400 if none has such an attribute.
    pub fn refusal(&self) -> Option<u16> {
        Some(self.status).filter(|status| ![200, 400, 404].contains(status))
    }
}

impl Beans {
    pub fn read_exposition(&mut self, text: &str) {
        for (name, labels, value) in text.lines().filter_map(series) {
            // Strimzi's rules give a count, its mean and its maximum one name.
            let name = label(labels, "_objectname").unwrap_or(name);
            self.note(name, |key| label(labels, key), value);
        }
    }

    pub fn read_jolokia(&mut self, replies: &[JolokiaReply]) {
        self.is_unfiltered = true;
        for (bean, attributes) in replies.iter().flat_map(|reply| &reply.value) {
            for (name, value) in attributes {
                if let Some(value) = value.as_f64().or(value.as_bool().map(f64::from)) {
                    self.note(name, |key| property(bean, key), value);
                }
            }
        }
    }

    fn note<'l>(&mut self, name: &str, label: impl Fn(&str) -> Option<&'l str>, value: f64) -> Option<()> {
        let label = |key: &str| label(key).filter(|value| value.len() <= MAX_LABEL_BYTES);
        // JMX puts a name with unusual characters in quotes.
        let label = |key: &str| label(key).map(|value| value.trim_matches(['"', '\\']));
        if let Some(context) = label("context") {
            let part = ["task", "database"].map(|key| label(key).unwrap_or_default()).join("/");
            let key = (context.parse().ok()?, named(name)?, part);
            let prefix = label("server").or_else(|| label("name"))?;
            let reader = self.readers.entry(prefix.to_owned()).or_default();
            self.bytes += VALUE_BYTES + key.2.len() + if reader.is_empty() { READER_BYTES + prefix.len() } else { 0 };
            reader.insert(key, value);
        } else {
            let (task, attribute) = (label("task")?.parse().ok()?, named(name)?);
            let connector = label("connector")?;
            self.bytes += VALUE_BYTES + connector.len();
            self.tasks.insert((connector.to_owned(), task, attribute), value);
        }
        Some(())
    }

    /// Adds another worker's.
    pub fn merge(&mut self, other: Beans) {
        self.tasks.extend(other.tasks);
        other.readers.into_iter().for_each(|(prefix, beans)| self.readers.entry(prefix).or_default().extend(beans));
        self.is_unfiltered |= other.is_unfiltered;
        self.bytes += other.bytes;
    }

    pub fn shows_tasks(&self) -> bool {
        self.is_unfiltered || !self.tasks.is_empty()
    }

    pub fn shows_readers(&self) -> bool {
        self.is_unfiltered || !self.readers.is_empty()
    }

    pub fn task(&self, connector: &str, id: u32) -> Option<QueueSample> {
        use TaskAttribute::*;
        let get = |attribute| self.tasks.get(&(connector.to_owned(), id, attribute)).map(|value| *value as u64);
        let pair = |entered, waiting| Some(QueueSample { entered: get(entered)?, waiting: get(waiting)? });
        pair(SourceRecordPollTotal, SourceRecordActiveCount)
            .or_else(|| pair(SinkRecordReadTotal, SinkRecordActiveCount))
    }

    pub fn reader(&self, prefix: &str) -> Option<ReaderSample> {
        use ReaderAttribute::*;
        use ReaderContext::*;
        let beans = self.readers.get(prefix)?;
        // Debezium gives -1 for what it does not know.
        let each = |context: ReaderContext, attribute: ReaderAttribute| {
            let found =
                beans.iter().filter(move |(key, value)| (key.0, key.1) == (context, attribute) && **value >= 0.0);
            found.map(|(_, value)| *value as u64)
        };
        let sum = |context, attribute| each(context, attribute).reduce(u64::saturating_add);
        let events = |context| {
            let filtered = sum(context, NumberOfEventsFiltered).unwrap_or(0);
            sum(context, TotalNumberOfEventsSeen).map(|seen| seen.saturating_sub(filtered))
        };
        // A snapshot and the stream fill the same queue.
        let entered = events(Streaming).into_iter().chain(events(Snapshot)).reduce(u64::saturating_add);
        let capacity = sum(Streaming, QueueTotalCapacity);
        let waiting = capacity.zip(sum(Streaming, QueueRemainingCapacity)).map(|(all, free)| all.saturating_sub(free));
        let snapshot = (each(Snapshot, SnapshotRunning).max() == Some(1)).then(|| SnapshotSample {
            rows: events(Snapshot).unwrap_or(0),
            tables: sum(Snapshot, TotalTableCount),
            tables_left: sum(Snapshot, RemainingTableCount),
        });
        Some(ReaderSample {
            is_connected: each(Streaming, Connected).min()? == 1,
            parts: each(Streaming, Connected).count(),
            behind: each(Streaming, MilliSecondsBehindSource).max().map(Duration::from_millis),
            since_event: each(Streaming, MilliSecondsSinceLastEvent).min().map(Duration::from_millis),
            queue: entered.zip(waiting).map(|(entered, waiting)| QueueSample { entered, waiting }),
            capacity,
            snapshot,
            has_taken_snapshot: each(Snapshot, SnapshotCompleted).min() == Some(1),
        })
    }
}

/// Each set of rules has its own prefix, case and separators, and some drop `_total`.
fn named<A: VariantArray + Copy + Into<&'static str>>(name: &str) -> Option<A> {
    fn backwards(name: &str) -> impl Iterator<Item = u8> {
        let name = name.strip_suffix("total").unwrap_or(name);
        name.bytes().rev().filter(u8::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase())
    }
    A::VARIANTS.iter().copied().find(|attribute| {
        let mut letters = backwards(name);
        backwards((*attribute).into()).all(|letter| letters.next() == Some(letter))
    })
}

/// A property of a bean's name, such as `kafka.connect:connector="a,b",task=0`.
fn property<'n>(bean: &'n str, wanted: &str) -> Option<&'n str> {
    let mut is_quoted = false;
    let mut properties = bean.split_once(':')?.1.split(|c| {
        is_quoted ^= c == '"';
        c == ',' && !is_quoted
    });
    properties.find_map(|property| property.strip_prefix(wanted)?.strip_prefix('='))
}
