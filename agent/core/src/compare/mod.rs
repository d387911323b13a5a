//! Compares the rows of tables at two ends, while those are being written.
//!
//! A [`pass`] reads a chunk of a table at both ends. Rows that agree are done with. The others may only be on their
//! way, so they are suspects: each is read again once the destination has passed a later position of the source, the
//! fence, and is accused only if it is known to have held still meanwhile. All I/O is behind [`Ends`].

mod bookmark;
mod confirm;
mod ends;
mod json;
mod layout;
mod number;
mod row;
mod suspect;
mod sweep;
mod tally;
mod timestamp;
mod value;
pub(crate) mod view;

pub use self::bookmark::Bookmark;
pub use self::ends::{Ends, News, Page, Passage, Selection, Wanted};
pub use self::layout::{End, Layout};
pub use self::row::{Field, Key, Row, RowReader};
pub use self::suspect::{Fault, Flaw};
pub use self::sweep::{MOST_BYTES, pass};
pub use self::timestamp::parse_timestamp;
pub use self::value::{Kind, Meaning};
pub use self::view::{Comparison, RowVerdict};
