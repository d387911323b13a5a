//! Why a line could not be used. No problem ever quotes the input.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    NotJson,
    /// It has the zero bytes of an encoding that is not read.
    WideText,
    /// The line was the only record of some committed rows.
    CountLost,
    TooLong {
        limit: usize,
    },
    SummaryTooLong,
    /// By the tool that exported the line.
    MessageLeftOut,
    Missing(&'static str),
    Invalid {
        field: &'static str,
        expected: &'static str,
    },
    NotOneOf {
        field: &'static str,
        words: &'static [&'static str],
    },
    ForeignNamespace,
    TooManyPipelines,
    /// By the config. That is no fault of the line or the poll.
    Ignored,
    Other(&'static str),
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Problem::NotJson => f.write_str("not a complete JSON object"),
            Problem::WideText => f.write_str("UTF-16 without a byte order mark, or UTF-32; save it as UTF-8"),
            Problem::CountLost => f.write_str("a line that held committed counts is cut short"),
            Problem::TooLong { limit } => write!(f, "longer than the limit of {limit} bytes (limits.line_bytes)"),
            Problem::SummaryTooLong => f.write_str("the sync summary is larger than the limit of 16 MiB"),
            Problem::MessageLeftOut => f.write_str("journalctl left out its long message; export it with `--all`"),
            Problem::Missing(field) => write!(f, "`{field}` is missing"),
            Problem::Invalid { field, expected } => write!(f, "`{field}` must be {expected}"),
            Problem::NotOneOf { field, words } => write!(f, "`{field}` must be one of {}", words.join(", ")),
            Problem::ForeignNamespace => f.write_str("`pipeline` names a namespace that this input may not write to"),
            Problem::TooManyPipelines => {
                f.write_str("too many pipelines (limits.pipelines or limits.pipelines_per_namespace)")
            }
            Problem::Ignored => f.write_str("the config ignores this pipeline"),
            Problem::Other(cause) => f.write_str(cause),
        }
    }
}

impl std::error::Error for Problem {}
