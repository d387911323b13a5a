//! Values as the Postgres protocol has them. SQLite types values and not columns, so the values decide.

use std::time::SystemTime;

use bytes::{Buf, BufMut, BytesMut};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio_postgres::types::{FromSql, Type};

use super::StatementResult;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ColumnType {
    Integer,
    Real,
    Text,
}

impl ColumnType {
    /// By the name of an SQLite type.
    pub(super) fn declared(name: &str) -> Option<ColumnType> {
        match name {
            "INT" | "INTEGER" => Some(ColumnType::Integer),
            "REAL" => Some(ColumnType::Real),
            "TEXT" => Some(ColumnType::Text),
            _ => None,
        }
    }

    /// For each column, the type of its values, or else its declared one, or else the one that it had `before`.
    pub(super) fn of_columns(answer: &StatementResult, before: &[ColumnType]) -> Vec<ColumnType> {
        let of_column = |column: usize| {
            let known = answer.rows.iter().map(|row| &row[column]).filter(|cell| !cell.is_null());
            match known.clone().next() {
                Some(_) if known.clone().all(Value::is_i64) => Some(ColumnType::Integer),
                Some(_) if known.clone().all(Value::is_number) => Some(ColumnType::Real),
                Some(_) => None,
                None => answer.declared.get(column).copied().flatten().or(before.get(column).copied()),
            }
        };
        (0..answer.columns.len()).map(|column| of_column(column).unwrap_or(ColumnType::Text)).collect()
    }

    pub(super) fn oid_and_size(self) -> (u32, i16) {
        match self {
            ColumnType::Integer => (Type::INT8.oid(), 8),
            ColumnType::Real => (Type::FLOAT8.oid(), 8),
            ColumnType::Text => (Type::TEXT.oid(), -1),
        }
    }

    pub(super) fn holds(self, cell: &Value) -> bool {
        match self {
            ColumnType::Integer => cell.is_null() || cell.is_i64(),
            ColumnType::Real => cell.is_null() || cell.is_number(),
            ColumnType::Text => true,
        }
    }

    /// Writes a cell that it holds, after its length.
    pub(super) fn put(self, cell: &Value, is_binary: bool, out: &mut BytesMut) {
        let mut put = |bytes: &[u8]| {
            out.put_u32(bytes.len() as u32);
            out.put_slice(bytes);
        };
        match (cell, self) {
            (Value::Null, _) => out.put_i32(-1),
            (Value::String(text), _) => put(text.as_bytes()),
            (_, ColumnType::Integer) if is_binary => put(&cell.as_i64().unwrap_or_default().to_be_bytes()),
            (_, ColumnType::Real) if is_binary => put(&cell.as_f64().unwrap_or_default().to_be_bytes()),
            _ => put(cell.to_string().as_bytes()),
        }
    }
}

/// The type in a cast such as `$1::int8`.
pub(super) fn type_named(name: &str) -> Option<Type> {
    Some(match name.to_ascii_lowercase().as_str() {
        "bool" | "boolean" => Type::BOOL,
        "int2" | "smallint" => Type::INT2,
        "int4" | "int" | "integer" => Type::INT4,
        "int8" | "bigint" => Type::INT8,
        "float4" | "real" => Type::FLOAT4,
        "float8" | "float" => Type::FLOAT8,
        "numeric" => Type::NUMERIC,
        "text" | "varchar" => Type::TEXT,
        "timestamptz" => Type::TIMESTAMPTZ,
        _ => return None,
    })
}

/// A value that stands in for a parameter while the types of a statement's columns are looked for.
pub(super) fn sample(kind: &Type) -> Value {
    match *kind {
        Type::BOOL | Type::INT2 | Type::INT4 | Type::INT8 => 1.into(),
        Type::FLOAT4 | Type::FLOAT8 | Type::NUMERIC => 1.0.into(),
        _ => "".into(),
    }
}

/// A parameter's value, or why it has none. Booleans and times become what the relations have for them.
pub(super) fn parameter(kind: &Type, bytes: &[u8], is_binary: bool) -> Result<Value, String> {
    let value = match *kind {
        Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::NAME => std::str::from_utf8(bytes).ok().map(Value::from),
        // JDBC gives a time no type, and SQLite could neither read its offset nor compare it with one of ours.
        Type::UNKNOWN => std::str::from_utf8(bytes).ok().map(|text| {
            let is_time = text.as_bytes().get(10) == Some(&b' ');
            text.parse::<jiff::Timestamp>().ok().filter(|_| is_time).map_or(text.into(), |time| time.to_string().into())
        }),
        Type::BOOL | Type::INT2 | Type::INT4 | Type::INT8 | Type::FLOAT4 | Type::FLOAT8 => {
            from_either(kind, bytes, is_binary)
        }
        Type::NUMERIC | Type::TIMESTAMP | Type::TIMESTAMPTZ => from_either(kind, bytes, is_binary),
        _ => return Err(format!("has the type {kind}; give a number, a boolean, a time or text")),
    };
    value.ok_or_else(|| format!("is not a valid {kind}"))
}

fn from_either(kind: &Type, bytes: &[u8], is_binary: bool) -> Option<Value> {
    if is_binary { from_binary(kind, bytes) } else { from_text(kind, std::str::from_utf8(bytes).ok()?.trim()) }
}

fn from_text(kind: &Type, text: &str) -> Option<Value> {
    match *kind {
        Type::BOOL => match text.to_ascii_lowercase().as_str() {
            "t" | "true" | "y" | "yes" | "on" | "1" => Some(1.into()),
            "f" | "false" | "n" | "no" | "off" | "0" => Some(0.into()),
            _ => None,
        },
        Type::FLOAT4 | Type::FLOAT8 => finite(text.parse().ok()?),
        Type::NUMERIC => text.parse::<i64>().map(Value::from).ok().or_else(|| finite(text.parse().ok()?)),
        Type::TIMESTAMP | Type::TIMESTAMPTZ => {
            let time = text.parse::<jiff::Timestamp>().or_else(|_| format!("{text}Z").parse());
            Some(time.ok()?.to_string().into())
        }
        _ => text.parse::<i64>().ok().map(Value::from),
    }
}

fn from_binary(kind: &Type, bytes: &[u8]) -> Option<Value> {
    match *kind {
        Type::BOOL => Some(i64::from(bool::from_sql(kind, bytes).ok()?).into()),
        Type::INT2 => Some(i16::from_sql(kind, bytes).ok()?.into()),
        Type::INT4 => Some(i32::from_sql(kind, bytes).ok()?.into()),
        Type::INT8 => Some(i64::from_sql(kind, bytes).ok()?.into()),
        Type::FLOAT4 => finite(f32::from_sql(kind, bytes).ok()?.into()),
        Type::FLOAT8 => finite(f64::from_sql(kind, bytes).ok()?),
        Type::NUMERIC => numeric(bytes),
        _ => Some(jiff::Timestamp::try_from(SystemTime::from_sql(kind, bytes).ok()?).ok()?.to_string().into()),
    }
}

fn finite(number: f64) -> Option<Value> {
    number.is_finite().then(|| number.into())
}

/// Digits to the base 10,000, after their number, the power of the first, a sign and a scale.
fn numeric(mut bytes: &[u8]) -> Option<Value> {
    let (count, weight) = (bytes.try_get_i16().ok()?, bytes.try_get_i16().ok()?);
    let (sign, _scale) = (bytes.try_get_u16().ok()?, bytes.try_get_u16().ok()?);
    let sign = [(0, ""), (0x4000, "-")].into_iter().find(|(code, _)| *code == sign)?.1;
    let digits: Option<String> = (0..count).map(|_| Some(format!("{:04}", bytes.try_get_u16().ok()?))).collect();
    let (digits, power) = (format!("{sign}0{}", digits?), (i32::from(weight) + 1 - i32::from(count)) * 4);
    let whole = || digits.parse::<i64>().ok()?.checked_mul(10_i64.checked_pow(power.try_into().ok()?)?);
    whole().map(Value::from).or_else(|| finite(format!("{digits}e{power}").parse().ok()?))
}
