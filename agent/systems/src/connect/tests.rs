use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use lagline_core::{Assessment, Expectations, Freshness, Quality, Time, Tracker};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::bean_owners::{BeanOwners, note_twins};
use super::beans::Beans;
use super::rest::{ListedConnector, OffsetList};
use super::sample::{BinlogPosition, ConnectorSample, Coverage, ReaderKind, SourceHead};
use super::state::{ConnectorRole, PipelineConnectors};
use super::{Connect, add_metrics};
use crate::polling::{PollStamp, PolledSystem, SystemStates};
use crate::transcript::Transcript;

const INTERVAL: Duration = Duration::from_secs(5);
/// A connector that no rule matches.
const UNWATCHED: &str = "namesake";

/// What a cluster answers.
#[derive(Default)]
struct Replies {
    connectors: Value,
    offsets: Value,
    exposition: String,
    jolokia: Value,
    /// Whole, unless this says otherwise.
    coverage: Option<Coverage>,
    head: SourceHead,
}

fn samples(replies: &Replies) -> Vec<ConnectorSample> {
    let mut beans = Beans::default();
    beans.read_exposition(&replies.exposition);
    if !replies.jolokia.is_null() {
        beans.read_jolokia(&serde_json::from_value::<Vec<_>>(replies.jolokia.clone()).unwrap());
    }
    let whole = Coverage::Whole { tasks: beans.shows_tasks(), is_unfiltered: beans.is_unfiltered };
    let listed: BTreeMap<String, ListedConnector> = serde_json::from_value(replies.connectors.clone()).unwrap();
    let sample = |(name, listed): (String, ListedConnector)| {
        let (traits, head) = (listed.traits().unwrap(), replies.head.clone());
        ConnectorSample { name, traits, head, status: listed.status, ..Default::default() }
    };
    let mut samples: Vec<ConnectorSample> = listed.into_iter().map(sample).collect();
    let owners = BeanOwners::of(&samples);
    samples.retain(|sample| sample.name != UNWATCHED);
    for sample in &mut samples {
        add_metrics(sample, &beans, replies.coverage.unwrap_or(whole), &owners);
        if sample.needs_offset() {
            sample.stored = serde_json::from_value(replies.offsets.clone()).ok().map(OffsetList::summed_up);
        }
    }
    note_twins(&mut samples);
    samples
}

/// Polls on a clock of its own.
#[derive(Default)]
struct Observer {
    tracker: Tracker,
    states: SystemStates<PipelineConnectors>,
    now: Time,
}

impl Observer {
    fn poll(&mut self, replies: &Replies) {
        self.take(samples(replies));
    }

    fn take(&mut self, samples: Vec<ConnectorSample>) {
        let now = self.now;
        let stamp = PollStamp::instant(Connect::SYSTEM, Some(now), INTERVAL * 3);
        let mut states = self.states.of_input("cluster", &mut self.tracker, stamp);
        states.update(&"p".parse().unwrap(), |state, update| state.observe(samples, now, update)).unwrap();
    }

    fn poll_until(&mut self, end: Time, replies: &Replies) {
        while self.now < end {
            self.now = self.now.plus(INTERVAL).min(end);
            self.poll(replies);
        }
    }

    /// `None` once the pipeline is forgotten.
    fn hear_empty_list(&mut self) -> Option<()> {
        self.now = self.now.plus(INTERVAL);
        let (_, state, ..) = self.states.iter(None).next().unwrap();
        let unlisted = |name: &str| ConnectorSample { name: name.to_owned(), ..Default::default() };
        let samples: Vec<ConnectorSample> = state.remembered(self.now).map(unlisted).collect();
        (!samples.is_empty()).then(|| self.take(samples))
    }

    fn assess(&self, role: ConnectorRole) -> Assessment {
        let (_, state, ..) = self.states.iter(None).next().unwrap();
        state.assess(role, Freshness::Fresh(self.now), &Expectations::default())
    }

    /// The status, and the cause's code if there is one.
    fn verdict(&self, role: ConnectorRole) -> String {
        let found = self.assess(role);
        let code = found.opinion.cause.and_then(|cause| cause.code).map(|code| format!("/{code}"));
        format!("{}{}", found.opinion.status, code.unwrap_or_default())
    }
}

/// `words` are as the head of `stories.txt` describes them.
fn replies(words: &BTreeMap<&str, String>, second: u64) -> Replies {
    let word = |key: &str| words.get(key).map(String::as_str).filter(|word| *word != "-");
    let number = |key: &str| {
        if let Some((_, period)) = word(key)?.split_once('%') {
            return Some(second as i64 % period.parse::<i64>().unwrap());
        }
        let (start, rate) = word(key).map(|word| word.split_once('+').unwrap_or((word, "0")))?;
        Some(start.parse::<i64>().unwrap() + rate.parse::<i64>().unwrap() * second as i64)
    };
    let kind = word("kind").unwrap_or("source");
    let unit = |state: &str| json!({"state": state, "worker_id": word("worker").unwrap_or("a:1")});
    let task = |(id, state)| json!({"id": id, "state": state, "worker_id": word("worker").unwrap_or("a:1")});
    let status = json!({
        "type": kind,
        "connector": unit(word("connector").unwrap_or("RUNNING")),
        "tasks": word("task").into_iter().chain(word("second_task")).enumerate().map(task).collect::<Vec<_>>(),
    });
    let usual_class = if kind == "sink" { "FileSink" } else { "io.debezium.connector.postgresql.PostgresConnector" };
    let class = word("class").unwrap_or(usual_class);
    let config = json!({
        "connector.class": class,
        "topic.prefix": "shop",
        "snapshot.mode": word("mode"),
        "custom.metric.tags": word("tags"),
        "connect.keep.alive.interval.ms": word("keep_alive"),
    });
    let mut connectors = json!({"c": {"status": status, "info": {"config": config}}});
    if let Some(state) = word("namesake") {
        let tasks = Vec::from_iter((state != "STOPPED").then(|| unit(state)));
        connectors[UNWATCHED] =
            json!({"status": {"connector": unit(state), "tasks": tasks}, "info": {"config": config}});
    }
    let taken = if kind == "sink" { "read" } else { "poll" };
    let of_task = |name: &str| format!("kafka_connect_{kind}_record_{name}{{connector=\"c\",task=\"0\"}}");
    let of_reader = |name: &str, context: &str| format!("debezium_{name}{{context=\"{context}\",name=\"shop\"}}");
    let has_reader = |value: Option<i64>| value.filter(|_| word("connected").is_some());
    let of_second = |name: &str| of_task(name).replace("task=\"0", "task=\"1");
    let series = [
        (of_second("poll_total"), word("second_task").map(|_| 0)),
        (of_second("active_count"), word("second_task").map(|_| 0)),
        (of_reader("Connected", "streaming").replace('}', ",task=\"1\"}"), number("second_connected")),
        (of_task(&format!("{taken}_total")), number("taken")),
        (of_task("active_count"), number("active")),
        (of_reader("Connected", "streaming"), number("connected")),
        (of_reader("MilliSecondsBehindSource", "streaming"), has_reader(number("behind")).map(|it| it * 1000)),
        (of_reader("MilliSecondsSinceLastEvent", "streaming"), has_reader(number("since")).map(|it| it * 1000)),
        (of_reader("TotalNumberOfEventsSeen", "streaming"), has_reader(number("events"))),
        (of_reader("TotalNumberOfCreateEventsSeen", "streaming"), has_reader(number("rows"))),
        (of_reader("NumberOfEventsFiltered", "streaming"), has_reader(number("filtered"))),
        (of_reader("NumberOfEmptyPolls", "streaming"), has_reader(number("polls"))),
        (of_reader("LagFromSourceInMilliseconds", "streaming"), has_reader(number("mined")).map(|it| it * 1000)),
        (of_reader("MaxLagFromSourceInMilliseconds", "streaming"), has_reader(number("mined")).map(|_| 999_000)),
        (of_reader("BinlogPosition", "streaming"), has_reader(number("read"))),
        (of_reader("BinlogFileNumber", "streaming"), has_reader(number("read_file"))),
        (of_reader("QueueTotalCapacity", "streaming"), has_reader(Some(100))),
        (of_reader("QueueRemainingCapacity", "streaming"), has_reader(Some(100 - number("queued").unwrap_or(0)))),
        (of_reader("TotalNumberOfEventsSeen", "snapshot"), has_reader(number("copied"))),
        (of_reader("SnapshotRunning", "snapshot"), has_reader(number("snapshot"))),
        (of_reader("SnapshotCompleted", "snapshot"), has_reader(number("snapshot")).map(|it| 1 - it)),
    ];
    Replies {
        connectors,
        offsets: number("offset").map_or(Value::Null, |pos| json!({"offsets": [{"offset": {"pos": pos}}]})),
        exposition: series.iter().filter_map(|(name, value)| Some(format!("{name} {}\n", (*value)?))).collect(),
        jolokia: Value::Null,
        coverage: word("scrape").map(|scrape| match scrape {
            "failed" => Coverage::Failed,
            "partial" => Coverage::Partial,
            _ => Coverage::Whole { tasks: true, is_unfiltered: true },
        }),
        head: match word("head") {
            None => SourceHead::Unpolled,
            Some("down") => SourceHead::Unread(String::new()),
            Some(_) => {
                let (file, offset) = (number("head_file").unwrap_or(1), number("head").unwrap());
                SourceHead::At(BinlogPosition::new(file as u64, offset as u64))
            }
        },
    }
}

#[test]
fn each_story_gives_its_status_cause_and_lag() {
    let stories = include_str!("stories.txt");
    let mut faults = Vec::new();
    let mut transcript = Transcript::default();
    for story in stories.split("\n\n").skip(1) {
        transcript.begin(story.lines().next().unwrap());
        let start = Time::from_nanos(1_790_000_000 * 1_000_000_000);
        let mut observer = Observer { now: start, ..Observer::default() };
        let usual = "task=RUNNING taken=0 active=0 connected=1 behind=0 since=99 events=0";
        let mut words = BTreeMap::new();
        for row in story.lines().filter(|line| !line.starts_with('#')) {
            let [seconds, changes, expected] = row.split('|').map(str::trim).collect::<Vec<_>>()[..] else { panic!() };
            let defaults = usual.split(' ').filter(|_| words.is_empty()).collect::<Vec<_>>();
            let pairs = defaults.into_iter().chain(changes.split_whitespace()).filter_map(|pair| pair.split_once('='));
            words.extend(pairs.map(|(key, value)| (key, value.to_owned())));
            let role = if words.contains_key("kind") { ConnectorRole::Sink } else { ConnectorRole::Source };
            for second in (1..=seconds.parse().unwrap()).filter(|second| second % INTERVAL.as_secs() == 0) {
                observer.poll_until(observer.now.plus(INTERVAL), &replies(&words, second));
                let found = observer.assess(role);
                transcript.note(observer.now.elapsed(start).as_secs(), &found.opinion);
            }
            let reading = observer.assess(role).opinion.lag;
            let sign =
                [(Quality::LowerBound, ">"), (Quality::UpperBound, "<")].into_iter().find(|it| it.0 == reading.quality);
            let lag = reading.lag.map(|lag| format!("{}{:.0}", sign.map_or("", |it| it.1), lag.as_secs_f64()));
            let found = format!("{} {}", observer.verdict(role), lag.as_deref().unwrap_or("?"));
            faults.extend((found != expected).then(|| format!("{row}, but it gives {found}")));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    transcript.assert_unchanged("connector");
}

#[test]
fn one_that_never_had_beans_is_not_connected_if_the_exporter_keeps_those_of_its_like() {
    for (key, value, expected) in [
        ("topic.prefix", "dark", "stalled/not_connected"),
        ("custom.metric.tags", "env=prod", "unknown"),
        ("connector.class", "io.debezium.connector.mongodb.MongoDbConnector", "unknown"),
    ] {
        let words = [("task", "RUNNING"), ("taken", "0"), ("active", "0"), ("connected", "1"), ("events", "0")];
        let mut replies = replies(&words.map(|(key, word)| (key, word.to_owned())).into(), 0);
        let (name, mut dark) = replies.connectors.as_object().unwrap().clone().into_iter().next().unwrap();
        dark["info"]["config"]["topic.prefix"] = "dark".into();
        dark["info"]["config"][key] = value.into();
        replies.connectors["dark"] = dark;
        let own_tasks = replies.exposition.replace(&format!("connector=\"{name}\""), "connector=\"dark\"");
        replies.exposition += &own_tasks;
        let mut observer = Observer { now: Time::from_nanos(1_790_000_000 * 1_000_000_000), ..Observer::default() };
        observer.poll_until(observer.now.plus(Duration::from_secs(60)), &replies);
        assert_eq!(observer.verdict(ConnectorRole::Source), expected, "{key}");
    }
}

#[test]
fn a_connector_is_gone_only_once_that_has_lasted_and_is_missed_for_longer_if_it_was_in_trouble() {
    let missed = Some("failed/connector_missing");
    for (task, meanwhile, next_day) in [("RUNNING", "unknown", None), ("FAILED", "failed/task_failed", missed)] {
        let mut observer = Observer { now: Time::from_nanos(1_790_000_000 * 1_000_000_000), ..Observer::default() };
        observer.poll(&replies(&[("task", task.to_owned())].into(), 0));
        let miss = |seconds: u64| {
            (0..seconds / INTERVAL.as_secs()).try_for_each(|_| observer.hear_empty_list())?;
            Some(observer.verdict(ConnectorRole::Source))
        };
        let found = [60, 10, 3500, 80_000, 3600].map(miss);
        assert_eq!(found.each_ref().map(Option::as_deref), [Some(meanwhile), missed, missed, next_day, None]);
    }
}

#[test]
fn a_connector_that_is_retired_or_replaced_is_not_missed() {
    let start = Time::from_nanos(1_790_000_000 * 1_000_000_000);
    let remembered = |observer: &Observer| {
        let (_, state, ..) = observer.states.iter(None).next().unwrap();
        state.remembered(observer.now).collect::<Vec<_>>().join(" ")
    };
    let stopped = replies(&[("connector", "STOPPED".to_owned())].into(), 0);
    let [running, paused, failed] =
        ["RUNNING", "PAUSED", "FAILED"].map(|task| replies(&[("task", task.into())].into(), 0));
    let with_successor = |listing: &Replies| {
        let connectors = json!({"c": listing.connectors["c"], "d": stopped.connectors["c"]});
        Replies { connectors, ..Replies::default() }
    };
    for (listings, expected) in [
        ([&running; 2], "c"),
        ([&running, &stopped], ""),
        ([&running, &paused], ""),
        ([&running, &with_successor(&running)], ""),
        ([&failed; 2], "c"),
        ([&failed, &with_successor(&failed)], ""),
    ] {
        let mut observer = Observer { now: start, ..Observer::default() };
        listings.into_iter().for_each(|listing| observer.poll(listing));
        (0..20).try_for_each(|_| observer.hear_empty_list());
        assert_eq!(remembered(&observer), expected);
    }
}

#[test]
fn the_pause_of_a_connector_ends_as_soon_as_it_is_deleted() {
    let mut observer = Observer { now: Time::from_nanos(1_790_000_000 * 1_000_000_000), ..Observer::default() };
    observer.poll(&replies(&[("connector", "STOPPED".to_owned())].into(), 0));
    assert_eq!(observer.verdict(ConnectorRole::Source), "silent/connector_stopped");
    observer.hear_empty_list();
    assert_eq!(observer.verdict(ConnectorRole::Source), "unknown");
}

proptest! {
    #![proptest_config(Config { cases: 64, failure_persistence: None, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

    /// Each turn is a listing, and then so many empty ones.
    #[test]
    fn empty_lists_neither_end_a_failure_nor_begin_one(turns in vec((any::<bool>(), 0..=12_u32), 1..20)) {
        let mut observer = Observer { now: Time::from_nanos(1_790_000_000 * 1_000_000_000), ..Observer::default() };
        for (has_failed, empty_lists) in turns {
            let task = if has_failed { "FAILED" } else { "RUNNING" };
            observer.poll_until(observer.now.plus(INTERVAL), &replies(&[("task", task.to_owned())].into(), 0));
            for _ in 0..empty_lists {
                prop_assert!(observer.hear_empty_list().is_some(), "it is forgotten");
                prop_assert_eq!(observer.assess(ConnectorRole::Source).opinion.status.is_down(), has_failed);
            }
        }
    }
}

#[test]
fn a_bean_is_found_under_each_of_its_names() {
    let mut beans = Beans::default();
    beans.read_exposition(
        r#"kafka_connect_source_task_source_record_poll{connector="\"a b\"",task="1"} 9.0
kafka_connect_source_task_source_record_active_count{_objectname="k<type=s, task=1><>source-record-active-count",connector="\"a b\"",task="1"} 2.0
kafka_connect_source_task_source_record_active_count{_objectname="k<type=s, task=1><>source-record-active-count-max",connector="\"a b\"",task="1"} 7.0
debezium_sql_server_connector_metrics_connected{context="streaming",server="s",task="0"} 1.0
debezium_sql_server_connector_metrics_millisecondsbehindsource{context="streaming",database="x",server="s",task="0"} 900
debezium_sql_server_connector_metrics_millisecondsbehindsource{context="streaming",database="y",server="s",task="0"} -1
debezium_sql_server_connector_metrics_millisecondsbehindsourcemaxvalue{context="streaming",server="s"} 5000"#,
    );
    let sink = json!({"sink-record-read-total": 5.0, "sink-record-active-count": 1.0});
    let reply = json!([{"status": 200, "value": {"kafka.connect:connector=\"x,task=3\",task=0,type=t": sink}}]);
    beans.read_jolokia(&serde_json::from_value::<Vec<_>>(reply).unwrap());
    let counts = |name, task| beans.task(name, task).map(|it| (it.entered, it.waiting));
    assert_eq!([counts("a b", 1), counts("x,task=3", 0)], [Some((9, 2)), Some((5, 1))]);
    assert_eq!(
        beans.reader("s", |_| true).sample(ReaderKind::Queries).unwrap().behind,
        Some(Duration::from_millis(900))
    );
}

#[test]
fn connectors_with_one_prefix_are_told_apart_by_their_tags_under_any_rules() {
    let connector = |tags: &str| {
        let status = json!({"connector": {"state": "RUNNING"}, "tasks": [{"state": "RUNNING"}]});
        let config = json!({"connector.class": "MongoDb", "topic.prefix": "web", "custom.metric.tags": tags});
        json!({"status": status, "info": {"config": config}})
    };
    let connectors = json!({"a": connector(""), "b": connector("Data.Center=eu"), "c": connector("Data.Center=us")});
    let offsets = |replies: Replies| -> Vec<Option<u64>> {
        let replies = Replies { connectors: connectors.clone(), ..replies };
        samples(&replies).iter().map(|sample| sample.reader?.binlog_offset).collect()
    };
    for (plain, tagged) in [
        (r#"context="streaming",name="web, task=0""#, r#"context="streaming",name="web, task=0, Data.Center=eu""#),
        (r#"context="streaming",name="web""#, r#"context="streaming, Data.Center=eu",name="web",task="0""#),
        (r#"context="streaming",server="web""#, r#"context="streaming",data_center="eu",server="web""#),
        (r#"bean="context=streaming, server=web""#, r#"bean="server=web, context=streaming, Data.Center=eu""#),
    ] {
        let bean = |labels, offset| format!("d_Connected{{{labels}}} 1\nd_BinlogPosition{{{labels}}} {offset}\n");
        let exposition = bean(plain, 9) + &bean(tagged, 2);
        assert_eq!(offsets(Replies { exposition, ..Replies::default() }), [Some(9), Some(2), None], "{tagged}");
    }
    let bean = |offset| json!({"Connected": true, "BinlogPosition": offset});
    let beans = json!({
        "debezium.mongodb:context=streaming,server=web,type=connector-metrics": bean(9),
        "debezium.mongodb:Data.Center=eu,context=streaming,server=web,type=connector-metrics": bean(2),
    });
    let jolokia = json!([{"status": 200, "value": beans}]);
    assert_eq!(offsets(Replies { jolokia, ..Replies::default() }), [Some(9), Some(2), None]);
}

#[test]
fn each_database_has_its_own_flag_for_a_snapshot_in_the_stored_offset() {
    for (offset, expected) in [
        (json!({"lsn": 1, "snapshot": "INITIAL", "snapshot_completed": false}), true),
        (json!({"scn": "1", "snapshot": "INITIAL", "snapshot_completed": true}), false),
        (json!({"lsn": 1, "snapshot": "INCREMENTAL", "snapshot_completed": false}), false),
        (json!({"pos": 1, "snapshot": "INITIAL"}), true),
        (json!({"pos": 1, "snapshot": "BLOCKING"}), true),
        (json!({"pos": 1, "snapshot": true}), true),
        (json!({"pos": 1}), false),
        (json!({"sec": 1, "initsync": true}), true),
        (json!({"sec": 1}), false),
    ] {
        let list: OffsetList = serde_json::from_value(json!({"offsets": [{"offset": offset}]})).unwrap();
        assert_eq!(list.summed_up().is_in_snapshot, expected, "{offset}");
    }
}

/// Each state is polled from when its trouble began, by its truth, and the state before it until then.
#[test]
#[ignore = "needs the captures"]
fn shared_debezium_states_give_their_truths() {
    const SOURCE: [(&str, &str); 17] = [
        ("01-snapshot", "ok"),
        ("01b-after-snapshot", "idle"),
        ("02-healthy", "ok"),
        ("03-idle", "idle"),
        ("04-idle-other-database-busy", "idle"),
        ("05-sink-frozen", "idle"),
        ("06-broker-slow", "stalled/no_acknowledgement"),
        ("07-database-down", "stalled/not_connected"),
        ("08-database-back", "idle"),
        ("09-stopped", "silent/connector_stopped"),
        ("10-idle-after-catch-up", "idle"),
        ("11-task-failed", "failed/RecordTooLargeException"),
        ("12-idle-heartbeat", "idle"),
        ("13-idle-driver-flush", "idle"),
        ("14-broker-frozen", "stalled/task_gone"),
        ("15-broker-back", "failed/DebeziumException"),
        ("16-unassigned", "stalled/unassigned"),
    ];
    let captures = PathBuf::from(std::env::var_os("LAGLINE_TEST_CAPTURES").unwrap()).join("debezium");
    let read = |state: &str, file: &str| std::fs::read_to_string(captures.join(state).join(file)).unwrap();
    let parse = |text: String| serde_json::from_str::<Value>(&text).unwrap();
    let mut faults = Vec::new();
    let sets: [&[&str]; 4] =
        [&["jolokia.json"], &["strimzi.prom", "examples.prom"], &["strimzi.prom"], &["examples.prom"]];
    for (files, has_both_halves) in sets.into_iter().zip([true, true, false, false]) {
        let replies = |state: &str| {
            let rest = parse(read(state, "rest.json"));
            let texts = files.iter().map(|file| read(state, file));
            let is_jolokia = files[0].ends_with("json");
            Replies {
                connectors: rest["/connectors?expand=status&expand=info"]["body"].clone(),
                offsets: rest["/connectors/orders/offsets"]["body"].clone(),
                exposition: texts.clone().filter(|_| !is_jolokia).collect(),
                jolokia: texts.filter(|_| is_jolokia).map(parse).next().unwrap_or_default(),
                ..Replies::default()
            }
        };
        let mut sound = SOURCE[0].0;
        for (state, expected) in SOURCE {
            let truth = parse(read(state, "truth.json"));
            let at = Time::from_nanos(truth["at_ms"].as_i64().unwrap() * 1_000_000);
            let [source_lag, sink_lag] = ["source_lag_s", "sink_lag_s"].map(|key| truth[key].as_u64());
            let lasted = Duration::from_secs(source_lag.max(sink_lag).unwrap_or(0)).max(INTERVAL);
            let mut observer = Observer { now: at.minus(lasted + INTERVAL), ..Observer::default() };
            // The last state is from a run of its own, whose stored offset is older.
            let before = Replies { offsets: Value::Null, ..replies(sound) };
            observer.poll_until(at.minus(lasted), &before);
            observer.poll_until(at, &replies(state));

            let case = format!("{state} by {files:?}");
            for (role, truth) in [(ConnectorRole::Source, source_lag), (ConnectorRole::Sink, sink_lag)] {
                let reading = observer.assess(role).opinion.lag;
                let Some((lag, truth)) = reading.lag.zip(truth.map(Duration::from_secs)) else {
                    let must_know = role == ConnectorRole::Source || truth > Some(0);
                    faults.extend((has_both_halves && truth.is_some() && must_know).then(|| format!("{case}: no lag")));
                    continue;
                };
                let is_low = lag + INTERVAL * 2 < truth && (has_both_halves || reading.quality != Quality::LowerBound);
                let is_high = lag > truth + INTERVAL * 2 && (has_both_halves || reading.quality != Quality::UpperBound);
                faults.extend((is_low || is_high).then(|| format!("{case}: {reading:?}, and not {truth:?}")));
            }

            // A state is held until it is overdue, but a snapshot that was held would be a frozen one.
            if state != "01-snapshot" {
                observer.poll_until(at.plus(Duration::from_secs(60)), &replies(state));
            }
            let found = observer.verdict(ConnectorRole::Source);
            let is_healthy = |verdict: &str| ["ok", "idle"].contains(&verdict);
            // Half of the metrics may not tell, but must not mislead.
            let is_excused = !has_both_halves && (found == "unknown" || is_healthy(&found) == is_healthy(expected));
            // Debezium's half shows a reader that keeps up, so all that it gives of a slow broker is a lower bound.
            let is_unseen = state == "06-broker-slow" && files == ["examples.prom"];
            faults.extend((found != expected && !is_excused && !is_unseen).then(|| format!("{case}: {found}")));
            if state == "05-sink-frozen" && files != ["examples.prom"] {
                assert_eq!(observer.verdict(ConnectorRole::Sink), "stalled/no_commit", "{case}");
            }
            if expected == "idle" {
                sound = state;
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
