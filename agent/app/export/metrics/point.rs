//! One series of a metric, and its value in one view.

use lagline_core::Histogram;
use lagline_core::view::PipelineView;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::catalogue::Metric;

pub(super) struct MetricPoint<'a> {
    pub metric: &'a Metric,
    pub pipeline: Option<&'a PipelineView>,
    /// In the order of the metric's own labels. Those at the end may be left off.
    pub label_values: &'a [&'a str],
    pub value: PointValue<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum PointValue<'a> {
    Number(f64),
    Histogram(&'a Histogram),
}

/// One number of a point. A counter has only the first, and a histogram has the others.
#[derive(Clone, Copy)]
pub(super) enum Figure {
    Value,
    Count,
    Sum,
    Bucket(usize),
}

impl<'a> MetricPoint<'a> {
    /// Names and values, the pipeline's first. An empty value means that the series lacks that label.
    pub fn labels(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let of_pipeline = self.pipeline.into_iter().flat_map(|pipeline| {
            [
                ("pipeline", pipeline.name.as_str()),
                ("workload_namespace", pipeline.workload_namespace.as_deref().unwrap_or_default()),
            ]
        });
        of_pipeline.chain(self.metric.labels.iter().copied().zip(self.label_values.iter().copied()))
    }

    pub fn each_figure(&self, mut visit: impl FnMut(Figure, f64)) {
        match self.value {
            PointValue::Number(value) => visit(Figure::Value, value),
            PointValue::Histogram(times) => {
                visit(Figure::Count, times.count() as f64);
                visit(Figure::Sum, times.sum().as_secs_f64());
                for (index, (_, count)) in times.cumulative().enumerate() {
                    visit(Figure::Bucket(index), count as f64);
                }
            }
        }
    }

    /// Names one figure of this series. Saved state holds these hashes, so they must never change.
    pub fn hash(&self, figure: Figure) -> u64 {
        let seed = match figure {
            Figure::Value | Figure::Count => 0,
            Figure::Sum => 1,
            Figure::Bucket(index) => 2 + index as u64,
        };
        let of_name = xxh3_64_with_seed(self.metric.name.as_bytes(), seed);
        self.labels().fold(of_name, |hash, (_, value)| xxh3_64_with_seed(value.as_bytes(), hash))
    }
}
