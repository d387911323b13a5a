//! CSV with a header. Each row becomes a JSON record, which the general rules then read.

use csv::{ByteRecord, Reader, ReaderBuilder, Trim};
use serde_json::{Map, Value};

use super::{ExportEntries, ExportNote, quotes};
use crate::read::keys::{self, KeyRole, LogLevel};
use crate::read::{decode, stamp};

/// A spreadsheet may have a title or `sep=;` above its header.
const MAX_LINES_ABOVE: usize = 8;
const MAX_FIELD_DEPTH: usize = 4;

pub(super) struct CsvHeader {
    start: usize,
    delimiter: u8,
    names: ByteRecord,
    /// Each column that has a role, the preferred ones first.
    columns: Vec<(KeyRole, usize)>,
    /// Each column that is one of the program's fields, with its path among those.
    field_columns: Vec<(usize, String)>,
}

fn reader(text: &[u8], delimiter: u8) -> Reader<&[u8]> {
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All).from_reader(text)
}

/// Kibana writes a dash where a field has no value.
fn filled(cell: &[u8]) -> Option<String> {
    (!matches!(cell, b"" | b"-")).then(|| String::from_utf8_lossy(cell).into_owned())
}

/// What follows `jsonPayload.` or the like in a column's name, unless that is a message.
fn field_path(name: &str) -> Option<&str> {
    let (parent, path) = name.split_once('.')?;
    let is_field =
        keys::role(parent) == Some(KeyRole::Nested) && !matches!(keys::role(name), Some(KeyRole::Message(_)));
    (is_field && path.split('.').count() <= MAX_FIELD_DEPTH).then_some(path)
}

fn insert_at(fields: &mut Map<String, Value>, path: &str, value: Value) {
    let Some((parent, rest)) = path.split_once('.') else { return drop(fields.insert(path.to_owned(), value)) };
    if let Value::Object(inner) = fields.entry(parent).or_insert_with(|| Map::new().into()) {
        insert_at(inner, rest, value);
    }
}

impl CsvHeader {
    pub fn find(text: &[u8]) -> Option<CsvHeader> {
        let head = &text[..text.len().min(16 << 10)];
        super::lines(head).take(MAX_LINES_ABOVE).find_map(|(start, line)| {
            b",;\t|".iter().find_map(|delimiter| CsvHeader::read(line, start, *delimiter, &text[start + line.len()..]))
        })
    }

    fn read(line: &[u8], start: usize, delimiter: u8, below: &[u8]) -> Option<CsvHeader> {
        let names = reader(line, delimiter).into_byte_records().next()?.ok()?;
        let role = |(index, name): (usize, &[u8])| Some((keys::role(std::str::from_utf8(name).ok()?)?, index));
        let mut columns: Vec<_> = names.iter().enumerate().filter_map(role).collect();
        columns.sort_by_key(|(role, index)| (*role, names[*index].contains(&b'.')));
        let is_name = |name: &[u8]| !name.iter().any(|byte| b"{[:".contains(byte));
        let is_heading =
            |(role, _): &(KeyRole, usize)| matches!(role, KeyRole::Time(_) | KeyRole::Level(_) | KeyRole::Process);
        let has_rows = || {
            let mut rows = reader(&below[..below.len().min(1 << 20)], delimiter).into_byte_records().take(8).flatten();
            rows.any(|row| columns.first().is_some_and(|(_, message)| row.len() > *message))
        };
        // A table of other data may have a `message` too, and a sentence may have that word between commas.
        let is_of_log = matches!(columns.first()?, (KeyRole::Message(_), _))
            && (columns.iter().any(is_heading)
                || names.len() == 1
                    && start == 0
                    && keys::plain(std::str::from_utf8(&names[0]).ok()?)[..] == *b"message")
            && names.iter().all(is_name)
            && has_rows();
        let field =
            |(index, name): (usize, &[u8])| Some((index, field_path(std::str::from_utf8(name).ok()?)?.to_owned()));
        let field_columns = names.iter().enumerate().filter_map(field).collect();
        is_of_log.then_some(CsvHeader { start, delimiter, names, columns, field_columns })
    }

    pub fn split(&self, text: &[u8], entries: &mut ExportEntries) -> Vec<ExportNote> {
        entries.push_lines(&text[..self.start], 0);
        let base = self.start;
        let (mut rows, mut row) = (reader(&text[base..], self.delimiter), ByteRecord::new());
        let (mut broken, mut untimed) = (None, None);
        while rows.read_byte_record(&mut row).unwrap_or(false) && !entries.is_full() {
            let start = base + row.position().map_or(0, |position| position.byte() as usize);
            let raw = &text[start..base + rows.position().byte() as usize];
            let is_sound = quotes::are_sound(raw, self.delimiter);
            let first = super::lines(raw).next().map_or(raw, |(at, line)| &raw[..at + line.len()]);
            let is_open = !is_sound && quotes::is_left_open(first, self.delimiter);
            // A second download that was appended brings its header along.
            if row == self.names || !is_open && row.iter().all(<[u8]>::is_empty) {
                continue;
            }
            let mut times = self.cells(&row, |role| matches!(role, KeyRole::Time(_))).peekable();
            if row.len() > 1 && times.peek().is_some() && times.all(|cell| stamp::of_text(cell.as_bytes()).is_none()) {
                untimed = untimed.or(Some(ExportNote::UnreadableTime { offset: start as u64 }));
            }
            let record = self.record(&row);
            let is_cut =
                record.is_none() && (2..self.names.len()).contains(&row.len()) && start + raw.len() == text.len();
            if is_open || is_cut || (!is_sound || record.is_none()) && decode::may_count(raw) {
                broken = broken.or(Some(ExportNote::BrokenRow { offset: start as u64 }));
            }
            match record {
                Some(record) => entries.push(record.to_string().as_bytes(), start),
                None => entries.push_lines(raw, start),
            }
        }
        broken.into_iter().chain(untimed).collect()
    }

    fn cells(&self, row: &ByteRecord, wanted: fn(KeyRole) -> bool) -> impl Iterator<Item = String> {
        let cells = self.columns.iter().filter(move |(role, _)| wanted(*role)).filter_map(|(_, index)| row.get(*index));
        cells.filter_map(filled)
    }

    /// Each keeps its column's name, by which two downloads show whether they name a process in the same way.
    fn process(&self, row: &ByteRecord) -> Map<String, Value> {
        let columns = self.columns.iter().filter(|(role, _)| *role == KeyRole::Process);
        let named = columns.filter_map(|(_, index)| filled(self.names.get(*index)?).zip(filled(row.get(*index)?)));
        named.filter(|(_, cell)| !cell.starts_with('{')).map(|(name, cell)| (name, cell.into())).collect()
    }

    /// Puts together the fields that have a column each, such as `jsonPayload.flushed.size`.
    fn spread_fields(&self, row: &ByteRecord) -> Option<Map<String, Value>> {
        let mut fields = Map::new();
        for (index, path) in &self.field_columns {
            let Some(cell) = row.get(*index).and_then(filled) else { continue };
            let value = serde_json::from_str(&cell).unwrap_or(Value::String(cell));
            insert_at(&mut fields, path, value);
        }
        Some(fields).filter(|fields| !fields.is_empty())
    }

    /// `None` for a row that does not fit the header.
    fn record(&self, row: &ByteRecord) -> Option<Value> {
        let fits = row.iter().skip(self.names.len()).all(<[u8]>::is_empty) && row.len() > self.columns.first()?.1;
        let cells = |wanted| self.cells(row, wanted);
        let time =
            cells(|role| matches!(role, KeyRole::Time(_))).find(|cell| stamp::of_text(cell.as_bytes()).is_some());
        let fields = cells(|role| role == KeyRole::Nested).find_map(|cell| serde_json::from_str(&cell).ok());
        let fields: Option<Map<_, _>> = fields.or_else(|| self.spread_fields(row));
        fits.then(|| {
            serde_json::json!({
                "line": cells(|role| matches!(role, KeyRole::Message(_))).next(),
                "timestamp": time,
                "level": cells(|role| matches!(role, KeyRole::Level(_))).find(|cell| LogLevel::read(cell.as_bytes()).is_some()),
                "labels": self.process(row),
                "fields": fields,
            })
        })
    }
}
