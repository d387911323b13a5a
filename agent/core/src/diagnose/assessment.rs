//! What a poller makes of a pipeline, in terms that name no system. A pipeline can have several pollers.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::compare::view::Comparison;
use crate::diagnose::bottleneck::Bottleneck;
use crate::diagnose::legs::{Arrivals, Legs};
use crate::diagnose::opinion::{Opinion, Sight, Stretch};
use crate::diagnose::proof::Proof;
use crate::diagnose::resolve::{Claim, resolve};
use crate::diagnose::{cause, chain};
use crate::lag::{Quality, Reading};
use crate::ledger::view::{Bytes, Records, Runs, StreamView};
use crate::types::error::Cause;
use crate::types::finding::Finding;
use crate::types::loss::Sign;
use crate::types::settings::Expectations;
use crate::types::status::Status;
use crate::types::system::System;
use crate::types::time::Time;

#[derive(Clone, Debug)]
pub struct Assessment {
    pub opinion: Opinion,
    /// They stand even while the polls fail.
    pub counts: Option<(Records, Bytes)>,
    /// From a poller that sees the runs themselves. Its counts then stand in place of those of any log.
    pub runs: Option<Box<PolledRuns>>,
    /// It is used where the pipeline's own timings give no verdict.
    pub bottleneck: Option<Bottleneck>,
    pub findings: Vec<Finding>,
    /// Of faults that go on. They stand even while the polls fail.
    pub signs: Vec<Sign>,
    pub proof: Proof,
    /// They stand even while the polls fail.
    pub comparisons: Vec<Comparison>,
    pub sampled_tables: Vec<SampledTable>,
    /// The slots of those of its connectors whose first snapshot is moving.
    pub slots_in_snapshot: Vec<String>,
    /// Those of its slots that are in trouble. It is empty if it watches more than slots.
    pub slots_in_trouble: Vec<String>,
}

/// How fresh a table is, by a heartbeat or a watermark at both of its ends.
#[derive(Clone, Debug)]
pub struct SampledTable {
    pub schema: Option<String>,
    pub name: String,
    pub lag: Reading,
    pub last_arrival: Time,
    /// The destination has all that was written before this moment.
    pub through: Time,
}

#[derive(Clone, Debug)]
pub struct PolledRuns {
    pub runs: Runs,
    pub streams: Vec<StreamView>,
    /// By code.
    pub errors: BTreeMap<String, u64>,
    /// When the last run that completed began.
    pub through: Time,
    /// By its schedule.
    pub success_every: Option<Duration>,
}

/// Why a poll failed.
#[derive(Clone, Debug, PartialEq)]
pub struct PollFailure {
    pub cause: Cause,
    /// In lagline's own words, since the error's can quote a credential.
    pub message: String,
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

/// The assessments of one pipeline, each with the system that made it.
#[derive(Debug, Default)]
pub(crate) struct Assessments(pub Vec<(System, Assessment)>);

impl Assessment {
    pub fn new(opinion: Opinion) -> Assessment {
        Assessment {
            opinion,
            counts: None,
            runs: None,
            bottleneck: None,
            findings: Vec::new(),
            signs: Vec::new(),
            proof: Proof::default(),
            comparisons: Vec::new(),
            sampled_tables: Vec::new(),
            slots_in_snapshot: Vec::new(),
            slots_in_trouble: Vec::new(),
        }
    }
}

impl PolledRuns {
    /// What is expected of a pipeline with these runs. The config's own settings come first.
    pub fn added_to(&self, configured: Expectations) -> Expectations {
        Expectations {
            expected: configured.expected || self.success_every.is_some(),
            success_every: configured.success_every.or(self.success_every),
            has_runs: true,
            ..configured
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

    /// Ends the spell, or adds to it, by the outcome of a poll. Returns what that found.
    pub fn note<T>(spell: &mut Option<PollFailure>, outcome: Result<T, PollFailure>, now: Time) -> Option<T> {
        match outcome {
            Ok(found) => {
                *spell = None;
                Some(found)
            }
            Err(failure) => {
                failure.join(spell, Some(now));
                None
            }
        }
    }

    /// The server is away, for others too as far as can be told. One that only refuses the poller is not.
    pub fn is_outage(&self) -> bool {
        self.cause.is_outage()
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

impl Assessments {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn iter(&self) -> impl Iterator<Item = &Assessment> {
        self.0.iter().map(|(_, assessment)| assessment)
    }

    /// One for each system that watches a wanted stretch. Those of one system watch parts of the pipeline.
    fn by_system(&self, is_wanted: fn(Stretch) -> bool) -> Vec<Opinion> {
        let is_all_vacant = self.iter().all(|it| it.opinion.is_vacant());
        let counts = |opinion: &&Opinion| is_wanted(opinion.stretch) && (is_all_vacant || !opinion.is_vacant());
        let whole = |parts: &[(System, Assessment)]| {
            chain::side_by_side(&parts.iter().map(|(_, it)| &it.opinion).filter(counts).cloned().collect::<Vec<_>>())
        };
        self.0.chunk_by(|a, b| a.0 == b.0).filter_map(whole).collect()
    }

    /// The opinions on the way to a broker and on the way from it. `None` if no broker is watched.
    fn around_broker(&self) -> Option<(Option<Opinion>, Option<Opinion>)> {
        self.iter().find(|it| it.opinion.stretch.touches_broker())?;
        let source = resolved(&self.by_system(Stretch::precedes_connector));
        let connector = resolved(&self.by_system(|stretch| matches!(stretch, Stretch::ToBroker { .. })));
        let upstream = match (connector, source) {
            (Some(connector), Some(_)) if self.source_only_awaits_snapshots() => Some(connector),
            (Some(connector), Some(source)) => Some(chain::fed_by(&connector, &source)),
            (connector, source) => connector.or(source),
        };
        Some((upstream, self.sink()))
    }

    /// Nothing reads a slot during its connector's first snapshot. That says nothing for another connector's slot.
    fn source_only_awaits_snapshots(&self) -> bool {
        let is_excused = |slot: &String| self.iter().any(|it| it.slots_in_snapshot.contains(slot));
        let only_awaits = |it: &Assessment| {
            let slots = &it.slots_in_trouble;
            it.opinion.status != Status::Failed && !slots.is_empty() && slots.iter().all(is_excused)
        };
        let troubled =
            || self.iter().filter(|it| it.opinion.stretch.precedes_connector() && it.opinion.status.is_trouble());
        troubled().next().is_some() && troubled().all(only_awaits)
    }

    /// A sink's own metrics leave out what it has yet to fetch, so its group's lag stands, whoever has the status.
    fn sink(&self) -> Option<Opinion> {
        let mut each = self.by_system(|stretch| stretch == Stretch::FromBroker);
        // For the same reason, a sink that holds nothing does not vouch for a group that cannot be seen.
        if each.iter().any(|it| it.sight == Sight::Blind) {
            each.retain(|it| it.status != Status::Idle || it.basis.consumer);
        }
        let whole = resolved(&each)?;
        let exact = each.iter().map(|it| it.lag).find(|it| it.lag.is_some() && it.quality != Quality::LowerBound);
        let slack = each.iter().map(|it| it.slack).max().unwrap_or_default();
        Some(Opinion { lag: exact.unwrap_or(whole.lag), slack, awaits_delivery: chain::await_delivery(&each), ..whole })
    }

    /// The witnesses among the pollers. All those of a way through a broker are one.
    pub fn opinions(&self, arrivals: &Arrivals, now: Time) -> Vec<Opinion> {
        let mut all = match self.around_broker() {
            Some((Some(upstream), Some(sink))) => vec![chain::end_to_end(&upstream, &sink, arrivals, now)],
            Some((upstream, sink)) => upstream.into_iter().chain(sink).collect(),
            None => return self.by_system(|_| true),
        };
        all.extend(self.by_system(|stretch| stretch == Stretch::EndToEnd));
        all
    }

    pub fn note_arrivals(&self, arrivals: &mut Arrivals, now: Time) {
        if let Some((Some(upstream), Some(sink))) = self.around_broker() {
            arrivals.note(now, upstream.lag.figure(), sink.lag.lag);
            if upstream.status.is_down() {
                arrivals.stopped_at = now;
            }
        }
    }

    /// `None` unless more than one leg is watched.
    pub fn legs(&self) -> Option<Legs> {
        let (upstream, sink) = self.around_broker()?;
        Some(Legs::of(&upstream?, sink.as_ref()))
    }

    pub fn leave_unobserved(&self, status: Status) -> bool {
        self.iter().any(|assessment| assessment.opinion.leaves_unobserved(status))
    }

    pub fn cause(&self) -> Option<Cause> {
        cause::of_pollers(&self.iter().map(|assessment| &assessment.opinion).collect::<Vec<_>>())
    }

    /// That of a poller which looks at the pipeline itself, and not only at its source or its ends.
    pub fn system_of_pipeline(&self) -> Option<System> {
        let looks_at_it = |opinion: &Opinion| !opinion.basis.slot && opinion.stretch != Stretch::EndToEnd;
        self.0.iter().find(|(_, it)| looks_at_it(&it.opinion)).map(|(system, _)| *system)
    }

    pub fn any_system(&self) -> Option<System> {
        self.0.first().map(|(system, _)| *system)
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

    pub fn signs(&self) -> impl Iterator<Item = &Sign> {
        self.iter().flat_map(|assessment| &assessment.signs)
    }

    /// Worst first.
    pub fn comparisons(&self) -> Vec<Comparison> {
        let mut all: Vec<Comparison> = self.iter().flat_map(|assessment| assessment.comparisons.clone()).collect();
        all.sort_by_key(|comparison| comparison.verdict);
        all
    }

    pub fn sampled_tables(&self) -> impl Iterator<Item = &SampledTable> {
        self.iter().flat_map(|assessment| &assessment.sampled_tables)
    }

    pub fn proofs(&self) -> Vec<(System, Stretch, Proof)> {
        let present = self.0.iter().filter(|(_, it)| !it.opinion.is_vacant());
        present.map(|(system, it)| (*system, it.opinion.stretch, it.proof)).collect()
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.iter().flat_map(|assessment| &assessment.findings)
    }
}

/// One opinion from those of several systems on the same stretch.
fn resolved(opinions: &[Opinion]) -> Option<Opinion> {
    let claims: Vec<Claim> = opinions.iter().map(Opinion::claim).collect();
    let found = resolve(&claims)?;
    let Opinion { lag, resolution, .. } = opinions[found.lag_from.unwrap_or(found.status_from)];
    Some(Opinion { lag, resolution, ..opinions[found.status_from].clone() })
}

#[test]
fn a_sink_that_holds_nothing_does_not_vouch_for_brokers_that_are_away() {
    use crate::diagnose::basis::Basis;

    let from_broker =
        |system, opinion| (System::named(system), Assessment::new(Opinion { stretch: Stretch::FromBroker, ..opinion }));
    let sink = Opinion { status: Status::Idle, basis: Basis::default(), ..Opinion::unknown("") };
    let group =
        Opinion { status: Status::Stalled, basis: Basis { presumed: true, ..Basis::default() }, ..Opinion::stale() };
    let both = Assessments(vec![from_broker("connect", sink), from_broker("kafka", group)]);
    assert_eq!(both.sink().map(|opinion| opinion.status), Some(Status::Stalled));
}
