//! What the server says to a Postgres client, until it is sent.

use bytes::BytesMut;
use pgwire::messages::Message;
use pgwire::messages::data::{DataRow, FieldDescription, RowDescription};
use pgwire::messages::response::ErrorResponse;
use serde_json::Value;

use super::values::ColumnType;
use super::{Failure, FailureKind};

#[derive(Default)]
pub(super) struct WireReplies(pub BytesMut);

/// The format codes of a `Bind`: none for text, one for all values, or one for each.
#[derive(Default)]
pub(super) struct FormatCodes(pub Vec<i16>);

impl FormatCodes {
    pub fn is_binary(&self, index: usize) -> bool {
        self.0.get(if self.0.len() == 1 { 0 } else { index }) == Some(&1)
    }
}

impl WireReplies {
    pub fn say(&mut self, message: impl Message) -> Result<(), Failure> {
        message.encode(&mut self.0).map_err(|error| Failure(FailureKind::Limit, error.to_string()))
    }

    pub fn columns(&mut self, names: &[String], types: &[ColumnType], formats: &FormatCodes) -> Result<(), Failure> {
        let describe = |(column, (name, kind)): (usize, (&String, &ColumnType))| {
            let (oid, size) = kind.oid_and_size();
            FieldDescription::new(name.clone(), 0, 0, oid, size, -1, formats.is_binary(column).into())
        };
        self.say(RowDescription::new(names.iter().zip(types).enumerate().map(describe).collect()))
    }

    pub fn row(&mut self, row: &[Value], types: &[ColumnType], formats: &FormatCodes) -> Result<(), Failure> {
        let mut data = BytesMut::new();
        for (column, (cell, kind)) in row.iter().zip(types).enumerate() {
            kind.put(cell, formats.is_binary(column), &mut data);
        }
        // SQLite allows 2,000 columns.
        self.say(DataRow::new(data, row.len() as i16))
    }

    pub fn error(&mut self, Failure(cause, message): &Failure) {
        // pgjdbc knows by this name that it should prepare the statement again.
        let routine = (*cause == FailureKind::Retyped).then_some((b'R', "RevalidateCachedQuery"));
        self.complain("ERROR", sql_state(*cause), message, routine);
    }

    pub fn fatal(&mut self, message: &str) {
        self.complain("FATAL", "08004", message, None);
    }

    fn complain(&mut self, severity: &str, code: &str, message: &str, more: Option<(u8, &str)>) {
        let message = lagline_systems::util::terminal::plain(&message[..message.floor_char_boundary(2000)]);
        let fields = [(b'S', severity), (b'V', severity), (b'C', code), (b'M', &message)].into_iter().chain(more);
        // Only a message that is too long fails.
        let _ = self.say(ErrorResponse::new(fields.map(|(field, text)| (field, text.to_owned())).collect()));
    }
}

fn sql_state(cause: FailureKind) -> &'static str {
    match cause {
        FailureKind::Invalid => "42000",
        FailureKind::Forbidden => "42501",
        FailureKind::Deadline => "57014",
        FailureKind::Limit => "54000",
        FailureKind::Retyped => "0A000",
        FailureKind::Disabled | FailureKind::Busy => "57P03",
    }
}
