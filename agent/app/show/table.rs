//! A table of plain text, which the terminal and the page each draw in their own way.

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
