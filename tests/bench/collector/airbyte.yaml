# Records by stream, from the start of each line. It parses no JSON, measures no bytes and follows no checkpoints.
receivers:
  file_log:
    operators:
      - type: regex_parser
        regex: '^\{"type":"RECORD","record":\{"stream":"(?P<stream>\w+)"'
        on_error: drop_quiet
connectors:
  signal_to_metrics:
    logs:
      - name: records
        attributes: [{key: stream}]
        sum: {value: "1", monotonic: true}
