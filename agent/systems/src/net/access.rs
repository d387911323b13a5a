//! Who may call the agent, over HTTP and over the Postgres protocol alike.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use subtle::ConstantTimeEq;

use super::tls::Identity;
use crate::util::scalar::{Parsed, Secret};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Auth {
    /// Lets anyone who can reach the port read the report and the metrics, and post events.
    pub open: bool,
    /// Bearer tokens. Once there is one, it is needed on loopback too.
    pub tokens: Vec<Token>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("exactlyOne" = ["token", "token_file"]))]
pub struct Token {
    /// The token itself, usually as `${VAR}`.
    pub token: Option<Parsed<Secret>>,
    /// A file that holds the token.
    #[schemars(extend("format" = "file"))]
    pub token_file: Option<PathBuf>,
    /// Confines the token to the pipelines of one namespace. Once there is such a token, `/metrics` needs a token too.
    #[schemars(extend("format" = "namespace"))]
    pub namespace: Option<String>,
}

/// The namespace that a caller is confined to, if any.
#[derive(Clone, Debug, Default)]
pub struct Caller(pub Option<String>);

#[derive(Debug)]
pub struct Guard {
    open: bool,
    tokens: Vec<(Secret, Caller)>,
    /// With this, nobody is heard in the clear.
    pub tls: Option<Identity>,
}

impl Guard {
    pub fn new(auth: &Auth, tls: Option<Identity>) -> anyhow::Result<Guard> {
        let mut tokens = Vec::new();
        for entry in &auth.tokens {
            let token = Secret::stated(&entry.token, &entry.token_file)?;
            tokens.extend(token.map(|token| (token, Caller(entry.namespace.clone()))));
        }
        Ok(Guard { open: auth.open, tokens, tls })
    }

    /// `on_loopback` says where the listener is bound, and not where the caller is.
    pub fn admit(&self, offered: &[u8], on_loopback: bool) -> Option<Caller> {
        let known = self.tokens.iter().find(|(token, _)| token.expose().as_bytes().ct_eq(offered).into());
        let needs_none = self.open || on_loopback && self.tokens.is_empty();
        known.map(|(_, caller)| caller.clone()).or_else(|| needs_none.then(Caller::default))
    }

    /// The metrics are open to all until there are tenants to keep apart.
    pub fn admit_scraper(&self, offered: &[u8], on_loopback: bool) -> Option<Caller> {
        if self.has_tenants() { self.admit(offered, on_loopback) } else { Some(Caller::default()) }
    }

    fn has_tenants(&self) -> bool {
        self.tokens.iter().any(|(_, Caller(namespace))| namespace.is_some())
    }

    /// Whether nobody can scrape the whole agent.
    pub fn confines_everyone(&self) -> bool {
        !self.open && self.has_tenants() && self.tokens.iter().all(|(_, Caller(namespace))| namespace.is_some())
    }

    pub fn admits_nobody(&self, on_loopback: bool) -> bool {
        self.tokens.is_empty() && self.admit(b"", on_loopback).is_none()
    }
}

#[test]
fn off_loopback_the_api_is_closed_unless_opened_on_purpose() {
    let admits = |open, on_loopback| Guard { open, tokens: Vec::new(), tls: None }.admit(b"", on_loopback).is_some();
    assert_eq!([admits(false, false), admits(true, false), admits(false, true)], [false, true, true]);
}
