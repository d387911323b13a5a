//! PowerSync's storage, written as PowerSync 1.25 was seen to write it.

use mongodb::bson::oid::ObjectId;
use mongodb::bson::{Bson, Document, doc};

use super::*;
use crate::support::mongo::Mongo;
use crate::support::postgres::Postgres;
use crate::support::powersync::rules;

/// The tables, ids and rows of two records that PowerSync itself wrote.
const RECORDS: &str = r"
    (1, 'items', '\x1e00000005696400100000000483900dabd3765547932e53c8cd09651f00',
        '\x1c000000126964000700000000000000126e00070000000000000000'),
    (1, 'mixed', '\x1e0000000569640010000000047e63c7b2f3dc58e090632f317a589b5700',
        '\x48000000026964002500000061323439323032342d306333632d346163642d613333342d6161333063626634653864320002740004000000c3a93700126e00070000000000000000')";

#[test]
#[ignore = "needs PostgreSQL"]
fn a_relational_row_is_found_by_the_id_that_powersync_gives_it() {
    let server = Postgres::start(&[]);
    server.sql("CREATE DATABASE storage");
    server.sql(
        "CREATE TABLE items (id bigint PRIMARY KEY); CREATE TABLE mixed (id uuid, t text, PRIMARY KEY (t, id));
        CREATE TABLE unsynced (id int); INSERT INTO items VALUES (7);
        INSERT INTO mixed VALUES ('a2492024-0c3c-4acd-a334-aa30cbf4e8d2', 'é7')",
    );
    let stored = |sql: &str| drop(server.sql_in("storage", &format!("SET search_path = powersync; {sql}")));
    stored(&format!(
        r#"CREATE SCHEMA powersync; CREATE TABLE locks (name text, ts timestamptz);
        CREATE TABLE sync_rules AS SELECT 1 AS id, 'ACTIVE' AS state, 's' AS slot_name, 1 AS last_checkpoint,
            '00000000/00000001' AS last_checkpoint_lsn, NULL AS snapshot_lsn, NULL AS last_fatal_error,
            now() AS last_checkpoint_ts, now() AS last_keepalive_ts, '' AS content, 2 AS storage_version;
        CREATE TABLE source_tables AS SELECT name AS id, 1 AS group_id, 'public' AS schema_name, name AS table_name,
            columns::jsonb AS replica_id_columns, true AS snapshot_done
        FROM (VALUES ('items', '[{{"name": "id"}}]'), ('mixed', '[{{"name": "id"}}, {{"name": "t"}}]')) AS t (name, columns);
        CREATE TABLE current_data (group_id int, source_table text, source_key bytea, data bytea);
        INSERT INTO current_data VALUES {RECORDS}"#
    ));
    let pass = |more: &[&str]| verify(&server.dsn(), &format!("powersync+{}", server.dsn_of("storage")), more);
    pass(&[]).assert_keys(0, &[]);

    server.sql("UPDATE items SET id = 8");
    pass(&["--timeout", "3s"]).assert_keys(4, &[]);
    stored("UPDATE sync_rules SET last_checkpoint_lsn = '000000FF/00000000'");
    pass(&[]).assert_keys(3, &["public.items extra 7", "public.items missing 8"]);

    stored(
        "UPDATE sync_rules SET storage_version = 3; ALTER TABLE current_data RENAME TO v3_current_data;
        ALTER TABLE v3_current_data ADD pending_delete bigint; UPDATE v3_current_data SET pending_delete = 1 WHERE source_table = 'items';
        UPDATE v3_current_data SET source_key = set_byte(source_key, 20, 0)",
    );
    let found = pass(&[]);
    found.assert_keys(3, &["public.items missing 8"]);
    found.assert_said("public.mixed", "unknown: at the destination, it has a record whose id does not follow");
}

#[test]
#[ignore = "needs MongoDB"]
fn the_documents_of_a_batch_that_was_cut_short_are_missing() {
    let (mongo, table) = (Mongo::start(&[]), ObjectId::new());
    let others = [Bson::from("text"), 2.5.into(), doc! {"a": 1}.into(), ObjectId::new().into()];
    let ids: Vec<Bson> = (0..1500).map(Bson::from).chain(others).collect();
    let insert = |database: &str, collection: &str, documents: Vec<Document>| {
        mongo.run(database, doc! {"insert": collection, "documents": documents})
    };
    insert("app", "items", ids.iter().map(|id| doc! {"_id": id}).collect());
    let stored = || ids.iter().filter(|id| !matches!(id.as_i32(), Some(1000..1400))).cloned().chain(["ghost".into()]);
    let registered =
        doc! {"_id": table, "group_id": 1, "schema_name": "app", "table_name": "items", "snapshot_done": true};
    let (identity, checkpoint) = (vec![doc! {"name": "_id"}], "7fffffff00000001|3wAAAANy");

    mongo.insert("v2", "sync_rules", rules(1, "ACTIVE", Some(checkpoint)));
    mongo.insert(
        "v2",
        "source_tables",
        registered.clone().into_iter().chain(doc! {"replica_id_columns2": &identity}).collect(),
    );
    insert("v2", "current_data", stored().map(|id| doc! {"_id": {"g": 1, "t": table, "k": id}}).collect());
    mongo.insert("v2", "current_data", doc! {"_id": {"g": 2, "t": table, "k": 1000}});

    let configs = doc! {"storage_version": 3, "sync_configs": [{"state": "ACTIVE", "last_checkpoint_lsn": checkpoint}]};
    mongo.insert("v3", "sync_rules", rules(1, "ACTIVE", None).into_iter().chain(configs).collect());
    mongo.insert("v3", "source_table_1", registered.into_iter().chain(doc! {"replica_id_columns": identity}).collect());
    let records = stored().map(|id| doc! {"_id": id}).chain([doc! {"_id": 1000, "pending_delete": 5}]);
    insert("v3", &format!("source_records_1_{table}"), records.collect());

    for storage in ["v2", "v3"] {
        let found =
            verify(&mongo.uri("root:root@", "app"), &format!("powersync+{}", mongo.uri("root:root@", storage)), &[]);
        found.assert_said("app.items", "differs: 400 rows are missing and 1 is extra");
        assert!(found.keys().contains("app.items extra ghost"));
    }
}
