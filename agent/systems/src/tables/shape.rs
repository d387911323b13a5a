//! What a table is like, and how it is read.

use std::fmt;

use lagline_core::compare::{Field, Kind, RowReader, Wanted};

use crate::util::scalar::Glob;

/// SQLite has no schemas, so there it is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TableName {
    pub schema: String,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shape {
    /// Its quoted name, or whatever else its store finds it by.
    pub from: String,
    pub columns: Vec<Column>,
    /// Its primary key, or else a unique one that cannot be NULL.
    pub key: Vec<String>,
    /// An expression that the engine changes at each write of a row.
    pub version: Option<String>,
    /// A column that the engine sets to the time of each change.
    pub stamp: Option<String>,
    /// Other tables inherit from it, and a plain query shows their rows too.
    pub has_heirs: bool,
    /// It records which rows there are, and not their values.
    pub has_only_keys: bool,
    /// It can say whether it has a key, but not which keys it has.
    pub hides_keys: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
    /// The expression that gives its value without loss.
    pub select: String,
    /// Columns whose values are in the same order have the same word here. One without cannot be a key.
    pub order: Option<String>,
    pub is_nullable: bool,
    /// A condition for values that are not of its type, in an engine that allows such.
    pub misfit: Option<String>,
    /// What it stores in place of NULL.
    pub null_as: Option<&'static str>,
}

/// One end's part of a table's comparison.
#[derive(Clone, Debug, Default)]
pub struct TableRead {
    pub shape: Shape,
    pub key: Vec<Column>,
    pub key_fields: Vec<Field>,
    pub values: Vec<String>,
    pub value_fields: Vec<Field>,
    pub version: Option<String>,
    /// Conditions in the engine's own SQL.
    pub filters: Vec<String>,
    pub leaves_out_heirs: bool,
}

impl TableName {
    pub fn new(schema: &str, name: &str) -> TableName {
        TableName { schema: schema.to_owned(), name: name.to_owned() }
    }

    /// With its schema or without.
    pub fn matches(&self, glob: &Glob) -> bool {
        glob.matches(&self.name) || glob.matches(&self.to_string())
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.schema, if self.schema.is_empty() { "" } else { "." }, self.name)
    }
}

impl Shape {
    /// Loaders often change the case of names.
    pub fn column(&self, name: &str) -> Option<&Column> {
        let exact = self.columns.iter().find(|column| column.name == name);
        exact.or_else(|| self.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name)))
    }
}

impl Column {
    /// The order of text that is compared byte by byte.
    pub const BY_BYTES: &str = "bytes";

    /// `collation` names its order, unless its kind has only one.
    pub fn new(name: &str, kind: Kind, select: String, collation: &str) -> Column {
        let order = match kind {
            Kind::Bool | Kind::Integer | Kind::Decimal => Some("number"),
            Kind::Date | Kind::Timestamp(_) | Kind::Time(_) => Some("time"),
            Kind::Bytes | Kind::Hex | Kind::Fixed(_) => Some(Column::BY_BYTES),
            Kind::Text | Kind::Char | Kind::Uuid => Some(collation),
            Kind::Float { .. } | Kind::Json { .. } => None,
        };
        let (name, order) = (name.to_owned(), order.map(str::to_owned));
        Column { name, kind, select, order, is_nullable: false, misfit: None, null_as: None }
    }
}

impl TableRead {
    /// With no columns yet.
    pub fn of(shape: Shape) -> TableRead {
        TableRead { shape, ..TableRead::default() }
    }

    /// What follows `FROM`.
    pub fn table(&self) -> String {
        format!("{}{}", if self.leaves_out_heirs { "ONLY " } else { "" }, self.shape.from)
    }

    /// Its own filters and these. A line ends after each, since a filter may end in a comment.
    pub fn where_clause(&self, more: &[String]) -> String {
        let each: Vec<String> = self.filters.iter().chain(more).map(|condition| format!("({condition}\n)")).collect();
        if each.is_empty() { String::new() } else { format!(" WHERE {}", each.join(" AND ")) }
    }

    pub fn reader(&self, wanted: Wanted) -> RowReader<'_> {
        let values = if wanted == Wanted::Keys { &[] } else { &self.value_fields[..] };
        RowReader::new(&self.key_fields, values, wanted == Wanted::Columns)
    }
}
