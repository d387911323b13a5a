//! Which agent's word gives way to another's: the core's `resolve` in PromQL, made from the same table of overrules.

use indoc::formatdoc;
use lagline_core::merge::OUTLIVED;
use lagline_core::{Ground, OVERRULES, Overrule, Pattern, Status};

use super::builder::indent;
use super::builder::promql::Metric;
use super::queries::*;

pub const HELD_STATUS: &str = "instance_pipeline:lagline_status:held";
pub const HELD_EVIDENCE: &str = "instance_pipeline:lagline_status_evidence:held";
pub const HELD_LAG: &str = "instance_pipeline:lagline_lag_seconds:held";
pub const LEFT_BEHIND: &str = "instance_pipeline:lagline_last_run_outcome:left_behind";
pub const NEWEST_RUN: &str = "instance_pipeline:lagline_last_run_end_timestamp_seconds:newest";

/// Each agent's value of a metric, through a missed scrape.
fn read(metric: Metric, matcher: &str) -> String {
    metric.of(matcher).last("2m").to_string()
}

/// Each agent's status, where it matches.
pub fn status(matcher: &str) -> String {
    if matcher.is_empty() { HELD_STATUS.to_owned() } else { format!("{HELD_STATUS}{{{matcher}}}") }
}

/// How the newest run ended, where its pod has gone and taken the status with it, and no agent sees another.
pub fn runs_left_behind() -> String {
    formatdoc! {"
        {outcome} == 1
        and on ({WITNESS}) {NEWEST_RUN}
        unless on ({WITNESS}) {HELD_STATUS}
        unless on ({PIPELINE}) {observed}",
        outcome = read(LAST_RUN.metric, ""),
        observed = status(OBSERVED),
    }
}

/// Those of them that match.
pub fn left_behind(matcher: &str) -> String {
    format!("{LEFT_BEHIND}{{{matcher}}}")
}

/// The failures that stand. A failed run stops counting once another agent has seen a later one.
pub fn failed() -> String {
    let rules = OVERRULES.chunks(1).filter(|rule| rule[0].loser.admits(Status::Failed));
    let overruled: Vec<String> = rules.map(|rule| defeated(agents(rule[0].loser), rule)).collect();
    formatdoc! {"
        {failed}
        unless on ({WITNESS}) (
          {ended}
          unless on ({WITNESS}) {NEWEST_RUN}
          unless on ({WITNESS}) {slot_gone} == 1
        )
        unless on ({WITNESS}) {overruled}
        or (
        {left_behind}
          and on ({WITNESS}) ({outcome} == 1 or {cause})
        )",
        failed = status(r#"status="failed""#),
        ended = read(LAST_RUN_END, ""),
        overruled = overruled.join(&format!("\nunless on ({WITNESS}) ")),
        slot_gone = read(SLOT_STATE.metric, SLOT_GONE),
        left_behind = indent(&left_behind(r#"outcome!="completed""#), 2),
        outcome = read(LAST_RUN.metric, r#"outcome="failed""#),
        cause = read(CAUSE, ""),
    }
}

/// The agents whose status rests on `ground`.
fn resting_on(ground: Ground) -> String {
    format!(r#"{HELD_EVIDENCE}{{evidence="{ground}"}}"#)
}

/// The statuses that match.
fn claims(pattern: Pattern) -> String {
    let words: Option<Vec<&str>> = pattern.statuses.map(|all| all.iter().map(|status| status.as_str()).collect());
    let matcher = match words.as_deref() {
        None => String::new(),
        Some([word]) => format!(r#"status="{word}""#),
        Some(words) => format!(r#"status=~"{}""#, words.join("|")),
    };
    let join = if pattern.holds { "and" } else { "unless" };
    format!("{}\n{join} on ({WITNESS}) {}", status(&matcher), resting_on(pattern.ground))
}

/// The agents that match, by the shortest query.
fn agents(pattern: Pattern) -> String {
    match pattern {
        Pattern { statuses: None, ground, holds: true } => resting_on(ground),
        _ => claims(pattern),
    }
}

/// Keeps those of `losers` in whose pipeline one of `rules` has a winner.
fn defeated(losers: String, rules: &[Overrule]) -> String {
    let winners: Vec<String> = rules.iter().map(|rule| agents(rule.winner)).collect();
    let defeated = format!("{losers}\nand on ({PIPELINE}) (\n{}\n)", indent(&winners.join("\nor "), 2));
    format!("(\n{}\n)", indent(&defeated, 2))
}

/// The statuses that give way to another agent's.
pub fn overruled() -> String {
    let by_loser = OVERRULES.chunk_by(|a, b| a.loser == b.loser);
    let defeated = by_loser.map(|rules| defeated(claims(rules[0].loser), rules));
    defeated.chain([outlived()]).collect::<Vec<_>>().join("\nor ")
}

/// The statuses of logs that have gone quiet, where the pipeline has moved on to another agent.
fn outlived() -> String {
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
        down = status(r#"status=~"stalled|silent""#),
        last_event = LAST_EVENT.derived(read(LAST_EVENT, "")).by(WITNESS),
        seconds = OUTLIVED.as_secs(),
        observed = status(OBSERVED),
        silent = status(r#"status="silent""#),
        stalled = status(r#"status="stalled""#),
        log = resting_on(Ground::Log),
    }
}

/// The lags that stand. Only a poller's lag has a resolution.
pub fn standing_lags() -> String {
    let (lag, resolution) = (HELD_LAG, read(LAG_RESOLUTION, ""));
    let quality = |word: &str| read(LAG_QUALITY.metric, &format!(r#"quality="{word}""#));
    // A bound gives way to any figure of a poller, and a system's own figure to an exact one.
    let of_logs = formatdoc! {"
        {lag}
        unless on ({WITNESS}) (
          {resolution}
          or {bound} == 1 and on ({PIPELINE}) {resolution}
          or {reported} == 1 and on ({PIPELINE}) ({resolution} == 0 unless on ({WITNESS}) {presumed})
        )",
        presumed = resting_on(Ground::Presumed),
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
          {OVERRULED}
          unless on ({WITNESS}) {lag} <= on ({WITNESS}) {greatest_resolution}
        )",
        runs = resting_on(Ground::Runs),
        greatest_resolution = LAG_RESOLUTION.derived(&resolution).by(WITNESS),
        greatest_of_logs = indent(&LAG.derived(&of_logs).by(PIPELINE), 4),
        of_logs = indent(&format!("or {of_logs}"), 2),
    }
}
