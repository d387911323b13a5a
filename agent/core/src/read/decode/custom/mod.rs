//! A user's own lines, which the rules of the config's `formats` turn into native events.

mod field;
mod quoted;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use regex::bytes::Regex;
use serde_json::{Value, json};
use smallvec::SmallVec;

use self::field::EventField;
use super::{Decoded, Emit, native};
use crate::json::{Object, Raw};
use crate::types::event::{Event, Kind};
use crate::types::problem::Problem;
use crate::types::system::System;

const MAY_BE_QUOTED: Problem = Problem::Other(
    "a rule matches text that may be quoted data, or is cut short; if it is neither, match what precedes it too",
);

/// A rule as the config states it.
#[derive(Default)]
pub struct RuleText {
    pub event: String,
    pub regex: Option<String>,
    /// The values that a line of JSON must have, by their paths.
    pub json: BTreeMap<String, String>,
    /// The path of each of the event's fields.
    pub fields: BTreeMap<String, String>,
    pub set: BTreeMap<String, String>,
    pub units: BTreeMap<String, String>,
}

/// Something in a log's line that may be what the program printed.
pub(crate) struct RuleInput {
    pub text: Vec<u8>,
    /// It is for the `json` rules, and not for the others.
    pub is_object: bool,
    /// The first of the program's lines that it holds. A rule matches each of those once.
    pub line: usize,
}

/// The text of each of a rule's fields.
struct RuleMatch<'l> {
    texts: Vec<Option<Cow<'l, str>>>,
    /// It may be data that the line quotes.
    is_doubtful: bool,
}

#[derive(Debug)]
pub struct LineRule {
    regex: Option<Regex>,
    conditions: BTreeMap<String, String>,
    /// Each with the name of its group, or its path.
    fields: Vec<(EventField, String)>,
    /// The event, as far as it is the same for every line.
    template: Value,
    system: System,
    /// A line of its kind that cannot be read leaves the counts short.
    counts_records: bool,
    /// An error is often named only in the JSON that a line ends with, and must not be missed.
    looks_in_json: bool,
    matched: AtomicU64,
    unreadable: AtomicU64,
}

impl LineRule {
    /// The error names what is wrong with the rule.
    pub fn new(format: &str, text: RuleText) -> Result<LineRule, String> {
        let RuleText { event, regex, json: conditions, fields: mut sources, set, units } = text;
        let regex = regex.as_deref().map(compile).transpose()?;
        if let Some(regex) = &regex {
            if !sources.is_empty() {
                return Err("`fields` goes with `json`; name the regex's groups after the event's fields".to_owned());
            }
            sources.extend(regex.capture_names().flatten().map(|name| (name.to_owned(), name.to_owned())));
        }
        if let Some(name) = units.keys().find(|name| !sources.contains_key(*name)) {
            return Err(format!("`units` has `{name}`, which the rule does not read"));
        }
        // It checks the kind, for a rule that has no field.
        EventField::new(&event, "time", None)?;
        let system: System = format.parse().unwrap_or_default();
        let mut template = json!({native::MARKER: event, "system": system});
        for (name, value) in &set {
            let field = EventField::new(&event, name, None)?;
            field.put(&mut template, field.read(value).map_err(|problem| problem.to_string())?);
        }
        let field = |(name, source): (String, String)| Ok((EventField::new(&event, &name, units.get(&name))?, source));
        let rule = LineRule {
            regex,
            conditions,
            fields: sources.into_iter().map(field).collect::<Result<_, String>>()?,
            template,
            system,
            counts_records: ["records", "written", "dropped", "totals", "flush"].contains(&event.as_str()),
            looks_in_json: event == "error",
            matched: AtomicU64::new(0),
            unreadable: AtomicU64::new(0),
        };
        rule.try_out().map_err(|problem| problem.to_string())?;
        Ok(rule)
    }

    /// Finds a field that is missing, or a constant that is wrong, before any line has come.
    fn try_out(&self) -> Result<(), Problem> {
        let mut event = self.template.clone();
        for (field, _) in &self.fields {
            field.put(&mut event, field.read("1").or_else(|_| field.read("true"))?);
        }
        match native::parse(event.to_string().as_bytes(), &mut |_: Event<'_, '_>| ()) {
            Err(Problem::NotOneOf { field, .. }) if self.fields.iter().any(|(read, _)| read.name == field) => Ok(()),
            outcome => outcome,
        }
    }

    /// How many lines it has matched, and how many of those gave no event.
    pub fn tally(&self) -> (u64, u64) {
        (self.matched.load(Ordering::Relaxed), self.unreadable.load(Ordering::Relaxed))
    }

    fn find<'l>(&self, input: &'l RuleInput, object: Option<&Object<'l>>) -> Option<RuleMatch<'l>> {
        let sources = self.fields.iter().map(|(_, source)| source);
        if let Some(regex) = &self.regex {
            let text = Some(&input.text).filter(|text| !input.is_object && regex.is_match(text))?;
            let found = if self.looks_in_json { Ok(regex.captures(text)?) } else { quoted::find_outside(regex, text)? };
            let is_doubtful = found.is_err();
            let groups = found.map_or_else(|groups| self.counts_records.then_some(groups), Some)?;
            let texts = sources.map(|name| Some(String::from_utf8_lossy(groups.name(name)?.as_bytes()))).collect();
            return Some(RuleMatch { texts, is_doubtful });
        }
        let object = object?;
        let holds = |(path, wanted): (&String, &String)| {
            text_at(object, path).is_some_and(|found| wanted == "*" || found == wanted.as_str())
        };
        let texts = self.conditions.iter().all(holds).then(|| sources.map(|path| text_at(object, path)).collect())?;
        Some(RuleMatch { texts, is_doubtful: false })
    }

    fn emit(&self, found: RuleMatch<'_>, emit: &mut impl Emit) -> Result<(), Problem> {
        let mut event = self.template.clone();
        // The fields after one that is wrong are read too, since they may say whose count is short.
        let mut filled = if found.is_doubtful { Err(MAY_BE_QUOTED) } else { Ok(()) };
        for ((field, _), text) in self.fields.iter().zip(found.texts) {
            filled = filled.and(match text {
                Some(text) => field.read(&text).map(|value| field.put(&mut event, value)),
                // It would count as one record.
                None if field.name == "count" && self.counts_records => Err(Problem::Missing("count")),
                None => Ok(()),
            });
        }
        let outcome = filled.and_then(|()| native::parse(event.to_string().as_bytes(), emit));
        if outcome.is_err() && self.counts_records {
            let [pipeline, run] = ["pipeline", "run"].map(|key| event[key].as_str().map(Cow::Borrowed));
            emit(Event { pipeline, run, ..Event::new(self.system, None, Kind::Uncounted) });
        }
        outcome
    }
}

/// Every rule that matches gives an event, so that one line can be both an error and the end of a run.
pub(crate) fn decode(rules: &[LineRule], inputs: &[RuleInput], emit: &mut impl Emit) -> Decoded {
    let reads_json = rules.iter().any(|rule| rule.regex.is_none());
    let mut matches = Vec::new();
    // For each rule, the first of the program's lines that it may still match.
    let mut next_lines = SmallVec::<[usize; 16]>::from_elem(0, rules.len());
    for input in inputs {
        let object = (reads_json && input.is_object).then(|| Object::parse(&input.text)).flatten();
        for (index, (rule, next_line)) in rules.iter().zip(&mut next_lines).enumerate() {
            if input.line >= *next_line
                && let Some(found) = rule.find(input, object.as_ref())
            {
                *next_line = input.line + 1;
                matches.push(((input.line, index), rule, found));
            }
        }
    }
    matches.sort_by_key(|(place, ..)| *place);
    let mut outcome = Ok(false);
    for (_, rule, found) in matches {
        let emitted = rule.emit(found, emit);
        rule.matched.fetch_add(1, Ordering::Relaxed);
        rule.unreadable.fetch_add(emitted.is_err().into(), Ordering::Relaxed);
        outcome = outcome.and(emitted.map(|()| true));
    }
    outcome
}

fn compile(pattern: &str) -> Result<Regex, String> {
    // Its message draws the pattern over several lines, and ends with the cause.
    let cause = |error: regex::Error| error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
    Regex::new(pattern).map_err(|error| format!("the regex is not valid: {}", cause(error)))
}

/// A key can hold dots itself, as in the Elastic Common Schema.
fn text_at<'l>(object: &Object<'l>, path: &str) -> Option<Cow<'l, str>> {
    let text = |value: Raw<'l>| value.text().or_else(|| str::from_utf8(value.0).ok().map(Cow::Borrowed));
    let nested = |(dot, _): (usize, &str)| text_at(&object.object(&path[..dot])?, &path[dot + 1..]);
    object.get(path).and_then(text).or_else(|| path.match_indices('.').find_map(nested))
}
