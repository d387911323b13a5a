//! Reads a config file and reports every error in it at once. serde stops at the first, so the tree is first held
//! against the schema that the config's types generate.

use std::fmt;
use std::path::{Path, PathBuf};

use lagline_systems::util::scalar::{self, Interval, Scalar};
use serde_json::{Map, Value as Json};
use serde_yaml::Value as Yaml;

use super::Config;
use super::locate::{self, Step};

/// Aliases multiply, so that a few kilobytes could become a million nodes.
const MAX_ALIAS_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 128;
const MAX_FAULTS: usize = 100;

/// Everything that is wrong with a config file.
#[derive(Debug)]
pub struct ConfigError {
    file: PathBuf,
    faults: Vec<Fault>,
}

#[derive(Debug)]
struct Fault {
    line: Option<usize>,
    message: String,
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.faults.iter().map(|fault| {
            let line = fault.line.map_or(String::new(), |line| format!(":{line}"));
            format!("{}{line}: {}", self.file.display(), lagline_systems::util::terminal::plain(&fault.message))
        });
        f.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for ConfigError {}

pub fn load(file: &Path) -> Result<Config, ConfigError> {
    let text = lagline_systems::util::text_file::read(file)
        .map_err(|error| vec![Fault { line: None, message: error.to_string() }]);
    text.and_then(|text| parse(&text, &|name| std::env::var(name).ok()))
        .map_err(|faults| ConfigError { file: file.to_owned(), faults })
}

pub(super) fn schema() -> Json {
    let settings = schemars::generate::SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<Config>().to_value()
}

fn parse(text: &str, env: &dyn Fn(&str) -> Option<String>) -> Result<Config, Vec<Fault>> {
    let tree = read_yaml(text).map_err(|fault| vec![fault])?;
    let mut walk = Walk { text, env, path: Vec::new(), faults: Vec::new() };
    let checked = if tree.is_null() { Json::Object(Map::new()) } else { walk.value(&tree, &schema()) };
    if !walk.faults.is_empty() {
        walk.faults.sort_by_key(|fault| fault.line);
        return Err(walk.faults);
    }
    serde_json::from_value(checked).map_err(|error| vec![Fault { line: None, message: error.to_string() }])
}

/// The one place that parses YAML into values.
fn read_yaml(text: &str) -> Result<Yaml, Fault> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let aliases = text
        .split([' ', '[', ',', '\n'])
        .filter(|word| word.strip_prefix('*').is_some_and(|name| name.starts_with(is_name)));
    if aliases.count().saturating_mul(text.len()) > MAX_ALIAS_BYTES {
        return Err(Fault { line: None, message: "too many YAML aliases for a file of this size".to_owned() });
    }
    // The parser takes time in the square of the depth before it gives up.
    let step = |depth: usize, c| {
        if matches!(c, '[' | '{') { depth + 1 } else { depth.saturating_sub(matches!(c, ']' | '}').into()) }
    };
    if text.chars().try_fold(0, |depth, c| Some(step(depth, c)).filter(|depth| *depth <= MAX_DEPTH)).is_none() {
        return Err(Fault { line: None, message: "brackets are nested more than 128 deep".to_owned() });
    }
    let fault = |error: serde_yaml::Error| {
        let line = error.location().map(|location| location.line());
        let indent =
            line.and_then(|line| text.lines().nth(line - 1)).map(|line| &line[..line.len() - line.trim_start().len()]);
        let hint = if indent.is_some_and(|indent| indent.contains('\t')) {
            "; YAML is indented with spaces, not tabs"
        } else if text.contains('\u{a0}') {
            "; the file has a no-break space, which YAML does not take for a space"
        } else {
            ""
        };
        Fault { line, message: format!("{error}{hint}") }
    };
    let mut tree: Yaml = serde_yaml::from_str(text).map_err(fault)?;
    tree.apply_merge().map_err(fault)?;
    Ok(tree)
}

/// Checks a tree and converts it, expanding variables on the way.
struct Walk<'a> {
    text: &'a str,
    env: &'a dyn Fn(&str) -> Option<String>,
    path: Vec<Step>,
    faults: Vec<Fault>,
}

impl Walk<'_> {
    fn fault(&mut self, message: impl fmt::Display) {
        if self.faults.len() < MAX_FAULTS {
            let key = if self.path.is_empty() { String::new() } else { format!("{}: ", locate::dotted(&self.path)) };
            self.faults.push(Fault { line: locate::line(self.text, &self.path), message: format!("{key}{message}") });
        }
    }

    fn inside<T>(&mut self, step: Step, visit: impl FnOnce(&mut Self) -> T) -> T {
        self.path.push(step);
        let result = visit(self);
        self.path.pop();
        result
    }

    fn value(&mut self, node: &Yaml, schema: &Json) -> Json {
        let result = match (kind(schema), node) {
            ("object", Yaml::Mapping(members)) => Ok(self.object(members, schema)),
            ("object", _) => Err("expected keys and values".to_owned()),
            ("array", Yaml::Sequence(items)) if items.is_empty() && schema["minItems"] == 1 => {
                Err("the list is empty".to_owned())
            }
            ("array", Yaml::Sequence(items)) => Ok(items
                .iter()
                .enumerate()
                .map(|(i, item)| self.inside(Step::Item(i), |walk| walk.value(item, &schema["items"])))
                .collect()),
            ("array", _) => Err("expected a list, such as [a, b]".to_owned()),
            (kind, node) => {
                scalar_text(node).and_then(|text| expand(&text, self.env)).and_then(|text| convert(kind, text, schema))
            }
        };
        result.unwrap_or_else(|message| {
            self.fault(message);
            Json::Null
        })
    }

    fn object(&mut self, members: &serde_yaml::Mapping, schema: &Json) -> Json {
        let mut checked = Map::new();
        for (key, node) in members {
            let key = scalar_text(key).unwrap_or_default();
            let value = self.inside(Step::Key(key.clone()), |walk| walk.member(&key, node, schema));
            checked.extend(value.map(|value| (key, value)));
        }
        let names = |keyword: &str| {
            schema[keyword].as_array().into_iter().flatten().filter_map(Json::as_str).collect::<Vec<_>>()
        };
        for missing in names("required").into_iter().filter(|key| !checked.contains_key(*key)) {
            self.fault(format!("`{missing}` is missing"));
        }
        let choices = names("exactlyOne");
        if !choices.is_empty() && choices.iter().filter(|key| checked.contains_key(**key)).count() != 1 {
            self.fault(format!("exactly one of `{}` is needed", choices.join("` and `")));
        }
        Json::Object(checked)
    }

    /// A key with nothing after it takes its default.
    fn member(&mut self, key: &str, node: &Yaml, parent: &Json) -> Option<Json> {
        if let Some(schema) = parent["properties"].get(key) {
            return (!node.is_null()).then(|| self.value(node, schema));
        }
        if parent["additionalProperties"].is_object() {
            if let Err(message) =
                super::scalars::check(parent["propertyNames"]["format"].as_str().unwrap_or_default(), key)
            {
                self.fault(message);
            }
            return (!node.is_null()).then(|| self.value(node, &parent["additionalProperties"]));
        }
        let known = || parent["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str);
        self.fault(match scalar::nearest(key, known()) {
            Some(nearest) => format!("unknown key; did you mean `{nearest}`?"),
            None => format!("unknown key; expected one of {}", known().collect::<Vec<_>>().join(", ")),
        });
        None
    }
}

/// A schema's type. An optional value lists it before `null`.
pub(super) fn kind(schema: &Json) -> &str {
    schema["type"].as_str().or_else(|| schema["type"][0].as_str()).unwrap_or_default()
}

fn scalar_text(node: &Yaml) -> Result<String, String> {
    match node {
        Yaml::String(text) => Ok(text.clone()),
        Yaml::Bool(flag) => Ok(flag.to_string()),
        // YAML reads 1.10 as 1.1, so the text that was meant is lost.
        Yaml::Number(number) if number.is_f64() => Err("expected a whole number, or text in quotes".to_owned()),
        Yaml::Number(number) => Ok(number.to_string()),
        _ => Err("expected a single value".to_owned()),
    }
}

fn convert(kind: &str, text: String, schema: &Json) -> Result<Json, String> {
    match kind {
        "boolean" => text.parse().map(Json::Bool).map_err(|_| "expected true or false".to_owned()),
        "integer" => {
            let (least, most) =
                (schema["minimum"].as_u64().unwrap_or(0), schema["maximum"].as_u64().unwrap_or(u32::MAX.into()));
            let number = text.parse::<u64>().ok().filter(|number| (least..=most).contains(number));
            number.map(Json::from).ok_or_else(|| format!("expected a whole number from {least} to {most}"))
        }
        _ => {
            super::scalars::check(schema["format"].as_str().unwrap_or_default(), &text)?;
            match schema["shortest"].as_str() {
                Some(shortest) if Interval::parse(&text)? < Interval::parse(shortest)? => {
                    Err(format!("must be {shortest} or more"))
                }
                _ => Ok(Json::String(text)),
            }
        }
    }
}

/// Expands `${VAR}` and `${VAR:-default}`. `$${` stands for `${`.
fn expand(mut text: &str, env: &dyn Fn(&str) -> Option<String>) -> Result<String, String> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            expanded.extend([before, "${"]);
            text = after;
            continue;
        }
        let (inside, rest) = after.split_once('}').ok_or("a `${` is never closed; write `$${` to mean it literally")?;
        let value = match inside.split_once(":-") {
            Some((name, default)) => env(name).filter(|value| !value.is_empty()).unwrap_or_else(|| default.to_owned()),
            None => env(inside).ok_or_else(|| format!("the environment variable {inside} is not set"))?,
        };
        expanded.extend([before, &value]);
        text = rest;
    }
    Ok(expanded + text)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn read(text: &str) -> Result<Config, String> {
        parse(text, &|name| (name == "PORT").then(|| "1234".to_owned()))
            .map_err(|faults| ConfigError { file: "c.yaml".into(), faults }.to_string())
    }

    #[test]
    fn every_error_is_reported_with_its_key_and_line() {
        let text = "lisen: 127.0.0.1:1\nepoch_interval: 0s\ninputs:\n  files:\n    - paths: [a]\n      format: powersink\n    - pipeline: x/\npipelines:\n  '[': {stall_after: 5}\nauth:\n  open: yes\n  tokens: [{namespace: a}]\notlp:\n  endpoint: ${NOPE}\n  zzz: 1\nlimits: {streams: -1}\n";
        insta::assert_snapshot!(read(text).unwrap_err());
    }

    #[test]
    fn variables_merges_and_empty_keys_work() {
        let text = "listen: localhost:${PORT}\nlimits: {files: '${PORT}', streams: '${N:-7}'}\notlp:\npipelines:\n  '*': &all {stall_after: 1m, silent_after: 2m}\n  a/*: {<<: *all, stall_after: 3m}\n  a/b: {lag_fresh_for: 1h}\n";
        let config = read(text).unwrap();
        assert_eq!((config.listen.0.0.port(), config.limits.files, config.limits.streams), (1234, 1234, 7));
        let found = config.expectations(&"a/b".parse().unwrap());
        let expected = [180, 120, 3600].map(|seconds| Some(Duration::from_secs(seconds)));
        assert_eq!([found.stall_after, found.silent_after, found.lag_fresh_for], expected);
        assert_eq!(read("# nothing\n"), Ok(Config::default()));
        assert_eq!(expand("$${A} $B", &|_| None).unwrap(), "${A} $B");
    }

    #[test]
    fn broken_yaml_names_its_cause() {
        assert!(read("otlp:\n\tgzip: true\n").unwrap_err().contains("not tabs"));
        assert!(read("otlp:\u{a0}a\n  gzip: true\n").unwrap_err().contains("no-break space"));
        assert!(read("listen: a\nlisten: b\n").unwrap_err().contains("duplicate"));
        let bomb = format!("a: &a [{}]\nb: [{}]\n", "1,".repeat(2000), "*a,".repeat(2000));
        assert!(read(&bomb).unwrap_err().contains("too many YAML aliases"));
    }

    #[test]
    fn the_example_is_valid() {
        read(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/config/lagline.yaml"))).unwrap();
    }
}
