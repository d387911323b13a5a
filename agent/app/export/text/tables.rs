//! Tables in aligned columns.

use console::{Alignment, measure_text_width, pad_str, style};
use lagline_core::words::grouped;
use lagline_systems::show::{Table, UNKNOWN};

/// The JSON report has the rest.
const MAX_ROWS: usize = 20;

type Rows = Vec<Vec<String>>;

/// Its first rows, indented.
pub(super) fn excerpt(headings: &[&str], mut rows: Rows) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let more = rows.len().saturating_sub(MAX_ROWS);
    rows.truncate(MAX_ROWS);
    let rest = (more > 0).then(|| format!("and {} more; --json lists them all", grouped(more as u64)));
    lines_with(headings, rows).into_iter().chain(rest).map(|line| format!("  {line}\n")).collect()
}

/// Without the columns that say nothing in any row. The first names the rows, and always stays.
pub(super) fn known_columns(Table { headings, mut rows }: Table) -> (Vec<&'static str>, Rows) {
    let says_nothing = |cell: &String| ["", "-", UNKNOWN].contains(&cell.as_str());
    let is_kept = |column| column == 0 || !rows.iter().filter_map(|row| row.get(column)).all(says_nothing);
    let kept: Vec<usize> = (0..headings.len()).filter(|column| is_kept(*column)).collect();
    for row in &mut rows {
        *row = kept.iter().filter_map(|column| row.get(*column).cloned()).collect();
    }
    (kept.iter().map(|column| headings[*column]).collect(), rows)
}

/// All of its rows.
pub fn lines_of(Table { headings, rows }: Table) -> Vec<String> {
    lines_with(headings, rows)
}

pub(super) fn lines_with(headings: &[&str], rows: Rows) -> Vec<String> {
    let headings: Vec<_> = headings.iter().map(|it| (it.trim_end_matches('>').to_owned(), it.ends_with('>'))).collect();
    aligned(&headings, rows)
}

/// A table's lines. Each heading says whether its column holds figures, which go to the right.
pub fn aligned(headings: &[(String, bool)], mut rows: Vec<Vec<String>>) -> Vec<String> {
    rows.insert(0, headings.iter().map(|(heading, _)| style(heading).dim().to_string()).collect());
    let width =
        |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| measure_text_width(cell)).max();
    let widths: Vec<usize> = (0..headings.len()).map(|column| width(column).unwrap_or(0)).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(headings).zip(&widths).map(|((cell, (_, is_figure)), width)| {
            pad_str(cell, *width, if *is_figure { Alignment::Right } else { Alignment::Left }, None)
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
