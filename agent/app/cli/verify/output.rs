//! What `verify` prints.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use console::{Style, style};
use lagline_core::compare::{Comparison, RowVerdict};
use lagline_core::words::{counted, duration};
use lagline_systems::util::terminal::plain;
use serde::Serialize;

use super::Outcome;
use super::keys::DifferingRow;
use crate::export::{comparisons, text};

const MOST_NAMES: usize = 5;

#[derive(Serialize)]
struct OfPipeline<'a, T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pipeline: Option<&'a str>,
    #[serde(flatten)]
    item: T,
}

/// The keys are written one by one, so that they are never all in memory.
pub fn json(outcomes: Vec<Outcome>) -> anyhow::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let mut all = Vec::new();
    for outcome in &outcomes {
        all.extend(
            worst_first(outcome).into_iter().map(|item| OfPipeline { pipeline: outcome.pipeline.as_deref(), item }),
        );
    }
    let errors: Vec<String> = outcomes.iter().filter_map(error).collect();
    errors.iter().for_each(|error| tracing::error!("{error}"));
    let uncarried: Vec<&String> = outcomes.iter().flat_map(|outcome| &outcome.uncarried).collect();
    write!(out, "{{\"comparisons\": {}", serde_json::to_string_pretty(&all)?)?;
    write!(
        out,
        ",\n\"left_out\": {},\n\"errors\": {}",
        serde_json::to_string(&uncarried)?,
        serde_json::to_string(&errors)?
    )?;
    if outcomes.iter().any(|outcome| outcome.keys.is_some()) {
        let mut separator = "";
        write!(out, ",\n\"keys\": [")?;
        for Outcome { pipeline, comparisons, keys, .. } in outcomes {
            let show = |item| {
                let row = serde_json::to_string(&OfPipeline { pipeline: pipeline.as_deref(), item })?;
                Ok(write!(out, "{}\n  {row}", std::mem::replace(&mut separator, ","))?)
            };
            keys.map(|keys| keys.replay(&comparisons, show)).transpose()?;
        }
        write!(out, "\n]")?;
    }
    writeln!(out, "}}")?;
    Ok(out.flush()?)
}

pub fn text(outcomes: Vec<Outcome>, took: Duration) -> anyhow::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let summary = summary(&outcomes, took);
    for outcome in outcomes {
        if let Some(error) = error(&outcome) {
            tracing::error!("{error}");
            continue;
        }
        if let Some(pipeline) = &outcome.pipeline {
            writeln!(out, "{}", style(plain(pipeline)).bold().underlined())?;
        }
        let tables = worst_first(&outcome);
        let mut table = comparisons::table(&tables, None);
        for (cells, Comparison { verdict, .. }) in table.rows.iter_mut().zip(&tables) {
            cells.get_mut(1).into_iter().for_each(|cell| *cell = verdict_style(*verdict).apply_to(verdict).to_string());
        }
        writeln!(out, "{}\n", text::lines_of(table).join("\n"))?;
        let mut notes: Vec<String> =
            tables.iter().filter(|it| it.verdict.is_trouble()).map(|it| it.summary() + ".").collect();
        notes.extend(left_out(&outcome.uncarried));
        notes.iter().try_for_each(|note| writeln!(out, "{}", plain(note)))?;
        let mut has_keys = false;
        let show = |row: DifferingRow| {
            let gap = if std::mem::replace(&mut has_keys, true) { "" } else { "\n" };
            Ok(writeln!(out, "{gap}{}", plain(&key_line(&row)))?)
        };
        outcome.keys.map(|keys| keys.replay(&outcome.comparisons, show)).transpose()?;
        if has_keys || !notes.is_empty() {
            writeln!(out)?;
        }
    }
    writeln!(out, "{summary}")?;
    Ok(out.flush()?)
}

fn worst_first(outcome: &Outcome) -> Vec<Comparison> {
    let mut tables: Vec<Comparison> = outcome.comparisons.values().cloned().collect();
    tables.sort_by_key(|table| table.verdict);
    tables
}

fn error(outcome: &Outcome) -> Option<String> {
    let of = outcome.pipeline.as_ref().map(|pipeline| format!(" {pipeline}")).unwrap_or_default();
    Some(format!("cannot compare{of}: {}", outcome.error.as_ref()?))
}

fn left_out(names: &[String]) -> Option<String> {
    let more = (names.len() > MOST_NAMES).then(|| counted((names.len() - MOST_NAMES) as u64, "more table"));
    let names: Vec<String> = names.iter().take(MOST_NAMES).cloned().chain(more).collect();
    (!names.is_empty()).then(|| format!("Left out, since the pipeline does not carry them: {}.", names.join(", ")))
}

/// `changed  public.orders  id="17"  in amount`.
fn key_line(DifferingRow { table, kind, overdue, key, columns }: &DifferingRow) -> String {
    let key: Vec<String> = key.iter().map(|(column, value)| format!("{column}={value}")).collect();
    let columns = if columns.is_empty() { String::new() } else { format!("  in {}", columns.join(", ")) };
    format!("{kind:<7}  {table}  {}{columns}{}", key.join(" "), if *overdue { "  (overdue)" } else { "" })
}

fn summary(outcomes: &[Outcome], took: Duration) -> String {
    let all = || outcomes.iter().flat_map(|outcome| outcome.comparisons.values());
    let with = |verdict| all().filter(|table| table.verdict == verdict).count();
    let (tables, worst) = (counted(all().count() as u64, "table"), outcomes.iter().map(Outcome::verdict).min());
    let (worst, busy) = (worst.unwrap_or(RowVerdict::Unknown), all().filter_map(|table| table.busy).sum());
    let finding = match worst {
        RowVerdict::Matches if busy > 0 => {
            format!("Every row at rest matches, in {tables}; {} changed too often to tell.", counted(busy, "row"))
        }
        RowVerdict::Matches => format!("Every row matches, in {tables}."),
        RowVerdict::Differs => format!("Rows differ in {} of {tables}.", with(worst)),
        RowVerdict::Overdue => format!("Rows are overdue in {} of {tables}, which proves no loss.", with(worst)),
        RowVerdict::Unknown if with(worst) > 0 => format!("{} of {tables} could not be proven to match.", with(worst)),
        RowVerdict::Unknown => return verdict_style(worst).apply_to("Not everything could be compared.").to_string(),
    };
    let rows = counted(all().filter_map(|table| table.rows).sum(), "row");
    let wants_keys = worst.is_trouble() && outcomes.iter().all(|outcome| outcome.keys.is_none());
    let advice = if wants_keys { " --show-keys lists those that differ." } else { "" };
    format!("{} It compared {rows} in {}.{advice}", verdict_style(worst).apply_to(finding), duration(took))
}

fn verdict_style(verdict: RowVerdict) -> Style {
    match verdict {
        RowVerdict::Differs => Style::new().red().bold(),
        RowVerdict::Overdue | RowVerdict::Unknown => Style::new().yellow().bold(),
        RowVerdict::Matches => Style::new().green().bold(),
    }
}
