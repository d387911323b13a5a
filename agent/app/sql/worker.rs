//! The process of one query. It reads a `WorkOrder` and then the rows of each table, and writes the outcome of each
//! statement. All are MessagePack, and each list ends in a nil.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::Value;

use super::database::{QueryDatabase, WorkOrder};
use super::{Outcome, syntax};

/// It is no command, since only the agent has a use for it.
pub const ARGUMENT: &str = "sql-worker";
/// Room for the program's own data, beside the query's.
const OWN_BYTES: usize = 8 << 20;
const STACK_BYTES: usize = 8 << 20;

pub fn main() -> ExitCode {
    if work().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn work() -> anyhow::Result<()> {
    let order: WorkOrder = rmp_serde::from_read(io::stdin().lock())?;
    confine(order.memory_bytes);
    let mut output = BufWriter::new(io::stdout().lock());
    let mut say = |outcome: Option<&Outcome>| {
        rmp_serde::encode::write(&mut output, &outcome)?;
        anyhow::Ok(output.flush()?)
    };
    match QueryDatabase::open(&order, next_row) {
        Err(failure) => say(Some(&Err(failure)))?,
        Ok(mut database) => {
            end_with_the_agent()?;
            for statement in syntax::statements(&order.call.sql) {
                let outcome = database.answer(statement);
                say(Some(&outcome))?;
                if outcome.is_err() {
                    break;
                }
            }
        }
    }
    say(None)
}

fn next_row() -> Option<Vec<Value>> {
    // The agent has gone, and half a table must answer nothing.
    rmp_serde::from_read(io::stdin().lock()).unwrap_or_else(|_| std::process::exit(1))
}

/// These stand behind SQLite's own limit, which is all that there is where the system ignores them.
fn confine(memory_bytes: usize) {
    let data = memory_bytes.saturating_add(OWN_BYTES);
    for (resource, most) in [(Resource::Data, data), (Resource::Stack, STACK_BYTES), (Resource::Core, 0)] {
        let most = Some(getrlimit(resource).current.unwrap_or(u64::MAX).min(most as u64));
        let _ = setrlimit(resource, Rlimit { current: most, maximum: most });
    }
    // If the machine runs out of memory, the kernel should pick this process and not the agent.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
}

/// The agent holds the input open for as long as it wants the answer, and however it ends, the input closes.
fn end_with_the_agent() -> io::Result<()> {
    let watch = || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(1)
    };
    std::thread::Builder::new().stack_size(64 << 10).spawn::<_, ()>(watch).map(drop)
}
