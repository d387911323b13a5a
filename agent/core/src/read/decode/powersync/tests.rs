use super::*;

/// The last error of a replicator's text log as `code side class table`, and what the decoder said after it.
fn last_error(source: &str, storage: &str, line: &str) -> String {
    let mut decoder = PowerSync::default();
    let mut said = String::new();
    let mut emit = |event: Event<'_, '_>| match event.kind {
        Kind::Error(error) => {
            let side = error.side.map_or("-".to_owned(), |side| side.to_string());
            said = format!("{} {side} {}", error.code, error.class);
            said.extend(error.subject.map(|table| format!(" {table}")));
            said.extend(error.harmless.then_some(" harmless"));
            assert!(error.text.is_some_and(|text| line.contains(&*text) && !text.contains("stack")));
        }
        Kind::Service(ServiceState::Blocked) => said += " retried",
        _ => {}
    };
    for line in [
        "info: Booting PowerSync Service v1.25.0, Unified Container, Open Edition",
        &format!("info: Successfully activated storage: {storage}."),
        &format!("info: Starting Replicator: {source}-db"),
        line,
    ] {
        decoder.decode_text(line.as_bytes(), false, &mut emit).unwrap();
    }
    said
}

#[test]
fn an_error_is_known_by_its_operation_and_its_code() {
    for (line, expected) in [
        (
            "error: [powersync_1_aaaa] Failed to refresh lock connection 5 to db:1 timed out",
            "lock_refresh_failed storage timeout retried",
        ),
        (
            "error: Failed to get storage metrics connection <monitor> to db:1 timed out",
            "storage_metrics_failed storage unreachable retried",
        ),
        (
            "warn: [powersync_1_aaaa] [stream] Transaction error Write conflict",
            "transaction_error storage conflict retried",
        ),
        (
            "warn: [powersync_1_aaaa] [stream] Resumable change stream error, retrying: cursor id 1 not found",
            "change_stream_error source missing retried",
        ),
        (
            "warn: [powersync_1_aaaa] KeepAlive failed, unable to post to WAL postgres query late",
            "keepalive_failed source unreachable retried",
        ),
        (
            "error: Fatal startup error - exiting with code 150. postgres query failed",
            "fatal_startup storage unreachable",
        ),
        ("error: Fatal startup error - exiting with code 150. [PSYNC_S3201] Bad module", "PSYNC_S3201 process config"),
        ("error: Fatal startup error - exiting with code 150. x is not a function", "fatal_startup - unknown"),
        ("error: [powersync_1_aaaa] Replication error [PSYNC_S1141] No publication", "PSYNC_S1141 source missing"),
        ("error: [powersync_1_aaaa] Replication error [PSYNC_S1306] Bad login", "PSYNC_S1306 - denied"),
        ("error: [powersync_1_aaaa] Replication error [PSYNC_S1103] Aborted", "PSYNC_S1103 - unknown harmless"),
        (
            r#"error: [powersync_1_aaaa] Replication error [PSYNC_S1121] {a} {"query":"SELECT * FROM \"s\".\"t\" LIMIT 1","stack":""}"#,
            "PSYNC_S1121 source timeout s.t",
        ),
        (
            r#"error: [powersync_1_aaaa] Failed to evaluate data query on "s"."t".ROW: bad"#,
            "evaluation_failed - rejected s.t harmless",
        ),
        ("error: Failed to touch probe", "other - unknown harmless"),
        ("error: Sync stream error postgres query failed", ""),
        (r#"error: Anything {"rid":"h/1"}"#, ""),
        ("warn: [powersync_1_aaaa] Disposing writer with unflushed changes", ""),
    ] {
        assert_eq!(last_error("postgresql", "postgresql", line), expected, "{line}");
    }
}

#[test]
fn a_drivers_error_has_a_side_only_where_the_line_shows_one() {
    const PGWIRE: &str = "Error: x at /app/node_modules/pgwire/mod.js";
    const MONGODB: &str = "MongoServerSelectionError: x";
    for (source, storage, stack, side) in [
        ("postgresql", "mongodb", PGWIRE.to_owned(), "source"),
        ("postgresql", "mongodb", MONGODB.to_owned(), "storage"),
        ("mongodb", "postgresql", PGWIRE.to_owned(), "storage"),
        ("mysql", "postgresql", "Error at /app/node_modules/mysql2/x.js".to_owned(), "source"),
        ("mongodb", "mongodb", MONGODB.to_owned(), "-"),
        (
            "mongodb",
            "mongodb",
            format!("{MONGODB} modules/module-mongodb-storage/a modules/module-mongodb/b"),
            "storage",
        ),
        (
            "postgresql",
            "postgresql",
            format!("{PGWIRE} modules/module-postgres/a modules/module-postgres-storage/b"),
            "source",
        ),
        ("postgresql", "mongodb", "TypeError at modules/module-mongodb-storage/a".to_owned(), "-"),
    ] {
        let error = last_error(source, storage, &format!(r#"error: Replication error x {{"stack":"{stack}"}}"#));
        assert_eq!(error.split(' ').nth(1), Some(side), "{source} to {storage}: {stack}");
    }
}
