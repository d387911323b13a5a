# Every key is optional. `lagline check --config FILE` validates a file, and docs/reference/config.md lists all keys.
# Values may use ${VAR} and ${VAR:-default}.

# Off loopback, everything but /metrics and the health checks needs a token: see `auth`.
listen: 127.0.0.1:9788

# With this, each line counts exactly once through restarts.
state_dir: ${STATE_DIRECTORY:-/var/lib/lagline}

# How often the metrics and the report are brought up to date, and how often all state is saved.
epoch_interval: 1s
snapshot_interval: 30s

metrics:
  # Two scrape intervals, so that increase() includes a new counter's first value.
  warmup: 60s

inputs:
  files:
    # All of these files are one pipeline, `orders` in the namespace `sync`.
    - paths: ["/var/log/powersync/*.log"]
      format: powersync
      pipeline: sync/orders
    # Here the format is detected, and each native event names its own pipeline.
    - paths: ["/var/log/jobs/**/*.log"]
  # powersync:
  #   - pipeline: sync/orders
  #     storage: {uri_file: /secrets/powersync-storage}
  #     source: {uri_file: /secrets/powersync-source}   # optional
  # airbyte:
  #   - {url: "http://airbyte-server:8001", client_id: "${AIRBYTE_ID}", client_secret_file: /secrets/airbyte}
  # postgres:
  #   - dsn_file: /secrets/dsn
  #     slots: [{match: "powersync_*", pipeline: sync/orders}]
  # mysql:
  #   - uri_file: /secrets/mysql-source
  #     replicas: [{pipeline: db/east, uri_file: /secrets/mysql-east}]
  # kafka:
  #   - {brokers: ["kafka:9092"], groups: [{match: connect-orders-sink, pipeline: cdc/orders}]}
  # connect:
  #   - {url: "http://connect:8083", metrics: ["http://connect:9404/metrics"], connectors: [{match: "orders*", pipeline: cdc/orders}]}
  # hudi:
  #   - {path: /data/lake/orders, pipeline: lake/orders}
  # bytewax:
  #   - {path: /var/lib/flow/recovery, pipeline: flows/orders}
  # materialize:
  #   - {pipeline: mz, dsn_file: /secrets/mz, cluster: quickstart}

# Keys may be globs.
pipelines:
  # These page if they are not there, if the lag passes its objective, or if no run completes in time.
  sync/orders: {expect: true, lag_objective: 2m}
  data/nightly: {success_every: 26h}
  "data/*":
    # These jobs commit rarely, so a backlog may wait this long before it is a stall.
    stall_after: 20m

# sql: {enabled: true, listen: 127.0.0.1:9789}

# auth:
#   tokens:
#     - token_file: /secrets/admin-token
#     - {token: "${DATA_TEAM_TOKEN}", namespace: data}    # With such a token, /metrics needs a token too.

# With a certificate, HTTP and SQL are served only over TLS. The files are read again when they change.
# tls: {cert_file: /secrets/tls.crt, key_file: /secrets/tls.key}

# otlp:
#   endpoint: https://collector.example:4317
#   protocol: grpc
#   ca_file: /secrets/ca.pem
#   header_files: {authorization: /secrets/collector-auth}
