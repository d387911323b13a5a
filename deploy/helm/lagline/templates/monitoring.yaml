{{- $monitoring := .Values.monitoring }}
{{- if and $monitoring.podMonitor (include "lagline.canMake" (list . "PodMonitor")) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "lagline.metadata" (list . "" $monitoring.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "lagline.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      interval: {{ $monitoring.intervalSeconds }}s
      authorization:
        credentials: {name: {{ include "lagline.secret" . | quote }}, key: token}
      {{- with include "lagline.tlsSecret" . }}
      scheme: https
      tlsConfig:
        serverName: {{ include "lagline.host" (list $ "central") }}
        ca: {secret: {name: {{ quote . }}, key: {{ include "lagline.caKey" $ | quote }}}}
      {{- end }}
      # Each names its action. The API server would add it, and Argo CD would take that for a difference.
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
        # An agent's counts outlive its pod. Under a new instance they would look like new counters.
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: instance}
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component], regex: central, replacement: central, targetLabel: instance}
        - {action: labeldrop, regex: pod}
        {{- range $monitoring.relabelings }}
        - {{ include "lagline.overlay" (list (dict "action" "replace") .) }}
        {{- end }}
{{- end }}
{{- if and $monitoring.rules (include "lagline.canMake" (list . "PrometheusRule")) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "lagline.metadata" (list . "" $monitoring.labels) | nindent 2 }}
spec:
  {{- $rules := .Files.Get "dashboards/alerts/prometheus.yaml" | required "the chart's link to dashboards/ is broken" | fromYaml }}
  {{- $disabled := default list $monitoring.disabledAlerts }}
  {{- $unknown := $disabled }}
  {{- $groups := list }}
  {{- range $rules.groups }}
    {{- $kept := list }}
    {{- range .rules }}
      {{- /* An alert's condition goes with it, or it could still be the first of an outage. */}}
      {{- $name := default (dig "labels" "alert" "" .) .alert }}
      {{- if has $name $disabled }}
        {{- $unknown = without $unknown $name }}
      {{- else if or .record (ne (toString $monitoring.alerts) "false") }}
        {{- $kept = append $kept . }}
      {{- end }}
      {{- with .annotations }}
        {{- $_ := set . "runbook_url" (print (default "" $monitoring.runbookBase) .runbook_url) }}
      {{- end }}
      {{- if dig "annotations" "dashboard_url" "" . }}
        {{- $_ := set .annotations "dashboard_url" (print (default "" $monitoring.grafanaUrl | trimSuffix "/") .annotations.dashboard_url) }}
      {{- end }}
      {{- /* An AlertmanagerConfig routes only the alerts that have its namespace as a label. */}}
      {{- if .alert }}
        {{- $_ := set .labels "namespace" $.Release.Namespace }}
        {{- $labels := .labels }}
        {{- range $key, $value := include "lagline.asText" $monitoring.alertLabels | fromYaml }}{{ $_ = set $labels $key $value }}{{ end }}
      {{- end }}
    {{- end }}
    {{- if $kept }}{{ $groups = append $groups (set . "rules" $kept) }}{{ end }}
  {{- end }}
  {{- with $unknown }}{{ fail (printf "monitoring.disabledAlerts names no such alert: %s" (join ", " .)) }}{{ end }}
  {{- toYaml (dict "groups" $groups) | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboards }}
{{- /* Together they would pass the 256 KiB that `kubectl apply` allows, so the largest stands apart. */}}
{{- $all := .Files.Glob "dashboards/*.json" }}
{{- if not $all }}{{ fail "the chart's link to dashboards/ is broken" }}{{ end }}
{{- range $suffix := list "-dashboards" "-dashboards-pipeline" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "lagline.metadata" (list $ $suffix $monitoring.dashboardLabels) | nindent 2 }}
data:
  {{- /* Grafana's sidecar puts every ConfigMap's files in one folder, so their names must be ours. */}}
  {{- range $path, $_ := $all }}
  {{- if eq (eq (base $path) "pipeline.json") (hasSuffix "pipeline" $suffix) }}
  lagline-{{ base $path }}: {{ $.Files.Get $path | fromJson | toJson | quote }}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}
