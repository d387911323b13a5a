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
