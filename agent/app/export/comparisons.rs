//! Comparisons of rows for a person: on the page, in `status` and in `verify` alike.

use lagline_core::Time;
use lagline_core::view::{Comparison, PipelineView, RowVerdict};
use lagline_core::words::{counted, duration, grouped};
use lagline_systems::show::{Table, UNKNOWN, or_unknown};
use lagline_systems::util::terminal::{plain, shell_word};

const MOST_TROUBLES: usize = 5;
const MOST_COLUMNS: usize = 3;

/// With `now`, it also says how old each is.
pub fn table(comparisons: &[Comparison], now: Option<Time>) -> Table {
    let row = |it: &Comparison| {
        let figure = |count: Option<u64>| {
            format!("{}{}", if count.is_some() && !it.complete { "≥ " } else { "" }, or_unknown(count, grouped))
        };
        let age = now.map(|now| it.as_of.map_or(UNKNOWN.to_owned(), |began| duration(now.elapsed(began))));
        let counts = [it.rows, it.missing, it.extra, it.changed, it.overdue].map(figure);
        [plain(&it.table).into_owned(), it.verdict.to_string()]
            .into_iter()
            .chain(counts)
            .chain(age)
            .chain([note(it)])
            .collect()
    };
    let headings: &[&str] = match now {
        Some(_) => &["Compared table", "Verdict", "Rows>", "Missing>", "Extra>", "Changed>", "Overdue>", "Age>", ""],
        None => &["Table", "Verdict", "Rows>", "Missing>", "Extra>", "Changed>", "Overdue>", ""],
    };
    Table { headings, rows: comparisons.iter().map(row).collect() }
}

/// What the figures do not say.
fn note(table: &Comparison) -> String {
    let mut columns: Vec<_> = table.columns.iter().collect();
    columns.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let named = columns.iter().take(MOST_COLUMNS).map(|(name, count)| match table.columns_everywhere.contains(name) {
        true => format!("{name} in nearly every row"),
        false => format!("{name} in {}", counted(**count, "row")),
    });
    let more = columns
        .len()
        .checked_sub(MOST_COLUMNS)
        .filter(|more| *more > 0)
        .map(|more| counted(more as u64, "more column"));
    let note = if table.verdict == RowVerdict::Unknown {
        table.reason.clone()
    } else {
        named.chain(more).collect::<Vec<_>>().join(", ")
    };
    plain(&note).into_owned()
}

/// A sentence for each of the worst tables.
pub fn troubles(view: &PipelineView) -> Vec<String> {
    let troubled: Vec<_> = view.comparisons.iter().filter(|table| table.verdict.is_trouble()).collect();
    let sentence = |table: &&Comparison| {
        let since = table.since.map(|since| since.format(" (first seen at %F %T UTC)")).unwrap_or_default();
        format!("{}{since}.", plain(&table.summary()))
    };
    let more = troubled.len().saturating_sub(MOST_TROUBLES) as u64;
    let rest = (more > 0).then(|| format!("So it is with {}.", counted(more, "more table")));
    troubled.iter().take(MOST_TROUBLES).map(sentence).chain(rest).collect()
}

pub fn listing_keys(view: &PipelineView) -> String {
    format!("lagline verify --config FILE --pipeline {} --show-keys", shell_word(&view.full_name()))
}
