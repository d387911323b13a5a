//! Walks along a line 16 bytes at a time, over text that is expected and over values of the usual kinds.

use wide::u8x16;

use super::value_len;

const WINDOW: usize = 16;

/// Text that is at least one window long.
#[derive(Clone, Copy)]
pub(super) struct Windows<'a> {
    pub text: &'a [u8],
    /// Where its last window starts.
    last: usize,
}

/// Text that a line is expected to have.
pub(super) struct Fixed {
    /// Its first window, and a bit for each byte that is past its end there.
    head: u8x16,
    spare: u32,
    text: Vec<u8>,
}

impl Fixed {
    pub fn new(text: &[u8]) -> Fixed {
        let head = u8x16::from_array(std::array::from_fn(|index| text.get(index).copied().unwrap_or(0)));
        Fixed { head, spare: u32::MAX << text.len().min(WINDOW), text: text.to_vec() }
    }

    #[inline(always)]
    fn starts(&self, window: u8x16) -> bool {
        window.simd_eq(self.head).to_bitmask() | self.spare == u32::MAX
    }
}

#[inline(always)]
fn is(bytes: u8x16, wanted: u8) -> u8x16 {
    bytes.simd_eq(u8x16::splat(wanted))
}

#[inline(always)]
fn is_within(bytes: u8x16, first: u8, last: u8) -> u8x16 {
    bytes.max(u8x16::splat(first)).min(u8x16::splat(last)).simd_eq(bytes)
}

impl<'a> Windows<'a> {
    #[inline(always)]
    pub fn of(text: &'a [u8]) -> Option<Windows<'a>> {
        Some(Windows { text, last: text.len().checked_sub(WINDOW)? })
    }

    #[inline(always)]
    fn whole(self, at: usize) -> Option<u8x16> {
        (at <= self.last).then(|| self.text[at..].first_chunk().copied().map(u8x16::from_array))?
    }

    /// The bits that `test` gives the bytes from `at` on, as far as a window or the text reaches.
    #[inline(always)]
    fn marks(self, at: usize, test: impl Fn(u8x16) -> u8x16) -> Option<u32> {
        match self.whole(at) {
            Some(window) => Some(test(window).to_bitmask()),
            None if at < self.text.len() => Some(test(self.whole(self.last)?).to_bitmask() >> (at - self.last)),
            None => None,
        }
    }

    #[inline(always)]
    fn find(self, mut at: usize, test: impl Fn(u8x16) -> u8x16) -> Option<usize> {
        loop {
            match self.marks(at, &test)? {
                0 => at += WINDOW,
                found => return Some(at + found.trailing_zeros() as usize),
            }
        }
    }

    #[inline(always)]
    pub fn may_start_with(self, fixed: &Fixed) -> bool {
        self.whole(0).is_some_and(|window| fixed.starts(window))
    }

    /// Where `fixed` ends, if it stands at `at`.
    #[inline(always)]
    pub fn skip(self, at: usize, fixed: &Fixed) -> Option<usize> {
        let end = at + fixed.text.len();
        let is_there = match self.whole(at) {
            Some(window) if fixed.text.len() <= WINDOW => fixed.starts(window),
            _ => self.text.get(at..end)? == fixed.text,
        };
        is_there.then_some(end)
    }

    /// Of a number, `true`, `false` or `null`.
    #[inline(always)]
    pub fn end_of_word(self, start: usize) -> Option<usize> {
        let is_plain = |bytes| is_within(bytes, b'-', b'9') | is_within(bytes, b'a', b'z');
        self.find(start, |bytes| !is_plain(bytes)).filter(|end| *end > start)
    }

    #[inline(always)]
    pub fn end_of_nested(self, start: usize) -> Option<usize> {
        self.text.get(start).filter(|first| matches!(first, b'{' | b'['))?;
        self.end_of_flat(start).or_else(|| Some(start + value_len(self.text.get(start..)?)?))
    }

    /// `at` is just after its first quote.
    #[inline(always)]
    pub fn end_of_string(self, mut at: usize) -> Option<usize> {
        loop {
            at = self.find(at, |bytes| is(bytes, b'"') | is(bytes, b'\\'))?;
            if *self.text.get(at)? == b'"' {
                return Some(at + 1);
            }
            at += 2;
        }
    }

    /// Of an object or an array that holds no bracket and no backslash, as most rows do.
    #[inline(always)]
    fn end_of_flat(self, start: usize) -> Option<usize> {
        // One bit tells `[\]` from `{|}`.
        let is_special = |bytes: u8x16| is_within(bytes | u8x16::splat(0x20), b'{', b'}');
        let (mut at, mut quotes) = (start + 1, 0);
        loop {
            let (special, more) = (self.marks(at, is_special)?, self.marks(at, |bytes| is(bytes, b'"'))?);
            if special != 0 {
                let place = special.trailing_zeros();
                let is_outside_strings = (quotes ^ more & ((1 << place) - 1)).count_ones().is_multiple_of(2);
                let end = at + place as usize;
                return (is_outside_strings && matches!(self.text.get(end)?, b'}' | b']')).then_some(end + 1);
            }
            (at, quotes) = (at + WINDOW, quotes ^ more);
        }
    }
}
