//! Turns log records back into the lines of a log.

use std::borrow::Cow;

use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue};
use opentelemetry_proto::tonic::logs::v1::LogRecord;
use serde::{Deserialize, Serialize, Serializer};

use super::resends::RecordMark;
use super::resource::{OtlpSender, attribute, text_attribute};
use super::{BodyFault, OtlpBatch, time_of};

pub(super) fn add(
    delivery: &mut OtlpBatch,
    request: &ExportLogsServiceRequest,
    namespace: Option<&str>,
) -> Result<(), BodyFault> {
    for group in &request.resource_logs {
        let records = || group.scope_logs.iter().flat_map(|scope| &scope.log_records);
        let sender = match OtlpSender::of(group.resource.as_ref(), namespace) {
            Ok(sender) => sender,
            Err(problem) => {
                delivery.reject(records().count(), problem);
                continue;
            }
        };
        let mut records: Vec<&LogRecord> = records().collect();
        // An SDK sorts a batch by logger. The records of one scope are in the order of their log, whatever their times.
        if group.scope_logs.len() > 1 {
            records.sort_by_key(|record| time_of(record.time_unix_nano).or(time_of(record.observed_time_unix_nano)));
        }
        records.into_iter().try_for_each(|record| add_record(delivery, &sender, record))?;
    }
    Ok(())
}

fn add_record(delivery: &mut OtlpBatch, sender: &OtlpSender, record: &LogRecord) -> Result<(), BodyFault> {
    let file = ["log.file.path", "log.file.name"].into_iter().find_map(|key| text_attribute(&record.attributes, key));
    delivery.begin_record(sender, file.unwrap_or_default())?;
    let (stated, observed) = (time_of(record.time_unix_nano), time_of(record.observed_time_unix_nano));
    let text = text_of(record);
    delivery.is_timed |= stated.or(observed).is_some();
    let start = delivery.parcels.last().map_or(0, |parcel| parcel.text.len());
    // With a time, the line is as a container runtime would have written it. Without, it is as it was in its file.
    let envelope = stated.map(|time| format!("{time} stdout F ")).unwrap_or_default();
    text.lines().try_for_each(|line| delivery.add_line(&envelope, line))?;
    if let Some(parcel) = delivery.parcels.last_mut() {
        parcel.marks.push(RecordMark::new(stated, observed, &text, start..parcel.text.len()));
    }
    Ok(())
}

fn text_of(record: &LogRecord) -> Cow<'_, str> {
    let json = |pairs| serde_json::to_string(&PlainObject(pairs)).unwrap_or_default().into();
    let text = match record.body.as_ref().and_then(|body| body.value.as_ref()) {
        Some(Value::StringValue(text)) => text.into(),
        Some(Value::BytesValue(bytes)) => String::from_utf8_lossy(bytes),
        Some(Value::KvlistValue(list)) => json(&list.values),
        _ => Cow::Borrowed(""),
    };
    if attribute(&record.attributes, "lagline").is_none() {
        return text;
    }
    match kind_of_event(&text) {
        None => json(&record.attributes),
        // A Collector that parses a JSON line copies it to the attributes, where its numbers have become doubles.
        Some(kind) if text_attribute(&record.attributes, "lagline").is_none_or(|copy| copy == kind) => text,
        Some(_) => format!("{text}\n{}", json(&record.attributes)).into(),
    }
}

/// The kind of the native event that a body starts with.
fn kind_of_event(text: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct MarkedObject {
        lagline: String,
    }
    let object = Some(text.trim_start()).filter(|text| text.starts_with('{'))?;
    MarkedObject::deserialize(&mut serde_json::Deserializer::from_str(object)).ok().map(|event| event.lagline)
}

/// Attributes as the JSON object that they stand for.
struct PlainObject<'a>(&'a [KeyValue]);

struct PlainValue<'a>(Option<&'a AnyValue>);

impl Serialize for PlainObject<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().map(|pair| (&pair.key, PlainValue(pair.value.as_ref()))))
    }
}

impl Serialize for PlainValue<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        /// Up to here a double holds every whole number.
        const EXACT: f64 = (1_u64 << 53) as f64;
        match self.0.and_then(|any| any.value.as_ref()) {
            Some(Value::StringValue(text)) => out.serialize_str(text),
            Some(Value::BoolValue(flag)) => out.serialize_bool(*flag),
            Some(Value::IntValue(number)) => out.serialize_i64(*number),
            Some(Value::DoubleValue(number)) if number.fract() == 0.0 && number.abs() <= EXACT => {
                out.serialize_i64(*number as i64)
            }
            Some(Value::DoubleValue(number)) => out.serialize_f64(*number),
            Some(Value::ArrayValue(array)) => out.collect_seq(array.values.iter().map(|item| PlainValue(Some(item)))),
            Some(Value::KvlistValue(list)) => PlainObject(&list.values).serialize(out),
            Some(Value::BytesValue(bytes)) => out.serialize_str(&String::from_utf8_lossy(bytes)),
            Some(Value::StringValueStrindex(_)) | None => out.serialize_none(),
        }
    }
}
