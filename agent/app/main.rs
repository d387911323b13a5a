//! lagline: what a replication pipeline has committed, how far behind it is, and what is holding it up.

mod agent;
mod cli;
mod cluster;
mod config;
mod engine;
mod export;
mod http;
mod input;
mod job;
mod sql;
mod store;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use lagline_systems::util::terminal::{plain, start_logging};

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|first| first == sql::worker::ARGUMENT) {
        return sql::worker::main();
    }
    let command = cli::Cli::parse();
    start_logging();
    command.execute().unwrap_or_else(|error| {
        // As in `lagline analyze log | head`.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        let _ = format!("{error:#}").lines().try_for_each(|line| writeln!(io::stderr(), "lagline: {}", plain(line)));
        ExitCode::from(if error.is::<cli::Misuse>() { 2 } else { 1 })
    })
}
