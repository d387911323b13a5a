//! Queries that remember how their series are merged.

use std::fmt::{self, Display};

use super::indent;

/// A metric, with the operator that merges its series.
#[derive(Clone, Copy)]
pub struct Metric {
    name: &'static str,
    operator: &'static str,
}

pub const fn max(name: &'static str) -> Metric {
    Metric { name, operator: "max" }
}

pub const fn min(name: &'static str) -> Metric {
    Metric { name, operator: "min" }
}

pub const fn sum(name: &'static str) -> Metric {
    Metric { name, operator: "sum" }
}

impl Metric {
    pub fn all(self) -> Series {
        self.derived(self.name)
    }

    pub fn of(self, matchers: &str) -> Series {
        if matchers.is_empty() { self.all() } else { self.derived(format!("{self}{{{matchers}}}")) }
    }

    /// An expression that is merged as this metric is.
    pub fn derived(self, expr: impl Into<String>) -> Series {
        Series { expr: expr.into(), operator: self.operator }
    }
}

impl Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// Series that are not merged yet.
#[derive(Clone)]
pub struct Series {
    expr: String,
    operator: &'static str,
}

impl Series {
    pub fn over(self, function: &str, range: &str) -> Self {
        Self { expr: format!("{function}({self}[{range}])"), ..self }
    }

    /// The last value within `range`, which outlasts a missed scrape.
    pub fn last(self, range: &str) -> Self {
        self.over("last_over_time", range)
    }

    /// For panels only, since Grafana chooses the range.
    pub fn rate(self) -> Self {
        self.over("rate", "$__rate_interval")
    }

    /// Merges them into one series.
    pub fn merged(&self) -> String {
        self.by("")
    }

    /// Merges them into one series for each value of `labels`.
    pub fn by(&self, labels: &str) -> String {
        let operator = grouped(self.operator, labels);
        if self.expr.contains('\n') {
            format!("{operator}(\n{}\n)", indent(&self.expr, 2))
        } else {
            format!("{operator}({self})")
        }
    }

    /// Keeps the largest series for each value of `labels`, with all its own labels.
    pub fn largest(&self, labels: &str) -> String {
        format!("{}(1, {self})", grouped("topk", labels))
    }
}

impl Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.expr)
    }
}

/// Without the layout, which only a reader of the rules needs.
pub fn one_line(expr: &str) -> String {
    expr.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn grouped(operator: &str, labels: &str) -> String {
    if labels.is_empty() { operator.to_owned() } else { format!("{operator} by ({labels}) ") }
}

/// A word, the number that stands for it in a panel, and its colour. Tables sort by the number.
pub type Word = (&'static str, u32, &'static str);

/// A metric with one series for each word, of which the one that holds is 1.
pub struct Ranking {
    pub metric: Metric,
    pub label: &'static str,
    /// Where set, only the agent with the largest value of this metric is heard.
    pub decided_by: Option<Metric>,
    /// Where agents differ, the word that comes first wins.
    pub words: &'static [Word],
}

impl Ranking {
    /// The number of the winning word, for each value of `labels`.
    pub fn by(&self, matchers: &str, labels: &str) -> String {
        let label = self.label;
        let alternative = |(word, number, _): &Word| {
            let mut holds = format!("{} == 1", self.metric.of(&format!(r#"{matchers}, {label}="{word}""#)));
            if let Some(decider) = self.decided_by {
                holds += &format!(" and ignoring ({label}) {}", decider.of(matchers).largest(labels));
            }
            format!("{number} * {}", self.metric.derived(holds).by(labels))
        };
        self.words.iter().map(alternative).collect::<Vec<_>>().join("\nor ")
    }

    /// The number that stands for `word`.
    pub fn number(&self, word: &str) -> u32 {
        self.words.iter().find(|(name, ..)| *name == word).unwrap().1
    }

    /// The number of the word that each of these `series` has. They are selected once, however many words there are.
    pub fn numbered(&self, series: &str) -> String {
        let label = self.label;
        let entry =
            |(word, number, _): &Word| format!(r#"label_replace(vector({number}), "{label}", "{word}", "", "")"#);
        let table: Vec<_> = self.words.iter().map(entry).collect();
        format!("({series})\n* on ({label}) group_left () ({})", table.join("\nor "))
    }

    /// Each agent's own number, unless its word is one of `except`.
    pub fn numbers(&self, matchers: &str, except: &[&str]) -> String {
        let numbered = |(word, number, _): &Word| {
            format!("{number} * ({} == 1)", self.metric.of(&format!(r#"{matchers}, {}="{word}""#, self.label)))
        };
        let words = self.words.iter().filter(|(word, ..)| !except.contains(word));
        format!("({})", words.map(numbered).collect::<Vec<_>>().join("\nor "))
    }
}
