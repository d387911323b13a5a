# Rules that name the beans as the usual ones do. Those of Strimzi's example come first, and then those of
# debezium-examples, which leave the properties that they do not expect in the last label.
---
  - pattern: 'kafka.connect<type=(.+)-metrics, connector=(.+), task=(.+)><>(.+-total)'
    name: kafka_connect_$1_$4
    labels: {connector: $2, task: $3}
    type: COUNTER
  - pattern: 'kafka.connect<type=(.+)-metrics, connector=(.+), task=(.+)><>(.+-count|.+-max|.+-avg)'
    name: kafka_connect_$1_$4
    labels: {connector: $2, task: $3}
    type: GAUGE
---
  - pattern: 'debezium.([^:]+)<type=connector-metrics, context=([^,]+), server=([^>]+)>([^:]+)'
    name: debezium_metrics_$4
    labels: {plugin: $1, context: $2, name: $3}
