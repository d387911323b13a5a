//! Checks the config's values that are written as text.

use std::str::FromStr;

use lagline_core::{Format, PipelineId};
use lagline_systems::comparisons::FenceChoice;
use lagline_systems::util::scalar::{
    Address, Endpoint, Glob, HostPort, Interval, PeerAddress, Protocol, Scalar, Secret, Zone,
};

/// Why `text` is not a valid value of a schema's format, if it is not.
pub(super) fn check(format: &str, text: &str) -> Result<(), String> {
    match format {
        Address::FORMAT => Address::parse(text).map(drop),
        HostPort::FORMAT => HostPort::parse(text).map(drop),
        Interval::FORMAT => Interval::parse(text).map(drop),
        Glob::FORMAT => Glob::parse(text).map(drop),
        Endpoint::FORMAT => Endpoint::parse(text).map(drop),
        PeerAddress::FORMAT => PeerAddress::parse(text).map(drop),
        Secret::FORMAT => Secret::parse(text).map(drop),
        Protocol::FORMAT => Protocol::parse(text).map(drop),
        Zone::FORMAT => Zone::parse(text).map(drop),
        Format::FORMAT => Format::parse(text).map(drop),
        FenceChoice::FORMAT => FenceChoice::parse(text).map(drop),
        PipelineId::FORMAT => PipelineId::parse(text).map(drop),
        // It may hold a password, so it is not quoted.
        "file" if text.contains("://") => Err("expected the path of a file, and not a URI".to_owned()),
        "file" => std::fs::File::open(text).map(drop).map_err(|error| format!("cannot read {text}: {error}")),
        "header" => {
            reqwest::header::HeaderName::from_str(text).map(drop).map_err(|_| "not a valid header name".to_owned())
        }
        "label" => super::pipelines::check_label(text),
        "namespace" if text.is_empty() || text.contains('/') => {
            Err("a namespace cannot be empty or hold a `/`".to_owned())
        }
        _ => Ok(()),
    }
}

#[test]
fn a_uri_in_place_of_a_file_is_not_quoted() {
    assert!(check("file", "mysql://user:SECRET@db").is_err_and(|cause| !cause.contains("SECRET")));
}
