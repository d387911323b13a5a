# lagline's alerts for Grafana. They need recording.yaml. docs/alerts.md says how to install it.
# Generated from agent/monitoring by UPDATE=1 cargo test.
apiVersion: 1
groups:
- orgId: 1
  name: lagline-pipelines
  folder: lagline
  interval: 30s
  rules:
  - uid: LaglineLagOverObjective
    title: LaglineLagOverObjective
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join((pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineLagOverObjective"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineLagOverObjective"})) unless on (pipeline, workload_namespace) (pipeline:lagline_alert:firing{alert=~"LaglineLagOverObjective", follow_up="true"} and on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed", follow_up=""}), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join((pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineLagOverObjective"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineLagOverObjective"})) unless on (pipeline, workload_namespace) (pipeline:lagline_alert:firing{alert=~"LaglineLagOverObjective", follow_up="true"} and on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed", follow_up=""}), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: '{{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} was last {{ with .Values.A }}{{ .Value | humanizeDuration }}{{ end }} behind, which is over its objective.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglinelagoverobjective
      summary: A pipeline's lag is over its objective.
  - uid: LaglinePipelineStalled
    title: LaglinePipelineStalled
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join((pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglinePipelineStalled"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglinePipelineStalled"})) unless on (pipeline, workload_namespace) (pipeline:lagline_alert:firing{alert=~"LaglinePipelineStalled", follow_up="true"} and on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed", follow_up=""}), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join((pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglinePipelineStalled"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglinePipelineStalled"})) unless on (pipeline, workload_namespace) (pipeline:lagline_alert:firing{alert=~"LaglinePipelineStalled", follow_up="true"} and on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed", follow_up=""}), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: '{{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has stopped.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglinepipelinestalled
      summary: A pipeline is stalled or silent.
  - uid: LaglinePipelineFallingBehind
    title: LaglinePipelineFallingBehind
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join((pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglinePipelineFallingBehind"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglinePipelineFallingBehind"})) unless on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed"}, "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join((pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglinePipelineFallingBehind"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglinePipelineFallingBehind"})) unless on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed"}, "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: '{{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has been over its objective, or losing ground, for at least 15 minutes.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglinepipelinefallingbehind
      summary: A pipeline is not keeping up.
  - uid: LaglinePipelineUnobserved
    title: LaglinePipelineUnobserved
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join((pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglinePipelineUnobserved"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglinePipelineUnobserved"})) unless on (pipeline, workload_namespace) (pipeline:lagline_alert:firing{alert=~"LaglinePipelineUnobserved", follow_up="true"} and on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed", follow_up=""}) unless on (instance) (last_over_time(lagline_hung[2m]) == 1) unless on (instance) (count by (job, instance) (instance:lagline_polling:stopped)), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join((pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglinePipelineUnobserved"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglinePipelineUnobserved"})) unless on (pipeline, workload_namespace) (pipeline:lagline_alert:firing{alert=~"LaglinePipelineUnobserved", follow_up="true"} and on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed", follow_up=""}) unless on (instance) (last_over_time(lagline_hung[2m]) == 1) unless on (instance) (count by (job, instance) (instance:lagline_polling:stopped)), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: '{{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} should be seen, but no agent can tell how it is doing.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglinepipelineunobserved
      summary: No agent can tell how a pipeline is doing.
  - uid: LaglineSyncMissed
    title: LaglineSyncMissed
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join((pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineSyncMissed"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineSyncMissed"})) unless on (pipeline, workload_namespace) (pipeline:lagline_alert:firing{alert=~"LaglineSyncMissed", follow_up="true"} and on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed", follow_up=""}), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join((pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineSyncMissed"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineSyncMissed"})) unless on (pipeline, workload_namespace) (pipeline:lagline_alert:firing{alert=~"LaglineSyncMissed", follow_up="true"} and on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed", follow_up=""}), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: '{{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has had no completed run on record for {{ with .Values.A }}{{ .Value | humanizeDuration }}{{ end }}.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglinesyncmissed
      summary: A sync has not completed in time.
  - uid: LaglineSyncFailed
    title: LaglineSyncFailed
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join((pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineSyncFailed"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineSyncFailed"})) unless on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed"}, "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join((pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineSyncFailed"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineSyncFailed"})) unless on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed"}, "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: 'The last run of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} failed.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglinesyncfailed
      summary: A sync's last run failed.
  - uid: LaglineSyncCancelled
    title: LaglineSyncCancelled
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join((pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineSyncCancelled"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineSyncCancelled"})) unless on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed"}, "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join((pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineSyncCancelled"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineSyncCancelled"})) unless on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed"}, "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: 'The last run of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} was stopped before it completed.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglinesynccancelled
      summary: A sync's last run was cancelled.
  - uid: LaglineSyncEmpty
    title: LaglineSyncEmpty
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineSyncEmpty"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineSyncEmpty"}), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineSyncEmpty"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineSyncEmpty"}), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: 'The last run of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} completed without committing a record.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglinesyncempty
      summary: A sync's last run committed nothing.
  - uid: LaglineErrorLoop
    title: LaglineErrorLoop
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join((pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineErrorLoop"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineErrorLoop"})) unless on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed"}, "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join((pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineErrorLoop"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineErrorLoop"})) unless on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed"}, "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: '{{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has been reporting errors for 10 minutes.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglineerrorloop
      summary: A pipeline keeps reporting errors.
  - uid: LaglineRowsDiffer
    title: LaglineRowsDiffer
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineRowsDiffer"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineRowsDiffer"}), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineRowsDiffer"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineRowsDiffer"}), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: '{{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has rows that are missing, extra or changed at its destination: {{ with .Values.A }}{{ .Value | humanize }}{{ end }} so far. lagline status names the tables, and lagline verify --show-keys the rows.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglinerowsdiffer
      summary: The rows of a pipeline are not the same at both ends.
  - uid: LaglineRowsUnproven
    title: LaglineRowsUnproven
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineRowsUnproven"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineRowsUnproven"}), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineRowsUnproven"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineRowsUnproven"}), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: 'In {{ with .Values.A }}{{ .Value }}{{ end }} of the tables of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }}, rows are overdue or cannot be compared. lagline status says why.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglinerowsunproven
      summary: Rows are overdue, or cannot be compared.
  - uid: LaglineLossSuspected
    title: LaglineLossSuspected
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join((pipeline_part:lagline_labels:held * on (pipeline, workload_namespace, code) group_left (follow_up, input) topk by (pipeline, workload_namespace, code) (1, pipeline:lagline_alert:firing{alert="LaglineLossSuspected"}) or on (pipeline, workload_namespace, code) pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (code, follow_up, input) ( pipeline:lagline_alert:firing{alert="LaglineLossSuspected"} and on (pipeline, workload_namespace) count by (pipeline, workload_namespace) (pipeline:lagline_alert:firing{alert="LaglineLossSuspected"}) == 1 ) or on (pipeline, workload_namespace, code, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineLossSuspected"})) unless on (pipeline, workload_namespace, code) (pipeline:lagline_alert:firing{alert=~"LaglineLossSuspected", code="slot_lost", follow_up=""} and on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost"}), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join((pipeline_part:lagline_labels:held * on (pipeline, workload_namespace, code) group_left (follow_up, input) topk by (pipeline, workload_namespace, code) (1, pipeline:lagline_alert:firing{alert="LaglineLossSuspected"}) or on (pipeline, workload_namespace, code) pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (code, follow_up, input) ( pipeline:lagline_alert:firing{alert="LaglineLossSuspected"} and on (pipeline, workload_namespace) count by (pipeline, workload_namespace) (pipeline:lagline_alert:firing{alert="LaglineLossSuspected"}) == 1 ) or on (pipeline, workload_namespace, code, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineLossSuspected"})) unless on (pipeline, workload_namespace, code) (pipeline:lagline_alert:firing{alert=~"LaglineLossSuspected", code="slot_lost", follow_up=""} and on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost"}), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: '{{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} may have lost records{{ with .Values.A }}{{ with .Value }}, from {{ . | humanizeTimestamp }}{{ end }}{{ end }}. {{ if eq .Labels.code "batch_unflushed" }}A shutdown cut a batch short, and its remaining changes were never stored. Deploy the sync rules again, which takes a new snapshot.{{ else if eq .Labels.code "count_mismatch" }}The two ends counted different records, so some may be lost or doubled. Compare the two ends, and load again what differs.{{ else if eq .Labels.code "load_failed" }}A run completed without the rows of its failed load jobs. Mend what the destination refused, and load those rows again.{{ else if eq .Labels.code "lock_lost" }}A process went on writing after it had lost its lock, so rows may be stored twice. Stop that process, and deploy the sync rules again for a clean snapshot.{{ else if eq .Labels.code "offsets_reset" }}The offsets of a group were reset forward, past records that it had not read. Stop the group, and set its offsets back while Kafka still has the records.{{ else if eq .Labels.code "own_transactions" }}A replica has transactions of its own, which its source lacks. Find what they changed, and undo that or rebuild the replica.{{ else if eq .Labels.code "publication_missing" }}A publication is gone, so the changes of its tables are not sent. Create the publication again, and copy its tables afresh.{{ else if eq .Labels.code "records_lost" }}Kafka deleted records that a group had not read. Send those records again, or copy the data afresh.{{ else if eq .Labels.code "records_rejected" }}The destination rejected records. Mend what the destination refused, and load those rows again.{{ else if eq .Labels.code "records_skipped" }}A connector skipped records, or sent them to its dead letter queue. Mend what made them fail, and replay them from that queue or from the source.{{ else if eq .Labels.code "reported" }}The pipeline reported that it has lost records. Compare the two ends, and load again what differs.{{ else if eq .Labels.code "rows_missing" }}A subscriber discarded changes, because it lacks the rows that they were for. Compare the tables, and copy afresh those that differ.{{ else if eq .Labels.code "slot_advanced" }}A slot was advanced or made anew, past changes that were never sent. Copy the tables afresh.{{ else if eq .Labels.code "slot_lost" }}A slot is lost, and with it the changes that it had yet to send. Create the slot again, and copy the tables afresh.{{ else if eq .Labels.code "slot_recreated" }}A slot was made anew, and the changes from before that were never sent. Copy the tables afresh.{{ else if eq .Labels.code "table_uncopied" }}A table was added to a subscription without the rows that it had. Copy the table afresh, unless you have copied those rows yourself.{{ else if eq .Labels.code "table_unpublished" }}A table was written to while it was outside its publication. Publish it again and copy it afresh, or refresh the subscription to drop it.{{ else if eq .Labels.code "table_unsubscribed" }}A published table has rows, and the subscription does not include it. Run ALTER SUBSCRIPTION with REFRESH PUBLICATION, which copies it.{{ else if eq .Labels.code "transaction_skipped" }}A transaction was skipped, and its changes were never applied. Compare the tables, and copy afresh those that differ.{{ end }} lagline status names what is affected, and lagline acknowledge clears a loss that has been dealt with.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglinelosssuspected
      summary: A pipeline may have lost records.
  - uid: LaglineStreamStale
    title: LaglineStreamStale
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join((pipeline_part:lagline_labels:held * on (pipeline, workload_namespace, stream) group_left (follow_up, input) topk by (pipeline, workload_namespace, stream) (1, pipeline:lagline_alert:firing{alert="LaglineStreamStale"}) or on (pipeline, workload_namespace, stream, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineStreamStale"})) unless on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed"}, "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join((pipeline_part:lagline_labels:held * on (pipeline, workload_namespace, stream) group_left (follow_up, input) topk by (pipeline, workload_namespace, stream) (1, pipeline:lagline_alert:firing{alert="LaglineStreamStale"}) or on (pipeline, workload_namespace, stream, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineStreamStale"})) unless on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed"}, "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: 'The stream {{ .Labels.stream }} of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has not been refreshed for {{ with .Values.A }}{{ .Value | humanizeDuration }}{{ end }}.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglinestreamstale
      summary: A stream has not been refreshed in time.
  - uid: LaglineSlotLost
    title: LaglineSlotLost
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join(pipeline_part:lagline_labels:held * on (pipeline, workload_namespace, slot) group_left (follow_up, input) topk by (pipeline, workload_namespace, slot) (1, pipeline:lagline_alert:firing{alert="LaglineSlotLost"}) or on (pipeline, workload_namespace, slot) pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (slot, follow_up, input) ( pipeline:lagline_alert:firing{alert="LaglineSlotLost"} and on (pipeline, workload_namespace) count by (pipeline, workload_namespace) (pipeline:lagline_alert:firing{alert="LaglineSlotLost"}) == 1 ) or on (pipeline, workload_namespace, slot, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineSlotLost"}), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join(pipeline_part:lagline_labels:held * on (pipeline, workload_namespace, slot) group_left (follow_up, input) topk by (pipeline, workload_namespace, slot) (1, pipeline:lagline_alert:firing{alert="LaglineSlotLost"}) or on (pipeline, workload_namespace, slot) pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (slot, follow_up, input) ( pipeline:lagline_alert:firing{alert="LaglineSlotLost"} and on (pipeline, workload_namespace) count by (pipeline, workload_namespace) (pipeline:lagline_alert:firing{alert="LaglineSlotLost"}) == 1 ) or on (pipeline, workload_namespace, slot, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineSlotLost"}), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: 'The slot {{ .Labels.slot }} of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} is lost or does not exist.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglineslotlost
      summary: A replication slot is lost or missing.
  - uid: LaglineSlotHeadroomLow
    title: LaglineSlotHeadroomLow
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join(pipeline_part:lagline_labels:held * on (pipeline, workload_namespace, slot) group_left (follow_up, input) topk by (pipeline, workload_namespace, slot) (1, pipeline:lagline_alert:firing{alert="LaglineSlotHeadroomLow"}) or on (pipeline, workload_namespace, slot, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineSlotHeadroomLow"}), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join(pipeline_part:lagline_labels:held * on (pipeline, workload_namespace, slot) group_left (follow_up, input) topk by (pipeline, workload_namespace, slot) (1, pipeline:lagline_alert:firing{alert="LaglineSlotHeadroomLow"}) or on (pipeline, workload_namespace, slot, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineSlotHeadroomLow"}), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: 'The slot {{ .Labels.slot }} of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has {{ with .Values.A }}{{ .Value | humanizePercentage }}{{ end }} of its WAL allowance left.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglineslotheadroomlow
      summary: A replication slot is close to being lost.
  - uid: LaglineWalUnbounded
    title: LaglineWalUnbounded
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineWalUnbounded"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineWalUnbounded"}), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineWalUnbounded"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineWalUnbounded"}), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: 'A slot of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} holds ever more WAL. Without max_slot_wal_keep_size, it will fill the disk.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglinewalunbounded
      summary: A slot holds ever more WAL, and no limit is set.
  - uid: LaglineOldTransaction
    title: LaglineOldTransaction
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineOldTransaction"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineOldTransaction"}), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineOldTransaction"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineOldTransaction"}), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: 'A slot of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} cannot free its WAL, because a transaction has been open for too long.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglineoldtransaction
      summary: An old transaction holds back a slot.
  - uid: LaglineSubscriptionFailed
    title: LaglineSubscriptionFailed
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join((pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineSubscriptionFailed"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineSubscriptionFailed"})) unless on (pipeline, workload_namespace) (pipeline:lagline_alert:firing{alert=~"LaglineSubscriptionFailed", follow_up="true"} and on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed", follow_up=""}), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join((pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineSubscriptionFailed"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineSubscriptionFailed"})) unless on (pipeline, workload_namespace) (pipeline:lagline_alert:firing{alert=~"LaglineSubscriptionFailed", follow_up="true"} and on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed", follow_up=""}), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: 'The subscription of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} will apply nothing until somebody acts.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglinesubscriptionfailed
      summary: A subscription was disabled by an error, or is missing.
  - uid: LaglineReplicaFailed
    title: LaglineReplicaFailed
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join((pipeline_part:lagline_labels:held * on (pipeline, workload_namespace, replica) group_left (follow_up, input) topk by (pipeline, workload_namespace, replica) (1, pipeline:lagline_alert:firing{alert="LaglineReplicaFailed"}) or on (pipeline, workload_namespace, replica, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineReplicaFailed"})) unless on (pipeline, workload_namespace, replica) (pipeline:lagline_alert:firing{alert=~"LaglineReplicaFailed", follow_up="true"} and on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed", follow_up=""}), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join((pipeline_part:lagline_labels:held * on (pipeline, workload_namespace, replica) group_left (follow_up, input) topk by (pipeline, workload_namespace, replica) (1, pipeline:lagline_alert:firing{alert="LaglineReplicaFailed"}) or on (pipeline, workload_namespace, replica, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineReplicaFailed"})) unless on (pipeline, workload_namespace, replica) (pipeline:lagline_alert:firing{alert=~"LaglineReplicaFailed", follow_up="true"} and on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed", follow_up=""}), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: 'The replica {{ .Labels.replica }} of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} will not catch up until somebody acts.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglinereplicafailed
      summary: A MySQL or MariaDB replica has stopped with an error.
  - uid: LaglineOplogLost
    title: LaglineOplogLost
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineOplogLost"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineOplogLost"}), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineOplogLost"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineOplogLost"}), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: 'The oplog no longer holds the changes that {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} needs to go on.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglineoploglost
      summary: A source's oplog has rolled past the checkpoint.
  - uid: LaglineOplogHeadroomLow
    title: LaglineOplogHeadroomLow
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineOplogHeadroomLow"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineOplogHeadroomLow"}), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineOplogHeadroomLow"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineOplogHeadroomLow"}), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: 'Only {{ with .Values.A }}{{ .Value | humanizePercentage }}{{ end }} of the oplog is older than the checkpoint of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }}.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglineoplogheadroomlow
      summary: A source's oplog is close to rolling past the checkpoint.
  - uid: LaglinePositionLost
    title: LaglinePositionLost
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglinePositionLost"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglinePositionLost"}), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglinePositionLost"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglinePositionLost"}), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: 'The clients of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} see old data until a new snapshot has ended.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglinepositionlost
      summary: PowerSync has lost its place in its source.
  - uid: LaglineDeployStuck
    title: LaglineDeployStuck
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineDeployStuck"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineDeployStuck"}), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineDeployStuck"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineDeployStuck"}), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: 'The new sync rules of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} have got no further for {{ with .Values.A }}{{ .Value | humanizeDuration }}{{ end }}.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglinedeploystuck
      summary: New sync rules keep failing, or their snapshot does not move.
  - uid: LaglineConnectorFailed
    title: LaglineConnectorFailed
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join((pipeline_part:lagline_labels:held * on (pipeline, workload_namespace, connector) group_left (follow_up, input) topk by (pipeline, workload_namespace, connector) (1, pipeline:lagline_alert:firing{alert="LaglineConnectorFailed"}) or on (pipeline, workload_namespace, connector, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineConnectorFailed"})) unless on (pipeline, workload_namespace, connector) (pipeline:lagline_alert:firing{alert=~"LaglineConnectorFailed", follow_up="true"} and on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed", follow_up=""}), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join((pipeline_part:lagline_labels:held * on (pipeline, workload_namespace, connector) group_left (follow_up, input) topk by (pipeline, workload_namespace, connector) (1, pipeline:lagline_alert:firing{alert="LaglineConnectorFailed"}) or on (pipeline, workload_namespace, connector, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineConnectorFailed"})) unless on (pipeline, workload_namespace, connector) (pipeline:lagline_alert:firing{alert=~"LaglineConnectorFailed", follow_up="true"} and on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed", follow_up=""}), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: 'The connector {{ .Labels.connector }} of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has failed, or does not exist.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglineconnectorfailed
      summary: A connector or one of its tasks has failed.
  - uid: LaglineRecordsLost
    title: LaglineRecordsLost
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join((pipeline_part:lagline_labels:held * on (pipeline, workload_namespace, group) group_left (follow_up, input) topk by (pipeline, workload_namespace, group) (1, pipeline:lagline_alert:firing{alert="LaglineRecordsLost"}) or on (pipeline, workload_namespace, group) pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (group, follow_up, input) ( pipeline:lagline_alert:firing{alert="LaglineRecordsLost"} and on (pipeline, workload_namespace) count by (pipeline, workload_namespace) (pipeline:lagline_alert:firing{alert="LaglineRecordsLost"}) == 1 ) or on (pipeline, workload_namespace, group, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineRecordsLost"})) unless on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineLossSuspected", code="records_lost"}, "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join((pipeline_part:lagline_labels:held * on (pipeline, workload_namespace, group) group_left (follow_up, input) topk by (pipeline, workload_namespace, group) (1, pipeline:lagline_alert:firing{alert="LaglineRecordsLost"}) or on (pipeline, workload_namespace, group) pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (group, follow_up, input) ( pipeline:lagline_alert:firing{alert="LaglineRecordsLost"} and on (pipeline, workload_namespace) count by (pipeline, workload_namespace) (pipeline:lagline_alert:firing{alert="LaglineRecordsLost"}) == 1 ) or on (pipeline, workload_namespace, group, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineRecordsLost"})) unless on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert=~"LaglineLossSuspected", code="records_lost"}, "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: 'The group {{ .Labels.group }} of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has lost records to retention.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglinerecordslost
      summary: Kafka has deleted records that a group had not read.
  - uid: LaglineRetentionHeadroomLow
    title: LaglineRetentionHeadroomLow
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join(pipeline_part:lagline_labels:held * on (pipeline, workload_namespace, group) group_left (follow_up, input) topk by (pipeline, workload_namespace, group) (1, pipeline:lagline_alert:firing{alert="LaglineRetentionHeadroomLow"}) or on (pipeline, workload_namespace, group, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineRetentionHeadroomLow"}), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join(pipeline_part:lagline_labels:held * on (pipeline, workload_namespace, group) group_left (follow_up, input) topk by (pipeline, workload_namespace, group) (1, pipeline:lagline_alert:firing{alert="LaglineRetentionHeadroomLow"}) or on (pipeline, workload_namespace, group, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineRetentionHeadroomLow"}), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: 'The oldest record that the group {{ .Labels.group }} of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} owes has {{ with .Values.A }}{{ .Value | humanizePercentage }}{{ end }} of its retention left.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglineretentionheadroomlow
      summary: Kafka is close to deleting records that a group has not read.
  - uid: LaglineArrangementUnmerged
    title: LaglineArrangementUnmerged
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineArrangementUnmerged"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineArrangementUnmerged"}), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineArrangementUnmerged"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineArrangementUnmerged"}), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: '{{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has an arrangement with far more batches than its records call for.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglinearrangementunmerged
      summary: An arrangement's batches are not being merged.
  - uid: LaglineArrangementUncompacted
    title: LaglineArrangementUncompacted
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineArrangementUncompacted"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineArrangementUncompacted"}), "pipeline_id", "/", "workload_namespace", "pipeline")
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    - refId: C
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: C
        expr: 0 * sgn(label_join(pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineArrangementUncompacted"}) or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineArrangementUncompacted"}), "pipeline_id", "/", "workload_namespace", "pipeline")) + on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code, status) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:context) or on () vector(0)
        instant: true
        range: false
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: '{{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has an arrangement that keeps growing, and that no merge shrinks.{{ with .Values.C }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}'
      runbook_url: docs/alerts.md#laglinearrangementuncompacted
      summary: An arrangement may be keeping its whole history.
  - uid: LaglinePollingStopped
    title: LaglinePollingStopped
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: (count by (job, instance) (instance:lagline_polling:stopped)) unless on (instance) (last_over_time(lagline_hung[2m]) == 1)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    for: 2m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      description: No agent of the job {{ .Labels.job }} polls what {{ .Labels.instance }} did, so those pipelines are not watched.
      runbook_url: docs/alerts.md#laglinepollingstopped
      summary: The agent that polled your systems is gone.
  - uid: LaglineAgentHung
    title: LaglineAgentHung
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: last_over_time(lagline_hung[2m]) == 1
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    for: 1m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      description: The agent at {{ .Labels.instance }} answers, but has stopped judging its pipelines.
      runbook_url: docs/alerts.md#laglineagenthung
      summary: An agent hangs.
  - uid: LaglinePipelinesLeftOut
    title: LaglinePipelinesLeftOut
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: last_over_time(lagline_pipelines_left_out[2m]) > 0
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    for: 1m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      description: The agent at {{ .Labels.instance }} has no room for {{ with .Values.A }}{{ .Value }}{{ end }} of its pipelines, so they are not watched.
      runbook_url: docs/alerts.md#laglinepipelinesleftout
      summary: An agent has no room for some pipelines.
- orgId: 1
  name: lagline-agents
  folder: lagline
  interval: 30s
  rules:
  - uid: LaglineInputDown
    title: LaglineInputDown
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: (last_over_time(lagline_input_up[2m]) == 0 unless on (instance, input) ( last_over_time(lagline_pipeline_input_up[2m]) unless on (instance, input) (last_over_time(lagline_pipeline_input_up[2m]) unless on (pipeline, workload_namespace) instance_pipeline:lagline_muted_until_timestamp_seconds:held) )) unless on (input) pipeline:lagline_alert:firing{alert=~"LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed", input!=""}
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    for: 5m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      description: The agent at {{ .Labels.instance }} cannot read {{ .Labels.input }}, so its pipelines are not watched.
      runbook_url: docs/alerts.md#laglineinputdown
      summary: An agent cannot read an input.
  - uid: LaglineInputGaps
    title: LaglineInputGaps
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: increase(lagline_input_gaps_total[15m]) > 0
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    for: 0s
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      description: The agent at {{ .Labels.instance }} lost part of {{ .Labels.input }} before reading it, so counts may be low.
      runbook_url: docs/alerts.md#laglineinputgaps
      summary: An agent lost some of its input.
  - uid: LaglineStateNotWritable
    title: LaglineStateNotWritable
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: last_over_time(lagline_state_writable[2m]) == 0
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    for: 5m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      description: The agent at {{ .Labels.instance }} cannot write to its state directory.
      runbook_url: docs/alerts.md#laglinestatenotwritable
      summary: An agent cannot save its state.
  - uid: LaglineConfigInvalid
    title: LaglineConfigInvalid
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: last_over_time(lagline_config_valid[2m]) == 0
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    for: 5m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      description: The agent at {{ .Labels.instance }} rejected its config file, and is using an earlier one.
      runbook_url: docs/alerts.md#laglineconfiginvalid
      summary: An agent's config file has errors.
  - uid: LaglineAgentNotReady
    title: LaglineAgentNotReady
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: (last_over_time(lagline_ready[2m]) == 0) unless on (instance) (last_over_time(lagline_hung[2m]) == 1) unless on (instance) (count by (job, instance) (instance:lagline_polling:stopped))
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    for: 10m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      description: The agent at {{ .Labels.instance }} has been replaying for 10 minutes, and shows no pipelines.
      runbook_url: docs/alerts.md#laglineagentnotready
      summary: An agent is not getting through its replay.
  - uid: LaglineAgentDown
    title: LaglineAgentDown
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: (up == 0 and on (job, instance) last_over_time(lagline_build_info[1d])) unless on (instance) (count by (job, instance) (instance:lagline_polling:stopped)) unless on (instance) pipeline:lagline_alert:firing{alert=~"LaglinePipelineUnobserved"}
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    for: 5m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      description: The agent at {{ .Labels.instance }} has not answered for 5 minutes.
      runbook_url: docs/alerts.md#laglineagentdown
      summary: An agent cannot be scraped.
  - uid: LaglineAgentAbsent
    title: LaglineAgentAbsent
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: absent(lagline_build_info) unless on () (up == 0 and on (job, instance) last_over_time(lagline_build_info[1d]) and on (job, instance) instance:lagline_agent:last_seen)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    for: 5m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      description: Prometheus has had no metrics from any lagline agent for 5 minutes.
      runbook_url: docs/alerts.md#laglineagentabsent
      summary: No agent is being scraped.
  - uid: LaglineExpectationsGone
    title: LaglineExpectationsGone
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: (max(last_over_time(all:lagline_expected_pipelines:count[6h])) unless on () all:lagline_expected_pipelines:count and count(lagline_build_info)) unless on () (count by (job, instance) (instance:lagline_polling:stopped))
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    for: 10m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      description: Pipelines were expected until lately. Now none is, so one that is missing or late cannot page.
      runbook_url: docs/alerts.md#laglineexpectationsgone
      summary: No agent expects any pipeline any more.
  - uid: LaglineRulesMissing
    title: LaglineRulesMissing
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: count(lagline_build_info) unless on () pipeline:lagline_alert:firing{alert="heartbeat"}
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        type: math
        expression: abs($A) >= 0
    for: 3m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      description: The recording rules are missing, out of date or failing, so no alert of a pipeline can fire.
      runbook_url: docs/alerts.md#laglinerulesmissing
      summary: lagline's recording rules are not being evaluated.
