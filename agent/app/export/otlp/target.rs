//! Where spans go. A flag beats the standard `OTEL_*` variables, which beat the config file.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use crate::config::Otlp;
use crate::net::tls::TlsFiles;
use crate::util::scalar::{Endpoint, Parsed, Protocol, Secret};

const TRACES_PATH: &str = "/v1/traces";
const GRPC_METHOD: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub url: Endpoint,
    pub protocol: Protocol,
    pub gzip: bool,
    pub headers: HeaderMap,
    pub tls: TlsFiles,
    pub timeout: Duration,
    /// Added to every pipeline's Resource, such as the cluster's name.
    pub resource: Vec<(String, String)>,
}

struct Env<'e>(&'e dyn Fn(&str) -> Option<String>);

impl Env<'_> {
    fn exact(&self, name: &str) -> Option<String> {
        self.0(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// An exporter setting, in its form for traces or else its general one.
    fn setting<T>(&self, key: &str, parse: impl Fn(&str) -> anyhow::Result<T>) -> anyhow::Result<Option<T>> {
        let names = [format!("OTEL_EXPORTER_OTLP_TRACES_{key}"), format!("OTEL_EXPORTER_OTLP_{key}")];
        names.into_iter().find_map(|name| self.exact(&name).map(|value| parse(&value).context(name))).transpose()
    }

    fn is(&self, name: &str, word: &str) -> bool {
        self.exact(name).is_some_and(|value| value.eq_ignore_ascii_case(word))
    }
}

impl Target {
    /// `None` when nothing names an endpoint, or the environment turns tracing off.
    pub fn resolve(flag: Option<&Endpoint>, config: &Otlp) -> anyhow::Result<Option<Target>> {
        Target::resolve_in(flag, config, &Env(&|name| std::env::var(name).ok()))
    }

    fn resolve_in(flag: Option<&Endpoint>, config: &Otlp, env: &Env<'_>) -> anyhow::Result<Option<Target>> {
        if flag.is_none() && (env.is("OTEL_SDK_DISABLED", "true") || env.is("OTEL_TRACES_EXPORTER", "none")) {
            return Ok(None);
        }
        let insecure = env.setting("INSECURE", |value| Ok(value.eq_ignore_ascii_case("true")))?.unwrap_or(false);
        let with_scheme = |value: &str| match value.contains("://") {
            true => parsed::<Endpoint>(value),
            false => parsed(&format!("{}://{value}", if insecure { "http" } else { "https" })),
        };
        let from_env = if flag.is_some() { None } else { env.setting("ENDPOINT", with_scheme)? };
        let Some(base) = flag.or(from_env.as_ref()).or(config.endpoint.as_deref()) else { return Ok(None) };
        let protocol = env.setting("PROTOCOL", parsed)?.unwrap_or(*config.protocol);
        let url = match protocol {
            Protocol::Grpc => Endpoint(base.0.join(GRPC_METHOD)?),
            Protocol::Http if from_env.is_some() && env.exact("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").is_some() => {
                base.clone()
            }
            Protocol::Http => base.with_path(TRACES_PATH),
        };
        let gzip = env.setting("COMPRESSION", |value| match value {
            "gzip" | "none" => Ok(value == "gzip"),
            _ => bail!("expected gzip or none"),
        })?;
        let millis =
            |value: &str| Ok(Duration::from_millis(value.parse::<u32>().context("expected milliseconds")?.into()));
        let file = |key, configured: &Option<PathBuf>| {
            anyhow::Ok(env.setting(key, |path| Ok(path.into()))?.or(configured.clone()))
        };
        let resource =
            env.exact("OTEL_RESOURCE_ATTRIBUTES").map(|text| pairs(&text).context("OTEL_RESOURCE_ATTRIBUTES"));
        Ok(Some(Target {
            url,
            protocol,
            gzip: gzip.unwrap_or(config.gzip),
            headers: headers(config, env)?,
            tls: TlsFiles {
                ca: file("CERTIFICATE", &config.ca_file)?,
                cert: file("CLIENT_CERTIFICATE", &config.cert_file)?,
                key: file("CLIENT_KEY", &config.key_file)?,
            },
            timeout: env
                .setting("TIMEOUT", millis)?
                .filter(|timeout| !timeout.is_zero())
                .unwrap_or(config.timeout.get()),
            resource: resource.transpose()?.unwrap_or_default(),
        }))
    }
}

fn parsed<T>(text: &str) -> anyhow::Result<T>
where
    Parsed<T>: std::str::FromStr<Err = String>,
{
    text.parse::<Parsed<T>>().map(|parsed| parsed.0).map_err(|cause| anyhow!(cause))
}

fn headers(config: &Otlp, env: &Env<'_>) -> anyhow::Result<HeaderMap> {
    let mut all: Vec<(String, String)> =
        config.headers.iter().map(|(name, value)| (name.clone(), value.expose().to_owned())).collect();
    for (name, path) in &config.header_files {
        all.push((name.clone(), Secret::read(path)?.expose().to_owned()));
    }
    all.extend(env.setting("HEADERS", pairs)?.unwrap_or_default());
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

/// `key=value,key=value`, with the values percent-encoded.
fn pairs(text: &str) -> anyhow::Result<Vec<(String, String)>> {
    let pair = |pair: &str| {
        let (key, value) = pair.split_once('=').context("expected key=value pairs, separated by commas")?;
        Ok((key.trim().to_owned(), percent_encoding::percent_decode_str(value.trim()).decode_utf8_lossy().into_owned()))
    };
    text.split(',').filter(|pair| !pair.trim().is_empty()).map(pair).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(flag: Option<&str>, env: &[(&str, &str)]) -> anyhow::Result<Option<Target>> {
        let config = Otlp { endpoint: "http://config:1/base/".parse().ok(), ..Otlp::default() };
        let lookup = |name: &str| {
            env.iter().find(|(key, _)| name.strip_prefix("OTEL_") == Some(key)).map(|(_, value)| value.to_string())
        };
        Target::resolve_in(flag.map(|url| parsed(url).unwrap()).as_ref(), &config, &Env(&lookup))
    }

    #[test]
    fn a_flag_beats_the_environment_which_beats_the_config() {
        let general = ("EXPORTER_OTLP_ENDPOINT", "http://env:1");
        let grpc = [
            ("EXPORTER_OTLP_ENDPOINT", "env:1"),
            ("EXPORTER_OTLP_PROTOCOL", "grpc"),
            ("EXPORTER_OTLP_INSECURE", "true"),
        ];
        for (flag, env, url) in [
            (None, &[][..], "http://config:1/base/v1/traces".to_owned()),
            (None, &[general], "http://env:1/v1/traces".to_owned()),
            (
                None,
                &[general, ("EXPORTER_OTLP_TRACES_ENDPOINT", "http://env:2/as-is")],
                "http://env:2/as-is".to_owned(),
            ),
            (Some("http://user:pw@flag:1/v1/traces"), &[general], "http://flag:1/v1/traces".to_owned()),
            (None, &grpc, format!("http://env:1{GRPC_METHOD}")),
        ] {
            assert_eq!(resolve(flag, env).unwrap().unwrap().url.to_string(), url);
        }
        assert_eq!(resolve(None, &[("SDK_DISABLED", "true")]).unwrap(), None);
    }

    #[test]
    fn headers_are_decoded_and_bad_settings_are_named() {
        let target = resolve(None, &[("EXPORTER_OTLP_HEADERS", "a=Basic%20x==, b=2")]).unwrap().unwrap();
        assert_eq!([&target.headers["a"], &target.headers["b"]], ["Basic x==", "2"]);
        let error = resolve(None, &[("EXPORTER_OTLP_COMPRESSION", "zstd")]).unwrap_err();
        assert_eq!(format!("{error:#}"), "OTEL_EXPORTER_OTLP_COMPRESSION: expected gzip or none");
    }
}
