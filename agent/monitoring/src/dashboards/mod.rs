//! One file for each dashboard.

mod agent;
mod bytewax;
mod dataflow;
mod fleet;
mod hudi;
mod merged;
mod navigation;
mod pipeline;

use super::builder::dashboard::Dashboard;

pub fn all() -> Vec<Dashboard> {
    vec![
        fleet::dashboard(),
        pipeline::dashboard(),
        agent::dashboard(),
        dataflow::dashboard(),
        hudi::dashboard(),
        bytewax::dashboard(),
    ]
}
