//! A program that takes a command on each line of its input, and answers each with one line.

use std::io::{BufRead, BufReader, Read};
use std::process::ChildStdout;

use super::*;

pub struct Dialogue {
    pub process: Process,
    answers: BufReader<ChildStdout>,
}

impl Dialogue {
    pub fn start(command: &mut Command) -> Dialogue {
        let mut process = Process::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let answers = BufReader::new(process.0.stdout.take().unwrap());
        Dialogue { process, answers }
    }

    /// Runs commands that have `;` between them, and returns the last one's answer.
    #[track_caller]
    pub fn run(&mut self, commands: &str) -> String {
        let mut answer = String::new();
        for command in commands.split(';') {
            writeln!(self.process.0.stdin.as_ref().unwrap(), "{}", command.trim()).unwrap();
            let Some(line) = self.answers.by_ref().lines().next() else { panic!("the program ended at: {command}") };
            answer = line.unwrap();
        }
        answer
    }
}
