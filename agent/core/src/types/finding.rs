//! Things that deserve a look, each with what was seen and what to try.

use serde::{Deserialize, Serialize};

use crate::types::lists::keep_last;

/// The codes of the core. A polled system adds its own.
#[derive(Clone, Copy, Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum FindingCode {
    ClockSkew,
    CountMismatch,
    ExcessDrops,
    ExportFlawed,
    FlushesLost,
    IncompleteTimings,
    InputLost,
    MalformedLines,
    MayBeDoubled,
    NearMiss,
    PeerUnheard,
    RetriesUnseen,
    SizesUnknown,
    StateLimit,
    StreamLimit,
    StreamStale,
    StreamUncovered,
    StreamsUnnamed,
    UnannouncedRestart,
    Uncompacted,
    UncountedRecords,
    Unmerged,
}

impl FindingCode {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Text, so that a client can show the findings of a later agent.
    pub code: String,
    pub subject: String,
    pub message: String,
}

impl Finding {
    pub fn new(code: impl Into<&'static str>, subject: impl Into<String>, message: impl Into<String>) -> Finding {
        Finding { code: code.into().to_owned(), subject: subject.into(), message: message.into() }
    }

    /// Unless one with its code and subject is there.
    pub(crate) fn add_to(self, findings: &mut Vec<Finding>) {
        if !findings.iter().any(|known| (&known.code, &known.subject) == (&self.code, &self.subject)) {
            findings.push(self);
        }
    }
}

const MAX_FINDINGS: usize = 64;

/// Findings that stay once made. A later one replaces an earlier one with its code and subject.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Findings(Vec<Finding>);

impl Findings {
    pub fn note(&mut self, finding: Finding) {
        self.0.retain(|known| (&known.code, &known.subject) != (&finding.code, &finding.subject));
        keep_last(&mut self.0, MAX_FINDINGS - 1);
        self.0.push(finding);
    }

    pub fn withdraw(&mut self, code: FindingCode, subject: &str) {
        self.0.retain(|known| (&*known.code, &*known.subject) != (code.as_str(), subject));
    }

    pub fn has(&self, code: FindingCode) -> bool {
        self.0.iter().any(|finding| finding.code == code.as_str())
    }

    pub fn all(&self) -> &[Finding] {
        &self.0
    }
}
