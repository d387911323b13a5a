//! The grants that several pollers of the Postgres protocol need.

use super::{PollError, Survey};
use crate::net::postgres::{Dsn, identifier};

const INSUFFICIENT_PRIVILEGE: &str = "42501";

/// `refusal` is that of a query which any role may run, so it is the connection that was refused.
pub fn note_closed_database(dsn: &Dsn, refusal: &PollError, survey: &mut Survey) {
    let Some(role) = dsn.config.get_user().filter(|_| is_for_privilege(refusal)) else { return };
    let database = dsn.config.get_dbname().unwrap_or(role);
    let statement = format!("GRANT CONNECT ON DATABASE {} TO {};", identifier(database), identifier(role));
    survey.needs("its role may not connect to the database", format!("on {}", dsn.address()), vec![statement]);
}

pub fn is_for_privilege(refusal: &PollError) -> bool {
    refusal.code.as_deref() == Some(INSUFFICIENT_PRIVILEGE)
}
