//! The layouts of Meltano's log: the console's, with or without a column of names, JSON, and `key=value`.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::json::{Object, Raw};
use crate::read::decode::singer::metric::{self, MaybePoint, SingerMetric};
use crate::read::decode::singer::python;
use crate::types::time::Time;

/// The console pads a level to this width, so each ends in a space.
const LEVEL_WIDTH: usize = 9;
const NAME_WIDTH: usize = 12;
static LEVEL_END: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(" ] "));
static METRIC: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(metric::LABEL));

/// What Meltano calls itself, in the column of names or in the field `name`.
const OWN_NAME: &str = "meltano";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum PluginRole {
    Extractor,
    Mapper,
    /// A loader, or a command.
    Other,
}

pub(super) struct MeltanoEntry<'a> {
    pub time: Option<Time>,
    /// Its level is that of an error, or it says that what it reports has failed.
    pub failed: bool,
    /// The plugin whose line Meltano passes on.
    pub plugin: Option<Cow<'a, str>>,
    /// That plugin's, where the line says so.
    pub role: Option<PluginRole>,
    /// The line says that it is from a load of `meltano run`.
    pub in_load: bool,
    pub message: Cow<'a, str>,
    pub point: MaybePoint,
    /// The type and the text of an exception that a plugin logged with its structure.
    pub exception: Option<(String, String)>,
    /// Why a block failed.
    pub reason: Option<String>,
}

/// Whether text could hold a line of the console's or a metric. Most lines of most logs end here.
#[inline]
pub(super) fn may_matter(text: &[u8]) -> bool {
    LEVEL_END.find(text).is_some() || METRIC.find(text).is_some()
}

fn is_error(level: &str) -> bool {
    ["error", "critical", "exception"].iter().any(|error| level.eq_ignore_ascii_case(error))
}

/// `[LEVEL    ] NAME  MESSAGE  KEY=VALUE`, after whatever a scheduler has put first. Meltano 2 and 3 have no `NAME`.
pub(super) fn console(line: &str) -> Option<MeltanoEntry<'_>> {
    let (mut time, mut level, mut rest) = split_level(line)?;
    // A scheduler may log in the same layout.
    if rest.starts_with(|first: char| first.is_ascii_digit())
        && let Some(inner) = split_level(rest)
    {
        (time, level, rest) = inner;
    }
    let field = |key: &str| Some(python::first_value(rest.rsplit_once(&format!(" {key}="))?.1));
    let has_fields = rest.contains('=');
    let field = |key| has_fields.then(|| field(key)).flatten();
    let (plugin, message) = match field("name") {
        Some(name) if field("stdio").is_some() => {
            ((name != OWN_NAME).then_some(name), rest.rsplit_once(" cmd_type=").map_or(rest, |(message, _)| message))
        }
        // A long first word, as in `Transformation skipped.`, would pass for a column of names.
        Some(OWN_NAME) if !rest.starts_with(OWN_NAME) => (None, rest),
        _ => split_name(rest),
    };
    let flag = |key| field(key).map(|flag| flag == "True");
    let point = match field("metric_name").zip(field("metric_value")).filter(|_| message.starts_with("METRIC ")) {
        Some((name, value)) => SingerMetric::untagged(name, Raw(value.as_bytes())).map(Some),
        None => SingerMetric::in_text(message),
    };
    let exception = field("plugin_exc_type").zip(field("plugin_exc_message"));
    Some(MeltanoEntry {
        time,
        failed: is_error(level) || plugin.is_none() && field("status") == Some("failure"),
        plugin: plugin.map(Cow::from),
        role: role(field("cmd_type"), flag("consumer"), flag("producer")),
        in_load: field("cmd_type") == Some("elb"),
        message: message.trim_end().into(),
        point,
        exception: exception.map(|(kind, text)| (python::unquoted(kind), python::unquoted(text))),
        reason: field("err").map(str::to_owned),
    })
}

/// The time before the level, the level, and what follows it.
fn split_level(line: &str) -> Option<(Option<Time>, &str, &str)> {
    let end = LEVEL_END.find(line.as_bytes())? + 1;
    let (before, level) = line[..end].split_at_checked(end.checked_sub(LEVEL_WIDTH)?)?;
    let stamp = before.strip_suffix('[')?.trim_end().rsplit([' ', '\t', ']']).next();
    Some((stamp.and_then(|stamp| Time::parse(stamp.as_bytes())), level.trim_end(), &line[end + 2..]))
}

/// The message keeps its indent, which tells a traceback's frames from its exception.
fn split_name(text: &str) -> (Option<&str>, &str) {
    let name = text.split(' ').next().unwrap_or_default();
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    let is_name = name.starts_with(|first: char| first.is_ascii_alphabetic()) && name.chars().all(is_allowed);
    match text.split_at_checked(name.len().max(NAME_WIDTH) + 1) {
        Some((column, message)) if is_name && column.trim_end() == name => {
            ((name != OWN_NAME).then_some(name), message)
        }
        // Whoever copied the line has not kept its padding.
        _ if name == OWN_NAME => (None, text[name.len()..].trim_start()),
        _ if is_name && name.contains('-') => (Some(name), text[name.len()..].trim_start()),
        _ => (None, text),
    }
}

fn role(command: Option<&str>, is_consumer: Option<bool>, is_producer: Option<bool>) -> Option<PluginRole> {
    Some(match command? {
        "extractor" => PluginRole::Extractor,
        "elb" if !is_consumer? => PluginRole::Extractor,
        "elb" if is_producer == Some(true) => PluginRole::Mapper,
        _ => PluginRole::Other,
    })
}

/// Meltano's JSON, with its own names for the keys or with Google Cloud's.
pub(super) fn json<'a>(line: &Object<'a>) -> Option<MeltanoEntry<'a>> {
    let (message, level) = match line.get("event") {
        Some(event) => (event, line.get("level")?),
        None => line.get("run_id").and(line.get("message").zip(line.get("severity")))?,
    };
    let message = message.text()?;
    let command = line.text("cmd_type");
    let flag = |key| line.get(key).and_then(Raw::flag);
    let point = line.get("metric_info").map_or_else(|| SingerMetric::in_text(&message), SingerMetric::in_json);
    let exception = line.object("plugin_exception").and_then(|raised| raised.text("type").zip(raised.text("message")));
    Some(MeltanoEntry {
        time: time_of(line),
        failed: is_error(&level.text()?) || line.text("status").is_some_and(|status| status == "failure"),
        plugin: line.get("stdio").and(line.text("name")).filter(|name| name != OWN_NAME),
        role: role(command.as_deref(), flag("consumer"), flag("producer")),
        in_load: command.is_some_and(|command| command == "elb"),
        message,
        point,
        exception: exception.map(|(kind, text)| (kind.into(), text.into())),
        reason: line.text("err").map(String::from),
    })
}

/// Under Meltano's key, the SDK's, or that of Python's own log records.
pub(super) fn time_of(line: &Object<'_>) -> Option<Time> {
    let stamp = ["timestamp", "ts", "created"].into_iter().find_map(|key| line.get(key))?;
    stamp.escaped().map_or_else(|| Time::from_epoch(stamp.number()?), Time::parse)?.wall()
}

/// A line of `key=value` pairs holds the same as a JSON line, and is rewritten as one.
pub(super) fn pairs_as_json(line: &str) -> String {
    let member = |(key, value): (&str, &str)| {
        let json = match value.strip_prefix("PluginException(") {
            Some(arguments) => object(python::pairs(arguments).take(3).map(plain_member)),
            None => return plain_member((key, value)),
        };
        format!("\"{key}\":{json}")
    };
    object(python::pairs(line).map(member))
}

fn plain_member((key, value): (&str, &str)) -> String {
    let is_literal = value.starts_with(['\'', '"', '{']) || matches!(value, "True" | "False" | "None");
    let json = if is_literal { python::to_json(value) } else { serde_json::Value::from(value).to_string() };
    format!("{}:{json}", serde_json::Value::from(key))
}

fn object(members: impl Iterator<Item = String>) -> String {
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}
