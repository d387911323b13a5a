//! Rules, and the file that Prometheus reads. It is written as text, since a YAML library would drop the comments.
//! An empty `comment` is left out.

use std::collections::BTreeMap;

use indoc::formatdoc;

use super::indent;

const PIPELINE_NAME: &str = "{{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}";
/// Looked up when the alert is sent. As labels, each change of cause would resolve one alert and start another.
const CAUSE: &str = r#"{{ $of := printf "pipeline=%q,workload_namespace=%q" $labels.pipeline $labels.workload_namespace
}}{{ with printf "lagline_cause{%s,side!=''} or on () lagline_cause{%s}" $of $of | query }}
Cause: {{ with first . | label "side" }}{{ . }}, {{ end }}{{ first . | label "class" }}.{{ end
}}{{ with printf "floor(min(lagline_incident_start_timestamp_seconds{%s}))" $of | query }}
In trouble since {{ first . | value | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}"#;
const DASHBOARD: &str = concat!(
    r#"/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}"#,
    "&var-pipeline={{ $labels.pipeline | urlquery }}"
);

pub struct Group {
    pub name: &'static str,
    pub comment: &'static str,
    /// How often it is evaluated, where an alert promises a time. Otherwise Prometheus's own setting applies.
    pub interval: Option<&'static str>,
    pub records: Vec<Record>,
    pub alerts: Vec<Alert>,
}

pub struct Record {
    pub comment: &'static str,
    pub name: &'static str,
    pub expr: String,
}

pub struct Alert {
    pub comment: &'static str,
    pub name: &'static str,
    pub expr: String,
    /// How long `expr` must return a series before the alert fires.
    pub wait: Option<&'static str>,
    pub hold: Option<Hold>,
    pub severity: &'static str,
    pub summary: &'static str,
    /// A Prometheus template, in which `<pipeline>` stands for the namespace and the name, and `<cause>` for
    /// sentences on the cause and on when the trouble began, where they are known.
    pub description: &'static str,
}

/// What keeps an alert on a pipeline firing. Both queries have the labels of the alert's own.
pub struct Hold {
    /// The pipelines that have not been seen to recover.
    pub unrecovered: String,
    /// The alert's query without the merge of agents, which makes it cheap enough to replay over an hour.
    pub unmerged: String,
}

pub fn to_yaml(groups: &[Group]) -> String {
    let groups: Vec<_> = groups.iter().map(|group| indent(&group.to_yaml(), 2)).collect();
    format!("groups:\n{}\n", groups.join("\n\n"))
}

impl Group {
    fn to_yaml(&self) -> String {
        let rules = self.records.iter().map(Record::to_yaml).chain(self.alerts.iter().map(Alert::to_yaml));
        let rules: Vec<_> = rules.map(|rule| indent(&rule, 4)).collect();
        let interval = self.interval.map(|interval| format!("\n  interval: {interval}")).unwrap_or_default();
        format!("{}- name: {}{interval}\n  rules:\n{}", comment(self.comment), self.name, rules.join("\n\n"))
    }
}

impl Record {
    fn to_yaml(&self) -> String {
        format!("{}- record: {}\n  expr: |\n{}", comment(self.comment), self.name, indent(&self.expr, 4))
    }
}

impl Alert {
    pub fn annotations(&self) -> BTreeMap<&'static str, String> {
        let dashboard = self.description.contains("<pipeline>").then(|| ("dashboard_url", DASHBOARD.to_owned()));
        let always = [
            ("summary", self.summary.to_owned()),
            ("description", self.description.replace("<pipeline>", PIPELINE_NAME)),
            ("runbook_url", format!("docs/alerts.md#{}", self.name.to_lowercase())),
        ];
        always.into_iter().chain(dashboard).collect()
    }

    /// `expr`, and the hold for the pipelines that `firing` returns.
    pub fn held_while(&self, firing: &str) -> String {
        let Some(hold) = &self.hold else { return self.expr.clone() };
        format!(
            "{}\nor (\n{}\n) and on (pipeline, workload_namespace) {firing}",
            self.expr,
            indent(&hold.unrecovered, 2)
        )
    }

    fn to_yaml(&self) -> String {
        let Self { name, severity, summary, .. } = self;
        let annotations = self.annotations();
        // YAML folds this line break back into a space.
        let description =
            annotations["description"].replace(&format!("{PIPELINE_NAME} "), &format!("{PIPELINE_NAME}\n"));
        // Unlike keep_firing_for, this works in every Prometheus, and waits for evidence and not for a time.
        let expr = self.held_while(&format!(r#"ALERTS{{alertname="{name}", alertstate="firing"}}"#));
        formatdoc! {"
            {comment}- alert: {name}
              expr: |
            {expr}{wait}
              labels:
                severity: {severity}
              annotations:
                summary: {summary}
                description: >-
            {description}
                runbook_url: {runbook}{dashboard}",
            comment = comment(self.comment),
            expr = indent(&expr, 4),
            wait = self.wait.map(|wait| format!("\n  for: {wait}")).unwrap_or_default(),
            description = indent(&description.replace("<cause>", CAUSE), 6),
            runbook = annotations["runbook_url"],
            dashboard = annotations.get("dashboard_url").map(|url| format!("\n    dashboard_url: '{url}'")).unwrap_or_default(),
        }
    }
}

fn comment(text: &str) -> String {
    text.lines().map(|line| format!("# {}\n", line.trim())).collect()
}
