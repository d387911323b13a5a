use lagline_core::view::PipelineView;
use lagline_core::{Clock, Input, Naming, Settings, Source, Tracker};
use serde_json::{Value, json};

/// Scripts count their seconds from here.
pub const START: f64 = 1_790_000_000.0;

pub fn source(id: u64) -> Source {
    Source::new(id, Naming { pipeline: "p".parse().ok(), ..Naming::default() })
}

/// Replays logs one after another, each as an input of its own.
pub fn replay_with(settings: Settings, logs: &[&str]) -> PipelineView {
    let (mut tracker, mut sources) = (Tracker::new(settings), Vec::new());
    for (id, log) in (0..).zip(logs) {
        let source = sources.push_mut(source(id));
        tracker.read(source, Input::Bytes(log.as_bytes()), Clock::Replay);
        tracker.read(source, Input::End, Clock::Replay);
        assert_eq!(source.take_problems(), []);
    }
    tracker.finish_replay(sources.iter());
    tracker.views().remove(0)
}

pub fn replay(log: &str) -> PipelineView {
    replay_with(Settings::default(), &[log])
}

/// Expands `SECOND KIND key=value ...; ...` into native events. The kind `wait` only lets time pass.
pub fn events(script: &str) -> String {
    let line = |step: &str| {
        let mut words = step.split_whitespace();
        let time = START + words.next().unwrap().parse::<f64>().unwrap();
        let mut event = json!({"lagline": words.next().unwrap(), "time": time});
        if event["lagline"] == "wait" {
            return format!("{} stdout F other output\n", lagline_core::Time::from_nanos((time * 1e9) as i64));
        }
        for (key, value) in words.map(|word| word.split_once('=').unwrap()) {
            event[key] = match key {
                "source_time" => json!(START + value.parse::<f64>().unwrap()),
                _ => serde_json::from_str(value).unwrap_or_else(|_| Value::from(value)),
            };
        }
        format!("{event}\n")
    };
    script.split(';').filter(|step| !step.trim().is_empty()).map(line).collect()
}

/// Each stream as `name emitted/committed`, then `..bound` if it is inexact, and what else is not zero.
pub fn ledger(view: &PipelineView) -> String {
    let stream = |stream: &lagline_core::view::StreamView| {
        let (r, figure) =
            (stream.records, |count: Option<u64>| count.map_or("?".to_owned(), |count| count.to_string()));
        let bound = if r.exact == Some(false) { format!("..{}", figure(r.committed_at_most)) } else { String::new() };
        let part =
            |word: &str, count: Option<u64>| count.filter(|n| *n > 0).map_or(String::new(), |n| format!(" {word} {n}"));
        let rest = part("dropped", r.dropped) + &part("abandoned", r.abandoned);
        format!("{} {}/{}{bound}{rest}", stream.full_name(), figure(r.emitted), figure(r.committed))
    };
    view.streams.iter().map(stream).collect::<Vec<_>>().join(", ")
}

pub fn finding_codes(view: &PipelineView) -> Vec<&str> {
    view.findings.iter().map(|finding| finding.code.as_str()).collect()
}

pub fn status_and_lag(view: &PipelineView) -> String {
    format!(
        "{} {} {}",
        view.status,
        view.lag.quality,
        view.lag.seconds.map_or("-".to_owned(), |lag| format!("{lag:.0}"))
    )
}

/// `SIDE CLASS CODE SUBJECT`, with `-` for what is not known.
pub fn blame(view: &PipelineView) -> String {
    let Some(cause) = &view.cause else { return "none".to_owned() };
    let [side, code, subject] = [cause.side.map(|side| side.to_string()), cause.code.clone(), cause.subject.clone()]
        .map(|word| word.unwrap_or_else(|| "-".to_owned()));
    format!("{side} {} {code} {subject}", cause.class)
}

/// A script with these events at every `step` seconds.
pub fn every(step: usize, from: u32, to: u32, events: &str) -> String {
    let at = |second: u32| events.split(';').map(|event| format!("{second} {event};")).collect::<String>();
    (from..=to).step_by(step).map(at).collect()
}

/// Each incident as `START..END STATUS BLAME: SUMMARY`, in a script's seconds.
pub fn incidents(view: &PipelineView) -> Vec<String> {
    let second = |time: lagline_core::Time| format!("{:.0}", time.seconds() - START);
    let line = |it: &std::sync::Arc<lagline_core::Incident>| {
        let end = it.end.map(second).unwrap_or_default();
        format!("{}..{end} {} {}: {}", second(it.start), it.status, it.held_up_by, it.summary)
    };
    view.incidents.iter().map(line).collect()
}
