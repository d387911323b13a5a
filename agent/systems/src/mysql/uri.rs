//! Where a server is, and how to connect to it. No message ever quotes a URI.

use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use mysql_async::{ClientIdentity, OptsBuilder, SslOpts};
use percent_encoding::percent_decode_str;
use reqwest::Url;

use crate::net::tls::TlsFiles;

/// The values of MySQL's `ssl-mode`, from the least safe.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, strum::EnumString)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE", ascii_case_insensitive)]
enum SslMode {
    Disabled,
    Preferred,
    Required,
    /// The driver cannot check a certificate's issuer without its name.
    #[strum(serialize = "VERIFY_CA", serialize = "VERIFY_IDENTITY")]
    Verified,
}

#[derive(Clone)]
pub struct MySqlUri {
    /// `HOST:PORT`, which names the server.
    address: String,
    database: Option<String>,
    plain: OptsBuilder,
    mode: SslMode,
    files: TlsFiles,
}

impl MySqlUri {
    pub fn parse(text: &str) -> anyhow::Result<MySqlUri> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "mysql" | "mariadb"));
        // A `/`, `?` or `#` in the password ends the host early, and would make a part of it pass for the address.
        let is_whole = |url: &Url| !url.username().is_empty() && url.fragment().is_none() && !url.path().contains('@');
        let url = url.filter(is_whole).context(
            "expected mysql://USER:PASSWORD@HOST:PORT, with any special characters in the password percent-encoded",
        )?;
        let (host, port) = (url.host_str().context("the URI names no host")?, url.port().unwrap_or(3306));
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let plain = OptsBuilder::default()
            .ip_or_hostname(host.trim_matches(['[', ']']))
            .tcp_port(port)
            .user(Some(decoded(url.username())))
            .pass(url.password().map(decoded));
        let (mode, files) = tls_settings(&url)?;
        // The driver reads them only when it connects.
        files.client_config(false)?;
        let database = Some(decoded(url.path().trim_matches('/'))).filter(|name| !name.is_empty());
        Ok(MySqlUri { address: format!("{host}:{port}"), database, plain, mode, files })
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn database(&self) -> Option<&str> {
        self.database.as_deref()
    }

    pub(super) fn options(&self) -> OptsBuilder {
        self.plain.clone().ssl_opts((self.mode > SslMode::Disabled).then(|| self.tls()))
    }

    /// For a server that does not offer TLS, if the URI allows that.
    pub(super) fn options_without_tls(&self) -> Option<OptsBuilder> {
        (self.mode == SslMode::Preferred).then(|| self.plain.clone())
    }

    fn tls(&self) -> SslOpts {
        let TlsFiles { ca, cert, key } = self.files.clone();
        SslOpts::default()
            .with_danger_accept_invalid_certs(self.mode < SslMode::Verified)
            .with_disable_built_in_roots(ca.is_some())
            .with_root_certs(ca.into_iter().map(Into::into).collect())
            .with_client_identity(cert.zip(key).map(|(cert, key)| ClientIdentity::new(cert.into(), key.into())))
    }
}

fn tls_settings(url: &Url) -> anyhow::Result<(SslMode, TlsFiles)> {
    let (mut mode, mut files) = (None, TlsFiles::default());
    for (key, value) in url.query_pairs() {
        let path = Some(PathBuf::from(&*value));
        match &*key {
            "ssl-mode" => {
                let modes = "ssl-mode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY";
                mode = Some(value.parse().ok().context(modes)?);
            }
            "ssl-ca" => files.ca = path,
            "ssl-cert" => files.cert = path,
            "ssl-key" => files.key = path,
            _ => bail!("the URI has an option other than ssl-mode, ssl-ca, ssl-cert and ssl-key"),
        }
    }
    let mode = mode.unwrap_or(if files.ca.is_some() { SslMode::Verified } else { SslMode::Preferred });
    ensure!(files.ca.is_none() || mode == SslMode::Verified, "ssl-ca has no effect without ssl-mode=VERIFY_IDENTITY");
    Ok((mode, files))
}

#[cfg(test)]
mod tests {
    use mysql_async::Opts;

    use super::*;

    #[test]
    fn its_parts_are_read() {
        let uri = MySqlUri::parse("mariadb://lag%40line:p%2F%3F@[::1]/shop?ssl-mode=required").unwrap();
        let options = Opts::from(uri.options());
        assert_eq!((uri.address(), options.ip_or_hostname()), ("[::1]:3306", "::1"));
        assert_eq!((options.user(), options.pass(), options.db_name()), (Some("lag@line"), Some("p/?"), None));
        assert!(options.ssl_opts().is_some() && uri.options_without_tls().is_none());
    }

    #[test]
    fn a_bad_one_is_refused_and_never_quoted() {
        for (text, cause) in [
            ("postgres://u:SECRET@db", "expected mysql://"),
            ("mysql://u:1/SECRET@db", "percent-encoded"),
            ("mysql://u:a@SECRET/b@db", "percent-encoded"),
            ("mysql://u:a@SECRET#b@db", "percent-encoded"),
            ("mysql://u:a@db?SECRET@db", "an option other than"),
            ("mysql://u@db?ssl-mode=SECRET", "ssl-mode must be"),
            ("mysql://u:SECRET@db?ssl-mode=REQUIRED&ssl-ca=ca.pem", "no effect"),
            ("mysql://u:SECRET@db?ssl-ca=/nowhere.pem", "cannot read certificates from /nowhere.pem"),
            ("mysql://u:SECRET@db?ssl-key=key.pem", "given together"),
        ] {
            let message = format!("{:#}", MySqlUri::parse(text).err().unwrap());
            assert!(message.contains(cause) && !message.contains("SECRET"), "{text}: {message}");
        }
    }
}
