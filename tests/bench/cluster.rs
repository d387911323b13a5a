//! A central agent with many peers. Each is a stand-in that gives a real agent's answer under other names.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::probe::{Cost, agent, middle};
use crate::support::agent::Agent;
use crate::support::*;

const PIPELINES_EACH: usize = 10;

pub fn merge() {
    let answer = real_answer();
    for peers in [20, 200] {
        let serving = |nth: usize, delay| {
            let mut own = json(&answer.replace("NODE", &format!("node-{nth}")));
            own["process"] = nth.into();
            serve(own.to_string(), delay)
        };
        let prompt = (0..peers).map(|nth| serving(nth, Duration::ZERO));
        let slow = (0..peers / 20).map(|nth| serving(peers + nth, Duration::from_secs(3600)));
        let dead = (0..peers / 20).map(|_| format!("http://127.0.0.1:{}", free_port()));
        let mut central =
            agent(&format!("cluster: {{peers: {}}}", json!(prompt.chain(slow).chain(dead).collect::<Vec<_>>())));
        central.launch();
        let mut sizes = Vec::new();
        let mut time_of = |route: &str| {
            // Long enough that every peer has to be asked again.
            std::thread::sleep(Duration::from_secs(7));
            let (start, asked) = (Instant::now(), jiff::Timestamp::now());
            let body = central.get(route, &[]).1;
            let time = start.elapsed().as_secs_f64();
            if let Ok(report) = serde_json::from_str::<serde_json::Value>(&body) {
                assert_eq!(report["pipelines"].as_array().unwrap().len(), peers * PIPELINES_EACH);
                let is_new = |peer: &&serde_json::Value| {
                    peer["last_answer"].as_str().is_some_and(|at| at.parse::<jiff::Timestamp>().unwrap() >= asked)
                };
                sizes.push((report["peers"].as_array().unwrap().iter().filter(is_new).count(), body.len() >> 20));
            }
            time
        };
        let [report, page] = ["/api/v1/report", "/"].map(|route| middle((0..5).map(|_| time_of(route)).collect()));
        let (fresh, mib) = middle(sizes);
        println!(
            "  {peers} peers, and {} dead or hung: the report ({mib} MiB, {fresh} new answers) in {report:.2} s, the page in {page:.2} s; in all {}",
            peers / 10,
            Cost::of_agent(&central)
        );
    }
}

/// Ten pipelines, each with ten streams, five runs and an incident.
fn real_answer() -> String {
    let agent = Agent::start("cluster: {node: NODE}");
    for (pipeline, run) in (0..PIPELINES_EACH).flat_map(|pipeline| (0..5).map(move |run| (pipeline, run))) {
        let mut events = vec![
            json!({"lagline": "start"}),
            json!({"lagline": "batch", "phases_ms": {"processing": 5, "storage": 9}}),
        ];
        events.extend(
            (0..10).map(|stream| json!({"lagline": "written", "stream": format!("table_{stream}"), "count": 1000})),
        );
        events.push(json!({"lagline": "end", "status": if run == 2 { "failed" } else { "completed" }}));
        events.iter_mut().for_each(|event| event["pipeline"] = format!("NODE/p{pipeline}").into());
        agent.post(json!(events).to_string(), &[]);
        agent.await_metric("runs_total", &format!("\"p{pipeline}\""), run + 1);
    }
    agent.get("/api/v1/report?peer=full", &[]).1
}

fn serve(answer: String, delay: Duration) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            std::thread::sleep(delay);
            let _ = write!(
                stream,
                "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{answer}",
                answer.len()
            );
        }
    });
    address
}
