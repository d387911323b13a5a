//! Metrics, read from a view whenever they are wanted, so that a series ends when its subject does.
//!
//! The catalogue gives each metric's [`MetricPoint`]s, which belong to no format.
//! `exposition` and `continuity` read them.

pub mod catalogue;
mod continuity;
mod dataflows;
mod exposition;
mod point;

use lagline_core::view::PipelineView;
use prometheus::proto::MetricType;

use self::catalogue::{CATALOGUE, Metric, Read};
pub use self::continuity::{Adjustments, Continuity};
use self::point::{MetricPoint, PointValue};
use crate::export::View;

/// One family at a time, so that only one is ever in memory twice.
pub fn encode(view: &View) -> String {
    let mut text = String::new();
    for metric in CATALOGUE {
        exposition::write_family(view, metric, &mut text);
    }
    text
}

/// Visits the points whose values only rise: those of counters and histograms.
fn each_rising_point(view: &View, visit: &mut dyn FnMut(MetricPoint<'_>)) {
    CATALOGUE
        .iter()
        .filter(|metric| metric.kind != MetricType::GAUGE)
        .for_each(|metric| each_point(view, metric, visit));
}

fn each_point<'a>(view: &'a View, metric: &'a Metric, visit: &'a mut dyn FnMut(MetricPoint<'_>)) {
    let mut out = Series { metric, pipeline: None, visit };
    match metric.read {
        Read::Agent(read) => read(view, &mut out),
        Read::Pipeline(read) => {
            for pipeline in &view.report.pipelines {
                out.pipeline = Some(pipeline);
                read(pipeline, &mut out);
            }
        }
    }
}

/// Takes one metric's series, and hands each on as a point. An unknown value makes no series.
pub struct Series<'a> {
    metric: &'a Metric,
    pipeline: Option<&'a PipelineView>,
    visit: &'a mut dyn FnMut(MetricPoint<'_>),
}

impl Series<'_> {
    fn point(&mut self, label_values: &[&str], value: PointValue<'_>) {
        (self.visit)(MetricPoint { metric: self.metric, pipeline: self.pipeline, label_values, value });
    }

    fn value(&mut self, labels: &[&str], value: Option<f64>) {
        if let Some(value) = value {
            self.point(labels, PointValue::Number(value));
        }
    }

    fn count(&mut self, labels: &[&str], count: Option<u64>) {
        self.value(labels, count.map(|count| count as f64));
    }

    fn counts(&mut self, by_label: &[(&str, Option<u64>)]) {
        by_label.iter().for_each(|(label, count)| self.count(&[label], *count));
    }

    fn one_of(&mut self, words: &[&str], chosen: &str) {
        words.iter().for_each(|word| self.count(&[word], Some(u64::from(*word == chosen))));
    }

    fn histogram(&mut self, labels: &[&str], times: &lagline_core::Histogram) {
        self.point(labels, PointValue::Histogram(times));
    }
}
