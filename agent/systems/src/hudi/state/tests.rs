use std::time::Duration;

use lagline_core::{System, Time, Tracker};
use serde_json::json;

use super::{Listing, TableState, TimelineFile};
use crate::hudi::decode;
use crate::polling::{PollStamp, SystemStates};

/// A file is made empty and then filled, so it can have grown between its listing and its reading.
#[test]
fn a_commit_counts_once_however_much_of_its_file_each_poll_finds() {
    let whole = json!({"partitionToWriteStats": {"p": [{"fileId": "a", "numInserts": 50}]}}).to_string();
    let sizes = [0, whole.len() / 2, whole.len()];
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut tracker, mut all) = (Tracker::default(), SystemStates::<TableState>::default());
        let mut poll = |files: &[(&str, usize)], found: usize| {
            let file = |(ending, size): &(&str, usize)| TimelineFile {
                name: format!("20260101000000000.{ending}"),
                bytes: *size as u64,
                modified: Time::UNKNOWN,
            };
            let listing = Listing { version: 6, files: files.iter().map(file).collect(), ..Listing::default() };
            let stamp = PollStamp::instant(System::named("hudi"), None, Duration::ZERO);
            let counted = all.of_input("t", &mut tracker, stamp).update(&"p".parse().unwrap(), |table, update| {
                for unread in table.list(&listing, update.moment) {
                    table.read(&unread, decode::metadata(&whole.as_bytes()[..found]).unwrap(), update);
                }
                (table.counts().0, table.totals.commits)
            });
            counted.unwrap()
        };
        let plan = ("inflight", whole.len());
        if random.bool() {
            poll(&[plan], whole.len());
        }
        let mut moments: Vec<usize> = (0..6).map(|_| sizes[random.usize(..3)]).collect();
        moments.sort_unstable();
        for listed_and_found in moments.chunks(2) {
            poll(&[plan, ("commit", listed_and_found[0])], listed_and_found[1]);
        }
        let (records, commits) = poll(&[plan, ("commit", whole.len())], whole.len());
        let counts = (records.emitted, records.committed, records.dropped, records.exact, commits);
        assert_eq!(counts, (Some(50), Some(50), Some(0), Some(true), 1), "seed {seed}");
    }
}
