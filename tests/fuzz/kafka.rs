//! The readers of Kafka's replies.

use lagline_systems::readers::kafka::*;

const KINDS: u8 = 11;

/// The first byte says which request the rest is the reply to, and how many versions before the newest.
pub fn try_reply(input: &[u8]) {
    let Some((choice, body)) = input.split_first() else { return };
    let age = usize::from(choice / KINDS);
    match choice % KINDS {
        0 => read(ApiVersions, age, body),
        1 => read(SaslHandshake { mechanism: "" }, age, body),
        2 => read(SaslAuthenticate(String::new()), age, body),
        3 => read(ClusterMetadata { topics: None }, age, body),
        // Version 2, which has no states.
        4 => read(ListGroups, age + 2, body),
        5 => read(ListGroups, age, body),
        6 => read(FindCoordinator { group: String::new() }, age, body),
        7 => read(OffsetFetch { group: String::new(), partitions: None }, age, body),
        8 => read(ListOffsets { times_ms: Vec::new(), is_stable_only: false }, age, body),
        9 => {
            let range = (PartitionId { topic: "tx2".into(), index: 0 }, FetchRange { from: 10, max_bytes: 1 });
            read(Fetch { ranges: vec![range] }, age, body);
        }
        _ => read(DescribeRetention { topics: Vec::new() }, age, body),
    }
}

fn read<M: Message>(request: M, age: usize, body: &[u8]) {
    let version = M::VERSIONS.rev().cycle().nth(age).unwrap();
    let correlation: i32 = 0;
    let _ = request.read_reply(version, correlation, [&correlation.to_be_bytes(), body].concat().into());
}
