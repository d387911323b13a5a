//! How each engine wants names and values to be written.

use lagline_core::compare::{Field, Kind, Meaning};

use super::shape::TableName;
use crate::net::postgres::identifier;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Postgres,
    MySql,
    Sqlite,
    ClickHouse,
}

impl Dialect {
    pub fn name(self, name: &str) -> String {
        match self {
            Dialect::Postgres => identifier(name),
            // SQLite takes a name in double quotes for text, if no column has it.
            Dialect::MySql | Dialect::Sqlite => format!("`{}`", name.replace('`', "``")),
            Dialect::ClickHouse => format!("`{}`", name.replace('\\', r"\\").replace('`', r"\`")),
        }
    }

    pub fn table(self, TableName { schema, name }: &TableName) -> String {
        if schema.is_empty() { self.name(name) } else { format!("{}.{}", self.name(schema), self.name(name)) }
    }

    /// Text that the engine could not hold becomes NULL, which equals nothing.
    pub fn text(self, value: impl AsRef<[u8]>) -> String {
        let bytes = value.as_ref();
        match (self, std::str::from_utf8(bytes)) {
            (Dialect::Postgres, Ok(text)) if !text.contains('\0') => {
                format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''"))
            }
            (Dialect::MySql, Ok(_)) => format!("_utf8mb4 X'{}'", hex::encode(bytes)),
            (Dialect::Postgres | Dialect::MySql, _) => "NULL".to_owned(),
            (Dialect::Sqlite, Ok(text)) if !text.contains('\0') => format!("'{}'", text.replace('\'', "''")),
            (Dialect::Sqlite, _) => format!("CAST(X'{}' AS TEXT)", hex::encode(bytes)),
            (Dialect::ClickHouse, _) => format!("'{}'", bytes.escape_ascii()),
        }
    }

    /// A value in its one spelling, for a column at this end.
    pub fn literal(self, field: &Field, value: &[u8]) -> String {
        let digits = std::str::from_utf8(value).ok().filter(|text| {
            text.parse::<f64>().is_ok() && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'.'))
        });
        match (field.kind, self, digits) {
            (Kind::Bool, Dialect::Postgres, _) | (Kind::Decimal, Dialect::ClickHouse, _) => self.text(value),
            (Kind::Bool | Kind::Integer | Kind::Decimal, _, Some(digits)) => digits.to_owned(),
            // It would read bare text in the column's own zone.
            (Kind::Timestamp(digits), Dialect::ClickHouse, _) => {
                format!("toDateTime64({}, {digits}, 'UTC')", self.text(value))
            }
            (kind, ..) if kind.is_binary() => self.bytes(&binary(field, value)),
            _ => self.text(value),
        }
    }

    pub fn bytes(self, bytes: &[u8]) -> String {
        match self {
            Dialect::Postgres => format!(r"E'\\x{}'", hex::encode(bytes)),
            Dialect::MySql | Dialect::Sqlite => format!("X'{}'", hex::encode(bytes)),
            Dialect::ClickHouse => self.text(bytes),
        }
    }
}

/// A value as a binary column holds it.
fn binary(field: &Field, value: &[u8]) -> Vec<u8> {
    let uuid = uuid::Uuid::try_parse_ascii(value).ok().filter(|_| field.meaning == Meaning::Uuid);
    let is_packed = !matches!(field.kind, Kind::Fixed(width) if width != 16);
    let mut bytes = uuid.filter(|_| is_packed).map_or_else(|| value.to_vec(), |uuid| uuid.as_bytes().to_vec());
    if let Kind::Fixed(width) = field.kind {
        bytes.resize(width.max(bytes.len()), 0);
    }
    bytes
}
