# The cheapest way to the sums: no file names, no checks of the encoding, no storage and no telemetry of its own.
receivers:
  file_log:
    include: ["${env:LOG}"]
    start_at: beginning
    include_file_name: false
    encoding: utf-8-raw
processors:
  delta_to_cumulative:
exporters:
  prometheus:
    endpoint: 127.0.0.1:${env:PORT}
service:
  telemetry:
    metrics: {level: none}
  pipelines:
    logs: {receivers: [file_log], exporters: [signal_to_metrics]}
    metrics: {receivers: [signal_to_metrics], processors: [delta_to_cumulative], exporters: [prometheus]}
