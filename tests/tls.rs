//! The listeners over TLS, with a private CA.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;

use crate::support::agent::{Agent, written};
use crate::support::*;

/// Fills a new folder as Kubernetes does for a Secret. The certificate is for `localhost`, and not for its address.
pub fn issue(folder: &Path) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, folder.to_str().unwrap());
    let ca = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["localhost".to_owned()]).unwrap().signed_by(&key, &ca).unwrap();
    std::fs::create_dir(folder).unwrap();
    for (name, pem) in [("ca.crt", ca.pem()), ("tls.crt", certificate.pem()), ("tls.key", key.serialize_pem())] {
        std::fs::write(folder.join(name), pem).unwrap();
    }
}

fn swap_in(agent: &Agent, folder: &str) {
    std::os::unix::fs::symlink(folder, agent.path("next")).unwrap();
    std::fs::rename(agent.path("next"), agent.path("tls")).unwrap();
}

/// Returns the port for SQL too. The certificate is from the folder `first`.
fn start() -> (Agent, u16) {
    let port = free_port();
    let mut agent = Agent::prepare(&format!(
        "tls: {{cert_file: tls/tls.crt, key_file: tls/tls.key}}\nauth: {{tokens: [{{token: all}}]}}
sql: {{enabled: true, listen: '127.0.0.1:{port}', timeout: 60s}}"
    ));
    issue(&agent.path("first"));
    swap_in(&agent, "first");
    let log = std::fs::File::create(agent.path("agent.out")).unwrap();
    agent.process = Some(Process::start(agent.command().stderr(log)));
    eventually(true, || is_trusted_by(&agent, "first"));
    (agent, port)
}

fn https(agent: &Agent) -> String {
    format!("https://{}", agent.address.replace("127.0.0.1", "localhost"))
}

fn client(agent: &Agent, ca_folder: &str) -> Command {
    let mut command = lagline();
    command.env("LAGLINE_AGENT", https(agent)).env("LAGLINE_TOKEN", "all");
    command.env("LAGLINE_CA_FILE", agent.path(ca_folder).join("ca.crt"));
    command
}

fn is_trusted_by(agent: &Agent, ca_folder: &str) -> bool {
    client(agent, ca_folder).arg("status").output().unwrap().status.success()
}

/// `subcommand` is `exec` or `wrap`.
fn run_job(agent: &Agent, subcommand: &str, pipeline: &str) {
    let is_heard = || client(agent, "first").args(["status", pipeline]).output().unwrap().status.success();
    let output =
        run_once_heard(client(agent, "first").args([subcommand, "--pipeline", pipeline, "cat"]), b"", is_heard);
    assert!(output.status.success(), "{output:?}");
}

#[track_caller]
fn assert_says(command: &mut Command, code: i32, cause: &str) {
    let output = command.output().unwrap();
    assert!(text(&output.stderr).contains(cause) && output.status.code() == Some(code), "{output:?}");
}

fn all_that_it_says(mut stream: TcpStream) -> String {
    stream.set_read_timeout(Some(std::time::Duration::from_secs(120))).unwrap();
    let mut said = Vec::new();
    stream.read_to_end(&mut said).unwrap();
    text(&said)
}

#[test]
fn every_command_reaches_it_with_its_ca_and_none_without() {
    let (agent, _) = start();
    let command = || client(&agent, "first");
    run_job(&agent, "exec", "job");
    run_job(&agent, "wrap", "sync");
    eventually(json!([["job"], ["sync"]]), || {
        let sql = "SELECT pipeline FROM pipelines ORDER BY 1";
        json(&stdout_of(command().args(["query", "--json", sql])))["rows"].clone()
    });
    assert!(stdout_of(command().arg("status")).contains("sync"));
    assert!(stdout_of(command().arg("discover")).contains("no files, pods or servers"));
    assert!(agent.log().contains("is listening on https://"));

    assert_says(command().arg("status").env_remove("LAGLINE_CA_FILE"), 1, "name its CA's file in LAGLINE_CA_FILE");
    assert_says(command().args(["status", "--agent", &format!("https://{}", agent.address)]), 1, "not valid for name");
    assert_says(command().args(["status", "--agent", &agent.url("")]), 1, "speaks only TLS, so call it at https://");
    assert_says(
        client(&agent, "none").args(["exec", "--pipeline", "job", "--", "sh", "-c", "exit 7"]),
        7,
        "none/ca.crt",
    );
    assert_eq!(agent.post(written("p", 1), &[("Authorization", "Bearer all")]).0, 403);
}

#[test]
fn a_central_agent_checks_the_name_under_which_it_found_a_peer() {
    let (peer, _) = start();
    run_job(&peer, "exec", "job");
    let config = |address: &str, ca: Option<_>| {
        format!("cluster: {}", json!({"peers": [address], "token": "all", "timeout": "60s", "ca_file": ca}))
    };
    let (by_name, ca) = (format!("dns+{}", https(&peer)), peer.path("first/ca.crt"));
    let central = Agent::start(&config(&by_name, None));
    let fails_with = |cause: &str| eventually(true, || central.report()["peers"].to_string().contains(cause));
    fails_with("name its CA's file in cluster.ca_file");
    central.configure(&config(&by_name, Some(&ca)));
    eventually(json!(1), || central.pipeline("job")["runs"]["completed"].clone());
    central.configure(&config(&format!("dns+https://{}", peer.address), Some(&ca)));
    fails_with("not valid for name");
}

#[test]
fn a_new_certificate_is_taken_up_and_a_bad_pair_is_not() {
    let (agent, _) = start();
    let trust = || ["first", "second"].map(|ca| is_trusted_by(&agent, ca));
    issue(&agent.path("second"));
    swap_in(&agent, "second");
    eventually([false, true], trust);

    let read = |name: &str| std::fs::read(agent.path(name)).unwrap();
    let certificate = read("first/tls.crt");
    for (contents, cause) in
        [(&certificate[..200], "cannot read certificates from tls/tls.crt"), (&certificate, "are not a usable pair")]
    {
        std::fs::write(agent.path("tls/tls.crt"), contents).unwrap();
        eventually(true, || agent.log().contains(cause));
        assert_eq!(trust(), [false, true]);
    }
    std::fs::write(agent.path("tls/tls.key"), read("first/tls.key")).unwrap();
    eventually([true, false], trust);
}

#[test]
fn a_handshake_that_stands_still_is_ended_and_sql_hears_nothing_in_the_clear() {
    const SSL_REQUEST: &[u8] = b"\0\0\0\x08\x04\xd2\x16\x2f";
    const STARTUP: &[u8] = b"\0\0\0\x10\0\x03\0\0user\0u\0\0";
    let (agent, port) = start();
    let sql = format!("127.0.0.1:{port}");
    let say = |address: &str, bytes: &[u8]| {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(bytes).unwrap();
        stream
    };
    // Those who never log in keep nobody out.
    let _idle: Vec<_> = (0..100).map(|_| say(&sql, b"")).collect();
    let still = [say(&agent.address, b""), say(&agent.address, b"\x16\x03"), say(&sql, SSL_REQUEST)];
    let refusal = all_that_it_says(say(&sql, STARTUP));
    assert!(refusal.starts_with('E') && refusal.contains("speaks only TLS"), "{refusal}");
    assert!(all_that_it_says(say(&sql, &[SSL_REQUEST, STARTUP].concat())).contains("sent in the clear"));
    assert_eq!(still.map(all_that_it_says), ["", "", "S"]);
}

#[test]
#[ignore = "needs psql"]
fn psql_verifies_the_certificate() {
    let (agent, port) = start();
    let psql = |mode: &str, ca: &str, password: &str| {
        let mut command = Command::new(required("LAGLINE_TEST_POSTGRES_BIN").join("psql"));
        command.env_clear().env("PGPASSWORD", password).env("PGSSLROOTCERT", agent.path(ca).join("ca.crt"));
        let address = format!("postgresql://localhost:{port}?sslmode={mode}");
        // The answer is larger than what TLS buffers.
        command.args(["-XAtw", &address, "-c", "SELECT printf('%.*c', 200000, 'x')"]);
        command
    };
    assert_eq!(stdout_of(&mut psql("verify-full", "first", "all")).len(), 200_001);
    assert_says(&mut psql("verify-full", "first", "wrong"), 2, "the password must be");
    assert_says(&mut psql("disable", "first", "all"), 2, "speaks only TLS");
    issue(&agent.path("second"));
    assert_says(&mut psql("verify-full", "second", "all"), 2, "certificate verify failed");
    swap_in(&agent, "second");
    eventually(true, || psql("verify-full", "second", "all").output().unwrap().status.success());
}
