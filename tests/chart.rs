use std::process::Command;

use serde::Deserialize;
use serde_json::{Value, json};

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
    lagline_monitoring::generated::assert_file("deploy/kustomize/lagline.yaml", &rendered);
    let renders = |values| helm(&["template", "--set", values]).output().unwrap().status.success();
    assert!(renders("enabled=true,otlp=null,tls=null,pipelines=null,agent.config=null,agent.kubernetes=null"));
    for values in [
        "monitoring.lables.release=kps",
        "monitoring.intervalSeconds=300",
        "monitoring.force=true,monitoring.disabledAlerts={LaglineTypo}",
        "agent.config.limits.stream=5",
        "central.kafka[0].broker=kafka:9092",
        "central.config.inputs.hudi[0].paht=/data",
        "otlp.endpont=http://collector:4318",
        "central.ingress.enabled=true",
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
}

/// `helm upgrade --reuse-values` leaves unset every value that the installed release did not have.
#[test]
#[ignore = "needs helm"]
fn values_that_the_last_release_lacked_mean_their_defaults_when_unset() {
    let rendered = |more: &str| {
        let values = format!("monitoring.force=true,central.enabled=true,auth.existingSecret=token{more}");
        stdout_of(&mut helm(&["template", "lagline", "--set", &values]))
    };
    assert_eq!(rendered(",monitoring.alerts=null,tls=null,central.mysql=null,central.comparisons=null"), rendered(""));
}

#[test]
#[ignore = "needs helm"]
fn those_who_alert_from_grafana_get_the_recording_rules_alone() {
    let values = "monitoring.force=true,monitoring.alerts=false";
    let all = documents(&stdout_of(&mut helm(&["template", "lagline", "--set", values])));
    let groups = &all.iter().find(|object| object["kind"] == "PrometheusRule").unwrap()["spec"]["groups"];
    let shipped = documents(&std::fs::read_to_string(project_file("dashboards/alerts/recording.yaml")).unwrap());
    assert_eq!(*groups, shipped[0]["groups"]);
}

#[test]
#[ignore = "needs helm"]
fn no_monitor_or_rule_is_left_out_in_silence() {
    for (arguments, has_them, warns) in [
        (&[][..], false, true),
        (&["--set", "monitoring.podMonitor=false,monitoring.rules=false"], false, false),
        (&["--set", "monitoring.force=true"], true, false),
        (&["--api-versions", "monitoring.coreos.com/v1"], true, false),
    ] {
        let rendered = stdout_of(helm(&["template"]).args(arguments));
        let found = ["kind: PodMonitor", "kind: PrometheusRule", "lagline/warning"].map(|text| rendered.contains(text));
        assert_eq!(found, [has_them, has_them, warns], "{arguments:?}");
    }
}

#[test]
#[ignore = "needs helm"]
fn values_reach_the_manifests_in_the_form_that_the_api_server_keeps() {
    let values = tempfile::NamedTempFile::new().unwrap();
    let text = "
        otlp: {endpoint: 'http://collector:4318', metrics: true}
        agent: {podLabels: {team: 1234567}, podSecurityContext: {runAsNonRoot: true}}
        monitoring: {force: true, labels: {app.kubernetes.io/name: other}, relabelings: [{targetLabel: a}]}";
    std::fs::write(&values, text).unwrap();
    let all = documents(&stdout_of(helm(&["template"]).arg("--values").arg(values.path())));
    let find = |kind: &str| all.iter().find(|object| object["kind"] == kind).unwrap();

    let pod = &find("DaemonSet")["spec"]["template"];
    assert_eq!(pod["metadata"]["labels"]["team"], "1234567");
    assert_eq!(pod["spec"]["securityContext"]["runAsUser"], 65532);
    let instance = json!({"name": "OTEL_RESOURCE_ATTRIBUTES", "value": "service.instance.id=$(NODE_NAME)"});
    assert!(pod["spec"]["containers"][0]["env"].as_array().unwrap().contains(&instance));

    let monitor = find("PodMonitor");
    assert_eq!(monitor["metadata"]["labels"]["app.kubernetes.io/name"], "other");
    let relabelings = monitor["spec"]["podMetricsEndpoints"][0]["relabelings"].as_array().unwrap();
    assert!(relabelings.iter().all(|relabeling| relabeling["action"].is_string()), "{relabelings:?}");
}

#[test]
#[ignore = "needs helm"]
fn with_tenants_and_tls_every_caller_has_the_token_and_the_ca_and_the_ingress_has_no_metrics() {
    let values = "monitoring.force=true,tls.secretName=pair,central.ingress.enabled=true,central.ingress.host=example.com,\
        central.airbyte[0].url=http://server:8001,central.airbyte[0].namespace=airbyte,\
        central.config.auth.tokens[0].token=ours,central.config.auth.tokens[0].namespace=shop";
    let all = documents(&stdout_of(&mut helm(&["template", "lagline", "--set", values])));
    let find = |kind: &str| all.iter().find(|object| object["kind"] == kind).unwrap();

    let monitor = &find("PodMonitor")["spec"]["podMetricsEndpoints"][0];
    assert_eq!(monitor["authorization"]["credentials"], json!({"name": "lagline-token", "key": "token"}));
    let trust = json!({"serverName": "lagline.default.svc", "ca": {"secret": {"name": "pair", "key": "ca.crt"}}});
    assert_eq!([&monitor["scheme"], &monitor["tlsConfig"]], [&json!("https"), &trust]);

    let ingress = find("Ingress");
    assert_eq!(ingress["metadata"]["annotations"]["nginx.ingress.kubernetes.io/backend-protocol"], "HTTPS");
    let is_exposed = |route: &&Value| {
        ingress["spec"]["rules"][0]["http"]["paths"].as_array().unwrap().iter().any(|rule| {
            let is_below = route.as_str().unwrap().starts_with(rule["path"].as_str().unwrap());
            rule["path"] == **route || is_below && rule["pathType"] != "Exact"
        })
    };
    let routes = json(&agent::Agent::start("").get("/nothing", &[]).1)["routes"].clone();
    assert_eq!(routes.as_array().unwrap().iter().filter(|route| !is_exposed(route)).collect::<Vec<_>>(), ["/metrics"]);

    for (kind, host) in [("DaemonSet", "lagline-agents.default.svc"), ("StatefulSet", "lagline.default.svc")] {
        let pod = &find(kind)["spec"]["template"]["spec"];
        let container = &pod["containers"][0];
        for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
            assert_eq!(container[probe]["httpGet"]["scheme"], "HTTPS");
        }
        assert_eq!(pod["hostAliases"], json!([{"ip": "127.0.0.1", "hostnames": [host]}]));
        for (list, entry) in [
            (&container["env"], json!({"name": "LAGLINE_AGENT", "value": format!("https://{host}:9788")})),
            (&container["env"], json!({"name": "LAGLINE_CA_FILE", "value": "/tls/ca.crt"})),
            (&container["volumeMounts"], json!({"name": "lagline-tls", "mountPath": "/tls", "readOnly": true})),
            (&pod["volumes"], json!({"name": "lagline-tls", "secret": {"secretName": "pair"}})),
        ] {
            assert!(list.as_array().unwrap().contains(&entry), "{entry}");
        }
    }

    let configs = ["agent.yaml", "central.yaml"].map(|name| find("ConfigMap")["data"][name].as_str().unwrap());
    let [node, central] = configs.map(|config| documents(config).remove(0));
    assert_eq!(node["inputs"]["kubernetes"]["airbyte_agent"], "https://lagline.default.svc:9788");
    assert_eq!(central["cluster"]["peers"], json!(["dns+https://lagline-agents.default.svc:9788"]));
    assert_eq!(central["cluster"]["ca_file"], "/tls/ca.crt");
    let tokens = json!([{"token": "ours", "namespace": "shop"}, {"token_file": "/secrets/token"}]);
    assert_eq!(central["auth"]["tokens"], tokens);
    let folder = tempfile::tempdir().unwrap();
    crate::tls::issue(&folder.path().join("tls"));
    std::fs::write(folder.path().join("token"), "x").unwrap();
    for config in configs {
        assert!(config.contains("cert_file: /tls/tls.crt"));
        std::fs::write(folder.path().join("c.yaml"), config.replace("/secrets/", "").replace("/tls/", "tls/")).unwrap();
        stdout_of(lagline().current_dir(&folder).env("NODE_NAME", "n1").args(["check", "--config", "c.yaml"]));
    }
}

#[test]
#[ignore = "needs helm"]
fn as_a_subchart_it_takes_a_platform_teams_values_and_always_renders_the_same() {
    let parent = tempfile::tempdir().unwrap();
    stdout_of(helm(&["package"]).arg("--destination").arg(parent.path().join("charts")));
    let chart = "{apiVersion: v2, name: platform, version: 1.0.0, dependencies: [{name: lagline, version: '*'}]}";
    std::fs::write(parent.path().join("Chart.yaml"), chart).unwrap();
    std::fs::copy(fixture("platform-values.yaml"), parent.path().join("values.yaml")).unwrap();
    let render = || stdout_of(Command::new("helm").args(["template", "infra"]).arg(parent.path()));
    assert_eq!(render(), render());

    let all = documents(&render());
    let at = |kind: &str, suffix: &str, pointer: &str| {
        let is_it = |it: &&Value| it["kind"] == kind && it["metadata"]["name"] == format!("infra-lagline{suffix}");
        all.iter().find(is_it).unwrap().pointer(pointer).cloned().unwrap_or_default()
    };
    #[rustfmt::skip]
    let expected = [
        ("DaemonSet", "", "/spec/template/metadata/labels/team", json!("data")),
        ("DaemonSet", "", "/spec/template/metadata/annotations/sidecar.istio.io~1inject", json!("false")),
        ("DaemonSet", "", "/spec/template/spec/securityContext/seLinuxOptions/type", json!("spc_t")),
        ("DaemonSet", "", "/spec/template/spec/securityContext/runAsUser", json!(65532)),
        ("DaemonSet", "", "/spec/template/spec/securityContext/runAsGroup", json!(0)),
        ("DaemonSet", "", "/spec/template/spec/volumes/3", json!({"name": "state", "emptyDir": {}})),
        ("StatefulSet", "-central", "/spec/template/spec/securityContext/runAsUser", Value::Null),
        ("StatefulSet", "-central", "/spec/template/spec/affinity", json!({"nodeAffinity": {}})),
        ("StatefulSet", "-central", "/spec/template/spec/serviceAccountName", json!("infra-lagline-central")),
        ("StatefulSet", "-central", "/spec/template/spec/containers/0/securityContext/readOnlyRootFilesystem", json!(false)),
        ("ServiceAccount", "-central", "/metadata/annotations/example.com~1role", json!("lake-reader")),
        ("Service", "", "/spec/ports/1", json!({"name": "sql", "port": 5432, "targetPort": "sql"})),
        ("Service", "", "/spec/ports/2/port", json!(4318)),
        ("Ingress", "", "/spec/tls/0/hosts/0", json!("lagline.example.com")),
        ("PodMonitor", "", "/spec/podMetricsEndpoints/0/relabelings/4/targetLabel", json!("cluster")),
        ("PrometheusRule", "", "/spec/groups/1/rules/0/labels/team", json!("data")),
    ];
    for (kind, suffix, pointer, value) in expected {
        assert_eq!(at(kind, suffix, pointer), value, "{kind} {pointer}");
    }
    assert!(!at("PrometheusRule", "", "/spec").to_string().contains(r#""alert":"LaglineSyncEmpty""#));

    let config = at("ConfigMap", "", "/data/central.yaml").as_str().unwrap().replace("/secrets/", "");
    assert!(["kafka:", "connect:", "hudi:", "formats:", "0.0.0.0:5432"].iter().all(|key| config.contains(key)));
    std::fs::write(parent.path().join("central.yaml"), config).unwrap();
    std::fs::write(parent.path().join("token"), "x").unwrap();
    stdout_of(lagline().current_dir(&parent).args(["check", "--config", "central.yaml"]));
}
