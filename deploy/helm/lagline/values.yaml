# No image is published. Build deploy/Dockerfile, push it, and name it here.
image:
  repository: lagline
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The config's `pipelines` section: objectives and expectations, by NAMESPACE/NAME or glob.
pipelines: {}

# The config's `otlp` section, such as {endpoint: "http://collector.monitoring:4318"}.
otlp: {}

# The bearer token for the API and the status page. By default one is made, and kept through upgrades.
auth:
  # A Secret with the key `token`. Use it with tools that only render the chart, which cannot keep a made one.
  existingSecret: ""

# One agent on each node reads that node's pods' logs.
agent:
  enabled: true
  # The config's `inputs.kubernetes` section: builtin, rules, aliases, pods_per_namespace.
  kubernetes: {}
  # Further keys of the config.
  config:
    limits:
      pending_checkpoints: 262144
      pending_checkpoints_per_namespace: 131072
      streams_per_namespace: 5000
  port: 9788
  logsPath: /var/log/pods
  # The release's namespace and name are added to it.
  statePath: /var/lib/lagline
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 256Mi}
  tolerations:
    - operator: Exists
  nodeSelector: {kubernetes.io/os: linux}
  priorityClassName: ""
  hostNetwork: false
  env: []
  volumes: []
  volumeMounts: []

# One central agent takes posted events, polls other systems, knows which pipelines are expected, and shows
# the whole cluster.
central:
  enabled: true
  # The config's `inputs.postgres` section. Give each dsn as ${VAR} from `env`, or as a dsn_file from `volumes`.
  postgres: []
  # The config's `inputs.powersync` section. Name each pipeline as its pod's is named: NAMESPACE/DEPLOYMENT.
  powersync: []
  # The config's `inputs.airbyte` section. Each entry needs the `namespace` in which its syncs run. The node agents
  # then take the syncs' names from the central agent, and leave the counting to it.
  airbyte: []
  # Further keys of the config, such as `inputs.hudi`, `inputs.materialize` and `sql.enabled`.
  config: {}
  port: 9788
  storage:
    size: 1Gi
    # By default the cluster's default class.
    className: ""
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 512Mi}
  tolerations: []
  nodeSelector: {kubernetes.io/os: linux}
  priorityClassName: ""
  hostNetwork: false
  env: []
  volumes: []
  volumeMounts: []

monitoring:
  # For the PodMonitor and the PrometheusRule. kube-prometheus-stack needs {release: ITS_RELEASE_NAME}.
  labels: {}
  # The alerts need a scrape at least once a minute. New counters read 0 for twice this.
  intervalSeconds: 30
  # Put before each alert's runbook_url, such as https://git.example.com/lagline/blob/main/.
  runbookBase: ""
  # Put before each alert's dashboard_url, such as https://grafana.example.com.
  grafanaUrl: ""
  # These two are made only where their CRDs exist.
  podMonitor: true
  rules: true
  dashboards: true
  dashboardLabels: {grafana_dashboard: "1"}

networkPolicy:
  enabled: false
  # Who may connect, as NetworkPolicy peers: Prometheus, and whatever posts events. The agents may always reach each other.
  from: []
