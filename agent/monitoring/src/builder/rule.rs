//! Rules, and the file that Prometheus reads. It is written as text, since a YAML library would drop the comments.
//! An empty `comment` is left out.

use std::collections::BTreeMap;

use indoc::formatdoc;

use super::indent;
use crate::queries::CONTEXT;

const PIPELINE_NAME: &str = "{{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}";
/// Looked up when the alert is sent. As labels, each change of status or cause would resolve one alert and start another.
const CONTEXT_SENTENCES: &str = concat!(
    "{{ with .Labels.system }} System: {{ . }}.{{ end }}",
    "{{ with .Labels.server }} Server: {{ . }}.{{ end }}",
    "{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.",
    "{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}",
    "{{ with .Labels.status }} Status: {{ . }}.{{ end }}",
    "{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}",
    "{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}",
    r#"{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}"#,
);
const DASHBOARD: &str = concat!(
    r#"/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}"#,
    "&var-pipeline={{ $labels.pipeline | urlquery }}"
);

pub struct Group {
    pub name: &'static str,
    pub comment: &'static str,
    /// The seconds between its evaluations, where an alert promises a time. Otherwise Prometheus's own setting applies.
    pub interval: Option<u32>,
    pub records: Vec<Record>,
    pub alerts: Vec<Alert>,
}

#[derive(Default)]
pub struct Record {
    pub comment: &'static str,
    pub name: &'static str,
    pub expr: String,
    pub labels: Vec<(&'static str, &'static str)>,
}

#[derive(Clone, Default)]
pub struct Alert {
    pub comment: &'static str,
    pub name: &'static str,
    pub expr: String,
    /// How long `expr` must return a series before the alert fires.
    pub wait: Option<&'static str>,
    /// The label that names a part of the pipeline, where each part has an alert of its own.
    pub part: Option<&'static str>,
    /// What has not been seen to recover, with the labels of `expr`. It keeps an alert firing, and raises none.
    pub hold: Option<String>,
    pub severity: &'static str,
    pub summary: &'static str,
    /// A Prometheus template, in which `<pipeline>` stands for the namespace and the name.
    pub description: &'static str,
}

/// Hides some alerts while others fire that have told of the same problem.
pub struct Inhibition {
    pub comment: &'static str,
    pub source: AlertsMatching,
    pub target: AlertsMatching,
    /// The labels in which the two must agree.
    pub equal: &'static str,
}

pub struct AlertsMatching {
    pub names: Vec<&'static str>,
    /// A further matcher, or nothing.
    pub matcher: &'static str,
}

pub fn to_yaml(groups: &[Group]) -> String {
    let groups: Vec<_> = groups.iter().map(|group| indent(&group.to_yaml(), 2)).collect();
    format!("groups:\n{}\n", groups.join("\n\n"))
}

impl Group {
    fn to_yaml(&self) -> String {
        let rules = self.records.iter().map(Record::to_yaml).chain(self.alerts.iter().map(Alert::to_yaml));
        let rules: Vec<_> = rules.map(|rule| indent(&rule, 4)).collect();
        let interval = self.interval.map(|interval| format!("\n  interval: {interval}s")).unwrap_or_default();
        format!("{}- name: {}{interval}\n  rules:\n{}", comment(self.comment), self.name, rules.join("\n\n"))
    }
}

impl Record {
    fn to_yaml(&self) -> String {
        let labels: Vec<_> = self.labels.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("\n  labels: {{{}}}", labels.join(", ")) };
        format!("{}- record: {}{labels}\n  expr: |\n{}", comment(self.comment), self.name, indent(&self.expr, 4))
    }
}

impl Alert {
    pub fn is_of_pipeline(&self) -> bool {
        self.description.contains("<pipeline>")
    }

    /// `with_context` puts its argument in a template that has the pipeline's sample of `CONTEXT` as its dot.
    pub fn annotations(&self, with_context: fn(&str) -> String) -> BTreeMap<&'static str, String> {
        let context = if self.is_of_pipeline() { with_context(CONTEXT_SENTENCES) } else { String::new() };
        let always = [
            ("summary", self.summary.to_owned()),
            ("description", self.description.replace("<pipeline>", PIPELINE_NAME).replace('\n', " ") + &context),
            ("runbook_url", format!("docs/alerts.md#{}", self.name.to_lowercase())),
        ];
        always.into_iter().chain(self.is_of_pipeline().then(|| ("dashboard_url", DASHBOARD.to_owned()))).collect()
    }

    fn to_yaml(&self) -> String {
        let Self { name, severity, summary, .. } = self;
        let annotations = self.annotations(|sentences| {
            let of_pipeline = r#"{pipeline=%q,workload_namespace=%q}" $labels.pipeline $labels.workload_namespace"#;
            [
                "{{ with printf \"",
                CONTEXT,
                of_pipeline,
                " | query }}{{ with first . }}",
                sentences,
                "{{ end }}{{ end }}",
            ]
            .concat()
        });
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
            expr = indent(&self.expr, 4),
            wait = self.wait.map(|wait| format!("\n  for: {wait}")).unwrap_or_default(),
            description = indent(&folded(&annotations["description"]), 6),
            runbook = annotations["runbook_url"],
            dashboard = annotations.get("dashboard_url").map(|url| format!("\n    dashboard_url: '{url}'")).unwrap_or_default(),
        }
    }
}

impl Inhibition {
    /// As an item of Alertmanager's `inhibit_rules`.
    pub fn to_yaml(&self) -> String {
        let equal = if self.equal.is_empty() { String::new() } else { format!("\n  equal: [{}]", self.equal) };
        let [source, target] = [&self.source, &self.target].map(|alerts| {
            let names = format!(r#"alertname=~"{}""#, alerts.names.join("|"));
            let matchers = [names.as_str(), alerts.matcher].into_iter().filter(|matcher| !matcher.is_empty());
            matchers.map(|matcher| format!("\n    - {matcher}")).collect::<String>()
        });
        format!("{}- source_matchers:{source}\n  target_matchers:{target}{equal}", comment(self.comment))
    }
}

/// Breaks a long line at spaces. YAML folds each break back into one.
fn folded(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut().filter(|line| line.len() + word.len() < 108) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(word.to_owned()),
        }
    }
    lines.join("\n")
}

fn comment(text: &str) -> String {
    text.lines().map(|line| format!("# {}\n", line.trim())).collect()
}
