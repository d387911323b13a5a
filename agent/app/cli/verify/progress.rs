//! Says how far `verify` has come: on one line of a terminal, or now and then in a log.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish};
use lagline_core::compare::News;
use lagline_core::words::counted;
use lagline_systems::util::terminal::plain;

const LOG_EVERY: Duration = Duration::from_secs(10);

pub struct Progress {
    line: ProgressBar,
    tables: usize,
    ended: usize,
    logged: Instant,
}

impl Progress {
    pub fn new(tables: usize) -> Progress {
        let line = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        line.enable_steady_tick(Duration::from_millis(120));
        Progress { line, tables, ended: 0, logged: Instant::now() }
    }

    pub fn hear(&mut self, table: &str, news: &News<'_>) {
        let doing = match news {
            News::Progress { rows, .. } => format!("{} read", counted(*rows, "row")),
            News::Waiting { why, .. } => format!("waiting, as {why}"),
            News::Ended(_) => return self.ended += 1,
            News::Fault(_) => return,
        };
        let message =
            plain(&format!("{} of {} done; {table}: {doing}", self.ended, counted(self.tables as u64, "table")))
                .into_owned();
        if self.line.is_hidden() && self.logged.elapsed() >= LOG_EVERY {
            self.logged = Instant::now();
            tracing::info!("{message}");
        }
        self.line.set_message(message);
    }
}
