//! Reads the highest value of one column at both ends: a heartbeat's, or a watermark's.

use std::time::Duration;

use lagline_core::compare::{Field, Kind, Meaning, parse_timestamp};

use super::config::Heartbeat;
use super::listing::Listed;
use super::pair::Pair;
use super::sample::GaugeSample;
use super::server::{Refusal, Server};
use crate::tables::{Column, Shape, TableName, TableRead};
use crate::util::clock;

/// A time on the day that is this far off, or later, is a mistake, and would hide every true one. A column without a
/// zone can be 14 hours ahead of UTC.
const FUTURE: Duration = Duration::from_hours(15 + 24);

pub struct Gauge {
    source: Dial,
    destination: Dial,
}

struct Dial {
    read: TableRead,
    column: Column,
}

impl Gauge {
    pub async fn of_heartbeat(pair: &Pair, Heartbeat { table, column }: &Heartbeat) -> Result<Gauge, Refusal> {
        let (all, at_destination) = pair.names().await?;
        let source = pair.heartbeat_table(table, &all)?;
        Gauge::new(pair, source, &pair.destination_of(source, &at_destination), column).await
    }

    pub async fn of_watermark(pair: &Pair, table: &Listed, column: &str) -> Result<Gauge, Refusal> {
        let mut gauge = Gauge::new(pair, &table.source, &table.destination, column).await?;
        table.filter(&mut gauge.source.read, &mut gauge.destination.read);
        Ok(gauge)
    }

    async fn new(pair: &Pair, source: &TableName, destination: &TableName, column: &str) -> Result<Gauge, Refusal> {
        let [own, other] = pair.shapes(source, destination).await?;
        let dial = |server: &Server, table: &TableName, shape: Shape| {
            server.dialect()?;
            let column =
                shape.column(column).ok_or_else(|| server.objection(format!("{table} has no column {column}")))?;
            Ok::<_, Refusal>(Dial { column: column.clone(), read: TableRead::of(shape) })
        };
        Ok(Gauge {
            source: dial(&pair.source, source, own)?,
            destination: dial(&pair.destination, destination, other)?,
        })
    }

    /// Asks for no row, since without an index a sample reads the whole table.
    pub async fn try_out(&self, pair: &Pair) -> Result<(), Refusal> {
        for (Dial { read, column }, server) in [(&self.source, &pair.source), (&self.destination, &pair.destination)] {
            let query = format!("SELECT {} FROM {}{} LIMIT 0", column.select, read.table(), read.where_clause(&[]));
            server.texts::<1>(&query).await?;
        }
        Ok(())
    }

    /// The source is read first, so that a destination which has caught up is never seen behind it.
    pub async fn sample(&self, pair: &Pair) -> Result<GaugeSample, Refusal> {
        let asked_at = clock::now();
        let horizon = asked_at.plus(FUTURE).format("%F");
        // The destination may cut off digits that the source has.
        let digits = if let Kind::Timestamp(digits) = self.destination.column.kind { digits.min(6) } else { 6 };
        let head = self.source.highest(&pair.source, &horizon, digits).await?;
        let arrived = self.destination.highest(&pair.destination, &horizon, digits).await?;
        // Or it may round them up.
        let arrived =
            if digits < 6 && head.is_some_and(|head| arrived == head.checked_add(1)) { head } else { arrived };
        Ok(GaugeSample { head, arrived, asked_at })
    }
}

impl Dial {
    async fn highest(&self, server: &Server, horizon: &str, digits: u8) -> Result<Option<u64>, Refusal> {
        let is_time = matches!(self.column.kind, Kind::Timestamp(_) | Kind::Date);
        let mut text = self.last(server, Some(horizon).filter(|_| is_time)).await?;
        // Only its value shows that a column of text holds times.
        if !is_time && text.as_deref().is_some_and(|text| text.find('-') == Some(4) && text >= horizon) {
            text = self.last(server, Some(horizon)).await?;
        }
        let unordered = || server.objection(format!("{} is neither a number nor a time", self.column.name));
        text.map(|text| rank(&text, digits).ok_or_else(unordered)).transpose()
    }

    async fn last(&self, server: &Server, before: Option<&str>) -> Result<Option<String>, Refusal> {
        let (dialect, Column { name, kind, select, .. }) = (server.dialect()?, &self.column);
        let (name, field) = (dialect.name(name), Field { kind: *kind, meaning: Meaning::Verbatim, null_as: None });
        let filter = self.read.where_clause(&[match before {
            Some(date) => format!("{name} < {}", dialect.literal(&field, date.as_bytes())),
            None => format!("{name} IS NOT NULL"),
        }]);
        let query = format!("SELECT {select} FROM {}{filter} ORDER BY {name} DESC LIMIT 1", self.read.table());
        Ok(server.texts(&query).await?.pop().map(|[text]| text))
    }
}

/// A number that is in the same order as the values.
fn rank(text: &str, digits: u8) -> Option<u64> {
    let whole = text.split_once('.').map_or(text, |(whole, _)| whole);
    let value: i64 = whole.parse().ok().or_else(|| {
        let micros = parse_timestamp(text.as_bytes())?.duration_since(jiff::civil::DateTime::ZERO).as_micros();
        i64::try_from(micros / 10_i128.pow(6 - u32::from(digits))).ok()
    })?;
    Some(value.abs_diff(i64::MIN))
}
