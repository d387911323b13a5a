# mod.rs describes the keys. Each program's file says how it starts, and what its two ends take.

- name: skip
  program: subscription
  acts:
    - story: A conflict is mended by deleting the row that is in the way.
      steps:
        - destination: INSERT INTO orders VALUES (101, 0)
        - source: INSERT INTO orders SELECT generate_series(101, 200), 1
        - await_trouble
        - destination: DELETE FROM orders WHERE id = 101
      rows: [200, 200]
    - story: A conflict is ended with `ALTER SUBSCRIPTION … SKIP`.
      steps:
        - destination: INSERT INTO orders VALUES (201, 0)
        - source: INSERT INTO orders SELECT generate_series(201, 5200), 1
        - await_trouble
        - destination: ALTER SUBSCRIPTION shop SKIP (lsn = '{failed}')
      sign: transaction_skipped
      rows: [5200, 200]
      took: 52

- name: skip_while_disabled
  program: subscription_18
  acts:
    - story: A subscription has disabled itself on an error. It is told to skip, and enabled at once.
      before:
        - destination: ALTER SUBSCRIPTION shop SET (disable_on_error)
      steps:
        - destination: INSERT INTO orders VALUES (101, 0)
        - source: INSERT INTO orders SELECT generate_series(101, 5100), 1
        - await_trouble
        - destination: ALTER SUBSCRIPTION shop SKIP (lsn = '{failed}'); ALTER SUBSCRIPTION shop ENABLE
      sign: transaction_skipped
      rows: [5100, 100]
      took: 38
    - story: Rows are deleted on the subscriber, and then updated on the publisher.
      steps:
        - destination: DELETE FROM orders WHERE id <= 40
        - source: UPDATE orders SET total = 2 WHERE id <= 100
      sign: rows_missing
      rows: [5100, 60]
      took: 30

- name: advance
  program: subscription
  acts:
    - story: A subscription is disabled, and later catches up.
      steps:
        - destination: ALTER SUBSCRIPTION shop DISABLE
        - source: INSERT INTO orders SELECT generate_series(101, 5100), 1
        - last: 20s
        - destination: ALTER SUBSCRIPTION shop ENABLE
      rows: [5100, 5100]
    - story: Its slot is advanced while it is disabled.
      steps:
        - destination: ALTER SUBSCRIPTION shop DISABLE
        - last: 5s
        - source: INSERT INTO orders SELECT generate_series(5101, 10100), 1
        - last: 5s
        - source: SELECT pg_replication_slot_advance('shop', pg_current_wal_lsn())
        - destination: ALTER SUBSCRIPTION shop ENABLE
      sign: slot_advanced
      rows: [10100, 5100]
      took: 36

- name: new_slot
  program: subscription
  acts:
    - story: A slot is dropped, and later made anew.
      steps:
        - destination: ALTER SUBSCRIPTION shop DISABLE
        - last: 5s
        - source: SELECT pg_drop_replication_slot('shop')
        - source: INSERT INTO orders SELECT generate_series(101, 5100), 1
        - last: 10s
        - source: SELECT pg_create_logical_replication_slot('shop', 'pgoutput')
        - destination: ALTER SUBSCRIPTION shop ENABLE
      sign: slot_recreated
      rows: [5100, 100]
      took: 76
    - story: A slot falls further behind than `max_slot_wal_keep_size` allows.
      steps:
        - destination: ALTER SUBSCRIPTION shop DISABLE
        - source: ALTER SYSTEM SET max_slot_wal_keep_size = 0
        - source: SELECT pg_reload_conf()
        - source: INSERT INTO orders SELECT generate_series(5101, 10100), 1; SELECT pg_switch_wal()
        - source: UPDATE orders SET total = 2; SELECT pg_switch_wal()
        - source: CHECKPOINT
      sign: slot_lost
      rows: [10100, 100]
      took: 20

- name: unpublished
  program: subscription
  acts:
    - story: A table leaves its publication.
      steps:
        - source: ALTER PUBLICATION shop DROP TABLE orders
        - source: INSERT INTO orders SELECT generate_series(101, 5100), 1
      sign: table_unpublished
      rows: [5100, 100]
      took: 90
      repair:
        - destination: ALTER SUBSCRIPTION shop REFRESH PUBLICATION

- name: unsubscribed
  program: subscription
  acts:
    - story: A table is published, and the subscription is not refreshed.
      steps:
        - source: ALTER PUBLICATION shop ADD TABLE refunds
        - source: INSERT INTO refunds SELECT generate_series(1, 5000)
      sign: table_unsubscribed
      rows: [5100, 100]
      took: 90
      repair:
        - destination: ALTER SUBSCRIPTION shop REFRESH PUBLICATION
        - await_rows: [5100, 5100]

- name: uncopied
  program: subscription
  acts:
    - story: A table is published, and much later added with `copy_data = false`.
      steps:
        - source: ALTER PUBLICATION shop ADD TABLE refunds
        - source: INSERT INTO refunds SELECT generate_series(1, 5000)
        - last: 100s
        - destination: ALTER SUBSCRIPTION shop REFRESH PUBLICATION WITH (copy_data = false)
        - last: 45s
      sign: table_uncopied
      rows: [5100, 100]

- name: fresh_copy
  program: subscription_18
  acts:
    - story: A subscription is dropped, and created again with a fresh copy.
      steps:
        - destination: DROP SUBSCRIPTION shop
        - source: INSERT INTO orders SELECT generate_series(101, 5100), 1
        - last: 12s
        - destination: TRUNCATE orders
        - destination: CREATE SUBSCRIPTION shop CONNECTION '{publisher}' PUBLICATION shop
        - last: 20s
      rows: [5100, 5100]
    - story: While it is disabled, a large insert is rolled back, and an unlogged table becomes logged.
      before:
        - source: CREATE UNLOGGED TABLE stage AS SELECT generate_series(1, 30000) AS id
      steps:
        - destination: ALTER SUBSCRIPTION shop DISABLE
        - source: BEGIN; INSERT INTO orders SELECT generate_series(10001, 30000), 1; ROLLBACK
        - source: ANALYZE orders; ALTER TABLE stage SET LOGGED
        - last: 20s
        - destination: ALTER SUBSCRIPTION shop ENABLE
      rows: [5100, 5100]

- name: partitions
  program: subscription_18
  acts:
    - story: A partition that has just been written to is detached at both ends.
      before:
        - source: &partitioned >-
            CREATE TABLE visits (id int PRIMARY KEY) PARTITION BY RANGE (id);
            CREATE TABLE early_visits PARTITION OF visits FOR VALUES FROM (0) TO (1000)
        - destination: *partitioned
        - source: ALTER PUBLICATION shop ADD TABLE visits
        - destination: ALTER SUBSCRIPTION shop REFRESH PUBLICATION
      steps:
        - source: INSERT INTO visits SELECT generate_series(1, 500)
        - source: ALTER TABLE visits DETACH PARTITION early_visits
        - last: 2s
        - destination: ALTER TABLE visits DETACH PARTITION early_visits
        - last: 60s
      rows: [100, 100]

- name: publication
  program: subscription_18
  acts:
    - story: A table is published, and the subscription is refreshed soon after.
      steps:
        - source: ALTER PUBLICATION shop ADD TABLE refunds
        - source: INSERT INTO refunds SELECT generate_series(1, 100)
        - last: 20s
        - destination: ALTER SUBSCRIPTION shop REFRESH PUBLICATION
      rows: [200, 200]
    - story: The publication is dropped.
      steps:
        - source: DROP PUBLICATION shop
        - source: INSERT INTO orders SELECT generate_series(101, 5100), 1
      sign: publication_missing
      rows: [5200, 200]
      took: 88

- name: mysql
  program: {replica: mysql}
  acts:
    - &mended_replica
      story: A conflict is mended by deleting the row that is in the way.
      steps:
        - destination: SET sql_log_bin = 0; INSERT INTO orders VALUES (101, 0)
        - source: INSERT INTO orders SELECT id + 100, 1 FROM orders
        - await_trouble
        - destination: SET sql_log_bin = 0; DELETE FROM orders WHERE id = 101; START REPLICA
      rows: [200, 200]
    - story: A conflict is ended with an empty transaction in place of the one that failed.
      steps:
        - destination: SET sql_log_bin = 0; INSERT INTO orders VALUES (201, 0)
        - source: INSERT INTO orders SELECT id + 200, 1 FROM orders
        - await_trouble
        - destination: SET GTID_NEXT = '{failed}'; BEGIN; COMMIT; SET GTID_NEXT = AUTOMATIC; START REPLICA
      sign: transaction_skipped
      rows: [400, 200]
      took: 26
    - &own_write
      story: Rows are deleted on the replica.
      steps:
        - destination: DELETE FROM orders WHERE id <= 50
      sign: own_transactions
      rows: [400, 150]
      took: 26

- name: mariadb
  program: {replica: mariadb}
  acts:
    - *mended_replica
    - story: A conflict is ended with `sql_slave_skip_counter`.
      steps:
        - destination: SET sql_log_bin = 0; INSERT INTO orders VALUES (201, 0)
        - source: INSERT INTO orders SELECT id + 200, 1 FROM orders
        - await_trouble
        - destination: STOP REPLICA; SET GLOBAL sql_slave_skip_counter = 1; START REPLICA
      sign: transaction_skipped
      rows: [400, 200]
      took: 20
    - *own_write

- name: reset
  program: group
  acts:
    - story: A consumer that commits no epochs leaves, and later catches up.
      before:
        - destination: consume {name} {name} classic
      steps:
        - destination: leave
        - source: write {name} 0 100
        - last: 20s
        - destination: consume {name} {name} classic
      rows: [200, 200]
    - story: Its offsets are reset to the end while it is away.
      steps:
        - destination: leave
        - source: write {name} 0 5000
        - last: 20s
        - destination: set {name} {name} 0 5200
        - last: 20s
        - destination: consume {name} {name} classic
      sign: offsets_reset
      rows: [5200, 200]
      took: 8

- name: retention
  program: group
  acts:
    - story: A consumer's offsets are reset to the end, and it is started at once.
      before:
        - destination: consume {name} {name} consumer
      steps:
        - destination: leave
        - source: write {name} 0 5000
        - last: 20s
        - destination: set {name} {name} 0 5100; consume {name} {name} consumer
      sign: offsets_reset
      rows: [5100, 100]
      took: 34
    - story: Retention deletes records while it is away.
      steps:
        - destination: leave
        - source: write {name} 0 5000
        - last: 20s
        - source: configure {name} retention.ms 1
        - await_trouble
        - destination: consume {name} {name} consumer
      sign: records_lost
      rows: [10100, 100]
      took: 20

- name: skipping_sink
  program: {sink: jolokia}
  acts:
    - story: A sink skips records that it cannot read.
      before:
        - destination: "{}"
      steps: &unreadable_records
        - source: value {; write {name} 0 50; value 1; write {name} 0 100
      sign: records_skipped
      rows: [250, 200]
      took: 24

- name: dead_letters
  program: {sink: exporter}
  acts:
    - story: A sink sends such records to its dead letter queue.
      before:
        - destination: >-
            {"errors.deadletterqueue.topic.name": "letters", "errors.deadletterqueue.topic.replication.factor": 1}
      steps: *unreadable_records
      sign: records_skipped
      rows: [250, 200]
      took: 28

- name: airbyte
  program: airbyte
  acts:
    - story: The destination drops every tenth user, and states its own count.
      before: [source: "620", destination: "{}"]
      steps: [source: "620", destination: '{"drop_every": 10}']
      sign: count_mismatch
      rows: [1240, 1178]
      took: 20

- name: dlt
  program: dlt
  acts:
    - story: The destination refuses a load job, and the run completes.
      before: [source: "100", destination: up]
      steps: [source: "50", destination: refuses]
      sign: load_failed
      rows: [150, 100]
      took: 28
