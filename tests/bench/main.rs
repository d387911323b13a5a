//! What lagline costs: `cargo bench`, or `cargo bench --bench cost -- NAME...` for some of it. Linux only.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a benchmark")]

mod cluster;
mod comparing;
mod corpus;
mod growth;
mod ingest;
mod kafka;
mod memory;
mod others;
mod peers;
mod polls;
mod probe;
mod remote_write;
mod rules;
mod scaling;
#[allow(dead_code, reason = "shared with the tests")]
#[path = "../support/mod.rs"]
mod support;
mod tenants;

const BENCHMARKS: &[(&str, fn())] = &[
    ("lines", ingest::lines),
    ("otlp", ingest::otlp),
    ("spans", ingest::spans_of_many_pipelines),
    ("scrape", ingest::scrape),
    ("posts", ingest::posts),
    ("idle", growth::idle),
    ("pods", growth::pod_burst),
    ("states", growth::equal_states),
    ("wide", growth::wide),
    ("snapshots", growth::snapshots),
    ("memory", memory::floods),
    ("analyze", memory::analyze),
    ("tenants", tenants::siege),
    ("cluster", cluster::merge),
    ("wrap", others::wrap),
    ("hudi", others::hudi),
    ("kafka", kafka::partitions),
    ("polls-postgres", polls::postgres),
    ("polls-mysql", polls::mysql),
    ("polls-powersync", polls::powersync),
    ("polls-apis", polls::apis),
    ("verify", comparing::beside_reladiff),
    ("verify-tenfold", comparing::tenfold),
    ("verify-pace", comparing::beside_pgbench),
    ("rules", rules::from_outside),
    ("rules-within", rules::within_prometheus),
    ("scaling", scaling::tenfold),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, run) in BENCHMARKS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name)) {
        println!("\n{name}");
        run();
    }
}
