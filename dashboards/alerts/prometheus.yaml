# Recording rules and alerts for lagline. docs/alerts.md says how to install them, and has the runbooks.
# Generated from agent/monitoring by UPDATE=1 cargo test.
groups:
  # One group, so that each rule reads what those above it have just recorded.
  # The times within which its alerts page depend on its interval.
  - name: lagline-pipelines
    interval: 15s
    rules:
      # Agents that have lately taken a pipeline over,
      # as when its pod moved or the agent came back at a new address.
      - record: pipeline:lagline_new_observers:count
        expr: |
          count by (pipeline, workload_namespace) (
            lagline_pipeline_status{status!~"unknown|standby"} == 1
            unless on (instance, pipeline, workload_namespace)
            lagline_pipeline_status{status!~"unknown|standby"} offset 5m == 1
          )

      # What each agent says.
      # One that has gone quiet keeps its last word for 2m, or until another takes over.
      - record: instance_pipeline:lagline_status:held
        expr: |
          max by (instance, pipeline, workload_namespace, status) (
            lagline_pipeline_status == 1
            or (
              last_over_time(lagline_pipeline_status[2m]) == 1
              unless on (pipeline, workload_namespace) pipeline:lagline_new_observers:count
            )
          )

      # It exists for an agent that polls the pipeline's slots, and is 1 if each has a consumer.
      - record: instance_pipeline:lagline_slot_active:min
        expr: |
          min by (instance, pipeline, workload_namespace) (last_over_time(lagline_slot_active[2m]))

      # The statuses that give way to another agent's. docs/reference/status.md#witnesses gives the reasons.
      - record: instance_pipeline:lagline_status:overruled
        expr: |
          (
            instance_pipeline:lagline_status:held{status=~"stalled|silent|falling_behind|catching_up|ok"}
            and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="slot"}[2m]) == 1
            and on (pipeline, workload_namespace) (
              instance_pipeline:lagline_status:held{status="idle"}
              and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1
              or last_over_time(lagline_status_evidence{evidence="snapshot"}[2m]) == 1
            )
          )
          or (
            instance_pipeline:lagline_status:held{status="silent"}
            and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1
            and on (pipeline, workload_namespace) (
              instance_pipeline:lagline_status:held{status=~"falling_behind|catching_up|ok|idle"}
              and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1
            )
          )
          or (
            instance_pipeline:lagline_status:held{status="stalled"}
            and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="streak"}[2m]) == 1
            and on (pipeline, workload_namespace) (
              instance_pipeline:lagline_status:held{status="idle"}
              and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="consumer"}[2m]) == 1
            )
          )
          or (
            instance_pipeline:lagline_status:held
            and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1
            and on (pipeline, workload_namespace) (
              last_over_time(lagline_status_evidence{evidence="runs"}[2m]) == 1
            )
          )
          or (
            instance_pipeline:lagline_status:held{status=~"stalled|silent|falling_behind|catching_up|unknown"}
            and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1
            and on (pipeline, workload_namespace) (
              instance_pipeline:lagline_status:held{status=~"falling_behind|catching_up|ok|idle"}
              unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1
            )
          )
          or (
            instance_pipeline:lagline_status:held{status=~"stalled|silent"}
            and on (instance, pipeline, workload_namespace) (
              max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) + on (instance, pipeline, workload_namespace) (0 * (instance_pipeline:lagline_status:held{status="silent"}) or on (instance, pipeline, workload_namespace) 60 * (instance_pipeline:lagline_status:held{status="stalled"}))
              < on (pipeline, workload_namespace) group_left () max by (pipeline, workload_namespace) (
                max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1 and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status:held{status!~"unknown|standby"}
              )
            )
            and on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1
          )

      # Every status that stands.
      - record: pipeline:lagline_status:claimed
        expr: |
          max by (pipeline, workload_namespace, status) (
            instance_pipeline:lagline_status:held
            unless instance_pipeline:lagline_status:overruled
          )

      # Held like the status, but never once the agent itself has said that the lag is unknown.
      - record: instance_pipeline:lagline_lag_seconds:held
        expr: |
          max by (instance, pipeline, workload_namespace) (
            lagline_lag_seconds
            or (
              last_over_time(lagline_lag_seconds[2m])
              unless on (instance, pipeline, workload_namespace) last_over_time(lagline_lag_quality{quality="unknown"}[2m]) == 1
              unless on (pipeline, workload_namespace) pipeline:lagline_new_observers:count
            )
          )

      # The greatest lag that stands. A poller's gives way to a log's that is within its resolution.
      - record: pipeline:lagline_lag_seconds:max
        expr: |
          max by (pipeline, workload_namespace) (
            (
              instance_pipeline:lagline_lag_seconds:held and on (instance, pipeline, workload_namespace) last_over_time(lagline_lag_resolution_seconds[2m])
              unless on (instance, pipeline, workload_namespace) (
                instance_pipeline:lagline_lag_seconds:held - on (pipeline, workload_namespace) group_left ()
                max by (pipeline, workload_namespace) (
                  instance_pipeline:lagline_lag_seconds:held
                  unless on (instance, pipeline, workload_namespace) (
                    last_over_time(lagline_lag_resolution_seconds[2m])
                    or last_over_time(lagline_lag_quality{quality="upper_bound"}[2m]) == 1 and on (pipeline, workload_namespace) last_over_time(lagline_lag_resolution_seconds[2m])
                    or last_over_time(lagline_lag_quality{quality="reported"}[2m]) == 1 and on (pipeline, workload_namespace) (last_over_time(lagline_lag_resolution_seconds[2m]) == 0 unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1)
                  )
                )
                > 0 <= on (instance, pipeline, workload_namespace) max by (instance, pipeline, workload_namespace) (last_over_time(lagline_lag_resolution_seconds[2m]))
                unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="runs"}[2m]) == 1
              )
              or instance_pipeline:lagline_lag_seconds:held
              unless on (instance, pipeline, workload_namespace) (
                last_over_time(lagline_lag_resolution_seconds[2m])
                or last_over_time(lagline_lag_quality{quality="upper_bound"}[2m]) == 1 and on (pipeline, workload_namespace) last_over_time(lagline_lag_resolution_seconds[2m])
                or last_over_time(lagline_lag_quality{quality="reported"}[2m]) == 1 and on (pipeline, workload_namespace) (last_over_time(lagline_lag_resolution_seconds[2m]) == 0 unless on (instance, pipeline, workload_namespace) last_over_time(lagline_status_evidence{evidence="presumed"}[2m]) == 1)
              )
            )
            unless on (instance, pipeline, workload_namespace) (
              instance_pipeline:lagline_status:overruled
              unless on (instance, pipeline, workload_namespace) instance_pipeline:lagline_lag_seconds:held <= on (instance, pipeline, workload_namespace) max by (instance, pipeline, workload_namespace) (last_over_time(lagline_lag_resolution_seconds[2m]))
            )
          )

      - record: pipeline:lagline_lag_objective_seconds:min
        expr: |
          min by (pipeline, workload_namespace) (last_over_time(lagline_lag_objective_seconds[5m]))

      - record: pipeline:lagline_success_objective_seconds:min
        expr: |
          min by (pipeline, workload_namespace) (last_over_time(lagline_success_objective_seconds[5m]))

      - record: pipeline:lagline_expected_since_timestamp_seconds:min
        expr: |
          min by (pipeline, workload_namespace) (last_over_time(lagline_expected_since_timestamp_seconds[5m]))

      # The node that ran a sync may be long gone when the next is due.
      # The range must exceed every success_every.
      - record: pipeline:lagline_last_success_timestamp_seconds:max
        expr: |
          max by (pipeline, workload_namespace) (max_over_time(lagline_last_success_timestamp_seconds[8d]))

      # The agent that saw the newest run.
      # The last success keeps an old failure from returning when a node goes.
      - record: instance_pipeline:lagline_last_run_end_timestamp_seconds:newest
        expr: |
          topk by (pipeline, workload_namespace) (
            1, max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_run_end_timestamp_seconds[1h]))
          )
          unless (
            max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_run_end_timestamp_seconds[1h]))
            < on (pipeline, workload_namespace) group_left () pipeline:lagline_last_success_timestamp_seconds:max
          )

      # A failed run stops counting once another agent has seen a later one.
      # It still counts when its pod has gone, and has taken the status with it.
      - record: pipeline:lagline_failed:current
        expr: |
          max by (pipeline, workload_namespace) (
            instance_pipeline:lagline_status:held{status="failed"}
            unless on (instance, pipeline, workload_namespace) (
              last_over_time(lagline_last_run_end_timestamp_seconds[2m])
              unless on (instance, pipeline, workload_namespace) instance_pipeline:lagline_last_run_end_timestamp_seconds:newest
              unless on (instance, pipeline, workload_namespace) last_over_time(lagline_slot_status{state=~"lost|missing"}[2m]) == 1
            )
            unless on (instance, pipeline, workload_namespace) (
              last_over_time(lagline_status_evidence{evidence="log"}[2m]) == 1
              and on (pipeline, workload_namespace) (
                last_over_time(lagline_status_evidence{evidence="runs"}[2m]) == 1
              )
            )
            or (
              last_over_time(lagline_last_run_outcome{outcome!="completed"}[2m]) == 1
              and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_last_run_end_timestamp_seconds:newest
              unless on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status:held
              unless on (pipeline, workload_namespace) instance_pipeline:lagline_status:held{status!~"unknown|standby"}
              and on (instance, pipeline, workload_namespace) (last_over_time(lagline_last_run_outcome{outcome="failed"}[2m]) == 1 or last_over_time(lagline_cause[2m]))
            )
          )

      # One series for each pipeline: the worst status, with standby and unknown only where there is no other.
      - record: pipeline:lagline_status:current
        expr: |
          label_replace(pipeline:lagline_failed:current, "status", "failed", "", "")
          or on (pipeline, workload_namespace) pipeline:lagline_status:claimed{status="stalled"}
          or on (pipeline, workload_namespace) pipeline:lagline_status:claimed{status="silent"}
          or on (pipeline, workload_namespace) pipeline:lagline_status:claimed{status="falling_behind"}
          or on (pipeline, workload_namespace) pipeline:lagline_status:claimed{status="catching_up"}
          or on (pipeline, workload_namespace) pipeline:lagline_status:claimed{status="ok"}
          or on (pipeline, workload_namespace) pipeline:lagline_status:claimed{status="idle"}
          or on (pipeline, workload_namespace) pipeline:lagline_status:claimed{status="finished"}
          or on (pipeline, workload_namespace) label_replace(max by (pipeline, workload_namespace) (
            last_over_time(lagline_last_run_outcome{outcome="completed"}[2m]) == 1
            and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_last_run_end_timestamp_seconds:newest
            unless on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status:held
            unless on (pipeline, workload_namespace) instance_pipeline:lagline_status:held{status!~"unknown|standby"}
          ), "status", "finished", "", "")
          or on (pipeline, workload_namespace) pipeline:lagline_status:claimed{status="standby"}
          or on (pipeline, workload_namespace) label_replace(
            max by (pipeline, workload_namespace) (pipeline:lagline_status:claimed), "status", "unknown", "", ""
          )

      # Agents that polled within the last day and are away, while no other agent of their job polls.
      - record: instance:lagline_polling:stopped
        expr: |
          count by (job, instance) (last_over_time(lagline_input_up{input=~"[a-z]+:.+"}[1d]))
          unless on (job, instance) lagline_ready == 1
          unless on (job) lagline_input_up{input=~"[a-z]+:.+"}

      # It goes on firing between the teeth of a sawtooth, while a pipeline in trouble has no known lag,
      # and while its agent is away.
      - alert: LaglineLagOverObjective
        expr: |
          pipeline:lagline_lag_seconds:max > pipeline:lagline_lag_objective_seconds:min
          or (
            max_over_time(pipeline:lagline_lag_seconds:max[2m]) > pipeline:lagline_lag_objective_seconds:min
            or max by (pipeline, workload_namespace) (last_over_time(lagline_lag_seconds[6h]))
              and max by (pipeline, workload_namespace) (pipeline:lagline_status:claimed{status=~"failed|stalled|silent|falling_behind"})
              unless pipeline:lagline_lag_seconds:max
            or max by (pipeline, workload_namespace) (
              (
                last_over_time(lagline_lag_seconds[15m]) and on (job, instance) (lagline_ready == 0 or up == 0)
                or last_over_time(lagline_lag_seconds[1h]) and on (job, instance) instance:lagline_polling:stopped
              )
            ) > min by (pipeline, workload_namespace) (last_over_time(lagline_lag_objective_seconds[1h]))
          ) and on (pipeline, workload_namespace) ALERTS{alertname="LaglineLagOverObjective", alertstate="firing"}
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A pipeline's lag is over its objective.
          description: >-
            {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            was last {{ $value | humanizeDuration }} behind, which is over its objective.{{ $of := printf "pipeline=%q,workload_namespace=%q" $labels.pipeline $labels.workload_namespace
            }}{{ with printf "lagline_cause{%s,side!=''} or on () lagline_cause{%s}" $of $of | query }}
            Cause: {{ with first . | label "side" }}{{ . }}, {{ end }}{{ first . | label "class" }}.{{ end
            }}{{ with printf "floor(min(lagline_incident_start_timestamp_seconds{%s}))" $of | query }}
            In trouble since {{ first . | value | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}
          runbook_url: docs/alerts.md#laglinelagoverobjective
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # Without the status label, so that going from silent to stalled is one alert.
      # A service that has only just shut down is given time to come back.
      # It goes on firing if the run then fails, and while its agent is away.
      - alert: LaglinePipelineStalled
        expr: |
          max by (pipeline, workload_namespace) (pipeline:lagline_status:claimed{status="stalled"})
          or max by (pipeline, workload_namespace) (pipeline:lagline_status:claimed{status="silent"})
          unless on (pipeline, workload_namespace) (
            instance_pipeline:lagline_status:held{status="silent"}
            and on (instance, pipeline, workload_namespace) time() - last_over_time(lagline_status_since_timestamp_seconds[2m]) < 75
            unless on (instance, pipeline, workload_namespace) time() - last_over_time(lagline_last_event_timestamp_seconds[2m]) > 120
          )
          or (
            max by (pipeline, workload_namespace) (pipeline:lagline_status:claimed{status=~"stalled|silent"})
            or pipeline:lagline_failed:current
            or max by (pipeline, workload_namespace) (
              1 == (
                last_over_time(lagline_pipeline_status{status=~"failed|stalled|silent"}[15m]) and on (job, instance) (lagline_ready == 0 or up == 0)
                or last_over_time(lagline_pipeline_status{status=~"failed|stalled|silent"}[1h]) and on (job, instance) instance:lagline_polling:stopped
              )
            )
            or max by (pipeline, workload_namespace) (
              last_over_time(lagline_last_run_outcome{outcome!="completed"}[2m]) == 1
              and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_last_run_end_timestamp_seconds:newest
              unless on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status:held
              unless on (pipeline, workload_namespace) instance_pipeline:lagline_status:held{status!~"unknown|standby"}
            )
          ) and on (pipeline, workload_namespace) ALERTS{alertname="LaglinePipelineStalled", alertstate="firing"}
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: A pipeline is stalled or silent.
          description: >-
            {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            has stopped making progress, or has stopped showing life.{{ $of := printf "pipeline=%q,workload_namespace=%q" $labels.pipeline $labels.workload_namespace
            }}{{ with printf "lagline_cause{%s,side!=''} or on () lagline_cause{%s}" $of $of | query }}
            Cause: {{ with first . | label "side" }}{{ . }}, {{ end }}{{ first . | label "class" }}.{{ end
            }}{{ with printf "floor(min(lagline_incident_start_timestamp_seconds{%s}))" $of | query }}
            In trouble since {{ first . | value | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}
          runbook_url: docs/alerts.md#laglinepipelinestalled
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # A spell of catching up neither restarts the wait nor resolves it.
      - alert: LaglinePipelineFallingBehind
        expr: |
          max by (pipeline, workload_namespace) (pipeline:lagline_status:claimed{status=~"falling_behind|catching_up"})
          and on (pipeline, workload_namespace) max_over_time(pipeline:lagline_status:claimed{status="falling_behind"}[5m])
          or (
            max by (pipeline, workload_namespace) (pipeline:lagline_status:claimed{status=~"stalled|silent|falling_behind|catching_up"})
            or max by (pipeline, workload_namespace) (
              1 == (
                last_over_time(lagline_pipeline_status{status=~"stalled|silent|falling_behind|catching_up"}[15m]) and on (job, instance) (lagline_ready == 0 or up == 0)
                or last_over_time(lagline_pipeline_status{status=~"stalled|silent|falling_behind|catching_up"}[1h]) and on (job, instance) instance:lagline_polling:stopped
              )
            )
          ) and on (pipeline, workload_namespace) ALERTS{alertname="LaglinePipelineFallingBehind", alertstate="firing"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A pipeline is not keeping up.
          description: >-
            {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            has been over its objective, or losing ground, for at least 15 minutes.{{ $of := printf "pipeline=%q,workload_namespace=%q" $labels.pipeline $labels.workload_namespace
            }}{{ with printf "lagline_cause{%s,side!=''} or on () lagline_cause{%s}" $of $of | query }}
            Cause: {{ with first . | label "side" }}{{ . }}, {{ end }}{{ first . | label "class" }}.{{ end
            }}{{ with printf "floor(min(lagline_incident_start_timestamp_seconds{%s}))" $of | query }}
            In trouble since {{ first . | value | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}
          runbook_url: docs/alerts.md#laglinepipelinefallingbehind
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # Either a poller cannot see it, or it is expected and has had no status for 10 minutes in all.
      # It pages sooner if its status has vanished with its pod or its node, and not just turned unknown.
      # That goes by status, because lagline_pipeline_info outlives the pod. Nothing sees a sync between its runs.
      # A slot that is polled is observed, even while it proves nothing, as with an idle Debezium.
      - alert: LaglinePipelineUnobserved
        expr: |
          max by (pipeline, workload_namespace) (lagline_pipeline_unobserved)
          unless on (pipeline, workload_namespace) lagline_pipeline_status{status!~"unknown|standby|failed"} == 1
          or (
            pipeline:lagline_expected_since_timestamp_seconds:min
            and on (pipeline, workload_namespace) (
              last_over_time(lagline_expected_since_timestamp_seconds[2m] offset 510s)
              unless on (pipeline, workload_namespace) max_over_time(lagline_pipeline_status{status!~"unknown|standby"}[10m]) == 1
              or last_over_time(lagline_pipeline_status{status!~"unknown|standby"}[15m]) == 1
              unless on (pipeline, workload_namespace) max_over_time(lagline_pipeline_status{status!~"unknown|standby"}[30s]) == 1
              unless on (instance, pipeline, workload_namespace) lagline_pipeline_status
              unless on (job, instance) lagline_ready == 0
            )
            unless on (pipeline, workload_namespace) max_over_time(lagline_slot_active[10m])
            unless on (pipeline, workload_namespace) pipeline:lagline_success_objective_seconds:min
          )
          or (
            max by (pipeline, workload_namespace) (
              (
                last_over_time(lagline_pipeline_unobserved[15m]) and on (job, instance) (lagline_ready == 0 or up == 0)
                or last_over_time(lagline_pipeline_unobserved[1h]) and on (job, instance) instance:lagline_polling:stopped
              )
            )
          ) and on (pipeline, workload_namespace) ALERTS{alertname="LaglinePipelineUnobserved", alertstate="firing"}
        for: 90s
        labels:
          severity: critical
        annotations:
          summary: No agent can tell how a pipeline is doing.
          description: >-
            {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            should be seen, but no agent can tell how it is doing.{{ $of := printf "pipeline=%q,workload_namespace=%q" $labels.pipeline $labels.workload_namespace
            }}{{ with printf "lagline_cause{%s,side!=''} or on () lagline_cause{%s}" $of $of | query }}
            Cause: {{ with first . | label "side" }}{{ . }}, {{ end }}{{ first . | label "class" }}.{{ end
            }}{{ with printf "floor(min(lagline_incident_start_timestamp_seconds{%s}))" $of | query }}
            In trouble since {{ first . | value | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}
          runbook_url: docs/alerts.md#laglinepipelineunobserved
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # One that has never succeeded is timed from when it was first expected.
      - alert: LaglineSyncMissed
        expr: |
          time() - (
            pipeline:lagline_last_success_timestamp_seconds:max
            or pipeline:lagline_expected_since_timestamp_seconds:min
          )
          > pipeline:lagline_success_objective_seconds:min
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A sync has not completed in time.
          description: >-
            {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            has had no completed run on record for {{ $value | humanizeDuration }}.{{ $of := printf "pipeline=%q,workload_namespace=%q" $labels.pipeline $labels.workload_namespace
            }}{{ with printf "lagline_cause{%s,side!=''} or on () lagline_cause{%s}" $of $of | query }}
            Cause: {{ with first . | label "side" }}{{ . }}, {{ end }}{{ first . | label "class" }}.{{ end
            }}{{ with printf "floor(min(lagline_incident_start_timestamp_seconds{%s}))" $of | query }}
            In trouble since {{ first . | value | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}
          runbook_url: docs/alerts.md#laglinesyncmissed
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineSyncFailed
        expr: |
          max by (pipeline, workload_namespace) (
            last_over_time(lagline_last_run_outcome{outcome="failed"}[1h]) == 1
            and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_last_run_end_timestamp_seconds:newest
          )
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A sync's last run failed.
          description: >-
            The last run of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            failed.{{ $of := printf "pipeline=%q,workload_namespace=%q" $labels.pipeline $labels.workload_namespace
            }}{{ with printf "lagline_cause{%s,side!=''} or on () lagline_cause{%s}" $of $of | query }}
            Cause: {{ with first . | label "side" }}{{ . }}, {{ end }}{{ first . | label "class" }}.{{ end
            }}{{ with printf "floor(min(lagline_incident_start_timestamp_seconds{%s}))" $of | query }}
            In trouble since {{ first . | value | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}
          runbook_url: docs/alerts.md#laglinesyncfailed
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # A scheduler's timeout ends a run in this way.
      - alert: LaglineSyncCancelled
        expr: |
          max by (pipeline, workload_namespace) (
            last_over_time(lagline_last_run_outcome{outcome="cancelled"}[1h]) == 1
            and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_last_run_end_timestamp_seconds:newest
          )
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A sync's last run was cancelled.
          description: >-
            The last run of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            was stopped before it completed.{{ $of := printf "pipeline=%q,workload_namespace=%q" $labels.pipeline $labels.workload_namespace
            }}{{ with printf "lagline_cause{%s,side!=''} or on () lagline_cause{%s}" $of $of | query }}
            Cause: {{ with first . | label "side" }}{{ . }}, {{ end }}{{ first . | label "class" }}.{{ end
            }}{{ with printf "floor(min(lagline_incident_start_timestamp_seconds{%s}))" $of | query }}
            In trouble since {{ first . | value | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}
          runbook_url: docs/alerts.md#laglinesynccancelled
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # A count is held only while its whole run is missing, or it could pass for that of a later,
      # uncounted run.
      - alert: LaglineSyncEmpty
        expr: |
          max by (pipeline, workload_namespace) (
            (
              lagline_last_run_records
              or (last_over_time(lagline_last_run_records[2m]) unless lagline_last_run_end_timestamp_seconds)
            ) == 0
            and on (instance, pipeline, workload_namespace) last_over_time(lagline_last_run_outcome{outcome="completed"}[2m]) == 1
            and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_last_run_end_timestamp_seconds:newest
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A sync's last run committed nothing.
          description: >-
            The last run of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            completed without committing a record.
          runbook_url: docs/alerts.md#laglinesyncempty
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # The short range lets a single burst pass before the wait is over.
      - alert: LaglineErrorLoop
        expr: |
          sum by (pipeline, workload_namespace) (increase(lagline_errors_total[15m])) >= 5
          and sum by (pipeline, workload_namespace) (increase(lagline_errors_total[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A pipeline keeps reporting errors.
          description: >-
            {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            has been reporting errors for 10 minutes.{{ $of := printf "pipeline=%q,workload_namespace=%q" $labels.pipeline $labels.workload_namespace
            }}{{ with printf "lagline_cause{%s,side!=''} or on () lagline_cause{%s}" $of $of | query }}
            Cause: {{ with first . | label "side" }}{{ . }}, {{ end }}{{ first . | label "class" }}.{{ end
            }}{{ with printf "floor(min(lagline_incident_start_timestamp_seconds{%s}))" $of | query }}
            In trouble since {{ first . | value | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}
          runbook_url: docs/alerts.md#laglineerrorloop
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # A proof needs no wait. It stands until a later pass matches, and does not end with its agent.
      - alert: LaglineRowsDiffer
        expr: |
          sum by (pipeline, workload_namespace) (max by (pipeline, workload_namespace, stream, kind) (
            lagline_rows_differing{kind!="overdue"}
            or (
              last_over_time(lagline_rows_differing{kind!="overdue"}[15m]) and on (job, instance) (lagline_ready == 0 or up == 0)
              or last_over_time(lagline_rows_differing{kind!="overdue"}[1h]) and on (job, instance) instance:lagline_polling:stopped
            )
          )) > 0
        labels:
          severity: critical
        annotations:
          summary: The rows of a pipeline are not the same at both ends.
          description: >-
            {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            has rows that are missing, extra or changed at its destination: {{ $value | humanize }} so far. lagline status names the tables, and lagline verify --show-keys the rows.
          runbook_url: docs/alerts.md#laglinerowsdiffer
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # Neither is a proof of loss, so it pages nobody. A first pass that is longer than this shows here too.
      - alert: LaglineRowsUnproven
        expr: |
          count by (pipeline, workload_namespace) (max by (pipeline, workload_namespace, stream) (lagline_comparison_verdict{verdict=~"overdue|unknown"}) == 1)
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Rows are overdue, or cannot be compared.
          description: >-
            In {{ $value }} of the tables of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}, rows are overdue or cannot be compared. lagline status says why.
          runbook_url: docs/alerts.md#laglinerowsunproven
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # A sign stays until it is acknowledged, so this needs no wait. It does not end with its agent.
      - alert: LaglineLossSuspected
        expr: |
          floor(min by (pipeline, workload_namespace, code) (
            lagline_loss_since_timestamp_seconds
            or (
              last_over_time(lagline_loss_since_timestamp_seconds[15m]) and on (job, instance) (lagline_ready == 0 or up == 0)
              or last_over_time(lagline_loss_since_timestamp_seconds[1h]) and on (job, instance) instance:lagline_polling:stopped
            )
          ))
        labels:
          severity: critical
        annotations:
          summary: A pipeline may have lost records.
          description: >-
            {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            may have lost records{{ with $value }}, from {{ . | humanizeTimestamp }}{{ end }}.
            {{ if eq $labels.code "batch_unflushed" }}A shutdown cut a batch short, and its remaining changes were never stored. Deploy the sync rules again, which takes a new snapshot.{{
            else if eq $labels.code "count_mismatch" }}The two ends counted different records, so some may be lost or doubled. Compare the two ends, and load again what differs.{{
            else if eq $labels.code "load_failed" }}A run completed without the rows of its failed load jobs. Mend what the destination refused, and load those rows again.{{
            else if eq $labels.code "lock_lost" }}A process went on writing after it had lost its lock, so rows may be stored twice. Stop that process, and deploy the sync rules again for a clean snapshot.{{
            else if eq $labels.code "offsets_reset" }}The offsets of a group were reset forward, past records that it had not read. Stop the group, and set its offsets back while Kafka still has the records.{{
            else if eq $labels.code "own_transactions" }}A replica has transactions of its own, which its source lacks. Find what they changed, and undo that or rebuild the replica.{{
            else if eq $labels.code "publication_missing" }}A publication is gone, so the changes of its tables are not sent. Create the publication again, and copy its tables afresh.{{
            else if eq $labels.code "records_lost" }}Kafka deleted records that a group had not read. Send those records again, or copy the data afresh.{{
            else if eq $labels.code "records_rejected" }}The destination rejected records. Mend what the destination refused, and load those rows again.{{
            else if eq $labels.code "records_skipped" }}A connector skipped records, or sent them to its dead letter queue. Mend what made them fail, and replay them from that queue or from the source.{{
            else if eq $labels.code "reported" }}The pipeline reported that it has lost records. Compare the two ends, and load again what differs.{{
            else if eq $labels.code "rows_missing" }}A subscriber discarded changes, because it lacks the rows that they were for. Compare the tables, and copy afresh those that differ.{{
            else if eq $labels.code "slot_advanced" }}A slot was advanced or made anew, past changes that were never sent. Copy the tables afresh.{{
            else if eq $labels.code "slot_lost" }}A slot is lost, and with it the changes that it had yet to send. Create the slot again, and copy the tables afresh.{{
            else if eq $labels.code "slot_recreated" }}A slot was made anew, and the changes from before that were never sent. Copy the tables afresh.{{
            else if eq $labels.code "table_uncopied" }}A table was added to a subscription without the rows that it had. Copy the table afresh, unless you have copied those rows yourself.{{
            else if eq $labels.code "table_unpublished" }}A table was written to while it was outside its publication. Publish it again and copy it afresh, or refresh the subscription to drop it.{{
            else if eq $labels.code "table_unsubscribed" }}A published table has rows, and the subscription does not include it. Run ALTER SUBSCRIPTION with REFRESH PUBLICATION, which copies it.{{
            else if eq $labels.code "transaction_skipped" }}A transaction was skipped, and its changes were never applied. Compare the tables, and copy afresh those that differ.{{
            end }}
            lagline status names what is affected, and lagline acknowledge clears a loss that has been dealt with.
          runbook_url: docs/alerts.md#laglinelosssuspected
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # The agent of its last run may have left since. One that has never been refreshed is timed from when it was first awaited.
      - alert: LaglineStreamStale
        expr: |
          time() - (
            max by (pipeline, workload_namespace, stream) (last_over_time(lagline_stream_refreshed_timestamp_seconds[1d]))
            or min by (pipeline, workload_namespace, stream) (last_over_time(lagline_stream_awaited_since_timestamp_seconds[15m]))
          )
          > min by (pipeline, workload_namespace, stream) (
            lagline_stream_stale_after_seconds
            or (
              last_over_time(lagline_stream_stale_after_seconds[15m]) and on (job, instance) (lagline_ready == 0 or up == 0)
              or last_over_time(lagline_stream_stale_after_seconds[1h]) and on (job, instance) instance:lagline_polling:stopped
            )
          )
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A stream has not been refreshed in time.
          description: >-
            The stream {{ $labels.stream }} of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            has not been refreshed for {{ $value | humanizeDuration }}.{{ $of := printf "pipeline=%q,workload_namespace=%q" $labels.pipeline $labels.workload_namespace
            }}{{ with printf "lagline_cause{%s,side!=''} or on () lagline_cause{%s}" $of $of | query }}
            Cause: {{ with first . | label "side" }}{{ . }}, {{ end }}{{ first . | label "class" }}.{{ end
            }}{{ with printf "floor(min(lagline_incident_start_timestamp_seconds{%s}))" $of | query }}
            In trouble since {{ first . | value | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}
          runbook_url: docs/alerts.md#laglinestreamstale
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineSlotLost
        expr: |
          max by (pipeline, workload_namespace, slot) (
            (
              lagline_slot_status{state=~"lost|missing"}
              or on (pipeline, workload_namespace) last_over_time(lagline_slot_status{state=~"lost|missing"}[2m])
            ) == 1
          )
          or (
            max by (pipeline, workload_namespace, slot) (
              1 == (
                last_over_time(lagline_slot_status{state=~"lost|missing"}[15m]) and on (job, instance) (lagline_ready == 0 or up == 0)
                or last_over_time(lagline_slot_status{state=~"lost|missing"}[1h]) and on (job, instance) instance:lagline_polling:stopped
              )
            )
          ) and on (pipeline, workload_namespace) ALERTS{alertname="LaglineSlotLost", alertstate="firing"}
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A replication slot is lost or missing.
          description: >-
            The slot {{ $labels.slot }} of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            is lost or does not exist.{{ $of := printf "pipeline=%q,workload_namespace=%q" $labels.pipeline $labels.workload_namespace
            }}{{ with printf "lagline_cause{%s,side!=''} or on () lagline_cause{%s}" $of $of | query }}
            Cause: {{ with first . | label "side" }}{{ . }}, {{ end }}{{ first . | label "class" }}.{{ end
            }}{{ with printf "floor(min(lagline_incident_start_timestamp_seconds{%s}))" $of | query }}
            In trouble since {{ first . | value | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}
          runbook_url: docs/alerts.md#laglineslotlost
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # The safe size goes negative before the slot is lost.
      - alert: LaglineSlotHeadroomLow
        expr: |
          min by (pipeline, workload_namespace, slot) (
            clamp_min(last_over_time(lagline_slot_safe_wal_bytes[2m]), 0)
            / (clamp_min(last_over_time(lagline_slot_safe_wal_bytes[2m]), 0) + last_over_time(lagline_slot_retained_bytes[2m]))
          ) < 0.25
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: A replication slot is close to being lost.
          description: >-
            The slot {{ $labels.slot }} of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            has {{ $value | humanizePercentage }} of its WAL allowance left.{{ $of := printf "pipeline=%q,workload_namespace=%q" $labels.pipeline $labels.workload_namespace
            }}{{ with printf "lagline_cause{%s,side!=''} or on () lagline_cause{%s}" $of $of | query }}
            Cause: {{ with first . | label "side" }}{{ . }}, {{ end }}{{ first . | label "class" }}.{{ end
            }}{{ with printf "floor(min(lagline_incident_start_timestamp_seconds{%s}))" $of | query }}
            In trouble since {{ first . | value | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}
          runbook_url: docs/alerts.md#laglineslotheadroomlow
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # The other way in which Postgres fails is a lost slot, which is on the source's side.
      - alert: LaglineSubscriptionFailed
        expr: |
          max by (pipeline, workload_namespace) (pipeline:lagline_status:claimed{status="failed"})
          and on (pipeline, workload_namespace) last_over_time(lagline_cause{side="storage"}[2m])
          and on (pipeline, workload_namespace) last_over_time(lagline_pipeline_info{system="postgres"}[2m])
          or (
            max by (pipeline, workload_namespace) (
              1 == (
                last_over_time(lagline_pipeline_status{status="failed"}[15m]) and on (job, instance) (lagline_ready == 0 or up == 0)
                or last_over_time(lagline_pipeline_status{status="failed"}[1h]) and on (job, instance) instance:lagline_polling:stopped
              )
            )
          ) and on (pipeline, workload_namespace) ALERTS{alertname="LaglineSubscriptionFailed", alertstate="firing"}
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A subscription was disabled by an error, or is missing.
          description: >-
            The subscription of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            will apply nothing until somebody acts.{{ $of := printf "pipeline=%q,workload_namespace=%q" $labels.pipeline $labels.workload_namespace
            }}{{ with printf "lagline_cause{%s,side!=''} or on () lagline_cause{%s}" $of $of | query }}
            Cause: {{ with first . | label "side" }}{{ . }}, {{ end }}{{ first . | label "class" }}.{{ end
            }}{{ with printf "floor(min(lagline_incident_start_timestamp_seconds{%s}))" $of | query }}
            In trouble since {{ first . | value | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}
          runbook_url: docs/alerts.md#laglinesubscriptionfailed
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # The wait lets a tool that manages the servers give the replica another source.
      - alert: LaglineReplicaFailed
        expr: |
          max by (pipeline, workload_namespace, replica) (last_over_time(lagline_mysql_replica_thread_status{state="failed"}[2m])) == 1
          or (
            max by (pipeline, workload_namespace, replica) (
              1 == (
                last_over_time(lagline_mysql_replica_thread_status{state="failed"}[15m]) and on (job, instance) (lagline_ready == 0 or up == 0)
                or last_over_time(lagline_mysql_replica_thread_status{state="failed"}[1h]) and on (job, instance) instance:lagline_polling:stopped
              )
            )
          ) and on (pipeline, workload_namespace) ALERTS{alertname="LaglineReplicaFailed", alertstate="firing"}
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A MySQL or MariaDB replica has stopped with an error.
          description: >-
            The replica {{ $labels.replica }} of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            will not catch up until somebody acts.{{ $of := printf "pipeline=%q,workload_namespace=%q" $labels.pipeline $labels.workload_namespace
            }}{{ with printf "lagline_cause{%s,side!=''} or on () lagline_cause{%s}" $of $of | query }}
            Cause: {{ with first . | label "side" }}{{ . }}, {{ end }}{{ first . | label "class" }}.{{ end
            }}{{ with printf "floor(min(lagline_incident_start_timestamp_seconds{%s}))" $of | query }}
            In trouble since {{ first . | value | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}
          runbook_url: docs/alerts.md#laglinereplicafailed
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineOplogLost
        expr: |
          max by (pipeline, workload_namespace) (last_over_time(lagline_oplog_lost[2m])) == 1
          or (
            max by (pipeline, workload_namespace) (
              1 == (
                last_over_time(lagline_oplog_lost[15m]) and on (job, instance) (lagline_ready == 0 or up == 0)
                or last_over_time(lagline_oplog_lost[1h]) and on (job, instance) instance:lagline_polling:stopped
              )
            )
          ) and on (pipeline, workload_namespace) ALERTS{alertname="LaglineOplogLost", alertstate="firing"}
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: A source's oplog has rolled past the checkpoint.
          description: >-
            The oplog no longer holds the changes that {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            needs to go on.{{ $of := printf "pipeline=%q,workload_namespace=%q" $labels.pipeline $labels.workload_namespace
            }}{{ with printf "lagline_cause{%s,side!=''} or on () lagline_cause{%s}" $of $of | query }}
            Cause: {{ with first . | label "side" }}{{ . }}, {{ end }}{{ first . | label "class" }}.{{ end
            }}{{ with printf "floor(min(lagline_incident_start_timestamp_seconds{%s}))" $of | query }}
            In trouble since {{ first . | value | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}
          runbook_url: docs/alerts.md#laglineoploglost
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # An oplog that is not yet full discards nothing, so its headroom never falls.
      - alert: LaglineOplogHeadroomLow
        expr: |
          min by (pipeline, workload_namespace) (
            last_over_time(lagline_oplog_headroom_seconds[2m])
            / last_over_time(lagline_oplog_window_seconds[2m])
            and last_over_time(lagline_oplog_headroom_seconds[2m]) < max_over_time(lagline_oplog_headroom_seconds[1d])
          ) < 0.25
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: A source's oplog is close to rolling past the checkpoint.
          description: >-
            Only {{ $value | humanizePercentage }} of the oplog is older than the checkpoint of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}.{{ $of := printf "pipeline=%q,workload_namespace=%q" $labels.pipeline $labels.workload_namespace
            }}{{ with printf "lagline_cause{%s,side!=''} or on () lagline_cause{%s}" $of $of | query }}
            Cause: {{ with first . | label "side" }}{{ . }}, {{ end }}{{ first . | label "class" }}.{{ end
            }}{{ with printf "floor(min(lagline_incident_start_timestamp_seconds{%s}))" $of | query }}
            In trouble since {{ first . | value | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}
          runbook_url: docs/alerts.md#laglineoplogheadroomlow
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # A poller of the source sees the lost slot or oplog itself, and those have their own alerts.
      - alert: LaglinePositionLost
        expr: |
          max by (pipeline, workload_namespace) (pipeline:lagline_status:claimed{status="failed"})
          and on (pipeline, workload_namespace) last_over_time(lagline_pipeline_info{system="powersync"}[2m])
          unless on (pipeline, workload_namespace) last_over_time(lagline_oplog_lost[2m]) == 1
          unless on (pipeline, workload_namespace) last_over_time(lagline_slot_status{state=~"lost|missing"}[2m]) == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: PowerSync has lost its place in its source.
          description: >-
            The clients of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            see old data until a new snapshot has ended.{{ $of := printf "pipeline=%q,workload_namespace=%q" $labels.pipeline $labels.workload_namespace
            }}{{ with printf "lagline_cause{%s,side!=''} or on () lagline_cause{%s}" $of $of | query }}
            Cause: {{ with first . | label "side" }}{{ . }}, {{ end }}{{ first . | label "class" }}.{{ end
            }}{{ with printf "floor(min(lagline_incident_start_timestamp_seconds{%s}))" $of | query }}
            In trouble since {{ first . | value | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}
          runbook_url: docs/alerts.md#laglinepositionlost
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # PowerSync waits up to two minutes between attempts, and one that works clears its error only later.
      - alert: LaglineDeployStuck
        expr: |
          max by (pipeline, workload_namespace) (last_over_time(lagline_deploy_failing_seconds[1m])) > 300
          or max by (pipeline, workload_namespace) (last_over_time(lagline_deploy_still_seconds[1m])) > 900
        labels:
          severity: critical
        annotations:
          summary: New sync rules keep failing, or their snapshot does not move.
          description: >-
            The new sync rules of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            have got no further for {{ $value | humanizeDuration }}.
          runbook_url: docs/alerts.md#laglinedeploystuck
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # The wait lets an operator restart it, or a deployment make it anew.
      - alert: LaglineConnectorFailed
        expr: |
          max by (pipeline, workload_namespace, connector) (last_over_time(lagline_connector_failed[2m])) == 1
          or (
            max by (pipeline, workload_namespace, connector) (
              1 == (
                last_over_time(lagline_connector_failed[15m]) and on (job, instance) (lagline_ready == 0 or up == 0)
                or last_over_time(lagline_connector_failed[1h]) and on (job, instance) instance:lagline_polling:stopped
              )
            )
          ) and on (pipeline, workload_namespace) ALERTS{alertname="LaglineConnectorFailed", alertstate="firing"}
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A connector or one of its tasks has failed.
          description: >-
            The connector {{ $labels.connector }} of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            has failed, or does not exist.{{ $of := printf "pipeline=%q,workload_namespace=%q" $labels.pipeline $labels.workload_namespace
            }}{{ with printf "lagline_cause{%s,side!=''} or on () lagline_cause{%s}" $of $of | query }}
            Cause: {{ with first . | label "side" }}{{ . }}, {{ end }}{{ first . | label "class" }}.{{ end
            }}{{ with printf "floor(min(lagline_incident_start_timestamp_seconds{%s}))" $of | query }}
            In trouble since {{ first . | value | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}
          runbook_url: docs/alerts.md#laglineconnectorfailed
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # A consumer that comes back skips what was deleted, and looks healthy, so this fires for an hour.
      - alert: LaglineRecordsLost
        expr: |
          time() - max by (pipeline, workload_namespace, group) (last_over_time(lagline_group_last_loss_timestamp_seconds[15m])) < 3600
        labels:
          severity: critical
        annotations:
          summary: Kafka has deleted records that a group had not read.
          description: >-
            The group {{ $labels.group }} of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            has lost records to retention.
          runbook_url: docs/alerts.md#laglinerecordslost
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineRetentionHeadroomLow
        expr: |
          min by (pipeline, workload_namespace, group) (last_over_time(lagline_group_headroom_ratio[2m])) < 0.25
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Kafka is close to deleting records that a group has not read.
          description: >-
            The oldest record that the group {{ $labels.group }} of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            owes has {{ $value | humanizePercentage }} of its retention left.{{ $of := printf "pipeline=%q,workload_namespace=%q" $labels.pipeline $labels.workload_namespace
            }}{{ with printf "lagline_cause{%s,side!=''} or on () lagline_cause{%s}" $of $of | query }}
            Cause: {{ with first . | label "side" }}{{ . }}, {{ end }}{{ first . | label "class" }}.{{ end
            }}{{ with printf "floor(min(lagline_incident_start_timestamp_seconds{%s}))" $of | query }}
            In trouble since {{ first . | value | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}
          runbook_url: docs/alerts.md#laglineretentionheadroomlow
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineArrangementUnmerged
        expr: |
          max by (pipeline, workload_namespace) (last_over_time(lagline_findings{code="unmerged"}[2m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: An arrangement's batches are not being merged.
          description: >-
            {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            has an arrangement with far more batches than its records call for.
          runbook_url: docs/alerts.md#laglinearrangementunmerged
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # A healthy arrangement can look like this until its next large merge, so the wait is long.
      - alert: LaglineArrangementUncompacted
        expr: |
          max by (pipeline, workload_namespace) (last_over_time(lagline_findings{code="uncompacted"}[2m])) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: An arrangement may be keeping its whole history.
          description: >-
            {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            has an arrangement that keeps growing, and that no merge shrinks.
          runbook_url: docs/alerts.md#laglinearrangementuncompacted
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # A central agent that has left service discovery has no up series, and the node agents hide its absence.
      - alert: LaglinePollingStopped
        expr: |
          count by (job) (instance:lagline_polling:stopped)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The agent that polled your systems is gone.
          description: >-
            No agent of the job {{ $labels.job }} polls anything any more, so polled pipelines are not watched.
          runbook_url: docs/alerts.md#laglinepollingstopped

      - alert: LaglineAgentHung
        expr: |
          last_over_time(lagline_hung[2m]) == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: An agent hangs.
          description: >-
            The agent at {{ $labels.instance }} answers, but has stopped judging its pipelines.
          runbook_url: docs/alerts.md#laglineagenthung

      - alert: LaglinePipelinesLeftOut
        expr: |
          last_over_time(lagline_pipelines_left_out[2m]) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: An agent has no room for some pipelines.
          description: >-
            The agent at {{ $labels.instance }} has no room for {{ $value }} of its pipelines, so they are not watched.
          runbook_url: docs/alerts.md#laglinepipelinesleftout

  # These keep the scrape's labels, which say which agent to look at.
  - name: lagline-agents
    rules:
      - alert: LaglineInputDown
        expr: |
          last_over_time(lagline_input_up[2m]) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: An agent cannot read an input.
          description: >-
            The agent at {{ $labels.instance }} cannot read {{ $labels.input }}, so its pipelines are not watched.
          runbook_url: docs/alerts.md#laglineinputdown

      - alert: LaglineInputGaps
        expr: |
          increase(lagline_input_gaps_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: An agent lost some of its input.
          description: >-
            The agent at {{ $labels.instance }} lost part of {{ $labels.input }} before reading it, so counts may be low.
          runbook_url: docs/alerts.md#laglineinputgaps

      - alert: LaglineStateNotWritable
        expr: |
          last_over_time(lagline_state_writable[2m]) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An agent cannot save its state.
          description: >-
            The agent at {{ $labels.instance }} cannot write to its state directory.
          runbook_url: docs/alerts.md#laglinestatenotwritable

      - alert: LaglineConfigInvalid
        expr: |
          last_over_time(lagline_config_valid[2m]) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An agent's config file has errors.
          description: >-
            The agent at {{ $labels.instance }} rejected its config file, and is using an earlier one.
          runbook_url: docs/alerts.md#laglineconfiginvalid

      - alert: LaglineAgentNotReady
        expr: |
          last_over_time(lagline_ready[2m]) == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: An agent is not getting through its replay.
          description: >-
            The agent at {{ $labels.instance }} has been replaying for 10 minutes, and shows no pipelines.
          runbook_url: docs/alerts.md#laglineagentnotready

      # A target is known for an agent by what it has exported, whatever its job is called.
      - alert: LaglineAgentDown
        expr: |
          up == 0 and on (job, instance) last_over_time(lagline_build_info[1d])
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: An agent cannot be scraped.
          description: >-
            The agent at {{ $labels.instance }} has not answered for 5 minutes.
          runbook_url: docs/alerts.md#laglineagentdown

      - alert: LaglineAgentAbsent
        expr: |
          absent(lagline_build_info)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No agent is being scraped.
          description: >-
            Prometheus has had no metrics from any lagline agent for 5 minutes.
          runbook_url: docs/alerts.md#laglineagentabsent

      # A central agent that leaves service discovery has no up series,
      # and the node agents hide its absence.
      - alert: LaglineExpectationsGone
        expr: |
          count(last_over_time(lagline_expected_since_timestamp_seconds[6h]))
          unless count(lagline_expected_since_timestamp_seconds)
          and count(lagline_build_info)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: No agent expects any pipeline any more.
          description: >-
            Pipelines were expected until lately. Now none is, so one that is missing or late cannot page.
          runbook_url: docs/alerts.md#laglineexpectationsgone
