//! What a poller makes of a pipeline, in terms that name no system. A pipeline can have several pollers.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::diagnose::bottleneck::Bottleneck;
use crate::lag::Reading;
use crate::ledger::view::{Bytes, Records, Runs, StreamView};
use crate::types::error::{Cause, ErrorClass};
use crate::types::finding::Finding;
use crate::types::status::Status;
use crate::types::system::System;
use crate::types::time::Time;

#[derive(Clone, Debug)]
pub struct Assessment {
    pub status: PolledStatus,
    pub vantage: Vantage,
    /// They stand even while the polls fail.
    pub counts: Option<(Records, Bytes)>,
    /// From a poller that sees the runs themselves. Its counts then stand in place of those of any log.
    pub runs: Option<Box<PolledRuns>>,
    /// It is used where the pipeline's own timings give no verdict.
    pub bottleneck: Option<Bottleneck>,
    pub findings: Vec<Finding>,
    /// What the poller knows of the cause, such as that its polls fail. It is shown only while there is trouble.
    pub cause: Option<Cause>,
}

#[derive(Clone, Debug)]
pub struct PolledRuns {
    pub runs: Runs,
    pub streams: Vec<StreamView>,
    /// By code.
    pub errors: BTreeMap<String, u64>,
    /// By its schedule. The config's own setting comes first.
    pub success_every: Option<Duration>,
}

/// Why a poll failed.
#[derive(Clone, Debug, PartialEq)]
pub struct PollFailure {
    pub cause: Cause,
    /// In lagline's own words, since the error's can quote a credential.
    pub message: String,
}

/// How a poller's status counts against a log's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weight {
    /// It infers trouble from its own polls failing, so a log that shows health overrules it.
    Presumed,
    Ordinary,
    /// It sees all that a log does, and more.
    Decisive,
}

/// Where a poller looks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Vantage {
    /// At the pipeline itself, which therefore runs on the polled system.
    Pipeline,
    /// At the source that the pipeline reads, which cannot tell what its consumer is.
    Source,
}

/// How much the last poll says of the present.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Freshness {
    /// It worked, and is recent at this time.
    Fresh(Time),
    /// It failed, or is too old at this time.
    Stale(Time),
    /// The input is saved, and has no present.
    Saved,
}

#[derive(Clone, Debug)]
pub struct PolledStatus {
    pub status: Status,
    pub reason: String,
    pub lag: Reading,
    /// Seconds of lag gained per second.
    pub slope: Option<f64>,
    /// What the poller watched has gone, and nobody asked for it. That counts only if no other poller has a status.
    pub is_vacant: bool,
    /// It sees only the receiving end, so its having no lag does not hide one that another part knows.
    pub is_downstream: bool,
    /// The poll failed, or has yet to be made. Trouble that was seen before stands until a witness sees it end.
    pub is_blind: bool,
    /// It can tell a frozen consumer from an idle one, so its word for health overrules a log that has gone quiet.
    pub sees_consumer: bool,
    pub weight: Weight,
    /// Its lag is meant to stay near zero, so the default objective applies to it.
    pub streams: bool,
    /// Its lag can be too high by this much. A fresh figure from a log that agrees within that is used instead.
    pub resolution: Duration,
}

/// The assessments of one pipeline, each with the system that made it.
#[derive(Debug, Default)]
pub(crate) struct Assessments(pub Vec<(System, Assessment)>);

impl Assessment {
    pub fn new(status: PolledStatus) -> Assessment {
        Assessment {
            status,
            vantage: Vantage::Pipeline,
            counts: None,
            runs: None,
            bottleneck: None,
            findings: Vec::new(),
            cause: None,
        }
    }
}

impl PollFailure {
    /// Adds it to a spell of failures, whose first is its cause.
    pub fn join(self, spell: &mut Option<PollFailure>, now: Option<Time>) {
        match spell {
            // A server that is back, and refuses, is no longer the outage that it was.
            Some(first) if first.is_outage() == self.is_outage() => first.cause.count += 1,
            _ => *spell = Some(PollFailure { cause: Cause { since: now, ..self.cause }, ..self }),
        }
    }

    /// The server is away, for others too as far as can be told. One that only refuses the poller is not.
    pub fn is_outage(&self) -> bool {
        matches!(self.cause.class, ErrorClass::Unreachable | ErrorClass::Timeout)
    }
}

impl Freshness {
    /// The present, unless the input is saved.
    pub fn now(self) -> Option<Time> {
        match self {
            Freshness::Fresh(now) | Freshness::Stale(now) => Some(now),
            Freshness::Saved => None,
        }
    }

    pub fn is_stale(self) -> bool {
        matches!(self, Freshness::Stale(_))
    }
}

impl PolledStatus {
    pub fn new(status: Status, reason: String, lag: Reading) -> PolledStatus {
        PolledStatus {
            status,
            reason,
            lag,
            slope: None,
            is_vacant: false,
            is_downstream: false,
            is_blind: false,
            sees_consumer: true,
            weight: Weight::Ordinary,
            streams: false,
            resolution: Duration::ZERO,
        }
    }

    pub fn unknown(reason: &'static str) -> PolledStatus {
        PolledStatus::new(Status::Unknown, reason.to_owned(), Reading::unknown(reason))
    }

    pub fn blind(reason: &'static str) -> PolledStatus {
        PolledStatus { is_blind: true, ..PolledStatus::unknown(reason) }
    }

    pub fn stale() -> PolledStatus {
        PolledStatus::blind("the last poll failed, or did not find it")
    }

    /// The worst status of several parts of one pipeline, with their greatest lag. One part's lag is no figure for the
    /// pipeline while another's is unknown.
    pub fn of_parts(parts: &[PolledStatus]) -> Option<PolledStatus> {
        let says_nothing = |part: &PolledStatus| part.is_downstream && part.status == Status::Unknown;
        let worst = parts.iter().min_by_key(|part| (part.is_vacant, says_nothing(part), part.status))?;
        let present = || parts.iter().filter(|part| part.is_vacant == worst.is_vacant);
        let counts = |part: &&PolledStatus| !part.is_downstream || part.lag.lag.is_some();
        let lag =
            present().filter(counts).map(|part| part.lag).max_by_key(|reading| (reading.lag.is_none(), reading.lag));
        let is_downstream = present().all(|part| part.is_downstream);
        Some(PolledStatus { lag: lag.unwrap_or(worst.lag), is_downstream, ..worst.clone() })
    }
}

impl Assessments {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn iter(&self) -> impl Iterator<Item = &Assessment> {
        self.0.iter().map(|(_, assessment)| assessment)
    }

    /// Those of one system watch parts of the pipeline. Of different systems, the worst that can tell decides.
    pub fn status(&self) -> Option<(PolledStatus, Vantage)> {
        let by_system = self.0.chunk_by(|a, b| a.0 == b.0).filter_map(|parts| {
            let statuses: Vec<PolledStatus> = parts.iter().map(|(_, part)| part.status.clone()).collect();
            Some((PolledStatus::of_parts(&statuses)?, parts.first()?.1.vantage))
        });
        by_system.min_by_key(|(polled, _)| (polled.is_vacant, polled.status == Status::Unknown, polled.status))
    }

    /// That of the poller with the worst news. The receiving end sees why a consumer keeps leaving, so it comes first.
    pub fn cause(&self) -> Option<&Cause> {
        let with_cause = self.iter().filter(|assessment| assessment.cause.is_some());
        let explains = |Assessment { status, cause, .. }: &Assessment| {
            let is_outage = cause.as_ref().is_some_and(|cause| cause.class == ErrorClass::Unreachable);
            status.is_downstream && (is_outage || !status.is_blind)
        };
        with_cause.min_by_key(|assessment| (!explains(assessment), assessment.status.status))?.cause.as_ref()
    }

    pub fn system(&self, vantage: Vantage) -> Option<System> {
        self.0.iter().find(|(_, assessment)| assessment.vantage == vantage).map(|(system, _)| *system)
    }

    /// Those of one poller, since two would count the same records twice.
    pub fn counts(&self) -> Option<(Records, Bytes)> {
        let counting = self.iter().filter_map(|assessment| Some((assessment.runs.is_none(), assessment.counts?)));
        counting
            .min_by_key(|(lacks_runs, (records, _))| (*lacks_runs, records.committed.is_none()))
            .map(|found| found.1)
    }

    pub fn runs(&self) -> Option<&PolledRuns> {
        self.iter().find_map(|assessment| assessment.runs.as_deref())
    }

    pub fn bottleneck(&self) -> Option<&Bottleneck> {
        self.iter().filter_map(|assessment| assessment.bottleneck.as_ref()).min_by_key(|bottleneck| bottleneck.verdict)
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.iter().flat_map(|assessment| &assessment.findings)
    }
}
