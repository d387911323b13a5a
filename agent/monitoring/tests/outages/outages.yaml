# Each outage has its series, with a sample every 30 seconds, and then the alerts that fire from each moment on, and
# every notification. Names go without `lagline_` and `Lagline`. The agent `a` is scraped throughout, unless it says not.

- name: the stall comes first, and pages until the lag has caught up
  series:
    pipeline_status{instance="a", pipeline="p", status="stalled"}: 1x7 0x30
    pipeline_status{instance="a", pipeline="p", status="ok"}: 0x7 1x30
    lag_seconds{instance="a", pipeline="p"}: 9x2 900x11 1x30
    lag_objective_seconds{instance="a", pipeline="p"}: 60x40
  firing:
    30s: [PipelineStalled pipeline=p]
    2m30s: [PipelineStalled pipeline=p, LagOverObjective pipeline=p follow_up=true]
    9m30s: []
  notified:
    - page: [PipelineStalled pipeline=p]

- name: the lag comes first
  series:
    pipeline_status{instance="a", pipeline="p", status="stalled"}: 0x5 1x3 0x30
    pipeline_status{instance="a", pipeline="p", status="ok"}: 1x5 0x3 1x30
    lag_seconds{instance="a", pipeline="p"}: 900x9 1x30
    lag_objective_seconds{instance="a", pipeline="p"}: 60x40
  firing:
    1m: [LagOverObjective pipeline=p]
    3m30s: [LagOverObjective pipeline=p, PipelineStalled pipeline=p follow_up=true]
    6m15s: [LagOverObjective pipeline=p]
    7m: []
  notified:
    - page: [LagOverObjective pipeline=p]

- name: a missing grant pages sooner than a refused login
  series:
    pipeline_unobserved{instance="a", pipeline="p"}: 1x9
    pipeline_context_info{instance="a", pipeline="p", error_code="missing_privilege"}: 1x9
    pipeline_unobserved{instance="a", pipeline="q"}: 1x9
    pipeline_context_info{instance="a", pipeline="q", error_code="28P01"}: 1x9
  firing:
    45s: [PipelineUnobserved pipeline=p]
    1m30s: [PipelineUnobserved pipeline=p, PipelineUnobserved pipeline=q]
  notified:
    - page: [PipelineUnobserved pipeline=p]
    - page: [PipelineUnobserved pipeline=q]

- name: two alerts are due at once
  series:
    connector_failed{instance="a", pipeline="p", connector="c"}: 1x9
    lag_seconds{instance="a", pipeline="p"}: 900x9
    lag_objective_seconds{instance="a", pipeline="p"}: 60x9
  firing:
    1m: [ConnectorFailed pipeline=p connector=c, LagOverObjective pipeline=p follow_up=true]
  notified:
    - page: [ConnectorFailed pipeline=p connector=c]

- name: four flaps are one incident, and a stall minutes later is another
  series:
    pipeline_status{instance="a", pipeline="p", status="stalled"}: 1 1 1 0 0 1 1 0 1 1 0 0 1 1 0x5 1x9
    pipeline_status{instance="a", pipeline="p", status="ok"}: 0x2 1 1 0 0 1 0 0 1 1 0 0 1x5 0x9
  firing:
    30s: [PipelineStalled pipeline=p]
    8m15s: []
    10m30s: [PipelineStalled pipeline=p]
  notified:
    - page: [PipelineStalled pipeline=p]
    - page: [PipelineStalled pipeline=p]

- name: an incident goes on between two stalls
  series:
    pipeline_status{instance="a", pipeline="p", status="stalled"}: 1x3 0x7 1x3 0x9
    pipeline_status{instance="a", pipeline="p", status="catching_up"}: 0x3 1x7 0x13
    pipeline_status{instance="a", pipeline="p", status="ok"}: 0x15 1x9
    incident_start_timestamp_seconds{instance="a", pipeline="p"}: 0x15 stale
  firing:
    30s: [PipelineStalled pipeline=p]
    9m15s: []
  notified:
    - page: [PipelineStalled pipeline=p]

- name: a stall hides neither a loss, nor a loss to come, nor another pipeline
  series:
    pipeline_status{instance="a", pipeline="p", status="stalled"}: 1x30
    loss_since_timestamp_seconds{instance="a", pipeline="p", code="slot_advanced"}: _x4 0x30
    group_headroom_ratio{instance="a", pipeline="p", group="g"}: 1 1 0.1x30
    oplog_lost{instance="a", pipeline="p"}: 0x6 1x30
    pipeline_status{instance="a", workload_namespace="n", pipeline="p", status="stalled"}: 0x8 1x30
  firing:
    30s: [&stall PipelineStalled pipeline=p]
    2m: [*stall, &sign LossSuspected pipeline=p code=slot_advanced]
    3m: [*stall, *sign, &headroom RetentionHeadroomLow pipeline=p group=g]
    4m: [*stall, *sign, *headroom, &oplog OplogLost pipeline=p]
    5m: [*stall, *sign, *headroom, *oplog, &namesake PipelineStalled workload_namespace=n pipeline=p]
  notified:
    - page: [*stall]
    - page: [*sign]
    - page: [*headroom]
    - page: [*oplog]
    - page: [*namesake]

- name: a slot is lost, dropped and made again
  series:
    slot_status{instance="a", pipeline="p", slot="s", state="lost"}: 1x5 0x30
    slot_status{instance="a", pipeline="p", slot="s", state="missing"}: 0x5 1x1 0x30
    loss_since_timestamp_seconds{instance="a", pipeline="p", code="slot_lost"}: 0x5 stale
    lag_seconds{instance="a", pipeline="p"}: 900x7 1x30
    lag_objective_seconds{instance="a", pipeline="p"}: 60x40
  firing:
    0s: [&lost SlotLost pipeline=p slot=s, LossSuspected pipeline=p code=slot_lost]
    1m: [*lost, LossSuspected pipeline=p code=slot_lost, LagOverObjective pipeline=p follow_up=true]
    3m: [*lost, LagOverObjective pipeline=p follow_up=true]
    6m: []
  notified:
    - page: [*lost]

- name: Kafka deletes records, that is acknowledged, and then the agent restarts
  series:
    group_last_loss_timestamp_seconds{job="j", instance="a", pipeline="p", group="g"}: 0x7 stale _ 0x9
    loss_since_timestamp_seconds{job="j", instance="a", pipeline="p", code="records_lost"}: 0x3 stale
    ready{job="j", instance="a"}: 1x7 0 0 1x9
  firing:
    0s: [LossSuspected pipeline=p code=records_lost, RecordsLost pipeline=p group=g]
    2m: []
    5m: []
  notified:
    - page: [LossSuspected pipeline=p code=records_lost]

- name: an outage explains a stale stream, which pages only if it stays stale
  series:
    pipeline_status{instance="a", pipeline="p", status="stalled"}: 1x7 0x30
    pipeline_status{instance="a", pipeline="p", status="ok"}: 0x7 1x30
    stream_stale_after_seconds{instance="a", pipeline="p", stream="s"}: 100x40
    stream_refreshed_timestamp_seconds{instance="a", pipeline="p", stream="s"}: "0x40"
  firing:
    30s: [PipelineStalled pipeline=p]
    2m45s: [PipelineStalled pipeline=p, StreamStale pipeline=p stream=s]
    5m15s: []
    10m15s: [StreamStale pipeline=p stream=s]
  notified:
    - page: [PipelineStalled pipeline=p]
    - page: [StreamStale pipeline=p stream=s]

- name: a failed run only warns
  series:
    last_run_outcome{instance="a", pipeline="p", outcome="failed"}: 1x9
    last_run_end_timestamp_seconds{instance="a", pipeline="p"}: "0x9"
  firing:
    1m: [SyncFailed pipeline=p]
  notified:
    - warning: [SyncFailed pipeline=p]

- name: a server with two pipelines goes away
  series:
    input_up{job="j", instance="a", input="postgres:db:5432"}: 0x11 1x9
    pipeline_input_up{instance="a", pipeline="p", input="postgres:db:5432"}: 0x11 1x9
    pipeline_input_up{instance="a", pipeline="q", input="postgres:db:5432"}: 0x11 1x9
    pipeline_status{instance="a", pipeline="p", status="stalled"}: 0 0 1x9 0x9
    pipeline_status{instance="a", pipeline="p", status="ok"}: 1 1 0x9 1x9
    pipeline_status{instance="a", pipeline="q", status="stalled"}: 0 0 1x9 0x9
    pipeline_status{instance="a", pipeline="q", status="ok"}: 1 1 0x9 1x9
  firing:
    1m30s: &both [PipelineStalled pipeline=p input=postgres:db:5432, PipelineStalled pipeline=q input=postgres:db:5432]
    5m:
      - PipelineStalled pipeline=p input=postgres:db:5432
      - PipelineStalled pipeline=q input=postgres:db:5432
      - InputDown job=j instance=a input=postgres:db:5432
    6m: *both
    7m15s: []
  notified:
    - page: *both

- name: the agent that polls goes away
  series:
    up{job="j", instance="a"}: 1x19 0x15 1x9
    build_info{job="j", instance="a"}: 1x19 stale _x15 1x9
    ready{job="j", instance="a"}: 1x19 stale _x15 1x9
    input_up{job="j", instance="a", input="kafka:b:9092"}: 1x19 stale _x15 1x9
    pipeline_status{job="j", instance="a", pipeline="p", status="ok"}: 1x19 stale _x15 1x9
    expected_since_timestamp_seconds{job="j", instance="a", pipeline="p"}: 0x19 stale _x15 0x9
    stream_stale_after_seconds{job="j", instance="a", pipeline="p", stream="s"}: 100x19 stale _x15 100x9
    stream_refreshed_timestamp_seconds{job="j", instance="a", pipeline="p", stream="s"}: 0+30x19 stale _x15 1080+30x9
  firing:
    11m45s: [&unseen PipelineUnobserved pipeline=p instance=a]
    12m: [*unseen, &polling PollingStopped job=j instance=a]
    15m: [*unseen, *polling, AgentDown job=j instance=a]
    18m: []
  notified:
    - page: [*polling]

- name: a node with two pipelines goes away
  series:
    up{job="j", instance="n"}: 1 1 0x30
    build_info{job="j", instance="n"}: 1 1 stale
    pipeline_status{job="j", instance="n", pipeline="p", status="ok"}: 1 1 stale
    pipeline_status{job="j", instance="n", pipeline="q", status="ok"}: 1 1 stale
    expected_since_timestamp_seconds{job="j", instance="a", pipeline="p"}: "0x30"
    expected_since_timestamp_seconds{job="j", instance="a", pipeline="q"}: "0x30"
  firing:
    2m45s: &unseen_two [PipelineUnobserved pipeline=p instance=n, PipelineUnobserved pipeline=q instance=n]
    6m: [PipelineUnobserved pipeline=p instance=n, PipelineUnobserved pipeline=q instance=n, AgentDown job=j instance=n]
  notified:
    - page: *unseen_two

- name: the agent hangs
  series:
    hung{job="j", instance="a"}: 0 0 1x30
    ready{job="j", instance="a"}: 1 1 0x30
    input_up{job="j", instance="a", input="kafka:b:9092"}: 1 1 stale
  firing:
    2m: [&hung AgentHung job=j instance=a]
    3m: [*hung, PollingStopped job=j instance=a]
    11m: [*hung, PollingStopped job=j instance=a, AgentNotReady job=j instance=a]
  notified:
    - page: [*hung]

- name: a mute outlasts a restart of its agent, and ends in trouble
  series:
    muted{job="j", instance="a", pipeline="p"}: 1x3 stale _x5 1x3 0x9
    muted_until_timestamp_seconds{job="j", instance="a", pipeline="p"}: 420x3 stale _x5 420x3 stale
    muted{job="j", instance="b", pipeline="p"}: "0x30"
    pipeline_status{job="j", instance="b", pipeline="p", status="stalled"}: 1x30
    lag_seconds{job="j", instance="b", pipeline="p"}: 900x30
    lag_objective_seconds{job="j", instance="b", pipeline="p"}: 60x30
    input_up{job="j", instance="b", input="db"}: "0x30"
    pipeline_input_up{job="j", instance="b", pipeline="p", input="db"}: "0x30"
  firing:
    7m: [&cut PipelineStalled pipeline=p input=db, LagOverObjective pipeline=p follow_up=true]
    12m: [*cut, LagOverObjective pipeline=p follow_up=true, InputDown job=j instance=b input=db]
  notified:
    - page: [*cut]

- name: a mute ends while its agent is away, and another just after the recovery
  series:
    muted{instance="gone", pipeline="p"}: 1 stale
    muted_until_timestamp_seconds{instance="gone", pipeline="p"}: 360 stale
    pipeline_status{instance="a", pipeline="p", status="stalled"}: 1x30
    muted{instance="a", pipeline="mended"}: 1x5 0x30
    muted_until_timestamp_seconds{instance="a", pipeline="mended"}: 180x5 stale
    pipeline_status{instance="a", pipeline="mended", status="stalled"}: 1x4 0x30
    pipeline_status{instance="a", pipeline="mended", status="ok"}: 0x4 1x30
  firing:
    6m: [PipelineStalled pipeline=p]
  notified:
    - page: [PipelineStalled pipeline=p]

- name: a mute stops a loss's alert, and an unmute brings it back at once, though one agent missed that
  series:
    muted{instance="a", pipeline="p"}: 0 0 1x3 0x9
    muted_until_timestamp_seconds{instance="a", pipeline="p"}: _ _ 9000x3 stale
    muted{instance="gone", pipeline="p"}: 0 0 1 stale
    muted_until_timestamp_seconds{instance="gone", pipeline="p"}: _ _ 9000 stale
    rows_differing{instance="a", pipeline="p", stream="t", kind="missing"}: 3x30
  firing:
    0s: [RowsDiffer pipeline=p]
    1m: []
    3m: [RowsDiffer pipeline=p]
  notified:
    - page: [RowsDiffer pipeline=p]
    - page: [RowsDiffer pipeline=p]

- name: a pipeline that is forgotten resolves, and stays so while its agent restarts, unless another agent has it
  series:
    ready{job="j", instance="a"}: 1x5 0x1 1x9
    forgotten_timestamp_seconds{job="j", instance="a", pipeline="p"}: _x4 120 120 stale _ 120x9
    pipeline_status{job="j", instance="a", pipeline="p", status="stalled"}: 1x3 stale
    last_run_outcome{job="j", instance="a", pipeline="p", outcome="failed"}: 1x3 stale
    last_run_end_timestamp_seconds{job="j", instance="a", pipeline="p"}: 0x3 stale
    expected_since_timestamp_seconds{job="j", instance="a", pipeline="p"}: 0x3 stale
    forgotten_timestamp_seconds{job="j", instance="a", pipeline="q"}: "0x30"
    pipeline_info{job="j", instance="b", pipeline="q"}: 1x30
    pipeline_status{job="j", instance="b", pipeline="q", status="stalled"}: 0x9 1x30
  firing:
    30s: [PipelineStalled pipeline=p]
    1m: [PipelineStalled pipeline=p, SyncFailed pipeline=p]
    2m: []
    5m30s: [PipelineStalled pipeline=q]
  notified:
    - page: [PipelineStalled pipeline=p]
    - page: [PipelineStalled pipeline=q]

- name: labels reach every alert, and stay while the agent that has them is away
  series:
    pipeline_labels{job="j", instance="a", node="n1", pipeline="p", team="data"}: 1x3 stale
    pipeline_labels{job="j", instance="b", node="n2", pipeline="p", team="data"}: 1x2 stale
    pipeline_part_labels{job="j", instance="a", pipeline="p", connector="c1", team="data"}: 1x3 stale
    pipeline_part_labels{job="j", instance="a", pipeline="p", connector="c2", team="data"}: 1x3 stale
    connector_failed{instance="c", pipeline="p", connector="c1"}: 1x30
    connector_failed{instance="c", pipeline="p", connector="c2"}: 1x30
    pipeline_status{instance="c", pipeline="p", status="stalled"}: 0x5 1x30
    loss_since_timestamp_seconds{instance="c", pipeline="p", code="reported"}: _x9 0x30
  firing:
    1m: [&c1 ConnectorFailed pipeline=p connector=c1 team=data, &c2 ConnectorFailed pipeline=p connector=c2 team=data]
    3m30s: [*c1, *c2, &follows PipelineStalled pipeline=p follow_up=true team=data]
    4m30s: [*c1, *c2, *follows, &reported LossSuspected pipeline=p code=reported team=data]
  notified:
    - page: [*c1, *c2]
    - page: [*reported]

- name: spikes of lag do not keep a finished outage firing
  series:
    pipeline_status{instance="a", pipeline="p", status="stalled"}: 1x3 0x11 1x9
    pipeline_status{instance="a", pipeline="p", status="ok"}: 0x3 1x11 0x9
    lag_seconds{instance="a", pipeline="p"}: 1 1 1 70 1 1 1 70 1 1 1 70 1 1 1 70 1x9
    lag_objective_seconds{instance="a", pipeline="p"}: 60x40
    incident_start_timestamp_seconds{instance="a", pipeline="p"}: 0x3 stale _ _ 210 210 210 stale
  firing:
    30s: [PipelineStalled pipeline=p]
    3m15s: []
    8m30s: [PipelineStalled pipeline=p]
  notified:
    - page: [PipelineStalled pipeline=p]
    - page: [PipelineStalled pipeline=p]

- name: spikes of lag within the incident that paged do
  series:
    pipeline_status{instance="a", pipeline="p", status="stalled"}: 1x3 0x7 1x3 0x9
    pipeline_status{instance="a", pipeline="p", status="ok"}: 0x3 1x7 0x3 1x9
    lag_seconds{instance="a", pipeline="p"}: 1x4 70 1 70 1 70 1x20
    lag_objective_seconds{instance="a", pipeline="p"}: 60x40
    incident_start_timestamp_seconds{instance="a", pipeline="p"}: 0x17 stale
  firing:
    30s: [PipelineStalled pipeline=p]
    9m15s: []
  notified:
    - page: [PipelineStalled pipeline=p]

- name: a slot is lost again during the new snapshot
  series:
    slot_status{instance="a", pipeline="p", slot="s", state="lost"}: 1x3 0x7 1x9
    loss_since_timestamp_seconds{instance="a", pipeline="p", code="slot_lost"}: 0x3 stale _x7 360x9
    lag_seconds{instance="a", pipeline="p"}: 900x30
    lag_objective_seconds{instance="a", pipeline="p"}: 60x30
  firing:
    0s: [*lost, LossSuspected pipeline=p code=slot_lost]
    1m: [*lost, LossSuspected pipeline=p code=slot_lost, &behind LagOverObjective pipeline=p follow_up=true]
    2m: [*lost, *behind]
    6m: [*lost, *behind, &again LossSuspected pipeline=p code=slot_lost follow_up=new_loss]
  notified:
    - page: [*lost]
    - page: [*again]

- name: the mute of an agent that is gone ends at an unmute, or when a new agent has the pipeline without one
  series:
    muted{instance="gone", pipeline="p"}: 1 1 stale
    muted_until_timestamp_seconds{instance="gone", pipeline="p"}: 9000 9000 stale
    build_info{job="j", instance="new"}: _x4 1x30
    muted{job="j", instance="new", pipeline="p"}: _x4 0x30
    pipeline_status{job="j", instance="new", pipeline="p", status="stalled"}: _x4 1x30
    muted{instance="gone", pipeline="q"}: 1 1 stale
    muted_until_timestamp_seconds{instance="gone", pipeline="q"}: 9000 9000 stale
    muted{instance="b", pipeline="q"}: "0x30"
    unmuted_timestamp_seconds{instance="b", pipeline="q"}: _x8 240x30
    pipeline_status{instance="b", pipeline="q", status="stalled"}: 1x30
  firing:
    2m30s: [PipelineStalled pipeline=p]
    4m: [PipelineStalled pipeline=p, PipelineStalled pipeline=q]
  notified:
    - page: [PipelineStalled pipeline=p]
    - page: [PipelineStalled pipeline=q]

- name: one of two agents that poll leaves service discovery
  series:
    input_up{job="j", instance="a", input="postgres:x:1"}: 1x30
    ready{job="j", instance="a"}: 1x30
    input_up{job="j", instance="b", input="postgres:y:1"}: 1 1 stale
    build_info{job="j", instance="b"}: 1 1 stale
    ready{job="j", instance="b"}: 1 1 stale
    pipeline_status{job="j", instance="b", pipeline="p", status="ok"}: 1 1 stale
    expected_since_timestamp_seconds{job="j", instance="b", pipeline="p"}: 0 0 stale
  firing:
    2m45s: [PipelineUnobserved pipeline=p instance=b]
    3m: &left [PipelineUnobserved pipeline=p instance=b, PollingStopped job=j instance=b]
    8m: *left
  notified:
    - page: [PollingStopped job=j instance=b]

- name: a rollout removes an input, and a scrape job is renamed
  series:
    input_up{job="j", instance="old", input="postgres:x:1"}: 1x11 stale
    input_up{job="j", instance="old", input="postgres:removed:1"}: 1x11 stale
    input_up{job="j", instance="new", input="postgres:x:1"}: _x9 1x30
    input_up{job="before", instance="b", input="postgres:y:1"}: 1 1 stale
    ready{job="before", instance="b"}: 1 1 stale
    input_up{job="after", instance="b", input="postgres:y:1"}: _ _ 1x30
    ready{job="after", instance="b"}: _ _ 1x30
  firing:
    9m: []
  notified: []

- name: an agent that has long been down does not hide the loss of all others
  series:
    build_info{job="j", instance="a"}: 1x5 stale
    up{job="j", instance="a"}: 1x5 stale
    build_info{job="j", instance="old"}: 1 stale
    up{job="j", instance="old"}: 1 0x30
  firing:
    5m30s: [AgentDown job=j instance=old]
    8m: [AgentDown job=j instance=old, AgentAbsent]
  notified:
    - page: [AgentDown job=j instance=old]
    - page: [AgentAbsent]

- name: the only agent is down, which pages once
  series:
    build_info{job="j", instance="a"}: 1 stale
    up{job="j", instance="a"}: 1 0x50
  firing:
    5m30s: &down [AgentDown job=j instance=a]
    21m: *down
  notified:
    - page: *down

- name: a forgotten pipeline that has returned keeps its alert while its agent is away
  series:
    forgotten_timestamp_seconds{job="j", instance="a", pipeline="p"}: "0x30"
    up{job="j", instance="b"}: 1x5 0x30
    ready{job="j", instance="b"}: 1x5 stale
    pipeline_info{job="j", instance="b", pipeline="p"}: 1x5 stale
    pipeline_status{job="j", instance="b", pipeline="p", status="stalled"}: 1x5 stale
  firing:
    30s: [PipelineStalled pipeline=p]
    7m: [PipelineStalled pipeline=p]
  notified:
    - page: [PipelineStalled pipeline=p]

- name: a forgotten job that returns is timed afresh
  series:
    last_success_timestamp_seconds{instance="a", pipeline="p"}: -200000x1 stale
    forgotten_timestamp_seconds{instance="a", pipeline="p"}: _ _ 60x3 stale
    pipeline_info{instance="a", pipeline="p"}: 1 1 stale _x3 1x30
    expected_since_timestamp_seconds{instance="a", pipeline="p"}: _x6 180x30
    success_objective_seconds{instance="a", pipeline="p"}: _x6 120x30
  firing:
    10m15s: [SyncMissed pipeline=p]
  notified:
    - page: [SyncMissed pipeline=p]

- name: a rollout changes neither a loss's alert nor its labels
  series:
    ready{job="j", instance="b"}: 1x3 stale _ 0x3 1x9
    loss_since_timestamp_seconds{job="j", instance="b", pipeline="p", code="reported"}: 0x3 stale _x5 0x9
    pipeline_labels{job="j", instance="b", pipeline="p", team="data", hash="1"}: 1x3 stale
    pipeline_labels{job="j", instance="b", pipeline="p", team="data", hash="2"}: _x10 1x9
    pipeline_part_labels{job="j", instance="b", pipeline="p", code="reported", team="data", hash="1"}: 1x3 stale
    pipeline_part_labels{job="j", instance="b", pipeline="p", code="reported", team="data", hash="2"}: _x10 1x9
    pipeline_status{job="j", instance="b", pipeline="p", status="stalled"}: 1x3 stale _x5 1x9
  firing:
    0s: [&old_loss LossSuspected pipeline=p code=reported team=data hash=1]
    30s: [*old_loss, &old_stall PipelineStalled pipeline=p team=data hash=1]
    6m: [*old_loss, *old_stall]
  notified:
    - page: [*old_loss]
    - page: [*old_stall]

- name: a node returns and replays, but its pod does not return until later
  series:
    up{job="j", instance="n"}: 1 1 0x7 1x30
    build_info{job="j", instance="n"}: 1 1 stale _x7 1x30
    ready{job="j", instance="n"}: 1 1 stale _x7 0x2 1x30
    pipeline_status{job="j", instance="n", pipeline="p", status="ok"}: 1 1 stale _x15 1x9
    expected_since_timestamp_seconds{job="j", instance="a", pipeline="p"}: "0x30"
  firing:
    2m45s: [PipelineUnobserved pipeline=p instance=n]
    9m: []
  notified:
    - page: [PipelineUnobserved pipeline=p instance=n]

- name: two losses get the labels that another agent has
  series:
    pipeline_labels{job="j", instance="a", pipeline="p", team="data"}: 1x12
    loss_since_timestamp_seconds{job="j", instance="b", pipeline="p", code="reported"}: "0x12"
    loss_since_timestamp_seconds{job="j", instance="b", pipeline="p", code="slot_advanced"}: _x4 0x9
  firing:
    0s: [*reported]
    2m: [*reported, &advanced LossSuspected pipeline=p code=slot_advanced team=data]
  notified:
    - page: [*reported]
    - page: [*advanced]
