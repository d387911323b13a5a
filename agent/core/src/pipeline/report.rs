//! A pipeline as the report shows it.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Pipeline;
use crate::diagnose::bottleneck::{Bottleneck, Verdict};
use crate::diagnose::status::Ruling;
use crate::freshness::{self, objectives::Objectives};
use crate::lag::{Quality, Reading};
use crate::ledger::Ended;
use crate::types::error::Cause;
use crate::types::finding::{Finding, FindingCode};
use crate::types::name::PipelineId;
use crate::types::settings::Settings;
use crate::types::status::Status;
use crate::view::{LagView, LegsView, PipelineView, Proofs, RunView, Runs};

impl Pipeline {
    /// The picture at the last tick.
    pub fn view(&self, id: &PipelineId, settings: &Settings, objectives: &Objectives<'_>) -> PipelineView {
        let case = self.case();
        let Ruling { judgement, lag, evidence, objective, .. } = case.rule();
        let cause = self.cause(judgement.status(), settings.error_text);
        let (records, bytes, streams) = self.ledger.balances(self.clock);
        let phase_histograms = self.phases.histograms();
        let waited =
            self.ledger.oldest_emitted().filter(|_| self.lag.knows_source_times && lag.quality == Quality::Measured);
        let parts = waited.zip(lag.lag).map(|(emitted, lag)| {
            (lag.saturating_sub(self.clock.elapsed(emitted)), self.clock.elapsed(emitted).min(lag))
        });
        let seconds = |time: Option<Duration>| time.map(|time| time.as_secs_f64());
        let comparisons = self.assessments.comparisons();
        let incidents = self.incidents.view(self.clock);
        let mut view = PipelineView {
            name: id.name().to_owned(),
            workload_namespace: id.namespace().map(str::to_owned),
            system: self.system().map(|system| system.to_string()),
            workload_pod: self.workload.as_ref().map(|workload| workload.pod.clone()),
            labels: BTreeMap::new(),
            muted_until: None,
            mute_reason: None,
            departed: self.is_withdrawn(),
            status: judgement.status(),
            status_reason: judgement.to_string(),
            status_since: self.transitions.0.back().and_then(|transition| transition.time),
            transitions: self.transitions.0.iter().cloned().collect(),
            integrity: self.integrity(&comparisons),
            comparisons,
            records,
            bytes,
            streams,
            stream_objectives: Vec::new(),
            checkpoints: self.ledger.checkpoints(),
            batches: self.batches,
            write_retries: self.write_retries,
            phase_seconds: phase_histograms
                .iter()
                .map(|(phase, times)| (phase.clone(), times.sum().as_nanos() as f64 / 1e9))
                .collect(),
            lag: LagView {
                seconds: seconds(lag.lag),
                quality: lag.quality,
                reason: lag.reason.to_owned(),
                max_seconds: seconds(self.lag.max),
                peak_seconds: seconds(self.lag.peak.at(self.clock)),
                catch_up_seconds: seconds(judgement.time_to_catch_up()),
                objective_seconds: seconds(self.expectations.lag_objective),
                source_seconds: seconds(parts.map(|parts| parts.0)),
                destination_seconds: seconds(parts.map(|parts| parts.1)),
                legs: self.assessments.legs().map(LegsView::of),
            },
            bottleneck: self.bottleneck(judgement.status(), lag, cause.as_ref(), settings),
            cause,
            spells: self.spells.view(&incidents, self.clock),
            spells_forgotten: self.spells.forgotten(),
            incidents,
            incidents_total: self.incidents.total(),
            attainment: self.timeline.attainment(),
            periods: self.timeline.periods(),
            time_spent: self.timeline.counters(),
            judged_at: self.clock.wall(),
            errors: self.errors.0.clone(),
            progress: self.reads.view(|stream| self.ledger.emitted_in_run(stream)),
            runs: self.runs.declared.then(|| self.runs()),
            last_event: self.life.last_event.wall(),
            last_commit: self.life.commits.last.wall(),
            committed_through: None,
            findings: self.all_findings(),
            expected_since: self.expected_since.wall(),
            success_objective_seconds: seconds(self.expectations.success_every),
            dataflow: self.dataflows.as_ref().and_then(|dataflows| dataflows.view()),
            lines: self.lines,
            judged_objective_seconds: seconds(objective),
            history: self.history.points(),
            evidence,
            proofs: self.proofs(),
            trails: self.ledger.trails.view(),
            is_unobserved: self.assessments.leave_unobserved(judgement.status()),
            phase_histograms,
            commit_latency: self.commit_latency.clone(),
        };
        let polled_runs = self.assessments.runs();
        let is_polled_count = polled_runs.is_some() || view.records.emitted.is_none();
        if let Some((records, bytes)) = self.assessments.counts().filter(|_| is_polled_count) {
            view.records = records;
            view.bytes = bytes;
            view.trails.clear();
        }
        if let Some(polled) = polled_runs {
            view.runs = Some(polled.runs.clone());
            view.streams.clone_from(&polled.streams);
            view.errors.clone_from(&polled.errors);
        } else if self.is_counted_elsewhere() {
            view.runs = None;
            view.errors.clear();
        }
        for records in view.streams.iter_mut().map(|stream| &mut stream.records).chain([&mut view.records]) {
            // Sums stop there, and do not wrap round.
            if records.emitted == Some(u64::MAX) {
                records.doubt();
            }
        }
        for coverage in view.streams.iter_mut().flat_map(|stream| &mut stream.coverage) {
            coverage.acknowledged = coverage.last_run_end.is_some_and(|end| end <= self.excused_through);
        }
        freshness::add_sampled(&mut view.streams, self.assessments.sampled_tables());
        view.integrity.signs.iter().for_each(|sign| sign.finding().add_to(&mut view.findings));
        objectives.apply(&mut view, self.watched_since);
        freshness::work_out(&mut view);
        view
    }

    fn proofs(&self) -> Proofs {
        // A consumer may confirm to its source what it has yet to store.
        let oldest_pending = self.pending().and_then(|pending| pending.oldest.known());
        Proofs {
            by_runs: self.assessments.runs().map_or(self.ledger.completed.through, |polled| polled.through),
            by_events: self.caught_up_to,
            by_polls: self.polled_proof.through.map(|through| oldest_pending.map_or(through, |it| it.min(through))),
            has_broker: self.polled_proof.has_broker,
        }
    }

    fn bottleneck(&self, status: Status, lag: Reading, cause: Option<&Cause>, settings: &Settings) -> Bottleneck {
        let of_legs = self.assessments.legs().and_then(|legs| legs.bottleneck(status));
        if status == Status::Stalled {
            return of_legs.unwrap_or_else(|| Bottleneck::of_stall(cause));
        }
        let figure = lag.figure();
        let figure = figure.or((status == Status::Idle).then_some(Duration::ZERO));
        let timed = self.window.judge(self.clock, settings.verdict_window, figure);
        let found = match of_legs.or_else(|| self.assessments.bottleneck().cloned()) {
            Some(polled) if timed.verdict == Verdict::Unknown => polled,
            _ => timed,
        };
        if found.verdict == Verdict::None
            && matches!(status, Status::Silent | Status::FallingBehind | Status::CatchingUp)
        {
            let evidence = format!("the timings do not explain its status: {}", found.evidence);
            return Bottleneck { verdict: Verdict::Unknown, evidence, ..found };
        }
        found
    }

    fn runs(&self) -> Runs {
        let history = &self.runs;
        let ended = |run: &Ended| RunView {
            id: run.id.clone(),
            outcome: Some(run.outcome),
            start: run.started.wall(),
            end: run.ended.wall(),
            records: run.committed,
        };
        Runs {
            completed: history.completed,
            failed: history.failed,
            cancelled: history.cancelled,
            current: self.ledger.current_run().map(|(id, started)| RunView {
                id: id.map(str::to_owned),
                outcome: None,
                start: started.wall(),
                end: None,
                records: None,
            }),
            last: history.last.as_ref().map(ended),
            recent: history.recent.iter().map(ended).collect(),
            last_success: history.last_success.wall(),
        }
    }

    fn all_findings(&self) -> Vec<Finding> {
        let mut findings = self.findings.all().to_vec();
        if !self.is_counted_elsewhere() && self.assessments.runs().is_none() {
            findings.extend(self.ledger.findings());
        }
        findings.extend(self.dataflows.iter().flat_map(|dataflows| dataflows.findings()).cloned());
        if self.nesting.overflowed {
            let message = "Many spans named a parent that did not come, so a parent's self time may include its children's. Report every parent, after its children.";
            findings.push(Finding::new(FindingCode::IncompleteTimings, "spans", message));
        }
        if self.is_full {
            let message = "The agent's memory budget is used up, so this pipeline gets no more streams, labels or \
                pending checkpoints than it has. Raise limits.state_bytes, or its share for a namespace.";
            findings.push(Finding::new(FindingCode::StateLimit, "agent", message));
        }
        findings.extend(self.assessments.findings().cloned());
        findings
    }
}
