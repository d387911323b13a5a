//! Which agent's word gives way to another's: the core's `resolve` in PromQL, made from the same table of overrules.

use indoc::formatdoc;
use lagline_core::merge::OUTLIVED;
use lagline_core::{Ground, OVERRULES, Overrule, Pattern, Status};

use super::builder::indent;
use super::builder::promql::Metric;
use super::queries::*;

/// How what the agents say is read: by the rules through a missed scrape, and by the panels as it is.
pub trait Witnesses {
    /// Each agent's value of a metric.
    fn read(&self, metric: Metric, matcher: &str) -> String;

    /// Each agent's status, where it matches.
    fn status(&self, matcher: &str) -> String;

    /// Each agent's lag.
    fn lag(&self) -> String;

    /// The agent that saw the newest run end.
    fn newest_run(&self) -> String;

    /// How the newest run ended, where its pod has gone and taken the status with it, and no agent sees another.
    fn left_behind(&self, matcher: &str) -> String {
        formatdoc! {"
            {outcome} == 1
            and on ({WITNESS}) {newest}
            unless on ({WITNESS}) {any}
            unless on ({PIPELINE}) {observed}",
            outcome = self.read(LAST_RUN.metric, matcher),
            newest = self.newest_run(),
            any = self.status(""),
            observed = self.status(OBSERVED),
        }
    }

    /// The failures that stand. A failed run stops counting once another agent has seen a later one.
    fn failed(&self) -> String {
        let rules = OVERRULES.chunks(1).filter(|rule| rule[0].loser.admits(Status::Failed));
        let overruled: Vec<String> = rules.map(|rule| self.defeated(self.agents(rule[0].loser), rule)).collect();
        formatdoc! {"
            {failed}
            unless on ({WITNESS}) (
              {ended}
              unless on ({WITNESS}) {newest}
              unless on ({WITNESS}) {slot_gone} == 1
            )
            unless on ({WITNESS}) {overruled}
            or (
            {left_behind}
              and on ({WITNESS}) ({outcome} == 1 or {cause})
            )",
            failed = self.status(r#"status="failed""#),
            ended = self.read(LAST_RUN_END, ""),
            overruled = overruled.join(&format!("\nunless on ({WITNESS}) ")),
            newest = self.newest_run(),
            slot_gone = self.read(SLOT_STATE.metric, SLOT_GONE),
            left_behind = indent(&self.left_behind(r#"outcome!="completed""#), 2),
            outcome = self.read(LAST_RUN.metric, r#"outcome="failed""#),
            cause = self.read(CAUSE, ""),
        }
    }

    /// The agents whose status rests on `ground`.
    fn resting_on(&self, ground: Ground) -> String {
        format!("{} == 1", self.read(EVIDENCE, &format!(r#"evidence="{ground}""#)))
    }

    /// The statuses that match.
    fn claims(&self, pattern: Pattern) -> String {
        let words: Option<Vec<&str>> = pattern.statuses.map(|all| all.iter().map(|status| status.as_str()).collect());
        let matcher = match words.as_deref() {
            None => String::new(),
            Some([word]) => format!(r#"status="{word}""#),
            Some(words) => format!(r#"status=~"{}""#, words.join("|")),
        };
        let join = if pattern.holds { "and" } else { "unless" };
        format!("{}\n{join} on ({WITNESS}) {}", self.status(&matcher), self.resting_on(pattern.ground))
    }

    /// The agents that match, by the shortest query.
    fn agents(&self, pattern: Pattern) -> String {
        match pattern {
            Pattern { statuses: None, ground, holds: true } => self.resting_on(ground),
            _ => self.claims(pattern),
        }
    }

    /// Keeps those of `losers` in whose pipeline one of `rules` has a winner.
    fn defeated(&self, losers: String, rules: &[Overrule]) -> String {
        let winners: Vec<String> = rules.iter().map(|rule| self.agents(rule.winner)).collect();
        let defeated = format!("{losers}\nand on ({PIPELINE}) (\n{}\n)", indent(&winners.join("\nor "), 2));
        format!("(\n{}\n)", indent(&defeated, 2))
    }

    /// The statuses that give way to another agent's.
    fn overruled(&self) -> String {
        let by_loser = OVERRULES.chunk_by(|a, b| a.loser == b.loser);
        let defeated = by_loser.map(|rules| self.defeated(self.claims(rules[0].loser), rules));
        defeated.chain([self.outlived()]).collect::<Vec<_>>().join("\nor ")
    }

    /// The statuses of logs that have gone quiet, where the pipeline has moved on to another agent.
    fn outlived(&self) -> String {
        formatdoc! {r#"
            (
              {down}
              and on ({WITNESS}) (
                {last_event} + on ({WITNESS}) (0 * ({silent}) or on ({WITNESS}) {seconds} * ({stalled}))
                < on ({PIPELINE}) group_left () max by ({PIPELINE}) (
                  {last_event} and on ({WITNESS}) {log} and on ({WITNESS}) {observed}
                )
              )
              and on ({WITNESS}) {log}
            )"#,
            down = self.status(r#"status=~"stalled|silent""#),
            last_event = LAST_EVENT.derived(self.read(LAST_EVENT, "")).by(WITNESS),
            seconds = OUTLIVED.as_secs(),
            observed = self.status(OBSERVED),
            silent = self.status(r#"status="silent""#),
            stalled = self.status(r#"status="stalled""#),
            log = self.resting_on(Ground::Log),
        }
    }

    /// The lags that stand. Only a poller's lag has a resolution.
    fn standing_lags(&self, overruled: &str) -> String {
        let (lag, resolution) = (self.lag(), self.read(LAG_RESOLUTION, ""));
        let quality = |word: &str| self.read(LAG_QUALITY.metric, &format!(r#"quality="{word}""#));
        // A bound gives way to any figure of a poller, and a system's own figure to an exact one.
        let of_logs = formatdoc! {"
            {lag}
            unless on ({WITNESS}) (
              {resolution}
              or {bound} == 1 and on ({PIPELINE}) {resolution}
              or {reported} == 1 and on ({PIPELINE}) ({resolution} == 0 unless on ({WITNESS}) {presumed})
            )",
            presumed = self.resting_on(Ground::Presumed),
            bound = quality("upper_bound"),
            reported = quality("reported"),
        };
        formatdoc! {"
            (
              {lag} and on ({WITNESS}) {resolution}
              unless on ({WITNESS}) (
                {lag} - on ({PIPELINE}) group_left ()
            {greatest_of_logs}
                > 0 <= on ({WITNESS}) {greatest_resolution}
                unless on ({WITNESS}) {runs}
              )
            {of_logs}
            )
            unless on ({WITNESS}) (
              {overruled}
              unless on ({WITNESS}) {lag} <= on ({WITNESS}) {greatest_resolution}
            )",
            runs = self.resting_on(Ground::Runs),
            greatest_resolution = LAG_RESOLUTION.derived(&resolution).by(WITNESS),
            greatest_of_logs = indent(&LAG.derived(&of_logs).by(PIPELINE), 4),
            of_logs = indent(&format!("or {of_logs}"), 2),
        }
    }
}
