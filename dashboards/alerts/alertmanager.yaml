# Routing and inhibition, so that one outage notifies once. docs/alerts.md says how to install it.
# Generated from agent/monitoring by UPDATE=1 cargo test.
# To merge this into your own config, put the one entry of `routes` first among yours, and add the receivers and the
# inhibit_rules. Replace the two receivers' webhooks with whatever pages you and warns you.
route:
  receiver: lagline-warning
  routes:
    - matchers: ['alertname=~"Lagline.+"']
      receiver: lagline-warning
      group_by: [alertname, workload_namespace, pipeline, code, instance, input]
      group_wait: 30s
      group_interval: 1m
      repeat_interval: 24h
      routes:
        - matchers: ['severity="critical"']
          receiver: lagline-page
          repeat_interval: 4h
          routes:
            # All the pipelines of a server that is away. The wait gathers those whose objectives differ.
            - matchers: ['input!=""']
              group_by: [input]
              group_wait: 45s
            - matchers: ['alertname="LaglinePollingStopped"']
              group_by: [alertname, job]
            # All the pipelines of an agent that is away. The wait lets LaglinePollingStopped come first.
            - matchers: ['alertname="LaglinePipelineUnobserved"', 'instance!=""']
              group_by: [alertname, instance]
              group_wait: 45s

receivers:
  - name: lagline-page
    webhook_configs:
      - url: http://127.0.0.1:5001/page
  - name: lagline-warning
    webhook_configs:
      - url: http://127.0.0.1:5001/warning

inhibit_rules:
  # The first alert of a pipeline's outage stands for those that follow it.
  - source_matchers:
      - alertname=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed"
      - follow_up=""
    target_matchers:
      - alertname=~"LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed"
      - follow_up="true"
    equal: [pipeline, workload_namespace]
  # It also explains these. Losses, and the warnings of a loss to come, are never hidden by it.
  - source_matchers:
      - alertname=~"LaglineSlotLost|LaglineOplogLost|LaglinePositionLost|LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed"
    target_matchers:
      - alertname=~"LaglineStreamStale|LaglinePipelineFallingBehind|LaglineErrorLoop|LaglineSyncFailed|LaglineSyncCancelled"
    equal: [pipeline, workload_namespace]
  # Two losses have an alert of their own and a sign. The one that lasts longer pages.
  - source_matchers:
      - alertname=~"LaglineSlotLost"
    target_matchers:
      - alertname=~"LaglineLossSuspected"
      - code="slot_lost", follow_up=""
    equal: [pipeline, workload_namespace]
  - source_matchers:
      - alertname=~"LaglineLossSuspected"
      - code="records_lost"
    target_matchers:
      - alertname=~"LaglineRecordsLost"
    equal: [pipeline, workload_namespace]
  # A server that is away has already paged under the names of its pipelines.
  - source_matchers:
      - alertname=~"LaglineSubscriptionFailed|LaglineReplicaFailed|LaglineConnectorFailed|LaglinePipelineStalled|LaglinePipelineUnobserved|LaglineLagOverObjective|LaglineSyncMissed"
      - input!=""
    target_matchers:
      - alertname=~"LaglineInputDown"
    equal: [input]
  # An agent that is away fires these in turn.
  - source_matchers:
      - alertname=~"LaglineAgentHung"
    target_matchers:
      - alertname=~"LaglinePollingStopped|LaglinePipelineUnobserved|LaglineAgentNotReady"
    equal: [instance]
  - source_matchers:
      - alertname=~"LaglinePollingStopped"
    target_matchers:
      - alertname=~"LaglinePipelineUnobserved|LaglineAgentDown|LaglineAgentNotReady"
    equal: [instance]
  - source_matchers:
      - alertname=~"LaglinePipelineUnobserved"
    target_matchers:
      - alertname=~"LaglineAgentDown"
    equal: [instance]
  - source_matchers:
      - alertname=~"LaglinePollingStopped"
    target_matchers:
      - alertname=~"LaglineExpectationsGone"
