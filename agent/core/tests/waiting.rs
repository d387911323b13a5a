//! `lagline wait` never succeeds early, whatever a program does, however late its log is read.

use std::collections::VecDeque;

use fastrand::Rng;
use lagline_core::{Clock, Expectations, Input, Source, Time, Tracker};

use crate::support::*;

const STREAMS: [&str; 2] = ["a", "b"];

fn at(second: f64) -> Time {
    Time::from_nanos(((START + second) * 1e9) as i64)
}

/// How a program tells of its work.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Habit {
    Heartbeats,
    Positions,
    OwnLag,
    Runs,
}

struct World {
    random: Rng,
    habit: Habit,
    has_times: bool,
    now: f64,
    /// The stream of each row at the source, and when it was written.
    rows: Vec<(usize, f64)>,
    /// For each stream, the program has read, and the destination has, its rows among the first so many.
    read: [usize; 2],
    stored: [usize; 2],
    /// The streams that the open run has looked at.
    run: Option<[bool; 2]>,
    checkpoints: u32,
    unread_log: VecDeque<String>,
    tracker: Tracker,
    log: Source,
}

impl World {
    fn new(seed: u64, habit: Habit) -> World {
        World {
            random: Rng::with_seed(seed),
            habit,
            has_times: seed % 8 < 4,
            now: 0.0,
            rows: Vec::new(),
            read: [0; 2],
            stored: [0; 2],
            run: None,
            checkpoints: 0,
            unread_log: VecDeque::new(),
            tracker: Tracker::default(),
            log: source(1),
        }
    }

    fn print(&mut self, event: &str) {
        let line = events(&format!("{} {event}", self.now));
        self.unread_log.push_back(if self.has_times { line } else { line.replace("\"time\"", "\"unread\"") });
    }

    fn missing(&self) -> impl Iterator<Item = (usize, &(usize, f64))> {
        self.rows.iter().enumerate().filter(|(index, (stream, _))| *index >= self.stored[*stream])
    }

    fn read_stream(&mut self, stream: usize) {
        if self.habit == Habit::Runs {
            if self.run.is_none() {
                self.print("start");
            }
            self.run.get_or_insert_default()[stream] = true;
            self.print(&format!("progress stream={}", STREAMS[stream]));
        }
        let count = self.rows[self.read[stream]..].iter().filter(|row| row.0 == stream).count();
        self.read[stream] = self.rows.len();
        if count > 0 {
            self.print(&format!("records stream={} count={count}", STREAMS[stream]));
        }
    }

    fn commit(&mut self) {
        self.stored = self.read;
        self.checkpoints += 1;
        if self.habit != Habit::Runs {
            self.print(&format!("checkpoint id={}", self.checkpoints));
            self.print(&format!("commit id={}", self.checkpoints));
        } else if self.run.take().is_some() {
            self.print("end status=completed");
        }
    }

    fn crash(&mut self) {
        self.read = self.stored;
        match self.run.take() {
            Some(_) => self.print("end status=failed"),
            None if self.habit == Habit::Runs => {}
            None => self.print("service status=booted"),
        }
    }

    /// It says what it has found a moment after it has looked, and a row may be written in between.
    fn look_at_source(&mut self) {
        let oldest = self.missing().next().map(|(index, (_, written))| (index, *written));
        let said = match (self.habit, oldest) {
            (Habit::Heartbeats, None) => "heartbeat".to_owned(),
            (Habit::Heartbeats | Habit::Runs, _) => return,
            (Habit::OwnLag, _) => format!("lag seconds={}", oldest.map_or(0.0, |(_, written)| self.now - written)),
            (Habit::Positions, _) => {
                format!("position head={} committed={}", self.rows.len(), oldest.map_or(self.rows.len(), |it| it.0))
            }
        };
        if self.random.bool() {
            self.rows.push((self.random.usize(..2), self.now + 0.125));
        }
        self.now += 0.25;
        self.print(&said);
    }

    fn read_log(&mut self, lines: usize) {
        for line in self.unread_log.drain(..lines) {
            let clock = Clock::Live { now: at(self.now), written: at(self.now) };
            self.tracker.read(&mut self.log, Input::Bytes(line.as_bytes()), clock);
        }
        if self.unread_log.is_empty() {
            self.log.written_after = at(self.now);
        }
    }

    fn step(&mut self) {
        self.now += self.random.choice([0.125, 0.5, 2.0, 40.0]).unwrap();
        let stream = self.random.usize(..2);
        match self.random.u8(..14) {
            0 | 1 => self.rows.push((stream, self.now)),
            2..6 => self.read_stream(stream),
            6 | 7 => self.commit(),
            8 => self.crash(),
            9 | 10 => self.look_at_source(),
            11 | 12 => {
                let lines = self.random.usize(..=self.unread_log.len());
                self.read_log(lines);
            }
            _ => self.tracker = rmp_serde::from_slice(&rmp_serde::to_vec_named(&self.tracker).unwrap()).unwrap(),
        }
    }

    fn catch_up(&mut self) {
        self.now += 2.0;
        self.commit();
        self.read_log(self.unread_log.len());
        (0..2).for_each(|stream| self.read_stream(stream));
        self.commit();
        self.look_at_source();
        self.read_log(self.unread_log.len());
    }

    /// The time through which `wait` would succeed.
    fn proven(&mut self, stream: Option<usize>) -> Option<Time> {
        self.tracker.tick(at(self.now), |_| Expectations::default());
        self.tracker.views().pop()?.has_arrived(stream.map(|it| STREAMS[it]), at(-10.0)).ok()
    }
}

#[test]
fn wait_never_succeeds_before_the_rows_are_there_and_does_once_they_are() {
    for (seed, habit) in (0..200).zip([Habit::Heartbeats, Habit::Positions, Habit::OwnLag, Habit::Runs].iter().cycle())
    {
        let mut world = World::new(seed, *habit);
        world.catch_up();
        for _ in 0..80 {
            world.step();
            for stream in [None, Some(0), Some(1)] {
                let proven = world.proven(stream);
                let missing = world.missing().find(|(_, row)| stream.is_none_or(|stream| stream == row.0));
                assert!(missing.is_none_or(|(_, row)| proven <= Some(at(row.1))), "{seed} {habit:?} {stream:?}");
            }
        }
        let as_of = at(world.now);
        world.catch_up();
        assert!(world.proven(None) >= Some(as_of), "{seed} {habit:?}");
    }
}
