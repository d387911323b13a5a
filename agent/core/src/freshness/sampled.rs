//! Joins the tables whose lag is sampled to the streams that carry them.

use std::collections::BTreeMap;

use crate::diagnose::assessment::SampledTable;
use crate::types::name::joined;
use crate::view::{StreamLag, StreamView};

/// Gives each table's stream what both ends have shown of it, or adds a stream for it.
pub(crate) fn add_sampled<'a>(streams: &mut Vec<StreamView>, tables: impl Iterator<Item = &'a SampledTable>) {
    let mut index = StreamIndex::default();
    for table in tables {
        let stream = match index.find(streams, table.schema.as_deref(), &table.name) {
            Some(place) => &mut streams[place],
            None => streams.push_mut(StreamView {
                name: table.name.clone(),
                namespace: table.schema.clone(),
                ..StreamView::default()
            }),
        };
        stream.sampled_lag =
            Some(StreamLag { seconds: table.lag.lag.map(|lag| lag.as_secs_f64()), quality: table.lag.quality });
        stream.last_commit = stream.last_commit.max(table.last_arrival.wall());
        stream.committed_through = stream.committed_through.max(table.through.wall());
    }
}

/// Places in a list that only grows. There can be thousands of tables, and all may have one name in different schemas.
#[derive(Default)]
struct StreamIndex {
    by_name: BTreeMap<String, Vec<usize>>,
    by_full_name: BTreeMap<String, Vec<usize>>,
    indexed: usize,
}

impl StreamIndex {
    /// The first stream that is this table.
    fn find(&mut self, streams: &[StreamView], schema: Option<&str>, name: &str) -> Option<usize> {
        for (place, stream) in streams.iter().enumerate().skip(self.indexed) {
            self.by_name.entry(stream.name.clone()).or_default().push(place);
            self.by_full_name.entry(stream.full_name()).or_default().push(place);
        }
        self.indexed = streams.len();
        let [dashed, dotted] = ['-', '.'].map(|join| joined(schema, join, name));
        let candidates = [
            self.by_full_name.get(name),
            self.by_full_name.get(&dotted),
            self.by_name.get(&dashed),
            self.by_name.get(&dotted),
        ];
        let first = |places: &Vec<usize>| places.iter().copied().find(|place| streams[*place].is_table(schema, name));
        candidates.into_iter().flatten().filter_map(first).min()
    }
}

#[test]
fn the_index_finds_what_a_search_does() {
    let (schemas, names) = ([None, Some("a"), Some("b")], ["t", "u", "a-t", "a.t", "b.t"]);
    let mut random = fastrand::Rng::with_seed(0);
    for _ in 0..200 {
        let (mut index, mut streams) = (StreamIndex::default(), Vec::new());
        for _ in 0..8 {
            let mut any = || (random.choice(schemas).unwrap(), random.choice(names).unwrap());
            let [(namespace, stream), (schema, table)] = [any(), any()];
            streams.push(StreamView {
                name: stream.into(),
                namespace: namespace.map(Into::into),
                ..Default::default()
            });
            let expected = streams.iter().position(|stream| stream.is_table(schema, table));
            assert_eq!(index.find(&streams, schema, table), expected);
        }
    }
}
