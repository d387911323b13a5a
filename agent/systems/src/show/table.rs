//! A table of plain text, which the terminal and the page each draw in their own way.

use lagline_core::Quality;
use lagline_core::words::seconds;

/// Stands in a table for a figure that is not known.
pub const UNKNOWN: &str = "?";

pub struct Table<Cell = String> {
    /// One that ends in `>` heads a column of figures.
    pub headings: &'static [&'static str],
    pub rows: Vec<Vec<Cell>>,
}

pub fn or_unknown<T>(value: Option<T>, show: fn(T) -> String) -> String {
    value.map_or(UNKNOWN.to_owned(), show)
}

pub fn bounded(lag_seconds: f64, quality: Quality) -> String {
    let sign = match quality {
        Quality::UpperBound => "≤ ",
        Quality::LowerBound => "≥ ",
        _ => "",
    };
    format!("{sign}{}", seconds(lag_seconds))
}

pub fn lag_or_unknown(lag_seconds: Option<f64>, quality: Quality) -> String {
    lag_seconds.map_or(UNKNOWN.to_owned(), |lag| bounded(lag, quality))
}
