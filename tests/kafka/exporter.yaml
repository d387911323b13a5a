rules:
  - pattern: 'kafka.connect<type=(source|sink)-task-metrics, connector=(.+), task=(\d+)><>([a-z-]+):'
    name: kafka_connect_$1_task_$4
    labels: {connector: $2, task: $3}
  - pattern: 'kafka.connect<type=task-error-metrics, connector=(.+), task=(\d+)><>([a-z-]+):'
    name: kafka_connect_task_error_$3
    labels: {connector: $1, task: $2}
  - pattern: 'debezium\.(\w+)<type=connector-metrics, ([^>]+)><>BinlogFilename: .*\.(\d+)'
    name: debezium_BinlogFileNumber
    value: $3
    labels: {plugin: $1, bean: $2}
  - pattern: 'debezium\.(\w+)<type=connector-metrics, ([^>]+)><>(\w+):'
    name: debezium_$3
    labels: {plugin: $1, bean: $2}
