//! What others wait for while one namespace gives its worst load.

use std::time::{Duration, Instant};

use crate::probe::{Cost, middle};
use crate::support::agent::written;
use crate::support::siege::Siege;

pub fn siege() {
    let (siege, mut agent) = Siege::prepare();
    agent.launch();
    let (mut scrapes, mut posts) = (Vec::new(), Vec::new());
    siege.during(&agent, || {
        for _ in 0..30 {
            // Long enough for a new view, so that no scrape is served from the cache.
            std::thread::sleep(Duration::from_secs(1));
            let start = Instant::now();
            assert!(agent.metrics().contains("lagline_ready 1"));
            scrapes.push(start.elapsed());
            let start = Instant::now();
            assert_eq!(agent.post(written("p", 1), &[("Authorization", "Bearer modest")]).0, 200);
            posts.push(start.elapsed());
        }
    });
    for (name, times) in [("a scrape", scrapes), ("another namespace's post", posts)] {
        let slowest = times.iter().max().copied().unwrap();
        println!("  {name}: {:.0?} in the middle, {slowest:.0?} at worst", middle(times));
    }
    println!("  the agent: {}", Cost::of_agent(&agent));
}
