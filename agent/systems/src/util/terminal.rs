//! Text on its way to a terminal or a log.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use tracing_subscriber::field::MakeExt;
use tracing_subscriber::fmt::format::debug_fn;

/// Escapes whatever could move the cursor, start a new line or reverse the text.
pub fn plain(text: &str) -> Cow<'_, str> {
    let is_active = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_active) {
        return text.into();
    }
    text.chars().map(|c| if is_active(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// For a command that a person is to copy.
pub fn shell_word(text: &str) -> String {
    let text = plain(text);
    let is_one_word = text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-./:".contains(letter));
    if is_one_word { text.into_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

pub fn plain_path(path: &std::path::Path) -> String {
    plain(&path.to_string_lossy()).into_owned()
}

pub fn start_logging() {
    let level = std::env::var("LAGLINE_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(tracing::Level::INFO);
    let logger = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).with_max_level(level);
    // Any part of any message may have come from outside, and must not be able to forge a line.
    let fields = debug_fn(|out, field, value| match field.name() {
        "message" => out.write_str(&plain(&format!("{value:?}"))),
        name => write!(out, "{name}={}", plain(&format!("{value:?}"))),
    });
    let logger = logger.fmt_fields(fields.delimited(" "));
    // A closed stderr must not stop the agent.
    logger.log_internal_errors(false).init();
}

/// Lets a few warnings of one kind through in each period, so that bad input cannot flood the log.
#[derive(Debug, Default)]
pub struct Throttle {
    period_start: Option<Instant>,
    shown: u32,
    withheld: u64,
}

impl Throttle {
    const PERIOD: Duration = Duration::from_secs(60);
    const PER_PERIOD: u32 = 5;

    pub fn warn(&mut self, message: impl FnOnce() -> String) {
        if self.period_start.is_none_or(|start| start.elapsed() >= Throttle::PERIOD) {
            self.period_start = Some(Instant::now());
            self.shown = 0;
        }
        if self.shown == Throttle::PER_PERIOD {
            self.withheld += 1;
            return;
        }
        self.shown += 1;
        let note = match std::mem::take(&mut self.withheld) {
            0 if self.shown == Throttle::PER_PERIOD => " (no more like this will be shown for a minute)",
            0 => "",
            _ => " (others like this were not shown)",
        };
        tracing::warn!("{}{note}", message());
    }
}
