//! What the fuzzer does with an input. The tests do the same with each input that it has found a fault by.

#[path = "connect.rs"]
mod connect;
#[path = "formats.rs"]
mod formats;
#[path = "kafka.rs"]
mod kafka;
#[path = "otlp.rs"]
mod otlp;

use lagline_core::{
    ChunkWatch, Clock, Exports, Format, Freshness, Input, Limits, Naming, PollMoment, Post, Settings, Source, System,
    Time, Tracing, Tracker,
};
use lagline_systems::readers::hudi_state::{Listing, TableState, TimelineFile};
use lagline_systems::readers::{bytewax_metrics, hudi_files, pickle};

const NOW: i64 = 1_790_000_000_000_000_000;

pub fn try_input(reader: &str, input: &[u8]) {
    match reader {
        "kafka" => return kafka::try_reply(input),
        "beans" => return connect::try_metrics(input),
        _ => {}
    }
    let limits = Limits {
        line_bytes: 2000,
        pipelines: 4,
        streams: 4,
        pending_checkpoints: 4,
        operators: 16,
        ..Limits::default()
    };
    let mut tracker = Tracker::new(Settings { limits, tracing: Tracing::All, ..Settings::default() });
    let format = reader.parse::<Format>().unwrap_or_default();
    let mut source = Source::new(0, Naming { format, stem: "log".to_owned(), ..Naming::default() });
    let now = Time::from_nanos(NOW);
    if reader == "formats" {
        tracker.rules = formats::rules().into();
    }
    if matches!(reader, "wrapping" | "export") {
        source.read_as_saved(now);
    }
    match reader {
        "frame" => frames(input, &mut tracker, &mut source),
        "export" => export(input, &mut tracker, &mut source, now),
        "trace" => tracker.read_trace(&mut source, input),
        "post" => {
            let Ok(post) = Post::parse(input, None) else { return };
            tracker.settings.limits = Limits::default();
            tracker.read(&mut source, Input::Bytes(post.lines()), Clock::Live { now, written: now });
            assert_eq!(source.take_problems(), [], "an event that was accepted cannot be read back");
        }
        "otlp" => otlp::try_request(input, &mut tracker, now),
        "hudi" => timeline(input, &mut tracker, now),
        "bytewax" => drop((bytewax_metrics::parse(&String::from_utf8_lossy(input)), pickle::integer(input))),
        _ => [Input::Bytes(input), Input::End]
            .into_iter()
            .for_each(|input| tracker.read(&mut source, input, Clock::Replay)),
    }
    match reader {
        "post" | "otlp" | "hudi" => tracker.tick(now, |_| Default::default()),
        _ => tracker.finish_replay([&source].into_iter()),
    }
    for view in tracker.views() {
        serde_json::to_string(&view).unwrap();
        assert!(view.records.committed <= view.records.emitted || view.records.emitted.is_none(), "{:?}", view.records);
    }
    let saved = rmp_serde::to_vec_named(&(&tracker, &source)).unwrap();
    rmp_serde::from_slice::<(Tracker, Source)>(&saved).unwrap();
}

/// The first byte sets the size of the chunks, and a form feed stands for a rotation.
fn frames(input: &[u8], tracker: &mut Tracker, source: &mut Source) {
    let Some((size, input)) = input.split_first() else { return };
    for file in input.split(|byte| *byte == 0x0c) {
        file.chunks(usize::from(*size) + 1).for_each(|chunk| tracker.read(source, Input::Bytes(chunk), Clock::Replay));
        tracker.read(source, Input::NextFile, Clock::Replay);
    }
    let mut restored: Source = rmp_serde::from_slice(&rmp_serde::to_vec_named(source).unwrap()).unwrap();
    let stream: Vec<u8> = input.iter().copied().filter(|byte| *byte != 0x0c).collect();
    if let Some(from) = restored.missing_from() {
        restored.restore(&stream[from as usize..], &tracker.settings.limits);
    }
    tracker.read(&mut restored, Input::End, Clock::Replay);
}

/// Saved files, with a form feed between them.
fn export(input: &[u8], tracker: &mut Tracker, source: &mut Source, now: Time) {
    let (mut exports, mut watch) = (Exports::new(now), ChunkWatch::default());
    for file in input.split(|byte| *byte == 0x0c) {
        exports.needs_whole(file);
        watch.look(file, now);
        let arranged = exports.arrange(file).unwrap();
        arranged.prepare(source);
        for (line, offset) in arranged.lines().map_or_else(|| vec![(file, 0)], Iterator::collect) {
            source.name_file("file", offset);
            tracker.read(source, Input::Bytes(line), Clock::Replay);
        }
        tracker.read(source, Input::End, Clock::Replay);
        arranged.notes.iter().copied().chain(watch.note()).for_each(|note| tracker.note_export(source, "file", note));
    }
}

/// Files, each a line with its name and then its content, with `\n--\n` between them. Each poll sees the next three.
fn timeline(input: &[u8], tracker: &mut Tracker, now: Time) {
    let mut files: Vec<(TimelineFile, &[u8])> = Vec::new();
    let mut rest = input;
    while let Some(end) = rest.iter().position(|byte| *byte == b'\n') {
        let (name, after) = (String::from_utf8_lossy(&rest[..end]).into_owned(), &rest[end + 1..]);
        let length = after.windows(4).position(|window| window == b"\n--\n").unwrap_or(after.len());
        files.push((TimelineFile { name, bytes: length as u64, modified: now }, &after[..length]));
        rest = after.get(length + 4..).unwrap_or_default();
    }
    let id = "table".parse().unwrap();
    let moment = PollMoment { system: System::named("hudi"), now: Some(now), began: now, after_gap: false };
    let mut table = TableState::default();
    for seen in files.windows(files.len().clamp(1, 3)) {
        let listed = seen.iter().map(|(file, _)| file.clone()).collect();
        let listing = Listing {
            version: 6 + input.len() as u32 % 3,
            merge_on_read: input.len().is_multiple_of(2),
            files: listed,
            ..Listing::default()
        };
        for unread in table.list(&listing, moment) {
            let content = seen.iter().find(|(file, _)| *file == unread.file).unwrap().1;
            let metadata = hudi_files::metadata(content).unwrap();
            tracker.update(&id, moment, |update| table.read(&unread, metadata, update)).unwrap();
        }
    }
    let assessment = table.assess(Freshness::Fresh(now), &Default::default());
    tracker.take_assessments([(id, vec![(moment.system, assessment)])].into());
    serde_json::to_string(table.view()).unwrap();
    rmp_serde::from_slice::<TableState>(&rmp_serde::to_vec_named(&table).unwrap()).unwrap();
}
