//! What a pipeline is charged. Each price is in bytes, and covers the thing itself, its copies in two views, and its
//! series in a scrape. The benchmark `memory` checks the prices against the agent's true size.

use super::Pipeline;
use super::budget::Usage;
use crate::types::name::PipelineId;

impl Pipeline {
    #[inline]
    pub fn usage(&self, id: &PipelineId) -> Usage {
        let ledger = self.ledger.size();
        let streams = ledger.named_streams + self.polled_streams;
        let operators = self.dataflows.as_ref().map_or(0, |dataflows| dataflows.entries());
        let series = 200 + 2 * id.as_str().len();
        let charges = [
            (1, 10_000 + 88 * series),
            (streams, 1000 + if self.has_stream_objectives { 11 } else { 9 } * series),
            (ledger.label_bytes, if self.has_stream_objectives { 28 } else { 22 }),
            (ledger.streams, 550),
            (ledger.drop_reasons + self.errors.0.len(), 600 + series),
            (ledger.runs, 700),
            (ledger.lanes, 500),
            (ledger.announced, 16),
            (ledger.checkpoints, 84),
            (ledger.held_commits, 400),
            (ledger.evicted_bytes, 1),
            (self.ledger.trails.len(), 1500),
            (self.reads.len(), 2500 + 2 * series),
            (self.phases.len(), 800 + 18 * series),
            (self.exemplars, 350),
            (self.nesting.len(), 300),
            (self.findings.all().len(), 1500),
            (self.past_signs.all().len(), 3000),
            (self.incidents.len(), 900),
            (self.timeline.len(), 150),
            (self.spells.len(), 800),
            (self.runs.recent.len(), 400),
            (operators, 500),
            (self.compared.tables, 4000 + 14 * series),
            (self.compared.bytes, 1),
        ];
        Usage {
            // The streams that report progress are nearly always those that are counted.
            streams: streams.max(self.reads.len()),
            checkpoints: ledger.checkpoints,
            operators,
            bytes: charges.iter().map(|(count, price)| count * price).sum(),
        }
    }
}
