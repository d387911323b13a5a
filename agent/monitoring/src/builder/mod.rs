//! Writes PromQL, Grafana's JSON and the two rule formats.

pub mod dashboard;
pub mod grafana_alerts;
pub mod panel;
mod pretty;
pub mod promql;
pub mod rule;
pub mod variable;

/// Puts `spaces` before each line of `text` that is not empty.
pub fn indent(text: &str, spaces: usize) -> String {
    let indented = |line: &str| if line.is_empty() { String::new() } else { " ".repeat(spaces) + line };
    text.lines().map(indented).collect::<Vec<_>>().join("\n")
}
