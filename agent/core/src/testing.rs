//! What the unit tests share.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

/// The same cases on every run. `PROPTEST_RNG_SEED` tries others.
pub fn seeded(cases: u32) -> Config {
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random { Config { rng_seed: RngSeed::Fixed(1), ..config } } else { config }
}

/// JSON objects whose strings are rich in what could mislead a scanner.
pub fn any_object() -> impl Strategy<Value = Value> {
    let text = || r#"([a-c "\\{}\[\],:é🙂\n]{0,8}|[a-z]{30,50}["\\]?)"#;
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (-1e9..1e9).prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    let object =
        move |inner: BoxedStrategy<Value>| prop::collection::vec((text(), inner), 0..5).prop_map(Value::from_iter);
    object(
        leaf.prop_recursive(3, 16, 4, move |inner| {
            prop_oneof![prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from), object(inner)]
        })
        .boxed(),
    )
}

/// Each cuts some bytes out of a line, and puts others in their place.
pub type Edits = Vec<(prop::sample::Index, usize, String)>;

/// What they put in means something to JSON, or to those who read it.
pub fn any_edits() -> impl Strategy<Value = Edits> {
    prop::collection::vec((any::<prop::sample::Index>(), 0..3_usize, r#"[\\"{}\[\],: a7EF+é\u{a0}]{0,2}"#), 0..3)
}

pub fn damaged(text: &str, edits: &Edits) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for (place, cut, put) in edits {
        let at = place.index(bytes.len() + 1);
        bytes.splice(at..(at + cut).min(bytes.len()), put.bytes());
    }
    bytes
}
