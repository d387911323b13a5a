//! The exception that a plugin last printed. It becomes an error only if Meltano then says that the plugin failed.

use serde::{Deserialize, Serialize};

use crate::types::error::{ErrorClass, ReportedError, Side};
use crate::types::labelled::MAX_LABEL_BYTES;
use crate::types::name::shortened;

const MAX_TEXT_BYTES: usize = 1024;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PluginFault {
    /// The exception's type.
    code: Option<String>,
    class: Option<ErrorClass>,
    stream: Option<String>,
    #[serde(skip)]
    text: Option<String>,
    /// The next line without an indent names an exception.
    in_traceback: bool,
    /// The next traceback is only a consequence of the last.
    is_cause: bool,
}

impl PluginFault {
    /// Follows the tracebacks that Python prints. Of a chain of causes it keeps the first, which is the driver's.
    pub fn read(&mut self, line: &str) {
        if line.starts_with("Traceback (most recent call last)") {
            self.in_traceback = !std::mem::take(&mut self.is_cause);
        } else if line.starts_with("The above exception was the direct cause") {
            self.is_cause = self.code.is_some();
        } else if let Some(stream) = line.strip_prefix("An unhandled error occurred while syncing '") {
            self.note_stream(stream.split('\'').next());
        } else if self.in_traceback && !line.starts_with(' ') {
            let (kind, text) = line.split_once(": ").unwrap_or((line, ""));
            self.in_traceback = !self.raise(kind, text);
        }
    }

    /// Returns whether `kind` looks like the name of a type. It becomes a label, so nothing else may.
    pub fn raise(&mut self, kind: &str, text: &str) -> bool {
        let Some(name) = type_name(kind) else { return false };
        self.note_text(text);
        self.class = Some(class_of_type(name).or(self.class).unwrap_or_default());
        self.code = Some(name.to_owned());
        true
    }

    /// An error that was logged counts only if it says what kind it is. SQLAlchemy puts the driver's type first.
    pub fn note_logged(&mut self, message: &str) {
        let typed = message.strip_prefix('(').and_then(|rest| rest.split_once(") "));
        let is_raised = typed.is_some_and(|(kind, text)| kind.contains('.') && self.raise(kind, text));
        if !is_raised && ErrorClass::of_text(message.as_bytes()) != ErrorClass::Unknown {
            self.note_text(message);
        }
    }

    pub fn note_text(&mut self, text: &str) {
        self.class = Some(ErrorClass::of_text(text.as_bytes()));
        self.text = Some(text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned()).filter(|text| !text.is_empty());
    }

    pub fn is_noted(&self) -> bool {
        self.class.is_some()
    }

    /// Whether `line` ends a traceback with the very text that was noted last: `TYPE: TEXT`, or `TYPE` if it was empty.
    pub fn is_raised_in(&self, line: &str) -> bool {
        let line = line.trim_end();
        let before = match &self.text {
            Some(text) => line.strip_suffix(text.as_str()).and_then(|before| before.strip_suffix(": ")),
            None => Some(line).filter(|line| self.is_noted() && line.ends_with("Error")),
        };
        before.and_then(|before| before.rsplit(' ').next()).and_then(type_name).is_some()
    }

    /// Whether it may be that of a pipe whose other end has gone. One of asyncio's errors for that has no text.
    pub fn may_be_of_pipe(&self) -> bool {
        self.text.as_ref().is_none_or(|text| text.contains("Broken pipe") || text.starts_with("Connection lost"))
    }

    /// A parent stream fails after its child, so the first is kept.
    pub fn note_stream(&mut self, stream: Option<&str>) {
        self.stream = self.stream.take().or(stream.map(|stream| shortened(stream).into_owned()));
    }

    pub fn was_raised(&self) -> bool {
        self.code.is_some()
    }

    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    /// `code` stands in for the type, if no exception was printed.
    pub fn into_error(self, side: Side, code: &'static str) -> ReportedError<'static> {
        ReportedError {
            side: Some(side),
            class: self.class.unwrap_or(ErrorClass::Crashed),
            subject: self.stream.map(Into::into),
            text: self.text.map(Into::into),
            ..ReportedError::new(self.code.unwrap_or_else(|| code.to_owned()))
        }
    }
}

/// Without its module.
fn type_name(kind: &str) -> Option<&str> {
    let name = kind.rsplit('.').next()?;
    let is_type = kind.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._".contains(&byte))
        && name.len() <= MAX_LABEL_BYTES
        && name.trim_start_matches('_').starts_with(|first: char| first.is_ascii_uppercase());
    is_type.then_some(name)
}

/// Reads a name such as `ConnectionRefusedError` as words.
fn class_of_type(name: &str) -> Option<ErrorClass> {
    if name.contains("Config") {
        return Some(ErrorClass::Config);
    }
    let spaced = |byte: u8| byte.is_ascii_uppercase().then_some(b' ').into_iter().chain([byte]);
    let words: Vec<u8> = name.bytes().flat_map(spaced).collect();
    Some(ErrorClass::of_text(&words)).filter(|class| *class != ErrorClass::Unknown)
}
