//! The workers' metrics, as an exporter or Jolokia gives them. They have two halves: Connect's of each task, and
//! Debezium's of its reader. The usual rules of an exporter keep only one.

use std::collections::BTreeMap;

use lagline_core::exposition::{label, labels, series};
use serde::Deserialize;
use serde_json::{Value, json};
use strum::VariantArray;

use super::bean_name::{BeanName, Tags, unquoted};
use super::reader::{ReaderAttribute, ReaderContext, ReaderValues};
use super::sample::QueueSample;
use crate::mysql::BinlogPosition;

/// A longer label is taken as absent.
const MAX_LABEL_BYTES: usize = 1024;
/// What a value or a tag takes beside its text, and what a reader does.
const VALUE_BYTES: usize = 100;
const READER_BYTES: usize = 1200;
/// The one attribute that is text, which an exporter's rule has to turn into a number.
const BINLOG_FILENAME: &str = "BinlogFilename";

/// Polled less written is no measure of what is in flight, since a filter leaves it above zero for good.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
enum TaskAttribute {
    SinkRecordActiveCount,
    SinkRecordReadTotal,
    SourceRecordActiveCount,
    SourceRecordPollTotal,
}

/// A record that is sent to the dead letter queue may count as skipped too.
#[derive(Clone, Copy, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
enum ErrorAttribute {
    DeadletterqueueProduceRequests,
    TotalRecordsSkipped,
}

/// The values of the beans that differ only in their context.
type ReaderBeans = BTreeMap<(ReaderContext, ReaderAttribute), f64>;

#[derive(Default)]
pub struct Beans {
    /// By connector and task.
    tasks: BTreeMap<(String, u32, TaskAttribute), f64>,
    /// The records that each task has given up on.
    skipped: BTreeMap<(String, u32), u64>,
    /// By topic prefix.
    readers: BTreeMap<String, BTreeMap<Tags, ReaderBeans>>,
    /// Jolokia has answered, and it leaves nothing out.
    pub(super) is_unfiltered: bool,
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
    fn read<A: VariantArray + Copy + Into<&'static str>>(mbean: &str, texts: &[&'static str]) -> Value {
        let numbers = A::VARIANTS.iter().map(|attribute| (*attribute).into());
        let attributes: Vec<&str> = numbers.chain(texts.iter().copied()).collect();
        json!({"type": "read", "mbean": mbean, "attribute": attributes})
    }
    json!([
        read::<ReaderAttribute>("debezium.*:*", &[BINLOG_FILENAME]),
        read::<TaskAttribute>("kafka.connect:type=*-task-metrics,*", &[]),
        read::<ErrorAttribute>("kafka.connect:type=task-error-metrics,*", &[]),
    ])
}

impl JolokiaReply {
    /// It says 404 if no bean matches, and 400 if none has such an attribute.
    pub fn refusal(&self) -> Option<u16> {
        Some(self.status).filter(|status| ![200, 400, 404].contains(status))
    }
}

impl Beans {
    pub fn read_exposition(&mut self, text: &str) {
        for (name, all, value) in text.lines().filter_map(series) {
            // Strimzi's rules give a count, its mean and its maximum one name.
            let name = label(all, "_objectname").unwrap_or(name);
            self.note(name, labels(all).filter(|(key, _)| *key != "_objectname"), value);
        }
    }

    pub fn read_jolokia(&mut self, replies: &[JolokiaReply]) {
        self.is_unfiltered = true;
        for (bean, attributes) in replies.iter().flat_map(|reply| &reply.value) {
            for (name, value) in attributes {
                if let Some(value) = value.as_f64().or(value.as_bool().map(f64::from)) {
                    self.note(name, properties(bean), value);
                }
            }
            let file = attributes.get(BINLOG_FILENAME).and_then(|name| BinlogPosition::in_file(name.as_str()?, 0));
            if let Some(start) = file {
                self.note(ReaderAttribute::BinlogFileNumber.into(), properties(bean), start.file() as f64);
            }
        }
    }

    fn note<'l>(&mut self, name: &str, labels: impl Iterator<Item = (&'l str, &'l str)>, value: f64) -> Option<()> {
        let labels = labels.filter(|(_, value)| value.len() <= MAX_LABEL_BYTES);
        if let Some(attribute) = named(name) {
            let (connector, task) = self.task_of(labels)?;
            self.tasks.insert((connector, task, attribute), value);
            return Some(());
        }
        if named::<ErrorAttribute>(name).is_some() {
            let task = self.task_of(labels)?;
            let most = self.skipped.entry(task).or_default();
            *most = (value as u64).max(*most);
            return Some(());
        }
        let attribute = named(name)?;
        let (context, BeanName { prefix, tags }) = BeanName::of_labels(labels)?;
        let name_bytes =
            prefix.len() + tags.iter().map(|(key, tag)| VALUE_BYTES + key.len() + tag.len()).sum::<usize>();
        let key = (context.parse().ok()?, attribute);
        let reader = self.readers.entry(prefix).or_default().entry(tags).or_default();
        self.bytes += VALUE_BYTES + if reader.is_empty() { READER_BYTES + name_bytes } else { 0 };
        reader.insert(key, value);
        Some(())
    }

    fn task_of<'l>(&mut self, labels: impl Iterator<Item = (&'l str, &'l str)>) -> Option<(String, u32)> {
        let labels: BTreeMap<&str, &str> = labels.map(|(key, value)| (key, unquoted(value))).collect();
        let (connector, task) = (*labels.get("connector")?, labels.get("task")?.parse().ok()?);
        self.bytes += VALUE_BYTES + connector.len();
        Some((connector.to_owned(), task))
    }

    /// Adds another worker's.
    pub fn merge(&mut self, other: Beans) {
        self.tasks.extend(other.tasks);
        self.skipped.extend(other.skipped);
        for (prefix, readers) in other.readers {
            let own = self.readers.entry(prefix).or_default();
            readers.into_iter().for_each(|(tags, beans)| own.entry(tags).or_default().extend(beans));
        }
        self.is_unfiltered |= other.is_unfiltered;
        self.bytes += other.bytes;
    }

    pub fn shows_tasks(&self) -> bool {
        self.is_unfiltered || !self.tasks.is_empty()
    }

    pub fn task(&self, connector: &str, id: u32) -> Option<QueueSample> {
        use TaskAttribute::*;
        let get = |attribute| self.tasks.get(&(connector.to_owned(), id, attribute)).map(|value| *value as u64);
        let pair = |entered, waiting| Some(QueueSample { entered: get(entered)?, waiting: get(waiting)? });
        pair(SourceRecordPollTotal, SourceRecordActiveCount)
            .or_else(|| pair(SinkRecordReadTotal, SinkRecordActiveCount))
    }

    pub fn skipped(&self, connector: &str, id: u32) -> Option<u64> {
        self.skipped.get(&(connector.to_owned(), id)).copied()
    }

    /// Those of the beans with this prefix whose tags are wanted.
    pub(super) fn reader(&self, prefix: &str, is_wanted: impl Fn(&Tags) -> bool) -> ReaderValues {
        let mut values = ReaderValues::default();
        for (tags, beans) in self.readers.get(prefix).into_iter().flatten().filter(|(tags, _)| is_wanted(tags)) {
            // Several URLs may give the same bean, each with labels of its own.
            let part = ["task", "database"].map(|key| tags.get(key).map_or("", String::as_str)).join("/");
            values.0.extend(beans.iter().map(|(key, value)| ((key.0, key.1, part.clone()), *value)));
        }
        values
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

/// The properties in a bean's name, such as `kafka.connect:connector="a,b",task=0`.
fn properties(bean: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut is_quoted = false;
    let each = bean.split_once(':').unwrap_or_default().1.split(move |c| {
        is_quoted ^= c == '"';
        c == ',' && !is_quoted
    });
    each.filter_map(|property| property.split_once('='))
}
