//! One series of a metric, and its value in one view.

use lagline_core::view::PipelineView;
use prometheus::proto::MetricType;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::catalogue::{OF_AGENT, OF_PIPELINES};
use crate::export::View;
use crate::export::report::PipelineReport;
use crate::show::{Metric, PointValue, Series};

pub(super) struct MetricPoint<'a> {
    pub name: &'a str,
    pub label_names: &'a [&'a str],
    pub pipeline: Option<&'a PipelineView>,
    /// In the order of the metric's own labels. Those at the end may be left off.
    pub label_values: &'a [&'a str],
    pub value: PointValue<'a>,
}

/// One number of a point. A counter has only the first, and a histogram has the others.
#[derive(Clone, Copy)]
pub(super) enum Figure {
    Value,
    Count,
    Sum,
    Bucket(usize),
}

type Visit<'a> = dyn FnMut(MetricPoint<'_>) + 'a;

/// Visits the points whose values only rise: those of counters and histograms.
pub(super) fn each_rising_point(view: &View, visit: &mut Visit<'_>) {
    for metric in OF_PIPELINES.iter().filter(|metric| metric.kind != MetricType::GAUGE) {
        each_pipeline_point(view, metric, visit);
    }
    for metric in OF_AGENT.iter().filter(|metric| metric.kind != MetricType::GAUGE) {
        each_agent_point(view, metric, visit);
    }
}

pub(super) fn each_pipeline_point(view: &View, metric: &Metric<PipelineReport>, visit: &mut Visit<'_>) {
    for pipeline in &view.report.pipelines {
        each_point(metric, pipeline, Some(&pipeline.view), visit);
    }
}

pub(super) fn each_agent_point(view: &View, metric: &Metric<View>, visit: &mut Visit<'_>) {
    each_point(metric, view, None, visit);
}

fn each_point<T>(metric: &Metric<T>, from: &T, pipeline: Option<&PipelineView>, visit: &mut Visit<'_>) {
    let mut take = |label_values: &[&str], value: PointValue<'_>| {
        visit(MetricPoint { name: metric.name, label_names: metric.labels, pipeline, label_values, value });
    };
    (metric.read)(from, &mut Series(&mut take));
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
        of_pipeline.chain(self.label_names.iter().copied().zip(self.label_values.iter().copied()))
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
        let of_name = xxh3_64_with_seed(self.name.as_bytes(), seed);
        self.labels().fold(of_name, |hash, (_, value)| xxh3_64_with_seed(value.as_bytes(), hash))
    }
}
