//! A client of the Postgres protocol, for every system that speaks it.

mod dsn;
mod session;
mod verifier;

pub use self::dsn::Dsn;
pub use self::session::Session;
