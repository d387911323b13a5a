//! The four kinds of panel. None of them draws an unknown value as a known one.

use serde_json::{Map, Value, json};

use super::promql::{Word, one_line};
use super::variable::prometheus;

pub const GREY: &str = "#808080";

#[derive(Default)]
pub struct Panel {
    kind: &'static str,
    title: &'static str,
    description: &'static str,
    pub(super) id: Option<usize>,
    pub(super) width: Option<u32>,
    pub(super) height: u32,
    targets: Vec<Value>,
    defaults: Value,
    overrides: Vec<Value>,
    options: Value,
    /// A table's fields, from left to right.
    columns: Vec<String>,
}

/// A single value, as it is at the end of the time range.
pub fn stat(title: &'static str, description: &'static str) -> Panel {
    let defaults =
        json!({"unit": "none", "noValue": "unknown", "color": {"mode": "thresholds"}, "thresholds": thresholds(&[])});
    let options = json!({
        "colorMode": "value",
        "graphMode": "none",
        "justifyMode": "auto",
        "orientation": "auto",
        "textMode": "value",
        "wideLayout": true,
        "showPercentChange": false,
        "percentChangeColorMode": "standard",
        "reduceOptions": {"calcs": ["last"], "values": false},
    });
    Panel { kind: "stat", title, description, height: 4, defaults, options, ..Panel::default() }
}

/// Lines over time.
pub fn chart(title: &'static str, description: &'static str) -> Panel {
    let defaults = json!({
        "unit": "none",
        "color": {"mode": "palette-classic"},
        "custom": {
            "drawStyle": "line",
            "lineWidth": 1,
            "fillOpacity": 0,
            "showPoints": "auto",
            "spanNulls": false,
            "axisSoftMin": 0,
        },
    });
    let options = json!({
        "legend": {"showLegend": true, "displayMode": "list", "placement": "bottom", "calcs": []},
        "tooltip": {"mode": "multi", "sort": "desc"},
    });
    Panel { kind: "timeseries", title, description, height: 8, defaults, options, ..Panel::default() }
}

/// Bands of colour over time, one colour for each word.
pub fn timeline(title: &'static str, description: &'static str, words: &[Word]) -> Panel {
    let defaults = json!({
        "color": fixed_colour(GREY),
        "mappings": mappings(words),
        "custom": {"fillOpacity": 80, "lineWidth": 0},
    });
    let options = json!({
        "mergeValues": true,
        "rowHeight": 0.9,
        "showValue": "auto",
        "alignValue": "left",
        "legend": {"showLegend": false, "placement": "bottom", "calcs": []},
        "tooltip": {"mode": "single", "sort": "none"},
    });
    Panel { kind: "state-timeline", title, description, height: 4, defaults, options, ..Panel::default() }
}

/// Queries side by side, joined on their labels. It is sorted by the columns named in `sort_by`, largest first.
pub fn table(title: &'static str, description: &'static str, sort_by: &[&str]) -> Panel {
    let defaults = json!({
        "noValue": "-",
        "color": {"mode": "thresholds"},
        "thresholds": thresholds(&[]),
        "custom": {"align": "auto", "cellOptions": {"type": "auto"}, "inspect": false, "minWidth": 100},
    });
    let sort_by: Value = sort_by.iter().map(|column| json!({"displayName": column, "desc": true})).collect();
    let options = json!({"frameIndex": 0, "showHeader": true, "cellHeight": "sm", "sortBy": sort_by});
    Panel { kind: "table", title, description, height: 13, defaults, options, ..Panel::default() }
}

impl Panel {
    /// The one value of a stat.
    pub fn value(self, expr: String) -> Self {
        let title = self.title;
        self.series(title, expr)
    }

    /// Several values in one stat, each under its name.
    pub fn values(mut self, legend: &str, expr: String) -> Self {
        self.options["textMode"] = json!("value_and_name");
        self.series(legend, expr)
    }

    /// A stat that shows a label in place of the value.
    pub fn text(mut self, legend: &str, expr: String) -> Self {
        self.options["textMode"] = json!("name");
        self.series(legend, expr)
    }

    pub fn series(mut self, legend: &str, expr: String) -> Self {
        self.add_target(expr)["legendFormat"] = json!(legend);
        self
    }

    /// Draws the exemplars of the query that was added last. Only a histogram's buckets have any.
    pub fn exemplars(mut self) -> Self {
        self.targets.last_mut().unwrap()["exemplar"] = json!(true);
        self
    }

    /// A column of a table that shows a label. `style` is an object of Grafana's field properties.
    pub fn label_column(mut self, heading: &str, label: &str, style: Value) -> Self {
        let mut properties = Map::from_iter([("displayName".to_owned(), json!(heading))]);
        properties.extend(style.as_object().unwrap().clone());
        self.columns.push(label.to_owned());
        self.style_named(label, properties.into())
    }

    /// A column of a table that shows a query's value.
    pub fn column(mut self, heading: &str, expr: String, style: Value) -> Self {
        let target = self.add_target(expr);
        target["format"] = json!("table");
        let field = format!("Value #{}", target["refId"].as_str().unwrap());
        self.label_column(heading, &field, style)
    }

    /// Turns the order of a table round.
    pub fn smallest_first(mut self) -> Self {
        self.options["sortBy"].as_array_mut().unwrap().iter_mut().for_each(|column| column["desc"] = json!(false));
        self
    }

    pub fn unit(self, unit: &str) -> Self {
        self.with_default("unit", json!(unit))
    }

    /// What to show when the query returns nothing.
    pub fn when_absent(self, text: &str) -> Self {
        self.with_default("noValue", json!(text))
    }

    /// Shows each number as its word.
    pub fn words(self, words: &[Word]) -> Self {
        self.with_default("mappings", mappings(words))
    }

    /// Colours a count unless it is 0.
    pub fn when_any(self, colour: &str) -> Self {
        self.with_default("thresholds", thresholds(&[(json!(1), colour)]))
    }

    pub fn stacked(mut self) -> Self {
        self.defaults["custom"]["fillOpacity"] = json!(60);
        self.defaults["custom"]["stacking"] = json!({"mode": "normal", "group": "A"});
        self
    }

    /// Styles the series that has this name.
    pub fn style_named(self, name: &str, style: Value) -> Self {
        self.with_override(json!({"id": "byName", "options": name}), style)
    }

    /// Styles every series of the query that was added last.
    pub fn style_last(self, style: Value) -> Self {
        let matcher = json!({"id": "byFrameRefID", "options": self.targets.last().unwrap()["refId"]});
        self.with_override(matcher, style)
    }

    /// Links to a panel name its id. So one that has moved keeps its id, and one that goes between others takes one from 101 up.
    pub fn id(self, id: usize) -> Self {
        Self { id: Some(id), ..self }
    }

    /// In 24ths of the dashboard.
    pub fn width(self, width: u32) -> Self {
        Self { width: Some(width), ..self }
    }

    pub fn height(self, height: u32) -> Self {
        Self { height, ..self }
    }

    fn add_target(&mut self, expr: String) -> &mut Value {
        // Over a range, these two would go on showing the last value that was known.
        let instant = matches!(self.kind, "stat" | "table");
        let id = ('A'..='Z').nth(self.targets.len()).unwrap();
        // The chart puts every dashboard in one ConfigMap, which `kubectl apply` limits to 256 KiB.
        let expr = one_line(&expr);
        let target =
            json!({"refId": id, "datasource": prometheus(), "expr": expr, "instant": instant, "range": !instant});
        self.targets.push(target);
        self.targets.last_mut().unwrap()
    }

    fn with_default(mut self, key: &str, value: Value) -> Self {
        self.defaults[key] = value;
        self
    }

    fn with_override(mut self, matcher: Value, style: Value) -> Self {
        let properties: Value =
            style.as_object().unwrap().iter().map(|(id, value)| json!({"id": id, "value": value})).collect();
        self.overrides.push(json!({"matcher": matcher, "properties": properties}));
        self
    }

    pub(super) fn into_json(self, id: usize, place: Value) -> Value {
        let mut panel = json!({
            "id": id,
            "type": self.kind,
            "title": self.title,
            "description": self.description,
            "gridPos": place,
            "datasource": prometheus(),
            "targets": self.targets,
            "fieldConfig": {"defaults": self.defaults, "overrides": self.overrides},
            "options": self.options,
        });
        if self.kind == "table" {
            let fields = ["Time"].into_iter().chain(self.columns.iter().map(String::as_str));
            let order: Value = fields.zip(0..).collect();
            panel["transformations"] = json!([
                {"id": "merge", "options": {}},
                {"id": "organize", "options": {"excludeByName": {"Time": true}, "indexByName": order}},
            ]);
        }
        panel
    }
}

pub fn mappings(words: &[Word]) -> Value {
    let option = |(word, number, colour): &Word| (number.to_string(), json!({"text": word, "color": colour}));
    json!([{"type": "value", "options": Value::from_iter(words.iter().map(option))}])
}

/// The colour of text, and then each colour from its value upwards.
pub fn thresholds(colours: &[(Value, &str)]) -> Value {
    let mut steps = vec![json!({"color": "text", "value": null})];
    steps.extend(colours.iter().map(|(from, colour)| json!({"color": colour, "value": from})));
    json!({"mode": "absolute", "steps": steps})
}

pub fn fixed_colour(colour: &str) -> Value {
    json!({"mode": "fixed", "fixedColor": colour})
}

pub fn dashed() -> Value {
    json!({"fill": "dash", "dash": [10, 10]})
}
