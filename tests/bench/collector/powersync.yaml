# Rows by stream, and no phase times or lag. It parses no JSON, joins no partial lines, and counts a retried flush twice.
receivers:
  file_log:
    operators:
      - type: filter
        expr: 'not (body contains "] Flushed: ")'
      - type: regex_parser
        regex: '"message":"\[(?P<stream>\w+)\] \[stream\] Flushed: \d+ ops, \d+ index entries, (?P<records>\d+) '
connectors:
  signal_to_metrics:
    logs:
      - name: records
        attributes: [{key: stream}]
        sum: {value: 'Int(log.attributes["records"])', monotonic: true}
