//! Connection strings, in either of libpq's forms. No message ever quotes one.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use percent_encoding::percent_decode_str;
use rustls::client::WebPkiServerVerifier;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::verifier::{Check, Verifier};
use crate::net::tls::TlsFiles;

#[derive(Clone)]
pub struct Dsn {
    pub config: tokio_postgres::Config,
    pub tls: MakeRustlsConnect,
}

impl Dsn {
    pub fn parse(text: &str) -> anyhow::Result<Dsn> {
        let (rest, settings) = TlsSettings::split(text)?;
        let mut config: tokio_postgres::Config = rest.parse().map_err(|_| {
            anyhow!("not a valid connection string: expected postgres://... or key=value pairs that the driver knows")
        })?;
        anyhow::ensure!(
            !config.get_hosts().is_empty() || !config.get_hostaddrs().is_empty(),
            "the connection string names no host"
        );
        // The driver ends a password at its first `@`, so the rest would pass for the address, which is shown.
        let after_password = rest.split_once('@').filter(|_| is_url(text)).map_or("", |(_, after)| after);
        anyhow::ensure!(
            !after_password.split('?').next().is_some_and(|address| address.contains('@')),
            "not a valid connection string: write an @ in a name or a password as %40"
        );
        if config.get_application_name().is_none() {
            config.application_name("lagline");
        }
        // The driver needs a name to begin TLS with, even if nothing is checked against it.
        if config.get_hosts().is_empty() {
            config.get_hostaddrs().to_vec().iter().for_each(|address| _ = config.host(address.to_string()));
        }
        // As in libpq, a socket is never encrypted.
        if config.get_hosts().iter().all(|host| matches!(host, Host::Unix(_))) {
            config.ssl_mode(SslMode::Disable);
        }
        let check = settings.check();
        let files = settings.files();
        let mut tls = files.client_config(false)?;
        tls.alpn_protocols = vec![b"postgresql".to_vec()];
        let chain = match check {
            Check::Nothing => None,
            _ => Some(
                WebPkiServerVerifier::builder_with_provider(
                    files.roots(files.ca.is_none())?.into(),
                    tls.crypto_provider().clone(),
                )
                .build()
                .context("there is no root certificate to verify with")?,
            ),
        };
        let algorithms = tls.crypto_provider().signature_verification_algorithms;
        tls.dangerous().set_certificate_verifier(Arc::new(Verifier { check, chain, algorithms }));
        Ok(Dsn { config, tls: MakeRustlsConnect::new(tls) })
    }

    /// `HOST:PORT`, which names the input.
    pub fn address(&self) -> String {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(host)) => host.clone(),
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => self.config.get_hostaddrs().first().map(ToString::to_string).unwrap_or_default(),
        };
        format!("{host}:{}", self.config.get_ports().first().unwrap_or(&5432))
    }
}

fn is_url(text: &str) -> bool {
    text.starts_with("postgres://") || text.starts_with("postgresql://")
}

/// What the driver lacks: three keys that name files, and three values of `sslmode`.
#[derive(Default)]
struct TlsSettings {
    mode: Option<String>,
    root: Option<String>,
    cert: Option<String>,
    key: Option<String>,
}

impl TlsSettings {
    /// Takes them out of `text`, and leaves a string that the driver can parse.
    fn split(text: &str) -> anyhow::Result<(String, TlsSettings)> {
        let is_url = is_url(text);
        let (base, pairs) = if is_url { url_pairs(text) } else { ("", keyword_pairs(text)) };
        let mut settings = TlsSettings::default();
        let mut kept = Vec::new();
        for pair in pairs {
            match &*pair.key {
                "sslmode" => settings.mode = Some(pair.value),
                "sslrootcert" => settings.root = Some(pair.value),
                "sslcert" => settings.cert = Some(pair.value),
                "sslkey" => settings.key = Some(pair.value),
                _ => kept.extend(for_driver(&pair)?),
            }
        }
        // It goes first, where no stray character in another setting can hide it from the driver.
        if let Some(mode) = settings.mode_for_driver()? {
            kept.insert(0, mode.into());
        }
        let rest = if is_url && kept.is_empty() {
            base.to_owned()
        } else if is_url {
            format!("{base}?{}", kept.join("&"))
        } else {
            kept.join(" ")
        };
        Ok((rest, settings))
    }

    fn mode(&self) -> Option<&str> {
        // Anyone can get a certificate from the system's roots, so as in libpq the name must then match too.
        let implied = (self.root.as_deref() == Some("system")).then_some("verify-full");
        self.mode.as_deref().or(implied)
    }

    /// The driver decides only whether to encrypt.
    fn mode_for_driver(&self) -> anyhow::Result<Option<&'static str>> {
        Ok(match self.mode() {
            None => None,
            Some("disable") => Some("sslmode=disable"),
            Some("allow" | "prefer") => Some("sslmode=prefer"),
            Some("require" | "verify-ca" | "verify-full") => Some("sslmode=require"),
            Some(_) => bail!("sslmode must be disable, prefer, require, verify-ca or verify-full"),
        })
    }

    fn check(&self) -> Check {
        match self.mode() {
            // As in libpq, `require` checks the certificate only if it is given a root to check it against.
            Some("require") if self.root.is_some() => Check::Issuer,
            Some("verify-ca") => Check::Issuer,
            Some("verify-full") => Check::IssuerAndName,
            _ => Check::Nothing,
        }
    }

    fn files(self) -> TlsFiles {
        TlsFiles {
            ca: self.root.filter(|root| root != "system").map(Into::into),
            cert: self.cert.map(Into::into),
            key: self.key.map(Into::into),
        }
    }
}

/// A setting of libpq's as the driver spells it, or nothing if it makes no difference to a poll.
fn for_driver<'a>(pair: &Pair<'a>) -> anyhow::Result<Option<Cow<'a, str>>> {
    Ok(match (&*pair.key, pair.value.as_str()) {
        ("target_session_attrs", "primary") => Some("target_session_attrs=read-write".into()),
        ("target_session_attrs", "standby") => Some("target_session_attrs=read-only".into()),
        ("target_session_attrs", "prefer-standby") | ("gssencmode", "disable" | "prefer") => None,
        ("keepalives_count", count) => Some(
            format!("keepalives_retries={}", count.parse::<u32>().context("keepalives_count must be a number")?).into(),
        ),
        (
            "client_encoding" | "sslsni" | "sslcompression" | "fallback_application_name" | "krbsrvname" | "gsslib",
            _,
        ) => None,
        // To ignore these would be to connect less safely than was asked, or to somewhere else.
        (
            key @ ("gssencmode"
            | "passfile"
            | "service"
            | "require_auth"
            | "requirepeer"
            | "replication"
            | "sslcertmode"
            | "sslcrl"
            | "sslcrldir"
            | "sslpassword"
            | "ssl_min_protocol_version"
            | "ssl_max_protocol_version"),
            _,
        ) => bail!("the connection string has {key}, which lagline does not support"),
        _ => Some(pair.written.into()),
    })
}

/// One `key=value`. Text that is no such pair has an empty key, and is left for the driver to refuse.
#[derive(Default)]
struct Pair<'a> {
    written: &'a str,
    key: Cow<'a, str>,
    value: String,
}

/// What comes before a URL's query, and the query's pairs.
fn url_pairs(url: &str) -> (&str, Vec<Pair<'_>>) {
    // The driver allows a question mark in a password.
    let host = url.find('@').filter(|at| url[*at..].contains('?')).unwrap_or(0);
    let Some(mark) = url[host..].find('?') else { return (url, Vec::new()) };
    let (base, query) = url.split_at(host + mark);
    let pairs = query[1..].split('&').map(|written| {
        let (key, value) = written.split_once('=').unwrap_or_default();
        let decode = |text| percent_decode_str(text).decode_utf8_lossy();
        Pair { written, key: decode(key), value: decode(value).into_owned() }
    });
    (base, pairs.collect())
}

fn keyword_pairs(mut text: &str) -> Vec<Pair<'_>> {
    let mut pairs = Vec::new();
    while let Some(pair) = first_keyword_pair(text) {
        text = &text[pair.written.len()..];
        pairs.push(pair);
    }
    if !text.is_empty() {
        pairs.push(Pair { written: text, ..Pair::default() });
    }
    pairs
}

/// Spaces may surround the `=`, a value may be in single quotes, and a backslash escapes the next character.
fn first_keyword_pair(text: &str) -> Option<Pair<'_>> {
    let (key, rest) = text.split_once('=')?;
    let rest = rest.trim_start();
    let quoted = rest.strip_prefix('\'');
    let mut chars = quoted.unwrap_or(rest).chars();
    let mut value = String::new();
    while let Some(next) = chars.next() {
        match next {
            '\\' => value.extend(chars.next()),
            '\'' if quoted.is_some() => break,
            _ if quoted.is_none() && next.is_whitespace() => break,
            _ => value.push(next),
        }
    }
    let written = &text[..text.len() - chars.as_str().len()];
    Some(Pair { written, key: key.trim().into(), value })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_are_read_and_never_quoted() {
        for text in [
            "postgres://u:a%20sslmode=x@db:6/d?sslmode=require&connect_timeout=3",
            "host=db port=6 password='a sslmode=x' sslmode=require",
        ] {
            let dsn = Dsn::parse(text).unwrap();
            assert_eq!((dsn.address().as_str(), dsn.config.get_ssl_mode()), ("db:6", SslMode::Require));
            assert_eq!(dsn.config.get_password(), Some(&b"a sslmode=x"[..]));
        }
        for bad in [
            "host=db SECRET",
            "host=db sslmode=SECRET",
            "password=SECRET",
            "mysql://u:SECRET@db",
            "postgres://u:a@SECRET@db",
            "postgres://u:a@SECRET/b@db",
        ] {
            assert!(!format!("{:#}", Dsn::parse(bad).err().unwrap()).contains("SECRET"));
        }
    }

    #[test]
    fn the_other_settings_of_libpq_are_taken_or_refused_by_name() {
        for settings in
            ["target_session_attrs=primary&gssencmode=disable", "sslsni=1&client_encoding=UTF8&keepalives_count=3"]
        {
            Dsn::parse(&format!("postgres://db?{settings}")).unwrap();
            Dsn::parse(&format!("host=db {}", settings.replace('&', " "))).unwrap();
        }
        assert!(Dsn::parse("host=db gssencmode=require").err().unwrap().to_string().contains("gssencmode"));
        assert_eq!(Dsn::parse("host=/run/pg sslmode=require").unwrap().config.get_ssl_mode(), SslMode::Disable);
    }

    fn read(text: &str) -> (SslMode, Check) {
        let (rest, settings) = TlsSettings::split(text).unwrap();
        (rest.parse::<tokio_postgres::Config>().unwrap().get_ssl_mode(), settings.check())
    }

    #[test]
    fn a_mode_counts_however_it_is_written() {
        for (mode, check) in [("require", Check::Nothing), ("verify-full", Check::IssuerAndName)] {
            for text in [
                "host=db sslmode = MODE",
                "host=db\tsslmode=MODE\nport=6",
                "sslmode ='MODE' host=db",
                "host=db password=it's sslmode=MODE",
                r"host=db password='a\' sslmode=disable' sslmode=MODE",
                "host=db sslmode=disable sslmode=MODE",
                "postgres://db?ssl%6Dode=MODE&",
                "postgres://u:why?@db?sslmode=MODE",
                "postgres://db?sslcert=/a@b&sslmode=MODE",
            ] {
                assert_eq!(read(&text.replace("MODE", mode)), (SslMode::Require, check), "{text}");
            }
        }
        assert_eq!(read("postgres://db"), (SslMode::Prefer, Check::Nothing));
        assert_eq!(read("host=db sslmode=allow"), (SslMode::Prefer, Check::Nothing));
        assert_eq!(read("host=db sslmode=require sslrootcert=ca.crt"), (SslMode::Require, Check::Issuer));
    }

    #[test]
    fn the_systems_roots_imply_full_verification() {
        for text in ["host=db sslrootcert=system", "postgres://db?sslrootcert=system"] {
            assert_eq!(read(text), (SslMode::Require, Check::IssuerAndName));
        }
        assert_eq!(read("host=db sslrootcert=system sslmode=verify-ca"), (SslMode::Require, Check::Issuer));
    }

    #[test]
    fn paths_lose_their_quoting() {
        for text in [r"sslrootcert = '/a b' sslcert=/c\'d", "postgres://db?sslrootcert=/a%20b&sslcert=/c'd"] {
            let files = TlsSettings::split(text).unwrap().1.files();
            assert_eq!(files, TlsFiles { ca: Some("/a b".into()), cert: Some("/c'd".into()), key: None });
        }
    }
}
