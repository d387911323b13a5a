//! A saved log as a whole. It may be a table or a document, list its newest line first, or overlap another download.

mod document;
mod downloads;
mod quotes;
mod recounts;
mod repeats;
mod returns;
mod table;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use self::downloads::EarlierDownloads;
pub use self::recounts::RepeatCheck;
use self::table::CsvHeader;
use super::decode;
use super::fingerprint::time_of;
use super::source::Source;
use crate::types::problem::Problem;
use crate::types::time::Time;
use crate::types::words::counted;

const MAX_LINES: usize = 5_000_000;
/// So many lines, evenly spread, tell which way a file runs.
const SAMPLES: usize = 512;

/// Something about a file that its reader must be told.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExportNote {
    Reversed,
    RepeatsLeftOut { lines: u64 },
    RepeatsKept,
    RepeatsPossible,
    TooLongToCompare,
    ReadBackwards,
    BrokenJson { line: usize },
    BrokenRow { offset: u64 },
    UnreadableTime { offset: u64 },
}

impl ExportNote {
    pub fn spoils_count(self) -> bool {
        !matches!(self, ExportNote::Reversed | ExportNote::UnreadableTime { .. } | ExportNote::RepeatsLeftOut { .. })
    }
}

impl fmt::Display for ExportNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            ExportNote::Reversed => f.write_str("it lists its newest line first, and was put in order"),
            ExportNote::RepeatsLeftOut { lines } => {
                write!(f, "left out {} that an overlapping download had given already", counted(lines, "line"))
            }
            ExportNote::RepeatsKept => f.write_str(
                "it repeats earlier lines, which may be counted twice; if they are from overlapping downloads, and not \
                 from two workers, remove them with `awk '!seen[$0]++'`",
            ),
            ExportNote::RepeatsPossible => f.write_str(
                "it has lines that an earlier file has too, and they may be counted twice; export times with a \
                 fraction of a second and the name of each process, or download the log in one piece",
            ),
            ExportNote::TooLongToCompare => f.write_str(
                "it may cover a time that was read before, with too many lines to rule out that some are counted \
                 twice; download the log in one piece",
            ),
            ExportNote::BrokenRow { offset } => write!(
                f,
                "the row at byte offset {offset} is cut short, or its quotes or columns are wrong, so counts may be \
                 short; download it again"
            ),
            ExportNote::ReadBackwards => f.write_str(
                "it lists its newest line first, which showed too late to put it in order; reverse it with `tac`",
            ),
            ExportNote::BrokenJson { line } => write!(
                f,
                "the JSON document is cut short or invalid at line {line}, so its records were not read; download it again"
            ),
            ExportNote::UnreadableTime { offset } => write!(
                f,
                "the time in the row at byte offset {offset} cannot be read, so order and ages may be wrong; \
                 export times as 2026-09-14T08:00:00Z"
            ),
        }
    }
}

/// Reads the files of one analysis, and remembers their lines.
pub struct Exports {
    now: Time,
    downloads: EarlierDownloads,
}

/// One file, ready to be read.
pub struct ArrangedFile {
    /// `None` if its bytes are to be read as they are.
    entries: Option<Arc<ExportEntries>>,
    /// The places of the entries that are not to be read, in order.
    left_out: Vec<usize>,
    is_wrapped: bool,
    zone_shift: i64,
    pub notes: Vec<ExportNote>,
}

impl ArrangedFile {
    /// Each line with its newline, and its offset in the file.
    pub fn lines(&self) -> Option<impl Iterator<Item = (&[u8], u64)>> {
        let entries = self.entries.as_ref()?;
        let kept = entries.lines.iter().enumerate().filter(|(place, _)| self.left_out.binary_search(place).is_err());
        Some(kept.map(|(_, (range, offset))| (&entries.text[range.clone()], *offset as u64)))
    }

    /// Tells the source what is known of the lines that it is about to get.
    pub fn prepare(&self, source: &mut Source) {
        source.expect(self.is_wrapped, self.zone_shift);
    }
}

impl Exports {
    /// `now` gives a year to times that have none.
    pub fn new(now: Time) -> Exports {
        Exports { now, downloads: EarlierDownloads::default() }
    }

    /// What a file that starts with `head` is, if that can only be read as a whole.
    pub fn needs_whole(&self, head: &[u8]) -> Option<&'static str> {
        let head = decoded(head);
        if document::is_document(&head, false) {
            return Some("a JSON document");
        }
        let lines: Vec<&[u8]> = lines(&head).map(|(_, line)| line).collect();
        let table = CsvHeader::find(&head).map(|_| "a CSV file");
        table.or_else(|| self.is_backwards(&lines).then_some("a log that lists its newest line first"))
    }

    pub fn arrange(&mut self, file: &[u8]) -> Result<ArrangedFile, Problem> {
        let text = decoded(file);
        let mut entries = ExportEntries::default();
        let (is_wrapped, mut notes) = if document::is_document(&text, true) {
            (true, Vec::from_iter(document::split(&text, &mut entries)))
        } else if let Some(header) = CsvHeader::find(&text) {
            (true, header.split(&text, &mut entries))
        } else {
            entries.push_lines(&text, 0);
            (false, Vec::new())
        };
        if entries.is_full() {
            return Err(Problem::Other("an export may have 5,000,000 lines at most; export a shorter time"));
        }
        let lines = entries.texts();
        let is_repeat = repeats::repeated_lines(&lines, self.now);
        let mut order: Vec<usize> = (0..lines.len()).filter(|line| !is_repeat[*line]).collect();
        let is_backwards = self.is_backwards(&lines);
        if is_backwards {
            notes.push(ExportNote::Reversed);
            reverse(&mut order, &lines, |line| time_of(line, self.now).is_some());
        }
        let is_changed = is_wrapped || is_backwards || order.len() < lines.len();
        if is_changed {
            // A line without a time stays with the one before it.
            let mut time = Time::UNKNOWN;
            let with_time = |line: &usize| {
                time = time_of(lines[*line], self.now).unwrap_or(time);
                (time, *line)
            };
            let mut timed: Vec<(Time, usize)> = order.iter().map(with_time).collect();
            timed.sort_by_key(|(time, _)| *time);
            order = timed.into_iter().map(|(_, line)| line).collect();
        }
        let zone_shift = decode::zone_shift(order.iter().map(|line| lines[*line])).unwrap_or(0);
        let repeated = lines.len() - order.len();
        entries.lines = order.iter().map(|line| entries.lines[*line].clone()).collect();
        let entries = Arc::new(entries);
        let left_out = self.downloads.add(&entries, self.now);
        if repeated + left_out.len() > 0 {
            notes.push(ExportNote::RepeatsLeftOut { lines: (repeated + left_out.len()) as u64 });
        }
        let entries = (is_changed || !left_out.is_empty()).then_some(entries);
        Ok(ArrangedFile { entries, left_out, is_wrapped, zone_shift, notes })
    }

    fn is_backwards(&self, lines: &[&[u8]]) -> bool {
        let mut direction = Direction::default();
        let samples = lines.iter().step_by(lines.len() / SAMPLES + 1);
        samples.filter_map(|line| time_of(line, self.now)).for_each(|time| direction.note(time));
        direction.is_backwards()
    }
}

/// A store that keeps a message of several lines as one record lists those lines in their own order.
fn reverse(order: &mut Vec<usize>, lines: &[&[u8]], has_time: impl Fn(&[u8]) -> bool) {
    let opens_block = |line: usize| {
        let next = lines.get(line + 1).copied().unwrap_or_default();
        lines[line].trim_ascii_end().ends_with(b"{") && next.trim_ascii_start().starts_with(b"\"")
    };
    let mut is_open = false;
    let starts_record = |line: &usize| {
        let is_timed = has_time(lines[*line]);
        is_open = if is_timed { opens_block(*line) } else { is_open };
        (*line, is_timed || !is_open)
    };
    let marked: Vec<(usize, bool)> = order.iter().map(starts_record).collect();
    *order = marked.chunk_by(|_, (_, starts)| !starts).rev().flatten().map(|(line, _)| *line).collect();
}

/// The steps that a file's times have taken.
#[derive(Default)]
struct Direction {
    last: Option<Time>,
    forwards: u64,
    backwards: u64,
}

impl Direction {
    fn note(&mut self, time: Time) {
        let last = self.last.replace(time).unwrap_or(time);
        self.forwards += u64::from(time > last);
        self.backwards += u64::from(time < last);
    }

    fn is_backwards(&self) -> bool {
        self.backwards > 2 * self.forwards
    }
}

/// Watches which way a file runs that is too large to hold, by one line of each chunk.
#[derive(Default)]
pub struct ChunkWatch(Direction);

impl ChunkWatch {
    pub fn look(&mut self, chunk: &[u8], now: Time) {
        let whole = &chunk[..memchr::memrchr(b'\n', chunk).unwrap_or(0)];
        let time = lines(whole).skip(1).take(4).find_map(|(_, line)| time_of(line, now));
        time.into_iter().for_each(|time| self.0.note(time));
    }

    pub fn note(&self) -> Option<ExportNote> {
        self.0.is_backwards().then_some(ExportNote::ReadBackwards)
    }
}

/// The lines that a file has been cut into.
#[derive(Default)]
struct ExportEntries {
    text: Vec<u8>,
    /// Where each is in `text`, and where it was in the file.
    lines: Vec<(Range<usize>, usize)>,
}

impl ExportEntries {
    fn texts(&self) -> Vec<&[u8]> {
        self.lines.iter().map(|(range, _)| &self.text[range.clone()]).collect()
    }

    fn is_full(&self) -> bool {
        self.lines.len() > MAX_LINES
    }

    /// Indented JSON becomes one line.
    fn push(&mut self, entry: &[u8], offset: usize) {
        let start = self.text.len();
        for (index, (_, line)) in lines(entry).enumerate() {
            self.text.extend_from_slice(if index == 0 { line } else { line.trim_ascii_start() });
        }
        self.text.push(b'\n');
        self.lines.push((start..self.text.len(), offset));
    }

    fn push_lines(&mut self, text: &[u8], offset: usize) {
        let room = (MAX_LINES + 1).saturating_sub(self.lines.len());
        lines(text).take(room).for_each(|(start, line)| self.push(line, offset + start));
    }
}

/// Each line that is not blank, with its offset.
fn lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut start = 0;
    let ends = memchr::memchr2_iter(b'\n', b'\r', text).chain([text.len()]);
    let lines = ends.map(move |end| (start, &text[std::mem::replace(&mut start, end + 1)..end]));
    lines.filter(|(_, line)| !line.trim_ascii().is_empty())
}

/// As UTF-8, without a byte order mark.
fn decoded(file: &[u8]) -> Cow<'_, [u8]> {
    match encoding_rs::UTF_8.decode(file).0 {
        Cow::Borrowed(text) => text.trim_start_matches('\u{feff}').as_bytes().into(),
        Cow::Owned(text) => text.trim_start_matches('\u{feff}').as_bytes().to_vec().into(),
    }
}
