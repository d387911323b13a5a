# Recording rules and alerts for lagline. docs/alerts.md says how to install it.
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

      - alert: LaglineLagOverObjective
        expr: |
          pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineLagOverObjective"})
          or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineLagOverObjective"})
        labels:
          severity: critical
        annotations:
          summary: A pipeline's lag is over its objective.
          description: >-
            {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }} was last {{ $value |
            humanizeDuration }} behind, which is over its objective.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglinelagoverobjective
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglinePipelineStalled
        expr: |
          pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglinePipelineStalled"})
          or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglinePipelineStalled"})
        labels:
          severity: critical
        annotations:
          summary: A pipeline is stalled or silent.
          description: >-
            {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }} has stopped.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglinepipelinestalled
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglinePipelineFallingBehind
        expr: |
          pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglinePipelineFallingBehind"})
          or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglinePipelineFallingBehind"})
        labels:
          severity: warning
        annotations:
          summary: A pipeline is not keeping up.
          description: >-
            {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }} has been over its objective, or
            losing ground, for at least 15 minutes.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglinepipelinefallingbehind
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglinePipelineUnobserved
        expr: |
          pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglinePipelineUnobserved"})
          or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglinePipelineUnobserved"})
        labels:
          severity: critical
        annotations:
          summary: No agent can tell how a pipeline is doing.
          description: >-
            {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }} should be seen, but no agent
            can tell how it is doing.{{ with printf "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}"
            $labels.pipeline $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{
            . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{
            .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with
            .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{
            end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end
            }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{
            end }}{{ end }}
          runbook_url: docs/alerts.md#laglinepipelineunobserved
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineSyncMissed
        expr: |
          pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineSyncMissed"})
          or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineSyncMissed"})
        labels:
          severity: critical
        annotations:
          summary: A sync has not completed in time.
          description: >-
            {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }} has had no completed run on
            record for {{ $value | humanizeDuration }}.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglinesyncmissed
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineSyncFailed
        expr: |
          pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineSyncFailed"})
          or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineSyncFailed"})
        labels:
          severity: warning
        annotations:
          summary: A sync's last run failed.
          description: >-
            The last run of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }} failed.{{ with
            printf "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglinesyncfailed
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineSyncCancelled
        expr: |
          pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineSyncCancelled"})
          or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineSyncCancelled"})
        labels:
          severity: warning
        annotations:
          summary: A sync's last run was cancelled.
          description: >-
            The last run of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }} was stopped
            before it completed.{{ with printf "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}"
            $labels.pipeline $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{
            . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{
            .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with
            .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{
            end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end
            }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{
            end }}{{ end }}
          runbook_url: docs/alerts.md#laglinesynccancelled
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineSyncEmpty
        expr: |
          pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineSyncEmpty"})
          or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineSyncEmpty"})
        labels:
          severity: warning
        annotations:
          summary: A sync's last run committed nothing.
          description: >-
            The last run of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }} completed
            without committing a record.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglinesyncempty
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineErrorLoop
        expr: |
          pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineErrorLoop"})
          or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineErrorLoop"})
        labels:
          severity: warning
        annotations:
          summary: A pipeline keeps reporting errors.
          description: >-
            {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }} has been reporting errors for
            10 minutes.{{ with printf "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}"
            $labels.pipeline $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{
            . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{
            .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with
            .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{
            end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end
            }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{
            end }}{{ end }}
          runbook_url: docs/alerts.md#laglineerrorloop
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineRowsDiffer
        expr: |
          pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineRowsDiffer"})
          or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineRowsDiffer"})
        labels:
          severity: critical
        annotations:
          summary: The rows of a pipeline are not the same at both ends.
          description: >-
            {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }} has rows that are missing,
            extra or changed at its destination: {{ $value | humanize }} so far. lagline status names the tables, and
            lagline verify --show-keys the rows.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglinerowsdiffer
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineRowsUnproven
        expr: |
          pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineRowsUnproven"})
          or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineRowsUnproven"})
        labels:
          severity: warning
        annotations:
          summary: Rows are overdue, or cannot be compared.
          description: >-
            In {{ $value }} of the tables of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline
            }}, rows are overdue or cannot be compared. lagline status says why.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglinerowsunproven
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineLossSuspected
        expr: |
          pipeline_part:lagline_labels:held
          * on (pipeline, workload_namespace, code) group_left (follow_up, input) topk by (pipeline, workload_namespace, code) (1, pipeline:lagline_alert:firing{alert="LaglineLossSuspected"})
          or on (pipeline, workload_namespace, code) pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (code, follow_up, input) (
            pipeline:lagline_alert:firing{alert="LaglineLossSuspected"} and on (pipeline, workload_namespace) count by (pipeline, workload_namespace) (pipeline:lagline_alert:firing{alert="LaglineLossSuspected"}) == 1
          )
          or on (pipeline, workload_namespace, code, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineLossSuspected"})
        labels:
          severity: critical
        annotations:
          summary: A pipeline may have lost records.
          description: >-
            {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }} may have lost records{{ with
            $value }}, from {{ . | humanizeTimestamp }}{{ end }}. {{ if eq $labels.code "batch_unflushed" }}A shutdown
            cut a batch short, and its remaining changes were never stored. Deploy the sync rules again, which takes a
            new snapshot.{{ else if eq $labels.code "count_mismatch" }}The two ends counted different records, so some
            may be lost or doubled. Compare the two ends, and load again what differs.{{ else if eq $labels.code
            "load_failed" }}A run completed without the rows of its failed load jobs. Mend what the destination refused,
            and load those rows again.{{ else if eq $labels.code "lock_lost" }}A process went on writing after it had
            lost its lock, so rows may be stored twice. Stop that process, and deploy the sync rules again for a clean
            snapshot.{{ else if eq $labels.code "offsets_reset" }}The offsets of a group were reset forward, past
            records that it had not read. Stop the group, and set its offsets back while Kafka still has the records.{{
            else if eq $labels.code "own_transactions" }}A replica has transactions of its own, which its source lacks.
            Find what they changed, and undo that or rebuild the replica.{{ else if eq $labels.code
            "publication_missing" }}A publication is gone, so the changes of its tables are not sent. Create the
            publication again, and copy its tables afresh.{{ else if eq $labels.code "records_lost" }}Kafka deleted
            records that a group had not read. Send those records again, or copy the data afresh.{{ else if eq
            $labels.code "records_rejected" }}The destination rejected records. Mend what the destination refused, and
            load those rows again.{{ else if eq $labels.code "records_skipped" }}A connector skipped records, or sent
            them to its dead letter queue. Mend what made them fail, and replay them from that queue or from the
            source.{{ else if eq $labels.code "reported" }}The pipeline reported that it has lost records. Compare the
            two ends, and load again what differs.{{ else if eq $labels.code "rows_missing" }}A subscriber discarded
            changes, because it lacks the rows that they were for. Compare the tables, and copy afresh those that
            differ.{{ else if eq $labels.code "slot_advanced" }}A slot was advanced or made anew, past changes that were
            never sent. Copy the tables afresh.{{ else if eq $labels.code "slot_lost" }}A slot is lost, and with it the
            changes that it had yet to send. Create the slot again, and copy the tables afresh.{{ else if eq
            $labels.code "slot_recreated" }}A slot was made anew, and the changes from before that were never sent. Copy
            the tables afresh.{{ else if eq $labels.code "table_uncopied" }}A table was added to a subscription without
            the rows that it had. Copy the table afresh, unless you have copied those rows yourself.{{ else if eq
            $labels.code "table_unpublished" }}A table was written to while it was outside its publication. Publish it
            again and copy it afresh, or refresh the subscription to drop it.{{ else if eq $labels.code
            "table_unsubscribed" }}A published table has rows, and the subscription does not include it. Run ALTER
            SUBSCRIPTION with REFRESH PUBLICATION, which copies it.{{ else if eq $labels.code "transaction_skipped" }}A
            transaction was skipped, and its changes were never applied. Compare the tables, and copy afresh those that
            differ.{{ end }} lagline status names what is affected, and lagline acknowledge clears a loss that has been
            dealt with.{{ with printf "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}"
            $labels.pipeline $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{
            . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{
            .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with
            .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{
            end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end
            }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{
            end }}{{ end }}
          runbook_url: docs/alerts.md#laglinelosssuspected
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineStreamStale
        expr: |
          pipeline_part:lagline_labels:held
          * on (pipeline, workload_namespace, stream) group_left (follow_up, input) topk by (pipeline, workload_namespace, stream) (1, pipeline:lagline_alert:firing{alert="LaglineStreamStale"})
          or on (pipeline, workload_namespace, stream, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineStreamStale"})
        labels:
          severity: critical
        annotations:
          summary: A stream has not been refreshed in time.
          description: >-
            The stream {{ $labels.stream }} of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline
            }} has not been refreshed for {{ $value | humanizeDuration }}.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglinestreamstale
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineSlotLost
        expr: |
          pipeline_part:lagline_labels:held
          * on (pipeline, workload_namespace, slot) group_left (follow_up, input) topk by (pipeline, workload_namespace, slot) (1, pipeline:lagline_alert:firing{alert="LaglineSlotLost"})
          or on (pipeline, workload_namespace, slot) pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (slot, follow_up, input) (
            pipeline:lagline_alert:firing{alert="LaglineSlotLost"} and on (pipeline, workload_namespace) count by (pipeline, workload_namespace) (pipeline:lagline_alert:firing{alert="LaglineSlotLost"}) == 1
          )
          or on (pipeline, workload_namespace, slot, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineSlotLost"})
        labels:
          severity: critical
        annotations:
          summary: A replication slot is lost or missing.
          description: >-
            The slot {{ $labels.slot }} of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            is lost or does not exist.{{ with printf "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}"
            $labels.pipeline $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{
            . }}.{{ end }}{{ with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{
            .Labels.workload_pod }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with
            .Labels.agent }} Seen by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{
            end }}{{ with .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end
            }}{{ with .Value }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{
            end }}{{ end }}
          runbook_url: docs/alerts.md#laglineslotlost
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineSlotHeadroomLow
        expr: |
          pipeline_part:lagline_labels:held
          * on (pipeline, workload_namespace, slot) group_left (follow_up, input) topk by (pipeline, workload_namespace, slot) (1, pipeline:lagline_alert:firing{alert="LaglineSlotHeadroomLow"})
          or on (pipeline, workload_namespace, slot, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineSlotHeadroomLow"})
        labels:
          severity: critical
        annotations:
          summary: A replication slot is close to being lost.
          description: >-
            The slot {{ $labels.slot }} of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}
            has {{ $value | humanizePercentage }} of its WAL allowance left.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglineslotheadroomlow
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineWalUnbounded
        expr: |
          pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineWalUnbounded"})
          or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineWalUnbounded"})
        labels:
          severity: warning
        annotations:
          summary: A slot holds ever more WAL, and no limit is set.
          description: >-
            A slot of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }} holds ever more WAL.
            Without max_slot_wal_keep_size, it will fill the disk.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglinewalunbounded
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineOldTransaction
        expr: |
          pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineOldTransaction"})
          or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineOldTransaction"})
        labels:
          severity: warning
        annotations:
          summary: An old transaction holds back a slot.
          description: >-
            A slot of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }} cannot free its WAL,
            because a transaction has been open for too long.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglineoldtransaction
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineSubscriptionFailed
        expr: |
          pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineSubscriptionFailed"})
          or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineSubscriptionFailed"})
        labels:
          severity: critical
        annotations:
          summary: A subscription was disabled by an error, or is missing.
          description: >-
            The subscription of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }} will apply
            nothing until somebody acts.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglinesubscriptionfailed
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineReplicaFailed
        expr: |
          pipeline_part:lagline_labels:held
          * on (pipeline, workload_namespace, replica) group_left (follow_up, input) topk by (pipeline, workload_namespace, replica) (1, pipeline:lagline_alert:firing{alert="LaglineReplicaFailed"})
          or on (pipeline, workload_namespace, replica, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineReplicaFailed"})
        labels:
          severity: critical
        annotations:
          summary: A MySQL or MariaDB replica has stopped with an error.
          description: >-
            The replica {{ $labels.replica }} of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{
            $labels.pipeline }} will not catch up until somebody acts.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglinereplicafailed
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineOplogLost
        expr: |
          pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineOplogLost"})
          or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineOplogLost"})
        labels:
          severity: critical
        annotations:
          summary: A source's oplog has rolled past the checkpoint.
          description: >-
            The oplog no longer holds the changes that {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{
            $labels.pipeline }} needs to go on.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglineoploglost
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineOplogHeadroomLow
        expr: |
          pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineOplogHeadroomLow"})
          or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineOplogHeadroomLow"})
        labels:
          severity: critical
        annotations:
          summary: A source's oplog is close to rolling past the checkpoint.
          description: >-
            Only {{ $value | humanizePercentage }} of the oplog is older than the checkpoint of {{ with
            $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }}.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglineoplogheadroomlow
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglinePositionLost
        expr: |
          pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglinePositionLost"})
          or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglinePositionLost"})
        labels:
          severity: critical
        annotations:
          summary: PowerSync has lost its place in its source.
          description: >-
            The clients of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }} see old data
            until a new snapshot has ended.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglinepositionlost
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineDeployStuck
        expr: |
          pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineDeployStuck"})
          or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineDeployStuck"})
        labels:
          severity: critical
        annotations:
          summary: New sync rules keep failing, or their snapshot does not move.
          description: >-
            The new sync rules of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }} have got
            no further for {{ $value | humanizeDuration }}.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglinedeploystuck
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineConnectorFailed
        expr: |
          pipeline_part:lagline_labels:held
          * on (pipeline, workload_namespace, connector) group_left (follow_up, input) topk by (pipeline, workload_namespace, connector) (1, pipeline:lagline_alert:firing{alert="LaglineConnectorFailed"})
          or on (pipeline, workload_namespace, connector, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineConnectorFailed"})
        labels:
          severity: critical
        annotations:
          summary: A connector or one of its tasks has failed.
          description: >-
            The connector {{ $labels.connector }} of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{
            $labels.pipeline }} has failed, or does not exist.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglineconnectorfailed
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineRecordsLost
        expr: |
          pipeline_part:lagline_labels:held
          * on (pipeline, workload_namespace, group) group_left (follow_up, input) topk by (pipeline, workload_namespace, group) (1, pipeline:lagline_alert:firing{alert="LaglineRecordsLost"})
          or on (pipeline, workload_namespace, group) pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (group, follow_up, input) (
            pipeline:lagline_alert:firing{alert="LaglineRecordsLost"} and on (pipeline, workload_namespace) count by (pipeline, workload_namespace) (pipeline:lagline_alert:firing{alert="LaglineRecordsLost"}) == 1
          )
          or on (pipeline, workload_namespace, group, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineRecordsLost"})
        labels:
          severity: critical
        annotations:
          summary: Kafka has deleted records that a group had not read.
          description: >-
            The group {{ $labels.group }} of {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline
            }} has lost records to retention.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglinerecordslost
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineRetentionHeadroomLow
        expr: |
          pipeline_part:lagline_labels:held
          * on (pipeline, workload_namespace, group) group_left (follow_up, input) topk by (pipeline, workload_namespace, group) (1, pipeline:lagline_alert:firing{alert="LaglineRetentionHeadroomLow"})
          or on (pipeline, workload_namespace, group, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineRetentionHeadroomLow"})
        labels:
          severity: critical
        annotations:
          summary: Kafka is close to deleting records that a group has not read.
          description: >-
            The oldest record that the group {{ $labels.group }} of {{ with $labels.workload_namespace }}{{ . }}/{{ end
            }}{{ $labels.pipeline }} owes has {{ $value | humanizePercentage }} of its retention left.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglineretentionheadroomlow
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineArrangementUnmerged
        expr: |
          pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineArrangementUnmerged"})
          or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineArrangementUnmerged"})
        labels:
          severity: warning
        annotations:
          summary: An arrangement's batches are not being merged.
          description: >-
            {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }} has an arrangement with far
            more batches than its records call for.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglinearrangementunmerged
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      - alert: LaglineArrangementUncompacted
        expr: |
          pipeline:lagline_labels:held
          * on (pipeline, workload_namespace) group_left (follow_up, input, instance) topk by (pipeline, workload_namespace) (1, pipeline:lagline_alert:firing{alert="LaglineArrangementUncompacted"})
          or on (pipeline, workload_namespace, instance) max without (alert, problem) (pipeline:lagline_alert:firing{alert="LaglineArrangementUncompacted"})
        labels:
          severity: warning
        annotations:
          summary: An arrangement may be keeping its whole history.
          description: >-
            {{ with $labels.workload_namespace }}{{ . }}/{{ end }}{{ $labels.pipeline }} has an arrangement that keeps
            growing, and that no merge shrinks.{{ with printf
            "pipeline:lagline_alert:context{pipeline=%q,workload_namespace=%q}" $labels.pipeline
            $labels.workload_namespace | query }}{{ with first . }}{{ with .Labels.system }} System: {{ . }}.{{ end }}{{
            with .Labels.server }} Server: {{ . }}.{{ end }}{{ if .Labels.workload_pod }} Pod: {{ .Labels.workload_pod
            }}{{ with .Labels.node }} on {{ . }}{{ end }}.{{ else if not .Labels.server }}{{ with .Labels.agent }} Seen
            by the agent at {{ . }}.{{ end }}{{ end }}{{ with .Labels.status }} Status: {{ . }}.{{ end }}{{ with
            .Labels.cause }} Cause: {{ . }}.{{ end }}{{ with .Labels.error_code }} Code: {{ . }}.{{ end }}{{ with .Value
            }} In trouble since {{ . | humanizeTimestamp | reReplaceAll " [+]0000" "" }}.{{ end }}{{ end }}{{ end }}
          runbook_url: docs/alerts.md#laglinearrangementuncompacted
          dashboard_url: '/d/lagline-pipeline?var-namespace={{ or $labels.workload_namespace "(none)" | urlquery }}&var-pipeline={{ $labels.pipeline | urlquery }}'

      # A central agent that has left service discovery has no up series, and the node agents hide its absence.
      - alert: LaglinePollingStopped
        expr: |
          count by (job, instance) (instance:lagline_polling:stopped)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The agent that polled your systems is gone.
          description: >-
            No agent of the job {{ $labels.job }} polls what {{ $labels.instance }} did, so those pipelines are not
            watched.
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
      # Work on a server is planned if all of its pipelines are muted.
      - alert: LaglineInputDown
        expr: |
          last_over_time(lagline_input_up[2m]) == 0
          unless on (instance, input) (
            last_over_time(lagline_pipeline_input_up[2m])
            unless on (instance, input) (last_over_time(lagline_pipeline_input_up[2m]) unless on (pipeline, workload_namespace) instance_pipeline:lagline_muted_until_timestamp_seconds:held)
          )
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
            The agent at {{ $labels.instance }} lost part of {{ $labels.input }} before reading it, so counts may be
            low.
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

      # LaglineAgentDown pages instead if one of the last agents is down, but not for one that was down before.
      - alert: LaglineAgentAbsent
        expr: |
          absent(lagline_build_info)
          unless on () (up == 0 and on (job, instance) last_over_time(lagline_build_info[1d]) and on (job, instance) instance:lagline_agent:last_seen)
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
          max(last_over_time(all:lagline_expected_pipelines:count[6h]))
          unless on () all:lagline_expected_pipelines:count
          and count(lagline_build_info)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: No agent expects any pipeline any more.
          description: >-
            Pipelines were expected until lately. Now none is, so one that is missing or late cannot page.
          runbook_url: docs/alerts.md#laglineexpectationsgone

      - alert: LaglineRulesMissing
        expr: |
          count(lagline_build_info) unless on () pipeline:lagline_alert:firing{alert="heartbeat"}
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: lagline's recording rules are not being evaluated.
          description: >-
            The recording rules are missing, out of date or failing, so no alert of a pipeline can fire.
          runbook_url: docs/alerts.md#laglinerulesmissing
