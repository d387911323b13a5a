# Generated from agent/monitoring by UPDATE=1 cargo test. docs/alerts.md says how to install it.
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
        expr: (max by (pipeline, workload_namespace) ( ( (max by (instance, pipeline, workload_namespace) ( lagline_lag_seconds or ( last_over_time(lagline_lag_seconds[2m]) unless on (instance, pipeline, workload_namespace) last_over_time(lagline_lag_quality{quality="unknown"}[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) and on (instance, pipeline, workload_namespace) last_over_time(lagline_lag_resolution_seconds[2m]) unless on (instance, pipeline, workload_namespace) ( (max by (instance, pipeline, workload_namespace) ( lagline_lag_seconds or ( last_over_time(lagline_lag_seconds[2m]) unless on (instance, pipeline, workload_namespace) last_over_time(lagline_lag_quality{quality="unknown"}[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) - on (pipeline, workload_namespace) group_left () max by (pipeline, workload_namespace) ( (max by (instance, pipeline, workload_namespace) ( lagline_lag_seconds or ( last_over_time(lagline_lag_seconds[2m]) unless on (instance, pipeline, workload_namespace) last_over_time(lagline_lag_quality{quality="unknown"}[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) unless on (instance, pipeline, workload_namespace) ( last_over_time(lagline_lag_resolution_seconds[2m]) or last_over_time(lagline_lag_quality{quality="upper_bound"}[2m]) == 1 and on (pipeline, workload_namespace) last_over_time(lagline_lag_resolution_seconds[2m]) or last_over_time(lagline_lag_quality{quality="reported"}[2m]) == 1 and on (pipeline, workload_namespace) (last_over_time(lagline_lag_resolution_seconds[2m]) == 0 unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1) ) ) > 0 <= on (instance, pipeline, workload_namespace) max by (instance, pipeline, workload_namespace) (last_over_time(lagline_lag_resolution_seconds[2m])) unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="runs"}[2m]) == 1 ) or (max by (instance, pipeline, workload_namespace) ( lagline_lag_seconds or ( last_over_time(lagline_lag_seconds[2m]) unless on (instance, pipeline, workload_namespace) last_over_time(lagline_lag_quality{quality="unknown"}[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) unless on (instance, pipeline, workload_namespace) ( last_over_time(lagline_lag_resolution_seconds[2m]) or last_over_time(lagline_lag_quality{quality="upper_bound"}[2m]) == 1 and on (pipeline, workload_namespace) last_over_time(lagline_lag_resolution_seconds[2m]) or last_over_time(lagline_lag_quality{quality="reported"}[2m]) == 1 and on (pipeline, workload_namespace) (last_over_time(lagline_lag_resolution_seconds[2m]) == 0 unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1) ) ) unless on (instance, pipeline, workload_namespace) ( (( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|ok") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="slot"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 or last_over_time(lagline_status_evidence{evidence="snapshot"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="streak"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( last_over_time(lagline_status_evidence{evidence="runs"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|unknown") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) + on (instance, pipeline, workload_namespace) (0 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "")) or on (instance, pipeline, workload_namespace) 60 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", ""))) < on (pipeline, workload_namespace) group_left () max by (pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (instance, pipeline, workload_namespace) label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "unknown|standby") unless on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") ) ) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 )) unless on (instance, pipeline, workload_namespace) (max by (instance, pipeline, workload_namespace) ( lagline_lag_seconds or ( last_over_time(lagline_lag_seconds[2m]) unless on (instance, pipeline, workload_namespace) last_over_time(lagline_lag_quality{quality="unknown"}[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) <= on (instance, pipeline, workload_namespace) max by (instance, pipeline, workload_namespace) (last_over_time(lagline_lag_resolution_seconds[2m])) ) )) > (min by (pipeline, workload_namespace) (last_over_time(lagline_lag_objective_seconds[5m]))) or ( max_over_time((max by (pipeline, workload_namespace) ( ( (max by (instance, pipeline, workload_namespace) ( lagline_lag_seconds or ( last_over_time(lagline_lag_seconds[2m]) unless on (instance, pipeline, workload_namespace) last_over_time(lagline_lag_quality{quality="unknown"}[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) and on (instance, pipeline, workload_namespace) last_over_time(lagline_lag_resolution_seconds[2m]) unless on (instance, pipeline, workload_namespace) ( (max by (instance, pipeline, workload_namespace) ( lagline_lag_seconds or ( last_over_time(lagline_lag_seconds[2m]) unless on (instance, pipeline, workload_namespace) last_over_time(lagline_lag_quality{quality="unknown"}[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) - on (pipeline, workload_namespace) group_left () max by (pipeline, workload_namespace) ( (max by (instance, pipeline, workload_namespace) ( lagline_lag_seconds or ( last_over_time(lagline_lag_seconds[2m]) unless on (instance, pipeline, workload_namespace) last_over_time(lagline_lag_quality{quality="unknown"}[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) unless on (instance, pipeline, workload_namespace) ( last_over_time(lagline_lag_resolution_seconds[2m]) or last_over_time(lagline_lag_quality{quality="upper_bound"}[2m]) == 1 and on (pipeline, workload_namespace) last_over_time(lagline_lag_resolution_seconds[2m]) or last_over_time(lagline_lag_quality{quality="reported"}[2m]) == 1 and on (pipeline, workload_namespace) (last_over_time(lagline_lag_resolution_seconds[2m]) == 0 unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1) ) ) > 0 <= on (instance, pipeline, workload_namespace) max by (instance, pipeline, workload_namespace) (last_over_time(lagline_lag_resolution_seconds[2m])) unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="runs"}[2m]) == 1 ) or (max by (instance, pipeline, workload_namespace) ( lagline_lag_seconds or ( last_over_time(lagline_lag_seconds[2m]) unless on (instance, pipeline, workload_namespace) last_over_time(lagline_lag_quality{quality="unknown"}[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) unless on (instance, pipeline, workload_namespace) ( last_over_time(lagline_lag_resolution_seconds[2m]) or last_over_time(lagline_lag_quality{quality="upper_bound"}[2m]) == 1 and on (pipeline, workload_namespace) last_over_time(lagline_lag_resolution_seconds[2m]) or last_over_time(lagline_lag_quality{quality="reported"}[2m]) == 1 and on (pipeline, workload_namespace) (last_over_time(lagline_lag_resolution_seconds[2m]) == 0 unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1) ) ) unless on (instance, pipeline, workload_namespace) ( (( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|ok") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="slot"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 or last_over_time(lagline_status_evidence{evidence="snapshot"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="streak"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( last_over_time(lagline_status_evidence{evidence="runs"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|unknown") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) + on (instance, pipeline, workload_namespace) (0 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "")) or on (instance, pipeline, workload_namespace) 60 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", ""))) < on (pipeline, workload_namespace) group_left () max by (pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (instance, pipeline, workload_namespace) label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "unknown|standby") unless on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") ) ) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 )) unless on (instance, pipeline, workload_namespace) (max by (instance, pipeline, workload_namespace) ( lagline_lag_seconds or ( last_over_time(lagline_lag_seconds[2m]) unless on (instance, pipeline, workload_namespace) last_over_time(lagline_lag_quality{quality="unknown"}[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) <= on (instance, pipeline, workload_namespace) max by (instance, pipeline, workload_namespace) (last_over_time(lagline_lag_resolution_seconds[2m])) ) ))[2m:30s]) > (min by (pipeline, workload_namespace) (last_over_time(lagline_lag_objective_seconds[5m]))) or max by (pipeline, workload_namespace) (last_over_time(lagline_lag_seconds[6h])) and max by (pipeline, workload_namespace) (label_replace(label_replace((max by (pipeline, workload_namespace, status) ( (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) unless (( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|ok") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="slot"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 or last_over_time(lagline_status_evidence{evidence="snapshot"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="streak"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( last_over_time(lagline_status_evidence{evidence="runs"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|unknown") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) + on (instance, pipeline, workload_namespace) (0 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "")) or on (instance, pipeline, workload_namespace) 60 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", ""))) < on (pipeline, workload_namespace) group_left () max by (pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (instance, pipeline, workload_namespace) label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "unknown|standby") unless on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") ) ) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 )) )), "mark", "1", "status", "failed|stalled|silent|falling_behind") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "")) unless (max by (pipeline, workload_namespace) ( ( (max by (instance, pipeline, workload_namespace) ( lagline_lag_seconds or ( last_over_time(lagline_lag_seconds[2m]) unless on (instance, pipeline, workload_namespace) last_over_time(lagline_lag_quality{quality="unknown"}[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) and on (instance, pipeline, workload_namespace) last_over_time(lagline_lag_resolution_seconds[2m]) unless on (instance, pipeline, workload_namespace) ( (max by (instance, pipeline, workload_namespace) ( lagline_lag_seconds or ( last_over_time(lagline_lag_seconds[2m]) unless on (instance, pipeline, workload_namespace) last_over_time(lagline_lag_quality{quality="unknown"}[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) - on (pipeline, workload_namespace) group_left () max by (pipeline, workload_namespace) ( (max by (instance, pipeline, workload_namespace) ( lagline_lag_seconds or ( last_over_time(lagline_lag_seconds[2m]) unless on (instance, pipeline, workload_namespace) last_over_time(lagline_lag_quality{quality="unknown"}[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) unless on (instance, pipeline, workload_namespace) ( last_over_time(lagline_lag_resolution_seconds[2m]) or last_over_time(lagline_lag_quality{quality="upper_bound"}[2m]) == 1 and on (pipeline, workload_namespace) last_over_time(lagline_lag_resolution_seconds[2m]) or last_over_time(lagline_lag_quality{quality="reported"}[2m]) == 1 and on (pipeline, workload_namespace) (last_over_time(lagline_lag_resolution_seconds[2m]) == 0 unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1) ) ) > 0 <= on (instance, pipeline, workload_namespace) max by (instance, pipeline, workload_namespace) (last_over_time(lagline_lag_resolution_seconds[2m])) unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="runs"}[2m]) == 1 ) or (max by (instance, pipeline, workload_namespace) ( lagline_lag_seconds or ( last_over_time(lagline_lag_seconds[2m]) unless on (instance, pipeline, workload_namespace) last_over_time(lagline_lag_quality{quality="unknown"}[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) unless on (instance, pipeline, workload_namespace) ( last_over_time(lagline_lag_resolution_seconds[2m]) or last_over_time(lagline_lag_quality{quality="upper_bound"}[2m]) == 1 and on (pipeline, workload_namespace) last_over_time(lagline_lag_resolution_seconds[2m]) or last_over_time(lagline_lag_quality{quality="reported"}[2m]) == 1 and on (pipeline, workload_namespace) (last_over_time(lagline_lag_resolution_seconds[2m]) == 0 unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1) ) ) unless on (instance, pipeline, workload_namespace) ( (( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|ok") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="slot"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 or last_over_time(lagline_status_evidence{evidence="snapshot"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="streak"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( last_over_time(lagline_status_evidence{evidence="runs"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|unknown") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) + on (instance, pipeline, workload_namespace) (0 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "")) or on (instance, pipeline, workload_namespace) 60 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", ""))) < on (pipeline, workload_namespace) group_left () max by (pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (instance, pipeline, workload_namespace) label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "unknown|standby") unless on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") ) ) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 )) unless on (instance, pipeline, workload_namespace) (max by (instance, pipeline, workload_namespace) ( lagline_lag_seconds or ( last_over_time(lagline_lag_seconds[2m]) unless on (instance, pipeline, workload_namespace) last_over_time(lagline_lag_quality{quality="unknown"}[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) <= on (instance, pipeline, workload_namespace) max by (instance, pipeline, workload_namespace) (last_over_time(lagline_lag_resolution_seconds[2m])) ) )) or max by (pipeline, workload_namespace) ( ( last_over_time(lagline_lag_seconds[15m]) and on (job, instance) (lagline_ready == 0 or up == 0) or last_over_time(lagline_lag_seconds[1h]) and on (job, instance) (count by (job, instance) (last_over_time(lagline_input_up{input=~"[a-z]+:.+"}[1d])) unless on (job, instance) lagline_ready == 1 unless on (job) lagline_input_up{input=~"[a-z]+:.+"}) ) ) > min by (pipeline, workload_namespace) (last_over_time(lagline_lag_objective_seconds[1h])) ) and on (pipeline, workload_namespace) count_over_time((count_over_time((max by (pipeline, workload_namespace) (lagline_lag_seconds) > min by (pipeline, workload_namespace) (lagline_lag_objective_seconds))[89s:30s]) == 3)[1h:30s])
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: '{{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} was last {{ with .Values.A }}{{ .Value | humanizeDuration }}{{ end }} behind, which is over its objective.'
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
        expr: max by (pipeline, workload_namespace) (label_replace(label_replace((max by (pipeline, workload_namespace, status) ( (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) unless (( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|ok") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="slot"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 or last_over_time(lagline_status_evidence{evidence="snapshot"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="streak"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( last_over_time(lagline_status_evidence{evidence="runs"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|unknown") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) + on (instance, pipeline, workload_namespace) (0 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "")) or on (instance, pipeline, workload_namespace) 60 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", ""))) < on (pipeline, workload_namespace) group_left () max by (pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (instance, pipeline, workload_namespace) label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "unknown|standby") unless on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") ) ) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 )) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "")) or max by (pipeline, workload_namespace) (label_replace(label_replace((max by (pipeline, workload_namespace, status) ( (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) unless (( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|ok") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="slot"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 or last_over_time(lagline_status_evidence{evidence="snapshot"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="streak"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( last_over_time(lagline_status_evidence{evidence="runs"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|unknown") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) + on (instance, pipeline, workload_namespace) (0 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "")) or on (instance, pipeline, workload_namespace) 60 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", ""))) < on (pipeline, workload_namespace) group_left () max by (pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (instance, pipeline, workload_namespace) label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "unknown|standby") unless on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") ) ) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 )) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "")) unless on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) time() - last_over_time(lagline_status_since_timestamp_seconds[2m]) < 75 unless on (instance, pipeline, workload_namespace) time() - last_over_time(lagline_last_event_timestamp_seconds[2m]) > 120 ) or ( max by (pipeline, workload_namespace) (label_replace(label_replace((max by (pipeline, workload_namespace, status) ( (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) unless (( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|ok") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="slot"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 or last_over_time(lagline_status_evidence{evidence="snapshot"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="streak"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( last_over_time(lagline_status_evidence{evidence="runs"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|unknown") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) + on (instance, pipeline, workload_namespace) (0 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "")) or on (instance, pipeline, workload_namespace) 60 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", ""))) < on (pipeline, workload_namespace) group_left () max by (pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (instance, pipeline, workload_namespace) label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "unknown|standby") unless on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") ) ) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 )) )), "mark", "1", "status", "stalled|silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "")) or (max by (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "failed") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") unless on (instance, pipeline, workload_namespace) ( last_over_time(lagline_last_run_end_timestamp_seconds[2m]) unless on (instance, pipeline, workload_namespace) (topk by (pipeline, workload_namespace) ( 1, max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_run_end_timestamp_seconds[1h])) ) unless ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_run_end_timestamp_seconds[1h])) < on (pipeline, workload_namespace) group_left () (max by (pipeline, workload_namespace) (max_over_time(lagline_last_success_timestamp_seconds[8d]))) )) unless on (instance, pipeline, workload_namespace) last_over_time(lagline_slot_status{state=~"lost|missing"}[2m]) == 1 ) unless on (instance, pipeline, workload_namespace) ( last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( last_over_time(lagline_status_evidence{evidence="runs"}[2m]) == 1 ) ) or ( last_over_time(lagline_last_run_outcome{outcome!="completed"}[2m]) == 1 and on (instance, pipeline, workload_namespace) (topk by (pipeline, workload_namespace) ( 1, max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_run_end_timestamp_seconds[1h])) ) unless ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_run_end_timestamp_seconds[1h])) < on (pipeline, workload_namespace) group_left () (max by (pipeline, workload_namespace) (max_over_time(lagline_last_success_timestamp_seconds[8d]))) )) unless on (instance, pipeline, workload_namespace) (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) unless on (pipeline, workload_namespace) label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "unknown|standby") unless on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) (last_over_time(lagline_last_run_outcome{outcome="failed"}[2m]) == 1 or last_over_time(lagline_cause[2m])) ) )) or max by (pipeline, workload_namespace) ( 1 == ( last_over_time(lagline_pipeline_status{status=~"failed|stalled|silent"}[15m]) and on (job, instance) (lagline_ready == 0 or up == 0) or last_over_time(lagline_pipeline_status{status=~"failed|stalled|silent"}[1h]) and on (job, instance) (count by (job, instance) (last_over_time(lagline_input_up{input=~"[a-z]+:.+"}[1d])) unless on (job, instance) lagline_ready == 1 unless on (job) lagline_input_up{input=~"[a-z]+:.+"}) ) ) or max by (pipeline, workload_namespace) ( last_over_time(lagline_last_run_outcome{outcome!="completed"}[2m]) == 1 and on (instance, pipeline, workload_namespace) (topk by (pipeline, workload_namespace) ( 1, max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_run_end_timestamp_seconds[1h])) ) unless ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_run_end_timestamp_seconds[1h])) < on (pipeline, workload_namespace) group_left () (max by (pipeline, workload_namespace) (max_over_time(lagline_last_success_timestamp_seconds[8d]))) )) unless on (instance, pipeline, workload_namespace) (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) unless on (pipeline, workload_namespace) label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "unknown|standby") unless on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") ) ) and on (pipeline, workload_namespace) count_over_time((count_over_time((max by (pipeline, workload_namespace) (lagline_pipeline_status{status="stalled"} == 1 or lagline_pipeline_status{status="silent"} == 1 and lagline_pipeline_status{status="silent"} offset 1m == 1))[59s:30s]) == 2)[1h:30s])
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
    for: 30s
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: '{{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has stopped making progress, or has stopped showing life.'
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
        expr: max by (pipeline, workload_namespace) (label_replace(label_replace((max by (pipeline, workload_namespace, status) ( (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) unless (( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|ok") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="slot"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 or last_over_time(lagline_status_evidence{evidence="snapshot"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="streak"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( last_over_time(lagline_status_evidence{evidence="runs"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|unknown") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) + on (instance, pipeline, workload_namespace) (0 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "")) or on (instance, pipeline, workload_namespace) 60 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", ""))) < on (pipeline, workload_namespace) group_left () max by (pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (instance, pipeline, workload_namespace) label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "unknown|standby") unless on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") ) ) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 )) )), "mark", "1", "status", "falling_behind|catching_up") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "")) and on (pipeline, workload_namespace) max_over_time(label_replace(label_replace((max by (pipeline, workload_namespace, status) ( (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) unless (( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|ok") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="slot"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 or last_over_time(lagline_status_evidence{evidence="snapshot"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="streak"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( last_over_time(lagline_status_evidence{evidence="runs"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|unknown") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) + on (instance, pipeline, workload_namespace) (0 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "")) or on (instance, pipeline, workload_namespace) 60 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", ""))) < on (pipeline, workload_namespace) group_left () max by (pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (instance, pipeline, workload_namespace) label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "unknown|standby") unless on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") ) ) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 )) )), "mark", "1", "status", "falling_behind") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "")[5m:30s]) or ( max by (pipeline, workload_namespace) (label_replace(label_replace((max by (pipeline, workload_namespace, status) ( (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) unless (( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|ok") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="slot"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 or last_over_time(lagline_status_evidence{evidence="snapshot"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="streak"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( last_over_time(lagline_status_evidence{evidence="runs"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|unknown") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) + on (instance, pipeline, workload_namespace) (0 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "")) or on (instance, pipeline, workload_namespace) 60 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", ""))) < on (pipeline, workload_namespace) group_left () max by (pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (instance, pipeline, workload_namespace) label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "unknown|standby") unless on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") ) ) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 )) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "")) or max by (pipeline, workload_namespace) ( 1 == ( last_over_time(lagline_pipeline_status{status=~"stalled|silent|falling_behind|catching_up"}[15m]) and on (job, instance) (lagline_ready == 0 or up == 0) or last_over_time(lagline_pipeline_status{status=~"stalled|silent|falling_behind|catching_up"}[1h]) and on (job, instance) (count by (job, instance) (last_over_time(lagline_input_up{input=~"[a-z]+:.+"}[1d])) unless on (job, instance) lagline_ready == 1 unless on (job) lagline_input_up{input=~"[a-z]+:.+"}) ) ) ) and on (pipeline, workload_namespace) count_over_time((count_over_time((max by (pipeline, workload_namespace) (max_over_time(lagline_pipeline_status{status="falling_behind"}[5m])) == 1)[929s:30s]) == 31)[1h:30s])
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
    for: 15m
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: '{{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has been over its objective, or losing ground, for at least 15 minutes.'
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
        expr: max by (pipeline, workload_namespace) (lagline_pipeline_unobserved) unless on (pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby|failed"} == 1 or ( (min by (pipeline, workload_namespace) (last_over_time(lagline_expected_since_timestamp_seconds[5m]))) and on (pipeline, workload_namespace) ( last_over_time(lagline_expected_since_timestamp_seconds[2m] offset 510s) unless on (pipeline, workload_namespace) max_over_time(lagline_pipeline_status{status!~"unknown|standby"}[10m]) == 1 or last_over_time(lagline_pipeline_status{status!~"unknown|standby"}[15m]) == 1 unless on (pipeline, workload_namespace) max_over_time(lagline_pipeline_status{status!~"unknown|standby"}[30s]) == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status unless on (job, instance) lagline_ready == 0 ) unless on (pipeline, workload_namespace) max_over_time(lagline_slot_active[10m]) unless on (pipeline, workload_namespace) (min by (pipeline, workload_namespace) (last_over_time(lagline_success_objective_seconds[5m]))) ) or ( max by (pipeline, workload_namespace) ( ( last_over_time(lagline_pipeline_unobserved[15m]) and on (job, instance) (lagline_ready == 0 or up == 0) or last_over_time(lagline_pipeline_unobserved[1h]) and on (job, instance) (count by (job, instance) (last_over_time(lagline_input_up{input=~"[a-z]+:.+"}[1d])) unless on (job, instance) lagline_ready == 1 unless on (job) lagline_input_up{input=~"[a-z]+:.+"}) ) ) ) and on (pipeline, workload_namespace) count_over_time((count_over_time((max by (pipeline, workload_namespace) (lagline_pipeline_unobserved))[119s:30s]) == 4)[1h:30s])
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
    for: 90s
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: '{{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} should be seen, but no agent can tell how it is doing.'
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
        expr: time() - ( (max by (pipeline, workload_namespace) (max_over_time(lagline_last_success_timestamp_seconds[8d]))) or (min by (pipeline, workload_namespace) (last_over_time(lagline_expected_since_timestamp_seconds[5m]))) ) > (min by (pipeline, workload_namespace) (last_over_time(lagline_success_objective_seconds[5m])))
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: '{{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has had no completed run on record for {{ with .Values.A }}{{ .Value | humanizeDuration }}{{ end }}.'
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
        expr: max by (pipeline, workload_namespace) ( last_over_time(lagline_last_run_outcome{outcome="failed"}[1h]) == 1 and on (instance, pipeline, workload_namespace) (topk by (pipeline, workload_namespace) ( 1, max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_run_end_timestamp_seconds[1h])) ) unless ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_run_end_timestamp_seconds[1h])) < on (pipeline, workload_namespace) group_left () (max by (pipeline, workload_namespace) (max_over_time(lagline_last_success_timestamp_seconds[8d]))) )) )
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: The last run of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} failed.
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
        expr: max by (pipeline, workload_namespace) ( last_over_time(lagline_last_run_outcome{outcome="cancelled"}[1h]) == 1 and on (instance, pipeline, workload_namespace) (topk by (pipeline, workload_namespace) ( 1, max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_run_end_timestamp_seconds[1h])) ) unless ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_run_end_timestamp_seconds[1h])) < on (pipeline, workload_namespace) group_left () (max by (pipeline, workload_namespace) (max_over_time(lagline_last_success_timestamp_seconds[8d]))) )) )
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: The last run of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} was stopped before it completed.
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
        expr: max by (pipeline, workload_namespace) ( ( lagline_last_run_records or (last_over_time(lagline_last_run_records[2m]) unless lagline_last_run_end_timestamp_seconds) ) == 0 and on (instance, pipeline, workload_namespace) last_over_time(lagline_last_run_outcome{outcome="completed"}[2m]) == 1 and on (instance, pipeline, workload_namespace) (topk by (pipeline, workload_namespace) ( 1, max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_run_end_timestamp_seconds[1h])) ) unless ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_run_end_timestamp_seconds[1h])) < on (pipeline, workload_namespace) group_left () (max by (pipeline, workload_namespace) (max_over_time(lagline_last_success_timestamp_seconds[8d]))) )) )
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: The last run of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} completed without committing a record.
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
        expr: sum by (pipeline, workload_namespace) (increase(lagline_errors_total[15m])) >= 5 and sum by (pipeline, workload_namespace) (increase(lagline_errors_total[5m])) > 0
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: '{{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has been reporting errors for 10 minutes.'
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
        expr: sum by (pipeline, workload_namespace) (max by (pipeline, workload_namespace, stream, kind) ( lagline_rows_differing{kind!="overdue"} or ( last_over_time(lagline_rows_differing{kind!="overdue"}[15m]) and on (job, instance) (lagline_ready == 0 or up == 0) or last_over_time(lagline_rows_differing{kind!="overdue"}[1h]) and on (job, instance) (count by (job, instance) (last_over_time(lagline_input_up{input=~"[a-z]+:.+"}[1d])) unless on (job, instance) lagline_ready == 1 unless on (job) lagline_input_up{input=~"[a-z]+:.+"}) ) )) > 0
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: '{{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has rows that are missing, extra or changed at its destination: {{ with .Values.A }}{{ .Value | humanize }}{{ end }} so far. lagline status names the tables, and lagline verify --show-keys the rows.'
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
        expr: count by (pipeline, workload_namespace) (max by (pipeline, workload_namespace, stream) (lagline_comparison_verdict{verdict=~"overdue|unknown"}) == 1)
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
    for: 1h
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: In {{ with .Values.A }}{{ .Value }}{{ end }} of the tables of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }}, rows are overdue or cannot be compared. lagline status says why.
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
        expr: floor(min by (pipeline, workload_namespace, code) ( lagline_loss_since_timestamp_seconds or ( last_over_time(lagline_loss_since_timestamp_seconds[15m]) and on (job, instance) (lagline_ready == 0 or up == 0) or last_over_time(lagline_loss_since_timestamp_seconds[1h]) and on (job, instance) (count by (job, instance) (last_over_time(lagline_input_up{input=~"[a-z]+:.+"}[1d])) unless on (job, instance) lagline_ready == 1 unless on (job) lagline_input_up{input=~"[a-z]+:.+"}) ) ))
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: |-
        {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} may have lost records{{ with .Values.A }}{{ with .Value }}, from {{ . | humanizeTimestamp }}{{ end }}{{ end }}.
        {{ if eq .Labels.code "batch_unflushed" }}A shutdown cut a batch short, and its remaining changes were never stored. Deploy the sync rules again, which takes a new snapshot.{{
        else if eq .Labels.code "count_mismatch" }}The two ends counted different records, so some may be lost or doubled. Compare the two ends, and load again what differs.{{
        else if eq .Labels.code "load_failed" }}A run completed without the rows of its failed load jobs. Mend what the destination refused, and load those rows again.{{
        else if eq .Labels.code "lock_lost" }}A process went on writing after it had lost its lock, so rows may be stored twice. Stop that process, and deploy the sync rules again for a clean snapshot.{{
        else if eq .Labels.code "offsets_reset" }}The offsets of a group were reset forward, past records that it had not read. Stop the group, and set its offsets back while Kafka still has the records.{{
        else if eq .Labels.code "own_transactions" }}A replica has transactions of its own, which its source lacks. Find what they changed, and undo that or rebuild the replica.{{
        else if eq .Labels.code "publication_missing" }}A publication is gone, so the changes of its tables are not sent. Create the publication again, and copy its tables afresh.{{
        else if eq .Labels.code "records_lost" }}Kafka deleted records that a group had not read. Send those records again, or copy the data afresh.{{
        else if eq .Labels.code "records_rejected" }}The destination rejected records. Mend what the destination refused, and load those rows again.{{
        else if eq .Labels.code "records_skipped" }}A connector skipped records, or sent them to its dead letter queue. Mend what made them fail, and replay them from that queue or from the source.{{
        else if eq .Labels.code "reported" }}The pipeline reported that it has lost records. Compare the two ends, and load again what differs.{{
        else if eq .Labels.code "rows_missing" }}A subscriber discarded changes, because it lacks the rows that they were for. Compare the tables, and copy afresh those that differ.{{
        else if eq .Labels.code "slot_advanced" }}A slot was advanced or made anew, past changes that were never sent. Copy the tables afresh.{{
        else if eq .Labels.code "slot_lost" }}A slot is lost, and with it the changes that it had yet to send. Create the slot again, and copy the tables afresh.{{
        else if eq .Labels.code "slot_recreated" }}A slot was made anew, and the changes from before that were never sent. Copy the tables afresh.{{
        else if eq .Labels.code "table_uncopied" }}A table was added to a subscription without the rows that it had. Copy the table afresh, unless you have copied those rows yourself.{{
        else if eq .Labels.code "table_unpublished" }}A table was written to while it was outside its publication. Publish it again and copy it afresh, or refresh the subscription to drop it.{{
        else if eq .Labels.code "table_unsubscribed" }}A published table has rows, and the subscription does not include it. Run ALTER SUBSCRIPTION with REFRESH PUBLICATION, which copies it.{{
        else if eq .Labels.code "transaction_skipped" }}A transaction was skipped, and its changes were never applied. Compare the tables, and copy afresh those that differ.{{
        end }}
        lagline status names what is affected, and lagline acknowledge clears a loss that has been dealt with.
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
        expr: time() - ( max by (pipeline, workload_namespace, stream) (last_over_time(lagline_stream_refreshed_timestamp_seconds[1d])) or min by (pipeline, workload_namespace, stream) (last_over_time(lagline_stream_awaited_since_timestamp_seconds[15m])) ) > min by (pipeline, workload_namespace, stream) ( lagline_stream_stale_after_seconds or ( last_over_time(lagline_stream_stale_after_seconds[15m]) and on (job, instance) (lagline_ready == 0 or up == 0) or last_over_time(lagline_stream_stale_after_seconds[1h]) and on (job, instance) (count by (job, instance) (last_over_time(lagline_input_up{input=~"[a-z]+:.+"}[1d])) unless on (job, instance) lagline_ready == 1 unless on (job) lagline_input_up{input=~"[a-z]+:.+"}) ) )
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: The stream {{ .Labels.stream }} of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has not been refreshed for {{ with .Values.A }}{{ .Value | humanizeDuration }}{{ end }}.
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
        expr: max by (pipeline, workload_namespace, slot) ( ( lagline_slot_status{state=~"lost|missing"} or on (pipeline, workload_namespace) last_over_time(lagline_slot_status{state=~"lost|missing"}[2m]) ) == 1 ) or ( max by (pipeline, workload_namespace, slot) ( 1 == ( last_over_time(lagline_slot_status{state=~"lost|missing"}[15m]) and on (job, instance) (lagline_ready == 0 or up == 0) or last_over_time(lagline_slot_status{state=~"lost|missing"}[1h]) and on (job, instance) (count by (job, instance) (last_over_time(lagline_input_up{input=~"[a-z]+:.+"}[1d])) unless on (job, instance) lagline_ready == 1 unless on (job) lagline_input_up{input=~"[a-z]+:.+"}) ) ) ) and on (pipeline, workload_namespace) count_over_time((count_over_time((max by (pipeline, workload_namespace, slot) (lagline_slot_status{state=~"lost|missing"}) == 1)[89s:30s]) == 3)[1h:30s])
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: The slot {{ .Labels.slot }} of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} is lost or does not exist.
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
        expr: min by (pipeline, workload_namespace, slot) ( clamp_min(last_over_time(lagline_slot_safe_wal_bytes[2m]), 0) / (clamp_min(last_over_time(lagline_slot_safe_wal_bytes[2m]), 0) + last_over_time(lagline_slot_retained_bytes[2m])) ) < 0.25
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: The slot {{ .Labels.slot }} of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has {{ with .Values.A }}{{ .Value | humanizePercentage }}{{ end }} of its WAL allowance left.
      runbook_url: docs/alerts.md#laglineslotheadroomlow
      summary: A replication slot is close to being lost.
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
        expr: max by (pipeline, workload_namespace) (label_replace(label_replace((max by (pipeline, workload_namespace, status) ( (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) unless (( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|ok") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="slot"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 or last_over_time(lagline_status_evidence{evidence="snapshot"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="streak"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( last_over_time(lagline_status_evidence{evidence="runs"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|unknown") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) + on (instance, pipeline, workload_namespace) (0 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "")) or on (instance, pipeline, workload_namespace) 60 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", ""))) < on (pipeline, workload_namespace) group_left () max by (pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (instance, pipeline, workload_namespace) label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "unknown|standby") unless on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") ) ) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 )) )), "mark", "1", "status", "failed") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "")) and on (pipeline, workload_namespace) last_over_time(lagline_cause{side="storage"}[2m]) and on (pipeline, workload_namespace) last_over_time(lagline_pipeline_info{system="postgres"}[2m]) or ( max by (pipeline, workload_namespace) ( 1 == ( last_over_time(lagline_pipeline_status{status="failed"}[15m]) and on (job, instance) (lagline_ready == 0 or up == 0) or last_over_time(lagline_pipeline_status{status="failed"}[1h]) and on (job, instance) (count by (job, instance) (last_over_time(lagline_input_up{input=~"[a-z]+:.+"}[1d])) unless on (job, instance) lagline_ready == 1 unless on (job) lagline_input_up{input=~"[a-z]+:.+"}) ) ) ) and on (pipeline, workload_namespace) count_over_time((count_over_time((max by (pipeline, workload_namespace) (lagline_pipeline_status{status="failed"}) == 1 and on (pipeline, workload_namespace) last_over_time(lagline_cause{side="storage"}[2m]) and on (pipeline, workload_namespace) last_over_time(lagline_pipeline_info{system="postgres"}[2m]))[89s:30s]) == 3)[1h:30s])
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: The subscription of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} will apply nothing until somebody acts.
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
        expr: max by (pipeline, workload_namespace, replica) (last_over_time(lagline_mysql_replica_thread_status{state="failed"}[2m])) == 1 or ( max by (pipeline, workload_namespace, replica) ( 1 == ( last_over_time(lagline_mysql_replica_thread_status{state="failed"}[15m]) and on (job, instance) (lagline_ready == 0 or up == 0) or last_over_time(lagline_mysql_replica_thread_status{state="failed"}[1h]) and on (job, instance) (count by (job, instance) (last_over_time(lagline_input_up{input=~"[a-z]+:.+"}[1d])) unless on (job, instance) lagline_ready == 1 unless on (job) lagline_input_up{input=~"[a-z]+:.+"}) ) ) ) and on (pipeline, workload_namespace) count_over_time((count_over_time((max by (pipeline, workload_namespace, replica) (lagline_mysql_replica_thread_status{state="failed"}) == 1)[89s:30s]) == 3)[1h:30s])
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: The replica {{ .Labels.replica }} of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} will not catch up until somebody acts.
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
        expr: max by (pipeline, workload_namespace) (last_over_time(lagline_oplog_lost[2m])) == 1 or ( max by (pipeline, workload_namespace) ( 1 == ( last_over_time(lagline_oplog_lost[15m]) and on (job, instance) (lagline_ready == 0 or up == 0) or last_over_time(lagline_oplog_lost[1h]) and on (job, instance) (count by (job, instance) (last_over_time(lagline_input_up{input=~"[a-z]+:.+"}[1d])) unless on (job, instance) lagline_ready == 1 unless on (job) lagline_input_up{input=~"[a-z]+:.+"}) ) ) ) and on (pipeline, workload_namespace) count_over_time((count_over_time((max by (pipeline, workload_namespace) (lagline_oplog_lost) == 1)[59s:30s]) == 2)[1h:30s])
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
    for: 30s
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: The oplog no longer holds the changes that {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} needs to go on.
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
        expr: min by (pipeline, workload_namespace) ( last_over_time(lagline_oplog_headroom_seconds[2m]) / last_over_time(lagline_oplog_window_seconds[2m]) and last_over_time(lagline_oplog_headroom_seconds[2m]) < max_over_time(lagline_oplog_headroom_seconds[1d]) ) < 0.25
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: Only {{ with .Values.A }}{{ .Value | humanizePercentage }}{{ end }} of the oplog is older than the checkpoint of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }}.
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
        expr: max by (pipeline, workload_namespace) (label_replace(label_replace((max by (pipeline, workload_namespace, status) ( (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) unless (( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|ok") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="slot"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 or last_over_time(lagline_status_evidence{evidence="snapshot"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="streak"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1 ) ) or ( (max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (pipeline, workload_namespace) ( last_over_time(lagline_status_evidence{evidence="runs"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent|falling_behind|catching_up|unknown") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 and on (pipeline, workload_namespace) ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "falling_behind|catching_up|ok|idle") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1 ) ) or ( label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled|silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") and on (instance, pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) + on (instance, pipeline, workload_namespace) (0 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "silent") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "")) or on (instance, pipeline, workload_namespace) 60 * (label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "stalled") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", ""))) < on (pipeline, workload_namespace) group_left () max by (pipeline, workload_namespace) ( max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (instance, pipeline, workload_namespace) label_replace(label_replace((max by (instance, pipeline, workload_namespace, status) ( lagline_pipeline_status == 1 or ( last_over_time(lagline_pipeline_status[2m]) == 1 unless on (pipeline, workload_namespace) (count by (pipeline, workload_namespace) ( lagline_pipeline_status{status!~"unknown|standby"} == 1 unless on (instance, pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1 )) ) )), "mark", "1", "status", "unknown|standby") unless on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "") ) ) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 )) )), "mark", "1", "status", "failed") and on (mark) label_replace(vector(1), "mark", "1", "", ""), "mark", "", "", "")) and on (pipeline, workload_namespace) last_over_time(lagline_pipeline_info{system="powersync"}[2m]) unless on (pipeline, workload_namespace) last_over_time(lagline_oplog_lost[2m]) == 1 unless on (pipeline, workload_namespace) last_over_time(lagline_slot_status{state=~"lost|missing"}[2m]) == 1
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: The clients of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} see old data until a new snapshot has ended.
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
        expr: max by (pipeline, workload_namespace) (last_over_time(lagline_deploy_failing_seconds[1m])) > 300 or max by (pipeline, workload_namespace) (last_over_time(lagline_deploy_still_seconds[1m])) > 900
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: The new sync rules of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} have got no further for {{ with .Values.A }}{{ .Value | humanizeDuration }}{{ end }}.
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
        expr: max by (pipeline, workload_namespace, connector) (last_over_time(lagline_connector_failed[2m])) == 1 or ( max by (pipeline, workload_namespace, connector) ( 1 == ( last_over_time(lagline_connector_failed[15m]) and on (job, instance) (lagline_ready == 0 or up == 0) or last_over_time(lagline_connector_failed[1h]) and on (job, instance) (count by (job, instance) (last_over_time(lagline_input_up{input=~"[a-z]+:.+"}[1d])) unless on (job, instance) lagline_ready == 1 unless on (job) lagline_input_up{input=~"[a-z]+:.+"}) ) ) ) and on (pipeline, workload_namespace) count_over_time((count_over_time((max by (pipeline, workload_namespace, connector) (lagline_connector_failed) == 1)[89s:30s]) == 3)[1h:30s])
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: The connector {{ .Labels.connector }} of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has failed, or does not exist.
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
        expr: time() - max by (pipeline, workload_namespace, group) (last_over_time(lagline_group_last_loss_timestamp_seconds[15m])) < 3600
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: The group {{ .Labels.group }} of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has lost records to retention.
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
        expr: min by (pipeline, workload_namespace, group) (last_over_time(lagline_group_headroom_ratio[2m])) < 0.25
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: The oldest record that the group {{ .Labels.group }} of {{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} owes has {{ with .Values.A }}{{ .Value | humanizePercentage }}{{ end }} of its retention left.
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
        expr: max by (pipeline, workload_namespace) (last_over_time(lagline_findings{code="unmerged"}[2m])) > 0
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: '{{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has an arrangement with far more batches than its records call for.'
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
        expr: max by (pipeline, workload_namespace) (last_over_time(lagline_findings{code="uncompacted"}[2m])) > 0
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
    for: 1h
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      dashboard_url: /d/lagline-pipeline?var-namespace={{ or .Labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ .Labels.pipeline | urlquery }}
      description: '{{ with .Labels.workload_namespace }}{{ . }}/{{ end }}{{ .Labels.pipeline }} has an arrangement that keeps growing, and that no merge shrinks.'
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
        expr: count by (job) ((count by (job, instance) (last_over_time(lagline_input_up{input=~"[a-z]+:.+"}[1d])) unless on (job, instance) lagline_ready == 1 unless on (job) lagline_input_up{input=~"[a-z]+:.+"}))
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      description: No agent of the job {{ .Labels.job }} polls anything any more, so polled pipelines are not watched.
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
    noDataState: OK
    execErrState: Error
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
    noDataState: OK
    execErrState: Error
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
        expr: last_over_time(lagline_input_up[2m]) == 0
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
    noDataState: OK
    execErrState: Error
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
    noDataState: OK
    execErrState: Error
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
    noDataState: OK
    execErrState: Error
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
    noDataState: OK
    execErrState: Error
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
        expr: last_over_time(lagline_ready[2m]) == 0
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
    noDataState: OK
    execErrState: Error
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
        expr: up == 0 and on (job, instance) last_over_time(lagline_build_info[1d])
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
    noDataState: OK
    execErrState: Error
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
        expr: absent(lagline_build_info)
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
        expr: count(last_over_time(lagline_expected_since_timestamp_seconds[6h])) unless count(lagline_expected_since_timestamp_seconds) and count(lagline_build_info)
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
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      description: Pipelines were expected until lately. Now none is, so one that is missing or late cannot page.
      runbook_url: docs/alerts.md#laglineexpectationsgone
      summary: No agent expects any pipeline any more.
