//! A small HTTP server that stands in for another program's API.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub enum Answer {
    Body(String),
    /// The first body whose text is in the request's head.
    OneOf(Vec<(&'static str, String)>),
    Refusal,
    /// The connection stays open, and nothing is sent on it.
    Silence,
}

pub struct StandIn {
    pub url: String,
    answer: Arc<Mutex<Answer>>,
    requests: Arc<AtomicUsize>,
}

impl StandIn {
    /// It refuses requests until it is given an answer. A Kubernetes watch never gets one.
    pub fn start() -> StandIn {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let answer = Arc::new(Mutex::new(Answer::Refusal));
        let requests = Arc::<AtomicUsize>::default();
        let (current, counted) = (answer.clone(), requests.clone());
        std::thread::spawn(move || {
            let mut kept_open = Vec::new();
            for mut stream in listener.incoming().map(Result::unwrap) {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: String = lines.take_while(|line| !line.is_empty()).collect();
                counted.fetch_add(1, Ordering::Relaxed);
                let answer =
                    if head.contains("watch=true") { Answer::Silence } else { current.lock().unwrap().clone() };
                let (status, body) = match answer {
                    Answer::Body(body) => ("200 OK", body),
                    Answer::OneOf(bodies) => match bodies.into_iter().find(|(text, _)| head.contains(text)) {
                        Some((_, body)) => ("200 OK", body),
                        None => ("404 Not Found", String::new()),
                    },
                    Answer::Refusal => ("403 Forbidden", String::new()),
                    Answer::Silence => {
                        kept_open.push(stream);
                        continue;
                    }
                };
                // The client may have been stopped meanwhile.
                let length = body.len();
                let _ =
                    write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}");
            }
        });
        StandIn { url, answer, requests }
    }

    #[allow(dead_code, reason = "only the benchmarks count them")]
    pub fn requests(&self) -> usize {
        self.requests.load(Ordering::Relaxed)
    }

    pub fn answer(&self, answer: Answer) {
        *self.answer.lock().unwrap() = answer;
    }
}
