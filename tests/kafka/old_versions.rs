//! The older versions of each request, as Apache Kafka itself answers them.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use bytes::Buf;
use serde_json::json;

use super::{OLD_SERVERS, PATIENT, VERSIONED, expect, polling};
use crate::support::broker::Broker;
use crate::support::eventually;
use crate::support::kafka::API_VERSIONS;
use crate::support::kafka_log::{HOUR_MS, now_ms};

/// With its length.
fn read_frame(socket: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; 4];
    socket.read_exact(&mut frame)?;
    let length = frame.as_slice().get_u32();
    socket.take(length.into()).read_to_end(&mut frame)?;
    Ok(frame)
}

/// Passes a connection on, and lowers the versions that lagline is offered. Kafka's own clients ask in a later version.
fn pass_on(mut client: TcpStream, broker: &str, newest: [i16; 6]) -> io::Result<()> {
    let mut server = TcpStream::connect(broker)?;
    let request = read_frame(&mut client)?;
    server.write_all(&request)?;
    let mut reply = read_frame(&mut server)?;
    let mut header = &request[4..];
    if (header.get_i16(), header.get_i16()) == (API_VERSIONS, 0) {
        // Each is a key, its oldest version and its newest.
        for offer in reply[14..].chunks_exact_mut(6) {
            if let Some(index) = VERSIONED.iter().position(|key| offer[..2] == key.to_be_bytes()) {
                offer[4..].copy_from_slice(&newest[index].to_be_bytes());
            }
        }
    }
    client.write_all(&reply)?;
    let copy = |mut from: TcpStream, mut to: TcpStream| {
        _ = io::copy(&mut from, &mut to);
        to.shutdown(Shutdown::Both)
    };
    let back = (server.try_clone()?, client.try_clone()?);
    std::thread::spawn(move || copy(back.0, back.1));
    copy(client, server)
}

#[test]
#[ignore = "needs Kafka"]
fn a_real_broker_gives_the_same_lag_in_older_versions() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let broker = Broker::start(&[&format!("advertised.listeners=PLAINTEXT://{address}")]);
    let offered = Arc::new(Mutex::new(OLD_SERVERS[0]));
    let (target, newest) = (broker.address.clone(), offered.clone());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (target, newest) = (target.clone(), *newest.lock().unwrap());
            std::thread::spawn(move || pass_on(client, &target, newest));
        }
    });

    let mut client = broker.client();
    let [earlier, later] = [5, 2].map(|hours| now_ms() - hours * HOUR_MS);
    client.run(&format!("topic t 1; begin; write t 0 10 {earlier}; abort"));
    eventually("11".to_owned(), || client.run("end t 0"));
    client.run(&format!("write t 0 20 {later}; set aborted t 0 0; set done t 0 31"));
    // A search by time would find the marker, which the broker stamps.
    client.run(&format!("topic plain 1; write plain 0 10 {earlier}; write plain 0 20 {later}; set behind plain 0 10"));
    for newest in OLD_SERVERS {
        *offered.lock().unwrap() = newest;
        let rules = json!([{"match": "unlisted"}, {"match": "*"}]);
        let agent = polling(&address, json!({"groups": rules}), PATIENT);
        expect(&agent, "aborted", "ok 2h reported +31");
        expect(&agent, "behind", "ok 2h reported +20");
        expect(&agent, "done", "ok 0");
        expect(&agent, "unlisted", "unknown no_offsets");
        expect(&polling(&address, json!({"fetch": false}), PATIENT), "behind", "ok 2h reported +20");
    }
}
