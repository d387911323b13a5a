//! The readers of Kafka's replies.

#[allow(dead_code, unused_imports, reason = "shared with the binary")]
#[path = "../../agent/systems/src/kafka/wire/mod.rs"]
mod wire;

use self::wire::*;

/// The first byte says which request the rest is the reply to.
pub fn try_reply(input: &[u8]) {
    fn read(request: impl Message, body: &[u8]) {
        let _ = request.decode(&mut ReplyReader::new(body));
    }
    let Some((kind, body)) = input.split_first() else { return };
    match kind % 11 {
        0 => read(ApiVersions, body),
        1 => read(SaslHandshake { mechanism: "" }, body),
        2 => read(SaslAuthenticate(String::new()), body),
        3 => read(ClusterMetadata { topics: None }, body),
        4 => read(ListGroups { with_states: false }, body),
        5 => read(ListGroups { with_states: true }, body),
        6 => read(FindCoordinator { group: String::new() }, body),
        7 => read(OffsetFetch { group: String::new(), partitions: None }, body),
        8 => read(ListOffsets { times_ms: Vec::new(), is_stable_only: false }, body),
        9 => {
            let range = (PartitionId { topic: "tx2".into(), index: 0 }, FetchRange { from: 10, max_bytes: 1 });
            read(Fetch { ranges: vec![range] }, body);
        }
        _ => read(DescribeRetention { topics: Vec::new() }, body),
    }
}
