# The recording rules alone, which grafana.yaml needs. docs/alerts.md says how to install it.
# Generated from agent/monitoring by UPDATE=1 cargo test.
groups:
  # One group, so that each rule reads what those above it have just recorded.
  # The times within which its alerts page depend on its interval, and so does attainment.
  - name: lagline-pipelines
    interval: 15s
    rules:
      # A mute is remembered to its end while its agent is away, unless another agent tells of it.
      # It is dropped at an unmute, and when a new agent, which may have taken that one's place, has no mute.
      - record: instance_pipeline:lagline_muted_until_timestamp_seconds:held
        expr: |
          max by (instance, pipeline, workload_namespace) (
            lagline_muted_until_timestamp_seconds
            or instance_pipeline:lagline_muted_until_timestamp_seconds:held unless on (pipeline, workload_namespace) lagline_muted_until_timestamp_seconds unless on (instance, pipeline, workload_namespace) lagline_muted
            unless on (pipeline, workload_namespace) (
              lagline_unmuted_timestamp_seconds > time() - 300
              or lagline_muted and on (instance) (lagline_build_info unless on (instance) last_over_time(lagline_build_info[1h] offset 15m))
            )
          ) > time()

      # The pipelines that an agent has had since they were forgotten. The minute lets every agent hear of that.
      - record: pipeline:lagline_forgotten_timestamp_seconds:returned
        expr: |
          max by (pipeline, workload_namespace) (last_over_time(lagline_forgotten_timestamp_seconds[1h])) < max by (pipeline, workload_namespace) (timestamp(lagline_pipeline_info)) - 60
          or max by (pipeline, workload_namespace) (last_over_time(lagline_forgotten_timestamp_seconds[1h])) < pipeline:lagline_forgotten_timestamp_seconds:returned + 1

      # What each agent says now. Nine in ten of the agents' series are 0, so only this rule reads them all.
      - record: instance_pipeline:lagline_status:exported
        expr: |
          max by (job, instance, pipeline, workload_namespace, status) (lagline_pipeline_status == 1)

      # What that rests on, through a missed scrape.
      - record: instance_pipeline:lagline_status_evidence:held
        expr: |
          max by (instance, pipeline, workload_namespace, evidence) (last_over_time(lagline_status_evidence[2m]) == 1)

      # Agents that have lately taken a pipeline over,
      # as when its pod moved or the agent came back at a new address.
      - record: pipeline:lagline_new_observers:count
        expr: |
          count by (pipeline, workload_namespace) (
            instance_pipeline:lagline_status:exported{status!~"unknown|standby"}
            unless on (instance, pipeline, workload_namespace)
            instance_pipeline:lagline_status:exported{status!~"unknown|standby"} offset 5m
          )

      # What each agent says.
      # One that has gone quiet keeps its last word for 2m, or until another takes over.
      - record: instance_pipeline:lagline_status:held
        expr: |
          max by (instance, pipeline, workload_namespace, status) (
            instance_pipeline:lagline_status:exported
            or on (instance, pipeline, workload_namespace) (
              instance_pipeline:lagline_status:held and on (instance, pipeline, workload_namespace) last_over_time(instance_pipeline:lagline_status:exported[2m])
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
            and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status_evidence:held{evidence="slot"}
            and on (pipeline, workload_namespace) (
              instance_pipeline:lagline_status:held{status="idle"}
              and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status_evidence:held{evidence="log"}
              or instance_pipeline:lagline_status_evidence:held{evidence="snapshot"}
            )
          )
          or (
            instance_pipeline:lagline_status:held{status="silent"}
            and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status_evidence:held{evidence="log"}
            and on (pipeline, workload_namespace) (
              instance_pipeline:lagline_status:held{status=~"falling_behind|catching_up|ok|idle"}
              and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status_evidence:held{evidence="consumer"}
            )
          )
          or (
            instance_pipeline:lagline_status:held{status="stalled"}
            and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status_evidence:held{evidence="streak"}
            and on (pipeline, workload_namespace) (
              instance_pipeline:lagline_status:held{status="idle"}
              and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status_evidence:held{evidence="consumer"}
            )
          )
          or (
            instance_pipeline:lagline_status:held
            and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status_evidence:held{evidence="log"}
            and on (pipeline, workload_namespace) (
              instance_pipeline:lagline_status_evidence:held{evidence="runs"}
            )
          )
          or (
            instance_pipeline:lagline_status:held{status=~"stalled|silent|falling_behind|catching_up|unknown"}
            and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status_evidence:held{evidence="presumed"}
            and on (pipeline, workload_namespace) (
              instance_pipeline:lagline_status:held{status=~"falling_behind|catching_up|ok|idle"}
              unless on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status_evidence:held{evidence="presumed"}
            )
          )
          or (
            instance_pipeline:lagline_status:held{status=~"stalled|silent"}
            and on (instance, pipeline, workload_namespace) (
              max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) + on (instance, pipeline, workload_namespace) (0 * (instance_pipeline:lagline_status:held{status="silent"}) or on (instance, pipeline, workload_namespace) 60 * (instance_pipeline:lagline_status:held{status="stalled"}))
              < on (pipeline, workload_namespace) group_left () max by (pipeline, workload_namespace) (
                max by (instance, pipeline, workload_namespace) (last_over_time(lagline_last_event_timestamp_seconds[2m])) and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status_evidence:held{evidence="log"} and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status:held{status!~"unknown|standby"}
              )
            )
            and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status_evidence:held{evidence="log"}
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

      # The lags that give way to another agent's, as a poller's does to a log's that is within its resolution.
      - record: instance_pipeline:lagline_lag_seconds:overruled
        expr: |
          instance_pipeline:lagline_lag_seconds:held
          unless (
            (
              instance_pipeline:lagline_lag_seconds:held and on (instance, pipeline, workload_namespace) last_over_time(lagline_lag_resolution_seconds[2m])
              unless on (instance, pipeline, workload_namespace) (
                instance_pipeline:lagline_lag_seconds:held - on (pipeline, workload_namespace) group_left ()
                max by (pipeline, workload_namespace) (
                  instance_pipeline:lagline_lag_seconds:held
                  unless on (instance, pipeline, workload_namespace) (
                    last_over_time(lagline_lag_resolution_seconds[2m])
                    or last_over_time(lagline_lag_quality{quality="upper_bound"}[2m]) == 1 and on (pipeline, workload_namespace) last_over_time(lagline_lag_resolution_seconds[2m])
                    or last_over_time(lagline_lag_quality{quality="reported"}[2m]) == 1 and on (pipeline, workload_namespace) (last_over_time(lagline_lag_resolution_seconds[2m]) == 0 unless on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status_evidence:held{evidence="presumed"})
                  )
                )
                > 0 <= on (instance, pipeline, workload_namespace) max by (instance, pipeline, workload_namespace) (last_over_time(lagline_lag_resolution_seconds[2m]))
                unless on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status_evidence:held{evidence="runs"}
              )
              or instance_pipeline:lagline_lag_seconds:held
              unless on (instance, pipeline, workload_namespace) (
                last_over_time(lagline_lag_resolution_seconds[2m])
                or last_over_time(lagline_lag_quality{quality="upper_bound"}[2m]) == 1 and on (pipeline, workload_namespace) last_over_time(lagline_lag_resolution_seconds[2m])
                or last_over_time(lagline_lag_quality{quality="reported"}[2m]) == 1 and on (pipeline, workload_namespace) (last_over_time(lagline_lag_resolution_seconds[2m]) == 0 unless on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status_evidence:held{evidence="presumed"})
              )
            )
            unless on (instance, pipeline, workload_namespace) (
              instance_pipeline:lagline_status:overruled
              unless on (instance, pipeline, workload_namespace) instance_pipeline:lagline_lag_seconds:held <= on (instance, pipeline, workload_namespace) max by (instance, pipeline, workload_namespace) (last_over_time(lagline_lag_resolution_seconds[2m]))
            )
          )

      # The greatest lag that stands.
      - record: pipeline:lagline_lag_seconds:max
        expr: |
          max by (pipeline, workload_namespace) (instance_pipeline:lagline_lag_seconds:held unless instance_pipeline:lagline_lag_seconds:overruled)

      - record: pipeline:lagline_lag_objective_seconds:min
        expr: |
          min by (pipeline, workload_namespace) (last_over_time(lagline_lag_objective_seconds[5m]))

      - record: pipeline:lagline_success_objective_seconds:min
        expr: |
          min by (pipeline, workload_namespace) (last_over_time(lagline_success_objective_seconds[5m]))

      - record: pipeline:lagline_expected_since_timestamp_seconds:min
        expr: |
          min by (pipeline, workload_namespace) (last_over_time(lagline_expected_since_timestamp_seconds[5m]))

      - record: all:lagline_expected_pipelines:count
        expr: |
          count(lagline_expected_since_timestamp_seconds)

      # The node that ran a sync may be long gone when the next is due.
      # So this remembers its own value, which costs far less than a range of days.
      # What it remembers from before the pipeline was forgotten does not count.
      - record: pipeline:lagline_last_success_timestamp_seconds:max
        expr: |
          max by (pipeline, workload_namespace) (
            (
              max_over_time(lagline_last_success_timestamp_seconds[1h])
              or last_over_time(pipeline:lagline_last_success_timestamp_seconds:max[3h]) > time() - 8 * 86400
              or last_over_time(pipeline:lagline_last_success_timestamp_seconds:max[3h]) and pipeline:lagline_success_objective_seconds:min
            )
            unless on (pipeline, workload_namespace) (max by (pipeline, workload_namespace) (last_over_time(lagline_forgotten_timestamp_seconds[3h])) unless pipeline:lagline_last_success_timestamp_seconds:max > max by (pipeline, workload_namespace) (last_over_time(lagline_forgotten_timestamp_seconds[3h])))
            or lagline_last_success_timestamp_seconds
          )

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

      # How the newest run ended, where its pod has gone and no agent sees another.
      - record: instance_pipeline:lagline_last_run_outcome:left_behind
        expr: |
          max by (instance, pipeline, workload_namespace, outcome) (
            last_over_time(lagline_last_run_outcome[2m]) == 1
            and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_last_run_end_timestamp_seconds:newest
            unless on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status:held
            unless on (pipeline, workload_namespace) instance_pipeline:lagline_status:held{status!~"unknown|standby"}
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
              instance_pipeline:lagline_status_evidence:held{evidence="log"}
              and on (pipeline, workload_namespace) (
                instance_pipeline:lagline_status_evidence:held{evidence="runs"}
              )
            )
            or (
              instance_pipeline:lagline_last_run_outcome:left_behind{outcome!="completed"}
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
          or on (pipeline, workload_namespace) label_replace(max by (pipeline, workload_namespace) (instance_pipeline:lagline_last_run_outcome:left_behind{outcome="completed"}), "status", "finished", "", "")
          or on (pipeline, workload_namespace) pipeline:lagline_status:claimed{status="standby"}
          or on (pipeline, workload_namespace) label_replace(
            max by (pipeline, workload_namespace) (pipeline:lagline_status:claimed), "status", "unknown", "", ""
          )

      # The seconds over the objective in each second, while there are any, weighed as in a cluster's report.
      # Against an agent that finds it within, that takes trouble that stands, in a pipeline that is no job.
      - record: pipeline:lagline_objective_seconds:over
        expr: |
          max by (pipeline, workload_namespace) (irate(lagline_objective_seconds_total{state="over"}[3m])) > 0
          unless (
            max by (pipeline, workload_namespace) (irate(lagline_objective_seconds_total{state="within"}[3m])) > 0
            unless on (pipeline, workload_namespace) (
              pipeline:lagline_status:current{status=~"failed|stalled|silent|falling_behind|catching_up"} unless on (pipeline, workload_namespace) pipeline:lagline_success_objective_seconds:min
            )
          )
          unless on (pipeline, workload_namespace) instance_pipeline:lagline_muted_until_timestamp_seconds:held

      - record: job:lagline_polling_agents:count
        expr: |
          count by (job) (min by (job, instance) (lagline_input_up{input=~"[a-z]+:.+"}))

      # Agents that polled within the last day and are away, with an input that no other agent of their job polls.
      # If the job has as many pollers as it has had for any 10 minutes, a rollout has removed that input.
      - record: instance:lagline_polling:stopped
        expr: |
          count by (job, instance) (last_over_time(lagline_input_up{input=~"[a-z]+:.+"}[1d]) unless on (job, input) lagline_input_up{input=~"[a-z]+:.+"})
          unless on (instance) lagline_ready == 1
          unless on (job) (job:lagline_polling_agents:count unless job:lagline_polling_agents:count < max_over_time(min_over_time(job:lagline_polling_agents:count[10m])[1d:5m]))

      # The agents that are scraped. While there is none, those that were the last.
      - record: instance:lagline_agent:last_seen
        expr: |
          group by (job, instance) (lagline_build_info or on () instance:lagline_agent:last_seen)

      # Agents that are gone, down or hung.
      - record: instance:lagline_agent:away
        expr: |
          group by (instance) (
            (last_over_time(lagline_build_info[15m]) or pipeline:lagline_alert:firing{instance!=""}) unless on (instance) lagline_build_info
            or instance:lagline_polling:stopped
            or last_over_time(lagline_hung[2m]) == 1
          )

      # The pipelines that no agent has seen since the one that last did went away.
      # One that has paged stays here if the agent returns without it, or its alert would become another.
      - record: instance_pipeline:lagline_agent:away
        expr: |
          group by (instance, pipeline, workload_namespace) (topk by (pipeline, workload_namespace) (
            1,
            instance_pipeline:lagline_agent:away and on (instance) instance:lagline_agent:away
            or instance_pipeline:lagline_agent:away and on (instance, pipeline, workload_namespace) pipeline:lagline_alert:firing{instance!=""}
            or on (pipeline, workload_namespace) instance_pipeline:lagline_status:held{status!~"unknown|standby"} and on (instance) instance:lagline_agent:away
          ))
          unless on (pipeline, workload_namespace) (instance_pipeline:lagline_status:held{status!~"unknown|standby"} unless on (instance) instance:lagline_agent:away)

      # It goes on firing while a pipeline in trouble has no known lag, and while its agent is away.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineLagOverObjective, problem: outage}
        expr: |
          pipeline:lagline_lag_seconds:max > pipeline:lagline_lag_objective_seconds:min
          or (
            max by (pipeline, workload_namespace) (pipeline:lagline_alert:firing{alert="LaglineLagOverObjective"})
              and max by (pipeline, workload_namespace) (pipeline:lagline_status:claimed{status=~"failed|stalled|silent|falling_behind"})
              unless pipeline:lagline_lag_seconds:max
            or max by (pipeline, workload_namespace) (
              (
                last_over_time(lagline_lag_seconds[1h]) and on (job, instance) (
                  (lagline_ready == 0 or up == 0) and on (job, instance) max_over_time(lagline_ready[15m]) == 1
                  or last_over_time(lagline_ready[5m]) unless on (instance) lagline_ready
                  or instance:lagline_polling:stopped
                )
              )
            ) > (pipeline:lagline_lag_objective_seconds:min or 0 * max by (pipeline, workload_namespace) (pipeline:lagline_alert:firing{alert="LaglineLagOverObjective"}))
          ) and on (pipeline, workload_namespace, instance) pipeline:lagline_alert:firing{alert="LaglineLagOverObjective"}

      # Without the status label, so that going from silent to stalled is one alert.
      # A service that has only just shut down is given time to come back.
      # It goes on firing if the run then fails, and while its agent is away.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglinePipelineStalled, problem: outage}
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
              (
                last_over_time(instance_pipeline:lagline_status:exported{status=~"failed|stalled|silent"}[1h]) and on (job, instance) (
                  (lagline_ready == 0 or up == 0) and on (job, instance) max_over_time(lagline_ready[15m]) == 1
                  or last_over_time(lagline_ready[5m]) unless on (instance) lagline_ready
                  or instance:lagline_polling:stopped
                )
              )
            )
            or max by (pipeline, workload_namespace) (instance_pipeline:lagline_last_run_outcome:left_behind{outcome!="completed"})
          ) and on (pipeline, workload_namespace, instance) pipeline:lagline_alert:firing{alert="LaglinePipelineStalled"}

      # A spell of catching up neither restarts the wait nor resolves it.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglinePipelineFallingBehind, problem: symptom}
        expr: |
          max by (pipeline, workload_namespace) (pipeline:lagline_status:claimed{status=~"falling_behind|catching_up"})
          and on (pipeline, workload_namespace) max_over_time(pipeline:lagline_status:claimed{status="falling_behind"}[5m])
          or (
            max by (pipeline, workload_namespace) (pipeline:lagline_status:claimed{status=~"stalled|silent|falling_behind|catching_up"})
            or max by (pipeline, workload_namespace) (
              (
                last_over_time(instance_pipeline:lagline_status:exported{status=~"stalled|silent|falling_behind|catching_up"}[1h]) and on (job, instance) (
                  (lagline_ready == 0 or up == 0) and on (job, instance) max_over_time(lagline_ready[15m]) == 1
                  or last_over_time(lagline_ready[5m]) unless on (instance) lagline_ready
                  or instance:lagline_polling:stopped
                )
              )
            )
          ) and on (pipeline, workload_namespace, instance) pipeline:lagline_alert:firing{alert="LaglinePipelineFallingBehind"}

      # Either a poller cannot see it, or it is expected and has had no status for 10 minutes in all.
      # It pages sooner if its status has vanished with its pod or its node, and not just turned unknown.
      # That goes by status, because lagline_pipeline_info outlives the pod. Nothing sees a sync between its runs.
      # A slot that is polled is observed, even while it proves nothing, as with an idle Debezium.
      # One that has vanished with its agent has that agent as its instance, until it is seen again.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglinePipelineUnobserved, problem: outage}
        expr: |
          max by (pipeline, workload_namespace) (lagline_pipeline_unobserved)
          unless on (pipeline, workload_namespace) instance_pipeline:lagline_status:exported{status!~"unknown|standby|failed"}
          or on (pipeline, workload_namespace) (
            (instance_pipeline:lagline_agent:away and on (pipeline, workload_namespace) pipeline:lagline_expected_since_timestamp_seconds:min or on (pipeline, workload_namespace) pipeline:lagline_expected_since_timestamp_seconds:min)
            and on (pipeline, workload_namespace) (
              last_over_time(lagline_expected_since_timestamp_seconds[2m] offset 510s)
              unless on (pipeline, workload_namespace) last_over_time(instance_pipeline:lagline_status:exported{status!~"unknown|standby"}[10m])
              or last_over_time(instance_pipeline:lagline_status:exported{status!~"unknown|standby"}[10m])
              unless on (pipeline, workload_namespace) last_over_time(instance_pipeline:lagline_status:exported{status!~"unknown|standby"}[20s])
              unless on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status:exported
              unless on (job, instance) lagline_ready == 0
            )
            unless on (pipeline, workload_namespace) max_over_time(lagline_slot_active[10m])
            unless on (pipeline, workload_namespace) pipeline:lagline_success_objective_seconds:min
          )
          or (
            max by (pipeline, workload_namespace) (
              (
                last_over_time(lagline_pipeline_unobserved[1h]) and on (job, instance) (
                  (lagline_ready == 0 or up == 0) and on (job, instance) max_over_time(lagline_ready[15m]) == 1
                  or last_over_time(lagline_ready[5m]) unless on (instance) lagline_ready
                  or instance:lagline_polling:stopped
                )
              )
            )
            or instance_pipeline:lagline_agent:away and on (instance) (up == 0 or instance:lagline_polling:stopped)
            or instance_pipeline:lagline_agent:away and on (pipeline, workload_namespace) pipeline:lagline_expected_since_timestamp_seconds:min
            unless on (pipeline, workload_namespace) (instance_pipeline:lagline_slot_active:min or pipeline:lagline_success_objective_seconds:min)
          ) and on (pipeline, workload_namespace, instance) pipeline:lagline_alert:firing{alert="LaglinePipelineUnobserved"}

      # One that has never succeeded is timed from when it was first expected.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineSyncMissed, problem: outage}
        expr: |
          time() - (
            pipeline:lagline_last_success_timestamp_seconds:max
            or pipeline:lagline_expected_since_timestamp_seconds:min
          )
          > pipeline:lagline_success_objective_seconds:min

      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineSyncFailed, problem: symptom}
        expr: |
          max by (pipeline, workload_namespace) (
            last_over_time(lagline_last_run_outcome{outcome="failed"}[1h]) == 1
            and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_last_run_end_timestamp_seconds:newest
          )

      # A scheduler's timeout ends a run in this way.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineSyncCancelled, problem: symptom}
        expr: |
          max by (pipeline, workload_namespace) (
            last_over_time(lagline_last_run_outcome{outcome="cancelled"}[1h]) == 1
            and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_last_run_end_timestamp_seconds:newest
          )

      # A count is held only while its whole run is missing, or it could pass for that of a later,
      # uncounted run.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineSyncEmpty}
        expr: |
          max by (pipeline, workload_namespace) (
            (
              lagline_last_run_records
              or (last_over_time(lagline_last_run_records[2m]) unless lagline_last_run_end_timestamp_seconds)
            ) == 0
            and on (instance, pipeline, workload_namespace) last_over_time(lagline_last_run_outcome{outcome="completed"}[2m]) == 1
            and on (instance, pipeline, workload_namespace) instance_pipeline:lagline_last_run_end_timestamp_seconds:newest
          )

      # The short range lets a single burst pass before the wait is over.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineErrorLoop, problem: symptom}
        expr: |
          sum by (pipeline, workload_namespace) (increase(lagline_errors_total[15m])) >= 5
          and sum by (pipeline, workload_namespace) (increase(lagline_errors_total[5m])) > 0

      # A proof needs no wait. It stands until a later pass matches, and does not end with its agent.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineRowsDiffer}
        expr: |
          sum by (pipeline, workload_namespace) (max by (pipeline, workload_namespace, stream, kind) (lagline_rows_differing{kind!="overdue"})) > 0
          or (
            sum by (pipeline, workload_namespace) (max by (pipeline, workload_namespace, stream, kind) (
              (
                last_over_time(lagline_rows_differing{kind!="overdue"}[1h]) and on (job, instance) (
                  (lagline_ready == 0 or up == 0) and on (job, instance) max_over_time(lagline_ready[15m]) == 1
                  or last_over_time(lagline_ready[5m]) unless on (instance) lagline_ready
                  or instance:lagline_polling:stopped
                )
              )
            )) > 0
          ) and on (pipeline, workload_namespace, instance) pipeline:lagline_alert:firing{alert="LaglineRowsDiffer"}

      # Neither is a proof of loss, so it pages nobody. A first pass that is longer than this shows here too.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineRowsUnproven}
        expr: |
          count by (pipeline, workload_namespace) (max by (pipeline, workload_namespace, stream) (lagline_comparison_verdict{verdict=~"overdue|unknown"}) == 1)

      # A sign stays until it is acknowledged, so this needs no wait. It does not end with its agent.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineLossSuspected}
        expr: |
          floor(min by (pipeline, workload_namespace, code) (lagline_loss_since_timestamp_seconds))
          or (
            floor(min by (pipeline, workload_namespace, code) (
              (
                last_over_time(lagline_loss_since_timestamp_seconds[1h]) and on (job, instance) (
                  (lagline_ready == 0 or up == 0) and on (job, instance) max_over_time(lagline_ready[15m]) == 1
                  or last_over_time(lagline_ready[5m]) unless on (instance) lagline_ready
                  or instance:lagline_polling:stopped
                )
              )
            ))
          ) and on (pipeline, workload_namespace, code, instance) pipeline:lagline_alert:firing{alert="LaglineLossSuspected"}

      # The agent of its last run may have left since. One that has never been refreshed is timed from when
      # it was first awaited. An agent that is away keeps it firing, and raises none.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineStreamStale, problem: symptom}
        expr: |
          time() - (
            max by (pipeline, workload_namespace, stream) (last_over_time(lagline_stream_refreshed_timestamp_seconds[1d]))
            or min by (pipeline, workload_namespace, stream) (last_over_time(lagline_stream_awaited_since_timestamp_seconds[15m]))
          )
          > min by (pipeline, workload_namespace, stream) (lagline_stream_stale_after_seconds)
          or (
            max by (pipeline, workload_namespace, stream) (pipeline:lagline_alert:firing{alert="LaglineStreamStale"})
            and on (pipeline, workload_namespace, stream) (
              last_over_time(lagline_stream_stale_after_seconds[1h]) and on (job, instance) (
                (lagline_ready == 0 or up == 0) and on (job, instance) max_over_time(lagline_ready[15m]) == 1
                or last_over_time(lagline_ready[5m]) unless on (instance) lagline_ready
                or instance:lagline_polling:stopped
              )
            )
          ) and on (pipeline, workload_namespace, stream, instance) pipeline:lagline_alert:firing{alert="LaglineStreamStale"}

      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineSlotLost, problem: lost_position}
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
                last_over_time(lagline_slot_status{state=~"lost|missing"}[1h]) and on (job, instance) (
                  (lagline_ready == 0 or up == 0) and on (job, instance) max_over_time(lagline_ready[15m]) == 1
                  or last_over_time(lagline_ready[5m]) unless on (instance) lagline_ready
                  or instance:lagline_polling:stopped
                )
              )
            )
          ) and on (pipeline, workload_namespace, slot, instance) pipeline:lagline_alert:firing{alert="LaglineSlotLost"}

      # The safe size goes negative before the slot is lost.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineSlotHeadroomLow}
        expr: |
          min by (pipeline, workload_namespace, slot) (
            clamp_min(last_over_time(lagline_slot_safe_wal_bytes[2m]), 0)
            / (clamp_min(last_over_time(lagline_slot_safe_wal_bytes[2m]), 0) + last_over_time(lagline_slot_retained_bytes[2m]))
          ) < 0.25

      # The agent judges this, since it knows a job's slot between its runs from one that is left behind.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineWalUnbounded}
        expr: |
          max by (pipeline, workload_namespace) (last_over_time(lagline_findings{code="wal_unbounded"}[2m])) > 0

      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineOldTransaction}
        expr: |
          max by (pipeline, workload_namespace) (last_over_time(lagline_findings{code="old_transaction"}[2m])) > 0

      # The other way in which Postgres fails is a lost slot, which is on the source's side.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineSubscriptionFailed, problem: outage}
        expr: |
          max by (pipeline, workload_namespace) (pipeline:lagline_status:claimed{status="failed"})
          and on (pipeline, workload_namespace) last_over_time(lagline_cause{side="storage"}[2m])
          and on (pipeline, workload_namespace) last_over_time(lagline_pipeline_info{system="postgres"}[2m])
          or (
            max by (pipeline, workload_namespace) (
              (
                last_over_time(instance_pipeline:lagline_status:exported{status="failed"}[1h]) and on (job, instance) (
                  (lagline_ready == 0 or up == 0) and on (job, instance) max_over_time(lagline_ready[15m]) == 1
                  or last_over_time(lagline_ready[5m]) unless on (instance) lagline_ready
                  or instance:lagline_polling:stopped
                )
              )
            )
          ) and on (pipeline, workload_namespace, instance) pipeline:lagline_alert:firing{alert="LaglineSubscriptionFailed"}

      # The wait lets a tool that manages the servers give the replica another source.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineReplicaFailed, problem: outage}
        expr: |
          max by (pipeline, workload_namespace, replica) (last_over_time(lagline_mysql_replica_thread_status{state="failed"}[2m])) == 1
          or (
            max by (pipeline, workload_namespace, replica) (
              1 == (
                last_over_time(lagline_mysql_replica_thread_status{state="failed"}[1h]) and on (job, instance) (
                  (lagline_ready == 0 or up == 0) and on (job, instance) max_over_time(lagline_ready[15m]) == 1
                  or last_over_time(lagline_ready[5m]) unless on (instance) lagline_ready
                  or instance:lagline_polling:stopped
                )
              )
            )
          ) and on (pipeline, workload_namespace, replica, instance) pipeline:lagline_alert:firing{alert="LaglineReplicaFailed"}

      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineOplogLost, problem: lost_position}
        expr: |
          max by (pipeline, workload_namespace) (last_over_time(lagline_oplog_lost[2m])) == 1
          or (
            max by (pipeline, workload_namespace) (
              1 == (
                last_over_time(lagline_oplog_lost[1h]) and on (job, instance) (
                  (lagline_ready == 0 or up == 0) and on (job, instance) max_over_time(lagline_ready[15m]) == 1
                  or last_over_time(lagline_ready[5m]) unless on (instance) lagline_ready
                  or instance:lagline_polling:stopped
                )
              )
            )
          ) and on (pipeline, workload_namespace, instance) pipeline:lagline_alert:firing{alert="LaglineOplogLost"}

      # An oplog that is not yet full discards nothing, so its headroom never falls.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineOplogHeadroomLow}
        expr: |
          min by (pipeline, workload_namespace) (
            last_over_time(lagline_oplog_headroom_seconds[2m])
            / last_over_time(lagline_oplog_window_seconds[2m])
            and last_over_time(lagline_oplog_headroom_seconds[2m]) < max_over_time(lagline_oplog_headroom_seconds[1d])
          ) < 0.25

      # A poller of the source sees the lost slot or oplog itself, and those have their own alerts.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglinePositionLost, problem: lost_position}
        expr: |
          max by (pipeline, workload_namespace) (pipeline:lagline_status:claimed{status="failed"})
          and on (pipeline, workload_namespace) last_over_time(lagline_pipeline_info{system="powersync"}[2m])
          unless on (pipeline, workload_namespace) last_over_time(lagline_oplog_lost[2m]) == 1
          unless on (pipeline, workload_namespace) last_over_time(lagline_slot_status{state=~"lost|missing"}[2m]) == 1

      # PowerSync waits up to two minutes between attempts, and one that works clears its error only later.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineDeployStuck}
        expr: |
          max by (pipeline, workload_namespace) (last_over_time(lagline_deploy_failing_seconds[1m])) > 300
          or max by (pipeline, workload_namespace) (last_over_time(lagline_deploy_still_seconds[1m])) > 900

      # The wait lets an operator restart it, or a deployment make it anew.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineConnectorFailed, problem: outage}
        expr: |
          max by (pipeline, workload_namespace, connector) (last_over_time(lagline_connector_failed[2m])) == 1
          or (
            max by (pipeline, workload_namespace, connector) (
              1 == (
                last_over_time(lagline_connector_failed[1h]) and on (job, instance) (
                  (lagline_ready == 0 or up == 0) and on (job, instance) max_over_time(lagline_ready[15m]) == 1
                  or last_over_time(lagline_ready[5m]) unless on (instance) lagline_ready
                  or instance:lagline_polling:stopped
                )
              )
            )
          ) and on (pipeline, workload_namespace, connector, instance) pipeline:lagline_alert:firing{alert="LaglineConnectorFailed"}

      # A consumer that comes back skips what was deleted, and looks healthy, so this fires for an hour,
      # or until the loss is acknowledged.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineRecordsLost}
        expr: |
          time() - max by (pipeline, workload_namespace, group) (last_over_time(lagline_group_last_loss_timestamp_seconds[15m])) < 3600
          unless on (pipeline, workload_namespace) (
            min by (pipeline, workload_namespace) (last_over_time(lagline_loss_since_timestamp_seconds{code="records_lost"}[1h]))
            unless min by (pipeline, workload_namespace) (lagline_loss_since_timestamp_seconds{code="records_lost"})
            unless (min by (pipeline, workload_namespace) (
            (
              last_over_time(lagline_loss_since_timestamp_seconds{code="records_lost"}[1h]) and on (job, instance) (
                (lagline_ready == 0 or up == 0) and on (job, instance) max_over_time(lagline_ready[15m]) == 1
                or last_over_time(lagline_ready[5m]) unless on (instance) lagline_ready
                or instance:lagline_polling:stopped
              )
            )
          ) and on (pipeline, workload_namespace) pipeline:lagline_alert:firing{alert="LaglineRecordsLost"})
          )

      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineRetentionHeadroomLow}
        expr: |
          min by (pipeline, workload_namespace, group) (last_over_time(lagline_group_headroom_ratio[2m])) < 0.25

      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineArrangementUnmerged}
        expr: |
          max by (pipeline, workload_namespace) (last_over_time(lagline_findings{code="unmerged"}[2m])) > 0

      # A healthy arrangement can look like this until its next large merge, so the wait is long.
      - record: pipeline:lagline_alert:condition
        labels: {alert: LaglineArrangementUncompacted}
        expr: |
          max by (pipeline, workload_namespace) (last_over_time(lagline_findings{code="uncompacted"}[2m])) > 0

      # It takes the way of every alert, so that LaglineRulesMissing notices if that is broken.
      - record: pipeline:lagline_alert:condition
        labels: {alert: heartbeat}
        expr: |
          vector(1)

      # When each alert fires, or did. The numbers of seconds take the place of `for`, and their fractions break ties.
      # The range of 45s passes over conditions that a restart of Prometheus has left standing.
      # A missing grant waits half as long as a refused login, which may be a password that is being changed.
      # An alert of an outage lasts through its flaps, and the first of them to the outage's end.
      # A spike of lag that never comes due prolongs only the incident that paged, or spikes could hide the next.
      - record: pipeline:lagline_alert:due
        expr: |
          (
            pipeline:lagline_alert:due and pipeline:lagline_alert:condition and last_over_time(pipeline:lagline_alert:condition[45s])
            or pipeline:lagline_alert:due and ignoring (follow_up, input) (
              pipeline:lagline_alert:firing{problem=~"outage|lost_position", instance=""} and ignoring (follow_up, input) (last_over_time(pipeline:lagline_alert:condition{problem=~"outage|lost_position", instance=""}[75s]) or last_over_time(pipeline:lagline_alert:condition{alert="LaglineLagOverObjective"}[2m]))
              or pipeline:lagline_alert:firing{problem=~"outage|lost_position", instance="", follow_up=""} and on (pipeline, workload_namespace) (
                pipeline:lagline_alert:condition{problem=~"outage|lost_position", instance=""}
                or (last_over_time(pipeline:lagline_alert:condition{problem=~"outage|lost_position", instance=""}[75s]) or last_over_time(pipeline:lagline_alert:condition{alert="LaglineLagOverObjective"}[2m])) and pipeline:lagline_alert:due{problem=~"outage|lost_position", instance=""} <= time()
                or last_over_time(lagline_incident_start_timestamp_seconds[75s]) and on (pipeline, workload_namespace) pipeline:lagline_status:current{status=~"failed|stalled|silent|falling_behind|catching_up"}
                or last_over_time(pipeline:lagline_alert:condition{alert="LaglineLagOverObjective"}[2m]) and on (pipeline, workload_namespace) (
                  last_over_time(lagline_incident_start_timestamp_seconds[75s]) <= on (pipeline, workload_namespace) group_left () min by (pipeline, workload_namespace) (pipeline:lagline_alert:due{problem=~"outage|lost_position", instance=""})
                )
              )
            )
            or time() + (
              -1 + 0 * sgn(pipeline:lagline_alert:condition{alert="LaglineSlotLost"} and on (pipeline, workload_namespace) lagline_loss_since_timestamp_seconds{code="slot_lost"})
              or 44.97 + 0 * sgn(pipeline:lagline_alert:condition{alert="LaglinePipelineUnobserved"} and on (pipeline, workload_namespace) lagline_pipeline_context_info{error_code="missing_privilege"})
              or 0 + 0 * sgn(pipeline:lagline_alert:condition{alert=~"LaglineRowsDiffer|LaglineLossSuspected|LaglineDeployStuck|LaglineRecordsLost"})
              or 29.91 + 0 * sgn(pipeline:lagline_alert:condition{alert=~"LaglineOplogLost"})
              or 29.96 + 0 * sgn(pipeline:lagline_alert:condition{alert=~"LaglinePipelineStalled"})
              or 30 + 0 * sgn(pipeline:lagline_alert:condition{alert=~"heartbeat"})
              or 59.9 + 0 * sgn(pipeline:lagline_alert:condition{alert=~"LaglineSlotLost"})
              or 59.92 + 0 * sgn(pipeline:lagline_alert:condition{alert=~"LaglinePositionLost"})
              or 59.93 + 0 * sgn(pipeline:lagline_alert:condition{alert=~"LaglineSubscriptionFailed"})
              or 59.94 + 0 * sgn(pipeline:lagline_alert:condition{alert=~"LaglineReplicaFailed"})
              or 59.95 + 0 * sgn(pipeline:lagline_alert:condition{alert=~"LaglineConnectorFailed"})
              or 59.98 + 0 * sgn(pipeline:lagline_alert:condition{alert=~"LaglineLagOverObjective"})
              or 60 + 0 * sgn(pipeline:lagline_alert:condition{alert=~"LaglineSyncFailed|LaglineSyncCancelled|LaglineStreamStale"})
              or 89.97 + 0 * sgn(pipeline:lagline_alert:condition{alert=~"LaglinePipelineUnobserved"})
              or 120 + 0 * sgn(pipeline:lagline_alert:condition{alert=~"LaglineOplogHeadroomLow|LaglineRetentionHeadroomLow"})
              or 180 + 0 * sgn(pipeline:lagline_alert:condition{alert=~"LaglineSlotHeadroomLow"})
              or 299.99 + 0 * sgn(pipeline:lagline_alert:condition{alert=~"LaglineSyncMissed"})
              or 300 + 0 * sgn(pipeline:lagline_alert:condition{alert=~"LaglineSyncEmpty|LaglineWalUnbounded|LaglineOldTransaction"})
              or 600 + 0 * sgn(pipeline:lagline_alert:condition{alert=~"LaglineErrorLoop|LaglineArrangementUnmerged"})
              or 900 + 0 * sgn(pipeline:lagline_alert:condition{alert=~"LaglinePipelineFallingBehind"})
              or 3600 + 0 * sgn(pipeline:lagline_alert:condition{alert=~"LaglineRowsUnproven|LaglineArrangementUncompacted"})
            )
          )
          unless on (pipeline, workload_namespace) (last_over_time(lagline_forgotten_timestamp_seconds[1h]) unless on (pipeline, workload_namespace) (lagline_pipeline_info or pipeline:lagline_forgotten_timestamp_seconds:returned))

      # What descriptions say of a pipeline that has an alert, from the agent that knows most.
      # Its value is the start of the incident, or 0.
      - record: pipeline:lagline_alert:context
        expr: |
          (
            floor(min by (pipeline, workload_namespace) (lagline_incident_start_timestamp_seconds unless on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status:overruled))
            or 0 * group by (pipeline, workload_namespace) (pipeline:lagline_alert:due{pipeline!=""})
          )
          * on (pipeline, workload_namespace) group_left (system, server, workload_pod, node, agent, cause, error_code) topk by (pipeline, workload_namespace) (
            1,
            (
              label_replace(
                lagline_pipeline_context_info{cause=~"(source|storage|process).*"} unless on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status:overruled
                or on (pipeline, workload_namespace) lagline_pipeline_context_info{cause!=""} unless on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status:overruled
                or on (pipeline, workload_namespace) lagline_pipeline_context_info{error_code!=""} unless on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status:overruled
                or on (pipeline, workload_namespace) lagline_pipeline_context_info{system!=""} unless on (instance, pipeline, workload_namespace) instance_pipeline:lagline_status:overruled,
                "agent", "$1", "instance", "(.+)"
              )
              or on (pipeline, workload_namespace) group without (status) (pipeline:lagline_alert:context)
              or on (pipeline, workload_namespace) group by (pipeline, workload_namespace) (pipeline:lagline_alert:due{pipeline!=""})
            )
            and on (pipeline, workload_namespace) group by (pipeline, workload_namespace) (pipeline:lagline_alert:due{pipeline!=""})
          )
          * on (pipeline, workload_namespace) group_left (status) topk by (pipeline, workload_namespace) (
            1, pipeline:lagline_status:current{status!="unknown"} or on (pipeline, workload_namespace) group by (pipeline, workload_namespace) (pipeline:lagline_alert:due{pipeline!=""})
          )

      # What is due and not muted. Each alert of an outage but the first is a follow_up. The first has the input
      # whose polls were failing when it fired. A symptom gets 5 minutes to clear after its outage.
      # A slot that is lost again while its first alert stands for the outage is a new_loss, which nothing hides.
      - record: pipeline:lagline_alert:firing
        expr: |
          (
            (pipeline:lagline_alert:condition or max without (follow_up, input) (pipeline:lagline_alert:firing))
            and pipeline:lagline_alert:due <= time()
            unless on (pipeline, workload_namespace) instance_pipeline:lagline_muted_until_timestamp_seconds:held
            unless pipeline:lagline_alert:due{problem="symptom"} > on (pipeline, workload_namespace) group_left () min by (pipeline, workload_namespace) (
              last_over_time(pipeline:lagline_alert:due{problem=~"outage|lost_position", instance=""}[5m])
              and ignoring (follow_up, input) last_over_time(pipeline:lagline_alert:firing{problem=~"outage|lost_position", instance=""}[5m])
              unless on (pipeline, workload_namespace) pipeline:lagline_alert:due{problem=~"outage|lost_position", instance=""} <= time()
            )
          )
          * ignoring (follow_up, input) group_left (follow_up, input) topk without (follow_up, input) (1, group without () (
            label_replace(
              pipeline:lagline_alert:due{problem="outage", instance=""}
              > on (pipeline, workload_namespace) group_left () min by (pipeline, workload_namespace) (pipeline:lagline_alert:due{problem=~"outage|lost_position", instance=""}),
              "follow_up", "true", "", ""
            )
            or ignoring (follow_up, input) pipeline:lagline_alert:firing{follow_up!="true"}
            or ignoring (follow_up, input) label_replace(
              pipeline:lagline_alert:due{alert="LaglineLossSuspected", code="slot_lost"}
              > on (pipeline, workload_namespace) group_left () max by (pipeline, workload_namespace) (pipeline:lagline_alert:due{alert="LaglineSlotLost"}) + 60,
              "follow_up", "new_loss", "", ""
            )
            or ignoring (follow_up, input) pipeline:lagline_alert:due{problem="outage", instance=""}
            * on (pipeline, workload_namespace) group_left (input) topk by (pipeline, workload_namespace) (1, lagline_pipeline_input_up == 0)
            or ignoring (follow_up, input) pipeline:lagline_alert:due
          ))

      # The labels from the config, for the pipelines that have an alert. If agents disagree, the first stand.
      # They stay as they are while it fires, since a rollout can change those that the scrape adds.
      - record: pipeline:lagline_labels:held
        expr: |
          topk by (pipeline, workload_namespace) (
            1,
            pipeline:lagline_labels:held and on (pipeline, workload_namespace) pipeline:lagline_alert:firing
            or on (pipeline, workload_namespace) group without (job, instance, node, namespace, pod, container, endpoint) (lagline_pipeline_labels)
            or on (pipeline, workload_namespace) pipeline:lagline_labels:held
            or on (pipeline, workload_namespace) group without (job, instance, node, namespace, pod, container, endpoint) (last_over_time(lagline_pipeline_labels[15m]))
          )
          and on (pipeline, workload_namespace) pipeline:lagline_alert:due

      # The same for each part, since PromQL cannot copy labels of unknown names to several series.
      # Where another agent has the labels, they are copied to one more part at each evaluation.
      - record: pipeline_part:lagline_labels:held
        expr: |
          topk by (pipeline, workload_namespace, slot, replica, connector, group, stream, code) (
            1,
            pipeline_part:lagline_labels:held and on (pipeline, workload_namespace) pipeline:lagline_alert:firing
            or on (pipeline, workload_namespace, slot, replica, connector, group, stream, code) group without (job, instance, node, namespace, pod, container, endpoint) (lagline_pipeline_part_labels)
            or on (pipeline, workload_namespace, slot, replica, connector, group, stream, code) pipeline_part:lagline_labels:held
            or on (pipeline, workload_namespace, slot, replica, connector, group, stream, code) group without (job, instance, node, namespace, pod, container, endpoint) (last_over_time(lagline_pipeline_part_labels[15m]))
          )
          and on (pipeline, workload_namespace) pipeline:lagline_alert:due
          or on (pipeline, workload_namespace, slot, replica, connector, group, stream, code) pipeline:lagline_labels:held * on (pipeline, workload_namespace) group_left (slot, replica, connector, group, stream, code) topk by (pipeline, workload_namespace) (
            1, group by (pipeline, workload_namespace, slot, replica, connector, group, stream, code) (pipeline:lagline_alert:due{alert=~"LaglineLossSuspected|LaglineStreamStale|LaglineSlotLost|LaglineSlotHeadroomLow|LaglineReplicaFailed|LaglineConnectorFailed|LaglineRecordsLost|LaglineRetentionHeadroomLow"}) unless on (pipeline, workload_namespace, slot, replica, connector, group, stream, code) pipeline_part:lagline_labels:held
          )
