//! Values that are written as text, in the config and in flags alike.

use std::borrow::Cow;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::Context;
use jiff::tz::TimeZone;
use lagline_core::{Format, PipelineId};
use reqwest::Url;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use strum::VariantNames;

pub trait Scalar: Sized + fmt::Display {
    /// Its name in the schema and the reference.
    const FORMAT: &str;
    /// The only words that it accepts, if there is such a list.
    const WORDS: &[&str] = &[];

    fn parse(text: &str) -> Result<Self, String>;
}

/// Gives a [`Scalar`] its serde, schema and command-line forms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Parsed<T>(pub T);

impl<T> Deref for Parsed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Scalar> FromStr for Parsed<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Parsed<T>, String> {
        T::parse(text).map(Parsed)
    }
}

impl<'de, T: Scalar> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Parsed<T>, D::Error> {
        String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
    }
}

impl<T: Scalar> Serialize for Parsed<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(&self.0)
    }
}

impl<T: Scalar> JsonSchema for Parsed<T> {
    fn schema_name() -> Cow<'static, str> {
        T::FORMAT.into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": T::FORMAT, "words": T::WORDS})
    }
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'c>(word: &str, candidates: impl Iterator<Item = &'c str>) -> Option<&'c str> {
    let scored = candidates.map(|candidate| (strsim::jaro_winkler(&word.to_lowercase(), candidate), candidate));
    scored.filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}

pub fn not_one_of(text: &str, words: &[&str]) -> String {
    let hint = nearest(text, words.iter().copied()).map_or(String::new(), |word| format!("; did you mean `{word}`?"));
    format!("expected one of {}{hint}", words.join(", "))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Address(pub SocketAddr);

impl Scalar for Address {
    const FORMAT: &str = "address";

    fn parse(text: &str) -> Result<Address, String> {
        let named = |host, ip: Ipv4Addr| Some(SocketAddr::from((ip, text.strip_prefix(host)?.parse().ok()?)));
        let address = text.parse().ok().or_else(|| named("localhost:", Ipv4Addr::LOCALHOST));
        let address = address.or_else(|| named(":", Ipv4Addr::UNSPECIFIED));
        address.map(Address).ok_or_else(|| "expected an IP address and a port, such as 127.0.0.1:9788".to_owned())
    }
}

/// A server to connect to, whose name is looked up each time.
#[derive(Clone, Debug, PartialEq)]
pub struct HostPort(pub String);

impl Scalar for HostPort {
    const FORMAT: &str = "host:port";

    fn parse(text: &str) -> Result<HostPort, String> {
        let is_valid = |url: Url| url.port().is_some() && url.authority() == text && !text.contains(['@', ',']);
        let expected = || "expected one host and its port, such as broker:9092, with nothing before them".to_owned();
        Url::parse(&format!("tcp://{text}")).is_ok_and(is_valid).then(|| HostPort(text.to_owned())).ok_or_else(expected)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Interval(Duration);

impl Interval {
    /// Keeps every deadline within what a clock can hold.
    const LONGEST: Duration = Duration::from_secs(10 * 365 * 86_400);

    pub const fn seconds(seconds: u64) -> Parsed<Interval> {
        Parsed(Interval(Duration::from_secs(seconds)))
    }

    pub const fn millis(millis: u64) -> Parsed<Interval> {
        Parsed(Interval(Duration::from_millis(millis)))
    }

    /// What pollers take by default, for their interval and their timeout.
    pub fn five_seconds() -> Parsed<Interval> {
        Interval::seconds(5)
    }

    pub fn get(&self) -> Duration {
        self.0
    }
}

impl Scalar for Interval {
    const FORMAT: &str = "duration";

    fn parse(text: &str) -> Result<Interval, String> {
        let span = humantime::parse_duration(text).ok().filter(|span| *span <= Interval::LONGEST);
        span.map(Interval).ok_or_else(|| {
            "expected a duration with its unit, such as 500ms, 30s, 2m or 26h, up to ten years".to_owned()
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Glob(glob::Pattern);

impl Glob {
    pub const WILDCARDS: [char; 3] = ['*', '?', '['];

    /// The list that matches all names.
    pub fn everything() -> Vec<Parsed<Glob>> {
        "*".parse().into_iter().collect()
    }

    /// Matches `pattern` in a folder, whatever is in the folder's name.
    pub fn within(folder: &Path, pattern: &str) -> Option<Glob> {
        Glob::parse(&format!("{}/{pattern}", glob::Pattern::escape(folder.to_str()?))).ok()
    }

    pub fn matches(&self, text: &str) -> bool {
        self.0.matches(text)
    }

    pub fn matches_path(&self, path: &Path) -> bool {
        self.0.matches_path_with(
            path,
            glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() },
        )
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub fn pattern(&self) -> glob::Pattern {
        self.0.clone()
    }

    pub fn is_literal(&self) -> bool {
        !self.as_str().contains(Glob::WILDCARDS)
    }

    /// Higher for a key that says more exactly what it means.
    pub fn specificity(&self) -> (bool, usize) {
        (self.is_literal(), self.as_str().chars().filter(|c| *c != '*').count())
    }
}

impl Scalar for Glob {
    const FORMAT: &str = "glob";

    fn parse(text: &str) -> Result<Glob, String> {
        if text.is_empty() {
            return Err("expected a name or a glob".to_owned());
        }
        glob::Pattern::new(text).map(Glob).map_err(|error| format!("not a valid glob: {}", error.msg))
    }
}

/// An HTTP or HTTPS URL. It is shown without its credentials and its query.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint(pub Url);

impl Endpoint {
    /// This URL with `path` at its end, unless it is there already.
    pub fn with_path(&self, path: &str) -> Endpoint {
        let (mut url, base) = (self.0.clone(), self.0.path().trim_end_matches('/'));
        url.set_path(&format!("{}{path}", base.strip_suffix(path).unwrap_or(base)));
        Endpoint(url)
    }

    pub fn is_loopback(&self) -> bool {
        self.0.host_str().is_some_and(is_loopback_host)
    }
}

pub fn is_loopback_host(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

impl Scalar for Endpoint {
    const FORMAT: &str = "URL";

    fn parse(text: &str) -> Result<Endpoint, String> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Endpoint).ok_or_else(|| "expected a URL that starts with http:// or https://".to_owned())
    }
}

/// One agent's URL, or with `dns+` before it, all the agents whose addresses its host has.
#[derive(Clone, Debug, PartialEq)]
pub struct PeerAddress {
    pub endpoint: Endpoint,
    pub is_dns: bool,
}

impl Scalar for PeerAddress {
    const FORMAT: &str = "peer";

    fn parse(text: &str) -> Result<PeerAddress, String> {
        let url = text.strip_prefix("dns+");
        let endpoint = Endpoint::parse(url.unwrap_or(text))
            .map_err(|_| "expected a URL that starts with http://, https://, dns+http:// or dns+https://".to_owned())?;
        Ok(PeerAddress { endpoint, is_dns: url.is_some() })
    }
}

/// Text that is never shown.
#[derive(Clone, PartialEq)]
pub struct Secret(String);

impl Secret {
    pub fn read(path: &Path) -> anyhow::Result<Secret> {
        let text = crate::util::text_file::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Secret::parse(&text).map_err(|cause| anyhow::anyhow!("{}: {cause}", path.display()))
    }

    /// The secret that a pair of keys gives, one for the text and one for a file.
    pub fn stated(text: &Option<Parsed<Secret>>, file: &Option<PathBuf>) -> anyhow::Result<Option<Secret>> {
        Ok(file.as_deref().map(Secret::read).transpose()?.or(text.as_deref().cloned()))
    }

    /// The same, where one of the two must be given. `key` is the one for the text.
    pub fn required(key: &str, text: &Option<Parsed<Secret>>, file: &Option<PathBuf>) -> anyhow::Result<Secret> {
        Secret::stated(text, file)?.with_context(|| format!("`{key}` or `{key}_file` is needed"))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl Scalar for Secret {
    const FORMAT: &str = "secret";

    fn parse(text: &str) -> Result<Secret, String> {
        let text = Some(text.trim()).filter(|text| !text.is_empty() && !text.contains(char::is_control));
        text.map(|text| Secret(text.to_owned())).ok_or_else(|| "a secret must be one line, and not empty".to_owned())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Http,
    Grpc,
}

impl Scalar for Protocol {
    const FORMAT: &str = "protocol";
    const WORDS: &[&str] = &["http/protobuf", "grpc"];

    fn parse(text: &str) -> Result<Protocol, String> {
        [Protocol::Http, Protocol::Grpc]
            .into_iter()
            .find(|it| it.to_string() == text)
            .ok_or_else(|| not_one_of(text, Self::WORDS))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Zone(pub TimeZone);

impl Scalar for Zone {
    const FORMAT: &str = "zone";

    fn parse(text: &str) -> Result<Zone, String> {
        let zone = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(text);
        zone.map(Zone).map_err(|_| "expected a time zone, such as UTC, America/Chicago or -05:00".to_owned())
    }
}

impl Scalar for Format {
    const FORMAT: &str = "format";
    const WORDS: &[&str] = Format::VARIANTS;

    fn parse(text: &str) -> Result<Format, String> {
        text.parse().map_err(|_| not_one_of(text, Format::VARIANTS))
    }
}

impl Scalar for PipelineId {
    const FORMAT: &str = "pipeline";

    fn parse(text: &str) -> Result<PipelineId, String> {
        text.parse().map_err(str::to_owned)
    }
}

macro_rules! shown_as {
    ($($name:ty: |$value:pat_param| $shown:expr;)+) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let $value = self;
                write!(f, "{}", $shown)
            }
        }
    )+};
}

shown_as! {
    Address: |address| address.0;
    HostPort: |server| server.0;
    Interval: |interval| lagline_core::words::duration(interval.0);
    Glob: |glob| glob.as_str();
    Endpoint: |Endpoint(url)| format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'));
    PeerAddress: |peer| format!("{}{}", if peer.is_dns { "dns+" } else { "" }, peer.endpoint);
    Zone: |zone| zone.0.iana_name().unwrap_or("a fixed offset");
    Secret: |_| "<secret>";
    Protocol: |protocol| Protocol::WORDS[*protocol as usize];
}
