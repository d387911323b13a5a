//! Which agent's word gives way to another's. This is the core's merge of witnesses, for witnesses in different agents.
//! `fixtures/witnesses.yaml` has the cases that both must meet.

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

    /// The statuses that give way to another agent's.
    fn overruled(&self) -> String {
        let evidence = |word: &str| self.read(EVIDENCE, &format!(r#"evidence="{word}""#));
        let slots_active = self.slots_active();
        // An agent of the first release exports no evidence.
        let sees_consumer = formatdoc! {"
            on ({WITNESS}) (
                  {consumer}
                  or on ({WITNESS}) {slots_active}
                ) == 1",
            consumer = evidence("consumer"),
        };
        formatdoc! {r#"
            (
              {troubled}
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
            )"#,
            troubled = self.status(r#"status=~"stalled|silent|falling_behind|catching_up""#),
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

    /// Each agent's lag, without those of the `overruled`, and without a coarse one that a finer one agrees with.
    fn standing_lags(&self, overruled: &str) -> String {
        let (lag, resolution) = (self.lag(), self.read(LAG_RESOLUTION, ""));
        let fine = formatdoc! {"
            {lag}
            unless on ({WITNESS}) {resolution}
            unless on ({WITNESS}) {bound} == 1",
            bound = self.read(LAG_QUALITY.metric, r#"quality="upper_bound""#),
        };
        formatdoc! {"
            {lag}
            unless on ({WITNESS}) {overruled}
            unless on ({WITNESS}) (
              {lag} - on ({WITNESS}) {resolution}
              <= on ({PIPELINE}) group_left ()
            {fine}
            )",
            resolution = LAG_RESOLUTION.derived(resolution).by(WITNESS),
            fine = indent(&LAG.derived(fine).by(PIPELINE), 2),
        }
    }
}
