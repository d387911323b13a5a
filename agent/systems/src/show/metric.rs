//! The definition of a metric, and the means by which it gives its series.

use lagline_core::Histogram;
use prometheus::proto::MetricType;

type ReadSeries<T> = dyn Fn(&T, &mut Series<'_>) + Send + Sync;

/// A metric whose series come from a `T`.
pub struct Metric<T> {
    /// Without the `lagline_` prefix.
    pub name: &'static str,
    pub kind: MetricType,
    /// Besides `pipeline` and `workload_namespace`, which every pipeline's series has.
    pub labels: &'static [&'static str],
    pub help: &'static str,
    pub read: Box<ReadSeries<T>>,
}

#[derive(Clone, Copy)]
pub enum PointValue<'a> {
    Number(f64),
    Histogram(&'a Histogram),
}

/// Takes one metric's series, each with the values of its labels. An unknown value makes no series.
pub struct Series<'a>(pub &'a mut dyn FnMut(&[&str], PointValue<'_>));

type Labels = &'static [&'static str];

pub fn counter<T: 'static>(
    name: &'static str,
    labels: Labels,
    help: &'static str,
    read: fn(&T, &mut Series<'_>),
) -> Metric<T> {
    Metric { name, kind: MetricType::COUNTER, labels, help, read: Box::new(read) }
}

pub fn gauge<T: 'static>(
    name: &'static str,
    labels: Labels,
    help: &'static str,
    read: fn(&T, &mut Series<'_>),
) -> Metric<T> {
    Metric { kind: MetricType::GAUGE, ..counter(name, labels, help, read) }
}

pub fn histogram<T: 'static>(
    name: &'static str,
    labels: Labels,
    help: &'static str,
    read: fn(&T, &mut Series<'_>),
) -> Metric<T> {
    Metric { kind: MetricType::HISTOGRAM, ..counter(name, labels, help, read) }
}

impl<T: 'static> Metric<T> {
    /// The same metric, read from a larger value that holds a `T`.
    pub fn within<Whole: 'static>(self, part: fn(&Whole) -> &T) -> Metric<Whole> {
        let Metric { name, kind, labels, help, read } = self;
        Metric { name, kind, labels, help, read: Box::new(move |whole, out| read(part(whole), out)) }
    }
}

impl Series<'_> {
    pub fn value(&mut self, labels: &[&str], value: Option<f64>) {
        if let Some(value) = value {
            (self.0)(labels, PointValue::Number(value));
        }
    }

    pub fn count(&mut self, labels: &[&str], count: Option<u64>) {
        self.value(labels, count.map(|count| count as f64));
    }

    pub fn counts(&mut self, by_label: &[(&str, Option<u64>)]) {
        by_label.iter().for_each(|(label, count)| self.count(&[label], *count));
    }

    pub fn one_of(&mut self, words: &[&str], chosen: &str) {
        words.iter().for_each(|word| self.count(&[word], Some(u64::from(*word == chosen))));
    }

    pub fn histogram(&mut self, labels: &[&str], times: &Histogram) {
        (self.0)(labels, PointValue::Histogram(times));
    }
}
