//! What a poll hands to the state.

use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::Time;
use lagline_core::compare::{Bookmark, Comparison};

/// The highest value of a column at each end, as a rank. It is `None` for an empty table.
#[derive(Clone, Copy)]
pub struct GaugeSample {
    pub head: Option<u64>,
    pub arrived: Option<u64>,
    pub asked_at: Time,
}

pub struct SampledName {
    pub schema: Option<String>,
    pub name: String,
    pub travels_with_heartbeat: bool,
}

#[derive(Default)]
pub struct Samples {
    pub heartbeat: Option<GaugeSample>,
    /// Each table that is listed, by its full name.
    pub tables: BTreeMap<String, (SampledName, Watermark)>,
    /// The watermarks take so long that they can be read only this often.
    pub slowed_to: Option<Duration>,
}

pub enum Watermark {
    None,
    /// It is not its turn.
    Skipped,
    Read(GaugeSample),
    Failed(String),
}

/// What a pass has found since the last poll.
#[derive(Default)]
pub struct PassNews {
    /// The tables whose rows are compared, and whether those are all that the pipeline carries.
    pub listing: Option<Result<(Vec<String>, bool), String>>,
    pub tables: BTreeMap<String, TableNews>,
    /// What it holds, if it is only waiting.
    pub idle_bytes: Option<usize>,
}

impl PassNews {
    pub fn take(&mut self, is_running: bool) -> PassNews {
        std::mem::replace(self, PassNews { idle_bytes: self.idle_bytes.filter(|_| is_running), ..PassNews::default() })
    }
}

pub struct TableNews {
    pub comparison: Comparison,
    pub bookmark: Option<Bookmark>,
    pub has_ended: bool,
}

/// When each table that is known is to be compared next, and from where.
pub type Agenda = BTreeMap<String, (Time, Option<Bookmark>)>;
