//! Failures, as a connector's `TRACE` message states them and as the platform lists them after a summary.

use serde::{Deserialize, Serialize};

use crate::json::{Object, Raw};
use crate::types::error::{Cause, ErrorClass, ReportedError, Side};
use crate::types::name::shortened;

/// Most types say less than the texts do.
fn class_of(failure_type: &str, texts: [Option<&str>; 2]) -> ErrorClass {
    let mut classes = texts.into_iter().flatten().map(|text| ErrorClass::of_text(text.as_bytes()));
    match (failure_type, classes.find(|class| *class != ErrorClass::Unknown)) {
        ("heartbeat_timeout" | "destination_timeout", _) => ErrorClass::Timeout,
        ("manual_cancellation", _) => ErrorClass::Killed,
        ("config_error", None) => ErrorClass::Config,
        (_, by_text) => by_text.unwrap_or_default(),
    }
}

pub(super) fn traced<'a>(error: &Object<'a>, side: Side) -> ReportedError<'a> {
    let stated = error.text("failure_type");
    let known = ["config_error", "transient_error"].into_iter().find(|known| stated.as_deref() == Some(known));
    let code = known.unwrap_or("system_error");
    let internal = error.text("internal_message");
    let external = error.text("message");
    let stream = error.object("stream_descriptor").and_then(|stream| super::descriptor(&stream));
    ReportedError {
        side: Some(side),
        class: class_of(code, [internal.as_deref(), external.as_deref()]),
        subject: stream.map(|stream| stream.to_string().into()),
        text: external.or(internal),
        ..ReportedError::new(code)
    }
}

/// One of the platform's failures. It is filled member by member, since a log of text has one on each line.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ListedFailure {
    origin: Option<String>,
    failure_type: Option<String>,
    namespace: Option<String>,
    stream: Option<String>,
    #[serde(skip)]
    internal: Option<String>,
    #[serde(skip)]
    external: Option<String>,
}

impl ListedFailure {
    pub fn of_object(object: &Object<'_>) -> ListedFailure {
        let mut failure = ListedFailure::default();
        let stream = object.object("streamDescriptor").unwrap_or_default();
        for (key, value) in object.members().chain(stream.members()) {
            failure.set(&key.unwrap_or_default(), value);
        }
        failure
    }

    /// `"KEY" : VALUE,`
    pub fn read_line(&mut self, line: &str) {
        if let Some((key, value)) = line.trim().trim_end_matches(',').split_once(':') {
            self.set(key.trim_end().trim_matches('"'), Raw(value.trim_start().as_bytes()));
        }
    }

    fn set(&mut self, key: &str, value: Raw<'_>) {
        let Some(text) = value.text() else { return };
        let is_word = text.len() < 32 && text.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
        match key {
            "failureOrigin" if is_word => self.origin = Some(text.into()),
            "failureType" if is_word => self.failure_type = Some(text.into()),
            "namespace" => self.namespace = Some(shortened(&text).into()),
            "name" => self.stream = Some(shortened(&text).into()),
            "internalMessage" => self.internal = Some(text.into()),
            "externalMessage" => self.external = Some(text.into()),
            _ => {}
        }
    }

    pub fn into_error(self) -> ReportedError<'static> {
        let side = match self.origin.as_deref() {
            Some("source") => Some(Side::Source),
            Some("destination" | "normalization") => Some(Side::Storage),
            Some("unknown") | None => None,
            Some(_) => Some(Side::Process),
        };
        let texts = [self.internal.as_deref(), self.external.as_deref()];
        let subject = self.stream.map(|name| crate::types::name::joined(self.namespace.as_deref(), '.', &name));
        ReportedError {
            side,
            class: class_of(self.failure_type.as_deref().unwrap_or_default(), texts),
            subject: subject.map(Into::into),
            // The external message of a system error only sends the reader to the log.
            text: self.internal.or(self.external).map(Into::into),
            ..ReportedError::new(self.origin.unwrap_or_else(|| "unknown".to_owned()))
        }
    }
}

/// One of the platform's failures, as the JSON of its API gives it.
pub fn airbyte_cause(failure: &[u8]) -> Cause {
    ListedFailure::of_object(&Object::parse(failure).unwrap_or_default()).into_error().into_cause()
}
