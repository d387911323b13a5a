# promtool test rules prometheus.test.yaml
# There is a sample at each interval from minute 0, and 1x9 is ten of them. Each check lists every alert that is firing,
# so a pipeline or an alert that it leaves out is shown to be quiet. What notifies, and what mutes and labels do, is in
# agent/monitoring/tests/outages/outages.yaml.
rule_files: [prometheus.yaml]
evaluation_interval: 15s
# An alert of the second group reads a rule of the first, and promtool would pick their order at random.
group_eval_order: [lagline-pipelines, lagline-agents]
tests:
  - name: stalled and silent page, and resolve
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="stuck", status="silent"}', values: 0x4 1 0x9 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="stuck", status="stalled"}', values: 0x5 1x3 0x4 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="stuck", status="ok"}', values: 1x4 0x4 1x4 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="stuck", status="idle", workload_namespace="other"}', values: 1x14 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="quiet", status="silent", workload_namespace="shop"}', values: 1x14 }
    promql_expr_test:
      - expr: &firing 'count without (alertstate, severity, follow_up) (ALERTS{alertstate="firing"})'
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="quiet", workload_namespace="shop"}', value: 1 }
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="quiet", workload_namespace="shop"}', value: 1 }
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="stuck"}', value: 1 }
      - expr: *firing
        eval_time: 11m30s
        exp_samples:
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="quiet", workload_namespace="shop"}', value: 1 }

  - name: an outage pages within 4 minutes, and a restart or a blip does not
    interval: 30s
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      # The last line is at 1s. The agent says silent at 151s, just after a scrape.
      - { series: 'lagline_pipeline_status{instance="a", pipeline="cut", status="ok"}', values: 1x5 0x9 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="cut", status="silent"}', values: 0x5 1x9 }
      - { series: 'lagline_status_since_timestamp_seconds{instance="a", pipeline="cut"}', values: 0x5 151x9 }
      - { series: 'lagline_last_event_timestamp_seconds{instance="a", pipeline="cut"}', values: 1x15 }
      # The first error is at 91s, and the agent says stalled at 151s.
      - { series: 'lagline_pipeline_status{instance="a", pipeline="erring", status="ok"}', values: 1x5 0x9 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="erring", status="stalled"}', values: 0x5 1x9 }
      - { series: 'lagline_status_since_timestamp_seconds{instance="a", pipeline="erring"}', values: 0x5 151x9 }
      - { series: 'lagline_last_event_timestamp_seconds{instance="a", pipeline="erring"}', values: 0+30x15 }
      # Both shut down at 59s. One is back at 118s, and the other never is.
      - { series: 'lagline_pipeline_status{instance="a", pipeline="restarted", status="ok"}', values: 1 1 0 0 1x11 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="restarted", status="silent"}', values: 0 0 1 1 0x11 }
      - { series: 'lagline_status_since_timestamp_seconds{instance="a", pipeline="restarted"}', values: 0 0 59 59 118x11 }
      - { series: 'lagline_last_event_timestamp_seconds{instance="a", pipeline="restarted"}', values: 0 30 59 59 120+30x11 }
      - { series: 'lagline_lag_seconds{instance="a", pipeline="restarted"}', values: 1 1 2 32 1x11 }
      - { series: 'lagline_lag_objective_seconds{instance="a", pipeline="restarted"}', values: 1x15 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="stopped", status="ok"}', values: 1 1 0x13 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="stopped", status="silent"}', values: 0 0 1x13 }
      - { series: 'lagline_status_since_timestamp_seconds{instance="a", pipeline="stopped"}', values: 0 0 59x13 }
      - { series: 'lagline_last_event_timestamp_seconds{instance="a", pipeline="stopped"}', values: 0 30 59x13 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="blip", status="stalled"}', values: 0 0 1 0x12 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="blip", status="ok"}', values: 1 1 0 1x12 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m30s
        exp_samples: []
      - expr: *firing
        eval_time: 1m45s
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="stopped"}', value: 1 }
      - expr: *firing
        eval_time: 3m30s
        exp_samples:
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="stopped"}', value: 1 }
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="cut"}', value: 1 }
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="erring"}', value: 1 }

  - name: a stall resolves only at recovery, and a run that fails or is cancelled warns
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      # A job hangs, is killed at 5m, and its next run makes progress at 20m.
      - { series: 'lagline_pipeline_status{instance="a", pipeline="hung", status="stalled"}', values: 1x4 0x20 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="hung", status="failed"}', values: 0x4 1x14 0x5 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="hung", status="ok"}', values: 0x19 1x5 }
      - { series: 'lagline_last_run_outcome{instance="a", pipeline="hung", outcome="cancelled"}', values: _x5 1x16 0x3 }
      - { series: 'lagline_last_run_end_timestamp_seconds{instance="a", pipeline="hung"}', values: _x5 300x16 1320x3 }
      # The same on Kubernetes, where the status goes with the pod, and the next run is on another node.
      - { series: 'lagline_pipeline_status{instance="a", pipeline="pod", status="stalled"}', values: 1x4 stale }
      - { series: 'lagline_last_run_outcome{instance="a", pipeline="pod", outcome="cancelled"}', values: _x5 1x20 }
      - { series: 'lagline_last_run_end_timestamp_seconds{instance="a", pipeline="pod"}', values: _x5 300x20 }
      - { series: 'lagline_pipeline_status{instance="b", pipeline="pod", status="ok"}', values: _x20 1x5 }
      - { series: 'lagline_last_run_end_timestamp_seconds{instance="b", pipeline="pod"}', values: _x22 1320x3 }
      # A stalled service is shut down, and comes back with nothing to do.
      - { series: 'lagline_pipeline_status{instance="a", pipeline="bounced", status="stalled"}', values: 1x4 0x20 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="bounced", status="silent"}', values: 0x4 1 0x19 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="bounced", status="unknown"}', values: 0x5 1x19 }
      - { series: 'lagline_status_since_timestamp_seconds{instance="a", pipeline="bounced"}', values: 0x4 300 360x19 }
      - { series: 'lagline_last_event_timestamp_seconds{instance="a", pipeline="bounced"}', values: 0+60x25 }
      # A run that was never stalled is stopped by a signal.
      - { series: 'lagline_pipeline_status{instance="a", pipeline="signalled", status="ok"}', values: 1x4 0x20 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="signalled", status="failed"}', values: 0x4 1x20 }
      - { series: 'lagline_last_run_outcome{instance="a", pipeline="signalled", outcome="cancelled"}', values: _x5 1x20 }
      - { series: 'lagline_last_run_end_timestamp_seconds{instance="a", pipeline="signalled"}', values: _x5 300x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m45s
        exp_samples:
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="hung"}', value: 1 }
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="pod"}', value: 1 }
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="bounced"}', value: 1 }
      - expr: *firing
        eval_time: 7m30s
        exp_samples:
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="hung"}', value: 1 }
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="pod"}', value: 1 }
          - { labels: '{alertname="LaglineSyncCancelled", pipeline="hung"}', value: 1 }
          - { labels: '{alertname="LaglineSyncCancelled", pipeline="pod"}', value: 1 }
          - { labels: '{alertname="LaglineSyncCancelled", pipeline="signalled"}', value: 1 }
      - expr: *firing
        eval_time: 19m
        exp_samples:
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="hung"}', value: 1 }
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="pod"}', value: 1 }
          - { labels: '{alertname="LaglineSyncCancelled", pipeline="hung"}', value: 1 }
          - { labels: '{alertname="LaglineSyncCancelled", pipeline="pod"}', value: 1 }
          - { labels: '{alertname="LaglineSyncCancelled", pipeline="signalled"}', value: 1 }
      - expr: *firing
        eval_time: 21m30s
        exp_samples:
          - { labels: '{alertname="LaglineSyncCancelled", pipeline="signalled"}', value: 1 }
      - expr: *firing
        eval_time: 22m
        exp_samples:
          - { labels: '{alertname="LaglineSyncCancelled", pipeline="signalled"}', value: 1 }

  - name: an alert outlasts an agent that is down and then replays
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'up{instance="a"}', values: 1x4 0x2 1x9 }
      - { series: 'lagline_ready{instance="a"}', values: 1x4 stale _x2 0x3 1x5 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="stuck", status="stalled"}', values: 1x4 stale _x6 1 1 0x3 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="stuck", status="ok"}', values: 0x4 stale _x6 0 0 1x3 }
      - { series: 'lagline_lag_seconds{instance="a", pipeline="stuck"}', values: 300x4 stale _x6 900 960 1x3 }
      - { series: 'lagline_lag_objective_seconds{instance="a", pipeline="stuck"}', values: 60x4 stale _x6 60x5 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="fine", status="ok"}', values: 1x4 stale _x6 1x5 }
      - { series: 'lagline_lag_seconds{instance="a", pipeline="fine"}', values: 1x4 stale _x6 1x5 }
      - { series: 'lagline_lag_objective_seconds{instance="a", pipeline="fine"}', values: 60x4 stale _x6 60x5 }
    promql_expr_test:
      - expr: *firing
        eval_time: 7m30s
        exp_samples:
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="stuck"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="stuck"}', value: 1 }
      - expr: *firing
        eval_time: 11m45s
        exp_samples:
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="stuck"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="stuck"}', value: 1 }
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="stuck"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="stuck"}', value: 1 }
      - expr: *firing
        eval_time: 14m
        exp_samples:
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="stuck"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="stuck"}', value: 1 }
      - expr: *firing
        eval_time: 16m
        exp_samples: []

  - name: the views of agents that export no evidence merge
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="expected", status="ok"}', values: 1x9 }
      - { series: 'lagline_pipeline_status{instance="central", pipeline="expected", status="unknown"}', values: 1x9 }
      - { series: 'lagline_pipeline_status{instance="b", pipeline="expected", status="standby"}', values: 1x9 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="waiting", status="standby"}', values: 1x9 }
      - { series: 'lagline_pipeline_status{instance="central", pipeline="waiting", status="unknown"}', values: 1x9 }
      - { series: 'lagline_pipeline_status{instance="central", pipeline="unseen", status="unknown"}', values: 1x9 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="proven", status="silent"}', values: 1x9 }
      - { series: 'lagline_pipeline_status{instance="central", pipeline="proven", status="idle"}', values: 1x9 }
      - { series: 'lagline_status_evidence{instance="a", pipeline="proven", evidence="log"}', values: 1x9 }
      - { series: 'lagline_status_evidence{instance="central", pipeline="proven", evidence="consumer"}', values: 1x9 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="away", status="silent"}', values: 1x9 }
      - { series: 'lagline_pipeline_status{instance="central", pipeline="away", status="idle"}', values: 1x9 }
      - { series: 'lagline_status_evidence{instance="a", pipeline="away", evidence="log"}', values: 1x9 }
      - { series: 'lagline_status_evidence{instance="central", pipeline="away", evidence="consumer"}', values: 0x9 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="frozen", status="idle"}', values: 1x9 }
      - { series: 'lagline_pipeline_status{instance="central", pipeline="frozen", status="silent"}', values: 1x9 }
      - { series: 'lagline_status_evidence{instance="central", pipeline="frozen", evidence="consumer"}', values: 1x9 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="backlog", status="stalled"}', values: 1x9 }
      - { series: 'lagline_pipeline_status{instance="central", pipeline="backlog", status="ok"}', values: 1x9 }
      - { series: 'lagline_status_evidence{instance="a", pipeline="backlog", evidence="log"}', values: 1x9 }
      - { series: 'lagline_status_evidence{instance="central", pipeline="backlog", evidence="consumer"}', values: 1x9 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="unpolled", status="silent"}', values: 1x9 }
      - { series: 'lagline_pipeline_status{instance="central", pipeline="unpolled", status="unknown"}', values: 1x9 }
      - { series: 'lagline_lag_seconds{instance="a", pipeline="backlog"}', values: 90x9 }
      - { series: 'lagline_lag_seconds{instance="central", pipeline="backlog"}', values: 3x9 }
    promql_expr_test:
      - expr: sum without () (pipeline:lagline_status:current)
        eval_time: 5m
        exp_samples:
          - { labels: '{pipeline="expected", status="ok"}', value: 1 }
          - { labels: '{pipeline="waiting", status="standby"}', value: 1 }
          - { labels: '{pipeline="unseen", status="unknown"}', value: 1 }
          - { labels: '{pipeline="proven", status="idle"}', value: 1 }
          - { labels: '{pipeline="away", status="silent"}', value: 1 }
          - { labels: '{pipeline="frozen", status="silent"}', value: 1 }
          - { labels: '{pipeline="backlog", status="stalled"}', value: 1 }
          - { labels: '{pipeline="unpolled", status="silent"}', value: 1 }
      - expr: sum without () (pipeline:lagline_lag_seconds:max)
        eval_time: 5m
        exp_samples:
          - { labels: '{pipeline="backlog"}', value: 90 }
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="away"}', value: 1 }
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="frozen"}', value: 1 }
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="backlog"}', value: 1 }
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="unpolled"}', value: 1 }

  - name: an agent's restart neither raises nor resets an alert
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_ready{instance="a"}', values: 1x19 0 1x9 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="stuck", status="stalled"}', values: 1x19 stale 1x9 }
      - { series: 'lagline_pipeline_status{instance="central", pipeline="stuck", status="ok"}', values: 1x30 }
      - { series: 'lagline_lag_seconds{instance="a", pipeline="stuck"}', values: 300x19 stale 300x9 }
      - { series: 'lagline_lag_seconds{instance="central", pipeline="stuck"}', values: 1x30 }
      - { series: 'lagline_lag_objective_seconds{instance="a", pipeline="stuck"}', values: 60x19 stale 60x9 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="slow", status="falling_behind"}', values: 1x19 stale 1x9 }
      - { series: 'lagline_slot_status{instance="a", pipeline="lost", slot="s", state="lost"}', values: 1x19 stale 1x9 }
      - { series: 'lagline_last_run_outcome{instance="a", pipeline="empty", outcome="completed"}', values: 1x19 stale 1x9 }
      - { series: 'lagline_last_run_records{instance="a", pipeline="empty"}', values: 0x19 stale 0x9 }
      - { series: 'lagline_last_run_end_timestamp_seconds{instance="a", pipeline="empty"}', values: 1x19 stale 1x9 }
      - { series: 'lagline_last_run_outcome{instance="a", pipeline="broken", outcome="failed"}', values: 1x19 stale 1x9 }
      - { series: 'lagline_last_run_end_timestamp_seconds{instance="a", pipeline="broken"}', values: 1x19 stale 1x9 }
      - { series: 'lagline_success_objective_seconds{instance="a", pipeline="broken"}', values: 60x19 stale 60x9 }
      - { series: 'lagline_expected_since_timestamp_seconds{instance="a", pipeline="broken"}', values: 0x19 stale 0x9 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="fine", status="ok"}', values: 1x19 stale 1x9 }
      - { series: 'lagline_pipeline_status{instance="central", pipeline="fine", status="unknown"}', values: 1x30 }
      - { series: 'lagline_expected_since_timestamp_seconds{instance="central", pipeline="fine"}', values: 0x30 }
      - { series: 'lagline_pipeline_status{instance="central", pipeline="proven", status="silent"}', values: 1x30 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="proven", status="idle"}', values: 1x19 stale 1x9 }
      - { series: 'lagline_status_evidence{instance="central", pipeline="proven", evidence="log"}', values: 1x30 }
      - { series: 'lagline_status_evidence{instance="a", pipeline="proven", evidence="consumer"}', values: 1x19 stale 1x9 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="stuck"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="stuck"}', value: 1 }
          - { labels: '{alertname="LaglinePipelineFallingBehind", pipeline="slow"}', value: 1 }
          - { labels: '{alertname="LaglineSlotLost", pipeline="lost", slot="s"}', value: 1 }
          - { labels: '{alertname="LaglineSyncEmpty", pipeline="empty"}', value: 1 }
          - { labels: '{alertname="LaglineSyncFailed", pipeline="broken"}', value: 1 }
          - { labels: '{alertname="LaglineSyncMissed", pipeline="broken"}', value: 1 }
      - expr: *firing
        eval_time: 21m
        exp_samples:
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="stuck"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="stuck"}', value: 1 }
          - { labels: '{alertname="LaglinePipelineFallingBehind", pipeline="slow"}', value: 1 }
          - { labels: '{alertname="LaglineSlotLost", pipeline="lost", slot="s"}', value: 1 }
          - { labels: '{alertname="LaglineSyncEmpty", pipeline="empty"}', value: 1 }
          - { labels: '{alertname="LaglineSyncFailed", pipeline="broken"}', value: 1 }
          - { labels: '{alertname="LaglineSyncMissed", pipeline="broken"}', value: 1 }
      - expr: sum without () (pipeline:lagline_status:current)
        eval_time: 20m
        exp_samples:
          - { labels: '{pipeline="stuck", status="stalled"}', value: 1 }
          - { labels: '{pipeline="slow", status="falling_behind"}', value: 1 }
          - { labels: '{pipeline="broken", status="failed"}', value: 1 }
          - { labels: '{pipeline="empty", status="finished"}', value: 1 }
          - { labels: '{pipeline="fine", status="ok"}', value: 1 }
          - { labels: '{pipeline="proven", status="idle"}', value: 1 }

  - name: a pod moves to another node
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="stuck", status="stalled"}', values: 1x9 stale }
      - { series: 'lagline_pipeline_status{instance="b", pipeline="stuck", status="stalled"}', values: _x11 1x9 }
      - { series: 'lagline_lag_seconds{instance="a", pipeline="stuck"}', values: 300x9 stale }
      - { series: 'lagline_lag_seconds{instance="b", pipeline="stuck"}', values: _x11 400x9 }
      - { series: 'lagline_lag_objective_seconds{instance="central", pipeline="stuck"}', values: 60x20 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="cured", status="stalled"}', values: 1x9 stale }
      - { series: 'lagline_pipeline_status{instance="b", pipeline="cured", status="ok"}', values: _x10 1x9 }
      - { series: 'lagline_lag_seconds{instance="a", pipeline="cured"}', values: 300x9 stale }
      - { series: 'lagline_lag_seconds{instance="b", pipeline="cured"}', values: _x10 2x9 }
      - { series: 'lagline_lag_objective_seconds{instance="central", pipeline="cured"}', values: 60x20 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="drained", status="silent"}', values: 0x8 1 stale }
      - { series: 'lagline_pipeline_status{instance="b", pipeline="drained", status="standby"}', values: 1x9 0x9 }
      - { series: 'lagline_pipeline_status{instance="b", pipeline="drained", status="ok"}', values: 0x9 1x9 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="deleted", status="ok"}', values: 1x9 stale }
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="stuck"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="stuck"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="cured"}', value: 1 }
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="cured"}', value: 1 }
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="drained"}', value: 1 }
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="stuck"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="stuck"}', value: 1 }
      - expr: sum without () (pipeline:lagline_lag_seconds:max)
        eval_time: 10m
        exp_samples:
          - { labels: '{pipeline="stuck"}', value: 300 }
          - { labels: '{pipeline="cured"}', value: 2 }
      - expr: sum without () (pipeline:lagline_lag_seconds:max)
        eval_time: 11m
        exp_samples:
          - { labels: '{pipeline="stuck"}', value: 400 }
          - { labels: '{pipeline="cured"}', value: 2 }
      - expr: sum without () (pipeline:lagline_status:current)
        eval_time: 13m
        exp_samples:
          - { labels: '{pipeline="stuck", status="stalled"}', value: 1 }
          - { labels: '{pipeline="cured", status="ok"}', value: 1 }
          - { labels: '{pipeline="drained", status="ok"}', value: 1 }

  - name: lag over its objective pages within 2 minutes, and resolves only at recovery
    interval: 30s
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      # It passes its objective at 31s, just after a scrape, and recovers at 10m.
      - { series: 'lagline_lag_seconds{instance="a", pipeline="late"}', values: 5 59 90x17 5x9 }
      - { series: 'lagline_lag_objective_seconds{instance="central", pipeline="late"}', values: 60x29 }
      - { series: 'lagline_lag_seconds{instance="a", pipeline="spike"}', values: 5 900 900 5x26 }
      - { series: 'lagline_lag_objective_seconds{instance="a", pipeline="spike"}', values: 60x29 }
      - { series: 'lagline_lag_seconds{instance="a", pipeline="aimless"}', values: 900x29 }
      - { series: 'lagline_lag_seconds{instance="a", pipeline="sawtooth"}', values: 5 5 70 100 130 10 40 55 70 10 40 55 70 10 40 55 70 10 40 70 5x9 }
      - { series: 'lagline_lag_objective_seconds{instance="a", pipeline="sawtooth"}', values: 60x29 }
      # The lag turns into a bound.
      - { series: 'lagline_lag_seconds{instance="a", pipeline="bound"}', values: 5 5 90 90 90 120+30x14 5x9 }
      - { series: 'lagline_lag_quality{instance="a", pipeline="bound", quality="upper_bound"}', values: 0x4 1x14 0x9 }
      - { series: 'lagline_lag_objective_seconds{instance="a", pipeline="bound"}', values: 60x29 }
      # Its poller goes blind, so the status stands and the lag is unknown.
      - { series: 'lagline_lag_seconds{instance="a", pipeline="blind"}', values: 5 5 90 90 90 stale _x14 5x9 }
      - { series: 'lagline_lag_quality{instance="a", pipeline="blind", quality="unknown"}', values: 0x4 1x14 0x9 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="blind", status="falling_behind"}', values: 0 0 1x17 0x9 }
      - { series: 'lagline_lag_objective_seconds{instance="a", pipeline="blind"}', values: 60x29 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m45s
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="late"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="sawtooth"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="bound"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="blind"}', value: 1 }
      - expr: *firing
        eval_time: 3m45s
        exp_samples:
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="late"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="sawtooth"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="bound"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="blind"}', value: 1 }
      - expr: *firing
        eval_time: 7m45s
        exp_samples:
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="late"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="sawtooth"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="bound"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="blind"}', value: 1 }
      - expr: *firing
        eval_time: 9m45s
        exp_samples:
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="late"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="sawtooth"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="bound"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="blind"}', value: 1 }
      - expr: *firing
        eval_time: 12m15s
        exp_samples: []
    alert_rule_test:
      - alertname: LaglineLagOverObjective
        eval_time: 2m
        exp_alerts:
          - exp_labels: { pipeline: late, severity: critical }
            exp_annotations:
              summary: A pipeline's lag is over its objective.
              description: "late was last 1m 30s behind, which is over its objective."
              runbook_url: docs/alerts.md#laglinelagoverobjective
              dashboard_url: /d/lagline-pipeline?var-namespace=%28none%29&var-pipeline=late
          - exp_labels: { pipeline: sawtooth, severity: critical }
            exp_annotations:
              summary: A pipeline's lag is over its objective.
              description: "sawtooth was last 2m 10s behind, which is over its objective."
              runbook_url: docs/alerts.md#laglinelagoverobjective
              dashboard_url: /d/lagline-pipeline?var-namespace=%28none%29&var-pipeline=sawtooth
          - exp_labels: { pipeline: bound, severity: critical }
            exp_annotations:
              summary: A pipeline's lag is over its objective.
              description: "bound was last 1m 30s behind, which is over its objective."
              runbook_url: docs/alerts.md#laglinelagoverobjective
              dashboard_url: /d/lagline-pipeline?var-namespace=%28none%29&var-pipeline=bound
          - exp_labels: { pipeline: blind, severity: critical }
            exp_annotations:
              summary: A pipeline's lag is over its objective.
              description: "blind was last 1m 30s behind, which is over its objective. Status: falling_behind."
              runbook_url: docs/alerts.md#laglinelagoverobjective
              dashboard_url: /d/lagline-pipeline?var-namespace=%28none%29&var-pipeline=blind

  - name: only lasting trouble is falling behind, with or without spells of catching up
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="slow", status="falling_behind"}', values: 1x30 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="burst", status="falling_behind"}', values: 1x8 0x21 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="burst", status="catching_up"}', values: 0x8 1x9 0x11 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="uneven", status="falling_behind"}', values: 1x4 0x2 1x4 0x2 1 0x13 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="uneven", status="catching_up"}', values: 0x4 1x2 0x4 1x2 0 1x10 0x2 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="uneven", status="ok"}', values: 0x27 1x2 }
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="LaglinePipelineFallingBehind", pipeline="slow"}', value: 1 }
          - { labels: '{alertname="LaglinePipelineFallingBehind", pipeline="uneven"}', value: 1 }
      - expr: *firing
        eval_time: 27m
        exp_samples:
          - { labels: '{alertname="LaglinePipelineFallingBehind", pipeline="slow"}', value: 1 }
          - { labels: '{alertname="LaglinePipelineFallingBehind", pipeline="uneven"}', value: 1 }
      - expr: *firing
        eval_time: 28m
        exp_samples:
          - { labels: '{alertname="LaglinePipelineFallingBehind", pipeline="slow"}', value: 1 }

  - name: an expected pipeline is unobserved
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_expected_since_timestamp_seconds{instance="central", pipeline="never"}', values: 0x30 }
      - { series: 'lagline_pipeline_status{instance="central", pipeline="never", status="unknown"}', values: 1x30 }
      - { series: 'lagline_expected_since_timestamp_seconds{instance="central", pipeline="gone"}', values: 0x30 }
      - { series: 'lagline_pipeline_status{instance="central", pipeline="gone", status="unknown"}', values: 1x30 }
      - { series: 'lagline_expected_since_timestamp_seconds{instance="central", pipeline="seen"}', values: 0x30 }
      - { series: 'lagline_pipeline_status{instance="central", pipeline="seen", status="unknown"}', values: 1x30 }
      - { series: 'lagline_expected_since_timestamp_seconds{instance="central", pipeline="nightly"}', values: 0x30 }
      - { series: 'lagline_pipeline_status{instance="central", pipeline="nightly", status="unknown"}', values: 1x30 }
      - { series: 'lagline_expected_since_timestamp_seconds{instance="central", pipeline="debezium"}', values: 0x30 }
      - { series: 'lagline_pipeline_status{instance="central", pipeline="debezium", status="unknown"}', values: 1x30 }
      - { series: 'lagline_slot_active{instance="central", pipeline="debezium", slot="s"}', values: 1x30 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="gone", status="ok"}', values: 1x4 stale }
      - { series: 'lagline_pipeline_info{instance="a", pipeline="gone", system="powersync"}', values: 1x30 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="seen", status="idle"}', values: 1x30 }
      - { series: 'lagline_success_objective_seconds{instance="central", pipeline="nightly"}', values: 86400x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples:
          - { labels: '{alertname="LaglinePipelineUnobserved", pipeline="gone"}', value: 1 }
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="LaglinePipelineUnobserved", pipeline="never"}', value: 1 }
          - { labels: '{alertname="LaglinePipelineUnobserved", pipeline="gone"}', value: 1 }
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - { labels: '{alertname="LaglinePipelineUnobserved", pipeline="never"}', value: 1 }
          - { labels: '{alertname="LaglinePipelineUnobserved", pipeline="gone"}', value: 1 }

  - name: an expected pipeline that vanishes pages within 3 minutes, unless it moves, is quiet or its agent replays
    interval: 15s
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_expected_since_timestamp_seconds{instance="central", pipeline="gone"}', values: 0x90 }
      - { series: 'lagline_expected_since_timestamp_seconds{instance="central", pipeline="moved"}', values: 0x90 }
      - { series: 'lagline_expected_since_timestamp_seconds{instance="central", pipeline="quiet"}', values: 0x90 }
      - { series: 'lagline_expected_since_timestamp_seconds{instance="central", pipeline="replayed"}', values: 0x90 }
      - { series: 'lagline_expected_since_timestamp_seconds{instance="central", pipeline="nightly"}', values: 0x90 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="gone", status="ok"}', values: 1x8 stale }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="retired", status="ok"}', values: 1x8 stale }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="moved", status="ok"}', values: 1x8 stale }
      - { series: 'lagline_pipeline_status{instance="b", pipeline="moved", status="ok"}', values: _x15 1x75 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="quiet", status="ok"}', values: 1x8 0x81 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="quiet", status="unknown"}', values: 0x8 1x81 }
      - { series: 'lagline_pipeline_status{instance="c", pipeline="replayed", status="ok"}', values: 1x8 stale }
      - { series: 'lagline_ready{instance="c"}', values: 1x8 0x81 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="nightly", status="finished"}', values: 1x8 stale }
      - { series: 'lagline_success_objective_seconds{instance="central", pipeline="nightly"}', values: 86400x90 }
    promql_expr_test:
      - expr: *firing
        eval_time: 225s
        exp_samples: []
      - expr: *firing
        eval_time: 270s
        exp_samples:
          - { labels: '{alertname="LaglinePipelineUnobserved", pipeline="gone"}', value: 1 }

  - name: a sync is missed, or has never succeeded
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_expected_since_timestamp_seconds{instance="central", pipeline="never"}', values: 0x60 }
      - { series: 'lagline_success_objective_seconds{instance="central", pipeline="never"}', values: 1200x60 }
      - { series: 'lagline_expected_since_timestamp_seconds{instance="central", pipeline="late"}', values: 0x60 }
      - { series: 'lagline_success_objective_seconds{instance="central", pipeline="late"}', values: 1200x60 }
      - { series: 'lagline_expected_since_timestamp_seconds{instance="central", pipeline="moved"}', values: 0x60 }
      - { series: 'lagline_success_objective_seconds{instance="central", pipeline="moved"}', values: 1200x60 }
      - { series: 'lagline_last_success_timestamp_seconds{instance="a", pipeline="late"}', values: _x5 300x29 2100x20 }
      - { series: 'lagline_last_success_timestamp_seconds{instance="a", pipeline="moved"}', values: 60x60 }
      - { series: 'lagline_last_success_timestamp_seconds{instance="b", pipeline="moved"}', values: _x15 900 stale }
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples: []
      - expr: *firing
        eval_time: 26m
        exp_samples:
          - { labels: '{alertname="LaglineSyncMissed", pipeline="never"}', value: 1 }
      - expr: *firing
        eval_time: 31m
        exp_samples:
          - { labels: '{alertname="LaglineSyncMissed", pipeline="never"}', value: 1 }
          - { labels: '{alertname="LaglineSyncMissed", pipeline="late"}', value: 1 }
      - expr: *firing
        eval_time: 36m30s
        exp_samples:
          - { labels: '{alertname="LaglineSyncMissed", pipeline="never"}', value: 1 }

  - name: the newest run says whether a sync failed
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="retried", status="failed"}', values: 1x90 }
      - { series: 'lagline_pipeline_status{instance="b", pipeline="retried", status="finished"}', values: _x5 1 stale }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="broke", status="finished"}', values: 1x90 }
      - { series: 'lagline_pipeline_status{instance="b", pipeline="broke", status="failed"}', values: _x5 1x85 }
      - { series: 'lagline_last_run_outcome{instance="a", pipeline="retried", outcome="failed"}', values: 1x90 }
      - { series: 'lagline_last_run_end_timestamp_seconds{instance="a", pipeline="retried"}', values: 0x90 }
      - { series: 'lagline_last_run_outcome{instance="b", pipeline="retried", outcome="completed"}', values: _x5 1 stale }
      - { series: 'lagline_last_run_end_timestamp_seconds{instance="b", pipeline="retried"}', values: _x5 300 stale }
      - { series: 'lagline_last_success_timestamp_seconds{instance="b", pipeline="retried"}', values: _x5 300 stale }
      - { series: 'lagline_last_run_outcome{instance="a", pipeline="broke", outcome="completed"}', values: 1x90 }
      - { series: 'lagline_last_run_outcome{instance="a", pipeline="broke", outcome="failed"}', values: 0x90 }
      - { series: 'lagline_last_run_end_timestamp_seconds{instance="a", pipeline="broke"}', values: 0x90 }
      - { series: 'lagline_last_success_timestamp_seconds{instance="a", pipeline="broke"}', values: 0x90 }
      - { series: 'lagline_last_run_outcome{instance="b", pipeline="broke", outcome="failed"}', values: _x5 1x85 }
      - { series: 'lagline_last_run_end_timestamp_seconds{instance="b", pipeline="broke"}', values: _x5 300x85 }
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - { labels: '{alertname="LaglineSyncFailed", pipeline="retried"}', value: 1 }
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - { labels: '{alertname="LaglineSyncFailed", pipeline="broke"}', value: 1 }
      - expr: *firing
        eval_time: 80m
        exp_samples:
          - { labels: '{alertname="LaglineSyncFailed", pipeline="broke"}', value: 1 }
      - expr: sum without () (pipeline:lagline_status:current)
        eval_time: 5m
        exp_samples:
          - { labels: '{pipeline="retried", status="finished"}', value: 1 }
          - { labels: '{pipeline="broke", status="failed"}', value: 1 }
      - expr: sum without () (pipeline:lagline_status:current)
        eval_time: 80m
        exp_samples:
          - { labels: '{pipeline="retried", status="unknown"}', value: 1 }
          - { labels: '{pipeline="broke", status="failed"}', value: 1 }

  - name: the newest run says whether a sync was empty
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_last_run_outcome{instance="a", pipeline="empty", outcome="completed"}', values: 1x20 }
      - { series: 'lagline_last_run_outcome{instance="a", pipeline="refilled", outcome="completed"}', values: 1x20 }
      - { series: 'lagline_last_run_outcome{instance="a", pipeline="uncounted", outcome="completed"}', values: 1x20 }
      - { series: 'lagline_last_run_end_timestamp_seconds{instance="a", pipeline="empty"}', values: 0x20 }
      - { series: 'lagline_last_run_records{instance="a", pipeline="empty"}', values: 0x20 }
      - { series: 'lagline_last_run_end_timestamp_seconds{instance="a", pipeline="refilled"}', values: 0x20 }
      - { series: 'lagline_last_run_records{instance="a", pipeline="refilled"}', values: 0x20 }
      - { series: 'lagline_last_run_outcome{instance="b", pipeline="refilled", outcome="completed"}', values: _x8 1x12 }
      - { series: 'lagline_last_run_end_timestamp_seconds{instance="b", pipeline="refilled"}', values: _x8 480x12 }
      - { series: 'lagline_last_run_records{instance="b", pipeline="refilled"}', values: _x8 7x12 }
      - { series: 'lagline_last_run_end_timestamp_seconds{instance="a", pipeline="uncounted"}', values: 0x7 480x12 }
      - { series: 'lagline_last_run_records{instance="a", pipeline="uncounted"}', values: 0x7 stale }
      - { series: 'lagline_last_run_outcome{instance="a", pipeline="cancelled", outcome="completed"}', values: 0x20 }
      - { series: 'lagline_last_run_end_timestamp_seconds{instance="a", pipeline="cancelled"}', values: 0x20 }
      - { series: 'lagline_last_run_records{instance="a", pipeline="cancelled"}', values: 0x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="LaglineSyncEmpty", pipeline="empty"}', value: 1 }
          - { labels: '{alertname="LaglineSyncEmpty", pipeline="refilled"}', value: 1 }
          - { labels: '{alertname="LaglineSyncEmpty", pipeline="uncounted"}', value: 1 }
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="LaglineSyncEmpty", pipeline="empty"}', value: 1 }

  - name: slots are lost, missing or short of headroom
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_slot_status{instance="central", pipeline="lost", slot="s", state="lost"}', values: 0x4 1x9 }
      - { series: 'lagline_slot_status{instance="central", pipeline="new", slot="s_*", state="missing"}', values: 1x7 stale }
      - { series: 'lagline_slot_status{instance="central", pipeline="new", slot="s_1", state="missing"}', values: _x8 0x6 }
      - { series: 'lagline_slot_safe_wal_bytes{instance="central", pipeline="tight", slot="s"}', values: 900x2 200x4 stale 200x5 }
      - { series: 'lagline_slot_retained_bytes{instance="central", pipeline="tight", slot="s"}', values: 100x2 800x4 stale 800x5 }
      - { series: 'lagline_slot_safe_wal_bytes{instance="central", pipeline="over", slot="s"}', values: -2000x14 }
      - { series: 'lagline_slot_retained_bytes{instance="central", pipeline="over", slot="s"}', values: 3000x14 }
      - { series: 'lagline_slot_safe_wal_bytes{instance="central", pipeline="roomy", slot="s"}', values: 900x14 }
      - { series: 'lagline_slot_retained_bytes{instance="central", pipeline="roomy", slot="s"}', values: 100x14 }
      - { series: 'lagline_slot_retained_bytes{instance="central", pipeline="unlimited", slot="s"}', values: 9000x14 }
    promql_expr_test:
      - expr: *firing
        eval_time: 0m
        exp_samples: []
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - { labels: '{alertname="LaglineSlotLost", pipeline="new", slot="s_*"}', value: 1 }
          - { labels: '{alertname="LaglineSlotHeadroomLow", pipeline="over", slot="s"}', value: 1 }
      - expr: *firing
        eval_time: 9m30s
        exp_samples:
          - { labels: '{alertname="LaglineSlotLost", pipeline="lost", slot="s"}', value: 1 }
          - { labels: '{alertname="LaglineSlotHeadroomLow", pipeline="over", slot="s"}', value: 1 }
          - { labels: '{alertname="LaglineSlotHeadroomLow", pipeline="tight", slot="s"}', value: 1 }

  - name: a slot that holds ever more WAL warns, and so does an old transaction
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_findings{instance="central", pipeline="growing", code="wal_unbounded"}', values: 1x5 stale }
      - { series: 'lagline_findings{instance="central", pipeline="held", code="old_transaction"}', values: 1x5 stale }
      - { series: 'lagline_findings{instance="central", pipeline="brief", code="old_transaction"}', values: 1 1 stale }
      - { series: 'lagline_slot_retained_bytes{instance="central", pipeline="nightly", slot="s"}', values: 0+1e9x9 }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="LaglineWalUnbounded", pipeline="growing"}', value: 1 }
          - { labels: '{alertname="LaglineOldTransaction", pipeline="held"}', value: 1 }
      - expr: *firing
        eval_time: 7m30s
        exp_samples: []

  - name: an oplog is lost or short of headroom
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_oplog_lost{instance="central", pipeline="lost"}', values: 0x4 1x9 }
      - { series: 'lagline_oplog_headroom_seconds{instance="central", pipeline="tight"}', values: 900-100x9 }
      - { series: 'lagline_oplog_window_seconds{instance="central", pipeline="tight"}', values: 1000x9 }
      # A new server's oplog is still growing, during a first snapshot.
      - { series: 'lagline_oplog_headroom_seconds{instance="central", pipeline="new"}', values: 1x9 }
      - { series: 'lagline_oplog_window_seconds{instance="central", pipeline="new"}', values: 60+60x9 }
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 9m
        exp_samples:
          - { labels: '{alertname="LaglineOplogLost", pipeline="lost"}', value: 1 }
          - { labels: '{alertname="LaglineOplogHeadroomLow", pipeline="tight"}', value: 1 }

  - name: PowerSync has lost its place, and no poller of its source says so
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_pipeline_info{instance="a", pipeline="logged", system="powersync"}', values: 1x9 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="logged", status="failed"}', values: 1x9 }
      - { series: 'lagline_pipeline_info{instance="central", pipeline="polled", system="powersync"}', values: 1x9 }
      - { series: 'lagline_pipeline_status{instance="central", pipeline="polled", status="failed"}', values: 1x9 }
      - { series: 'lagline_oplog_lost{instance="central", pipeline="polled"}', values: 1x9 }
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - { labels: '{alertname="LaglinePositionLost", pipeline="logged"}', value: 1 }
          - { labels: '{alertname="LaglineOplogLost", pipeline="polled"}', value: 1 }

  - name: a deploy keeps failing or does not move, and a long healthy one pages nobody
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_deploy_failing_seconds{instance="central", pipeline="refused", code="fatal_error"}', values: 0+60x20 }
      - { series: 'lagline_deploy_still_seconds{instance="central", pipeline="hung"}', values: 0+60x20 }
      - { series: 'lagline_deploy_age_seconds{instance="central", pipeline="healthy"}', values: 7200+60x20 }
      - { series: 'lagline_deploy_still_seconds{instance="central", pipeline="healthy"}', values: 0+60x4 5x15 }
      - { series: 'lagline_deploy_failing_seconds{instance="central", pipeline="healthy", code="PSYNC_S1121"}', values: 0+60x4 stale }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - { labels: '{alertname="LaglineDeployStuck", pipeline="refused"}', value: 1 }
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - { labels: '{alertname="LaglineDeployStuck", pipeline="refused"}', value: 1 }
          - { labels: '{alertname="LaglineDeployStuck", pipeline="hung"}', value: 1 }

  - name: errors loop, also across a restart and a move
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_errors_total{instance="a", pipeline="looping", code="x"}', values: 0+2x14 stale 32+2x4 stale }
      - { series: 'lagline_errors_total{instance="b", pipeline="looping", code="x"}', values: _x22 0+2x8 16x19 }
      - { series: 'lagline_errors_total{instance="a", pipeline="burst", code="x"}', values: 0x2 50x40 }
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="LaglineErrorLoop", pipeline="looping"}', value: 1 }
      - expr: *firing
        eval_time: 23m
        exp_samples:
          - { labels: '{alertname="LaglineErrorLoop", pipeline="looping"}', value: 1 }
      - expr: *firing
        eval_time: 40m
        exp_samples: []

  - name: an agent is blind
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_input_up{instance="a", input="db"}', values: 0x14 1x9 }
      - { series: 'lagline_state_writable{instance="a"}', values: 0x14 1x9 }
      - { series: 'lagline_config_valid{instance="a"}', values: 0x14 1x9 }
      - { series: 'lagline_input_gaps_total{instance="a", input="log"}', values: 0x5 1x18 }
      - { series: 'lagline_ready{instance="b"}', values: 0x14 1x9 }
      - { series: 'lagline_input_up{instance="c", input="db"}', values: 1 0 1x22 }
      - { series: 'lagline_input_gaps_total{instance="c", input="log"}', values: 3x9 stale 3x13 }
      - { series: 'lagline_state_writable{instance="c"}', values: 1 0 1x22 }
      - { series: 'lagline_config_valid{instance="c"}', values: 1 0 1x22 }
      - { series: 'lagline_ready{instance="c"}', values: 0x2 1x21 }
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="LaglineStateNotWritable", instance="a"}', value: 1 }
          - { labels: '{alertname="LaglineConfigInvalid", instance="a"}', value: 1 }
          - { labels: '{alertname="LaglineInputDown", instance="a", input="db"}', value: 1 }
          - { labels: '{alertname="LaglineInputGaps", instance="a", input="log"}', value: 1 }
          - { labels: '{alertname="LaglineAgentNotReady", instance="b"}', value: 1 }
      - expr: *firing
        eval_time: 23m
        exp_samples: []

  - name: one agent is down
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'up{instance="a", job="any"}', values: 1x4 0x9 }
      - { series: 'lagline_build_info{instance="a", job="any"}', values: 1x4 stale }
      - { series: 'up{instance="b", job="any"}', values: 1x4 0 1x8 }
      - { series: 'lagline_build_info{instance="b", job="any"}', values: 1x4 stale 1x8 }
      - { series: 'up{instance="a", job="other"}', values: 0x14 }
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="LaglineAgentDown", instance="a", job="any"}', value: 1 }

  - name: every agent is gone
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="a"}', values: 1x4 stale 1x3 stale }
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: []
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="LaglineAgentAbsent"}', value: 1 }

  - name: the agent that expects pipelines is gone
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_expected_since_timestamp_seconds{instance="b", pipeline="p"}', values: 0x4 stale }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="p", status="ok"}', values: 1x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="LaglineExpectationsGone"}', value: 1 }

  - name: faults of arrangements warn once they have lasted
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_findings{instance="a", pipeline="flow", code="unmerged"}', values: 2x20 stale }
      - { series: 'lagline_findings{instance="a", pipeline="flow", code="uncompacted"}', values: 1x70 }
      - { series: 'lagline_findings{instance="a", pipeline="sawtooth", code="uncompacted"}', values: 1x40 stale _x9 1x40 }
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="LaglineArrangementUnmerged", pipeline="flow"}', value: 1 }
      - expr: *firing
        eval_time: 59m
        exp_samples: []
      - expr: *firing
        eval_time: 65m
        exp_samples:
          - { labels: '{alertname="LaglineArrangementUncompacted", pipeline="flow"}', value: 1 }

  - name: a connector or a subscription that stays failed pages, and one that is restarted does not
    interval: 30s
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_connector_failed{instance="a", pipeline="orders", connector="source"}', values: 0x3 1x6 0x9 }
      - { series: 'lagline_connector_failed{instance="a", pipeline="orders", connector="sink"}', values: 0x3 1 0x15 }
      - { series: 'lagline_mysql_replica_thread_status{instance="a", pipeline="east", replica="r", thread="applier", state="failed"}', values: 0x3 1x6 0x9 }
      - { series: 'lagline_mysql_replica_thread_status{instance="a", pipeline="west", replica="r", thread="applier", state="stopped"}', values: 1x20 }
      - { series: 'lagline_pipeline_info{instance="a", pipeline="copy", system="postgres"}', values: 1x20 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="copy", status="failed"}', values: 0x3 1x5 0x9 }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="copy", status="ok"}', values: 1x3 0x5 1x9 }
      - { series: 'lagline_cause{instance="a", pipeline="copy", side="storage"}', values: _x4 1x5 stale }
    promql_expr_test:
      - expr: *firing
        eval_time: 2m30s
        exp_samples: []
      - expr: *firing
        eval_time: 3m30s
        exp_samples:
          - { labels: '{alertname="LaglineConnectorFailed", pipeline="orders", connector="source"}', value: 1 }
          - { labels: '{alertname="LaglineSubscriptionFailed", pipeline="copy"}', value: 1 }
          - { labels: '{alertname="LaglineReplicaFailed", pipeline="east", replica="r"}', value: 1 }
      - expr: *firing
        eval_time: 7m
        exp_samples: []

  - name: a sign of loss pages at once, outlasts its agent, and ends when it is acknowledged
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_loss_since_timestamp_seconds{job="l", instance="a", pipeline="p", code="slot_advanced"}', values: _x2 60x2 stale _x2 60x2 stale }
      - { series: 'lagline_ready{job="l", instance="a"}', values: 1x4 0x2 1x9 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples: &slot_advanced
          - { labels: '{alertname="LaglineLossSuspected", pipeline="p", code="slot_advanced"}', value: 1 }
      - expr: *firing
        eval_time: 6m
        exp_samples: *slot_advanced
      - expr: *firing
        eval_time: 12m
        exp_samples: []

  - name: rows that differ page at once and until they match, and overdue ones only warn
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_rows_differing{job="l", instance="a", pipeline="p", stream="t", kind="missing"}', values: 0 0 3x2 stale _x2 3x2 0x70 }
      - { series: 'lagline_rows_differing{job="l", instance="a", pipeline="q", stream="t", kind="overdue"}', values: 9x90 }
      - { series: 'lagline_comparison_verdict{job="l", instance="a", pipeline="q", stream="t", verdict="overdue"}', values: 1x90 }
      - { series: 'lagline_comparison_verdict{job="l", instance="a", pipeline="p", stream="t", verdict="unknown"}', values: 0x90 }
      - { series: 'lagline_ready{job="l", instance="a"}', values: 1x4 0x2 1x90 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples: &rows_differ
          - { labels: '{alertname="LaglineRowsDiffer", pipeline="p"}', value: 1 }
      - expr: *firing
        eval_time: 6m
        exp_samples: *rows_differ
      - expr: *firing
        eval_time: 12m
        exp_samples: []
      - expr: *firing
        eval_time: 61m
        exp_samples:
          - { labels: '{alertname="LaglineRowsUnproven", pipeline="q"}', value: 1 }

  - name: a stream pages once no agent has seen it refreshed in time
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_stream_stale_after_seconds{instance="a", pipeline="p", stream="left_out"}', values: 300x20 }
      - { series: 'lagline_stream_refreshed_timestamp_seconds{instance="a", pipeline="p", stream="left_out"}', values: 0x9 600x10 }
      - { series: 'lagline_stream_stale_after_seconds{instance="a", pipeline="p", stream="moved"}', values: 300x20 }
      - { series: 'lagline_stream_refreshed_timestamp_seconds{instance="a", pipeline="p", stream="moved"}', values: 0x20 }
      - { series: 'lagline_stream_refreshed_timestamp_seconds{instance="b", pipeline="p", stream="moved"}', values: 0+60x20 }
      - { series: 'lagline_stream_stale_after_seconds{instance="a", pipeline="p", stream="never"}', values: 480x20 }
      - { series: 'lagline_stream_awaited_since_timestamp_seconds{instance="a", pipeline="p", stream="never"}', values: 0x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: []
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - { labels: '{alertname="LaglineStreamStale", pipeline="p", stream="left_out"}', value: 1 }
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - { labels: '{alertname="LaglineStreamStale", pipeline="p", stream="never"}', value: 1 }

  - name: retention pages before it overtakes a group, and for an hour after
    interval: 1m
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_group_headroom_ratio{instance="a", pipeline="p", group="g"}', values: 0.3x2 0.2x4 1x80 }
      - { series: 'lagline_group_last_loss_timestamp_seconds{instance="a", pipeline="p", group="g"}', values: _x10 600x80 }
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - { labels: '{alertname="LaglineRetentionHeadroomLow", pipeline="p", group="g"}', value: 1 }
      - expr: *firing
        eval_time: 69m
        exp_samples:
          - { labels: '{alertname="LaglineRecordsLost", pipeline="p", group="g"}', value: 1 }
      - expr: *firing
        eval_time: 71m
        exp_samples: []

  - name: a pipeline that a poller cannot see pages, unless another agent sees it or it is soon back
    interval: 30s
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_pipeline_unobserved{instance="central", pipeline="refused"}', values: 1x9 }
      - { series: 'lagline_pipeline_unobserved{instance="central", pipeline="logged"}', values: 1x9 }
      - { series: 'lagline_pipeline_unobserved{instance="central", pipeline="brief"}', values: 1x2 stale }
      - { series: 'lagline_pipeline_status{instance="a", pipeline="logged", status="ok"}', values: 1x9 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - { labels: '{alertname="LaglinePipelineUnobserved", pipeline="refused"}', value: 1 }

  - name: an agent that polled and has vanished pages, and its alerts go on, unless it was replaced or told to stop
    interval: 30s
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_input_up{job="lost", instance="central", input="kafka:b:9092"}', values: 1x9 stale }
      - { series: 'lagline_pipeline_status{job="lost", instance="central", pipeline="billing", status="stalled"}', values: 1x9 stale }
      - { series: 'lagline_input_up{job="lost", instance="node", input="kubernetes"}', values: 1x90 }
      - { series: 'lagline_input_up{job="moved", instance="old", input="kafka:b:9092"}', values: 1x9 stale }
      - { series: 'lagline_input_up{job="moved", instance="new", input="kafka:b:9092"}', values: _x12 1x78 }
      - { series: 'lagline_input_up{job="edited", instance="same", input="kafka:b:9092"}', values: 1x9 stale }
      - { series: 'lagline_ready{job="edited", instance="same"}', values: 1x90 }
    promql_expr_test:
      - expr: *firing
        eval_time: 390s
        exp_samples:
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="billing"}', value: 1 }
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="billing"}', value: 1 }
          - { labels: '{alertname="LaglinePollingStopped", instance="central", job="lost"}', value: 1 }
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="LaglinePipelineStalled", pipeline="billing"}', value: 1 }
          - { labels: '{alertname="LaglinePollingStopped", instance="central", job="lost"}', value: 1 }

  - name: what a vanished agent had found goes on firing, and so does the alert on its lag
    interval: 30s
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_input_up{job="j", instance="central", input="kafka:b:9092"}', values: 1x9 stale }
      - { series: 'lagline_lag_seconds{job="j", instance="central", pipeline="late"}', values: 900x9 stale }
      - { series: 'lagline_lag_objective_seconds{job="j", instance="central", pipeline="late"}', values: 60x9 stale }
      - { series: 'lagline_slot_status{job="j", instance="central", pipeline="lost", slot="s", state="lost"}', values: 1x9 stale }
      - { series: 'lagline_connector_failed{job="j", instance="central", pipeline="failed", connector="c"}', values: 1x9 stale }
      - { series: 'lagline_pipeline_unobserved{job="j", instance="central", pipeline="refused"}', values: 1x9 stale }
      - { series: 'lagline_oplog_lost{job="j", instance="central", pipeline="rolled"}', values: 1x9 stale }
      - { series: 'lagline_pipeline_status{job="j", instance="central", pipeline="disabled", status="failed"}', values: 1x9 stale }
      - { series: 'lagline_pipeline_info{job="j", instance="central", pipeline="disabled", system="postgres"}', values: 1x9 stale }
      - { series: 'lagline_cause{job="j", instance="central", pipeline="disabled", side="storage"}', values: 1x9 stale }
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="LaglineOplogLost", pipeline="rolled"}', value: 1 }
          - { labels: '{alertname="LaglineSubscriptionFailed", pipeline="disabled"}', value: 1 }
          - { labels: '{alertname="LaglineLagOverObjective", pipeline="late"}', value: 1 }
          - { labels: '{alertname="LaglineSlotLost", pipeline="lost", slot="s"}', value: 1 }
          - { labels: '{alertname="LaglineConnectorFailed", pipeline="failed", connector="c"}', value: 1 }
          - { labels: '{alertname="LaglinePipelineUnobserved", pipeline="refused"}', value: 1 }
          - { labels: '{alertname="LaglinePollingStopped", instance="central", job="j"}', value: 1 }

  - name: an agent that hangs pages, and so does one that leaves pipelines out
    interval: 30s
    input_series:
      - { series: 'lagline_build_info{instance="central"}', values: 1x90 }
      - { series: 'lagline_hung{instance="a"}', values: 1x9 }
      - { series: 'lagline_hung{instance="b"}', values: 1 0x8 }
      - { series: 'lagline_pipelines_left_out{instance="a"}', values: 0x9 }
      - { series: 'lagline_pipelines_left_out{instance="b"}', values: 3x9 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30s
        exp_samples: []
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - { labels: '{alertname="LaglineAgentHung", instance="a"}', value: 1 }
          - { labels: '{alertname="LaglinePipelinesLeftOut", instance="b"}', value: 1 }
