//! Asks the server which grants lagline's role lacks. The server itself quotes the names in each statement.

use serde::Deserialize;

use super::poll::SlotReader;
use super::sample::catalog::Catalogs;
use crate::polling::{PollError, Survey, grants};

/// A member that does not inherit has none of a role's rights. Everybody may use the views and the functions, unless
/// that has been revoked.
const QUERY: &str = "
    SELECT json_build_object(
        'statistics', CASE
            WHEN pg_has_role('pg_read_all_stats', 'USAGE') THEN '{}'
            WHEN rolinherit AND NOT pg_has_role('pg_read_all_stats', 'MEMBER') THEN ARRAY[membership || ';']
            WHEN current_setting('server_version_num')::int >= 160000 THEN ARRAY[membership || ' WITH INHERIT TRUE;']
            ELSE ARRAY[membership || ';', format('ALTER ROLE %I INHERIT;', rolname)] END,
        'catalog', ARRAY(
            SELECT format('GRANT SELECT ON pg_catalog.%I TO %I;', relname, rolname) FROM pg_class c
            WHERE relnamespace = 'pg_catalog'::regnamespace AND NOT has_table_privilege(c.oid, 'SELECT') AND relname IN (
                'pg_prepared_xacts', 'pg_replication_slots', 'pg_stat_activity', 'pg_stat_replication',
                'pg_stat_replication_slots', 'pg_stat_subscription', 'pg_stat_subscription_stats', 'pg_stat_wal_receiver')
            UNION ALL
            SELECT format('GRANT EXECUTE ON FUNCTION pg_catalog.%I() TO %I;', proname, rolname) FROM pg_proc p
            WHERE pronamespace = 'pg_catalog'::regnamespace AND NOT has_function_privilege(p.oid, 'EXECUTE')
                AND proname IN ('pg_current_wal_flush_lsn', 'pg_last_wal_receive_lsn', 'pg_last_wal_replay_lsn')),
        'closed', ARRAY(
            SELECT ARRAY[datname::text, format('GRANT CONNECT ON DATABASE %I TO %I;', datname, rolname)]
            FROM pg_database d WHERE NOT has_database_privilege(d.oid, 'CONNECT')),
        'database', current_database(),
        'is_standby', pg_is_in_recovery())
    FROM pg_roles, format('GRANT pg_read_all_stats TO %I', rolname) AS membership WHERE rolname = current_user";

#[derive(Deserialize)]
struct Missing {
    statistics: Vec<String>,
    catalog: Vec<String>,
    /// The databases that it may not connect to, each with its statement.
    closed: Vec<(String, String)>,
    database: String,
    is_standby: bool,
}

pub async fn ask(server: &mut SlotReader, catalogs: &Catalogs, failure: Option<&PollError>, survey: &mut Survey) {
    // A second refusal of the password would only count towards a lockout.
    if failure.and_then(|failure| failure.code.as_deref()).is_some_and(|code| code.starts_with("28")) {
        return;
    }
    let missing: Missing = match server.json(QUERY).await {
        Ok(missing) => missing,
        Err(error) => return grants::note_closed_database(server.dsn(), &PollError::of(&error), survey),
    };
    let address = server.dsn().address();
    let place = format!("on {}{address}", if missing.is_standby { "the primary of " } else { "" });
    let what = "its role cannot see replies, standbys' positions or other users' transactions";
    survey.needs(what, &place, missing.statistics);
    let in_database = format!("{place}, in the database {}", missing.database);
    survey.needs("its role may not read the server's state of replication", in_database, missing.catalog);
    for (database, why) in catalogs.iter().filter_map(|(database, found)| Some((database, found.as_ref().err()?))) {
        let what = format!("it cannot look for signs of loss in the database {database}");
        match missing.closed.iter().find(|(closed, _)| closed == database) {
            Some((_, statement)) => survey.needs(what, &place, vec![statement.clone()]),
            None => survey.complains(format!("{what}: {why}")),
        }
    }
}
