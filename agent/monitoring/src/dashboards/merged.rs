//! What the agents say of a pipeline, merged as the recording rules merge it. Each query has one series a pipeline.

use indoc::formatdoc;
use serde_json::{Value, json};

use crate::builder::dashboard::annotation;
use crate::builder::promql::Metric;
use crate::merge::Witnesses;
use crate::queries::*;

/// The pipelines that these matchers select.
pub struct Merged(pub &'static str);

impl Witnesses for Merged {
    fn read(&self, metric: Metric, matcher: &str) -> String {
        let separator = if matcher.is_empty() { "" } else { ", " };
        metric.of(&format!("{}{separator}{matcher}", self.0)).to_string()
    }

    fn status(&self, matcher: &str) -> String {
        format!("{} == 1", self.read(STATUS.metric, matcher))
    }

    fn lag(&self) -> String {
        self.read(LAG, "")
    }

    fn newest_run(&self) -> String {
        LAST_RUN_END.of(self.0).largest(PIPELINE)
    }
}

impl Merged {
    /// The number that `STATUS` gives to the status.
    pub fn status_number(&self) -> String {
        let numbered = |word, expr| format!("{} * {}", STATUS.number(word), STATUS.metric.derived(expr).by(PIPELINE));
        // The numbers of these fall in the order in which they win.
        let observed = STATUS.numbers(self.0, &["failed", "standby", "unknown"]);
        let alternatives = [
            numbered("failed", self.failed()),
            STATUS.metric.derived(self.unless_overruled(&observed)).by(PIPELINE),
            numbered("finished", self.left_behind(r#"outcome="completed""#)),
            numbered("standby", self.status(r#"status="standby""#)),
            numbered("unknown", self.status("")),
        ];
        alternatives.join("\nor ")
    }

    /// The seconds since the first of the agents that give the merged status began to give it.
    pub fn status_age(&self) -> String {
        let since = formatdoc! {"
            {since} and on ({WITNESS}) (
              {own} == on ({PIPELINE}) group_left () ({merged})
            )",
            since = STATUS_SINCE.of(self.0),
            own = STATUS.numbers(self.0, &[]),
            merged = self.status_number(),
        };
        format!("time() - {}", STATUS_SINCE.derived(since).by(PIPELINE))
    }

    /// Marks on the charts: a line where each incident began, and a band from when that was certain to its recovery.
    pub fn incidents(&self) -> [Value; 2] {
        let standing = self.unless_overruled(&self.read(INCIDENT_START, ""));
        let starts = INCIDENT_START.derived(standing).by(&format!("{PIPELINE}, status, held_up_by"));
        let mut began = annotation(
            "Starts of incidents",
            "An incident of {{pipeline}} began",
            &format!("1000 * {}", INCIDENT_START.of(self.0).by(PIPELINE)),
        );
        began["useValueForTime"] = json!(true);
        let mut lasted = annotation("Incidents", "{{pipeline}}: {{status}}", &starts);
        lasted["textFormat"] = json!("Held up by: {{held_up_by}}");
        [began, lasted]
    }

    /// Its label `cause` has the side and the class. A cause that names a side comes first.
    pub fn cause(&self) -> String {
        let one = |matcher| CAUSE.derived(self.unless_overruled(&self.read(CAUSE, matcher))).largest(PIPELINE);
        let sided = format!(r#"label_join({}, "cause", ", ", "side", "class")"#, one(r#"side!="""#));
        let other = format!(r#"label_join({}, "cause", "", "class")"#, one(""));
        CAUSE.derived(format!("{sided}\nor on ({PIPELINE}) {other}")).by(&format!("{PIPELINE}, cause"))
    }

    pub fn lag_seconds(&self) -> String {
        LAG.derived(self.standing_lags(&format!("({})", self.overruled()))).by(PIPELINE)
    }

    /// The lag, with a label `name` that reads `lag`, `lag ≤` or `lag ≥`.
    pub fn named_lag(&self) -> String {
        let named = |quality: &str, name: &str| {
            let holds = self.read(LAG_QUALITY.metric, &format!(r#"quality="{quality}""#));
            format!(r#"label_replace({holds} == 1, "name", "{name}", "", "")"#)
        };
        let lag = formatdoc! {r#"
            {largest} * on ({WITNESS}) group_left (name) (
              {upper}
              or on ({WITNESS}) {lower}
              or on ({WITNESS}) label_replace({lag} * 0 + 1, "name", "lag", "", "")
            )"#,
            largest = self.largest_lag(),
            upper = named("upper_bound", "lag ≤"),
            lower = named("lower_bound", "lag ≥"),
            lag = self.lag(),
        };
        LAG.derived(lag).by(&format!("{PIPELINE}, name"))
    }

    /// The series of the agent whose lag is shown.
    pub fn largest_lag(&self) -> String {
        LAG.derived(self.standing_lags(&format!("({})", self.overruled()))).largest(PIPELINE)
    }

    pub fn lag_peak(&self) -> String {
        LAG_PEAK.derived(self.unless_overruled(&self.read(LAG_PEAK, ""))).by(PIPELINE)
    }

    /// The number that `LAG_QUALITY` gives to the quality of the lag that is shown.
    pub fn lag_quality(&self) -> String {
        let known = format!("{} and on ({WITNESS}) {}", LAG_QUALITY.numbers(self.0, &["unknown"]), self.largest_lag());
        let unknown = LAG_QUALITY.metric.of(&format!(r#"{}, quality="unknown""#, self.0)).by(PIPELINE);
        format!("{}\nor {} + 0 * {unknown}", LAG.derived(known).by(PIPELINE), LAG_QUALITY.number("unknown"))
    }

    fn unless_overruled(&self, series: &str) -> String {
        format!("{series}\nunless on ({WITNESS}) ({})", self.overruled())
    }
}
