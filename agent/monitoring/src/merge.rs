//! Which agent's word gives way to another's. This is the core's merge of witnesses, for witnesses in different agents.
//! `fixtures/witnesses.txt` has the cases that both must meet.

use indoc::formatdoc;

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

    /// For each agent that polls the pipeline's slots, 1 if each has a consumer.
    fn slots_active(&self) -> String;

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
        formatdoc! {"
            {failed}
            unless on ({WITNESS}) (
              {ended}
              unless on ({WITNESS}) {newest}
              unless on ({WITNESS}) {slot_gone} == 1
            )
            unless on ({WITNESS}) ({log} == 1 and on ({PIPELINE}) {runs} == 1)
            or (
            {left_behind}
              and on ({WITNESS}) ({outcome} == 1 or {cause})
            )",
            failed = self.status(r#"status="failed""#),
            ended = self.read(LAST_RUN_END, ""),
            log = self.read(EVIDENCE, r#"evidence="log""#),
            runs = self.read(EVIDENCE, r#"evidence="runs""#),
            newest = self.newest_run(),
            slot_gone = self.read(SLOT_STATE.metric, SLOT_GONE),
            left_behind = indent(&self.left_behind(r#"outcome!="completed""#), 2),
            outcome = self.read(LAST_RUN.metric, r#"outcome="failed""#),
            cause = self.read(CAUSE, ""),
        }
    }

    /// The statuses that give way to another agent's.
    fn overruled(&self) -> String {
        let evidence = |word: &str| self.read(EVIDENCE, &format!(r#"evidence="{word}""#));
        let slots_active = self.slots_active();
        // An older agent exports no evidence, so a consumer on each of its slots has to do.
        let sees_consumer = formatdoc! {"
            on ({WITNESS}) (
                  {consumer}
                  or on ({WITNESS}) {slots_active}
                ) == 1",
            consumer = evidence("consumer"),
        };
        formatdoc! {r#"
            (
              {running}
              and on ({WITNESS}) {slot} == 1
              and on ({PIPELINE}) (
                {idle}
                and on ({WITNESS}) {log} == 1
                or {snapshot} == 1
              )
            )
            or (
              {silent}
              unless on ({WITNESS}) {slots_active}
              unless on ({WITNESS}) {log} == 0
              and on ({PIPELINE}) (
                {healthy}
                and {sees_consumer}
              )
            )
            or (
              {stalled}
              and on ({WITNESS}) {streak} == 1
              and on ({PIPELINE}) (
                {idle}
                and {sees_consumer}
              )
            )
            or (
              {any}
              and on ({WITNESS}) (
                {log} == 1 and on ({PIPELINE}) {runs} == 1
                or {presumed} == 1 and on ({PIPELINE}) {healthy}
              )
            )
            or (
              {down}
              and on ({WITNESS}) (
                {last_event} + on ({WITNESS}) (0 * ({silent}) or on ({WITNESS}) 60 * ({stalled}))
                < on ({PIPELINE}) group_left () max by ({PIPELINE}) (
                  {last_event} and on ({WITNESS}) {log} == 1 and on ({WITNESS}) {observed}
                )
              )
              and on ({WITNESS}) {log} == 1
            )"#,
            down = self.status(r#"status=~"stalled|silent""#),
            last_event = LAST_EVENT.derived(self.read(LAST_EVENT, "")).by(WITNESS),
            observed = self.status(OBSERVED),
            any = self.status(""),
            runs = evidence("runs"),
            presumed = evidence("presumed"),
            running = self.status(r#"status=~"stalled|silent|falling_behind|catching_up|ok""#),
            healthy = self.status(r#"status=~"ok|idle|catching_up|falling_behind""#),
            idle = self.status(r#"status="idle""#),
            silent = self.status(r#"status="silent""#),
            stalled = self.status(r#"status="stalled""#),
            slot = evidence("slot"),
            log = evidence("log"),
            snapshot = evidence("snapshot"),
            streak = evidence("streak"),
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
              or {reported} == 1 and on ({PIPELINE}) ({resolution} == 0 unless on ({WITNESS}) {presumed} == 1)
            )",
            presumed = self.read(EVIDENCE, r#"evidence="presumed""#),
            bound = quality("upper_bound"),
            reported = quality("reported"),
        };
        formatdoc! {"
            (
              {lag} and on ({WITNESS}) {resolution}
              unless on ({WITNESS}) (
                {lag} - on ({WITNESS}) {greatest_resolution}
                <= on ({PIPELINE}) group_left ()
            {greatest_of_logs}
              )
            {of_logs}
            )
            unless on ({WITNESS}) (
              {overruled}
              unless on ({WITNESS}) {lag} <= on ({WITNESS}) {greatest_resolution}
            )",
            greatest_resolution = LAG_RESOLUTION.derived(&resolution).by(WITNESS),
            greatest_of_logs = indent(&LAG.derived(&of_logs).by(PIPELINE), 4),
            of_logs = indent(&format!("or {of_logs}"), 2),
        }
    }
}
