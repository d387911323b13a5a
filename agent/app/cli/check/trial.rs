//! What came of trying one input, and how that is shown.

use std::collections::BTreeSet;
use std::fmt;

use console::style;
use lagline_core::words::grouped;
use lagline_systems::polling::Lack;
use lagline_systems::util::terminal::plain;

/// Of each kind of line. Statements are never cut short.
pub const MOST_SHOWN: usize = 20;

#[derive(Default)]
pub struct Trial {
    input: String,
    pub faults: Vec<String>,
    pub lacks: Vec<Lack>,
    pub watched: Vec<String>,
    pub left_out: Vec<String>,
    /// More that are left out.
    pub unlisted: u64,
    /// They deserve a look, and are no failure.
    pub notes: Vec<String>,
    /// The full names of those that it is known to give.
    pub pipelines: BTreeSet<String>,
}

impl Trial {
    pub fn new(input: String) -> Trial {
        Trial { input, ..Trial::default() }
    }

    pub fn has_failed(&self) -> bool {
        !(self.faults.is_empty() && self.lacks.is_empty())
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.has_failed() { style("FAILED").red() } else { style("ok").green() };
        writeln!(f, "{}: {}", style(plain(&self.input)).bold(), verdict.bold())?;
        list(f, "error", &self.faults, 0)?;
        for Lack { what, place, statements } in &self.lacks {
            let remedy = if statements.is_empty() { String::new() } else { format!(". Run {place}:") };
            list(f, "error", &[format!("{what}{remedy}")], 0)?;
            statements.iter().try_for_each(|statement| writeln!(f, "{:16}{}", "", style(plain(statement)).bold()))?;
        }
        list(f, "watches", &self.watched, 0)?;
        list(f, "leaves out", &self.left_out, self.unlisted)?;
        list(f, "note", &self.notes, 0)
    }
}

fn list(f: &mut fmt::Formatter<'_>, label: &str, lines: &[String], unlisted: u64) -> fmt::Result {
    let more = lines.len().saturating_sub(MOST_SHOWN) as u64 + unlisted;
    let rest = (more > 0).then(|| format!("and {} more", grouped(more)));
    let label = style(format!("{label:<10}")).dim();
    lines.iter().take(MOST_SHOWN).chain(&rest).try_for_each(|line| writeln!(f, "  {label}  {}", plain(line)))
}
