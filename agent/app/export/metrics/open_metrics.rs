//! Writes points as OpenMetrics text, which is the only text format that carries exemplars.
//!
//! No crate does it for us. `prometheus` has no exemplars. `prometheus-client` attaches them only to its own live
//! histograms, which cannot be restored, and spells the bound 1 as `le="1.0"`. Prometheus asks for this format by
//! default, so that spelling would end every stored series with `le="1"`.

use std::fmt::{self, Write};

use lagline_systems::show::PointValue;
use prometheus::proto::MetricType;

use super::point::{Family, MetricPoint, families};
use crate::export::View;

pub fn encode(view: &View) -> String {
    let mut text = String::new();
    for family in families() {
        let mut is_first = true;
        family.each_point(view, &mut |point| {
            // Writing to memory cannot fail.
            if std::mem::take(&mut is_first) {
                let _ = write_head(&family, &mut text);
            }
            let _ = write_point(&point, view, &mut text);
        });
    }
    text + "# EOF\n"
}

/// A counter's family is named without the suffix that its samples have.
fn head_name(family: &Family) -> &'static str {
    family.name.strip_suffix("_total").filter(|_| family.kind == MetricType::COUNTER).unwrap_or(family.name)
}

fn write_head(family: &Family, out: &mut String) -> fmt::Result {
    let (name, kind) = (head_name(family), format!("{:?}", family.kind).to_lowercase());
    writeln!(out, "# TYPE lagline_{name} {kind}\n# HELP lagline_{name} {}", Escaped(family.help))
}

fn write_point(point: &MetricPoint<'_>, view: &View, out: &mut String) -> fmt::Result {
    let times = match point.value {
        PointValue::Histogram(times) => times,
        PointValue::Number(value) => {
            write_sample(point, "", None, point.shown(value, &view.adjustments), out)?;
            return out.write_char('\n');
        }
    };
    let shown = point.shown_histogram(times, &view.adjustments);
    for (index, (bound, count)) in shown.cumulative.into_iter().chain([(f64::INFINITY, shown.count)]).enumerate() {
        write_sample(point, "_bucket", Some(bound), count as f64, out)?;
        if let Some(exemplar) = times.exemplar(index) {
            write!(out, " # {{trace_id=\"{:032x}\",span_id=\"{:016x}\"}}", exemplar.span.trace(), exemplar.span.span)?;
            write!(out, " {} {:.3}", exemplar.value.as_secs_f64(), exemplar.time.seconds())?;
        }
        out.write_char('\n')?;
    }
    write_sample(point, "_count", None, shown.count as f64, out)?;
    out.write_char('\n')?;
    write_sample(point, "_sum", None, shown.sum, out)?;
    out.write_char('\n')
}

fn write_sample(
    point: &MetricPoint<'_>,
    suffix: &str,
    bound: Option<f64>,
    value: f64,
    out: &mut String,
) -> fmt::Result {
    write!(out, "lagline_{}{suffix}", point.name)?;
    let mut separator = '{';
    for (name, value) in point.present_labels() {
        write!(out, "{}{name}=\"{}\"", std::mem::replace(&mut separator, ','), Escaped(value))?;
    }
    if let Some(bound) = bound {
        write!(out, "{}le=\"{}\"", std::mem::replace(&mut separator, ','), Spelt(bound))?;
    }
    write!(out, "{} {}", if separator == ',' { "}" } else { "" }, Spelt(value))
}

struct Escaped<'a>(&'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.contains(['\\', '"', '\n']) {
            return f.write_str(self.0);
        }
        f.write_str(&self.0.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
    }
}

struct Spelt(f64);

impl fmt::Display for Spelt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            f64::INFINITY => f.write_str("+Inf"),
            f64::NEG_INFINITY => f.write_str("-Inf"),
            finite => write!(f, "{finite}"),
        }
    }
}

/// A strict reader refuses the whole scrape otherwise.
#[test]
fn no_family_takes_a_name_that_another_reserves() {
    let mut names = std::collections::BTreeSet::new();
    for family in families() {
        assert_eq!(family.name.ends_with("_total"), family.kind == MetricType::COUNTER, "{}", family.name);
        let suffixes: &[&str] = match family.kind {
            MetricType::COUNTER => &["", "_total", "_created"],
            MetricType::HISTOGRAM => &["", "_bucket", "_count", "_sum", "_created"],
            _ => &[""],
        };
        for suffix in suffixes {
            assert!(names.insert(format!("{}{suffix}", head_name(&family))), "{}{suffix}", head_name(&family));
        }
    }
}
