//! A client of the Postgres protocol, for every system that speaks it.

mod dsn;
mod session;
mod verifier;

pub use self::dsn::Dsn;
pub use self::session::Session;

/// A name, quoted for a statement.
pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
