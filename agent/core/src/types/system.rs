//! What a pipeline runs on. The name is open, so that the core need not know of every system.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

const MAX_BYTES: usize = 16;

/// A short word, padded with zeros. Every event carries one, so it is cheap to copy and to compare.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct System([u8; MAX_BYTES]);

impl System {
    pub const NATIVE: System = System::named("native");
    pub const POWERSYNC: System = System::named("powersync");
    pub const AIRBYTE: System = System::named("airbyte");
    pub const SINGER: System = System::named("singer");
    pub const TIMELY: System = System::named("timely");
    pub const CONNECT: System = System::named("connect");

    pub(crate) const EXPECTED: &str = "a word of up to 16 small letters, digits, - and _";

    /// For a name in the source code. A longer one is cut.
    pub const fn named(name: &str) -> System {
        let mut bytes = [0; MAX_BYTES];
        let mut index = 0;
        while index < name.len() && index < MAX_BYTES {
            bytes[index] = name.as_bytes()[index];
            index += 1;
        }
        System(bytes)
    }

    pub fn as_str(&self) -> &str {
        std::str::from_utf8(&self.0).unwrap_or_default().trim_end_matches('\0')
    }

    /// Its destinations may hold every acknowledgement until the end, so records that keep coming are progress.
    pub(crate) fn commits_rarely(self) -> bool {
        self == System::AIRBYTE || self == System::SINGER
    }

    /// It tells of a write before that is durable, and so tells of it again if it failed.
    pub(crate) fn announces_writes(self) -> bool {
        self == System::POWERSYNC
    }

    /// It tells of its commits only at each turn of a timer, which is a minute by default.
    pub(crate) fn commits_on_timer(self) -> bool {
        self == System::CONNECT
    }
}

impl Default for System {
    fn default() -> System {
        System::NATIVE
    }
}

impl FromStr for System {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<System, &'static str> {
        let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
        let is_word = (1..=MAX_BYTES).contains(&name.len()) && name.bytes().all(is_allowed);
        is_word.then(|| System::named(name)).ok_or(System::EXPECTED)
    }
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for System {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for System {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<System, D::Error> {
        String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
    }
}
