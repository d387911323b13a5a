//! A dashboard, which numbers its panels and lays them out in the order that they are added.

use serde_json::{Value, json};

use super::panel::Panel;
use super::promql::one_line;
use super::{pretty, variable};

const GRID_WIDTH: u32 = 24;

pub struct Dashboard {
    /// The stem of its file, and the end of its uid.
    pub name: &'static str,
    title: &'static str,
    description: &'static str,
    links: Vec<Value>,
    variables: Vec<Value>,
    annotations: Vec<Value>,
    panels: Vec<Value>,
    /// How many panels have taken their id from their order.
    numbered: usize,
    /// Where the next row starts.
    bottom: u32,
}

impl Dashboard {
    pub fn new(name: &'static str, title: &'static str, description: &'static str) -> Self {
        let variables = vec![variable::datasource("datasource", "Prometheus", "prometheus")];
        Self {
            name,
            title,
            description,
            links: Vec::new(),
            variables,
            annotations: Vec::new(),
            panels: Vec::new(),
            numbered: 0,
            bottom: 0,
        }
    }

    pub fn links(mut self, links: impl IntoIterator<Item = Value>) -> Self {
        self.links.extend(links);
        self
    }

    pub fn variables(mut self, variables: impl IntoIterator<Item = Value>) -> Self {
        self.variables.extend(variables);
        self
    }

    pub fn annotations(mut self, annotations: impl IntoIterator<Item = Value>) -> Self {
        self.annotations.extend(annotations);
        self
    }

    /// A heading under which the rows that follow are folded away.
    pub fn fold(mut self, id: usize, title: &str) -> Self {
        self = self.heading(title);
        let heading = self.panels.last_mut().unwrap();
        (heading["id"], heading["collapsed"]) = (json!(id), json!(true));
        self
    }

    /// A title over the rows that follow.
    pub fn heading(mut self, title: &str) -> Self {
        let id = self.next_id();
        self.panels.push(json!({
            "id": id,
            "type": "row",
            "title": title,
            "gridPos": {"w": GRID_WIDTH, "h": 1, "x": 0, "y": self.bottom},
            "collapsed": false,
            "panels": [],
        }));
        self.bottom += 1;
        self
    }

    /// Panels side by side. Those without a width of their own share what the others leave.
    pub fn row<const N: usize>(mut self, panels: [Panel; N]) -> Self {
        let taken: u32 = panels.iter().filter_map(|panel| panel.width).sum();
        let sharing = panels.iter().filter(|panel| panel.width.is_none()).count() as u32;
        let height = panels.iter().map(|panel| panel.height).max().unwrap();
        let mut x = 0;
        for panel in panels {
            let width = panel.width.unwrap_or_else(|| (GRID_WIDTH - taken) / sharing);
            let place = json!({"w": width, "h": height, "x": x, "y": self.bottom});
            let id = panel.id.unwrap_or_else(|| self.next_id());
            let fold = self.panels.last_mut().filter(|last| last["collapsed"] == true);
            match fold.and_then(|fold| fold["panels"].as_array_mut()) {
                Some(folded) => folded.push(panel.into_json(id, place)),
                None => self.panels.push(panel.into_json(id, place)),
            }
            x += width;
        }
        self.bottom += height;
        self
    }

    fn next_id(&mut self) -> usize {
        self.numbered += 1;
        self.numbered
    }

    pub fn to_json(&self) -> String {
        pretty::print(&json!({
            "id": null,
            "uid": format!("lagline-{}", self.name),
            "title": format!("lagline / {}", self.title),
            "description": self.description,
            "tags": ["lagline"],
            "schemaVersion": 39,
            "editable": true,
            "graphTooltip": 1,
            "refresh": "30s",
            "time": {"from": "now-3h", "to": "now"},
            "links": self.links,
            "templating": {"list": self.variables},
            "annotations": {"list": self.annotations},
            "panels": self.panels,
        }))
    }
}

/// Marks the charts wherever `expr` has a value.
pub fn annotation(name: &str, title: &str, expr: &str) -> Value {
    json!({
        "name": name,
        "datasource": variable::prometheus(),
        "enable": true,
        "hide": false,
        "iconColor": "red",
        "expr": one_line(expr),
        "titleFormat": title,
        "tagKeys": "workload_namespace,pipeline",
    })
}

/// The address of a dashboard, on the data source that the reader has picked.
pub fn url(name: &str) -> String {
    format!("/d/lagline-{name}?${{datasource:queryparam}}")
}

/// A link to another dashboard, which keeps the time range.
pub fn link(title: &str, tooltip: &str, url: &str) -> Value {
    json!({
        "type": "link",
        "title": title,
        "url": url,
        "tooltip": tooltip,
        "icon": "dashboard",
        "tags": [],
        "asDropdown": false,
        "includeVars": false,
        "keepTime": true,
        "targetBlank": false,
    })
}

/// A link that opens in a new tab.
pub fn external_link(title: &str, tooltip: &str, url: &str) -> Value {
    let mut link = link(title, tooltip, url);
    link["icon"] = json!("external link");
    link["keepTime"] = json!(false);
    link["targetBlank"] = json!(true);
    link
}
