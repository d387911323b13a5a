//! Logs a failure once, however long it lasts.

use crate::util::terminal::plain;

pub struct FailureLog {
    input: String,
    last_failure: Option<String>,
}

impl FailureLog {
    pub fn new(input: String) -> FailureLog {
        FailureLog { input, last_failure: None }
    }

    pub fn note<T>(&mut self, outcome: &anyhow::Result<T>) {
        let failure = outcome.as_ref().err().map(|error| format!("{error:#}"));
        match &failure {
            _ if failure == self.last_failure => {}
            Some(cause) => tracing::warn!("cannot poll {}: {}", plain(&self.input), plain(cause)),
            None => tracing::info!("{} can be polled again", plain(&self.input)),
        }
        self.last_failure = failure;
    }
}
