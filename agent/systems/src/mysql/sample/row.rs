//! One row of a reply, whichever server gave it.

use std::collections::BTreeMap;

use anyhow::Context;
use lagline_core::ErrorClass;

use crate::polling::PollError;

/// By the names of its columns, in small letters and in MySQL's present words. A NULL is left out.
#[derive(Debug, Default)]
pub struct Row(BTreeMap<String, String>);

impl Row {
    /// It is empty for a NULL, and for a column that this server does not have.
    pub fn text(&self, column: &str) -> &str {
        self.0.get(column).map_or("", String::as_str)
    }

    /// Adds the columns of `other`, in place of any with the same names.
    pub fn overlay(&mut self, other: Row) {
        self.0.extend(other.0);
    }

    pub fn number(&self, column: &str) -> Option<u64> {
        self.text(column).parse().ok()
    }

    pub fn parsed<T>(&self, column: &str, parse: fn(&str) -> Option<T>) -> anyhow::Result<T> {
        let unknown =
            || PollError::new(ErrorClass::Config, format!("its {column} has a form that lagline does not know"));
        parse(self.text(column)).with_context(unknown)
    }
}

impl<Name: AsRef<str>> FromIterator<(Name, String)> for Row {
    fn from_iter<Cells: IntoIterator<Item = (Name, String)>>(cells: Cells) -> Row {
        let modern = |name: &str| name.to_ascii_lowercase().replace("master", "source").replace("slave", "replica");
        Row(cells.into_iter().map(|(name, text)| (modern(name.as_ref()), text)).collect())
    }
}
