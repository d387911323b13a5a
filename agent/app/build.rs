//! Has `cargo test` run at least eight tests at a time. Most of them wait for an agent, and leave their core idle.

use std::num::NonZero;

fn main() {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    println!("cargo::rustc-env=RUST_TEST_THREADS={}", cores.max(8));
    println!("cargo::rerun-if-changed=agent/app/build.rs");
}
