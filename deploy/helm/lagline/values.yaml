# No image is published. Build deploy/Dockerfile, push it, and name it here.
image:
  repository: lagline
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Such as [{name: registry}].
  pullSecrets: []

# The config's `pipelines` section: objectives and expectations, by NAMESPACE/NAME or glob.
pipelines: {}

# The config's `formats` section: rules that turn your own log lines into events.
formats: []

# The config's `otlp` section, such as {endpoint: "http://collector.monitoring:4318"}.
# With `metrics: true`, turn monitoring.podMonitor off if both would reach one store, or sums count twice.
otlp: {}

# The bearer token for the API, the status page and the PodMonitor. By default one is made, and kept through upgrades.
auth:
  # A Secret with the key `token`. Set it under Argo CD or `helm template`, which would make a new token each time.
  existingSecret: ""

# With a Secret, every agent serves HTTP and SQL only over TLS, and takes up a renewed certificate by itself.
tls:
  # A Secret with tls.crt and tls.key. The certificate needs the names NAME.NAMESPACE.svc and NAME-agents.NAMESPACE.svc.
  secretName: ""
  # The key of that Secret which holds the CA's certificate.
  caKey: ca.crt

serviceAccount:
  # For workload identity. The central agent polls S3, and its account's name ends in -central.
  annotations: {}

# Lets the node agents use the privileged SCC and read the logs under SELinux, and leaves the central agent's ids to OpenShift.
openshift: false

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
  # A volume to use in its place, such as {emptyDir: {}} for an agent that is not root.
  stateVolume: {}
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 256Mi}
  tolerations:
    - operator: Exists
  nodeSelector: {kubernetes.io/os: linux}
  priorityClassName: ""
  affinity: {}
  podAnnotations: {}
  podLabels: {}
  # Each key replaces the chart's own.
  podSecurityContext: {}
  securityContext: {}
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
  # The config's sections of these names under `inputs`.
  mysql: []
  kafka: []
  connect: []
  hudi: []
  bytewax: []
  materialize: []
  comparisons: []
  # Further keys of the config.
  config: {}
  port: 9788
  sql:
    # Answers SQL over HTTP, and the Postgres protocol on this port of the Service. The token is the password.
    enabled: false
    port: 5432
  otlpInput:
    # The Service also takes OTLP over HTTP on this port, which is where exporters send by default.
    enabled: false
    port: 4318
  # For the status page, the API and OTLP. It never exposes /metrics.
  ingress:
    enabled: false
    className: ""
    host: ""
    # The Secret with the host's certificate. Without one, the token crosses the network in clear.
    tlsSecretName: ""
    annotations: {}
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
  affinity: {}
  podAnnotations: {}
  podLabels: {}
  # Each key replaces the chart's own.
  podSecurityContext: {}
  securityContext: {}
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
  # These two are made where their CRDs exist. `helm template` cannot see that, and needs `force`.
  podMonitor: true
  rules: true
  force: false
  # Added to the PodMonitor's own.
  relabelings: []
  # With false, the PrometheusRule has only the recording rules, for those who alert from Grafana.
  alerts: true
  # Added to every alert, for routing.
  alertLabels: {}
  # Names of alerts to leave out.
  disabledAlerts: []
  dashboards: true
  dashboardLabels: {grafana_dashboard: "1"}

networkPolicy:
  enabled: false
  # Who may connect, as NetworkPolicy peers: Prometheus, the ingress controller, and whatever posts events or asks SQL.
  # The agents may always reach each other.
  from: []
