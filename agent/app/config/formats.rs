//! The config's `formats`: rules that turn a user's own lines into native events.

use std::collections::BTreeMap;
use std::sync::Arc;

use lagline_core::words::counted;
use lagline_core::{LineRule, RuleText};
use lagline_systems::util::terminal::plain;
use schemars::JsonSchema;
use serde::Deserialize;

/// Each is tried on every line that is not understood otherwise.
const MAX_RULES: usize = 200;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FormatConfig {
    /// It is also the `system` of its pipelines, if it is a word of up to 16 small letters, digits, `-` and `_`.
    name: String,
    /// Every rule that matches a line gives an event.
    #[schemars(extend("minItems" = 1))]
    rules: Vec<RuleConfig>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("exactlyOne" = ["regex", "json"]))]
struct RuleConfig {
    /// The kind of [native event](events.md) that a matching line gives.
    event: String,
    /// It may match anywhere in the line. Each named group fills the event's field of that name.
    regex: Option<String>,
    /// The values that a line of JSON must have, by their dotted paths. `*` is any value.
    #[serde(default)]
    json: BTreeMap<String, String>,
    /// With `json`: the path that fills each of the event's fields.
    #[serde(default)]
    fields: BTreeMap<String, String>,
    /// Fields that have the same value for every line.
    #[serde(default)]
    set: BTreeMap<String, String>,
    /// The [unit](../systems/formats.md#units) of each field whose numbers are not in the event's own.
    #[serde(default)]
    units: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Vec<FormatConfig>")]
pub struct Formats {
    stated: Vec<FormatConfig>,
    pub rules: Arc<[LineRule]>,
}

impl TryFrom<Vec<FormatConfig>> for Formats {
    type Error = String;

    fn try_from(stated: Vec<FormatConfig>) -> Result<Formats, String> {
        if stated.iter().map(|format| format.rules.len()).sum::<usize>() > MAX_RULES {
            return Err(format!("formats: there are over {MAX_RULES} rules"));
        }
        let (mut rules, mut faults) = (Vec::new(), Vec::new());
        for (format_index, format) in stated.iter().enumerate() {
            for (index, rule) in format.rules.iter().enumerate() {
                let RuleConfig { event, regex, json, fields, set, units } = rule.clone();
                match LineRule::new(&format.name, RuleText { event, regex, json, fields, set, units }) {
                    Ok(rule) => rules.push(rule),
                    Err(fault) => faults.push(format!("formats[{format_index}].rules[{index}]: {fault}")),
                }
            }
        }
        if faults.is_empty() { Ok(Formats { stated, rules: rules.into() }) } else { Err(faults.join(". ")) }
    }
}

impl PartialEq for Formats {
    fn eq(&self, other: &Formats) -> bool {
        self.stated == other.stated
    }
}

impl Formats {
    /// A sentence for each rule, on the lines that it has matched.
    pub fn tallies(&self) -> Vec<String> {
        let names = self.stated.iter().flat_map(|format| {
            let name = |(index, rule): (usize, &RuleConfig)| {
                format!("{}, rules[{index}] ({})", plain(&format.name), rule.event)
            };
            format.rules.iter().enumerate().map(name)
        });
        let sentence = |(name, rule): (String, &LineRule)| match rule.tally() {
            (lines, 0) => format!("{name} matched {}", counted(lines, "line")),
            (lines, unread) => format!("{name} matched {}, and could not read {unread}", counted(lines, "line")),
        };
        names.zip(self.rules.iter()).map(sentence).collect()
    }
}
