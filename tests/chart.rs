use std::process::Command;

use serde::Deserialize;
use serde_json::Value;

use crate::support::*;

fn documents(yaml: &str) -> Vec<Value> {
    serde_yaml::Deserializer::from_str(yaml).map(|document| Value::deserialize(document).unwrap()).collect()
}

fn helm(args: &[&str]) -> Command {
    let mut command = Command::new("helm");
    command.args(args).arg(project_file("deploy/helm/lagline"));
    command
}

#[test]
#[ignore = "needs helm"]
fn the_plain_manifests_are_the_charts() {
    stdout_of(&mut helm(&["lint", "--strict"]));
    let rendered = stdout_of(&mut Command::new(project_file("deploy/kustomize/render")));
    crate::generated::assert_file("deploy/kustomize/lagline.yaml", &rendered);
    let renders = |values| helm(&["template", "--set", values]).output().unwrap().status.success();
    assert!(renders("enabled=true,otlp=null,pipelines=null,agent.config=null,agent.kubernetes=null"));
    for values in [
        "monitoring.lables.release=kps",
        "monitoring.intervalSeconds=300",
        "central.airbyte[0].url=http://server:8001",
        "agent.hostNetwork=true,central.hostNetwork=true",
    ] {
        assert!(!renders(values), "{values}");
    }
}

#[test]
#[ignore = "needs helm"]
fn one_install_gives_valid_configs_the_rules_and_the_dashboards() {
    let values = "monitoring.grafanaUrl=https://grafana.example.com/,monitoring.labels.release=kps,otlp.endpoint=http://collector:4318,pipelines.data/nightly.success_every=26h,central.postgres[0].dsn=host=db,\
        central.powersync[0].pipeline=a/b,central.powersync[0].storage.uri=mongodb://db/a,central.powersync[0].source.uri=postgres://db,\
        central.airbyte[0].url=http://server:8001,central.airbyte[0].namespace=airbyte,agent.kubernetes.aliases.c1=shop";
    let crds = "monitoring.coreos.com/v1/PodMonitor,monitoring.coreos.com/v1/PrometheusRule";
    let all = documents(&stdout_of(&mut helm(&["template", "lagline", "--set", values, "--api-versions", crds])));
    let find = |kind: &str, name: &str| {
        all.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name).unwrap()
    };
    let source = |file: &str| documents(&std::fs::read_to_string(project_file(file)).unwrap()).remove(0);
    for kind in ["PodMonitor", "PrometheusRule"] {
        assert_eq!(find(kind, "lagline")["metadata"]["labels"]["release"], "kps");
    }
    let rules = source("dashboards/alerts/prometheus.yaml").to_string();
    let rules = rules
        .replace("\"/d/", "\"https://grafana.example.com/d/")
        .replace("\"severity\":", "\"namespace\":\"default\",\"severity\":");
    assert_eq!(find("PrometheusRule", "lagline")["spec"], json(&rules));
    assert_eq!(find("Service", "lagline-agents")["spec"]["clusterIP"], "None");
    assert!(
        find("ConfigMap", "lagline")["data"]["central.yaml"]
            .as_str()
            .unwrap()
            .contains("dns+http://lagline-agents.default.svc:9788")
    );
    for name in crate::dashboards::names() {
        let holder =
            find("ConfigMap", if name == "pipeline" { "lagline-dashboards-pipeline" } else { "lagline-dashboards" });
        assert!(holder.to_string().len() < 256 << 10);
        let shipped = holder["data"][format!("lagline-{name}.json")].as_str().unwrap();
        assert_eq!(json(shipped), source(&format!("dashboards/{name}.json")));
    }
    let inputs =
        |name: &str| documents(find("ConfigMap", "lagline")["data"][name].as_str().unwrap())[0]["inputs"].clone();
    assert_eq!(inputs("agent.yaml")["kubernetes"]["airbyte_agent"], "http://lagline.default.svc:9788");
    assert_eq!(inputs("central.yaml")["airbyte"][0]["aliases"]["c1"], "shop");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("token"), "x").unwrap();
    for (name, config) in find("ConfigMap", "lagline")["data"].as_object().unwrap() {
        std::fs::write(folder.path().join(name), config.as_str().unwrap().replace("/secrets/", "")).unwrap();
        stdout_of(lagline().current_dir(&folder).env("NODE_NAME", "n1").args(["check", "--config", name]));
    }
    assert!(!stdout_of(&mut helm(&["template"])).contains("monitoring.coreos.com"));
}
