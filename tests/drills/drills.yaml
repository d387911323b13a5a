# The drills. drill.rs defines the keys, and docs/development/drills.md, whose table is generated from this file, says what is checked.

# Meltano. The drills that take longest come first, because jobs are started in this order.

- name: meltano_hung_wrap
  program: {meltano: wrap}
  story: The load hangs on a locked table.
  settings: &impatient {stall_after: 2m}
  fault: &hang
    - destination: BEGIN; LOCK TABLE orders
    - write: 100
    - start
    - await_blocked
  status: [stalled]
  lag: [measured]
  alerts: [{name: LaglinePipelineStalled, within: 4m, took: 160}]
  lift: &unlock
    - destination: COMMIT
  count: exact

- name: meltano_hung_exec
  program: {meltano: exec}
  story: The load hangs on a locked table.
  settings: *impatient
  fault: *hang
  status: [stalled]
  lag: [upper_bound]
  alerts: [{name: LaglinePipelineStalled, within: 4m, took: 156}]
  lift: *unlock
  count: exact

- name: meltano_timed_out_wrap
  program: {meltano: wrap}
  story: The load hangs, and a scheduler sends TERM.
  fault: &time_out
    - destination: BEGIN; LOCK TABLE orders
    - write: 100
    - start
    - await_blocked
    - signal: TERM
    - await_exit
  status: [failed]
  lag: [upper_bound]
  cause: {side: process, class: killed}
  alerts: [{name: LaglineSyncCancelled, within: 4m, took: 63}]
  lift: &unlock_and_rerun
    - destination: COMMIT
    - start
  count: acknowledged

- name: meltano_timed_out_exec
  program: {meltano: exec}
  story: The load hangs, and a scheduler sends TERM.
  fault: *time_out
  status: [failed]
  lag: [upper_bound]
  cause: {side: process, class: killed}
  alerts: [{name: LaglineSyncCancelled, within: 4m, took: 65}]
  lift: *unlock_and_rerun
  count: acknowledged

- name: meltano_failed_wrap
  program: {meltano: wrap}
  story: The destination refuses a row midway.
  fault: &refuse
    - destination: ALTER TABLE orders ADD CONSTRAINT small CHECK (id < 70)
    - write: 100
    - start
    - await_exit
  status: [failed]
  lag: [upper_bound]
  cause: {side: storage, class: rejected}
  alerts: [{name: LaglineSyncFailed, within: 4m, took: 64}]
  lift: &accept_and_rerun
    - destination: ALTER TABLE orders DROP CONSTRAINT small
    - start
  count: acknowledged

- name: meltano_failed_log
  program: {meltano: log}
  story: The destination refuses a row midway.
  fault: *refuse
  status: [failed]
  lag: [upper_bound]
  cause: {side: storage, class: rejected}
  alerts: [{name: LaglineSyncFailed, within: 4m, took: 68}]
  lift: *accept_and_rerun
  count: acknowledged

- name: meltano_later_step_exec
  program: {meltano: exec}
  story: The load finishes, and the next step fails.
  fault:
    - destination: ALTER VIEW report RENAME TO gone
    - write: 100
    - start
    - await_exit
  status: [failed]
  lag: [upper_bound]
  cause: {side: process, class: crashed}
  alerts: [{name: LaglineSyncFailed, within: 4m, took: 66}]
  lift:
    - destination: ALTER VIEW gone RENAME TO report
    - start
  count: exact

- name: meltano_healthy_wrap
  program: {meltano: wrap}
  story: None. Each run loads new rows.
  status: [finished]
  count: exact

- name: meltano_idle_log
  program: {meltano: log}
  story: None. Runs find nothing new.
  writes: nothing
  status: [finished]
  count: exact

# The consumer of docs/systems/consumer.md.

- name: native_frozen
  program: native
  story: The process is frozen.
  fault: &freeze [signal: STOP]
  status: [silent]
  lag: [upper_bound]
  alerts: [{name: LaglinePipelineStalled, within: 4m, took: 195}]
  lift: &thaw [signal: CONT]
  count: exact

- name: native_killed
  program: native
  story: The process is killed between batches.
  fault: &kill [signal: KILL, await_exit]
  status: [silent]
  lag: [upper_bound]
  alerts: [{name: LaglinePipelineStalled, within: 4m, took: 192}]
  lift: [start]
  count: exact

- name: native_killed_writing
  program: native
  story: The process is killed during a write.
  fault:
    - destination: BEGIN IMMEDIATE
    - await_lag: 3s
    - signal: KILL
    - await_exit
    - destination: COMMIT
  status: [stalled]
  lag: [measured]
  alerts: [{name: LaglinePipelineStalled, within: 4m, took: 99}]
  lift: [start]
  count: exact

- name: native_refused
  program: native
  story: The destination refuses every row.
  settings: &objective {lag_objective: 30s}
  fault:
    - destination: CREATE TRIGGER refuse BEFORE INSERT ON orders BEGIN SELECT raise(ABORT, 'violates a rule'); END
  status: [stalled]
  lag: [measured]
  cause: {side: storage, class: rejected}
  alerts: [{name: LaglinePipelineStalled, within: 4m, took: 107}, {name: LaglineLagOverObjective, within: 2m, took: 77}]
  lift:
    - destination: DROP TRIGGER refuse
  count: exact

- name: native_source_changed
  program: native
  story: A column of the source is renamed.
  settings: *objective
  fault:
    - source: ALTER TABLE orders RENAME written_at TO placed_at
  status: [stalled]
  lag: [upper_bound]
  cause: {side: source, class: missing}
  alerts: [{name: LaglinePipelineStalled, within: 4m, took: 106}, {name: LaglineLagOverObjective, within: 2m, took: 75}]
  lift:
    - source: ALTER TABLE orders RENAME placed_at TO written_at
  count: exact

- name: native_healthy
  program: native
  story: None.
  settings: *objective
  status: [ok]
  count: exact

- name: native_idle
  program: native
  story: None. Nothing is written.
  settings: *objective
  writes: nothing
  status: [idle]
  count: exact

# PostgreSQL's own subscriber, watched through its slot.

- name: subscriber_frozen
  program: subscriber
  story: The apply worker is frozen.
  fault: *freeze
  status: [stalled]
  lag: [interpolated]
  alerts: [{name: LaglinePipelineStalled, within: 4m, took: 73}]
  lift: *thaw

- name: subscriber_refused
  program: subscriber
  story: A row breaks a constraint, and the worker keeps restarting.
  fault:
    - destination: ALTER TABLE orders ADD CONSTRAINT never CHECK (false) NOT VALID
  status: [stalled]
  lag: [interpolated]
  cause: {side: process, class: crashed}
  alerts: [{name: LaglinePipelineStalled, within: 4m, took: 73}]
  lift:
    - destination: ALTER TABLE orders DROP CONSTRAINT never

- name: subscriber_healthy
  program: subscriber
  story: None.
  settings: *objective
  status: [ok, idle]

- name: subscriber_idle
  program: subscriber
  story: None. Nothing is written.
  settings: *objective
  writes: nothing
  status: [idle]

- name: subscription_refused
  program: subscription
  story: A row breaks a constraint, and the worker keeps restarting.
  fault:
    - destination: ALTER TABLE orders ADD CONSTRAINT never CHECK (false) NOT VALID
  status: [stalled]
  lag: [interpolated, lower_bound]
  cause: {side: storage, class: unknown}
  alerts: [{name: LaglinePipelineStalled, within: 4m, took: 75}]
  lift:
    - destination: ALTER TABLE orders DROP CONSTRAINT never

- name: subscription_locked
  program: subscription
  story: A table is locked.
  fault:
    - destination: BEGIN; LOCK TABLE orders
  status: [stalled]
  lag: [interpolated, lower_bound]
  cause: {side: storage, class: conflict}
  alerts: [{name: LaglinePipelineStalled, within: 4m, took: 75}]
  lift: *unlock

- name: subscription_idle
  program: subscription
  story: None. Nothing is written.
  settings: *objective
  writes: nothing
  status: [idle]

# A physical standby, watched from its primary.

- name: standby_paused
  program: standby
  story: Replay is paused.
  settings: *objective
  fault:
    - destination: SELECT pg_wal_replay_pause()
  status: [stalled]
  lag: [interpolated]
  cause: {side: storage, class: conflict}
  alerts: [{name: LaglinePipelineStalled, within: 4m, took: 75}, {name: LaglineLagOverObjective, within: 2m, took: 74}]
  lift:
    - destination: SELECT pg_wal_replay_resume()

- name: standby_healthy
  program: standby
  story: None.
  settings: *objective
  status: [ok]

- name: standby_idle
  program: standby
  story: None. Nothing is written.
  settings: *objective
  writes: nothing
  status: [idle]

# SlotConsumer.java, watched through its slot.

- name: pgjdbc_frozen
  program: {pgjdbc: all}
  story: The process is frozen.
  fault: *freeze
  status: [stalled]
  lag: [interpolated]
  alerts: [{name: LaglinePipelineStalled, within: 4m, took: 74}]
  # The server has dropped its connection by then.
  lift: [signal: KILL, await_exit, start]

- name: pgjdbc_killed
  program: {pgjdbc: own}
  story: The process is killed.
  fault: *kill
  status: [stalled]
  lag: [interpolated]
  cause: {side: process, class: crashed}
  alerts: [{name: LaglinePipelineStalled, within: 4m, took: 74}]
  lift: [start]

- name: pgjdbc_slow
  program: {pgjdbc: all}
  story: The destination takes rows more slowly than they are written.
  settings: *objective
  fault:
    - destination: >-
        CREATE FUNCTION delay() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(4); RETURN NEW; END';
        CREATE TRIGGER delay BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION delay()
  status: [falling_behind]
  lag: [interpolated]
  alerts: [{name: LaglineLagOverObjective, within: 2m, took: 85}]
  lift:
    - destination: DROP TRIGGER delay ON orders

- name: pgjdbc_healthy
  program: {pgjdbc: all}
  story: None.
  settings: *objective
  status: [ok]

- name: pgjdbc_idle
  program: {pgjdbc: all}
  story: None. Nothing is written.
  settings: *objective
  writes: nothing
  status: [idle]

- name: pgjdbc_idle_like_debezium
  program: {pgjdbc: own}
  story: None. Only other tables are written.
  settings: *objective
  writes: other_table
  status: [unknown]

# Debezium and a file sink on Kafka Connect. The slot, both connectors and the sink's group are one pipeline.

- name: debezium_frozen
  program: {debezium: jolokia}
  story: The worker is frozen.
  fault: *freeze
  status: [stalled]
  lag: [interpolated, lower_bound, upper_bound]
  alerts: [{name: LaglinePipelineStalled, within: 4m, took: 78}]
  lift: *thaw

- name: debezium_brokers_down
  program: {debezium: exporter}
  story: The broker is killed, and both connectors say `RUNNING`.
  fault: [kill_broker]
  status: [stalled]
  lag: [interpolated, lower_bound]
  cause: {side: storage, class: unreachable}
  alerts: [{name: LaglinePipelineStalled, within: 4m, took: 76}]
  lift: [launch_broker]

- name: debezium_failed
  program: {debezium: jolokia}
  story: Each record is too large for the producer.
  fault:
    - connect: 'PATCH debezium_failed/config {"producer.override.max.request.size": "100"}'
  status: [failed]
  lag: [interpolated, lower_bound, upper_bound]
  cause: {side: storage, class: rejected}
  alerts: [{name: LaglineConnectorFailed, within: 4m, took: 93}]
  lift:
    - connect: 'PATCH debezium_failed/config {"producer.override.max.request.size": "1000000"}'

- name: debezium_sink_paused
  program: {debezium: exporter}
  story: The sink is paused.
  fault:
    - connect: PUT sink/pause
  status: [silent, stalled]
  lag: [measured, interpolated]
  cause: {side: process, class: config}
  leg: sink
  alerts: [{name: LaglinePipelineStalled, within: 4m, took: 123}]
  lift:
    - connect: PUT sink/resume

- name: debezium_idle
  program: {debezium: jolokia}
  story: None. Only other tables are written, so the slot is never confirmed.
  settings: *objective
  writes: other_table
  status: [idle]

# The second wave. The drills on the shared worker come first, because they are prepared beside the others.

# Debezium on MySQL, as far as Kafka. The source's head is polled too.

- name: binlog_hung
  program: {connector: mysql}
  story: The link to the database is silent.
  fault: &silence [link: silent]
  status: [stalled]
  lag: [interpolated]
  off_by: 10
  # Debezium gives up its connection after one or two minutes.
  cause: {side: source, class: unreachable, or_none: true}
  alerts: [{name: LaglinePipelineStalled, within: 3m, took: 86}]
  lift: &mend [link: up]

- name: binlog_cut_off
  program: {connector: mysql}
  story: The link to the database is cut.
  fault: &cut [link: cut]
  status: [stalled]
  lag: [interpolated]
  off_by: 7
  cause: {side: source, class: unreachable}
  alerts: [{name: LaglinePipelineStalled, within: 3m, took: 100}]
  lift: *mend

- name: binlog_healthy
  program: {connector: mysql}
  story: None.
  settings: *objective
  status: [ok]

- name: binlog_unwatched
  program: {connector: mysql}
  story: None. Only other tables are written.
  settings: *objective
  writes: other_table
  status: [idle]

- name: binlog_idle
  program: {connector: mysql}
  story: None. Nothing is written.
  settings: *objective
  writes: nothing
  status: [idle]

# Debezium on MongoDB, as far as Kafka. Only the worker is polled.

- name: mongodb_hung
  program: {connector: mongodb}
  story: The link to the database is silent.
  fault: *silence
  status: [silent]
  lag: [upper_bound]
  off_by: 15
  alerts: [{name: LaglinePipelineStalled, within: 3m, took: 159}]
  lift: *mend

- name: mongodb_cut_off
  program: {connector: mongodb}
  story: The link to the database is cut, and the task fails after one retry.
  fault: *cut
  status: [failed]
  lag: [upper_bound]
  off_by: 15
  cause: {side: source, class: timeout}
  alerts: [{name: LaglineConnectorFailed, within: 3m, took: 160}]
  lift:
    - link: up
    - connect: POST mongodb_cut_off/restart?includeTasks=true

- name: mongodb_healthy
  program: {connector: mongodb}
  story: None.
  settings: *objective
  status: [ok]

- name: mongodb_idle
  program: {connector: mongodb}
  story: None. Only other databases are written.
  settings: *objective
  writes: nothing
  status: [idle]

# From PostgreSQL to PostgreSQL. The slot, both connectors and the sink's group are one pipeline.

- name: jdbc_locked
  program: jdbc_sink
  story: The sink's table is locked.
  fault:
    - destination: BEGIN; LOCK TABLE orders
    - await_blocked
  status: [stalled]
  lag: [measured, interpolated]
  off_by: 11
  cause: {side: storage, class: timeout}
  leg: sink
  alerts: [{name: LaglinePipelineStalled, within: 3m, took: 156}]
  lift: *unlock

- name: jdbc_cut_off
  program: jdbc_sink
  story: The link to the sink's database is cut.
  fault: *cut
  status: [failed]
  lag: [measured, interpolated]
  off_by: 11
  cause: {side: storage, class: unreachable}
  leg: sink
  alerts: [{name: LaglineConnectorFailed, within: 3m, took: 86}]
  lift:
    - link: up
    - connect: POST jdbc_cut_off_sink/restart?includeTasks=true

- name: jdbc_healthy
  program: jdbc_sink
  story: None.
  settings: *objective
  status: [ok]

# A replica of MySQL. Each drill has a server of its own, and all but the switchover follow one source.

- name: mysql_silent
  program: {replica: mysql}
  story: The link to the source is silent.
  fault: *silence
  status: [stalled]
  lag: [interpolated]
  off_by: 2
  cause: {side: source, class: unreachable}
  alerts: [{name: LaglinePipelineStalled, within: 3m, took: 131}]
  lift: *mend

- name: mysql_blocked
  program: {replica: mysql}
  story: The applier waits for a locked table.
  fault: &lock_replica
    - destination: LOCK TABLES orders READ
  status: [stalled]
  lag: [interpolated]
  off_by: 2
  cause: {side: storage, class: conflict, code: applier_blocked}
  alerts: [{name: LaglinePipelineStalled, within: 3m, took: 85}]
  lift: &unlock_replica
    - destination: UNLOCK TABLES

- name: mysql_failed
  program: {replica: mysql}
  story: The applier fails on a duplicate key.
  fault: &duplicate
    - destination: SET sql_log_bin = 0; ALTER TABLE visits ADD PRIMARY KEY (id); INSERT INTO visits VALUES (1)
    - source: INSERT INTO visits VALUES (1)
  status: [failed]
  lag: [interpolated]
  off_by: 3
  cause: {side: storage, class: rejected, code: '1062'}
  alerts: [{name: LaglineReplicaFailed, within: 3m, took: 85}]
  lift: &remove_duplicate
    - destination: DELETE FROM visits; START REPLICA

- name: mysql_healthy
  program: {replica: mysql}
  story: None.
  settings: *objective
  status: [ok]

- name: mysql_delayed
  program: {replica: mysql}
  story: None. The replica is told to stay 90 seconds behind.
  planned:
    - destination: STOP REPLICA; CHANGE REPLICATION SOURCE TO SOURCE_DELAY = 90; START REPLICA
  delay: 90
  status: [ok]
  lift:
    - destination: STOP REPLICA; CHANGE REPLICATION SOURCE TO SOURCE_DELAY = 0; START REPLICA

- name: mysql_switchover
  program: {replica: mysql}
  story: None. The replica is promoted, and its source follows it.
  settings: *objective
  planned: [switch_over]
  status: [ok]

# A replica of MariaDB. Each drill has a server of its own, and all but the switchover follow one source.

- name: mariadb_silent
  program: {replica: mariadb}
  story: The link to the source is silent.
  fault: *silence
  status: [stalled]
  lag: [interpolated]
  off_by: 1
  cause: {side: source, class: unreachable}
  alerts: [{name: LaglinePipelineStalled, within: 3m, took: 129}]
  lift: *mend

- name: mariadb_blocked
  program: {replica: mariadb}
  story: The applier waits for a locked table.
  fault: *lock_replica
  status: [stalled]
  lag: [interpolated]
  off_by: 2
  cause: {side: storage, class: conflict, code: applier_blocked}
  alerts: [{name: LaglinePipelineStalled, within: 3m, took: 83}]
  lift: *unlock_replica

- name: mariadb_failed
  program: {replica: mariadb}
  story: The applier fails on a duplicate key.
  fault: *duplicate
  status: [failed]
  lag: [interpolated]
  off_by: 2
  cause: {side: storage, class: rejected, code: '1062'}
  alerts: [{name: LaglineReplicaFailed, within: 3m, took: 85}]
  lift: *remove_duplicate

- name: mariadb_healthy
  program: {replica: mariadb}
  story: None.
  settings: *objective
  status: [ok]

- name: mariadb_delayed
  program: {replica: mariadb}
  story: None. The replica is told to stay 90 seconds behind.
  planned:
    - destination: STOP REPLICA; CHANGE MASTER TO MASTER_DELAY = 90; START REPLICA
  delay: 90
  status: [ok]
  lift:
    - destination: STOP REPLICA; CHANGE MASTER TO MASTER_DELAY = 0; START REPLICA

- name: mariadb_switchover
  program: {replica: mariadb}
  story: None. The replica is promoted, and its source follows it.
  settings: *objective
  planned: [switch_over]
  status: [ok]
