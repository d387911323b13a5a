//! A state directory's snapshot as plain MessagePack, without the agent's types.

use std::collections::BTreeMap;
use std::path::Path;

use rmpv::Value;
use rusqlite::Connection;

pub fn read(state_dir: &Path) -> Value {
    let db = Connection::open(state_dir.join("state.db")).unwrap();
    let mut query = db.prepare("SELECT part, data FROM snapshot").unwrap();
    let parts: BTreeMap<i64, Vec<u8>> =
        query.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect();
    let decode = |rows: Vec<i64>| {
        let bytes: Vec<u8> = rows.iter().flat_map(|row| parts[row].clone()).collect();
        rmpv::decode::read_value(&mut bytes.as_slice()).unwrap()
    };
    let Ok(mut query) = db.prepare("SELECT path, parts FROM sections") else {
        return decode(parts.keys().copied().collect());
    };
    let mut root = Value::Map(Vec::new());
    for section in query.query_map([], |row| <(Vec<u8>, Vec<u8>)>::try_from(row)).unwrap() {
        let (path, rows) = section.unwrap();
        let keys: KeyPath = rmp_serde::from_slice(&path).unwrap();
        *keys.iter().fold(&mut root, |map, key| member(map, key)) = decode(rmp_serde::from_slice(&rows).unwrap());
    }
    root
}

fn member<'v>(map: &'v mut Value, key: &str) -> &'v mut Value {
    let Value::Map(members) = map else { panic!("{key} is in no map") };
    let index = members.iter().position(|(known, _)| known.as_str() == Some(key)).unwrap_or_else(|| {
        members.push((key.into(), Value::Map(Vec::new())));
        members.len() - 1
    });
    &mut members[index].1
}

pub fn write(state_dir: &Path, snapshot: &Value) {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, snapshot).unwrap();
    let checksum = xxhash_rust::xxh3::xxh3_64(&bytes).cast_signed();
    let db = Connection::open(state_dir.join("state.db")).unwrap();
    db.execute_batch("DROP TABLE IF EXISTS sections; DELETE FROM snapshot").unwrap();
    db.execute("INSERT INTO snapshot VALUES (0, ?, ?)", (checksum, bytes)).unwrap();
}

/// The keys and indexes that lead to a value.
pub type KeyPath = Vec<String>;

/// Every value that has none inside it. An empty map or list is one too.
pub fn leaves(value: &Value) -> BTreeMap<KeyPath, Value> {
    let name = |key: &Value| key.as_str().map_or_else(|| key.to_string(), str::to_owned);
    let children: Vec<(String, &Value)> = match value {
        Value::Map(members) => members.iter().map(|(key, child)| (name(key), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
        _ => Vec::new(),
    };
    if children.is_empty() {
        return BTreeMap::from([(KeyPath::new(), value.clone())]);
    }
    let mut found = BTreeMap::new();
    for (key, child) in children {
        for (mut path, leaf) in leaves(child) {
            path.insert(0, key.clone());
            found.insert(path, leaf);
        }
    }
    found
}

/// Calls `change` with each value that is saved under the field `name`, at any depth.
pub fn change_fields(value: &mut Value, name: &str, change: &impl Fn(&mut Value)) {
    match value {
        Value::Map(members) => {
            for (key, child) in members {
                if key.as_str() == Some(name) { change(child) } else { change_fields(child, name, change) }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| change_fields(item, name, change)),
        _ => {}
    }
}

/// Moves the times of a saved state, so that its agent seems to have stopped at `end`. Times are nanoseconds, and any
/// number within a month of the state's clock is taken for one.
pub fn move_in_time(state_dir: &Path, end: jiff::Timestamp) {
    const MONTH: u64 = 30 * 86_400 * 1_000_000_000;
    fn shift(value: &mut Value, from: i64, to: i64) {
        match value {
            Value::Map(members) => members.iter_mut().for_each(|(_, child)| shift(child, from, to)),
            Value::Array(items) => items.iter_mut().for_each(|item| shift(item, from, to)),
            _ => {
                if let Some(time) = value.as_i64().filter(|time| time.abs_diff(from) < MONTH) {
                    *value = (time - from + to).into();
                }
            }
        }
    }
    let mut state = read(state_dir);
    let clock = state["clock"].as_i64().unwrap();
    shift(&mut state, clock, end.as_nanosecond() as i64);
    write(state_dir, &state);
}
