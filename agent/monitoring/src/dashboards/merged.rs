//! What the agents say of a pipeline, merged as the recording rules merge it. Each query has one series a pipeline.

use indoc::formatdoc;
use serde_json::{Value, json};

use crate::builder::dashboard::annotation;
use crate::builder::panel::{Panel, stat};
use crate::builder::promql::{Metric, Series, max};
use crate::queries::*;

/// The pipelines that these matchers select.
pub struct Merged(pub &'static str);

impl Merged {
    /// The number that `STATUS` gives to the status. Without the recording rules, it is the worst that any agent gives.
    pub fn status_number(&self) -> String {
        let failed_run = formatdoc! {"
            {failed} == 1 and on ({WITNESS}) {newest}
            unless on ({PIPELINE}) {observed}",
            failed = self.read(LAST_RUN.metric, r#"outcome="failed""#),
            newest = LAST_RUN_END.of(self.0).largest(PIPELINE),
            observed = self.status(OBSERVED),
        };
        let alternatives = [
            self.read(max(CURRENT_STATUS), ""),
            format!(r#"label_replace({failed_run}, "status", "failed", "", "")"#),
            self.status(OBSERVED),
            self.status(r#"status="standby""#),
            self.status(""),
        ];
        // Among those of one alternative, the numbers fall in the order in which the statuses win.
        let said = alternatives.join(&format!("\nor on ({PIPELINE}) "));
        STATUS.metric.derived(STATUS.numbered(&said)).by(PIPELINE)
    }

    /// The seconds since the first of the agents that give the merged status began to give it.
    pub fn status_age(&self) -> String {
        let (since, merged) = (STATUS_SINCE.of(self.0), self.read(max(CURRENT_STATUS), ""));
        let giving = format!("{since} and on ({WITNESS}) ({} and on ({PIPELINE}, status) {merged})", self.status(""));
        let unmerged = format!("{since} and on ({WITNESS}) {} unless on ({PIPELINE}) {merged}", self.status(OBSERVED));
        format!("time() - {}", STATUS_SINCE.derived(format!("{giving}\nor {unmerged}")).by(PIPELINE))
    }

    /// The seconds until the mute ends.
    pub fn muted_for(&self) -> String {
        let until = format!("{} or {}", self.read(MUTED_UNTIL, ""), self.read(max(HELD_MUTE), ""));
        format!("{} - time() > 0", MUTED_UNTIL.derived(until).by(PIPELINE))
    }

    /// The share of the judged time that was within the objective. Where one agent has judged, that is its own figure.
    /// Totals do not show which moments several have in common, so their time over it comes from the recording rules.
    pub fn attainment(&self, window: &str) -> String {
        let seconds = |states: &str| {
            format!(
                "sum by ({WITNESS}) ({})",
                self.read(ATTAINMENT, &format!(r#"window="{window}", state=~"{states}""#))
            )
        };
        let judged = format!("sum by ({PIPELINE}) ({})", seconds("within|over"));
        formatdoc! {"
            sum by ({PIPELINE}) ({within}) / {judged}
            and count by ({PIPELINE}) ({of_each} > 0) == 1
            or clamp_min(
              1 - ({EVALUATION} * sum by ({PIPELINE}) (sum_over_time({over}[{window}])) or 0 * {judged})
              / (clamp_max({judged} < {span} or {span}, scalar({EVALUATION} * max(count_over_time({HEARTBEAT}[{window}])))) > 0),
              0
            )",
            within = seconds("within"),
            of_each = seconds("within|over"),
            over = self.read(max(OVER_OBJECTIVE), ""),
            span = format!("max by ({PIPELINE}) ({}) - min by ({PIPELINE}) ({})", seconds(".+"), seconds("unknown|muted")),
        }
    }

    /// A band on the charts while the pipeline is muted.
    pub fn mutes(&self) -> Value {
        let mut band = annotation("Mutes", "{{pipeline}} is muted", &self.muted_for());
        band["iconColor"] = json!("purple");
        band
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
        self.standing_lags().by(PIPELINE)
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
            lag = self.read(LAG, ""),
        };
        LAG.derived(lag).by(&format!("{PIPELINE}, name"))
    }

    /// The series of the agent whose lag is shown.
    pub fn largest_lag(&self) -> String {
        self.standing_lags().largest(PIPELINE)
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

    fn read(&self, metric: Metric, matcher: &str) -> String {
        let separator = if matcher.is_empty() { "" } else { ", " };
        metric.of(&format!("{}{separator}{matcher}", self.0)).to_string()
    }

    /// Each agent's status, where it matches.
    fn status(&self, matcher: &str) -> String {
        format!("{} == 1", self.read(STATUS.metric, matcher))
    }

    fn standing_lags(&self) -> Series {
        LAG.derived(format!("{} unless on ({WITNESS}) {}", self.read(LAG, ""), self.read(max(OVERRULED_LAG), "")))
    }

    fn unless_overruled(&self, series: &str) -> String {
        format!("{series}\nunless on ({WITNESS}) {}", self.read(max(OVERRULED), ""))
    }
}

/// Whether the recording rules work. Without them, a status that another agent would overrule is shown.
pub fn recording_rules() -> Panel {
    stat("Recording rules", "Without them no alert of a pipeline fires, and the worst word of any agent is shown here.")
        .value(format!("group({HEARTBEAT}) or 0 * group({BUILD_INFO})"))
        .words(&[("loaded", 1, "text"), ("missing", 0, "red")])
}
