//! Where spans and metrics go. A flag beats the standard `OTEL_*` variables, which beat the config file.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use lagline_systems::net::tls::TlsFiles;
use lagline_systems::util::scalar::{Endpoint, Parsed, Protocol, Secret};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::environment::{OtelEnv, either, millis, pairs};
use crate::config::Otlp;

#[derive(Clone, Copy, PartialEq)]
struct SentSignal {
    /// As the variables spell it.
    name: &'static str,
    path: &'static str,
    grpc_method: &'static str,
}

const TRACES: SentSignal = SentSignal {
    name: "TRACES",
    path: "/v1/traces",
    grpc_method: "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
};
const METRICS: SentSignal = SentSignal {
    name: "METRICS",
    path: "/v1/metrics",
    grpc_method: "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
};

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub url: Endpoint,
    pub protocol: Protocol,
    pub gzip: bool,
    pub headers: HeaderMap,
    pub tls: TlsFiles,
    pub timeout: Duration,
    /// Added to every Resource, such as the cluster's name.
    pub resource: Vec<(String, String)>,
}

impl Target {
    /// For spans. `None` when nothing names an endpoint, or the environment turns them off.
    pub fn resolve(flag: Option<&Endpoint>, config: &Otlp) -> anyhow::Result<Option<Target>> {
        Target::resolve_in(TRACES, flag, config, &OtelEnv::OF_PROCESS)
    }

    /// Only the config turns metrics on: where they are scraped already, a cluster's variables would double them.
    pub fn resolve_metrics(flag: Option<&Endpoint>, config: &Otlp) -> anyhow::Result<Option<Target>> {
        ensure!(
            config.metrics || config.metrics_endpoint.is_none(),
            "otlp.metrics_endpoint needs `otlp.metrics: true`"
        );
        if config.metrics { Target::resolve_in(METRICS, flag, config, &OtelEnv::OF_PROCESS) } else { Ok(None) }
    }

    fn resolve_in(
        signal: SentSignal,
        flag: Option<&Endpoint>,
        config: &Otlp,
        env: &OtelEnv<'_>,
    ) -> anyhow::Result<Option<Target>> {
        let name = signal.name;
        let is_off = env.parsed("OTEL_SDK_DISABLED", |text| either(text, ["true", "false"])) == Some(true)
            || env.text(&format!("OTEL_{name}_EXPORTER")).is_some_and(|text| text.eq_ignore_ascii_case("none"));
        if flag.is_none() && is_off {
            return Ok(None);
        }
        let Some((base, is_whole)) = endpoint(signal, flag, config, env) else {
            ensure!(signal == TRACES, "otlp.metrics needs otlp.endpoint, otlp.metrics_endpoint or an OTEL_* endpoint");
            return Ok(None);
        };
        let protocol = env.setting(name, "PROTOCOL", |text| either(text, ["grpc", "http/protobuf"]));
        let protocol = protocol.map_or(*config.protocol, |grpc| if grpc { Protocol::Grpc } else { Protocol::Http });
        let file = |key, configured: &Option<PathBuf>| {
            env.setting(name, key, |path| Ok(path.into())).or_else(|| configured.clone())
        };
        let mut headers = configured_headers(config)?;
        headers.extend(env.setting(name, "HEADERS", |text| header_map(pairs(text)?)).unwrap_or_default());
        Ok(Some(Target {
            url: match protocol {
                Protocol::Grpc => Endpoint(base.0.join(signal.grpc_method)?),
                Protocol::Http if is_whole => base,
                Protocol::Http => without_traces_path(base).with_path(signal.path),
            },
            protocol,
            gzip: env.setting(name, "COMPRESSION", |text| either(text, ["gzip", "none"])).unwrap_or(config.gzip),
            headers,
            tls: TlsFiles {
                ca: file("CERTIFICATE", &config.ca_file),
                cert: file("CLIENT_CERTIFICATE", &config.cert_file),
                key: file("CLIENT_KEY", &config.key_file),
            },
            timeout: env
                .setting(name, "TIMEOUT", millis)
                .filter(|time| !time.is_zero())
                .unwrap_or(config.timeout.get()),
            resource: env.parsed("OTEL_RESOURCE_ATTRIBUTES", pairs).unwrap_or_default(),
        }))
    }
}

/// Also returns whether it is to be used as it is, with no path added.
fn endpoint(signal: SentSignal, flag: Option<&Endpoint>, config: &Otlp, env: &OtelEnv<'_>) -> Option<(Endpoint, bool)> {
    let parse = |text: &str| {
        let is_insecure = || env.setting(signal.name, "INSECURE", |text| either(text, ["true", "false"])) == Some(true);
        let url = match text.contains("://") {
            true => text.to_owned(),
            false => format!("{}://{text}", if is_insecure() { "http" } else { "https" }),
        };
        url.parse::<Parsed<Endpoint>>().map(|parsed| parsed.0).map_err(|cause| anyhow!(cause))
    };
    let of_signal =
        || env.parsed(&format!("OTEL_EXPORTER_OTLP_{}_ENDPOINT", signal.name), parse).map(|url| (url, true));
    let base = |url: Option<&Endpoint>| url.map(|url| (url.clone(), false));
    // The flag is about spans first, so an address for metrics alone beats it.
    let own = match signal == METRICS {
        true => of_signal().or(base(config.metrics_endpoint.as_deref())).or(base(flag)),
        false => base(flag).or_else(of_signal),
    };
    own.or_else(|| base(env.parsed("OTEL_EXPORTER_OTLP_ENDPOINT", parse).as_ref())).or(base(config.endpoint.as_deref()))
}

/// A collector's address may be given with the path for spans.
fn without_traces_path(Endpoint(mut url): Endpoint) -> Endpoint {
    if let Some(base) = url.path().trim_end_matches('/').strip_suffix(TRACES.path).map(str::to_owned) {
        url.set_path(&base);
    }
    Endpoint(url)
}

fn configured_headers(config: &Otlp) -> anyhow::Result<HeaderMap> {
    let mut all: Vec<(String, String)> =
        config.headers.iter().map(|(name, value)| (name.clone(), value.expose().to_owned())).collect();
    for (name, path) in &config.header_files {
        all.push((name.clone(), Secret::read(path)?.expose().to_owned()));
    }
    header_map(all)
}

fn header_map(all: Vec<(String, String)>) -> anyhow::Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in all {
        let name = HeaderName::try_from(name).context("an OTLP header's name is not valid")?;
        let mut value = HeaderValue::try_from(value)
            .with_context(|| format!("the value of the OTLP header {name} is not valid"))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    /// Also returns the warnings.
    fn resolve(signal: SentSignal, flag: Option<&str>, config: &str, env: &[(&str, &str)]) -> (Option<Target>, String) {
        let lookup = |name: &str| {
            env.iter().find(|(key, _)| name.strip_prefix("OTEL_") == Some(key)).map(|(_, value)| value.to_string())
        };
        let (warnings, flag) = (RefCell::new(String::new()), flag.map(|url| url.parse::<Parsed<Endpoint>>().unwrap()));
        let env = OtelEnv { lookup: &lookup, warn: &|warning| warnings.borrow_mut().push_str(&warning) };
        let config = serde_yaml::from_str(&format!("{{endpoint: 'http://config:1/base/', {config}}}")).unwrap();
        (Target::resolve_in(signal, flag.as_deref(), &config, &env).unwrap(), warnings.take())
    }

    #[test]
    fn a_flag_beats_the_environment_which_beats_the_config() {
        let general = ("EXPORTER_OTLP_ENDPOINT", "http://env:1");
        let of_traces = ("EXPORTER_OTLP_TRACES_ENDPOINT", "http://env:2/as-is");
        let of_metrics = ("EXPORTER_OTLP_METRICS_ENDPOINT", "http://env:3/as-is");
        let grpc = [
            ("EXPORTER_OTLP_ENDPOINT", "env:1"),
            ("EXPORTER_OTLP_PROTOCOL", "GRPC"),
            ("EXPORTER_OTLP_INSECURE", "true"),
        ];
        let (flag, own) = (Some("http://user:pw@flag:1/v1/traces"), "metrics_endpoint: 'http://own:1/otlp'");
        for (signal, flag, config, env, url) in [
            (TRACES, None, own, &[][..], "http://config:1/base/v1/traces"),
            (TRACES, None, "", &[general, of_metrics], "http://env:1/v1/traces"),
            (TRACES, None, "", &[general, of_traces], "http://env:2/as-is"),
            (TRACES, flag, "", &[general, of_traces], "http://flag:1/v1/traces"),
            (TRACES, None, "", &grpc, &format!("http://env:1{}", TRACES.grpc_method)),
            (METRICS, None, "", &[of_traces], "http://config:1/base/v1/metrics"),
            (METRICS, flag, "", &[general], "http://flag:1/v1/metrics"),
            (METRICS, flag, own, &[general], "http://own:1/otlp/v1/metrics"),
            (METRICS, None, own, &[of_metrics], "http://env:3/as-is"),
            (METRICS, None, "", &grpc, &format!("http://env:1{}", METRICS.grpc_method)),
        ] {
            assert_eq!(resolve(signal, flag, config, env).0.unwrap().url.to_string(), url);
        }
        assert_eq!(resolve(TRACES, None, "", &[("SDK_DISABLED", "true")]).0, None);
        assert_eq!(resolve(METRICS, None, "", &[("METRICS_EXPORTER", "none")]).0, None);
    }

    #[test]
    fn headers_are_decoded_and_words_are_read_in_any_case() {
        let env = [("EXPORTER_OTLP_HEADERS", "a=Basic%20x==, b=2"), ("EXPORTER_OTLP_COMPRESSION", "GZIP")];
        let target = resolve(TRACES, None, "gzip: false, headers: {b: '1'}", &env).0.unwrap();
        assert_eq!([&target.headers["a"], &target.headers["b"]], ["Basic x==", "2"]);
        assert!(target.gzip && target.headers.len() == 2);
    }

    #[test]
    fn a_variable_that_cannot_be_used_is_named_and_ignored() {
        for (name, value) in [
            ("EXPORTER_OTLP_PROTOCOL", "http/json"),
            ("EXPORTER_OTLP_TRACES_COMPRESSION", "zstd"),
            ("EXPORTER_OTLP_TIMEOUT", "10s"),
            ("EXPORTER_OTLP_ENDPOINT", "ftp://env:1"),
            ("EXPORTER_OTLP_HEADERS", "Authorization: Bearer hunter2"),
            ("EXPORTER_OTLP_HEADERS", "Authorization: Basic hunter2=="),
            ("RESOURCE_ATTRIBUTES", "a=1,b"),
            ("SDK_DISABLED", "yes"),
        ] {
            let (target, warning) = resolve(TRACES, None, "", &[(name, value)]);
            assert_eq!(target, resolve(TRACES, None, "", &[]).0);
            assert!(warning.starts_with(&format!("OTEL_{name}: ")) && !warning.contains(value), "{warning}");
        }
    }
}
