//! Splits a JSON object into its members without parsing their values or allocating.
//!
//! Nested values are only checked for balance, which catches a torn line at a fraction of a parser's cost.
//! Anything with escapes or fractions goes to serde_json, and a property test holds the rest against it.

mod layout;
mod scan;
mod size;
mod windows;

use std::borrow::Cow;

use smallvec::SmallVec;

pub(crate) use self::layout::{Layouts, Stencils};
use self::scan::each_member;
pub(crate) use self::scan::value_len;
pub(crate) use self::size::compact_utf16_len;

/// One JSON value, still as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Raw<'a>(pub &'a [u8]);

/// An object's members. As in most parsers, the last of two equal keys wins.
#[derive(Default)]
pub(crate) struct Object<'a> {
    members: SmallVec<[(&'a [u8], Raw<'a>); 12]>,
    /// The bits of its keys. Each decoder asks for keys that are not there, and this answers most without a search.
    sketch: u64,
}

impl<'a> Object<'a> {
    /// `None` unless `text` is exactly one object.
    pub fn parse(text: &'a [u8]) -> Option<Object<'a>> {
        let mut object = Object::default();
        object.fill(text).then_some(object)
    }

    /// As [`Object::parse`], in place. An object is large enough that moving it shows in a profile.
    fn fill(&mut self, text: &'a [u8]) -> bool {
        each_member(text, |key, value| {
            self.sketch |= bit_of(key);
            self.members.push((key, value));
        })
        .is_some_and(|rest| rest.trim_ascii_start().is_empty())
    }

    /// A member's value. `null` counts as absent.
    #[inline(always)]
    pub fn get(&self, key: &str) -> Option<Raw<'a>> {
        if self.sketch & bit_of(key.as_bytes()) == 0 {
            return None;
        }
        let (_, value) = self.members.iter().rev().find(|(name, _)| *name == key.as_bytes())?;
        Some(*value).filter(|value| !value.is_null())
    }

    pub fn object(&self, key: &str) -> Option<Object<'a>> {
        self.get(key)?.object()
    }

    #[inline(always)]
    pub fn text(&self, key: &str) -> Option<Cow<'a, str>> {
        self.get(key)?.text()
    }

    pub fn count(&self, key: &str) -> Option<u64> {
        self.get(key)?.count()
    }

    /// With the keys as they are written.
    #[inline]
    pub fn raw_members(&self) -> &[(&'a [u8], Raw<'a>)] {
        &self.members
    }

    pub fn members(&self) -> impl Iterator<Item = (Option<Cow<'a, str>>, Raw<'a>)> {
        self.members.iter().map(|(key, value)| (unescape(key), *value))
    }
}

#[inline(always)]
fn bit_of(key: &[u8]) -> u64 {
    1 << ((key.len() * 11 + usize::from(key.first().copied().unwrap_or(0))) % 64)
}

impl<'a> Raw<'a> {
    /// Doubles hold every whole number up to this, so Prometheus and JavaScript show it exactly.
    pub const MAX_COUNT: u64 = 1 << 53;

    pub fn is_null(self) -> bool {
        self.0 == b"null"
    }

    pub fn object(self) -> Option<Object<'a>> {
        Object::parse(self.0)
    }

    /// One member of this object, where no other is wanted.
    #[inline]
    pub fn member(self, key: &str) -> Option<Raw<'a>> {
        let mut found = None;
        each_member(self.0, |name, value| found = if name == key.as_bytes() { Some(value) } else { found })?;
        found
    }

    /// A string's bytes, with any escapes left in.
    pub fn escaped(self) -> Option<&'a [u8]> {
        self.0.strip_prefix(b"\"")?.strip_suffix(b"\"")
    }

    pub fn text(self) -> Option<Cow<'a, str>> {
        unescape(self.escaped()?)
    }

    pub fn flag(self) -> Option<bool> {
        serde_json::from_slice(self.0).ok()
    }

    pub fn number(self) -> Option<f64> {
        match digits(self.0) {
            Some(whole) => Some(whole as f64),
            None => serde_json::from_slice(self.0).ok(),
        }
    }

    /// A whole number from zero to [`Raw::MAX_COUNT`], also when written as `100.0`.
    #[inline]
    pub fn count(self) -> Option<u64> {
        let whole =
            digits(self.0).or_else(|| self.number().filter(|n| *n >= 0.0 && n.fract() == 0.0).map(|n| n as u64));
        whole.filter(|whole| *whole <= Raw::MAX_COUNT)
    }

    pub fn items(self) -> Option<Vec<Raw<'a>>> {
        let items: Vec<&serde_json::value::RawValue> = serde_json::from_slice(self.0).ok()?;
        Some(items.into_iter().map(|item| Raw(item.get().as_bytes())).collect())
    }
}

/// Whether `text` starts as an object with a member does, and not as braces in prose.
pub(crate) fn starts_object(text: &[u8]) -> bool {
    text.strip_prefix(b"{").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\""))
}

/// Reads up to 19 ASCII digits, and nothing else.
#[inline]
pub(crate) fn digits(text: &[u8]) -> Option<u64> {
    if text.is_empty() || text.len() > 19 {
        return None;
    }
    let (start, rest) = match text.split_first_chunk() {
        Some((eight, rest)) => (eight_digits(*eight)?, rest),
        None => (0, text),
    };
    rest.iter().try_fold(start, |number, byte| Some(number * 10 + digit(*byte)?))
}

#[inline(always)]
pub(crate) fn digit(byte: u8) -> Option<u64> {
    Some(u64::from(byte.wrapping_sub(b'0'))).filter(|digit| *digit < 10)
}

/// All at once, since times and positions are long: neighbours are joined into pairs, then fours, then the whole.
#[inline(always)]
fn eight_digits(text: [u8; 8]) -> Option<u64> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let ones = u64::from_le_bytes(text) ^ (EACH * 0x30);
    if (ones | ones.wrapping_add(EACH * 6)) & (EACH * 0xf0) != 0 {
        return None;
    }
    let pairs = (ones * 10 + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours.wrapping_mul(10_000) + (fours >> 32)) & 0xffff_ffff)
}

#[inline(always)]
pub(crate) fn unescape(inner: &[u8]) -> Option<Cow<'_, str>> {
    // Names are short, and a search would take longer to set up than to run.
    if inner.iter().all(|byte| *byte != b'\\') {
        std::str::from_utf8(inner).ok().map(Cow::Borrowed)
    } else {
        decode(inner)
    }
}

#[cold]
fn decode(escaped: &[u8]) -> Option<Cow<'static, str>> {
    serde_json::from_slice::<String>(&[b"\"", escaped, b"\""].concat()).ok().map(Cow::Owned)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;
    use crate::testing::{any_object, seeded};

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn members_agree_with_serde_json(value in any_object(), pretty: bool) {
            let text = if pretty { format!("{value:#}") } else { value.to_string() };
            let mut found = serde_json::Map::new();
            for (key, raw) in Object::parse(text.as_bytes()).unwrap().members() {
                let parsed: Value = serde_json::from_slice(raw.0).unwrap();
                let text = raw.text();
                prop_assert_eq!(text.as_deref(), parsed.as_str());
                prop_assert_eq!(raw.number(), parsed.as_f64());
                found.insert(key.unwrap().into_owned(), parsed);
            }
            prop_assert_eq!(Value::Object(found), value);
        }

        #[test]
        fn digits_agree_with_the_standard_library(text in "[0-9]{0,12}[/:a é]?[0-9]{0,9}") {
            prop_assert_eq!(digits(text.as_bytes()), text.parse().ok().filter(|_| text.len() < 20));
        }

        #[test]
        fn a_torn_object_is_refused(value in any_object(), cut: prop::sample::Index) {
            let text = value.to_string();
            prop_assert!(Object::parse(&text.as_bytes()[..cut.index(text.len())]).is_none());
        }
    }

    #[test]
    fn counts_are_whole_and_exact() {
        let counts = ["7", "100.0", "1e3", "1.5", "-1", "\"7\"", "9007199254740993"].map(|n| Raw(n.as_bytes()).count());
        assert_eq!(counts, [Some(7), Some(100), Some(1000), None, None, None, None]);
    }
}
