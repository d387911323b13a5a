//! The rows that differ, for `--show-keys`. They wait in a file with no name, since there can be any number of them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek};

use anyhow::Context;
use lagline_core::compare::{Comparison, Fault};
use lagline_systems::comparisons::About;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// After a write has failed, it holds that error.
pub struct KeySpool(io::Result<BufWriter<File>>);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DifferingRow {
    pub table: String,
    pub kind: String,
    /// Otherwise it is proven.
    pub overdue: bool,
    pub key: Map<String, Value>,
    pub columns: Vec<String>,
}

impl KeySpool {
    pub fn new() -> anyhow::Result<KeySpool> {
        Ok(KeySpool(Ok(BufWriter::new(tempfile::tempfile().context("cannot make a temporary file for the keys")?))))
    }

    pub fn add(&mut self, about: About<'_>, fault: &Fault<'_>) {
        let row = DifferingRow {
            table: about.table.to_owned(),
            kind: fault.flaw.to_string(),
            overdue: !fault.is_proven,
            key: about.show_key(fault.key).into_iter().map(|(column, value)| (column, value.into())).collect(),
            columns: fault.columns.iter().map(|&column| column.to_owned()).collect(),
        };
        if let Ok(Err(error)) = self.0.as_mut().map(|file| serde_json::to_writer(file, &row)) {
            self.0 = Err(error.into());
        }
    }

    /// A column that differs everywhere is reported once, so the rows that differ only in that are left out.
    pub fn replay(
        self,
        comparisons: &BTreeMap<String, Comparison>,
        mut show: impl FnMut(DifferingRow) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut file =
            self.0.and_then(|file| Ok(file.into_inner()?)).context("cannot keep the keys in a temporary file")?;
        file.rewind()?;
        for row in serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter() {
            let row: DifferingRow = row?;
            let everywhere = comparisons.get(&row.table).map_or(&[][..], |table| &table.columns_everywhere);
            if row.columns.is_empty() || !row.columns.iter().all(|column| everywhere.contains(column)) {
                show(row)?;
            }
        }
        Ok(())
    }
}
