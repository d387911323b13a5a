rules:
  - pattern: 'kafka.connect<type=(source|sink)-task-metrics, connector=(.+), task=(\d+)><>([a-z-]+):'
    name: kafka_connect_$1_task_$4
    labels: {connector: $2, task: $3}
  - pattern: 'debezium\.(\w+)<type=connector-metrics, context=(\w+), server=([^,>]+)><>(\w+):'
    name: debezium_$4
    labels: {plugin: $1, context: $2, server: $3}
